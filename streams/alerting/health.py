"""Whether detection can be relied on now: each source's health, and each brand's coverage.

Here `now_s` and `started_s` are readings of `Clock.timer_s`.
"""

import logging
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from moodwire import metrics
from moodwire.periods import HOUR_S
from moodwire.records import COVERAGE_STATES, KINDS, Coverage, NoticeEvent
from moodwire.streams.alerting.signals import Arrived
from moodwire.streams.alerting.state import BrandState, SourceHealth, Unsent
from moodwire.streams.detection.baseline import Baseline

log = logging.getLogger(__name__)

_OLD_S = 55 * 60  # A wrong time zone makes posts an hour old or more.
# An import catches up, whereas a feed in the wrong zone stays as far behind as it was.
_STEADY_S, _STEADY_FOR_S = 15 * 60, 20 * 60
# With a shorter history than this, only a very large shift can be found.
_FEWEST_HOURS, _FEWEST_VOTES = 2, 30


def on_arrival(
    source: SourceHealth, arrived: Arrived, now_s: float, started_s: float
) -> Iterator[Unsent]:
    """Note that posts came. Yields a notice if the source is back, or is always hours behind."""
    if source.is_silent:
        source.is_silent = False
        yield source_notice(arrived.source, source, "resumed", now_s)
    source.pulse.beat(now_s, started_s)
    if (age_s := arrived.age_s) is None:
        return
    since_s, first_age_s, told = source.behind or (now_s, age_s, False)
    if age_s < _OLD_S:
        source.behind = None
    elif not told and abs(age_s - first_age_s) > _STEADY_S:
        source.behind = now_s, age_s, False
    else:
        source.behind = since_s, first_age_s, told or now_s - since_s >= _STEADY_FOR_S
        if source.behind[2] and not told:
            yield source_notice(arrived.source, source, "delayed", now_s, age_s)


def source_notice(
    name: str, source: SourceHealth, event: NoticeEvent, now_s: float, age_s: float = 0
) -> Unsent:
    """Its amount is the age of a delayed source's posts, or else the length of the silence."""
    last_s = source.pulse.last_s or now_s
    notice_id = f"{name} {event} {last_s:.0f}".strip().replace(" ", "-")
    return Unsent(event, name, notice_id, amount=age_s or now_s - last_s)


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

    def show(self, states: Mapping[str, BrandState], now_s: float, started_s: float) -> None:
        watched = {brand: state for brand, state in states.items() if state.is_watched}
        now = {brand: _coverage(state, now_s, started_s) for brand, state in watched.items()}
        for brand, coverage in now.items():
            if brand not in self.now or coverage.state != self.now[brand].state:
                until = coverage.until and f", until about {coverage.until:%Y-%m-%d %H:%M} UTC"
                log.info("%s: %s%s", brand, coverage.state, until or "")
            open_kinds = {shift.kind for shift in watched[brand].open.values() if shift.live}
            for kind in KINDS:
                metrics.shift_open.labels(brand, kind).set(kind in open_kinds)
            for name in COVERAGE_STATES:
                metrics.coverage.labels(brand, name).set(name == coverage.state)
        for brand in self.now.keys() - now.keys():
            metrics.shift_open.remove_by_labels({"brand": brand})
            metrics.coverage.remove_by_labels({"brand": brand})
        self.now = now


def _coverage(state: BrandState, now_s: float, started_s: float) -> Coverage:
    if state.pulse.has_stopped(now_s, started_s):
        return Coverage("silent")
    if state.covered_at_s == 0 and not state.is_paused:
        return Coverage("covered")
    is_known = state.covered_at_s and not state.is_paused and state.covered_at_s > now_s
    until = datetime.fromtimestamp(state.covered_at_s or 0, UTC) if is_known else None
    return Coverage("learning", until)
