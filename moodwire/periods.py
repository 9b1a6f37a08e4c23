"""The one notion of a period, for the page, the report and `export`."""

import math
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from dateutil.relativedelta import MO, relativedelta
from msgspec import Struct

from moodwire.errors import MoodwireError

MINUTE_S, HOUR_S, DAY_S = 60, 3600, 86_400
WEEK_S, MONTH_S, _YEAR_S = 7 * DAY_S, 30 * DAY_S, 360 * DAY_S
_STEPS_S = [n * MINUTE_S for n in (1, 2, 5, 10, 15, 30, 60, 180, 360, 720)]
_STEPS_S += [DAY_S, WEEK_S, MONTH_S, *(n * _YEAR_S for n in (1, 10, 100))]
# Periods reach back to the year 1, which some programs write for a missing date.
_EARLIEST_S, _LATEST_S = -62_135_596_800, 10**11
_UNITS_S = {"m": MINUTE_S, "h": HOUR_S, "d": DAY_S, "w": WEEK_S}
_LENGTH = re.compile(r"([1-9][0-9]{0,4})([mhdw])")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_SECONDS = re.compile(r"-?[0-9]{1,11}(\.[0-9]+)?")
_NO_SECONDS = re.compile(r"[0-9]{0,8}\.\.[0-9]{0,8}")  # years, or dates without dashes
# Each has the step back to the start of the present day, week or month, and that unit's length.
_CALENDAR = {
    "yesterday": (relativedelta(), relativedelta(days=1)),
    "last-week": (relativedelta(weekday=MO(-1)), relativedelta(weeks=1)),
    "last-month": (relativedelta(day=1), relativedelta(months=1)),
}


class Period(Struct, frozen=True):
    """The time from `start` to just before `end`, in Unix seconds. Both are whole minutes."""

    start: int
    end: int
    zone: str = "UTC"

    def local(self, time_s: float) -> datetime:
        return datetime.fromtimestamp(max(time_s, _EARLIEST_S + DAY_S), ZoneInfo(self.zone))

    @property
    def length_s(self) -> int:
        return self.end - self.start

    def before(self) -> "Period":
        """The period just before, which is as long in whole months, whole days or minutes."""
        first, end = self.local(self.start), self.local(self.end)
        start = max(2 * self.start - self.end, _EARLIEST_S)
        if self._has_whole_days and start > _EARLIEST_S + _YEAR_S:
            has_whole_months = first.day == end.day == 1
            length = relativedelta(end.date(), first.date()) if has_whole_months else end - first
            start = _midnight(first.date() - length, ZoneInfo(self.zone))
        return Period(start, self.start, self.zone)

    def step_s(self, most: int = 100) -> int:
        """The usual length of a chart's step, if there are to be about `most` at most."""
        return next((s for s in _STEPS_S if s * most >= self.length_s), _STEPS_S[-1])

    def edges(self, most: int = 100) -> list[int]:
        return self.edges_every(self.step_s(most))

    def edges_every(self, step_s: int) -> list[int]:
        """The steps follow the zone's own clock, so the first and the last may be short."""
        inner = {_floor(edge) for edge in self._clock_edges(step_s)}
        return [self.start, *sorted(e for e in inner if self.start < e < self.end), self.end]

    def _clock_edges(self, step_s: int) -> Iterator[float]:
        if step_s <= HOUR_S:  # These follow real time, so a repeated hour has two steps.
            edge = self.start
            while edge < self.end:
                if not (past_s := self.local(edge).minute * MINUTE_S % step_s):
                    yield edge
                edge += step_s - past_s
            return
        clock = self.local(self.start).replace(hour=0, minute=0, second=0, fold=0)
        step = relativedelta(seconds=step_s)
        if step_s >= MONTH_S:
            step = relativedelta(months=step_s // MONTH_S)
            clock = clock.replace(month=1, day=1)
        elif step_s == WEEK_S:
            clock -= timedelta(days=clock.weekday())
        while (edge_s := clock.timestamp()) < self.end:
            yield edge_s
            clock += step

    @property
    def words(self) -> str:
        """The period in words, without its zone.

        >>> period_of("2026-10-26..2026-11-01", "America/New_York", None).words
        'Mon 26 Oct 2026 to Sun 1 Nov 2026'
        """
        if self._has_whole_days:
            return " to ".join(dict.fromkeys(map(_day, self._first_and_last)))
        return f"{self.moment(self.start)} to {self.moment(self.end)}"

    def moment(self, time_s: float) -> str:
        """A time in the period's zone, in the style of `words`."""
        local = self.local(time_s)
        return f"{_day(local)}, {local:%H:%M}"

    def file_name(self, *subjects: str) -> str:
        """The name, without a suffix, for a file about these subjects in this period.

        >>> period_of("2026-10-26..2026-11-01", "UTC", None).file_name("AT&T", "", "report")
        'AT-T-report-2026-10-26-to-2026-11-01'
        """
        words = "-".join(re.findall(r"\w+", " ".join(subject[:24] for subject in subjects)))
        days = "-to-".join(dict.fromkeys(str(time.date()) for time in self._first_and_last))
        return f"{words[:60]}-{days}"

    @property
    def _first_and_last(self) -> tuple[datetime, datetime]:
        return self.local(self.start), self.local(self.end - 1)

    @property
    def _has_whole_days(self) -> bool:
        return all(self.local(e).day != self.local(e - 1).day for e in (self.start, self.end))


def period_of(
    written: str, zone: str, span: tuple[float, float] | None, now_s: float | None = None
) -> Period:
    """Parse a period as docs/page.md describes. `span` is the first and last stored time."""
    clock, written = zone_named(zone), written.strip()
    now_s = time.time() if now_s is None else now_s
    first_s, last_s = span or (now_s, now_s)
    start, end = _floor(first_s), _floor(last_s) + MINUTE_S
    if length := _LENGTH.fullmatch(written):
        start = end - int(length[1]) * _UNITS_S[length[2]]
    elif written in _CALENDAR:
        to_its_first, unit = _CALENDAR[written]
        day = datetime.fromtimestamp(now_s, clock).date() + to_its_first
        start, end = _midnight(day - unit, clock), _midnight(day, clock)
    elif written != "all":
        since, is_range, until = written.partition("..")
        if _NO_SECONDS.fullmatch(written) or not (is_range or _DATE.fullmatch(written)):
            raise _no_period(written)
        until = until if is_range else since
        start = _floor(_time_of(since, clock, days_later=0)) if since else start
        if until:
            end = -_floor(-_time_of(until, clock, days_later=1))
        if since and until and start >= end:
            raise MoodwireError(f"the period {written!r} ends before it starts")
        start, end = (
            (min(start, end - MINUTE_S), end) if until else (start, max(end, start + MINUTE_S))
        )
    if start < _EARLIEST_S or end > _LATEST_S:
        raise MoodwireError(f"the period {written!r} is too far from today")
    return Period(start, end, zone)


def period_compared(written: str, period: Period, span: tuple[float, float] | None) -> Period:
    """Parse the period that another is compared with. A length, such as 7d, ends at its start."""
    is_length = _LENGTH.fullmatch(written.strip())
    return period_of(written, period.zone, (0, period.start - 1) if is_length else span)


def start_of(written: str, now_s: float | None = None) -> int:
    """The Unix time at which a history begins, given as a length or as a date in UTC.

    >>> start_of("2d", now_s=10 * DAY_S) // DAY_S, start_of("1970-01-03") // DAY_S
    (8, 2)
    """
    written, now_s = written.strip(), time.time() if now_s is None else now_s
    with suppress(MoodwireError):
        if length := _LENGTH.fullmatch(written):
            return max(0, int(now_s) - int(length[1]) * _UNITS_S[length[2]])
        if _DATE.match(written) and (start_s := _time_of(written, ZoneInfo("UTC"), 0)) < now_s:
            return max(0, int(start_s))
    raise MoodwireError(
        f"{written[:60]!r} is no time in the past; give one such as 24h, 7d, 2w or 2026-11-01"
    )


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise MoodwireError(
            f"{name[:60]!r} is no time zone; give one such as UTC or America/New_York"
        ) from None


def _time_of(written: str, clock: ZoneInfo, days_later: int) -> float:
    """`days_later` is added to a bare date, so that a period can include its last day."""
    if _SECONDS.fullmatch(written):
        return float(written)
    with suppress(ValueError, OverflowError):
        if _DATE.fullmatch(written):
            return _midnight(date.fromisoformat(written) + timedelta(days=days_later), clock)
        if _DATE.match(written):
            moment = datetime.fromisoformat(written)
            return moment.replace(tzinfo=moment.tzinfo or clock).timestamp()
    raise _no_period(written)


def _no_period(written: str) -> MoodwireError:
    return MoodwireError(
        f"{written[:60]!r} is no period; give one such as 24h, 7d, all, yesterday, last-week, "
        "last-month, 2026-11-01 or 2026-11-01..2026-11-07"
    )


def _midnight(day: date, clock: ZoneInfo) -> int:
    return _floor(datetime(day.year, day.month, day.day, tzinfo=clock).timestamp())


def _floor(time_s: float) -> int:
    return math.floor(time_s / MINUTE_S) * MINUTE_S


def _day(moment: datetime) -> str:
    return f"{moment:%a} {moment.day} {moment:%b %Y}"
