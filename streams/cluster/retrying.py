"""Calls a server, off the event loop, for as long as it takes."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, ParamSpec, TypeVar

import tenacity

from moodwire import metrics
from moodwire.errors import UnavailableError
from moodwire.streams.health import Health

log = logging.getLogger(__name__)

T = TypeVar("T")
P = ParamSpec("P")
Server = Literal["search", "kafka"]
_FIRST_RETRY_S, _LONGEST_RETRY_S = 0.25, 5.0


@dataclass
class Retrying:
    """Each try counts as the agent's progress, so that waiting is not taken for being stuck."""

    health: Health
    agent: str
    server: Server = "search"

    async def __call__(self, call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        retry = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(UnavailableError),
            wait=tenacity.wait_exponential(_FIRST_RETRY_S, max=_LONGEST_RETRY_S),
            before=lambda _: self.health.moved(self.agent),
            before_sleep=self._report,
        )
        try:
            return await retry(asyncio.to_thread, call, *args, **kwargs)
        finally:
            self.health.waits(self.server, False, self.agent)

    def _report(self, state: tenacity.RetryCallState) -> None:
        assert state.outcome
        metrics.index_retries.inc(self.server == "search")
        self.health.waits(self.server, True, self.agent)
        log.warning("%s; trying again in %g s", state.outcome.exception(), state.upcoming_sleep)
