"""The rows of an xlsx workbook: of every sheet that has a text column."""

import itertools
import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import IO, Any

from moodwire.connectors.columns.events import Record
from moodwire.connectors.columns.layouts import Layouts
from moodwire.connectors.files.header import (
    MOST_TITLE_ROWS,
    header_among,
    is_header,
)
from moodwire.connectors.files.separated import NumberedRow
from moodwire.connectors.files.tables import TableRecords
from moodwire.errors import MoodwireError

MAX_UNPACKED_BYTES = 2**30
_MOST_ROWS = 2**20  # the format's limit
# openpyxl streams a sheet by rows, but holds all else: the shared texts, styles, and a row's cells.
_MOST_HELD_BYTES, _MOST_TEXTS, _MOST_TAGS = 2**27, 1_500_000, 150_000
_TEXT_END = re.compile(rb"</(?:\w+:)?si>|<(?:\w+:)?si ?/>")
_ROW_END = re.compile(rb"</(?:\w+:)?row>|<(?:\w+:)?row\b[^<>]{0,200}/>")
_UNREAD = re.compile(r"xl/(?:calcChain|pivotCache/|media/|comments|embeddings/|model/|drawings/)")


def workbook_records(file: IO[bytes], layouts: Layouts) -> Iterator[Record]:
    """The rows of each sheet that names a text. Only if none does is a sheet's text guessed."""
    found = False
    unnamed: list[tuple[list[NumberedRow], Iterator[NumberedRow]]] = []
    for rows in _sheets(file):
        top: list[NumberedRow] = []
        for row in itertools.islice(rows, MOST_TITLE_ROWS + 1):
            top.append(row)
            if is_header(row[1], len(top) - 1, layouts.columns):
                found = True
                yield from _table(top, len(top) - 1, rows, layouts)
                break
        else:
            unnamed += [(top, rows)] if top else []
    if found:
        return
    if not unnamed:
        raise MoodwireError("no sheet has a column of text; name it with --column text=HEADING")
    top, rest = max(unnamed, key=lambda sheet: len(sheet[0]))
    if len(unnamed) > 1:
        layouts.tell("no sheet names its text, so only the first long one is read")
    at = header_among([cells for _, cells in top], layouts.columns)
    yield from _table(top, at, rest, layouts)


def _table(
    top: list[NumberedRow], at: int | None, rest: Iterator[NumberedRow], layouts: Layouts
) -> Iterator[Record]:
    """A sheet's records. Cells to the right of the header are notes, and are left out."""
    width = max(len(cells) for _, cells in top) if at is None else len(top[at][1])
    rows = itertools.chain(top[at or 0 :], rest)
    within = ((number, [*cells[:width], *[""] * (width - len(cells))]) for number, cells in rows)
    return TableRecords(layouts, at is not None, top[: at or 0]).records(within)


def _check_size(book: zipfile.ZipFile) -> None:
    """Refuse a workbook that openpyxl could not open in a bounded amount of memory."""
    if sum(part.file_size for part in book.infolist()) > MAX_UNPACKED_BYTES:
        raise MoodwireError("unpacks to more than 1 GiB; save it as CSV")
    held = texts = 0
    for part in (part for part in book.infolist() if not _UNREAD.match(part.filename)):
        tags = size = 0  # since the end of a row or of a shared text
        with book.open(part) as stream:
            while chunk := stream.read(2**16):
                ends = len(_TEXT_END.findall(chunk)) if b"si" in chunk else 0
                has_rows = not ends and _ROW_END.search(chunk)
                tags = 0 if ends or has_rows else tags + chunk.count(b"<")
                size += 0 if has_rows else len(chunk)
                texts += ends
                if tags > _MOST_TAGS or texts > _MOST_TEXTS or held + size > _MOST_HELD_BYTES:
                    raise MoodwireError(
                        "has too many texts, styles or cells in a row; save it as CSV"
                    )
        held += size


def _sheets(file: IO[bytes]) -> Iterator[Iterator[NumberedRow]]:
    import openpyxl  # It is slow to import.
    from openpyxl.utils.escape import unescape

    def rows(sheet: Any) -> Iterator[NumberedRow]:
        sheet.reset_dimensions()  # some writers state a size that leaves rows out
        try:
            for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
                if number > _MOST_ROWS:  # openpyxl would fill the gap up to any row's number
                    raise OverflowError
                if any(row := ["" if cell is None else unescape(str(cell)) for cell in cells]):
                    yield number, row
        except Exception as error:
            kind = type(error).__name__  # Its message could quote a cell.
            raise MoodwireError(f"the sheet {sheet.title!r} is damaged ({kind})") from error

    try:
        _check_size(zipfile.ZipFile(file))
        with warnings.catch_warnings(action="ignore"):  # about styles that we do not read
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    except MoodwireError:
        raise
    except Exception as error:  # a damaged workbook fails in many ways
        raise MoodwireError(
            "is a zip file, but not an xlsx workbook that opens; "
            "unpack an account archive, and name its data/tweets.js"
        ) from error
    return map(rows, book.worksheets)
