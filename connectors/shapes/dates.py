"""Reads times as people and programs spell them."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Literal

from dateutil import parser

from moodwire.errors import BadRecordError, MoodwireError

DateOrder = Literal["dmy", "mdy"]

_NUMERIC = re.compile(r"(?<![\d:/.-])(\d{1,2}) ?([/.-]) ?(\d{1,2}) ?\2 ?(?:\d{4}|\d\d)(?!\d)")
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
    """The times of one column. `column` gives all of it, should day and month be in doubt."""

    def __init__(
        self,
        zone: tzinfo = UTC,
        order: DateOrder | None = None,
        column: Callable[[], Iterable[str]] | None = None,
    ) -> None:
        self._zone, self._order, self._column = zone, order, column

    def read(self, value: str) -> datetime:
        try:
            time = self._parse(value)
            return (time if time.tzinfo else time.replace(tzinfo=self._zone)).astimezone(UTC)
        except (ValueError, ArithmeticError, OSError):
            shown = f" {value[:60]!r}" if _only_time_words(value) else ", which has other words"
            raise BadRecordError(
                f"cannot read the time{shown}; write it like 2024-03-31T14:05:00Z"
            ) from None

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


def _only_time_words(value: str) -> bool:
    """Whether a message may quote it. In a row that has slipped, it may be the tweet."""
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
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    for per_second in (1, 1e3, 1e6, 1e9):
        if 1e8 < number / per_second <= 1e11:
            return datetime.fromtimestamp(number / per_second, UTC)
    raise ValueError("too small or too large for a time")


def _zone_offset(name: str | None, seconds: int | None) -> int | None:
    if seconds is not None or name is None:
        return seconds
    if name not in _ZONE_HOURS:
        raise ValueError("unknown zone")
    return _ZONE_HOURS[name] * 3600
