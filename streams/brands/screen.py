"""A quick look that spares most texts, and most words, the work of reading them closely."""

import re
from collections import defaultdict
from collections.abc import Iterable

from moodwire.text.words import stem_of

_KEY_BYTES = 8
_LOWER = bytes(range(256)).lower()
_MARKS = bytes(byte for byte in range(128) if not chr(byte).isalnum())
_WIDE_MARKS = re.compile("[\u2010-\u201f]")  # dashes and curly quotation marks
# All but punctuation and emoji, which are the only characters beyond ASCII in most texts.
_LETTER = re.compile(
    "[\xaa-\u1fff\u2070-\u24ff\u2c00-\ufdff\ufe20-\U0001f2ff\U00020000-\U0003ffff]"
)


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
    if not text.isascii():
        text = _WIDE_MARKS.sub("", stem_of(text) if _LETTER.search(text) else text)
    return text.encode(errors="ignore").translate(_LOWER, _MARKS)


def _any_of(keys: set[bytes]) -> bytes:
    """As a tree by first letters, so that a search does not try each key in turn."""
    if b"" in keys:
        return b""
    rests: dict[bytes, set[bytes]] = defaultdict(set)
    for key in keys:
        rests[key[:1]].add(key[1:])
    return b"(?:%s)" % b"|".join(first + _any_of(rest) for first, rest in sorted(rests.items()))
