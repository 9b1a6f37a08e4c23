"""Page's CUSUM tests over a brand's tallies, in tweet time. The same tallies give the same result.

Evidence adds up, and a sum starts again whenever it falls to zero.
"""

import bisect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from moodwire.periods import DAY_S, HOUR_S
from moodwire.streams.detection.baseline import LOOKBACK_HOURS, Baseline, History, WeeklyBaseline
from moodwire.streams.detection.course import LONGEST_S, Course, comparable, copies_limit
from moodwire.streams.detection.evidence import (
    HYPOTHESES,
    SUSPECT,
    Thresholds,
    threshold,
    threshold_in_surge,
    weights_for,
)
from moodwire.streams.detection.rhythm import WEEK_HOURS
from moodwire.streams.detection.scan import Scan
from moodwire.streams.detection.signs import ReadWidened, Signs
from moodwire.streams.detection.tallies import STEP_S, Step, Tally

# How far ahead a post can make a difference.
REACH_HOURS = LOOKBACK_HOURS + (LONGEST_S + DAY_S) // HOUR_S
_NEW_LEVEL_S = 3 * DAY_S  # A new baseline is learnt from this last part of its shift.
_STEP_WORTH = 25  # The posts of one step answer the same event, so they weigh this much at most.
_BACKLOG_S = 120  # After a pause in the feed, its delayed posts may arrive for this long.


@dataclass
class Scanner:
    """Carries a `Scan` forward, hour by hour."""

    scan: Scan
    tallies: Mapping[int, Tally]
    history: History
    thresholds: Thresholds
    read_widened: ReadWidened = tuple
    baseline: Baseline | None = None

    def hour(self, hour: int, until_s: float) -> Iterator[Course]:
        """Test an hour's steps, up to `until_s`. Yields the shifts that end in it."""
        scan, tally = self.scan, self.tallies[hour]
        steps = tally.steps
        if tally.last_s > until_s:
            steps = [step for step in steps if step.time_s <= until_s]
        if steps and scan.course and steps[0].time_s - scan.course.last_s > scan.course.silence_s:
            scan.course.end("silence" if scan.course.signs else "recovered")
            yield self._close(scan.course)
        while steps:  # an ending changes the baseline
            if not (week := self._learn(hour)):
                scan.last_s, self.baseline = steps[-1].time_s, None
                return
            self.baseline = week.at(hour)
            steps = comparable(steps, self.baseline)
            steps = self._test(steps, list(tally.moods), self.baseline, week)
            if scan.course and scan.course.ending:
                yield self._close(scan.course)

    def _learn(self, hour: int) -> WeeklyBaseline | None:
        """Learn the baseline, without past shifts and any rise that is still being tested."""
        scan, now_s = self.scan, hour * HOUR_S
        scan.past = [span for span in scan.past if span[1] > now_s - LOOKBACK_HOURS * HOUR_S]
        tests = zip(scan.since_s, scan.evidence, strict=True)
        starts = [since_s for since_s, found in tests if found > SUSPECT]
        starts += [scan.course.start_s] if scan.course else []
        shift_spans = [*scan.past, *((start_s, now_s) for start_s in starts)]
        baseline = self.history.baseline(hour, scan.first_hour, shift_spans)
        return baseline or self.history.baseline(hour, scan.first_hour, scan.past)

    def _test(
        self, steps: list[Step], scorers: list[str], baseline: Baseline, week: WeeklyBaseline
    ) -> list[Step]:
        """Test the steps until a shift ends, and return those that are left."""
        scan, thresholds, most_copies = self.scan, self.thresholds, copies_limit(baseline)
        limit = threshold(baseline) + thresholds.caution
        limits = [limit + test.caution for test in HYPOTHESES]
        weights = [
            [(n, *weights_for(test, s, baseline, thresholds)) for n, test in enumerate(HYPOTHESES)]
            for s in scorers
        ]
        signs = Signs(scan, self.tallies, week, baseline, thresholds, self.read_widened)
        evidence, since_s = scan.evidence, scan.since_s
        most = limit + threshold_in_surge(1000)  # A sum that has to wait grows no further.
        for place, step in enumerate(steps):
            expected, votes = self._expected(step, baseline), step.votes
            worth = 1 / (1 + (votes - 1) / (_STEP_WORTH + 4 * expected)) if votes > 1 else 1.0
            if course := scan.course:
                course.step(step, expected, worth, baseline, scorers[step.scorer])
                if course.has_recovered and max(evidence) <= SUSPECT:
                    course.end("recovered")
                if course.ending:
                    return steps[place + 1 :]
                if course.kind != "negative" and "volume" in course.signs:
                    signs.judge_surge(course, step, scorers[step.scorer])
            negative, positive = worth * step.negative_score, worth * step.positive_score
            others = worth * votes - negative
            neither, posts, voting = others - positive, step.posts, step.voting
            # The wait for the step's first post is counted first, and stops at a sum of zero.
            waited, reached = expected / posts, []
            # The letters are the fields of `Weights`, unpacked because this runs for every step.
            for n, a, b, c, d, e, f, g in weights[step.scorer]:
                found = evidence[n] + g * waited
                if found <= 0:
                    found, since_s[n] = 0.0, step.time_s
                found += a * negative + b * others + c * positive + d * neither
                found += e * posts + f * voting + g * (expected - waited)
                evidence[n] = 0.0 if found < 0 else found if found < most else most
                if found >= limits[n]:
                    reached.append(n)
            while reached:  # The tests of volume go first, since the share's depend on them.
                n = reached.pop()
                evidence[n] = signs.judge(n, limits[n], step, scorers[step.scorer])
            if step.copies >= most_copies:
                signs.show("spreading", step.copied_since_s, step)
        return []

    def _expected(self, step: Step, baseline: Baseline) -> float:
        """The posts that would be usual since the last step.

        A pause in the feed is no sign of calm, and the batch that ends it is no surge.
        """
        scan, rate, time_s = self.scan, baseline.rate, step.time_s
        last_s = time_s - STEP_S if scan.last_s is None else max(scan.last_s, time_s - DAY_S)
        scan.last_s, per_s = time_s, rate.by_hour[time_s // HOUR_S % WEEK_HOURS] / HOUR_S
        due = per_s * (time_s - last_s) if time_s - last_s < 600 else rate.expected(last_s, time_s)
        expected = min(due, 120 * per_s + 5)  # times may be given to the minute
        if due > expected:
            scan.held_back, scan.paused_until_s = due - expected, time_s
        if scan.held_back and time_s - scan.paused_until_s <= _BACKLOG_S:
            taken = min(scan.held_back, max(0, step.posts - expected))
            scan.held_back -= taken
            return expected + taken
        return expected

    def _close(self, course: Course) -> Course:
        scan = self.scan
        scan.course, scan.evidence[:] = None, [0.0] * len(HYPOTHESES)
        scan.ended_s = course.end_s or course.last_s
        if course.ending == "new baseline":
            scan.first_hour = max(course.start_s, course.last_s - _NEW_LEVEL_S) // HOUR_S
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
    history: History,
    thresholds: Thresholds,
    read_widened: ReadWidened,
) -> Retest:
    """Run the test again after the tallies of the hours from `first` to `last` have changed.

    `tallies` runs from the start of the first hour's history to `last_hour_reached`.
    """
    end, hours = last_hour_reached(last, now_s), sorted(h for h, t in tallies.items() if t.posts)
    earlier = hours[: bisect.bisect_left(hours, first)]
    scan = Scan.decode(tallies[earlier[-1]].scan if earlier else b"")
    scanner = Scanner(scan, tallies, history, thresholds, read_widened)
    start_s = min(first * HOUR_S, scan.course.start_s if scan.course else 2**62)
    had_shifts = hours[len(earlier) :][:1] != [first]
    found: list[Course] = []
    scans = {}
    for hour in hours[len(earlier) :]:
        found += scanner.hour(hour, now_s)
        if (state := scan.encode()) != tallies[hour].scan:
            before, scans[hour] = Scan.decode(tallies[hour].scan), state
            had_shifts |= bool(before.course) or before.ended_s > start_s
        if hour > last + LOOKBACK_HOURS and not scan.course:
            end = hour
            break
    found += [scan.course] if scan.course else []
    end_s = (end + 1) * HOUR_S
    return Retest(start_s, end_s, found, had_shifts, scans, scan.last_s, scanner.baseline)
