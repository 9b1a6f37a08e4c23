"""Queues a route's report once for each day, week or month. The outbox sends it."""

from collections.abc import Callable, Mapping
from datetime import datetime
from datetime import time as TimeOfDay
from typing import Literal, NamedTuple

from moodwire.clock import CLOCK
from moodwire.errors import MoodwireError, UnavailableError
from moodwire.periods import DAY_S, Period, period_of
from moodwire.ports import KeyValues, Queries
from moodwire.records import Bulletin
from moodwire.streams.alerting.state import ReportQueue, States, Unsent, key_of

_PERIODS = {"daily": "yesterday", "weekly": "last-week", "monthly": "last-month"}
_LOOK_EVERY_S = 60
_REWRITE_AFTER_S = 15 * 60
_REMEMBERED_S = 62 * DAY_S  # By then even a monthly report is no longer the latest.


class Schedule(NamedTuple):
    every: Literal["daily", "weekly", "monthly"]
    at: TimeOfDay
    zone: str
    write: Callable[[Period], Bulletin]


class Reports:
    """`schedules` has the schedule of each route that asks for a report, by the route's name."""

    def __init__(
        self, states: States, schedules: Mapping[str, Schedule], queries: Queries, shared: KeyValues
    ) -> None:
        self._states, self._schedules = states, schedules
        self._queries, self._shared = queries, shared
        self._looked_s = 0.0
        self._newest_s: dict[str, float] = {}  # The newest post's time, at each route's last look.

    def advance(self, now_s: float, is_ours: Callable[[str], bool]) -> None:
        if abs(now_s - self._looked_s) >= _LOOK_EVERY_S:  # The clock may have been set back.
            # This is set first, so that a store that is away does not hold up every other notice.
            self._looked_s = now_s
            for route, schedule in self._schedules.items():
                if is_ours(key_of(ReportQueue, route)):
                    self._look(route, schedule, now_s)

    def write(self, unsent: Unsent) -> Bulletin:
        """The queue has been saved by now, so the period can be marked as taken care of.

        A report that cannot be written leaves the queue, so that it holds up no other notice.
        Its mark soon expires, and then it is queued again.
        """
        if not (schedule := self._schedules.get(unsent.route)):
            raise MoodwireError(f"route {unsent.route} no longer asks for a report")
        period = period_of(unsent.subject, schedule.zone, None)
        key = _key(unsent.route, period)
        try:
            self._shared.put(key, b"begun", CLOCK.now_s() + _REWRITE_AFTER_S)
            bulletin = schedule.write(period)
            self._shared.put(key, b"done", CLOCK.now_s() + _REMEMBERED_S)
            return bulletin
        except UnavailableError:
            raise
        except Exception as error:  # The words of an unforeseen error might quote a post.
            cause = error if isinstance(error, MoodwireError) else type(error).__name__
            raise MoodwireError(f"cannot write route {unsent.route}'s report: {cause}") from error

    def _look(self, route: str, schedule: Schedule, now_s: float) -> None:
        period = period_of(_PERIODS[schedule.every], schedule.zone, None, now_s)
        end = period.local(period.end)
        if now_s < datetime.combine(end.date(), schedule.at, end.tzinfo).timestamp():
            return
        start_s, end_s = period.start, period.end
        unsent = Unsent("report", f"{start_s}..{end_s}", f"report-{start_s}-{end_s}", route)
        queue = self._states.named(ReportQueue, route).unsent
        is_done = unsent in queue or self._shared.get([_key(route, period)])
        if not is_done and self._has_caught_up(route, period):
            queue.append(unsent)

    def _has_caught_up(self, route: str, period: Period) -> bool:
        """After a stop, the period's last posts may still be coming in."""
        span = self._queries.span()
        if not span or span[0] >= period.end:  # A new store has nothing to report.
            return False
        seen_s, self._newest_s[route] = self._newest_s.get(route), span[1]
        return span[1] >= period.end or span[1] == seen_s


def _key(route: str, period: Period) -> str:
    return f"report {route} {period.start}"
