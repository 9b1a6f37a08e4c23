"""Finds the stretches of time in which a store lacks tweets, since those make counts too low."""

import statistics
from collections.abc import Sequence
from itertools import groupby

from moodwire.periods import DAY_S, HOUR_S, Period
from moodwire.ports import Queries, Selection
from moodwire.sources import is_searched

LEAST_MISSING = 100  # A silence would usually have held this many tweets.
# It also lasts for this share of the period, or for this long if that is less.
_LARGE_SHARE, _LONG_S = 0.05, 12 * HOUR_S
_FEWEST_STEPS, _MOST_STEPS = 100, 750
_DAYS_APART = (-3, -2, -1, 1, 2, 3)


def silences_of(queries: Queries, period: Period) -> list[Period]:
    """The whole stream's silences. They are looked for by the hour, whatever a chart shows."""
    step_s = period.step_s(min(max(period.length_s // HOUR_S + 1, _FEWEST_STEPS), _MOST_STEPS))
    inner = range((period.start // step_s + 1) * step_s, period.end, step_s)
    edges = [period.start, *inner, period.end]
    return silences_in(period, edges, queries.volumes(edges))


def silences_in(period: Period, edges: Sequence[int], volumes: Sequence[int]) -> list[Period]:
    """The runs of empty steps that neither a thin stream nor a usual night explains."""
    shortest_s, silences = min(_LARGE_SHARE * period.length_s, _LONG_S), []
    filled = [volume for volume in volumes if volume]
    typical, is_thin = statistics.median(filled or [0]), 2 * len(filled) < len(volumes)
    for is_empty, run in groupby(range(len(volumes)), lambda step: not volumes[step]):
        steps = list(run)
        start, end = edges[steps[0]], edges[steps[-1] + 1]
        if not is_empty or end - start < shortest_s:
            continue
        # The median leaves out empty steps, so for a thin stream the mean elsewhere caps it.
        mean = sum(filled) / max(len(volumes) - len(steps), 1)
        missing = len(steps) * (min(typical, mean) if is_thin else typical)
        step_s = (end - start) / len(steps)
        if missing >= LEAST_MISSING and not _recurs_daily(steps, step_s, volumes):
            silences.append(Period(start, end, period.zone))
    return silences


def _recurs_daily(steps: Sequence[int], step_s: float, volumes: Sequence[int]) -> bool:
    """Whether the same hours are all but empty on most of the days around."""
    per_day = round(DAY_S / step_s)
    firsts = (steps[0] + days * per_day for days in _DAYS_APART if len(steps) < per_day)
    alike = [sum(volumes[n : n + len(steps)]) for n in firsts if 0 <= n < len(volumes)]
    return len(alike) > 1 and statistics.median_high(alike) < LEAST_MISSING / 10


def is_much(silences: Sequence[Period], period: Period) -> bool:
    """Whether they take up so much of the period that its volume cannot be compared."""
    return sum(silence.length_s for silence in silences) >= _LARGE_SHARE * period.length_s


def differ_in_reposts(queries: Queries, one: Period, other: Period) -> bool:
    """Whether a search, which brings no reposts, fetched much more of one than of the other."""

    def searched_share(period: Period) -> float:
        selection = Selection().during(period)
        sizes = {name: its.total for name, its in queries.count_by(selection, "source").items()}
        searched = sum(size for name, size in sizes.items() if is_searched(name))
        return searched and searched / queries.count(selection).total

    # Whole days are counted ahead, so a store without such posts is answered at once.
    start, end = min(one.start, other.start), max(one.end, other.end)
    days = Selection(start=start // DAY_S * DAY_S, end=(end // DAY_S + 1) * DAY_S)
    if not any(map(is_searched, queries.count_by(days, "source"))):
        return False
    return abs(searched_share(one) - searched_share(other)) >= _LARGE_SHARE
