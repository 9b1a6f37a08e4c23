"""Recognises JSON Lines, a JSON document or a table by its content, and cuts it into records."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator

from moodwire.connectors.files.lines import MAX_LINE_CHARS
from moodwire.connectors.files.tables import (
    MOST_TITLE_ROWS,
    SEPARATORS,
    Line,
    Record,
    find_header,
    separated_rows,
    table_records,
)
from moodwire.connectors.shapes.recognise import Shapes
from moodwire.errors import BadRecordError, MoodwireError

_JSON_LINE = re.compile(r'\s*\{\s*"')
DOCUMENT = re.compile(
    r"""\s*(?:
        window\.YTD\.[\w.]+ \s* = \s* (?=\[)  # an account archive's script, which is never run
        | (?=\[ \s* [{\]])  # a list
        | (?=(?: \[ | \{ | \{".{0,80}[\[{] ) [ \t]* (?:[\r\n]|$))  # a value over several lines
    )""",
    re.VERBOSE,
)
_BETWEEN_VALUES = re.compile(r"[\s,;\[\]]*")
_READ_AHEAD_CHARS = 2**20


def read_records(lines: Iterable[str], shapes: Shapes) -> Iterator[Record]:
    number = 0

    def numbered() -> Iterator[Line]:
        nonlocal number
        for line in lines:
            number += 1
            yield number, line

    try:
        yield from _recognise(numbered(), shapes)
    except BadRecordError as damage:
        yield number + 1, [damage]


def _recognise(lines: Iterator[Line], shapes: Shapes) -> Iterator[Record]:
    above: list[Line] = []
    for number, line in lines:
        if not line.strip(f" \r\n{SEPARATORS}"):
            continue
        above.append((number, line))
        if len(above) == 1 and (start := DOCUMENT.match(line)):
            return _document(itertools.chain([(number, line[start.end() :])], lines), shapes)
        if _JSON_LINE.match(line):
            return _json_lines(itertools.chain(above, lines), shapes)
        if header := find_header(line, shapes.columns):
            return table_records(header[1], separated_rows(lines, header[0]), shapes.columns)
        if len(above) > MOST_TITLE_ROWS:
            break
    if not above:
        return iter(())
    raise MoodwireError(
        "found neither JSON nor a column named text; name the column with --column text=HEADING, "
        "or put a line that says text above a plain list"
    )


def _json_lines(lines: Iterable[Line], shapes: Shapes) -> Iterator[Record]:
    for number, line in lines:
        if len(line) > MAX_LINE_CHARS:
            yield number, [BadRecordError(f"the line is longer than {MAX_LINE_CHARS:,} characters")]
        elif record := line.rstrip(" \t\r\n,"):
            yield number, shapes.read(record)


def _document(lines: Iterator[Line], shapes: Shapes) -> Iterator[Record]:
    """The objects of a list, or objects one after another, holding only a few at a time.

    ijson does not serve: it knows no line numbers unless it is fed by line, which is slower than
    this, and one bad byte or half an emoji in a text would cost the rest of the document.
    """
    number, text = next(lines)
    at, decode = 0, json.JSONDecoder().raw_decode
    while True:
        start = _BETWEEN_VALUES.match(text, at).end()  # type: ignore[union-attr]
        number, at = number + text.count("\n", at, start), start
        try:
            value, end = decode(text, start)
        except (ValueError, RecursionError) as error:
            more = _read_ahead(lines) if len(text) - start <= MAX_LINE_CHARS else ""
            if more:
                text, at = text[start:] + more, 0
                continue
            if start < len(text):
                why = f"broken ({getattr(error, 'msg', 'too deep, or a huge number')})"
                if len(text) - start > MAX_LINE_CHARS:
                    why += f", or longer than {MAX_LINE_CHARS:,} characters"
                yield number, [BadRecordError(f"the JSON from here to the end is unread: {why}")]
            return
        yield number, shapes.read_value(value)
        number, at = number + text.count("\n", start, end), end


def _read_ahead(lines: Iterator[Line]) -> str:
    parts, size = [], 0
    for _, line in lines:
        parts.append(line)
        if (size := size + len(line)) > _READ_AHEAD_CHARS:
            break
    return "".join(parts)
