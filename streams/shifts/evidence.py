"""How strongly a moment's tweets speak for a shift, or for its end, as log-likelihood ratios."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from moodwire.records import Sensitivity
from moodwire.streams.shifts.baseline import Normal, NormalMood
from moodwire.streams.shifts.votes import MoodSum, Tally


class Tuning(NamedTuple):
    effect: float  # the smallest rise in the mean score that is worth reporting
    factor: float  # the same for volume, as a multiple
    threshold: float  # the evidence that an alert takes


TUNINGS: dict[Sensitivity, Tuning] = {
    "low": Tuning(0.12, 5.0, 17.0),
    "normal": Tuning(0.07, 3.0, 9.5),
    "high": Tuning(0.05, 2.0, 6.0),
}
# Tweets of one moment answer the same event, so a moment is worth no more than so many.
_MOMENT_WORTH = 25


class Step(NamedTuple):
    size: float  # votes, or minutes
    observed: float  # votes with the label, or posts
    usual: float  # what `observed` would normally be
    rise: float  # the evidence for a shift
    calm: float  # the evidence that it is over


def mood_step(tally: Tally, mood: int, normals: Mapping[str, NormalMood], tuning: Tuning) -> Step:
    """Each scorer's votes are held against its own baseline. One that has none yet is not heard."""
    size = observed = usual = rise = calm = 0.0
    for scorer, moods in tally.votes.items():
        if normal := normals.get(scorer):
            votes = moods[mood]
            size += votes.count
            observed += votes.labelled
            usual += votes.count * normal.share
            rise += _binomial(votes, normal.score.upper, tuning.effect) / normal.dispersion
            calm -= _binomial(votes, normal.score.usual, tuning.effect) / normal.dispersion
    worth = 1 / (1 + max(0, size - 1) / _MOMENT_WORTH)
    return Step(size, observed, usual, rise * worth, calm * worth)


def volume_step(posts: int, minutes: float, normal: Normal, tuning: Tuning) -> Step:
    expected = normal.upper * minutes
    worth = 1 / (2 + normal.upper / _MOMENT_WORTH)
    # Half as much again as the upper rate is still normal, so that the sum turns near `factor`.
    rise = _poisson(posts, 1.5 * expected, tuning.factor)
    calm = -_poisson(posts, expected, tuning.factor)
    return Step(minutes, posts, normal.usual * minutes, rise * worth, calm * worth)


def _binomial(votes: MoodSum, mean: float, effect: float) -> float:
    mean = min(mean, 0.98)
    risen, others = min(mean + effect, 0.995), votes.count - votes.scores
    return votes.scores * math.log(risen / mean) + others * math.log((1 - risen) / (1 - mean))


def _poisson(posts: int, expected: float, factor: float) -> float:
    return posts * math.log(factor) - (factor - 1) * expected
