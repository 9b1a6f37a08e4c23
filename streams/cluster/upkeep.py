"""What a worker does beside labelling: it erases and prunes posts, and follows the catalogue."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from moodwire import metrics
from moodwire.clock import CLOCK
from moodwire.errors import UnavailableError
from moodwire.periods import HOUR_S
from moodwire.ports import ClusterStore
from moodwire.records import DeletePost, Deletion, Erasure, InContext, Tweet
from moodwire.streams import retention
from moodwire.streams.brands.mentions import CurrentBrands
from moodwire.streams.cluster import wire
from moodwire.streams.cluster.retrying import Retrying, Server
from moodwire.streams.cluster.runtime.core import Batches, Runtime, values_by
from moodwire.streams.pipeline.reconcile import Deletions, deletable_ids

log = logging.getLogger(__name__)

_CATALOGUE_EVERY_S = 1
_PING_EVERY_S = 5
_PRUNE_EVERY_S = 3600
_SWEEPS = 12  # So many sweeps are made within `erase_within_hours`.
_SWEEP_AGAIN_S = 60
_ERASE_EVERY_S = 1.0  # Deletions are gathered for this long, as each round refreshes the indices.


@dataclass
class Eraser:
    """Takes deleted tweets out of the index, the windows and `labeled`.

    A deletion is remembered before the index is searched for its posts, and a labeler looks at the
    deletions again after it has written and published. However the two race, one sees the other.
    """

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

    @runtime.agent(topic, values_by(wire.decode_deletions), wait_s=_ERASE_EVERY_S, stateless=True)
    async def delete(batches: Batches[Deletion]) -> None:
        async for batch in batches:
            deletions = [deletion for _, deletion in batch]
            await eraser.ask(store.remember, deletions, False)
            await eraser.erase(deletions)


def _repeat(
    runtime: Runtime, every_s: float, call: Callable[[], object], server: Server = "search"
) -> None:
    @runtime.task
    async def repeat() -> None:
        ask = Retrying(runtime.health, call.__name__, server)
        while True:
            await ask(call)
            await asyncio.sleep(every_s)


def follow_catalogue(runtime: Runtime, current: CurrentBrands) -> None:
    _repeat(runtime, _CATALOGUE_EVERY_S, current.refresh, server="kafka")


def add_upkeep(runtime: Runtime, index: ClusterStore) -> None:
    def prune() -> None:
        index.forget_expired(CLOCK.now_s())
        if days := runtime.settings.retention_days:
            retention.prune(index, days, CLOCK.now_s())

    _repeat(runtime, _PING_EVERY_S, index.ping)  # This keeps an idle worker's readiness true.
    _repeat(runtime, _PRUNE_EVERY_S, prune)


def add_sweeps(runtime: Runtime, index: ClusterStore, sweep: Callable[[], list[Tweet]]) -> None:
    """One worker clears deleted text out of Kafka. `sweep` returns what is still in windows."""
    every_s = runtime.settings.erase_within_hours * HOUR_S / _SWEEPS
    eraser = Eraser(runtime, index, Retrying(runtime.health, "sweep"))

    @runtime.task
    async def sweep_if_ours() -> None:
        while True:
            wait_s, failed = min(every_s, _SWEEP_AGAIN_S), False
            if runtime.has_key(runtime.topics.deletions, "sweep"):
                try:
                    await eraser.forget(map(Erasure.of, await asyncio.to_thread(sweep)))
                    await asyncio.to_thread(index.erase_leftovers)
                    wait_s = every_s
                except UnavailableError as error:
                    log.warning("deleted text stays for now: %s", error)
                    failed = True
            metrics.sweep_failing.set(failed)
            await asyncio.sleep(wait_s)
