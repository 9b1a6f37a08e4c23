"""Page's CUSUM tests over a brand's tallies, in tweet time. The same tallies give the same result.

Evidence adds up, and a sum starts again whenever it falls to zero.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
from msgspec import Struct, field

from moodwire.periods import HOUR_S
from moodwire.records import Kind
from moodwire.streams.detection.baseline import HISTORY_HOURS, Baseline, History
from moodwire.streams.detection.course import LONGEST_S, Course, Sums, copies_limit
from moodwire.streams.detection.evidence import (
    HYPOTHESES,
    Hypothesis,
    Thresholds,
    threshold,
    weights_for,
)
from moodwire.streams.detection.tallies import STEP_S, Moods, Step, Tally

SILENCE_S = 24 * HOUR_S
REACH_HOURS = HISTORY_HOURS + 2 * LONGEST_S // HOUR_S  # How far ahead a post can make a difference.
_STEP_WORTH = 25  # The posts of one step answer the same event, so they weigh this much at most.
_BACKLOG_S = 120  # After a pause in the feed, its delayed posts may arrive for this long.
_SHORTEST_SURGE_S, _FEWEST_POSTS = 180, 20
_FEWEST_FOR_PRAISE = 150  # A positive shift needs this many votes in its baseline.


class Scan(Struct, array_like=True):
    """The state between two steps. It is saved after each hour, so a test can start from there."""

    last_s: int | None = None
    evidence: list[float] = field(default_factory=lambda: [0.0] * len(HYPOTHESES))
    since_s: list[int] = field(default_factory=lambda: [0] * len(HYPOTHESES))
    held_back: float = 0.0  # The posts that would have been usual during the last pause.
    paused_until_s: int = 0
    course: Course | None = None
    past: list[tuple[int, int]] = field(default_factory=list)  # Earlier shifts' spans.
    ended_s: int = -(2**40)  # When the last shift ended.
    first_hour: int = -(2**40)  # The baseline begins here. A lasting shift moves it.

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @classmethod
    def decode(cls, value: bytes) -> "Scan":
        return _scan.decode(value) if value else cls()


_scan = msgspec.msgpack.Decoder(Scan)


@dataclass
class Scanner:
    """Carries a `Scan` forward, hour by hour."""

    scan: Scan
    tallies: Mapping[int, Tally]
    history: History
    thresholds: Thresholds
    baseline: Baseline | None = None

    def hour(self, hour: int, until_s: float) -> Iterator[Course]:
        """Test an hour's steps, up to `until_s`. Yields the shifts that end in it."""
        scan, tally = self.scan, self.tallies[hour]
        steps = [step for step in tally.steps if step.time_s <= until_s]
        if steps and scan.course and steps[0].time_s - scan.course.last_s > SILENCE_S:
            scan.course.end("silence")
            yield self._close(scan.course)
        while steps:  # an ending changes the baseline
            self.baseline = self._learn(hour)
            if not self.baseline:
                scan.last_s = steps[-1].time_s
                return
            steps = self._test(steps, list(tally.moods), self.baseline)
            if scan.course and scan.course.ending:
                yield self._close(scan.course)

    def _learn(self, hour: int) -> Baseline | None:
        """Learn the baseline, without past shifts and any rise that is still being tested."""
        scan, now_s = self.scan, hour * HOUR_S
        scan.past = [span for span in scan.past if span[1] > now_s - HISTORY_HOURS * HOUR_S]
        starts = [s for s, found in zip(scan.since_s, scan.evidence, strict=True) if found > 3]
        starts += [scan.course.start_s] if scan.course else []
        shift_spans = [*scan.past, *((start_s, now_s) for start_s in starts)]
        baseline = self.history.baseline(hour, scan.first_hour, shift_spans)
        return baseline or self.history.baseline(hour, scan.first_hour, scan.past)

    def _test(self, steps: list[Step], scorers: list[str], baseline: Baseline) -> list[Step]:
        """Test the steps until a shift ends, and return those that are left."""
        scan, thresholds, most_copies = self.scan, self.thresholds, copies_limit(baseline)
        weights = [[weights_for(t, s, baseline, thresholds) for t in HYPOTHESES] for s in scorers]
        limit = threshold(baseline) + thresholds.caution
        limits = [limit + test.caution for test in HYPOTHESES]
        evidence, since_s = scan.evidence, scan.since_s
        for place, step in enumerate(steps):
            expected = self._expected(step, baseline)
            worth = 1 / (1 + max(0, step.votes - 1) / (_STEP_WORTH + 4 * expected))
            if scan.course:
                scan.course.step(step, expected, worth, baseline, scorers[step.scorer])
                if scan.course.ending:
                    return steps[place + 1 :]
            negative, positive = worth * step.negative_score, worth * step.positive_score
            others = worth * step.votes - negative
            neither, posts, voting = others - positive, step.posts, step.voting
            # The wait for the step's first post is counted first, and stops at a sum of zero.
            waited = expected / posts
            for n, (a, b, c, d, e, f, g) in enumerate(weights[step.scorer]):
                found = evidence[n] + g * waited
                if found <= 0:
                    found, since_s[n] = 0.0, step.time_s
                found += a * negative + b * others + c * positive + d * neither
                found += e * posts + f * voting + g * (expected - waited)
                evidence[n] = max(0.0, min(found, 2 * limits[n]))
                if found >= limits[n] and self._raise(HYPOTHESES[n], since_s[n], step, baseline):
                    evidence[n] = 0.0
            if step.copies >= most_copies:
                self._show("spreading", ["spreading"], step.copied_since_s, step, baseline)
        return []

    def _expected(self, step: Step, baseline: Baseline) -> float:
        """The posts that would be usual since the last step.

        A pause in the feed is no sign of calm, and the batch that ends it is no surge.
        """
        scan, rate, time_s = self.scan, baseline.rate, step.time_s
        last_s = time_s - STEP_S if scan.last_s is None else max(scan.last_s, time_s - SILENCE_S)
        scan.last_s, per_s = time_s, rate.by_hour[time_s // HOUR_S % 24] / HOUR_S
        due = per_s * (time_s - last_s) if time_s - last_s < 600 else rate.expected(last_s, time_s)
        expected = min(due, 120 * per_s + 5)  # times may be given to the minute
        if due > expected:
            scan.held_back, scan.paused_until_s = due - expected, time_s
        if scan.held_back and time_s - scan.paused_until_s <= _BACKLOG_S:
            taken = min(scan.held_back, max(0, step.posts - expected))
            scan.held_back -= taken
            return expected + taken
        return expected

    def _raise(self, test: Hypothesis, since_s: int, step: Step, baseline: Baseline) -> bool:
        """A sum has reached its threshold. Returns False if it must wait for more posts."""
        sums = self._sums(since_s, step.time_s, baseline)
        lasted_s, fewest = step.time_s - since_s, self.thresholds.complaints
        if test.factor:
            kind, signs = _surge(sums, baseline, lasted_s, fewest, test, self.scan.course)
        elif test.positive:
            kind, signs = "positive", ["positive"] if _is_praise(sums, baseline) else []
        else:
            kind, signs = "negative", ["negative"] if sums.negative >= fewest else []
        if signs:
            self._show(kind, signs, since_s, step, baseline)
        is_brief = test.factor and lasted_s < _SHORTEST_SURGE_S
        return bool(signs) or (sums.posts >= 2 * _FEWEST_POSTS and not is_brief)

    def _show(
        self, kind: Kind, signs: list[Kind], since_s: int, step: Step, baseline: Baseline
    ) -> None:
        scan = self.scan
        if not scan.course:
            since_s = max(since_s, scan.ended_s)
            sums = self._sums(since_s, step.time_s, baseline)
            scan.course = Course.open(kind, since_s, step.time_s, sums)
        scan.course.show(kind, signs, step.time_s)

    def _sums(self, start_s: int, last_s: int, baseline: Baseline) -> Sums:
        sums = Sums(expected=baseline.rate.expected(start_s, last_s + STEP_S))
        for hour in range(start_s // HOUR_S, last_s // HOUR_S + 1):
            if tally := self.tallies.get(hour):
                normals = [baseline.moods.get(scorer) for scorer in tally.moods]
                for step in tally.steps:
                    if start_s <= step.time_s <= last_s:
                        sums.add(step, 0, normals[step.scorer])
        return sums

    def _close(self, course: Course) -> Course:
        scan = self.scan
        scan.course, scan.evidence[:] = None, [0.0] * len(HYPOTHESES)
        scan.ended_s = course.end_s or course.last_s
        if course.ending == "new baseline":
            scan.first_hour = course.start_s // HOUR_S
        else:
            scan.past.append((course.start_s, scan.ended_s))
        return course


class Retest(NamedTuple):
    """What was found in a period that was tested again."""

    start_s: int
    end_s: int
    courses: list[Course]  # Every shift of the period, with the open one last.
    had_shifts: bool  # Whether an earlier test of the period may have found any.
    scans: dict[int, bytes]  # The test's new state after each hour in which it has changed.
    last_s: int | None  # The time of the last step that was tested.
    baseline: Baseline | None  # The baseline at that time.


def last_hour_reached(hour: int, now_s: float) -> int:
    """The last hour whose test a change in `hour` can still affect."""
    return int(min(hour + REACH_HOURS, now_s / HOUR_S))


def retest(
    tallies: Mapping[int, Tally],
    first: int,
    last: int,
    now_s: float,
    carried: Mapping[str, Moods],
    thresholds: Thresholds,
) -> Retest:
    """Run the test again after the tallies of the hours from `first` to `last` have changed.

    `tallies` runs from the start of the first hour's history to `last_hour_reached`.
    """
    history, end = History(tallies, carried), last_hour_reached(last, now_s)
    earlier = [hour for hour in history.hours if hour < first]
    scan = Scan.decode(tallies[earlier[-1]].scan if earlier else b"")
    scanner = Scanner(scan, tallies, history, thresholds)
    start_s = min(first * HOUR_S, scan.course.start_s if scan.course else 2**62)
    had_shifts = len(history.hours) == len(earlier) or first not in tallies
    found: list[Course] = []
    scans = {}
    for hour in history.hours[len(earlier) :]:
        found += scanner.hour(hour, now_s)
        if (state := scan.encode()) != tallies[hour].scan:
            before, scans[hour] = Scan.decode(tallies[hour].scan), state
            had_shifts |= bool(before.course) or before.ended_s > start_s
        if hour > last + HISTORY_HOURS and not scan.course:
            end = hour
            break
    found += [scan.course] if scan.course else []
    end_s = (end + 1) * HOUR_S
    return Retest(start_s, end_s, found, had_shifts, scans, scan.last_s, scanner.baseline)


def _is_praise(sums: Sums, baseline: Baseline) -> bool:
    """A young baseline may have been learnt in a crisis, whose end must not pass for praise."""
    after_crisis = baseline.hours < 48 and sums.excess < -0.15 * sums.votes
    is_enough = sums.positive >= _FEWEST_POSTS / 2 and baseline.votes >= _FEWEST_FOR_PRAISE
    return is_enough and not after_crisis


def _surge(
    sums: Sums,
    baseline: Baseline,
    lasted_s: int,
    fewest: int,
    test: Hypothesis,
    course: Course | None,
) -> tuple[Kind, list[Kind]]:
    """Classify a rise in the rate of posts: its kind, and the signs that it shows, if any."""
    usual = sums.expected * baseline.rate.voting
    z_score = sums.excess / math.sqrt(sums.variance + 1e-9)
    has_more_votes = sums.voting >= max(1.8 * usual, usual + 4 * math.sqrt(usual))
    # During a shift this runs again and again, so the share is then left to its own tests.
    has_turned = not course and z_score >= 2 and sums.excess > 0.17 * sums.votes
    if has_turned and sums.negative >= fewest and (test.negative or has_more_votes):
        return "negative", ["negative", "volume"] if has_more_votes else ["negative"]
    is_mostly_complaints = sums.negative >= max(0.6 * sums.votes, _FEWEST_POSTS) and z_score > -1
    was_so_before = sums.usual_negative >= 0.45 * sums.votes
    if has_more_votes and is_mostly_complaints and (was_so_before or not course):
        return "negative", ["volume"]
    is_surge = lasted_s >= _SHORTEST_SURGE_S and sums.posts >= _FEWEST_POSTS and not test.negative
    return "volume", ["volume"] if is_surge else []
