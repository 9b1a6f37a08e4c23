"""How much of its disk the store takes, and how that will go on."""

import shutil
from contextlib import suppress
from pathlib import Path

from rich.filesize import decimal

from moodwire.connectors.stores.sqlite.database import database_files, opened
from moodwire.periods import DAY_S, HOUR_S

_RECENT_DAYS = 7
_RESULTS = "FROM mentions WHERE brand = 'all' AND topic = ''"


def store_bytes(folder: Path) -> int:
    total = 0
    for path in database_files(folder):
        with suppress(FileNotFoundError):  # the write-ahead log comes and goes
            total += path.stat().st_size
    return total


def free_bytes(folder: Path) -> int:
    return shutil.disk_usage(folder).free


def described(folder: Path, retention_days: float | None, now_s: float) -> list[str]:
    """In sentences. Growth is judged by the tweets that are dated in the last week."""
    days = min(_RECENT_DAYS, retention_days or _RECENT_DAYS)
    with opened(folder) as db:
        tweets, first_s, recent, used = db.execute(
            f"SELECT (SELECT count(*) {_RESULTS}), (SELECT min(time_s) {_RESULTS}), "
            f"(SELECT count(*) {_RESULTS} AND time_s >= ?), (page_count - freelist_count) * "
            "page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
            [now_s - days * DAY_S],
        ).fetchone()
    size, free = store_bytes(folder), free_bytes(folder)
    sentences = [
        f"The store takes {decimal(size)} for {tweets:,} tweet{'s' * (tweets != 1)}, "
        f"and its disk has {decimal(free)} free."
    ]
    if recent and now_s - first_s >= HOUR_S:
        daily = used / tweets * recent / min(days, (now_s - first_s) / DAY_S)
        sentences.append(f"New tweets take about {decimal(round(daily))} a day.")
        if retention_days and daily * retention_days < size + free:
            level = decimal(round(daily * retention_days))
            return [*sentences, f"It keeps {retention_days:g} days, so it levels off near {level}."]
        sentences.append(f"At that rate the disk is full in {_roughly(free / daily)}.")
    kept = f"{retention_days:g} days" if retention_days else "all, as retention_days is not set"
    return [*sentences, f"It keeps {kept}."]


def _roughly(days: float) -> str:
    if days < 2:
        return "under two days"
    return f"about {days:.0f} days" if days < 730 else "over two years"
