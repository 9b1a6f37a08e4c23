"""Sends notices by their routes, in order, and tries each until its receiver takes it.

This is the only place that retries a notice. Each try has a thread, so no route holds up another.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import partial
from typing import Literal

from msgspec import structs

from moodwire import metrics
from moodwire.errors import MoodwireError, UnavailableError
from moodwire.ports import Route
from moodwire.records import Kind, Notice
from moodwire.streams.alerting.state import SourceHealth, State, States, Unsent
from moodwire.threads import in_background

log = logging.getLogger(__name__)

_LONGEST_RETRY_S = 300
_STORE_RETRY_S = 2.0
_MOST_UNSENT = 100


@dataclass
class _Sender:
    route: Route
    sending: tuple[str, Unsent, Future[float | None]] | None = None  # with its state's key
    retry_at_s: float = 0.0
    failures: int = 0
    cause: str | None = None  # Why its last try failed, if it did.


class Outbox:
    """The queues are part of the saved states, so they outlast a restart.

    `compose` makes the notice for each try, in that try's thread. It fails as `Route.send` does.
    """

    def __init__(
        self,
        states: States,
        routes: Sequence[Route],
        compose: Callable[[Unsent], Notice],
        timer: Callable[[], float] = time.monotonic,
    ) -> None:
        self._states, self._compose, self._timer = states, compose, timer
        self._senders = list(map(_Sender, routes))

    @property
    def failures(self) -> dict[str, str]:
        """For each route whose last try failed, the cause. It holds no secret."""
        return {sender.route.name: sender.cause for sender in self._senders if sender.cause}

    def routes_for(
        self, kind: Kind | Literal["source"], brands: Sequence[str | None] = (None,)
    ) -> list[str]:
        """The routes that want such a notice. `brands` has a brand's present and former names."""
        routes = (sender.route for sender in self._senders)
        return [r.name for r in routes if any(r.wants(kind, name) for name in brands)]

    def add(self, state: State, notice: Unsent, routes: Iterable[str]) -> None:
        for name in routes:
            state.unsent.append(structs.replace(notice, route=name))
            waiting = [unsent for unsent in state.unsent if unsent.route == name]
            if len(waiting) > _MOST_UNSENT:
                state.unsent.remove(waiting[1])  # The first one may be on its way.
                state.dropped += 1
                _drop(f"a notice has {_MOST_UNSENT} later ones waiting behind it")

    def send(self, patience_s: float) -> bool:
        """Start the tries that are due, and wait up to `patience_s` in all for their answers.

        Returns whether any notice has left a queue, in which case the states should be saved.
        """
        progress, until_s = False, time.monotonic() + patience_s
        while True:
            for sender in self._senders:
                if not sender.sending and self._timer() >= sender.retry_at_s:
                    self._start(sender)
            tries = {sender.sending[2]: sender for sender in self._senders if sender.sending}
            done, _ = wait(tries, max(0, until_s - time.monotonic()), "FIRST_COMPLETED")
            if not done:
                return progress
            for sender in map(tries.__getitem__, done):
                progress |= self._finish(sender)

    def _start(self, sender: _Sender) -> None:
        for key, state in self._states.items():
            for unsent in state.unsent:
                if unsent.route == sender.route.name:
                    delivery = in_background(partial(self._try, sender, unsent), "notice")
                    sender.sending = key, unsent, delivery
                    return

    def _try(self, sender: _Sender, unsent: Unsent) -> float | None:
        """Returns the seconds to wait before the next try, or None if there is to be no other."""
        notice = None
        try:
            sender.route.send(notice := self._compose(unsent))
            if notice.report:
                log.info("sent route %s its report", unsent.route)
        except UnavailableError as error:
            wait_s = _STORE_RETRY_S
            if notice:  # Otherwise it is the store that is away, and the route is not to blame.
                metrics.webhook_failures.inc()
                sender.failures, sender.cause = sender.failures + 1, str(error)
                wait_s = max(min(2**sender.failures, _LONGEST_RETRY_S), error.retry_after_s)
            log.warning("%s; trying again in %g s", error, wait_s)
            return wait_s
        except MoodwireError as error:
            metrics.webhook_failures.inc(bool(notice))
            _drop(error)
            sender.cause = str(error)
        else:
            sender.cause = None
        sender.failures = 0
        return None

    def _finish(self, sender: _Sender) -> bool:
        assert sender.sending
        (key, unsent, delivery), sender.sending = sender.sending, None
        if (wait_s := delivery.result()) is not None:
            sender.retry_at_s = self._timer() + wait_s
        elif key in self._states and unsent in self._states[key].unsent:
            self._states[key].unsent.remove(unsent)  # Otherwise another worker has the state now.
            self._states[key].dropped += bool(sender.cause)
        return wait_s is None


def announce(routes: Sequence[Route], notice: Notice) -> None:
    """Send a source's own notice in the background, for as long as what it says is true.

    A source may run in `produce`, which saves no states, so the notice gets an outbox in memory.
    """
    until_s = time.monotonic() + (notice.source.seconds if notice.source else 0)

    def compose(_: Unsent) -> Notice:
        if time.monotonic() > until_s:
            raise MoodwireError(f"the source is no longer {notice.event}")
        return notice

    def send() -> None:
        while queue.unsent:
            outbox.send(patience_s=1)
            time.sleep(0.1)

    queue = SourceHealth()
    outbox = Outbox(States(only=queue), routes, compose)
    outbox.add(queue, Unsent(notice.event, "", notice.notice_id), outbox.routes_for("source"))
    threading.Thread(target=send, name="notice", daemon=True).start()


def _drop(cause: object) -> None:
    metrics.webhook_dropped.inc()
    log.warning("%s; that notice is dropped", cause)
