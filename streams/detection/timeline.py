"""One brand's tallies by hour. They live in the store, and the weeks in use are kept in memory."""

from collections.abc import Iterable
from datetime import UTC, datetime

from moodwire import damage
from moodwire.periods import HOUR_S
from moodwire.ports import Tallies
from moodwire.streams.detection.cusum import Scan
from moodwire.streams.detection.tallies import Tally

_WEEK_HOURS = 7 * 24


class Timeline:
    def __init__(self, brand: str, stored: Tallies) -> None:
        self._brand, self._stored = brand, stored
        self._weeks: dict[int, dict[int, Tally]] = {}
        self._used: set[int] = set()
        self.unsaved: set[int] = set()

    def between(self, first: int, last: int) -> dict[int, Tally]:
        weeks = range(first // _WEEK_HOURS, last // _WEEK_HOURS + 1)
        self._load(weeks)
        return {
            hour: tally
            for week in weeks
            for hour, tally in self._weeks[week].items()
            if first <= hour <= last
        }

    def get(self, hour: int) -> Tally | None:
        self._load([hour // _WEEK_HOURS])
        return self._weeks[hour // _WEEK_HOURS].get(hour)

    def put(self, hour: int, tally: Tally | None) -> None:
        self._load([week := hour // _WEEK_HOURS])
        self.unsaved.add(hour)
        self._weeks[week].pop(hour, None)
        if tally:
            self._weeks[week][hour] = tally

    def save(self) -> None:
        """Also lets go of the weeks that were not used since the last call."""
        tallies = ((hour, self._weeks[hour // _WEEK_HOURS].get(hour)) for hour in self.unsaved)
        self._stored.save(self._brand, {h: t.encode() if t else None for h, t in tallies})
        self._weeks = {week: self._weeks[week] for week in self._used}
        self.unsaved, self._used = set(), set()

    def _load(self, weeks: Iterable[int]) -> None:
        wanted = set(weeks)
        if missing := wanted - self._weeks.keys():
            first, end = min(missing) * _WEEK_HOURS, (max(missing) + 1) * _WEEK_HOURS
            found = self._stored.load(self._brand, first, end)
            self._weeks.update((week, {}) for week in missing)
            for hour, value in found.items():
                if hour // _WEEK_HOURS in missing:
                    when = datetime.fromtimestamp(hour * HOUR_S, UTC)
                    with damage.skipping(f"{self._brand}'s tally for {when:%Y-%m-%d %H:%M} UTC"):
                        self._weeks[hour // _WEEK_HOURS][hour] = _decoded(value)
        self._used |= wanted


def _decoded(value: bytes) -> Tally:
    """Its packed parts are tried now, so that damage there cannot stop a test later."""
    tally = Tally.decode(damage.check_packed(value))
    _ = tally.steps, Scan.decode(tally.scan)
    return tally
