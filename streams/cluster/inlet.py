"""An agent's input: it merges the records that wait, and marks them done once they are."""

import asyncio
import time
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Generic, TypeVar

from faust.types import TP

from moodwire.streams.cluster.turn import Fetched, Turn

T = TypeVar("T")
_GRACE_S = 3.0


class Inlet(Generic[T]):
    """A batch closes at `size` items, or `wait_s` after its first. An error ends the worker.

    A `stateless` agent's batch may be dropped half done. The next owner does it again.
    """

    def __init__(
        self,
        unpack: Callable[[Fetched], Iterable[T]],
        process: Callable[[list[T]], Awaitable[None]],
        size: int,
        wait_s: float,
        stateless: bool = False,
    ) -> None:
        self._unpack, self._process = unpack, process
        self._size, self._wait_s, self._stateless = size, wait_s, stateless
        self._turn = Turn()
        self._items: list[T] = []
        self._ends: dict[TP, int] = {}
        self._started, self._filled, self._closes_at = asyncio.Event(), asyncio.Event(), 0.0
        self._batch: asyncio.Task[None] | None = None

    @property
    def full(self) -> bool:
        """While it is, this topic alone is not fetched, which bounds the memory."""
        return len(self._items) >= self._size

    async def run(self, stream: AsyncIterable[tuple[Turn, list[Fetched]]]) -> None:
        tasks = [asyncio.create_task(self._collect(stream)), asyncio.create_task(self._work())]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            for task in tasks:
                task.cancel()

    async def settle(self) -> None:
        """Once the turn has ended. A search server that is away must not hold up the group."""
        self._take()
        if batch := self._batch:
            await asyncio.wait([batch], timeout=_GRACE_S if self._stateless else None)
            batch.cancel()

    async def _collect(self, stream: AsyncIterable[tuple[Turn, list[Fetched]]]) -> None:
        async for turn, fetches in stream:
            for fetched in fetches if turn.open else ():
                turn.admit(fetched)
                self._items += self._unpack(fetched)
                self._turn, self._ends[fetched.tp] = turn, fetched.end
                if not self._started.is_set():
                    self._started.set()
                    self._closes_at = time.monotonic() + self._wait_s
            if self.full:
                self._filled.set()

    async def _work(self) -> None:
        while True:
            await self._started.wait()
            with suppress(TimeoutError):
                async with asyncio.timeout(self._closes_at - time.monotonic()):
                    await self._filled.wait()
            self._batch = batch = asyncio.create_task(self._finish(self._turn, *self._take()))
            await asyncio.wait([batch])
            if not batch.cancelled():
                batch.result()

    def _take(self) -> tuple[list[T], dict[TP, int]]:
        taken, self._items, self._ends = (self._items, self._ends), [], {}
        self._started.clear()
        self._filled.clear()
        return taken

    async def _finish(self, turn: Turn, items: list[T], ends: dict[TP, int]) -> None:
        if items:
            await self._process(items)
        turn.done |= ends
