"""Finds a table's header and separator, and gives its rows' fields."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from xml.sax.saxutils import unescape

from moodwire.connectors.shapes.columns import Columns
from moodwire.connectors.shapes.fields import MAX_TEXT_CHARS
from moodwire.connectors.shapes.recognise import Contents
from moodwire.errors import BadRecordError

SEPARATORS = ",;\t|"
MOST_TITLE_ROWS = 50
_NO_SEPARATOR = "\x1f"
_GUARDED = re.compile(r"'(?=[=+\-@])")  # how a cell is kept from running as a formula
_ZEROED = re.compile(r"\d{15}0{2,4}")  # a spreadsheet keeps fifteen digits

Line = tuple[int, str]
Record = tuple[int, Contents]  # with the line or row where it starts


def find_header(line: str, columns: Columns) -> tuple[str, list[str]] | None:
    """The separator and cells that make this line a header, if any do."""
    if len(line) > csv.field_size_limit():
        return None
    readings = [(mark, next(csv.reader([line], delimiter=mark))) for mark in SEPARATORS]
    headers = [(mark, cells) for mark, cells in readings if "text" in columns.find(tuple(cells))]
    if not headers:
        return None
    mark, cells = max(headers, key=lambda header: len(header[1]))
    return (mark if len(cells) > 1 else _NO_SEPARATOR), cells


def separated_rows(lines: Iterator[Line], separator: str) -> Iterator[tuple[int, list[str]]]:
    taken: list[Line] = []  # the lines of the row being read
    returned: deque[Line] = deque()  # those that a broken row had swallowed

    def feed() -> Iterator[str]:
        while line := returned.popleft() if returned else next(lines, None):
            taken.append(line)
            yield line[1]
            # Of the swallowed lines only the last may run on, or each could swallow the rest again.
            if taken and (returned or len(taken) > MAX_TEXT_CHARS):
                return

    def new_reader() -> Iterator[list[str]]:
        return csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True)

    rows = new_reader()
    while True:
        taken.clear()
        try:
            cells = next(rows)
        except StopIteration:
            return
        except csv.Error:
            # A quotation mark that is part of the text. It must not swallow the rows after it.
            returned.extendleft(reversed(taken[1:]))
            rows = new_reader()
            cells = taken[0][1].rstrip("\r\n").split(separator)
        yield taken[0][0], cells


def table_records(
    header: Sequence[str], rows: Iterable[tuple[int, Sequence[str]]], columns: Columns
) -> Iterator[Record]:
    places = columns.find(tuple(header))
    columns.check(header, places)
    by_twarc = "author.username" in header
    ids_rounded = True  # until a long id shows its last digits
    for number, cells in rows:
        if cells == header or not any(cell.strip() for cell in cells):
            continue
        if any(cell.strip() for cell in cells[len(header) :]):
            advice = "put a text that holds the separator in double quotes"
            cause = f"has {len(cells)} cells under {len(header)} headings; {advice}"
            yield number, [BadRecordError(cause)]
            continue
        fields = {field: cells[place] for field, place in places.items() if place < len(cells)}
        fields.pop("action", None)  # in a sheet, "delete" there is somebody's note
        if fields.get("author") == "nan":  # a table has no null, and this is how pandas spells it
            del fields["author"]
        text = unescape(fields.get("text", ""))
        text = text[1:] if _GUARDED.match(text) else text
        fields["text"] = text.replace("\\n", "\n") if by_twarc else text
        if ids_rounded and len(id := fields.get("id", "").strip()) > 16:
            ids_rounded = bool(_ZEROED.fullmatch(id))
            fields["id"] = "" if ids_rounded else id
        yield number, [fields]
