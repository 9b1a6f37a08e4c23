"""Reads tweets from whole files, from a growing file, or from a pipe."""

import functools
import io
import itertools
import json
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

from moodwire.connectors.columns.dates import DateOrder, Dates
from moodwire.connectors.columns.fields import POINTERS, optional
from moodwire.connectors.columns.ids import PREFIX as DERIVED
from moodwire.connectors.columns.layouts import NO_TIMES, SAMPLE_ROWS, Columns, Layouts
from moodwire.connectors.files.formats import DOCUMENT, ArchiveFolder, read_records
from moodwire.connectors.files.lines import GZIP, UTF16, Followed, Lines, ReplacedError
from moodwire.connectors.files.order import Row, Sorter, scratch_space
from moodwire.connectors.files.tables import parquet_rows
from moodwire.connectors.files.workbook import workbook_records
from moodwire.connectors.services.recognise import Events, Record, Shapes, times_in
from moodwire.errors import MoodwireError
from moodwire.ledger import Ledger
from moodwire.ports import Emit
from moodwire.records import DeletePost, Tweet

_LONGEST = 64  # characters of an id's prefix
STDIN = "-"
_ZIP, _PARQUET, _OLD_EXCEL = b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0"
_WHOLE = (_ZIP, _PARQUET, GZIP, *UTF16)  # Files that start so are saved whole, and never grow.
_LOOK_EVERY_S = 0.25
_ADVICE = "; if it is under another key, give its path, as in --column text=post.body"


@dataclass(frozen=True)
class Prefixes:
    """From --id-prefix: PREFIX for every file, or FILE=PREFIX for one file or folder."""

    given: tuple[tuple[str, str], ...] = ()

    @classmethod
    def parse(cls, options: Sequence[str]) -> "Prefixes":
        given = [option.rpartition("=")[::2] for option in options]
        for file, prefix in given:
            if not (0 < len(prefix) <= _LONGEST and prefix.isprintable()):
                raise MoodwireError(f"an --id-prefix has 1 to {_LONGEST} characters, as in march-")
            if file and not Path(file).exists():
                raise MoodwireError(f"{file}: no such file, though --id-prefix names it")
        return cls(tuple(sorted(given, key=lambda pair: -len(pair[0]))))

    def of(self, name: str) -> str:
        for file, prefix in self.given:
            if not file or Path(name).resolve().is_relative_to(Path(file).resolve()):
                stem = Path(name).stem[:_LONGEST].encode(errors="replace").decode()
                return prefix.replace("{file}", stem)
        return ""


def _add_prefix(post: Tweet | DeletePost, prefix: str) -> None:
    """Put the prefix before each id of a post, except derived ids, which cannot collide."""
    for name in ("id", "edit_id", *POINTERS):
        if (id := getattr(post, name, None)) and not id.startswith(DERIVED):
            setattr(post, name, prefix + id)


@dataclass(frozen=True)
class Reader:
    """Reads files with the user's options. A bad row goes to the ledger, and reading goes on."""

    ledger: Ledger
    zone: tzinfo = UTC
    date_order: DateOrder | None = None
    encoding: str | None = None
    columns: Columns = field(default_factory=Columns)
    prefixes: Prefixes = field(default_factory=Prefixes)
    # If it is given, rows keep their other columns, whose headings are gathered here.
    other_headings: dict[str, None] | None = None

    def in_order(
        self,
        names: Sequence[str],
        on_row: Callable[[], None] = lambda: None,
        on_failure: Callable[[str, Exception], None] | None = None,
    ) -> Sorter:
        """All rows of the files, ready to be drained in time order.

        With `on_failure`, a file that cannot be read does not stop the others.
        """
        for name in () if on_failure else names:
            check_readable(name)
        sorter = Sorter(self.ledger)
        for name in names:
            try:
                self._add_whole(name, sorter, on_row)
            except (MoodwireError, FileNotFoundError, PermissionError) as error:
                if not on_failure:
                    raise
                on_failure(name, error)
        return sorter

    def _add_whole(self, name: str, sorter: Sorter, on_row: Callable[[], None]) -> None:
        check_readable(name)
        has_events = has_posts = has_times = False
        set_aside = self.ledger.counts["set aside"]
        with ExitStack() as stack:
            path = Path(name)
            if is_pipe(name):  # It is copied, since the order of dates may take a second pass.
                with _open(name) as pipe, scratch_space():
                    path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "piped")
                    with path.open("wb") as copy:
                        shutil.copyfileobj(pipe, copy)
            layouts, is_idle = self._layouts(name), is_pipe(name) and not path.stat().st_size
            for row in self._rows(stack.enter_context(path.open("rb")), name, path, layouts):
                sorter.add(row)
                on_row()
                if not has_times:
                    has_events, is_post = True, isinstance(row.event, Tweet)
                    has_posts |= is_post
                    has_times = is_post and bool(row.event.created_at)
        if has_posts and not has_times:
            self.ledger.remarks.append(f"{shown(name)}: {NO_TIMES}")
        if not (has_events or is_idle) and set_aside == self.ledger.counts["set aside"]:
            self.ledger.fail(f"{shown(name)}: no post was found in it")

    def stream(self, name: str, emit: Emit) -> None:
        """Emit a pipe's events as they come, until it is closed. An empty pipe is no failure."""
        with _open(name) as pipe:
            layouts, is_sound = self._layouts(name, sample_rows=1), not pipe.peek(1)
            layouts.top_lines = 1 if self.columns.text_position else None
            for row in self._rows(pipe, name, None, layouts):
                emit(row.event)
                is_sound = True
        if not is_sound:
            self.ledger.fail(f"{shown(name)}: no post was found in it")

    def follow(self, name: str, emit: Emit, is_patient: bool = False) -> None:
        """Emit a file's events in time order, and then those that are added to it, for ever.

        A file that is replaced is read from its start, and the store drops the repeats.
        A first version that cannot be read is an error, unless `is_patient` is set.
        """
        path, sorter, is_first = Path(name), Sorter(self.ledger), True

        def caught_up() -> None:
            nonlocal is_first
            is_undated = False
            for row in sorter.drain():
                if isinstance(row.event, Tweet):
                    is_undated = (is_first or is_undated) and not row.event.created_at
                    is_first = False
                emit(row.event)
            if is_undated:
                self.columns.tell(f"{shown(name)}: {NO_TIMES}")

        version = None
        for turn in itertools.count():
            while (latest := _version(path)) in (None, version):
                time.sleep(_LOOK_EVERY_S)
            version = latest
            if turn:
                self.ledger.report(f"Reading {name} from its start, as it was replaced or cut")
            try:
                layouts = self._surveyed(name)
                raw = io.FileIO(path) if _is_saved_whole(path) else Followed(path, caught_up)
                with io.BufferedReader(raw) as stream, suppress(ReplacedError):
                    for row in self._rows(stream, name, path, layouts):
                        sorter.add(row)
            except (MoodwireError, FileNotFoundError) as error:
                if not (turn or is_patient):
                    raise
                self.ledger.set_aside("Waiting for another version", str(error))
            caught_up()

    def _layouts(self, name: str, sample_rows: int = SAMPLE_ROWS) -> Layouts:
        def tell(note: str) -> None:
            self.columns.tell(f"{shown(name)}: {note}")

        return Layouts(self.columns, tell, self.other_headings is not None, sample_rows)

    def _surveyed(self, name: str) -> Layouts:
        """The layouts for a growing file, judged on the rows that it has now."""
        survey, layouts = Layouts(self.columns), self._layouts(name)
        if not _is_saved_whole(Path(name)):
            with Path(name).open("rb") as stream:
                has_rows = next(self._records(stream, survey), None)
            layouts.sample_rows, layouts.top_lines = 1, survey.top_lines
            layouts.known = survey.known if has_rows else layouts.known
        return layouts

    def _rows(
        self, stream: "io.BufferedReader[Any]", name: str, path: Path | None, layouts: Layouts
    ) -> Iterator[Row]:
        prefix, name = self.prefixes.of(name), shown(name)
        column = functools.partial(self._times, path) if path else None
        events = Events(self.ledger, Dates(self.zone, self.date_order, column), not path)
        try:
            archive = ArchiveFolder(path.parent) if path and path.suffix == ".js" else None
            for line, contents in self._records(stream, layouts):
                for event, fields in events.of(contents, f"{name}:{line}"):
                    if archive and isinstance(event, Tweet):
                        archive.complete(event)
                    if prefix and isinstance(event, Tweet | DeletePost):
                        _add_prefix(event, prefix)
                    row = Row(event, name, line)
                    if "label" in fields or "split" in fields:
                        row.label, row.split = optional(fields, "label"), optional(fields, "split")
                    if self.other_headings is not None and (others := fields.get("others")):
                        row.others = {_as_text(key): _as_text(cell) for key, cell in others.items()}
                        self.other_headings.update(dict.fromkeys(row.others))
                    yield row
        except MoodwireError as error:
            raise MoodwireError(f"{name}: {error}") from None

    def _records(self, stream: "io.BufferedReader[Any]", layouts: Layouts) -> Iterator[Record]:
        start = stream.peek(4)[:4]
        if start == _OLD_EXCEL:
            raise MoodwireError("is an xls workbook, or has a password; save it as xlsx or CSV")
        if start not in (_ZIP, _PARQUET):
            return read_records(Lines(stream, self.encoding), Shapes(layouts, advice=_ADVICE))
        seekable = stream if stream.seekable() else io.BytesIO(stream.read())
        if start == _ZIP:
            return workbook_records(seekable, layouts)
        return enumerate(([row] for row in Shapes(layouts).table(parquet_rows(seekable))), 1)

    def _times(self, path: Path) -> Iterator[str]:
        with path.open("rb") as stream:
            yield from times_in(found for _, found in self._records(stream, Layouts(self.columns)))


def shown(name: str) -> str:
    return "standard input" if name == STDIN else os.fsencode(name).decode(errors="replace")


def _as_text(cell: object) -> str:
    try:
        text = json.dumps(cell, ensure_ascii=False) if isinstance(cell, list) else cell
    except RecursionError:
        return ""
    return "" if text is None else str(text).encode(errors="replace").decode()


def is_pipe(name: str) -> bool:
    return name == STDIN or not Path(name).is_file()


def check_readable(name: str) -> None:
    if name == STDIN:
        if sys.stdin is None:
            raise MoodwireError("standard input is closed; pipe tweets into it, or name a file")
    elif not Path(name).exists():
        raise MoodwireError(f"{name}: no such file")
    elif Path(name).is_dir():
        raise MoodwireError(f"{name} is a folder; name the files in it")


def _open(name: str) -> io.BufferedReader:
    # Not sys.stdin, whose lock a waiting thread would still hold when Python exits.
    return open(sys.stdin.fileno() if name == STDIN else name, "rb", closefd=name != STDIN)


def _is_saved_whole(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(200)
    return start.startswith(_WHOLE) or bool(DOCUMENT.match(start.decode("utf-8-sig", "ignore")))


def _version(path: Path) -> tuple[int, int, int] | None:
    """What changes when a file is saved. None while it is missing, or empty and so of no format."""
    try:
        now = path.stat()
    except FileNotFoundError:
        return None
    return (now.st_ino, now.st_mtime_ns, now.st_size) if now.st_size else None
