"""Whether a worker is ready, waits for a server, or is stuck. Any thread may ask."""

import time
from collections.abc import Callable, Iterable

from moodwire import metrics

_WAITS = {"kafka": "Kafka", "search": "the search server", "partitions": "its partitions"}


class Health:
    def __init__(self, stuck_after_s: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._stuck_after_s, self._clock = stuck_after_s, clock
        self._moved_s: dict[str, float] = {}
        self._waiting: dict[str, set[str]] = {what: set() for what in _WAITS}
        for what in _WAITS:
            self.waits(what, what == "partitions")

    def watch(self, agents: Iterable[str]) -> None:
        self._moved_s = dict.fromkeys(agents, self._clock())

    def moved(self, *agents: str) -> None:
        """They made progress, had nothing to do, or tried a server again."""
        for agent in agents:
            if agent in self._moved_s:
                self._moved_s[agent] = self._clock()

    def waits(self, what: str, waiting: bool, who: str = "") -> None:
        (self._waiting[what].add if waiting else self._waiting[what].discard)(who)
        metrics.waiting.labels(what).set(bool(self._waiting[what]))

    def unhealthy(self) -> str | None:
        """Told at half the limit, so that a probe can see it before the worker exits."""
        return self._stalled(self._stuck_after_s / 2)

    def stuck(self) -> str | None:
        return self._stalled(self._stuck_after_s)

    def unready(self) -> str | None:
        waits = (f"waiting for {_WAITS[what]}" for what, who in self._waiting.items() if who)
        return self.unhealthy() or next(waits, None)

    def _stalled(self, limit_s: float) -> str | None:
        now = self._clock()
        stalled = [agent for agent, at_s in self._moved_s.items() if now - at_s > limit_s]
        return f"no progress on {', '.join(stalled)} for {limit_s:g} s" if stalled else None
