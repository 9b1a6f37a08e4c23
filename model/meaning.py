"""Decides whether a name that is also an everyday word means the brand in a text.

The target head reads the text with the name masked, and gives a vector for the sense that fits
the gap. The word and the way that it is spelt give another, and their product is the log of the
odds of another meaning. So the name never reaches a mood, and a masked text can be cached.
"""

import re
from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from moodwire.model.text import Target, is_address
from moodwire.model.tokens import Tokens

SPELLINGS = 8  # how many facts `Name.spelling` has
_WORD = re.compile(r"[^\W\d_]{2,}")
_SENTENCE_END = re.compile(r"(?:\A|[.!?:\n]|@\w+)\W*\Z")
_AROUND = 40  # characters


class Name(NamedTuple):
    piece: int
    spelling: tuple[bool, ...]


NO_NAME = Name(0, (False,) * SPELLINGS)


def name_at(
    text: str, places: Target, tokens: Tokens, among: Container[int] | None = None
) -> Name | None:
    """The word at a brand's first place, if it is one piece, `among` those, and in no address."""
    start, end = places[0]
    word = text[start:end].lstrip("#＃")
    if len(pieces := tokens.of_word(word)) != 1 or (among is not None and pieces[0] not in among):
        return None
    if any(is_address(text, at) for at in places):
        return None
    return Name(pieces[0], spelling(text, end - len(word), end))


def spelling(text: str, start: int, end: int) -> tuple[bool, ...]:
    """What the network misses, since it reads in lower case and with the name's # masked."""
    word = text[start:end]
    before, after = text[max(0, start - _AROUND) : start], text[end : end + _AROUND]
    capitals = [other[0].isupper() for other in _WORD.findall(f"{before} {after}")]
    previous = before.split()[-1:] or [""]
    return (
        word.islower(),
        word.isupper(),
        before.endswith(("#", "＃")),
        bool(_SENTENCE_END.search(before)),
        previous[0].isalpha() and previous[0][0].isupper(),
        after[:1] == " " and after[1:2].isupper(),
        2 * sum(capitals) > len(capitals),
        not any(capitals),
    )


class Meanings:
    """Serves the weights of `network.MeaningHead`."""

    def __init__(self, weights: Mapping[str, NDArray[Any]], tokens: Tokens) -> None:
        self._tokens, self._embeddings = tokens, weights["embed.weight"]
        self._everyday = frozenset(np.flatnonzero(weights["meaning.everyday"]).tolist())
        self._margin = weights["meaning.margin"]
        self._matrix = weights["meaning.key.weight"].astype(np.float32)
        self._bias = weights["meaning.key.bias"].astype(np.float32)

    def doubtful(self, text: str, places: Target) -> Name | None:
        """The name, if it could have another meaning here."""
        return name_at(text, places, self._tokens, self._everyday)

    def are_other(self, names: Sequence[Name], senses: NDArray[np.float32]) -> list[bool]:
        pieces, spellings = zip(*names, strict=True)
        inputs = np.hstack([self._embeddings[list(pieces)], spellings], dtype=np.float32)
        # Unlike a matrix product, this sums in an order that does not depend on the batch.
        keys = np.einsum("nd,sd->ns", inputs, self._matrix) + self._bias
        return list(((keys * senses).sum(1) > self._margin).tolist())
