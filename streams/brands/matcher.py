"""Finds which of many queries a tweet matches, and where.

The positions of a term in a text are the bits of one integer. So a phrase or a NEAR costs a few bit
shifts, however often its words occur.
"""

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from moodwire.ports import Span
from moodwire.records import Result, Tweet, account_names
from moodwire.streams.brands.spellings import Spellings
from moodwire.text.links import SCHEMES
from moodwire.text.queries import Combined, Field, Near, Phrase, Query, leaves, phrase_of
from moodwire.text.words import ZERO_WIDTH_SPACE, WordCache, stem_of, visible, words_in

_KEY_BYTES = 8
_LOWER = bytes(range(256)).lower()
_MARKS = bytes(byte for byte in range(128) if not chr(byte).isalnum())
_WIDE_MARKS = re.compile("[\u2010-\u201f]")  # dashes and curly quotation marks
# Letters outside ASCII. Most texts have only punctuation and emoji there, and need no folding.
_LETTER = re.compile(
    "[\xaa-\u1fff\u2070-\u24ff\u2c00-\ufdff\ufe20-\U0001f2ff\U00020000-\U0003ffff]"
)

# Each step of a batch asks about the same texts, and reposts repeat them.
REMEMBERED_TEXTS, LONGEST_REMEMBERED = 10_000, 1001  # the second is the length of an excerpt
_FEW_STEMS = 30  # with more, screening a whole text costs more than it saves
_PUNCTUATION = ".,!?:;\"'()…“”"
_JOINING_MARKS = ("-", "&", "‑", "–")

Positions = dict[int, int]  # for each term's number, a bit for each word that matches the term
TermRow = tuple[int, ...]  # the numbers of terms that must follow each other
FoundWord = tuple[set[int], int, int]  # the terms that it matches, and its start and end


class Screen:
    """A quick prefilter. It passes a text that has some stem's letters in a row, ignoring marks.

    >>> screen = Screen(["loreal", "acme"])
    >>> screen.passes("#BoycottL'Oréal"), screen.passes("Zenith")
    (True, False)
    """

    def __init__(self, stems: Iterable[str]) -> None:
        keys = {_letters(stem)[:_KEY_BYTES] for stem in stems}
        self.size, self._search = len(keys), re.compile(_any_of(keys) if keys else b"(?!)").search

    def passes(self, text: str) -> bool:
        return self._search(_letters(text)) is not None


def _letters(text: str) -> bytes:
    if not text.isascii():
        text = _WIDE_MARKS.sub("", stem_of(text) if _LETTER.search(text) else visible(text))
    return text.encode(errors="ignore").translate(_LOWER, _MARKS)


def _any_of(keys: set[bytes]) -> bytes:
    """A pattern for any of the keys. It is a trie, so that a search does not try each in turn."""
    if b"" in keys:
        return b""
    rests: dict[bytes, set[bytes]] = defaultdict(set)
    for key in keys:
        rests[key[:1]].add(key[1:])
    return b"(?:%s)" % b"|".join(first + _any_of(rest) for first, rest in sorted(rests.items()))


class Facts(NamedTuple):
    """What a query may ask of a tweet, beside its words."""

    # None means that it is unknown, and then its `from:` or `lang:` rules nothing out.
    authors: tuple[str, ...] | None = ()  # the handle and the id, as `account_name` gives them
    language: str | None = None
    conversation: str | None = None
    text: str = ""

    @classmethod
    def of(cls, tweet: Tweet) -> "Facts":
        language = None
        if isinstance(tweet, Result):
            language = tweet.language or ("en" if tweet.label else None)
        authors = account_names(tweet.author, tweet.author_id)
        return cls(authors, language, tweet.conversation_id, tweet.text)


_NO_FACTS = Facts()
_Test = Callable[["_Candidate"], bool]


class Matcher:
    """Matches a text against many queries. It tries only those that share a term with the text.

    >>> from moodwire.text.queries import parse
    >>> matcher = Matcher({"late": parse("flight NEAR/2 delay*"), "ann": parse("from:ann")})
    >>> sorted(matcher("Flights all delayed")), sorted(matcher.match(Tweet("1", "Hi", "ann")))
    (['late'], ['ann'])
    """

    def __init__(self, queries: Mapping[str, Query]) -> None:
        self.queries, self._spellings = queries, Spellings()
        self._rows: dict[Phrase, list[TermRow]] = {}
        self._by_wanted_term: dict[int, set[str]] = defaultdict(set)
        self._by_any_term: dict[int, set[str]] = defaultdict(set)  # those under a NOT too
        self._with_fields: set[str] = set()
        self._tests = {name: self._compile(query, True) for name, query in queries.items()}
        for name, query in queries.items():
            for leaf, wanted in leaves(query):
                if isinstance(leaf, Field):
                    self._with_fields.add(name)
                else:
                    for row in self._rows[leaf]:
                        self._by_any_term[row[0]].add(name)
                        if wanted:
                            self._by_wanted_term[row[0]].add(name)
        self._screen = Screen(self._spellings.stems)
        self._screens_texts = self._screen.size <= _FEW_STEMS
        self._terms = WordCache(self._terms_in, skips_rare=True)
        self._words = WordCache(self._words_in, skips_rare=True)
        self._recent = functools.lru_cache(REMEMBERED_TEXTS)(self._matching)
        empty = _Candidate([], set(), _NO_FACTS, self._words)
        self._always = frozenset(name for name, test in self._tests.items() if test(empty))

    def __call__(self, text: str, facts: Facts = _NO_FACTS) -> frozenset[str]:
        matching = self._recent if len(text) <= LONGEST_REMEMBERED else self._matching
        return matching(text, facts if self._with_fields else None)

    def _matching(self, text: str, facts: Facts | None) -> frozenset[str]:
        passes = not self._screens_texts or self._screen.passes(text)
        if not (passes or self._with_fields):
            return self._always
        pieces = text.split() if passes else []
        found = list(filter(None, map(self._terms.__getitem__, pieces)))
        if not (found or self._with_fields):
            return self._always
        terms = set().union(*found)
        names = self._with_fields.union(self._always, *map(self._by_wanted_term.__getitem__, terms))
        if not names:
            return self._always
        seen = _Candidate(pieces, terms, facts or _NO_FACTS, self._words)
        return frozenset([name for name in names if self._tests[name](seen)])

    def match(self, tweet: Tweet) -> frozenset[str]:
        """The names of the queries that a tweet matches, by its text, author and language."""
        return self(tweet.text, Facts.of(tweet) if self._with_fields else _NO_FACTS)

    def knows(self, word: str, name: str) -> bool:
        """Whether this query has a term for the word, be it wanted or under a NOT."""
        return any(name in self._by_any_term[number] for number in self._terms[word])

    def spans(self, text: str, name: str) -> list[Span]:
        """The start and end, in characters, of each place where this query's wanted words are.

        >>> Matcher({"Acme": phrase_of("Acme")}).spans("Acme's fine, @AcmeHelp", "Acme")
        [(0, 6), (13, 22)]
        """
        found = leaves(self.queries[name])
        return self.finder(p for p, wanted in found if wanted and isinstance(p, Phrase))(text)

    def finder(self, phrases: Iterable[Phrase]) -> Callable[[str], list[Span]]:
        """A function that finds the spans of just these phrases, which must be the queries' own."""
        rows = {row for phrase in phrases for row in self._rows[phrase]}
        return functools.partial(self._spans, rows, set().union(*rows))

    def _spans(self, rows: set[TermRow], wanted: set[int], text: str) -> list[Span]:
        pieces = text.split()
        terms = enumerate(map(self._terms.__getitem__, pieces))
        if not (hits := [n for n, its in terms if its and not wanted.isdisjoint(its)]):
            return []
        at = len(text) - len(text.split(maxsplit=hits[0])[-1])
        words: list[FoundWord] = []
        for piece in pieces[hits[0] : hits[-1] + 1]:
            at = text.index(piece, at)
            words += [(its, at + start, at + end) for its, start, end in self._words[piece]]
            at += len(piece)
        positions = _positions_among(words)
        found = sorted(
            (words[place][1], words[place + len(row) - 1][2])
            for row in rows
            if row[0] in positions
            for place in _bits(_starts(positions, row))
        )
        merged: list[Span] = []
        for start, end in found:
            if merged and text[merged[-1][1] : start] in ("", *_JOINING_MARKS):
                start, end = merged[-1][0], max(end, merged.pop()[1])
            merged.append((start, end))
        return merged

    def _compile(self, query: Query, wanted: bool) -> _Test:
        if phrases := _alternatives(query):
            rows = [row for phrase in phrases for row in self._rows_of(phrase)]
            single = {row[0] for row in rows if len(row) == 1}
            longer = [row for row in rows if len(row) > 1]
            if not longer:
                return lambda text: not single.isdisjoint(text.terms)
            lasts = {row[-1] for row in longer}  # A text without any of these needs no search.
            return lambda text: (
                not single.isdisjoint(text.terms)
                or (not lasts.isdisjoint(text.terms) and any(map(text.has, longer)))
            )
        if isinstance(query, Near):
            left, right = (
                [row for phrase in side for row in self._rows_of(phrase)]
                for side in (query.left, query.right)
            )
            gap, lefts, rights = query.gap, {row[-1] for row in left}, {row[-1] for row in right}
            return lambda text: (
                not (lefts.isdisjoint(text.terms) or rights.isdisjoint(text.terms))
                and (text.leads(left, right, gap) or text.leads(right, left, gap))
            )
        if isinstance(query, Field):
            return _field_test(query, if_unknown=wanted)
        assert isinstance(query, Combined)
        tests = [self._compile(part, wanted != (query.operator == "not")) for part in query.parts]
        if query.operator == "not":
            return lambda text: not tests[0](text)
        decides = query.operator == "or"

        def combined(text: _Candidate) -> bool:
            for test in tests:
                if test(text) == decides:
                    return decides
            return not decides

        return combined

    def _rows_of(self, phrase: Phrase) -> list[TermRow]:
        """The rows that match a phrase: as written, with & and + as words, and each joined."""
        forms, spoken = [phrase], phrase.written.replace("&", " and ").replace("+", " plus ")
        if spoken != phrase.written and not phrase.terms[0].exact:
            forms.append(phrase_of(spoken, cased=phrase.terms[0].cased))
        rows = self._rows.setdefault(phrase, [])
        for form in forms:
            joined = self._spellings.add_joined(form)
            found = [tuple(map(self._spellings.add, form.terms))]
            found += [] if joined is None else [(joined,)]
            rows += [row for row in found if row not in rows]
        return rows

    def _words_in(self, piece: str) -> list[FoundWord]:
        if piece.isascii() and piece[1:].isalnum() and (piece[0] in "@#" or piece[0].isalnum()):
            return [(self._spellings.in_word(piece), 0, len(piece))]
        if visible(piece) != piece:
            return self._words_as_seen(piece)
        words = list(words_in(piece))
        found = [
            self._spellings.in_word(word)
            | self._spellings.between(piece[:start], word, piece[end:])
            for word, start, end in words
        ]
        for n, ((first, _, end), (second, start, _)) in enumerate(itertools.pairwise(words)):
            if piece[end:start] in _JOINING_MARKS:
                joined = self._spellings.in_marked(first + second.removesuffix("'s"))
                found[n] |= joined
                found[n + 1] |= joined
        return [(terms, start, end) for terms, (_, start, end) in zip(found, words, strict=True)]

    def _words_as_seen(self, piece: str) -> list[FoundWord]:
        """The words of a piece that has invisible characters, with their places among those.

        A zero-width space may hide inside a name, or stand between two words. Both are tried.
        """
        seen, words = visible(piece), []
        places = [n for n, character in enumerate(piece) if visible(character)]
        for terms, first, after in self._words_in(seen) if seen else ():
            start, end = places[first], places[after - 1] + 1
            parts = piece[start:end].split(ZERO_WIDTH_SPACE)
            inner = map(self._terms_in, parts) if len(parts) > 1 else ()
            words.append((terms.union(*inner), start, end))
        return words

    def _terms_in(self, piece: str) -> tuple[int, ...]:
        word = piece.strip(_PUNCTUATION)
        if word.isalpha() and word.isascii() and (len(word) > 1 or word == piece):  # not :D
            return tuple(self._spellings.in_word(word)) if self._spellings.may_have(word) else ()
        if piece.startswith(SCHEMES) or not self._screen.passes(piece):
            return ()
        return tuple({number for terms, _, _ in self._words_in(piece) for number in terms})


class _Candidate:
    """One text under test. Its words' positions are worked out only if a query needs them."""

    __slots__ = ("_pieces", "_positions", "_words", "facts", "terms")

    def __init__(
        self, pieces: list[str], terms: set[int], facts: Facts, words: WordCache[list[FoundWord]]
    ) -> None:
        self._pieces, self.terms, self.facts, self._words = pieces, terms, facts, words
        self._positions: Positions | None = None

    def has(self, row: TermRow) -> bool:
        return self.terms.issuperset(row) and bool(self.starts(row))

    def starts(self, row: TermRow) -> int:
        if self._positions is None:
            words = [word for piece in self._pieces for word in self._words[piece]]
            self._positions = _positions_among(words)
        return _starts(self._positions, row)

    def leads(self, first: list[TermRow], second: list[TermRow], gap: int) -> bool:
        """Whether one of the `second` starts at most `gap` words after one of the `first`."""
        first, second = ([r for r in rows if self.terms.issuperset(r)] for rows in (first, second))
        if not (first and second):
            return False
        reach, covered = 0, 1
        for row in first:
            reach |= self.starts(row) << len(row)
        while covered <= gap:
            step = min(covered, gap + 1 - covered)
            reach |= reach << step
            covered += step
        return any(reach & self.starts(row) for row in second)


def _positions_among(words: list[FoundWord]) -> Positions:
    positions: Positions = {}
    for place, (terms, _, _) in enumerate(words):
        for number in terms:
            positions[number] = positions.get(number, 0) | 1 << place
    return positions


def _starts(positions: Positions, row: TermRow) -> int:
    """A bit for each word at which the row starts."""
    starts = -1
    for offset, number in enumerate(row):
        starts &= positions.get(number, 0) >> offset
    return starts


def _alternatives(query: Query) -> list[Phrase]:
    """The query's phrases if it is nothing but a choice among them, and otherwise none."""
    parts = query.parts if isinstance(query, Combined) and query.operator == "or" else [query]
    phrases = [part for part in parts if isinstance(part, Phrase)]
    return phrases if len(phrases) == len(parts) else []


def _field_test(field: Field, if_unknown: bool) -> _Test:
    if field.name == "from":
        return lambda text: (
            if_unknown if text.facts.authors is None else field.value in text.facts.authors
        )
    if field.name == "signs":
        return lambda text: field.value in text.facts.text
    if field.name == "conversation":
        return lambda text: field.value == text.facts.conversation
    return lambda text: text.facts.language == field.value if text.facts.language else if_unknown


def _bits(number: int) -> Iterator[int]:
    while number:
        place = number.bit_length() - 1
        yield place
        number ^= 1 << place
