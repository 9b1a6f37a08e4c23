"""The page's search, for both stores: an index narrows the tweets, and the matcher decides."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Generic, Literal, TypeVar

from moodwire.records import Result
from moodwire.streams.brands.matcher import Matcher
from moodwire.text.queries import Combined, Field, Near, Phrase, Query, Term, leaves, parse_search
from moodwire.text.words import stem_of

Clause = TypeVar("Clause")
_MOST_TERMS, _MOST_LETTERS = 30, 24  # a longer search reads every tweet, as the indexes have limits


class Search(ABC, Generic[Clause]):
    """A store says how to ask its index. Each clause may find too much, but never too little."""

    def __init__(self, typed: str) -> None:
        self._query = parse_search(typed)
        self._matcher = Matcher({"": self._query}) if self._query else None

    @abstractmethod
    def with_letters(self, letters: str) -> Clause | None:
        """Tweets with a word or a tag that holds them, whatever its accents and marks."""

    @abstractmethod
    def with_field(self, field: Field) -> Clause | None: ...

    @abstractmethod
    def joined(self, operator: Literal["and", "or"], clauses: list[Clause]) -> Clause: ...

    def clause(self) -> Clause | None:
        """None where the index is of no help."""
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
    """Each way to read them as two words, since an index cuts at apostrophes and hyphens."""
    word = f"{letters}y"
    return [f"{w[:n]} {w[n:]}" for w in (letters, word) for n in range(1, len(w))]
