"""A language's table of words: the class of each, and a vector for what it is about.

`moodwire distil` makes the table. A post's subject is the sum of its words' vectors.
"""

import functools
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from moodwire.errors import check_format
from moodwire.text.languages import ENGLISH, MULTILINGUAL

Vectors = NDArray[np.float32]

FORMAT, SIZE = 1, 128
LANGUAGES = ENGLISH, *MULTILINGUAL  # those that have a table
# Each class is one letter, so that a regular expression can find phrases in a post's classes.
WORD_CLASSES = {
    "subject": "S",  # a noun that can name a theme alone, as "refund" can
    "noun": "N",  # one that needs another word, as "service" does
    "light noun": "L",  # one that also has no subject of its own, as "problem" has none
    "quality": "Q",  # an adjective that can name a theme alone, as "overpriced" can
    "adjective": "A",  # one that needs a noun, as "late" and "cancelled" do
    "event": "E",  # a verb that says what happened, as "crashing" does
    "verb": "V",  # one that says something only if it is denied, as "working" does
    "name": "M",
    "other": "X",  # no part of a theme's name, though it hints at the subject
    "chatter": "C",  # grammar, small talk and verdicts, which have no subject
}
NO_SUBJECT = ("C", "L")  # the classes whose vectors are zero


class SubjectTable:
    def __init__(self, words: Sequence[str], classes: str, vectors: Vectors) -> None:
        self._rows = {word: row for row, word in enumerate(words)}
        self._classes, self._vectors = classes, vectors
        self._rare_length = float(np.median(np.linalg.norm(vectors, axis=1)))

    def class_of(self, word: str) -> str | None:
        """The word must be in lower case."""
        return self._classes[self._rows[word]] if word in self._rows else None

    def vector_of(self, word: str) -> Vectors:
        """An unknown word gets a random vector of its own, so that it is like only itself."""
        if word in self._rows:
            return np.asarray(self._vectors[self._rows[word]])
        random = np.random.default_rng(zlib.crc32(word.encode(errors="ignore")))
        vector = random.standard_normal(SIZE) * self._rare_length / SIZE**0.5
        return np.asarray(vector, np.float32)

    def save(self, path: Path) -> None:
        scales = np.abs(self._vectors).max(1, keepdims=True).clip(1e-4) / 63
        np.savez_compressed(
            path,
            format=FORMAT,
            words=np.frombuffer("\n".join(self._rows).encode(), np.uint8),
            classes=np.frombuffer(self._classes.encode(), np.uint8),
            vectors=np.round(self._vectors / scales).astype(np.int8),
            scales=scales,
        )

    @classmethod
    def load(cls, path: Path) -> "SubjectTable":
        with np.load(path) as saved:
            check_format("a table of subjects", int(saved["format"]), FORMAT)
            words, classes = (saved[name].tobytes().decode() for name in ("words", "classes"))
            return cls(words.split("\n"), classes, saved["vectors"] * saved["scales"])


@functools.cache
def table_for(language: str) -> SubjectTable:
    """The table that comes with moodwire."""
    return SubjectTable.load(Path(__file__).with_name(f"subjects-{language}.npz"))


def is_stop_word(word: str, language: str | None) -> bool:
    """Whether a folded word has no subject. English stands in for a language with no table."""
    return table_for(language if language in LANGUAGES else ENGLISH).class_of(word) in NO_SUBJECT
