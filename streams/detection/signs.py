"""Decides what a CUSUM that has reached its threshold may be said to show, given its posts."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from msgspec import structs

from moodwire.periods import DAY_S, HOUR_S
from moodwire.records import Kind
from moodwire.streams.detection.baseline import HISTORY_HOURS, Baseline, WeeklyBaseline
from moodwire.streams.detection.course import Course, Sums, comparable, silence_s
from moodwire.streams.detection.evidence import (
    HYPOTHESES,
    SUSPECT,
    Hypothesis,
    Thresholds,
    threshold_in_surge,
    weights_for,
)
from moodwire.streams.detection.scan import Scan
from moodwire.streams.detection.tallies import STEP_S, Step, Tally

_RECENT_S = 7 * DAY_S  # A shift must show in the posts of this long before its alert.
_SHORTEST_SURGE_S, _FEWEST_POSTS = 180, 20
_FEWEST_FOR_PRAISE = 150  # A positive shift needs this many votes in its baseline.
_SURE_Z_SCORE = 4.5  # It is high because a surge is looked at after every step.
# After a query is widened, a rise by this factor is put down to that, once it has so many posts.
_WIDER_FACTOR, _WIDER_POSTS = 1.5, 60
_VOLUME = next(n for n, test in enumerate(HYPOTHESES) if test.factor and not test.negative)

# It gives the brand's `widened_hours`, and is asked only when a shift is about to open.
ReadWidened = Callable[[], Iterable[float]]


@dataclass
class Signs:
    """Opens a shift, or adds a sign to the open one, within one hour."""

    scan: Scan
    tallies: Mapping[int, Tally]
    week: WeeklyBaseline
    baseline: Baseline  # that of the hour
    thresholds: Thresholds
    read_widened: ReadWidened

    def judge(self, n: int, limit: float, step: Step, scorer: str) -> float:
        """Show the sign that hypothesis `n` has found, if the posts bear it out.

        Returns the evidence that its test goes on with, which is all of it if it must wait.
        """
        test, found, course = HYPOTHESES[n], self.scan.evidence[n], self.scan.course
        sign: Kind = "volume" if test.factor else "positive" if test.positive else "negative"
        if course and test.factor and test.negative:
            return 0.0  # This one serves only to open a shift sooner.
        if course and sign == "negative" and "volume" in course.signs:
            limit = max(limit, self._limit_in_surge(course.sums))
            if found < limit:
                return found
        since_s = max(self.scan.since_s[n], step.time_s - _RECENT_S)
        if not (course and sign in course.signs):
            sums = self._sums(since_s, step)
            if test.negative:
                return self._judge_complaints(n, limit, sums, since_s, step, scorer)
            if test.positive and not self._is_praise(sums, step):
                return _unproven(found, sums)
            is_brief = step.time_s - since_s < _SHORTEST_SURGE_S
            if test.factor and (is_brief or sums.posts < _FEWEST_POSTS):
                return found
        self.show(sign, since_s, step)
        return 0.0

    def judge_surge(self, course: Course, step: Step, scorer: str) -> None:
        """A surge may be negative as a whole, though no part of it sets off a test of the share."""
        sums, normal = course.sums, self.baseline.moods.get(scorer)
        if normal and sums.votes >= _FEWEST_POSTS and sums.z_score >= _SURE_Z_SCORE:
            usual, seen = sums.shares("negative")
            error = math.hypot(normal.negative.between_hour_sd, normal.negative.standard_error)
            effect = self.thresholds.effect * min(1, 2 * (1 - usual))  # A high share has less room.
            if seen - usual >= effect + 2 * error and sums.is_clearly("negative"):
                course.show("negative", course.start_s, step.time_s, structs.replace(sums))

    def show(self, sign: Kind, since_s: int, step: Step) -> None:
        scan = self.scan
        if scan.course and sign in scan.course.signs:
            scan.course.signs[sign] = None  # The test of its end starts again.
            return
        since_s = max(since_s, scan.course.start_s if scan.course else scan.ended_s)
        sums = self._sums(since_s, step)
        if sign in ("negative", "positive") and not sums.is_clearly(sign):
            return
        if scan.course:
            scan.course.show(sign, since_s, step.time_s, sums)
        elif sign in ("negative", "spreading") or not self._follows_widening(step):
            scan.course = Course.open(sign, since_s, step.time_s, sums)
            scan.course.silence_s = silence_s(self.baseline)

    def _follows_widening(self, step: Step) -> bool:
        """Whether a live source has brought far more posts ever since it was asked for more.

        The baseline then starts anew, unless they are angrier. A crisis is found in the meantime.
        """
        now = (step.time_s + STEP_S) / HOUR_S
        widened = max((hour for hour in self.read_widened() if hour < now), default=0)
        if int(now) - int(widened) >= self.baseline.hours:  # The baseline begins no earlier.
            return False
        sums = self._sums(int(widened * HOUR_S), step)
        is_wider = sums.multiple >= _WIDER_FACTOR
        if is_wider and sums.posts >= _WIDER_POSTS and not sums.is_clearly("negative"):
            self.scan.first_hour = int(widened)
        return is_wider

    def _judge_complaints(
        self, n: int, limit: float, heard: Sums, since_s: int, step: Step, scorer: str
    ) -> float:
        """Any surge brings more complaints, so in one the share must speak for itself.

        Until it does, the alert goes out as one of volume, and the share's tests go on.
        """
        test, found = HYPOTHESES[n], self.scan.evidence[n]
        sums = self._sums(since_s, step, one_complaint_each=True)
        is_in_part = sums.votes < heard.votes or since_s > self.scan.since_s[n]
        if is_in_part and (found := min(found, self._evidence_in(sums, test, scorer))) < limit:
            return max(found, 0.0)
        usual = sums.expected * self.baseline.rate.voting
        is_surge = sums.voting >= max(1.8 * usual, usual + 3 * math.sqrt(usual))
        # A test that counts the rate can pass on that alone, so it needs a look at the scores too.
        if test.factor and is_surge:
            has_turned = sums.z_score >= 1
        else:
            has_turned = sums.is_clearly("negative") and (sums.z_score >= 2 or not test.factor)
        if not has_turned or sums.negative < self.thresholds.complaints:
            return _unproven(found, heard)
        is_sure = not test.factor and found >= self._limit_in_surge(sums)
        if is_sure or not (is_surge or self.scan.evidence[_VOLUME] > SUSPECT / 2):
            self.show("negative", since_s, step)
            return 0.0
        if is_surge:
            self.show("volume", since_s, step)
        return found

    def _limit_in_surge(self, sums: Sums) -> float:
        return threshold_in_surge(sums.votes) + self.thresholds.caution

    def _evidence_in(self, sums: Sums, test: Hypothesis, scorer: str) -> float:
        """What a negative test would have made of these posts alone."""
        weights = weights_for(test, scorer, self.baseline, self.thresholds)
        normal = self.baseline.moods.get(scorer)
        score = sums.excess + sums.votes * normal.negative.usual if normal else 0
        of_mood = weights.negative * score + weights.not_negative * (sums.votes - score)
        return of_mood + weights.voting * sums.voting + weights.expected * sums.expected

    def _is_praise(self, sums: Sums, step: Step) -> bool:
        """A young or a new baseline may have been learnt in a crisis, whose end is no praise."""
        is_new_level = self.scan.first_hour > step.time_s // HOUR_S - HISTORY_HOURS
        fall = 0.05 if is_new_level else 0.15 if self.baseline.hours < 48 else 1.0
        is_enough = sums.positive >= _FEWEST_POSTS / 2 and self.baseline.votes >= _FEWEST_FOR_PRAISE
        return is_enough and sums.excess >= -fall * sums.votes and sums.is_clearly("positive")

    def _sums(self, start_s: int, last: Step, one_complaint_each: bool = False) -> Sums:
        """The sums up to a step. An author who complains hour after hour may be counted once."""
        sums = Sums(expected=self.baseline.rate.expected(start_s, last.time_s + STEP_S))
        complainers: set[int] = set()
        for hour in range(start_s // HOUR_S, last.time_s // HOUR_S + 1):
            if tally := self.tallies.get(hour):
                baseline, scorers = self.week.at(hour), list(tally.moods)
                for step in comparable(tally.steps, baseline):
                    if start_s <= step.time_s <= last.time_s:
                        if not (step.votes == 1 and step.complainer in complainers):
                            sums.add(step, 0, baseline, scorers[step.scorer])
                        if one_complaint_each and step.complainer:
                            complainers.add(step.complainer)
        return sums


def _unproven(found: float, sums: Sums) -> float:
    """Evidence that the posts do not bear out waits while they are few, and is then dropped."""
    return found if sums.posts < 2 * _FEWEST_POSTS else 0.0
