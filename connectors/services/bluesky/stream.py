"""Bluesky's Jetstream. It has no keyword filter, so we choose the posts ourselves."""

import asyncio
from collections import OrderedDict, deque
from contextlib import suppress
from datetime import datetime
from urllib.parse import urlsplit

import aiohttp
import msgspec

from moodwire.connectors.columns.ids import hex_digest
from moodwire.connectors.retries import backoff_s
from moodwire.connectors.services.bluesky import HISTORY
from moodwire.connectors.services.bluesky.api import LoggedIn, Xrpc, may_ask
from moodwire.connectors.services.bluesky.engagement import RECENT_S, Engagement
from moodwire.connectors.services.bluesky.format import POSTS, REPOSTS
from moodwire.connectors.services.bluesky.lookups import Lookups, NamedAccounts
from moodwire.connectors.services.bluesky.search import PostSearch, terms_of
from moodwire.connectors.services.connection import Job, LiveClient
from moodwire.connectors.services.history import HistoryFetcher, needed_by
from moodwire.connectors.services.web import DroppedError, Transport, texts_of, websocket
from moodwire.errors import MoodwireError
from moodwire.periods import HOUR_S
from moodwire.ports import Emit, SourceContext
from moodwire.records import Bookmark, Event, Post, Tweet

SILENCE_S = 45.0  # the network has dozens of posts a second, so this long without one is a fault
_OVERLAP_US = 5_000_000  # we resume a little early, since the hosts' clocks differ
_KEPT_S = 36 * HOUR_S
_REMEMBERED_THREADS = 20_000
# The followed conversations are a bookmark too. It is a large one, so it is saved less often.
_THREADS, _THREADS_EVERY_US = "bluesky-threads", 30_000_000
_SEQUENCE = "bluesky-sequence"  # a v2 host's own number for its last event, and that event's time
# Posts wait for their look-ups while the stream is read on, since a host drops a slow reader.
_LOOK_UP_S, _PATIENCE_S, _GATHER_S, _MOST_WAITING = 5, 10, 0.5, 100_000
_NEEDS_LOGIN = (
    "it goes on without history, since the search needs a login; make an app password at "
    "https://bsky.app/settings/app-passwords, and set MOODWIRE_BLUESKY_HANDLE and "
    "MOODWIRE_BLUESKY_PASSWORD"
)
_NEEDS_SERVER = (
    "it goes on without history, since the stream is not Bluesky's own; say where to log in with "
    "MOODWIRE_BLUESKY_LOGIN_URL"
)


class _Payload(msgspec.Struct):
    time: datetime | None = None
    seq: int = 0


class _Frame(msgspec.Struct):
    time_us: int = 0  # in v1
    payload: _Payload | None = None  # in v2
    error: str = ""


class Bluesky(LiveClient):
    name = "bluesky"

    def __init__(self, context: SourceContext, emit: Emit, transport: Transport) -> None:
        super().__init__(context, emit, transport)
        settings, clock = context.settings, transport.clock
        self._urls = deque(map(str, settings.bluesky_url))  # the first is in use
        self._refusing: set[str] = set()
        self._fell_silent = False
        self._context, self._transport = context, transport
        self._started_us = round(1e6 * clock.latest_s())
        api = Xrpc(settings.bluesky_api_url, transport, _LOOK_UP_S)
        self._named = NamedAccounts(api, context, self._shapes.jetstream.looked_up, clock)
        self._engagement = Engagement(context, clock)
        may_look_up = may_ask(settings, "bluesky_api_url")
        self._lookups = Lookups(api, self._ledger, clock, _PATIENCE_S) if may_look_up else None
        self._history: HistoryFetcher | None = None
        self._waiting: list[Event | Bookmark] = []
        self._cursor_us = self._marked_us = int(context.bookmarks.get(self.name, 0))
        self._threads = OrderedDict.fromkeys(context.bookmarks.get(_THREADS, b"").decode().split())
        self._threads_marked_us, self._new_threads = 0, False
        self._failures = 0
        host, seq, time_us = context.bookmarks.get(_SEQUENCE, b"- 0 0").decode().split()
        # It holds only if nothing has been read since, as it may have been from a v1 host.
        self._sequence = (host, int(seq)) if int(time_us) == self._cursor_us else None

    def beside(self) -> list[Job]:
        jobs: list[Job] = [self._named.follow(self._sleep)]
        if self._lookups:
            jobs.append(self._engagement.run(self._lookups, self._sleep))
        else:
            self._ledger.tell(
                f"{self.name}: the stream is not Bluesky's own, so to look up handles, followers "
                "and likes, set MOODWIRE_BLUESKY_API_URL"
            )
        if self._context.since_s is not None:
            jobs.append(self._fetch_history())
        return jobs

    async def _fetch_history(self) -> None:
        context, settings = self._context, self._context.settings
        has_login = settings.bluesky_handle and settings.bluesky_password
        if not (has_login and may_ask(settings, "bluesky_login_url")):
            self._ledger.set_caveat(_NEEDS_SERVER if has_login else _NEEDS_LOGIN, "login")
            return
        if not self._cursor_us:  # After a kill, the stream must go on from where the history ends.
            self._emit(Bookmark(self.name, str(self._started_us)))
        queries = self._brands().queries
        for name in [name for name, query in queries.items() if not needed_by(query)]:
            self._ledger.tell(f"{self.name}: {name} has no history, as its query needs no word")
        if not queries:
            self._ledger.tell(f"{self.name}: history is fetched only for brands; add one")

        def terms() -> set[str]:
            return terms_of(self._brands())

        self._history = HistoryFetcher(HISTORY, context, self._emit, self._transport, terms)
        api = LoggedIn(settings, self._transport)
        await self._history.run(PostSearch(api, context, self._clock, self._follow_past).page)

    def _follow_past(self, post: Post) -> None:
        if self._clock.now_s() - post.time_s < RECENT_S:
            self._follow(_thread_of(post))
            self._engagement.follow(post)

    def wait_s(self, dropped: DroppedError) -> float:
        """A host that brought nothing new, or fell silent, gives way to the next."""
        if self._failures or self._fell_silent:
            self._urls.rotate(-1)
        self._failures, self._fell_silent = self._failures + 1, False
        return backoff_s(self._failures - 1, 0.25, 30)

    async def listen(self) -> None:
        # The posts of the accounts that the user has named must not be passed over.
        await asyncio.wait([asyncio.create_task(self._named.resolve())], timeout=10)
        url = self._urls[0]
        is_v2 = "/xrpc/" in url
        query = [("collections" if is_v2 else "wantedCollections", c) for c in (POSTS, REPOSTS)]
        # A v2 host may go up to an hour further back than a time asks for. Its own number is exact.
        host, seq = self._sequence or ("", 0)
        if is_exact := is_v2 and seq and host == self._host:
            query.append(("cursor", str(seq)))
        elif start_us := self._cursor_us or self._history_end_us:
            query.append(("cursor", str(start_us - _OVERLAP_US)))
        protocols = ["xrpc.v1.json"] * is_v2
        try:
            async with websocket(self._session, url, params=query, protocols=protocols) as socket:
                self._refusing.clear()
                await self._read(socket)
        except DroppedError as error:
            if error.status == 400 and is_exact:  # The number is too old, so a time must do.
                self._sequence = None
                raise
            self._refusing |= {url} if error.status == 400 else set()
            if self._refusing != set(self._urls):
                raise
            raise MoodwireError(
                "Jetstream answered 400; set MOODWIRE_BLUESKY_URL to an address that ends in "
                "/xrpc/network.bsky.jetstream.subscribeEvents, or in /subscribe"
            ) from None

    async def _read(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        kept_s, gap = self._clock.latest_s() - _KEPT_S, ""
        if 0 < self._cursor_us / 1e6 < kept_s:
            gap = "; it keeps only 36 hours, so some posts since the last run are "
            gap += "left to the history" if self._history else "missed"
            if self._history:  # The host's oldest events may go before we have read them.
                self._history.add_gap(self._cursor_us / 1e6, kept_s + HOUR_S)
        self._ledger.report(f"{self.name}: connected to {self._host}{gap}")
        passing = asyncio.create_task(self._pass_on())
        try:
            async for text in texts_of(socket, SILENCE_S):
                self._take(text)
                if self._waiting and (passing.done() or len(self._waiting) > _MOST_WAITING):
                    await passing
                    passing = asyncio.create_task(self._pass_on())
        except TimeoutError:
            self._fell_silent = True
            raise DroppedError(f"no events from {self._host} for {SILENCE_S:.0f} s") from None
        finally:
            await passing

    async def _pass_on(self) -> None:
        """Emit all that waits in its order, so that no deletion or bookmark overtakes a post."""
        while events := self._waiting:
            self._waiting = []
            has_posts = any(isinstance(event, Post) for event in events)
            lookups = self._lookups if has_posts else None
            for event in await lookups.complete(events) if lookups else events:
                if lookups and isinstance(event, Post):
                    self._engagement.follow(event)
                self._emit(event)
            if lookups:
                await asyncio.sleep(_GATHER_S)  # The next posts then share their requests.

    @property
    def _history_end_us(self) -> int:
        """Where a first connection begins if it has come late, so that it meets the history."""
        is_late = 1e6 * self._clock.latest_s() - self._started_us > _OVERLAP_US
        return self._started_us if is_late and self._context.since_s is not None else 0

    @property
    def _host(self) -> str:
        return urlsplit(self._urls[0]).netloc.rpartition("@")[2]

    def _take(self, event: str) -> None:
        frame, record = _Frame(), None
        with suppress(msgspec.MsgspecError, RecursionError):
            frame = msgspec.convert(record := msgspec.json.decode(event), _Frame)
        if frame.error:
            raise DroppedError(f"closed by the server ({frame.error[:80]})")
        contents = self._shapes.read_value(record) if record else self._shapes.read(event)
        for found, _ in self._events.of(contents, self.name):
            if not isinstance(found, Tweet) or self._keeps(found):
                self._waiting.append(found)
            else:
                self._shapes.jetstream.forget(found.id)
                self._ledger.counts["about no brand"] += 1
        seen_at = frame.payload and frame.payload.time
        time_us = round(seen_at.timestamp() * 1e6) if seen_at else frame.time_us
        if time_us > self._cursor_us:  # a host that only replays the overlap has not recovered
            self._cursor_us, self._failures = time_us, 0
            self._sequence = (self._host, frame.payload.seq) if frame.payload else None
        if self._cursor_us - self._marked_us >= 1_000_000:
            self._mark()

    def _mark(self) -> None:
        """Save the position, but never past the start of a conversation that is not saved yet."""
        self._marked_us = self._cursor_us
        if self._new_threads and self._cursor_us - self._threads_marked_us >= _THREADS_EVERY_US:
            self._waiting.append(Bookmark(_THREADS, " ".join(self._threads)))
            self._threads_marked_us, self._new_threads = self._cursor_us, False
        if not self._new_threads:
            self._waiting.append(Bookmark(self.name, str(self._cursor_us)))
            if self._sequence:
                host, seq = self._sequence
                self._waiting.append(Bookmark(_SEQUENCE, f"{host} {seq} {self._cursor_us}"))

    def _keeps(self, tweet: Tweet) -> bool:
        """Whether a post is about a brand, or is in or quotes the conversation of such a post."""
        thread = _thread_of(tweet)
        is_followed = thread in self._threads or (
            tweet.quote_of and _digest(tweet.quote_of) in self._threads
        )
        if is_kept := bool(is_followed or self._brands().wants(tweet)):
            self._follow(thread)
        return is_kept

    def _follow(self, thread: str) -> None:
        self._new_threads |= thread not in self._threads
        self._threads[thread] = None
        self._threads.move_to_end(thread)
        if len(self._threads) > _REMEMBERED_THREADS:
            self._threads.popitem(last=False)


def _thread_of(tweet: Tweet) -> str:
    return _digest(tweet.conversation_id or tweet.id)


def _digest(id: str) -> str:
    return hex_digest(id, 7)
