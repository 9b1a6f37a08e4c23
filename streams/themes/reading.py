"""Reads an English post: its words, the phrases that could name a theme, and how clear it is."""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct, structs
from Stemmer import Stemmer

from moodwire.records import Label
from moodwire.streams.themes.troubles import (
    HARMS,
    THINGS,
    Trouble,
    troubles_by_phrase,
    with_plurals,
)
from moodwire.text.languages import ENGLISH
from moodwire.text.subjects import Vectors, table_for
from moodwire.text.wording import excerpt
from moodwire.text.words import WordCache, camel_case_parts, words_in

DENIAL = "not"  # the stem of every word that denies something
# A word's tag is its class in the table of subjects, but these small words have tags of their own.
# So have a participle of an event (G for -ing, D for -ed) and of another verb (W), a number (0), a
# word that can be in no name (#), a handle or a sign (@), and a punctuation mark (.). The words of
# a listed trouble become one, which may stand alone (T) or needs a subject (U).
_SMALL_WORDS = {
    "n": "not never isn't isnt wasn't hasn't haven't aren't didn't didnt don't dont",
    "c": "can't cant cannot couldn't unable won't wont doesn't doesnt",
    "o": "no zero",
    "d": "a an the my our your their his her this",
    "b": "is are was were been being has have got gets keeps still so very",
    "p": "in on up out back off down",
    "i": "i we you they can will would could should please pls just",
    "f": "of for",
    "t": "to",
    "x": "too",
    "m": "many much",
}
_TAGS = {word: tag for tag, words in _SMALL_WORDS.items() for word in words.split()}
# Each pattern finds a kind of name in a post's tags. The numbers put its groups in order.
_NAMES = [
    (re.compile(f"(?={pattern})"), order)
    for pattern, order in [
        ("(?<![icn])([SQ])(?![SN])", (1,)),  # battery
        ("(?<![icnt])([AQDGSNM]{1,2}[SN])(?![SNd])", (1,)),  # late delivery
        ("(?<!M)(M{1,3}0?)(?!M)", (1,)),  # The Office, iOS 11
        ("(?<![SN])([SN]{1,2})b+([AQD])(?![SN])", (2, 1)),  # the food was cold
        ("([SN])b*([EGD])(?![SNMdt])", (1, 2)),  # the app keeps crashing
        ("([DG])d([SN]{1,2})(?![SN])", (1, 2)),  # you closed my account
        ("(ct?[VESN]p?)(?![SNMdp])", (1,)),  # won't turn on
        ("(ct?[VE])d?([SN]{1,2})(?![SN])", (1, 2)),  # can't delete my account
        ("([SN])b*(n[WGD])", (1, 2)),  # the order was not delivered
        ("((?:o|xm)[SN]{1,2}|x[AQ])(?![SN])", (1,)),  # no refund, too many ads, too slow
        ("([AQ]t[VE]|[SN]f[SN])(?![SN])", (1,)),  # easy to use, value for money
    ]
]
# These find the subject of a listed trouble, as in "the app doesn't work" and "you lost my bag".
_SUBJECT_AND_TROUBLE = [
    re.compile("(?=(?P<subject>[SN]{1,2})b*(?P<trouble>[TU]))"),
    re.compile("(?P<trouble>[TU])d?(?P<subject>[SN]{1,2})(?![SN])"),
]
_PLURAL, _PARTICIPLE = re.compile(r"[^isu]s$"), re.compile(r".{3,}ed|lost|stuck|broken|stolen")
_THINGS, _HARMS = with_plurals(THINGS), with_plurals(HARMS)
_MOST_LETTERS = 16  # in a word of a name, so that the name fits a topic
_HASHTAG_WEIGHT = 0.3  # since hashtags take sides more than they tell
_CURSE = re.compile(r"(?i)fuck|shit|bitch|\b(?:ass(?:holes?)?|cunts?|dicks?|wtf|af|nigg\w+)\b")
_CUT_SHORT = re.compile(r"(?:…|\w\.\.\.)(?:\s+http\S*)?$")
_ANSWER = re.compile(r"(?i)(?:@\S+\s+)*(?:and|but|also|so|yes|yeah|no|same|it|that|they|s?he)\b")


class Word(Struct, frozen=True, gc=False, cache_hash=True):
    written: str
    stem: str  # which its inflections share
    tag: str
    trouble: Trouble | None = None

    @property
    def spelling(self) -> str:
        return self.written.casefold().removeprefix("#").removesuffix("'s")

    @property
    def is_plural(self) -> bool:
        return self.tag in "SN" and bool(_PLURAL.search(self.written))


Name = tuple[Word, ...]
BREAK, PROBLEMS = Word("", "", "."), Word("problems", "", "L")


class PostWords(Struct, gc=False):
    words: tuple[Word, ...]  # as a query counts them
    names: dict[tuple[str, ...], Name]  # by the stems that a post must have to bear them out


@functools.lru_cache(5000)  # The page and an open shift both ask about the same posts again.
def read(text: str, label: Label | None = None) -> PostWords:
    """A post's words, and the names that it could give to a theme. Praise tells of no trouble.

    >>> names = read("You lost my bag!", "negative").names.values()
    >>> [[word.written for word in name] for name in names]
    [['bag', 'problems'], ['Missing', 'bag']]
    """
    pieces = map(_PIECES.__getitem__, excerpt(text).split())
    words = [*itertools.chain.from_iterable(pieces), BREAK]
    words = list(_joined(words if label == "positive" else _with_troubles(words)))
    if 2 * sum([word.written[:1].isupper() for word in words]) < len(words):  # It is no headline.
        words[1:] = [
            structs.replace(word, tag="M") if _has_own_capital(before, word) else word
            for before, word in itertools.pairwise(words)
        ]
    tags, names = "".join([word.tag for word in words]), {}
    for pattern, order in _NAMES:
        for found in pattern.finditer(tags):
            name = tuple([word for group in order for word in words[slice(*found.span(group))]])
            # A plural before a noun is most likely a verb, as in "hands people flowers".
            if not (name[-1].tag in "SN" and any(w.tag == "N" and w.is_plural for w in name[:-1])):
                names[tuple(sorted({w.stem for w in name if w.tag not in "ftmp"}))] = name
    names |= _listed_names(words, tags) if "T" in tags or "U" in tags else ()
    for word in words if label == "negative" else ():
        if thing := _THINGS.get(_KEYS[word.written]):
            names[word.stem,] = structs.replace(word, written=thing), PROBLEMS
    return PostWords(tuple([word for word in words if word.written]), names)


def _listed_names(words: Sequence[Word], tags: str) -> Iterator[tuple[tuple[str, ...], Name]]:
    """The headings of a post's listed troubles, alone and with their subjects."""
    for word in words:
        if word.trouble and word.trouble.alone:
            yield (word.stem,), (structs.replace(word, written=word.trouble.alone),)
    for found in itertools.chain(*(pattern.finditer(tags) for pattern in _SUBJECT_AND_TROUBLE)):
        word, subject = words[found.start("trouble")], words[slice(*found.span("subject"))]
        if word.trouble and (heading := word.trouble.of_subject):
            word = structs.replace(word, written=heading.strip("{} "))
            name = (*subject, word) if heading.startswith("{}") else (word, *subject)
            yield tuple(sorted({word.stem for word in name})), name


def tells_trouble(name: Name) -> bool:
    """Whether the name says what happened, what is lacking or what something is like."""
    return any(word.tag in "DGEQncox" or is_known_trouble(word) for word in name)


def is_known_trouble(word: Word) -> bool:
    return bool(word.trouble) or word.spelling in _HARMS


def stem_of(word: str) -> str:
    return _word(word).stem


@functools.lru_cache(20_000)
def vector_of(word: Word) -> Vectors:
    """What a word is about. That of a hashtag or of two joined words is the sum of its parts'."""
    table = table_for(ENGLISH)
    parts = [word.spelling] if word.tag.isupper() or word.tag == "#" else []
    if word.trouble:
        parts = word.spelling.split()
    if word.tag in "#SQ" and not table.class_of(word.spelling):
        parts = [part.casefold() for part in camel_case_parts(word.written)]
    total = sum(map(table.vector_of, parts), np.zeros(table.size, np.float32))
    return total * (_HASHTAG_WEIGHT if word.written[:1] == "#" else 1)


@functools.lru_cache(5000)
def clarity(text: str, label: Label | None = None) -> float:
    """From 0 to 1, how well a stranger could follow the text, and whether it can be passed on.

    >>> clarity("The lid of my new kettle leaks hot water on the floor."), clarity("#lid #leak")
    (1.0, 0.0)
    """
    words = read(text, label).words
    plain = [word for word in words if word.tag not in "@#"]
    small = sum(word.tag == "C" or word.tag.islower() for word in plain)
    length = min(1, len(plain) / 11, (len(plain) - small) / 6, (280 / max(len(text), 1)) ** 2)
    prose = min(1, 1.15 * len(plain) / max(len(words), 1)) ** 2  # and not handles and tags
    grammar = min(1, 4 * (small + 1) / (len(plain) + 1))  # and not a list
    faults = _CURSE.search(text), _CUT_SHORT.search(text), _ANSWER.match(text), text.isupper()
    return float(length * prose * grammar * 0.55 ** sum(map(bool, faults)))


def _has_own_capital(before: Word, word: Word) -> bool:
    may_be_name = word.tag in "NX" or word.stem == "the"
    return may_be_name and word.written.istitle() and before.tag not in ".@"


def _with_troubles(words: list[Word]) -> list[Word]:
    """The longest phrase that tells of a listed trouble becomes one word. The last is a break."""
    troubles, keys = troubles_by_phrase(), tuple([_KEYS[word.written] for word in words])
    joined, done = list[Word](), 0
    for start in [place for place, key in enumerate(keys) if (key,) in troubles]:
        longest, end = None, start + 1
        while start >= done and (phrase := keys[start:end]) in troubles:
            longest = (trouble, end) if (trouble := troubles[phrase]) else longest
            end += 1
        if longest:
            trouble, end = longest
            stem, tag = (trouble.alone, "T") if trouble.alone else (trouble.of_subject, "U")
            written = " ".join([word.written for word in words[start:end]])
            joined += *words[done:start], Word(written, stem, tag, trouble)
            done = end
    return joined + words[done:]


def _key(written: str) -> str:
    """The word as the list of troubles writes it."""
    folded = written.casefold()
    return DENIAL if _TAGS.get(folded) in ("n", "c") else "$" if folded[:1] == "$" else folded


def _joined(words: Sequence[Word]) -> Iterator[Word]:
    """Two words that are also written as one, such as "log in", become that one."""
    held = BREAK
    for word in words:
        may_join = word.tag in "pSNQAV" and held.tag not in ".@#dTU" and len(held.written) > 1
        if may_join and (both := _COMPOUNDS[f"{held.written} {word.written}"]):
            word = both
        elif held.written or word.written:
            yield held
        held = word
    yield held


def _compound(written: str) -> Word | None:
    letters = written.replace(" ", "").casefold()
    is_word = table_for(ENGLISH).class_of(letters) in ("S", "Q")
    return structs.replace(_word(letters), written=written) if is_word else None


def _piece(piece: str) -> tuple[Word, ...]:
    words, done = [], 0
    for written, start, end in words_in(piece):
        if piece[done:start] not in ("", "-"):
            words.append(BREAK)
        words.append(_word(written))
        done = end
    return (*words, BREAK) if piece[done:] else tuple(words)


@functools.lru_cache(50_000)
def _word(written: str) -> Word:
    letters = Word(written, "", "").spelling
    if not letters[:1].isalpha():
        return Word(written, letters, "0" if letters.isdigit() and len(letters) < 5 else "@")
    if tag := _TAGS.get(written.casefold()):
        return Word(written, DENIAL if tag in "nco" else letters, tag)
    is_proper = not written.islower() and letters.isalpha()  # An id has digits.
    tag = table_for(ENGLISH).class_of(letters) or ("M" if is_proper else "X")
    if tag != "C" and (letters != written.casefold() or len(letters) > _MOST_LETTERS):
        tag = "#"
    elif tag == "L":
        tag = "N"
    elif tag in "EV" and letters.endswith(("ing", "ed")):
        tag = "W" if tag == "V" else "G"
    elif tag == "A" and _PARTICIPLE.fullmatch(letters):
        tag = "D"
    # Only inflections share a stem, or "response" and "responsible" would be one word.
    stem = Stemmer("english", 0).stemWord(letters)  # No two threads may share a stemmer.
    is_inflected = len(letters) - len(stem) < 2 or letters.endswith(("ed", "ing", "es"))
    return Word(written, stem if is_inflected else letters.removesuffix("s"), tag)


_PIECES, _COMPOUNDS = WordCache(_piece, skips_rare=True), WordCache(_compound)
_KEYS = WordCache(_key)
