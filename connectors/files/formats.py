"""Recognises JSON Lines, a JSON document, an archive or a table, and cuts it into records."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from moodwire.connectors.files.lines import MAX_LINE_CHARS, PIECE_CHARS, whole_line
from moodwire.connectors.files.tables import (
    MOST_TITLE_ROWS,
    SEPARATORS,
    HeaderSearch,
    Line,
    Record,
    separated_rows,
    table_records,
)
from moodwire.connectors.services.recognise import Shapes
from moodwire.errors import BadRecordError, MoodwireError
from moodwire.records import Tweet

MAX_JSON_VALUES = 2_000_000  # in one record; each takes some 70 bytes, however short it is
_TOO_LARGE = f"longer than {MAX_LINE_CHARS:,} characters, or has over {MAX_JSON_VALUES:,} values"
_LONGEST_TITLE = 2**17
_CUT = "?" * (_LONGEST_TITLE + 1)  # stands for a longer line, which no row could hold
_JSON_LINE = re.compile(r'\s*\{\s*"')
DOCUMENT = re.compile(
    r"""\s*(?:
        window\.YTD\.[\w.]+ \s* = \s* (?=\[)  # an account archive's script, which is never run
        | (?=\[ [\s\[]* [{\]])  # a list, or a list of pages
        | (?=(?: \[ | \{ | \{".{0,80}[\[{] ) [ \t]* (?:[\r\n]|$))  # a value over several lines
    )""",
    re.VERBOSE,
)
_BETWEEN_VALUES = re.compile(r"[\s,;\[\]]*")

_SAME_START_CHARS = 20
_LATEST_S = 1e11  # well short of the year 9999, past which a time cannot be written


class _Lines:
    """Numbers the lines, and joins the pieces of a long one as far as `most_chars`."""

    def __init__(self, pieces: Iterator[str]) -> None:
        self.number, self.most_chars, self._pieces = 0, MAX_LINE_CHARS, pieces

    def first_piece(self) -> str:
        """The first piece of the first line that is not empty."""
        for piece in self._pieces:
            if piece.strip(f"\ufeff \r\n{SEPARATORS}"):
                return piece
            self.number += piece.endswith(("\r", "\n"))
        return ""

    def starting(self, piece: str) -> Iterator[Line]:
        for line in itertools.chain([piece], self._pieces):
            self.number += 1
            if len(line) == PIECE_CHARS:
                line = whole_line(line, self._pieces, self.most_chars)
            yield self.number, line.removeprefix("\ufeff")


def read_records(pieces: Iterator[str], shapes: Shapes) -> Iterator[Record]:
    lines = _Lines(pieces)
    try:
        first = lines.first_piece()
        if start := DOCUMENT.match(text := first.removeprefix("\ufeff")):
            yield from _document(lines.number + 1, text[start.end() :], pieces, shapes)
        elif first:
            yield from _by_lines(lines, first, shapes)
    except BadRecordError as damage:
        yield lines.number + 1, [damage]


def _by_lines(source: _Lines, first: str, shapes: Shapes) -> Iterator[Record]:
    lines, search = source.starting(first), HeaderSearch(shapes.layouts)
    above: list[Line] = []
    header, most = None, shapes.layouts.top_lines or MOST_TITLE_ROWS + 1
    for number, line in lines:
        if _JSON_LINE.match(line):
            return _json_lines(itertools.chain(above, [(number, line)], lines), shapes)
        if line.strip(f" \r\n{SEPARATORS}"):
            is_long = len(line) > _LONGEST_TITLE
            above.append((number, _CUT if is_long else line))
            if (header := search.in_line(line, len(above) - 1)) or len(above) >= most:
                break
    shapes.layouts.top_lines = len(above) or None
    source.most_chars = PIECE_CHARS
    separator, at = header or search.among_lines([line for _, line in above])
    titles = separated_rows(iter(above[: max(at, 0)]), separator)
    rows = separated_rows(itertools.chain(above[max(at, 0) :], lines), separator)
    return table_records(list(titles), rows, shapes.layouts, has_header=at >= 0)


def _json_lines(lines: Iterable[Line], shapes: Shapes) -> Iterator[Record]:
    for number, line in lines:
        if len(line) > MAX_JSON_VALUES and _is_too_large(line):
            yield number, [BadRecordError(f"the line is {_TOO_LARGE}")]
        elif record := line if line.endswith("}\n") else line.rstrip(" \t\r\n,"):
            yield number, shapes.read(record)


def _is_too_large(text: str) -> bool:
    return len(text) > MAX_LINE_CHARS or sum(map(text.count, ",[{")) > MAX_JSON_VALUES


def _document(number: int, text: str, pieces: Iterator[str], shapes: Shapes) -> Iterator[Record]:
    """The objects of a list, or objects one after another, holding only a few at a time.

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
            more = _read_ahead(pieces, (len(text) - start) // 4)
            text, at = text[start:] + more, 0
            is_too_large = _is_too_large(text)
            if more and not is_too_large:
                continue
            if text:
                why = f"broken ({getattr(error, 'msg', 'too deep, or a huge number')})"
                if is_too_large:
                    why = f"it is broken, or one value is {_TOO_LARGE}; save it as JSON Lines"
                yield number, [BadRecordError(f"the JSON from here to the end is unread: {why}")]
            return
        yield number, shapes.read_value(value)
        number, at = number + text.count("\n", start, end), end


def _read_ahead(pieces: Iterator[str], chars: int) -> str:
    parts, size = [], 0
    for piece in pieces:
        parts.append(piece)
        if (size := size + len(piece)) >= max(chars, PIECE_CHARS):
            break
    return "".join(parts)


class ArchiveFolder:
    """What X's account archive keeps beside its tweets: their author, and long posts' texts."""

    def __init__(self, folder: Path) -> None:
        try:
            accounts = _entries(folder / "account.js", "account")
            self._author = [(a["username"].lower(), str(a["accountId"])) for a in accounts]
            self._notes = {
                note["createdAt"][:19]: msgspec.convert(note["core"]["text"], str)
                for note in _entries(folder / "note-tweet.js", "noteTweet")
            }
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            kind = type(error).__name__  # Its message could quote a post.
            raise MoodwireError(f"account.js or note-tweet.js is damaged ({kind})") from error

    def complete(self, tweet: Tweet) -> None:
        """Add the author and the whole text. A long text is matched by its time and its start."""
        if self._author and not tweet.author:
            tweet.author, tweet.author_id = self._author[0]
        for seconds in (0, -1, 1) if self._notes and 0 < tweet.time_s < _LATEST_S else ():
            time = datetime.fromtimestamp(tweet.time_s + seconds, UTC)
            note = self._notes.get(f"{time:%Y-%m-%dT%H:%M:%S}")
            if note and note[:_SAME_START_CHARS] in tweet.text:
                tweet.text = note
                return


def _entries(path: Path, key: str) -> list[Any]:
    if not path.is_file():
        return []
    return [entry[key] for entry in msgspec.json.decode(path.read_bytes().partition(b"=")[2])]
