"""The figures and tweets that the page asks for. The report and `export` share their source."""

import asyncio
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Annotated, Literal, TypeVar

from aiohttp import web
from msgspec import Meta, Struct, structs

from moodwire.dashboards.figures import Figures, View, search_for
from moodwire.dashboards.figures.people import Shown
from moodwire.dashboards.figures.wording import verdict, worded
from moodwire.dashboards.page.guard import MAY_CHANGE
from moodwire.dashboards.page.server import NOT_STORED, body, query, reply
from moodwire.dashboards.report import as_html, report_of
from moodwire.ledger import Activity
from moodwire.periods import DAY_S
from moodwire.ports import Explain, Summarise
from moodwire.records import THREADS, Coverage, Drivers, Result, Theme
from moodwire.sources import link_of

T = TypeVar("T")
_MOST_COMPARED, _TREND_STEPS = 3000, 30
_PREFIXES: dict[Literal["hashtags", "words", "conversations"], str] = {
    "hashtags": "#",
    "words": "",
    "conversations": "thread ",
}

_Form = Literal["csv", "xlsx"]
_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "html": "text/html; charset=utf-8",
}


class _Charted(View, kw_only=True):
    steps: Annotated[int, Meta(ge=10, le=100)] = 100


class _Feed(View, kw_only=True):
    count: Annotated[int, Meta(ge=1, le=1000)] = 30
    after: str = ""


class _Id(Struct):
    id: str


class _Ids(Struct):
    ids: Annotated[list[str], Meta(max_length=1000)]


@dataclass
class Api:
    figures: Figures
    sources: Callable[[], Sequence[Activity]]
    coverage: Callable[[], Mapping[str, Coverage]]
    summarise: Summarise
    stood_out: Callable[[Sequence[Result], Sequence[Result]], Drivers]  # in some, from others
    explain: Explain
    usage: Callable[[], Sequence[str]]

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/state", self._state),
            _get("usage", Struct, lambda _: self.usage()),
            _get("overview", _Charted, self._overview),
            _get("worst-hour", View, self._worst_hour),
            _get("drivers", View, self._drivers),
            _get("topics", View, self._topics),
            _get("people", View, self._people),
            _get("to-answer", View, self._to_answer),
            _get("count", View, self._count),
            _get("feed", _Feed, self._feed),
            _get("tweet", _Id, self._tweet),
            _get("explanation", _Id, self._explanation),
            web.post("/api/posts", self._posts),  # as the ids would not fit in an address
        ]

    async def _state(self, request: web.Request) -> web.Response:
        return reply(await asyncio.to_thread(self._now) | {"may_change": request[MAY_CHANGE]})

    def _now(self) -> dict[str, object]:
        return {
            "span": self.figures.queries.span(),
            "brands": self.figures.brands(),
            "sources": self.sources(),
            "coverage": self.coverage(),
        }

    def _overview(self, view: _Charted) -> object:
        period, selection = self.figures.resolve(view)
        overview = self.figures.overview(period, view.steps)
        return {
            "brand": selection.brand,
            "overview": overview,
            "leads": {shift.id: _leads(shift.drivers, shift.themes) for shift in overview.shifts},
            "worded": {its.brand: worded(its) for its in (overview.whole, *overview.brands)},
            "words": {
                "period": period.words,
                "before": overview.before and overview.before.words,
                "verdict": verdict(overview, selection.brand),
            },
        }

    def _worst_hour(self, view: View) -> object:
        period, selection = self.figures.resolve(view)
        return self.figures.worst_hour(period, selection.brand)

    def _drivers(self, view: View) -> object:
        during = structs.replace(self.figures.resolve(view)[1], show="counted")
        week = structs.replace(during, start=during.start - 7 * DAY_S, end=during.start)
        sample = self.figures.queries.sample
        return _leads(self.stood_out(sample(during, _MOST_COMPARED), sample(week, _MOST_COMPARED)))

    def _topics(self, view: View) -> object:
        period, selection = self.figures.resolve(view)
        overview = self.figures.overview(period, _TREND_STEPS)
        was = overview.before
        before = structs.replace(selection, start=was.start, end=was.end) if was else None
        return self.summarise(selection, before, overview.edges)

    def _people(self, view: View) -> object:
        return self.figures.people(self.figures.resolve(view)[1])

    def _to_answer(self, view: View) -> object:
        return self.figures.to_answer(self.figures.resolve(view)[1])

    def _count(self, view: View) -> object:
        period, selection = self.figures.resolve(view)
        return structs.asdict(self.figures.queries.count(selection)) | {"words": period.words}

    def _feed(self, view: _Feed) -> object:
        return self.figures.feed(self.figures.resolve(view)[1], view.count, view.after)

    async def _posts(self, request: web.Request) -> web.Response:
        ids = (await body(request, _Ids)).ids
        stored = await asyncio.to_thread(self.figures.queries.named, ids)
        return reply([Shown.of(tweet) for tweet in stored if isinstance(tweet, Result)])

    def _tweet(self, asked: _Id) -> object:
        named = self.figures.queries.named
        result = next(iter(named([asked.id])), None)
        if not isinstance(result, Result):
            raise web.HTTPNotFound(text=NOT_STORED)
        earlier = {t.id: {"result": t, "link": link_of(t)} for t in named(result.context.ids)}
        threads = {
            name: [earlier[id] for id in getattr(result.context, name) if id in earlier]
            for name in THREADS
        }
        return {"result": result, "link": link_of(result), "threads": threads}

    def _explanation(self, asked: _Id) -> object:
        if not (found := self.figures.queries.thread(asked.id)):
            raise web.HTTPNotFound(text=NOT_STORED)
        return self.explain(*found)


def _get(name: str, kind: type[T], answer: Callable[[T], object]) -> web.RouteDef:
    """The store and the model are called off the event loop."""

    async def handle(request: web.Request) -> web.Response:
        return reply(await asyncio.to_thread(answer, query(request, kind)))

    return web.get(f"/api/{name}", handle)


def _leads(drivers: Drivers, themes: Sequence[Theme] = ()) -> list[tuple[str, str]]:
    """What stood out, each once: its name, and the search that finds its tweets."""
    leads = {theme.name: theme.query for theme in themes}
    for kind, prefix in _PREFIXES.items():
        for driver in getattr(drivers, kind):
            leads.setdefault(prefix + driver.term, search_for(driver.term, kind))
    return list(leads.items())


@dataclass
class Downloads:
    figures: Figures
    summarise: Summarise
    write_file: Callable[[IO[bytes], _Form, Iterable[Sequence[Result]], Sequence[str]], None]
    public_url: str | None

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/report.html", self._report),
            web.get("/api/export.{form:csv|xlsx}", self._export),
        ]

    async def _report(self, request: web.Request) -> web.Response:
        return _attached(await asyncio.to_thread(self._reported, query(request, View)), "html")

    def _reported(self, view: View) -> bytes:
        period, selection = self.figures.resolve(view)
        report = report_of(self.figures, period, [selection.brand], self.summarise)
        return as_html(report, self.public_url).encode()

    async def _export(self, request: web.Request) -> web.Response:
        form: _Form = "csv" if request.match_info["form"] == "csv" else "xlsx"
        return _attached(await asyncio.to_thread(self._written, query(request, View), form), form)

    def _written(self, view: View, form: _Form) -> IO[bytes]:
        """Whole before it is sent, so that a failure cannot pass for a short file."""
        batches = self.figures.queries.in_time_order(self.figures.resolve(view)[1])
        file = tempfile.TemporaryFile()  # noqa: SIM115 (the reply closes it)
        self.write_file(file, form, batches, self.figures.brands())
        file.seek(0)
        return file


def _attached(content: object, form: str) -> web.Response:
    disposition = f'attachment; filename="moodwire.{form}"'
    headers = {"content-type": _TYPES[form], "content-disposition": disposition}
    return web.Response(body=content, headers=headers)
