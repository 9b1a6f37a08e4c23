"""Bluesky's Jetstream. It has no keyword filter, so we choose the posts ourselves."""

import asyncio
import hashlib
from collections import OrderedDict
from collections.abc import Callable, Mapping
from contextlib import suppress

import aiohttp
import msgspec

from moodwire.connectors.files.lines import MAX_LINE_CHARS
from moodwire.connectors.live.bluesky_handles import Handles
from moodwire.connectors.live.connection import Clock, DroppedError, refusal
from moodwire.connectors.shapes.bluesky import POSTS, REPOSTS
from moodwire.connectors.shapes.dates import Dates
from moodwire.connectors.shapes.events import Events
from moodwire.connectors.shapes.recognise import Shapes
from moodwire.errors import MoodwireError
from moodwire.ledger import Ledger
from moodwire.ports import Emit
from moodwire.records import Bookmark, Tweet

SILENCE_S = 75.0  # the server pings every 30 s
_OVERLAP_US = 5_000_000  # hosts differ a little in their clocks
_KEPT_S = 36 * 3600
_REMEMBERED_THREADS = 20_000
_THREADS, _THREADS_EVERY_US = "bluesky-threads", 30_000_000  # a bookmark too, but a large one


class _Event(msgspec.Struct):
    time_us: int


class Bluesky:
    name = "bluesky"

    def __init__(
        self,
        url: str,
        wanted: Callable[[Tweet], object],
        bookmarks: Mapping[str, bytes],
        emit: Emit,
        ledger: Ledger,
        clock: Clock,
        handles: Handles | None = None,
    ) -> None:
        self._url, self._wanted, self._emit = url, wanted, emit
        self._ledger, self._clock, self._handles = ledger, clock, handles
        self._cursor_us = self._marked_us = int(bookmarks.get(self.name, 0))
        self._shapes, self._events = Shapes(), Events(ledger, Dates())
        self._threads = OrderedDict.fromkeys(bookmarks.get(_THREADS, b"").decode().split())
        self._threads_marked_us, self._new_threads = 0, False
        self._failures = 0

    def wait_s(self, dropped: DroppedError, now_s: float) -> float:
        self._failures += 1
        return float(min(0.25 * 2 ** min(self._failures - 1, 10), 30))

    async def listen(self, session: aiohttp.ClientSession) -> None:
        query = [("wantedCollections", POSTS), ("wantedCollections", REPOSTS)]
        if self._cursor_us:
            query.append(("cursor", str(self._cursor_us - _OVERLAP_US)))
        timeout = aiohttp.ClientWSTimeout(ws_receive=SILENCE_S, ws_close=5)
        try:
            async with asyncio.timeout(SILENCE_S):
                socket = await session.ws_connect(
                    self._url, params=query, timeout=timeout, max_msg_size=MAX_LINE_CHARS
                )
        except aiohttp.WSServerHandshakeError as error:
            if error.status != 400:
                raise refusal(error.status) from None
            raise MoodwireError(
                "Jetstream answered 400, as a v2 address does to v1's parameters; "
                "set MOODWIRE_BLUESKY_URL to one that ends in /subscribe"
            ) from None
        async with socket:
            too_old = 0 < self._cursor_us / 1e6 < self._clock.now() - _KEPT_S
            gap = "; it keeps only 36 hours, so some posts since the last run are missed"
            self._ledger.report(f"{self.name}: connected{gap * too_old}")
            look_up_at_s = 0.0
            async for message in socket:
                if self._handles and (now_s := self._clock.now()) >= look_up_at_s:
                    self._shapes.jetstream.looked_up |= await self._handles.look_up(session, now_s)
                    look_up_at_s = now_s + 1
                if message.type is aiohttp.WSMsgType.TEXT:
                    self._take(message.data)

    def _take(self, event: str) -> None:
        for found, _ in self._events.of(self._shapes.read(event), self.name):
            if not isinstance(found, Tweet) or self._keeps(found):
                self._emit(found)
            else:
                self._shapes.jetstream.forget(found.id)
                self._ledger.counts["about no brand"] += 1
        with suppress(msgspec.MsgspecError, RecursionError):
            time_us = msgspec.json.decode(event, type=_Event).time_us
            if time_us > self._cursor_us:  # the overlap alone is no sign of a sound connection
                self._cursor_us, self._failures = time_us, 0
        if self._cursor_us - self._marked_us >= 1_000_000:
            self._mark()

    def _mark(self) -> None:
        """The cursor never passes the start of a conversation that a restart would not know."""
        self._marked_us = self._cursor_us
        if self._new_threads and self._cursor_us - self._threads_marked_us >= _THREADS_EVERY_US:
            self._emit(Bookmark(_THREADS, " ".join(self._threads)))
            self._threads_marked_us, self._new_threads = self._cursor_us, False
        if not self._new_threads:
            self._emit(Bookmark(self.name, str(self._cursor_us)))

    def _keeps(self, tweet: Tweet) -> bool:
        """A post that names a brand or is its own, and the rest of its conversation."""
        root = tweet.conversation_id or tweet.id
        thread = hashlib.blake2b(root.encode(), digest_size=7).hexdigest()
        if thread not in self._threads and not self._wanted(tweet):
            return False
        self._new_threads |= thread not in self._threads
        self._threads[thread] = None
        self._threads.move_to_end(thread)
        if len(self._threads) > _REMEMBERED_THREADS:
            self._threads.popitem(last=False)
        return True
