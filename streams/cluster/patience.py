"""Calls the search server, off the event loop, for as long as it takes."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import ParamSpec, TypeVar

from moodwire import metrics
from moodwire.errors import UnavailableError
from moodwire.streams.cluster.health import Health

log = logging.getLogger(__name__)

T = TypeVar("T")
P = ParamSpec("P")
_LONGEST_RETRY_S = 5.0


@dataclass
class Patience:
    """For one agent. Each try counts as its progress, so waiting is not taken for being stuck."""

    health: Health
    agent: str

    async def __call__(self, call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        wait_s = 0.25
        try:
            while True:
                self.health.moved(self.agent)
                try:
                    return await asyncio.to_thread(call, *args, **kwargs)
                except UnavailableError as error:
                    metrics.index_retries.inc()
                    self.health.waits("search", True, self.agent)
                    log.warning("%s; trying again in %g s", error, wait_s)
                await asyncio.sleep(wait_s)
                wait_s = min(2 * wait_s, _LONGEST_RETRY_S)
        finally:
            self.health.waits("search", False, self.agent)
