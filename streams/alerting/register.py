"""Keeps a brand's shifts in step with what its detector finds, and decides who is told.

An incident that was announced keeps its id and stays on record, whatever later tweets show.
"""

import hashlib
import math
from dataclasses import dataclass, field
from datetime import UTC, datetime

from msgspec import structs

from moodwire.periods import HOUR_S
from moodwire.ports import Queries, Selection, Store
from moodwire.records import KINDS, Drivers, Ending, Kind, Notice, Sensitivity, Shift, ShiftEvent
from moodwire.streams.alerting.explanation import explained, most_copied
from moodwire.streams.alerting.outbox import Outbox
from moodwire.streams.alerting.policy import Policy
from moodwire.streams.alerting.signals import NEWS_S
from moodwire.streams.alerting.state import BrandState, Unsent
from moodwire.streams.detection.course import Course
from moodwire.streams.detection.cusum import SILENCE_S
from moodwire.streams.detection.detector import Retest
from moodwire.streams.detection.tallies import STEP_S
from moodwire.text.wording import wording

_FEWEST_COPIES = 10
_DOUBT_S = HOUR_S  # given to a shift that late tweets have put in doubt, to show again


@dataclass
class Register:
    store: Store
    queries: Queries
    outbox: Outbox
    policy: Policy
    # Shifts with their tweets' text, which the saved state must not have, until they are stored.
    _accounts: dict[str, Shift] = field(default_factory=dict)

    def enter(self, brand: str, state: BrandState, found: Retest, now_s: float) -> None:
        if not (found.incidents or found.had_incidents):
            return
        known = self._known(brand, state, found)
        unmatched, live = list(found.incidents), [shift for shift in known if shift.live]

        def told_at_s(incident: Course) -> float:
            """What was announced as a part of another incident is no news."""
            return -math.inf if any(_overlap(shift, incident) for shift in live) else now_s

        for shift in known:
            if overlapping := [i for i in found.incidents if _overlap(shift, i)]:
                incident = overlapping[-1]
                if incident in unmatched or _is_fixed(shift):
                    self._update(state, shift, incident, told_at_s(incident))
                    unmatched = [other for other in unmatched if other is not incident]
                    continue
            if not _is_fixed(shift) and shift.started_at.timestamp() >= found.start_s:
                state.open.pop(shift.id, None)
                state.unstored[shift.id] = None
        taken = {shift.id for shift in known if _is_fixed(shift)}
        for incident in unmatched:
            id = _digest(f"{brand} {self.policy.sensitivity} {incident.start_s}")
            while id in taken:  # one that has split in two keeps its id for the later part
                id = _digest(id)
            shift = self._account(_draft(id, brand, self.policy.sensitivity, incident), incident)
            self._note(state, None, shift, told_at_s(incident))

    def end_lost(self, state: BrandState, latest_s: float, quiet_s: float, now_s: float) -> None:
        """End the open shifts that the detector no longer follows."""
        for shift in list(state.open.values()):
            behind_s = latest_s - _last_s(shift)
            if max(quiet_s, behind_s) > SILENCE_S:
                self.end(state, shift, "silence", now_s)
            elif behind_s > _DOUBT_S:
                self.end(state, shift, "revised", now_s)

    def end(self, state: BrandState, shift: Shift, ending: Ending, now_s: float) -> None:
        stored = self._accounts.get(shift.id) or self.store.load_shift(shift.id) or shift
        ended = structs.replace(stored, ended_at=_time(_last_s(shift) + STEP_S), ending=ending)
        self._note(state, shift, ended, now_s)

    def store_changes(self, state: BrandState) -> None:
        for id, shift in list(state.unstored.items()):
            if shift:
                self.store.save_shift(self._accounts.get(id) or explained(shift, self.store))
            else:
                self.store.drop_shifts([id])
            self._accounts.pop(id, None)
            del state.unstored[id]

    def _known(self, brand: str, state: BrandState, found: Retest) -> list[Shift]:
        """Those that were announced come first, so that they are the ones to stay."""
        period = Selection(brand=brand, start=found.start_s, end=found.end_s)
        stored = {s.id: s for s in self.queries.shifts(period, 10_000) if s.brand == brand}
        shifts = filter(None, (stored | state.open | state.unstored).values())
        ours = [s for s in shifts if s.sensitivity == self.policy.sensitivity or s.live]
        within = [s for s in ours if s.started_at.timestamp() < found.end_s]
        within = [s for s in within if not s.ended_at or s.ended_at.timestamp() > found.start_s]
        return sorted(within, key=lambda shift: (not _is_fixed(shift), shift.started_at))

    def _update(self, state: BrandState, before: Shift, incident: Course, now_s: float) -> None:
        shift = _draft(before.id, before.brand, before.sensitivity, incident)
        is_settled = before.ended_at and _is_fixed(before) and not _goes_on(before, incident)
        if is_settled and not (shift.ended_at and before.updated_at):
            return
        if before.live:
            shift.live, shift.announced_at = True, before.announced_at
            shift.routes, shift.grade = before.routes, max(shift.grade, before.grade)
            shift.started_at = min(shift.started_at, before.started_at)
            shift.grade += bool(before.ended_at and not shift.ended_at)
        shift.kind = min(shift.kind, before.kind, key=KINDS.index) if before.live else shift.kind
        is_changed = _figures(shift) != _figures(before) or _rank(shift) < _rank(before)
        if is_changed or (not before.live and self._is_news(state, before, now_s)):
            shift = self._account(_with_kind(shift, shift.kind, incident), incident, before)
            self._note(state, before, shift, now_s)

    def _account(self, draft: Shift, incident: Course, before: Shift | None = None) -> Shift:
        """Its tweets say whether one wording carries a surge, and whether that is to page."""
        shift = None
        if draft.kind in ("positive", "volume") and "volume" in (*incident.signs, *incident.calmed):
            surge = explained(_with_kind(draft, "spreading", incident), self.store)
            if _is_carried_by_copies(surge, incident):
                shift = surge
            elif draft.kind == "volume":
                shift = structs.replace(surge, kind="volume")
        shift = shift or explained(draft, self.store)
        shift.demo = before.demo if before else shift.demo
        shift.pages = shift.live or shift.kind != "spreading" or self._wording_pages(shift)
        return shift

    def _wording_pages(self, shift: Shift) -> bool:
        """Once a day at most, whichever brands it names."""
        copied = most_copied(shift)
        if not copied or not (copied.label == "negative" or self.policy.all_spreading_pages):
            return False
        # No brand's name has a tab, so the key is no brand's.
        key = _digest(f"{shift.sensitivity} {wording(copied.text)}")
        day = int(shift.detected_at.timestamp() // (24 * HOUR_S))
        return all(self.store.tallies.claim(f"\t{key}", 24 * d, shift.id) for d in (day, day + 1))

    def _is_news(self, state: BrandState, shift: Shift, now_s: float) -> bool:
        start_s, end_s = shift.started_at.timestamp(), _end_s(shift)
        is_new = end_s > state.history_until_s or any(
            first_s < end_s and last_s >= start_s for first_s, last_s in state.news.values()
        )
        return shift.pages and is_new and abs(now_s - end_s) < NEWS_S

    def _note(self, state: BrandState, before: Shift | None, shift: Shift, now_s: float) -> None:
        events: list[ShiftEvent] = []
        was_live = bool(before and before.live)
        if not was_live and self._is_news(state, shift, now_s):
            shift.live, shift.announced_at = True, _time(round(now_s))
        if not before or shift.live != was_live:
            events.append("detected")
        elif not shift.ended_at and _is_graver(shift, before):
            events.append("worsened")
        if shift.ended_at and ("detected" in events or not (before and before.ended_at)):
            events.append("ended")
        for event in events:
            self._tell(state, event, shift)
        self._accounts[shift.id] = shift
        bare = structs.replace(shift, drivers=Drivers(), themes=[], examples=[])
        state.unstored[shift.id] = bare
        state.open.pop(shift.id, None)
        if not shift.ended_at:
            state.open[shift.id] = bare

    def _tell(self, state: BrandState, event: ShiftEvent, shift: Shift) -> None:
        turn = {"detected": "", "worsened": f"-{shift.kind}-{shift.grade}"}.get(event)
        notice_id = f"{shift.id}-{event}" + (f"-{shift.grade}" if turn is None else turn)
        self.policy.report(Notice(notice_id, event, shift))
        if shift.live and not shift.demo:
            notice = Unsent(event, shift.id, notice_id)
            shift.routes = self.outbox.add(state, notice, shift.kind, shift.brand, shift.routes)


def _draft(id: str, brand: str, sensitivity: Sensitivity, incident: Course) -> Shift:
    shift = Shift(
        id=id,
        brand=brand,
        kind=incident.kind,
        sensitivity=sensitivity,
        started_at=_time(incident.start_s),
        detected_at=_time(incident.detected_s),
        updated_at=_time(incident.last_s),
        ended_at=None if incident.end_s is None else _time(incident.end_s),
        ending=incident.ending,
        baseline=0,
        current=0,
        grade=incident.grade,
        posts=round(incident.sums.posts),
    )
    return _with_kind(shift, incident.kind, incident)


def _with_kind(shift: Shift, kind: Kind, incident: Course) -> Shift:
    baseline, current, peak = (round(figure, 3) for figure in incident.figures(kind))
    return structs.replace(shift, kind=kind, baseline=baseline, current=current, peak=peak)


def _is_carried_by_copies(surge: Shift, incident: Course) -> bool:
    """A ring may take turns with a few texts."""
    copies = [example.copies for example in surge.examples if example.copies >= _FEWEST_COPIES / 2]
    excess = surge.reach - incident.sums.expected
    return max(copies, default=0) >= max(_FEWEST_COPIES, excess / 4) and sum(copies) >= excess / 2


def _figures(shift: Shift) -> object:
    times = shift.started_at, shift.detected_at, shift.updated_at, shift.ended_at
    return times, shift.ending, shift.posts, shift.grade


def _is_fixed(shift: Shift) -> bool:
    """It was announced, or another release found it."""
    return shift.live or not shift.updated_at


def _rank(shift: Shift) -> int:
    return KINDS.index(shift.kind)


def _is_graver(shift: Shift, before: Shift) -> bool:
    """More praise, or a harmless text, is no reason to wake anyone again."""
    if _rank(shift) < _rank(before):
        copied = most_copied(shift) if shift.kind == "spreading" else None
        return shift.kind == "negative" or bool(copied and copied.label == "negative")
    return shift.grade > before.grade and shift.kind != "positive"


def _goes_on(ended: Shift, incident: Course) -> bool:
    """Whether an incident that we called over clearly is not."""
    return None in incident.signs.values() and incident.last_s > _last_s(ended) + _DOUBT_S / 2


def _overlap(shift: Shift, incident: Course) -> bool:
    end_s = _end_s(shift) + (0 if shift.ended_at else _DOUBT_S)
    its_end_s = incident.last_s + STEP_S if incident.end_s is None else incident.end_s
    return incident.start_s < end_s and shift.started_at.timestamp() < its_end_s


def _last_s(shift: Shift) -> float:
    return (shift.updated_at or shift.detected_at).timestamp()


def _end_s(shift: Shift) -> float:
    return shift.ended_at.timestamp() if shift.ended_at else _last_s(shift) + STEP_S


def _digest(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:16]


def _time(time_s: float) -> datetime:
    return datetime.fromtimestamp(time_s, UTC)
