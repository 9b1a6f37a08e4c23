"""Keeps a live client connected, and waits between tries as long as its service asks."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version

import aiohttp

from moodwire import damage
from moodwire.clock import CLOCK, Clock
from moodwire.connectors.columns.dates import Dates
from moodwire.connectors.services.recognise import Events, Shapes
from moodwire.ports import Emit, SourceContext

Sleep = Callable[[float], Awaitable[None]]

_TIMEOUT = aiohttp.ClientTimeout(total=None, connect=30)
_HEADERS = {"user-agent": f"moodwire/{version('moodwire')}"}  # X asks for it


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
        self._clock = clock
        self._shapes, self._events = Shapes(), Events(context.ledger, Dates())

    @classmethod
    def run(cls, context: SourceContext, emit: Emit) -> None:
        """Make a client and keep it connected. If its bookmarks are damaged, it starts from now."""
        client = None
        with damage.skipping(f"the place in {cls.name}'s stream", "it goes on from now"):
            client = cls(context, emit, CLOCK)
        client = client or cls(replace(context, bookmarks={}), emit, CLOCK)
        asyncio.run(client.stay_connected(asyncio.sleep))

    async def stay_connected(self, sleep: Sleep) -> None:
        """Connect again and again. Only a refusal that no retry can mend is raised."""
        async with open_session() as session:
            while True:
                try:
                    await self.listen(session)
                    dropped = DroppedError("disconnected")
                except DroppedError as error:
                    dropped = error
                except TimeoutError:
                    dropped = DroppedError("no keep-alive")
                except aiohttp.ClientError as error:
                    dropped = DroppedError(f"connection failed ({type(error).__name__})")
                wait_s = self.wait_s(dropped)
                next_try = datetime.fromtimestamp(self._clock.now_s() + wait_s, UTC)
                self._ledger.stall(f"{self.name}: {dropped}, next try at {next_try:%H:%M:%S} UTC")
                await sleep(wait_s)

    @abstractmethod
    async def listen(self, session: aiohttp.ClientSession) -> None:
        """Open one connection, and emit its events until it ends."""

    @abstractmethod
    def wait_s(self, dropped: DroppedError) -> float:
        """How long to wait before connecting again."""


def open_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(timeout=_TIMEOUT, headers=_HEADERS, trust_env=True)


def refusal(status: int, cause: str = "", reset_at_s: float = 0.0) -> DroppedError:
    why = "rate limited" if status == 429 else f"answered {status}"
    return DroppedError(f"{why} ({cause[:80]})" if cause else why, status, reset_at_s)
