"""Further processes that label whole batches of a backlog, on the cores that this one leaves idle.

Each is a new interpreter that imports nothing of the caller's, so a script needs no main guard and
a program with threads is never forked. It ends when its socket closes, and so with its parent. The
batches travel by socket because a pipe would take the GIL again for every 64 kB.
"""

import functools
import gc
import logging
import os
import pickle
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from msgspec import msgpack

from moodwire.records import InContext, Result
from moodwire.streams.brands.mentions import Brands

log = logging.getLogger(__name__)

BACKLOG = 40_000  # posts. Fewer would be labelled before a helper had started.
_OWN_CORES = 2  # for this process's Python and its network
_MOST_HELPERS = 4  # More would only wait for the steps that need order.
_LARGE_BATCH, _IDLE_S = 512, 30.0
_QUEUED = 2  # batches for each helper, so that it has its next one at hand

Label = Callable[[Sequence[InContext], Brands], tuple[object, list[Result]]]
Answer = Callable[[], list[Result]]  # It raises `ConnectionError` if the helper has ended.
_decode_request = msgpack.Decoder(tuple[bytes, list[InContext]]).decode
_decode_results = msgpack.Decoder(list[Result]).decode


class Helpers:
    """They start once a backlog shows, and stop when it is over. `load` must be picklable."""

    def __init__(self, load: Callable[[], Label], cores: int | None) -> None:
        self._load, self._cores = load, cores
        self._running: list[_Helper] = []
        self._backlog, self._busy_at_s = 0, 0.0

    @property
    def room(self) -> int:
        """How many batches they can hold."""
        return _QUEUED * len(self._running)

    def expect(self, posts: int) -> None:
        before, self._busy_at_s = self._backlog, time.monotonic()
        self._backlog += posts
        # Where Python is embedded, as in uWSGI, the executable is the host program.
        can_start = os.name == "posix" and Path(sys.executable or "").name.startswith("python")
        if can_start and before < BACKLOG <= self._backlog:
            count = min((self._cores or usable_cores()) - _OWN_CORES, _MOST_HELPERS)
            try:
                self._running.extend(_Helper(self._load) for _ in range(count))
            except OSError as error:
                log.warning("cannot start a process for another core: %s", error)

    def offer(self, items: Sequence[InContext], brands: Brands) -> Answer | None:
        """Hand the batch to a helper that has room, and return what waits for its results."""
        if len(items) < _LARGE_BATCH:
            if time.monotonic() - self._busy_at_s > _IDLE_S and self._backlog:
                self.stop()
            return None
        self.expect(len(items))
        helper = min(self._running, key=lambda helper: helper.unanswered, default=None)
        if not helper or helper.unanswered >= _QUEUED:
            return None
        answer = helper.ask(msgpack.encode((pickle.dumps(brands), items)))
        return lambda: _decode_results(answer.result())

    def stop(self) -> None:
        while self._running:
            self._running.pop().stop()
        self._backlog = 0


def usable_cores() -> int:
    """Those that this process may use, within a container's limit."""
    import joblib  # It is slow to import, and only a backlog needs it.

    return int(joblib.cpu_count())


class _Helper:
    def __init__(self, load: Callable[[], Label]) -> None:
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(None)  # whatever default the program has set
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # The parent meets the same error, and tells it.
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"},
                start_new_session=True,  # Ctrl-C is for the parent, which may still need answers.
            )
        self._sending, self._receiving = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._answers: list[Future[bytes]] = []
        self._started = self.ask(pickle.dumps(load))

    @property
    def unanswered(self) -> int:
        """One that is still starting, or that has failed, counts as full."""
        waiting = [answer for answer in self._answers if not answer.done() or answer.exception()]
        self._answers = waiting
        is_sound = self._started not in waiting and not any(answer.done() for answer in waiting)
        return len(waiting) if is_sound else _QUEUED

    def ask(self, request: bytes) -> Future[bytes]:
        self._sending.submit(_send, self._socket, request)
        self._answers.append(answer := self._receiving.submit(_receive, self._socket))
        return answer

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._sending.shutdown()
        self._receiving.shutdown()
        self._socket.close()


def _send(to: socket.socket, message: bytes) -> None:
    to.sendall(len(message).to_bytes(8) + message)


def _receive(source: socket.socket) -> bytes:
    def exactly(size: int) -> bytes:
        found = b""
        while len(found) < size:
            if not (more := source.recv(size - len(found), socket.MSG_WAITALL)):
                raise ConnectionResetError("the other process has ended")
            found += more
        return found

    return exactly(int.from_bytes(exactly(8)))


def _serve(parent: socket.socket) -> None:
    label: Label = pickle.loads(_receive(parent))()
    brands_of = functools.lru_cache(1)(pickle.loads)
    _send(parent, b"")
    while True:
        brands, items = _decode_request(_receive(parent))
        _send(parent, msgpack.encode(label(items, brands_of(brands))[1]))


if __name__ == "__main__":
    gc.set_threshold(100_000)  # as the command does
    _serve(socket.socket(fileno=sys.stdin.fileno()))
