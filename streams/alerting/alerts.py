"""Joins the parts of alerting, for both runners."""

import time
from collections.abc import Callable, Iterable, Mapping

from moodwire.ports import Queries, Store
from moodwire.streams.alerting.detectors import Detectors
from moodwire.streams.alerting.health import Coverages, Sources
from moodwire.streams.alerting.outbox import Outbox
from moodwire.streams.alerting.policy import Policy
from moodwire.streams.alerting.rules import Rules
from moodwire.streams.alerting.signals import Matched, Signal, Votes
from moodwire.streams.alerting.state import BrandState, State, States
from moodwire.streams.backfill.rematching import Rematching

_TEST_EVERY_S = 1.0
_LEISURE = 10  # a test that was slow is followed by a rest of so many times its length
_LONGEST_REST_S = 20.0
_TALLIES_EVERY_S = 60.0  # until then, a restart counts their hours again from the store


class Alerts:
    """The runner calls `hear` and `advance`, saves the states' changes, and then calls `deliver`.

    So a shift that anyone has seen is in the saved state, and a restart does not raise it again.
    """

    def __init__(
        self, store: Store, queries: Queries, policy: Policy, clock: Callable[[], float] = time.time
    ) -> None:
        self.states, self.coverages, self._clock = States(), Coverages(), clock
        self._outbox = outbox = Outbox(self.states, store, queries, policy, clock)
        self._detectors = Detectors(self.states, store, queries, outbox, policy)
        self._rules, self._sources = Rules(self.states, outbox), Sources(self.states, outbox)
        self.rematching = Rematching(self._detectors, clock)
        self._test_at_s = self._tallies_at_s = 0.0
        self.restore({})

    def restore(self, saved: Mapping[str, State]) -> None:
        """Take over these keys, and no others."""
        self.states.clear()
        self.states.update(saved)
        self.rematching.resume()
        self._detectors.resume(self._clock())
        self._sources.resume(self._clock())
        self._show()

    def hear(self, signals: Iterable[Signal]) -> None:
        now_s = self._clock()
        for signal in signals:
            if isinstance(signal, Votes):
                self._detectors.hear(signal, now_s)
            elif isinstance(signal, Matched):
                self._rules.hear(signal)
            else:
                self._sources.hear(signal, now_s)

    def advance(self, is_last: bool = False) -> bool:
        """Test what has come, if it is time to. True if shifts wait to be stored."""
        if is_last or self._clock() >= self._test_at_s:
            self._rules.advance(self._clock(), is_last)
            self._sources.advance(self._clock())
            started_s = time.monotonic()
            self._detectors.advance(self._clock())
            rest_s = min(_LEISURE * (time.monotonic() - started_s), _LONGEST_REST_S)
            self._test_at_s = self._clock() + max(_TEST_EVERY_S, rest_s)
            self._show()
        return any(state.unstored for state in self.states.of(BrandState).values())

    def deliver(self, patience_s: float = 0, is_last: bool = False) -> bool:
        """Store shifts and tallies, and work on the notices. True if any was done with."""
        if with_tallies := is_last or self._clock() >= self._tallies_at_s:
            self._tallies_at_s = self._clock() + _TALLIES_EVERY_S
        self._detectors.store_changes(with_tallies)
        return self._outbox.send(patience_s)

    def _show(self) -> None:
        self.coverages.show(self.states.of(BrandState), self._clock(), self._detectors.started_s)
