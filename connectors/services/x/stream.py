"""X's filtered stream."""

import math
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import aiohttp
import msgspec

from moodwire.connectors.files.lines import MAX_LINE_CHARS
from moodwire.connectors.retries import backoff_s
from moodwire.connectors.services.connection import Job, LiveClient
from moodwire.connectors.services.history import HistoryFetcher, Page, Span
from moodwire.connectors.services.web import DroppedError, Transport
from moodwire.connectors.services.x import HISTORY, SEARCHED
from moodwire.connectors.services.x.api import (
    FIELDS,
    LONGEST_GAP_S,
    SEARCH_LAG_S,
    XApi,
    iso,
    next_token,
    search_gap,
    size_of,
)
from moodwire.connectors.services.x.rules import Rule, rule_for, set_rules, shortfall
from moodwire.errors import MoodwireError
from moodwire.periods import DAY_S, HOUR_S
from moodwire.ports import Emit, SourceContext
from moodwire.records import Bookmark, Notice, Parent, Post, SourceState
from moodwire.text.queries import Query

_CAP_BOOKMARK = "x-posts"
SILENCE_S = 22.0  # a blank line comes every 20 s
_MOST_CONNECTS, _CONNECT_WINDOW_S = 50, 900
_SEARCHABLE_S = 7 * DAY_S - 300
_HELD_BYTES = 2**25  # X drops a slow reader, so the stream is buffered while a gap is filled


@dataclass
class CapReachedError(DroppedError):
    until_s: float = 0.0  # The stream stays closed until then.


class DailyCap:
    """Counts the posts that X has billed today, and keeps the count across restarts."""

    def __init__(self, most: int | None, saved: bytes, now: Callable[[], float]) -> None:
        self._most, self._now = most, now
        self._day, self._count = map(int, saved.split()) if saved else (0, 0)

    @property
    def bookmarks(self) -> list[Bookmark]:
        return [Bookmark(_CAP_BOOKMARK, f"{self._day} {self._count}")] if self._most else []

    def add(self, posts: int) -> float:
        """Count some posts, and return how many more may come today."""
        if not self._most:
            return math.inf
        if (day := int(self._now() // DAY_S)) != self._day:  # X's day is UTC's
            self._day, self._count = day, 0
        self._count += posts
        return self._most - self._count

    def left_for_history(self) -> float:
        """History may use the first half of the cap, so that it never closes the stream."""
        if (left := self.add(0) - (self._most or 0) / 2) <= 0:
            why = "half of the daily cap (x_daily_posts) is used, and the rest is for new posts"
            raise DroppedError(why, retry_after_s=(self._day + 1) * DAY_S - self._now())
        return left

    def check(self, posts: int = 0) -> None:
        if self.add(posts) <= 0:
            why = f"stopped at the daily cap of {self._most:,} posts (x_daily_posts)"
            raise CapReachedError(why, until_s=(self._day + 1) * DAY_S)


class _StreamLine(msgspec.Struct):
    matching_rules: list[Rule] = []
    connection_issue: str = ""


class FilteredStream(LiveClient):
    name = "x"

    def __init__(self, context: SourceContext, emit: Emit, transport: Transport) -> None:
        super().__init__(context, emit, transport)
        settings, bookmarks = context.settings, context.bookmarks
        self._settings, self._tag = settings, f"moodwire:{settings.prefix}:"
        self._api, counted = XApi(settings, transport.session), bookmarks.get(_CAP_BOOKMARK, b"")
        self._cap = DailyCap(settings.x_daily_posts, counted, transport.clock.now_s)
        self._notify, self._told_capped_until_s = context.notify, 0.0
        self._heard_s = int(bookmarks.get(self.name) or 0)  # every post up to here was emitted
        self._asked_for = self._brands().queries
        self._has_brands = False
        self._rules: dict[str, str] = {}  # by id
        self._refused: list[str] = []  # why each brand that has no rule lacks it
        self._told: set[tuple[str, str]] = set()  # each brand, with its rule's shortfall
        self._failures: Counter[str] = Counter()
        self._tries: deque[float] = deque(maxlen=_MOST_CONNECTS - 1)
        self._since_s, self._history, self._streamed = context.since_s, None, list[str]()
        if context.since_s is not None:
            searchable = replace(context, since_s=max(context.since_s, self._searchable_s))
            self._history = HistoryFetcher(HISTORY, searchable, emit, transport, self._terms)

    def beside(self) -> list[Job]:
        if not self._history or self._since_s is None:
            return []
        if self._since_s < self._searchable_s - HOUR_S:
            self._ledger.tell(f"{self.name}: its search goes back only seven days")
        if not self._settings.x_daily_posts:
            self._ledger.tell(f"{self.name}: each past post is billed; x_daily_posts sets a cap")
        return [self._history.run(self._past_page)]

    @property
    def _searchable_s(self) -> float:
        return self._clock.latest_s() - _SEARCHABLE_S

    def _terms(self) -> list[str]:
        """History waits for the stream, and so ends where that begins."""
        if self._heard_s and self._rules:
            self._streamed = list(self._rules.values())
        return self._streamed

    async def _past_page(self, rule: str, span: Span) -> Page:
        """Pages overlap by a second, for which X bills nothing more on the same day."""
        if (start_s := math.ceil(max(span.start_s, self._searchable_s))) >= int(span.end_s):
            return Page([], None)
        if (early_s := span.end_s + SEARCH_LAG_S - self._clock.latest_s()) > 0:
            await self._sleep(early_s)
        query = {"query": rule, "start_time": iso(start_s), "end_time": iso(span.end_s)}
        query |= {"pagination_token": span.cursor} if span.cursor else {}
        page = await self._api.search(query, self._cap.left_for_history())
        self._cap.add(size_of(page))
        for bookmark in self._cap.bookmarks:
            self._emit(bookmark)
        tweets = self._tweets_in([page] if size_of(page) else [])
        oldest_s = min((t.time_s for t in tweets if isinstance(t, Post)), default=span.end_s)
        if not (token := next_token(page)):
            return Page(tweets, None)
        if (end_s := int(oldest_s) + 1) < span.end_s:
            return Page(tweets, Span(span.start_s, end_s))
        return Page(tweets, Span(span.start_s, span.end_s, token))

    def _tweets_in(self, pages: Iterable[dict[str, Any]]) -> list[Post | Parent]:
        tweets = self._events.tweets_of(map(self._shapes.read_value, pages), self.name)
        return sorted(tweets, key=lambda tweet: (tweet.time_s, tweet.id))

    def wait_s(self, dropped: DroppedError) -> float:
        if isinstance(dropped, CapReachedError):
            now_s = self._clock.now_s()
            self._save_position(0)  # so that what the cap kept out is not bought afterwards
            self._tell_capped(dropped.until_s, now_s)
            return dropped.until_s - now_s
        if dropped.status == 409:  # The stream has no rules, so someone has removed ours.
            self._rules = {}
        kind = {None: "network", 402: "rate", 429: "rate"}.get(dropped.status, "http")
        before = self._failures[kind]
        self._failures[kind] += 1
        wait_s: float = {
            "network": min(0.25 * before, 16),
            "http": backoff_s(before, 5, 320),
            "rate": backoff_s(before, 60, 960),
        }[kind]
        self._tries.append(timer_s := self._clock.timer_s())
        if len(self._tries) < _MOST_CONNECTS - 1:
            return wait_s
        return max(wait_s, self._tries[0] + _CONNECT_WINDOW_S - timer_s)

    def _tell_capped(self, until_s: float, now_s: float) -> None:
        if until_s != self._told_capped_until_s:
            self._told_capped_until_s, state = until_s, SourceState(self.name, until_s - now_s)
            self._notify(Notice(f"{self.name}-capped-{until_s:.0f}", "capped", source=state))

    async def listen(self) -> None:
        self._cap.check()
        if not self._rules:
            await self._set_rules(self._asked_for)
        timeout = aiohttp.ClientTimeout(connect=30, sock_read=SILENCE_S)
        reading = {"timeout": timeout, "read_bufsize": _HELD_BYTES}
        async with self._api.open("/stream", params=FIELDS, **reading) as reply:
            connected_s = self._clock.latest_s()
            losses = await self._catch_up(connected_s) if self._heard_s else []
            self._mark(connected_s)
            self._report_connected(losses)
            self._cap.check()
            self._tell_shortfalls()
            partial = b""
            async for chunk in reply.content.iter_any():
                # If the stream has ended, it may have done so long ago, while the gap was filled.
                heard_s = self._heard_s if reply.content.is_eof() else self._clock.latest_s()
                *lines, partial = (partial + chunk).split(b"\n")
                if len(partial) > MAX_LINE_CHARS:
                    raise DroppedError("sent a line without end")
                for line in lines:
                    self._take(line)
                self._mark(heard_s)
                await self._follow_brands()

    async def _follow_brands(self) -> None:
        """Change the rules if the brands have changed. X applies them to the open stream."""
        if (brands := self._brands().queries) != self._asked_for:
            try:
                await self._set_rules(brands)
                self._report_connected([])
            except MoodwireError as error:
                self._ledger.report(f"{self.name}: the brands changed, but {error}")
            self._asked_for = brands
            self._tell_shortfalls()

    async def _set_rules(self, brands: Mapping[str, Query]) -> None:
        self._refused, wanted = [], {}
        for name, query in brands.items():
            try:
                wanted[rule_for(name, query)] = name
            except MoodwireError as error:
                self._refused.append(str(error))
        try:
            if brands and not wanted:
                raise MoodwireError("no brand makes a rule")
            self._rules = await set_rules(self._api, wanted, self._tag, self._refused.append)
        except MoodwireError as error:
            raise MoodwireError("; ".join([str(error), *self._refused])) from None
        self._has_brands = bool(brands)

    def _report_connected(self, losses: list[str]) -> None:
        left_out = (f"not listening for {why}" for why in self._refused)
        self._ledger.report("; ".join([f"{self.name}: connected", *losses, *left_out]))

    def _tell_shortfalls(self) -> None:
        for name, query in self._asked_for.items():
            if (missing := shortfall(name, query)) and (name, missing) not in self._told:
                self._told.add((name, missing))
                self._ledger.tell(
                    f"{self.name}: for {name}, X cannot be asked for {missing}; "
                    "add those that matter to its query"
                )

    async def _catch_up(self, connected_s: float) -> list[str]:
        """Emit the gap's posts, in time order and before the stream's. Returns what is lost."""
        self._ledger.report(f"{self.name}: fetching the posts made while disconnected")
        rules, most_posts = self._rules.values(), self._cap.add(0)
        start_s: float = self._heard_s
        if self._history and start_s < connected_s - LONGEST_GAP_S:
            start_s = connected_s - LONGEST_GAP_S
            self._history.add_gap(self._heard_s, start_s)
        pages, losses = await search_gap(self._api, rules, start_s, connected_s, most_posts)
        self._cap.add(sum(map(size_of, pages)))
        for tweet in self._tweets_in(pages):
            tweet.source = SEARCHED
            self._emit(tweet)
        return losses

    def _mark(self, time_s: float) -> None:
        if int(time_s) != self._heard_s:
            self._save_position(int(time_s))

    def _save_position(self, heard_s: int) -> None:
        self._heard_s = heard_s
        for bookmark in (*self._cap.bookmarks, Bookmark(self.name, str(heard_s))):
            self._emit(bookmark)

    def _take(self, line: bytes) -> None:
        if not line.strip():
            self._failures.clear()
            return
        said = _StreamLine()
        with suppress(msgspec.MsgspecError, RecursionError, UnicodeError):
            said = msgspec.json.decode(line, type=_StreamLine)
        if said.connection_issue:  # this is a refusal, although the status was 200
            raise DroppedError(f"rate limited ({said.connection_issue[:80]})", 429)
        if contents := self._shapes.read(line):  # a failing connection sends only notices
            self._failures.clear()
        matched = {str(rule.id) for rule in said.matching_rules}
        if self._has_brands and matched and matched.isdisjoint(self._rules):
            self._ledger.counts["for your other rules"] += 1
        else:
            for event, _ in self._events.of(contents, self.name):
                self._emit(event)
        self._cap.check(bool(contents))
