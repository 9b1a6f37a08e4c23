"""What is normal for a brand at this time of day, from its calm hours of the last week."""

import math
import statistics
from collections.abc import Mapping

from msgspec import Struct

from moodwire.streams.shifts.votes import Tally

_FEWEST_HOURS, _FEWEST_VOTES = 2, 150
_HOUR_WORTH = 400  # however busy, an hour is one occasion, and weighs no more than so many votes
_DAY_WORTH = 400  # the votes that the all-day share counts for, beside those of the time of day
_LEAST_WANDER = 0.01
_LEAST_PER_HOUR = 6


class Normal(Struct, array_like=True):
    usual: float  # what to report as the baseline
    upper: float  # what it can reach with nothing amiss


def normal_share(hours: Mapping[int, Tally], scorer: str, label: int, now: int) -> Normal | None:
    """`hours` are keyed by hours since 1970, like `now`. None while there is too little history."""
    rows = [
        (hour % 24, sum(counts), counts[label] / sum(counts))
        for hour, tally in hours.items()
        if (counts := tally.votes.get(scorer))
    ]
    if len(rows) < _FEWEST_HOURS or sum(votes for _, votes, _ in rows) < _FEWEST_VOTES:
        return None
    weights = [votes / (1 + votes / _HOUR_WORTH) for _, votes, _ in rows]
    weight_at, hits_at = [0.0] * 24, [0.0] * 24
    for (slot, _, share), weight in zip(rows, weights, strict=True):
        for near in (slot - 1, slot, (slot + 1) % 24):
            weight_at[near] += weight
            hits_at[near] += weight * share
    total = sum(weights)
    overall = (sum(hits_at) / 3 + 1) / (total + 2)
    usual = [(hits_at[n] + _DAY_WORTH * overall) / (weight_at[n] + _DAY_WORTH) for n in range(24)]

    # Real streams are burstier than coin flips: hours stray further than chance takes them.
    chance = overall * (1 - overall)
    excess = [(share - usual[slot]) ** 2 - chance / votes for slot, votes, share in rows]
    wander = max(statistics.fmean(excess, weights), _LEAST_WANDER**2)
    doubt = chance / total + wander / len(rows)
    return Normal(usual[now % 24], usual[now % 24] + math.sqrt(wander + 4 * doubt))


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
        upper = 2 * max(tally.posts for tally in hours.values())
    return Normal((typical(now) or latest) / 60, max(upper, _LEAST_PER_HOUR) / 60)
