"""How long to wait before asking a server again, be it a live source or a notice's receiver."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from moodwire.clock import CLOCK
from moodwire.periods import DAY_S

_LIMIT_HEADERS = ("ratelimit", "x-ratelimit", "x-rate-limit")  # Bluesky's, Mastodon's and X's


def backoff_s(failures: int, first_s: float, longest_s: float) -> float:
    """The wait for a failure that follows so many others in a row. Each of them doubles it.

    >>> [backoff_s(failures, 5, 30) for failures in (0, 1, 2, 3, 5000)]
    [5, 10, 20, 30, 30]
    """
    return min(first_s * (1 << min(failures, 64)), longest_s)


def retry_after_s(headers: Mapping[str, str]) -> float:
    """How long a reply asks us to wait, by `Retry-After` or by a rate limit that is used up.

    A time is measured against the reply's own date, so our clock need not be right.

    >>> retry_after_s({"retry-after": "120"}), retry_after_s({"retry-after": "soon"})
    (120.0, 0.0)
    >>> limit = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "2026-03-01T10:05:00.000Z"}
    >>> retry_after_s({"date": "Sun, 01 Mar 2026 10:00:00 GMT"} | limit)
    300.0
    """
    now_s = _date_s(headers.get("date", "")) or CLOCK.latest_s()
    used_up = (name for name in _LIMIT_HEADERS if headers.get(f"{name}-remaining") == "0")
    times = [headers.get(name, "") for name in ("retry-after", *(f"{n}-reset" for n in used_up))]
    return min(max(0.0, *(_until_s(written.strip(), now_s) for written in times)), DAY_S)


def _until_s(written: str, now_s: float) -> float:
    """The seconds until a time that is written as a date, a Unix time or a number of seconds."""
    if not written.replace(".", "", 1).isdecimal():
        return _date_s(written) - now_s
    return float(written) - (now_s if float(written) >= 10**9 else 0)


def _date_s(written: str) -> float:
    """The Unix time for a date in HTTP's form or in ISO's, or else 0."""
    for parse in (parsedate_to_datetime, datetime.fromisoformat):
        with suppress(ValueError, OverflowError):
            time = parse(written)
            return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    return 0.0
