"""Creates, opens and locks the database, keeps it private, and decodes its records."""

import logging
import math
import os
import sqlite3
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from datetime import UTC, datetime
from importlib.resources import files
from itertools import chain
from pathlib import Path
from typing import Any, cast

import filelock
import msgspec

from moodwire import damage
from moodwire.errors import MoodwireError, check_format
from moodwire.ports import Stored
from moodwire.records import DELETIONS, Change, Deletion, Parent, Result, Shift, Tweet
from moodwire.streams.pipeline.reconcile import deletable_ids
from moodwire.text.queries import FACE
from moodwire.text.words import stem_of

log = logging.getLogger(__name__)

FORMAT = 4
BUSY_MS = 30_000
ROWS_AT_ONCE = 128  # in one INSERT
PAGE = 1024
NULL = math.nan  # SQLite stores it as NULL, and Python binds it far more quickly than None
FILE_NAME = "moodwire.db"
# Stands for a list parameter, given as `as_json(values)`, so that it may be of any length.
LISTED = "(SELECT value FROM json_each(?))"

# These ask `tidy` to wipe removed words from the text index, or to build that anew.
SCRUB_DUE = "REPLACE INTO state VALUES ('scrub-due', x'')"
REINDEX_DUE = "REPLACE INTO state VALUES ('reindex-due', x'')"

# The columns for `tweet_in` and `shift_in`. A damaged record may not be UTF-8, so it is bytes.
TWEET = "id, is_result, CAST(record AS BLOB)"
SHIFT = "id, CAST(record AS BLOB)"

_result = msgspec.json.Decoder(Result).decode
_parent = msgspec.json.Decoder(Parent).decode
_shift = msgspec.json.Decoder(Shift).decode


def connect(folder: Path) -> sqlite3.Connection:
    """A new connection. In a read-only folder it writes nothing, not even SQLite's own files."""
    path = folder / FILE_NAME
    address = path.absolute().as_uri()
    if is_read_only(folder):  # without a write-ahead log, nobody else is writing either
        has_log = (folder / f"{FILE_NAME}-wal").exists()
        address += "?mode=ro&readonly_shm=1" if has_log else "?immutable=1"
    try:
        db = sqlite3.connect(
            address, BUSY_MS / 1000, isolation_level="IMMEDIATE", check_same_thread=False, uri=True
        )
        check_format(str(path), format_of(db), FORMAT)
        db.execute("PRAGMA secure_delete = ON")
        db.execute("PRAGMA cache_size = -32000")
    except sqlite3.DatabaseError as error:
        raise failure(folder, error) from error
    return db


def opened(folder: Path) -> closing[sqlite3.Connection]:
    return closing(connect(folder))


def create(db: sqlite3.Connection) -> None:
    """Make the tables of a new store, in one transaction."""
    db.executescript("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")
    with db:
        begin_format(db)


def begin_format(db: sqlite3.Connection, changes: str = "") -> None:
    """Run the SQL `changes`, and add the missing tables. The caller commits that transaction."""
    tables = script("tables.sql")
    db.executescript(f"BEGIN IMMEDIATE; {changes} {tables} PRAGMA user_version = {FORMAT}")


def script(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def format_of(db: sqlite3.Connection) -> int:
    """The database's format, which is 0 until its tables are made."""
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def stored_format(folder: Path) -> int:
    """The format of the folder's store. It is an error if there is none."""
    if (folder / FILE_NAME).is_file():
        with opened(folder) as db:
            if version := format_of(db):
                return version
    raise MoodwireError(
        f"{folder} holds no results; give the --data-dir that `moodwire watch` used"
    )


def database_files(folder: Path) -> list[Path]:
    """The database, and its write-ahead log if it has one now."""
    return list(folder.glob(f"{FILE_NAME}*"))


def is_read_only(folder: Path) -> bool:
    """The mode is tested as well as the access, since root may write whatever the mode says."""
    paths = filter(Path.exists, (folder, folder / FILE_NAME))
    return not all(os.access(p, os.W_OK) and p.stat().st_mode & stat.S_IWUSR for p in paths)


def make_private(folder: Path) -> None:
    """Only our own files are changed, since the folder may hold others.

    SQLite gives a new log the database's mode.
    """
    if not (folder / FILE_NAME).exists():
        (folder / FILE_NAME).touch(mode=0o600)
    for path in database_files(folder):
        try:
            path.chmod(path.stat().st_mode & 0o700)
        except FileNotFoundError:
            continue  # a log whose last reader has just left
        except OSError as error:
            log.warning("other users may be able to read %s: %s", path, error.strerror)


def lock(folder: Path) -> filelock.BaseFileLock:
    """Take the lock that lets one process store tweets or upgrade the database."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if is_read_only(folder):
        raise MoodwireError(f"{folder} is read-only; make it writable, or give another --data-dir")
    held = filelock.FileLock(folder / "lock", mode=0o600, blocking=False, thread_local=False)
    try:
        held.acquire()
    except filelock.Timeout:
        raise _taken(folder) from None
    make_private(folder)
    return held


def _taken(folder: Path) -> MoodwireError:
    return MoodwireError(
        f"another moodwire is writing to {folder}; stop it, or give another --data-dir"
    )


def failure(folder: Path, error: sqlite3.Error) -> MoodwireError:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code == sqlite3.SQLITE_BUSY:
        return _taken(folder)
    message = f"cannot use {folder / FILE_NAME}: {error}"
    if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        message += "; what is stored is whole, so make room on its disk and run this again"
    elif code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        message += "; move the folder aside, and restore a backup (see docs/service.md)"
    elif code == sqlite3.SQLITE_CANTOPEN:
        message += "; only its owner may read it"
    return MoodwireError(message)


def insert(db: sqlite3.Connection, statement: str, rows: Sequence[Sequence[object]]) -> None:
    """Run `statement` with the rows in place of its {}.

    `executemany` would release the interpreter's lock at each row, and then wait to get it back.
    """
    for start in range(0, len(rows), ROWS_AT_ONCE):
        part = rows[start : start + ROWS_AT_ONCE]
        marks = ",".join([f"({','.join('?' * len(part[0]))})"] * len(part))
        db.execute(statement.format(marks), list(chain.from_iterable(part)))


def pages(
    db: sqlite3.Connection, query: str, values: Mapping[str, object], *place: str
) -> Iterator[list[Any]]:
    """The rows of a query that takes `PAGE` of them from after the parameters named in `place`.

    A page's last row starts with the next place. No query stays open between two pages, since it
    would keep deleted words on the disk.
    """
    while rows := db.execute(query, values).fetchall():
        yield rows
        if len(rows) < PAGE:
            return
        values = {**values, **dict(zip(place, rows[-1], strict=False))}


def spellings(text: str) -> str:
    """The parts that the text index cannot search: hashtags, emoticons and non-ASCII words."""
    has_face = ("(" in text or ")" in text) and FACE.search(text)
    if text.isascii() and "#" not in text and not has_face:
        return ""
    hidden = " ".join(
        [p for p in text.split() if "#" in p or not p.isascii() or (has_face and FACE.search(p))]
    )
    return stem_of(hidden).replace("_", "").replace("\0", " ")


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def add_changes(db: sqlite3.Connection, changes: Sequence[Change]) -> None:
    """Add them to the catalogue, each in place of any with its key."""
    rows = [(change.key, as_json(change)) for change in changes]
    db.executemany("REPLACE INTO catalogue (key, record) VALUES (?, ?)", rows)


def remembered(db: sqlite3.Connection, tweets: Sequence[Tweet]) -> list[Deletion]:
    """The stored deletions that name these tweets, their originals or their accounts."""
    if not db.execute("SELECT 1 FROM deletions LIMIT 1").fetchall():
        return []
    query = f"SELECT id, time_s FROM deletions WHERE kind = ? AND id IN {LISTED}"
    return [
        DELETIONS[kind](id, _time(id, time_s))
        for kind, ids in deletable_ids(tweets).items()
        for id, time_s in db.execute(query, [kind, as_json(ids)])
    ]


def _time(id: str, time_s: float | None) -> datetime | None:
    with damage.skipping(f"the time of the deletion {id!r}", "it holds for all times"):
        return None if time_s is None else datetime.fromtimestamp(time_s, UTC)
    return None


def tweet_in(id: str, is_result: int, record: bytes) -> Stored | None:
    try:
        tweet = _result(record) if is_result else _parent(record)
        if tweet.id == id:
            return tweet
    except damage.FAULTS:
        pass
    damage.note(f"the tweet {id!r}")
    return None


def tweets_in(rows: Iterable[Any]) -> Iterator[Stored]:
    return (tweet for row in rows if (tweet := tweet_in(*row)))


def results_in(rows: Iterable[Any]) -> Iterator[Result]:
    """The same for rows that are known to hold no parent."""
    return cast(Iterator[Result], tweets_in(rows))


def decoded(rows: Iterable[Any]) -> list[tuple[int, float, Result]]:
    """The same for rows in which an `arrival` and a time stand before the columns of `TWEET`."""
    return [
        (arrival, time_s, result)
        for arrival, time_s, id, is_result, record in rows
        if isinstance(result := tweet_in(id, is_result, record), Result)
    ]


def results_after(db: sqlite3.Connection, after: int) -> Iterator[list[tuple[int, float, Result]]]:
    """Batches of the results with a later `arrival`, each with that and its `received_s`."""
    query = (
        f"SELECT arrival, received_s, {TWEET} FROM tweets WHERE arrival > :after AND is_result "
        f"ORDER BY arrival LIMIT {PAGE}"
    )
    return map(decoded, pages(db, query, {"after": after}, "after"))


def shift_in(id: str, record: bytes) -> Shift | None:
    with damage.skipping(f"the incident {id!r}"):
        return _shift(record)
    return None
