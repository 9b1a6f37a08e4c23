"""What a worker does between batches: it follows the catalogue, and tends the index."""

import asyncio
import time

from moodwire.ports import ClusterStore
from moodwire.streams import retention
from moodwire.streams.brands import CurrentBrands
from moodwire.streams.cluster.retrying import Retrying
from moodwire.streams.cluster.runtime import Runtime

_CATALOGUE_EVERY_S = 1
_PING_EVERY_S = 5
_PRUNE_EVERY_S = 3600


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
