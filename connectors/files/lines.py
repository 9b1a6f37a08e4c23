"""The lines of a file, which may be compressed or still growing."""

import codecs
import functools
import gzip
import io
from collections.abc import Iterable, Iterator
from typing import Any

MAX_LINE_CHARS = 32_000_000  # a data frame of 100,000 plain records fits in one JSON value
PIECE_CHARS = 2**20
GZIP, UTF16 = b"\x1f\x8b", (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)  # how such files start

Line = tuple[int, str]


class Lines:
    """A file's text, which is read in pieces so that one endless line cannot fill the memory."""

    def __init__(self, stream: io.BufferedReader, encoding: str | None) -> None:
        self._stream, self._encoding = stream, encoding
        self.number = 0  # of the last line that was read
        self.most_chars = MAX_LINE_CHARS  # A longer line is cut soon after this.
        self.rest: list[Line] = []  # Unlike in a growing file, no line is kept back.

    @functools.cached_property
    def text(self) -> io.TextIOWrapper:
        """The unpacked and decoded stream. Bytes that do not decode become surrogates."""
        source: Any = self._stream
        source = gzip.GzipFile(fileobj=source) if source.peek(2)[:2] == GZIP else source
        encoding = self._encoding or ("utf-16" if source.peek(2)[:2] in UTF16 else "utf-8")
        return io.TextIOWrapper(source, encoding, errors="surrogateescape", newline="")

    def first_piece(self, blanks: str) -> str:
        """The first piece of the first line that holds more than these characters."""
        while (piece := self.text.readline(PIECE_CHARS)) and not piece.strip(blanks):
            self.number += piece.endswith(("\r", "\n"))
        return piece

    def starting(self, piece: str) -> Iterator[Line]:
        """The numbered lines, from the one that starts with this piece."""
        while line := piece:
            self.number += 1
            while len(piece) == PIECE_CHARS and piece[-1] not in "\r\n":
                piece = self.text.readline(PIECE_CHARS)
                line += piece if len(line) <= self.most_chars + PIECE_CHARS else ""
            yield self.number, line.removeprefix("\ufeff")
            piece = self.text.readline(PIECE_CHARS)


class GrowingLines:
    """The lines of a file that comes in pieces, which may end inside a line or a character."""

    def __init__(self, encoding: str | None) -> None:
        decoder = codecs.getincrementaldecoder(encoding or "utf-8")("surrogateescape")
        self._decoder = io.IncrementalNewlineDecoder(decoder, translate=False)
        self._begun = ""
        self.number = 0  # of the last whole line
        self.most_chars = MAX_LINE_CHARS  # A longer line is cut soon after this.

    def add(self, pieces: Iterable[bytes]) -> Iterator[Line]:
        """The lines that these pieces complete."""
        for piece in pieces:
            for part in io.StringIO(self._decoder.decode(piece), newline=""):
                line = self._begun + part if len(self._begun) <= self.most_chars else self._begun
                if part[-1] in "\r\n":
                    self.number, self._begun = self.number + 1, ""
                    yield self.number, line.removeprefix("\ufeff")
                else:
                    self._begun = line

    @property
    def rest(self) -> list[Line]:
        """The line that has no line break yet, if there is one."""
        line = self._begun + self._decoder.getstate()[0].decode("ascii", "surrogateescape")
        return [(self.number + 1, line.removeprefix("\ufeff"))] if line else []
