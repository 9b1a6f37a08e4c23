"""Follows a file, or all the exports in a folder, in one loop and with few descriptors."""

import errno
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from msgspec import structs

from moodwire.clock import CLOCK
from moodwire.connectors.columns.layouts import NO_TIMES
from moodwire.connectors.files.growing import SETTLED_S, GrowingFile
from moodwire.connectors.files.mending import Notebook, Provisional
from moodwire.connectors.files.order import Row, Sorter
from moodwire.connectors.files.reader import Reader, shown
from moodwire.connectors.services.together import stopped
from moodwire.errors import MoodwireError
from moodwire.ports import Emit
from moodwire.records import Tweet

MOST_OPEN = 16  # The files that changed last stay open, so that they are found wherever they move.
_POLL_S = 0.05
_RETRY_S = 1.0
_LIST_EVERY_S = 0.5
_LISTING_SHARE = 0.05  # of one core, however large the folder is
_MISSING_S = 1.0  # A file is missing for a moment between the two steps of a rotation.
_STILL_S = 2.0  # A folder's new file is read once it is still, or has been changing for
_CHANGING_S = 10.0  # this long. Files that are dropped in together are thus sorted together.

_Inode = tuple[int, int]
Listing = Callable[[], tuple[list[str], list[str]]]  # a folder's exports, and its other files


@dataclass
class _Followed:
    """A file, which stays the same one when it is renamed."""

    file: GrowingFile
    path: str | None  # where it was last listed
    changed_s: float  # This and the next are on the monotonic clock.
    due_s: float  # when its first reading is due, even if it goes on changing
    version: tuple[int, int]  # its size and its time of change
    read: tuple[int, int] | None = None  # the version that was last read
    descriptor: int | None = None
    is_rotated: bool = False  # It no longer has a name that we follow.
    has_posts: bool = False
    failure: str = ""

    @property
    def is_due(self) -> bool:
        now_s = time.monotonic()
        is_still = now_s - self.changed_s > _STILL_S
        # A change within one tick of the file system's clock may leave the version as it was.
        may_change = self.file.is_waiting or (self.file.has_begun and not is_still)
        return (self.version != self.read or may_change) and (is_still or now_s >= self.due_s)

    def close(self) -> None:
        if self.descriptor is not None:
            os.close(self.descriptor)
            self.descriptor = None

    def note(self, status: os.stat_result) -> None:
        if (version := (status.st_size, status.st_mtime_ns)) != self.version:
            self.version, self.changed_s = version, time.monotonic()


class Follower:
    """Emits what the files hold in time order, and then whatever is added to them.

    A file that is replaced is read from its start, and the store drops the repeats.
    """

    def __init__(
        self, name: str, reader: Reader, bookmarks: Mapping[str, bytes], listing: Listing | None
    ) -> None:
        self._name, self._reader, self._listing, self._ledger = name, reader, listing, reader.ledger
        self._files: dict[_Inode, _Followed] = {}
        self._open: list[_Followed] = []
        self._sorter = Sorter(reader.ledger)
        self._in_sorter: list[_Followed] = []  # the files that have put rows there
        self._sorter_error: OSError | None = None
        self._list_at_s, self._seen_s = 0.0, time.monotonic()
        self._is_first, self._trouble, self._shown = True, "", ("", "")
        self._notes = Notebook(name, bookmarks)

    def run(self, emit: Emit) -> NoReturn:
        try:
            while True:
                self.poll(emit)
                time.sleep(_RETRY_S if self._trouble else _POLL_S)
        finally:
            self.close()

    def close(self) -> None:
        for followed in self._open:
            followed.close()

    def poll(self, emit: Emit) -> None:
        """Emit what has come since the last call. What an error keeps back comes with the next."""
        self._trouble = ""
        is_full = not self._listing or time.monotonic() >= self._list_at_s
        try:
            if is_full:
                self._list()
        except OSError as error:
            self._hinder(self._name, error)
        for followed in list(self._files.values() if is_full else self._open):
            self._read(followed)
        if self._in_sorter:
            self._drain(emit)
        if is_full:
            self._show_state()

    def _list(self) -> None:
        """Find the new files, and where the known ones are now."""
        started_s = time.monotonic()
        exports, others = self._listing() if self._listing else ([self._name], [])
        found = dict(_statuses(exports))
        if any(inode not in found for inode in self._files):
            found |= {i: it for i, it in _statuses(others) if i in self._files and i not in found}
        names, earlier = set(exports), {its.file.name for its in self._files.values()}
        for inode, followed in list(self._files.items()):
            path, status = found.get(inode, (None, None))
            if path and path != followed.path and not self._is_at(followed, path):
                path = None  # It was deleted, and a new file has its inode.
            if path != followed.path:
                followed.changed_s = started_s
            followed.path, followed.is_rotated = path, path not in names
            if path and path in names and path != followed.file.name:
                followed.file.name, self._notes[path] = path, followed.file.notes
            if status:
                followed.note(status)
            if not path and (followed.descriptor is None or _is_deleted(followed)):
                self._let_go(inode)
        for inode, (path, status) in found.items():
            if inode not in self._files and path in names:
                self._files[inode] = self._meet(path, status, is_successor=path in earlier)
        if self._listing:  # A name stays known while a file that had it is still followed.
            self._notes.keep_only(its.file.name for its in self._files.values())
        self._list_at_s = started_s + max(
            _LIST_EVERY_S, (time.monotonic() - started_s) / _LISTING_SHARE
        )

    def _meet(self, path: str, status: os.stat_result, is_successor: bool) -> _Followed:
        now_s, notes = time.monotonic(), self._notes[path]
        if is_successor:
            self._notes[path] = notes = structs.replace(
                notes, top=None, start=None, is_joining=False, provisional=Provisional()
            )
        if is_successor or (not self._listing and not self._is_first):
            self._ledger.tell(f"Reading {shown(path)} from its start, as it was replaced or cut")
        waits = self._listing and not (is_successor and notes.has_grown)
        return _Followed(
            GrowingFile(path, self._reader, notes),
            path,
            changed_s=now_s - max(0.0, CLOCK.now_s() - status.st_mtime),
            due_s=now_s + (_CHANGING_S if waits else 0),
            version=(status.st_size, status.st_mtime_ns),
        )

    def _is_at(self, followed: _Followed, path: str) -> bool:
        if followed.descriptor is not None:
            return True
        if not path.startswith(followed.file.name) and not followed.file.has_begun:
            return False
        with suppress(FileNotFoundError, PermissionError), Path(path).open("rb") as file:
            return followed.file.is_in(file.fileno())
        return False

    def _let_go(self, inode: _Inode) -> None:
        followed = self._files.pop(inode)
        self._close(followed)
        self._sort(followed, followed.file.finish())

    def _close(self, followed: _Followed) -> None:
        followed.close()
        self._open = [other for other in self._open if other is not followed]

    def _descriptor(self, followed: _Followed) -> int:
        if followed.descriptor is None:
            if len(self._open) >= MOST_OPEN:
                self._make_room()
            path = followed.path or ""
            descriptor = os.open(path, os.O_RDONLY)
            if self._files.get(_inode(os.fstat(descriptor))) is not followed:
                os.close(descriptor)
                raise FileNotFoundError(path)  # It was replaced since it was listed.
            followed.descriptor = descriptor
            self._open.append(followed)
        return followed.descriptor

    def _make_room(self) -> None:
        """Close the file that is least likely to change. One that has no name is lost by that."""
        now_s = time.monotonic()
        stillest = min(
            (its for its in self._open if self._listing or not its.path),
            key=lambda its: (not its.path and now_s - its.changed_s < 60, its.changed_s),
        )
        self._close(stillest)
        if now_s - stillest.changed_s > _STILL_S:
            stillest.file.shed()

    def _read(self, followed: _Followed) -> None:
        try:
            if followed.descriptor is not None:
                followed.note(os.fstat(followed.descriptor))
            if followed.is_due:
                self._read_due(followed)
        except PermissionError as error:
            self._refuse(followed, error)
        except OSError as error:
            self._hinder(followed.file.name, error)
        except MoodwireError as error:
            self._refuse(followed, error)
            followed.read = followed.version

    def _read_due(self, followed: _Followed) -> None:
        file, descriptor, followed.due_s = followed.file, self._descriptor(followed), 0
        if followed.is_rotated and not file.is_in(descriptor):
            followed.path = None  # It has another use now.
            self._close(followed)
            return
        if followed.read and followed.version[0] > followed.read[0] and file.has_begun:
            file.notes.has_grown |= file.is_in(descriptor)
        self._sort(followed, file.read(descriptor, time.monotonic() - followed.changed_s))
        if file.is_saved_whole:
            self._close(followed)
            self._sort(followed, self._whole(followed))
        followed.read = followed.version
        self._is_first &= not (file.has_begun or file.is_saved_whole)

    def _whole(self, followed: _Followed) -> Iterator[Row]:
        row, set_aside = None, self._ledger.counts["set aside"]
        for row in () if followed.is_rotated else self._reader.whole(followed.path or ""):
            yield row
        if self._listing and not row and set_aside == self._ledger.counts["set aside"]:
            raise MoodwireError("no post was found in it")

    def _sort(self, followed: _Followed, rows: Iterator[Row]) -> None:
        has_posts, has_times = False, followed.has_posts
        try:
            for row in rows:
                try:
                    self._sorter.add(row)
                except OSError as error:
                    self._sorter_error = error
                    return
                if not has_times and isinstance(row.event, Tweet):
                    has_posts, has_times = True, bool(row.event.created_at)
        finally:
            self._in_sorter.append(followed)
        followed.has_posts |= has_posts
        if has_posts and not has_times:
            self._reader.columns.tell(f"{shown(followed.file.name)}: {NO_TIMES}")

    def _drain(self, emit: Emit) -> None:
        in_sorter, self._in_sorter = self._in_sorter, []
        try:
            if self._sorter_error:
                raise self._sorter_error
            for row in self._sorter.drain():
                emit(row.event)
        except OSError as error:
            self._sorter, self._sorter_error = Sorter(self._ledger), None
            for followed in in_sorter:
                followed.file.rewind()
                followed.read = None
            self._hinder(self._name, error)
        else:
            self._notes.save(emit)

    def _refuse(self, followed: _Followed, error: MoodwireError | PermissionError) -> None:
        """A named file's first version must be readable. After any other, the next is awaited."""
        name = shown(followed.file.name)
        cause = f"{name}: {str(error).removeprefix(f'{name}: ')}"
        if self._is_first and not self._listing:
            raise MoodwireError(cause) from None
        if cause == followed.failure:
            return
        followed.failure = cause
        if self._listing and not followed.read:
            self._ledger.of(followed.file.name).fail(stopped(name, error))
        else:
            self._ledger.set_aside("Waiting for another version", cause)

    def _hinder(self, name: str, error: OSError) -> None:
        if isinstance(error, FileNotFoundError):
            return  # The next listing shows where it went.
        if error.errno in (errno.EMFILE, errno.ENFILE) and self._listing:
            for followed in [its for its in self._open if its.path]:
                self._close(followed)
        self._trouble = f"{shown(name)}: {error.strerror or error}; trying again"

    def _show_state(self) -> None:
        title, trouble = shown(self._name), self._trouble
        if os.path.exists(self._name):  # noqa: PTH110, as Path.exists can raise
            self._seen_s = time.monotonic()
        elif time.monotonic() - self._seen_s > _MISSING_S:
            trouble = f"{title} is gone; waiting for it to come back"
        complaints = (its.file.complaint for its in self._files.values())
        complaint = next(filter(None, complaints), "")
        before, self._shown = self._shown, (trouble, complaint)
        state = f"Reading {title}" + (f"; {complaint}, so waiting for more" if complaint else "")
        if trouble and trouble != before[0]:
            self._ledger.stall(trouble)
        elif not trouble and self._shown != before:
            (self._ledger.report if complaint or before[0] else self._ledger.set_state)(state)


def _inode(status: os.stat_result) -> _Inode:
    return status.st_dev, status.st_ino


def _statuses(paths: list[str]) -> Iterator[tuple[_Inode, tuple[str, os.stat_result]]]:
    for path in paths:
        with suppress(FileNotFoundError):
            status = Path(path).stat()
            yield _inode(status), (path, status)


def _is_deleted(followed: _Followed) -> bool:
    """Whether the file has no name anywhere, and its writer has left it too."""
    status = os.fstat(followed.descriptor or 0)
    followed.note(status)
    is_read = followed.read == followed.version
    return not status.st_nlink and is_read and time.monotonic() - followed.changed_s > SETTLED_S
