"""What the queries of both stores have in common. The port `Queries` states their promises."""

import math
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Generic, Literal, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from moodwire.periods import HOUR_S
from moodwire.ports import KeyValues, Place, Queries, Selection, widened_hours
from moodwire.records import Counts, InContext, Result, Standing, Tweet
from moodwire.streams.brands.matcher import Matcher
from moodwire.text.queries import Combined, Field, Near, Phrase, Query, Term, leaves, parse_search
from moodwire.text.wording import hashed, wording
from moodwire.text.words import stem_of

Clause = TypeVar("Clause")
Counted = Iterable[tuple[str, Standing, int]]  # a key, and how many of its mentions have a standing

_SHORTEST_COPY = 15  # letters; many write "thanks a lot" without copying anyone
_MOST_TERMS, _MOST_LETTERS = 30, 24  # a longer search reads every tweet, as the indexes have limits
_BATCH = 1000
_MOST_FOUND = 10_000  # reading so many takes about a fifth of a second


class Keys(Struct, gc=False):
    """The numbers by which an index samples, groups and ranks a tweet without reading it."""

    sample_hash: int
    author: int | None
    wording: int | None
    engagement: int | None  # a repost has none, since its counts are its original's

    @classmethod
    def of(cls, tweet: Tweet) -> "Keys":
        author, words = tweet.author or tweet.author_id, wording(tweet.text)
        return cls(
            tweet.sample_hash,
            hashed(author) if author else None,
            hashed(words) if tweet.repost or len(words) >= _SHORTEST_COPY else None,
            min(tweet.engagement, 2**62) or None,
        )


class Search(ABC, Generic[Clause]):
    """Turns a typed search into a clause for a store's index, which a subclass writes.

    A clause may find too much but never too little, since `among` then matches each tweet exactly.
    """

    def __init__(self, typed: str) -> None:
        self._query = parse_search(typed)
        self._matcher = Matcher({"": self._query}) if self._query else None

    @abstractmethod
    def with_letters(self, letters: str) -> Clause | None:
        """The tweets with a word or a tag that holds these letters, whatever its accents."""

    @abstractmethod
    def with_field(self, field: Field) -> Clause | None: ...

    @abstractmethod
    def joined(self, operator: Literal["and", "or"], clauses: list[Clause]) -> Clause: ...

    def clause(self) -> Clause | None:
        """The clause for the whole search, or None if the index cannot narrow it."""
        if not self._query:
            return None
        size = sum(len(p.terms) for p, _ in leaves(self._query) if isinstance(p, Phrase))
        return self._narrowed(self._query) if size <= _MOST_TERMS else None

    def among(self, results: Iterable[Result]) -> Iterator[Result]:
        return filter(self._matcher.match, results) if self._matcher else iter(results)

    def _narrowed(self, query: Query) -> Clause | None:
        if isinstance(query, Field):
            return self.with_field(query)
        if isinstance(query, Near):
            sides = (Combined("or", query.left), Combined("or", query.right))
            return self._narrowed(Combined("and", sides))
        if isinstance(query, Phrase):
            forms = [self._join("and", [self._with_term(term) for term in query.terms])]
            if len(query.terms) > 1:
                for between in ("", "and") if "&" in query.written else ("",):
                    first, *rest = (term.text for term in query.terms)
                    forms.append(self._with_term(Term(first + between + "".join(rest))))
            return self._join("or", forms)
        if query.operator == "not":
            return None
        return self._join(query.operator, [self._narrowed(part) for part in query.parts])

    def _with_term(self, term: Term) -> Clause | None:
        letters = stem_of(term.text).lstrip("@#$")
        if len(letters) > 3:
            letters = letters.removesuffix("y")  # as its plural does
        return self.with_letters(letters) if 0 < len(letters) <= _MOST_LETTERS else None

    def _join(self, operator: Literal["and", "or"], clauses: list[Clause | None]) -> Clause | None:
        known = [clause for clause in clauses if clause is not None]
        if not known or (operator == "or" and len(known) < len(clauses)):
            return None
        return known[0] if len(known) == 1 else self.joined(operator, known)


def cuts_of(letters: str) -> list[str]:
    """Each way to split the letters in two, since an index cuts at apostrophes and hyphens."""
    word = f"{letters}y"
    return [f"{w[:n]} {w[n:]}" for w in (letters, word) for n in range(1, len(w))]


def counts_by_key(counted: Counted) -> dict[str, Counts]:
    found: dict[str, Counter[Standing]] = defaultdict(Counter)
    for key, standing, count in counted:
        found[key][standing] += count
    return {key: Counts.of(found[key]) for key in sorted(found)}


class BaseQueries(Queries):
    """An index answers every part of a selection but its `words`, for which tweets are read."""

    _shared: KeyValues

    @abstractmethod
    def _select(self, selection: Selection, size: int, before: Place | None) -> Iterator[Result]:
        """The selected results, the oldest first; or those `before` a place, the newest first.

        `size` says how many are likely to be taken at once.
        """

    @abstractmethod
    def _counted(self, selection: Selection, facet: str | None) -> Counted:
        """Counts from the index, keyed by the facet's value, or else by "". `words` is ignored."""

    def _size(self, selection: Selection) -> int:
        return sum(count for *_, count in self._counted(selection, None))

    def widened(self, brands: Sequence[str], start_s: int, end_s: int) -> set[str]:
        first, end = start_s // HOUR_S, math.ceil(end_s / HOUR_S)
        marks = widened_hours(self._shared, brands)
        return {brand for brand in brands if any(first <= hour < end for hour in marks[brand])}

    def thread(self, id: str) -> tuple[Result, InContext] | None:
        for result in self.named([id]):
            if isinstance(result, Result):
                return result, result.in_context(self.named(result.context.ids))
        return None

    def feed(self, selection: Selection, count: int, after: Place | None = None) -> list[Result]:
        before = after or Place(selection.end + 1, "")
        return list(islice(self._select(selection, min(count, _BATCH), before), count))

    def in_time_order(self, selection: Selection) -> Iterator[list[Result]]:
        results = self._select(selection, _BATCH, None)
        while batch := list(islice(results, _BATCH)):
            yield batch

    def sample(self, selection: Selection, most: int) -> list[Result]:
        results = self._select(replace(selection, share=self._share(selection, most)), _BATCH, None)
        return sorted(results, key=lambda result: (result.time_s // 1, result.id))

    def count(self, selection: Selection) -> Counts:
        return self._counts(selection, None).get("", Counts())

    def count_by(self, selection: Selection, facet: str) -> Mapping[str, Counts]:
        return self._counts(selection, facet)

    def _counts(self, selection: Selection, facet: str | None) -> dict[str, Counts]:
        if not selection.words.strip():
            return counts_by_key(self._counted(selection, facet))
        share = self._share(selection, 2 * _MOST_FOUND)
        found = self._found(replace(selection, share=share), facet)
        if share < 1 and found.total() / share <= _MOST_FOUND:
            found, share = self._found(selection, facet), 1
        scaled = ((k, its, round(n / share)) for (k, its), n in found.items() if k is not None)
        return {key: replace(c, estimated=share < 1) for key, c in counts_by_key(scaled).items()}

    def _share(self, selection: Selection, most: int) -> float:
        return min(1, most / max(1, self._size(selection)))

    def _found(
        self, selection: Selection, facet: str | None
    ) -> Counter[tuple[str | None, Standing]]:
        brand, results = selection.brand, self._select(selection, _BATCH, None)
        return Counter((r.facet(facet, brand) if facet else "", r.standing(brand)) for r in results)
