"""Derives ids for rows that have none. They are stored, so they must never change.

An id is a digest of the row's author, time and text, so it survives sorting and overlapping files.
Where those say too little, as in an undated "Thanks", the id is the row's position: a digest of it
and of all the rows above it, as they are written. The other kind of id is stored as an alias.

One rule keeps a stored row known when the reader improves: a row is also looked up under the ids
that it had as written, and before each `revise`. A deleted row leaves nothing but such a digest, so
no migration could do this instead.
"""

import functools
import hashlib
import re
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec import structs

from moodwire.records import DERIVED, Deletion, Event, Post, Tweet

_COUNTED_IN_MEMORY = 200_000
_STOCK_PHRASE = re.compile(r"[^\s\d]+(?:\s+[^\s\d]+){0,2}")


class DerivedIds:
    """Gives ids to the rows of one file or pipe, in order, or to one Kafka record at a `place`."""

    def __init__(self, is_stream: bool = False, place: bytes = b"") -> None:
        self._is_stream, self._is_record, self._rows_above = is_stream, bool(place), place
        self._guessed_rows_above = self._new_rows_above = self._cells_above = b""
        self._copies: dict[bytes, int] = {}
        self._tried: list[bytes] | None = None  # the contents that a trial has counted

    @contextmanager
    def trial(self) -> Iterator[None]:
        """Give ids to rows that will be read again, and then forget that they were seen."""
        above = self._rows_above, self._guessed_rows_above, self._new_rows_above
        cells_above, self._tried = self._cells_above, []
        try:
            yield
        finally:
            for content in self._tried:
                self._count(content, -1)
            self._rows_above, self._guessed_rows_above, self._new_rows_above = above
            self._cells_above, self._tried = cells_above, None

    def give(self, tweet: Tweet, written: Tweet | None, drafts: Sequence[Tweet] = ()) -> None:
        """Set the ids that a row is known by. Call it for every row, since each has a position.

        `written` is the row before any guess or repair, or None if it cannot be read so.
        `drafts` are the row as it stood before each of its revisions, latest first.
        """
        position = self._advance(drafts[-1] if drafts else tweet, written)
        if written is tweet and tweet.id:
            return
        if written and written.author and written.created_at:
            position = _digest(b"", written.author, written)
        written_id = (written and written.id) or DERIVED + position.hex()
        earlier = [(self._id_of(draft, written_id), draft.text) for draft in drafts]
        earlier += [(written_id, written.text)] if written else []
        if any(draft.id for draft in drafts):  # The id that it had was shared with other rows.
            written_id = DERIVED + position.hex()
        self._settle(tweet, written_id, written is tweet, earlier)

    def give_anew(self, tweet: Tweet) -> None:
        """Set the ids of a row that the releases set aside. It moves no row that they stored."""
        above = self._rows_above + self._guessed_rows_above + self._new_rows_above
        self._new_rows_above = _digest(b"new" + above, tweet.author, tweet)
        self._settle(tweet, DERIVED + self._new_rows_above.hex(), False, ())

    def add_cells(self, post: Post, cells: object) -> None:
        """Add an id that no choice of columns changes, since more rows may change that choice."""
        if post.id.startswith(DERIVED) and not self._is_stream:
            self._cells_above = _digest(self._cells_above, None, Tweet("", ascii(cells)))
            id = DERIVED + self._cells_above.hex()
            post.other_ids += (id,) if post.alias else ()
            post.alias = post.alias or id

    def _settle(
        self, tweet: Tweet, written_id: str, is_as_written: bool, earlier: Sequence[tuple[str, str]]
    ) -> None:
        """Give the row an id if it lacks one, and note the `earlier` ids with their texts."""
        alias = None
        if not tweet.id and self._is_told_by_content(tweet):
            # Two rows may differ only in a guessed column, and then they must not share an alias.
            tweet.id, alias = self.by_content(tweet), written_id if is_as_written else None
            if tweet.url and not (tweet.author and tweet.created_at):
                # Without both of those, only its link tells a row from an equal one.
                earlier = [(tweet.id, tweet.text), *earlier]
                linked = structs.replace(tweet, text=f"{tweet.text}\n{tweet.url}")
                tweet.id, alias = self.by_content(linked), None
        elif not tweet.id:
            tweet.id, alias = written_id, None if self._is_stream else self.by_content(tweet)
        if isinstance(tweet, Post):
            tweet.alias = alias if alias not in (None, tweet.id) else tweet.alias
            for id, text in earlier:
                if id not in tweet.ids:
                    tweet.other_ids += (id,)
                is_asked = id == tweet.id or not id.startswith(DERIVED)
                if is_asked and text != tweet.text and text not in tweet.other_texts:
                    tweet.other_texts += (text,)

    def pass_over(self, deletion: Deletion) -> None:
        """Count a deletion among the rows above those that follow it."""
        blank = Tweet("", "", created_at=deletion.created_at)
        self._rows_above = _digest(self._rows_above, None, blank)

    def by_content(self, tweet: Tweet) -> str:
        """The id for a row's content. Copies that lack an author or a time are numbered apart."""
        content = _digest(b"", tweet.author, tweet)
        if not (tweet.author and tweet.created_at):
            if self._tried is not None:
                self._tried.append(content)
            content = _digest(b"copy %d\n" % self._count(content), tweet.author, tweet)
        return DERIVED + content.hex()

    def _advance(self, first_draft: Tweet, written: Tweet | None) -> bytes:
        """The row's position. One that only a guess can read does not move those that need none."""
        if written is None:
            above = self._guessed_rows_above or self._rows_above
            self._guessed_rows_above = _digest(above, first_draft.author, first_draft)
            return self._guessed_rows_above
        self._rows_above = _digest(self._rows_above, written.author, written)
        self._guessed_rows_above = b""
        return self._rows_above

    def _id_of(self, draft: Tweet, written_id: str) -> str:
        """The id that the row would have had, if the reader had stopped at this draft."""
        if draft.id or not self._is_told_by_content(draft):
            return draft.id or written_id
        return self.by_content(draft)

    def _is_told_by_content(self, tweet: Tweet) -> bool:
        """Whether its content identifies it. In an endless stream, an undated copy may be new."""
        if tweet.created_at:
            return bool(tweet.author) or not self._is_record
        return not (self._is_stream or _is_stock(tweet))

    def _count(self, content: bytes, step: int = 1) -> int:
        """Count this content, and return how often it came before."""
        if content in self._copies or len(self._copies) < _COUNTED_IN_MEMORY:
            self._copies[content] = count = self._copies.get(content, -1) + step
            return count
        query = "INSERT INTO copies VALUES (?, 0) ON CONFLICT DO UPDATE SET n = n + ? RETURNING n"
        return int(self._overflow.execute(query, [content, step]).fetchall()[0][0])

    @functools.cached_property
    def _overflow(self) -> sqlite3.Connection:
        """The counts that memory has no room for, in a temporary file that SQLite removes."""
        db = sqlite3.connect("", check_same_thread=False)
        db.execute("CREATE TABLE copies (content BLOB PRIMARY KEY, n INTEGER) WITHOUT ROWID")
        return db


class StockRows:
    """Makes the alias of a row like "Thanks" depend on all such rows in its file.

    The file is then recognised after it was sorted, while another file's "Thanks" stays apart.
    """

    def __init__(self) -> None:
        self._sums: Counter[str] = Counter()

    def add(self, file: str, event: Event) -> None:
        if isinstance(event, Post) and event.alias and _is_stock(event):
            self._sums[file] += int.from_bytes(_digest(b"", event.alias, event))

    def tie(self, file: str, tweet: Tweet) -> None:
        """Set the final alias. Call it only when the whole file has been added."""
        if isinstance(tweet, Post) and tweet.alias and _is_stock(tweet):
            tweet.alias = DERIVED + _digest(b"%x" % self._sums[file], tweet.alias, tweet).hex()


def hex_digest(content: str | bytes, size: int) -> str:
    """A digest of `size` bytes, for the ids and bookmarks that sources make for themselves."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    return hashlib.blake2b(data, digest_size=size).hexdigest()


def _is_stock(tweet: Tweet) -> bool:
    """Whether another file could well have another person's row with the same content."""
    return not tweet.created_at and bool(_STOCK_PHRASE.fullmatch(tweet.text))


def _digest(before: bytes, author: str | None, tweet: Tweet) -> bytes:
    time = tweet.created_at.isoformat() if tweet.created_at else ""
    content = "\n".join([author or "", time, tweet.text]).encode()
    return hashlib.blake2b(before + content, digest_size=12).digest()
