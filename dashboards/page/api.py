"""What the page asks for. The store and the model are called off the event loop."""

import asyncio
import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

import msgspec
from aiohttp import web
from msgspec import Meta, Struct

from moodwire.dashboards.figures import Figures
from moodwire.dashboards.page.checks import Checks
from moodwire.errors import MoodwireError
from moodwire.periods import Period
from moodwire.ports import Attend, Queries, Selection
from moodwire.queries import parse_search
from moodwire.records import THREADS, Coverage, Drivers, Result

T = TypeVar("T")
_Time = Annotated[float, Meta(ge=-6e10, le=1e11)]
_MINUTE, _HOUR, _DAY = 60, 3600, 86_400
_STEPS = [n * _MINUTE for n in (1, 2, 5, 10, 15, 30, 60, 180, 360, 720)]
_STEPS += [n * _DAY for n in (1, 7, 30)]
_MOST_STEPS, _MOST_COMPARED = 100, 3000
_NOT_STORED = "That tweet is not stored; it may have been deleted."


class _Period(Struct):
    last: Annotated[float, Meta(ge=0)] = _DAY  # seconds up to the newest tweet; 0 is everything
    start: _Time | None = None
    end: _Time | None = None
    offset: Annotated[int, Meta(ge=-_DAY, le=_DAY)] = 0  # the time zone, so days start at midnight


class _Feed(Selection, kw_only=True):
    count: Annotated[int, Meta(ge=1, le=1000)] = 30


@dataclass
class Api:
    queries: Queries
    checks: Checks
    brands: Callable[[], Sequence[str]]
    coverage: Callable[[], Mapping[str, Coverage]]
    attend: Attend
    status: Callable[[], str]
    stood_out: Callable[[Sequence[Result], Sequence[Result]], Drivers]  # in some, from others
    csv_file: Callable[[Iterable[Sequence[Result]], Sequence[str]], Iterator[bytes]]

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/overview", self._overview),
            web.get("/api/feed", self._feed),
            web.get("/api/worst-hour", self._worst_hour),
            web.get("/api/drivers", self._drivers),
            web.get("/api/tweet", self._tweet),
            web.get("/api/export.csv", self._export),
            *self.checks.routes(),
        ]

    async def _overview(self, request: web.Request) -> web.Response:
        return _reply(await asyncio.to_thread(self._summarise, _query(request, _Period)))

    def _summarise(self, period: _Period) -> dict[str, Any]:
        first, last = self.queries.span() or (time.time(), time.time())
        if period.start is not None and period.end is not None and period.start < period.end:
            first, last = period.start, period.end - 1e-3
        elif period.last:
            first = max(first, last - period.last)
        length = (last - first) / _MOST_STEPS
        step = next((s for s in _STEPS if s >= length), math.ceil(length / _DAY) * _DAY)
        shift = round(period.offset / _HOUR) * _HOUR  # the store counts by UTC hours
        start = int((first + shift) // step * step - shift)
        end = int((last + shift) // step * step - shift) + step
        return {
            "status": self.status(),
            "brands": self.brands(),
            "coverage": self.coverage(),
            "start": start,
            "end": end,
            "step": step,
            "series": self.queries.tallies(range(start, end + 1, step)),
            "left_out": {b: c.left_out for b, c in self.queries.uncounted(start, end).items()},
            "shifts": self.queries.shifts(Selection(start=start, end=end)),
        }

    async def _feed(self, request: web.Request) -> web.Response:
        chosen = _query(request, _Feed)
        return _reply(await asyncio.to_thread(self.queries.feed, chosen, chosen.count))

    async def _worst_hour(self, request: web.Request) -> web.Response:
        chosen, worst_hour = (
            _query(request, Selection),
            Figures(self.queries, self.brands).worst_hour,
        )
        period = Period(int(chosen.start), int(chosen.end))
        hour = await asyncio.to_thread(worst_hour, period, chosen.brand)
        return _reply(hour and hour.start)

    async def _drivers(self, request: web.Request) -> web.Response:
        return _reply(await asyncio.to_thread(self._compare, _query(request, Selection)))

    def _compare(self, chosen: Selection) -> Drivers:
        week = msgspec.structs.replace(chosen, start=chosen.start - 7 * _DAY, end=chosen.start)
        return self.stood_out(self._counted(chosen), self._counted(week))

    def _counted(self, chosen: Selection) -> list[Result]:
        found = ((r, r.mention_of(chosen.brand)) for r in self.queries.feed(chosen, _MOST_COMPARED))
        return [result for result, mention in found if mention and not mention.excluded]

    async def _tweet(self, request: web.Request) -> web.Response:
        found = await asyncio.to_thread(self.queries.thread, request.query.get("id", ""))
        if not found:
            raise web.HTTPNotFound(text=_NOT_STORED)
        result, item = found
        threads = {
            name: [msgspec.structs.asdict(entry) for entry in window]
            for name, window in zip(THREADS, item.threads, strict=True)
        }
        attention = await asyncio.to_thread(self.attend, result, item)
        return _reply({"result": result, "threads": threads, "attention": attention})

    async def _export(self, request: web.Request) -> web.StreamResponse:
        chunks = self.csv_file(
            self.queries.in_time_order(_query(request, Selection)), self.brands()
        )
        reply = web.StreamResponse(headers={"content-type": "text/csv; charset=utf-8"})
        reply.headers["content-disposition"] = 'attachment; filename="moodwire.csv"'
        await reply.prepare(request)
        while chunk := await asyncio.to_thread(next, chunks, b""):
            await reply.write(chunk)
        return reply


def _query(request: web.Request, kind: type[T]) -> T:
    try:
        parse_search(request.query.get("words", ""))
        return msgspec.convert({k: v for k, v in request.query.items() if v}, kind, strict=False)
    except (msgspec.ValidationError, MoodwireError) as error:
        raise web.HTTPBadRequest(text=str(error)) from None


def _reply(content: object) -> web.Response:
    return web.Response(body=msgspec.json.encode(content), content_type="application/json")
