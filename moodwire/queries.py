"""Brand queries: words, "phrases", @handles, #tags, $tickers, AND, OR, NOT and brackets."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Literal, NoReturn

import regex

from moodwire.errors import MoodwireError

MAX_CHARS, _MAX_DEPTH = 10_000, 20
_TERM = regex.compile(r"(?:(?<!\w)[@#$])?[^\W\ufe0f\u200d]+|\p{Extended_Pictographic}")
_ASCII_TERM = re.compile(r"(?:(?<!\w)[@#$])?\w+", re.ASCII)  # the same, three times as quick
_LINK = re.compile(r"https?://\S+")
_MARKS = re.compile("[™®℠]")
_WORD_BYTES = re.sub(rb"\W", b" ", bytes(range(256)))
_PIECE = re.compile(r'["“”][^"“”]*["“”]?|[()]|-(?=[^\s)])|[^\s()"“”]+')


def terms(text: str) -> list[str]:
    """A text's whole words in one letter case, with their @, # or $, and its emoji.

    >>> terms("@Acme's #Kettle™ is $5 😡 https://acme.com")
    ['@acme', 's', '#kettle', 'is', '$5', '😡']
    """
    text = folded(text)
    return (_ASCII_TERM if text.isascii() else _TERM).findall(text)


def folded(text: str) -> str:
    """The text in one letter case and one form of each letter, without its links."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _MARKS.sub(" ", text))
    return _LINK.sub(" ", text.casefold())


def ascii_runs(text: str) -> list[bytes]:
    """A folded text has a term only if it has all of the term's runs, which are quick to find.

    >>> ascii_runs("@acme's café")
    [b'acme', b's', b'caf']
    """
    return text.encode("ascii", "replace").translate(_WORD_BYTES).split()


@dataclass(frozen=True)
class Phrase:
    """Terms in a row. A plain word also stands for its @handle and its #tag."""

    terms: tuple[str, ...]


@dataclass(frozen=True)
class Combined:
    operator: Literal["and", "or", "not"]
    parts: tuple["Query", ...]


Query = Phrase | Combined


def parse_brand(name: str, query: str) -> Query:
    """Without a query, the name: as words, and run together as a handle or a tag would be."""
    if query.strip():
        return _Parser(name, query).query()
    words = tuple(terms(name))
    if not words:
        raise MoodwireError(f"brand {name!r} has no word in its name; give it one, or a query")
    if len(words) == 1:
        return Phrase(words)
    return Combined("or", (Phrase(words), Phrase(("".join(words),))))


class _Parser:
    """OR binds least, then AND, which may be left out, then NOT, which may be written as a dash."""

    def __init__(self, name: str, text: str) -> None:
        if len(text) > MAX_CHARS:
            raise MoodwireError(f"brand {name!r} has a query of over {MAX_CHARS:,} characters")
        self._name, self._text = name, text
        self._pieces = [(piece[0], piece.start()) for piece in _PIECE.finditer(text)]
        self._pieces.append(("", len(text)))
        self._at = 0

    def query(self) -> Query:
        query = self._any(0)
        if self._next:
            self._fail("this bracket closes nothing")
        return query

    @property
    def _next(self) -> str:
        return self._pieces[self._at][0].upper()

    def _take(self, *pieces: str) -> bool:
        found = self._next in pieces
        self._at += found
        return found

    def _any(self, depth: int) -> Query:
        parts = [self._all(depth)]
        while self._take("OR"):
            parts.append(self._all(depth))
        return parts[0] if len(parts) == 1 else Combined("or", tuple(parts))

    def _all(self, depth: int) -> Query:
        parts = [self._one(depth)]
        while self._take("AND") or self._next not in ("", ")", "OR"):
            parts.append(self._one(depth))
        return parts[0] if len(parts) == 1 else Combined("and", tuple(parts))

    def _one(self, depth: int) -> Query:
        if depth > _MAX_DEPTH:
            self._fail(f"it nests more than {_MAX_DEPTH} deep")
        if self._take("NOT", "-"):
            return Combined("not", (self._one(depth + 1),))
        if self._take("("):
            inner = self._any(depth + 1)
            if not self._take(")"):
                self._fail("a closing bracket is missing")
            return inner
        piece = self._pieces[self._at][0]
        if self._next in ("", ")", "AND", "OR") or not terms(piece):
            self._fail('a word, "phrase", @handle, #tag or $ticker is missing')
        if piece[0] in '"“”':
            if len(piece) < 2 or piece[-1] not in '"“”':
                self._fail("this quotation mark is never closed")
        elif piece.endswith(",") or re.search(r"[*|]|\w:\w", piece):
            self._fail("commas, bars, wildcards and field:value mean nothing; join words with OR")
        self._at += 1
        return Phrase(tuple(terms(piece)))

    def _fail(self, cause: str) -> NoReturn:
        place = self._pieces[self._at][1]
        shown = f"{self._text[max(0, place - 30) : place]}▶{self._text[place : place + 30]}"
        raise MoodwireError(f"brand {self._name!r}, at character {place + 1}: {cause}: {shown}")
