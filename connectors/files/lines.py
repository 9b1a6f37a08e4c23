"""The lines of a file, which may be compressed or still growing."""

import codecs
import functools
import gzip
import io
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

MAX_LINE_CHARS = 32_000_000  # a data frame of 100,000 plain records fits in one JSON value
PIECE_CHARS = 2**20
GZIP, UTF16 = b"\x1f\x8b", (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)  # how such files start
_POLL_S = 0.05
_TAIL_BYTES = 4096
# A last line without a line break is whole once the file has been left alone for this long.
_SETTLED_S = 5.0

Line = tuple[int, str]


class Lines:
    """A file's text, which is read in pieces so that one endless line cannot fill the memory."""

    def __init__(self, stream: io.BufferedReader, encoding: str | None) -> None:
        self._stream, self._encoding = stream, encoding
        self.number = 0  # of the last line that was read
        self.most_chars = MAX_LINE_CHARS  # A longer line is cut soon after this.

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


class ReplacedError(Exception):
    """The followed file no longer holds what we read of it."""


class Followed(io.RawIOBase):
    """A file that ends only once another has taken its name.

    At its present end, reading calls `caught_up` and waits for more.
    """

    def __init__(self, path: Path, caught_up: Callable[[], None]) -> None:
        self._path, self._caught_up = path, caught_up
        self._file = path.open("rb", buffering=0)
        self._tail = b""  # the last bytes read
        self._supplied_break = False

    def readable(self) -> bool:
        return True

    def close(self) -> None:
        self._file.close()
        super().close()

    def readinto(self, buffer: Any) -> int:
        while True:
            moved = self._moved()  # Checked first, so that nothing added before the move is lost.
            count = self._file.readinto(buffer) or 0
            if self._rewritten(self._file.tell() - count):
                raise ReplacedError
            if count or moved:
                self._tail = (self._tail + bytes(buffer[:count]))[-_TAIL_BYTES:]
                self._supplied_break = False
                return count
            if self._ends_without_break():
                buffer[:1], self._supplied_break = b"\n", True
                return 1
            self._caught_up()
            time.sleep(_POLL_S)

    def _rewritten(self, end: int) -> bool:
        return os.pread(self._file.fileno(), len(self._tail), end - len(self._tail)) != self._tail

    def _moved(self) -> bool:
        try:
            return not os.path.samestat(self._path.stat(), os.fstat(self._file.fileno()))
        except FileNotFoundError:
            return False  # between the two steps of a rotation

    def _ends_without_break(self) -> bool:
        if self._supplied_break or self._tail.endswith(b"\n"):
            return False
        last = self._tail.rpartition(b"\n")[2]
        if last.startswith(b"{") and not last.rstrip().endswith(b"}"):
            return False  # The writer has more of this object in its buffer.
        return time.time() - os.fstat(self._file.fileno()).st_mtime > _SETTLED_S
