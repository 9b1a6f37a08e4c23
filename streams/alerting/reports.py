"""Sends a route its report once for each period, whichever process gets there first."""

import logging
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, time
from typing import Literal

from moodwire.errors import MoodwireError, UnavailableError
from moodwire.periods import HOUR_S, Period, period_of
from moodwire.ports import Queries, Route, Tallies
from moodwire.records import Bulletin, Notice

log = logging.getLogger(__name__)

RETRY_AFTER_S = 15 * 60  # by when a try has ended, or its process has
_PERIODS = {"daily": "yesterday", "weekly": "last-week", "monthly": "last-month"}
_DONE = b"done"


@dataclass
class Schedule:
    """Each try is claimed in the store under its own number, so two never run at once."""

    route: Route
    every: Literal["daily", "weekly", "monthly"]
    at: time
    zone: str
    _newest_s: float | None = field(default=None, init=False)

    def look(
        self, now_s: float, queries: Queries, claims: Tallies, write: Callable[[Period], Bulletin]
    ) -> None:
        """Send what is due, if anything is. Call it about once a minute."""
        period = period_of(_PERIODS[self.every], self.zone, None, now_s)
        end = period.local(period.end)
        if now_s < datetime.combine(end.date(), self.at, end.tzinfo).timestamp():
            return
        # Numbered from this hour, the tries outlast retention for as long as they matter.
        key, first = f"report {self.route.name} {period.start}", period.end // HOUR_S + 31 * 24
        tries = claims.load(key, first, 2**31)
        number = max(tries, default=first - 1)
        if tries and (tries[number] == _DONE or now_s < int(tries[number].split()[0])):
            return
        if not self._has_caught_up(queries, period):
            return
        if claims.claim(key, number + 1, f"{now_s + RETRY_AFTER_S:.0f} {uuid.uuid4().hex}"):
            self._send(f"report-{period.start}-{period.end}", write(period))
            claims.save(key, {number + 1: _DONE})

    def _has_caught_up(self, queries: Queries, period: Period) -> bool:
        """After a stop, the period's last tweets may still be coming in."""
        span = queries.span()
        if not span or span[0] >= period.end:  # a new store has nothing to report
            return False
        seen_s, self._newest_s = self._newest_s, span[1]
        return span[1] >= period.end or span[1] == seen_s

    def _send(self, id: str, bulletin: Bulletin) -> None:
        try:
            self.route.send(Notice(id, "report", report=bulletin))
            log.info("sent route %s its %s report", self.route.name, self.every)
        except UnavailableError:
            raise
        except MoodwireError as error:
            log.error("route %s will never take this report: %s", self.route.name, error)
