"""Mends a post that was read while its row was only half written, also in a later run.

Nothing tells a table's last row without a line break from one whose writer pauses. So such a row
is emitted provisionally, and is noted. If it has changed when it is next read, it follows as an
edit, or else the post under its old id is deleted.
"""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from moodwire.connectors.columns.ids import hex_digest
from moodwire.connectors.files.formats import Header
from moodwire.connectors.files.order import Row
from moodwire.connectors.files.reader import is_pipe, is_saved_whole, shown
from moodwire.connectors.files.tables import Ending
from moodwire.ports import Emit
from moodwire.records import DERIVED, Bookmark, DeletePost, Post

TAIL_BYTES = 4096

Mark = tuple[int, str]  # an offset in a file, and a digest of the bytes just before it


def digest(data: bytes) -> str:
    return hex_digest(data, 8)


def tail_at(descriptor: int, offset: int) -> bytes:
    size = min(offset, TAIL_BYTES)
    return os.pread(descriptor, size, offset - size)


def has_mark(descriptor: int, mark: Mark | None) -> bool:
    return mark is not None and digest(tail_at(descriptor, mark[0])) == mark[1]


class Provisional(Struct, omit_defaults=True):
    """The posts that were emitted before their rows had an end."""

    posts: dict[int, tuple[str, str, int]] = {}  # each one's id, digest and edits, by its line
    aliases: dict[int, str] = {}  # A row that has only been read by other columns keeps its alias.
    mark: Mark | None = None  # where the file ended then

    def mended(self, row: Row, is_provisional: bool = False) -> Iterator[Row]:
        """The row, after the deletion of its earlier form if that had another id."""
        if isinstance(post := row.event, Post):
            content = digest(msgspec.json.encode(post))
            id, earlier, edits = self.posts.get(row.line, (post.id, content, 0))
            if id == post.id:
                post.edits = max(post.edits, edits + (content != earlier))
            if {id, self.aliases.pop(row.line, id)}.isdisjoint(post.ids):
                yield from self.withdrawn([row.line], row.file)
            self.posts.pop(row.line, None)
            if is_provisional:
                self.posts[row.line] = post.id, content, post.edits
                self.aliases[row.line] = post.alias or post.id
        yield row

    def withdrawn(self, lines: Collection[int], file: str) -> Iterator[Row]:
        """Deletions of these lines' posts. A line may turn out to be part of a text above it."""
        for line in lines:
            id = self.posts.pop(line)[0]
            if id.startswith(DERIVED):  # Any other id could be that of a real post.
                yield Row(DeletePost(id), file, line)


class FileNotes(Struct, omit_defaults=True):
    """What a later run must know to read a file as this one did. It holds no text of a post."""

    has_grown: bool = False
    header: Header | None = None  # for the files that follow it under its name and lack one
    ending: Ending | None = None
    first_line: str = ""  # a digest, from the file that had the header
    top: Mark | None = None  # of its first rows, by which it is found if it is rotated meanwhile
    start: Mark | None = None  # The bytes before it end a row that began in the file before.
    is_joining: bool = False  # That row goes on after them.
    provisional: Provisional = msgspec.field(default_factory=Provisional)


class Notebook:
    """The notes on a source's files, which are saved as its bookmark."""

    def __init__(self, source: str, bookmarks: Mapping[str, bytes]) -> None:
        self._root, self._is_folder = str(Path(source)), Path(source).is_dir()
        self._name = f"files-{digest(os.fsencode(Path(source).absolute()))}"
        self._saved = bookmarks.get(self._name, b"{}")
        self._notes: dict[str, FileNotes] = {}
        with suppress(msgspec.DecodeError):
            self._notes = msgspec.json.decode(self._saved, type=dict[str, FileNotes])

    def __getitem__(self, file: str) -> FileNotes:
        return self._notes.setdefault(self._key(file), FileNotes())

    def __setitem__(self, file: str, notes: FileNotes) -> None:
        self._notes[self._key(file)] = notes

    def _key(self, file: str) -> str:
        return shown(file.removeprefix(self._root).lstrip(os.sep)) if self._is_folder else ""

    def keep_only(self, files: Iterator[str]) -> None:
        kept = set(map(self._key, files))
        self._notes = {key: notes for key, notes in self._notes.items() if key in kept}

    def save(self, emit: Emit) -> None:
        """Emit the notes if they have changed. Most of a folder's files need none."""
        needed = {
            key: notes
            for key, notes in self._notes.items()
            if notes.provisional.posts
            or notes.start
            or ((notes.header or notes.top) and (notes.has_grown or not self._is_folder))
        }
        if (position := msgspec.json.encode(needed)) != self._saved:
            emit(Bookmark(self._name, position.decode()))
            self._saved = position

    def mended(self, file: str, rows: Iterator[Row]) -> Iterator[Row]:
        """The rows of a file that is read in one go."""
        if is_pipe(file):
            yield from rows
            return
        with Path(file).open("rb", buffering=0) as stream:
            start, size = stream.read(TAIL_BYTES), stream.seek(0, os.SEEK_END)
            tail, earlier = tail_at(stream.fileno(), size), self[file].provisional
            earlier = earlier if has_mark(stream.fileno(), earlier.mark) else Provisional()
        posts, aliases = earlier.posts, earlier.aliases
        self[file].provisional = provisional = Provisional(posts, aliases, (size, digest(tail)))
        is_table = not (is_saved_whole(start) or start.startswith(b"{"))
        is_open, last = is_table and not tail.endswith(b"\n"), None
        if not (posts or is_open):
            yield from rows
            return
        for row in rows:
            if last:
                yield from provisional.mended(last) if last.line in posts else [last]
            last = row
        if last:
            yield from provisional.mended(last, is_provisional=is_open)
            yield from provisional.withdrawn(posts.keys() - {last.line}, last.file)
