"""The page's routes for figures, tweets and downloads."""

import asyncio
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Annotated, Literal

from aiohttp import web
from msgspec import Meta, Struct, structs

from moodwire.dashboards.figures import DriverKind, Figures, LinkedPost, View, search_for
from moodwire.dashboards.figures.wording import verdict, worded
from moodwire.dashboards.page.guard import MAY_CHANGE
from moodwire.dashboards.page.server import get, json_reply, post, stored
from moodwire.dashboards.report import as_html, report_of
from moodwire.ledger import Activity
from moodwire.periods import DAY_S
from moodwire.ports import Explain, Summarise
from moodwire.records import THREADS, Coverage, Drivers, Result, Theme
from moodwire.sources import link_of

_MOST_COMPARED, _TREND_STEPS = 3000, 30
_PREFIXES: dict[DriverKind, str] = {"hashtags": "#", "words": "", "conversations": "thread "}

_Form = Literal["csv", "xlsx"]
_Names = Sequence[str]
_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "html": "text/html; charset=utf-8",
}


class _ChartView(View, kw_only=True):
    steps: Annotated[int, Meta(ge=10, le=100)] = 100


class _FeedView(View, kw_only=True):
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
    stood_out: Callable[[Sequence[Result], Sequence[Result]], Drivers]  # now, against before
    explain: Explain
    usage: Callable[[], Sequence[str]]

    def routes(self) -> list[web.RouteDef]:
        figures = self.figures
        return [
            web.get("/api/state", self._state),
            get("usage", Struct, lambda _: self.usage()),
            get("overview", _ChartView, self._overview),
            get("worst-hour", View, self._worst_hour),
            get("drivers", View, self._drivers),
            get("topics", View, self._topics),
            get("people", View, lambda view: figures.people(figures.selection(view))),
            get("to-answer", View, lambda view: figures.to_answer(figures.selection(view))),
            get("count", View, self._count),
            get("feed", _FeedView, lambda v: figures.feed(figures.selection(v), v.count, v.after)),
            get("tweet", _Id, self._tweet),
            get("explanation", _Id, self._explanation),
            post("posts", _Ids, self._posts),  # a POST, as the ids would not fit in an address
        ]

    async def _state(self, request: web.Request) -> web.Response:
        def state() -> object:
            return {
                "span": self.figures.queries.span(),
                "brands": self.figures.brands(),
                "sources": self.sources(),
                "coverage": self.coverage(),
                "may_change": request[MAY_CHANGE],
            }

        return json_reply(await asyncio.to_thread(state))

    def _overview(self, view: _ChartView) -> object:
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
        during = structs.replace(self.figures.selection(view), show="counted")
        week = structs.replace(during, start=during.start - 7 * DAY_S, end=during.start)
        sample = self.figures.queries.sample
        return _leads(self.stood_out(sample(during, _MOST_COMPARED), sample(week, _MOST_COMPARED)))

    def _topics(self, view: View) -> object:
        period, selection = self.figures.resolve(view)
        overview = self.figures.overview(period, _TREND_STEPS)
        was = overview.before
        before = structs.replace(selection, start=was.start, end=was.end) if was else None
        return self.summarise(selection, before, overview.edges)

    def _count(self, view: View) -> object:
        period, selection = self.figures.resolve(view)
        return structs.asdict(self.figures.queries.count(selection)) | {"words": period.words}

    def _posts(self, asked: _Ids) -> object:
        found = self.figures.queries.named(asked.ids)
        return [LinkedPost.of(tweet) for tweet in found if isinstance(tweet, Result)]

    def _tweet(self, asked: _Id) -> object:
        named = self.figures.queries.named
        result = stored(next((t for t in named([asked.id]) if isinstance(t, Result)), None))
        earlier = {t.id: {"result": t, "link": link_of(t)} for t in named(result.context.ids)}
        threads = {
            name: [earlier[id] for id in getattr(result.context, name) if id in earlier]
            for name in THREADS
        }
        return {"result": result, "link": link_of(result), "threads": threads}

    def _explanation(self, asked: _Id) -> object:
        return self.explain(*stored(self.figures.queries.thread(asked.id)))


def _leads(drivers: Drivers, themes: Sequence[Theme] = ()) -> list[tuple[str, str]]:
    """What stood out, each once, as a name and the search that finds its tweets."""
    leads = {theme.name: theme.query for theme in themes}
    for kind, prefix in _PREFIXES.items():
        for driver in getattr(drivers, kind):
            leads.setdefault(prefix + driver.term, search_for(driver.term, kind))
    return list(leads.items())


@dataclass
class Downloads:
    figures: Figures
    summarise: Summarise
    # It takes a file, a format, the batches, and the names of the brands and of the facets.
    write_file: Callable[[IO[bytes], _Form, Iterable[Sequence[Result]], _Names, _Names], None]
    public_url: str | None

    def routes(self) -> list[web.RouteDef]:
        return [
            get("report.html", View, self._report),
            get("export.csv", View, lambda view: self._export(view, "csv")),
            get("export.xlsx", View, lambda view: self._export(view, "xlsx")),
        ]

    def _report(self, view: View) -> web.Response:
        period, selection = self.figures.resolve(view)
        report = report_of(self.figures, period, [selection.brand], self.summarise)
        return _attached(as_html(report, self.public_url).encode(), "html")

    def _export(self, view: View, form: _Form) -> web.Response:
        """The file is written whole first, so that a failure cannot pass for a short file."""
        queries = self.figures.queries
        batches = queries.in_time_order(self.figures.selection(view))
        file = tempfile.TemporaryFile()  # noqa: SIM115 (the reply closes it)
        self.write_file(file, form, batches, self.figures.brands(), queries.facet_names())
        file.seek(0)
        return _attached(file, form)


def _attached(content: object, form: str) -> web.Response:
    disposition = f'attachment; filename="moodwire.{form}"'
    headers = {"content-type": _TYPES[form], "content-disposition": disposition}
    return web.Response(body=content, headers=headers)
