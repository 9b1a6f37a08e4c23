"""What is normal for a brand at an hour, from its calm hours of the four weeks before."""

import bisect
import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from moodwire.periods import HOUR_S
from moodwire.streams.detection.tallies import Moods, Tally

HISTORY_HOURS = 28 * 24
Floats = NDArray[np.float64]

_HALF_LIFE_HOURS, _HALF_LIFE_VOTES = 10 * 24, 1000  # A quiet brand's past fades more slowly.
_HOUR_WORTH = 400  # However busy it is, one hour weighs no more than this many votes.
_DAY_WORTH = 400  # The all-day share is a prior of this many votes for the share at a time of day.
_FEWEST_VOTES = 3
_LEAST_BETWEEN_HOUR_SD, _LEAST_DISPERSION = 0.005, 0.4
_OUTAGE_POSTS = 12  # A pause that would usually have had more posts is an outage, not a low rate.
_LEAST_ON_FIRST_DAY = 25  # posts an hour
_UNKNOWN = 1e6
_SCORERS_APART = 0.25  # Two scorers' mean scores for one brand may normally differ by this much.
_BURST_POSTS = 6  # Burstiness is measured over spans with this many posts, of a day at most.


def _kernel(width: float) -> Floats:
    apart = abs(np.arange(24)[:, None] - np.arange(24))
    weights: Floats = np.exp(-0.5 * (np.minimum(apart, 24 - apart) / width) ** 2)
    return weights


_NARROW, _NEAR, _WIDE = _kernel(0.8), _kernel(1.3), _kernel(2.5)
# These are made once. A baseline is learnt for every hour, so each call of numpy counts.
_FADED = 0.5 ** (np.arange(HISTORY_HOURS, 0, -1) / _HALF_LIFE_HOURS)
_TIMES_OF_DAY = np.arange(HISTORY_HOURS + 24) % 24


class Mood(NamedTuple):
    share: float  # The share of labels, which is what we report.
    usual: float  # The mean score, which is what we test.
    between_hour_sd: float  # How far an hour's true mean varies around the usual one.
    standard_error: float  # The error of our estimate of the usual mean.
    dispersion: float  # The scores' variance, relative to that of labels with the same mean.


class NormalMoods(NamedTuple):
    negative: Mood
    # This is measured among what is not negative, so the end of a crisis is no rise in it.
    positive: Mood


class Rate(NamedTuple):
    by_hour: list[float]  # The usual posts in each hour of the day.
    per_hour: float  # their mean
    upper: float  # The multiple of the usual rate that this hour may normally reach.
    dispersion: float  # An hour's variance, as a multiple of a Poisson count's.
    voting: float  # The share of the posts that have a vote.
    copies: int  # The most copies that a negative wording has had in an hour.

    def expected(self, start_s: float, end_s: float) -> float:
        """The posts that are usual between two times."""
        total = 0.0
        for hour in range(int(start_s // HOUR_S), math.ceil(end_s / HOUR_S)):
            within_s = min(end_s, (hour + 1) * HOUR_S) - max(start_s, hour * HOUR_S)
            total += self.by_hour[hour % 24] * within_s / HOUR_S
        return total


class Baseline(NamedTuple):
    rate: Rate
    moods: dict[str, NormalMoods]  # by scorer
    hours: int  # since its first tweet
    votes: int


class History:
    """Hours' tallies as arrays. Hours are counted from 1970.

    For each new scorer, `carried` has its votes on a sample of earlier posts.
    """

    def __init__(self, tallies: Mapping[int, Tally], carried: Mapping[str, Moods]) -> None:
        self.hours, self._carried = sorted(tallies), carried
        self._hours = np.array(self.hours, np.int64)
        ordered = [tallies[hour] for hour in self.hours]
        self._counts = np.array([(t.posts, t.voting, t.copies) for t in ordered], float).T
        # An hour that was largely filled from search had more posts than it shows.
        self._is_short = np.array([t.searched > t.posts / 10 for t in ordered], bool)
        scorers, none = {scorer for t in ordered for scorer in t.moods} | carried.keys(), Moods()
        self._moods = {
            scorer: np.array([structs.astuple(t.moods.get(scorer, none)) for t in ordered], float).T
            for scorer in sorted(scorers - {""})
        }

    def baseline(
        self, now: int, since: int, shift_spans: Iterable[tuple[float, float]]
    ) -> Baseline | None:
        """Learn from the hours from `since` to before `now` that no shift touches."""
        first = bisect.bisect_left(self.hours, max(since, now - HISTORY_HOURS))
        part = slice(first, bisect.bisect_left(self.hours, now))
        if part.start >= part.stop:
            return None
        start = self.hours[first]
        is_calm = np.ones(now - start, bool)
        for start_s, end_s in shift_spans:
            ends = int(start_s // HOUR_S) - start, int(end_s // HOUR_S) + 1 - start
            is_calm[max(0, ends[0]) : max(0, ends[1])] = False
        hours = self._hours[part]
        places = hours - start
        is_calm[places[self._is_short[part]]] = False
        if not np.count_nonzero(calm := is_calm[places]):
            return None
        counts = self._counts[:, part]
        rate = _rate(places, counts, is_calm, start)
        half_life = max(_HALF_LIFE_HOURS, _HALF_LIFE_VOTES / rate.per_hour)
        moods, votes, age = {}, {}, 0.5 ** ((now - hours) / half_life)
        for scorer, rows in self._moods.items():
            its = calm & (rows[0, part] > 0)
            voted = rows[:, part][:, its]
            if found := _moods(hours[its], voted, age[its], now, self._carried.get(scorer)):
                moods[scorer], votes[scorer] = found, voted[0].sum()
        moods = _with_variation_of_busier(moods, votes)
        if moods and (new := self._moods.keys() - moods.keys()):
            moods |= dict.fromkeys(new, _borrowed(moods[max(votes, key=votes.__getitem__)]))
        return Baseline(rate, moods, now - start, int(counts[1, calm].sum()))


def _rate(
    places: NDArray[np.int64], counts: Floats, is_calm: NDArray[np.bool_], start: int
) -> Rate:
    """`places` are the hours that have posts, counted from `start`."""
    span, calm = len(is_calm), is_calm[places]
    posts, seen = np.zeros(span), is_calm.copy()
    posts[places] = counts[0]
    has_whole_hour = np.count_nonzero(calm[1:]) > 0  # The first may be seen only in part.
    seen[0] = seen[0] and not has_whole_hour
    ends = np.concatenate((places[1:], [span]))
    gaps, of_calm = ends - places, counts[:, calm]
    calm_posts, calm_voting, _ = of_calm.sum(axis=1).tolist()
    per_hour = calm_posts / int(np.minimum(gaps[calm], 24).sum())
    is_outage = (gaps - 1) * per_hour > _OUTAGE_POSTS
    for last, end in zip(places[is_outage].tolist(), ends[is_outage].tolist(), strict=True):
        seen[last + 1 : end] = False
    weights = seen * _FADED[-span:]
    slots, now = _TIMES_OF_DAY[start % 24 :][:span], (start + span) % 24
    sums, exposure = np.bincount(slots, weights * posts, 24), np.bincount(slots, weights, 24)

    # The daily profile is detailed where posts are many, and smoothed where they are few.
    exposed = float(exposure.sum())
    profile = sums.sum() / exposed
    for kernel, worth in ((_WIDE, 5), (_NARROW, 30)):
        expected = kernel @ (exposure * profile)
        profile = profile * (kernel @ sums + worth) / (expected + worth)
    support, mean = float(_WIDE[now] @ sums), float(profile.sum()) / 24

    # Real streams are burstier than chance. Only rises count, since a feed may fail in part.
    width = int(min(max(1, _BURST_POSTS / mean), 24, span))
    window = np.ones(width)
    found, usual = (
        np.correlate(seen * hourly, window, "same") for hourly in (posts, profile[slots])
    )
    rises = 2 * weights @ np.maximum(found - usual, 0) ** 2 - weights @ (
        usual + 0.3 * np.sqrt(usual)
    )
    days = exposed / 24
    between_hour_sd = (days * max(0.0, rises / (weights @ usual**2)) + 0.1) / (days + 1)
    upper = 1 + math.sqrt(between_hour_sd + 1 / (1 + support))
    if span < 48 or exposure[now] == 0:  # a morning can bring a steep rise
        busiest = posts[seen].max() * (2 if span < 24 else 1)
        upper, between_hour_sd = max(upper, max(_LEAST_ON_FIRST_DAY, busiest) / profile[now]), 0.0
    if not has_whole_hour:  # With so little to go on, no rate counts as a surge.
        upper = _UNKNOWN
    voting = (calm_voting + 1) / (calm_posts + 1)
    dispersion = 1 + max(between_hour_sd * width * profile[now], 0.1 + profile[now] / 1500)
    copies = int(of_calm[2].max())
    return Rate(profile.tolist(), mean, float(upper), float(dispersion), voting, copies)


def _moods(
    hours: NDArray[np.int64], rows: Floats, age: Floats, now: int, carried: Moods | None
) -> NormalMoods | None:
    if len(hours) > 2:
        usual = _without_crises(rows[0], rows[3])
        hours, rows, age = hours[usual], rows[:, usual], age[usual]
    weights = age / (1 + rows[0] / _HOUR_WORTH)
    near = _NEAR[now % 24, hours % 24]
    earlier = np.array(structs.astuple(carried or Moods()), float)
    total = (rows @ weights + earlier).tolist()
    if total[0] < _FEWEST_VOTES * 0.5:
        return None
    local, worth = (rows @ (weights * near)).tolist(), weights**2

    def mood(label: int, score: int, squares: int, among: tuple[Floats, float, float]) -> Mood:
        counts, all_day, at_this_time = among
        mean = (total[score] + 1) / (all_day + 3)
        usual = (local[score] + _DAY_WORTH * mean) / (at_this_time + _DAY_WORTH)
        share = (local[label] + _DAY_WORTH * total[label] / total[0]) / (local[0] + _DAY_WORTH)
        plain = (total[score] + 1) / (total[0] + 3)
        spread = (total[squares] + 1) / (total[0] + 3) - plain**2
        dispersion = max(spread / (plain * (1 - plain)), _LEAST_DISPERSION)
        variance = dispersion * mean * (1 - mean)
        # Hours vary more than chance explains. The busy ones give the best estimate of how much.
        excess = worth @ (rows[score] - mean * counts) ** 2 - variance * (worth @ counts)
        between_hour_sd = max(excess / (worth @ counts**2 + 500), _LEAST_BETWEEN_HOUR_SD**2)
        # A few votes come from a few occasions, so they carry less evidence than their number.
        standard_error = variance / (all_day + 1) * (1 + 40 / (all_day + 1)) + between_hour_sd / (
            len(hours) + 1
        )
        return Mood(share, usual, math.sqrt(between_hour_sd), math.sqrt(standard_error), dispersion)

    others = rows[0] - rows[3], total[0] - total[3], local[0] - local[3]
    return NormalMoods(mood(1, 3, 5, (rows[0], total[0], local[0])), mood(2, 4, 6, others))


def _without_crises(votes: Floats, negative: Floats) -> NDArray[np.bool_]:
    """Leave out the most negative hours, or a crisis at start-up would become the baseline."""
    means = (negative + 3 * negative.sum() / votes.sum()) / (votes + 3)
    low = np.partition(means, place := int(0.35 * (len(means) - 1)))[place]
    usual: NDArray[np.bool_] = negative / votes - low < 0.12 + 1.2 / np.sqrt(votes)
    return usual


def _borrowed(normal: NormalMoods) -> NormalMoods:
    """A scorer with no history here takes another's moods, with a far larger standard error."""
    return NormalMoods(
        *(mood._replace(standard_error=mood.standard_error + _SCORERS_APART) for mood in normal)
    )


def _with_variation_of_busier(
    moods: dict[str, NormalMoods], votes: Mapping[str, float]
) -> dict[str, NormalMoods]:
    """A scorer with few votes cannot estimate the variation, so it takes a busier scorer's."""
    if len(moods) < 2:
        return moods
    widened = {}
    for scorer, normal in moods.items():
        busier = [moods[other] for other in moods if votes[other] >= votes[scorer]]
        widest = [max(its[n].between_hour_sd for its in busier) for n in range(2)]
        widened[scorer] = NormalMoods(
            *(mood._replace(between_hour_sd=w) for mood, w in zip(normal, widest, strict=True))
        )
    return widened
