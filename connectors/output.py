"""Writes results as JSON Lines, CSV or xlsx."""

import csv
import gzip
import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import msgspec

from moodwire.connectors.destination import open_destination
from moodwire.errors import MoodwireError
from moodwire.records import LABELS, THREADS, Result

Format = Literal["jsonl", "csv", "xlsx"]
Write = Callable[[Sequence[Result]], None]

_COLUMNS = [
    *("id", "created_at", "author", "text", "label", *LABELS, "model", "model_version", "reason"),
    *("hashtags", "brands", "reply_to_id", "conversation_id", "lang"),
    *("author_id", "repost", "repost_of", "edits", "edit_id", "muted", "corrected"),
    *(f"context_{thread}" for thread in THREADS),
]


@contextmanager
def open_output(path: Path | None, form: Format | None, inputs: Sequence[Path]) -> Iterator[Write]:
    """Write to standard output, or to a file that appears only when it is whole."""
    suffixes = [suffix.lower() for suffix in path.suffixes] if path else []
    if {".xls", ".tsv", ".parquet"} & set(suffixes) and not form:
        raise MoodwireError(f"cannot write {path}: name a .csv, .xlsx or .jsonl file")
    with ExitStack() as stack:
        stream: Any = stack.enter_context(open_destination(path, inputs))
        if suffixes[-1:] == [".gz"]:
            stream = stack.enter_context(gzip.GzipFile("", "wb", 6, stream))
        if form == "xlsx" or (not form and ".xlsx" in suffixes):
            from moodwire.connectors.spreadsheet import writing_workbook  # openpyxl is slow to load

            add = stack.enter_context(writing_workbook(stream, _COLUMNS))
            yield lambda results: add(map(_cells, results))
        elif form == "csv" or (not form and ".csv" in suffixes):
            stream.write(csv_heading(for_file=bool(path)))
            yield lambda results: stream.write(csv_rows(results))
        else:
            encode = msgspec.json.Encoder().encode_lines
            yield lambda results: stream.write(encode(results))


def csv_heading(for_file: bool) -> bytes:
    """A file starts with a byte-order mark. Without it, Excel garbles emoji."""
    return "\ufeff".encode() * for_file + _csv([_COLUMNS])


def csv_rows(results: Sequence[Result]) -> bytes:
    return _csv([[_inert(cell) for cell in _cells(result)] for result in results])


def _cells(result: Result) -> list[object]:
    record = msgspec.to_builtins(result, builtin_types=[datetime])
    record |= record["scores"] or dict.fromkeys(LABELS)
    record |= {f"context_{thread}": ids for thread, ids in record["context"].items()}
    cells = (record[column] for column in _COLUMNS)
    return [" ".join(cell) if isinstance(cell, list) else cell for cell in cells]


def _inert(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    if isinstance(cell, datetime):
        return msgspec.to_builtins(cell)
    if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@＝＋－＠")):
        return f"'{cell}"
    return cell


def _csv(rows: Sequence[Sequence[object]]) -> bytes:
    text = io.StringIO()
    # All text is quoted, or a spreadsheet that splits at semicolons would find a formula after one.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue().encode()
