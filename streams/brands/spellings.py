"""Finds which of many query terms a word of a text matches."""

import operator
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from moodwire.text.english import is_known, parts_of, plural_of, speaks_of, words_beside
from moodwire.text.handles import handle_stems, label_of, owners_of
from moodwire.text.korean import without_particles
from moodwire.text.queries import Phrase, Term
from moodwire.text.words import stem_of, unaccented

# As in iPhone6, iPhone6S, iPhoneX and iPadPro.
_MODEL = re.compile(
    r"(.+?[^\W\d_])(?:\d{1,4}[A-Za-z]{0,5}|(?<=[a-z])(?:[A-Z]{2,3}s?|[XS]|Pro|Max|Plus))"
)
_CONTRACTION = re.compile(r".+'(?:ll|re|ve|d|m)|(?:it|he|she|let|that|who|what|there|here)'s")
_KEY_LETTERS = 3


class _Stem(NamedTuple):
    """One spelling of a term. `number` says which term."""

    number: int
    text: str
    cased: str = ""  # for a `case:` term, the letters as a text must have them
    name: str = ""  # the brand's name, if this is a spelling of it


class Spellings:
    """An index of the terms' spellings. `add` gives each term the number by which it is found."""

    def __init__(self) -> None:
        self._numbers: dict[Term | Phrase, int] = {}
        self._exact: dict[str, list[_Stem]] = defaultdict(list)  # with accents and apostrophes
        self._bare: set[int] = set()  # the terms that only a plain word matches
        self._words: dict[str, list[_Stem]] = defaultdict(list)
        self._handles: dict[str, list[_Stem]] = defaultdict(list)
        self._signed: dict[str, list[_Stem]] = defaultdict(list)
        self._between: dict[str, list[tuple[_Stem, str, str]]] = defaultdict(list)  # as in 50%
        self._in_tags: dict[str, list[_Stem]] = defaultdict(list)  # by their first letters
        self._marked: dict[str, list[_Stem]] = defaultdict(list)  # joined by a mark, as Wal-Mart
        self._prefixes: dict[int, dict[str, list[_Stem]]] = defaultdict(lambda: defaultdict(list))

    def add(self, term: Term) -> int:
        if term in self._numbers:
            return self._numbers[term]
        number = self._numbers[term] = len(self._numbers)
        text = stem_of(term.text)
        cased = unaccented(term.text) if term.cased else ""
        stem = _Stem(number, text, cased, text if term.is_name else "")
        if term.between:
            self._between[text].append((stem, *term.between))
        elif term.prefix:
            self._prefixes[len(text)][text].append(stem)
        elif term.sign:
            self._signed[text].append(stem)
        elif term.exact:
            self._exact[term.text.casefold()].append(stem)
            self._bare.update([number] * term.bare)
        elif _CONTRACTION.fullmatch(term.text.casefold()):
            self._exact[term.text.casefold()].append(stem)
            if not is_known(text.casefold()):  # "we'll" is not "well"
                self._widen(stem, term.text)
        else:
            self._widen(stem, term.text)
        return number

    def add_joined(self, phrase: Phrase) -> int | None:
        """Add the phrase as one word, such as #usairways. Returns None if it cannot be joined."""
        terms = phrase.terms
        if len(terms) < 2 or any(t.sign or t.prefix or t.bare or t.between for t in terms):
            return None
        number = self._numbers.setdefault(phrase, len(self._numbers))
        joined = "".join(term.text for term in terms)
        stem = _Stem(number, stem_of(joined), unaccented(joined) if terms[0].cased else "")
        if terms[0].exact:
            self._in_tags[stem.text[:_KEY_LETTERS]].append(stem)
            self._marked[stem.text].append(stem)
            self._signed[f"@{stem.text}"].append(stem._replace(cased=""))
        elif len(stem.text) < 3:  # H&M is not "hm"
            self._signed[f"#{stem.text}"].append(stem)
            self._handles[stem.text].append(stem)
        else:
            self._widen(stem, phrase.written)
        return number

    def _widen(self, stem: _Stem, written: str) -> None:
        for text in filter(None, (stem.text, plural_of(stem.text, bool(stem.name)))):
            self._words[text].append(stem)
            self._in_tags[text[:_KEY_LETTERS]].append(stem._replace(text=text))
        self._marked[stem.text].append(stem)
        for text in handle_stems(written):
            self._handles[text].append(stem)

    @property
    def stems(self) -> Iterator[str]:
        """Every word that matches a term holds one of these."""
        yield from map(stem_of, self._exact)
        for index in (self._words, self._handles, self._signed, self._marked, self._between):
            yield from index
        for index in self._prefixes.values():
            yield from index

    def may_have(self, letters: str) -> bool:
        """A quick test for a word of ASCII letters alone. If it fails, no term matches the word."""
        lower = letters.lower()
        if lower in self._words or lower in self._exact or self._prefixes:
            return True
        return not (letters[1:].islower() or letters.isupper())

    def in_word(self, word: str) -> set[int]:
        """The numbers of the terms that a word, handle, tag or ticker matches."""
        numbers = self._as_it_stands(word)
        if word.isascii():
            return numbers
        return numbers.union(*map(self._as_it_stands, without_particles(word)))

    def _as_it_stands(self, word: str) -> set[int]:
        sign, body = (word[0], word[1:]) if word[0] in "@#$" else ("", word)
        found = self._starting(word) if self._prefixes else []
        if sign:
            found += self._signed.get(stem_of(word), ())
        if sign == "@":
            label = label_of(body)
            found += self._exact.get(label.casefold(), ())
            found += self._signed.get(f"@{stem_of(label)}", ())
            # A handle is the same account in any letter case, so `case:` does not apply.
            owned = (s for owner in owners_of(body) for s in self._handles.get(owner, ()))
            return {stem.number for stem in (*_in_case(found, word), *owned)} - self._bare
        if sign == "#":
            found += self._exact.get(body.casefold(), ())
            found += self._in_tag(body)
        elif not sign:
            found += self._in_plain(word)
        numbers = {stem.number for stem in _in_case(found, word)} if found else set()
        return numbers - self._bare if sign else numbers

    def between(self, before: str, word: str, after: str) -> set[int]:
        """The terms with signs that a word matches, given the rest of its blank-separated piece."""
        given = self._between.get(stem_of(word), ()) if self._between else ()
        found = [s for s, first, last in given if before.endswith(first) and after.startswith(last)]
        return {stem.number for stem in _in_case(found, word)}

    def in_marked(self, joined: str) -> set[int]:
        """The same for two words that a hyphen or an ampersand joins, given without that mark."""
        return {stem.number for stem in _in_case(self._marked.get(stem_of(joined), []), joined)}

    def _in_plain(self, word: str) -> Iterator[_Stem]:
        folded = word.casefold()
        yield from self._exact.get(folded, ())
        if "'" in word:
            if not _CONTRACTION.fullmatch(folded):  # "she'll" is not Shell
                yield from self._words.get(stem_of(word), ())
                yield from self._marked.get(stem_of(word), ())
            if not folded.endswith("n't"):
                for part in word.split("'"):
                    yield from self._in_plain(part)
            if word.count("'") > 1:  # L'Oréal's
                yield from self._words.get(stem_of(word.rpartition("'")[0]), ())
            return
        yield from self._words.get(stem_of(word), ())
        may_be_model = len(word) < 40 and not (word.isalpha() and word[1:].islower())
        if may_be_model and (model := _MODEL.fullmatch(word)):
            yield from self._words.get(stem_of(model[1]), ())

    def _in_tag(self, tag: str) -> Iterator[_Stem]:
        whole, index = stem_of(tag).replace("_", "")[:140], self._in_tags
        pairs = list(map(operator.add, whole, whole[1:]))
        keys = index.keys() & [*pairs, *map(operator.add, pairs, whole[2:])]
        held = [stem for key in keys for stem in index[key] if stem.text in whole]
        parts = parts_of(tag[:140]) if held else []
        for stem in held:
            beside = words_beside(stem.text, parts)
            if beside is not None and speaks_of(stem.name, beside):
                yield stem
        yield from self._words.get(stem_of(tag), ())

    def _starting(self, word: str) -> list[_Stem]:
        """The terms ending in * that start the word, or one of its parts if it is a tag."""
        starts = {stem_of(word), *(stem_of(part) for part in word.lstrip("@#").split("'"))}
        starts.add(stem_of(word.lstrip("@#")))
        if word[0] == "#":
            parts = parts_of(word[:140])
            starts.update("".join(parts[n:]) for n in range(len(parts)))
        return [
            stem
            for start in starts
            for length, stems in self._prefixes.items()
            for stem in stems.get(start[:length], ())
        ]


def _in_case(stems: list[_Stem], word: str) -> list[_Stem]:
    return [stem for stem in stems if not stem.cased or stem.cased in unaccented(word)]
