"""What the page and `export` read. `Views` in ports.py has the promises."""

import re
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path

import msgspec

from moodwire.connectors.output import csv_heading, csv_rows
from moodwire.connectors.sqlite.database import (
    FILE_NAME,
    LISTED,
    as_json,
    connect,
    format_of,
    symbols,
)
from moodwire.errors import MoodwireError
from moodwire.ports import Selection
from moodwire.records import ALL, THREADS, Entry, InContext, Label, Result, Shift, Tweet

_result = msgspec.json.Decoder(Result).decode
_MOST_SHIFTS = 500


class SqliteViews:
    def __init__(self, folder: Path) -> None:
        self._folder, self.path = folder, folder / FILE_NAME
        if self.path.is_file():
            with self._open() as db:
                if format_of(db):
                    return
        raise MoodwireError(
            f"{folder} holds no results; give the --data-dir that `moodwire watch` used"
        )

    def _open(self) -> closing[sqlite3.Connection]:
        return closing(connect(self._folder))

    def span(self) -> tuple[float, float] | None:
        edge = "(SELECT {}(time_s) FROM mentions WHERE brand = 'all')"
        with self._open() as db:
            first, last = db.execute(
                f"SELECT {edge.format('min')}, {edge.format('max')}"
            ).fetchone()
        return None if first is None else (first, last)

    def tallies(self, start_s: int, end_s: int, step_s: int) -> Mapping[str, list[list[int]]]:
        steps = -((start_s - end_s) // step_s)
        span_s = 60 if step_s % 3600 or start_s % 3600 else 3600
        series: dict[str, list[list[int]]] = {}
        with self._open() as db:
            for brand, step, *counts in db.execute(
                "SELECT brand, (start_s - ?1) / ?3, sum(negative), sum(neutral), sum(positive) "
                "FROM tallies WHERE span_s = ?4 AND start_s >= ?1 AND start_s < ?2 GROUP BY 1, 2",
                [start_s, end_s, step_s, span_s],
            ):
                if brand not in series:
                    series[brand] = [[0, 0, 0]] * steps
                series[brand][step] = counts
        return series

    def worst_hour(self, selection: Selection) -> int | None:
        with self._open() as db:
            row = db.execute(
                "SELECT start_s FROM tallies WHERE span_s = 3600 AND start_s > ? AND start_s < ? "
                "AND brand = ? AND negative ORDER BY negative DESC, start_s DESC LIMIT 1",
                [selection.start - 3600, selection.end, selection.brand],
            ).fetchone()
        return int(row[0]) if row else None

    def brand_named(self, name: str) -> str:
        """As it is stored, in whatever letter case it is given."""
        with self._open() as db:
            stored = [brand for (brand,) in db.execute("SELECT DISTINCT brand FROM mentions")]
        for brand in sorted([*stored, ALL], key=lambda brand: brand != name):
            if brand.casefold() == name.casefold():
                return str(brand)
        others = ", ".join(brand for brand in stored if brand != ALL) or "none"
        raise MoodwireError(f"no stored tweet has the brand {name!r}; those with tweets: {others}")

    def shifts(self, start_s: float, end_s: float, most: int = _MOST_SHIFTS) -> list[Shift]:
        with self._open() as db:
            rows = db.execute(
                "SELECT record FROM shifts WHERE start_s < ? AND (end_s IS NULL OR end_s >= ?) "
                "ORDER BY start_s DESC LIMIT ?",
                [end_s, start_s, most],
            )
            return [msgspec.json.decode(record, type=Shift) for (record,) in rows]

    def feed(self, selection: Selection, count: int) -> list[Result]:
        with self._open() as db:
            return [_result(record) for (record,) in _select(db, selection, "DESC", count)]

    def in_time_order(self, selection: Selection) -> Iterator[list[Result]]:
        with self._open() as db:
            rows = _select(db, selection, "ASC", -1)
            while batch := rows.fetchmany(1024):
                yield [_result(record) for (record,) in batch]

    def csv(self, selection: Selection) -> Iterator[bytes]:
        yield csv_heading(for_file=True)
        yield from map(csv_rows, self.in_time_order(selection))

    def thread(self, id: str) -> tuple[Result, InContext] | None:
        with self._open() as db:
            if not (result := _find(db, id)):
                return None
            threads = [getattr(result.context, thread) for thread in THREADS]
            ids = as_json([id for thread in threads for id in thread])
            rows = db.execute(f"SELECT record FROM tweets WHERE id IN {LISTED}", [ids])
            tweets = (msgspec.json.decode(record, type=Tweet) for (record,) in rows)
            entries = {t.id: Entry(t.id, t.text, t.created_at) for t in tweets}
        author, hashtag, conversation = (
            tuple(entries[id] for id in thread if id in entries) for thread in threads
        )
        return result, InContext(Tweet(result.id, result.text), author, hashtag, conversation)

    def correct(self, id: str, label: Label) -> Result | None:
        with self._open() as db, db:
            db.execute(
                "UPDATE tweets SET record = json_set(record, '$.label', ?, '$.corrected', "
                "json('true')) WHERE id = ? AND is_result",
                [label, id],
            )
            return _find(db, id)


def _find(db: sqlite3.Connection, id: str) -> Result | None:
    row = db.execute("SELECT record FROM tweets WHERE id = ? AND is_result", [id]).fetchone()
    return _result(row[0]) if row else None


def _select(db: sqlite3.Connection, chosen: Selection, order: str, most: int) -> sqlite3.Cursor:
    where = "brand = :brand AND m.time_s >= :start AND m.time_s < :end"
    where += " AND label = :label" if chosen.label else ""
    where += " AND corrected" if chosen.corrected else ""
    # Each word or "phrase" is quoted, so nothing that is typed is the index's own syntax.
    phrases = [
        " ".join(re.findall(r"[^\W_]+", p)) for p in re.findall(r'"[^"]*"|\S+', chosen.words)
    ]
    match = " ".join(f'"{phrase}"' for phrase in phrases + symbols(chosen.words).split() if phrase)
    if match:  # the plus keeps the walk in time order, and makes the matches a set to look in
        where += " AND +m.arrival IN (SELECT rowid FROM search WHERE search MATCH :match)"
    return db.execute(
        f"SELECT record FROM mentions m CROSS JOIN tweets USING (arrival) WHERE {where} "
        f"ORDER BY m.time_s {order}, m.arrival {order} LIMIT :most",
        msgspec.structs.asdict(chosen) | {"match": match, "most": most},
    )
