"""Connects again and again, waiting as long as the service asks."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Protocol

import aiohttp

from moodwire import damage
from moodwire.ledger import Ledger
from moodwire.ports import Emit, SourceContext


@dataclass
class Clock:
    now: Callable[[], float] = time.time
    sleep: Callable[[float], Awaitable[None]] = asyncio.sleep


@dataclass
class DroppedError(Exception):
    why: str
    status: int | None = None  # None for a fault of the network
    reset_at_s: float = 0.0  # when a used-up rate limit lifts

    def __str__(self) -> str:
        return self.why


class LiveClient(Protocol):
    name: str

    async def listen(self, session: aiohttp.ClientSession) -> None:
        """One connection, to its end."""

    def wait_s(self, dropped: DroppedError, now_s: float) -> float: ...


def run_client(
    build: Callable[[SourceContext, Emit, Clock], LiveClient], context: SourceContext, emit: Emit
) -> None:
    """Build a client and keep it connected. If its bookmarks are damaged, it starts from now."""
    clock, client = Clock(), None
    with damage.skipping(f"the place in {context.name}'s stream", "it goes on from now"):
        client = build(context, emit, clock)
    client = client or build(replace(context, bookmarks={}), emit, clock)
    asyncio.run(stay_connected(client, context.ledger, clock))


async def stay_connected(service: LiveClient, ledger: Ledger, clock: Clock) -> None:
    """One connection at a time, for ever. Only a refusal that a retry cannot mend gets out."""
    timeout = aiohttp.ClientTimeout(total=None, connect=30)
    headers = {"user-agent": f"moodwire/{version('moodwire')}"}  # X asks for it
    async with aiohttp.ClientSession(timeout=timeout, headers=headers, trust_env=True) as session:
        while True:
            try:
                await service.listen(session)
                dropped = DroppedError("disconnected")
            except DroppedError as error:
                dropped = error
            except TimeoutError:
                dropped = DroppedError("no keep-alive")
            except aiohttp.ClientError as error:
                dropped = DroppedError(f"connection failed ({type(error).__name__})")
            wait_s = service.wait_s(dropped, clock.now())
            next_try = datetime.fromtimestamp(clock.now() + wait_s, UTC)
            ledger.stall(f"{service.name}: {dropped}, next try at {next_try:%H:%M:%S} UTC")
            await clock.sleep(wait_s)


def refusal(status: int, cause: str = "", reset_at_s: float = 0.0) -> DroppedError:
    why = "rate limited" if status == 429 else f"answered {status}"
    return DroppedError(f"{why} ({cause[:80]})" if cause else why, status, reset_at_s)
