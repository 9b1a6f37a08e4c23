"""Finds a table's header and separator, cuts it into rows, and gives their fields."""

import copy
import csv
import functools
import itertools
import json
import re
import statistics
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import IO, Any, TypeVar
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
_RUNS = re.compile(r"\d+|[^\W\d]+")  # of digits, and of letters
_INCHES = re.compile(r' \d{1,3}"')
# Separators that belong to a text: before a blank, in a large number, or at the end of a verse.
_PROSE = re.compile(r"[,;|] |(?<=\d),(?=\d{3}\b(?![-/]))|^[^,]*,\s*$")
_TIMES = ("created_at", "date", "time", "timezone")
_UNFINISHED = "the row is unfinished"
_TO_THE_SECOND = 6, 2  # the `Ending` of a time, where no row shows the usual one
_SAMPLE_CHARS = 2_000_000
_PARQUET_ROWS_AT_ONCE = 256
_csv_rows = functools.partial(csv.reader, skipinitialspace=True)

T = TypeVar("T")
Cells = Sequence[str]
NumberedRow = tuple[int, Cells]
Ending = tuple[int, int]  # how many parts a time has, and how long the last part or an id is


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
    widths = [len(cells) for cells in _csv_rows(lines[:MOST_TITLE_ROWS], delimiter=separator)]
    return len(widths) > 1 and len(set(widths)) == 1 and widths[0] != len(earlier)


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
    return _RUNS.sub(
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
            for cells in _csv_rows(feed(), delimiter=separator, strict=True):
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
        malformed = _MalformedRow(taken[0][1].rstrip("\r\n").split(separator))
        malformed.separator = separator
        yield taken[0][0], malformed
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


@dataclass
class TableRecords:
    """Gives the fields of a table's rows, which may come in several parts."""

    layouts: Layouts
    has_header: bool
    above: Sequence[NumberedRow] = ()  # the titles or rows above the header
    first: Cells | None = None  # It is taken from the rows, unless it is a header from elsewhere.
    ending: Ending | None = None  # that of the last row so far
    _tidier: "_Tidier | None" = None
    _last: Cells = ()

    def records(
        self,
        rows: Iterator[NumberedRow],
        open_rows: Callable[[], Iterator[NumberedRow]] | None = None,
    ) -> Iterator[Record]:
        """If more rows may come, `open_rows` gives those that have begun.

        They help to judge the columns, so that these come out as they do for the whole file.
        """
        if self.first is None:
            if (first := next(rows, None)) is None:
                return
            self.first, rows = first[1], rows if self.has_header else itertools.chain([first], rows)
        repeated, width = self.first if self.has_header else None, len(self.first)
        header = _cleaned(repeated, width) if repeated else [""] * width
        if not self._tidier:
            sample = first_few(rows, self.layouts.sample_rows, _chars_in)
            if open_rows and all(cells == repeated for _, cells in sample):
                return
            judged = [*sample, *(open_rows() if open_rows else ())][: self.layouts.sample_rows]
            cells_of = [_cleaned(cells, len(header)) for _, cells in judged if cells != repeated]
            layout = self.layouts.of_table(tuple(header), cells_of, has_header=self.has_header)
            self._tidier, rows = _Tidier(layout), itertools.chain(sample, rows)
            yield from self._rows_above(cells_of, self._tidier)
        layout, tidied = self._tidier.layout, self._tidier.tidied
        for number, written in rows:
            if written == repeated or not any(cell.strip() for cell in written):
                continue
            self._last = cells = _cleaned(written, len(header))
            if len(cells) > len(header) and _spills(cells, header):
                advice = "put a text that holds the separator in double quotes"
                cause = f"has {len(cells)} cells under {len(header)} headings; {advice}"
                yield number, [BadRecordError(cause)]
                continue
            fields = layout.fields(cells)
            if cells is not written:
                fields["written"] = None if _spills(written, header) else layout.as_written(written)
            yield number, [tidied(fields)]
        self.ending = _ending(self._last, layout) or self.ending

    def _rows_above(self, sample: Sequence[Cells], tidier: "_Tidier") -> Iterator[Record]:
        for number, cells in self.above:
            if _is_row(cells, sample, tidier.layout):
                yield number, [tidier.tidied(tidier.layout.fields(cells) | {"written": None})]
            elif len(cells) == len(tidier.layout.headings) > 1 and all(map(str.strip, cells)):
                self.layouts.tell(f"line {number} is above the header, and was skipped as a title")

    def trial(self, rows: Iterator[NumberedRow], is_wary: bool) -> Iterator[Record]:
        """The records of rows that may yet change. The table itself stays as it is.

        If it `is_wary`, a row that seems to be cut short is refused.
        """
        table = copy.copy(self)
        table._tidier, table.layouts = copy.copy(self._tidier), self.layouts.blank()
        for number, contents in table.records(rows):
            yield number, [BadRecordError(_UNFINISHED)] if is_wary and table._is_cut() else contents

    def _is_cut(self) -> bool:
        """Whether the row just read lacks cells, or ends in a shorter time or id than is usual."""
        if not self._tidier or len(self._last) < len(self._tidier.layout.headings):
            return True
        ending = _ending(self._last, self._tidier.layout)
        if not ending:
            return False
        return ending < (self.ending or (_TO_THE_SECOND if ending[0] else (0, 1)))


def first_few(rows: Iterator[T], most: int, chars_in: Callable[[T], int]) -> list[T]:
    """Take the rows by which the columns are judged. They are fewer if they are very long."""
    sample, size = [], 0
    for row in itertools.islice(rows, most):
        sample.append(row)
        if (size := size + chars_in(row)) > _SAMPLE_CHARS:
            break
    return sample


def _chars_in(row: NumberedRow) -> int:
    return sum(len(cell) + 1 for cell in row[1])


def _ending(cells: Cells, layout: Layout) -> Ending | None:
    """How long a row's last cell is, if that is its time or its id.

    An edit can mend any other cell of a stored tweet, but not these.
    """
    last, places = len(layout.headings) - 1, layout.places
    if len(cells) <= last:
        return None
    if any(places.get(name) == last for name in _TIMES):
        runs = _RUNS.findall(cells[last])
        return len(runs), len("".join(runs[-1:]))
    if places.get("id", places.get("url")) == last:
        return 0, len(cells[last].rpartition("/")[2])
    return None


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


class _Tidier:
    """Undoes what a table's writer did to its cells."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._by_twarc = "author.username" in layout.headings
        self._is_ours = "model_version" in layout.headings
        self._ids_rounded = True  # until a long id shows its last digits

    def tidied(self, fields: Fields) -> Fields:
        cell = self._tidy(fields)
        if written := fields.get("written"):
            self._tidy(written)
        if not self._is_ours:  # The texts in our own output were repaired when they were read.
            fields["unrepaired"] = cell
            repair_text(fields)
        if reviewed := fields.get("reviewed"):
            reviewed |= {n: self._bare(reviewed[n]) for n in ("text", "title") if reviewed.get(n)}
        return fields

    def _bare(self, text: str) -> str:
        text = text[1:] if _GUARDED.match(text) else text
        is_escaped = self._by_twarc and not text.startswith(("b'", 'b"'))
        return text.replace("\\n", "\n") if is_escaped else text

    def _tidy(self, fields: Fields) -> str:
        """Returns the text with its entities, which tell a tag from talk about one."""
        fields.pop("action", None)  # In a sheet, "delete" is only somebody's note.
        if fields.get("author") == "nan":  # This is how pandas writes an empty cell.
            del fields["author"]
        fields["text"] = unescape(cell := self._bare(fields.get("text", "")))
        if self._ids_rounded and len(id := fields.get("id", "").strip()) > 16:
            self._ids_rounded = bool(_ZEROED.fullmatch(id))
            fields["id"] = "" if self._ids_rounded else id
        return cell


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
