"""Puts rows in time order and reconciles them. Large inputs go to disk, so that any size fits."""

import itertools
import math
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import cast

import msgspec

from moodwire.connectors.columns.ids import StockRows
from moodwire.connectors.stores.sqlite import database
from moodwire.ledger import Ledger
from moodwire.records import DERIVED, Event, Parent, Post, Tweet
from moodwire.streams.pipeline.reconcile import (
    Deletions,
    Outcome,
    account_for,
    edited_reposts,
    reconcile,
)


class Row(msgspec.Struct, array_like=True, gc=False):
    event: Event
    file: str
    line: int
    label: str | None = None  # as it is written in a labelled file
    split: str | None = None
    others: dict[str, str] | None = None  # the input's other columns, if they are wanted

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"


class TweetRow(Row, array_like=True, gc=False):
    event: Post | Parent


_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(TweetRow).decode
_decode_all = msgspec.json.Decoder(list[TweetRow]).decode
_TABLES = """
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -8000;
CREATE TABLE rows (arrival INTEGER PRIMARY KEY, id TEXT, time REAL, number TEXT, row BLOB);
CREATE INDEX by_id ON rows (id);
CREATE TABLE deletions (kind TEXT, id TEXT, time_s REAL, row BLOB);
CREATE INDEX deleted ON deletions (kind, id);
"""
_EMPTY = "DROP TABLE sorted; DELETE FROM rows; DELETE FROM deletions"
_DRAINED_AT_ONCE = 512
_MOST_HELD_BYTES = 96 * 2**20
_ROW_BYTES, _CELL_BYTES = 550, 120  # in memory, without their text
_INSERT = "INSERT INTO rows (id, time, number, row) VALUES {}"
_COUNT = "SELECT count(DISTINCT id) FROM rows"
_ANY_ACCOUNT = "SELECT 1 FROM deletions WHERE kind = 'account' LIMIT 1"
_SORT = "CREATE TABLE sorted AS SELECT arrival FROM rows ORDER BY time, number, arrival"
# This fetches many rows as one value, because each fetch gives up the interpreter's lock.
_SOME = """
SELECT CAST('[' || group_concat(row) || ']' AS BLOB) FROM (
    SELECT row FROM sorted JOIN rows USING (arrival)
    WHERE sorted.rowid > ? ORDER BY sorted.rowid LIMIT ?
)
"""
_VERSIONS = """
SELECT id, arrival, row FROM rows
WHERE id IN (SELECT id FROM rows GROUP BY id HAVING count(*) > 1) ORDER BY id, arrival
"""


@contextmanager
def scratch_space() -> Iterator[None]:
    """Explain an error with temporary files, since they have no name that it could give."""
    try:
        yield
    except (sqlite3.OperationalError, OSError) as error:
        raise OSError(
            f"cannot write temporary files to sort the input ({error}); "
            "make room, or set TMPDIR to a folder with room for twice the input"
        ) from error


class Sorter:
    """Sorts rows by time, numeric id and arrival. An undated row stays after the one before it."""

    def __init__(
        self, ledger: Ledger, on_dropped: Callable[[TweetRow, Outcome], None] = lambda *_: None
    ) -> None:
        self._ledger, self._on_dropped = ledger, on_dropped
        # The empty name is a private temporary file, which SQLite removes.
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript(_TABLES)
        self._file, self._place = "", (0.0, "")
        self._unsaved: list[Row] = []
        self._deletions, self._has_edits, self._stock = 0, False, StockRows()
        self._is_settled, self._room = True, _MOST_HELD_BYTES

    @property
    def count(self) -> int:
        """How many deletions and different tweets it holds."""
        if self._needs_only_sorting():
            return len(self._unsaved)
        self._save()
        return self._deletions + int(self._db.execute(_COUNT).fetchone()[0])

    def add(self, row: Row) -> None:
        self._unsaved.append(row)
        self._is_settled = False
        self._room -= _ROW_BYTES + len(getattr(row.event, "text", ""))
        if row.others:
            self._room -= _CELL_BYTES * len(row.others) + sum(map(len, row.others.values()))
        if self._room < 0 and len(self._unsaved) >= database.ROWS_AT_ONCE:
            self._save()

    def drain(self) -> Iterator[Row]:
        """Yield the deletions, and then what `tweets` yields."""
        if not self._needs_only_sorting():
            self._settle()
        with scratch_space():
            for (saved,) in self._db.execute("SELECT row FROM deletions ORDER BY rowid"):
                yield msgspec.json.decode(saved, type=Row)
        yield from self.tweets()

    def tweets(self) -> Iterator[TweetRow]:
        """The last version of each tweet that is not deleted. The sorter is empty afterwards."""
        rows = self._from_memory() if self._needs_only_sorting() else self._from_disk()
        yield from self._once_each(rows)
        self._deletions, self._stock, self._room = 0, StockRows(), _MOST_HELD_BYTES

    def _once_each(self, rows: Iterator[TweetRow]) -> Iterator[TweetRow]:
        """Two servers give a post different ids, but the same alias and the same second."""
        second, seen = 0, dict[str, Tweet]()
        for row in rows:
            if (alias := getattr(row.event, "alias", None)) and not alias.startswith(DERIVED):
                if int(row.event.time_s) != second:
                    second, seen = int(row.event.time_s), {}
                if (earlier := seen.setdefault(alias, row.event)) is not row.event:
                    self._drop(row, Outcome("repeated", earlier))
                    continue
            yield row

    def _needs_only_sorting(self) -> bool:
        """Whether all rows are still in memory, and none repeats, edits or deletes another."""
        events = (row.event for row in self._unsaved)
        ids = {e.id for e in events if isinstance(e, Tweet) and not (e.edits or e.edited_at)}
        return self._room >= 0 and len(ids) == len(self._unsaved)

    def _from_memory(self) -> Iterator[TweetRow]:
        rows, self._unsaved = cast(list[TweetRow], self._unsaved), []
        rows.sort(key=self._placed)
        rows.reverse()
        while rows:  # Each row is let go as it leaves.
            row = rows.pop()
            self._stock.tie(row.file, row.event)
            yield row

    def _from_disk(self) -> Iterator[TweetRow]:
        self._settle()
        count = self.count
        with scratch_space():
            self._db.execute(_SORT)
            for start in range(0, count - self._deletions, _DRAINED_AT_ONCE):
                (saved,) = self._db.execute(_SOME, [start, _DRAINED_AT_ONCE]).fetchone()
                rows = _decode_all(saved)
                for row in rows:
                    self._stock.tie(row.file, row.event)
                if self._has_edits:
                    self._edit_reposts(rows)
                yield from self._reconciled(rows) if self._deletions else rows
            self._db.executescript(_EMPTY)

    def _settle(self) -> None:
        """Join each tweet's versions, and add the deletions that the others imply."""
        if self._is_settled:
            return
        self._save()
        with scratch_space():
            self._join_versions()
            may_imply = self._has_edits or self._db.execute(_ANY_ACCOUNT).fetchall()
            found = self._db.execute(f"SELECT row FROM rows LIMIT {-1 if may_imply else 0}")
            while self._deletions and (saved := found.fetchmany(_DRAINED_AT_ONCE)):
                tweets = [_decode(row).event for (row,) in saved]
                implied = Deletions(database.remembered(self._db, tweets)).implied(tweets)
                self._unsaved += [Row(deletion, self._file, 0) for deletion in implied]
            found.close()
        self._save()
        self._is_settled = True

    def _drop(self, row: TweetRow, outcome: Outcome) -> None:
        self._on_dropped(row, outcome)
        account_for(row.event, outcome, self._ledger, row.place)

    def _placed(self, row: TweetRow) -> tuple[float, str]:
        """The row's place in the order. Call it once for each, in the order of their arrival."""
        tweet = row.event
        if tweet.created_at:
            self._place = tweet.time_s, tweet.id.zfill(24) if tweet.id.isdigit() else ""
        elif row.file != self._file:
            self._place = -math.inf, ""
        self._file = row.file
        self._stock.add(row.file, tweet)
        return self._place

    def _save(self) -> None:
        rows, self._unsaved, self._room = self._unsaved, [], -1
        for start in range(0, len(rows), database.ROWS_AT_ONCE):
            tweets, deletions = [], []
            for row in rows[start : start + database.ROWS_AT_ONCE]:
                if isinstance(event := row.event, Tweet):
                    self._has_edits |= bool(event.edits or event.edited_at)
                    tweets.append((event.id, *self._placed(cast(TweetRow, row)), _encode(row)))
                else:
                    time_s = event.created_at and event.created_at.timestamp()
                    deletions.append((event.kind, event.id, time_s, _encode(row)))
            self._deletions += len(deletions)
            with scratch_space():
                database.insert(self._db, "INSERT INTO deletions VALUES {}", deletions)
                database.insert(self._db, _INSERT, tweets)

    def _join_versions(self) -> None:
        """Reduce the rows that share an id to their last version, whatever order they came in."""
        for id, group in itertools.groupby(self._db.execute(_VERSIONS), lambda found: found[0]):
            _, arrivals, saved = zip(*group, strict=True)
            rows = sorted(map(_decode, saved), key=lambda row: row.event.version)
            *outdated, last = self._reconciled(rows, with_deletions=False)
            for row in outdated:
                self._drop(row, Outcome("repeated"))
            self._db.execute("DELETE FROM rows WHERE id = ? AND arrival > ?", (id, arrivals[0]))
            if rows[-1].event.version or outdated:
                time_s = last.event.created_at and last.event.time_s
                update = "UPDATE rows SET row = ?, time = coalesce(?, time) WHERE id = ?"
                self._db.execute(update, (_encode(last), time_s, id))

    def _reconciled(self, rows: list[TweetRow], with_deletions: bool = True) -> list[TweetRow]:
        tweets = [row.event for row in rows]
        deletions = Deletions(database.remembered(self._db, tweets) if with_deletions else ())
        kept = []
        for row, outcome in zip(rows, reconcile(tweets, {}, deletions), strict=True):
            if outcome.is_kept:
                kept.append(row)
            else:
                self._drop(row, outcome)
        return kept

    def _edit_reposts(self, rows: list[TweetRow]) -> None:
        reposts = {row.event.id: row for row in rows if row.event.repost_of}
        ids = database.as_json([row.event.repost_of for row in reposts.values()])
        found = self._db.execute(f"SELECT row FROM rows WHERE id IN {database.LISTED}", [ids])
        originals = [_decode(saved).event for (saved,) in found]
        for post in edited_reposts((row.event for row in reposts.values()), originals):
            if isinstance(reposts[post.id].event, Post):
                reposts[post.id].event = post
