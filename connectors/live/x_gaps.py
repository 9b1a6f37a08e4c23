"""X's stream has no cursor, so what it sent while we were away is fetched from recent search."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import aiohttp

from moodwire.connectors.live.connection import DroppedError
from moodwire.connectors.live.x_api import FIELDS, Api
from moodwire.errors import MoodwireError

SEARCH_LAG_S = 15.0  # a search must end at least 10 s in the past
_OVERLAP_S = 60  # for posts that were on their way; X bills a post once a day
_LONGEST_S = 3600  # each post is billed, so a start after a week off must not buy the week


@dataclass
class Gap:
    pages: list[dict[str, Any]] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)


async def search_gap(
    api: Api, session: aiohttp.ClientSession, rules: Iterable[str], start_s: float, end_s: float
) -> Gap:
    """What search refuses is named in `losses`. A fault of the network is raised."""
    gap = Gap()
    if start_s < end_s - _LONGEST_S:
        gap.losses.append(f"posts from {_iso(start_s)} to {_iso(end_s - _LONGEST_S)} are missed")
        start_s = end_s - _LONGEST_S
    start, end = _iso(min(start_s, end_s) - _OVERLAP_S), _iso(end_s)
    query = FIELDS | {"start_time": start, "end_time": end, "max_results": "100"}
    await asyncio.sleep(SEARCH_LAG_S)
    refusals = []
    for rule in rules:
        try:
            async for page in api.pages(session, "/recent", query | {"query": rule}):
                gap.pages.append(page)
        except (DroppedError, MoodwireError) as error:
            refusals.append(f"the search for {rule}: {error}")
    if refusals:
        gap.losses.append(f"some posts from {start} to {end} are missed ({refusals[0]})")
    return gap


def _iso(time_s: float) -> str:
    return f"{datetime.fromtimestamp(time_s, UTC):%Y-%m-%dT%H:%M:%SZ}"
