"""All that is saved for alerts, by key: a brand's, a watch rule's or a source's. It has no text."""

from typing import TypeVar

import msgspec
from msgspec import Struct, field, structs

from moodwire.errors import check_format
from moodwire.periods import HOUR_S
from moodwire.ports import Place
from moodwire.records import NoticeEvent, Shift
from moodwire.streams.detection.tallies import Moods

_SHORTEST_SILENCE_S = 1800
_SILENCE_POSTS = 12  # chance leaves out so many a few times in a million
_PAUSE_S, _PAUSES_KEPT = 300, 12

FORMAT = 2


class Pulse(Struct):
    """A feed that comes in batches, or rests at night, is given the time that it usually takes."""

    last_s: float | None = None
    pauses_s: list[float] = field(default_factory=list)
    per_hour: float | None = None  # at the quietest time of day, where that is known

    def beat(self, now_s: float, started_s: float) -> None:
        if self.last_s is not None and (pause_s := self.quiet_s(now_s, started_s)) > _PAUSE_S:
            self.pauses_s = [*self.pauses_s, pause_s][-_PAUSES_KEPT:]
        self.last_s = now_s

    def quiet_s(self, now_s: float, started_s: float) -> float:
        """Time that we spent stopped is not silence."""
        return now_s - max(self.last_s or 0, started_s)

    def has_stopped(self, now_s: float, started_s: float) -> bool:
        """The longest pause is left out, since it may have been an outage."""
        usual_s = max(sorted(self.pauses_s)[:-1], default=0)
        by_rate_s = HOUR_S * _SILENCE_POSTS / self.per_hour if self.per_hour else 0
        return self.quiet_s(now_s, started_s) > max(_SHORTEST_SILENCE_S, 2 * usual_s, by_rate_s)


class Unsent(Struct, array_like=True):
    """A notice for one route. Its tweets are looked up when it is sent."""

    event: NoticeEvent
    subject: str  # a shift's id, or the name of a rule or a source
    notice_id: str = ""
    route: str = ""
    amount: float = 0  # of matches, or of seconds
    ids: list[str] = field(default_factory=list)


class Basis(Struct, frozen=True):
    """What decides a brand's mentions, and so its baseline."""

    query: str | None = None  # None while it is not watched
    muted: frozenset[str] = frozenset()
    choices: frozenset[str] = frozenset()  # see `Brands.choices_for`
    is_former: bool = False  # the query is spelt as the upgrade from release 0.1 guessed it


class Rematch(Struct):
    """How far past tweets have been matched again."""

    cursor_s: float  # all before it is done
    until_s: float
    older: tuple[float, float] | None  # the period that comes next
    pauses: bool  # the brand's baseline rests on this period, so its alerts wait


class _State(Struct, tag=True, kw_only=True):
    unsent: list[Unsent] = field(default_factory=list)

    def encode(self) -> bytes:
        return bytes([FORMAT]) + msgspec.msgpack.encode(self)


class BrandState(_State, tag="brand", kw_only=True):
    unfinished: set[int] = field(default_factory=set)  # hours that a restart counts again
    open: dict[str, Shift] = field(default_factory=dict)
    unstored: dict[str, Shift | None] = field(default_factory=dict)  # None is to be dropped
    basis: Basis | None = field(default_factory=Basis)  # release 0.1's cluster did not keep it
    rematch: Rematch | None = None
    needs_tallies: bool = False  # release 0.1 had none
    # An incident that is over by then was turned up by a change, unless it is in the `news`:
    # the first and last time of the tweets that have just come, for each of their hours.
    history_until_s: float = 0.0
    news: dict[int, tuple[float, float]] = field(default_factory=dict)
    carried: dict[str, Moods] = field(default_factory=dict)  # a new scorer's, for earlier tweets
    pulse: Pulse = field(default_factory=Pulse)
    covered_at_s: float | None = None  # when it got a baseline, or is likely to

    def encode(self) -> bytes:
        """Without the time of its last tweet, which would make each batch a change to save.

        Whoever restores it counts a silence from their own start.
        """
        pulse = structs.replace(self.pulse, last_s=self.pulse.last_s and 0.0)
        return _State.encode(structs.replace(self, pulse=pulse))

    @property
    def is_paused(self) -> bool:
        """New mentions are not held against a baseline that was learnt from other ones."""
        return bool(self.rematch and self.rematch.pauses)


class RuleState(_State, tag="rule", kw_only=True):
    told_s: float = 0.0
    waiting: list[str] = field(default_factory=list)  # the first few ids
    count: int = 0
    seen: list[str] = field(default_factory=list)  # the latest ids, since a crash repeats them


class SourceHealth(_State, tag="source", kw_only=True):
    pulse: Pulse = field(default_factory=Pulse)
    is_silent: bool = False
    # While even its newest tweets are old: since when, how old they were then, and if it was told.
    behind: tuple[float, float, bool] | None = None


class TopicsState(_State, tag="topics", kw_only=True):
    topics: dict[str, str] = field(default_factory=dict)  # those that stored tweets are to have
    is_due: bool = False
    done_to: Place | None = None  # all later tweets have them


State = BrandState | RuleState | SourceHealth | TopicsState
S = TypeVar("S", BrandState, RuleState, SourceHealth, TopicsState)


class _FormerIncident(Struct):
    shift: Shift | None = None


class _FormerDetector(Struct):
    incidents: list[_FormerIncident]
    clock_s: int | None = None


class _Format1(Struct):
    detector: _FormerDetector
    unstored: list[Shift]
    unsent: list[Unsent]
    basis: Basis | None = None  # the upgrade of the database adds it

    def upgraded(self) -> BrandState:
        due = [Unsent("ended" if s.ended_at else "detected", s.id) for s in self.unstored if s.live]
        return BrandState(
            unsent=self.unsent + [notice for notice in due if notice not in self.unsent],
            open={i.shift.id: i.shift for i in self.detector.incidents if i.shift},
            unstored={shift.id: shift for shift in self.unstored},
            basis=self.basis,
            needs_tallies=True,
            history_until_s=(self.detector.clock_s or 0) + 10,
        )


def decode_state(value: bytes) -> State:
    check_format("a saved detector", value[0], FORMAT)
    if value[0] == 1:
        return msgspec.msgpack.decode(value[1:], type=_Format1).upgraded()
    state: State = msgspec.msgpack.decode(value[1:], type=State)
    return state


def key_of(kind: type[State], name: str) -> str:
    """A brand's name is printable, so the others' keys are no brand's."""
    return name if kind is BrandState else f"{kind.__struct_config__.tag}\t{name}"


class States(dict[str, State]):
    """Whoever changes one takes it with `touch`, and the runner saves it."""

    def __init__(self) -> None:
        self._touched: set[str] = set()

    def of(self, kind: type[S]) -> dict[str, S]:
        """By name."""
        start = len(key_of(kind, ""))
        return {key[start:]: state for key, state in self.items() if isinstance(state, kind)}

    def touch(self, kind: type[S], name: str) -> S:
        if (key := key_of(kind, name)) not in self:
            self[key] = kind()
        state = self.touch_key(key)
        assert isinstance(state, kind)
        return state

    def touch_key(self, key: str) -> State:
        self._touched.add(key)
        return self[key]

    def take_changes(self) -> dict[str, State]:
        touched, self._touched = self._touched, set()
        return {key: self[key] for key in touched if key in self}
