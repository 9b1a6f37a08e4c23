"""Every brand's detector: they hear votes, and find shifts."""

from collections.abc import Callable, Iterable, Sequence

from moodwire import metrics
from moodwire.records import Kind, Sensitivity
from moodwire.streams.shifts.state import States
from moodwire.streams.shifts.votes import Vote


class Detectors:
    def __init__(
        self, states: States, sensitivity: Sensitivity, clock: Callable[[], float]
    ) -> None:
        self._states, self._clock = states, clock
        self._sensitivity: Sensitivity = sensitivity
        self._heard_s: dict[str, float] = {}
        self._shown: dict[tuple[str, Kind], bool] = {}

    def resume(self) -> None:
        """After the states were restored. Time spent stopped is not silence."""
        now = self._clock()
        self._heard_s = {brand: self._heard_s.get(brand, now) for brand in self._states}
        for state in self._states.values():
            for moment in state.detector.waiting.values():
                moment.touched_s = now
        self._show()

    def hear(self, votes: Iterable[Vote]) -> None:
        now = self._clock()
        for vote in votes:
            self._states.touch(vote.brand).detector.hear(vote, now)
            self._heard_s[vote.brand] = now

    def hear_once(self, numbered: Sequence[tuple[int, Vote]]) -> None:
        """Each vote has its record's number. A restart repeats records that the state has had."""
        heard_to = {brand: state.heard_to for brand, state in self._states.items()}
        new = [(n, vote) for n, vote in numbered if n > heard_to.get(vote.brand, -1)]
        self.hear(sorted((vote for _, vote in new), key=lambda vote: vote.time_s))
        for number, vote in new:
            self._states[vote.brand].heard_to = number

    def advance(self, hold_s: float) -> bool:
        """Judge what late tweets have had `hold_s` to join. True if shifts wait to be stored."""
        now = self._clock()
        for brand, state in self._states.items():
            if state.is_paused:
                continue
            waiting = len(state.detector.waiting)
            shifts = list(state.detector.advance(now - hold_s, self._sensitivity))
            shifts += state.detector.fall_silent(now - self._heard_s.setdefault(brand, now))
            if shifts or waiting != len(state.detector.waiting):
                self._states.touch(brand).unstored += shifts
        self._show()
        return any(state.unstored for state in self._states.values())

    def _show(self) -> None:
        now_open = {
            (brand, incident.kind): bool(incident.shift and incident.shift.live)
            for brand, state in self._states.items()
            for incident in state.detector.incidents
            if state.detector.clock_s is not None or state.detector.waiting
        }
        for labels in self._shown.keys() - now_open.keys():
            metrics.shift_open.remove(*labels)
        for labels, is_open in now_open.items() - self._shown.items():
            metrics.shift_open.labels(*labels).set(is_open)
        self._shown = now_open
