"""Opens and locks the database."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path

import filelock
import msgspec

from moodwire.errors import MoodwireError, check_format
from moodwire.queries import FACE
from moodwire.words import stem_of

FORMAT = 3
ROWS_AT_ONCE = 128
FILE_NAME = "moodwire.db"
# Stands for a list parameter, given as `as_json(values)`, so that it may be of any length.
LISTED = "(SELECT value FROM json_each(?))"


def connect(folder: Path) -> sqlite3.Connection:
    path = folder / FILE_NAME
    db = sqlite3.connect(path, timeout=30, isolation_level="IMMEDIATE", check_same_thread=False)
    try:
        version = format_of(db)
    except sqlite3.DatabaseError as error:
        raise failure(folder, error) from error
    check_format(str(path), version, FORMAT)
    db.execute("PRAGMA secure_delete = ON")
    db.execute("PRAGMA cache_size = -32000")
    return db


def opened(folder: Path) -> closing[sqlite3.Connection]:
    return closing(connect(folder))


def format_of(db: sqlite3.Connection) -> int:
    """0 until the tables are made."""
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def lock(folder: Path) -> filelock.BaseFileLock:
    """Held by the one process that stores tweets or upgrades the database."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    held = filelock.FileLock(folder / "lock", blocking=False, thread_local=False)
    try:
        held.acquire()
    except filelock.Timeout:
        raise _taken(folder) from None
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
    return MoodwireError(message)


def insert(db: sqlite3.Connection, statement: str, rows: Sequence[Sequence[object]]) -> int:
    """Run `statement` with the rows in place of its {}, and return how many it changed.

    Unlike `executemany`, this does not give up the interpreter's lock and wait for it at each row.
    """
    changed = 0
    for start in range(0, len(rows), ROWS_AT_ONCE):
        part = rows[start : start + ROWS_AT_ONCE]
        marks = ",".join([f"({','.join('?' * len(part[0]))})"] * len(part))
        changed += db.execute(statement.format(marks), list(chain.from_iterable(part))).rowcount
    return changed


def spellings(text: str) -> str:
    """What a search must find and the text index cannot: tags' insides, faces, most of Unicode."""
    if text.isascii() and "#" not in text and "(" not in text and ")" not in text:
        return ""
    hidden = " ".join([p for p in text.split() if "#" in p or not p.isascii() or FACE.search(p)])
    return stem_of(hidden).replace("_", "").replace("\0", " ")


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()
