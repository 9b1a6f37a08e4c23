"""How each brand did in a period, against the period before and against the other brands.

Each test of a change is two-sided at 95%. Copies count as independent mentions: if they were taken
as one event, a post that multiplies a brand's complaints would seem to be within chance.
"""

import math
import statistics
from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise

from msgspec import Struct

from moodwire.periods import Period
from moodwire.ports import Queries, Selection, Series
from moodwire.records import ALL, Counts, Shift

Z = 1.96

# A store covers a period if its first tweet lies within this share of the period's length.
_LATE_START = 0.02
# A silence lasts at least this share of a period, and would usually have held this many tweets.
_SHORTEST_SILENCE, _LEAST_MISSING = 0.05, 100


class Figure(Struct):
    """A value and its change from the period before, if there is one to compare with."""

    value: float | None
    before: float | None = None
    change: float | None = None
    within_chance: bool | None = None


def volume(now: int, before: int | None) -> Figure:
    """A count and its relative change. The test takes both counts to be Poisson.

    >>> volume(120, 100)
    Figure(value=120, before=100, change=0.2, within_chance=True)
    """
    if not before:
        return Figure(now, before)
    is_chance = abs(now - before) <= Z * math.sqrt(now + before)
    return Figure(now, before, (now - before) / before, is_chance)


def share(now: tuple[int, int], before: tuple[int, int] | None) -> Figure:
    """A share and its change. Each argument is a part and its whole."""
    return _compared(_mean(now[0], 0, now[1]), before and _mean(before[0], 0, before[1]))


def net_sentiment(now: Counts, before: Counts | None) -> Figure:
    """The positive share less the negative."""
    return _compared(
        _mean(now.positive, now.negative, now.counted),
        _mean(before.positive, before.negative, before.counted) if before else None,
    )


def _mean(plus: int, minus: int, total: int) -> tuple[float, float] | None:
    """The mean of `total` values that are each 1, -1 or 0, and the variance of that mean.

    Following Agresti and Caffo (2000), the variance counts two extra values. Without them, a few
    values that happen to be alike would look certain.
    """
    if not total:
        return None
    up, down = (plus + 1) / (total + 2), (minus + bool(minus)) / (total + 2)
    return (plus - minus) / total, (up + down - (up - down) ** 2) / (total + 2)


def _compared(now: tuple[float, float] | None, before: tuple[float, float] | None) -> Figure:
    if not (now and before):
        return Figure(now[0] if now else None, before[0] if before else None)
    change = now[0] - before[0]
    return Figure(now[0], before[0], change, abs(change) <= Z * math.sqrt(now[1] + before[1]))


class BrandFigures(Counts, kw_only=True):
    brand: str
    volume: Figure
    net_sentiment: Figure
    negative_share: Figure
    neutral_share: Figure
    positive_share: Figure
    share_of_voice: Figure
    series: Series


class Overview(Struct, kw_only=True):
    period: Period
    before: Period | None  # None where the store does not cover it
    silences: list[Period]  # long stretches of the period in which nothing was stored
    edges: list[int]
    step_s: int
    whole: BrandFigures
    brands: list[BrandFigures]  # the largest first
    shifts: list[Shift]


def overview_of(queries: Queries, brands: Sequence[str], period: Period, steps: int) -> Overview:
    edges = period.edges(steps)
    series, uncounted = queries.tallies(edges), queries.uncounted(period.start, period.end)
    silences = _silences(period, edges, series.get(ALL, []))
    earlier = _tallies_before(queries, period)
    nothing = [[0, 0, 0] for _ in edges[1:]]
    now = {name: _summed(series.get(name, [])) for name in (ALL, *brands)}
    then = {name: _summed(earlier.get(name, [])) for name in now} if earlier else {}
    # A brand's volumes cannot be compared if the sources were asked for it during only a part of
    # the two periods. Then nor can those of the whole stream.
    partial = queries.widened(brands, period.before().start, period.end) if earlier else set()
    partial |= {n for n in brands if earlier and _began_late(n, period, earlier, now[n])}
    voice, voice_before = (sum(c.counted for n, c in of.items() if n != ALL) for of in (now, then))

    def figures(name: str) -> BrandFigures:
        its, was, rest = now[name], then.get(name), uncounted.get(name, Counts())

        def share_of(label: str) -> Figure:
            before = (getattr(was, label), was.counted) if was else None
            return share((getattr(its, label), its.counted), before)

        voice_was = (was.counted, voice_before) if was and not partial else None
        is_comparable = not silences and not (partial if name == ALL else name in partial)
        return BrandFigures(
            brand=name,
            negative=its.negative,
            neutral=its.neutral,
            positive=its.positive,
            unscored=rest.unscored,
            left_out=rest.left_out,
            volume=volume(its.counted, was.counted if was and is_comparable else None),
            net_sentiment=net_sentiment(its, was),
            negative_share=share_of("negative"),
            neutral_share=share_of("neutral"),
            positive_share=share_of("positive"),
            share_of_voice=Figure(None) if name == ALL else share((its.counted, voice), voice_was),
            series=series.get(name, nothing),
        )

    return Overview(
        period=period,
        before=period.before() if earlier else None,
        silences=silences,
        edges=edges,
        step_s=period.step_s(steps),
        whole=figures(ALL),
        brands=sorted(map(figures, brands), key=lambda its: (-its.counted, its.brand)),
        shifts=queries.shifts(Selection(start=period.start, end=period.end)),
    )


def _summed(series: Series) -> Counts:
    negative, neutral, positive = (sum(step[n] for step in series) for n in range(3))
    return Counts(negative=negative, neutral=neutral, positive=positive)


def _tallies_before(queries: Queries, period: Period) -> Mapping[str, Series]:
    """The tallies of the period before, or none if the store does not cover it."""
    before, span = period.before(), queries.span()
    if not span or span[0] > before.start + _LATE_START * (before.end - before.start):
        return {}
    series = queries.tallies(edges := before.edges())
    return {} if _silences(before, edges, series.get(ALL, [])) else series


def _began_late(brand: str, period: Period, earlier: Mapping[str, Series], now: Counts) -> bool:
    """Whether a brand was silent as the period before began, as if it was not yet collected."""
    before, series = period.before(), earlier.get(brand, [])
    if not _summed(series).counted:
        return now.counted >= _LEAST_MISSING
    return any(s.start == before.start for s in _silences(before, before.edges(), series))


def _silences(period: Period, edges: Sequence[int], series: Series) -> list[Period]:
    """The runs of empty steps that are too long for a quiet night to explain."""
    sizes = [sum(step) for step in series]
    usual = statistics.median([size for size in sizes if size] or [0])
    silences = []
    for is_empty, run in groupby(zip(sizes, pairwise(edges), strict=False), lambda s: not s[0]):
        steps = [step for _, step in run]
        (start, _), (_, end) = steps[0], steps[-1]
        is_long = end - start >= _SHORTEST_SILENCE * (period.end - period.start)
        if is_empty and is_long and len(steps) * usual >= _LEAST_MISSING:
            silences.append(Period(start, end, period.zone))
    return silences
