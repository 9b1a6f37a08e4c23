"""X's filtered stream."""

import math
from collections import Counter, deque
from collections.abc import Callable, Mapping
from contextlib import suppress

import aiohttp
import msgspec

from moodwire.connectors.columns.dates import Dates
from moodwire.connectors.files.lines import MAX_LINE_CHARS
from moodwire.connectors.services.connection import Clock, DroppedError, refusal, run_client
from moodwire.connectors.services.recognise import Events, Shapes
from moodwire.connectors.services.x import SEARCHED
from moodwire.connectors.services.x.api import FIELDS, XApi, search_gap
from moodwire.connectors.services.x.rules import Rule, rule_for, set_rules, shortfall
from moodwire.errors import MoodwireError
from moodwire.ledger import Ledger
from moodwire.periods import DAY_S
from moodwire.ports import Emit, SourceContext
from moodwire.records import Bookmark, Notice, SourceState, Tweet
from moodwire.settings import Settings
from moodwire.text.queries import Query

BOOKMARK = "x-posts"

SILENCE_S = 22.0  # a blank line comes every 20 s
_MOST_CONNECTS, _CONNECT_WINDOW_S = 50, 900
_HELD_BYTES = 2**25  # X drops a slow reader, so the stream is buffered while a gap is filled


class CapReachedError(DroppedError):
    """The stream stays closed until `reset_at_s`."""


class DailyCap:
    def __init__(self, most: int | None, saved: bytes, now: Callable[[], float]) -> None:
        self._most, self._now = most, now
        self._day, self._count = map(int, saved.split()) if saved else (0, 0)

    @property
    def bookmarks(self) -> list[Bookmark]:
        return [Bookmark(BOOKMARK, f"{self._day} {self._count}")] if self._most else []

    def add(self, posts: int) -> float:
        """Returns how many more may come today."""
        if not self._most:
            return math.inf
        if (day := int(self._now() // DAY_S)) != self._day:  # X's day is UTC's
            self._day, self._count = day, 0
        self._count += posts
        return self._most - self._count

    def check(self, posts: int = 0) -> None:
        if self.add(posts) <= 0:
            why = f"stopped at the daily cap of {self._most:,} posts (x_daily_posts)"
            raise CapReachedError(why, reset_at_s=(self._day + 1) * DAY_S)


class _Line(msgspec.Struct):
    matching_rules: list[Rule] = []
    connection_issue: str = ""


class FilteredStream:
    name = "x"

    def __init__(
        self,
        settings: Settings,
        brands: Callable[[], Mapping[str, Query]],
        emit: Emit,
        ledger: Ledger,
        bookmark: str | None,
        clock: Clock,
        posts_today: bytes = b"",
        notify: Callable[[Notice], None] = lambda _: None,
    ) -> None:
        """`brands` gives each one's query as it is now."""
        self._api, self._tag = XApi(settings), f"moodwire:{settings.prefix}:"
        self._brands, self._asked_for = brands, brands()
        self._cap = DailyCap(settings.x_daily_posts, posts_today, clock.now)
        self._notify, self._told_capped_until_s = notify, 0.0
        self._refused: list[str] = []
        self._has_brands = False
        self._rules: dict[str, str] = {}
        self._told: set[tuple[str, str]] = set()
        self._emit, self._ledger, self._now = emit, ledger, clock.now
        self._heard_s = int(bookmark or 0)  # up to here, every post has been emitted
        self._shapes, self._events = Shapes(), Events(ledger, Dates())
        self._failures: Counter[str] = Counter()
        self._tries: deque[float] = deque(maxlen=_MOST_CONNECTS - 1)

    def wait_s(self, dropped: DroppedError, now_s: float) -> float:
        if isinstance(dropped, CapReachedError):
            self._heard_s = 0  # what the cap kept out is not bought afterwards
            for bookmark in (*self._cap.bookmarks, Bookmark(self.name, "0")):
                self._emit(bookmark)
            self._tell_capped(dropped.reset_at_s, now_s)
            return dropped.reset_at_s - now_s
        kind = "network" if dropped.status is None else "rate" if dropped.status == 429 else "http"
        before = min(self._failures[kind], 64)
        self._failures[kind] += 1
        wait_s: float = {
            "network": min(0.25 * before, 16),
            "http": min(5 * 2**before, 320),
            "rate": min(60 * 2**before, 960),
        }[kind]
        self._tries.append(now_s)
        allowed_at_s = (
            self._tries[0] + _CONNECT_WINDOW_S if len(self._tries) == self._tries.maxlen else 0
        )
        return max(wait_s, dropped.reset_at_s - now_s, allowed_at_s - now_s)

    def _tell_capped(self, until_s: float, now_s: float) -> None:
        if until_s != self._told_capped_until_s:
            self._told_capped_until_s, state = until_s, SourceState(self.name, until_s - now_s)
            self._notify(Notice(f"{self.name}-capped-{until_s:.0f}", "capped", source=state))

    async def listen(self, session: aiohttp.ClientSession) -> None:
        self._cap.check()
        if not self._rules:
            await self._set_rules(session, self._asked_for)
        timeout = aiohttp.ClientTimeout(connect=30, sock_read=SILENCE_S)
        async with self._api.open(
            session, "GET", "/stream", params=FIELDS, timeout=timeout, read_bufsize=_HELD_BYTES
        ) as reply:
            connected_s = self._now()
            losses = await self._catch_up(session, connected_s) if self._heard_s else []
            self._mark(connected_s)
            self._report_connected(losses)
            self._cap.check()
            self._tell_shortfalls()
            partial = b""
            async for chunk in reply.content.iter_any():
                # A stream that has ended may have done so while the gap was filled.
                heard_s = self._heard_s if reply.content.is_eof() else self._now()
                *lines, partial = (partial + chunk).split(b"\n")
                if len(partial) > MAX_LINE_CHARS:
                    raise DroppedError("sent a line without end")
                for line in lines:
                    self._take(line)
                self._mark(heard_s)
                await self._follow_brands(session)

    async def _follow_brands(self, session: aiohttp.ClientSession) -> None:
        """X applies new rules to an open stream. A brand that it refuses stops no other."""
        if (brands := self._brands()) != self._asked_for:
            try:
                await self._set_rules(session, brands)
                self._report_connected([])
            except MoodwireError as error:
                self._ledger.report(f"{self.name}: the brands changed, but {error}")
            self._asked_for = brands
            self._tell_shortfalls()

    async def _set_rules(self, session: aiohttp.ClientSession, brands: Mapping[str, Query]) -> None:
        self._refused, wanted = [], {}
        for name, query in brands.items():
            try:
                wanted[rule_for(name, query)] = name
            except MoodwireError as error:
                self._refused.append(str(error))
        try:
            if brands and not wanted:
                raise MoodwireError("no brand makes a rule")
            self._rules = await set_rules(
                self._api, session, wanted, self._tag, self._refused.append
            )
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

    async def _catch_up(self, session: aiohttp.ClientSession, connected_s: float) -> list[str]:
        """Emit the gap's posts, in time order and before the stream's. Returns what is lost."""
        self._ledger.report(f"{self.name}: fetching the posts made while disconnected")
        gap = await search_gap(
            self._api,
            session,
            self._rules.values(),
            self._heard_s,
            connected_s,
            self._cap.add(0),
        )
        self._cap.add(gap.posts)
        contents = map(self._shapes.read_value, gap.pages)
        events = (event for page in contents for event, _ in self._events.of(page, self.name))
        tweets = [event for event in events if isinstance(event, Tweet)]
        for tweet in sorted(tweets, key=lambda tweet: (tweet.time_s, tweet.id)):
            tweet.source = SEARCHED
            self._emit(tweet)
        return gap.losses

    def _mark(self, time_s: float) -> None:
        if int(time_s) != self._heard_s:
            self._heard_s = int(time_s)
            for bookmark in (*self._cap.bookmarks, Bookmark(self.name, str(self._heard_s))):
                self._emit(bookmark)

    def _take(self, line: bytes) -> None:
        if not line.strip():
            self._failures.clear()
            return
        said = _Line()
        with suppress(msgspec.MsgspecError, RecursionError, UnicodeError):
            said = msgspec.json.decode(line, type=_Line)
        if said.connection_issue:  # a refusal, though it came with 200
            raise refusal(429, said.connection_issue)
        if contents := self._shapes.read(line):  # a notice is what a failing connection sends
            self._failures.clear()
        matched = {str(rule.id) for rule in said.matching_rules}
        if self._has_brands and matched and matched.isdisjoint(self._rules):
            self._ledger.counts["for your other rules"] += 1
        else:
            for event, _ in self._events.of(contents, self.name):
                self._emit(event)
        self._cap.check(bool(contents))


def run(context: SourceContext, emit: Emit) -> None:
    def build(context: SourceContext, emit: Emit, clock: Clock) -> FilteredStream:
        marks = context.bookmarks
        return FilteredStream(
            context.settings,
            lambda: context.brands().queries,
            emit,
            context.ledger,
            marks.get("x", b"").decode() or None,
            clock,
            marks.get(BOOKMARK, b""),
            context.notify,
        )

    run_client(build, context, emit)
