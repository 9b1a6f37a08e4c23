"""Reads tweets from whole files, from a growing file, or from a pipe."""

import io
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Any

from moodwire.connectors.files.dates import DateOrder, Dates
from moodwire.connectors.files.fields import digest, short, to_tweet, written_time
from moodwire.connectors.files.formats import read_records
from moodwire.connectors.files.lines import Followed, ReplacedError, read_lines
from moodwire.connectors.files.order import Row, Sorter
from moodwire.errors import BadRecordError, MoodwireError
from moodwire.ledger import Ledger
from moodwire.ports import Emit

STDIN = "-"


@dataclass(frozen=True)
class Reader:
    """Rows that cannot be read go to the ledger, and reading goes on."""

    ledger: Ledger
    zone: tzinfo = UTC
    date_order: DateOrder | None = None
    encoding: str | None = None

    def in_order(self, names: Sequence[str], on_row: Callable[[], None] = lambda: None) -> Sorter:
        """All rows of the files, ready to be drained in time order."""
        for name in names:
            check_readable(name)
        sorter = Sorter(self.ledger)
        for name in names:
            with ExitStack() as stack:
                path = Path(name)
                if is_pipe(name):  # day and month order may take a second reading
                    path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "piped")
                    with _open(name) as pipe, path.open("wb") as copy:
                        shutil.copyfileobj(pipe, copy)
                for row in self._rows(stack.enter_context(path.open("rb")), name, path):
                    sorter.add(row)
                    on_row()
        return sorter

    def stream(self, name: str, emit: Emit) -> None:
        """A pipe's tweets as they come, until it is closed."""
        with _open(name) as pipe:
            for row in self._rows(pipe, name, None):
                emit(row.tweet)

    def follow(self, name: str, emit: Emit) -> None:
        """A file's tweets in time order, then those added to it, for ever.

        A file that is replaced is read from its start. The store knows which tweets it has.
        """
        path, sorter = Path(name), Sorter(self.ledger)

        def caught_up() -> None:
            for row in sorter.drain():
                emit(row.tweet)

        while True:
            before = path.stat()
            with path.open("rb") as file:
                growing = file.read(2) not in (b"\x1f\x8b", b"\xff\xfe", b"\xfe\xff")
            raw: io.RawIOBase = Followed(path, caught_up) if growing else io.FileIO(path)
            with io.BufferedReader(raw) as stream, suppress(ReplacedError):
                for row in self._rows(stream, name, path):
                    sorter.add(row)
            caught_up()
            while not path.exists() or not (growing or _changed(before, path.stat())):
                time.sleep(1)

    def _rows(self, stream: "io.BufferedReader[Any]", name: str, path: Path | None) -> Iterator[Row]:
        name = "standard input" if name == STDIN else os.fsencode(name).decode(errors="replace")
        dates = Dates(self.zone, self.date_order, (lambda: self._times(path)) if path else None)
        # A digest of the tweets so far. The same file, or a longer one, derives the same ids.
        origin = b""
        try:
            for line, fields in read_records(read_lines(stream, self.encoding)):
                try:
                    if isinstance(fields, BadRecordError):
                        raise fields
                    tweet = to_tweet(fields, dates, origin)
                except BadRecordError as error:
                    self.ledger.set_aside(f"{name}:{line}", str(error))
                    continue
                origin = digest(origin, tweet)
                yield Row(tweet, name, line, _note(fields, "label"), _note(fields, "split"))
        except MoodwireError as error:
            raise MoodwireError(f"{name}: {error}") from None

    def _times(self, path: Path) -> Iterator[str]:
        with path.open("rb") as stream:
            for _, fields in read_records(read_lines(stream, self.encoding)):
                with suppress(BadRecordError):
                    if isinstance(fields, dict) and (written := written_time(fields)):
                        yield written


def is_pipe(name: str) -> bool:
    return name == STDIN or not Path(name).is_file()


def check_readable(name: str) -> None:
    if name == STDIN:
        return
    if not Path(name).exists():
        raise MoodwireError(f"{name}: no such file")
    if Path(name).is_dir():
        raise MoodwireError(f"{name} is a folder; name the files in it")


def _open(name: str) -> io.BufferedReader:
    # Not sys.stdin, whose lock a waiting thread would still hold when Python exits.
    return open(sys.stdin.fileno() if name == STDIN else name, "rb", closefd=name != STDIN)


def _changed(before: os.stat_result, now: os.stat_result) -> bool:
    return (before.st_mtime_ns, before.st_size) != (now.st_mtime_ns, now.st_size)


def _note(fields: dict[str, object], name: str) -> str | None:
    """A field that only training reads. Whatever is in it must not cost the tweet."""
    with suppress(BadRecordError):
        return short(fields, name)
    return None
