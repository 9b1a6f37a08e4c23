"""Whether detection can be relied on now: each source's health, and each brand's coverage."""

import logging
from collections.abc import Callable, Mapping
from datetime import UTC, datetime

from moodwire import metrics
from moodwire.periods import HOUR_S
from moodwire.records import COVERAGE_STATES, KINDS, Coverage, NoticeEvent
from moodwire.streams.alerting.signals import Arrived
from moodwire.streams.alerting.state import BrandState, SourceHealth, States, Unsent
from moodwire.streams.detection.baseline import Baseline

log = logging.getLogger(__name__)

_OLD_S = 55 * 60  # A wrong time zone makes posts an hour old or more.
# An import catches up, whereas a feed in the wrong zone stays as far behind as it was.
_STEADY_S, _STEADY_FOR_S = 15 * 60, 20 * 60
# With a shorter history than this, only a very large shift can be found.
_FEWEST_HOURS, _FEWEST_VOTES = 2, 30


class SourceMonitor:
    """Announces that a source has fallen silent, has come back, or is always hours behind."""

    def __init__(self, states: States, announce: Callable[[SourceHealth, Unsent], None]) -> None:
        self._states, self._announce = states, announce

    def hear(self, arrived: Arrived, now_s: float, started_s: float) -> None:
        name, age_s = arrived.source, arrived.age_s
        state = self._states.touch(SourceHealth, name)
        if state.is_silent:
            state.is_silent = False
            self._tell(name, "resumed", now_s - (state.pulse.last_s or now_s), now_s)
        state.pulse.beat(now_s, started_s)
        if age_s is None:
            return
        since_s, first_age_s, told = state.behind or (now_s, age_s, False)
        if age_s < _OLD_S:
            state.behind = None
        elif not told and abs(age_s - first_age_s) > _STEADY_S:
            state.behind = now_s, age_s, False
        else:
            state.behind = since_s, first_age_s, told or now_s - since_s >= _STEADY_FOR_S
            if state.behind[2] and not told:
                self._tell(name, "delayed", age_s, now_s)

    def advance(self, now_s: float, started_s: float) -> None:
        for name, state in self._states.of(SourceHealth).items():
            if not state.is_silent and state.pulse.has_stopped(now_s, started_s):
                self._states.touch(SourceHealth, name).is_silent = True
                self._tell(name, "silent", now_s - (state.pulse.last_s or now_s), now_s)
        metrics.source_silent.set(sum(s.is_silent for s in self._states.of(SourceHealth).values()))

    def _tell(self, name: str, event: NoticeEvent, seconds: float, now_s: float) -> None:
        state = self._states.touch(SourceHealth, name)
        notice_id = f"{name} {event} {state.pulse.last_s or now_s:.0f}".strip().replace(" ", "-")
        self._announce(state, Unsent(event, name, notice_id, amount=seconds))


def covered_at_s(baseline: Baseline | None, latest_s: float) -> float:
    """The post time by which a brand is likely to have a baseline, or 0 if it has one now."""
    hour_s = latest_s // HOUR_S * HOUR_S
    if not baseline:
        return hour_s + _FEWEST_HOURS * HOUR_S
    per_hour = max(baseline.votes, 1) / baseline.hours
    hours = max(_FEWEST_HOURS - baseline.hours, (_FEWEST_VOTES - baseline.votes) / per_hour)
    return hour_s + max(hours, 1) * HOUR_S if hours > 0 else 0


class Coverages:
    """Shows each brand's coverage in the log and the metrics. Any thread may read `now`."""

    def __init__(self) -> None:
        self.now: dict[str, Coverage] = {}
        self._open: dict[tuple[str, str], bool] = {}

    def show(self, states: Mapping[str, BrandState], now_s: float, started_s: float) -> None:
        watched = {b: s for b, s in states.items() if not s.basis or s.basis.query is not None}
        now = {brand: _coverage(state, now_s, started_s) for brand, state in watched.items()}
        for brand in self.now.keys() - now.keys():
            for name in COVERAGE_STATES:
                metrics.coverage.remove(brand, name)
        for brand, coverage in now.items():
            if brand not in self.now or coverage.state != self.now[brand].state:
                until = (
                    f", until about {coverage.until:%Y-%m-%d %H:%M} UTC" if coverage.until else ""
                )
                log.info("%s: %s%s", brand, coverage.state, until)
                for name in COVERAGE_STATES:
                    metrics.coverage.labels(brand, name).set(name == coverage.state)
        self.now = now
        self._show_open(watched)

    def _show_open(self, states: Mapping[str, BrandState]) -> None:
        is_open: dict[tuple[str, str], bool] = {
            (brand, kind): any(s.live and s.kind == kind for s in state.open.values())
            for brand, state in states.items()
            for kind in KINDS
        }
        for labels in self._open.keys() - is_open.keys():
            metrics.shift_open.remove(*labels)
        for labels, value in is_open.items() - self._open.items():
            metrics.shift_open.labels(*labels).set(value)
        self._open = is_open


def _coverage(state: BrandState, now_s: float, started_s: float) -> Coverage:
    if state.pulse.has_stopped(now_s, started_s):
        return Coverage("silent")
    if state.covered_at_s == 0 and not state.is_paused:
        return Coverage("covered")
    is_known = state.covered_at_s and not state.is_paused and state.covered_at_s > now_s
    until = datetime.fromtimestamp(state.covered_at_s or 0, UTC) if is_known else None
    return Coverage("learning", until)
