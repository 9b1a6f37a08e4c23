"""Recognises JSON Lines, a JSON document, an archive or a table, and cuts it into records."""

import gzip
import itertools
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

import msgspec

from moodwire.connectors.files import tables
from moodwire.connectors.files.lines import MAX_LINE_CHARS, PIECE_CHARS, Line, Lines
from moodwire.connectors.services.recognise import Record, Shapes
from moodwire.errors import BadRecordError, MoodwireError
from moodwire.records import Tweet

MAX_JSON_VALUES = 2_000_000  # in one record; each takes some 70 bytes, however short it is
_TOO_LARGE = f"longer than {MAX_LINE_CHARS:,} characters, or has over {MAX_JSON_VALUES:,} values"
_LONGEST_TITLE = 2**17
_CUT = "?" * (_LONGEST_TITLE + 1)  # stands for a longer line, which no row could hold
_BLANKS = f" \r\n{tables.SEPARATORS}"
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


def read_records(lines: Lines, shapes: Shapes) -> Iterator[Record]:
    try:
        first = lines.first_piece(f"\ufeff{_BLANKS}")
        if start := DOCUMENT.match(text := first.removeprefix("\ufeff")):
            yield from _document(lines.number + 1, text[start.end() :], lines.text, shapes)
        elif first:
            yield from _by_lines(lines, first, shapes)
        return
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        damage = f"the rest of the compressed file is damaged ({error})"
    except UnicodeError:
        damage = f"the rest is not {lines.text.encoding} text; check --encoding"
    yield lines.number + 1, [BadRecordError(damage)]


def _by_lines(source: Lines, first: str, shapes: Shapes) -> Iterator[Record]:
    """JSON Lines or a table, whichever shows first: a line of JSON, or a header."""
    lines, layouts = source.starting(first), shapes.layouts
    top: list[Line] = []
    header, most = None, layouts.top_lines or tables.MOST_TITLE_ROWS + 1
    for number, line in lines:
        if _JSON_LINE.match(line):
            return _json_lines(itertools.chain(top, [(number, line)], lines), shapes)
        if line.strip(_BLANKS):
            top.append((number, _CUT if len(line) > _LONGEST_TITLE else line))
            header = tables.header_in(line, len(top) - 1, layouts.columns)
            if header or len(top) >= most:
                break
    layouts.top_lines, source.most_chars = len(top) or None, PIECE_CHARS
    separator, at = header or tables.guess_header([line for _, line in top], layouts.columns)
    titles = list(tables.separated_rows(iter(top[: at or 0]), separator))
    rows = tables.separated_rows(itertools.chain(top[at or 0 :], lines), separator)
    return tables.table_records(titles, rows, layouts, has_header=at is not None)


def _json_lines(lines: Iterable[Line], shapes: Shapes) -> Iterator[Record]:
    for number, line in lines:
        if len(line) > MAX_JSON_VALUES and _is_too_large(line):
            yield number, [BadRecordError(f"the line is {_TOO_LARGE}")]
        elif record := line if line.endswith("}\n") else line.rstrip(" \t\r\n,"):
            yield number, shapes.read(record)


def _is_too_large(text: str) -> bool:
    return len(text) > MAX_LINE_CHARS or sum(map(text.count, ",[{")) > MAX_JSON_VALUES


def _document(number: int, text: str, rest: IO[str], shapes: Shapes) -> Iterator[Record]:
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
            more = rest.read(max(PIECE_CHARS, (len(text) - start) // 4))
            text, at = text[start:] + more, 0
            why = f"broken ({getattr(error, 'msg', 'too deep, or a huge number')})"
            if _is_too_large(text):
                why = f"it is broken, or one value is {_TOO_LARGE}; save it as JSON Lines"
            elif more:
                continue
            if text:
                yield number, [BadRecordError(f"the JSON from here to the end is unread: {why}")]
            return
        yield number, shapes.read_value(value)
        number, at = number + text.count("\n", start, end), end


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
