"""Keeps the likes, reposts and replies of recent posts current, since the stream brings none."""

import asyncio
import heapq
from collections import deque
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

import msgspec

from moodwire.clock import Clock
from moodwire.connectors.services.bluesky import SERVICE
from moodwire.connectors.services.bluesky.lookups import BATCH, Count, Lookups
from moodwire.connectors.services.web import Sleep
from moodwire.errors import MoodwireError
from moodwire.periods import DAY_S
from moodwire.ports import SourceContext
from moodwire.records import Result, Tweet
from moodwire.threads import in_background

T = TypeVar("T")

# A post is looked up whenever its age has grown fourfold, for as long as it is recent.
_FIRST_LOOK_S, _GROWTH, RECENT_S = 20, 4, 2 * DAY_S
_MOST_FOLLOWED = 100_000
_ROUND_S, _MOST_IN_A_ROUND, _RETRY_S = 10, 20 * BATCH, 300


class _Author(msgspec.Struct):
    did: str = ""


class _View(msgspec.Struct, rename="camel"):
    uri: str
    author: _Author = msgspec.field(default_factory=_Author)
    like_count: Count = None
    repost_count: Count = None
    reply_count: Count = None


class _Look(NamedTuple):
    due_s: float
    id: str
    posted_s: float


class Engagement:
    """It changes the stored results themselves, so nothing is labelled or counted again."""

    def __init__(self, context: SourceContext, clock: Clock) -> None:
        self._queries, self._ledger, self._clock = context.queries, context.ledger, clock
        self._looks: list[_Look] = []  # a heap
        self._followed: set[str] = set()

    def follow(self, post: Tweet) -> None:
        now_s = self._clock.now_s()
        is_new = post.id not in self._followed and len(self._followed) < _MOST_FOLLOWED
        if is_new and not post.repost_of and now_s - post.time_s < RECENT_S:
            self._followed.add(post.id)
            look = _Look(now_s + _FIRST_LOOK_S, post.id, min(post.time_s, now_s))
            heapq.heappush(self._looks, look)

    async def run(self, lookups: Lookups, sleep: Sleep) -> None:
        has_read_store = False
        while True:
            await sleep(_ROUND_S)
            try:
                for post in () if has_read_store else await _in_thread(self._recent):
                    self.follow(post)
                has_read_store = True
                await self._look(lookups)
                self._ledger.set_caveat("", "engagement")
            except MoodwireError as error:
                self._ledger.set_caveat(f"likes and reposts are not updated: {error}", "engagement")
                await sleep(_RETRY_S)

    def _recent(self) -> list[Tweet]:
        """What an earlier run has stored, without the texts."""
        with self._queries() as queries:
            stored = (p for batch in queries.scan(self._clock.now_s() - RECENT_S) for p in batch)
            ours = (p for p in stored if isinstance(p, Result) and SERVICE.has_brought(p))
            newest = deque(
                (Tweet(p.id, "", created_at=p.created_at) for p in ours if not p.repost_of),
                _MOST_FOLLOWED // 2,
            )
        return list(newest)

    async def _look(self, lookups: Lookups) -> None:
        now_s, ids = self._clock.now_s(), list[str]()
        if lookups.is_resting:
            return
        while self._looks and self._looks[0].due_s <= now_s and len(ids) < _MOST_IN_A_ROUND:
            ids.append((look := heapq.heappop(self._looks)).id)
            if (age_s := max(now_s - look.posted_s, _FIRST_LOOK_S)) < RECENT_S:
                due_s = look.posted_s + min(_GROWTH * age_s, RECENT_S)
                heapq.heappush(self._looks, look._replace(due_s=due_s))
            else:
                self._followed.remove(look.id)
        if views := {view.uri: view for view in await lookups.posts(ids, _View)}:
            profiles = await lookups.profiles(view.author.did for view in views.values())
            followers = {did: profile.followers_count for did, profile in profiles.items()}
            await _in_thread(lambda: self._store(views, followers))

    def _store(self, views: Mapping[str, _View], followers: Mapping[str, int | None]) -> None:
        def change(result: Result) -> None:
            view = views[result.id]
            found = view.like_count, view.repost_count, view.reply_count
            figures = zip(("likes", "reposts", "replies"), found, strict=True)
            for name, count in (*figures, ("followers", followers.get(view.author.did))):
                if count is not None:
                    setattr(result, name, count)

        with self._queries() as queries:
            queries.update(list(views), change)


def _in_thread(call: Callable[[], T]) -> "asyncio.Future[T]":
    """Unlike asyncio's own threads, this one does not delay the exit while a store is slow."""
    return asyncio.wrap_future(in_background(call, "bluesky engagement"))
