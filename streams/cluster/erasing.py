"""Carries out deletions in the cluster, and later sweeps their text off the servers' disks."""

import asyncio
import itertools
import logging
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from moodwire import metrics
from moodwire.errors import UnavailableError
from moodwire.periods import HOUR_S
from moodwire.ports import ClusterStore
from moodwire.records import DeletePost, Deletion, Erasure, InContext, Result, Tweet
from moodwire.streams.alerting.signals import outdated_by
from moodwire.streams.cluster import wire
from moodwire.streams.cluster.retrying import Retrying
from moodwire.streams.cluster.runtime.core import Batches, Runtime, values_by
from moodwire.streams.pipeline.reconcile import Deletions, deletable_ids

log = logging.getLogger(__name__)

_SWEEPS = 12  # So many sweeps are made within `erase_within_hours`.
_SWEEPS_PER_PURGE = 4  # A purge writes every segment anew that holds a removed document.
_SWEEP_AGAIN_S = 60
_ERASE_EVERY_S = 1.0  # Deletions are gathered for this long, as each round refreshes the indices.


@dataclass
class Eraser:
    """Takes deleted tweets out of the index, the windows, `labeled` and the shifts.

    A deletion is remembered before the index is searched for its posts, and a labeler looks at the
    deletions again after it has written and published. However the two race, one sees the other.
    """

    runtime: Runtime
    store: ClusterStore
    ask: Retrying

    async def erase(self, deletions: Sequence[Deletion]) -> None:
        while deletions and (found := await self.ask(self.store.reached_by, deletions)):
            await self._confirm(deletions, found)
            await self._imply(deletions, found)
            await self._retract(tweet.id for tweet in found)
            # Alerting is told once it cannot read them. They go last, since a replay needs them.
            await self.ask(self.store.hide, found)
            await self.outdate(tweet for tweet in found if isinstance(tweet, Result))
            await self.ask(self.store.erase, found)

    async def outdate(self, posts: Iterable[Tweet], watched: Collection[str] = ()) -> None:
        await self.runtime.signal(outdated_by(posts, watched))

    async def erase_deleted(self, tweets: Sequence[Tweet]) -> Deletions:
        """Undo all that was done for those of these tweets that are deleted."""
        remembered = await self.ask(self.store.deletions, tweets)
        deletions = Deletions(remembered)
        if remembered and (deleted := list(filter(deletions.reach, tweets))):
            await self._confirm(remembered, deleted)
            await self.erase(remembered)  # A worker may have died just after writing them.
            # Their results may have reached `labeled` after the deletion's own record did.
            others = await self.ask(self.store.reached_by, [DeletePost(t.id) for t in deleted])
            gone = {t.id for t in deleted} - {other.id for other in others}
            await self._imply(remembered, [t for t in deleted if t.id in gone])
            await self._retract(gone)
        return deletions

    async def forget(self, erasures: Iterable[Erasure]) -> None:
        await self.runtime.forward(((0, InContext(erasure)) for erasure in erasures), "author")

    async def _imply(self, deletions: Sequence[Deletion], reached: Sequence[Tweet]) -> None:
        """They go through the topic, since a replay may no longer find what implied them."""
        implied = Deletions(deletions).implied(reached)
        await self.runtime.route(((0, d.id, d) for d in implied), self.runtime.topics.deletions)
        await self.ask(self.store.remember, implied, True)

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

    @runtime.agent(topic, values_by(wire.decode_deletions), wait_s=_ERASE_EVERY_S, stateless=True)
    async def delete(batches: Batches[Deletion]) -> None:
        async for batch in batches:
            deletions = [deletion for _, deletion in batch]
            await eraser.ask(store.remember, deletions, False)
            await eraser.erase(deletions)


def add_sweeps(
    runtime: Runtime, index: ClusterStore, sweep: Callable[[], tuple[list[Tweet], float]]
) -> None:
    """One worker clears deleted text out of Kafka with `sweep`, and out of the index's files."""
    every_s = runtime.settings.erase_within_hours * HOUR_S / _SWEEPS
    eraser = Eraser(runtime, index, Retrying(runtime.health, "sweep"))
    sweeps = itertools.count()

    async def sweep_once() -> None:
        refused, cleared_s = await asyncio.to_thread(sweep)
        await eraser.forget(map(Erasure.of, refused))
        # It may come before the deletion's own agent, which then finds nothing left to do.
        await eraser.erase(await asyncio.to_thread(index.leftovers))
        await asyncio.to_thread(index.forget_pruned, cleared_s)
        if next(sweeps) % _SWEEPS_PER_PURGE == 0 and not await asyncio.to_thread(index.purge):
            log.warning(
                "the search server does not let us purge deleted text from its files; "
                "see 'Deleted tweets' in docs/cluster.md"
            )

    @runtime.task
    async def sweep_if_ours() -> None:
        while True:
            wait_s, failed = min(every_s, _SWEEP_AGAIN_S), False
            if runtime.has_key(runtime.topics.deletions, "sweep"):
                try:
                    await sweep_once()
                    wait_s = every_s
                except UnavailableError as error:
                    log.warning("deleted text stays for now: %s", error)
                    failed = True
            metrics.sweep_failing.set(failed)
            await asyncio.sleep(wait_s)
