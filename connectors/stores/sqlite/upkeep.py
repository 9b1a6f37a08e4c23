"""Looks after the database on its disk: prunes, wipes and measures it."""

import logging
import shutil
import sqlite3
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from rich.filesize import decimal

from moodwire.connectors.stores.sqlite import text_index
from moodwire.connectors.stores.sqlite.database import (
    BUSY_MS,
    LISTED,
    REINDEX_DUE,
    SCRUB_DUE,
    SHIFT,
    TWEET,
    as_json,
    database_files,
    opened,
    shift_in,
    tweet_in,
)
from moodwire.connectors.stores.sqlite.mentions import CHECKED
from moodwire.periods import DAY_S, HOUR_S

log = logging.getLogger(__name__)

MOST_UNMATCHED, UNMATCHED_KEPT_S = 1_000_000, 2 * DAY_S
LARGE_BYTES = 500_000_000  # A larger store is rewritten only once a day, as tweets wait meanwhile.
_AT_ONCE = 1000  # tweets or pages in a transaction, so that a nearly full disk can be freed
_READERS_MS = 500  # how long new tweets wait for a reader to let go of the write-ahead log
STAMPED_S = 1e-3  # a tweet that is dated so near to its arrival came without a date
_OLD = f"""
SELECT {TWEET} FROM tweets WHERE arrival IN (
    SELECT arrival FROM mentions WHERE brand = 'all' AND topic = '' AND time_s < ?1
        AND NOT corrected AND arrival NOT IN ({CHECKED})
    UNION ALL SELECT arrival FROM tweets WHERE NOT is_result AND time_s < ?1
    LIMIT {_AT_ONCE}
)
"""
_RECENT_DAYS = 7
_RESULTS = "FROM mentions WHERE brand = 'all' AND topic = ''"


def prune(db: sqlite3.Connection, before_s: float) -> None:
    removed = 1
    while removed:
        with db:
            rows = db.execute(_OLD, [before_s]).fetchall()
            note_undated(db, ids := [row[0] for row in rows])
            blank(db, (row[0] for row in rows if not tweet_in(*row)))
            removed = _remove(db, f"tweets WHERE id IN {LISTED}", as_json(ids))
        _shrink(db)  # each time, as SQLite searches a long list of free pages slowly
    with db:
        _remove(db, "shifts WHERE start_s < ?", before_s)
        _remove(db, "deletions WHERE time_s < ? AND kind != 'pruned'", before_s)
        _remove(db, "tallies WHERE start_s < ? AND negative + neutral + positive = 0", before_s)
        _remove(db, "day_counts WHERE day_s < ? AND NOT size", before_s)


def _remove(db: sqlite3.Connection, rows: str, value: object) -> int:
    if removed := db.execute(f"DELETE FROM {rows}", [value]).rowcount:
        db.execute(SCRUB_DUE)
    return removed


def note_undated(db: sqlite3.Connection, ids: Collection[str]) -> None:
    """Remember the undated tweets among those about to go, which would seem new if read again."""
    db.execute(
        "INSERT OR IGNORE INTO deletions SELECT 'pruned', value, time_s, NULL "
        f"FROM tweets, json_each(json_array(tweets.id, alias)) WHERE tweets.id IN {LISTED} "
        f"AND abs(time_s - received_s) < {STAMPED_S} AND value NOT NULL",
        [as_json(ids)],
    )


def blank(db: sqlite3.Connection, ids: Iterable[str]) -> None:
    """Empty damaged tweets, so that the triggers can remove them. REPLACE itself fires none."""
    for id in ids:
        db.execute(
            "DELETE FROM mentions WHERE arrival = (SELECT arrival FROM tweets WHERE id = ?)", [id]
        )
        db.execute(
            "REPLACE INTO tweets (arrival, id, time_s, received_s, is_result, spellings, record) "
            "SELECT arrival, id, 0, 0, 0, '', '{}' FROM tweets WHERE id = ?",
            [id],
        )
        db.execute(REINDEX_DUE)


def tidy(db: sqlite3.Connection, now_s: float) -> bool:
    """Do what `EmbeddedStore.tidy` promises.

    Bluesky sends the whole network's deletions, nearly all for posts that we never kept. Those are
    forgotten once they are neither recent nor among the latest million.
    """
    with db:
        db.execute(
            "DELETE FROM deletions WHERE unmatched_since_s <= min(?, (SELECT unmatched_since_s "
            "FROM deletions WHERE unmatched_since_s NOT NULL ORDER BY 1 DESC LIMIT 1 OFFSET ?))",
            [now_s - UNMATCHED_KEPT_S, MOST_UNMATCHED],
        )
        db.execute("DELETE FROM shared WHERE expires_s <= ?", [now_s])
        text_index.index_some(db)
    scrub(db)
    _shrink(db)
    _rewrite(db, now_s)
    return _empty_the_log(db)


def scrub(db: sqlite3.Connection) -> None:
    """Removed words linger in the text index until it is written anew."""
    with db:
        if _take(db, "reindex-due"):  # a damaged tweet's words cannot be removed one by one
            rows = db.execute(f"SELECT {TWEET} FROM tweets")
            blank(db, damaged := [row[0] for row in rows if not tweet_in(*row)])
            db.execute(f"DELETE FROM tweets WHERE id IN {LISTED}", [as_json(damaged)])
            text_index.rebuild(db)
            _take(db, "reindex-due")
        if _take(db, "scrub-due"):
            db.execute("INSERT INTO search (search) VALUES ('optimize')")
            db.execute("REPLACE INTO state VALUES ('rewrite-due', x'')")
            rows = db.execute(f"SELECT {SHIFT} FROM shifts")  # A damaged one may quote them.
            damaged = [row[0] for row in rows if not shift_in(*row)]
            db.execute(f"DELETE FROM shifts WHERE id IN {LISTED}", [as_json(damaged)])


def _rewrite(db: sqlite3.Connection, now_s: float) -> None:
    """SQLite wipes a deleted row, but not the copies that it left while moving between pages."""
    is_due = db.execute("SELECT 1 FROM state WHERE key = 'rewrite-due'").fetchall()
    if not is_due or db.execute("SELECT 1 FROM shared WHERE key = 'rewritten'").fetchall():
        return
    try:
        db.executescript("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")
    except sqlite3.OperationalError as error:
        log.warning("the store cannot be rewritten, so traces of removed tweets stay: %s", error)
        return
    with db:
        _take(db, "rewrite-due")
        if _pragma(db, "page_count") * _pragma(db, "page_size") > LARGE_BYTES:
            db.execute("INSERT INTO shared VALUES ('rewritten', x'', ?)", [now_s + DAY_S])


def _take(db: sqlite3.Connection, flag: str) -> bool:
    return bool(db.execute("DELETE FROM state WHERE key = ?", [flag]).rowcount)


def _shrink(db: sqlite3.Connection) -> None:
    for _ in range(0, _pragma(db, "freelist_count"), _AT_ONCE):
        db.executescript(f"PRAGMA incremental_vacuum({_AT_ONCE})")  # `execute` would free one page


def _empty_the_log(db: sqlite3.Connection) -> bool:
    _pragma(db, f"busy_timeout = {_READERS_MS}")
    try:
        return not _pragma(db, "wal_checkpoint(TRUNCATE)")
    finally:
        _pragma(db, f"busy_timeout = {BUSY_MS}")


def _pragma(db: sqlite3.Connection, name: str) -> int:
    return int(db.execute(f"PRAGMA {name}").fetchall()[0][0])


def store_bytes(folder: Path) -> int:
    total = 0
    for path in database_files(folder):
        with suppress(FileNotFoundError):  # the write-ahead log comes and goes
            total += path.stat().st_size
    return total


def free_bytes(folder: Path) -> int:
    return shutil.disk_usage(folder).free


def described(folder: Path, retention_days: float | None, now_s: float) -> list[str]:
    """The store's size and growth, in sentences. Growth is judged by the last week's tweets."""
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
