"""What a labeler does for the index between batches: it checks that it answers, and prunes it."""

import asyncio
import time

from moodwire.ports import Index
from moodwire.streams.cluster.patience import Patience
from moodwire.streams.cluster.plumbing import Plumbing

_PING_EVERY_S = 5
_PRUNE_EVERY_S = 3600


def add_upkeep(pipes: Plumbing, index: Index) -> None:
    async def ping(_: object) -> None:
        """So that an idle worker's readiness is true too."""
        while True:
            await Patience(pipes.health, "ping")(index.ping)
            await asyncio.sleep(_PING_EVERY_S)

    async def prune(_: object) -> None:
        ask = Patience(pipes.health, "prune")
        while True:
            await ask(index.forget_strangers, time.time())
            if days := pipes.settings.retention_days:
                await ask(index.prune, time.time() - days * 86_400)
            await asyncio.sleep(_PRUNE_EVERY_S)

    pipes.app.task(ping)
    pipes.app.task(prune)
