"""Reads tweets as English words, and groups their subject words into themes.

Two words belong together if the same other words share their tweets ("hold", "phone"), and above
all if the same words stand right beside them ("my parcel was", "my package was").
"""

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from Stemmer import Stemmer

from moodwire.text.english import NOT_SUBJECTS
from moodwire.text.wording import excerpt
from moodwire.text.words import words_in

_Floats = NDArray[np.float32]
_Flags = NDArray[np.bool_]

FEWEST = 3  # a word, a phrase or a theme needs this many tweets
_MOST_LETTERS = 20  # in a subject word, so that three of them still fit in a topic's name
_MOST_WORDS, _MOST_NEIGHBOURS, _MOST_RELATED = 400, 600, 3
_COMMON = 0.25  # a word in this share of the tweets may be their setting, and no theme
# These were chosen on one half of the airline complaints; see benchmarks/themes.py.
_AXES, _MAIN_AXES = 12, 2
_BESIDE, _ALIKE, _SET_PHRASE = 3.0, 1.5, 3.0


class Word(NamedTuple):
    spelling: str  # in lower case; a hashtag keeps its sign
    root: str  # its stem, which all its forms share
    is_subject: bool = False


WordLists = Sequence[Sequence[Word]]
BREAK = Word("", "")  # between clauses
_HANDLE, _NUMBER = Word("@", "@"), Word("0", "0")


def read(text: str) -> list[Word]:
    """A text's words, with a `BREAK` at each end and at each punctuation mark.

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


def groups_in(
    texts: WordLists, usual: WordLists, is_name: Callable[[str], bool], most: int
) -> list[list[str]]:
    """For each theme, the roots of its words, with the main one first."""
    counts = _counts(texts)
    spellings = Counter(word for text in texts for word in text if word.is_subject)
    chief = (word for word, count in spellings.items() if 2 * count > counts[word.root] >= FEWEST)
    names = [word.root for word in chief if is_name(word.spelling)]
    roots = [root for root in _ranked(counts, names) if counts[root] >= FEWEST][:_MOST_WORDS]
    if not roots:
        return []
    words = _Cooccurrences(texts, roots)
    usually = _counts(usual)
    usual_share = np.array([(usually[root] + 2) / (len(usual) + 2) for root in roots])
    stands_out = words.shares >= np.maximum(_COMMON, 2 * usual_share)
    return [[roots[n] for n in group] for group in _choose(words, stands_out, most)]


def _choose(words: "_Cooccurrences", stands_out: _Flags, most: int) -> list[list[int]]:
    """Greedily take the word that best covers the remaining tweets, with those most like it."""
    free = stands_out | ~words.are_everywhere()
    merit, similarity = words.merit(), words.similarity()
    merit = merit + stands_out * merit.max()

    def group_of(main: int) -> tuple[list[int], _Flags]:
        """The word and its most similar words, and which tweets have any of them."""
        fits = free & (similarity[main] >= _ALIKE) & (words.sizes >= words.sizes[main] / 20)
        others = {*np.flatnonzero(fits).tolist()} - {main}
        related = sorted(others, key=lambda n: -similarity[main, n])
        group = [main, *related[:_MOST_RELATED]]
        return group, words.holds[:, group].sum(1) > 0

    left = np.ones(len(words.holds), np.float32)
    groups: list[list[int]] = []
    while len(groups) < most:
        new = left @ words.holds
        alone = new / words.sizes  # a word that mostly comes with other themes adds little
        gain = new * alone**2 * merit * (free & (new >= FEWEST) & (alone > 1 / 3))
        if not gain.any():
            break
        group, held = group_of(int(gain.argmax()))
        # "Flat" is a part of the theme "battery", if it seldom comes without that.
        company = words.shared[group[0]] * free
        company[group] = 0
        wider, held_wider = group_of(int(company.argmax()))
        if company.any() and held_wider[held].mean() >= 0.8 and held_wider.sum() > held.sum():
            group, held = wider, held_wider
        groups.append(group)
        free[group], left[held] = False, 0
    return groups


class _Cooccurrences:
    """How the W commonest subject words of T texts occur together. The commonest comes first."""

    def __init__(self, texts: WordLists, roots: Sequence[str]) -> None:
        flat = [word.root for text in texts for word in text]
        others = _ranked(Counter(flat), without=roots)
        numbers = {root: n for n, root in enumerate([*roots, *others[:_MOST_NEIGHBOURS]])}
        width = len(roots)
        stream = np.array([*map(numbers.get, flat, itertools.repeat(len(numbers))), -1, -1])
        places = np.flatnonzero(stream[:-2] < width)
        owners = np.repeat(np.arange(len(texts)), [len(text) for text in texts])

        self.holds = np.zeros((len(texts), width), np.float32)  # (T, W)
        self.holds[owners[places], stream[places]] = 1
        self.sizes = self.holds.sum(0)
        self.shares = self.sizes / len(texts)
        self.shared = self.holds.T @ self.holds  # (W, W); whole numbers, so exact in any order

        def beside(offset: int) -> _Floats:
            counts = np.zeros((width, len(numbers) + 1), np.float32)
            near = places[owners[np.clip(places + offset, 0, len(flat) - 1)] == owners[places]]
            np.add.at(counts, (stream[near], stream[near + offset]), 1)
            return counts[:, :-1]

        after = beside(1)
        self._pairs = after[:, :width] + after[:, :width].T  # (W, W), next to each other
        self._sides = np.hstack([beside(-2) + beside(-1), after + beside(2)])
        apart = np.maximum(self.shared - self._pairs, 0)
        np.fill_diagonal(apart, 0)
        pmi = _pmi(apart, 2)
        np.fill_diagonal(pmi, 0)
        strengths, axes = np.linalg.eigh(pmi)
        self._vectors = (axes * np.maximum(strengths, 0))[:, -_AXES:]  # the main axes come last

    def are_everywhere(self) -> _Flags:
        """Marks the common words that come with nearly every other, as "order" does for a shop."""
        with_others = np.quantile(self.shared[:, :30] / self.sizes[:30], 0.25, axis=1)
        return np.asarray((self.shares >= _COMMON) & (with_others >= self.shares / 3))

    def merit(self) -> _Floats:
        """Scores each word as a theme. A good one has its own context, and comes in set phrases."""
        distinct = np.square(self._vectors[:, -_MAIN_AXES:]).sum(1) / self.sizes + 0.005
        in_phrase = self._pairs.max(1) / (self.sizes + 5)
        return np.asarray(distinct**0.75 * (1 + _SET_PHRASE * in_phrase))

    def similarity(self) -> _Floats:
        sides = np.maximum(_pmi(self._sides, 1), 0)
        return _cosines(self._vectors, 0.1) + _BESIDE * _cosines(sides, 0.4)


def _pmi(counts: _Floats, smoothing: float) -> _Floats:
    """Pointwise mutual information, shrunk where the counts are small."""
    expected = np.outer(counts.sum(1), counts.sum(0)) / max(counts.sum(), 1)
    return np.asarray(np.log((counts + smoothing) / (expected + smoothing)))


def _cosines(rows: _Floats, smoothing: float) -> _Floats:
    """Cosine similarities, shrunk for short rows, since those rest on little evidence."""
    units = rows / (np.linalg.norm(rows, axis=1, keepdims=True) + smoothing)
    return np.asarray(units @ units.T)


def _counts(texts: WordLists) -> Counter[str]:
    return Counter(root for text in texts for root in {w.root for w in text if w.is_subject})


def _ranked(counts: Counter[str], without: Sequence[str] = ()) -> list[str]:
    return sorted(counts.keys() - without, key=lambda root: (-counts[root], root))
