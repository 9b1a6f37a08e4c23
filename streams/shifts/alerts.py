"""Joins the parts of alerting: detectors, each incident's account, the outbox and rematching."""

import time
from collections.abc import Callable, Mapping

from moodwire.ports import Notify, Queries, Store
from moodwire.records import Sensitivity
from moodwire.streams.shifts.account import account_of
from moodwire.streams.shifts.detectors import Detectors
from moodwire.streams.shifts.outbox import Outbox
from moodwire.streams.shifts.rematching import Rematching
from moodwire.streams.shifts.state import BrandState, States


class Alerts:
    """The runner advances the detectors, saves the states' changes, and only then calls `deliver`.

    So a shift that anyone has seen is in the saved state, and a restart does not raise it again.
    """

    def __init__(
        self,
        store: Store,
        queries: Queries,
        notify: Notify | None,
        sensitivity: Sensitivity,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._store, self.states = store, States()
        self.detectors = Detectors(self.states, sensitivity, clock)
        self.rematching = Rematching(self.states, store, queries, sensitivity, clock)
        self._outbox = Outbox(self.states, store, notify, clock)

    def restore(self, saved: Mapping[str, BrandState]) -> None:
        """Take over these brands, and no others."""
        self.states.clear()
        self.states.update(saved)
        for part in (self.detectors, self.rematching, self._outbox):
            part.resume()

    def deliver(self, patience_s: float = 0) -> bool:
        """Store new shifts, and work on the webhook's queue. True if there is progress to save."""
        progress = False
        for brand, state in self.states.items():
            while state.unstored:
                shift = account_of(state.unstored[0], self._store)
                self._store.save_shift(shift)
                del self.states.touch(brand).unstored[0]
                self._outbox.add(shift)
                progress = True
        while self._outbox.send_next(patience_s):
            progress = True
        return progress
