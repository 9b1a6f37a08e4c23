"""How each brand did in a period, against the period before and against the others."""

import statistics
from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise

from msgspec import Struct

from moodwire.dashboards.figures import changes
from moodwire.dashboards.figures.changes import Figure
from moodwire.periods import Period
from moodwire.ports import Queries, Selection, Series
from moodwire.records import ALL, Counts, Shift

_LATE_START = 0.02  # of a period: a file's first tweet comes some time after its first minute
_SHORTEST_SILENCE, _LEAST_MISSING = 0.05, 100  # of a period; and tweets, at the usual rate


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
    unheard = _unheard(queries, brands, period, earlier, now) if earlier else set()
    voice, voice_before = (sum(c.counted for n, c in of.items() if n != ALL) for of in (now, then))

    def figures(name: str) -> BrandFigures:
        its, was, rest = now[name], then.get(name), uncounted.get(name, Counts())

        def share(label: str) -> Figure:
            before = (getattr(was, label), was.counted) if was else None
            return changes.share((getattr(its, label), its.counted), before)

        of_voice = (
            (its.counted, voice),
            (was.counted, voice_before) if was and not unheard else None,
        )
        is_comparable = not silences and name not in unheard
        return BrandFigures(
            brand=name,
            negative=its.negative,
            neutral=its.neutral,
            positive=its.positive,
            unscored=rest.unscored,
            left_out=rest.left_out,
            volume=changes.volume(its.counted, was.counted if was and is_comparable else None),
            net_sentiment=changes.net_sentiment(its, was),
            negative_share=share("negative"),
            neutral_share=share("neutral"),
            positive_share=share("positive"),
            share_of_voice=Figure(None) if name == ALL else changes.share(*of_voice),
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
    """Empty unless the store covers the period before."""
    before, span = period.before(), queries.span()
    if not span or span[0] > before.start + _LATE_START * (before.end - before.start):
        return {}
    series = queries.tallies(edges := before.edges())
    return {} if _silences(before, edges, series.get(ALL, [])) else series


def _unheard(
    queries: Queries,
    brands: Sequence[str],
    period: Period,
    earlier: Mapping[str, Series],
    now: Mapping[str, Counts],
) -> set[str]:
    """Those that the sources were asked for only in part, and with them the whole stream."""
    found = queries.widened(brands, period.before().start, period.end)
    found |= {name for name in brands if _began_late(name, period, earlier, now[name])}
    return found and found | {ALL}


def _began_late(brand: str, period: Period, earlier: Mapping[str, Series], now: Counts) -> bool:
    """Whether it was silent as the period before began, as if no source was yet asked for it."""
    before, series = period.before(), earlier.get(brand, [])
    if not _summed(series).counted:
        return now.counted >= _LEAST_MISSING
    return any(s.start == before.start for s in _silences(before, before.edges(), series))


def _silences(period: Period, edges: Sequence[int], series: Series) -> list[Period]:
    """Runs of empty steps that a quiet night does not explain."""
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
