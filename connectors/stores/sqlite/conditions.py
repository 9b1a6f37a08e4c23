"""Writes a selection, and its search, as a condition on the table `mentions`."""

import sqlite3
from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec.structs import asdict

from moodwire.connectors.stores.copies import CopyKey
from moodwire.connectors.stores.queries import (
    Search,
    cuts_of,
)
from moodwire.connectors.stores.sqlite.database import (
    as_json,
    spellings,
)
from moodwire.ports import Selection
from moodwire.records import (
    FIELD_FACETS,
    SAMPLE_HASHES,
)
from moodwire.text.handles import PREFIXES
from moodwire.text.queries import FACE, Field
from moodwire.text.wording import hashed
from moodwire.text.words import stem_of

_INDEXED = "SELECT rowid FROM search WHERE search MATCH {}"
_WITH_PASSAGE = (
    "(m.time_s, m.arrival) IN (SELECT time_s, arrival FROM tweets "
    f"WHERE arrival IN ({_INDEXED.format(':passage')}))"
)
_SPELT = "SELECT arrival FROM tweets WHERE spellings != '' AND instr(spellings, {})"

_SAMPLED = SAMPLE_HASHES // 16  # the bound of the index `sampled`, which a query must repeat

_SHOWN = {
    "all": "true",
    "included": "NOT excluded",
    "counted": "label NOT NULL AND NOT excluded",
    "unscored": "label IS NULL AND NOT excluded",
    "left-out": "excluded",
}


def condition_for(
    selection: Selection, brand: str = "brand = :brand"
) -> tuple[str, dict[str, object]]:
    """A condition on `mentions m` for all but the `words`, and its values."""
    wording, passage = CopyKey.read(selection.copies) if selection.copies else (0, "")
    time = "+m.time_s" if passage else "m.time_s"  # The plus lets the text index lead the way.
    topic = ":topic" if selection.topic else "''"  # A partial index is used only for a literal.
    where = f"{brand} AND topic = {topic} AND {time} >= :start AND {time} < :end"
    where += f" AND {_WITH_PASSAGE}" if passage else ""
    where += " AND wording = :wording" if selection.copies and (wording or not passage) else ""
    where += f" AND {_SHOWN[selection.show]}"
    where += " AND label = :label" if selection.label else ""
    where += " AND corrected" if selection.corrected else ""
    where += " AND sample_hash < :hashes" if selection.share < 1 else ""
    where += f" AND sample_hash < {_SAMPLED}" if selection.share * SAMPLE_HASHES <= _SAMPLED else ""
    if selection.authors:
        where += (
            " AND (author IN (SELECT value FROM json_each(:author_keys)) OR +m.arrival IN (SELECT "
            "arrival FROM tweets WHERE author_id IN (SELECT value FROM json_each(:authors))))"
        )
    facets: dict[str, object] = {}
    for n, (name, wanted) in enumerate(selection.facets.items()):
        where += (
            f" AND {facet_column(name, f':path{n}')} IN (SELECT value FROM json_each(:wanted{n}))"
        )
        facets |= {f"path{n}": facet_path(name), f"wanted{n}": as_json(list(wanted))}
    return where, asdict(selection) | facets | {
        "wording": wording,
        "passage": f"text : {_quoted(passage)}",
        "authors": as_json(selection.authors),
        "author_keys": as_json(list(map(hashed, selection.authors))),
        "hashes": round(selection.share * SAMPLE_HASHES),
    }


def facet_column(name: str, path: str) -> str:
    """A mention's value of the facet, in SQL. `path` is the parameter for its `facet_path`."""
    return name if name in FIELD_FACETS else f"json_extract(facets, {path})"


def facet_path(name: str) -> str:
    return f"$.{_quoted(name)}"


class SqliteSearch(Search[str]):
    """A clause is a condition on `mentions m`. Typed text goes into `values`, never into SQL."""

    def __init__(self, selection: Selection) -> None:
        super().__init__(selection)
        self.values: dict[str, object] = {}
        self._lookups: dict[str, Sequence[str]] = {}  # by a table's name, what selects its arrivals

    def look_up(self, db: sqlite3.Connection, clause: str, values: Mapping[str, object]) -> None:
        """Fill the tables that the clause needs, so that each page of it does not search anew."""
        db.isolation_level = None  # or this would wait for the writer's lock
        for table, queries in self._lookups.items():
            if table in clause:
                db.execute(f"CREATE TEMP TABLE {table} (arrival INTEGER PRIMARY KEY)")
                db.execute(f"INSERT OR IGNORE INTO {table} {' UNION ALL '.join(queries)}", values)

    def with_letters(self, letters: str) -> str:
        starts = [f"{_quoted(prefix + letters)}*" for prefix in ("", *PREFIXES)]
        match = " OR ".join([*starts, *map(_quoted, cuts_of(letters))])
        return self._among(self._indexed("text", f"({match})"), self._spelt(letters))

    def with_face(self, eyes: str, mouth: str) -> str:
        found = (
            f"SELECT arrival FROM tweets WHERE arrival IN ({self._indexed('text', _quoted(mouth))})"
        )
        has_face = f"record LIKE {self._value(f'%{eyes[-1]}{mouth}%')}"
        return self._among(f"{found} AND {has_face}", self._spelt(stem_of(eyes + mouth)))

    def with_any_mention(self, field: Field) -> str:
        given = f"{field.name} = {self._value(field.value)}"
        return self._among(
            f"SELECT arrival FROM mentions WHERE {given} AND time_s >= :start AND time_s < :end"
        )

    def with_field(self, field: Field) -> str | None:
        name, value = field.name, field.value
        if name == "signs":
            return self._among(self._spelt(spellings(value))) if FACE.fullmatch(value) else None
        if name == "conversation":
            return self._among(self._indexed(name, _quoted(value)))
        if name == "from":
            by_id = f"SELECT arrival FROM tweets WHERE author_id = {self._value(value)}"
            return self._among(self._indexed("author", _quoted(value)), by_id)
        if name == "lang":
            return f"coalesce(language = {self._value(value)}, true)"
        if name == "followers":
            return f"followers {value[0]} {int(value[1:])}"
        return f"{name} = {self._value(value)} COLLATE NOCASE" if value.isascii() else None

    def joined(self, operator: Literal["and", "or"], clauses: list[str]) -> str:
        return f"({f' {operator} '.join(clauses)})"

    def _among(self, *queries: str) -> str:
        self._lookups[table := f"found_{len(self._lookups)}_"] = queries
        return f"+m.arrival IN {table}"  # the plus keeps the walk in time order

    def _indexed(self, column: str, match: str) -> str:
        return _INDEXED.format(self._value(f"{column} : {match}"))

    def _spelt(self, letters: str) -> str:
        return _SPELT.format(self._value(letters))

    def _value(self, value: str) -> str:
        self.values[name := f"typed{len(self.values)}"] = value
        return f":{name}"


def _quoted(words: str) -> str:
    """In quotation marks, so that nothing typed is taken for syntax."""
    return '"{}"'.format(words.replace('"', " ").replace("\0", " "))
