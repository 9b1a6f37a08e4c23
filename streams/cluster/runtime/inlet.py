"""An agent's input: it merges the records that wait, and marks them done once they are."""

import asyncio
import time
from collections.abc import AsyncIterable, AsyncIterator, Callable, Coroutine, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from faust.types import TP

T = TypeVar("T")


class Fetched(NamedTuple):
    """All of a partition from `start` to before `end`. Transactions leave offsets unused."""

    tp: TP
    start: int
    end: int
    records: list[Any]  # aiokafka's ConsumerRecord


@dataclass(eq=False)
class Assignment:
    """What a worker has read, done and committed between two rebalances.

    It opens once the tables are recovered and the sources are rewound.
    """

    open: bool = False
    expected: dict[TP, int] | None = None  # where each source's next records must start
    done: dict[TP, int] = field(default_factory=dict)
    committed: dict[TP, int] = field(default_factory=dict)

    def start_at(self, offsets: dict[TP, int]) -> None:
        self.expected, self.done, self.committed = dict(offsets), dict(offsets), dict(offsets)

    def admit(self, fetched: Fetched) -> None:
        """Refuse a gap in the offsets, since going on would commit records that nobody saw."""
        assert self.expected is not None
        tp, expected = fetched.tp, self.expected[fetched.tp]
        if fetched.start > expected:
            raise RuntimeError(
                f"{tp.topic} partition {tp.partition} jumped from offset {expected} to "
                f"{fetched.start}; a restart reads the rest again, unless it has expired"
            )
        self.expected[tp] = fetched.end

    def uncommitted(self) -> dict[TP, int]:
        return {tp: offset for tp, offset in self.done.items() if offset != self.committed[tp]}

    def describe(self, ends: Mapping[TP, int]) -> str:
        """Say for the log whether records are waiting in an agent, or have not reached it."""
        received = self.expected or {}
        return "; ".join(
            f"{tp.topic} partition {tp.partition} has {end} records, of which its agent has "
            f"received {received[tp]} and finished {self.done[tp]}"
            for tp, end in sorted(ends.items())
            if self.done[tp] < end
        )


Stream = AsyncIterable[tuple[Assignment, list[Fetched]]]
_GRACE_S = 3.0


class _InProgress(NamedTuple):
    """The batch that the agent is working on."""

    assignment: Assignment
    ends: dict[TP, int]
    finished: asyncio.Future[None]


class Inlet(AsyncIterator[list[T]]):
    """Asking for the next batch marks the last one done. Nothing else does.

    A batch closes at `size` items, or `wait_s` after its first.
    A `stateless` agent's batch may be dropped half done. The next owner does it again.
    """

    _agent: asyncio.Task[None]

    def __init__(
        self,
        unpack: Callable[[Fetched], Iterable[T]],
        size: int,
        wait_s: float,
        stateless: bool = False,
    ) -> None:
        self._unpack, self._size, self._wait_s, self._stateless = unpack, size, wait_s, stateless
        self._assignment = Assignment()
        self._items: list[T] = []
        self._ends: dict[TP, int] = {}
        self._started, self._filled, self._closes_at = asyncio.Event(), asyncio.Event(), 0.0
        self._batch: _InProgress | None = None
        self._stopped = False

    @property
    def full(self) -> bool:
        """A full inlet's topic is not fetched, which bounds the memory. Other topics go on."""
        return len(self._items) >= self._size

    async def __anext__(self) -> list[T]:
        self._mark_done()
        while not self._stopped:
            await self._started.wait()
            with suppress(TimeoutError):
                async with asyncio.timeout(self._closes_at - time.monotonic()):
                    await self._filled.wait()
            items, ends = self._take()
            finished = asyncio.get_running_loop().create_future()
            self._batch = _InProgress(self._assignment, ends, finished)
            if items:
                return items
            self._mark_done()
        raise StopAsyncIteration

    async def feed(self, agent: Callable[[], Coroutine[Any, Any, None]], stream: Stream) -> None:
        """Collect batches from Faust's stream while `agent` loops over them, until either fails."""
        collector = asyncio.create_task(self._collect(stream))
        try:
            while not collector.done():
                self._batch, self._agent = None, asyncio.create_task(agent())
                await asyncio.wait([collector, self._agent], return_when=asyncio.FIRST_COMPLETED)
                if self._agent.done():
                    self._check_dropped()
            collector.result()
        finally:
            self._stopped = True
            collector.cancel()
            if not self._batch:  # An agent that has a batch is left to finish it.
                self._agent.cancel()

    async def settle(self) -> None:
        """Wait for the batch in progress at a rebalance, but only briefly if it is stateless."""
        self._take()
        if batch := self._batch:
            await asyncio.wait(
                [batch.finished, self._agent],
                timeout=_GRACE_S if self._stateless else None,
                return_when=asyncio.FIRST_COMPLETED,
            )
            if self._batch is batch:
                self._batch = None
                self._agent.cancel()

    def _check_dropped(self) -> None:
        """Only `settle` may end the agent, or the next batch would commit the unfinished one."""
        if not self._agent.cancelled():
            self._agent.result()
        elif self._agent.cancelling():
            return
        raise RuntimeError("an agent left its loop; its last batch is not committed")

    async def _collect(self, stream: Stream) -> None:
        async for assignment, fetches in stream:
            for fetched in fetches if assignment.open else ():
                assignment.admit(fetched)
                self._items += self._unpack(fetched)
                self._assignment, self._ends[fetched.tp] = assignment, fetched.end
                if not self._started.is_set():
                    self._started.set()
                    self._closes_at = time.monotonic() + self._wait_s
            if self.full:
                self._filled.set()

    def _take(self) -> tuple[list[T], dict[TP, int]]:
        taken, self._items, self._ends = (self._items, self._ends), [], {}
        self._started.clear()
        self._filled.clear()
        return taken

    def _mark_done(self) -> None:
        batch, self._batch = self._batch, None
        if batch:
            batch.assignment.done |= batch.ends
            batch.finished.set_result(None)
