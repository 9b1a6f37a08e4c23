"""What the page and `export` read. `Queries` in ports.py has the promises."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing
from itertools import islice
from pathlib import Path

import msgspec

from moodwire.connectors.sqlite.database import FILE_NAME, LISTED, as_json, opened
from moodwire.connectors.sqlite.searching import SqliteSearch
from moodwire.connectors.sqlite.upgrade import open_existing
from moodwire.ports import Selection
from moodwire.records import ALL, EXCLUSIONS, Exclusion, InContext, Result, Shift, Tweet

_result = msgspec.json.Decoder(Result).decode


class SqliteQueries:
    def __init__(self, folder: Path) -> None:
        self._folder, self.path = folder, folder / FILE_NAME
        open_existing(folder)

    def _open(self) -> closing[sqlite3.Connection]:
        return opened(self._folder)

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

    def left_out(self, start_s: int, end_s: int) -> Mapping[str, Mapping[Exclusion, int]]:
        counts: dict[str, dict[Exclusion, int]] = {}
        with self._open() as db:
            for brand, code, count in db.execute(
                "SELECT brand, excluded, count(*) FROM mentions INDEXED BY exclusions "
                "WHERE excluded AND time_s >= ? AND time_s < ? AND brand != 'all' GROUP BY 1, 2",
                [start_s, end_s],
            ):
                counts.setdefault(brand, {})[EXCLUSIONS[code - 1]] = count
        return counts

    def worst_hour(self, selection: Selection) -> int | None:
        with self._open() as db:
            row = db.execute(
                "SELECT start_s FROM tallies WHERE span_s = 3600 AND start_s > ? AND start_s < ? "
                "AND brand = ? AND negative ORDER BY negative DESC, start_s DESC LIMIT 1",
                [selection.start - 3600, selection.end, selection.brand],
            ).fetchone()
        return int(row[0]) if row else None

    def brands(self) -> list[str]:
        with self._open() as db:
            rows = db.execute("SELECT DISTINCT brand FROM mentions ORDER BY brand")
            return [brand for (brand,) in rows if brand != ALL]

    def shifts(self, selection: Selection, most: int = 500) -> list[Shift]:
        with self._open() as db:
            rows = db.execute(
                "SELECT record FROM shifts WHERE start_s < ?1 AND (end_s IS NULL OR end_s >= ?2) "
                "AND ?3 IN (brand, 'all') ORDER BY start_s DESC LIMIT ?4",
                [selection.end, selection.start, selection.brand, most],
            )
            return [msgspec.json.decode(record, type=Shift) for (record,) in rows]

    def feed(self, selection: Selection, count: int) -> list[Result]:
        with self._open() as db:
            return list(islice(_select(db, selection, "DESC"), count))

    def in_time_order(self, selection: Selection) -> Iterator[list[Result]]:
        with self._open() as db:
            results = _select(db, selection, "ASC")
            while batch := list(islice(results, 1024)):
                yield batch

    def thread(self, id: str) -> tuple[Result, InContext] | None:
        with self._open() as db:
            row = db.execute(
                "SELECT record FROM tweets WHERE id = ? AND is_result", [id]
            ).fetchone()
            if not row:
                return None
            result = _result(row[0])
            ids = as_json(result.context.ids)
            rows = db.execute(f"SELECT record FROM tweets WHERE id IN {LISTED}", [ids])
            return result, result.in_context(msgspec.json.decode(r, type=Tweet) for (r,) in rows)


def _select(db: sqlite3.Connection, chosen: Selection, order: str) -> Iterator[Result]:
    where = "brand = :brand AND m.time_s >= :start AND m.time_s < :end"
    where += " AND label = :label" if chosen.label else ""
    where += " AND corrected" if chosen.corrected else ""
    if chosen.authors:
        listed = "IN (SELECT value FROM json_each(:authors))"
        where += f" AND (author_id {listed} OR json_extract(record, '$.author') {listed})"
    search = SqliteSearch(chosen.words)
    if found := search.clause():  # the plus keeps the walk in time order, and makes this a set
        where += f" AND +m.arrival IN ({found})"
    rows = db.execute(
        f"SELECT record FROM mentions m CROSS JOIN tweets USING (arrival) WHERE {where} "
        f"ORDER BY m.time_s {order}, m.arrival {order}",
        msgspec.structs.asdict(chosen) | {"authors": as_json(chosen.authors)} | search.values,
    )
    return search.among(_result(record) for (record,) in rows)
