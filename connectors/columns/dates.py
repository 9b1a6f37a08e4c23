"""Reads times as people and programs spell them."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Literal
from zoneinfo import ZoneInfo

from dateutil import parser

from moodwire.errors import BadRecordError, MoodwireError
from moodwire.periods import DAY_S, HOUR_S

DateOrder = Literal["dmy", "mdy", "ymd"]

_NUMERIC = re.compile(r"(?<![\d:/.-])(\d{1,2}) ?([/.-]) ?(\d{1,2}) ?\2 ?(?:\d{4}|\d\d)(?!\d)")
_SHORT = re.compile(r"(?<![\d:/.-])(\d\d)([/.-])(\d\d)\2(\d\d)(?!\d)")  # the year may come first
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:.]+(?:Z|[+-][\d:]+)?)?|[\d.]{9,}")
_OFFSET = re.compile(r"(?:GMT|UTC)? ?([+-])(\d\d?)(?::?(\d\d))?")
_ABBREVIATION = re.compile(r"(?<=[\d ])(?!SAT|OCT|SEPT)[A-Z]{1,4}[TK]\b")
_ZONE_NAME = re.compile(r"[A-Z][A-Za-z]+(?:/[A-Z][\w+-]+){1,2}")
_MARKS = re.compile(r"[^\w\s:/.,+()'-]|[_日]|(?<=\d )(?:um|à|às|a las|alle|om)(?= \d)")
_FIRST_YEAR = 2006  # of any tweet
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")
_GMT_OFFSET = re.compile(r"(?:GMT|UTC) ?(?=[+-]\d)| \([A-Za-z ]+\)$")
_TIME_MARK = re.compile(r"[TZ]|UTC|[A-Z]{2,3}T|(?i:[ap]m)")
# Abbreviations with one usual meaning. CST, IST and BST each have several.
_ZONE_HOURS = {
    "UTC": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3,
    "EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
    "JST": 9, "AEST": 10, "AEDT": 11,
}  # fmt: skip
_SPREADSHEET_EPOCH = datetime.fromisoformat("1899-12-30")
_FILLERS = datetime.fromisoformat("2000-01-01"), datetime.fromisoformat("2004-03-02")


class Dates:
    """Reads the times of one column, with day and month in the same order throughout.

    If a date leaves that order in doubt, `column` is called to give all of the column's values.
    """

    def __init__(
        self,
        zone: tzinfo = UTC,
        order: DateOrder | None = None,
        column: Callable[[], Iterable[str]] | None = None,
    ) -> None:
        self._zone, self._order, self._column = zone, order, column
        self._given_order, self._year_is_last = order, order in ("dmy", "mdy")
        self._apart: dict[str, Dates] = {}

    def respelt(self, value: str, zone: str | None = None, near_s: float | None = None) -> str:
        """The time as `read` takes it: without marks, with a whole year, and with its `zone`.

        `near_s` is the time that the post's id holds, which may settle the order of a date.
        """
        if not _ISO.fullmatch(value) and len(value) <= 100:
            value = _MARKS.sub(" ", re.sub("[年月]", "-", value)).strip()
            if near_s and self._order is None and (date := _NUMERIC.search(value)):
                self._order = _order_near(date, near_s)
                self._year_is_last = self._order in ("dmy", "mdy")
            if (date := _SHORT.search(value)) and self._is_year_first(date):
                value = value.replace(date[0], f"20{date[1]}-{date[3]}-{date[4]}", 1)
            if named := _ZONE_NAME.search(value) or _ABBREVIATION.search(value):
                bare = f"{value[: named.start()]} {value[named.end() :]}".strip()
                if named[0] not in _ZONE_HOURS or self._offset_under(named[0]) is not None:
                    return self._in_zone(bare, named[0], value)
        return self._in_zone(value, zone, value) if zone else value

    def _in_zone(self, value: str, name: str, as_written: str) -> str:
        """The time with the named zone's offset, unless it has an offset of its own."""
        try:
            time = self._parse(value)
        except (ValueError, ArithmeticError, OSError):
            return as_written
        if time.tzinfo:
            return as_written if as_written == value or name in _ZONE_HOURS else value
        offset = self._offset_under(name)
        zone = _zone_named(name) if offset is None else timezone(offset)
        if not zone and self._zone is not UTC and not (self._zone.tzname(time) or "").isalpha():
            zone = self._zone  # The zone database has no abbreviation for the user's zone.
        if not zone:
            shown = name if _ABBREVIATION.fullmatch(f" {name}", 1) else "its zone"
            raise BadRecordError(
                f"cannot read the time, as {shown} may mean several zones; "
                "give the one that is meant, as in --timezone Asia/Kolkata"
            )
        return time.replace(tzinfo=zone).isoformat()

    def _offset_under(self, name: str) -> timedelta | None:
        """The offset that an abbreviation stands for in the user's zone, if that zone uses it."""
        seasons = (datetime(2024, month, 15, tzinfo=self._zone) for month in (1, 7))
        return next((time.utcoffset() for time in seasons if time.tzname() == name), None)

    def _is_year_first(self, date: re.Match[str]) -> bool:
        """Whether 25/03/14 is in 2025. In a column, the day varies more than the year does."""
        if self._order == "ymd" or self._year_is_last or date[1] == date[4]:
            return self._order == "ymd"
        found = map(_SHORT.search, self._column() if self._column else [date[0]])
        dates = {(int(d[1]), int(d[3]), int(d[4])) for d in found if d}
        firsts, middles, lasts = ({parts[n] for parts in dates} for n in range(3))
        years = set(range(_FIRST_YEAR - 2000, datetime.now(UTC).year - 1999))
        may_be = firsts <= years and middles <= set(range(1, 13)) and lasts <= set(range(1, 32))
        if not may_be or date[2] == "." or (lasts <= years and len(firsts) > len(lasts)):
            self._year_is_last = bool(self._column)
        elif self._column and (not lasts <= years or len(lasts) > len(firsts)):
            self._order = "ymd"
        else:
            doubt = (
                f"{date[0]} could have its year first or last; give --date-order ymd, dmy or mdy"
            )
            raise (MoodwireError if self._column else BadRecordError)(doubt)
        return self._order == "ymd"

    def read(self, value: str) -> datetime:
        try:
            time = self._parse(value)
            return (time if time.tzinfo else time.replace(tzinfo=self._zone)).astimezone(UTC)
        except (ValueError, ArithmeticError, OSError):
            shown = f" {value[:60]!r}" if _only_time_words(value) else ", which has other words"
            raise BadRecordError(
                f"cannot read the time{shown}; write it like 2024-03-31T14:05:00Z"
            ) from None

    @contextmanager
    def apart(self, purpose: str) -> Iterator["Dates"]:
        """A reader for a row's earlier form, without what this one has learnt of the column."""
        if purpose not in self._apart:
            self._apart[purpose] = Dates(self._zone, self._given_order, self._column)
        try:
            yield self._apart[purpose]
        except BadRecordError:
            raise
        except MoodwireError:
            self._apart[purpose]._column = tuple  # It shows no order, so do not read it again.
            raise

    def _parse(self, value: str) -> datetime:
        if _NUMBER.fullmatch(value) and not (value.isdigit() and len(value) in (8, 14)):
            return _from_number(float(value.replace(",", ".")))
        if len(value) > 100:
            raise ValueError("too long")
        try:
            return datetime.fromisoformat(value)
        except ValueError:
            numeric = _NUMERIC.search(value)
        day_first = bool(numeric and self._day_first(numeric))
        # dateutil reads "GMT+2" the POSIX way, as two hours behind. People mean ahead.
        value = _GMT_OFFSET.sub("", value)
        first, second = (
            parser.parse(value, dayfirst=day_first, default=filler, tzinfos=_zone_offset)
            for filler in _FILLERS
        )
        if first != second or (numeric and first.day != int(numeric[1 if day_first else 3])):
            raise ValueError("a part is missing, or the date is against the column's order")
        return first

    def _day_first(self, date: re.Match[str]) -> bool:
        if int(date[1]) == int(date[3]):
            return True
        if self._order is None:
            values = self._column() if self._column else [date[0]]
            self._order = _order_shown({d.groups() for d in map(_NUMERIC.search, values) if d})
        if self._order is None:
            doubt = f"{date[0]} could be day first or month first"
            if self._column:
                raise MoodwireError(f"{doubt}; give --date-order dmy or --date-order mdy")
            raise BadRecordError(f"{doubt}; write it year first, or give --date-order")
        return self._order == "dmy"


def is_time(value: str) -> bool:
    """Whether a value could be read as a time of this century, given the right options."""
    if not 6 <= len(value) <= 60 and not _NUMBER.fullmatch(value):
        return False
    for dates in (Dates(order=order) for order in ("dmy", "mdy", "ymd")):
        with suppress(BadRecordError):
            return 1999 < dates.read(dates.respelt(_ABBREVIATION.sub("", value))).year < 2100
    return False


def zone_in(heading: str) -> str | None:
    """The time zone that a heading names, if any.

    >>> zone_in("Date (GMT+2)"), zone_in("time_utc"), zone_in("Date")
    ('GMT+2', 'UTC', None)
    """
    words = re.findall(r"(?:GMT|UTC) ?[+-][\d:]+|[A-Za-z]+(?:/[A-Za-z_]+)*", heading[:200])
    names = (word.upper() if word in ("utc", "gmt") else word for word in words)
    return next((name for name in names if len(name) > 1 and _zone_named(name)), None)


def is_zone(value: str) -> bool:
    return bool(_zone_named(value) or _ABBREVIATION.fullmatch(f" {value}", 1))


def _zone_named(name: str) -> tzinfo | None:
    if name in _ZONE_HOURS:
        return timezone(timedelta(hours=_ZONE_HOURS[name]))
    # A spreadsheet makes -500 of -0500, and 0 of +0000.
    offset = _OFFSET.fullmatch(f"+{name}" if name.isdigit() else name)
    with suppress(LookupError, ValueError, OSError):
        if offset:
            size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
            return timezone(-size if offset[1] == "-" else size)
        if _ZONE_NAME.fullmatch(name):
            return ZoneInfo(name)
    return None


def _order_near(date: re.Match[str], near_s: float) -> DateOrder | None:
    """The one order that puts the date within a day of that time."""
    first, second, third = (int(part) % 100 for part in re.findall(r"\d+", date[0]))
    readings: dict[DateOrder, tuple[int, int, int]] = {
        "dmy": (third, second, first),
        "mdy": (third, first, second),
    }
    if _SHORT.fullmatch(date[0]):
        readings["ymd"] = (first, second, third)
    times = (datetime.fromtimestamp(near_s + hours * HOUR_S, UTC) for hours in (-14, 0, 14))
    days = {(time.year % 100, time.month, time.day) for time in times}
    fitting = [order for order, day in readings.items() if day in days]
    return fitting[0] if len(fitting) == 1 else None


def _only_time_words(value: str) -> bool:
    """Whether a message may quote the value. In a misaligned row it could be a tweet's text."""
    names = parser.parserinfo()
    return value.isascii() and all(
        names.month(word) or names.weekday(word) is not None or _TIME_MARK.fullmatch(word)
        for word in re.findall("[A-Za-z]+", value)
    )


def _order_shown(dates: set[tuple[str, ...]]) -> DateOrder | None:
    day_first = any(int(first) > 12 for first, _, _ in dates)
    month_first = any(int(second) > 12 for _, _, second in dates)
    if day_first != month_first:
        return "dmy" if day_first else "mdy"
    dotted = not day_first and all(mark == "." for _, mark, _ in dates)
    return "dmy" if dotted else None


def _from_number(number: float) -> datetime:
    """A spreadsheet's count of days, or Unix time in seconds or any finer unit."""
    if 20_000 < number < 80_000:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * DAY_S))
    for per_second in (1, 1e3, 1e6, 1e9):
        if 1e8 < number / per_second <= 1e11:
            return datetime.fromtimestamp(number / per_second, UTC)
    raise ValueError("too small or too large for a time")


def _zone_offset(name: str | None, seconds: int | None) -> int | None:
    if seconds is not None or name is None:
        return seconds
    if name not in _ZONE_HOURS:
        raise ValueError("unknown zone")
    return _ZONE_HOURS[name] * HOUR_S
