"""What the embedded runner writes and reads back. `Store` in ports.py has the promises."""

import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self

import msgspec

from moodwire.connectors.sqlite import database
from moodwire.connectors.sqlite.database import FILE_NAME, LISTED, as_json, insert, symbols
from moodwire.connectors.sqlite.mentions import Mention, add_mentions
from moodwire.records import ALL, InContext, Result, Shift, Tweet

_tweet = msgspec.json.Decoder(Tweet).decode
_result = msgspec.json.Decoder(Result).decode
_shift = msgspec.json.Decoder(Shift).decode
_SCRUB_DUE = "REPLACE INTO state VALUES ('scrub-due', x'')"
_NOT_STRAY = f"UPDATE deletions SET stray_since_s = NULL WHERE id IN {LISTED}"
MOST_STRAYS, STRAYS_KEPT_S = 1_000_000, 2 * 86_400


class SqliteStore:
    """One at a time for each folder. Views may be open beside it."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        try:
            self._lock = database.lock(folder)
            self._db = database.connect(folder)
            database.upgrade(self._db)
        except sqlite3.Error as error:
            raise database.failure(folder, error) from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self.close()
        if isinstance(error, sqlite3.Error):
            raise database.failure(self.path.parent, error) from error

    def close(self) -> None:
        self._db.close()
        self._lock.close()

    def known(self, ids: Sequence[str]) -> Mapping[str, Tweet]:
        rows = self._db.execute(
            f"SELECT id, record FROM tweets WHERE id IN {LISTED}", [as_json(ids)]
        )
        return {id: _tweet(record) for id, record in rows}

    def write(self, items: Sequence[InContext], results: Sequence[Result]) -> None:
        if not items:
            return
        labelled = {result.id: result for result in results}
        with self._db:
            self._db.execute(f"DELETE FROM tweets WHERE id IN {LISTED}", [as_json(list(labelled))])
            (last,) = self._db.execute("SELECT total(seq) FROM sqlite_sequence").fetchone()
            tweets: list[tuple[object, ...]] = []
            mentions: list[Mention] = []
            latest = {item.tweet.id: item for item in items}
            for arrival, (id, item) in enumerate(latest.items(), int(last) + 1):
                result = labelled.get(id)
                post = result or item.tweet
                time_s, is_result = post.time_s, int(result is not None)
                tweets.append((
                    arrival, id, time_s, item.received_s, post.edit_id, post.repost_of,
                    post.author_id, is_result, symbols(post.text), as_json(post),
                ))  # fmt: skip
                if result:
                    marks = result.label, int(result.muted), int(result.corrected)
                    mentions += [(name, time_s, arrival, *marks) for name in (ALL, *result.brands)]
            insert(self._db, "INSERT INTO tweets VALUES {} ON CONFLICT DO NOTHING", tweets)
            add_mentions(self._db, mentions)
            # Not by trigger: the text index would then write itself out after every row.
            self._db.execute(
                "INSERT INTO search (rowid, text, author, conversation, symbols) "
                "SELECT * FROM wordings WHERE arrival > ?",
                [last],
            )

    def deletions(self, tweets: Sequence[Tweet]) -> Mapping[str, float]:
        aliases = as_json([alias for tweet in tweets for alias in tweet.aliases])
        query = f"SELECT id, time_s FROM deletions WHERE id IN {LISTED}"
        if times := dict(self._db.execute(query, [aliases])):
            with self._db:
                self._db.execute(_NOT_STRAY, [as_json(list(times))])
        return times

    def delete(self, deletions: Sequence[Tweet]) -> list[Tweet]:
        times = dict(sorted((deletion.id, deletion.time_s) for deletion in deletions))
        query = " UNION ".join(
            f"SELECT record FROM tweets WHERE {column} IN {LISTED}"
            for column in ("id", "edit_id", "repost_of", "author_id")
        )
        with self._db:
            insert(
                self._db,
                "INSERT INTO deletions VALUES {} "
                "ON CONFLICT DO UPDATE SET time_s = max(time_s, excluded.time_s)",
                [(id, time_s, time.time()) for id, time_s in times.items()],
            )
            found = (_tweet(row) for (row,) in self._db.execute(query, [as_json(list(times))] * 4))
            gone = {tweet.id: tweet for tweet in found if tweet.is_deleted(times)}
            if gone:
                reached = [alias for tweet in gone.values() for alias in tweet.aliases]
                self._db.execute(_NOT_STRAY, [as_json(reached)])
                self._db.execute(_SCRUB_DUE)
                self._db.execute(f"DELETE FROM tweets WHERE id IN {LISTED}", [as_json(list(gone))])
                for (record,) in self._db.execute("SELECT record FROM shifts").fetchall():
                    shift = _shift(record)
                    if any(example.id in gone for example in shift.examples):
                        shift.examples = [e for e in shift.examples if e.id not in gone]
                        self._put_shift(shift)
        return list(gone.values())

    def forget_strays(self, now_s: float) -> None:
        """Drop deletions that have reached no tweet, once they are neither recent nor the latest.

        Bluesky sends the whole network's, nearly all for posts that we never kept.
        """
        with self._db:
            self._db.execute(
                "DELETE FROM deletions WHERE stray_since_s <= min(?, (SELECT stray_since_s "
                "FROM deletions WHERE stray_since_s NOT NULL ORDER BY 1 DESC LIMIT 1 OFFSET ?))",
                [now_s - STRAYS_KEPT_S, MOST_STRAYS],
            )

    def prune(self, before_s: float) -> None:
        old = (
            "SELECT arrival FROM mentions WHERE brand = 'all' AND time_s < ?1 UNION ALL "
            "SELECT arrival FROM tweets WHERE NOT is_result AND time_s < ?1"
        )
        with self._db:
            for statement in (
                f"DELETE FROM tweets WHERE arrival IN ({old})",
                "DELETE FROM shifts WHERE start_s < ?1",
                "DELETE FROM deletions WHERE time_s < ?1",
                "DELETE FROM tallies WHERE start_s + span_s <= ?1",
            ):
                if self._db.execute(statement, [before_s]).rowcount:
                    self._db.execute(_SCRUB_DUE)

    def scrub(self) -> None:
        """Wipe removed words from the text index and the log, where they would otherwise linger."""
        if self.state("scrub-due"):
            with self._db:
                self._db.execute("INSERT INTO search (search) VALUES ('optimize')")
                self._db.execute("DELETE FROM state WHERE key = 'scrub-due'")
            self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def latest(self, count: int) -> Iterator[Tweet]:
        query = "SELECT record FROM tweets WHERE arrival > ? ORDER BY arrival"
        return (_tweet(row) for (row,) in self._db.execute(query, [self.position() - count]))

    def since(self, position: int) -> Iterator[tuple[list[Result], list[float]]]:
        query = (
            "SELECT arrival, record, received_s FROM tweets WHERE arrival > ? AND is_result "
            "ORDER BY arrival LIMIT 1024"
        )
        while rows := self._db.execute(query, [position]).fetchall():
            position = rows[-1][0]
            yield [_result(row[1]) for row in rows], [row[2] for row in rows]

    def position(self) -> int:
        return int(self._db.execute("SELECT coalesce(max(arrival), 0) FROM tweets").fetchone()[0])

    def rewrite(self, results: Sequence[Result]) -> None:
        with self._db:
            rows = [(as_json(result), result.id) for result in results]
            self._db.executemany("UPDATE tweets SET record = ? WHERE id = ?", rows)

    def sample(
        self, brand: str, start_s: float, end_s: float, most: int, latest: bool
    ) -> list[Result]:
        rows = self._db.execute(
            "SELECT record FROM mentions m JOIN tweets USING (arrival) "
            "WHERE brand = ? AND m.time_s >= ? AND m.time_s < ? AND NOT muted "
            f"ORDER BY m.time_s {'DESC' if latest else 'ASC'} LIMIT ?",
            [brand, start_s, end_s, most],
        )
        return [_result(record) for (record,) in rows]

    def save_shift(self, shift: Shift) -> None:
        with self._db:
            self._put_shift(shift)

    def _put_shift(self, shift: Shift) -> None:
        times = shift.started_at.timestamp(), shift.ended_at and shift.ended_at.timestamp()
        row = shift.id, shift.brand, *times, as_json(shift)
        self._db.execute("REPLACE INTO shifts VALUES (?, ?, ?, ?, ?)", row)

    def load_shift(self, id: str) -> Shift | None:
        row = self._db.execute("SELECT record FROM shifts WHERE id = ?", [id]).fetchone()
        return _shift(row[0]) if row else None

    def drop_shifts(self, brand: str) -> None:
        with self._db:
            self._db.execute("DELETE FROM shifts WHERE brand = ?", [brand])

    def state(self, prefix: str) -> Mapping[str, bytes]:
        rows = self._db.execute("SELECT * FROM state WHERE instr(key, ?) = 1", [prefix])
        return {key.removeprefix(prefix): value for key, value in rows}

    def save_state(self, values: Mapping[str, bytes]) -> None:
        with self._db:
            self._db.executemany("REPLACE INTO state VALUES (?, ?)", values.items())
