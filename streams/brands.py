"""Finds the brands that a tweet counts for."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from moodwire.errors import MoodwireError
from moodwire.queries import Phrase, Query, ascii_runs, folded, parse_brand, terms
from moodwire.records import ALL, Result, excerpt

_MAX_NAME_CHARS = 64


class Brands:
    """A tweet is tried only against the queries that share a term with it, so many cost little."""

    def __init__(self, written: Mapping[str, str], muted: Iterable[str] = ()) -> None:
        for name in written:
            if name == ALL or not 0 < len(name) <= _MAX_NAME_CHARS or not name.isprintable():
                raise MoodwireError(
                    f"{name!r} cannot name a brand; use 1 to {_MAX_NAME_CHARS} characters, "
                    f"other than {ALL!r}"
                )
        self.queries = {name: parse_brand(name, query) for name, query in written.items()}
        self._muted = {author.removeprefix("@").lower() for author in muted}
        self._by_term: dict[str, set[str]] = defaultdict(set)
        for name, query in self.queries.items():
            for phrase in _phrases(query):
                for form in _forms(phrase.terms[0]):
                    self._by_term[form].add(name)
        self._always = frozenset(n for n, query in self.queries.items() if _holds(query, [], set()))
        # What a text must have to be worth cutting into terms: a run, or a term that has none.
        self._runs = {max(runs, key=len) for runs in map(ascii_runs, self._by_term) if runs}
        self._runless = {term.lstrip("@#$") for term in self._by_term if not ascii_runs(term)}
        self._named_in_context = functools.lru_cache(20_000)(self.named_in)

    @property
    def tag_nothing(self) -> bool:
        return not (self.queries or self._muted)

    @property
    def watched(self) -> dict[str, str]:
        """Each name that alerts are raised for, with all that decides its votes."""
        queries: Mapping[str, Query | None] = self.queries or {ALL: None}
        return {name: f"{query} {sorted(self._muted)}" for name, query in queries.items()}

    def named_in(self, text: str) -> frozenset[str]:
        plain = folded(text)
        if self._runs.isdisjoint(ascii_runs(plain)) and not (
            self._runless and any(term in plain for term in self._runless)
        ):
            return self._always
        words = terms(text)
        present = set(words)
        candidates = self._always.union(*(self._by_term[t] for t in self._by_term.keys() & present))
        return frozenset(n for n in candidates if _holds(self.queries[n], words, present))

    def tag(self, result: Result, conversation: Iterable[str]) -> None:
        """A reply also counts for the brands named in its conversation's earlier texts."""
        result.muted = result.author in self._muted or result.author_id in self._muted
        result.brands = []
        if self.queries:
            names = self.named_in(result.text)
            for text in conversation:
                names |= self._named_in_context(excerpt(text))
            if names:
                result.brands = sorted(names)

    def voted_for(self, result: Result) -> Sequence[str]:
        return () if result.muted else result.brands if self.queries else (ALL,)


def _phrases(query: Query) -> Iterator[Phrase]:
    if isinstance(query, Phrase):
        yield query
    else:
        for part in query.parts:
            yield from _phrases(part)


@functools.cache
def _forms(term: str) -> tuple[str, ...]:
    return (term,) if term[0] in "@#$" else (term, f"@{term}", f"#{term}")


def _holds(query: Query, words: list[str], present: set[str]) -> bool:
    if isinstance(query, Phrase):
        forms = [_forms(term) for term in query.terms]
        if any(present.isdisjoint(form) for form in forms):
            return False
        return len(forms) == 1 or any(
            all(words[start + n] in form for n, form in enumerate(forms))
            for start in range(len(words) - len(forms) + 1)
        )
    parts = (_holds(part, words, present) for part in query.parts)
    return all(parts) if query.operator == "and" else any(parts) == (query.operator == "or")
