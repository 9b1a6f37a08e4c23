"""Puts rows in time order and drops repeats, on disk, so that a file of any size fits."""

import sqlite3
import time
from collections.abc import Iterator

import msgspec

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


_decode = msgspec.msgpack.Decoder(Row).decode


class Sorter:
    """Orders by time, then numeric id, then arrival. An undated row follows the row before."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        # The empty name is a private temporary file, which SQLite removes.
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.execute("PRAGMA journal_mode = OFF")
        self._db.execute("PRAGMA cache_size = -32000")
        self._db.execute("CREATE TABLE rows (id TEXT UNIQUE, time REAL, number TEXT, row BLOB)")
        self._file, self._rank = "", (0.0, "")
        self._deletions: list[Row] = []
        self.count = 0

    def add(self, row: Row) -> None:
        tweet = row.tweet
        if tweet.action == "delete":
            self._deletions.append(row)
            self.count += 1
            return
        if tweet.created_at:
            self._rank = tweet.time_s, tweet.id.zfill(24) if tweet.id.isdigit() else ""
        elif row.file != self._file:
            self._rank = float("-inf"), ""
        self._file = row.file
        values = tweet.id, *self._rank, msgspec.msgpack.encode(row)
        if self._db.execute("INSERT OR IGNORE INTO rows VALUES (?, ?, ?, ?)", values).rowcount:
            self.count += 1
            return
        (saved,) = self._db.execute("SELECT row FROM rows WHERE id = ?", [tweet.id]).fetchone()
        kept = _decode(saved)
        if tweet.replaces(kept.tweet):
            self._db.execute("UPDATE rows SET row = ? WHERE id = ?", (values[-1], tweet.id))
            kept, row = row, kept
        self._ledger.seen_again(row.tweet, kept.tweet, row.place)

    def drain(self) -> Iterator[Row]:
        """The deletions, then the rows that they do not reach. The sorter is empty afterwards."""
        if not self.count:
            return
        yield from self._deletions
        deleted = {row.tweet.id: row.tweet.time_s or time.time() for row in self._deletions}
        for (saved,) in self._db.execute("SELECT row FROM rows ORDER BY time, number, rowid"):
            row = _decode(saved)
            if deleted and row.tweet.is_deleted(deleted):
                self._ledger.counts["deleted"] += row.tweet.action == "label"
            else:
                yield row
        self._db.execute("DELETE FROM rows")
        self._deletions, self.count = [], 0

    def tweets(self) -> Iterator[Row]:
        """`drain`, for a command with no store for the deletions to reach."""
        self._ledger.counts["deletions"] += len(self._deletions)
        return (row for row in self.drain() if row.tweet.action != "delete")
