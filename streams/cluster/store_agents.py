"""The agents that write to the index: one labels and stores tweets, and one erases them."""

import asyncio
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial

import msgspec

from moodwire import metrics
from moodwire.ports import Index
from moodwire.records import InContext, Result, Tweet
from moodwire.streams.cluster import wire
from moodwire.streams.cluster.plumbing import Placed, Plumbing, tweets_in, until_done
from moodwire.streams.labelling import Labelling
from moodwire.streams.shifts.votes import voices

_ERASE_EVERY_S = 1.0  # each round makes the server refresh its indices
_PRUNE_EVERY_S = 3600


class StoreAgents:
    def __init__(self, pipes: Plumbing, labelling: Labelling, index: Index) -> None:
        self._pipes, self._labelling, self._index = pipes, labelling, index
        # Off the event loop, which also serves commits and rebalances.
        self._model_thread = ThreadPoolExecutor(1, "model")
        pipes.add_agent(pipes.topics.contexts, tweets_in, self._label)
        pipes.add_agent(pipes.topics.deletions, tweets_in, self._delete, wait_s=_ERASE_EVERY_S)
        if pipes.settings.retention_days:
            pipes.app.task(partial(self._prune, pipes.settings.retention_days * 86_400))

    async def _label(self, placed: list[Placed]) -> None:
        # An erasure has done its work once it has passed the windows.
        batch = [
            item for _, item in self._pipes.in_time_order(placed) if item.tweet.action != "delete"
        ]
        deleted = await until_done(lambda: self._index.deletions([item.tweet for item in batch]))
        await self._forget([item.tweet for item in batch if item.tweet.is_deleted(deleted)])
        batch = [item for item in batch if not item.tweet.is_deleted(deleted)]
        if not batch:
            return
        if edits := {item.tweet.id: item.tweet for item in batch if item.tweet.edits}:
            # An edit may have other keys than the version that it replaces.
            stored = await until_done(lambda: self._index.reached_by(list(edits.values())))
            await self._forget([t for t in stored if t.id in edits and t.edits < edits[t.id].edits])
        loop = asyncio.get_running_loop()
        items, results = await loop.run_in_executor(self._model_thread, self._labelling, batch)
        parents = [item.tweet for item in batch if item.tweet.action == "context"]
        refused = await until_done(lambda: self._index.write(results, parents))
        await self._pipes.send(
            self._announcement(result, refused.get(result.id)) for result in results
        )

        # A deletion that came meanwhile, to another worker, may have looked before we wrote.
        deleted = await until_done(lambda: self._index.deletions([item.tweet for item in batch]))
        await self._erase(
            [
                Tweet(id, "", created_at=datetime.fromtimestamp(at, UTC))
                for id, at in deleted.items()
            ]
        )
        heard = voices(results, [item.received_s for item in items], self._labelling.brands)
        keyed = ((0, voice.brand, voice) for voice in heard)
        await self._pipes.send(
            wire.route(keyed, self._pipes.topics.by("brand"), self._pipes.partitions)
        )
        if items:
            metrics.count_stored(items, [result for result in results if result.id not in refused])

    def _announcement(self, result: Result, refusal: str | None) -> wire.Outgoing:
        value = msgspec.json.encode(result)
        if refusal:
            return self._pipes.dead_letter("index", refusal, f"id {result.id}", value)
        return wire.Outgoing(self._pipes.topics.labeled, None, result.id.encode(), value)

    async def _delete(self, placed: list[Placed]) -> None:
        deletions = [item.tweet for _, item in placed]
        await until_done(lambda: self._index.remember(deletions))
        await self._erase(deletions)

    async def _erase(self, deletions: Sequence[Tweet]) -> None:
        """The documents go last, since they are how a replay finds the windows."""
        while deletions and (found := await until_done(lambda: self._index.reached_by(deletions))):
            await self._forget(found)
            labeled = self._pipes.topics.labeled
            await self._pipes.send(wire.Outgoing(labeled, None, t.id.encode(), None) for t in found)
            await until_done(partial(self._index.erase, found))

    async def _forget(self, tweets: Sequence[Tweet]) -> None:
        erasures = ((0, InContext(tweet.erasure())) for tweet in tweets)
        await self._pipes.forward(erasures, self._pipes.topics.by("author"), "author")

    async def _prune(self, keep_s: float, *_: object) -> None:
        while True:
            await until_done(lambda: self._index.prune(time.time() - keep_s))
            await asyncio.sleep(_PRUNE_EVERY_S)
