"""Sends each brand's notices to the webhook, in order, until it takes them."""

import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait

from moodwire import metrics
from moodwire.errors import MoodwireError, UnavailableError
from moodwire.ports import Notify, Store
from moodwire.records import Shift
from moodwire.streams.shifts.state import States

log = logging.getLogger(__name__)

_LONGEST_RETRY_S = 300
_MOST_UNSENT = 100


class Outbox:
    """The queues are part of the saved state, so they outlast a restart."""

    def __init__(
        self, states: States, store: Store, notify: Notify | None, clock: Callable[[], float]
    ) -> None:
        self._states, self._store, self._notify, self._clock = states, store, notify, clock
        self._courier = ThreadPoolExecutor(1, "webhook")
        self._sending: tuple[str, Future[None]] | None = None
        self._retry_at_s, self._failures = 0.0, 0

    def resume(self) -> None:
        """After the states were restored."""
        if self._sending and self._sending[0] not in self._states:
            self._sending = None

    def add(self, shift: Shift) -> None:
        if self._notify and shift.live and not shift.demo:
            unsent = self._states.touch(shift.brand).unsent
            unsent.append(("ended" if shift.ended_at else "detected", shift.id))
            if len(unsent) > _MOST_UNSENT:
                del unsent[1]  # the first may be on its way
                _drop(f"a notice has {_MOST_UNSENT} later ones waiting behind it")

    def send_next(self, patience_s: float) -> bool:
        """One notice at a time, in the background. True when one is done with."""
        if not self._sending:
            brand = next((brand for brand, state in self._states.items() if state.unsent), None)
            if not (brand and self._notify) or self._clock() < self._retry_at_s:
                return False
            event, id = self._states[brand].unsent[0]
            if not (shift := self._store.load_shift(id)):  # pruned while it waited
                return self._done_with_first(brand)
            self._sending = brand, self._courier.submit(self._notify, event, shift)
        brand, delivery = self._sending
        if not wait([delivery], patience_s).done:
            return False
        self._sending = None
        try:
            delivery.result()
        except UnavailableError as error:
            self._failures += 1
            wait_s = max(min(2**self._failures, _LONGEST_RETRY_S), error.retry_after_s)
            self._retry_at_s = self._clock() + wait_s
            metrics.webhook_failures.inc()
            log.warning("%s; trying again in %g s", error, wait_s)
            return False
        except MoodwireError as error:
            metrics.webhook_failures.inc()
            _drop(error)
        self._failures = 0
        return self._done_with_first(brand)

    def _done_with_first(self, brand: str) -> bool:
        del self._states.touch(brand).unsent[:1]
        return True


def _drop(cause: object) -> None:
    metrics.webhook_dropped.inc()
    log.warning("%s; that notice is dropped, and its shift is in the store", cause)
