"""Reads tweets from whole files, from a growing file, or from a pipe."""

import io
import itertools
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Any

from moodwire.connectors.files.archive import ArchiveFolder
from moodwire.connectors.files.formats import DOCUMENT, read_records
from moodwire.connectors.files.lines import Followed, ReplacedError, read_lines
from moodwire.connectors.files.order import Row, Sorter, scratch_space
from moodwire.connectors.files.tables import Record
from moodwire.connectors.files.workbook import workbook_records
from moodwire.connectors.shapes.columns import Columns
from moodwire.connectors.shapes.dates import DateOrder, Dates
from moodwire.connectors.shapes.events import Events
from moodwire.connectors.shapes.fields import optional, written_time
from moodwire.connectors.shapes.recognise import Shapes
from moodwire.errors import BadRecordError, MoodwireError
from moodwire.ledger import Ledger
from moodwire.ports import Emit
from moodwire.records import Tweet

STDIN = "-"
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
# Files that start so are saved whole, never added to: a workbook, gzip and UTF-16.
_WHOLE = (_ZIP, b"\x1f\x8b", b"\xff\xfe", b"\xfe\xff")
_LOOK_EVERY_S = 0.25


@dataclass(frozen=True)
class Reader:
    """Rows that cannot be read go to the ledger, and reading goes on."""

    ledger: Ledger
    zone: tzinfo = UTC
    date_order: DateOrder | None = None
    encoding: str | None = None
    columns: Columns = field(default_factory=Columns)

    def in_order(self, names: Sequence[str], on_row: Callable[[], None] = lambda: None) -> Sorter:
        """All rows of the files, ready to be drained in time order."""
        for name in names:
            check_readable(name)
        sorter = Sorter(self.ledger)
        for name in names:
            with ExitStack() as stack:
                path = Path(name)
                if is_pipe(name):  # day and month order may take a second reading
                    with _open(name) as pipe, scratch_space():
                        path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "piped")
                        with path.open("wb") as copy:
                            shutil.copyfileobj(pipe, copy)
                for row in self._rows(stack.enter_context(path.open("rb")), name, path):
                    sorter.add(row)
                    on_row()
        return sorter

    def stream(self, name: str, emit: Emit) -> None:
        """A pipe's tweets as they come, until it is closed."""
        with _open(name) as pipe:
            for row in self._rows(pipe, name, None):
                emit(row.event)

    def follow(self, name: str, emit: Emit) -> None:
        """A file's tweets in time order, then those added to it, for ever.

        A file that is replaced is read from its start. The store knows which tweets it has.
        """
        path, sorter = Path(name), Sorter(self.ledger)

        def caught_up() -> None:
            for row in sorter.drain():
                emit(row.event)

        version = None
        for turn in itertools.count():
            while (latest := _version(path)) in (None, version):
                time.sleep(_LOOK_EVERY_S)
            version = latest
            if turn:
                self.ledger.report(f"Reading {name} from its start, as it was replaced or cut")
            try:
                with _open_followed(path, caught_up) as stream, suppress(ReplacedError):
                    for row in self._rows(stream, name, path):
                        sorter.add(row)
            except (MoodwireError, FileNotFoundError) as error:
                if not turn:
                    raise
                self.ledger.set_aside("Waiting for another version", str(error))  # half saved?
            caught_up()

    def _rows(
        self, stream: "io.BufferedReader[Any]", name: str, path: Path | None
    ) -> Iterator[Row]:
        name = "standard input" if name == STDIN else os.fsencode(name).decode(errors="replace")
        dates = Dates(self.zone, self.date_order, (lambda: self._times(path)) if path else None)
        events = Events(self.ledger, dates, is_stream=not path)
        try:
            archive = ArchiveFolder(path.parent) if path and path.suffix == ".js" else None
            for line, contents in self._records(stream):
                for event, fields in events.of(contents, f"{name}:{line}"):
                    if archive and isinstance(event, Tweet):
                        archive.complete(event)
                    yield Row(
                        event, name, line, optional(fields, "label"), optional(fields, "split")
                    )
        except MoodwireError as error:
            raise MoodwireError(f"{name}: {error}") from None

    def _records(self, stream: "io.BufferedReader[Any]") -> Iterator[Record]:
        start = stream.peek(4)[:4]
        if start == _OLD_EXCEL:
            raise MoodwireError("is an xls workbook, or has a password; save it as xlsx or CSV")
        if start == _ZIP:
            seekable = stream if stream.seekable() else io.BytesIO(stream.read())
            return workbook_records(seekable, self.columns)
        return read_records(read_lines(stream, self.encoding), Shapes(self.columns))

    def _times(self, path: Path) -> Iterator[str]:
        with path.open("rb") as stream:
            for fields in (fields for _, contents in self._records(stream) for fields in contents):
                with suppress(BadRecordError):
                    if isinstance(fields, dict) and (written := written_time(fields)):
                        yield written


def is_pipe(name: str) -> bool:
    return name == STDIN or not Path(name).is_file()


def check_readable(name: str) -> None:
    if name == STDIN:
        if sys.stdin is None:
            raise MoodwireError("standard input is closed; pipe tweets into it, or name a file")
        return
    if not Path(name).exists():
        raise MoodwireError(f"{name}: no such file")
    if Path(name).is_dir():
        raise MoodwireError(f"{name} is a folder; name the files in it")


def _open(name: str) -> io.BufferedReader:
    # Not sys.stdin, whose lock a waiting thread would still hold when Python exits.
    return open(sys.stdin.fileno() if name == STDIN else name, "rb", closefd=name != STDIN)


def _open_followed(path: Path, caught_up: Callable[[], None]) -> "io.BufferedReader[Any]":
    with path.open("rb") as file:
        start = file.read(200)
    if start.startswith(_WHOLE) or DOCUMENT.match(start.decode("utf-8-sig", "ignore")):
        return path.open("rb")
    return io.BufferedReader(Followed(path, caught_up))


def _version(path: Path) -> tuple[int, int, int] | None:
    """None while the file is missing or empty, when its format cannot be told."""
    try:
        now = path.stat()
    except FileNotFoundError:
        return None
    return (now.st_ino, now.st_mtime_ns, now.st_size) if now.st_size else None
