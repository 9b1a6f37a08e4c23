"""Opens, upgrades and locks the database."""

import sqlite3
from collections.abc import Sequence
from importlib.resources import files
from itertools import chain
from pathlib import Path

import msgspec
import regex

from moodwire.errors import MoodwireError, check_format

FORMAT = 2
ROWS_AT_ONCE = 128
FILE_NAME = "moodwire.db"
_EMOJI = regex.compile(r"\p{Extended_Pictographic}")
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


def format_of(db: sqlite3.Connection) -> int:
    """0 until the tables are made."""
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def upgrade(db: sqlite3.Connection) -> None:
    """Make the tables, or bring them up to date. Only the holder of the lock may."""
    db.execute("PRAGMA journal_mode = WAL")
    for version in range(format_of(db) + 1, FORMAT + 1):
        script = files(__package__).joinpath(f"format-{version}.sql").read_text("utf-8")
        db.executescript(f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {version}; COMMIT;")


def lock(folder: Path) -> sqlite3.Connection:
    """An exclusive transaction on a file of its own. It ends with the process."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    held = sqlite3.connect(folder / "lock", timeout=0)
    held.execute("BEGIN EXCLUSIVE")
    return held


def failure(folder: Path, error: sqlite3.Error) -> MoodwireError:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code == sqlite3.SQLITE_BUSY:
        return MoodwireError(
            f"another moodwire is writing to {folder}; stop it, or give another --data-dir"
        )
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


def symbols(text: str) -> str:
    """A word for each different emoji, since the text index sees only letters and digits."""
    return "" if text.isascii() else " ".join({f"emoji{ord(e):x}" for e in _EMOJI.findall(text)})


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()
