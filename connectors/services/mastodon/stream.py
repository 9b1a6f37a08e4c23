"""Mastodon, live. Its stream has no keyword filter and no cursor, and replays nothing.

So we choose the posts ourselves, fill each gap from the timelines, and then ask whether the posts
that we kept have been edited or deleted meanwhile. Without a token there is no stream, and the same
is done once a minute.
"""

import functools
import math
import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, Literal

import aiohttp
import msgspec
from cachetools import FIFOCache
from yarl import URL

from moodwire.connectors.retries import backoff_s
from moodwire.connectors.services.connection import Job, LiveClient
from moodwire.connectors.services.history import HistoryFetcher, Page, Span, needed_by
from moodwire.connectors.services.mastodon import HISTORY, PREFIX, SERVICE
from moodwire.connectors.services.mastodon.api import (
    LOOKED_UP_AT_ONCE,
    PUBLIC,
    TOKEN_ADVICE,
    MastodonApi,
    RefusedError,
    Status,
)
from moodwire.connectors.services.mastodon.format import file_id, global_id, quoted_by, status
from moodwire.connectors.services.together import together
from moodwire.connectors.services.web import DroppedError, Transport, texts_of, websocket
from moodwire.errors import MoodwireError
from moodwire.ports import Emit, SourceContext
from moodwire.records import Bookmark, DeletePost, Event, Post
from moodwire.text.queries import Phrase

FOLLOWED_POSTS = 5000
_PING_S, _POLL_S = 30, 60
_OVERLAP_S = 10  # The two clocks may differ.
_CHECK_PAUSE_S = 12  # after each look-up, so that checking takes a twelfth of the rate limit
_NUMBER = re.compile(r"[\w-]{1,64}", re.ASCII)
_TAG = re.compile(r"\w*[^\W\d_]\w*")


class _ServerPlace(msgspec.Struct):
    """A server's bookmark."""

    format: Literal[1] = 1
    first_s: float = 0  # when we first listened; what came before is history, and no gap
    heard_s: float = 0
    gaps: dict[str, list[Span]] = {}  # by timeline, the newest last
    kept: dict[str, str] = {}  # the ids of the latest posts that we took, by their numbers here


class _StreamMessage(msgspec.Struct):
    event: str = ""
    payload: Any = None  # a status as JSON within a string, or the number of a deleted one
    error: str = ""
    status: int = 0


def listen(context: SourceContext, emit: Emit) -> None:
    """Listen to each server of the settings. Each has its own state, and may fail by itself."""
    urls = context.settings.mastodon_url
    if not urls:
        raise MoodwireError(
            "mastodon needs a server; set MOODWIRE_MASTODON_URL to the one that has your account, "
            "such as https://mastodon.example (or for a folder of that name, write ./mastodon)"
        )
    if len(urls) == 1:
        return Mastodon.run(replace(context, name=str(urls[0])), emit)
    names = [SERVICE.name, *(f"{SERVICE.name} ({n})" for n in range(2, len(urls) + 1))]
    sources = {}
    for name, url in zip(names, urls, strict=True):
        its = replace(context, name=str(url), shown_as=name, ledger=context.ledger.of(name))
        sources[name] = functools.partial(Mastodon.run, its)
    return together(sources, context.ledger, emit)


class Mastodon(LiveClient):
    """The client of one server, whose address is its context's `name`."""

    name = SERVICE.name

    def __init__(self, context: SourceContext, emit: Emit, transport: Transport) -> None:
        super().__init__(context, emit, transport)
        self.name, settings = context.shown_as or self.name, context.settings
        index = list(map(str, settings.mastodon_url)).index(context.name)
        token = settings.mastodon_token[index].get_secret_value() if settings.mastodon_token else ""
        self._server = MastodonApi(URL(context.name).origin(), token, transport)
        # A file names no server. Were its numbers taken for those of several, these would collide.
        self._has_files_numbers = index == 0
        self._bookmark = "mastodon-" + re.sub(r"\W", "_", self._server.host)
        saved = context.bookmarks.get(self._bookmark, b"{}")
        self._place = msgspec.json.decode(saved, type=_ServerPlace)
        self._history = None
        if context.since_s is not None:
            mark = f"{self._bookmark}-history"
            self._history = HistoryFetcher(HISTORY, context, emit, transport, self._timelines, mark)
        # A post comes once for each timeline that has it. This holds when each was last edited.
        self._versions: FIFOCache[str, object] = FIFOCache(FOLLOWED_POSTS)
        self._socket: aiohttp.ClientWebSocketResponse | None = None
        self._subscribed: set[str] = set()
        self._failures, self._saved_s, self._is_changed = 0, -math.inf, False
        self._is_configured = self._is_check_due = False

    def wait_s(self, dropped: DroppedError) -> float:
        self._failures += 1
        return backoff_s(self._failures - 1, 1, _POLL_S)

    def beside(self) -> list[Job]:
        history = [self._history.run(self._page)] if self._history else []
        return [self._tend(), self._fill_gaps(), self._check_kept(), *history]

    async def listen(self) -> None:
        await self._configure()
        if self._server.token:
            return await self._stream()
        self._ledger.report(
            f"{self.name}: reading the timelines of {self._server.host} once a minute; its stream "
            f"and its search need a token: {TOKEN_ADVICE}"
        )
        while True:
            self._failures = 0
            self._note_gap()
            await self._sleep(_POLL_S)
            await self._configure()

    async def _configure(self) -> None:
        server = self._server
        try:
            await server.configure()
        except RefusedError as error:
            if self._place.first_s and error.status != 401:  # It has answered before.
                raise DroppedError(f"answered {error.status}", error.status) from None
            advice = "; MOODWIRE_MASTODON_URL must name a server of Mastodon 4 or later"
            raise MoodwireError(f"{error}{advice * (error.status == 404)}") from None
        self._is_configured = True
        closed = f"{server.host} has closed {server.closures}" + " to visitors" * (not server.token)
        if not (server.is_open(PUBLIC) or server.is_open("#tag")):
            way_out = "choose another server" if server.token else f"for a token, {TOKEN_ADVICE}"
            raise MoodwireError(f"{closed}, so no posts can come; {way_out}")
        self._ledger.set_caveat(f"{closed}, so posts are missed" * bool(server.closures), "closed")

    async def _stream(self) -> None:
        server, connected_s = self._server, self._clock.timer_s()
        if self._failures:  # A server may refuse a token just by closing the connection.
            await server.check_token()
        try:
            options: dict[str, Any] = {"headers": server.login, "heartbeat": _PING_S}
            async with websocket(self._session, server.stream_url, **options) as socket:
                self._socket, self._subscribed = socket, set()
                await self._subscribe(socket)
                self._note_gap()
                self._ledger.report(f"{self.name}: connected to {server.host}")
                async for text in texts_of(socket, None):
                    self._take_message(text)
                    self._save_if_due()
        except DroppedError as error:
            raise server.token_refused() if error.status == 401 else error from None
        finally:
            self._socket = None
            if self._clock.timer_s() - connected_s > 2 * _POLL_S:
                self._failures = 0

    def _timelines(self) -> list[str]:
        """The open timelines for the brands as they are now. A name of two words makes one tag."""
        found = {PUBLIC}
        for query in self._brands().queries.values():
            for leaf in needed_by(query) or ():
                if isinstance(leaf, Phrase):
                    words = [term.text.removeprefix("#").lower() for term in leaf.terms]
                    if _TAG.fullmatch(tag := "".join(words)):
                        found |= {f"#{tag}", f'"{" ".join(words)}"'}
        return sorted(filter(self._server.is_open, found)) if self._is_configured else []

    async def _subscribe(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        wanted = {timeline for timeline in self._timelines() if not timeline.startswith('"')}
        changed, self._subscribed = sorted(wanted ^ self._subscribed), wanted
        for timeline in changed:
            tag = {"stream": "hashtag", "tag": timeline[1:]}
            asked = {"type": "subscribe" if timeline in wanted else "unsubscribe"}
            with suppress(ConnectionError):  # The reader sees the end too, and connects again.
                await socket.send_json(asked | ({"stream": PUBLIC} if timeline == PUBLIC else tag))

    def _take_message(self, text: str) -> None:
        try:
            message = msgspec.json.decode(text, type=_StreamMessage)
            is_status = message.event in ("update", "status.update")
            posts = [msgspec.json.decode(message.payload, type=Status)] if is_status else []
        except (msgspec.MsgspecError, TypeError, UnicodeError, RecursionError):
            return self._ledger.set_aside(self.name, "a message of its stream cannot be read")
        if message.status in (401, 403):
            raise self._server.token_refused()
        if message.error:
            self._ledger.set_caveat(f"its stream refused a request: {message.error[:80]}", "stream")
        if message.event == "delete":
            self._delete(str(message.payload))
        for event in (event for post in posts for event in self._events_of(post)):
            self._emit(event)
        return None

    def _id(self, number: object, uri: object = None) -> str | None:
        """The post's id through any server if we know it, or else one that names this server."""
        known = global_id(uri) or self._place.kept.get(str(number))
        return known or (self._alias(number) if number else None)

    def _alias(self, number: object) -> str:
        return f"{PREFIX}{self._server.host}:{number}"

    def _events_of(self, post: Status) -> list[Event]:
        """A post with the one that it quotes, if it is about a brand or answers a post that is.

        Its number here is stored as its alias, so that a deletion finds it long afterwards.
        """
        number, kept, version = str(post.get("id")), self._place.kept, post.get("edited_at")
        if number in self._versions and self._versions[number] == version:
            return []
        try:
            found = status(post, self._id) if post["visibility"] == "public" else []
        except (KeyError, TypeError, AttributeError, ValueError):
            self._ledger.set_aside(self.name, "a status lacks a part, or has one of the wrong type")
            return []
        for fields in found:  # An account's number holds on one server too, but its handle on all.
            fields |= {"author_id": None, "original_author_id": None}
        if found:
            in_files = [file_id(number)] * self._has_files_numbers
            found[-1] |= {"alias": self._alias(number), "other_ids": in_files}
        events = [event for event, _ in self._events.of([*found], self.name)]
        if not (events and isinstance(own := events[-1], Post)):
            return []
        is_followed = number in kept or str(post.get("in_reply_to_id")) in kept
        if not (is_followed or self._brands().wants(own)):
            self._ledger.counts["about no brand"] += 1
            return []
        numbers = [str(quoted_by(post).get("id")), number][-len(events) :]
        kept |= {n: e.id for n, e in zip(numbers, events, strict=True) if _NUMBER.fullmatch(n)}
        self._versions[number], self._is_changed = version, True
        return events

    def _delete(self, number: str) -> None:
        if not _NUMBER.fullmatch(number):
            return self._ledger.set_aside(self.name, "a deletion has no id")
        self._ledger.counts["deletions"] += 1
        self._is_changed |= number in self._place.kept
        in_files = file_id(number) if self._has_files_numbers else None
        for id in filter(None, [self._place.kept.pop(number, None), self._alias(number), in_files]):
            self._emit(DeletePost(id))
        return None

    async def _page(self, timeline: str, span: Span) -> Page:
        """A timeline is in the order of arrival, so it is read until a whole page is too old."""
        posts = await self._server.page(timeline, span.cursor)
        times_s = list(map(_time_s, posts))
        oldest_s = min(span.start_s, self._place.first_s or math.inf)
        recent = [post for post, at_s in zip(posts, times_s, strict=True) if at_s >= oldest_s]
        events = [event for post in recent[::-1] for event in self._events_of(post)]
        last = str(posts[-1].get("id")) if posts else span.cursor
        if last == span.cursor or max(times_s) < span.start_s:
            return Page(events, None)
        return Page(events, Span(span.start_s, min(span.end_s, max(times_s) + 1), last))

    def _note_gap(self) -> None:
        place, now_s = self._place, self._clock.latest_s()
        place.first_s = place.first_s or now_s - _OVERLAP_S
        unnoticed_s = 2 * _PING_S if self._server.token else 0  # A dead stream first seems quiet.
        start_s = max(place.heard_s - unnoticed_s - _OVERLAP_S, place.first_s)
        for timeline in self._timelines() if place.heard_s else ():
            spans = place.gaps.setdefault(timeline, [])
            unbegun = [span.start_s for span in spans if not span.cursor]
            spans[:] = [span for span in spans if span.cursor]
            spans.append(Span(min([start_s, *unbegun]), now_s))
        place.heard_s, self._is_changed, self._is_check_due = now_s, True, bool(place.kept)
        self._save_if_due()

    async def _tend(self) -> None:
        """Follow the brands' tags, note that we still listen, and save the bookmark."""
        place = self._place
        while True:
            await self._sleep(1)
            if socket := self._socket:
                if self._clock.latest_s() - place.heard_s > _POLL_S:  # The machine has slept.
                    self._note_gap()
                place.heard_s = self._clock.latest_s()
                await self._subscribe(socket)
            self._save_if_due()

    def _save_if_due(self) -> None:
        """A larger bookmark is saved less often. After a kill, the gap's posts make up for that."""
        place = self._place
        due_s = max(0, len(place.kept) - 100) / 500 if self._is_changed else _POLL_S
        if self._clock.timer_s() - self._saved_s >= due_s:
            place.kept = {number: place.kept[number] for number in self._followed()}
            self._emit(Bookmark(self._bookmark, msgspec.json.encode(place).decode()))
            self._saved_s, self._is_changed = self._clock.timer_s(), False

    def _followed(self) -> list[str]:
        """The numbers of the latest kept posts, newest first."""
        return sorted(self._place.kept, key=lambda n: (len(n), n), reverse=True)[:FOLLOWED_POSTS]

    async def _fill_gaps(self) -> None:
        """The newest gap goes first, since its posts are the likeliest to need an answer."""
        gaps, failures, refused = self._place.gaps, 0, set()
        while True:
            due = [(span, timeline) for timeline, spans in gaps.items() for span in spans]
            left_s = min((span.start_s for span, _ in due), default=None)
            note = left_s and f"fetching the posts that it missed since {_shown(left_s)}"
            self._ledger.set_note(note or "", "gap")
            if not due:
                await self._sleep(1)
                continue
            span, timeline = max(due, key=lambda pair: pair[0].end_s)
            try:
                events, rest = await self._page(timeline, span)
            except DroppedError as error:
                self._ledger.set_caveat(f"its timelines cannot be read now: {error}", "timelines")
                await self._sleep(max(backoff_s(failures, 1, 5 * _POLL_S), error.retry_after_s))
                failures += 1
                continue
            except RefusedError as error:
                refused.add(timeline)
                if not self._server.token and refused >= {*self._timelines()}:
                    raise  # Nothing else can bring posts.
                about = "search" if timeline.startswith('"') else "refusal"
                self._ledger.set_caveat(f"some posts cannot be fetched, as {error}", about)
                events, rest = [], None
            self._ledger.set_caveat("", "timelines")
            for event in events:
                self._emit(event)
            if span in gaps[timeline]:  # A later gap may have taken its place meanwhile.
                gaps[timeline].remove(span)
                gaps[timeline] += [rest] if rest else []
            failures, self._is_changed = 0, True

    async def _check_kept(self) -> None:
        """After each gap, look for the edits and deletions that fell into it."""
        left, requests = list[str](), 0
        while True:
            if not left:
                await self._sleep(max(1, _CHECK_PAUSE_S * (requests - 1)))
                left, requests = self._followed() if self._is_check_due else [], 0
                self._is_check_due = False
                continue
            requests += 1
            try:
                found = await self._server.look_up(left[:LOOKED_UP_AT_ONCE])
            except (DroppedError, RefusedError) as error:
                self._ledger.set_caveat(f"edits and deletions may be missed: {error}", "check")
                if isinstance(error, DroppedError):
                    await self._sleep(max(_POLL_S, error.retry_after_s))
                else:
                    left = []
                continue
            self._ledger.set_caveat("", "check")
            del left[:LOOKED_UP_AT_ONCE]
            for number, post in found.items():
                if post is None:
                    self._delete(number)
                for event in self._events_of(post) if post and post.get("edited_at") else ():
                    self._emit(event)


def _time_s(post: Status) -> float:
    """A status without a readable time counts as new, and so is not passed over in silence."""
    try:
        return datetime.fromisoformat(post["created_at"]).timestamp()
    except (KeyError, TypeError, ValueError):
        return math.inf


def _shown(time_s: float) -> str:
    return f"{datetime.fromtimestamp(time_s, UTC):%Y-%m-%d %H:%M} UTC"
