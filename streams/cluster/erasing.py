"""Takes deleted tweets out of the index, the windows and `labeled`."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from moodwire.ports import Index
from moodwire.records import InContext, Result, Tweet
from moodwire.streams.cluster.retrying import Retrying
from moodwire.streams.cluster.runtime import Batches, Runtime, tweets_in

# A labeler may trust its look at the deletions for this long. In return, a deletion waits as long
# between being remembered and searching the index, so one of the two always sees the other.
LEASE_S = 2.0
_EVERY_S = 1.0  # each round makes the server refresh its indices


@dataclass
class Eraser:
    runtime: Runtime
    index: Index
    ask: Retrying

    async def erase(self, deletions: Sequence[Tweet]) -> None:
        """The documents go last, since they are how a replay finds the windows."""
        while deletions and (found := await self.ask(self.index.reached_by, deletions)):
            await self.confirm(deletions, found)
            await self.forget(found)
            tombstones = [(tweet.id.encode(), None) for tweet in found]
            await self.runtime.publish(self.runtime.topics.labeled, tombstones)
            await self.ask(self.index.erase, found)

    async def confirm(self, deletions: Sequence[Tweet], reached: Sequence[Tweet]) -> None:
        """Those that concern these tweets are ours, and are remembered for good."""
        aliases = {alias for tweet in reached for alias in tweet.aliases}
        await self.ask(self.index.remember, [d for d in deletions if d.id in aliases], True)

    async def forget(self, tweets: Sequence[Tweet | Result]) -> None:
        erasures = ((0, InContext(tweet.erasure())) for tweet in tweets)
        await self.runtime.forward(erasures, self.runtime.topics.by("author"), "author")


def add_deletion_agent(runtime: Runtime, index: Index) -> None:
    topic = runtime.topics.deletions
    eraser = Eraser(runtime, index, Retrying(runtime.health, topic))

    @runtime.agent(topic, tweets_in, wait_s=_EVERY_S, stateless=True)
    async def delete(batches: Batches[InContext]) -> None:
        async for batch in batches:
            deletions = [item.tweet for _, item in batch]
            await eraser.ask(index.remember, deletions, False)
            await asyncio.sleep(LEASE_S)
            await eraser.erase(deletions)
