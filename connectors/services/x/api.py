"""Requests to X's API, and the search that fills a gap in the stream."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from datetime import UTC, datetime
from typing import Any

import aiohttp
from yarl import URL

from moodwire.connectors.services.quotes import nested
from moodwire.connectors.services.web import DroppedError, fetch, opened
from moodwire.errors import MoodwireError
from moodwire.settings import Settings

# Fields are free. Each post and user that an expansion brings is likely to be billed.
FIELDS = {
    "tweet.fields": "created_at,author_id,conversation_id,lang,referenced_tweets,note_tweet,"
    "public_metrics,entities",
    "expansions": "author_id,referenced_tweets.id",  # for handles, reposts' texts and parents
    "user.fields": "public_metrics",
}
# X's OpenAPI file spells the fields this way for search, though not for the stream.
RENAMED_FIELDS = {
    "post.fields": "created_at,conversation_id,lang,note_post,public_metrics,entities",
    "expansions": "author_id,referenced_posts",
    "user.fields": "public_metrics",
}

SEARCH_LAG_S = 15.0  # a search must end at least 10 s in the past
_OVERLAP_S = 60  # catches posts that were on their way; X bills each only once a day
LONGEST_GAP_S = 3600  # each post is billed, so a restart after a week must not buy the whole week


class BadRequestError(MoodwireError):
    """X takes the token, but not what was asked."""


class XApi:
    """Calls the paths under /2/`root`. A refusal that no retry can mend is a MoodwireError."""

    def __init__(
        self, settings: Settings, session: aiohttp.ClientSession, root: str = "tweets/search"
    ) -> None:
        if not settings.x_bearer_token:
            raise MoodwireError("X needs your app's token in MOODWIRE_X_BEARER_TOKEN")
        self._url = f"{str(settings.x_url).rstrip('/')}/2/{root}"
        token = settings.x_bearer_token.get_secret_value().strip()
        self._fields = FIELDS
        self._session, self._headers = session, {"authorization": f"Bearer {token}"}

    def login_for(self, url: URL) -> dict[str, str]:
        """The headers that carry the token, for an address on X's API and for no other."""
        return self._headers if url.origin() == URL(self._url).origin() else {}

    @asynccontextmanager
    async def open(self, path: str, **options: Any) -> AsyncIterator[aiohttp.ClientResponse]:
        with _explained():
            url = self._url + path
            async with opened(self._session, url, headers=self._headers, **options) as reply:
                yield reply

    async def call(self, method: str, path: str, **options: Any) -> dict[str, Any]:
        with _explained():
            url = self._url + path
            reply = await fetch(self._session, url, method, headers=self._headers, **options)
        return reply.json(dict[str, Any])

    async def search(self, query: dict[str, str], most_posts: float) -> dict[str, Any]:
        """One page of the recent search, in whichever spelling of the fields X takes."""
        query = query | {"max_results": str(int(max(10, min(100, most_posts))))}  # X's own bounds
        try:
            return await self.call("GET", "/recent", params=self._fields | query)
        except BadRequestError:
            other = RENAMED_FIELDS if self._fields is FIELDS else FIELDS
            page = await self.call("GET", "/recent", params=other | query)
            self._fields = other
            return page

    async def pages(self, path: str, query: dict[str, str]) -> AsyncIterator[dict[str, Any]]:
        """The pages that have data. An empty page need not be the last."""
        while True:
            page = await self.call("GET", path, params=query)
            if page.get("data"):
                yield page
            if not (token := next_token(page)):
                return
            query = query | {"pagination_token": token}


def next_token(page: dict[str, Any]) -> str:
    return str(nested(page, "meta").get("next_token") or "")


def size_of(page: dict[str, Any]) -> int:
    return len(posts) if isinstance(posts := page.get("data"), list) else 0


@contextmanager
def _explained() -> Iterator[None]:
    """Add X's own reason to a refusal."""
    try:
        yield
    except DroppedError as error:
        if error.status in (400, 401, 403):
            raise (BadRequestError if error.status == 400 else MoodwireError)(
                f"X answered {error.status} ({error.body[:300].decode(errors='replace')}); check "
                "MOODWIRE_X_BEARER_TOKEN, and that the app's plan allows the request"
            ) from None
        # A 429 also stands for a second connection, and for a used-up monthly cap.
        cause = error.said("connection_issue") or error.said("title")
        if error.status == 402:
            cause = "its credit is spent; add some at X, or wait for the next billing cycle"
        error.why += f" ({cause})" if cause else ""
        raise


async def search_gap(
    api: XApi, rules: Iterable[str], start_s: float, end_s: float, most_posts: float
) -> tuple[list[dict[str, Any]], list[str]]:
    """The pages of posts that the stream missed, and what could not be fetched, in words.

    A refusal by X counts as a loss, and the other rules go on. A network fault is raised.
    """
    pages, losses, refusals = [], [], []

    async def search(query: dict[str, str]) -> None:
        nonlocal most_posts
        while most_posts > 0:
            page = await api.search(query, most_posts)
            pages.extend([page] if size_of(page) else [])
            most_posts -= size_of(page)
            if not (token := next_token(page)):
                return
            query = query | {"pagination_token": token}
        raise MoodwireError("the daily cap was reached")

    if start_s < end_s - LONGEST_GAP_S:
        losses.append(f"posts from {iso(start_s)} to {iso(end_s - LONGEST_GAP_S)} are missed")
        start_s = end_s - LONGEST_GAP_S
    start, end = iso(min(start_s, end_s) - _OVERLAP_S), iso(end_s)
    await asyncio.sleep(SEARCH_LAG_S)
    for rule in rules:
        query = {"start_time": start, "end_time": end, "query": rule}
        try:
            await search(query)
        except (DroppedError, MoodwireError) as error:
            if isinstance(error, DroppedError) and error.status is None:
                raise
            refusals.append(f"the search for {rule}: {error}")
    if refusals:
        losses.append(f"some posts from {start} to {end} are missed ({refusals[0]})")
    since = iso(min(start_s, end_s))
    losses.append(f"reposts from {since} to {end} are lacking, as X's search gives none")
    return pages, losses


def iso(time_s: float) -> str:
    return f"{datetime.fromtimestamp(time_s, UTC):%Y-%m-%dT%H:%M:%SZ}"
