"""Watch rules: the first match is told at once, and later ones are folded into one notice."""

import hashlib

from moodwire.streams.alerting.outbox import Outbox
from moodwire.streams.alerting.signals import Matched
from moodwire.streams.alerting.state import RuleState, States, Unsent

FOLD_S = 600
_EXAMPLES, _REMEMBERED = 5, 200


class Rules:
    def __init__(self, states: States, outbox: Outbox) -> None:
        self._states, self._outbox = states, outbox

    def hear(self, matched: Matched) -> None:
        state = self._states.touch(RuleState, matched.rule)
        seen = set(state.seen)
        new = [id for id in matched.ids if id not in seen]
        state.count += len(new)
        state.waiting = (state.waiting + new)[:_EXAMPLES]
        state.seen = (state.seen + new)[-_REMEMBERED:]

    def advance(self, now_s: float, is_last: bool) -> None:
        for name, state in self._states.of(RuleState).items():
            if state.count and (is_last or now_s - state.told_s >= FOLD_S):
                notice_id = hashlib.sha256(f"{name} {state.waiting[0]}".encode()).hexdigest()[:16]
                notice = Unsent("matched", name, notice_id, amount=state.count, ids=state.waiting)
                self._outbox.add(self._states.touch(RuleState, name), notice, "rule")
                state.told_s, state.count, state.waiting = now_s, 0, []
