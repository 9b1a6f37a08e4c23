"""Finds a table's header and separator, cuts it into rows, and gives their fields."""

import csv
import functools
import itertools
import json
import re
import statistics
from collections import deque
from collections.abc import Iterator, Sequence
from datetime import date
from typing import IO, Any
from xml.sax.saxutils import unescape

from moodwire.connectors.columns import judging
from moodwire.connectors.columns.fields import MAX_TEXT_CHARS, Fields, repair_text
from moodwire.connectors.columns.headings import senses
from moodwire.connectors.columns.layouts import Columns, Layout, Layouts
from moodwire.connectors.files.lines import PIECE_CHARS, Line
from moodwire.connectors.services.recognise import Record
from moodwire.errors import BadRecordError, MoodwireError

SEPARATORS = ",;\t|"
MOST_TITLE_ROWS = 50
_NO_SEPARATOR = "\x1f"
_LONGEST_HEADING = 8  # in words
_GUARDED = re.compile(r"'(?=[=+\-@])")  # how a cell is kept from running as a formula
_ZEROED = re.compile(r"\d{15}0{2,4}")  # an id of which a spreadsheet has kept fifteen digits
_SAMPLE_CHARS = 2_000_000
_PARQUET_ROWS_AT_ONCE = 256
_csv_rows = functools.partial(csv.reader, skipinitialspace=True)

Cells = Sequence[str]
NumberedRow = tuple[int, Cells]


def is_header(cells: Cells, place: int, columns: Columns) -> bool:
    """Whether a row names a text. Below the top, "tweet" beside data may be a row's kind."""
    if columns.text_position:
        return False
    return columns.names_text(cells) and not (place and _has_data(cells))


def header_in(line: str, place: int, columns: Columns) -> tuple[str, int] | None:
    """The separator and the line's place, if it is the header."""
    readings = [(mark, _cells(line, mark)) for mark in SEPARATORS]
    if found := [(mark, cells) for mark, cells in readings if is_header(cells, place, columns)]:
        mark, cells = max(found, key=lambda header: len(header[1]))
        return (mark if len(cells) > 1 else _NO_SEPARATOR), place
    return None


def guess_header(lines: Sequence[str], columns: Columns) -> tuple[str, int | None]:
    """The separator and the header's place, where no line has a usual name for the text."""

    def width(mark: str) -> tuple[float, int]:
        """A separator gives most lines the same number of cells. A text's commas do not."""
        widths = [len(_cells(line, mark)) for line in lines]
        usual = max(statistics.multimode(widths))
        return widths.count(usual) / len(widths) if usual > 1 else 0, usual

    mark = max(SEPARATORS, key=width)
    mark = mark if width(mark)[0] > 0.5 or width(mark)[1] > 2 else _NO_SEPARATOR
    return mark, header_among([_cells(line, mark) for line in lines], columns)


def header_among(rows: Sequence[Cells], columns: Columns) -> int | None:
    """The header's place. A table whose text was named by its position may have none."""
    widest = max(map(_size, rows), default=0)
    for place, cells in enumerate(() if columns.text_position else rows):
        is_title = _size(cells) < 2 <= widest
        if not (is_title or _has_data(cells)) and columns.names_text(cells, by_words=True):
            return place
    place = next((n for n, cells in enumerate(rows) if 2 * _size(cells) > widest), 0)
    first = rows[place] if rows else ()
    if _heads(first, rows[place + 1 :]):
        return place
    if columns.text_position:
        return None
    if len(first) > 1 and _has_data(first):
        words = [len(cell.split()) * (not judging.is_date(cell)) for cell in first[:200]]
        raise MoodwireError(
            "has no header; name its columns by position, counted from 1, as in --column "
            f"text={words.index(max(words)) + 1}, and likewise id, author and created_at"
        )
    raise MoodwireError(
        "found neither JSON nor a column of text; name the column with --column text=HEADING, "
        "or give --column text=1 for a plain list"
    )


def _cells(line: str, mark: str) -> list[str]:
    if len(line) > csv.field_size_limit():
        return []
    return next(_csv_rows([line], delimiter=mark))


def _size(cells: Cells) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _has_data(cells: Cells) -> bool:
    filled = judging.filled(cells[:200])
    return any(len(c.split()) > _LONGEST_HEADING or judging.kind_of(c) != "words" for c in filled)


def _heads(cells: Cells, below: Sequence[Cells]) -> bool:
    """Whether these are headings: words that we know, or words above numbers and times."""
    is_known = any(senses(cell) and "unknown" not in senses(cell) for cell in cells)
    is_above_data = len(cells) > 1 and any(map(_is_typed, below[:3]))
    return (is_known or is_above_data) and not _has_data(cells)


def _is_typed(cells: Cells) -> bool:
    return any(judging.kind_of(cell) != "words" for cell in judging.filled(cells[:200]))


class _MalformedRow(list[str]):
    """A line that is not sound CSV, cut at every separator."""

    separator = ""

    def mended(self, width: int) -> list[str]:
        """The cells, if the writer quoted a text but did not double the quotes inside it."""
        cells: list[list[str]] = []
        is_open, spare = False, len(self) - width
        for n, part in enumerate(self):
            if is_open and spare > 0:
                cells[-1].append(part)
                spare -= 1
            else:
                cells.append([part])
                is_open = part.startswith('"')
                part = part[1:]
            # A quote before a separator closes the cell, unless a later one is left to do so.
            if is_open and part.endswith('"'):
                later = next((p for p in self[n + 1 : n + 1 + spare] if '"' in p), '"')
                is_open = not later.startswith('"')
        texts = map(self.separator.join, cells)
        return [t[1:-1] if len(t) > 1 and t[0] == t[-1] == '"' and width > 1 else t for t in texts]


def separated_rows(lines: Iterator[Line], separator: str) -> Iterator[NumberedRow]:
    taken: list[Line] = []  # the lines of the row being read
    returned: deque[Line] = deque()  # those that a broken row had swallowed
    size = 0

    def feed() -> Iterator[str]:
        nonlocal size
        while line := returned.popleft() if returned else next(lines, None):
            taken.append(line)
            size += len(line[1])
            yield line[1]
            # Only the last swallowed line may start a long row, or reading would be quadratic.
            if taken and (returned or len(taken) > MAX_TEXT_CHARS or size > PIECE_CHARS):
                return

    while True:
        try:
            for cells in _csv_rows(feed(), delimiter=separator, strict=True):
                yield taken[0][0], cells
                taken, size = [], 0
            return
        except csv.Error:
            # A quotation mark that is part of the text. It must not swallow the rows after it.
            returned.extendleft(reversed(taken[1:]))
            malformed = _MalformedRow(taken[0][1].rstrip("\r\n").split(separator))
            malformed.separator = separator
        yield taken[0][0], malformed
        taken, size = [], 0


def table_records(
    above: Sequence[NumberedRow], rows: Iterator[NumberedRow], layouts: Layouts, has_header: bool
) -> Iterator[Record]:
    """The fields of each row. `rows` start with the header, and titles or rows lie `above` it."""
    if (first := next(rows, None)) is None:
        return
    header = _cleaned(first[1], len(first[1])) if has_header else [""] * len(first[1])
    rows, sample, size = rows if has_header else itertools.chain([first], rows), [], 0
    for row in itertools.islice(rows, layouts.sample_rows):
        sample.append(row)
        if (size := size + sum(len(cell) + 1 for cell in row[1])) > _SAMPLE_CHARS:
            break
    cells_of = [
        _cleaned(cells, len(header)) for _, cells in sample if cells != first[1] or not has_header
    ]
    layout = layouts.of_table(tuple(header), cells_of, has_header=has_header)
    table = _Table(layout)
    for number, cells in above:
        if _is_row(cells, cells_of, layout):
            fields = layout.fields(cells) | {"written": None}
            yield number, [table.tidied(fields)]
        elif len(cells) == len(header) > 1 and all(cell.strip() for cell in cells):
            layouts.tell(f"line {number} is above the header, and was skipped as a title")
    for number, written in itertools.chain(sample, rows):
        if (has_header and written == first[1]) or not any(cell.strip() for cell in written):
            continue
        cells = _cleaned(written, len(header))
        if len(cells) > len(header) and _spills(cells, header):
            advice = "put a text that holds the separator in double quotes"
            cause = f"has {len(cells)} cells under {len(header)} headings; {advice}"
            yield number, [BadRecordError(cause)]
            continue
        fields = layout.fields(cells)
        if cells is not written:
            fields["written"] = None if _spills(written, header) else layout.as_written(written)
        yield number, [table.tidied(fields)]


def _cleaned(cells: Cells, width: int) -> Cells:
    return cells.mended(width) if isinstance(cells, _MalformedRow) else cells


def _spills(cells: Cells, header: Cells) -> bool:
    return any(cell.strip() for cell in cells[len(header) :])


def _is_row(cells: Cells, sample: Sequence[Cells], layout: Layout) -> bool:
    """Whether a line above the header has numbers, times and links where the first row has."""
    if not sample or len(cells) != len(layout.headings) or not cells[layout.places["text"]].strip():
        return False
    pairs = (map(str.strip, pair) for pair in zip(cells, sample[0], strict=False))
    kinds = [(judging.kind_of(a), judging.kind_of(b)) for a, b in pairs if a and b]
    return all(a == b for a, b in kinds) and any(a != "words" for a, _ in kinds)


class _Table:
    """Undoes what a table's writer did to its cells."""

    def __init__(self, layout: Layout) -> None:
        self._by_twarc = "author.username" in layout.headings
        self._is_ours = "model_version" in layout.headings
        self._ids_rounded = True  # until a long id shows its last digits

    def tidied(self, fields: Fields) -> Fields:
        self._tidy(fields)
        if written := fields.get("written"):
            self._tidy(written)
        if not self._is_ours:  # The texts in our own output were repaired when they were read.
            repair_text(fields)
        return fields

    def _tidy(self, fields: Fields) -> None:
        fields.pop("action", None)  # In a sheet, "delete" is only somebody's note.
        if fields.get("author") == "nan":  # This is how pandas writes an empty cell.
            del fields["author"]
        text = unescape(fields.get("text", ""))
        text = text[1:] if _GUARDED.match(text) else text
        is_escaped = self._by_twarc and not text.startswith(("b'", 'b"'))
        fields["text"] = text.replace("\\n", "\n") if is_escaped else text
        if self._ids_rounded and len(id := fields.get("id", "").strip()) > 16:
            self._ids_rounded = bool(_ZEROED.fullmatch(id))
            fields["id"] = "" if self._ids_rounded else id


def parquet_rows(file: IO[bytes]) -> Iterator[dict[str, Any]]:
    from arro3.io import read_parquet  # It is slow to import.

    try:
        for batch in read_parquet(file, batch_size=_PARQUET_ROWS_AT_ONCE):
            rows = batch.to_struct_array().to_pylist()
            yield from json.loads(json.dumps(rows, default=_as_text))
    except (KeyboardInterrupt, GeneratorExit):
        raise
    except BaseException as error:  # A panic in the library's Rust is not an Exception.
        kind = type(error).__name__  # Its message could quote a cell.
        raise MoodwireError(f"is Parquet, but cannot be read ({kind}); save it as CSV") from error


def _as_text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return value.isoformat() if isinstance(value, date) else str(value)
