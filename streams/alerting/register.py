"""Keeps a brand's shifts in step with what its detector finds, and decides who is told.

A shift that was announced keeps its id and stays on record, whatever later posts show. Its figures
and its explanation are always those of the posts that are stored, so no deleted word stays in it.
"""

import hashlib
import math
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import UTC, datetime

from msgspec import structs

from moodwire.clock import CLOCK
from moodwire.periods import DAY_S, HOUR_S
from moodwire.ports import Queries, Route, Selection, Store
from moodwire.records import KINDS, Ending, Kind, Notice, Sensitivity, Shift, ShiftEvent
from moodwire.streams.alerting.detector import Timeline
from moodwire.streams.alerting.explanation import (
    USUAL_S,
    explained,
    hours_of,
    most_copied,
    span_of,
    unexplained,
)
from moodwire.streams.alerting.outbox import Outbox
from moodwire.streams.alerting.reports import Schedule
from moodwire.streams.alerting.signals import NEWS_S
from moodwire.streams.alerting.state import BrandState, Unsent
from moodwire.streams.detection.course import Course
from moodwire.streams.detection.cusum import Retest
from moodwire.streams.detection.tallies import STEP_S
from moodwire.text.wording import wording

_FEWEST_COPIES = 10
_GRACE_S = HOUR_S  # A shift that late posts have put in doubt has this long to show again.
_CLAIMED_S = 90 * DAY_S
_EXPLAIN_EVERY_S = 30  # Explaining takes long, so between its notices a shift waits this long.


@dataclass(frozen=True)
class Policy:
    """What the user has chosen for alerting."""

    sensitivity: Sensitivity = "normal"
    all_spreading_pages: bool = False
    routes: Sequence[Route] = ()
    log: Callable[[Notice], None] = lambda notice: None  # It gets each notice, sent or not.
    schedules: Mapping[str, Schedule] = field(default_factory=dict)
    retention_days: float | None = None


@dataclass
class Register:
    store: Store
    queries: Queries
    outbox: Outbox
    policy: Policy
    timer: Callable[[], float]
    names_of: Callable[[str], Sequence[str]]  # Routes and stored shifts may have any of these.
    # The saved state must hold no post's text, so explained shifts wait here until they are stored.
    _explained: dict[str, Shift] = field(default_factory=dict)
    _explained_at_s: dict[str, float] = field(default_factory=dict)  # for each open shift
    _postponed: dict[str, Course] = field(default_factory=dict)  # unstored, and in no hurry

    def has_unstored(self, state: BrandState) -> bool:
        return not state.unstored.keys() <= self._postponed.keys()

    def catch_up(self, state: BrandState, now_s: float, is_last: bool) -> None:
        """Explain the shifts whose figures have moved on since they were last explained."""
        for id in state.open.keys() & self._postponed.keys():
            if is_last or not self._is_fresh(id):
                self._refresh(state, state.open[id], state.open[id], self._postponed[id], now_s)

    def forget(self) -> None:
        """Call it when the states have been replaced."""
        for memory in (self._explained, self._explained_at_s, self._postponed):
            memory.clear()

    def _is_fresh(self, id: str) -> bool:
        return self.timer() - self._explained_at_s.get(id, -math.inf) < _EXPLAIN_EVERY_S

    def outdate(self, state: BrandState, timeline: Timeline, hours: Set[int]) -> None:
        """Have each shift that rests on the posts of these hours explained and stored again."""
        start_s, end_s = min(hours) * HOUR_S, (max(hours) + 1) * HOUR_S + USUAL_S
        for shift in self._on_record(timeline.brand, state, start_s, end_s):
            if not hours.isdisjoint(hours_of(shift, USUAL_S)):
                current = _recounted(shift, timeline) if shift.ending == "revised" else shift
                for memory in (self._explained, self._explained_at_s, self._postponed):
                    memory.pop(shift.id, None)
                _put(state, current)

    def enter(self, state: BrandState, timeline: Timeline, found: Retest, now_s: float) -> None:
        if not (found.courses or found.had_shifts or state.unstored):
            return
        brand, known = timeline.brand, self._known(timeline.brand, state, found)
        unmatched, live = list(found.courses), [shift for shift in known if shift.live]

        def told_at_s(course: Course) -> float:
            """A course that was announced as a part of another shift is not news again."""
            return -math.inf if any(_overlap(shift, course) for shift in live) else now_s

        for shift in known:
            if overlapping := [i for i in found.courses if _overlap(shift, i)]:
                course = overlapping[-1 if _is_fixed(shift) else 0]
                if course in unmatched or _is_fixed(shift):
                    self._update(state, shift, course, told_at_s(course))
                    unmatched = [other for other in unmatched if other is not course]
                    continue
            if found.start_s < shift.detected_at.timestamp() <= found.end_s:
                self._withdraw(state, shift, timeline, now_s)
        taken = {shift.id for shift in known if state.unstored.get(shift.id, shift)}
        for course in unmatched:
            id = _digest(f"{brand} {self.policy.sensitivity} {course.start_s}")
            while id in taken:  # A shift that has split in two keeps its id for one part.
                id = _digest(id)
            shift = self._explain(state, _draft(id, brand, self.policy.sensitivity, course), course)
            self._note(state, None, shift, told_at_s(course))

    def end_lost(
        self, state: BrandState, latest_s: float, quiet_s: float, silence_s: float, now_s: float
    ) -> None:
        """End the open shifts that the detector no longer follows."""
        for shift in list(state.open.values()):
            behind_s = latest_s - _last_s(shift)
            if max(quiet_s, behind_s) > silence_s:
                self.end(state, shift, "silence", now_s)
            elif behind_s > _GRACE_S:
                self.end(state, shift, "revised", now_s)

    def end(self, state: BrandState, shift: Shift, ending: Ending, now_s: float) -> None:
        ended = structs.replace(shift, ended_at=_time(_end_s(shift)), ending=ending, latest=None)
        self._note(state, shift, self._from_posts(state, ended), now_s)

    def release(self, brand: str, state: BrandState, now_s: float) -> None:
        """End the open shifts of a name that is no longer watched, or leave them to its new one."""
        for shift in list(state.open.values()):
            if self.names_of(brand):
                self.end(state, shift, "removed", now_s)
            else:
                del state.open[shift.id]
                if self._postponed.pop(shift.id, None):
                    del state.unstored[shift.id]

    def _withdraw(self, state: BrandState, shift: Shift, timeline: Timeline, now_s: float) -> None:
        """The test no longer finds this shift. If late posts are why, `end_lost` gives it time."""
        if not _is_fixed(shift):
            state.open.pop(shift.id, None)
            state.unstored[shift.id] = None
            self._postponed.pop(shift.id, None)
            return
        is_judged = state.is_watched and shift.sensitivity == self.policy.sensitivity
        if is_judged and (left := _recounted(shift, timeline)).posts < shift.posts:
            self.end(state, left, "revised", now_s)

    def store_changes(self, state: BrandState) -> None:
        for id, shift in list(state.unstored.items()):
            if id in self._postponed:
                continue
            if shift:
                self.store.save_shift(self._explained.get(id) or self._from_posts(state, shift))
            else:
                self.store.drop_shifts([id])
            self._explained.pop(id, None)
            del state.unstored[id]

    def _on_record(
        self, brand: str, state: BrandState, start_s: float, end_s: float
    ) -> list[Shift]:
        """Those of its former names are among them, so a renamed brand's are not news again."""
        stored = {
            shift.id: structs.replace(shift, brand=brand)
            for name in self.names_of(brand)
            for shift in self.queries.shifts(
                Selection(brand=name, start=start_s, end=end_s), 10_000
            )
            if shift.brand == name
        }
        return list(filter(None, (stored | state.open | state.unstored).values()))

    def _known(self, brand: str, state: BrandState, found: Retest) -> list[Shift]:
        """The shifts on record for the period. Announced ones come first, and so are kept."""
        shifts = self._on_record(brand, state, found.start_s, found.end_s)
        ours = [s for s in shifts if s.sensitivity == self.policy.sensitivity or s.live]
        within = [s for s in ours if s.started_at.timestamp() < found.end_s]
        within = [s for s in within if not s.ended_at or s.ended_at.timestamp() > found.start_s]
        return sorted(within, key=lambda shift: (not _is_fixed(shift), shift.started_at))

    def _update(self, state: BrandState, before: Shift, course: Course, now_s: float) -> None:
        shift = _draft(before.id, before.brand, before.sensitivity, course)
        is_settled = before.ended_at and _is_fixed(before) and not _goes_on(before, course)
        if is_settled and not (shift.ended_at and before.updated_at):
            return
        if before.live:
            shift.live, shift.announced_at = True, before.announced_at
            shift.routes, shift.grade = before.routes, max(shift.grade, before.grade)
            shift.started_at = min(shift.started_at, before.started_at)
            shift.grade += bool(before.ended_at and not shift.ended_at)
        if before.kind == "spreading" and (before.live or not shift.ended_at):
            shift = _with_kind(shift, min(shift.kind, before.kind, key=KINDS.index), course)
        is_changed = _figures(shift) != _figures(before) or _rank(shift) < _rank(before)
        is_outdated = shift.id in state.unstored.keys() - self._explained - self._postponed.keys()
        is_news = not before.live and self._is_news(state, before, now_s)
        is_routine = _stage(shift) == _stage(before) and not _is_due_update(shift, before, course)
        is_routine &= shift.id not in self._explained
        if is_changed and is_routine and not is_news and self._is_fresh(shift.id):
            _put(state, structs.replace(shift, pages=before.pages, demo=before.demo))
            self._postponed[shift.id] = course
        elif is_changed or is_outdated or is_news:
            self._refresh(state, before, shift, course, now_s)

    def _refresh(
        self, state: BrandState, before: Shift, shift: Shift, course: Course, now_s: float
    ) -> None:
        draft = _with_kind(shift, shift.kind if shift.live else course.kind, course)
        self._note(state, before, self._explain(state, draft, course, before), now_s, course)

    def _from_posts(self, state: BrandState, shift: Shift) -> Shift:
        return explained(shift, self.store, state.shared_names)

    def _explain(
        self, state: BrandState, draft: Shift, course: Course, before: Shift | None = None
    ) -> Shift:
        """Add what the posts show: whether one wording carries a surge, and whether it pages."""
        shift = None
        if draft.kind in ("positive", "volume") and "volume" in (*course.signs, *course.calmed):
            surge = self._from_posts(state, _with_kind(draft, "spreading", course))
            if _is_carried_by_copies(surge, course):
                shift = surge
            elif draft.kind == "volume":
                shift = structs.replace(surge, kind="volume")
        shift = shift or self._from_posts(state, draft)
        shift.demo = before.demo if before else shift.demo
        shift.pages = shift.live or shift.kind != "spreading" or self._wording_pages(shift)
        return shift

    def _wording_pages(self, shift: Shift) -> bool:
        """A spreading wording pages at most once a day, however many brands it names."""
        copied = most_copied(shift)
        if not copied or not (copied.label == "negative" or self.policy.all_spreading_pages):
            return False
        digest = _digest(f"{shift.sensitivity} {wording(copied.text)}")
        day, expires_s = int(shift.detected_at.timestamp() // DAY_S), CLOCK.now_s() + _CLAIMED_S
        keys = (f"wording {digest} {its_day}" for its_day in (day, day + 1))
        return all(self.store.shared.claim(key, shift.id, expires_s) for key in keys)

    def _is_news(self, state: BrandState, shift: Shift, now_s: float) -> bool:
        start_s, end_s = span_of(shift)
        is_new = end_s > state.history_until_s or any(
            first_s < end_s and last_s >= start_s for first_s, last_s in state.news.values()
        )
        return shift.pages and is_new and abs(now_s - end_s) < NEWS_S

    def _note(
        self,
        state: BrandState,
        before: Shift | None,
        shift: Shift,
        now_s: float,
        course: Course | None = None,
    ) -> None:
        """Put an explained shift on record, with one notice at most."""
        was_live = bool(before and before.live)
        if not was_live and self._is_news(state, shift, now_s):
            shift.live, shift.announced_at = True, _time(round(now_s))
        if not before or shift.live != was_live:
            self._tell(state, shift, "detected")
        elif shift.ended_at:
            if not before.ended_at:
                self._tell(state, shift, "ended", shift.grade)
        elif _is_graver(shift, before):
            self._tell(state, shift, "worsened", shift.kind, shift.grade)
        elif shift.live and course and _is_due_update(shift, before, course):
            self._tell(state, shift, "updated", _days(shift), course.resumed_s or 0)
        self._explained[shift.id], self._explained_at_s[shift.id] = shift, self.timer()
        self._postponed.pop(shift.id, None)
        if shift.ended_at:
            del self._explained_at_s[shift.id]
        _put(state, shift)

    def _tell(self, state: BrandState, shift: Shift, event: ShiftEvent, *turn: object) -> None:
        """A route hears of a shift from when it first wants it, and from then on to its end."""
        notice = Unsent(event, shift.id, "-".join(map(str, (shift.id, event, *turn))))
        self.policy.log(Notice(notice.notice_id, event, shift))
        if shift.live and not shift.demo:
            names = self.names_of(shift.brand)
            new = [r for r in self.outbox.routes_for(shift.kind, names) if r not in shift.routes]
            told = [route.name for route in self.policy.routes if route.name in shift.routes]
            self.outbox.add(state, notice, told)
            self.outbox.add(state, structs.replace(notice, event="detected"), new)
            shift.routes = told + new


def _put(state: BrandState, shift: Shift) -> None:
    state.unstored[shift.id] = bare = unexplained(shift)
    state.open.pop(shift.id, None)
    if not shift.ended_at:
        state.open[shift.id] = bare


def _draft(id: str, brand: str, sensitivity: Sensitivity, course: Course) -> Shift:
    shift = Shift(
        id=id,
        brand=brand,
        kind=course.kind,
        sensitivity=sensitivity,
        started_at=_time(course.start_s),
        detected_at=_time(course.detected_s),
        updated_at=_time(course.last_s),
        ended_at=None if course.end_s is None else _time(course.end_s),
        ending=course.ending,
        baseline=0,
        current=0,
        grade=course.grade,
        posts=round(course.sums.posts),
    )
    return _with_kind(shift, course.kind, course)


def _with_kind(shift: Shift, kind: Kind, course: Course) -> Shift:
    baseline, current, peak, latest = (round(figure, 3) for figure in course.figures(kind))
    turned_s = course.turned_s if course.is_turned and kind == course.kind else None
    return structs.replace(
        shift,
        kind=kind,
        baseline=baseline,
        current=current,
        peak=peak,
        latest=None if course.ending else latest,
        turned_at=_time(turned_s) if turned_s and turned_s > course.start_s else None,
        multiple=round(course.multiple, 1),
    )


def _recounted(shift: Shift, timeline: Timeline) -> Shift:
    """A shift that the test no longer finds, with the figures of the posts that it has now."""
    (start_s, end_s), hours = span_of(shift), hours_of(shift)
    tallies = timeline.between(hours.start, hours.stop).values()
    steps = [step for tally in tallies for step in tally.steps if start_s <= step.time_s < end_s]
    posts = sum(step.posts for step in steps)
    current = posts / max((end_s - start_s) / 60, 1)
    if shift.kind in ("negative", "positive"):
        current = sum(getattr(s, shift.kind) for s in steps) / max(sum(s.votes for s in steps), 1)
    return structs.replace(shift, posts=posts, current=round(current, 3), peak=None, multiple=None)


def _is_carried_by_copies(surge: Shift, course: Course) -> bool:
    """Several wordings count together, since a ring of accounts may alternate between them."""
    copies = [example.copies for example in surge.examples if example.copies >= _FEWEST_COPIES / 2]
    excess = surge.reach - course.sums.expected
    return max(copies, default=0) >= max(_FEWEST_COPIES, excess / 4) and sum(copies) >= excess / 2


def _figures(shift: Shift) -> object:
    times = shift.started_at, shift.detected_at, shift.updated_at, shift.ended_at
    return times, shift.ending, shift.posts, shift.grade


def _stage(shift: Shift) -> object:
    """When this changes, someone may have to be told."""
    return shift.kind, shift.grade, shift.ended_at


def _is_due_update(shift: Shift, before: Shift, course: Course) -> bool:
    """Whether it has gone on for another day, or has come up again after a lull."""
    has_resumed = course.resumed_s is not None and course.resumed_s > _last_s(before)
    return has_resumed or (_days(shift) > _days(before) and bool(course.signs))


def _days(shift: Shift) -> int:
    return int(max(0, _last_s(shift) - shift.detected_at.timestamp()) // DAY_S)


def _is_fixed(shift: Shift) -> bool:
    """A shift stays on record if it was announced, or if release 0.1 found it."""
    return shift.live or not shift.updated_at


def _rank(shift: Shift) -> int:
    return KINDS.index(shift.kind)


def _is_graver(shift: Shift, before: Shift) -> bool:
    """More praise, or a harmless text, is no reason to wake anyone again."""
    if _rank(shift) < _rank(before):
        copied = most_copied(shift) if shift.kind == "spreading" else None
        return shift.kind == "negative" or bool(copied and copied.label == "negative")
    return shift.grade > before.grade and shift.kind != "positive"


def _goes_on(ended: Shift, course: Course) -> bool:
    """Whether a shift that we declared over is clearly still going on."""
    return None in course.signs.values() and course.last_s > _last_s(ended) + _GRACE_S / 2


def _overlap(shift: Shift, course: Course) -> bool:
    end_s = _end_s(shift) + (0 if shift.ended_at else _GRACE_S)
    its_end_s = course.last_s + STEP_S if course.end_s is None else course.end_s
    return course.start_s < end_s and shift.started_at.timestamp() < its_end_s


def _last_s(shift: Shift) -> float:
    return (shift.updated_at or shift.detected_at).timestamp()


def _end_s(shift: Shift) -> float:
    return span_of(shift)[1]


def _digest(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:16]


def _time(time_s: float) -> datetime:
    return datetime.fromtimestamp(time_s, UTC)
