"""What the embedded runner writes and reads back. The port `EmbeddedStore` has the promises."""

import sqlite3
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from msgspec import structs

from moodwire.clock import CLOCK
from moodwire.connectors.stores.sqlite import database, mentions, text_index, upkeep
from moodwire.connectors.stores.sqlite.database import (
    LISTED,
    NULL,
    TWEET,
    as_json,
    insert,
    results_in,
    spellings,
    tweet_in,
    tweets_in,
)
from moodwire.connectors.stores.sqlite.migrations import upgrade
from moodwire.ports import BeforeRemoval, Stored
from moodwire.records import Deletion, InContext, Post, Result, Shift, Tweet, account_name
from moodwire.streams.pipeline.reconcile import Deletions

_BACKLOG = 500  # So many tweets in one batch show that more are waiting.
_COLUMNS = {
    "post": ("id", "edit_id", "repost_of", "alias"),
    "account": ("author_id", "original_author_id"),
}


@dataclass
class SqliteTallies:
    db: sqlite3.Connection

    def load(self, brand: str, first: int, end: int) -> Mapping[int, bytes]:
        query = (
            "SELECT hour, CAST(value AS BLOB) FROM hours WHERE key = ? AND hour >= ? AND hour < ?"
        )
        return dict(self.db.execute(query, [brand, first, end]))

    def save(self, brand: str, hours: Mapping[int, bytes | None]) -> None:
        kept = [(brand, hour, value) for hour, value in hours.items() if value]
        gone = [(brand, hour) for hour, value in hours.items() if not value]
        with self.db:
            insert(self.db, "REPLACE INTO hours VALUES {}", kept)
            self.db.executemany("DELETE FROM hours WHERE key = ? AND hour = ?", gone)

    def prune(self, before: int) -> None:
        with self.db:
            self.db.execute("DELETE FROM hours WHERE hour < ?", [before])


@dataclass
class SqliteKeyValues:
    """Each call has a connection of its own, so it needs neither the writer's lock nor thread."""

    folder: Path

    def get(self, keys: Sequence[str]) -> Mapping[str, bytes]:
        query = (
            f"SELECT key, CAST(value AS BLOB) FROM shared WHERE key IN {LISTED} "
            "AND (expires_s IS NULL OR expires_s > ?)"
        )
        with database.opened(self.folder) as db:
            return dict(db.execute(query, [as_json(keys), CLOCK.now_s()]))

    def put(self, key: str, value: bytes, expires_s: float | None = None) -> None:
        with database.opened(self.folder) as db, db:
            db.execute("REPLACE INTO shared VALUES (?, ?, ?)", [key, value, expires_s])

    def claim(self, key: str, owner: str, expires_s: float | None = None) -> bool:
        name = owner.encode()
        with database.opened(self.folder) as db, db:
            db.execute("DELETE FROM shared WHERE key = ? AND expires_s <= ?", [key, CLOCK.now_s()])
            db.execute("INSERT OR IGNORE INTO shared VALUES (?, ?, ?)", [key, name, expires_s])
            query = "SELECT 1 FROM shared WHERE key = ? AND value = ?"
            return bool(db.execute(query, [key, name]).fetchall())


class SqliteStore:
    """A folder has one such writer at a time. Queries and the catalogue may be open beside it."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, database.lock(folder)
        try:
            self._db = database.connect(folder)
            (upgrade if database.format_of(self._db) else database.create)(self._db)
            self.tallies, self.shared = SqliteTallies(self._db), SqliteKeyValues(folder)
        except sqlite3.Error as error:
            raise database.failure(folder, error) from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self.close()
        if isinstance(error, sqlite3.Error):
            raise database.failure(self._folder, error) from error

    def close(self) -> None:
        self._db.close()
        self._lock.release()

    def known(self, tweets: Sequence[Tweet]) -> dict[str, Stored]:
        ids = [id for tweet in tweets for id in tweet.ids]
        return dict(self._with("alias", ids)) | dict(self._with("id", ids))

    def reposts(self, ids: Sequence[str]) -> list[Result]:
        return [tweet for _, tweet in self._with("repost_of", ids) if isinstance(tweet, Result)]

    def _with(
        self, column: str, values: Collection[str], before_removal: BeforeRemoval | None = None
    ) -> Iterator[tuple[str, Stored]]:
        """A damaged tweet is removed here, as the caller is about to delete it or store it anew."""
        query = f"SELECT {column}, {TWEET} FROM tweets WHERE {column} IN {LISTED}"
        for value, id, is_result, record in self._db.execute(query, [as_json(values)]).fetchall():
            if tweet := tweet_in(id, is_result, record):
                yield value, tweet
                continue
            if before_removal:
                before_removal(self._remains_of(id))
            with nullcontext() if self._db.in_transaction else self._db:
                upkeep.blank(self._db, [id])
                self._remove({id})

    def _remains_of(self, id: str) -> list[Result]:
        """For each mention of a damaged tweet, a result that has just its time and its brand."""
        query = "SELECT brand, m.time_s FROM mentions m JOIN tweets USING (arrival) WHERE id = ?"
        blank = Result.unscored(InContext(Post(id, "")))
        return [
            structs.replace(blank, brands=[brand], created_at=datetime.fromtimestamp(time_s, UTC))
            for brand, time_s in self._db.execute(query, [id])
        ]

    def write(self, items: Sequence[InContext], results: Sequence[Result]) -> None:
        with self._db:
            if items:
                self._add({item.tweet.id: item for item in items}, {r.id: r for r in results})
            if len(items) < _BACKLOG:
                text_index.index_some(self._db)

    def _add(self, latest: Mapping[str, InContext], labelled: Mapping[str, Result]) -> None:
        if edited := [id for id, i in latest.items() if i.tweet.edits or i.tweet.edited_at]:
            self._replace([labelled.get(id) or latest[id].tweet for id in edited])
        self._db.execute(f"DELETE FROM tweets WHERE id IN {LISTED}", [as_json(list(labelled))])
        query = "SELECT total(seq) FROM sqlite_sequence WHERE name = 'tweets'"
        last = int(self._db.execute(query).fetchone()[0])
        tweets, mentioned = [], []
        for arrival, (id, item) in enumerate(latest.items(), last + 1):
            result = labelled.get(id)
            tweet = result or item.tweet
            alias = item.tweet.alias if isinstance(item.tweet, Post) else None
            account = tweet.author_id and account_name(tweet.author_id)
            original = tweet.original_author_id and account_name(tweet.original_author_id)
            time_s = tweet.time_s
            tweets.append((
                arrival, id, time_s, item.received_s, tweet.edit_id or NULL,
                tweet.repost_of or NULL, account or NULL, 1 if result else 0, spellings(tweet.text),
                as_json(tweet), alias or NULL, tweet.reply_to_id or NULL, original or NULL,
            ))  # fmt: skip
            if result:
                mentioned.append((arrival, time_s, result))
        insert(self._db, "INSERT INTO tweets VALUES {} ON CONFLICT DO NOTHING", tweets)
        mentions.add_mentions(self._db, mentioned)
        text_index.note_unindexed(self._db, last)

    def _replace(self, edits: Sequence[Tweet]) -> None:
        """Remove the earlier versions. Each edit takes over what people did to its post."""
        self._db.execute("BEGIN IMMEDIATE")  # so that no correction comes in between
        known = self.known(edits)
        for edit in edits:
            if isinstance(edit, Result) and isinstance(earlier := known.get(edit.id), Result):
                edit.succeed(earlier)
        self._remove({e.id for e in edits if e.id in known and known[e.id].version < e.version})

    def deletions(self, tweets: Sequence[Tweet]) -> list[Deletion]:
        with self._db:
            return self._matched(tweets)

    def delete(self, deletions: Sequence[Deletion], before_removal: BeforeRemoval) -> list[Stored]:
        now_s, gone = CLOCK.now_s(), self._reached_by(deletions, before_removal)
        implied = Deletions(deletions).implied(gone.values())
        gone |= self._reached_by(implied, before_removal) if implied else {}
        if results := [tweet for tweet in gone.values() if isinstance(tweet, Result)]:
            before_removal(results)
        with self._db:
            insert(
                self._db,
                "INSERT INTO deletions VALUES {} "
                "ON CONFLICT DO UPDATE SET time_s = max(time_s, excluded.time_s)",
                [
                    (d.kind, d.id, d.created_at.timestamp() if d.created_at else now_s, now_s)
                    for d in (*deletions, *implied)
                ],
            )
            if gone:
                self._matched(list(gone.values()))
                self._db.execute(
                    "INSERT OR IGNORE INTO deletions SELECT 'post', alias, ?, NULL FROM tweets "
                    f"WHERE alias NOT NULL AND id IN {LISTED}",
                    [now_s, as_json(list(gone))],
                )
                upkeep.note_undated(self._db, list(gone))  # to outlast the deletion's pruning
                self._remove(set(gone))
        return list(gone.values())

    def _reached_by(
        self, deletions: Sequence[Deletion], before_removal: BeforeRemoval
    ) -> dict[str, Stored]:
        reaching = Deletions(deletions)
        named = {"post": reaching.posts, "account": set(map(account_name, reaching.accounts))}
        return {
            tweet.id: tweet
            for kind, columns in _COLUMNS.items()
            for column in columns
            for _, tweet in self._with(column, named[kind], before_removal)
            if column == "alias" or reaching.reach(tweet)
        }

    def _matched(self, tweets: Sequence[Tweet]) -> list[Deletion]:
        """The remembered deletions that name these tweets, which `tidy` must keep from now on."""
        query = "UPDATE deletions SET unmatched_since_s = NULL WHERE kind = ? AND id = ?"
        if found := database.remembered(self._db, tweets):
            self._db.executemany(query, [(deletion.kind, deletion.id) for deletion in found])
        return found

    def _remove(self, ids: set[str]) -> None:
        """`tidy` then wipes their words from the text index."""
        if not ids:
            return
        self._db.execute(database.SCRUB_DUE)
        self._db.execute(f"DELETE FROM tweets WHERE id IN {LISTED}", [as_json(ids)])

    def prune(self, before_s: float) -> None:
        upkeep.prune(self._db, before_s)

    def turn_away(self, items: Sequence[InContext]) -> None:
        undated = (i.tweet for i in items if abs(i.tweet.time_s - i.received_s) < upkeep.STAMPED_S)
        rows = [("pruned", id, tweet.time_s, None) for tweet in undated for id in tweet.ids]
        with self._db:
            insert(self._db, "INSERT OR IGNORE INTO deletions VALUES {}", rows)

    def pruned(self, ids: Sequence[str]) -> set[str]:
        query = f"SELECT id FROM deletions WHERE kind = 'pruned' AND id IN {LISTED}"
        return {id for (id,) in self._db.execute(query, [as_json(ids)])}

    def tidy(self, now_s: float) -> bool:
        return upkeep.tidy(self._db, now_s)

    def latest(self, count: int) -> Iterator[Stored]:
        query = f"SELECT {TWEET} FROM tweets WHERE arrival > ? ORDER BY arrival"
        return tweets_in(self._db.execute(query, [self.position() - count]))

    def since(self, position: int) -> Iterator[tuple[list[Result], list[float]]]:
        for rows in database.results_after(self._db, position):
            yield [result for *_, result in rows], [received_s for _, received_s, _ in rows]

    def position(self) -> int:
        return int(self._db.execute("SELECT coalesce(max(arrival), 0) FROM tweets").fetchone()[0])

    def sample(
        self, brand: str, start_s: float, end_s: float, most: int, latest: bool
    ) -> list[Result]:
        rows = self._db.execute(
            f"SELECT {TWEET} FROM mentions m JOIN tweets USING (arrival) "
            "WHERE brand = ? AND topic = '' AND m.time_s >= ? AND m.time_s < ? AND NOT excluded "
            f"ORDER BY m.time_s {'DESC' if latest else 'ASC'} LIMIT ?",
            [brand, start_s, end_s, most],
        )
        return [result.seen_by(brand) for result in results_in(rows)]

    def save_shift(self, shift: Shift) -> None:
        times = shift.started_at.timestamp(), shift.ended_at and shift.ended_at.timestamp()
        row = shift.id, shift.brand, *times, as_json(shift)
        with self._db:
            self._db.execute("REPLACE INTO shifts VALUES (?, ?, ?, ?, ?)", row)

    def drop_shifts(self, ids: Sequence[str]) -> None:
        with self._db:
            self._db.execute(f"DELETE FROM shifts WHERE id IN {LISTED}", [as_json(ids)])

    def state(self, prefix: str) -> Mapping[str, bytes]:
        query = "SELECT key, CAST(value AS BLOB) FROM state WHERE instr(key, ?) = 1"
        return {key.removeprefix(prefix): value for key, value in self._db.execute(query, [prefix])}

    def save_state(self, values: Mapping[str, bytes]) -> None:
        with self._db:
            self._db.executemany("REPLACE INTO state VALUES (?, ?)", values.items())
