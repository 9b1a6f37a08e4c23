"""One Mastodon server's REST API: what it opens to us, its timelines, and single statuses."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import quote

from msgspec import Struct
from yarl import URL

from moodwire.connectors.retries import retry_after_s
from moodwire.connectors.services.web import DroppedError, Response, Transport, fetch
from moodwire.errors import MoodwireError

T = TypeVar("T")
Status = dict[str, Any]

PUBLIC = "public"  # The other timelines are a #tag, or a "phrase" for the search.
LOOKED_UP_AT_ONCE = 20
TOKEN_ADVICE = (
    "make one on that server under Preferences, Development, with the scopes read:statuses and "
    "read:search, and set MOODWIRE_MASTODON_TOKEN"
)
_SPARE_REQUESTS = 20  # History leaves these of the rate limit, so that the stream can reconnect.
_NO_VALID_TOKEN = (401, 403, 422)
_FEEDS = {"live_feeds": "public timeline", "hashtag_feeds": "hashtag timelines"}


class RefusedError(MoodwireError):
    """The server will not answer this request, however often it is made."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class _Configuration(Struct):
    urls: dict[str, Any] = {}
    timelines_access: dict[str, dict[str, Any]] = {}  # since version 4.5


class _Instance(Struct):
    configuration: _Configuration


class _Found(Struct):
    statuses: list[Status]


@dataclass
class MastodonApi:
    url: URL
    token: str = field(repr=False)
    transport: Transport
    _configuration: _Configuration = field(default_factory=_Configuration)

    @property
    def host(self) -> str:
        return self.url.host_port_subcomponent or ""

    @property
    def login(self) -> dict[str, str]:
        return {"authorization": f"Bearer {self.token}"} if self.token else {}

    @property
    def stream_url(self) -> URL:
        """The stream may have a host of its own. It is encrypted if the server is."""
        try:
            named = URL(str(self._configuration.urls.get("streaming") or ""))
        except ValueError:
            named = URL()
        base = named if named.host else self.url
        is_secure = self.url.scheme == "https" or base.scheme in ("https", "wss")
        return base.with_scheme("wss" if is_secure else "ws") / "api/v1/streaming"

    def _closed_to(self, feed: str) -> list[str]:
        """Whose posts the server keeps out of this feed: "local" or "remote" ones, or both."""
        closed = ("disabled",) if self.token else ("disabled", "authenticated")
        access = self._configuration.timelines_access.get(feed, {})
        return [whose for whose in ("local", "remote") if access.get(whose) in closed]

    def is_open(self, timeline: str) -> bool:
        if timeline.startswith('"'):
            return bool(self.token)
        return len(self._closed_to("live_feeds" if timeline == PUBLIC else "hashtag_feeds")) < 2

    @property
    def closures(self) -> str:
        """What the server has closed, in words. Such a timeline is empty, and gives no error."""
        closed = {what: self._closed_to(feed) for feed, what in _FEEDS.items()}
        return " and ".join(
            f"its {what}" if len(whose) == 2 else f"the {whose[0]} posts of its {what}"
            for what, whose in closed.items()
            if whose
        )

    async def configure(self) -> None:
        reply = await self._ask("/api/v2/instance", {}, "its description")
        self._configuration = reply.json(_Instance).configuration

    async def check_token(self) -> None:
        """The home timeline needs the same token as the stream, and unlike the stream says so."""
        try:
            await self._ask("/api/v1/timelines/home", {"limit": "1"}, "the token")
        except RefusedError as error:
            if error.status in _NO_VALID_TOKEN:
                raise self.token_refused() from None

    def token_refused(self) -> MoodwireError:
        return MoodwireError(f"{self.host} refuses the token; {TOKEN_ADVICE}")

    async def page(self, timeline: str, before: str) -> list[Status]:
        """A timeline's newest statuses, before the one of that number if it is given."""
        query = {"limit": "40"} | ({"max_id": before} if before else {})
        if timeline.startswith('"'):
            query |= {"q": timeline, "type": "statuses"}
            found = await self._get("/api/v2/search", query, _Found, "its search")
            return found.statuses
        path = PUBLIC if timeline == PUBLIC else f"tag/{quote(timeline[1:], safe='')}"
        what = _FEEDS["live_feeds" if timeline == PUBLIC else "hashtag_feeds"]
        path = f"/api/v1/timelines/{path}"
        return await self._get(path, query, list[Status], f"its {what}")

    async def look_up(self, numbers: Sequence[str]) -> dict[str, Status | None]:
        """The statuses as they are now, with None for those that are gone.

        The list leaves those out. Deleting is for good, so each of them is asked for again.
        """
        query, what = [("id[]", number) for number in numbers], "to show posts again"
        listed = await self._get("/api/v1/statuses", query, list[Status], what)
        found: dict[str, Status | None] = {str(status.get("id")): status for status in listed}
        for number in (number for number in numbers if number not in found):
            try:
                path = f"/api/v1/statuses/{quote(number, safe='')}"
                found[number] = await self._get(path, {}, Status, what)
            except RefusedError as error:
                if error.status not in (404, 410):
                    raise
                found[number] = None
        return found

    async def _get(self, path: str, query: Any, type: type[T], what: str) -> T:
        reply = await self._ask(path, query, what)
        left = reply.headers.get("x-ratelimit-remaining", "")
        if left.isdecimal() and len(left) < 9 and int(left) <= _SPARE_REQUESTS:
            times = {name: reply.headers.get(name, "") for name in ("date", "x-ratelimit-reset")}
            await self.transport.sleep(retry_after_s(times | {"x-ratelimit-remaining": "0"}))
        return reply.json(type)

    async def _ask(self, path: str, query: Any, what: str) -> Response:
        url = self.url.with_path(path, encoded=True)
        try:
            return await fetch(self.transport.session, url, params=query, headers=self.login)
        except DroppedError as error:
            if not (error.is_final and error.status and error.status >= 400):
                raise
            message = f"{self.host} refuses {what} ({error.status})"
            if error.status in _NO_VALID_TOKEN:
                message += f"; it needs a valid token: {TOKEN_ADVICE}"
            raise RefusedError(message, error.status) from None
