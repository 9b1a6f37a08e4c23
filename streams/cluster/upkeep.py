"""What a worker does between batches: it follows the catalogue, and tends the stores."""

import asyncio
import logging
import time
from collections.abc import Callable

from moodwire import metrics
from moodwire.errors import UnavailableError
from moodwire.periods import HOUR_S
from moodwire.ports import ClusterStore
from moodwire.records import Erasure, Tweet
from moodwire.streams import retention
from moodwire.streams.brands.mentions import CurrentBrands
from moodwire.streams.cluster.erasing import Eraser
from moodwire.streams.cluster.retrying import Retrying
from moodwire.streams.cluster.runtime import Runtime

log = logging.getLogger(__name__)

_CATALOGUE_EVERY_S = 1
_PING_EVERY_S = 5
_PRUNE_EVERY_S = 3600
_SWEEPS = 12  # within `erase_within_hours`
_SWEEP_AGAIN_S = 60


def follow_catalogue(runtime: Runtime, current: CurrentBrands) -> None:
    @runtime.task
    async def refresh() -> None:
        while True:
            await Retrying(runtime.health, "catalogue", server="kafka")(current.refresh)
            await asyncio.sleep(_CATALOGUE_EVERY_S)


def add_upkeep(runtime: Runtime, index: ClusterStore) -> None:
    @runtime.task
    async def ping() -> None:
        """So that an idle worker's readiness is true too."""
        while True:
            await Retrying(runtime.health, "ping")(index.ping)
            await asyncio.sleep(_PING_EVERY_S)

    @runtime.task
    async def prune() -> None:
        ask = Retrying(runtime.health, "prune")
        while True:
            await ask(index.forget_unmatched, time.time())
            if days := runtime.settings.retention_days:
                await ask(retention.prune, index, days, time.time())
            await asyncio.sleep(_PRUNE_EVERY_S)


def add_sweeps(runtime: Runtime, index: ClusterStore, sweep: Callable[[], list[Tweet]]) -> None:
    """One worker at a time clears deleted text out of Kafka. `sweep` says what windows hold."""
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
