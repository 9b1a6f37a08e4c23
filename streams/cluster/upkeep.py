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
from moodwire.streams.cluster.retrying import Retrying, Server
from moodwire.streams.cluster.runtime import Runtime

log = logging.getLogger(__name__)

_CATALOGUE_EVERY_S = 1
_PING_EVERY_S = 5
_PRUNE_EVERY_S = 3600
_SWEEPS = 12  # So many sweeps are made within `erase_within_hours`.
_SWEEP_AGAIN_S = 60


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
        index.forget_unmatched(time.time())
        if days := runtime.settings.retention_days:
            retention.prune(index, days, time.time())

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
