"""How soon the detector finds a crisis and how often it cries wolf, beside an ideal CUSUM.

Streams are drawn from real labelled tweets about brands, each scored once by the model, and go
through matching, voting and the detector. Volume swings from 0.3 to 1.7 times its mean over the
day, and comes in bursts. The true negative share is 20%, with a daily swing of 2 points either way
and a wander of 2 points that lasts about an hour. Each crisis branches off the calm stream.

The ideal CUSUM reads the same labels, and is told the calm and the crisis rates of negative and of
other tweets, at each time of day. Its threshold is the lowest that gives no more false alerts on
the calm stream than moodwire does.
"""

import itertools
import math
import statistics
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from benchmarks.accuracy import half
from benchmarks.common import arguments, labelled, table
from benchmarks.targets import AIRLINES
from moodwire.model import folder
from moodwire.model.serving.scorer import MHLSTMScorer
from moodwire.model.training.evaluation import without_context
from moodwire.model.training.gold import unzip
from moodwire.records import LABELS, ContextIds, InContext, Post, Result
from moodwire.streams.alerting.detector import Detector, Timeline
from moodwire.streams.alerting.signals import votes_by_brand
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.detection.evidence import THRESHOLDS

DAY = 1440  # minutes
START = 19_000 * DAY
# Tweets a day, and the days of calm that follow the first month.
RATES = {15: 1440, 50: 1440, 300: 720, 1440: 360, 14_400: 180, 144_000: 60}
# The true negative share, and the volume as a multiple.
CRISES = {"40%": (0.4, 1), "60%": (0.6, 1), "60%, 3 times the volume": (0.6, 3)}
BRANDS = Brands({"Acme": "", "Zenith": ""})
SUBJECTS = Brands(AIRLINES.written | dict.fromkeys(["Apple", "Google", "Microsoft", "Twitter"], ""))


class Pool:
    """The tweets of each true class, with the model's scores for the brand that they name first."""

    def __init__(self, options):
        sets = (half(labelled(options.data, n), options.half) for n in options.sets.split(","))
        items, gold = unzip([tweet for tweets in sets for tweet in tweets])
        self.texts = [item.tweet.text.removeprefix("RT ") for item in items]
        scorer = MHLSTMScorer(folder.load(options.model))
        verdicts = scorer.begin(without_context(items), SUBJECTS.places)()
        self.scores = [verdict.on(next(iter(verdict.adjustments), "")) for verdict in verdicts]
        self.is_negative = np.array([scores.label == "negative" for scores in self.scores])
        self.classes = [np.flatnonzero(np.array(gold) == label) for label in LABELS]

    def called_negative(self, share):
        negative, neutral, positive = (self.is_negative[some].mean() for some in self.classes)
        return share * negative + (1 - share) * (0.6 * neutral + 0.4 * positive)


class Stream(NamedTuple):
    minutes: np.ndarray  # each tweet's time
    rows: np.ndarray  # and its place in the pool


def draw(pool, per_day, first, count, rng, share=0.2, factor=1):
    minutes = np.arange(first, first + count)
    day, keep = np.sin(2 * np.pi * minutes / DAY), 1 - 1 / 60
    steps = rng.normal(0, 0.02 * math.sqrt(2 / 60), count)
    start = rng.normal(0, 0.02)
    wander = np.fromiter(
        itertools.accumulate(steps, lambda w, s: keep * w + s, initial=start), float
    )
    tweets = rng.poisson(factor * per_day / DAY * (1 + 0.7 * day) * rng.gamma(10, 0.1, count))
    negative = np.repeat(share + 0.02 * day + wander[1:], tweets)
    luck = rng.random(len(negative))
    classes = (luck > negative).astype(int) + (luck > negative + 0.6 * (1 - negative))
    rows = np.zeros(len(classes), int)
    for n, some in enumerate(pool.classes):
        rows[classes == n] = rng.choice(some, (classes == n).sum())
    return Stream(np.sort(np.repeat(minutes, tweets) + rng.random(len(rows))), rows)


def between(stream, first, end):
    part = slice(*np.searchsorted(stream.minutes, [first, end]))
    return Stream(stream.minutes[part], stream.rows[part])


def votes_in(pool, stream):
    """Each tweet is made a wording and an author of its own."""
    results, context = [], ContextIds([], [], [])
    item = InContext(Post("", ""))
    for minute, row in zip(stream.minutes.tolist(), stream.rows.tolist(), strict=True):
        id, scores = f"{minute:.7f}", pool.scores[row]
        time = datetime.fromtimestamp(60 * minute, UTC)
        result = Result(id, f"Acme {id} {pool.texts[row]}", id, time, hashtags=[], context=context)
        result.label, result.scores, result.model = scores.label, scores, "model"
        BRANDS.tag(result, item)
        results.append(result)
    return votes_by_brand(results, BRANDS).get("Acme", [])


class Hours(dict):
    """Tallies in memory."""

    def load(self, brand, first, end):
        return {hour: self[hour] for hour in range(first, end) if hour in self}

    def save(self, brand, hours):
        self.update(hours)


def alerts_in(pool, stream, hours, options):
    """Each incident's minute of detection. `hours` gets the tallies."""
    detector = Detector(Timeline("Acme", hours), lambda *_: (), THRESHOLDS[options.sensitivity])
    found, (first, last) = {}, stream.minutes[[0, -1]] // 60 * 60
    chunk = 60 * max(1, round(50_000 * (last + 60 - first) / 60 / len(stream.rows)))
    for start in np.arange(first, last + 60, chunk):
        detector.hear(votes_in(pool, between(stream, start, start + chunk)))
        detector.count()
        for findings in detector.test(math.inf, {}):
            found |= {i.start_s: i.detected_s / 60 for i in findings.courses}
        detector.timeline.save()
    return sorted(found.values())


def ideal_sums(pool, per_day, stream, crisis):
    """The ideal CUSUM after each tweet, and whether it had fallen to nothing before it."""
    share, factor = crisis
    calm, bad = pool.called_negative(0.2), pool.called_negative(share)
    is_negative, angle = pool.is_negative[stream.rows], 2 * np.pi * stream.minutes / DAY
    gains = np.log(factor * np.where(is_negative, bad / calm, (1 - bad) / (1 - calm)))
    due = per_day / (2 * np.pi) * (angle - 0.7 * np.cos(angle))
    walk = np.cumsum(gains) - (factor - 1) * (due - due[0])
    lowest = np.minimum.accumulate(walk - gains)
    return np.maximum(walk - lowest, 0), walk - gains <= lowest


def ideal_threshold(sums, restarts, false_alerts):
    """Above all but so many of the calm stream's excursions."""
    return np.sort(np.maximum.reduceat(sums, np.flatnonzero(restarts)))[-1 - false_alerts]


def delays(pool, per_day, calm, hours, start, crisis, limit, options, rng):
    """Minutes to our alert and to the ideal one, or infinity past 600 tweets or 20 days."""
    lasting = min(max(20, math.ceil(600 * DAY / per_day / crisis[1])), 20 * DAY)
    bad, hour = draw(pool, per_day, start, lasting, rng, *crisis), start // 60

    def after(first):
        return Stream(*map(np.concatenate, zip(between(calm, first, start), bad, strict=True)))

    earlier = Hours({h: value for h, value in hours.items() if h < hour})
    ours = [
        minute for minute in alerts_in(pool, after(60 * hour), earlier, options) if minute > start
    ]
    whole = after(start - 10 * lasting)
    over = whole.minutes[
        (ideal_sums(pool, per_day, whole, crisis)[0] > limit) & (whole.minutes > start)
    ]
    return min(ours, default=math.inf) - start, min(over, default=math.inf) - start


def measure(pool, per_day, options):
    rng = np.random.default_rng([per_day, options.half == "report"])
    days, hours = round(RATES[per_day] * options.scale), Hours()
    warm = START + DAY * (28 if per_day < 10_000 else 3)
    calm = draw(pool, per_day, START, warm - START + days * DAY, rng)
    false = sum(minute >= warm for minute in alerts_in(pool, calm, hours, options))
    for name, crisis in CRISES.items():
        sums = ideal_sums(pool, per_day, between(calm, warm, math.inf), crisis)
        limit = ideal_threshold(*sums, false)
        starts = rng.integers(warm, warm + days * DAY, options.crises).tolist()
        ours, ideal = zip(
            *(delays(pool, per_day, calm, hours, s, crisis, limit, options, rng) for s in starts),
            strict=True,
        )
        found = f"{sum(map(math.isfinite, ours))} of {len(ours)}"
        ours, ideal = statistics.median(ours), statistics.median(ideal)
        false_rate = f"{30 * false / days:.2f} ({false} in {days} days)"
        yield [f"{per_day:,}", name, found, ours, ideal, f"{ours / ideal:.2f}", false_rate]


def main():
    options = arguments(
        __doc__,
        model="default",
        half="choose",
        scale=1.0,
        crises=60,
        rates=",".join(map(str, RATES)),
        sensitivity="normal",
        sets="airline,sanders",
    )
    pool = Pool(options)
    calm, *bad = (f"{pool.called_negative(share):.1%}" for share in (0.2, 0.4, 0.6))
    print(f"The model calls {calm} negative in calm, and {' or '.join(bad)} in a crisis.\n")
    rows = [row for rate in options.rates.split(",") for row in measure(pool, int(rate), options)]
    heading = ["Tweets a day", "Crisis", "Found", "Median minutes", "Ideal", "Ratio"]
    table([*heading, "False alerts in 30 days"], rows)


if __name__ == "__main__":
    main()
