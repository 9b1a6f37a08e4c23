"""Keeps a live client connected, and waits between tries as long as its service asks."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Coroutine
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from moodwire import damage
from moodwire.clock import CLOCK, Clock
from moodwire.connectors.columns.dates import Dates
from moodwire.connectors.columns.events import Events
from moodwire.connectors.services.recognise import Shapes
from moodwire.connectors.services.web import DroppedError, Sleep, Transport, open_session
from moodwire.ports import Emit, SourceContext

Job = Coroutine[Any, Any, None]


class LiveClient(ABC):
    """A service's client. It says how to use one connection, and how long to wait for the next."""

    name: str

    def __init__(self, context: SourceContext, emit: Emit, transport: Transport) -> None:
        self._brands, self._ledger, self._emit = context.brands, context.ledger, emit
        self._session, self._clock, self._sleep = transport
        self._shapes, self._events = Shapes(), Events(context.ledger, Dates())

    @classmethod
    def run(cls, context: SourceContext, emit: Emit) -> None:
        asyncio.run(cls.work(context, emit, CLOCK, asyncio.sleep))

    @classmethod
    async def work(cls, context: SourceContext, emit: Emit, clock: Clock, sleep: Sleep) -> None:
        """Make a client and keep it connected. If its bookmarks are damaged, it starts from now."""
        async with open_session() as session:
            client, transport = None, Transport(session, clock, sleep)
            with damage.skipping(f"the place in {cls.name}'s stream", "it goes on from now"):
                client = cls(context, emit, transport)
            client = client or cls(replace(context, bookmarks={}), emit, transport)
            tasks = list(map(asyncio.create_task, [client.stay_connected(), *client.beside()]))
            try:
                await asyncio.gather(*tasks)
            finally:  # The others would otherwise report the closed session as a fault.
                for task in tasks:
                    task.cancel()

    def beside(self) -> list[Job]:
        """What runs beside the stream, such as its history. An error there stops the source."""
        return []

    async def stay_connected(self) -> None:
        """Connect again and again. Only a refusal that no retry can mend is raised."""
        while True:
            try:
                await self.listen()
                dropped = DroppedError("disconnected")
            except DroppedError as error:
                dropped = error
            await self._sleep(self.stall(dropped))

    def stall(self, dropped: DroppedError) -> float:
        """Say why no posts come, and return how long to wait for the next try."""
        wait_s = max(self.wait_s(dropped), dropped.retry_after_s)
        next_try = datetime.fromtimestamp(self._clock.now_s() + wait_s, UTC)
        self._ledger.stall(f"{self.name}: {dropped}, next try at {next_try:%H:%M:%S} UTC")
        return wait_s

    @abstractmethod
    async def listen(self) -> None:
        """Open one connection, and emit its events until it ends."""

    @abstractmethod
    def wait_s(self, dropped: DroppedError) -> float:
        """How long to wait before connecting again, unless the service asks for longer."""
