"""The page's routes for the inbox: its items, and closing and reopening them."""

from dataclasses import dataclass
from typing import Annotated

from aiohttp import web
from msgspec import Meta, Struct, structs

from moodwire.dashboards.figures import Figures, View
from moodwire.dashboards.figures.people import LinkedPost
from moodwire.dashboards.page.server import get, post, stored
from moodwire.ports import Stored
from moodwire.records import CLOSED_AT, NOTE, ConflictError, Result


class _InboxView(View, kw_only=True):
    count: Annotated[int, Meta(ge=1, le=1000)] = 30
    closed: bool = False


class _Closing(Struct):
    id: str
    brand: str
    note: str = ""


class _Row(Struct):
    post: LinkedPost
    brand: str
    copies: int
    parent: Stored | None  # the post that it answers
    reply: Stored | None  # the brand's answer to it
    closed_at: str | None  # when a person closed it
    note: str | None


@dataclass
class InboxRoutes:
    figures: Figures

    def routes(self) -> list[web.RouteDef]:
        return [
            get("inbox", _InboxView, self._inbox),
            post("close", _Closing, self._close),
            post("reopen", _Closing, lambda c: stored(self.figures.queries.reopen(c.id, c.brand))),
        ]

    def _inbox(self, view: _InboxView) -> object:
        queries, (period, selection) = self.figures.queries, self.figures.resolve(view)
        inbox = queries.inbox(selection, self.figures.brands(), view.count, view.closed)
        ids = [i.result.reply_to_id for i in inbox.items if i.result.reply_to_id]
        ids += [item.reply.id for item in inbox.items if item.reply]
        beside = {tweet.id: tweet for tweet in queries.named(ids) if tweet.text}
        rows = [
            _Row(
                LinkedPost.of(item.result),
                item.brand,
                item.copies,
                parent=beside.get(item.result.reply_to_id or ""),
                reply=beside.get(item.reply.id) if item.reply else None,
                closed_at=item.result.facet(CLOSED_AT, item.brand),
                note=item.result.facet(NOTE, item.brand),
            )
            for item in inbox.items
        ]
        return structs.asdict(inbox) | {"items": rows, "start": period.start, "words": period.words}

    def _close(self, closing: _Closing) -> Result:
        try:
            return stored(self.figures.queries.close(closing.id, closing.brand, closing.note))
        except ConflictError:
            lost = f", so your note was not saved: {closing.note}" if closing.note.strip() else ""
            raise ConflictError(f"a colleague had closed that one already{lost}") from None
