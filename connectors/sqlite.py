"""The embedded runner's store."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from moodwire.errors import MoodwireError, check_format
from moodwire.records import Result, Tweet

FORMAT = 1
FILE_NAME = "moodwire.db"

_SCHEMA = f"""
BEGIN;
CREATE TABLE results (
    arrival INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    time_s REAL NOT NULL,
    result TEXT NOT NULL  -- the result record, as JSON
);
CREATE INDEX results_by_time ON results (time_s);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class SqliteStore:
    """One writer at a time, and any number of readers beside it."""

    def __init__(self, folder: Path, *, write: bool) -> None:
        self.path = folder / FILE_NAME
        self._lock = _lock(folder) if write else None
        if not write and not self.path.is_file():
            raise MoodwireError(
                f"{folder} holds no results; give the --data-dir that `moodwire watch` used"
            )
        self._db = sqlite3.connect(self.path)
        try:
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
        except sqlite3.DatabaseError as error:
            raise MoodwireError(f"cannot open {self.path}: {error}") from error
        check_format(str(self.path), version, FORMAT)
        if version == 0:
            self._db.execute("PRAGMA journal_mode = WAL")
            self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()
        if self._lock:
            self._lock.close()

    def write(self, results: Sequence[Result]) -> None:
        rows = [
            (r.id, r.created_at and r.created_at.timestamp(), msgspec.json.encode(r).decode())
            for r in results
        ]
        with self._db:
            self._db.executemany(
                "INSERT INTO results (id, time_s, result) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
                rows,
            )

    def texts(self, ids: Sequence[str]) -> Mapping[str, str]:
        query = f"SELECT result FROM results WHERE id IN ({','.join('?' * len(ids))})"
        tweets = (msgspec.json.decode(row, type=Tweet) for (row,) in self._db.execute(query, ids))
        return {tweet.id: tweet.text for tweet in tweets}

    def latest(self, count: int) -> Iterator[Tweet]:
        rows = self._db.execute(
            "SELECT result FROM results WHERE arrival > (SELECT max(arrival) FROM results) - ? "
            "ORDER BY arrival",
            [count],
        )
        return (msgspec.json.decode(row, type=Tweet) for (row,) in rows)

    def count(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM results").fetchone()[0])

    def in_time_order(self) -> Iterator[list[Result]]:
        rows = self._db.execute("SELECT result FROM results ORDER BY time_s, arrival")
        while batch := rows.fetchmany(1024):
            yield [msgspec.json.decode(row, type=Result) for (row,) in batch]


def _lock(folder: Path) -> sqlite3.Connection:
    """An exclusive transaction on a file of its own. It ends with the process."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = sqlite3.connect(folder / "lock", timeout=0)
    try:
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError:
        raise MoodwireError(
            f"another moodwire is writing to {folder}; stop it, or give another --data-dir"
        ) from None
    return lock
