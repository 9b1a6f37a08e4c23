"""Ids for rows that have none. They are stored, so each must come out the same in every release.

An id rests on the row's author, time and text, so it survives sorting and overlapping files. Where
those say too little, as for an undated "Thanks", it rests on the rows above it too. A row has the
other kind as its alias, under which a store also knows it.
"""

import functools
import hashlib
import re
import sqlite3
from collections import Counter

from moodwire.records import Deletion, Event, Post, Tweet

PREFIX = "mw-"
_COUNTED_IN_MEMORY = 200_000
_STOCK_PHRASE = re.compile(r"[^\s\d]+(?:\s+[^\s\d]+){0,2}")


class DerivedIds:
    """For the rows of one file or pipe, in order, or for one Kafka record, which has a `place`."""

    def __init__(self, is_stream: bool = False, place: bytes = b"") -> None:
        self._is_stream, self._is_record, self._rows_so_far = is_stream, bool(place), place
        self._unread = b""
        self._copies: dict[bytes, int] = {}

    def give(self, tweet: Tweet, before: Tweet | None) -> None:
        """Call it for every row. One that has an id keeps it.

        `before` is the row as release 0.1 read it, so that what that stored is found. It is None
        for a row that 0.1 could not read, which is then no part of the rows above.
        """
        if before is None:
            self._unread = former = _digest(self._unread or self._rows_so_far, tweet.author, tweet)
        else:
            self._rows_so_far = former = _digest(self._rows_so_far, before.author, before)
            self._unread = b""
        if before is tweet and tweet.id:
            return
        if before and before.author and before.created_at:
            former = _digest(b"", before.author, before)
        former_id = (before and before.id) or PREFIX + former.hex()
        alias = None
        if not tweet.id:
            tweet.id = alias = former_id
            if self._is_told_by_content(tweet):
                tweet.id = self.by_content(tweet)
            elif not self._is_stream:
                alias = self.by_content(tweet)
        if not isinstance(tweet, Post):
            return
        # Rows that differ may have been alike to 0.1, so such an id is looked up but never stored.
        if alias == former_id and before is not tweet:
            alias = None
        if alias and alias != tweet.id:
            tweet.alias = alias
        if before and former_id not in tweet.ids:
            tweet.former_id = former_id
        if before and tweet.id == former_id and before.text != tweet.text:
            tweet.former_text = before.text

    def pass_over(self, deletion: Deletion) -> None:
        """A deletion is among the rows above, too."""
        blank = Tweet("", "", created_at=deletion.created_at)
        self._rows_so_far = _digest(self._rows_so_far, None, blank)

    def by_content(self, tweet: Tweet) -> str:
        """Equal rows that lack an author or a time may be different people's, and are numbered."""
        content = _digest(b"", tweet.author, tweet)
        if not (tweet.author and tweet.created_at):
            content = _digest(b"copy %d\n" % self._count(content), tweet.author, tweet)
        return PREFIX + content.hex()

    def _is_told_by_content(self, tweet: Tweet) -> bool:
        """A stream goes on for ever, so what comes again in it may well be new."""
        if tweet.created_at:
            return bool(tweet.author) or not self._is_record
        return not (self._is_stream or _is_stock(tweet))

    def _count(self, content: bytes) -> int:
        """How often it came before."""
        if content in self._copies or len(self._copies) < _COUNTED_IN_MEMORY:
            self._copies[content] = count = self._copies.get(content, -1) + 1
            return count
        query = "INSERT INTO copies VALUES (?, 0) ON CONFLICT DO UPDATE SET n = n + 1 RETURNING n"
        return int(self._overflow.execute(query, [content]).fetchall()[0][0])

    @functools.cached_property
    def _overflow(self) -> sqlite3.Connection:
        """The empty name is a private temporary file, which SQLite removes."""
        db = sqlite3.connect("", check_same_thread=False)
        db.execute("CREATE TABLE copies (content BLOB PRIMARY KEY, n INTEGER) WITHOUT ROWID")
        return db


class StockRows:
    """Ties the alias of a row like "Thanks" to all such rows of its file, in whatever order."""

    def __init__(self) -> None:
        self._sums: Counter[str] = Counter()

    def add(self, file: str, event: Event) -> None:
        if isinstance(event, Post) and event.alias and _is_stock(event):
            self._sums[file] += int.from_bytes(_digest(b"", event.alias, event))

    def tie(self, file: str, tweet: Tweet) -> None:
        """Once the whole file has been added."""
        if isinstance(tweet, Post) and tweet.alias and _is_stock(tweet):
            tweet.alias = PREFIX + _digest(b"%x" % self._sums[file], tweet.alias, tweet).hex()


def _is_stock(tweet: Tweet) -> bool:
    """Whether another file could well have another person's row with the same content."""
    return not tweet.created_at and bool(_STOCK_PHRASE.fullmatch(tweet.text))


def _digest(before: bytes, author: str | None, tweet: Tweet) -> bytes:
    time = tweet.created_at.isoformat() if tweet.created_at else ""
    content = "\n".join([author or "", time, tweet.text]).encode()
    return hashlib.blake2b(before + content, digest_size=12).digest()
