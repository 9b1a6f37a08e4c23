"""Every brand's detector, and the way of its shifts to the store and to the webhook."""

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Literal

import msgspec
from msgspec import Struct, field

from moodwire import metrics
from moodwire.errors import MoodwireError, UnavailableError, check_format
from moodwire.ports import Archive, Notify
from moodwire.records import Sensitivity, Shift
from moodwire.streams.shifts.detector import Detector
from moodwire.streams.shifts.explain import explain
from moodwire.streams.shifts.votes import Voice

log = logging.getLogger(__name__)

FORMAT = 1
_LONGEST_RETRY_S = 300
_MOST_UNSENT = 100


class BrandState(Struct):
    detector: Detector
    unstored: list[Shift] = field(default_factory=list)
    unsent: list[tuple[Literal["detected", "ended"], str]] = field(default_factory=list)
    heard_to: int = -1  # the last record that `hear_once` has had

    def encode(self) -> bytes:
        return bytes([FORMAT]) + msgspec.msgpack.encode(self)

    @classmethod
    def decode(cls, value: bytes) -> "BrandState":
        check_format("a saved detector", value[0], FORMAT)
        return msgspec.msgpack.decode(value[1:], type=cls)


class Alerts:
    """The runner calls `hear` and `advance`, saves `take_changes`, and only then calls `deliver`.

    So a shift that anyone has seen is in the saved state, and a restart does not raise it again.
    """

    def __init__(
        self,
        archive: Archive,
        notify: Notify | None,
        sensitivity: Sensitivity,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._archive, self._notify, self._clock = archive, notify, clock
        self._sensitivity: Sensitivity = sensitivity
        self._states: dict[str, BrandState] = {}
        self._heard_s: dict[str, float] = {}
        self._changed: set[str] = set()
        self._courier = ThreadPoolExecutor(1, "webhook")
        self._sending: tuple[str, Future[None]] | None = None
        self._retry_at_s, self._failures = 0.0, 0

    def restore(self, states: dict[str, BrandState]) -> None:
        """Take over these brands, and no others. Time spent stopped is not silence."""
        now = self._clock()
        self._states, self._changed = states, set()
        self._heard_s = {brand: self._heard_s.get(brand, now) for brand in states}
        if self._sending and self._sending[0] not in states:
            self._sending = None
        metrics.shift_open.clear()
        for brand, state in states.items():
            for moment in state.detector.waiting.values():
                moment.touched_s = now
            self._show(brand)

    def hear(self, voices: Iterable[Voice]) -> None:
        now = self._clock()
        for voice in voices:
            if voice.brand not in self._states:
                self._states[voice.brand] = BrandState(Detector.of(voice.brand))
                self._show(voice.brand)
            self._states[voice.brand].detector.hear(voice, now)
            self._heard_s[voice.brand] = now
            self._changed.add(voice.brand)

    def hear_once(self, numbered: Sequence[tuple[int, Voice]]) -> None:
        """Each voice has its record's number. A restart repeats records that the state has had."""
        heard_to = {brand: state.heard_to for brand, state in self._states.items()}
        new = [(n, voice) for n, voice in numbered if n > heard_to.get(voice.brand, -1)]
        self.hear(sorted((voice for _, voice in new), key=lambda voice: voice.time_s))
        for number, voice in new:
            self._states[voice.brand].heard_to = number

    def advance(self, hold_s: float) -> bool:
        """Judge what late tweets have had `hold_s` to join. True if shifts await `deliver`."""
        now = self._clock()
        for brand, state in self._states.items():
            waiting = len(state.detector.waiting)
            shifts = list(state.detector.advance(now - hold_s, self._sensitivity))
            shifts += state.detector.fall_silent(now - self._heard_s[brand])
            if shifts or waiting != len(state.detector.waiting):
                self._changed.add(brand)
            if shifts:
                state.unstored += shifts
                self._show(brand)
        return any(state.unstored for state in self._states.values())

    def take_changes(self) -> dict[str, BrandState]:
        changed, self._changed = self._changed, set()
        return {brand: self._states[brand] for brand in changed}

    def deliver(self, patience_s: float = 0) -> bool:
        """Store new shifts, and work on the webhook's queue. True if there is progress to save."""
        progress = False
        for brand, state in self._states.items():
            while state.unstored:
                shift = explain(state.unstored[0], self._archive)
                self._archive.save_shift(shift)
                del state.unstored[0]
                if shift.live and self._notify:
                    state.unsent.append(("ended" if shift.ended_at else "detected", shift.id))
                    if len(state.unsent) > _MOST_UNSENT:
                        del state.unsent[1]  # the first may be on its way
                        _drop(f"a notice has {_MOST_UNSENT} later ones waiting behind it")
                self._changed.add(brand)
                progress = True
        while self._send_next(patience_s):
            progress = True
        return progress

    def _send_next(self, patience_s: float) -> bool:
        """One notice at a time and in order, in the background. True when one is done with."""
        if not self._sending:
            brand = next((brand for brand, state in self._states.items() if state.unsent), None)
            if not (brand and self._notify) or self._clock() < self._retry_at_s:
                return False
            event, id = self._states[brand].unsent[0]
            if not (shift := self._archive.load_shift(id)):  # pruned while it waited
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
        del self._states[brand].unsent[:1]
        self._changed.add(brand)
        return True

    def _show(self, brand: str) -> None:
        for incident in self._states[brand].detector.incidents:
            is_open = bool(incident.shift and incident.shift.live)
            metrics.shift_open.labels(brand, incident.kind).set(is_open)


def _drop(cause: object) -> None:
    metrics.webhook_dropped.inc()
    log.warning("%s; that notice is dropped, and its shift is in the store", cause)
