"""Whether a process is ready, waits for something, or is stuck. Any thread may ask."""

import faulthandler
import logging
import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping

from msgspec import Struct, json

from moodwire import metrics
from moodwire.errors import UnavailableError
from moodwire.ports import KeyValues
from moodwire.records import Coverage

log = logging.getLogger(__name__)

_WAITS = {
    "kafka": "Kafka",
    "search": "the search server",
    "partitions": "its partitions",
    "start": "its model and its windows",
    "source": "a source",
}
_LOOK_EVERY_S = 1.0
_BEAT_EVERY_S = 30
OVERDUE_S = 4 * _BEAT_EVERY_S  # This is longer than a rebalance takes.


class Health:
    def __init__(self, stuck_after_s: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._stuck_after_s, self._clock = stuck_after_s, clock
        self._moved_s: dict[str, float] = {}
        self._waiting: dict[str, set[str]] = {what: set() for what in _WAITS}
        for what in _WAITS:
            self.waits(what, False)

    @property
    def probes(self) -> dict[str, Callable[[], str | None]]:
        """The probes by their paths. Each returns the fault, if there is one."""
        return {"/healthz": self.unhealthy, "/readyz": self.unready}

    def watch(self, agents: Iterable[str]) -> None:
        """From now on these, and no others, must keep moving."""
        self._moved_s = dict.fromkeys(agents, self._clock())

    def moved(self, *agents: str) -> None:
        """Note that these agents made progress, had nothing to do, or tried a server again."""
        for agent in agents:
            if agent in self._moved_s:
                self._moved_s[agent] = self._clock()

    def waits(self, what: str, waiting: bool, who: str = "") -> None:
        (self._waiting[what].add if waiting else self._waiting[what].discard)(who)
        metrics.waiting.labels(what).set(bool(self._waiting[what]))

    def try_server(self, what: str, ask: Callable[[], object]) -> None:
        try:
            ask()
            self.waits(what, False)
        except UnavailableError:
            self.waits(what, True)

    def unhealthy(self) -> str | None:
        """A stall shows at half the limit, so that a probe sees it before the process exits."""
        return self._stalled(self._stuck_after_s / 2)

    def unready(self) -> str | None:
        waits = (f"waiting for {_WAITS[what]}" for what, who in self._waiting.items() if who)
        return self.unhealthy() or next(waits, None)

    def exit_when_stuck(self) -> None:
        """Keep watch from a new thread, since any other might be the one that is stuck."""
        threading.Thread(target=self._guard, name="watchdog", daemon=True).start()

    def _guard(self) -> None:
        while not (reason := self._stalled(self._stuck_after_s)):
            slept_at_s = self._clock()
            time.sleep(_LOOK_EVERY_S)
            if self._clock() - slept_at_s > self._stuck_after_s / 2:  # We were suspended.
                self.watch(self._moved_s)
        log.error("stuck: %s; exiting. If the work is only slow, raise stuck_after_s", reason)
        faulthandler.dump_traceback()
        os._exit(1)

    def _stalled(self, limit_s: float) -> str | None:
        now = self._clock()
        stalled = [agent for agent, at_s in self._moved_s.items() if now - at_s > limit_s]
        return f"no progress on {', '.join(stalled)} for {limit_s:g} s" if stalled else None


class Heartbeat(Struct):
    brand: str
    coverage: Coverage
    time_s: float


class Heartbeats:
    """Takes each brand's coverage from the workers to `serve`, which so knows that they run."""

    def __init__(self, shared: KeyValues) -> None:
        self._shared = shared
        self._sent: dict[str, Heartbeat] = {}

    def send(self, coverages: Mapping[str, Coverage], now_s: float) -> None:
        """Send the coverages that have changed, and any that were last sent a while ago."""
        for brand, coverage in coverages.items():
            last = self._sent.get(brand)
            if not last or last.coverage != coverage or abs(now_s - last.time_s) >= _BEAT_EVERY_S:
                beat = Heartbeat(brand, coverage, now_s)
                self._shared.put(f"heartbeat {brand}", json.encode(beat))
                self._sent[brand] = beat

    def latest(self, brands: Iterable[str]) -> list[Heartbeat]:
        saved = self._shared.get([f"heartbeat {brand}" for brand in brands]).values()
        return [json.decode(value, type=Heartbeat) for value in saved]
