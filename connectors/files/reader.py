"""Reads tweets from whole files or from a pipe."""

import functools
import io
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Any

from moodwire.connectors.columns.dates import DateOrder, Dates
from moodwire.connectors.columns.events import Events, Record, times_in
from moodwire.connectors.columns.fields import POINTERS, optional
from moodwire.connectors.columns.layouts import NO_TIMES, Columns, Layouts
from moodwire.connectors.files.formats import DOCUMENT, read_records
from moodwire.connectors.files.lines import GZIP, UTF16, Lines
from moodwire.connectors.files.order import Row, Sorter, scratch_space
from moodwire.connectors.files.tables import parquet_rows
from moodwire.connectors.files.workbook import workbook_records
from moodwire.connectors.services.recognise import Shapes
from moodwire.connectors.services.x.archive import ArchiveFolder
from moodwire.errors import MoodwireError
from moodwire.ledger import Ledger
from moodwire.ports import Emit
from moodwire.records import DERIVED, DeletePost, Post, Tweet

_LONGEST = 64  # characters of an id's prefix
STDIN = "-"
_ZIP, _PARQUET, _OLD_EXCEL = b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0"
_ADVICE = "; if it is under another key, give its path, as in --column text=post.body"

_Mended = Callable[[str, Iterator[Row]], Iterator[Row]]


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

    def prefixed(id: str) -> str:
        return id if id.startswith(DERIVED) else prefix + id

    for name in ("id", "edit_id", "quote_of", *POINTERS):
        if id := getattr(post, name, None):
            setattr(post, name, prefixed(id))
    if isinstance(post, Post):
        post.other_ids = tuple(map(prefixed, post.other_ids))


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
        mended: _Mended = lambda _, rows: rows,
    ) -> Sorter:
        """All rows of the files, ready to be drained in time order.

        With `on_failure`, a file that cannot be read does not stop the others.
        """
        for name in () if on_failure else names:
            check_readable(name)
        sorter = Sorter(self.ledger)
        for name in names:
            try:
                self._add_whole(name, sorter, on_row, mended)
            except (MoodwireError, FileNotFoundError, PermissionError) as error:
                if not on_failure:
                    raise
                on_failure(name, error)
        return sorter

    def _add_whole(
        self, name: str, sorter: Sorter, on_row: Callable[[], None], mended: _Mended
    ) -> None:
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
            rows = self._rows(stack.enter_context(path.open("rb")), name, path, layouts)
            for row in mended(name, rows):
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
            layouts, is_sound = self._layouts(name, is_stream=True), not pipe.peek(1)
            for row in self._rows(pipe, name, None, layouts):
                emit(row.event)
                is_sound = True
        if not is_sound:
            self.ledger.fail(f"{shown(name)}: no post was found in it")

    def _layouts(self, name: str, is_stream: bool = False) -> Layouts:
        def tell(note: str) -> None:
            self.columns.tell(f"{shown(name)}: {note}")

        return Layouts(self.columns, tell, self.other_headings is not None, is_stream)

    def whole(self, name: str) -> Iterator[Row]:
        """The rows of a file as it is now, in its own order."""
        with Path(name).open("rb") as stream:
            yield from self._rows(stream, name, Path(name), self._layouts(name))

    def shapes(self, name: str) -> Shapes:
        return Shapes(self._layouts(name), advice=_ADVICE)

    def _rows(
        self, stream: "io.BufferedReader[Any]", name: str, path: Path | None, layouts: Layouts
    ) -> Iterator[Row]:
        column = functools.partial(self._times, path) if path else None
        events = Events(self.ledger, Dates(self.zone, self.date_order, column), not path)
        try:
            archive = ArchiveFolder(path.parent) if path and path.suffix == ".js" else None
            yield from self.rows_of(self._records(stream, layouts), name, events, archive)
        except MoodwireError as error:
            raise MoodwireError(f"{shown(name)}: {error}") from None

    def rows_of(
        self,
        records: Iterable[Record],
        name: str,
        events: Events,
        archive: ArchiveFolder | None = None,
    ) -> Iterator[Row]:
        prefix, name = self.prefixes.of(name), shown(name)
        for line, contents in records:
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
    elif "://" in name and not Path(name).exists():  # It is not quoted, as it may be a secret.
        raise MoodwireError("an address is no file; watch and produce read feeds at http(s)://")
    elif not Path(name).exists():
        raise MoodwireError(f"{name}: no such file")
    elif Path(name).is_dir():
        raise MoodwireError(f"{name} is a folder; name the files in it")


def _open(name: str) -> io.BufferedReader:
    # Not sys.stdin, whose lock a waiting thread would still hold when Python exits.
    return open(sys.stdin.fileno() if name == STDIN else name, "rb", closefd=name != STDIN)


def is_saved_whole(start: bytes) -> bool:
    """Whether a file that starts with these bytes is of a kind that does not grow by lines."""
    text = start[:200].decode("utf-8-sig", "ignore")
    return start.startswith((_ZIP, _PARQUET, _OLD_EXCEL, GZIP, *UTF16)) or bool(
        DOCUMENT.match(text)
    )
