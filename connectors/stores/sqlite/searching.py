"""Narrows a search with the text index, and with the spellings that it cannot see into."""

from typing import Literal

from moodwire.connectors.stores.searching import Search, cuts_of
from moodwire.connectors.stores.sqlite.database import spellings
from moodwire.text.handles import PREFIXES
from moodwire.text.queries import FACE, Field

_INDEXED = "SELECT rowid FROM search WHERE search MATCH {}"
_SPELT = "SELECT arrival FROM tweets WHERE spellings != '' AND instr(spellings, {})"
_IN_LANGUAGE = (
    "SELECT arrival FROM mentions "
    "WHERE brand = 'all' AND topic = '' AND coalesce(language = {}, true)"
)


class SqliteSearch(Search[str]):
    """A clause is a SELECT of arrivals. What was typed is only ever among its `values`."""

    def __init__(self, typed: str) -> None:
        super().__init__(typed)
        self.values: dict[str, str] = {}

    def with_letters(self, letters: str) -> str:
        starts = [f"{_quoted(prefix + letters)}*" for prefix in ("", *PREFIXES)]
        match = " OR ".join([*starts, *map(_quoted, cuts_of(letters))])
        indexed = _INDEXED.format(self._value(f"text : ({match})"))
        return self.joined("or", [indexed, _SPELT.format(self._value(letters))])

    def with_field(self, field: Field) -> str | None:
        if field.name == "lang":
            return _IN_LANGUAGE.format(self._value(field.value))
        if field.name == "signs":
            is_spelt = FACE.fullmatch(field.value)
            return _SPELT.format(self._value(spellings(field.value))) if is_spelt else None
        column = "author" if field.name == "from" else "conversation"
        clauses = [_INDEXED.format(self._value(f"{column} : {_quoted(field.value)}"))]
        if field.name == "from":
            clauses.append(
                f"SELECT arrival FROM tweets WHERE author_id = {self._value(field.value)}"
            )
        return self.joined("or", clauses)

    def joined(self, operator: Literal["and", "or"], clauses: list[str]) -> str:
        between = " INTERSECT " if operator == "and" else " UNION ALL "
        return f"SELECT * FROM ({between.join(clauses)})"

    def _value(self, value: str) -> str:
        self.values[name := f"typed{len(self.values)}"] = value
        return f":{name}"


def _quoted(words: str) -> str:
    """So that nothing typed is the index's own syntax."""
    return '"{}"'.format(words.replace('"', " ").replace("\0", " "))
