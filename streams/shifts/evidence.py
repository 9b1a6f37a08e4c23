"""How strongly a moment's tweets speak for a shift, or for its end, as log-likelihood ratios."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from moodwire.records import Sensitivity
from moodwire.streams.shifts.baseline import Normal
from moodwire.streams.shifts.votes import Tally


class Tuning(NamedTuple):
    effect: float  # the smallest rise in a share that is worth reporting
    factor: float  # the same for volume, as a multiple
    threshold: float  # the evidence that an alert takes


TUNINGS: dict[Sensitivity, Tuning] = {
    "low": Tuning(0.15, 5.0, 17.0),
    "normal": Tuning(0.10, 3.0, 10.0),
    "high": Tuning(0.07, 2.0, 6.0),
}
# Tweets of one moment answer the same event, so a moment is worth no more than so many.
_MOMENT_WORTH = 25


class Step(NamedTuple):
    size: float  # votes, or minutes
    observed: float  # votes with the label, or posts
    usual: float  # what `observed` would normally be
    rise: float  # the evidence for a shift
    calm: float  # the evidence that it is over


def share_step(tally: Tally, label: int, normals: Mapping[str, Normal], tuning: Tuning) -> Step:
    """Each scorer's votes are held against its own baseline. One that has none yet is not heard."""
    size = observed = usual = rise = calm = 0.0
    for scorer, counts in tally.votes.items():
        if normal := normals.get(scorer):
            votes, hits = sum(counts), counts[label]
            size, observed, usual = size + votes, observed + hits, usual + votes * normal.usual
            rise += _binomial(hits, votes, normal.upper, tuning.effect)
            calm -= _binomial(hits, votes, normal.usual, tuning.effect)
    worth = 1 / (1 + max(0, size - 1) / _MOMENT_WORTH)
    return Step(size, observed, usual, rise * worth, calm * worth)


def volume_step(posts: int, minutes: float, normal: Normal, tuning: Tuning) -> Step:
    expected = normal.upper * minutes
    worth = 1 / (2 + normal.upper / _MOMENT_WORTH)
    # Half as much again as the upper rate is still normal, so that the sum turns near `factor`.
    rise = _poisson(posts, 1.5 * expected, tuning.factor)
    calm = -_poisson(posts, expected, tuning.factor)
    return Step(minutes, posts, normal.usual * minutes, rise * worth, calm * worth)


def _binomial(hits: int, votes: int, share: float, effect: float) -> float:
    share = min(share, 0.98)
    risen = min(share + effect, 0.995)
    return hits * math.log(risen / share) + (votes - hits) * math.log((1 - risen) / (1 - share))


def _poisson(posts: int, expected: float, factor: float) -> float:
    return posts * math.log(factor) - (factor - 1) * expected
