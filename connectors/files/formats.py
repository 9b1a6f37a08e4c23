"""Recognises JSON Lines or a table by its content, and cuts it into records."""

import csv
import itertools
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping

from moodwire.connectors.files.fields import Fields, find_fields, parse_json
from moodwire.connectors.files.lines import check_length
from moodwire.errors import BadRecordError, MoodwireError

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
_MOST_TITLE_LINES = 50
_JSON_LINE = re.compile(r'\s*\{\s*"')
_JSON_DOCUMENT = re.compile(r"\s*(\[\s*(\{.*)?|\{)\s*", re.DOTALL)

Line = tuple[int, str]
# A record's first line, and its fields or why it has none.
Record = tuple[int, Fields | BadRecordError]


def read_records(lines: Iterable[str]) -> Iterator[Record]:
    number = 0

    def numbered() -> Iterator[Line]:
        nonlocal number
        for line in lines:
            number += 1
            yield number, line

    try:
        yield from _recognise(numbered())
    except BadRecordError as damage:
        yield number + 1, damage


def _recognise(lines: Iterator[Line]) -> Iterator[Record]:
    above: list[Line] = []
    for number, line in lines:
        if not line.strip(f" \r\n{_SEPARATORS}"):
            continue
        above.append((number, line))
        if _JSON_LINE.match(line):
            return _json_lines(itertools.chain(above, lines))
        if len(above) == 1 and _JSON_DOCUMENT.fullmatch(line):
            raise MoodwireError(
                "this is one JSON document; save it as JSON Lines, with one object on each line"
            )
        if header := _header(line):
            return _table(lines, *header)
        if len(above) > _MOST_TITLE_LINES:
            break
    if not above:
        return iter(())
    raise MoodwireError(
        "found neither JSON Lines nor a table with a column named text; "
        f"it starts with {above[0][1].strip()[:60]!r}"
    )


def _json_lines(lines: Iterable[Line]) -> Iterator[Record]:
    for number, line in lines:
        if line.strip():
            try:
                check_length(line)
                yield number, parse_json(line)
            except BadRecordError as error:
                yield number, error


def _header(line: str) -> tuple[str, list[str]] | None:
    """The separator and cells that make this line a header, if any do."""
    if len(line) > csv.field_size_limit():
        return None
    readings = [(mark, next(csv.reader([line], delimiter=mark))) for mark in _SEPARATORS]
    headers = [(mark, cells) for mark, cells in readings if "text" in find_fields(tuple(cells))]
    if not headers:
        return None
    mark, cells = max(headers, key=lambda header: len(header[1]))
    return (mark if len(cells) > 1 else _NO_SEPARATOR), cells


def _table(lines: Iterator[Line], separator: str, header: list[str]) -> Iterator[Record]:
    places = find_fields(tuple(header))
    taken: list[Line] = []  # the lines of the row being read
    returned: deque[Line] = deque()

    def feed() -> Iterator[str]:
        while line := returned.popleft() if returned else next(lines, None):
            taken.append(line)
            yield line[1]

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
        if cells != header and any(cell.strip() for cell in cells):
            yield taken[0][0], _row(cells, len(header), places)


def _row(cells: list[str], width: int, places: Mapping[str, int]) -> Fields | BadRecordError:
    if any(cell.strip() for cell in cells[width:]):
        return BadRecordError(
            f"has {len(cells)} cells under {width} headings; "
            "put a text that holds the separator in double quotes"
        )
    return {field: cells[place] for field, place in places.items() if place < len(cells)}
