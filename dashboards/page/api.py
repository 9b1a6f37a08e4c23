"""The page's routes for figures and tweets."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

from aiohttp import web
from msgspec import Meta, Struct, structs

from moodwire.dashboards.figures import View
from moodwire.dashboards.figures.analysis import Analysis
from moodwire.dashboards.figures.people import LinkedPost
from moodwire.dashboards.figures.wording import notes, uncounted, verdict, worded
from moodwire.dashboards.page.guard import HAS_TOKEN, MAY_CHANGE
from moodwire.dashboards.page.server import get, json_reply, post, stored
from moodwire.ledger import Activity
from moodwire.ports import Stored
from moodwire.records import (
    INTENTS,
    MOST_NOTE_CHARS,
    THREADS,
    Coverage,
    Drivers,
    InContext,
    Result,
    Snapshot,
    Theme,
)
from moodwire.sources import link_of

_MOST_REPLIES = 10
# For each kind of driver, what goes before a term in its name, and in the search for its tweets.
# `word:` keeps that search from finding handles, tags and authors too.
_PREFIXES = {"hashtags": ("#", "#"), "words": ("", "word:"), "conversations": ("thread ", "")}


class _ChartView(View, kw_only=True):
    steps: Annotated[int, Meta(ge=10, le=100)] = 100


class _FeedView(View, kw_only=True):
    count: Annotated[int, Meta(ge=1, le=1000)] = 30
    after: str = ""


class _PostView(View, kw_only=True):
    id: str


class _Id(Struct):
    id: str


class _Ids(Struct):
    ids: Annotated[list[str], Meta(max_length=1000)]


@dataclass
class Api:
    figures: Analysis
    catalogue: Callable[[], Snapshot]
    sources: Callable[[], Sequence[Activity]]
    coverage: Callable[[], Mapping[str, Coverage]]
    explain: Callable[[Result, InContext], object]  # tells why the model gave its label
    usage: Callable[[], Sequence[str]]

    def routes(self) -> list[web.RouteDef]:
        figures = self.figures
        return [
            web.get("/api/state", self._state),
            get("usage", Struct, lambda _: self.usage()),
            get("overview", _ChartView, self._overview),
            get("worst-hour", View, self._worst_hour),
            get("details", View, lambda view: figures.details(view)),
            get("story", View, self._story),
            get("topics", View, lambda view: figures.themes(view)),
            get("people", View, lambda view: figures.people(figures.selection(view))),
            get("count", View, self._count),
            get("feed", _FeedView, lambda v: figures.feed(figures.selection(v), v.count, v.after)),
            get("copies", _PostView, self._copies),
            get("tweet", _Id, self._tweet),
            get("explanation", _Id, self._explanation),
            post("posts", _Ids, self._posts),  # a POST, as the ids would not fit in an address
        ]

    async def _state(self, request: web.Request) -> web.Response:
        def state() -> object:
            now = self.catalogue()
            brands = now.present("brand")
            former = {name: now.name_now(name) for name in now.latest("brand").keys() - brands}
            return {
                "span": self.figures.queries.span(),
                "brands": list(brands),
                "former": {old: new if new in brands else None for old, new in former.items()},
                "sources": self.sources(),
                "coverage": self.coverage(),
                "may_change": request[MAY_CHANGE],
                "has_token": request[HAS_TOKEN],
                "intents": INTENTS,
                "most_note_chars": MOST_NOTE_CHARS,
            }

        return json_reply(await asyncio.to_thread(state))

    def _overview(self, view: _ChartView) -> object:
        period, selection = self.figures.resolve(view)
        overview = self.figures.overview(period, view.steps, self.figures.compared(view, period))
        return {
            "brand": selection.brand,
            "overview": overview,
            "leads": {shift.id: leads_of(shift.drivers, shift.themes) for shift in overview.shifts},
            "worded": {its.brand: worded(its) for its in (overview.whole, *overview.brands)},
            "words": {
                "period": period.words,
                "before": overview.before and overview.before.words,
                "verdict": verdict(overview, selection.brand),
                "notes": notes(overview, selection.brand),
            },
            "uncounted": uncounted(overview.of(selection.brand)),
        }

    def _worst_hour(self, view: View) -> object:
        period, selection = self.figures.resolve(view)
        return self.figures.worst_hour(period, selection.brand)

    def _story(self, view: View) -> object:
        story = self.figures.story(view)
        return structs.asdict(story) | {"leads": leads_of(story.drivers, story.themes)}

    def _count(self, view: View) -> object:
        period, selection = self.figures.resolve(view)
        counts = self.figures.queries.count(selection)
        return structs.asdict(counts) | {"words": period.words, "uncounted": uncounted(counts)}

    def _posts(self, asked: _Ids) -> object:
        found = self.figures.queries.named(asked.ids)
        return [LinkedPost.of(tweet) for tweet in found if isinstance(tweet, Result)]

    def _result(self, id: str) -> Result:
        found = self.figures.queries.named([id])
        return stored(next((tweet for tweet in found if isinstance(tweet, Result)), None))

    def _copies(self, view: _PostView) -> object:
        group = self.figures.queries.copies_of(self.figures.selection(view), self._result(view.id))
        return group and {"size": group.size, "key": group.key}

    def _tweet(self, asked: _Id) -> object:
        queries, result = self.figures.queries, self._result(asked.id)
        earlier = {tweet.id: _linked(tweet) for tweet in queries.named(result.context.ids)}
        threads = {
            name: [earlier[id] for id in getattr(result.context, name) if id in earlier]
            for name in THREADS
        }
        replies = sorted(queries.replies([result.id]), key=_own_first)
        return _linked(result) | {
            "ancestors": list(map(_linked, queries.ancestors(result))),
            "replies": list(map(_linked, replies[:_MOST_REPLIES])),
            "reply_count": len(replies),
            "threads": threads,
        }

    def _explanation(self, asked: _Id) -> object:
        return self.explain(*stored(self.figures.queries.thread(asked.id)))


def _linked(tweet: Stored) -> dict[str, object]:
    return {"result": tweet, "link": link_of(tweet)}


def _own_first(reply: Result) -> tuple[bool, float]:
    return all(mention.excluded != "own account" for mention in reply.mentions), reply.time_s


def leads_of(drivers: Drivers, themes: Sequence[Theme]) -> list[tuple[str, str]]:
    """What stood out, each once, as a name and the search that finds its tweets."""
    leads = {theme.name: theme.query for theme in themes}
    for kind, (in_name, in_search) in _PREFIXES.items():
        for driver in getattr(drivers, kind):
            leads.setdefault(in_name + driver.term, in_search + driver.term)
    return list(leads.items())
