"""One brand's detector. It works in tweet time, and all of it can be saved and loaded."""

import math
from collections.abc import Iterator

from msgspec import Struct, field

from moodwire.records import KINDS, Ending, Sensitivity, Shift
from moodwire.streams.shifts.baseline import Normal, NormalMood, normal_moods, normal_rate
from moodwire.streams.shifts.evidence import TUNINGS, mood_step, volume_step
from moodwire.streams.shifts.incident import Incident
from moodwire.streams.shifts.votes import HOUR_S, MOODS, Tally, Vote, VoteFilter

MOMENT_S = 10
_LATEST_VOTE_S, _LATEST_POST_S = 900, 60  # how far behind the clock a tweet may be, and count
_MOST_WAITING = 5000
_HISTORY_HOURS = 7 * 24
HISTORY_S = _HISTORY_HOURS * HOUR_S
_SILENCE_TWEETS, _SILENCE_RANGE_S = 30, (HOUR_S / 2, 6 * HOUR_S)


class _Waiting(Tally):
    touched_s: float = 0.0  # on the wall clock


class Detector(Struct):
    incidents: list[Incident]
    filter: VoteFilter = field(default_factory=VoteFilter, name="ballot")
    waiting: dict[int, _Waiting] = field(default_factory=dict)  # by the moment's start
    clock_s: int | None = None  # the start of the last moment that was judged
    hours: dict[int, Tally] = field(default_factory=dict)
    past: list[tuple[str, float, float]] = field(default_factory=list)  # kind, start and end
    moods: dict[str, dict[str, NormalMood]] = field(default_factory=dict)  # by kind and scorer
    rate: Normal | None = None

    @classmethod
    def of(cls, brand: str) -> "Detector":
        return cls([Incident(brand, kind) for kind in KINDS])

    def hear(self, vote: Vote, wall_s: float) -> None:
        moment = int(vote.time_s // MOMENT_S) * MOMENT_S
        behind_s = 0 if self.clock_s is None else max(0, self.clock_s - moment)
        if behind_s > _LATEST_VOTE_S:
            return
        tally = self.waiting.get(moment + behind_s)
        if tally is None:
            tally = self.waiting[moment + behind_s] = _Waiting()
        tally.touched_s, posts = wall_s, (tally.posts, tally.fresh)
        self.filter.cast(vote, tally)
        if behind_s > _LATEST_POST_S:  # a backlog is not a surge
            tally.posts, tally.fresh = posts

    def advance(self, settled_s: float, sensitivity: Sensitivity) -> Iterator[Shift]:
        """Judge the moments in order, up to the first that got a tweet after `settled_s`.

        So a partition that lags holds the clock back for as long as it is catching up.
        """
        for moment in sorted(self.waiting):
            if self.waiting[moment].touched_s > settled_s and len(self.waiting) <= _MOST_WAITING:
                return
            yield from self._judge(moment, self.waiting.pop(moment), sensitivity)

    def fall_silent(self, quiet_s: float) -> Iterator[Shift]:
        """End the shifts, if a pause of `quiet_s` is too long for this brand to be chance."""
        if quiet_s > self._silence_s():
            yield from self.end_all("silence")

    def end_all(self, ending: Ending) -> Iterator[Shift]:
        for incident in self.incidents:
            yield from self._noted(incident.end(ending))

    def catch_up(self, sensitivity: Sensitivity, keep_last: bool) -> Iterator[Shift]:
        """Judge stored tweets, which come in order. The last moment may have more to come."""
        for moment in sorted(self.waiting)[: -1 if keep_last else None]:
            yield from self._judge(moment, self.waiting.pop(moment), sensitivity)

    @property
    def first_fresh_s(self) -> float:
        return min((s for s, tally in self.waiting.items() if tally.fresh), default=math.inf)

    def carry_on_from(self, old: "Detector", until_s: float) -> None:
        """Take its open incidents, and the votes that our history, up to `until_s`, lacks."""
        start_s = max(min(until_s, old.first_fresh_s), self.clock_s or -math.inf)
        self.waiting = {moment: t for moment, t in old.waiting.items() if moment >= start_s}
        self.filter.counted |= old.filter.counted
        for n, theirs in enumerate(old.incidents):
            if theirs.shift and theirs.shift.live:
                self.incidents[n] = theirs
            self.incidents[n].fresh_evidence = theirs.fresh_evidence
        if self.clock_s is not None:
            self._learn(self.clock_s // HOUR_S)

    def _silence_s(self) -> float:
        shortest, longest = _SILENCE_RANGE_S
        per_minute = self.rate.usual if self.rate else 0
        return min(max(60 * _SILENCE_TWEETS / (per_minute + 1e-9), shortest), longest)

    def _judge(self, start_s: int, tally: Tally, sensitivity: Sensitivity) -> Iterator[Shift]:
        end_s, hour, tuning = start_s + MOMENT_S, start_s // HOUR_S, TUNINGS[sensitivity]
        passed_s = 0 if self.clock_s is None else start_s - self.clock_s
        silence_s = self._silence_s()
        for incident in self.incidents:
            if incident.rise and start_s - incident.heard_s > silence_s:
                yield from self._noted(incident.end("silence"))
        if self.clock_s is None or hour != self.clock_s // HOUR_S:
            self._learn(hour)
        self.clock_s = start_s
        if tally.posts or tally.votes:
            self.hours.setdefault(hour, Tally()).add(tally)

        fresh = 2 * tally.fresh > tally.posts
        *moods, volume = self.incidents
        for incident, kind in zip(moods, MOODS, strict=True):
            step = mood_step(tally, MOODS.index(kind), self.moods[kind], tuning)
            if step.size:
                yield from self._noted(incident.step(start_s, end_s, step, fresh, sensitivity))
        if self.rate:
            # Times may be given to the minute, so only a pause beyond that is a step of its own.
            for posts, seconds, until_s in (
                (0, passed_s - 60, end_s - 60),
                (tally.posts, min(passed_s, 60), end_s),
            ):
                if posts or seconds > 0:
                    step = volume_step(posts, seconds / 60, self.rate, tuning)
                    shift = volume.step(until_s - seconds, until_s, step, fresh, sensitivity)
                    yield from self._noted(shift)

    def _noted(self, shift: Shift | None) -> Iterator[Shift]:
        if shift and shift.ended_at:
            start_s = shift.started_at.timestamp()
            if shift.ending == "new baseline":
                self.hours = {h: t for h, t in self.hours.items() if h * HOUR_S >= start_s}
                self.past = []
                for incident in self.incidents:
                    if other := incident.end("new baseline"):
                        yield other
                self._learn(max(self.hours, default=0))
            else:
                self.past.append((shift.kind, start_s, shift.ended_at.timestamp()))
        if shift:
            yield shift

    def _learn(self, now: int) -> None:
        """Work out this hour's baselines, leaving out incidents and any rise that is under test."""
        oldest = now - _HISTORY_HOURS
        self.hours = {hour: tally for hour, tally in self.hours.items() if hour >= oldest}
        self.past = [span for span in self.past if span[2] >= oldest * HOUR_S]
        rising = [(i.kind, i.rise.since_s, now * HOUR_S) for i in self.incidents if i.rise]

        def calm_hours(*kinds: str) -> dict[int, Tally]:
            stirred = {
                hour
                for kind, start_s, end_s in self.past + rising
                if kind in kinds
                for hour in range(max(oldest, int(start_s // HOUR_S)), math.ceil(end_s / HOUR_S))
            }
            return {h: tally for h, tally in self.hours.items() if h < now and h not in stirred}

        calm = calm_hours(*MOODS)
        self.moods = normal_moods(calm, now)
        self.rate = normal_rate(calm_hours("volume"), now)
