"""Page's CUSUM tests over a brand's tallies, in tweet time. The same tallies give the same result.

Evidence adds up, and a sum starts again whenever it falls to zero.
"""

import bisect
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
from msgspec import Struct, field, structs

from moodwire.periods import DAY_S, HOUR_S
from moodwire.records import Kind
from moodwire.streams.detection.baseline import (
    HISTORY_HOURS,
    LOOKBACK_HOURS,
    Baseline,
    History,
    Mood,
    WeeklyBaseline,
)
from moodwire.streams.detection.course import LONGEST_S, Course, Sums, copies_limit, silence_s
from moodwire.streams.detection.evidence import (
    HYPOTHESES,
    Hypothesis,
    Thresholds,
    threshold,
    threshold_in_surge,
    weights_for,
)
from moodwire.streams.detection.rhythm import WEEK_HOURS
from moodwire.streams.detection.tallies import STEP_S, Step, Tally

_RECENT_S = 7 * DAY_S  # A shift must show in the posts of this long before its alert.
# How far ahead a post can make a difference.
REACH_HOURS = LOOKBACK_HOURS + (LONGEST_S + DAY_S) // HOUR_S
_NEW_LEVEL_S = 3 * DAY_S  # A new baseline is learnt from this last part of its shift.
_SURE_Z_SCORE = 4.5  # It is high because a surge is looked at after every step.
_SUSPECT = 3.0  # With this much evidence, a rise may well be under way.
_STEP_WORTH = 25  # The posts of one step answer the same event, so they weigh this much at most.
_BACKLOG_S = 120  # After a pause in the feed, its delayed posts may arrive for this long.
_SHORTEST_SURGE_S, _FEWEST_POSTS = 180, 20
_FEWEST_FOR_PRAISE = 150  # A positive shift needs this many votes in its baseline.
_VOLUME = next(n for n, test in enumerate(HYPOTHESES) if test.factor and not test.negative)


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
            steps = self._test(steps, list(tally.moods), self.baseline, week)
            if scan.course and scan.course.ending:
                yield self._close(scan.course)

    def _learn(self, hour: int) -> WeeklyBaseline | None:
        """Learn the baseline, without past shifts and any rise that is still being tested."""
        scan, now_s = self.scan, hour * HOUR_S
        scan.past = [span for span in scan.past if span[1] > now_s - LOOKBACK_HOURS * HOUR_S]
        tests = zip(scan.since_s, scan.evidence, strict=True)
        starts = [since_s for since_s, found in tests if found > _SUSPECT]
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
        evidence, since_s, most = scan.evidence, scan.since_s, limit + threshold_in_surge(1000)
        for place, step in enumerate(steps):
            expected, votes = self._expected(step, baseline), step.votes
            worth = 1 / (1 + (votes - 1) / (_STEP_WORTH + 4 * expected)) if votes > 1 else 1.0
            if course := scan.course:
                course.step(step, expected, worth, baseline, scorers[step.scorer])
                if course.has_recovered and max(evidence) <= _SUSPECT:
                    course.end("recovered")
                if course.ending:
                    return steps[place + 1 :]
                normal = baseline.moods.get(scorers[step.scorer])
                if normal and _is_gloomy_surge(course, normal.negative, thresholds):
                    course.show(
                        "negative", course.start_s, step.time_s, structs.replace(course.sums)
                    )
            negative, positive = worth * step.negative_score, worth * step.positive_score
            others = worth * votes - negative
            neither, posts, voting = others - positive, step.posts, step.voting
            # The wait for the step's first post is counted first, and stops at a sum of zero.
            waited, reached = expected / posts, []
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
                evidence[n] = self._judge(n, limits[n], step, scorers[step.scorer], week)
            if step.copies >= most_copies:
                self._show("spreading", step.copied_since_s, step, week)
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

    def _judge(self, n: int, limit: float, step: Step, scorer: str, week: WeeklyBaseline) -> float:
        """Show the sign that a test has found, if the posts bear it out.

        Returns the evidence that the test goes on with, which is all of it if it must wait.
        """
        test, found, course = HYPOTHESES[n], self.scan.evidence[n], self.scan.course
        sign: Kind = "volume" if test.factor else "positive" if test.positive else "negative"
        if sign == "negative" and course and "volume" in course.signs:
            limit = max(limit, threshold_in_surge(course.sums.votes) + self.thresholds.caution)
            if found < limit:
                return found
        if course and test.factor and test.negative:
            return 0.0  # It serves only to open a shift sooner.
        if course and sign in course.signs:
            course.signs[sign] = None
            return 0.0
        since_s = max(self.scan.since_s[n], step.time_s - _RECENT_S)
        sums, baseline = self._sums(since_s, step, week), week.at(step.time_s // HOUR_S)
        # A sum that the posts do not bear out waits while they are few, and then starts again.
        unproven = found if sums.posts < 2 * _FEWEST_POSTS else 0.0
        if test.positive:
            is_new_level = self.scan.first_hour > step.time_s // HOUR_S - HISTORY_HOURS
            if not _is_praise(sums, baseline, is_new_level):
                return unproven
        elif not test.negative:
            if sums.posts < _FEWEST_POSTS or step.time_s - since_s < _SHORTEST_SURGE_S:
                return found
        else:
            fair = self._sums(since_s, step, week, one_complaint_each=True)
            if fair.votes < sums.votes or since_s > self.scan.since_s[n]:
                found = min(found, self._evidence_in(fair, test, scorer, baseline))
            if found < limit:
                return max(found, 0.0)
            if fair.negative < self.thresholds.complaints or not _has_turned(fair, test, baseline):
                return unproven
            return self._show_complaints(n, found, fair, since_s, step, week)
        self._show(sign, since_s, step, week)
        return 0.0

    def _evidence_in(self, sums: Sums, test: Hypothesis, scorer: str, baseline: Baseline) -> float:
        """What a negative test would have made of these posts alone."""
        weights = weights_for(test, scorer, baseline, self.thresholds)
        normal = baseline.moods.get(scorer)
        score = sums.excess + sums.votes * normal.negative.usual if normal else 0
        of_mood = weights.negative * score + weights.not_negative * (sums.votes - score)
        return of_mood + weights.voting * sums.voting + weights.expected * sums.expected

    def _show_complaints(
        self, n: int, found: float, sums: Sums, since_s: int, step: Step, week: WeeklyBaseline
    ) -> float:
        """Any surge brings more complaints, so in one the share must speak for itself.

        Until it does, the alert goes out as one of volume, and the share's test goes on.
        """
        is_share_test, is_surge = not HYPOTHESES[n].factor, _is_surge(sums, week.first)
        is_sure = (
            is_share_test and found >= threshold_in_surge(sums.votes) + self.thresholds.caution
        )
        if is_sure or not (is_surge or self.scan.evidence[_VOLUME] > _SUSPECT / 2):
            self._show("negative", since_s, step, week)
            return 0.0
        if is_surge:
            self._show("volume", since_s, step, week)
        return found

    def _show(self, sign: Kind, since_s: int, step: Step, week: WeeklyBaseline) -> None:
        scan = self.scan
        if scan.course and sign in scan.course.signs:
            scan.course.signs[sign] = None
            return
        since_s = max(since_s, scan.course.start_s if scan.course else scan.ended_s)
        sums = self._sums(since_s, step, week)
        if sign in ("negative", "positive") and not sums.is_clearly(sign):
            return
        if scan.course:
            scan.course.show(sign, since_s, step.time_s, sums)
        else:
            scan.course = Course.open(sign, since_s, step.time_s, sums)
            scan.course.silence_s = silence_s(self.baseline)

    def _sums(
        self, start_s: int, last: Step, week: WeeklyBaseline, one_complaint_each: bool = False
    ) -> Sums:
        """The sums up to a step. An author who complains hour after hour may be counted once."""
        sums = Sums(expected=week.first.rate.expected(start_s, last.time_s + STEP_S))
        complainers: set[int] = set()
        for hour in range(start_s // HOUR_S, last.time_s // HOUR_S + 1):
            if tally := self.tallies.get(hour):
                baseline, scorers = week.at(hour), list(tally.moods)
                for step in tally.steps:
                    if start_s <= step.time_s <= last.time_s:
                        if not (step.votes == 1 and step.complainer in complainers):
                            sums.add(step, 0, baseline, scorers[step.scorer])
                        if one_complaint_each and step.complainer:
                            complainers.add(step.complainer)
        return sums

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
) -> Retest:
    """Run the test again after the tallies of the hours from `first` to `last` have changed.

    `tallies` runs from the start of the first hour's history to `last_hour_reached`.
    """
    end, hours = last_hour_reached(last, now_s), sorted(h for h, t in tallies.items() if t.posts)
    earlier = hours[: bisect.bisect_left(hours, first)]
    scan = Scan.decode(tallies[earlier[-1]].scan if earlier else b"")
    scanner = Scanner(scan, tallies, history, thresholds)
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


def _is_praise(sums: Sums, baseline: Baseline, is_new_level: bool) -> bool:
    """A young or a new baseline may have been learnt in a crisis, whose end is no praise."""
    fall = 0.05 if is_new_level else 0.15 if baseline.hours < 48 else math.inf
    is_enough = sums.positive >= _FEWEST_POSTS / 2 and baseline.votes >= _FEWEST_FOR_PRAISE
    return is_enough and sums.excess >= -fall * max(sums.votes, 1) and sums.is_clearly("positive")


def _has_turned(sums: Sums, test: Hypothesis, baseline: Baseline) -> bool:
    """A test that also counts the rate can pass on that alone, so it needs a look at the scores.

    A hint is enough in a surge, which is announced as no more than that.
    """
    z_score = sums.excess / math.sqrt(sums.variance + 1e-9)
    if test.factor and _is_surge(sums, baseline):
        return z_score >= 1
    return sums.is_clearly("negative") and (z_score >= 2 or not test.factor)


def _is_gloomy_surge(course: Course, mood: Mood, thresholds: Thresholds) -> bool:
    """Whether a surge is negative as a whole, though no part of it has set off a share's test."""
    if course.kind == "negative" or "volume" not in course.signs:
        return False
    sums = course.sums
    if sums.votes < _FEWEST_POSTS or sums.excess < _SURE_Z_SCORE * math.sqrt(sums.variance):
        return False
    usual, seen = sums.shares("negative")
    least = thresholds.effect + 2 * math.hypot(mood.between_hour_sd, mood.standard_error)
    return seen - usual >= least and sums.is_clearly("negative")


def _is_surge(sums: Sums, baseline: Baseline) -> bool:
    usual = sums.expected * baseline.rate.voting
    return sums.voting >= max(1.8 * usual, usual + 3 * math.sqrt(usual))
