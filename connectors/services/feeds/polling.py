"""Polls one feed, and emits the items that are new or have changed."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Literal
from urllib.parse import urljoin

import msgspec
from yarl import URL

from moodwire.connectors.columns.fields import MAX_TEXT_CHARS, Fields
from moodwire.connectors.columns.ids import hex_digest
from moodwire.connectors.retries import backoff_s
from moodwire.connectors.services.connection import LiveClient
from moodwire.connectors.services.feeds import items
from moodwire.connectors.services.feeds.address import Secrets, host_of
from moodwire.connectors.services.web import DroppedError, Response, Transport, fetch
from moodwire.errors import MoodwireError
from moodwire.periods import HOUR_S
from moodwire.ports import Emit, SourceContext
from moodwire.records import Bookmark

_ACCEPT = "application/atom+xml, application/rss+xml, application/xml;q=0.9, */*;q=0.5"
_VALIDATORS = {"etag": "if-none-match", "last-modified": "if-modified-since"}
_CHARSET = re.compile(r"""charset=["']?([\w-]{1,40})""", re.ASCII | re.IGNORECASE)
_GLOBAL_GUID = re.compile(r"https?://|urn:|tag:|yt:", re.IGNORECASE)
_REMEMBERED_DEPARTURES = 1000  # An item may leave the feed, and come back with another text.
_AUTHOR_CHARS = 64


class _FeedPlace(msgspec.Struct):
    """A feed's bookmark. It holds digests, and nothing of the address."""

    format: Literal[1] = 1
    conditions: dict[str, str] = {}  # the headers that ask whether the feed has changed
    since_s: float = 0  # Items before this were passed over.
    not_before_s: float = 0  # The server has asked us to wait until then.
    # Each item's id and the digest of its text, by that of its guid. None before the first read.
    seen: dict[str, tuple[str, str]] | None = None


class FeedPoller(LiveClient):
    name = "feed"

    def __init__(self, context: SourceContext, emit: Emit, transport: Transport) -> None:
        super().__init__(context, emit, transport)
        self.name, self._once = context.shown_as or self.name, context.once
        self._address = address = context.name.partition("#")[0].strip()
        try:  # A signed address holds only as it is spelt.
            self._url = URL(address, encoded=address.isascii() and " " not in address)
        except ValueError:
            self._url = URL()
        if not (self._url and host_of(address)):
            raise MoodwireError(
                "a feed's address is malformed; in a password, write /, ? and # as %2F, %3F, %23"
            )
        self._secrets, self._bookmark = Secrets(address), f"feed-{_digest(address)[:12]}"
        self._every_s, self._since_s = context.settings.feed_every_s, context.since_s or 0
        saved = context.bookmarks.get(self._bookmark, b"{}")
        self._place = msgspec.json.decode(saved, type=_FeedPlace)
        if self._since_s < self._place.since_s:
            self._place.conditions = {}
        self._body, self._failures, self._is_told = "", 0, False

    async def stay_connected(self) -> None:
        while True:
            try:
                await self.listen()
                wait_s, self._failures = float(self._every_s), 0
            except DroppedError as dropped:
                if self._once:
                    raise MoodwireError(f"{self.name}: {dropped}") from None
                wait_s = self.stall(dropped)
            if self._once:
                return
            await self._sleep(wait_s)

    def wait_s(self, dropped: DroppedError) -> float:
        wait_s = backoff_s(self._failures, min(self._every_s, 60), max(self._every_s, HOUR_S))
        self._failures, self._is_told = self._failures + 1, False
        return 0 if dropped.retry_after_s else wait_s

    async def listen(self) -> None:
        """Read the feed once."""
        reply = await self._fetch()
        if reply.status != 304 and (body := hex_digest(reply.body, 12)) != self._body:
            charset = _CHARSET.search(reply.headers.get("content-type", ""))
            try:
                found = items.read_apart(reply.body, charset[1] if charset else "")
            except items.UnreadableError as error:
                raise self._refusal(DroppedError(str(error))) from None
            except OSError as error:
                raise DroppedError(f"cannot start its reader ({error.strerror})") from None
            self._take(found)
            self._body = body
        if reply.status != 304:
            given = {ask: reply.headers.get(name, "") for name, ask in _VALIDATORS.items()}
            self._place.conditions = {k: v for k, v in given.items() if v and v.isprintable()}
            self._save()
        if reply.moved_to:  # It is followed only now, since a site may redirect to an error page.
            self._move(URL(reply.moved_to, encoded=True))
        read_at = datetime.fromtimestamp(self._clock.now_s(), UTC)
        show = self._ledger.set_state if self._is_told else self._ledger.report
        show(f"{self.name}: read at {read_at:%H:%M:%S} UTC")
        self._is_told = True

    async def _fetch(self) -> Response:
        if (left_s := self._place.not_before_s - self._clock.now_s()) > 1:
            raise DroppedError("rate limited", 429, left_s)
        try:
            return await fetch(
                self._session, self._url, headers={"accept": _ACCEPT, **self._place.conditions}
            )
        except DroppedError as error:
            if error.status == 410:
                raise MoodwireError(f"{self.name}: the feed is gone for good (410)") from None
            if error.retry_after_s:
                self._place.not_before_s = self._clock.now_s() + error.retry_after_s
                self._save()
            elif error.is_final:
                raise self._refusal(error, "; check the address, and any login in it") from None
            raise

    def _refusal(self, error: DroppedError, advice: str = "") -> Exception:
        """An address that has never given a feed is wrong. One that has may give it again."""
        is_wrong = self._place.seen is None
        return MoodwireError(f"{self.name}: {error}{advice}") if is_wrong else error

    def _move(self, url: URL) -> None:
        """The new address may be a secret too, so it is not stored. A login stays with its host."""
        if url.origin() == self._url.origin():
            url = url.with_user(self._url.user).with_password(self._url.password)
        if url != self._url:
            self._url = url
            self._ledger.tell(f"{self.name}: the feed has moved, and is read at its new address")

    def _take(self, found: Sequence[items.Item]) -> None:
        earlier, listed = self._place.seen or {}, dict[str, tuple[str, str]]()
        now, undated = datetime.fromtimestamp(self._clock.latest_s(), UTC), 0
        for key, fields in self._keyed(found):
            time, words = fields["created_at"], _digest(fields["text"])[:12]
            if key in listed:
                continue
            id, known_words = earlier.get(key, (fields["id"], None))
            if not known_words and time and time.timestamp() < self._since_s:
                self._ledger.counts["too old"] += not self._body
                continue
            listed[key], undated = (id, words), undated + (not time or time > now)
            if words != known_words:
                edit = {"edits": 1, "edited_at": now.isoformat()} if known_words else {}
                fields |= {"id": id, "created_at": time and time.isoformat(), **edit}
                for event, _ in self._events.of([fields] if fields["text"] else [], self.name):
                    self._emit(event)
        note = f"{undated:,} of its items lack a credible date, and are dated by their arrival"
        self._ledger.set_note(note if undated else "", "dates")
        if earlier and len(listed) > 1 and earlier.keys().isdisjoint(listed):
            gap = f"at {now:%Y-%m-%d %H:%M} UTC all its items were new, so some may be missed"
            self._ledger.set_caveat(gap, "gap")
        departed = [(key, value) for key, value in earlier.items() if key not in listed]
        self._place.seen = dict(departed[-_REMEMBERED_DEPARTURES:]) | listed
        self._place.since_s = self._since_s

    def _keyed(self, found: Sequence[items.Item]) -> Iterator[tuple[str, Fields]]:
        """Each item's fields, the last first, with what tells it from the others in this feed.

        That is its guid, or else its link. Where items share one or have none, the title and the
        time count too. An id must hold among feeds, so a guid such as "17" is joined with the link.
        """
        secrets, seen, found = self._secrets, self._place.seen or {}, found[::-1]
        links = list(map(self._link, found))
        guids = [secrets.out_of_text(i.guid) or k or "" for i, k in zip(found, links, strict=True)]
        uses = Counter(guids)
        for item, link, guid in zip(found, links, guids, strict=True):
            text = secrets.out_of_text(item.text)[:MAX_TEXT_CHARS]
            titled = "\n".join([guid, text.partition("\n")[0], str(item.created_at)])
            was_alone = seen.get(_digest(guid), ("", ""))[1] == _digest(text)[:12]
            if not guid or _digest(titled) in seen or (uses[guid] > 1 and not was_alone):
                guid = titled
            scope = "" if _GLOBAL_GUID.match(guid) else link or self._bookmark
            author = secrets.out_of_text(item.author)[:_AUTHOR_CHARS]
            fields = {
                "id": f"feed:{_digest(scope, guid)}",
                "text": text,
                "author": author or host_of(link or self._address)[:_AUTHOR_CHARS],
                "created_at": item.created_at,
                "url": link,
            }
            yield _digest(guid), fields

    def _link(self, item: items.Item) -> str | None:
        """Only a link from the site's root is completed, since the feed's path may be a secret."""
        link = item.link
        if link.startswith("/") and not link.startswith("//"):
            link = urljoin(str(self._url.origin()), link)
        return self._secrets.out_of_link(link)

    def _save(self) -> None:
        self._emit(Bookmark(self._bookmark, msgspec.json.encode(self._place).decode()))


def _digest(*parts: str) -> str:
    return hex_digest("\n".join(parts), 12)
