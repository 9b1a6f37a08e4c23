"""The rows of an xlsx workbook: of every sheet that has a text column."""

import itertools
import warnings
import zipfile
from collections.abc import Iterator
from typing import IO, Any

from moodwire.connectors.files.tables import MOST_TITLE_ROWS, Record, table_records
from moodwire.connectors.shapes.columns import Columns
from moodwire.errors import MoodwireError

MAX_UNPACKED_BYTES = 2**30
_MOST_ROWS = 2**20  # the format's limit


def workbook_records(file: IO[bytes], columns: Columns) -> Iterator[Record]:
    found = False
    for rows in _sheets(file):
        filled = ((number, cells) for number, cells in rows if any(cells))
        for _, header in itertools.islice(filled, MOST_TITLE_ROWS + 1):
            if "text" in columns.find(tuple(header)):
                found = True
                # A note beside the table is not text that spilt out of its cell.
                within = ((number, cells[: len(header)]) for number, cells in filled)
                yield from table_records(header, within, columns)
                break
    if not found:
        raise MoodwireError("no sheet has a column named text; name it with --column text=HEADING")


def _sheets(file: IO[bytes]) -> Iterator[Iterator[tuple[int, list[str]]]]:
    import openpyxl
    from openpyxl.utils.escape import unescape

    def rows(
        sheet: Any,
    ) -> Iterator[tuple[int, list[str]]]:
        sheet.reset_dimensions()  # some writers state a size that leaves rows out
        try:
            for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
                if number > _MOST_ROWS:  # openpyxl would fill the gap up to any row's number
                    raise OverflowError
                yield number, ["" if cell is None else unescape(str(cell)) for cell in cells]
        except Exception as error:
            kind = type(error).__name__  # its own words may quote a cell
            raise MoodwireError(f"the sheet {sheet.title!r} is damaged ({kind})") from error

    try:
        if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_UNPACKED_BYTES:
            raise MoodwireError("unpacks to more than 1 GiB; save it as CSV")
        with warnings.catch_warnings(action="ignore"):  # about styles that we do not read
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
    except MoodwireError:
        raise
    except Exception as error:  # a damaged workbook fails in many ways
        raise MoodwireError(
            "is a zip file, but not an xlsx workbook that opens; "
            "unpack an account archive, and name its data/tweets.js"
        ) from error
    return map(rows, book.worksheets)
