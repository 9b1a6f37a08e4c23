"""Takes deleted tweets out of the index, the windows and `labeled`.

A deletion is remembered before the index is searched for its posts, and a labeler looks at the
deletions again after it has written and published. However the two race, one sees the other.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from moodwire.errors import BadRecordError
from moodwire.ports import ClusterStore
from moodwire.records import DeletePost, Deletion, Erasure, InContext, Tweet
from moodwire.streams.cluster import wire
from moodwire.streams.cluster.retrying import Retrying
from moodwire.streams.cluster.runtime import Batches, Record, Runtime
from moodwire.streams.pipeline.reconcile import Deletions, deletable_ids

_EVERY_S = 1.0  # Deletions are gathered for this long, since each round refreshes the indices.


@dataclass
class Eraser:
    runtime: Runtime
    store: ClusterStore
    ask: Retrying

    async def erase(self, deletions: Sequence[Deletion]) -> None:
        """The documents are removed last, since a replay needs them to find the windows."""
        while deletions and (found := await self.ask(self.store.reached_by, deletions)):
            await self._confirm(deletions, found)
            await self._retract(tweet.id for tweet in found)
            await self.ask(self.store.erase, found)

    async def erase_deleted(self, tweets: Sequence[Tweet]) -> Deletions:
        """Undo all that was done for those of these tweets that are deleted."""
        remembered = await self.ask(self.store.deletions, tweets)
        deletions = Deletions(remembered)
        if remembered and (deleted := list(filter(deletions.reach, tweets))):
            await self._confirm(remembered, deleted)
            await self.erase(remembered)  # A worker may have died just after writing them.
            # Their results may have reached `labeled` after the deletion's own record did.
            others = await self.ask(self.store.reached_by, [DeletePost(t.id) for t in deleted])
            await self._retract({t.id for t in deleted} - {other.id for other in others})
        return deletions

    async def forget(self, erasures: Iterable[Erasure]) -> None:
        placed = ((0, InContext(erasure)) for erasure in erasures)
        await self.runtime.forward(placed, self.runtime.topics.by("author"), "author")

    async def _retract(self, ids: Iterable[str]) -> None:
        await self.runtime.publish(self.runtime.topics.labeled, [(id.encode(), None) for id in ids])

    async def _confirm(self, deletions: Sequence[Deletion], reached: Sequence[Tweet]) -> None:
        """Remember for good the deletions that reached these posts, and clear their windows."""
        ids = {kind: set(ids) for kind, ids in deletable_ids(reached).items()}
        await self.ask(self.store.remember, [d for d in deletions if d.id in ids[d.kind]], True)
        await self.forget(map(Erasure.of, reached))


def add_deletion_agent(runtime: Runtime, store: ClusterStore) -> None:
    topic = runtime.topics.deletions
    eraser = Eraser(runtime, store, Retrying(runtime.health, topic))

    @runtime.agent(topic, _deletions_in, wait_s=_EVERY_S, stateless=True)
    async def delete(batches: Batches[Deletion]) -> None:
        async for batch in batches:
            deletions = [deletion for _, deletion in batch]
            await eraser.ask(store.remember, deletions, False)
            await eraser.erase(deletions)


def _deletions_in(record: Record) -> Iterable[Deletion | BadRecordError]:
    return wire.decode_deletions(record.value or b"")
