"""The port `Queries` on SQLite. Each call has a connection of its own."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
from msgspec.structs import replace

from moodwire.connectors.stores.inbox import URGENT, Candidate
from moodwire.connectors.stores.queries import (
    BaseQueries,
    Counted,
    OwnReply,
    counts_by_key,
)
from moodwire.connectors.stores.sqlite import text_index
from moodwire.connectors.stores.sqlite.conditions import (
    SqliteSearch,
    condition_for,
    facet_column,
    facet_path,
)
from moodwire.connectors.stores.sqlite.database import (
    LISTED,
    PAGE,
    SHIFT,
    TWEET,
    as_json,
    decoded,
    opened,
    pages,
    results_in,
    shift_in,
    tweets_in,
)
from moodwire.connectors.stores.sqlite.mentions import CHECKED, EXCLUSION_BY_CODE, add_mentions
from moodwire.connectors.stores.sqlite.migrations import open_existing
from moodwire.connectors.stores.sqlite.store import SqliteKeyValues
from moodwire.periods import DAY_S, HOUR_S, MINUTE_S
from moodwire.ports import Group, Place, Ranking, Selection, Series, Stored
from moodwire.records import (
    ALL,
    CLOSED_AT,
    FIELD_FACETS,
    LABELS,
    SAMPLE_HASHES,
    Counts,
    Result,
    Shift,
)

T = TypeVar("T")

_EACH_LABEL = ", ".join(
    f"count(*) FILTER (WHERE label = '{label}' AND NOT excluded)" for label in LABELS
)
_UNCOUNTED = "(excluded OR label IS NULL)"  # worded as in the index `uncounted`, so that it is used
# These always hold. They let a query go straight to its period in each part of an index.
_ANY_EXCLUSION = f"excluded IN {tuple(range(len(EXCLUSION_BY_CODE)))}"
_ANY_URGENCY = f"(urgency >= {URGENT}) IN (0, 1)"
_SCAN = f"""
SELECT found.time_s, arrival, {TWEET} FROM (
    SELECT time_s, arrival FROM mentions
    WHERE brand = 'all' AND topic = '' AND (time_s, arrival) > (:start, :after)
    UNION ALL SELECT time_s, arrival FROM tweets
    WHERE NOT is_result AND (time_s, arrival) > (:start, :after)
    ORDER BY 1, 2 LIMIT {PAGE}
) AS found CROSS JOIN tweets USING (arrival) ORDER BY 1, 2
"""
_BY_DAYS = (
    "SELECT {}, label, excluded, language, sum(size) FROM days m WHERE {} GROUP BY 1, 2, 3, 4"
)
_UNSCORED = f"""
SELECT brand, step.key, count(*) FROM json_each(?) step CROSS JOIN mentions INDEXED BY uncounted
WHERE {_UNCOUNTED} AND excluded = 0 AND topic = '' AND time_s >= json_extract(step.value, '$[0]')
    AND time_s < json_extract(step.value, '$[1]')
GROUP BY 1, 2
"""
_AMONG_BRANDS = "brand IN (SELECT value FROM json_each(:brands))"
_OWN, _MUTED = map(EXCLUSION_BY_CODE.index, ("own account", "muted"))
_OWN_REPLIES = f"""
SELECT json_group_array(json_array(m.time_s, id, brand, reply_to_id,
    iif(excluded = {_MUTED}, coalesce(json_extract(record, '$.author'), '?'), NULL)))
FROM tweets t CROSS JOIN mentions m ON m.time_s = t.time_s AND m.arrival = t.arrival
WHERE reply_to_id IN (SELECT value FROM json_each(:ids)) AND {_AMONG_BRANDS} AND topic = ''
    AND excluded IN ({_OWN}, {_MUTED})
"""
_TALLIES = """
WITH pieces AS MATERIALIZED (
    SELECT json_extract(value, '$[0]') AS step, json_extract(value, '$[1]') AS span_s,
        json_extract(value, '$[2]') AS first_s, json_extract(value, '$[3]') AS end_s
    FROM json_each(?)
)
SELECT {}, step, sum(negative), sum(neutral), sum(positive)
FROM pieces CROSS JOIN tallies USING (span_s) WHERE start_s >= first_s AND start_s < end_s AND {}
GROUP BY 1, 2 HAVING sum(negative + neutral + positive)
"""


class SqliteQueries(BaseQueries):
    def __init__(self, folder: Path) -> None:
        self._folder, self._shared = folder, SqliteKeyValues(folder)
        open_existing(folder)

    def _rows(self, query: str, values: Sequence[object] | Mapping[str, object] = ()) -> list[Any]:
        with opened(self._folder) as db:
            return db.execute(query, values).fetchall()

    def _listed(self, kind: type[T], query: str, values: Mapping[str, object]) -> T:
        """Rows as one JSON value. Each row on its own would wait for the interpreter's lock."""
        return msgspec.json.decode(self._rows(query, values)[0][0], type=kind)

    def span(self) -> tuple[float, float] | None:
        edge = "(SELECT {}(time_s) FROM mentions WHERE brand = 'all' AND topic = '')"
        ((first, last),) = self._rows(f"SELECT {edge.format('min')}, {edge.format('max')}")
        return None if first is None else (first, last)

    def brands(self) -> list[str]:
        rows = self._rows("SELECT DISTINCT brand FROM days ORDER BY brand")
        return [brand for (brand,) in rows if brand != ALL]

    def tallies(self, edges: Sequence[int]) -> Mapping[str, Series]:
        return self._series(edges, "brand", "topic = ''")

    def topic_tallies(self, brand: str, edges: Sequence[int]) -> Mapping[str, Series]:
        return self._series(edges, "topic", "topic != '' AND brand = ?", brand)

    def _series(self, edges: Sequence[int], by: str, where: str, *values: str) -> dict[str, Series]:
        """Each step is read as whole hours, with the minutes before and after them."""
        pieces = []
        for step, (start, end) in enumerate(pairwise(edges)):
            first_hour = min(-(-start // HOUR_S) * HOUR_S, end)
            last_hour = max(end // HOUR_S * HOUR_S, first_hour)
            pieces += [(step, MINUTE_S, start, first_hour), (step, MINUTE_S, last_hour, end)]
            pieces += [(step, HOUR_S, first_hour, last_hour)]
        series: dict[str, Series] = defaultdict(lambda: [[0, 0, 0] for _ in edges[1:]])
        query = _TALLIES.format(by, where)
        for name, step, *counts in self._rows(query, [as_json(pieces), *values]):
            series[name][step] = counts
        return dict(series)

    def unscored(self, edges: Sequence[int]) -> Mapping[str, list[int]]:
        series: dict[str, list[int]] = defaultdict(lambda: [0] * (len(edges) - 1))
        for brand, step, count in self._rows(_UNSCORED, [as_json(list(pairwise(edges)))]):
            series[brand][step] = count
        return dict(series)

    def volumes(self, edges: Sequence[int]) -> list[int]:
        counted = self._series(edges, "brand", "brand = 'all' AND topic = ''").get(ALL)
        unscored = self.unscored(edges).get(ALL, [0] * (len(edges) - 1))
        return [count + sum(counted[n] if counted else ()) for n, count in enumerate(unscored)]

    def uncounted(self, start_s: int, end_s: int) -> Mapping[str, Counts]:
        where = f"{_UNCOUNTED} AND topic = '' AND time_s >= :start AND time_s < :end"
        days = _whole_days(Selection(start=start_s, end=end_s))
        rows = self._rows(_BY_DAYS.format("brand", where), days) if days else []
        for part in _beside(start_s, end_s, days):
            rows += self._rows(
                "SELECT brand, NULL, excluded, language, count(*) FROM mentions "
                f"INDEXED BY uncounted WHERE {where} AND {_ANY_EXCLUSION} GROUP BY 1, 3, 4",
                part,
            )
        return counts_by_key(_standings(rows))

    def negatives(self, brand: str, start_s: int, end_s: int) -> list[tuple[int, int]]:
        return self._rows(
            "SELECT start_s, negative FROM tallies WHERE span_s = 60 AND start_s >= ? "
            "AND start_s < ? AND brand = ? AND topic = '' AND negative ORDER BY start_s",
            [start_s, end_s, brand],
        )

    def shifts(self, selection: Selection, most: int = 500) -> list[Shift]:
        rows = self._rows(
            f"SELECT {SHIFT} FROM shifts WHERE start_s < ?1 AND (end_s IS NULL OR end_s >= ?2) "
            "AND ?3 IN (brand, 'all') ORDER BY start_s DESC LIMIT ?4",
            [selection.end, selection.start, selection.brand, most],
        )
        return [shift for row in rows if (shift := shift_in(*row))]

    def load_shift(self, id: str) -> Shift | None:
        rows = self._rows(f"SELECT {SHIFT} FROM shifts WHERE id = ?", [id])
        return shift_in(*rows[0]) if rows else None

    def engagement(self, selection: Selection) -> int:
        where, values = self._chosen(selection)
        return int(
            self._rows(f"SELECT total(engagement) FROM mentions m WHERE {where}", values)[0][0]
        )

    def facet_names(self) -> list[str]:
        given = "SELECT DISTINCT facets FROM mentions WHERE facets != '{}'"  # from `with_facets`
        query = f"SELECT DISTINCT key FROM ({given}), json_each(facets)"
        return sorted(name for (name,) in self._rows(query))

    def scan(self, start_s: float = Selection().start) -> Iterator[Sequence[Stored]]:
        with opened(self._folder) as db:
            for rows in pages(db, _SCAN, {"start": start_s, "after": -1}, "start", "after"):
                if tweets := list(tweets_in(row[2:] for row in rows)):
                    yield tweets

    def update(self, ids: Sequence[str], change: Callable[[Result], object]) -> list[Result]:
        query = f"SELECT arrival, time_s, {TWEET} FROM tweets WHERE id IN {LISTED} AND is_result"
        with opened(self._folder) as db, db:
            db.execute("BEGIN IMMEDIATE")  # so that no writer comes between the read and the write
            rows = decoded(db.execute(query, [as_json(ids)]))
            for *_, result in rows:
                change(result)
            records = [(as_json(result), arrival) for arrival, _, result in rows]
            db.executemany("UPDATE tweets SET record = ? WHERE arrival = ?", records)
            add_mentions(db, rows)
        return [result for *_, result in rows]

    def checked(self) -> list[Result]:
        query = f"SELECT {TWEET} FROM tweets WHERE arrival IN ({CHECKED})"
        return list(results_in(self._rows(query)))

    def named(self, ids: Sequence[str]) -> list[Stored]:
        query = f"SELECT {TWEET} FROM tweets WHERE id IN {LISTED}"
        return list(tweets_in(self._rows(query, [as_json(ids)])))

    def replies(self, ids: Sequence[str]) -> list[Result]:
        query = f"SELECT {TWEET} FROM tweets WHERE reply_to_id IN {LISTED} AND is_result"
        return list(results_in(self._rows(query, [as_json(ids)])))

    def highest(
        self, selection: Selection, by: Literal["followers", "engagement"], most: int
    ) -> list[Result]:
        where, values = self._chosen(selection)
        rows = self._rows(
            f"SELECT {TWEET} FROM (SELECT arrival, {by} AS score, sample_hash FROM mentions m "
            f"WHERE {where} AND {by} > 0 ORDER BY 2 DESC, 3 LIMIT :most) "
            "CROSS JOIN tweets USING (arrival) ORDER BY score DESC, sample_hash",
            values | {"most": most},
        )
        return list(results_in(rows))

    def groups(self, selection: Selection, most: int) -> Mapping[Ranking, list[Group]]:
        from moodwire.connectors.stores.sqlite import authors  # numpy is slow to load

        with opened(self._folder) as db:
            return authors.ranked(db, selection, *self._chosen(selection), most)

    def _wordings(self, selection: Selection, most: int) -> list[tuple[str, int, int]]:
        where, values = self._chosen(selection)
        rows = self._rows(
            f"SELECT wording, copies, {TWEET} FROM (SELECT wording, count(*) AS copies, "
            f"min(m.time_s), arrival FROM mentions m WHERE {where} AND wording NOT NULL GROUP BY 1 "
            "ORDER BY 2 DESC, 1 LIMIT :most) CROSS JOIN tweets USING (arrival) ORDER BY 2 DESC, 1",
            values | {"most": most},
        )
        return [(result.text, wording, int(copies)) for wording, copies, result in decoded(rows)]

    def _as_group(self, selection: Selection) -> Group | None:
        where, values = self._chosen(selection)
        ((size, *labels, _, arrival),) = self._rows(
            f"SELECT count(*), {_EACH_LABEL}, min(time_s), arrival FROM mentions m WHERE {where}",
            values,
        )
        rows = self._rows(f"SELECT {TWEET} FROM tweets WHERE arrival = ?", [arrival])
        first = next(results_in(rows), None) or next(self._select(selection, 1, None), None)
        return Group(size, labels, None, first) if first else None

    def _candidates(
        self, selection: Selection, brands: Sequence[str]
    ) -> tuple[str, dict[str, object]]:
        """A FROM and WHERE for the mentions that have an urgency, and their values."""
        where, values = self._chosen(replace(selection, share=1), _AMONG_BRANDS)
        if selection.share < 1:
            where += f" AND coalesce(wording / {SAMPLE_HASHES}, sample_hash) < :hashes"
            values["hashes"] = round(selection.share * SAMPLE_HASHES)
        index = "" if selection.topic or selection.copies else "INDEXED BY inbox"
        among = f"FROM mentions m {index} WHERE {where} AND urgency NOT NULL"
        return among, values | {"brands": as_json(brands)}

    def _count_candidates(self, selection: Selection, brands: Sequence[str]) -> int:
        among, values = self._candidates(selection, brands)
        return int(self._rows(f"SELECT count(*) {among} AND {_ANY_URGENCY}", values)[0][0])

    def _newest_candidates(
        self, selection: Selection, brands: Sequence[str], urgent: bool
    ) -> Iterable[Candidate]:
        among, values = self._candidates(selection, brands)
        return self._listed(
            list[Candidate],
            "SELECT json_group_array(json_array(found.time_s, id, brand, urgency, edit_id, "
            "wording, intent, closed_at)) FROM ("
            "SELECT time_s, arrival, brand, urgency, wording, intent, "
            f"json_extract(facets, '$.{CLOSED_AT}') AS closed_at {among} "
            f"AND (urgency >= {URGENT}) = :urgent ORDER BY time_s DESC LIMIT :most"
            ") AS found CROSS JOIN tweets USING (arrival)",
            values | {"urgent": urgent, "most": self.most_candidates},
        )

    def _own_replies(self, ids: Sequence[str], brands: Sequence[str]) -> Iterable[OwnReply]:
        values = {"ids": as_json(ids), "brands": as_json(brands)}
        return self._listed(list[OwnReply], _OWN_REPLIES, values)

    def _chosen(self, selection: Selection, *brand: str) -> tuple[str, dict[str, object]]:
        if selection.copies:
            text_index.catch_up(self._folder)
        return condition_for(selection, *brand)

    def _size(self, selection: Selection) -> int:
        if _whole_days(selection):
            return sum(count for *_, count in self._counted(selection, None))
        where, values = self._chosen(selection)
        return int(self._rows(f"SELECT count(*) FROM mentions m WHERE {where}", values)[0][0])

    def _counted(self, selection: Selection, facet: str | None) -> Counted:
        """Sorting into groups is slow, so the labels are counted side by side instead."""
        (where, values), key = (
            self._chosen(selection),
            facet_column(facet, ":path") if facet else "''",
        )
        where, values = f"{where} AND {key} NOT NULL", values | {"path": facet_path(facet or "")}
        days = _whole_days(selection) if facet in (None, *FIELD_FACETS) else None
        among = f"FROM mentions m WHERE {where}"
        labelled = f"SELECT {key}, {_EACH_LABEL} {among} AND label NOT NULL AND NOT excluded"
        rest = f"SELECT {key}, NULL, excluded, language, count(*) {among} AND {_UNCOUNTED}"
        with opened(self._folder) as db:
            db.execute("BEGIN")
            if days:
                yield from _standings(db.execute(_BY_DAYS.format(key, where), values | days))
            for part in _beside(selection.start, selection.end, days):
                for value, *counts in db.execute(
                    labelled + " GROUP BY 1" * bool(facet), values | part
                ):
                    for label, count in zip(LABELS, counts, strict=True):
                        yield value, (label, None, None), count
                yield from _standings(db.execute(f"{rest} GROUP BY 1, 3, 4", values | part))

    def _select(self, selection: Selection, size: int, before: Place | None) -> Iterator[Result]:
        (where, values), search = self._chosen(selection), SqliteSearch(selection)
        with opened(self._folder) as db:
            if found := search.clause():
                text_index.catch_up(self._folder)
                where, values = f"{where} AND {found}", values | search.values
                search.look_up(db, found, values)
            among = f"FROM mentions m CROSS JOIN tweets USING (arrival) WHERE {where}"
            if before:
                rows: Iterator[Any] = db.execute(
                    f"SELECT {TWEET} {among} AND m.time_s <= :time_s "
                    "AND (m.time_s < :time_s OR id < :id) ORDER BY m.time_s DESC, id DESC",
                    values | before._asdict(),
                )
            else:
                query = (
                    f"SELECT m.time_s, m.arrival, {TWEET} {among} AND (m.time_s, m.arrival) > "
                    f"(:start, :after) ORDER BY m.time_s, m.arrival LIMIT {PAGE}"
                )
                paged = pages(db, query, values | {"after": -1}, "start", "after")
                rows = (row[2:] for page in paged for row in page)
            yield from search.among(results_in(rows))


def _standings(rows: Iterable[Any]) -> Counted:
    for key, label, code, language, count in rows:
        yield key, (label, EXCLUSION_BY_CODE[code], language), count


def _whole_days(selection: Selection) -> dict[str, float] | None:
    """The start and the end of its whole days, if it has some and `days` has all that it asks."""
    start, end = -(-selection.start // DAY_S) * DAY_S, selection.end // DAY_S * DAY_S
    asks_more = selection.topic or selection.authors or selection.copies or selection.corrected
    if asks_more or selection.share < 1 or selection.facets.keys() - FIELD_FACETS or start >= end:
        return None
    return {"start": start, "end": end}


def _beside(start: float, end: float, days: Mapping[str, float] | None) -> list[dict[str, float]]:
    """The parts of a period that those days leave."""
    parts = [(start, days["start"]), (days["end"], end)] if days else [(start, end)]
    return [{"start": start, "end": end} for start, end in parts]
