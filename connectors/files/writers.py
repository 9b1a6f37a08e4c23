"""Writes results as JSON Lines, CSV or xlsx."""

import codecs
import csv
import errno
import glob
import gzip
import itertools
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import IO, Any, BinaryIO, Literal

import msgspec

from moodwire.errors import ClosedOutputError, MoodwireError
from moodwire.records import LABELS, THREADS, Result, facet_names
from moodwire.sources import link_to

_NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
MOST_ROWS = 2**20  # on a sheet; the rest go on the next
# What XML cannot hold is written as _x001B_, and so is the start of text that looks like that.
_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")

Format = Literal["jsonl", "csv", "xlsx"]

_COLUMNS = [
    *("id", "created_at", "author", "text", "label", *LABELS, "model", "model_version", "reason"),
    *("hashtags", "brands", "reply_to_id", "conversation_id", "lang"),
    *("author_id", "repost", "repost_of", "edits", "edit_id", "muted", "corrected"),
    *(f"context_{thread}" for thread in THREADS),
    *("edited_at", "source", "url", "followers", "likes", "reposts", "replies"),
    *("language", "topics", "intent"),
]
_NAMES = ("brands", "topics")  # the lists whose items often hold blanks
_NEGATIVE = re.compile(r"-[0-9]{1,15}(?:\.[0-9]{1,15})?")


@contextmanager
def open_destination(path: Path | None, inputs: Sequence[Path] = ()) -> Iterator[BinaryIO]:
    """Open the output, unless it is one of the `inputs`. Among those, "-" is standard input."""
    name = path or "standard output"
    try:
        with _whole_file(path, inputs) if path else _standard_output() as stream:
            yield stream
    except BrokenPipeError:
        raise ClosedOutputError(f"{name} was closed before the end") from None
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise MoodwireError(
            f"cannot write {name}: {error.strerror}; make room, or name another --output"
        ) from error


def _standard_output() -> BinaryIO:
    if sys.stdout is None:
        raise BrokenPipeError
    # Not sys.stdout's own buffer, which Python would try to write again at its exit.
    return open(sys.stdout.fileno(), "wb", closefd=False)


@contextmanager
def _whole_file(path: Path, inputs: Sequence[Path]) -> Iterator[BinaryIO]:
    if not path.parent.is_dir():
        raise MoodwireError(f"cannot write {path}: there is no folder {path.parent}")
    if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
        with path.open("wb") as stream:
            yield stream
        return
    if any(_is_same(path, source) for source in inputs):
        raise MoodwireError(f"{path} is also the input; name another --output")
    path = path.resolve()
    for left in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):  # left by a killed run
        left.unlink(missing_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as stream:
            if path.exists():
                partial.chmod(path.stat().st_mode)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())  # some disks say only now that they are full
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _is_same(path: Path, source: Path) -> bool:
    with suppress(OSError):
        return os.path.samestat(path.stat(), os.fstat(0) if source == Path("-") else source.stat())
    return False


@dataclass(frozen=True)
class OutputLayout:
    """A row for each tweet, with columns for each of `brands`; or for each of their mentions."""

    brands: Sequence[str] = ()
    by_mention: bool = False
    facets: Sequence[str] = ()  # If empty, the first results name them.
    # The input's other columns: their headings, and by id the cells that are not yet written.
    other_headings: dict[str, None] = field(default_factory=dict)
    others: dict[str, dict[str, str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.by_mention and not self.brands:
            raise MoodwireError(
                "--mentions needs a brand, and there is none; give one with --brand"
            )

    def records(self, results: Sequence[Result]) -> Sequence[object]:
        if not self.by_mention:
            return [result.for_output() for result in results]
        return [r.flat(m) for r in results for m in r.mentions if m.brand in self.brands]

    def table(self, batches: Iterable[Sequence[Result]]) -> Iterator[Sequence[object]]:
        """The heading, and then the rows. The columns are known once the first batch has come."""
        batches = iter(batches)
        first = next(batches, ())
        facets = self.facets or facet_names(first)
        by_brand = ("label", "intent", "excluded", *facets)
        ours = [*_COLUMNS, *facets, *(f"{key}_{b}" for key in by_brand for b in self.brands)]
        ours = [*_COLUMNS, "brand", "via", "excluded", *facets] if self.by_mention else ours
        yield _with_inputs(ours, self.other_headings)
        separators = ["; " if name in _NAMES else " " for name in ours]
        for results in itertools.chain([first], batches):
            others = {result.id: self.others.pop(result.id, {}) for result in results}
            for record in msgspec.to_builtins(self.records(results), builtin_types=[datetime]):
                record |= record["scores"] or {}
                record["url"] = record["url"] or link_to(record["id"], record["created_at"])
                record |= {f"context_{thread}": ids for thread, ids in record["context"].items()}
                for mention, name in itertools.product(record.get("mentions", ()), by_brand):
                    record[f"{name}_{mention['brand']}"] = mention.get(name)
                cells = zip(map(record.get, ours), separators, strict=True)
                row = [_joined(c, mark) if isinstance(c, list) else c for c, mark in cells]
                yield row + [_kept(others[record["id"]].get(name)) for name in self.other_headings]


def _with_inputs(ours: Sequence[str], inputs: Iterable[str]) -> list[str]:
    """Our headings, and then the input's. One of those whose name is taken gains "input_"."""
    heading = list(ours)
    for name in inputs:
        while name in heading:
            name = f"input_{name}"
        heading.append(name)
    return heading


def _joined(items: list[str], separator: str) -> str:
    """A list as one cell. As in CSV, an item that holds the separator goes in double quotes.

    >>> _joined(["US Airways", "Tea; cake"], "; ")
    'US Airways; "Tea; cake"'
    """
    mark = separator[0]
    quoted = ('"' + s.replace('"', '""') + '"' if mark in s or '"' in s else s for s in items)
    return separator.join(quoted)


def _kept(cell: str | None) -> object:
    """An input's cell. A negative number becomes a number, so it is not guarded as a formula."""
    return Decimal(cell) if cell and _NEGATIVE.fullmatch(cell) else cell


def format_of(path: Path | None, form: Format | None) -> Format:
    suffixes = {suffix.lower() for suffix in path.suffixes} if path else set()
    if {".xls", ".tsv", ".parquet"} & suffixes and not form:
        raise MoodwireError(f"cannot write {path}: name a .csv, .xlsx or .jsonl file")
    return form or ("xlsx" if ".xlsx" in suffixes else "csv" if ".csv" in suffixes else "jsonl")


def write_output(
    path: Path | None,
    form: Format | None,
    inputs: Sequence[Path],
    layout: OutputLayout,
    batches: Iterable[Sequence[Result]],
) -> None:
    """Write to standard output, or to a file that appears only when it is whole.

    No batch is asked for until the output is open, so a bad --output costs no reading.
    """
    form, is_packed = format_of(path, form), path and path.suffix.lower() == ".gz"
    with (
        open_destination(path, inputs) as stream,
        gzip.GzipFile("", "wb", 6, stream) if is_packed else nullcontext(stream) as packed,
    ):
        write_results(packed, form, batches, layout, for_file=bool(path))


def write_results(
    stream: Any,
    form: Format,
    batches: Iterable[Sequence[Result]],
    layout: OutputLayout,
    for_file: bool = True,
) -> None:
    if form == "jsonl":
        encode = msgspec.json.Encoder().encode_lines
        stream.writelines(encode(layout.records(results)) for results in batches)
    elif form == "xlsx":
        write_workbook(stream, layout.table(batches))
    else:
        # A file starts with a byte-order mark. Without it, Excel garbles emoji.
        text = codecs.getwriter("utf-8-sig" if for_file else "utf-8")(stream)
        # All text is quoted, or a sheet that splits at semicolons would find a formula after one.
        writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows(map(_inert, row) for row in layout.table(batches))


def write_workbook(stream: IO[bytes], rows: Iterator[Sequence[object]]) -> None:
    """Write as many sheets as the rows need. The first row is the heading of each sheet."""
    from openpyxl import Workbook  # It is slow to import, and most runs write no workbook.
    from openpyxl.cell import WriteOnlyCell

    book, heading = Workbook(write_only=True), next(rows)

    def as_cell(sheet: Any, value: object) -> object:
        if isinstance(value, datetime):
            return value.replace(tzinfo=None)  # A spreadsheet knows no zones.
        if not (value and isinstance(value, str)):
            return None if value == "" else value
        cell = WriteOnlyCell(sheet, _ESCAPED.sub(lambda found: f"_x{ord(found[0]):04X}_", value))
        cell.data_type = "s"  # This keeps a text from being taken for a formula.
        return cell

    while (first := list(itertools.islice(rows, 1))) or not book.worksheets:
        sheet = book.create_sheet("tweets")
        sheet.freeze_panes = "A2"
        for row in itertools.chain([heading], first, itertools.islice(rows, MOST_ROWS - 2)):
            sheet.append([as_cell(sheet, value) for value in row])
    book.save(stream)


def _inert(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    if isinstance(cell, datetime):
        return msgspec.to_builtins(cell)
    if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@＝＋－＠")):
        return f"'{cell}"
    return cell
