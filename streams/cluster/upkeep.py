"""What a worker does at set times: it follows the catalogue, pings the index, and prunes."""

import asyncio
from collections.abc import Callable

from moodwire.clock import CLOCK
from moodwire.ports import ClusterStore
from moodwire.streams import retention
from moodwire.streams.brands.mentions import CurrentBrands
from moodwire.streams.cluster.retrying import Retrying, Server
from moodwire.streams.cluster.runtime.core import Runtime

_CATALOGUE_EVERY_S = 1
_PING_EVERY_S = 5
_PRUNE_EVERY_S = 3600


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
    _repeat(runtime, _PING_EVERY_S, index.ping)  # This keeps an idle worker's readiness true.

    @runtime.task
    async def prune() -> None:
        ask = Retrying(runtime.health, "prune")
        while True:
            await ask(index.forget_expired, CLOCK.now_s())
            if days := runtime.settings.retention_days:
                erasure = await ask(retention.prune, index, days, CLOCK.now_s())
                everywhere = [(partition, erasure) for partition in range(runtime.partitions)]
                await runtime.forward(everywhere, "author")
            await asyncio.sleep(_PRUNE_EVERY_S)
