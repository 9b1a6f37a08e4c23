"""Puts rows in time order and drops repeats, on disk, so that a file of any size fits."""

import sqlite3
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
        self.count = 0

    def add(self, row: Row) -> None:
        tweet = row.tweet
        if tweet.created_at:
            number = tweet.id.zfill(24) if tweet.id.isdigit() else ""
            self._rank = tweet.created_at.timestamp(), number
        elif row.file != self._file:
            self._rank = float("-inf"), ""
        self._file = row.file
        values = tweet.id, *self._rank, msgspec.msgpack.encode(row)
        if self._db.execute("INSERT OR IGNORE INTO rows VALUES (?, ?, ?, ?)", values).rowcount:
            self.count += 1
        else:
            (first,) = self._db.execute("SELECT row FROM rows WHERE id = ?", [tweet.id]).fetchone()
            self._ledger.seen_again(tweet, _decode(first).tweet.text, row.place)

    def drain(self) -> Iterator[Row]:
        """The rows added so far. The sorter is empty afterwards."""
        if self.count:
            for (row,) in self._db.execute("SELECT row FROM rows ORDER BY time, number, rowid"):
                yield _decode(row)
            self._db.execute("DELETE FROM rows")
            self.count = 0
