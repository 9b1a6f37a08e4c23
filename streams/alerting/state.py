"""What alerting saves for each brand, watch rule, source and report. It holds no post's text."""

from typing import Any, TypeVar

import msgspec
from msgspec import Struct, field, structs

from moodwire.errors import check_format
from moodwire.periods import HOUR_S
from moodwire.records import NoticeEvent, Shift
from moodwire.streams.detection.tallies import SILENCE_POSTS, Moods
from moodwire.streams.migrations import upgraded_state

_SHORTEST_SILENCE_S = 1800
_PAUSE_S, _PAUSES_KEPT = 300, 12

FORMAT = 3


class Pulse(Struct):
    """Tells whether posts have stopped coming. Its times are readings of `Clock.timer_s`.

    It learns the usual pauses, so a feed that comes in batches or rests at night is not silent.
    """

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
        by_rate_s = HOUR_S * SILENCE_POSTS / self.per_hour if self.per_hour else 0
        return self.quiet_s(now_s, started_s) > max(_SHORTEST_SILENCE_S, 2 * usual_s, by_rate_s)


class Unsent(Struct, array_like=True):
    """A notice that waits for one route. Its posts are looked up when it is sent."""

    event: NoticeEvent
    subject: str  # a shift's id, a report's period, or the name of a rule or a source
    notice_id: str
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
    """How far the backfill has come for a brand, or for the topics."""

    cursor_s: float  # The posts of this period that are dated before the cursor are done.
    until_s: float
    older: tuple[float, float] | None  # The earlier period, which comes next.
    pauses: bool  # The brand's baseline rests on this period, so its detection waits.

    @property
    def urgency(self) -> int:
        return 2 if self.pauses else 1 if self.older else 0


class _State(Struct, tag=True, kw_only=True):
    unsent: list[Unsent] = field(default_factory=list)
    dropped: int = 0  # The notices that have left the queue without being delivered.

    def encode(self) -> bytes:
        return bytes([FORMAT]) + msgspec.msgpack.encode(self)


class BrandState(_State, tag="brand", kw_only=True):
    unfinished: set[int] = field(default_factory=set)  # hours that a restart counts again
    outdated: set[int] = field(default_factory=set)  # hours whose stored posts have changed
    open: dict[str, Shift] = field(default_factory=dict)
    unstored: dict[str, Shift | None] = field(default_factory=dict)  # None is to be dropped
    basis: Basis | None = field(default_factory=Basis)  # release 0.1's cluster did not keep it
    rematch: Rematch | None = None
    relabel: str | None = None  # the catalogue's last one that the tallies have followed
    needs_tallies: bool = False  # release 0.1 had none
    has_former_shifts: bool = False  # those of earlier releases did not follow their posts
    # A shift that ended before this time was turned up by a backfill or by a source's history, and
    # nobody is told of it. The exception is one that overlaps the `news`, which has the first and
    # last time of the newly arrived posts in each hour.
    history_until_s: float = 0.0
    news: dict[int, tuple[float, float]] = field(default_factory=dict)
    carried: dict[str, Moods] = field(default_factory=dict)  # a new scorer's, for earlier tweets
    shared_names: set[int] = field(default_factory=set)  # marks of names that many authors have
    pulse: Pulse = field(default_factory=Pulse)
    covered_at_s: float | None = None  # when it got a baseline, or is likely to

    def encode(self) -> bytes:
        """The time of the last post is left out, or every batch would be a change to save.

        A process that restores the state measures a silence from its own start.
        """
        pulse = structs.replace(self.pulse, last_s=self.pulse.last_s and 0.0)
        return _State.encode(structs.replace(self, pulse=pulse))

    @property
    def is_watched(self) -> bool:
        return not self.basis or self.basis.query is not None

    @property
    def is_paused(self) -> bool:
        """New mentions are not held against a baseline that was learnt from other ones."""
        return bool(self.rematch and self.rematch.pauses)


class RuleState(_State, tag="rule", kw_only=True):
    told_s: float = 0.0
    waiting: list[str] = field(default_factory=list)  # the first few ids
    count: int = 0
    seen: list[str] = field(default_factory=list)  # the latest ids, since a crash repeats them
    query: str | None = None
    matches: int = 0  # in all, with that query
    matched_s: float = 0.0


class SourceHealth(_State, tag="source", kw_only=True):
    pulse: Pulse = field(default_factory=Pulse)
    is_silent: bool = False
    # While even its newest tweets are old: since when, how old they were then, and if it was told.
    behind: tuple[float, float, bool] | None = None


class TopicsState(_State, tag="topics", kw_only=True):
    # The topics that the stored posts have once `rematch` is done, or None if that is not known.
    topics: dict[str, str] | None = field(default_factory=dict)
    rematch: Rematch | None = None


class ReportQueue(_State, tag="report", kw_only=True):
    """It only holds a route's reports until they are sent."""


State = BrandState | RuleState | SourceHealth | TopicsState | ReportQueue
S = TypeVar("S", BrandState, RuleState, SourceHealth, TopicsState, ReportQueue)


def decode_state(value: bytes) -> State:
    check_format("a saved detector", value[0], FORMAT)
    saved = msgspec.msgpack.decode(value[1:], type=dict[str, Any])
    if value[0] < FORMAT:
        try:
            saved = upgraded_state(saved, value[0])
        except (LookupError, AttributeError, TypeError) as error:
            raise ValueError("the state is damaged") from error
    state: State = msgspec.convert(saved, State)
    return state


def key_of(kind: type[State], name: str) -> str:
    """The other kinds of key contain a tab, which no brand's name may have."""
    return name if kind is BrandState else f"{kind.__struct_config__.tag}\t{name}"


class States(dict[str, State]):
    """The states by key. A runner saves each one whose encoding has changed."""

    def of(self, kind: type[S]) -> dict[str, S]:
        """The states of one kind, by their names."""
        start = len(key_of(kind, ""))
        return {key[start:]: state for key, state in self.items() if isinstance(state, kind)}

    def rewind(self, timer_s: float) -> None:
        """Bring back to the present any timer that was saved under a clock which ran ahead."""
        for state in self.values():
            if isinstance(state, RuleState):
                state.told_s = min(state.told_s, timer_s)
            elif isinstance(state, SourceHealth):
                state.pulse.last_s = state.pulse.last_s and min(state.pulse.last_s, timer_s)
                state.behind = state.behind and (min(state.behind[0], timer_s), *state.behind[1:])

    def named(self, kind: type[S], name: str) -> S:
        """The state of this kind and name. An empty one is added if there is none."""
        state = self.setdefault(key_of(kind, name), kind())
        assert isinstance(state, kind)
        return state
