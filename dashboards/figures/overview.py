"""How each brand did in a period, against another period and against the other brands.

Each interval and each test is two-sided at 95%. Copies count as independent mentions: if they were
taken as one event, a post that multiplies a brand's complaints would seem to be within chance.
"""

import math
from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import asdict, replace

from moodwire.dashboards.figures.gaps import (
    LEAST_MISSING,
    differ_in_reposts,
    is_much,
    silences_in,
    silences_of,
)
from moodwire.periods import Period
from moodwire.ports import Queries, Selection, Series
from moodwire.records import ALL, Counts, Label, Shift

Z = 1.96
FEWEST_RANKED = 30  # scored mentions; with fewer, a brand is not compared with its rivals

# A store covers a period if its first tweet lies within this share of the period's length.
_LATE_START = 0.02
_LEAST_SCORED = 0.1  # of the volume; a few mentions below this share do not speak for the rest
_ALIKE_LENGTHS = 1 / 8  # Months differ by less, and their volumes are compared as they are.

_Estimate = tuple[float, float]  # a value and its variance


class Figure(Struct):
    """A value, and its change if there is one to compare with. None has nothing to rest on."""

    value: float | None
    before: float | None = None
    change: float | None = None
    within_chance: bool | None = None
    margin: float | None = None  # half the width of the value's interval


def volume(now: int, before: int | None, scale: float = 1) -> Figure:
    """A count and its relative change. The test takes both counts to be Poisson.

    `scale` is how many times as long this period is as the other.

    >>> volume(120, 100)
    Figure(value=120, before=100, change=0.2, within_chance=True, margin=None)
    """
    if not before:
        return Figure(now, before)
    expected = before * scale
    is_chance = abs(now - expected) <= Z * math.sqrt(scale * (now + before))
    return Figure(now, before, (now - expected) / expected, is_chance)


def share(now: tuple[int, int], before: tuple[int, int] | None = None) -> Figure:
    """A share and its change. Each argument is a part and its whole.

    Following Agresti and Caffo (2000), the variance counts one more of each kind. Without them, a
    few mentions that happen to be alike would look certain.
    """

    def estimate(part: int, whole: int) -> _Estimate | None:
        smoothed = (part + 1) / (whole + 2)
        return (part / whole, smoothed * (1 - smoothed) / (whole + 2)) if whole else None

    return _compared(estimate(*now), estimate(*before) if before else None)


def net_sentiment(now: Counts, before: Counts | None = None) -> Figure:
    """The positive share less the negative. As in `share`, the variance counts one more of each."""

    def estimate(counts: Counts) -> _Estimate | None:
        if not (total := _basis(counts)):
            return None
        up, down = (counts.positive + 1) / (total + 2), (counts.negative + 1) / (total + 2)
        variance = (up + down - (up - down) ** 2) / (total + 2)
        return (counts.positive - counts.negative) / total, variance

    return _compared(estimate(now), estimate(before) if before else None)


def _compared(now: _Estimate | None, before: _Estimate | None) -> Figure:
    figure = Figure(now[0] if now else None, before[0] if before else None)
    if now:
        figure.margin = Z * math.sqrt(now[1])
    if now and before:
        figure.change = now[0] - before[0]
        figure.within_chance = abs(figure.change) <= Z * math.sqrt(now[1] + before[1])
    return figure


def volume_of(counts: Counts) -> int:
    """The mentions that are not left out, scored or not."""
    return counts.counted + sum(counts.unscored.values())


def _basis(counts: Counts) -> int:
    """The mentions that a mood rests on, or 0 if they are a stray few among unscored ones."""
    is_stray = counts.counted < min(FEWEST_RANKED, _LEAST_SCORED * volume_of(counts))
    return 0 if is_stray else counts.counted


class BrandFigures(Counts, kw_only=True):
    brand: str
    volume: Figure
    net_sentiment: Figure
    negative_share: Figure
    neutral_share: Figure
    positive_share: Figure
    share_of_voice: Figure
    # Its place by the lower end of its net sentiment's interval, so that luck earns no place.
    rank: int | None = None
    series: Series
    unscored_series: list[int]

    @property
    def interval(self) -> tuple[float, float]:
        """Of its net sentiment."""
        value, margin = self.net_sentiment.value or 0, self.net_sentiment.margin or 0
        return value - margin, value + margin

    def is_ahead_of(self, rival: "BrandFigures") -> bool:
        """Whether its net sentiment is the higher by more than chance."""
        ours, theirs = self.net_sentiment, rival.net_sentiment
        lead = (ours.value or 0) - (theirs.value or 0)
        return lead > math.hypot(ours.margin or 0, theirs.margin or 0)


class Overview(Struct, kw_only=True):
    period: Period
    before: Period | None  # what it is compared with; None where the store does not cover that
    is_before_covered: bool  # Only a period that the reader chose is given without being covered.
    silences: list[Period]  # long stretches of the period in which nothing was stored
    unmatched: list[str]  # the brands whose stored tweets are still being matched
    edges: list[int]
    step_s: int
    whole: BrandFigures
    brands: list[BrandFigures]  # the largest first
    shifts: list[Shift]

    def of(self, brand: str) -> BrandFigures:
        return next((its for its in self.brands if its.brand == brand), self.whole)


class Steps:
    """Each brand's mentions in the steps between some edges."""

    def __init__(self, queries: Queries, edges: Sequence[int], any_unscored: bool = True) -> None:
        self.edges, self._counted = edges, queries.tallies(edges)
        self._unscored = queries.unscored(edges) if any_unscored else {}

    def counted(self, brand: str) -> Series:
        return self._counted.get(brand) or [[0, 0, 0] for _ in self.edges[1:]]

    def unscored(self, brand: str) -> list[int]:
        return self._unscored.get(brand) or [0] * (len(self.edges) - 1)

    def volumes(self, brand: str) -> list[int]:
        pairs = zip(self.counted(brand), self.unscored(brand), strict=True)
        return [sum(labels) + unscored for labels, unscored in pairs]

    def total(self, brand: str, uncounted: Counts | None = None) -> Counts:
        """`uncounted` adds the languages of the unscored, and those that are left out."""
        negative, neutral, positive = map(sum, zip(*self.counted(brand), strict=True))
        rest = uncounted or Counts(unscored={"und": sum(self.unscored(brand))})
        return replace(rest, negative=negative, neutral=neutral, positive=positive)


def overview_of(
    queries: Queries,
    brands: Sequence[str],
    period: Period,
    steps: int,
    compared: Period | None = None,
    unmatched: Collection[str] = (),
    part: Queries | None = None,
) -> Overview:
    """The figures against the `compared` period, or else against the one just before.

    If `part` holds only some of the tweets, the figures are theirs. What the store lacks is still
    judged from all of them.
    """
    counting, before = part or queries, compared or period.before()
    uncounted = counting.uncounted(period.start, period.end)
    chart = Steps(counting, period.edges(steps), any(its.unscored for its in uncounted.values()))
    now = {name: chart.total(name, uncounted.get(name, Counts())) for name in (ALL, *brands)}
    silences, is_covered = silences_of(queries, period), covers(queries, before)
    then: dict[str, Counts] = {}
    # A brand's volumes cannot be compared if its tweets were collected during only a part of the
    # two periods. Then nor can the whole stream's, or anyone's share of voice.
    partial = set(unmatched) if is_covered else set(now)
    if is_covered or compared:
        earlier = Steps(queries, before.edges())
        its_earlier = Steps(part, earlier.edges) if part else earlier
        then = {name: its_earlier.total(name) for name in now}
        first, last = min(before.start, period.start), max(before.end, period.end)
        partial |= queries.widened(brands, first, last)
        partial |= set(now) if differ_in_reposts(queries, before, period) else set()
        partial |= {name for name in brands if _began_late(name, before, earlier, now[name])}
    voice, voice_before = (sum(volume_of(of[n]) for n in of if n != ALL) for of in (now, then))

    def figures(name: str) -> BrandFigures:
        its, size, was = now[name], volume_of(now[name]), then.get(name)

        def share_of(label: Label) -> Figure:
            share_was = (getattr(was, label), _basis(was)) if was else None
            return share((getattr(its, label), _basis(its)), share_was)

        is_partial = is_much(silences, period) or (partial if name == ALL else name in partial)
        volume_was = volume_of(was) if was and not is_partial else None
        voice_was = (volume_of(was), voice_before) if was and not partial else None
        return BrandFigures(
            **asdict(its),
            brand=name,
            volume=volume(size, volume_was, scale_of(period, before)),
            net_sentiment=net_sentiment(its, was),
            negative_share=share_of("negative"),
            neutral_share=share_of("neutral"),
            positive_share=share_of("positive"),
            share_of_voice=Figure(None) if name == ALL else share((size, voice), voice_was),
            series=chart.counted(name),
            unscored_series=chart.unscored(name),
        )

    each = sorted(map(figures, brands), key=lambda its: (-volume_of(its), its.brand))
    ranked = (its for its in each if its.counted >= FEWEST_RANKED and its.brand not in unmatched)
    for place, its in enumerate(sorted(ranked, key=lambda its: -its.interval[0]), 1):
        its.rank = place
    return Overview(
        period=period,
        before=before if then else None,
        is_before_covered=is_covered,
        silences=silences,
        unmatched=[name for name in brands if name in unmatched],
        edges=list(chart.edges),
        step_s=period.step_s(steps),
        whole=figures(ALL),
        brands=each,
        shifts=queries.shifts(Selection().during(period)),
    )


def scale_of(period: Period, before: Period) -> float:
    """How many times as long a period is as the one that it is compared with."""
    scale = period.length_s / before.length_s if before.length_s else 1
    return 1 if abs(scale - 1) <= _ALIKE_LENGTHS else scale


def covers(queries: Queries, period: Period) -> bool:
    span, allowance_s = queries.span(), _LATE_START * period.length_s
    if not span or span[0] > period.start + allowance_s or span[1] < period.start:
        return False
    return not is_much(silences_of(queries, period), period)


def _began_late(brand: str, before: Period, earlier: Steps, now: Counts) -> bool:
    """Whether a brand was silent as the period before began, as if it was not yet collected."""
    if not any(volumes := earlier.volumes(brand)):
        return volume_of(now) >= LEAST_MISSING
    silences = silences_in(before, earlier.edges, volumes)
    return is_much([silence for silence in silences if silence.start == before.start], before)
