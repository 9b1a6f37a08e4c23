"""Reads a file that grows, a part at a time, also after it has been copied and truncated."""

import itertools
import os
import re
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO

from moodwire.connectors.columns.dates import Dates
from moodwire.connectors.columns.events import Events, times_in
from moodwire.connectors.columns.layouts import Layouts
from moodwire.connectors.files.formats import JSON_LINE, LineRecords
from moodwire.connectors.files.header import has_own_header, header_in
from moodwire.connectors.files.lines import PIECE_CHARS, GrowingLines
from moodwire.connectors.files.mending import (
    TAIL_BYTES,
    FileNotes,
    Mark,
    Provisional,
    digest,
    has_mark,
    tail_at,
)
from moodwire.connectors.files.order import Row
from moodwire.connectors.files.reader import Reader, is_saved_whole, shown
from moodwire.connectors.services.recognise import Shapes
from moodwire.errors import MoodwireError

SETTLED_S = 5.0  # A row without an end is read once it has waited for this long.
_SAVED_S = 60.0  # A file that never grew, and is this old, has no writer that could finish a row.
_TOP_BYTES = 2**16
_NUMBERED = re.compile(r"[._-][\d._-]+")  # what a rotation adds to a name


class _FileReading:
    """The rows of one file from its start."""

    def __init__(self, name: str, reader: Reader, dates: Dates, notes: FileNotes) -> None:
        self._name, self._reader, self.dates = name, reader, dates
        self._lines = GrowingLines(reader.encoding)
        self.records = LineRecords(self._lines, reader.shapes(name), notes.header, notes.ending)
        self._events = Events(reader.ledger, dates, is_stream=False)
        self.provisional = Provisional()

    @property
    def open_line(self) -> int | None:
        """The line on which a row has begun and not ended."""
        return next((number for number, _ in self.records.held or self._lines.rest), None)

    def ends_with(self, text: str) -> bool:
        return any(line.endswith(text) for _, line in self._lines.rest)

    def read(self, pieces: Iterable[bytes]) -> Iterator[Row]:
        records = self.records.read(self._lines.add(pieces), is_last=False)
        rows = self._reader.rows_of(records, self._name, self._events)
        if not self.provisional.posts:
            yield from rows
            return
        for row in rows:
            yield from self.provisional.mended(row) if row.line in self.provisional.posts else [row]
        end = self.open_line or self._lines.number + 1
        lines = [line for line in self.provisional.posts if line < end]
        yield from self.provisional.withdrawn(lines, shown(self._name))

    def read_open(self, is_wary: bool, refuse: Callable[[str, str], None]) -> Iterator[Row]:
        """The rows that have no end yet, as they stand. A line of JSON shows its own end."""
        name, refusals = shown(self._name), []
        try:
            with self._events.trial(lambda *refusal: refusals.append(refusal)) as events:
                rows = list(self._reader.rows_of(self.records.trial(is_wary), self._name, events))
        except MoodwireError as error:
            rows, refusals = [], [(name, str(error))]
        for row in rows:
            yield from self.provisional.mended(row, is_provisional=not self.records.is_json)
        for place, cause in refusals:
            refuse(place, cause)
        if not refusals:
            lines = self.provisional.posts.keys() - {row.line for row in rows}
            yield from self.provisional.withdrawn(lines, name)


class GrowingFile:
    """Where we are in a file. Its owner opens it, and may close it between two calls of `read`."""

    def __init__(self, name: str, reader: Reader, notes: FileNotes) -> None:
        self.name, self._reader, self.notes = name, reader, notes
        self.is_saved_whole = False
        self.complaint = ""  # why the last row is waiting, if it has waited for long
        self._descriptor, self._modified_ns = -1, 0
        self._offset, self._tail = 0, b""  # how far we have read, and the last bytes
        self._is_cut = False  # The file no longer holds those bytes.
        self._reading: _FileReading | None = None
        self._is_new = True  # It is not yet known how the file starts.
        self._is_glimpsed = False  # It has bytes, but too few to tell that.
        self._was_copied = False
        self._earlier_top = notes.top  # of the file that had this name in the last run
        self._open_line: int | None = None
        self._open_since_s = 0.0
        self._tried: tuple[Mark, bool] | None = None

    @property
    def has_begun(self) -> bool:
        return bool(self._offset or self._reading)

    @property
    def is_waiting(self) -> bool:
        """Whether a row may still be read though the file stays as it is."""
        if not (self._open_line and self._tried and self._tried[0] == self._mark):
            return self._is_glimpsed or bool(self._open_line)
        return bool(self.complaint) and self._tried[1] and not self.notes.has_grown

    @property
    def _mark(self) -> Mark:
        return self._offset, digest(self._tail)

    @property
    def _has_rows(self) -> bool:
        """Whether the tail tells this file from others of its kind, as a header alone does not."""
        return self._tail.count(b"\n") > 1 or b"}\n" in self._tail

    def is_in(self, descriptor: int) -> bool:
        """Whether this file holds what we have read."""
        return os.pread(descriptor, len(self._tail), self._offset - len(self._tail)) == self._tail

    def _is_same(self, descriptor: int) -> bool:
        """The same, or at first whether it is the file that the last run was reading."""
        top = None if self._offset else self._earlier_top
        return has_mark(descriptor, top) if top else self.is_in(descriptor)

    def rewind(self) -> None:
        """Forget all but the notes. The next `read` starts from the top."""
        self._offset, self._tail, self._reading, self._is_new = 0, b"", None, True
        self._open_line, self._tried, self.complaint = None, None, ""
        self._is_cut = self._is_glimpsed = False

    def shed(self) -> None:
        """Free the memory of a file that seems complete. If it does grow, it is read again."""
        if not (self.notes.has_grown or self.is_waiting):
            self._reading, self._is_new, self._open_line = None, True, None

    def read(self, descriptor: int, still_s: float) -> Iterator[Row]:
        """The rows that have come. The file has not changed for `still_s`.

        After an error, the next call gives what this one could not, perhaps with repeats.
        """
        self._descriptor = descriptor
        with self._rewinding():
            yield from self._advance(still_s > SETTLED_S)
        copy = self._open_copy() if self._is_cut else None
        with self._rewinding(), copy or nullcontext():
            if self._is_cut:
                yield from self._start_again(copy)
            yield from self._read_open(still_s)
        is_short = not self.notes.top or self.notes.top[0] < TAIL_BYTES
        if is_short and not self._is_new and self._has_rows:
            self.notes.top = self._mark
        self._modified_ns = os.fstat(descriptor).st_mtime_ns

    @contextmanager
    def _rewinding(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            self.rewind()
            raise MoodwireError(f"is not {self._reader.encoding} text; check --encoding") from error
        except Exception:
            self.rewind()
            raise

    def finish(self) -> Iterator[Row]:
        """The last row, now that nothing more will be added to it."""
        if self._reading and self._reading.open_line:
            is_wary = self.notes.has_grown
            yield from self._reading.read_open(is_wary, self._reader.ledger.set_aside)
        self._reading = None

    def _pieces(self, by_line: bool = False) -> Iterator[bytes]:
        """The new bytes. Each read takes the tail too, so that it cannot miss a truncation."""
        while True:
            known, most = len(self._tail), TAIL_BYTES if by_line else PIECE_CHARS
            data = os.pread(self._descriptor, known + most, self._offset - known)
            self._is_cut = not data.startswith(self._tail)
            if self._is_cut or len(data) == known:
                return
            end = (by_line and data.find(b"\n", known) + 1) or len(data)
            self._offset, self._tail = self._offset + end - known, data[:end][-TAIL_BYTES:]
            yield data[known:end]

    def _seek(self, offset: int) -> None:
        self._offset, self._tail = offset, tail_at(self._descriptor, offset)

    def _advance(self, is_settled: bool) -> Iterator[Row]:
        if self._is_new:
            self._is_cut = not self._is_same(self._descriptor)
            if self._is_cut or not (yield from self._begin(is_settled)):
                return
        if self.notes.is_joining:
            yield from self._join()
        if self._reading:
            if not self.notes.is_joining:
                yield from self._reading.read(self._pieces())
            records = self._reading.records
            self.notes.header, self.notes.ending = records.header, records.ending

    def _join(self) -> Iterator[Row]:
        """Finish the row that the file before this one left open, and start afresh after it.

        A later run starts there too, and so derives the same ids.
        """
        for line in self._pieces(by_line=True):
            self.notes.start = self._mark
            if self._reading:
                yield from self._reading.read([line])
            elif line.strip() and line.endswith(b"\n"):
                cause = "the row began before the file was rotated, and moodwire was stopped since"
                self._reader.ledger.set_aside(f"{shown(self.name)}:1", cause)
            if line.endswith((b"\n", b"\r")) and not (self._reading and self._reading.open_line):
                self._reading, self.notes.is_joining = self._next_reading(), False
                return

    def _begin(self, is_settled: bool) -> Generator[Row, None, bool]:
        """Find out how the file relates to the one before it. Returns whether to read its lines."""
        notes, start = self.notes, 0
        # A writer that does not append goes on at its old offset, and leaves zeros before it.
        while (top := os.pread(self._descriptor, _TOP_BYTES, start)).startswith(bytes(4)):
            start += len(top) - len(top.lstrip(b"\0"))
        glimpse = GrowingLines(self._reader.encoding)
        lines = [line for _, line in glimpse.add([top]) if line.strip()]
        is_open = bool(self._reading and self._reading.open_line)
        self.is_saved_whole = is_saved_whole(top) and not (is_open and self._was_copied)
        # An opening brace may start a document, or a line of JSON.
        is_telling = not top.startswith(b"{") if self.is_saved_whole else is_settled and top
        if not (lines or is_telling or len(top) == _TOP_BYTES):
            self.is_saved_whole, self._is_glimpsed = False, bool(top)
            self._seek(start + len(top))
            return False

        first_line = digest(top.partition(b"\n")[0])
        lines = lines or [line for _, line in glimpse.rest] or [""]
        if not self._reading and notes.start and has_mark(self._descriptor, notes.start):
            start, goes_on = notes.start[0], True
        else:
            goes_on = first_line != notes.first_line and self._goes_on(lines, is_open)
            notes.start = None
            notes.is_joining = goes_on and (is_open or (notes.is_joining and not self._reading))
        if self.is_saved_whole or not goes_on:
            yield from self.finish()
            notes.header, notes.first_line, notes.is_joining = None, first_line, False
        if self.is_saved_whole:
            self.rewind()
            return False
        if not notes.is_joining:
            self._reading = self._next_reading()
            if has_mark(self._descriptor, notes.provisional.mark):
                self._reading.provisional = notes.provisional
        self._seek(start)
        self._is_new = self._is_glimpsed = False
        self._earlier_top = None
        return True

    def _goes_on(self, lines: list[str], is_open: bool) -> bool:
        """Whether the lines continue the file that had this name, and do not make a new start."""
        header, columns = self.notes.header, self._reader.columns
        may_join = is_open and self._was_copied
        if JSON_LINE.match(lines[0]):
            return may_join and not (self._reading and self._reading.ends_with("}"))
        if may_join:
            return True
        if header:
            return not has_own_header(lines, header.separator, header.cells, columns)
        is_json = bool(self._reading and self._reading.records.is_json)
        return is_open and is_json and "}" in lines[0] and not header_in(lines[0], 1, columns)

    def _next_reading(self) -> _FileReading:
        reader, header = self._reader, self.notes.header

        def times() -> Iterator[str]:
            lines, start = GrowingLines(reader.encoding), (self.notes.start or (0, ""))[0]
            offsets = range(start, os.fstat(self._descriptor).st_size, PIECE_CHARS)
            pieces = (os.pread(self._descriptor, PIECE_CHARS, offset) for offset in offsets)
            records = LineRecords(lines, Shapes(Layouts(reader.columns)), header)
            yield from times_in(found for _, found in records.read(lines.add(pieces), False))
            yield from times_in(found for _, found in records.trial(is_wary=False))

        dates = self._reading.dates if self._reading else None
        return _FileReading(
            self.name, reader, dates or Dates(reader.zone, reader.date_order, times), self.notes
        )

    def _start_again(self, copy: IO[bytes] | None) -> Iterator[Row]:
        """Read what came between our last look and the truncation, and then the new contents."""
        descriptor, name = self._descriptor, shown(self.name)
        for older in itertools.chain([copy], self._rotated_after(copy)) if copy else [None]:
            if older:
                self._descriptor = older.fileno()
                yield from self._advance(is_settled=True)
            self._descriptor, self._offset, self._tail = descriptor, 0, b""
            self._is_new, self._was_copied, self._tried = True, bool(copy), None
            self._earlier_top = self.notes.top = self.notes.start = None
            self.notes.is_joining = bool(self._reading and self._reading.open_line)
        self._reader.ledger.tell(f"Reading {name} from its start, as it was replaced or cut")
        yield from self._advance(is_settled=False)

    def _open_copy(self) -> IO[bytes] | None:
        """The newest file beside this one that has a like name and holds what we have read."""
        path, has_rows = Path(self.name), self._has_rows or self._earlier_top
        for other in self._beside(path.stem if has_rows else path.name, self._modified_ns)[::-1]:
            with suppress(FileNotFoundError, PermissionError):
                if self._is_same((copy := other.open("rb", buffering=0)).fileno()):
                    return copy
                copy.close()
        return None

    def _rotated_after(self, copy: IO[bytes]) -> Iterator[IO[bytes]]:
        """The files of any further rotations, such as t.csv.1 if the copy is t.csv.2."""
        name = Path(self.name).name
        for other in self._beside(name, os.fstat(copy.fileno()).st_mtime_ns + 1):
            if _NUMBERED.fullmatch(other.name, len(name)):
                with other.open("rb", buffering=0) as later:
                    yield later

    def _beside(self, prefix: str, since_ns: int) -> list[Path]:
        """The other files that are named so and have changed since then, the oldest first."""
        path, found = Path(self.name), []
        with suppress(FileNotFoundError, PermissionError):
            for other in path.parent.iterdir():
                with suppress(FileNotFoundError):
                    if other.name.startswith(prefix) and other != path and other.is_file():
                        found.append((other.stat().st_mtime_ns, other))
        return [other for modified_ns, other in sorted(found) if modified_ns >= since_ns]

    def _read_open(self, still_s: float) -> Iterator[Row]:
        reading, now_s = self._reading, time.monotonic()
        if (line := reading.open_line if reading else None) != self._open_line:
            self._open_line, self._open_since_s, self.complaint = line, now_s, ""
        attempt = self._mark, self.notes.has_grown or still_s < _SAVED_S
        is_due = max(still_s, now_s - self._open_since_s) > SETTLED_S and attempt != self._tried
        if reading and line and is_due and not self._is_glimpsed:
            self._tried, self._open_since_s, self.complaint = attempt, now_s, ""
            yield from reading.read_open(attempt[1], self._complain)
            reading.provisional.mark = self._mark
        if reading:
            self.notes.provisional = reading.provisional

    def _complain(self, place: str, cause: str) -> None:
        self.complaint = self.complaint or f"{place}: {cause}"
