"""Fetches a service's past posts for `since`, beside the live ones, and resumes after a kill.

It goes from the newest post back, and all search terms keep pace. So at any moment the stored past
is whole from some time on, and no hole in it looks like a lull.
"""

import math
from collections.abc import Awaitable, Callable, Collection, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from moodwire import damage
from moodwire.connectors.retries import backoff_s
from moodwire.connectors.services.web import DroppedError, Transport
from moodwire.errors import MoodwireError
from moodwire.ports import Emit, SourceContext
from moodwire.records import Bookmark, Event, Post, Tweet
from moodwire.text.queries import Combined, Field, Near, Phrase, Query

_TELL_EVERY_S, _NEW_TERMS_EVERY_S, _LONGEST_WAIT_S = 10, 2, 900


class Span(msgspec.Struct, array_like=True):
    """A time for which one search term's posts are still to be fetched."""

    start_s: float
    end_s: float
    cursor: str = ""  # the service's own, if it needs more than the times to go on


class Page(NamedTuple):
    events: Sequence[Event]
    rest: Span | None  # what is left of the span that was asked for


# Fetches a term's newest posts within a span. After a `DroppedError` it is asked again. A
# `MoodwireError` gives up that term until the next start.
Search = Callable[[str, Span], Awaitable[Page]]


def needed_by(query: Query) -> list[Phrase | Field] | None:
    """Phrases and authors of which each match has one, or None if the query needs none.

    Of the parts that a query joins with AND, the one with the brand's name serves best.
    """
    if isinstance(query, Near):
        return needed_by(Combined("and", (Combined("or", query.left), Combined("or", query.right))))
    if not isinstance(query, Combined):
        return [query] if isinstance(query, Phrase) or query.name == "from" else None
    parts = [] if query.operator == "not" else list(map(needed_by, query.parts))
    if query.operator == "or":
        return [leaf for part in parts for leaf in part or ()] if all(parts) else None

    def has_name(leaves: list[Phrase | Field]) -> bool:
        return any(isinstance(leaf, Phrase) and leaf.terms[0].is_name for leaf in leaves)

    return max(filter(None, parts), key=has_name, default=None)


class HistoryFetcher:
    """`source` is the service's `history_as`, and `terms` gives what the brands now ask for."""

    def __init__(
        self,
        source: str,
        context: SourceContext,
        emit: Emit,
        transport: Transport,
        terms: Callable[[], Collection[str]],
        bookmark: str = "",
    ) -> None:
        self._source, self._emit, self._terms = source, emit, terms
        self._clock, self._sleep = transport.clock, transport.sleep
        self._ledger, self._since_s = context.ledger, context.since_s or 0.0
        self._name = context.shown_as or source.split()[0]
        self._bookmark = bookmark or source.replace(" ", "-")
        self._left: dict[str, list[Span]] = {}  # by term, the newest last
        with damage.skipping(f"the place in the {source}", "it is fetched again"):
            saved = context.bookmarks.get(self._bookmark, b"{}")
            self._left = msgspec.json.decode(saved, type=dict[str, list[Span]])
        self._refused: set[str] = set()
        self._posts, self._told_s, self._most_left_s = 0, -math.inf, 0.0

    def add_gap(self, start_s: float, end_s: float) -> None:
        """Note a time that the stream has missed, and cannot bring any more."""
        for spans in self._left.values():
            spans.append(Span(start_s, end_s))
        if self._left:
            self._save()

    async def run(self, search: Search) -> None:
        """It never ends, since a brand that is added later gets its history too."""
        failures = 0
        while True:
            due = self._due()
            self._show(due)
            if not due:
                await self._sleep(_NEW_TERMS_EVERY_S)
                continue
            term = max(due, key=lambda term: due[term][-1].end_s)
            try:
                self._take(term, due[term][-1], await search(term, due[term][-1]))
                failures = 0
                self._ledger.set_caveat("", "history's delay")
            except DroppedError as error:
                self._ledger.set_caveat(f"its history waits: {error}", "history's delay")
                await self._sleep(max(backoff_s(failures, 1, _LONGEST_WAIT_S), error.retry_after_s))
                failures += 1
            except MoodwireError as error:
                self._refused.add(term)
                self._ledger.set_caveat(f"its history is incomplete: {error}", "history's faults")

    def _due(self) -> dict[str, list[Span]]:
        """The parts of each term's spans that lie after `since`."""
        due = {}
        for term in sorted({*self._terms()} - self._refused):
            spans = self._left.setdefault(term, [Span(0, math.ceil(self._clock.latest_s()))])
            wanted = [Span(max(s.start_s, self._since_s), s.end_s, s.cursor) for s in spans]
            due[term] = [span for span in wanted if span.start_s < span.end_s]
        return {term: spans for term, spans in due.items() if spans}

    def _take(self, term: str, asked: Span, page: Page) -> None:
        for event in page.events:
            if isinstance(event, Tweet):
                event.source = self._source
            self._posts += isinstance(event, Post)
            self._emit(event)
        spans = self._left[term]  # A gap may have been added meanwhile.
        spans.remove(span := next(span for span in spans if span.end_s == asked.end_s))
        rest = page.rest or Span(0, self._since_s)
        if span.start_s < rest.end_s:  # What lies before `since` stays, for a longer one.
            spans.append(Span(span.start_s, rest.end_s, rest.cursor))
        spans.sort(key=lambda span: span.end_s)
        self._save()

    def _save(self) -> None:
        self._emit(Bookmark(self._bookmark, msgspec.json.encode(self._left).decode()))

    def _show(self, due: dict[str, list[Span]]) -> None:
        spans = [span for spans in due.values() for span in spans]
        left_s = sum(span.end_s - span.start_s for span in spans)
        if not (left_s or self._most_left_s):
            return
        self._most_left_s = left_s and max(self._most_left_s, left_s)
        reached = datetime.fromtimestamp(max((s.end_s for s in spans), default=0), UTC)
        if left_s:
            done = 1 - left_s / self._most_left_s
            note = f"fetching history: {done:.0%}, back to {reached:%Y-%m-%d %H:%M} UTC"
        else:
            note = "history fetched" if self._posts or not self._refused else ""
        note = note and f"{note}, {self._posts:,} post{'s' * (self._posts != 1)}"
        self._ledger.set_note(note if left_s else "", "history")
        if note and (not left_s or self._clock.timer_s() - self._told_s >= _TELL_EVERY_S):
            self._told_s = self._clock.timer_s()
            self._ledger.tell(f"{self._name}: {note}")
