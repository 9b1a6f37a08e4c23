"""How soon the detector finds a shift, and how often it cries wolf, beside a fixed threshold.

Streams are drawn from real labelled tweets about brands, each scored by the model.
 Volume swings from 0.3
to 1.7 times its mean over the day, and comes in bursts. The true negative share is 20%, with a
daily swing of 2 points either way and a wander of 2 points that lasts about an hour. In an
incident it is 20 points higher.
"""

import itertools
import math
import statistics
from collections import deque

import numpy as np

from benchmarks.accuracy import half
from benchmarks.common import arguments, labelled, table
from moodwire.cli.labelled import unzip
from moodwire.model import folder
from moodwire.model.evaluation import without_context
from moodwire.model.scorer import MHLSTMScorer
from moodwire.records import LABELS
from moodwire.streams.shifts.detector import Detector
from moodwire.streams.shifts.votes import Vote

DAY = 1440
# Tweets a minute: days of calm, minutes from one incident to the next, and minutes that each lasts.
RATES = {1: (360, 4 * DAY + 317, DAY), 10: (150, DAY + 197, 180), 100: (60, 7 * 60 + 13, 40)}
INCIDENTS, WARM_UP = 60, 2 * DAY
FIXED_WINDOW = 200


def model_answers(options):
    """The model's label and mood scores for each tweet, and the tweets of each true class."""
    sets = (half(labelled(options.data, name), options.half) for name in options.sets.split(","))
    items, gold = unzip([tweet for tweets in sets for tweet in tweets])
    scores = MHLSTMScorer(folder.load(options.model)).score(without_context(items))
    answers = [(score.label, (score.negative, score.positive)) for score in scores]
    return answers, [np.flatnonzero(np.array(gold) == label) for label in LABELS]


def minutes(model, rate, count, is_incident, rng):
    """Each minute's times, and the model's answers."""
    (answers, pools), wander = model, 0.0
    for minute in range(count):
        day = math.sin(2 * math.pi * minute / DAY)
        wander += -wander / 60 + rng.normal(0, 0.02 * math.sqrt(2 / 60))
        negative = 0.2 + 0.02 * day + wander + 0.2 * is_incident(minute)
        tweets = rng.poisson(rate * (1 + 0.7 * day) * rng.gamma(10, 0.1))
        classes = rng.multinomial(tweets, [negative, 0.6 * (1 - negative), 0.4 * (1 - negative)])
        drawn = [
            pool[rng.integers(len(pool), size=n)] for pool, n in zip(pools, classes, strict=True)
        ]
        yield (
            np.sort(60 * (minute + rng.random(tweets))).tolist(),
            [answers[n] for n in rng.permutation(np.concatenate(drawn)).tolist()],
        )


def alerts(stream, threshold, sensitivity):
    """For our detector and the fixed rule: each alert's kind, time and count of tweets so far."""
    detector, numbers, ours, fixed = Detector.of("brand"), itertools.count(), [], []
    window, negatives, armed, seen, counts = deque(), 0, True, 0, []
    for times, answers in stream:
        counts.append(seen)
        for time_s, (label, scores) in zip(times, answers, strict=True):
            n, seen = 2 * next(numbers), seen + 1
            detector.hear(Vote("brand", time_s, True, "model", label, scores, n, None, n + 1), 0)
            window.append(label == "negative")
            negatives += window[-1] - (window.popleft() if len(window) > FIXED_WINDOW else 0)
            if armed and negatives > threshold * FIXED_WINDOW:
                fixed.append(("negative", time_s, seen))
            armed = negatives <= (threshold - (0 if armed else 0.05)) * FIXED_WINDOW
        for shift in detector.advance(0, sensitivity):
            if not shift.ended_at:
                ours.append((shift.kind, shift.detected_at.timestamp(), seen))
    return (ours, fixed), counts


def measure(model, rate, threshold, options):
    rng = np.random.default_rng([rate, options.half == "report"])
    days, every, lasting = RATES[rate]
    days, incidents = round(days * options.scale), round(INCIDENTS * options.scale)
    calm = minutes(model, rate, days * DAY, lambda minute: False, rng)
    false_alerts, _ = alerts(calm, threshold, options.sensitivity)

    def is_incident(minute):
        return minute >= WARM_UP and (minute - WARM_UP) % every < lasting

    stream = minutes(model, rate, WARM_UP + incidents * every, is_incident, rng)
    raised, counts = alerts(stream, threshold, options.sensitivity)
    for name, false, found in zip(
        ("moodwire", "fixed threshold"), false_alerts, raised, strict=True
    ):
        delays = []
        for start in range(WARM_UP, WARM_UP + incidents * every, every):
            within = (
                (seen - counts[start], time_s / 60 - start)
                for kind, time_s, seen in found
                if kind == "negative" and 0 < time_s / 60 - start <= lasting
            )
            delays += itertools.islice(within, 1)
        tweets, waited = (statistics.median(column) for column in zip(*delays, strict=True))
        false_rate = f"{30 * len(false) / days:.2f} ({len(false)} in {days} days)"
        yield [rate, name, f"{len(delays)} of {incidents}", round(tweets), waited, false_rate]


def main():
    options = arguments(
        __doc__,
        model="default",
        half="choose",
        scale=1.0,
        sensitivity="normal",
        sets="airline,sanders",
    )
    model = answers, pools = model_answers(options)
    called = [statistics.fmean(answers[n][0] == "negative" for n in pool) for pool in pools]
    calm, bad = (p * called[0] + (1 - p) * (0.6 * called[1] + 0.4 * called[2]) for p in (0.2, 0.4))
    print(f"The model calls {calm:.1%} negative in calm, and {bad:.1%} in an incident.\n")
    rows = [row for rate in RATES for row in measure(model, rate, (calm + bad) / 2, options)]
    heading = ["Tweets a minute", "Rule", "Found", "Median delay, tweets", "Minutes"]
    table([*heading, "False alerts in 30 days"], rows)


if __name__ == "__main__":
    main()
