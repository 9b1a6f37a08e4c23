"""Writes an xlsx workbook, in which long ids stay whole and no text runs as a formula."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import IO, Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell

MOST_ROWS = 2**20  # on a sheet; the rest go on the next
# What XML cannot hold is written as _x001B_, and so is the start of text that looks like that.
_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")

Rows = Iterable[Sequence[object]]


@contextmanager
def writing_workbook(stream: IO[bytes], heading: Sequence[str]) -> Iterator[Callable[[Rows], None]]:
    book, count = Workbook(write_only=True), 0

    def new_sheet() -> Any:
        sheet = book.create_sheet("tweets")
        sheet.freeze_panes = "A2"
        sheet.append([_cell(sheet, name) for name in heading])
        return sheet

    sheet = new_sheet()

    def add(rows: Rows) -> None:
        nonlocal sheet, count
        for row in rows:
            if count == MOST_ROWS - 1:
                sheet, count = new_sheet(), 0
            sheet.append([_cell(sheet, value) for value in row])
            count += 1

    yield add
    book.save(stream)


def _cell(sheet: Any, value: object) -> object:
    if isinstance(value, datetime):
        return value.replace(tzinfo=None)  # a spreadsheet knows no zones
    if not (value and isinstance(value, str)):
        return None if value == "" else value
    cell = WriteOnlyCell(sheet, _ESCAPED.sub(lambda found: f"_x{ord(found[0]):04X}_", value))
    cell.data_type = "s"
    return cell
