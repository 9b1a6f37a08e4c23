"""Finds a table's header among its first lines, and the separator that goes with it."""

import csv
import statistics
from collections.abc import Sequence

from moodwire.connectors.columns import judging
from moodwire.connectors.columns.headings import senses
from moodwire.connectors.columns.layouts import Columns
from moodwire.connectors.files.separated import Cells, csv_rows
from moodwire.errors import MoodwireError

SEPARATORS = ",;\t|"
MOST_TITLE_ROWS = 50
_NO_SEPARATOR = "\x1f"
_LONGEST_HEADING = 8  # in words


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


def has_own_header(lines: Sequence[str], separator: str, earlier: Cells, columns: Columns) -> bool:
    """Whether a table's next file starts another table, and not with more rows of this one."""
    for place, line in enumerate(lines[: MOST_TITLE_ROWS + 1 if len(earlier) > 1 else 1]):
        cells = _cells(line, separator)
        if cells == earlier or header_in(line, 1, columns):
            return True
        if len(cells) >= len(earlier) and _has_data(cells):
            break
        if not place and len(cells) > 1 and columns.names_text(cells, by_words=True):
            return not _has_data(cells)
    widths = [len(cells) for cells in csv_rows(lines[:MOST_TITLE_ROWS], delimiter=separator)]
    return len(widths) > 1 and len(set(widths)) == 1 and widths[0] != len(earlier)


def _cells(line: str, mark: str) -> list[str]:
    if len(line) > csv.field_size_limit():
        return []
    return next(csv_rows([line], delimiter=mark))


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
