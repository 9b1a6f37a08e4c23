"""What is normal for a brand at this time of day, from its calm hours of the last week."""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec import Struct

from moodwire.streams.shifts.votes import MOODS, MoodSum, Tally

_FEWEST_HOURS, _FEWEST_VOTES = 2, 150
_HOUR_WORTH = 400  # however busy, an hour is one occasion, and weighs no more than so many votes
_DAY_WORTH = 400  # the votes that the all-day share counts for, beside those of the time of day
_LEAST_WANDER, _LEAST_DISPERSION = 0.005, 0.5
_DOUBT_FACTOR = 2
_LEAST_PER_HOUR, _LEAST_ON_FIRST_DAY = 6, 20


class Normal(Struct, array_like=True):
    usual: float  # what to report as the baseline
    upper: float  # what it can reach with nothing amiss


class NormalMood(Struct, array_like=True):
    share: float  # of labels
    score: Normal
    dispersion: float  # the scores' variance, as a part of that of labels with their mean


def normal_moods(hours: Mapping[int, Tally], now: int) -> dict[str, dict[str, NormalMood]]:
    """By mood, for each scorer with enough history. Hours are counted from 1970."""
    by_scorer: dict[str, dict[int, tuple[MoodSum, MoodSum]]] = defaultdict(dict)
    for hour, tally in hours.items():
        for scorer, votes in tally.votes.items():
            by_scorer[scorer][hour] = votes
    moods: dict[str, dict[str, NormalMood]] = {mood: {} for mood in MOODS}
    for scorer, history in by_scorer.items():
        count = sum([votes[0].count for votes in history.values()])
        if len(history) >= _FEWEST_HOURS and count >= _FEWEST_VOTES:
            slots = [hour % 24 for hour in history]
            for mood, rows in zip(MOODS, zip(*history.values(), strict=True), strict=True):
                moods[mood][scorer] = _normal_mood(slots, rows, count, now)
    return moods


def _normal_mood(slots: list[int], rows: Sequence[MoodSum], count: float, now: int) -> NormalMood:
    weights = [row.count / (1 + row.count / _HOUR_WORTH) for row in rows]
    means = [row.scores / row.count for row in rows]
    usual = _by_time_of_day(slots, means, weights)
    shares = _by_time_of_day(slots, [row.labelled / row.count for row in rows], weights)
    mean = (sum(row.scores for row in rows) + 1) / (count + 2)
    variance = (sum(row.squares for row in rows) + 1) / (count + 2) - mean**2

    # Real streams are burstier than coin flips: hours stray further than chance takes them.
    excess = [
        (means[n] - usual[slots[n]]) ** 2 - variance / row.count for n, row in enumerate(rows)
    ]
    wander = max(statistics.fmean(excess, weights), _LEAST_WANDER**2)
    doubt = variance / sum(weights) + wander / len(rows)
    score = Normal(usual[now % 24], usual[now % 24] + math.sqrt(wander + _DOUBT_FACTOR * doubt))
    dispersion = max(variance / (mean * (1 - mean)), _LEAST_DISPERSION)
    return NormalMood(shares[now % 24], score, dispersion)


def _by_time_of_day(slots: list[int], values: list[float], weights: list[float]) -> list[float]:
    """For each hour of the day, the mean of it and its neighbours, drawn toward the whole day's."""
    weight_at, sum_at = [0.0] * 24, [0.0] * 24
    for slot, value, weight in zip(slots, values, weights, strict=True):
        weight_at[slot] += weight
        sum_at[slot] += weight * value
    overall = (sum(sum_at) + 1) / (sum(weight_at) + 2)
    return [
        (sum_at[n - 1] + sum_at[n] + sum_at[n - 23] + _DAY_WORTH * overall)
        / (weight_at[n - 1] + weight_at[n] + weight_at[n - 23] + _DAY_WORTH)
        for n in range(24)
    ]


def normal_rate(hours: Mapping[int, Tally], now: int) -> Normal | None:
    """In posts a minute. An hour without any is not among `hours`, so an outage teaches nothing."""
    if len(hours) < _FEWEST_HOURS:
        return None
    latest = hours[max(hours)].posts

    def typical(at: int) -> int:
        days = [tally.posts for hour, tally in hours.items() if (at - hour) % 24 == 0]
        return statistics.median_high(days) if days else 0

    if now - min(hours) > 24 and typical(now):
        upper = max(latest, typical(now - 1), typical(now), typical(now + 1))
    else:  # the rhythm of the day is not known yet, and a morning can bring a steep rise
        upper = max(_LEAST_ON_FIRST_DAY, *(2 * tally.posts for tally in hours.values()))
    return Normal((typical(now) or latest) / 60, max(upper, _LEAST_PER_HOUR) / 60)
