"""Recognises JSON Lines, a JSON document, an archive or a table, and cuts it into records."""

import copy
import gzip
import itertools
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO, NamedTuple

from moodwire.connectors.columns.events import Record
from moodwire.connectors.files.header import (
    MOST_TITLE_ROWS,
    SEPARATORS,
    guess_header,
    header_in,
)
from moodwire.connectors.files.lines import MAX_LINE_CHARS, PIECE_CHARS, GrowingLines, Line, Lines
from moodwire.connectors.files.separated import NumberedRow, ends_in_text, separated_rows
from moodwire.connectors.files.tables import Ending, TableRecords, first_few
from moodwire.connectors.services.recognise import Shapes
from moodwire.errors import BadRecordError, MoodwireError

MAX_JSON_VALUES = 2_000_000  # in one record; each takes some 70 bytes, however short it is
_TOO_LARGE = f"longer than {MAX_LINE_CHARS:,} characters, or has over {MAX_JSON_VALUES:,} values"
_LONGEST_TITLE = 2**17
_CUT = "?" * (_LONGEST_TITLE + 1)  # stands for a longer line, which no row could hold
_BLANKS = f" \r\n{SEPARATORS}"
_AFTER_A_RECORD = " \t\r\n,"
JSON_LINE = re.compile(r'\s*\{\s*"')
_JSON_KEY = re.compile(r'\s*"[^"]*"\s*:')
DOCUMENT = re.compile(
    r"""\s*(?:
        window\.YTD\.[\w.]+ \s* = \s* (?=\[)  # an account archive's script, which is never run
        | (?=\[ [\s\[]* [{\]])  # a list, or a list of pages
        | (?=(?: \[ | \{ | \{".{0,80}[\[{] ) [ \t]* (?:[\r\n]|$))  # a value over several lines
    )""",
    re.VERBOSE,
)
_BETWEEN_VALUES = re.compile(r"[\s,;\[\]]*")


class Header(NamedTuple):
    """What it takes to read on in a table."""

    separator: str
    cells: list[str]


def read_records(lines: Lines, shapes: Shapes) -> Iterator[Record]:
    try:
        first = lines.first_piece(f"\ufeff{_BLANKS}")
        if start := DOCUMENT.match(text := first.removeprefix("\ufeff")):
            yield from _document(lines.number + 1, text[start.end() :], lines.text, shapes)
        elif first:
            yield from LineRecords(lines, shapes).read(lines.starting(first))
        return
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        damage = f"the rest of the compressed file is damaged ({error})"
    except UnicodeError:
        damage = f"the rest is not {lines.text.encoding} text; check --encoding"
    yield lines.number + 1, [BadRecordError(damage)]


class LineRecords:
    """Reads JSON Lines or a table, whichever shows first: a line of JSON, or a header.

    The lines may come in several parts. Given a `header`, they are all rows of that table.
    `ending` tells how the rows of the file before this one ended.
    """

    def __init__(
        self,
        source: Lines | GrowingLines,
        shapes: Shapes,
        header: Header | None = None,
        ending: Ending | None = None,
    ) -> None:
        self._source, self._shapes = source, shapes
        self.is_json, self._separator = False, header.separator if header else ""
        self._table = header and TableRecords(shapes.layouts, True, (), header.cells, ending)
        self._ending = ending
        self.held: list[Line] = []  # the last lines, which cannot be read without those to come

    @property
    def header(self) -> Header | None:
        if (table := self._table) and table.has_header and table.first:
            return Header(self._separator, list(table.first))
        return None

    @property
    def ending(self) -> Ending | None:
        return self._table.ending if self._table else self._ending

    @property
    def _width(self) -> int:
        return len(self._table.first or ()) if self._table else 0

    def read(self, lines: Iterator[Line], is_last: bool = True) -> Iterator[Record]:
        lines = self._recognised(lines, is_last)
        if not self._table:
            return _json_lines(lines, self._shapes)
        self._source.most_chars, held = PIECE_CHARS, None if is_last else self.held
        rows = separated_rows(lines, self._separator, self._width, held)
        return self._table.records(rows, None if is_last else self._open_rows)

    def _open_rows(self) -> Iterator[NumberedRow]:
        return separated_rows(iter(self._source.rest), self._separator, self._width)

    def trial(self, is_wary: bool) -> Iterator[Record]:
        """The records that would come if the file ended here. They will be read again.

        If it `is_wary`, a row that seems to be cut short is refused.
        """
        its = copy.copy(self)
        lines = list(its._recognised(iter(self._source.rest), is_last=True))
        if not its._table:
            return _json_lines(lines, self._shapes)
        if is_wary and ends_in_text(lines, its._separator, its._width):
            return iter([(lines[0][0], [BadRecordError("a quotation mark is not closed")])])
        rows = separated_rows(iter(lines), its._separator, its._width)
        return its._table.trial(rows, is_wary)

    def _recognised(self, lines: Iterator[Line], is_last: bool) -> Iterator[Line]:
        """Find the format if it is still unknown, and return the lines that can be read now."""
        lines, self.held = itertools.chain(self.held, lines) if self.held else lines, []
        if self.is_json or self._table:
            return lines
        layouts, header = self._shapes.layouts, None
        most_titles = 0 if layouts.is_stream and layouts.columns.text_position else MOST_TITLE_ROWS
        top: list[Line] = []
        for number, line in lines:
            if JSON_LINE.match(line):
                self.is_json = True
                return itertools.chain(top, [(number, line)], lines)
            if top and _JSON_KEY.match(line) and top[-1][1].strip() == "{":
                raise MoodwireError("has other lines above its JSON; remove them")
            if line.strip(_BLANKS):
                top.append((number, _CUT if len(line) > _LONGEST_TITLE else line))
                header = header_in(line, len(top) - 1, layouts.columns)
                if header or len(top) > most_titles:
                    break
        if not (header or len(top) >= (1 if is_last or layouts.columns.text_position else 2)):
            self.held = top
            return iter(())
        rest = [] if is_last or len(top) > MOST_TITLE_ROWS else self._source.rest
        seen = [line for _, line in top + rest if line.strip(_BLANKS)]
        separator, at = header or guess_header(seen, layouts.columns)
        if at and at >= len(top):  # The header itself has no end yet.
            self.held = top
            return iter(())
        titles = list(separated_rows(iter(top[: at or 0]), separator))
        self._separator = separator
        self._table = TableRecords(layouts, at is not None, titles, ending=self._ending)
        return itertools.chain(top[at or 0 :], lines)


def _json_lines(lines: Iterable[Line], shapes: Shapes) -> Iterator[Record]:
    lines = iter(lines)
    first = first_few(lines, shapes.layouts.sample_rows, lambda line: len(line[1]))
    shapes.layouts.look_at(_decoded(line) for _, line in first)
    for number, line in itertools.chain(first, lines):
        if len(line) > MAX_JSON_VALUES and _is_too_large(line):
            yield number, [BadRecordError(f"the line is {_TOO_LARGE}")]
        elif record := line if line.endswith("}\n") else line.rstrip(_AFTER_A_RECORD):
            yield number, shapes.read(record)


def _decoded(line: str) -> object:
    with suppress(ValueError, RecursionError):
        return len(line) <= MAX_JSON_VALUES and json.loads(line.rstrip(_AFTER_A_RECORD))
    return None


def _is_too_large(text: str) -> bool:
    return len(text) > MAX_LINE_CHARS or sum(map(text.count, ",[{")) > MAX_JSON_VALUES


def _document(number: int, text: str, rest: IO[str], shapes: Shapes) -> Iterator[Record]:
    values = _values(number, text, rest)
    first = first_few(values, shapes.layouts.sample_rows, lambda found: found[2])
    shapes.layouts.look_at(value for _, value, _ in first)
    for number, value, _ in itertools.chain(first, values):
        yield number, [value] if isinstance(value, BadRecordError) else shapes.read_value(value)


def _values(number: int, text: str, rest: IO[str]) -> Iterator[tuple[int, object, int]]:
    """The line, value and length of each object in a list, or of objects one after another.

    ijson does not serve: it knows no line numbers unless it is fed by line, which is slower than
    this, and one bad byte or half an emoji in a text would cost the rest of the document.
    """
    at, decode = 0, json.JSONDecoder().raw_decode
    while True:
        start = _BETWEEN_VALUES.match(text, at).end()  # type: ignore[union-attr]
        number, at = number + text.count("\n", at, start), start
        try:
            value, end = decode(text, start)
        except (ValueError, RecursionError) as error:
            more = rest.read(max(PIECE_CHARS, (len(text) - start) // 4))
            text, at = text[start:] + more, 0
            why = f"broken ({getattr(error, 'msg', 'too deep, or a huge number')})"
            if _is_too_large(text):
                why = f"it is broken, or one value is {_TOO_LARGE}; save it as JSON Lines"
            elif more:
                continue
            if text:
                yield number, BadRecordError(f"the JSON from here to the end is unread: {why}"), 0
            return
        yield number, value, end - start
        number, at = number + text.count("\n", start, end), end
