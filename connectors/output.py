"""Writes results as JSON Lines, CSV or xlsx."""

import csv
import gzip
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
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
    *("edited_at", "source"),
]


@dataclass(frozen=True)
class Layout:
    """A row for each tweet, with a label for each of `brands`; or for each of their mentions."""

    brands: Sequence[str] = ()
    by_mention: bool = False

    @property
    def heading(self) -> list[str]:
        if self.by_mention:
            return [*_COLUMNS, "brand", "via", "excluded"]
        return [*_COLUMNS, *(f"label_{brand}" for brand in self.brands)]

    def records(self, results: Sequence[Result]) -> Sequence[object]:
        if not self.by_mention:
            return results
        return [r.flat(m) for r in results for m in r.mentions if m.brand in self.brands]

    def rows(self, results: Sequence[Result]) -> Iterator[list[object]]:
        heading = self.heading
        for record in msgspec.to_builtins(self.records(results), builtin_types=[datetime]):
            record |= record["scores"] or {}
            record |= {f"context_{thread}": ids for thread, ids in record["context"].items()}
            record |= {f"label_{m['brand']}": m["label"] for m in record.get("mentions", ())}
            cells = map(record.get, heading)
            yield [" ".join(cell) if isinstance(cell, list) else cell for cell in cells]


@contextmanager
def open_output(
    path: Path | None, form: Format | None, inputs: Sequence[Path], layout: Layout
) -> Iterator[Write]:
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

            add = stack.enter_context(writing_workbook(stream, layout.heading))
            yield lambda results: add(layout.rows(results))
        elif form == "csv" or (not form and ".csv" in suffixes):
            stream.write(_csv_heading(layout, for_file=bool(path)))
            yield lambda results: stream.write(_csv(layout.rows(results)))
        else:
            encode = msgspec.json.Encoder().encode_lines
            yield lambda results: stream.write(encode(layout.records(results)))


def csv_file(batches: Iterable[Sequence[Result]], brands: Sequence[str]) -> Iterator[bytes]:
    layout = Layout(brands)
    yield _csv_heading(layout, for_file=True)
    yield from (_csv(layout.rows(results)) for results in batches)


def _csv_heading(layout: Layout, for_file: bool) -> bytes:
    """A file starts with a byte-order mark. Without it, Excel garbles emoji."""
    return "\ufeff".encode() * for_file + _csv([layout.heading])


def _inert(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    if isinstance(cell, datetime):
        return msgspec.to_builtins(cell)
    if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@＝＋－＠")):
        return f"'{cell}"
    return cell


def _csv(rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    # All text is quoted, or a spreadsheet that splits at semicolons would find a formula after one.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_inert, row) for row in rows)
    return text.getvalue().encode()
