"""The course of one shift: its signs, its figures, how it worsens, and how it ends."""

import math
import operator

from msgspec import Struct, field, structs

from moodwire.periods import DAY_S, HOUR_S
from moodwire.records import KINDS, Ending, Kind
from moodwire.streams.detection.baseline import Baseline
from moodwire.streams.detection.evidence import ratios, threshold
from moodwire.streams.detection.tallies import SILENCE_POSTS, STEP_S, Step

# A shift becomes the new baseline once it has not been far above the old one for three days, and
# after two weeks in any case.
_LASTING_S, LONGEST_S = 3 * DAY_S, 14 * DAY_S
_FAR_SHARE, _FAR_FACTOR = 0.15, 3.0
_CLEAR_SHARE = 0.05
_SHORTEST_CALM_S, _CALM_EVIDENCE = 900, 8.0
_LONGEST_LULL_S = 12 * HOUR_S
_SPREADING_OVER_S = 75 * 60
_THIN_PER_HOUR = 10
_RECENT_VOTES, _RECENT_S = 60, 900  # The peak and any worsening are measured over these.
_WORSE_SHARE, _WORSE_ODDS, _WORSE_FACTOR, _WORSE_AFTER_S = 0.2, 4.0, 4.0, 600
_MOODS: tuple[Kind, Kind] = "negative", "positive"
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

    def add(self, step: Step, expected: float, baseline: Baseline, scorer: str) -> None:
        self.posts += step.posts
        self.voting += step.voting
        self.expected += expected + step.posts * (1 - baseline.relevant.get(scorer, 1.0))
        if normal := baseline.moods.get(scorer):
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

    def __sub__(self, earlier: "Sums") -> "Sums":
        return Sums(*map(operator.sub, structs.astuple(self), structs.astuple(earlier)))

    @property
    def multiple(self) -> float:
        """The volume, as a multiple of the usual."""
        return (self.posts + 1) / (self.expected + 1)

    @property
    def z_score(self) -> float:
        """The excess of the negative scores, in units of what chance would give."""
        return self.excess / math.sqrt(self.variance + 1e-9)

    def shares(self, mood: Kind) -> tuple[float, float]:
        """The usual share of a label, and the one that was seen."""
        votes = max(self.votes, 1)
        if mood == "negative":
            return self.usual_negative / votes, self.negative / votes
        return self.usual_positive / votes, self.positive / votes

    def is_clearly(self, mood: Kind) -> bool:
        """Whether the label's share is visibly above the usual, and by more than chance."""
        usual, seen = self.shares(mood)
        error = math.sqrt(max(0.0, usual * (1 - usual)) / max(self.votes, 1))
        # When a big day draws out opinions on both sides, the mood has moved by less.
        other_usual, other = self.shares("positive" if mood == "negative" else "negative")
        return seen - usual >= max(_CLEAR_SHARE + max(0.0, other - other_usual) / 2, 2 * error)

    def is_far_above(self, kind: Kind) -> bool:
        """Whether the volume has trebled, or the kind's share has doubled or risen by 15 points."""
        usual, seen = self.shares(kind)
        is_moved = kind in _MOODS and seen - usual >= min(_FAR_SHARE, max(usual, _CLEAR_SHARE))
        return is_moved or self.multiple >= _FAR_FACTOR


class Calm(Struct, array_like=True):
    """The CUSUM that tests whether one sign has ended, for as long as it is above zero."""

    since_s: int
    before: Sums  # The shift's figures at `since_s`.
    evidence: float = 0.0


class Level(Struct, array_like=True):
    """The recent value of one figure."""

    now: float
    peak: float
    reference: float  # What was last reported. The shift worsens when `now` is far above this.

    def move_to(self, value: float) -> None:
        self.now, self.peak = value, max(self.peak, value)


class Course(Struct):
    kind: Kind  # The most severe of its signs that holds.
    start_s: int
    detected_s: int
    last_s: int
    sums: Sums
    levels: dict[str, Level]
    graded_s: int  # When it was found or last worsened.
    # The signs that are still up, each with the test of its end.
    signs: dict[Kind, Calm | None] = field(default_factory=dict)
    calmed: dict[Kind, Calm] = field(default_factory=dict)
    grade: int = 0
    end_s: int | None = None
    ending: Ending | None = None
    turned_s: int | None = None  # When a graver kind began, if it has taken one.
    before_kind: Sums = field(default_factory=Sums)  # Its sums before then.
    days: list[Sums] = field(default_factory=list)  # Its sums at the end of each of its last days.
    resumed_s: int | None = None  # When it last came up again, after a lull or a calmer mood.
    silence_s: float = DAY_S  # It ends after this long without a post.
    far_s: int = -(2**40)  # The end of the last day on which it was far above the baseline.

    @classmethod
    def open(cls, sign: Kind, start_s: int, now_s: int, sums: Sums) -> "Course":
        minutes = max(now_s + STEP_S - start_s, _RECENT_S) / 60
        values = *(sums.shares(mood)[1] for mood in _MOODS), sums.posts / minutes, sums.multiple
        levels = {name: Level(v, v, v) for name, v in zip(_FIGURES, values, strict=True)}
        return cls(sign, start_s, now_s + STEP_S, now_s, sums, levels, now_s, {sign: None})

    def figures(self, kind: Kind) -> tuple[float, float, float, float]:
        """The baseline, the mean, the peak and the latest, as shares of votes or posts a minute.

        While a mood is up, its mean is that since it turned, which may be long after the start.
        """
        if kind in _MOODS:
            calm = self.signs.get(kind)
            is_up = kind == self.kind and self.is_turned
            sums = (calm.before if calm else self.sums) - self.before_kind if is_up else self._until
            usual, seen = sums.shares(kind)
        else:
            minutes = max((self.end_s or self.last_s + STEP_S) - self.start_s, 60) / 60
            kind, usual, seen = "volume", self.sums.expected / minutes, self.sums.posts / minutes
        return usual, seen, max(seen, self.levels[kind].peak), self.levels[kind].now

    @property
    def is_turned(self) -> bool:
        """Whether it is named after a mood that is still up."""
        return self.kind in _MOODS and self.kind in self.signs and not self.ending

    @property
    def multiple(self) -> float:
        """Its volume as a multiple of the usual: of late, or in all once it has ended."""
        return self.sums.multiple if self.ending else self.levels["multiple"].now

    @property
    def _last_calm(self) -> Calm:
        calms = [*self.calmed.values(), *filter(None, self.signs.values())]
        return max(calms, key=lambda calm: calm.since_s)

    @property
    def _until(self) -> Sums:
        """Its sums, without the lull that may turn out to be its end."""
        return self.sums if self.signs or self.ending else self._last_calm.before

    def show(self, sign: Kind, since_s: int, now_s: int, sums: Sums) -> None:
        """Note a sign, and the sums that show it.

        The shift worsens if the negative share rises anew, over an hour after its last notice.
        """
        if not self.signs and now_s - self._last_calm.since_s > HOUR_S:
            self.resumed_s = now_s
        if KINDS.index(sign) < KINDS.index(self.kind):
            self.kind, self.graded_s = sign, now_s
            self.turned_s, self.before_kind = since_s, self.sums - sums
            self.grade += sign == "negative" and sign in self.calmed
            if sign in _MOODS:
                self.levels[sign].move_to(sums.shares(sign)[1])
            self._note_reported()
        elif sign == "negative" and sign not in self.signs and now_s - self.graded_s > HOUR_S:
            self.levels[sign].move_to(sums.shares(sign)[1])
            self._grade()
        self.calmed.pop(sign, None)
        self.signs[sign] = None

    def step(
        self, step: Step, expected: float, worth: float, baseline: Baseline, scorer: str
    ) -> None:
        enough = min(threshold(baseline) - 2, _CALM_EVIDENCE)
        for sign, calm in list(self.signs.items()):
            evidence = self._calm_in(sign, step, expected, worth, baseline, scorer)
            if (calm.evidence if calm else 0) + evidence <= 0:
                self.signs[sign] = None
                continue
            calm = self.signs[sign] = calm or Calm(step.time_s, structs.replace(self.sums))
            calm.evidence = min(calm.evidence + evidence, 2 * _CALM_EVIDENCE)
            shortest_s = _SPREADING_OVER_S if sign == "spreading" else _SHORTEST_CALM_S
            if calm.evidence >= enough and step.time_s - calm.since_s >= shortest_s:
                del self.signs[sign]
                self.calmed[sign] = calm
        due = self.sums.expected
        self.sums.add(step, expected, baseline, scorer)
        self._follow(step, self.sums.expected - due)
        lasted_s, before_s = step.time_s - self.detected_s, max(0, self.last_s - self.detected_s)
        if lasted_s // DAY_S > before_s // DAY_S:
            self._end_day(step.time_s)
        self.last_s, self.silence_s = step.time_s, silence_s(baseline)
        self._settle_kind()
        if self.signs:
            steady_s = step.time_s - max(self.far_s, self.detected_s)
            self._give_up(max(lasted_s - LONGEST_S, steady_s - _LASTING_S))

    @property
    def has_recovered(self) -> bool:
        """A long crisis comes in waves, so its calm must last for longer, up to a night."""
        if self.signs:
            return False
        since_s = self._last_calm.since_s
        lull_s = min((since_s - self.start_s) / 2 - HOUR_S, _LONGEST_LULL_S)
        return self.kind == "positive" or self.last_s - since_s >= lull_s

    def _settle_kind(self) -> None:
        """A mood that has passed names the shift only if it shows in the shift as a whole."""
        kind = self.kind
        if kind in _MOODS and not self.is_turned and not self._until.is_clearly(kind):
            others = (sign for sign in (*self.signs, *self.calmed) if sign not in _MOODS)
            self.kind = min(others, key=KINDS.index, default=kind)

    def _end_day(self, now_s: int) -> None:
        """A quiet brand's last day has too few votes to judge by, so it takes some more days."""
        earlier = [Sums(), *self.days][-4:]
        enough = [day for day in earlier if self.sums.votes - day.votes >= _RECENT_VOTES]
        if (self.sums - (enough or earlier[:1])[-1]).is_far_above(self.kind):
            self.far_s = now_s
        self.days = [*self.days[-3:], structs.replace(self.sums)]

    def _calm_in(
        self,
        sign: Kind,
        step: Step,
        expected: float,
        worth: float,
        baseline: Baseline,
        scorer: str,
    ) -> float:
        """The evidence that a sign is back at its baseline, and not just lower than it was."""
        rate, normal = baseline.rate, baseline.moods.get(scorer)
        if step.searched and sign in ("volume", "spreading"):
            return 0.0
        if sign == "volume":
            posts = step.posts * baseline.relevant.get(scorer, 1.0)
            return (1.5 * rate.upper * expected - posts * math.log(2.5)) / rate.dispersion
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
        # Once the surge is over it tests one larger still, but not one that hides lasting anger.
        is_thin = rate.per_hour < _THIN_PER_HOUR
        largest = 0.12 if not is_thin else 0.25 if "volume" in self.calmed else 0.2
        effect = min(max(excess / max(self.sums.votes, 1), 0.1), largest)
        hit, miss = ratios(mood.usual, effect, mood.dispersion)
        return -worth * (hit * hits + miss * (among - hits))

    def _follow(self, step: Step, expected: float) -> None:
        """Bring the recent levels up to date, and see whether they are far above the reported."""
        negative, positive, volume, multiple = map(self.levels.__getitem__, _FIGURES)
        if step.votes:
            taken = 1 - math.exp(-step.votes / min(_RECENT_VOTES, self.sums.votes + 1))
            for level, count in ((negative, step.negative), (positive, step.positive)):
                level.move_to(level.now + taken * (count / step.votes - level.now))
        passed = (step.time_s - self.last_s) / _RECENT_S
        volume.move_to(volume.now * math.exp(-passed) + 60 * step.posts / _RECENT_S)
        # What is averaged is the usual posts for each one that came, since that stays finite.
        taken = 1 - math.exp(-2 * min(passed, step.posts / _RECENT_VOTES))
        usual = (1 - taken) / max(multiple.now, 0.1) + taken * expected / step.posts
        multiple.move_to(1 / max(usual, 1e-6))
        if step.time_s - self.graded_s < _WORSE_AFTER_S or not self.signs:
            if self.grade:  # The levels lag, so they are still rising to what has made it worse.
                self._note_reported()
            return
        told = negative.reference
        if self.kind == "negative" and not self.grade:  # A first figure is often high by chance.
            since, sums = self.before_kind, self.sums
            told = min(told, (sums.negative - since.negative) / max(sums.votes - since.votes, 1))
        worse = max(told + _WORSE_SHARE, _WORSE_ODDS * told / (1 + (_WORSE_ODDS - 1) * told))
        is_angrier = self.kind == "negative" and negative.now >= worse
        # A level that merely lasts into the night is a larger multiple, and no worse.
        is_larger = multiple.now >= _WORSE_FACTOR * max(1, multiple.reference)
        is_larger = is_larger and volume.now >= 2 * volume.reference
        if is_larger and self.kind == "negative" and not self.is_turned:
            self.resumed_s = self.graded_s = step.time_s  # It is news, but the anger has passed.
            self._note_reported()
        elif is_larger or is_angrier:
            self._grade()

    def _grade(self) -> None:
        self.grade, self.graded_s = self.grade + 1, self.last_s
        self._note_reported()

    def _note_reported(self) -> None:
        for level in self.levels.values():
            level.reference = max(level.reference, level.now) if self.grade else level.now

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
            last = self._last_calm
            self.end_s, self.sums = max(last.since_s, self.detected_s), last.before
        self._settle_kind()


def silence_s(baseline: Baseline | None) -> float:
    """A day without a post is a silence, unless the brand is so quiet that it has such days."""
    by_rate_s = HOUR_S * SILENCE_POSTS / baseline.rate.per_hour if baseline else 0
    return max(DAY_S, min(by_rate_s, _LASTING_S))


def copies_limit(baseline: Baseline) -> float:
    """This many copies of one negative wording within an hour make a shift."""
    return max(50, 3 * baseline.rate.copies, baseline.rate.per_hour / 4)


def comparable(steps: list[Step], baseline: Baseline) -> list[Step]:
    """The steps without their reposts, if the baseline has none.

    Those of a complaint that spreads are kept, since that is a shift in any case.
    """
    if baseline.has_reposts:
        return steps
    limit = copies_limit(baseline)
    return [
        structs.replace(step, posts=step.posts - step.reposts, reposts=0)
        if step.reposts and step.copies < limit
        else step
        for step in steps
        if step.posts > step.reposts or step.copies >= limit
    ]
