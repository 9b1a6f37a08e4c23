"""X's stream has no cursor, so what it sent while we were away is fetched from recent search."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import aiohttp

from moodwire.connectors.services.connection import DroppedError
from moodwire.connectors.services.x.api import FIELDS, RENAMED_FIELDS, Api, BadRequestError
from moodwire.errors import MoodwireError

SEARCH_LAG_S = 15.0  # a search must end at least 10 s in the past
_OVERLAP_S = 60  # for posts that were on their way; X bills a post once a day
_LONGEST_S = 3600  # each post is billed, so a start after a week off must not buy the week


@dataclass
class Gap:
    pages: list[dict[str, Any]] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)

    @property
    def posts(self) -> int:
        return sum(len(page["data"]) for page in self.pages)


async def search_gap(
    api: Api,
    session: aiohttp.ClientSession,
    rules: Iterable[str],
    start_s: float,
    end_s: float,
    most_posts: float,
) -> Gap:
    """What search refuses is named in `losses`. A fault of the network is raised."""
    gap = Gap()
    if start_s < end_s - _LONGEST_S:
        gap.losses.append(f"posts from {_iso(start_s)} to {_iso(end_s - _LONGEST_S)} are missed")
        start_s = end_s - _LONGEST_S
    start, end = _iso(min(start_s, end_s) - _OVERLAP_S), _iso(end_s)
    period = {"start_time": start, "end_time": end}
    await asyncio.sleep(SEARCH_LAG_S)
    refusals = []
    for rule in rules:
        try:
            try:
                await _search(api, session, FIELDS | period | {"query": rule}, gap, most_posts)
            except BadRequestError:
                await _search(
                    api, session, RENAMED_FIELDS | period | {"query": rule}, gap, most_posts
                )
        except (DroppedError, MoodwireError) as error:
            refusals.append(f"the search for {rule}: {error}")
    if refusals:
        gap.losses.append(f"some posts from {start} to {end} are missed ({refusals[0]})")
    since = _iso(min(start_s, end_s))
    gap.losses.append(f"reposts from {since} to {end} are lacking, as X's search gives none")
    return gap


async def _search(
    api: Api, session: aiohttp.ClientSession, query: dict[str, str], gap: Gap, most_posts: float
) -> None:
    if (left := most_posts - gap.posts) > 0:
        size = {"max_results": str(int(max(10, min(100, left))))}  # the bounds that X sets
        async for page in api.pages(session, "/recent", query | size):
            gap.pages.append(page)
            if gap.posts >= most_posts:
                break
    if gap.posts >= most_posts:
        raise DroppedError("the daily cap was reached")


def _iso(time_s: float) -> str:
    return f"{datetime.fromtimestamp(time_s, UTC):%Y-%m-%dT%H:%M:%SZ}"
