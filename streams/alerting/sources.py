"""Says when a source falls silent, comes back, or is always hours old."""

from moodwire import metrics
from moodwire.records import NoticeEvent
from moodwire.streams.alerting.outbox import Outbox
from moodwire.streams.alerting.signals import Arrived
from moodwire.streams.alerting.state import SourceState, States, Unsent

_OLD_S = 55 * 60  # a wrong time zone is an hour or more
# An import catches up, and a feed in the wrong zone stays as old as it was.
_STEADY_S, _STEADY_FOR_S = 15 * 60, 20 * 60


class Sources:
    def __init__(self, states: States, outbox: Outbox) -> None:
        self._states, self._outbox, self._started_s = states, outbox, 0.0

    def resume(self, now_s: float) -> None:
        self._started_s = now_s

    def hear(self, arrived: Arrived, now_s: float) -> None:
        name, age_s = arrived.source, arrived.age_s
        state = self._states.touch(SourceState, name)
        if state.is_silent:
            state.is_silent = False
            self._tell(name, "resumed", now_s - (state.pulse.last_s or now_s), now_s)
        state.pulse.beat(now_s, self._started_s)
        if age_s is None:
            return
        since_s, first_age_s, told = state.behind or (now_s, age_s, False)
        if age_s < _OLD_S:
            state.behind = None
        elif not told and abs(age_s - first_age_s) > _STEADY_S:
            state.behind = now_s, age_s, False
        else:
            state.behind = since_s, first_age_s, told or now_s - since_s >= _STEADY_FOR_S
            if state.behind[2] and not told:
                self._tell(name, "delayed", age_s, now_s)

    def advance(self, now_s: float) -> None:
        for name, state in self._states.of(SourceState).items():
            if not state.is_silent and state.pulse.has_stopped(now_s, self._started_s):
                self._states.touch(SourceState, name).is_silent = True
                self._tell(name, "silent", now_s - (state.pulse.last_s or now_s), now_s)
        metrics.source_silent.set(sum(s.is_silent for s in self._states.of(SourceState).values()))

    def _tell(self, name: str, event: NoticeEvent, seconds: float, now_s: float) -> None:
        state = self._states.touch(SourceState, name)
        notice_id = f"{name} {event} {state.pulse.last_s or now_s:.0f}".strip().replace(" ", "-")
        self._outbox.add(state, Unsent(event, name, notice_id, amount=seconds), "source")
