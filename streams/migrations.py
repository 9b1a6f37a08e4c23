"""Reads what earlier releases left in the topics and in the saved states."""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from moodwire.records import (
    WEBHOOK_ROUTE,
    DeleteAccount,
    DeletePost,
    Deletion,
    Erasure,
    InContext,
    Parent,
    Post,
    Tweet,
    Window,
)
from moodwire.text.queries import Combined, Phrase, Query, upgraded_query
from moodwire.text.words import stem_of


class _Format2Event(Tweet):
    """In the topics of release 0.1, this one record served for every kind of event."""

    action: Literal["label", "context", "delete"] = "label"


class Format2Item(Struct, array_like=True):
    event: _Format2Event
    author: Window = ()
    hashtag: Window = ()
    conversation: Window = ()
    received_s: float = 0.0

    def in_context(self) -> InContext:
        event = self.event
        tweet: Post | Parent | Erasure = (Parent if event.action == "context" else Post).of(event)
        if event.action == "delete":
            tweet = Erasure.of_version(event)
        return InContext(tweet, self.author, self.hashtag, self.conversation, self.received_s)

    def deletions(self) -> list[Deletion]:
        """Such a deletion reached both the post and the account with its id."""
        return [kind(self.event.id, self.event.created_at) for kind in (DeletePost, DeleteAccount)]


def upgraded_state(saved: dict[str, Any], format: int) -> dict[str, Any]:
    """Bring a saved state of format 1 or 2, as plain values, to the present format."""
    if format == 1:
        saved = _brand_state(saved)
    saved["unsent"] = [_with_route(*unsent) for unsent in saved["unsent"]]
    shifts = (*saved.get("open", {}).values(), *saved.get("unstored", {}).values())
    for shift in filter(None, shifts):
        shift["routes"] = [route or WEBHOOK_ROUTE for route in shift.get("routes", ())]
        # Release 0.1 told only the webhook, and noted neither the route nor the time.
        if shift.get("live") and not (shift["routes"] or shift.get("announced_at")):
            shift["routes"] = [WEBHOOK_ROUTE]
    saved["has_former_shifts"] = True
    if (basis := saved.get("basis")) and basis.get("query"):
        basis["query"] = upgraded_query(basis["query"])
    if saved.get("is_due"):  # The topics' job had a cursor of another kind, so it starts again.
        saved["topics"] = None
    return saved


def _with_route(event: str, subject: str, id: str = "", route: str = "", *rest: Any) -> list[Any]:
    """The webhook used to be a route without a name, and release 0.1 gave a notice no id."""
    return [event, subject, id or f"{subject}-{event}", route or WEBHOOK_ROUTE, *rest]


def _brand_state(saved: dict[str, Any]) -> dict[str, Any]:
    """Release 0.1 kept no tallies, and queued a shift's notice only when it stored the shift."""
    detector, unsent = saved["detector"], saved["unsent"]
    shifts = filter(None, (incident.get("shift") for incident in detector["incidents"]))
    live = (shift for shift in saved["unstored"] if shift.get("live"))
    due = (["ended" if shift.get("ended_at") else "detected", shift["id"]] for shift in live)
    return {
        "type": "brand",
        "unsent": unsent + [notice for notice in due if notice not in unsent],
        "open": {shift["id"]: shift for shift in shifts},
        "unstored": {shift["id"]: shift for shift in saved["unstored"]},
        "basis": saved.get("basis"),  # The database's migration adds it; a cluster has none.
        "needs_tallies": True,
        "history_until_s": (detector.get("clock_s") or 0) + 10,
    }


def outline(query: Query) -> object:
    """What release 0.1 kept of a query. It made no difference between `acme` and `"acme"`."""
    if isinstance(query, Phrase):
        return "".join(stem_of(t.text).replace(".", "") + "*" * t.prefix for t in query.terms)
    if not isinstance(query, Combined):
        return query
    parts = tuple(dict.fromkeys(map(outline, query.parts)))
    return parts[0] if len(parts) == 1 and query.operator != "not" else (query.operator, parts)


def with_other_ids(item: list[Any]) -> InContext:
    """Release 0.2 sent a single other id and text with a post, where there are now lists."""
    for name in ("id", "text") if item and isinstance(item[0], dict) else ():
        if value := item[0].pop(f"moodwire_former_{name}", None):
            item[0][f"moodwire_other_{name}s"] = [value]
    return msgspec.convert(item, InContext)
