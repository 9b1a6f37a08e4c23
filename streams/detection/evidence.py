"""How strongly tweets speak for a shift, or for its end, as log-likelihood ratios."""

import math
from typing import NamedTuple

from moodwire.records import Sensitivity
from moodwire.streams.detection.baseline import Baseline, Mood


class Thresholds(NamedTuple):
    effect: float  # The smallest rise in the mean score that is worth reporting.
    factor: float  # The same for volume, as a multiple.
    caution: float  # This is added to the evidence that a shift needs.
    complaints: int = 5  # The fewest negative votes that a negative shift may rest on.


THRESHOLDS: dict[Sensitivity, Thresholds] = {
    "low": Thresholds(0.14, 5.0, 4.0, complaints=10),
    "normal": Thresholds(0.09, 3.0, 0.0),
    "high": Thresholds(0.06, 2.0, -2.0),
}


class Hypothesis(NamedTuple):
    """One way that a shift may look. Each has a CUSUM of its own."""

    negative: float = 0.0  # This and `positive` are rises in the mean score, in units of `effect`.
    positive: float = 0.0
    factor: float = 0.0  # The rise in volume, in units of the thresholds' `factor`.
    caution: float = 0.0  # It is higher for what matters less, which so gets fewer false alarms.
    # The smallest `effect` that it takes. A test for a crisis that looked for less would be slower.
    least: float = 0.0


SUSPECT = 3.0  # With this much evidence, a rise may well be under way.
_LEAST_SURGE = 1.5  # Fewer extra posts an hour than this are no news, unless they are complaints.
HYPOTHESES = (
    Hypothesis(negative=1.25, caution=-2.6),
    Hypothesis(negative=3.0, caution=-0.8, least=THRESHOLDS["normal"].effect),
    Hypothesis(negative=2.6, factor=0.85, caution=-0.1),  # a crisis brings more complaints too
    Hypothesis(positive=1.6, caution=1.5),
    Hypothesis(positive=3.5, caution=2.0),
    Hypothesis(factor=1.0, caution=1.5),
)


class Weights(NamedTuple):
    """The evidence in a step is each of its sums times its weight."""

    negative: float = 0.0
    not_negative: float = 0.0
    positive: float = 0.0
    neither: float = 0.0
    posts: float = 0.0
    voting: float = 0.0
    expected: float = 0.0


def threshold(baseline: Baseline) -> float:
    """Each vote is another chance of a false alarm, so a busier brand needs more evidence."""
    in_a_month = 30 * 24 * baseline.rate.per_hour * baseline.rate.voting
    return math.log(max(in_a_month, 300))


def threshold_in_surge(votes: float) -> float:
    """The evidence that makes a surge of this many votes a negative one.

    A surge packs weeks of votes into hours, and so it has weeks of chances to look gloomy by
    accident. At this threshold, only a few surges in a thousand do.
    """
    return math.log(max(votes, 20)) + 6


def weights_for(
    test: Hypothesis, scorer: str, baseline: Baseline, thresholds: Thresholds
) -> Weights:
    """The weights that test a hypothesis. A scorer without a baseline tests only the volume."""
    rate, moods = baseline.rate, baseline.moods.get(scorer)
    negative = positive = (0.0, 0.0)
    volume = 0.0, 0.0, 0.0
    if test.factor:
        # Bursts in the rate alone are what the dispersion guards against. A test that also needs
        # a gloomier mood is less open to them.
        worth = 2 / (1 + rate.dispersion) if test.negative else 1 / rate.dispersion
        factor = max(1.5, test.factor * thresholds.factor)
        upper = rate.upper if test.negative else max(rate.upper, _LEAST_SURGE / rate.per_hour)
        each = worth * math.log(factor) * baseline.relevant.get(scorer, 1.0)
        expected = -worth * (factor - 1) * upper
        # Copies never move the mood.
        volume = (0.0, each, expected * rate.voting) if test.negative else (each, 0.0, expected)
    if moods and test.negative:
        negative = _rise(moods.negative, test.negative * max(thresholds.effect, test.least))
    elif moods and test.positive:
        positive = _rise(moods.positive, test.positive * thresholds.effect)
    return Weights(*negative, *positive, *volume)


def _rise(mood: Mood, effect: float) -> tuple[float, float]:
    """A rise is measured from the top of the normal range, so an unsteady brand needs more."""
    upper = mood.usual + math.hypot(mood.between_hour_sd, mood.standard_error)
    return ratios(upper, max(effect, 2 * mood.between_hour_sd), mood.dispersion)


def ratios(mean: float, effect: float, dispersion: float) -> tuple[float, float]:
    """The log-likelihood ratios for a rise by `effect`, of a score of one and of zero."""
    mean = min(mean, 0.97)
    risen = min(mean + effect, 0.25 * mean + 0.75)
    return math.log(risen / mean) / dispersion, math.log((1 - risen) / (1 - mean)) / dispersion
