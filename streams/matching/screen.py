"""A quick look that spares most texts, and most words, the work of reading them closely."""

import re
from collections import defaultdict
from collections.abc import Iterable

from moodwire.words import stem_of

_KEY_BYTES = 8
_LOWER = bytes(range(256)).lower()
_MARKS = bytes(byte for byte in range(128) if not chr(byte).isalnum())


class Screen:
    """Passes a text that holds the letters of some stem in a row, whatever marks lie between.

    >>> screen = Screen(["loreal", "acme"])
    >>> screen.passes("#BoycottL'Oréal"), screen.passes("Zenith")
    (True, False)
    """

    def __init__(self, stems: Iterable[str]) -> None:
        keys = {_letters(stem)[:_KEY_BYTES] for stem in stems}
        self.size, self._search = len(keys), re.compile(_any_of(keys) if keys else b"(?!)").search

    def passes(self, text: str) -> bool:
        return self._search(_letters(text)) is not None


def _letters(text: str) -> bytes:
    folded = text if text.isascii() else stem_of(text)
    return folded.encode(errors="ignore").translate(_LOWER, _MARKS)


def _any_of(keys: set[bytes]) -> bytes:
    """As a tree by first letters, so that a search does not try each key in turn."""
    if b"" in keys:
        return b""
    rests: dict[bytes, set[bytes]] = defaultdict(set)
    for key in keys:
        rests[key[:1]].add(key[1:])
    return b"(?:%s)" % b"|".join(first + _any_of(rest) for first, rest in sorted(rests.items()))
