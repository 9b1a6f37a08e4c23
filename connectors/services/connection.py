"""Keeps a live client connected, and waits between tries as long as its service asks."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import UTC, datetime

import aiohttp

from moodwire import damage
from moodwire.clock import CLOCK, Clock
from moodwire.connectors.columns.dates import Dates
from moodwire.connectors.services.recognise import Events, Shapes
from moodwire.connectors.services.web import DroppedError, open_session
from moodwire.ports import Emit, SourceContext

Sleep = Callable[[float], Awaitable[None]]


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
        asyncio.run(client.work(asyncio.sleep))

    async def work(self, sleep: Sleep) -> None:
        async with open_session() as session:
            await asyncio.gather(self.stay_connected(sleep), *self.beside(session, sleep))

    def beside(self, session: aiohttp.ClientSession, sleep: Sleep) -> list[Awaitable[None]]:
        """What runs beside the stream, such as its history. An error there stops the source."""
        return []

    async def stay_connected(self, sleep: Sleep) -> None:
        """Connect again and again. Only a refusal that no retry can mend is raised."""
        async with open_session() as session:
            while True:
                try:
                    await self.listen(session)
                    dropped = DroppedError("disconnected")
                except DroppedError as error:
                    dropped = error
                await sleep(self.stall(dropped))

    def stall(self, dropped: DroppedError) -> float:
        """Say why no posts come, and return how long to wait for the next try."""
        wait_s = max(self.wait_s(dropped), dropped.retry_after_s)
        next_try = datetime.fromtimestamp(self._clock.now_s() + wait_s, UTC)
        self._ledger.stall(f"{self.name}: {dropped}, next try at {next_try:%H:%M:%S} UTC")
        return wait_s

    @abstractmethod
    async def listen(self, session: aiohttp.ClientSession) -> None:
        """Open one connection, and emit its events until it ends."""

    @abstractmethod
    def wait_s(self, dropped: DroppedError) -> float:
        """How long to wait before connecting again, unless the service asks for longer."""
