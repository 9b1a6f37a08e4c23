"""Reads a post: its words, the phrases that could name a theme, and how clear it is."""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct, structs
from Stemmer import Stemmer

from moodwire.records import Label, Result
from moodwire.streams.themes.lexicon import Trouble, lexicon_for
from moodwire.text.languages import ENGLISH
from moodwire.text.subjects import LANGUAGES, SIZE, Vectors, table_for
from moodwire.text.wording import excerpt
from moodwire.text.words import WordCache, camel_case_parts, unaccented, words_in

DENIAL = "not"  # the stem of every word that denies something
_LINKS = "dftmp"  # the tags of the words in a name that a post need not have
_HASHTAG_WEIGHT = 0.3  # since hashtags take sides more than they tell
_CUT_SHORT = re.compile(r"(?:…|\w\.\.\.)(?:\s+http\S*)?$")


class Word(Struct, frozen=True, gc=False, cache_hash=True):
    written: str
    stem: str  # which its inflections share
    tag: str  # `ThemeLexicon` says what each means
    language: str = ENGLISH
    trouble: Trouble | None = None

    @property
    def spelling(self) -> str:
        return self.written.casefold().removeprefix("#").removesuffix("'s")

    @property
    def is_plural(self) -> bool:
        return self.tag in "SN" and bool(lexicon_for(self.language).plural.search(self.written))

    @property
    def needs_capital(self) -> bool:
        is_noun = self.tag in "SN" and lexicon_for(self.language).capitalises_nouns
        return is_noun or self.tag == "M"


Name = tuple[Word, ...]
BREAK, PROBLEMS = Word("", "", "."), Word("problems", "", "L")


class PostWords(Struct, gc=False):
    words: tuple[Word, ...]  # as a query counts them
    names: dict[tuple[str, ...], Name]  # by the stems that a post must have to bear them out


def reading_of(post: Result) -> PostWords:
    return read(post.text, post.label, post.language or ENGLISH)


@functools.lru_cache(5000)  # The page and an open shift both ask about the same posts again.
def read(text: str, label: Label | None = None, language: str = ENGLISH) -> PostWords:
    """A post's words, and the names that it could give to a theme. Praise tells of no trouble.

    >>> list(map(heading, read("You lost my bag!", "negative").names.values()))
    ['Bag problems', 'Missing bag']
    >>> heading([*read("Panne d'électricité", "negative", "fr").names.values()][-1])
    "Panne d'électricité"
    """
    if language not in LANGUAGES:
        return PostWords(_reader(ENGLISH).read(text, label).words, {})
    return _reader(language).read(text, label)


def heading(name: Name) -> str:
    lexicon = lexicon_for(name[0].language)
    if name[-1] is PROBLEMS:
        text = lexicon.general.format(name[0].written)
    else:
        text = _in_a_row([lexicon.denial if word.tag == "n" else word.written for word in name])
    for pattern, spelling in lexicon.respellings.items():
        text = re.sub(pattern, spelling, text)
    return text[0].upper() + text[1:] if text.split()[0].islower() else text


def tells_trouble(name: Name) -> bool:
    """Whether the name says what happened, what is lacking or what something is like."""
    return any(word.tag in "DGEQncox" or is_known_trouble(word) for word in name)


def is_known_trouble(word: Word) -> bool:
    lexicon = lexicon_for(word.language)
    return bool(word.trouble) or lexicon.key(word.spelling) in lexicon.harms_by_key


def hints_of(word: Word) -> list[str]:
    """The stems of the vaguer words for this word's trouble."""
    hints = word.trouble.hints.split() if word.trouble else []
    return [_reader(word.language).words[hint].stem for hint in hints]


@functools.lru_cache(20_000)
def vector_of(word: Word) -> Vectors:
    """What a word is about. That of a hashtag or of two joined words is the sum of its parts'."""
    parts = [word.spelling] if word.tag.isupper() or word.tag == "#" else []
    if word.trouble:
        elision = lexicon_for(word.language).elision
        parts = [elision.sub("", part) for part in word.spelling.split()]
    if word.tag in "#SQ" and not table_for(word.language).class_of(word.spelling):
        parts = [part.casefold() for part in camel_case_parts(word.written)]
    vectors = (table_for(word.language).vector_of(part) for part in parts)
    total = sum(vectors, np.zeros(SIZE, np.float32))
    return total * (_HASHTAG_WEIGHT if word.written[:1] == "#" else 1)


@functools.lru_cache(5000)
def clarity(text: str, label: Label | None = None, language: str = ENGLISH) -> float:
    """From 0 to 1, how well a stranger could follow the text, and whether it can be passed on.

    >>> clarity("The lid of my new kettle leaks hot water on the floor."), clarity("#lid #leak")
    (1.0, 0.0)
    """
    words = read(text, label, language).words
    reader = _reader(language if language in LANGUAGES else ENGLISH)
    plain = [word for word in words if word.tag not in "@#"]
    small = sum(word.tag == "C" or word.tag.islower() for word in plain)
    length = min(1, len(plain) / 11, (len(plain) - small) / 6, (280 / max(len(text), 1)) ** 2)
    prose = min(1, 1.15 * len(plain) / max(len(words), 1)) ** 2  # and not handles and tags
    grammar = min(1, 4 * (small + 1) / (len(plain) + 1))  # and not a list
    faults = reader.curse(text), _CUT_SHORT.search(text), reader.answer(text), text.isupper()
    return float(length * prose * grammar * 0.55 ** sum(map(bool, faults)))


class _Reader:
    """Reads the posts of one language, and remembers what it has made of their words."""

    def __init__(self, language: str) -> None:
        self._language, self._lexicon = language, (lexicon := lexicon_for(language))
        self._class_of = table_for(language).class_of
        self._capital = "N" if lexicon.capitalises_nouns else "M"  # the tag that a capital shows
        self._names = [(re.compile(f"(?={it.pattern})"), order) for it, order in lexicon.names]
        self.curse = re.compile(f"(?i){lexicon.curse.pattern}").search
        self.answer = re.compile(rf"(?i)(?:@\S+\s+)*(?:{lexicon.answer.pattern})\b").match
        self.words, self._keys = WordCache(self._word), WordCache(lexicon.key)
        self._pieces = WordCache(self._piece, skips_rare=True)
        self._compounds = WordCache(self._compound)

    def read(self, text: str, label: Label | None) -> PostWords:
        pieces = map(self._pieces.__getitem__, excerpt(text).split())
        words = [*itertools.chain.from_iterable(pieces), BREAK]
        words = list(self._joined(words if label == "positive" else self._with_troubles(words)))
        if 2 * sum([word.written[:1].isupper() for word in words]) < len(words):  # no headline
            words[1:] = [
                structs.replace(word, tag=self._capital) if _has_own_capital(before, word) else word
                for before, word in itertools.pairwise(words)
            ]
        tags, names = "".join([word.tag for word in words]), {}
        for pattern, order in self._names:
            for found in pattern.finditer(tags):
                name = tuple([word for group in order for word in words[slice(*found.span(group))]])
                # A plural before a noun is most likely a verb, as in "hands people flowers".
                if name[-1].tag not in "SN" or not any(
                    w.tag == "N" and w.is_plural for w in name[:-1]
                ):
                    names[tuple(sorted({w.stem for w in name if w.tag not in _LINKS}))] = name
        names |= self._listed_names(words, tags) if "T" in tags or "U" in tags else ()
        things, keys = self._lexicon.things_by_key, self._keys
        for word in words if label == "negative" else ():
            if thing := things.get(keys[word.written]):
                names[word.stem,] = structs.replace(word, written=thing), PROBLEMS
        # A query takes an elided word for a part of the next.
        return PostWords(tuple([w for w in words if w.written and w.written[-1] != "'"]), names)

    def _listed_names(
        self, words: Sequence[Word], tags: str
    ) -> Iterator[tuple[tuple[str, ...], Name]]:
        """The headings of a post's listed troubles, alone and with their subjects."""
        for word in words:
            if word.trouble and word.trouble.alone:
                yield (word.stem,), (structs.replace(word, written=word.trouble.alone),)
        for found in itertools.chain(*(it.finditer(tags) for it in self._lexicon.subjects)):
            word, subject = words[found.start("trouble")], words[slice(*found.span("subject"))]
            if word.trouble and (form := word.trouble.of_subject):
                word = structs.replace(word, written=form.strip("{} "))
                name = (*subject, word) if form.startswith("{}") else (word, *subject)
                yield tuple(sorted({word.stem for word in name})), name

    def _with_troubles(self, words: list[Word]) -> list[Word]:
        """The longest phrase for a listed trouble becomes one word. The last word is a break."""
        troubles, key_of = self._lexicon.troubles_by_phrase, self._keys
        keys, joined, done = tuple([key_of[word.written] for word in words]), list[Word](), 0
        for start in [place for place, key in enumerate(keys) if (key,) in troubles]:
            longest, end = None, start + 1
            while start >= done and (phrase := keys[start:end]) in troubles:
                longest = (trouble, end) if (trouble := troubles[phrase]) else longest
                end += 1
            if longest:
                trouble, end = longest
                stem, tag = (trouble.alone, "T") if trouble.alone else (trouble.of_subject, "U")
                written = _in_a_row([word.written for word in words[start:end]])
                joined += *words[done:start], Word(written, stem, tag, self._language, trouble)
                done = end
        return joined + words[done:]

    def _joined(self, words: Sequence[Word]) -> Iterator[Word]:
        """Two words that are also written as one, such as "log in", become that one."""
        held, compounds = BREAK, self._compounds
        for word in words:
            may_join = word.tag in "pSNQAV" and held.tag not in ".@#dTU" and len(held.written) > 1
            if may_join and (both := compounds[f"{held.written} {word.written}"]):
                word = both
            elif held.written or word.written:
                yield held
            held = word
        yield held

    def _compound(self, written: str) -> Word | None:
        letters = written.replace(" ", "").casefold()
        is_word = self._class_of(letters) in ("S", "Q")
        return structs.replace(self.words[letters], written=written) if is_word else None

    def _piece(self, piece: str) -> tuple[Word, ...]:
        words, done = [], 0
        for written, start, end in words_in(piece):
            if piece[done:start] not in ("", "-"):
                words.append(BREAK)
            if elided := "'" in written and self._lexicon.elision.match(written):
                words.append(self.words[elided[0]])
                written = written[elided.end() :]
            words.append(self.words[written])
            done = end
        return (*words, BREAK) if piece[done:] else tuple(words)

    def _word(self, written: str) -> Word:
        lexicon, language, letters = self._lexicon, self._language, Word(written, "", "").spelling
        if not letters[:1].isalpha():
            is_number = letters.isdigit() and len(letters) < 5
            return Word(written, letters, "0" if is_number else "@", language)
        if tag := lexicon.tags.get(written.casefold()):
            return Word(written, DENIAL if tag in "nco" else letters, tag, language)
        is_proper = not written.islower() and letters.isalpha()  # An id has digits.
        tag = self._class_of(letters.rstrip("'")) or (self._capital if is_proper else "X")
        if tag != "C" and (letters != written.casefold() or len(letters) > lexicon.most_letters):
            tag = "#"
        elif tag == "L":
            tag = "N"
        elif tag in "EV" and letters.endswith(lexicon.participle_endings):
            tag = "W" if tag == "V" else "G"
        elif tag == "A" and lexicon.participle.fullmatch(letters):
            tag = "D"
        # Only inflections share a stem, or "response" and "responsible" would be one word.
        stem = Stemmer(lexicon.stemmer, 0).stemWord(letters)  # No two threads may share a stemmer.
        is_inflected = len(letters) - len(stem) < 2 or lexicon.inflection.search(letters)
        stem = stem if is_inflected else letters.removesuffix("s")
        return Word(written, stem if stem.isascii() else unaccented(stem), tag, language)


_reader = functools.cache(_Reader)


def _has_own_capital(before: Word, word: Word) -> bool:
    may_be_name = word.tag in "NX" or word.stem == "the"
    return may_be_name and word.written.istitle() and before.tag not in ".@"


def _in_a_row(words: Sequence[str]) -> str:
    return " ".join(words).replace("' ", "'")
