"""Keeps a live client connected, and waits between tries as long as its service asks."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version

import aiohttp

from moodwire import damage
from moodwire.connectors.columns.dates import Dates
from moodwire.connectors.services.recognise import Events, Shapes
from moodwire.ledger import Ledger
from moodwire.ports import Emit, SourceContext


@dataclass
class Clock:
    now: Callable[[], float] = time.time
    sleep: Callable[[float], Awaitable[None]] = asyncio.sleep


@dataclass
class DroppedError(Exception):
    """A connection ended or was refused, and may be tried again."""

    why: str
    status: int | None = None  # None for a fault of the network
    reset_at_s: float = 0.0  # when a used-up rate limit lifts

    def __str__(self) -> str:
        return self.why


class LiveClient(ABC):
    """A network's client. It says how to use one connection, and how long to wait for the next."""

    name: str

    def __init__(self, context: SourceContext, emit: Emit, clock: Clock) -> None:
        self._brands, self._ledger, self._emit = context.brands, context.ledger, emit
        self._now = clock.now
        self._shapes, self._events = Shapes(), Events(context.ledger, Dates())

    @classmethod
    def run(cls, context: SourceContext, emit: Emit) -> None:
        """Make a client and keep it connected. If its bookmarks are damaged, it starts from now."""
        clock, client = Clock(), None
        with damage.skipping(f"the place in {cls.name}'s stream", "it goes on from now"):
            client = cls(context, emit, clock)
        client = client or cls(replace(context, bookmarks={}), emit, clock)
        asyncio.run(stay_connected(client, context.ledger, clock))

    @abstractmethod
    async def listen(self, session: aiohttp.ClientSession) -> None:
        """Open one connection, and emit its events until it ends."""

    @abstractmethod
    def wait_s(self, dropped: DroppedError, now_s: float) -> float:
        """How long to wait before connecting again."""


async def stay_connected(client: LiveClient, ledger: Ledger, clock: Clock) -> None:
    """Connect again and again. Only a refusal that no retry can mend is raised."""
    timeout = aiohttp.ClientTimeout(total=None, connect=30)
    headers = {"user-agent": f"moodwire/{version('moodwire')}"}  # X asks for it
    async with aiohttp.ClientSession(timeout=timeout, headers=headers, trust_env=True) as session:
        while True:
            try:
                await client.listen(session)
                dropped = DroppedError("disconnected")
            except DroppedError as error:
                dropped = error
            except TimeoutError:
                dropped = DroppedError("no keep-alive")
            except aiohttp.ClientError as error:
                dropped = DroppedError(f"connection failed ({type(error).__name__})")
            wait_s = client.wait_s(dropped, clock.now())
            next_try = datetime.fromtimestamp(clock.now() + wait_s, UTC)
            ledger.stall(f"{client.name}: {dropped}, next try at {next_try:%H:%M:%S} UTC")
            await clock.sleep(wait_s)


def refusal(status: int, cause: str = "", reset_at_s: float = 0.0) -> DroppedError:
    why = "rate limited" if status == 429 else f"answered {status}"
    return DroppedError(f"{why} ({cause[:80]})" if cause else why, status, reset_at_s)
