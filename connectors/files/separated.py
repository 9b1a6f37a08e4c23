"""Cuts lines into rows at a separator, also where a quotation mark is stray or not doubled."""

import csv
import functools
import re
from collections import deque
from collections.abc import Iterator, Sequence

from moodwire.connectors.columns.fields import MAX_TEXT_CHARS
from moodwire.connectors.files.lines import PIECE_CHARS, Line

RUNS = re.compile(r"\d+|[^\W\d]+")  # of digits, and of letters
_INCHES = re.compile(r' \d{1,3}"')
# Separators that belong to a text: before a blank, in a large number, or at the end of a verse.
_PROSE = re.compile(r"[,;|] |(?<=\d),(?=\d{3}\b(?![-/]))|^[^,]*,\s*$")
csv_rows = functools.partial(csv.reader, skipinitialspace=True)

Cells = Sequence[str]
NumberedRow = tuple[int, Cells]


class _MalformedRow(list[str]):
    """A line that is not sound CSV, cut at every separator."""

    def __init__(self, line: str, separator: str) -> None:
        super().__init__(line.rstrip("\r\n").split(separator))
        self._separator = separator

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
        texts = map(self._separator.join, cells)
        return [t[1:-1] if len(t) > 1 and t[0] == t[-1] == '"' and width > 1 else t for t in texts]


class _Quotation:
    """Tells a text of several lines from a stray quotation mark that swallows the rows below.

    Both can be sound CSV. But after a stray mark, the first line is a whole row by itself, and so
    are the next. Times or long ids of one form in one column soon show that. Failing those, it
    takes more lines, whose separators have no blank after them as a sentence's commas have.
    """

    def __init__(self, line: str, separator: str, width: int) -> None:
        self._separator, self._first = separator, line
        self._width = width or line.count(separator) + 1
        self._is_row = line.count(separator) >= self._width - 1
        self._lines, self._rows, self._certain_rows = 1, int(self._is_row), 0

    @functools.cached_property
    def _forms(self) -> dict[int, str]:
        """The first line's times and long ids by their places, from the end if after the text."""
        cells = self._first.rstrip("\r\n").split(self._separator)
        opens = [n for n, cell in enumerate(cells[: self._width]) if cell.lstrip()[:1] == '"']
        text = opens[-1] if opens else 0
        forms = {n: _form(cells[n]) for n in (*range(text), *range(text + 1 - self._width, 0))}
        return {n: form for n, form in forms.items() if "9" in form or form.count("0") > 2}

    def add(self, line: str) -> None:
        self._lines += 1
        if self._width == 1:
            self._rows += not line.isspace()
        elif self._is_row and line.count(self._separator) >= self._width - 1:
            cells = line.rstrip("\r\n").split(self._separator)
            is_certain = any(_form(cells[n]) == form for n, form in self._forms.items())
            self._certain_rows += is_certain
            self._rows += is_certain or (self._is_tight(line) and self._is_tight(self._first))

    def _is_tight(self, line: str) -> bool:
        """Whether a line has enough separators that cannot be a sentence's or a number's."""
        return _PROSE.sub("", line).count(self._separator) >= self._width - 1

    @property
    def resembles_rows(self) -> bool:
        return 2 * self._rows > self._lines

    def is_stray(self) -> bool:
        """Whether there is no need to wait for a closing mark."""
        is_long = self._rows >= 20 and self._width > 1
        return (self._certain_rows >= 2 or is_long) and self.resembles_rows

    def was_stray(self, last_line: str) -> bool:
        """Whether the mark that closed it belongs to another row."""
        if self._rows < max(2, 0.9 * self._lines):
            return False
        if self._certain_rows:
            return True
        if self._width == 1:
            return self._rows >= 30 and bool(_INCHES.search(last_line))
        return self._rows >= (3 if _INCHES.search(last_line) else 10)


def _form(cell: str) -> str:
    """A cell with each of its words and numbers reduced to one sign.

    >>> _form("2024-03-01T09:05Z"), _form("x1890000000000000001")
    ('0-0-0a0:0a', 'a9')
    """
    return RUNS.sub(
        lambda run: "a" if not run[0].isdigit() else "9" if len(run[0]) > 8 else "0",
        cell.strip(' "')[:80],
    )


def separated_rows(
    lines: Iterator[Line], separator: str, width: int = 0, held: list[Line] | None = None
) -> Iterator[NumberedRow]:
    """The rows, whose usual `width` is that of the first unless it is given.

    If more lines may come, pass `held`. It is given those of a row whose quotation is still open.
    """
    taken: list[Line] = []  # the lines of the row being read
    returned: deque[Line] = deque()  # those that a broken row had swallowed
    quotation: _Quotation | None = None

    def feed() -> Iterator[str]:
        nonlocal quotation
        size = 0
        while line := returned.popleft() if returned else next(lines, None):
            if quotation:
                quotation.add(line[1])
            taken.append(line)
            yield line[1]
            if not taken:
                continue
            size = len(line[1]) + (size if quotation else 0)
            quotation = quotation or _Quotation(line[1], separator, width)
            # Only the last swallowed line may start a long row, or reading would be quadratic.
            if returned or len(taken) > MAX_TEXT_CHARS or size > PIECE_CHARS:
                return
            if quotation.is_stray():
                return
        if held is not None:
            held.extend(taken)

    while True:
        try:
            for cells in csv_rows(feed(), delimiter=separator, strict=True):
                if quotation and quotation.was_stray(taken[-1][1]):
                    break
                yield taken[0][0], cells
                taken, quotation, width = [], None, width or len(cells)
            else:
                return
        except csv.Error:
            if held:
                return
        # A quotation mark that is part of the text. It must not swallow the rows after it.
        returned.extendleft(reversed(taken[1:]))
        yield taken[0][0], _MalformedRow(taken[0][1], separator)
        taken, quotation = [], None


def ends_in_text(lines: Sequence[Line], separator: str, width: int) -> bool:
    """Whether the lines seem to stop inside a quoted text, whose writer has more to say."""
    held: list[Line] = []
    deque(separated_rows(iter(lines), separator, width, held), maxlen=0)
    if not held:
        return False
    whole = [line for _, line in held if line.endswith(("\r", "\n"))]
    if len(whole) < min(2, len(held)):
        return True
    quotation = _Quotation(whole[0], separator, width)
    for line in whole[1:]:
        quotation.add(line)
    return not quotation.resembles_rows


def mended(cells: Cells, width: int) -> Cells:
    """The row itself if it was sound CSV, or else a new one of its likeliest cells."""
    return cells.mended(width) if isinstance(cells, _MalformedRow) else cells
