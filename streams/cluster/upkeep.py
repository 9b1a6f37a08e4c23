"""What a labeler does for the index between batches: it checks that it answers, and prunes it."""

import asyncio
import time

from moodwire.ports import Index
from moodwire.streams.cluster.retrying import Retrying
from moodwire.streams.cluster.runtime import Runtime

_PING_EVERY_S = 5
_PRUNE_EVERY_S = 3600


def add_upkeep(runtime: Runtime, index: Index) -> None:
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
            await ask(index.forget_strangers, time.time())
            if days := runtime.settings.retention_days:
                await ask(index.prune, time.time() - days * 86_400)
            await asyncio.sleep(_PRUNE_EVERY_S)
