"""Sends notices by their routes, in order, until each is taken. One route holds up no other."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Literal

from msgspec import structs

from moodwire import metrics
from moodwire.errors import MoodwireError, UnavailableError
from moodwire.ports import Queries, Route, Store
from moodwire.records import Example, Kind, Matches, Notice, SourceState
from moodwire.streams.alerting.policy import Policy
from moodwire.streams.alerting.state import State, States, Unsent
from moodwire.text.wording import excerpt

log = logging.getLogger(__name__)

_LONGEST_RETRY_S = 300
_MOST_UNSENT = 100


@dataclass
class _Courier:
    route: Route
    thread: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1, "notices"))
    sending: tuple[str, Unsent, Future[None]] | None = None  # with its state's key
    retry_at_s: float = 0.0
    failures: int = 0


class Outbox:
    """The queues are part of the saved states, so they outlast a restart."""

    def __init__(
        self,
        states: States,
        store: Store,
        queries: Queries,
        policy: Policy,
        clock: Callable[[], float],
    ) -> None:
        self._states, self._store, self._queries = states, store, queries
        self._couriers = list(map(_Courier, policy.routes))
        self._report, self._clock = policy.report, clock

    def add(
        self,
        state: State,
        notice: Unsent,
        kind: Kind | Literal["rule", "source"],
        brand: str | None = None,
        told: Sequence[str] = (),
    ) -> list[str]:
        """Queue it for each route that wants it, or that was `told` before. Returns their names."""
        if not brand and (bare := self._filled(structs.replace(notice, ids=[]))):
            self._report(bare)  # the register reports shifts, also those that are not sent
        names = [
            courier.route.name
            for courier in self._couriers
            if courier.route.wants(kind, brand) or courier.route.name in told
        ]
        for name in names:
            is_first = notice.event == "worsened" and name and name not in told
            event = "detected" if is_first else notice.event
            state.unsent.append(structs.replace(notice, event=event, route=name))
            waiting = [unsent for unsent in state.unsent if unsent.route == name]
            if len(waiting) > _MOST_UNSENT:
                state.unsent.remove(waiting[1])  # the first may be on its way
                _drop(f"a notice has {_MOST_UNSENT} later ones waiting behind it")
        return names

    def send(self, patience_s: float) -> bool:
        """In the background, with up to `patience_s` for answers. True if any was done with."""
        progress = False
        while True:
            for courier in self._couriers:
                progress |= self._start(courier)
            deliveries = [courier.sending[2] for courier in self._couriers if courier.sending]
            done, _ = wait(deliveries, patience_s, "FIRST_COMPLETED")
            if not done:
                return progress
            for courier in self._couriers:
                if courier.sending and courier.sending[2] in done:
                    progress |= self._finish(courier, *courier.sending)

    def _start(self, courier: _Courier) -> bool:
        """True if it passed over any."""
        if courier.sending or self._clock() < courier.retry_at_s:
            return False
        passed_over = False
        for key, state in self._states.items():
            for unsent in [u for u in state.unsent if u.route == courier.route.name]:
                if notice := self._filled(unsent):
                    courier.sending = key, unsent, courier.thread.submit(courier.route.send, notice)
                    return passed_over
                self._states.touch_key(key).unsent.remove(unsent)
                _drop("a notice waited until its shift was pruned")
                passed_over = True
        return passed_over

    def _finish(self, courier: _Courier, key: str, unsent: Unsent, delivery: Future[None]) -> bool:
        courier.sending = None
        try:
            delivery.result()
        except UnavailableError as error:
            courier.failures += 1
            wait_s = max(min(2**courier.failures, _LONGEST_RETRY_S), error.retry_after_s)
            courier.retry_at_s = self._clock() + wait_s
            metrics.webhook_failures.inc()
            log.warning("%s; trying again in %g s", error, wait_s)
            return False
        except MoodwireError as error:
            metrics.webhook_failures.inc()
            _drop(error)
        courier.failures = 0
        if key in self._states and unsent in self._states[key].unsent:  # or it has changed workers
            self._states.touch_key(key).unsent.remove(unsent)
        return True

    def _filled(self, unsent: Unsent) -> Notice | None:
        notice = Notice(unsent.notice_id or f"{unsent.subject}-{unsent.event}", unsent.event)
        if unsent.event in ("detected", "worsened", "ended"):
            notice.shift = self._store.load_shift(unsent.subject)
            return notice if notice.shift else None
        if unsent.event == "matched":
            stored = (found[0] for found in map(self._queries.thread, unsent.ids) if found)
            examples = [
                Example(r.id, excerpt(r.text), r.author, r.created_at, r.label, 1) for r in stored
            ]
            notice.matches = Matches(unsent.subject, int(unsent.amount), examples)
        else:
            notice.source = SourceState(unsent.subject or None, unsent.amount)
        return notice


def _drop(cause: object) -> None:
    metrics.webhook_dropped.inc()
    log.warning("%s; that notice is dropped", cause)
