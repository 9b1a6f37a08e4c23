"""How soon the detector finds a crisis and how often it cries wolf, beside an ideal CUSUM.

Streams are drawn from real labelled tweets about brands, each scored once by the model. Each tweet
has an author and a wording of its own, so the hours' tallies are summed here directly.

Volume swings from 0.3 to 1.7 times its mean over the day, is four times as high in one rush hour,
and comes in bursts. Weekends have three times the volume. The true negative share is 20% on
weekdays and 35% at weekends, with a daily swing of 2 points and a wander of 2 points that lasts
about an hour. All of this follows local time, and the clocks change every 25 days.

Each crisis and each surge branches off the calm stream, at a time when no shift is open. A surge
leaves the mood as it is, and has 3 or 10 times the volume for 1 to 12 hours.

The ideal CUSUM reads the same labels, and is told the calm and the crisis rates of negative and of
other tweets, at each minute. Its threshold is the lowest that gives no more false alerts on the
calm stream than moodwire does.
"""

import gc
import itertools
import math
import statistics
from typing import NamedTuple

import msgspec
import numpy as np

from benchmarks.accuracy import half
from benchmarks.common import arguments, labelled, table
from benchmarks.targets import AIRLINES
from moodwire.model import folder
from moodwire.model.serving.scorer import MHLSTMScorer
from moodwire.model.training.evaluation import without_context
from moodwire.model.training.gold import unzip
from moodwire.records import LABELS
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.detection.baseline import LOOKBACK_HOURS, History
from moodwire.streams.detection.cusum import Scanner
from moodwire.streams.detection.evidence import THRESHOLDS
from moodwire.streams.detection.scan import Scan
from moodwire.streams.detection.tallies import STEP_S, Moods, Step, Tally

DAY = 1440  # minutes
START, WARM_DAYS = 19_000 * DAY, 28
# Tweets a day, and the days of calm that follow the first four weeks.
RATES = {15: 1440, 50: 1440, 300: 720, 1440: 360, 14_400: 120, 144_000: 30}
# The rise in the true negative share, and the volume as a multiple.
CRISES = {"+20": (0.2, 1), "+40": (0.4, 1), "+40, 3 times the volume": (0.4, 3)}
SUBJECTS = Brands(AIRLINES.written | dict.fromkeys(["Apple", "Google", "Microsoft", "Twitter"], ""))


class Pool:
    """The tweets of each true class, with the model's scores for the brand that they name first."""

    def __init__(self, options):
        sets = (half(labelled(options.data, n), options.half) for n in options.sets.split(","))
        items, gold = unzip([tweet for tweets in sets for tweet in tweets])
        scorer = MHLSTMScorer(folder.load(options.model))
        verdicts = scorer.begin(without_context(items), SUBJECTS.places)()
        scores = [verdict.on(next(iter(verdict.adjustments), "")) for verdict in verdicts]
        rows = [
            (s.label == "negative", s.label == "positive", s.negative, s.positive) for s in scores
        ]
        self.values = np.array(rows, float).T
        self.is_negative = self.values[0] > 0
        self.classes = [np.flatnonzero(np.array(gold) == label) for label in LABELS]

    def called_negative(self, share):
        negative, neutral, positive = (self.is_negative[some].mean() for some in self.classes)
        return share * negative + (1 - share) * (0.6 * neutral + 0.4 * positive)


class Stream(NamedTuple):
    minutes: np.ndarray  # each tweet's time
    rows: np.ndarray  # and its place in the pool


def rhythm(minutes):
    """The calm volume, as a multiple of its mean, and the calm negative share."""
    local = minutes + 60 * (minutes // (25 * DAY) % 2)
    day, is_rush = np.sin(2 * np.pi * local / DAY), local % DAY // 60 == 12
    is_weekend = local // DAY % 7 >= 5
    volume = (1 + 0.7 * day) * (1 + 3 * is_rush) * (1 + 2 * is_weekend)
    return volume / (1.114 * 11 / 7), 0.2 + 0.02 * day + 0.15 * is_weekend


def draw(pool, per_day, first, count, rng, rise=0, factor=1):
    minutes, keep = np.arange(first, first + count), 1 - 1 / 60
    steps = rng.normal(0, 0.02 * math.sqrt(2 / 60), count).tolist()
    start = rng.normal(0, 0.02)
    wander = np.fromiter(
        itertools.accumulate(steps, lambda w, s: keep * w + s, initial=start), float
    )
    volume, share = rhythm(minutes)
    tweets = rng.poisson(factor * per_day / DAY * volume * rng.gamma(10, 0.1, count))
    negative = np.repeat(share + rise + wander[1:], tweets)
    luck = rng.random(len(negative))
    classes = (luck > negative).astype(int) + (luck > negative + 0.6 * (1 - negative))
    rows = np.zeros(len(classes), int)
    for n, some in enumerate(pool.classes):
        rows[classes == n] = rng.choice(some, (classes == n).sum())
    return Stream(np.sort(np.repeat(minutes, tweets) + rng.random(len(rows))), rows)


def between(stream, first, end):
    part = slice(*np.searchsorted(stream.minutes, [first, end]))
    return Stream(stream.minutes[part], stream.rows[part])


def joined(calm, first, start, branch):
    return Stream(*map(np.concatenate, zip(between(calm, first, start), branch, strict=True)))


def tallies_of(pool, stream):
    """Each hour with its tally, as `HourOfVotes` would give it."""
    hours = np.unique(stream.minutes // 60).astype(int).tolist()
    for hour in hours:
        minutes, rows = between(stream, 60 * hour, 60 * hour + 60)
        values = pool.values[:, rows]
        times = (minutes * 60 // STEP_S).astype(int) * STEP_S
        firsts = np.flatnonzero(np.append(True, times[1:] > times[:-1]))
        counts, sums = np.diff(firsts, append=len(rows)), np.add.reduceat(values, firsts, axis=1)
        columns = (
            times[firsts],
            0 * counts,
            counts,
            counts,
            counts,
            *sums[:2].astype(int),
            *sums[2:],
        )
        steps = list(map(Step, *(column.tolist() for column in columns)))
        negative, positive, *scores = sums.sum(axis=1).tolist()
        squares = (values[2:] ** 2).sum(axis=1).tolist()
        moods = Moods(len(rows), int(negative), int(positive), *scores, *squares, len(rows))
        packed = msgspec.msgpack.encode(steps)
        yield hour, Tally(len(rows), len(rows), 1, steps[-1].time_s, {"model": moods}, packed)


def shifts_in(pool, stream, tallies, options):
    """After each hour, the shifts that it had. `tallies` has the earlier hours, and gets these."""
    scan = Scan.decode(tallies[max(tallies)].scan if tallies else b"")
    tallies.update(new := dict(tallies_of(pool, stream)))
    scanner = Scanner(scan, tallies, History(tallies, {}, {}), THRESHOLDS[options.sensitivity])
    for hour, tally in new.items():
        ended = list(scanner.hour(hour, math.inf))
        tally.scan = scan.encode()
        yield from [*ended, scan.course] if scan.course else ended


def alerts_after(pool, calm, tallies, start, branch, options):
    """The minutes until the first alert, and until one says `negative`; or infinity."""
    hour, first = start // 60, math.inf
    earlier = {h: tallies[h] for h in range(hour - LOOKBACK_HOURS, hour) if h in tallies}
    for shift in shifts_in(pool, joined(calm, 60 * hour, start, branch), earlier, options):
        first = min(first, shift.detected_s / 60 - start)
        if "negative" in (*shift.signs, *shift.calmed):
            return first, (shift.graded_s + STEP_S) / 60 - start
    return first, math.inf


def ideal_sums(pool, per_day, stream, crisis):
    """The ideal CUSUM after each tweet, and whether it had fallen to nothing before it."""
    (rise, factor), first = crisis, int(stream.minutes[0])
    volume, share = rhythm(np.arange(first, int(stream.minutes[-1]) + 1))
    calm, bad = pool.called_negative(share), pool.called_negative(share + rise)
    by_label = np.log(factor * np.stack(((1 - bad) / (1 - calm), bad / calm)))
    minutes = stream.minutes - first
    gains = by_label[pool.is_negative[stream.rows].astype(int), minutes.astype(int)]
    walk = np.cumsum(gains)
    if factor > 1:
        due = np.append(0, np.cumsum(volume)) * per_day / DAY
        walk -= (factor - 1) * np.interp(minutes, np.arange(len(due)), due)
    lowest = np.minimum.accumulate(walk - gains)
    return np.maximum(walk - lowest, 0), walk - gains <= lowest


def ideal_threshold(sums, restarts, false_alerts):
    """Above all but so many of the calm stream's excursions."""
    return np.sort(np.maximum.reduceat(sums, np.flatnonzero(restarts)))[-1 - false_alerts]


def delays(pool, per_day, calm, tallies, start, crisis, limit, options, rng):
    """Ours and the ideal's. A crisis is missed after 600 tweets or 20 days."""
    volume, _ = rhythm(np.arange(start, start + 20 * DAY))
    lasting = max(5, np.searchsorted(np.cumsum(volume), 600 * DAY / per_day / crisis[1]))
    bad = draw(pool, per_day, start, lasting, rng, *crisis)
    whole = joined(calm, start - 10 * lasting, start, bad)
    is_over = (ideal_sums(pool, per_day, whole, crisis)[0] > limit) & (whole.minutes > start)
    ideal = whole.minutes[is_over].min(initial=math.inf) - start
    return *alerts_after(pool, calm, tallies, start, bad, options), ideal


def measure(pool, per_day, options):
    """A row of the table."""
    rng = np.random.default_rng([per_day, options.half == "report"])
    days, warm, tallies = round(RATES[per_day] * options.scale), START + WARM_DAYS * DAY, {}
    calm = draw(pool, per_day, START, (WARM_DAYS + days) * DAY, rng)
    shifts = {shift.start_s: shift for shift in shifts_in(pool, calm, tallies, options)}.values()
    false = sum(shift.detected_s >= 60 * warm for shift in shifts)

    def starts(count):
        drawn = (int(rng.integers(warm, warm + days * DAY)) for _ in itertools.count())
        spans = [(s.detected_s / 60, s.last_s / 60 + 60) for s in shifts]
        free = (start for start in drawn if not any(a <= start <= b for a, b in spans))
        return itertools.islice(free, count)

    row, found = [f"{per_day:,}"], 0
    for crisis in CRISES.values():
        sums = ideal_sums(pool, per_day, between(calm, warm, math.inf), crisis)
        limit = ideal_threshold(*sums, false)
        trials = [
            delays(pool, per_day, calm, tallies, start, crisis, limit, options, rng)
            for start in starts(options.crises)
        ]
        found += sum(math.isfinite(first) for first, _, _ in trials)
        first, negative, ideal = map(statistics.median, zip(*trials, strict=True))
        row.append(f"{_minutes(first)} ({first / ideal:.2f})")
    row += [_minutes(negative), found, f"{30 * false / days:.2f} ({false} in {days:,} days)"]

    called = 0
    for start in starts(options.surges):
        surge = draw(pool, per_day, start, rng.integers(60, 720), rng, 0, rng.choice([3, 10]))
        called += math.isfinite(alerts_after(pool, calm, tallies, start, surge, options)[1])
    return [*row, called]


def _minutes(value):
    return f"{value:.1f}" if value < 10 else f"{value:,.0f}"


def main():
    options = arguments(
        __doc__,
        model="default",
        half="choose",
        scale=1.0,
        crises=200,
        surges=50,
        rates=",".join(map(str, RATES)),
        sensitivity="normal",
        sets="airline,sanders",
    )
    pool = Pool(options)
    gc.disable()  # Nothing here makes cycles.
    calm, *bad = (f"{pool.called_negative(share):.0%}" for share in (0.2, 0.4, 0.6))
    print(f"The model sees true shares of 20%, 40% and 60% as {calm}, {' and '.join(bad)}.")
    print("Each delay is the median in minutes, with its ratio to the ideal's.\n")
    heading = ["Tweets a day", *CRISES, "That, until it says `negative`"]
    heading += [f"Found, of {len(CRISES) * options.crises}", "False alerts in 30 days"]
    heading += [f"Surges called `negative`, of {options.surges}"]
    table(heading, [measure(pool, int(rate), options) for rate in options.rates.split(",")])


if __name__ == "__main__":
    main()
