"""What is read from the search server. `Queries` in ports.py has the promises."""

from collections.abc import Iterator, Mapping
from itertools import islice

import msgspec

from moodwire.connectors.search.clauses import (
    Json,
    all_of,
    among,
    equal,
    none_of,
    present,
    within,
)
from moodwire.connectors.search.documents import Documents
from moodwire.connectors.search.searching import ServerSearch
from moodwire.connectors.search.server import MOST_HITS
from moodwire.ports import Selection
from moodwire.records import ALL, LABELS, Exclusion, InContext, Result, Shift

_HOUR_S = 3600
_BATCH, _SEARCHED_AT_ONCE = 1000, 200
_COUNTED = all_of(present("label"), none_of(present("excluded"), equal("muted", True)))


class SearchQueries:
    """The whole stream is read from the tweets, and a brand from its mentions."""

    def __init__(self, documents: Documents) -> None:
        self._documents, self._server = documents, documents.server

    def span(self) -> tuple[float, float] | None:
        edges = {edge: {edge: {"field": "created_at"}} for edge in ("min", "max")}
        found = self._server.aggregate(self._documents.tweets, all_of(), edges)
        first, last = (found.get(edge, {}).get("value") for edge in edges)
        return None if first is None else (first / 1000, last / 1000)

    def brands(self) -> list[str]:
        groups = self._server.groups(self._documents.mentions, all_of(), {"brand": _by("brand")})
        return [key["brand"] for key, _ in groups]

    def tallies(self, start_s: int, end_s: int, step_s: int) -> Mapping[str, list[list[int]]]:
        query = all_of(_COUNTED, within("created_at", gte=start_s, lt=end_s))
        keys = {"time": _by_time(step_s, start_s % step_s), "label": _by("label")}
        series: dict[str, list[list[int]]] = {}
        for indices, more in (
            (self._documents.tweets, {}),
            (self._documents.mentions, {"brand": _by("brand")}),
        ):
            for key, count in self._server.groups(indices, query, keys | more):
                if (brand := key.get("brand", ALL)) not in series:
                    series[brand] = [[0, 0, 0] for _ in range(start_s, end_s, step_s)]
                step = (key["time"] // 1000 - start_s) // step_s
                series[brand][step][LABELS.index(key["label"])] = count
        return series

    def left_out(self, start_s: int, end_s: int) -> Mapping[str, Mapping[Exclusion, int]]:
        query = all_of(present("excluded"), within("created_at", gte=start_s, lt=end_s))
        keys = {"brand": _by("brand"), "excluded": _by("excluded")}
        counts: dict[str, dict[Exclusion, int]] = {}
        for key, count in self._server.groups(self._documents.mentions, query, keys):
            counts.setdefault(key["brand"], {})[key["excluded"]] = count
        return counts

    def worst_hour(self, selection: Selection) -> int | None:
        start, end = selection.start // _HOUR_S * _HOUR_S, -(-selection.end // _HOUR_S) * _HOUR_S
        hours = Selection(brand=selection.brand, label="negative", start=start, end=end)
        indices, query = self._chosen(hours)
        groups = self._server.groups(indices, all_of(query, _COUNTED), {"time": _by_time(_HOUR_S)})
        worst = max(((count, key["time"]) for key, count in groups), default=None)
        return int(worst[1] // 1000) if worst else None

    def shifts(self, selection: Selection, most: int = 500) -> list[Shift]:
        query = all_of(
            within("started_at", lt=selection.end),
            none_of(within("ended_at", lt=selection.start)),
            *([] if selection.brand == ALL else [equal("brand", selection.brand)]),
        )
        order: Json = {"size": min(most, MOST_HITS), "sort": [{"started_at": "desc"}]}
        hits = self._server.search(self._documents.shifts, query, refresh=False, **order)
        return [msgspec.convert(hit["_source"], Shift) for hit in hits]

    def feed(self, selection: Selection, count: int) -> list[Result]:
        size = max(count, _SEARCHED_AT_ONCE) if selection.words else count
        return list(islice(self._select(selection, "desc", size), count))

    def in_time_order(self, selection: Selection) -> Iterator[list[Result]]:
        results = self._select(selection, "asc", _BATCH)
        while batch := list(islice(results, _BATCH)):
            yield batch

    def thread(self, id: str) -> tuple[Result, InContext] | None:
        for result in self._documents.named([id]):
            if isinstance(result, Result):
                return result, result.in_context(self._documents.named(result.context.ids))
        return None

    def _chosen(self, selection: Selection) -> tuple[str, Json]:
        indices = self._documents.tweets
        clauses = [within("created_at", gte=selection.start, lt=selection.end)]
        if selection.brand != ALL:
            indices = self._documents.mentions
            clauses.append(equal("brand", selection.brand))
        if selection.label:
            clauses.append(equal("label", selection.label))
        if selection.corrected:
            clauses.append(equal("corrected", True))
        if selection.authors:
            clauses.append(among(selection.authors, "author", "author_id"))
        return indices, all_of(*clauses)

    def _select(self, selection: Selection, order: str, size: int) -> Iterator[Result]:
        (indices, query), search = self._chosen(selection), ServerSearch(selection.words)
        if narrowed := search.clause():
            query = all_of(query, narrowed)
        pages = self._server.pages(indices, query, [{"created_at": order}, {"id": order}], size)
        return search.among(r for hits in pages for r in self._documents.results_of(hits))


def _by(field: str) -> Json:
    return {"terms": {"field": field}}


def _by_time(step_s: int, offset_s: int = 0) -> Json:
    steps = {"fixed_interval": f"{step_s}s", "offset": f"{offset_s}s"}
    return {"date_histogram": {"field": "created_at", **steps}}
