"""Finds a table's header and separator, or says that it has none."""

import csv
import statistics
from collections.abc import Sequence

from moodwire.connectors.columns import judging
from moodwire.connectors.columns.headings import senses
from moodwire.connectors.columns.layouts import Layouts
from moodwire.errors import MoodwireError

SEPARATORS = ",;\t|"
MOST_TITLE_ROWS = 50
NO_HEADER = -1
_NO_SEPARATOR = "\x1f"
_LONGEST_HEADING = 8  # in words

Line = tuple[int, str]
Cells = Sequence[str]


class HeaderSearch:
    """A usual name for the text marks the header at once. Else the first rows are weighed."""

    def __init__(self, layouts: Layouts) -> None:
        self._columns = layouts.columns

    def is_header(self, cells: Cells, place: int) -> bool:
        """Further down, a cell that says "tweet" or "comment" may be a row's kind."""
        if self._columns.text_position:
            return False
        return self._columns.names_text(cells) and not (place and _has_data(cells))

    def in_line(self, line: str, place: int) -> tuple[str, int] | None:
        """The separator and the line's place, if it is the header."""
        readings = [(mark, _cells(line, mark)) for mark in SEPARATORS]
        if found := [(m, cells) for m, cells in readings if self.is_header(cells, place)]:
            mark, cells = max(found, key=lambda header: len(header[1]))
            return (mark if len(cells) > 1 else _NO_SEPARATOR), place
        return None

    def among_lines(self, lines: Sequence[str]) -> tuple[str, int]:
        def width(mark: str) -> tuple[float, int]:
            """A separator gives most lines the same number of cells. A text's commas do not."""
            widths = [len(_cells(line, mark)) for line in lines]
            usual = max(statistics.multimode(widths))
            return widths.count(usual) / len(widths) if usual > 1 else 0, usual

        mark = max(SEPARATORS, key=width)
        mark = mark if width(mark)[0] > 0.5 or width(mark)[1] > 2 else _NO_SEPARATOR
        return mark, self.among_rows([_cells(line, mark) for line in lines])

    def among_rows(self, rows: Sequence[Cells]) -> int:
        """The header's place, or NO_HEADER for a table whose text was named by its position."""
        for place, cells in enumerate(rows):
            if not _has_data(cells) and self._columns.names_text(cells, by_words=True):
                is_title = _size(cells) < 2 <= max(map(_size, rows))
                if not (is_title or self._columns.text_position):
                    return place
        widest = max(map(_size, rows), default=0)
        place = next((n for n, cells in enumerate(rows) if 2 * _size(cells) > widest), 0)
        if rows and _heads(rows[place], rows[place + 1 :]):
            return place
        if self._columns.text_position:
            return NO_HEADER
        raise MoodwireError(self._advice(rows[place:]))

    def _advice(self, rows: Sequence[Cells]) -> str:
        if rows and len(rows[0]) > 1 and _has_data(rows[0]):
            words = [len(cell.split()) * (not judging.is_date(cell)) for cell in rows[0][:200]]
            return (
                "has no header; name its columns by position, counted from 1, as in --column "
                f"text={words.index(max(words)) + 1}, and likewise id, author and created_at"
            )
        return (
            "found neither JSON nor a column of text; name the column with --column text=HEADING, "
            "or give --column text=1 for a plain list"
        )


def _cells(line: str, mark: str) -> list[str]:
    if len(line) > csv.field_size_limit():
        return []
    return next(csv.reader([line], delimiter=mark, skipinitialspace=True))


def _size(cells: Cells) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _has_data(cells: Cells) -> bool:
    filled = judging.filled(cells[:200])
    return any(len(c.split()) > _LONGEST_HEADING or judging.kind_of(c) != "words" for c in filled)


def _heads(cells: Cells, below: Sequence[Cells]) -> bool:
    """Whether these are headings: words that we know, or words above numbers and times."""
    if _has_data(cells):
        return False
    known = [cell for cell in cells if senses(cell) and "unknown" not in senses(cell)]
    return bool(known) or (len(cells) > 1 and any(_is_typed(row) for row in below[:3]))


def _is_typed(cells: Cells) -> bool:
    return any(judging.kind_of(cell) != "words" for cell in judging.filled(cells[:200]))
