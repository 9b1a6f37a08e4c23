"""Opens, creates and locks the database."""

import sqlite3
from importlib.resources import files
from pathlib import Path

import msgspec
import regex

from moodwire.errors import MoodwireError, check_format

FORMAT = 1
FILE_NAME = "moodwire.db"
_EMOJI = regex.compile(r"\p{Extended_Pictographic}")
# Stands for a list parameter, given as `as_json(values)`, so that it may be of any length.
LISTED = "(SELECT value FROM json_each(?))"


def connect(folder: Path) -> sqlite3.Connection:
    path = folder / FILE_NAME
    db = sqlite3.connect(path, timeout=30, isolation_level="IMMEDIATE", check_same_thread=False)
    try:
        (version,) = db.execute("PRAGMA user_version").fetchone()
    except sqlite3.DatabaseError as error:
        raise MoodwireError(f"cannot open {path}: {error}") from error
    check_format(str(path), version, FORMAT)
    db.execute("PRAGMA secure_delete = ON")
    db.execute("PRAGMA cache_size = -32000")
    if version == 0:
        schema = files(__package__).joinpath("schema.sql").read_text("utf-8")
        db.execute("PRAGMA journal_mode = WAL")
        db.executescript(f"BEGIN; {schema}; PRAGMA user_version = {FORMAT}; COMMIT;")
    return db


def lock(folder: Path) -> sqlite3.Connection:
    """An exclusive transaction on a file of its own. It ends with the process."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    held = sqlite3.connect(folder / "lock", timeout=0)
    try:
        held.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError:
        raise MoodwireError(
            f"another moodwire is writing to {folder}; stop it, or give another --data-dir"
        ) from None
    return held


def symbols(text: str) -> str:
    """A word for each different emoji, since the text index sees only letters and digits."""
    return "" if text.isascii() else " ".join({f"emoji{ord(e):x}" for e in _EMOJI.findall(text)})


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()
