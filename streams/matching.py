"""Finds which of many queries a text matches."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping

from moodwire.queries import Phrase, Query, ascii_runs, folded, terms


class Matcher:
    """A text is tried only against the queries that share a term with it, so many cost little."""

    def __init__(self, queries: Mapping[str, Query]) -> None:
        self.queries = queries
        self._by_term: dict[str, set[str]] = defaultdict(set)
        for name, query in self.queries.items():
            for phrase in _phrases(query):
                for form in _forms(phrase.terms[0]):
                    self._by_term[form].add(name)
        self._always = frozenset(n for n, query in self.queries.items() if _holds(query, [], set()))
        # What a text must have to be worth cutting into terms: a run, or a term that has none.
        self._runs = {max(runs, key=len) for runs in map(ascii_runs, self._by_term) if runs}
        self._runless = {term.lstrip("@#$") for term in self._by_term if not ascii_runs(term)}

    def __call__(self, text: str) -> frozenset[str]:
        plain = folded(text)
        if self._runs.isdisjoint(ascii_runs(plain)) and not (
            self._runless and any(term in plain for term in self._runless)
        ):
            return self._always
        words = terms(text)
        present = set(words)
        candidates = self._always.union(*(self._by_term[t] for t in self._by_term.keys() & present))
        return frozenset(n for n in candidates if _holds(self.queries[n], words, present))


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
