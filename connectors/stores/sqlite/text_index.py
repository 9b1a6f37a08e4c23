"""Keeps the text index, which may fall behind while a backlog is stored.

The writer catches up as soon as tweets come slowly again. A reader that needs the index sooner
catches up itself, so nobody sees the lag in what is found.
"""

import sqlite3
from pathlib import Path

from moodwire.connectors.stores.sqlite.database import opened

_AT_ONCE = 30_000  # tweets in one transaction, which then takes about a fifth of a second
_ADD = """
INSERT INTO search (rowid, text, author, conversation)
SELECT wordings.* FROM tweets JOIN wordings USING (arrival)
WHERE arrival > ?1 AND arrival <= ?2 AND json_valid(record)
"""


def note_unindexed(db: sqlite3.Connection, after: int) -> None:
    """Call it in the transaction that adds tweets after this arrival."""
    db.execute("INSERT INTO unindexed SELECT ? WHERE NOT EXISTS (SELECT 1 FROM unindexed)", [after])


def lag(db: sqlite3.Connection) -> range:
    """The arrivals that the index lacks."""
    query = "SELECT after, (SELECT seq FROM sqlite_sequence WHERE name = 'tweets') FROM unindexed"
    after, last = db.execute(query).fetchone() or (0, 0)
    return range(after + 1, (last or 0) + 1)


def index_some(db: sqlite3.Connection) -> None:
    """Add the first tweets that it lacks. The caller commits."""
    if not db.in_transaction and lag(db):
        db.execute("BEGIN IMMEDIATE")  # so that no other connection adds the same ones
    if missing := lag(db):
        last = missing[:_AT_ONCE][-1]
        db.execute(_ADD, [missing.start - 1, last])
        db.execute("DELETE FROM unindexed")
        if last < missing[-1]:
            note_unindexed(db, last)


def catch_up(folder: Path) -> None:
    """Add every tweet that is stored by now."""
    with opened(folder) as db:
        for _ in lag(db)[::_AT_ONCE]:
            with db:
                index_some(db)


def rebuild(db: sqlite3.Connection) -> None:
    db.execute("INSERT INTO search (search) VALUES ('rebuild')")
    db.execute("DELETE FROM unindexed")
