"""What is normal for a brand at an hour, from its calm hours of the four weeks before."""

import bisect
import functools
import math
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from msgspec import structs

from moodwire.periods import HOUR_S
from moodwire.streams.detection.rhythm import (
    TIMES_OF_DAY,
    WEEK_HOURS,
    WEEKS,
    Floats,
    Hours,
    Mask,
    ceiling,
    kernel,
    nearby,
    recurring,
    weekly,
)
from moodwire.streams.detection.tallies import SILENCE_POSTS, Moods, Tally

HISTORY_HOURS = WEEKS * WEEK_HOURS
# A long history changes slowly, so what is learnt from it serves for a while. Each row has that
# time, the hours of history that it needs, and the posts an hour that it is for, at the most.
_TERMS = (WEEK_HOURS, 3 * WEEK_HOURS, 2), (24, 72, math.inf), (6, 24, math.inf)
LOOKBACK_HOURS = HISTORY_HOURS + WEEK_HOURS

_SETTLED_HOURS = 72  # With less, the mood at a time of day rests on too few days to be trusted.
_HALF_LIFE_HOURS, _HALF_LIFE_VOTES = 10 * 24, 1000  # A quiet brand's past fades more slowly.
_HOUR_WORTH = 400  # However busy it is, one hour weighs no more than this many votes.
_DAY_WORTH = 400  # The all-day share is a prior of this many votes for the share at a time of day.
_FEWEST_VOTES, _FEWEST_JOINED = 3, 5
_LEAST_BETWEEN_HOUR_SD, _LEAST_DISPERSION = 0.005, 0.4
_LEAST_ON_FIRST_DAY = 25  # posts an hour
_UNKNOWN = 1e6
_SCORERS_APART = 0.25  # Two scorers' mean scores for one brand may normally differ by this much.
_BURST_POSTS = 6  # Burstiness is measured over spans with this many posts, of a day at most.
_GENTLE_SLOPE = 1.25  # The test has room for a rate that is this much higher an hour early or late.

_NARROW, _NEAR, _WIDE = kernel(0.8), kernel(1.3), kernel(2.5)
_FADED = 0.5 ** (np.arange(HISTORY_HOURS, 0, -1) / _HALF_LIFE_HOURS)
# The rows of a scorer's array, which are the fields of `Moods`.
_VOTES, _NEGATIVE, _POSITIVE, _NEGATIVE_SCORE, _POSITIVE_SCORE = range(5)
_NEGATIVE_SQUARES, _POSITIVE_SQUARES, _POSTS, _OTHER_MEANINGS = range(5, 9)
# The rows of the hours' counts, which are fields of `Tally`.
_ALL, _VOTING, _COPIES, _SEARCHED, _REPOSTS = range(5)
_BETWEEN_HOUR_SD, _STANDARD_ERROR = 2, 3  # their places in a `Mood`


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
    by_hour: list[float]  # The usual posts in each hour of the week.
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
            total += self.by_hour[hour % WEEK_HOURS] * within_s / HOUR_S
        return total


class Baseline(NamedTuple):
    rate: Rate
    moods: dict[str, NormalMoods]  # by scorer
    # A scorer that knows no other meanings counts more posts. This share of them is the brand's.
    relevant: dict[str, float]
    hours: int  # since its first tweet
    votes: int
    has_reposts: bool = True  # False if it rests on a search, and so knows only the other posts


class WeeklyBaseline(NamedTuple):
    """The baseline for every hour of the week. Each array has a row for each hour."""

    first: Baseline  # that of the week's first hour
    rates: Floats  # `upper` and `dispersion`
    moods: dict[str, Floats]  # the fields of the negative `Mood`, and of the positive one
    ages: dict[str, int]  # for each scorer, the hours since its first vote

    def at(self, hour: int) -> Baseline:
        slot, rate = hour % WEEK_HOURS, self.first.rate
        upper, dispersion = self.rates[slot].tolist()
        rate = Rate(rate.by_hour, rate.per_hour, upper, dispersion, rate.voting, rate.copies)
        moods = {s: NormalMoods(*map(Mood._make, m[slot].tolist())) for s, m in self.moods.items()}
        return Baseline(rate, moods, *self.first[2:])


# Learnt baselines, by the hour before which they were learnt and all else that they depend on.
Learnt = MutableMapping[tuple[int, object], WeeklyBaseline | None]


class History:
    """Learns baselines from hours' tallies. Hours are counted from 1970.

    For each new scorer, `carried` has its votes on a sample of earlier posts. `learnt` is a cache,
    whose owner must drop an entry when an earlier hour's tally changes.
    """

    def __init__(
        self, tallies: Mapping[int, Tally], carried: Mapping[str, Moods], learnt: Learnt
    ) -> None:
        self._tallies, self._carried, self._learnt = tallies, carried, learnt
        self._hours = sorted(tallies)

    def baseline(
        self, now: int, since: int, shift_spans: Iterable[tuple[float, float]]
    ) -> WeeklyBaseline | None:
        """Learn from the hours from `since` to before `now`, but for those of one-off shifts."""
        spans = [(int(a // HOUR_S), int(b // HOUR_S) + 1) for a, b in shift_spans]
        scorers, since = self._tallies[now].moods.keys() - {""}, max([since, *self._joined(now)])
        for hours, fewest, most_per_hour in _TERMS:
            week = self._cached(now - now % hours, since, spans, ())
            if week and week.first.rate.per_hour < most_per_hour:
                ages = [week.ages.get(scorer, 0) for scorer in scorers]
                if min(ages, default=week.first.hours) >= fewest:
                    return week
        return self._cached(now, since, spans, tuple(sorted(scorers)))

    def _joined(self, now: int) -> Iterator[int]:
        """The hour at which a live service began, if it has brought most of the posts since.

        The other services' earlier hours, such as a feed's old items, say nothing of what is normal
        with it. A file's do, since the user gave it as history.
        """
        if len(totals := self._totals) <= 2:
            return
        bounds = now - LOOKBACK_HOURS, now + 1
        start, end = (bisect.bisect_left(self._hours, hour) for hour in bounds)
        posts, *services = totals
        for its in services:
            first = min(bisect.bisect_right(its, its[start]), end) - 1
            brought, before = its[end] - its[first], posts[first] - posts[start]
            has_most = brought >= _FEWEST_JOINED and 2 * brought > posts[end] - posts[first]
            follows_live = 2 * sum(other[first] - other[start] for other in services) > before
            if has_most and follows_live and self._hours[first] > now - HISTORY_HOURS:
                yield self._hours[first]

    @functools.cached_property
    def _totals(self) -> list[list[int]]:
        """The number of posts before each of the hours: in all, and then from each service."""
        ordered = [self._tallies[hour] for hour in self._hours]
        names = {name for tally in ordered for name in tally.services}
        counts = ([tally.services.get(name, 0) for tally in ordered] for name in names)
        return [[0, *accumulate(its)] for its in ([tally.posts for tally in ordered], *counts)]

    def _cached(
        self, end: int, since: int, spans: Iterable[tuple[int, int]], voting: tuple[str, ...]
    ) -> WeeklyBaseline | None:
        since = max(since, end - HISTORY_HOURS)
        within = frozenset((a, min(b, end)) for a, b in spans if a < end and b > since)
        if (key := (end, (since, within, voting, tuple(self._carried)))) not in self._learnt:
            self._learnt[key] = self._learn(end, since, within, voting)
        return self._learnt[key]

    @functools.cached_property
    def _arrays(self) -> tuple[Hours, Floats, dict[str, Floats]]:
        ordered, none = [self._tallies[hour] for hour in self._hours], Moods()
        figures = [(t.posts, t.voting, t.copies, t.searched, t.reposts) for t in ordered]
        counts = np.array(figures, float).T
        moods = {
            scorer: np.array([structs.astuple(t.moods.get(scorer, none)) for t in ordered], float).T
            for scorer in sorted({scorer for t in ordered for scorer in t.moods} - {""})
        }
        return np.array(self._hours, np.int64), counts, moods

    def _learn(
        self, end: int, since: int, spans: Iterable[tuple[int, int]], voting: Iterable[str]
    ) -> WeeklyBaseline | None:
        part = slice(bisect.bisect_left(self._hours, since), bisect.bisect_left(self._hours, end))
        hours, counts, every = self._arrays
        if not (with_posts := np.flatnonzero(counts[_ALL, part]) + part.start).size:
            return None
        relevant, judging = _relevance({scorer: rows[:, part] for scorer, rows in every.items()})
        hours, counts = hours[with_posts], counts[:, with_posts]
        scorers = {scorer: rows[:, with_posts] for scorer, rows in every.items()}
        start, is_short = int(hours[0]), counts[_SEARCHED] > counts[_ALL] / 10
        # An hour that was largely filled from search lacks its reposts. If such hours are the most,
        # all are counted without reposts. Otherwise nothing is learnt from them.
        has_reposts = bool(2 * np.count_nonzero(is_short) <= len(is_short))
        kept = 1 if has_reposts else np.maximum(1 - counts[_REPOSTS] / counts[_ALL], 0.01)
        if relevant < 1:
            judged = sum(scorers[scorer][_POSTS] for scorer in judging)
            counts[[_ALL, _VOTING]] *= relevant + (1 - relevant) * judged / counts[_ALL]
        counts[_ALL] *= kept

        places, figures = hours - start, np.zeros((4, end - start))
        figures[0, places] = counts[_ALL]
        for rows in scorers.values():
            figures[1:, places] += rows[[_VOTES, _NEGATIVE_SCORE, _POSITIVE_SCORE]]
        in_shift = np.zeros(end - start, bool)
        for first, after in spans:
            in_shift[max(0, first - start) : max(0, after - start)] = True
        is_calm = ~in_shift | recurring(in_shift, figures)
        is_calm[places[is_short & has_reposts]] = False
        if not np.count_nonzero(calm := is_calm[places]):
            return None
        rate, rates = _rate(places, counts, is_calm, start)
        # A new scorer may read a language that had no votes, and so raise the share that votes.
        begun = {s: int(h[0]) for s, rows in scorers.items() if (h := hours[rows[_VOTES] > 0]).size}
        if (newest := max((begun.get(s, end) for s in {*begun, *voting}), default=0)) > start:
            posts, votes_since, *_ = counts[:, calm & (hours > newest)].sum(axis=1).tolist()
            rate = rate._replace(voting=max(rate.voting, (votes_since + 1) / (posts + 1)))

        half_life = max(_HALF_LIFE_HOURS, _HALF_LIFE_VOTES / rate.per_hour)
        moods, votes, ages, age = {}, {}, {}, 0.5 ** ((end - hours) / half_life)
        for scorer, rows in scorers.items():
            its = np.flatnonzero(calm & (rows[_VOTES] > 0))
            is_gloomy = np.zeros(end - start, bool)
            is_gloomy[places[its]] = _gloomiest(rows[_VOTES, its], rows[_NEGATIVE_SCORE, its])
            its = its[(~is_gloomy | recurring(is_gloomy, figures))[places[its]]]
            voted, carried = rows[:, its], self._carried.get(scorer)
            if (found := _moods(hours[its], voted, age[its], end, carried)) is not None:
                moods[scorer], votes[scorer] = found, voted[_VOTES].sum()
                ages[scorer] = end - int(hours[its].min(initial=end))
        self._add_newcomers(moods, votes, {*voting, *self._carried}, end)
        blind = dict.fromkeys({"", *scorers, *voting} - judging, relevant)
        for scorer in blind.keys() & self._carried.keys() & moods.keys():
            # Its sample had only the brand's posts, and now it also votes on the others.
            error = (1 - relevant) * _SCORERS_APART * 100 / (100 + votes[scorer])
            moods[scorer][:, :, _STANDARD_ERROR] += error
        all_votes = int(counts[_VOTING, calm].sum())
        first_hour = Baseline(rate, {}, blind, end - start, all_votes, has_reposts)
        return WeeklyBaseline(first_hour, rates, moods, ages)

    def _add_newcomers(
        self, moods: dict[str, Floats], votes: dict[str, float], scorers: Iterable[str], end: int
    ) -> None:
        """Complete the moods of the scorers that have voted little or not at all."""
        nothing = np.zeros((len(Moods.__struct_fields__), 0))
        for scorer in (self._carried.keys() & scorers) - moods.keys():
            found = _moods(np.zeros(0, np.int64), nothing, np.zeros(0), end, self._carried[scorer])
            if found is not None:
                moods[scorer], votes[scorer] = found, 0
        for scorer, its in moods.items():  # Few votes cannot tell how far the hours vary.
            busier = np.array([moods[other][0] for other in moods if votes[other] >= votes[scorer]])
            its[:, :, _BETWEEN_HOUR_SD] = busier[:, :, _BETWEEN_HOUR_SD].max(axis=0)
        for scorer in set(scorers) - moods.keys() if moods else ():
            moods[scorer], votes[scorer] = moods[max(votes, key=votes.__getitem__)].copy(), 0
            moods[scorer][:, :, _STANDARD_ERROR] += _SCORERS_APART


def _relevance(scorers: Mapping[str, Floats]) -> tuple[float, set[str]]:
    """The share of the name's posts that are about the brand, and the scorers that can tell."""
    judging = {scorer for scorer, rows in scorers.items() if rows[_OTHER_MEANINGS].any()}
    if not judging:
        return 1.0, judging
    posts, others = np.sum([scorers[scorer][_POSTS:] for scorer in judging], axis=0)
    worth = 1 / (1 + (posts + others) / 20)  # One busy hour must not decide it.
    return float((worth @ posts + 1) / (worth @ (posts + others) + 1)), judging


def _rate(places: Hours, counts: Floats, is_calm: Mask, start: int) -> tuple[Rate, Floats]:
    """`places` are the hours that have posts, counted from `start`."""
    span, calm = len(is_calm), is_calm[places]
    posts, seen = np.zeros(span), is_calm.copy()
    posts[places] = counts[_ALL]
    has_whole_hour = np.count_nonzero(calm[1:]) > 0  # The first may be seen only in part.
    seen[0] = seen[0] and not has_whole_hour
    ends = np.concatenate((places[1:], [span]))
    gaps, of_calm = ends - places, counts[:, calm]
    calm_posts, calm_voting, *_ = of_calm.sum(axis=1).tolist()
    per_hour = calm_posts / int(np.minimum(gaps[calm], 24).sum())
    is_outage = (gaps - 1) * per_hour > SILENCE_POSTS  # Such a pause is no low rate.
    for last, end in zip(places[is_outage].tolist(), ends[is_outage].tolist(), strict=True):
        seen[last + 1 : end] = False
    weights, hours = seen * _FADED[-span:], np.arange(start, start + span)
    sums, exposure = (np.bincount(hours % 24, w, 24) for w in (weights * posts, weights))

    # The daily profile is detailed where posts are many, and smoothed where they are few.
    exposed = float(exposure.sum())
    daily = sums.sum() / exposed
    for near, worth in ((_WIDE, 5), (_NARROW, 30)):
        daily = daily * (near @ sums + worth) / (near @ (exposure * daily) + worth)
    profile = weekly(daily, hours, seen * posts, seen.astype(float), start + span)
    profile *= (exposure @ daily) / (weights @ profile[hours % WEEK_HOURS])
    mean = float(profile.mean())

    # Real streams are burstier than chance. Only rises count, since a feed may fail in part.
    width = int(min(max(1, _BURST_POSTS / mean), 24, span))
    found, usual = (
        np.correlate(seen * hourly, np.ones(width), "same")
        for hourly in (posts, profile[hours % WEEK_HOURS])
    )
    # Where the rate is steep, an hour's rise may only be a change of the clocks.
    is_steep = ceiling(profile) > _GENTLE_SLOPE**2 * nearby(profile, 1).min(axis=0)
    weights *= 1 - 0.99 * is_steep[hours % WEEK_HOURS]
    rises = weights @ (2 * np.maximum(found - usual, 0) ** 2 - usual - 0.3 * np.sqrt(usual))
    days = exposed / 24
    variance = (days * max(0.0, rises / (weights @ usual**2)) + 0.1) / (days + 1)
    upper = (1 + np.sqrt(variance + 1 / (1 + _WIDE @ sums)))[TIMES_OF_DAY]
    upper *= np.maximum(1, ceiling(profile) / profile / _GENTLE_SLOPE)
    # At a time of day that has hardly been seen, a morning can bring a steep rise.
    is_new = (exposure == 0)[TIMES_OF_DAY] | (span < 48)
    busiest = max(_LEAST_ON_FIRST_DAY, posts[seen].max() * (2 if span < 24 else 1))
    upper = np.maximum(upper, is_new * busiest / profile)
    if not has_whole_hour:  # With so little to go on, no rate counts as a surge.
        upper[:] = _UNKNOWN
    dispersion = 1 + np.maximum(~is_new * variance * width * profile, 0.1 + profile / 1500)
    voting, copies = (calm_voting + 1) / (calm_posts + 1), int(of_calm[_COPIES].max())
    rate = Rate(profile.tolist(), mean, float(upper[0]), float(dispersion[0]), voting, copies)
    return rate, np.stack((upper, dispersion), axis=1)


def _moods(
    hours: Hours, rows: Floats, age: Floats, now: int, carried: Moods | None
) -> Floats | None:
    """The fields of both moods, for each hour of the week."""
    capped = 1 / (1 + rows[_VOTES] / _HOUR_WORTH)
    weights = age * capped
    total = rows @ weights + structs.astuple(carried or Moods())
    if total[_VOTES] < _FEWEST_VOTES * 0.5:
        return None
    local, worth = (rows * weights) @ _NEAR[hours % 24], weights**2
    is_settled = len(hours) and now - hours[0] >= _SETTLED_HOURS
    moods = np.empty((WEEK_HOURS, 2, len(Mood._fields)))
    for n, (label, score, squares) in enumerate(
        (
            (_NEGATIVE, _NEGATIVE_SCORE, _NEGATIVE_SQUARES),
            (_POSITIVE, _POSITIVE_SCORE, _POSITIVE_SQUARES),
        )
    ):
        # The positive mood is measured among what is not negative.
        counts, all_day, at_times = (
            sums[_VOTES] - n * sums[_NEGATIVE_SCORE] for sums in (rows, total, local)
        )
        mean, votes = (total[score] + 1) / (all_day + 3), total[_VOTES]
        daily = (local[score] + _DAY_WORTH * mean) / (at_times + _DAY_WORTH)
        usual = weekly(daily, hours, capped * rows[score], capped * counts, now).clip(0.001, 0.99)
        daily = (local[label] + _DAY_WORTH * total[label] / votes) / (local[_VOTES] + _DAY_WORTH)
        share = weekly(daily + 1e-9, hours, capped * rows[label], capped * rows[_VOTES], now)
        plain = (total[score] + 1) / (votes + 3)
        spread = (total[squares] + 1) / (votes + 3) - plain**2
        dispersion = max(spread / (plain * (1 - plain)), _LEAST_DISPERSION)
        variance = dispersion * mean * (1 - mean)
        # Hours vary more than chance explains. The busy ones give the best estimate of how much.
        residuals = rows[score] - (usual[hours % WEEK_HOURS] if is_settled else mean) * counts
        excess = worth @ residuals**2 - variance * (worth @ counts)
        between = max(excess / (worth @ counts**2 + 500), _LEAST_BETWEEN_HOUR_SD**2)
        # A few votes come from a few occasions, so they carry less evidence than their number.
        error = variance / (all_day + 1) * (1 + 40 / (all_day + 1)) + between / (len(hours) + 1)
        # Smoothing blurs the hour at which a gloomy day begins, and so does a change of the clocks.
        errors = np.hypot(math.sqrt(error), nearby(usual, 4).max(axis=0) - usual)
        fields = share.clip(0, 1), usual, math.sqrt(between), errors, dispersion
        for place, values in enumerate(fields):
            moods[:, n, place] = values
    return moods


def _gloomiest(votes: Floats, negative: Floats) -> Mask:
    """The hours that are far more negative than most, so that a crisis at start-up is left out."""
    if len(votes) <= 2:
        return np.zeros(len(votes), bool)
    means = (negative + 3 * negative.sum() / votes.sum()) / (votes + 3)
    low = np.partition(means, place := int(0.35 * (len(means) - 1)))[place]
    is_gloomy: Mask = negative / votes - low >= 0.12 + 1.2 / np.sqrt(votes)
    return is_gloomy
