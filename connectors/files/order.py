"""Puts rows in time order and drops repeats, on disk, so that a file of any size fits."""

import itertools
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from moodwire.connectors.sqlite.database import LISTED, ROWS_AT_ONCE, as_json, insert
from moodwire.ledger import Ledger
from moodwire.records import Tweet


class Row(msgspec.Struct, array_like=True, gc=False):
    tweet: Tweet
    file: str
    line: int
    label: str | None = None  # as it is written in a labelled file
    split: str | None = None

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"


_decode, _decode_all = msgspec.json.Decoder(Row).decode, msgspec.json.Decoder(list[Row]).decode
_TABLES = """
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -32000;
CREATE TABLE rows (arrival INTEGER PRIMARY KEY, id TEXT UNIQUE, time REAL, number TEXT, row TEXT);
CREATE TABLE deletions (id TEXT, time REAL, row TEXT);
CREATE INDEX deleted ON deletions (id);
"""
_DRAINED_AT_ONCE = 512
_SORT = "CREATE TABLE sorted AS SELECT arrival FROM rows ORDER BY time, number, arrival"
# Many rows as one value, since each row that is fetched gives up the interpreter's lock.
_SOME = """
SELECT '[' || group_concat(row) || ']' FROM (
    SELECT row FROM sorted JOIN rows USING (arrival)
    WHERE sorted.rowid > ? ORDER BY sorted.rowid LIMIT ?
)
"""


@contextmanager
def scratch_space() -> Iterator[None]:
    """Around the use of temporary files, which have no name for an error to give."""
    try:
        yield
    except (sqlite3.OperationalError, OSError) as error:
        raise OSError(
            f"cannot write temporary files to sort the input ({error}); "
            "make room, or set TMPDIR to a folder with room for twice the input"
        ) from error


class Sorter:
    """Orders by time, then numeric id, then arrival. An undated row follows the row before."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        # The empty name is a private temporary file, which SQLite removes.
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript(_TABLES)
        self._file, self._time_s, self._number = "", 0.0, ""
        self._unsaved: list[Row] = []
        self._arrivals = self._tweets = self._deletions = 0

    @property
    def count(self) -> int:
        self._save()
        return self._tweets + self._deletions

    def add(self, row: Row) -> None:
        self._unsaved.append(row)
        if len(self._unsaved) == ROWS_AT_ONCE:
            self._save()

    def _save(self) -> None:
        rows, self._unsaved = self._unsaved, []
        tweets, deletions, first = [], [], self._arrivals
        for arrival, row in enumerate(rows, first):
            tweet = row.tweet
            if tweet.action == "delete":
                deletions.append((tweet.id, tweet.time_s or time.time(), as_json(row)))
                continue
            if tweet.created_at:
                self._time_s = tweet.created_at.timestamp()
                self._number = tweet.id.zfill(24) if tweet.id.isdigit() else ""
            elif row.file != self._file:
                self._time_s, self._number = float("-inf"), ""
            self._file = row.file
            tweets.append((arrival, tweet.id, self._time_s, self._number, as_json(row)))
        self._arrivals += len(rows)
        with scratch_space():
            self._deletions += insert(self._db, "INSERT INTO deletions VALUES {}", deletions)
            new = insert(self._db, "INSERT OR IGNORE INTO rows VALUES {}", tweets)
            self._tweets += new
            if new < len(tweets):
                saved = set(
                    self._db.execute("SELECT arrival FROM rows WHERE arrival >= ?", [first])
                )
                for arrival, *_ in tweets:
                    if (arrival,) not in saved:
                        self._came_again(rows[arrival - first])

    def _came_again(self, row: Row) -> None:
        id = row.tweet.id
        kept = _decode(self._db.execute("SELECT row FROM rows WHERE id = ?", [id]).fetchone()[0])
        if row.tweet.replaces(kept.tweet):
            self._db.execute("UPDATE rows SET row = ? WHERE id = ?", (as_json(row), id))
            kept, row = row, kept
        self._ledger.seen_again(row.tweet, kept.tweet, row.place)

    def drain(self) -> Iterator[Row]:
        """The deletions, then the rows that they do not reach. The sorter is empty afterwards."""
        if not self.count:
            return
        with scratch_space():
            for (saved,) in self._db.execute("SELECT row FROM deletions ORDER BY rowid"):
                yield _decode(saved)
            self._db.execute(_SORT)
            for start in range(0, self._tweets, _DRAINED_AT_ONCE):
                (saved,) = self._db.execute(_SOME, [start, _DRAINED_AT_ONCE]).fetchone()
                for row in _decode_all(saved):
                    if self._deletions and self._is_deleted(row.tweet):
                        self._ledger.counts["deleted"] += row.tweet.action == "label"
                    else:
                        yield row
            self._db.executescript("DROP TABLE sorted; DELETE FROM rows; DELETE FROM deletions")
        self._tweets = self._deletions = 0

    def _is_deleted(self, tweet: Tweet) -> bool:
        query = f"SELECT id, max(time) FROM deletions WHERE id IN {LISTED} GROUP BY id"
        return tweet.is_deleted(dict(self._db.execute(query, [as_json(tweet.aliases)])))

    def tweets(self) -> Iterator[Row]:
        """`drain`, for a command with no store for the deletions to reach."""
        self._save()
        self._ledger.counts["deletions"] += self._deletions
        return itertools.islice(self.drain(), self._deletions, None)
