"""Reads a text as English words, and knows which of them can be a subject."""

import functools
import itertools
from typing import NamedTuple

from Stemmer import Stemmer

from moodwire.text.english import NOT_SUBJECTS
from moodwire.text.wording import excerpt
from moodwire.text.words import words_in

_MOST_LETTERS = 20  # so that three words can still name a topic


class Word(NamedTuple):
    spelling: str  # in small letters, with a tag's sign
    root: str  # what its forms have in common
    is_subject: bool = False


BREAK = Word("", "")  # between clauses
_HANDLE, _NUMBER = Word("@", "@"), Word("0", "0")


def read(text: str) -> list[Word]:
    """With a break at each end, and at each mark.

    >>> [word.root for word in read("@Acme my batteries died, so bad! #Refunds") if word.is_subject]
    ['batteri', 'die', 'refund']
    """
    return [BREAK, *itertools.chain.from_iterable(map(_read_piece, excerpt(text).split())), BREAK]


@functools.lru_cache(50_000)
def _read_piece(piece: str) -> tuple[Word, ...]:
    words, done = [], 0
    for written, start, end in words_in(piece):
        if piece[done:start] not in ("", "-"):
            words.append(BREAK)
        words.append(_word(written.casefold()))
        done = end
    return (*words, BREAK) if piece[done:] else tuple(words)


@functools.lru_cache(50_000)
def _word(spelling: str) -> Word:
    letters = spelling.removeprefix("#")
    if letters[0] == "@":
        return _HANDLE
    if not letters[0].isalpha():
        return _NUMBER if letters[-1].isalnum() else BREAK
    root = _root_of(letters)
    return Word(spelling, root, 1 < len(letters) <= _MOST_LETTERS and root not in _STOP_ROOTS)


def _root_of(word: str) -> str:
    return str(Stemmer("english", 0).stemWord(word))  # no two threads may share a stemmer


_STOP_ROOTS = frozenset(map(_root_of, NOT_SUBJECTS))
