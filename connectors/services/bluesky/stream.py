"""Bluesky's Jetstream. It has no keyword filter, so we choose the posts ourselves."""

import hashlib
from collections import OrderedDict, deque
from contextlib import suppress
from datetime import datetime
from urllib.parse import urlsplit

import aiohttp
import msgspec

from moodwire.clock import Clock
from moodwire.connectors.services.bluesky.format import POSTS, REPOSTS
from moodwire.connectors.services.connection import LiveClient
from moodwire.connectors.services.web import DroppedError, fetch, texts_of, websocket
from moodwire.errors import MoodwireError
from moodwire.periods import HOUR_S
from moodwire.ports import Emit, SourceContext
from moodwire.records import Bookmark, Tweet

SILENCE_S = 45.0  # the network has dozens of posts a second, so this long without one is a fault
_OVERLAP_US = 5_000_000  # we resume a little early, since the hosts' clocks differ
_KEPT_S = 36 * HOUR_S
_REMEMBERED_THREADS = 20_000
# The followed conversations are a bookmark too. It is a large one, so it is saved less often.
_THREADS, _THREADS_EVERY_US = "bluesky-threads", 30_000_000
_RESOLVE_PATH = "/xrpc/com.atproto.identity.resolveHandle"
_RESOLVE_TIMEOUT = aiohttp.ClientTimeout(total=5)
_ASK_AGAIN_S, _RETRY_S = 6 * HOUR_S, 300


class _Resolution(msgspec.Struct):
    did: str


class HandleResolver:
    """Finds the DIDs of the handles that the user has named, since a post gives only its DID."""

    def __init__(self, context: SourceContext) -> None:
        self._url = str(context.settings.bluesky_api_url).rstrip("/") + _RESOLVE_PATH
        self._brands, self._ledger = context.brands, context.ledger
        self._ask_at_s: dict[str, float] = {}
        self._failed: set[str] = set()

    async def look_up(self, session: aiohttp.ClientSession, now_s: float) -> dict[str, str]:
        """The handle for each DID, among those that are new or due. Each failure is told once."""
        found = {}
        for handle in self._brands().named_accounts:
            if "." not in handle or ":" in handle or now_s < self._ask_at_s.get(handle, 0):
                continue
            self._ask_at_s[handle] = now_s + _RETRY_S
            try:
                query = {"handle": handle}
                reply = await fetch(session, self._url, params=query, timeout=_RESOLVE_TIMEOUT)
                found[reply.json(_Resolution).did] = handle
                self._ask_at_s[handle] = now_s + _ASK_AGAIN_S
            except DroppedError:
                if handle not in self._failed:
                    self._failed.add(handle)
                    self._ledger.tell(
                        f"bluesky: cannot find the account {handle}, and will try again; "
                        "until then, give its DID"
                    )
        return found


class _Payload(msgspec.Struct):
    time: datetime | None = None


class _Frame(msgspec.Struct):
    time_us: int = 0  # in v1
    payload: _Payload | None = None  # in v2
    error: str = ""


class Bluesky(LiveClient):
    name = "bluesky"

    def __init__(self, context: SourceContext, emit: Emit, clock: Clock) -> None:
        super().__init__(context, emit, clock)
        self._urls = deque(map(str, context.settings.bluesky_url))  # the first is in use
        self._refusing: set[str] = set()
        self._fell_silent = False
        self._handles = HandleResolver(context)
        self._cursor_us = self._marked_us = int(context.bookmarks.get(self.name, 0))
        self._threads = OrderedDict.fromkeys(context.bookmarks.get(_THREADS, b"").decode().split())
        self._threads_marked_us, self._new_threads = 0, False
        self._failures = 0

    def wait_s(self, dropped: DroppedError) -> float:
        """A host that brought nothing new, or fell silent, gives way to the next."""
        if self._failures or self._fell_silent:
            self._urls.rotate(-1)
        self._failures, self._fell_silent = self._failures + 1, False
        return float(min(0.25 * 2 ** min(self._failures - 1, 10), 30))

    async def listen(self, session: aiohttp.ClientSession) -> None:
        """The cursor is a time, so it holds for both versions and every host."""
        url = self._urls[0]
        is_v2 = "/xrpc/" in url
        query = [("collections" if is_v2 else "wantedCollections", c) for c in (POSTS, REPOSTS)]
        if self._cursor_us:
            query.append(("cursor", str(self._cursor_us - _OVERLAP_US)))
        protocols = ["xrpc.v1.json"] * is_v2
        try:
            async with websocket(session, url, params=query, protocols=protocols) as socket:
                self._refusing.clear()
                await self._read(session, socket)
        except DroppedError as error:
            self._refusing |= {url} if error.status == 400 else set()
            if self._refusing != set(self._urls):
                raise
            raise MoodwireError(
                "Jetstream answered 400; set MOODWIRE_BLUESKY_URL to an address that ends in "
                "/xrpc/network.bsky.jetstream.subscribeEvents, or in /subscribe"
            ) from None

    async def _read(
        self, session: aiohttp.ClientSession, socket: aiohttp.ClientWebSocketResponse
    ) -> None:
        too_old = 0 < self._cursor_us / 1e6 < self._clock.latest_s() - _KEPT_S
        gap = "; it keeps only 36 hours, so some posts since the last run are missed"
        self._ledger.report(f"{self.name}: connected to {self._host}{gap * too_old}")
        look_up_at_s = 0.0
        try:
            async for text in texts_of(socket, SILENCE_S):
                if (now_s := self._clock.timer_s()) >= look_up_at_s:
                    self._shapes.jetstream.looked_up |= await self._handles.look_up(session, now_s)
                    look_up_at_s = now_s + 1
                self._take(text)
        except TimeoutError:
            self._fell_silent = True
            raise DroppedError(f"no events from {self._host} for {SILENCE_S:.0f} s") from None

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
                self._emit(found)
            else:
                self._shapes.jetstream.forget(found.id)
                self._ledger.counts["about no brand"] += 1
        seen_at = frame.payload and frame.payload.time
        time_us = round(seen_at.timestamp() * 1e6) if seen_at else frame.time_us
        if time_us > self._cursor_us:  # a host that only replays the overlap has not recovered
            self._cursor_us, self._failures = time_us, 0
        if self._cursor_us - self._marked_us >= 1_000_000:
            self._mark()

    def _mark(self) -> None:
        """Save the position, but never past the start of a conversation that is not saved yet."""
        self._marked_us = self._cursor_us
        if self._new_threads and self._cursor_us - self._threads_marked_us >= _THREADS_EVERY_US:
            self._emit(Bookmark(_THREADS, " ".join(self._threads)))
            self._threads_marked_us, self._new_threads = self._cursor_us, False
        if not self._new_threads:
            self._emit(Bookmark(self.name, str(self._cursor_us)))

    def _keeps(self, tweet: Tweet) -> bool:
        """Whether a post names a brand, is by one, or is in the conversation of such a post."""
        root = tweet.conversation_id or tweet.id
        thread = hashlib.blake2b(root.encode(), digest_size=7).hexdigest()
        if thread not in self._threads and not self._brands().wants(tweet):
            return False
        self._new_threads |= thread not in self._threads
        self._threads[thread] = None
        self._threads.move_to_end(thread)
        if len(self._threads) > _REMEMBERED_THREADS:
            self._threads.popitem(last=False)
        return True
