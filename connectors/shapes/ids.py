"""Ids for rows that have none. They are stored, so each must come out the same in every release."""

import functools
import hashlib
import sqlite3

from moodwire.records import Deletion, Post, Tweet

PREFIX = "mw-"
_COUNTED_IN_MEMORY = 200_000


class DerivedIds:
    """For the rows of one file, in order.

    An id rests on the author, the time and the text, so a file that is sorted again or overlaps
    another keeps its ids. Rows that agree in all three, and lack an author or a time, may be
    different people's, and are numbered.

    A stream cannot be read again, and its undated rows are told apart by what came before them.
    """

    def __init__(self, is_stream: bool = False, start: bytes = b"") -> None:
        self._is_stream, self._rows_so_far = is_stream, start
        self._copies: dict[bytes, int] = {}

    def give(self, tweet: Tweet, author: str | None) -> None:
        """Call it for every row. One that has an id keeps it.

        `author` is as release 0.1 read it, since the former id must be the one that it stored.
        """
        self._rows_so_far = by_place = _digest(self._rows_so_far, author, tweet)
        if tweet.id:
            return
        former = _digest(b"", author, tweet) if author and tweet.created_at else by_place
        former_id = PREFIX + former.hex()
        tweet.id = former_id if self._is_stream and not tweet.created_at else self.of(tweet)
        if isinstance(tweet, Post) and former_id != tweet.id:
            tweet.former_id = former_id

    def pass_over(self, deletion: Deletion) -> None:
        """A deletion is among what came before a row, too."""
        blank = Tweet("", "", created_at=deletion.created_at)
        self._rows_so_far = _digest(self._rows_so_far, None, blank)

    def of(self, tweet: Tweet) -> str:
        content = _digest(b"", tweet.author, tweet)
        if not (tweet.author and tweet.created_at):
            content = _digest(b"copy %d\n" % self._count(content), tweet.author, tweet)
        return PREFIX + content.hex()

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


def _digest(before: bytes, author: str | None, tweet: Tweet) -> bytes:
    time = tweet.created_at.isoformat() if tweet.created_at else ""
    content = "\n".join([author or "", time, tweet.text]).encode()
    return hashlib.blake2b(before + content, digest_size=12).digest()
