"""Gives the fields of a table's rows, be they from a text file, a sheet or Parquet."""

import copy
import itertools
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import IO, Any, TypeVar
from xml.sax.saxutils import unescape

from moodwire.connectors.columns import judging
from moodwire.connectors.columns.events import Record, repair_text
from moodwire.connectors.columns.fields import Fields
from moodwire.connectors.columns.layouts import Layout, Layouts
from moodwire.connectors.files.separated import RUNS, Cells, NumberedRow, mended
from moodwire.errors import BadRecordError, MoodwireError

_GUARDED = re.compile(r"'(?=[=+\-@])")  # how a cell is kept from running as a formula
_ZEROED = re.compile(r"\d{15}0{2,4}")  # an id of which a spreadsheet has kept fifteen digits
_TIMES = ("created_at", "date", "time", "timezone")
_UNFINISHED = "the row is unfinished"
_TO_THE_SECOND = 6, 2  # the `Ending` of a time, where no row shows the usual one
_SAMPLE_CHARS = 2_000_000
_PARQUET_ROWS_AT_ONCE = 256

T = TypeVar("T")
Ending = tuple[int, int]  # how many parts a time has, and how long the last part or an id is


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
        header = mended(repeated, width) if repeated else [""] * width
        if not self._tidier:
            sample = first_few(rows, self.layouts.sample_rows, _chars_in)
            if open_rows and all(cells == repeated for _, cells in sample):
                return
            judged = [*sample, *(open_rows() if open_rows else ())][: self.layouts.sample_rows]
            cells_of = [mended(cells, len(header)) for _, cells in judged if cells != repeated]
            layout = self.layouts.of_table(tuple(header), cells_of, has_header=self.has_header)
            self._tidier, rows = _Tidier(layout), itertools.chain(sample, rows)
            yield from self._rows_above(cells_of, self._tidier)
        layout, tidied = self._tidier.layout, self._tidier.tidied
        for number, written in rows:
            if written == repeated or not any(cell.strip() for cell in written):
                continue
            self._last = cells = mended(written, len(header))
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
        runs = RUNS.findall(cells[last])
        return len(runs), len("".join(runs[-1:]))
    if places.get("id", places.get("url")) == last:
        return 0, len(cells[last].rpartition("/")[2])
    return None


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
