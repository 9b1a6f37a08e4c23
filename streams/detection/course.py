"""The course of one shift: its signs, its figures, how it worsens, and how it ends."""

import math

from msgspec import Struct, field, structs

from moodwire.periods import HOUR_S
from moodwire.records import KINDS, Ending, Kind
from moodwire.streams.detection.baseline import Baseline, NormalMoods
from moodwire.streams.detection.evidence import ratios, threshold
from moodwire.streams.detection.tallies import STEP_S, Step

LASTING_S = 24 * HOUR_S  # A shift that outlasts this becomes the new baseline.
LONGEST_S = 3 * LASTING_S  # A surge takes days to ebb, and a quiet brand takes days to judge.
_SHORTEST_CALM_S, _CALM_EVIDENCE = 900, 8.0
_SPREADING_OVER_S = 75 * 60
_ENOUGH_POSTS, _THIN_PER_HOUR = 100, 10
_RECENT_VOTES, _RECENT_S = 60, 900  # The peak and any worsening are measured over these.
_WORSE_SHARE, _WORSE_FACTOR = 0.25, 4.0
_FIGURES = "negative", "positive", "volume", "multiple"  # The last is relative to the usual volume.


class Sums(Struct, array_like=True, gc=False):
    """What was seen over some time, beside what would have been usual."""

    posts: float = 0.0
    voting: float = 0.0
    expected: float = 0.0
    votes: float = 0.0
    negative: float = 0.0
    positive: float = 0.0
    usual_negative: float = 0.0
    usual_positive: float = 0.0
    excess: float = 0.0  # The sum of the negative scores, less what would be usual.
    variance: float = 0.0  # The variance that chance alone would give that excess.
    positive_excess: float = 0.0

    def add(self, step: Step, expected: float, normal: NormalMoods | None) -> None:
        self.posts += step.posts
        self.voting += step.voting
        self.expected += expected
        if normal:
            negative, positive = normal
            self.votes += step.votes
            self.negative += step.negative
            self.positive += step.positive
            self.usual_negative += step.votes * negative.share
            self.usual_positive += step.votes * positive.share
            self.excess += step.negative_score - step.votes * negative.usual
            self.variance += (
                step.votes * negative.dispersion * negative.usual * (1 - negative.usual)
            )
            others = step.votes - step.negative_score
            self.positive_excess += step.positive_score - others * positive.usual


class Calm(Struct, array_like=True):
    """The CUSUM that tests whether one sign has ended, for as long as it is above zero."""

    since_s: int
    before: Sums  # The shift's figures at `since_s`.
    evidence: float = 0.0


class Level(Struct, array_like=True):
    """The recent value of one figure."""

    now: float
    peak: float
    reference: float  # The shift worsens when `now` is far above this.

    def move_to(self, value: float, is_settling: bool) -> None:
        self.now, self.peak = value, max(self.peak, value)
        if is_settling:
            self.reference = max(self.reference, value)


class Course(Struct):
    kind: Kind  # The most severe of its signs so far.
    start_s: int
    detected_s: int
    last_s: int
    sums: Sums
    levels: dict[str, Level]
    graded_s: int  # When it was found or last worsened. `graded_votes` has its votes then.
    graded_votes: float
    # The signs that are still up, each with the test of its end.
    signs: dict[Kind, Calm | None] = field(default_factory=dict)
    calmed: dict[Kind, Calm] = field(default_factory=dict)
    grade: int = 0
    end_s: int | None = None
    ending: Ending | None = None

    @classmethod
    def open(cls, kind: Kind, start_s: int, now_s: int, sums: Sums) -> "Course":
        votes, minutes = max(sums.votes, 1), max(now_s + STEP_S - start_s, _RECENT_S) / 60
        values = sums.negative / votes, sums.positive / votes, sums.posts / minutes, 0.0
        levels = {name: Level(v, v, v) for name, v in zip(_FIGURES, values, strict=True)}
        return cls(kind, start_s, now_s + STEP_S, now_s, sums, levels, now_s, sums.votes)

    def figures(self, kind: Kind) -> tuple[float, float, float]:
        """The baseline, the mean and the peak, as shares of votes or as posts a minute."""
        sums, per = self.sums, max(self.sums.votes, 1)
        if kind == "negative":
            usual, seen = sums.usual_negative, sums.negative
        elif kind == "positive":
            usual, seen = sums.usual_positive, sums.positive
        else:
            kind, usual, seen = "volume", sums.expected, sums.posts
            per = max((self.end_s or self.last_s + STEP_S) - self.start_s, 60) / 60
        return usual / per, seen / per, max(seen / per, self.levels[kind].peak)

    def show(self, kind: Kind, signs: list[Kind], now_s: int) -> None:
        """Note signs. The shift worsens if the negative share fires anew after over an hour."""
        is_new = self.kind == "negative" and "negative" in signs and "negative" not in self.signs
        if is_new and now_s - self.graded_s > HOUR_S:
            self._grade()
        self.kind = min(self.kind, kind, key=KINDS.index)
        for sign in signs:
            self.calmed.pop(sign, None)
            self.signs[sign] = None

    def step(
        self, step: Step, expected: float, worth: float, baseline: Baseline, scorer: str
    ) -> None:
        normal, enough = baseline.moods.get(scorer), min(threshold(baseline) - 2, _CALM_EVIDENCE)
        for sign, calm in list(self.signs.items()):
            evidence = self._calm_in(sign, step, expected, worth, baseline, normal)
            if (calm.evidence if calm else 0) + evidence <= 0:
                self.signs[sign] = None
                continue
            calm = self.signs[sign] = calm or Calm(step.time_s, structs.replace(self.sums))
            calm.evidence = min(calm.evidence + evidence, 2 * _CALM_EVIDENCE)
            shortest_s = _SPREADING_OVER_S if sign == "spreading" else _SHORTEST_CALM_S
            if calm.evidence >= enough and step.time_s - calm.since_s >= shortest_s:
                del self.signs[sign]
                self.calmed[sign] = calm
        self.sums.add(step, expected, normal)
        self._follow(step, baseline)
        self.last_s = step.time_s
        lasted_s = step.time_s - self.detected_s
        if not self.signs:
            self.end("recovered")
        elif lasted_s > LASTING_S:
            is_slow = "volume" in self.signs or self.sums.posts < _ENOUGH_POSTS
            self._give_up(lasted_s - (LONGEST_S if is_slow else LASTING_S))

    def _calm_in(
        self,
        sign: Kind,
        step: Step,
        expected: float,
        worth: float,
        baseline: Baseline,
        normal: NormalMoods | None,
    ) -> float:
        """The evidence that a sign is back at its baseline, and not just lower than it was."""
        rate = baseline.rate
        if step.searched and sign in ("volume", "spreading"):
            return 0.0
        if sign == "volume":
            return (1.5 * rate.upper * expected - step.posts * math.log(2.5)) / rate.dispersion
        if sign == "spreading":
            return -math.inf if 2 * step.copies >= copies_limit(baseline) else _CALM_EVIDENCE / 4
        if not normal:
            return 0.0
        mood, hits, among = normal.negative, step.negative_score, float(step.votes)
        excess = self.sums.excess
        if sign == "positive":
            mood, hits, among = normal.positive, step.positive_score, among - hits
            excess = self.sums.positive_excess
        # A quiet brand would need weeks to tell a small rise from none, so it tests a larger one.
        largest = 0.2 if rate.per_hour < _THIN_PER_HOUR else 0.12
        effect = min(max(excess / max(self.sums.votes, 1), 0.1), largest)
        hit, miss = ratios(mood.usual, effect, mood.dispersion)
        return -worth * (hit * hits + miss * (among - hits))

    def _follow(self, step: Step, baseline: Baseline) -> None:
        levels, voted = self.levels, self.sums.votes - self.graded_votes
        is_settling = step.time_s - self.graded_s < 2 * _RECENT_S or voted < _RECENT_VOTES
        if step.votes:
            taken = 1 - math.exp(-step.votes / min(_RECENT_VOTES, self.sums.votes + 1))
            for level, count in (
                (levels["negative"], step.negative),
                (levels["positive"], step.positive),
            ):
                level.move_to(level.now + taken * (count / step.votes - level.now), is_settling)
        fading = math.exp((self.last_s - step.time_s) / _RECENT_S)
        per_minute = levels["volume"].now * fading + 60 * step.posts / _RECENT_S
        levels["volume"].move_to(per_minute, is_settling)
        usual = baseline.rate.by_hour[step.time_s // HOUR_S % 24] / 60
        levels["multiple"].move_to((per_minute + 1) / (usual + 1), is_settling)
        negative, multiple = levels["negative"], levels["multiple"]
        if (self.kind == "negative" and negative.now >= negative.reference + _WORSE_SHARE) or (
            multiple.now >= _WORSE_FACTOR * max(1, multiple.reference)
        ):
            self._grade()

    def _grade(self) -> None:
        self.grade += 1
        self.graded_s, self.graded_votes = self.last_s, self.sums.votes

    def _give_up(self, overdue_s: float) -> None:
        """End a shift that has lasted too long. If it seems to recover, it gets six hours more."""
        if overdue_s < 0:
            return
        calms = [calm or Calm(self.last_s, self.sums) for calm in self.signs.values()]
        evidence = min(calm.evidence for calm in calms)
        if (
            evidence > _CALM_EVIDENCE / 4
            and self.last_s - max(c.since_s for c in calms) > 3 * HOUR_S
        ):
            self.end("recovered")
        elif not evidence or overdue_s > 6 * HOUR_S:
            self.end("new baseline")

    def end(self, ending: Ending) -> None:
        self.ending, self.end_s = ending, self.last_s + STEP_S
        if ending == "recovered":
            calms = [*self.calmed.values(), *filter(None, self.signs.values())]
            last = max(calms, key=lambda calm: calm.since_s)
            self.end_s, self.sums = max(last.since_s, self.detected_s), last.before


def copies_limit(baseline: Baseline) -> float:
    """This many copies of one negative wording within an hour make a shift."""
    return max(50, 3 * baseline.rate.copies, baseline.rate.per_hour / 4)
