"""Some posts, indexed by their words and by their subjects."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from moodwire.records import Example, Result
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.themes.reading import BREAK, Word, clarity, reading_of, vector_of
from moodwire.text.languages import ENGLISH
from moodwire.text.subjects import Vectors
from moodwire.text.wording import wording
from moodwire.text.words import terms

Flags = NDArray[np.bool_]

GAP = 2  # The words of a name may have this many others between them.
_OPENING = 6  # Texts that begin with this many of the same subject words are taken for copies.
_SUBJECTS = "SNQADGEVWMXTU"  # the tags of subject words
_CANDIDATES = 300


def unit(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-6))


class Posts:
    """T different posts with W stems. Copies count once, and brands' names have no meaning.

    The order of the results does not matter.
    """

    def __init__(self, results: Sequence[Result], brands: Brands) -> None:
        same: dict[object, list[Result]] = defaultdict(list)
        for result in sorted(results, key=lambda r: (r.time_s if r.created_at else 0, r.id)):
            subjects = (w.stem for w in reading_of(result).words if w.tag in _SUBJECTS)
            opening = tuple(itertools.islice(subjects, _OPENING))
            same[opening if len(opening) == _OPENING else wording(result.text)].append(result)
        self.copies = list(same.values())  # the earliest first
        self.readings = [reading_of(first) for first, *_ in self.copies]

        # Each post is followed by a gap, so that no phrase runs on into the next.
        texts = [reading.words + (BREAK,) * (GAP + 1) for reading in self.readings]
        words = [*itertools.chain(*texts)] or [BREAK]
        self.forms: dict[str, dict[Word, int]] = defaultdict(dict)  # counts, by stem
        for word, count in Counter(words).most_common():
            self.forms[word.stem][word] = count
        self.rows = {stem: row for row, stem in enumerate(self.forms)}
        self.words = [next(iter(forms)) for forms in self.forms.values()]  # each commonest form
        names = {term for name in brands.queries for term in terms(name)}
        named = (w for w in self.words if w.spelling in names or brands.named_in(w.written))
        self.names = {word.stem for word in named}
        meanings = np.array(list(map(vector_of, self.words)))
        meanings[[self.rows[stem] for stem in self.names]] = 0
        self.meanings = unit(meanings)  # (W, D)

        stream = np.array([self.rows[word.stem] for word in words])
        owners = np.repeat(np.arange(len(texts)), [len(text) for text in texts])
        self.counts = np.bincount(stream)
        self._places = np.split(np.argsort(stream, kind="stable"), np.cumsum(self.counts))
        self._owners = owners
        ends = itertools.accumulate(map(len, texts), initial=0)
        sums = [meanings[stream[a:b]].sum(0) for a, b in itertools.pairwise(ends)]
        self.vectors = unit(np.array(sums, np.float32).reshape(-1, meanings.shape[1]))  # (T, D)

    def __len__(self) -> int:
        return len(self.copies)

    def holding(self, groups: Sequence[Sequence[str]]) -> Flags:
        """Marks the posts that have a stem of each group, near to one of the next group."""
        places = [
            np.sort(np.concatenate([self._places[self.rows.get(stem, -1)] for stem in group]))
            for group in groups
        ]
        held = np.ones(len(self), bool)
        for first, second in list(itertools.pairwise(places)) or [(places[0], places[0])]:
            is_near = second.searchsorted(first + GAP + 2) > second.searchsorted(first - GAP - 1)
            held &= np.bincount(self._owners[first[is_near]], minlength=len(self)) > 0
        return held

    def best(self, merits: Vectors, most: int) -> list[int]:
        """The posts of most merit among those that are easy to follow. Each adds something."""
        rows = [row for row in np.argsort(-merits, kind="stable")[:_CANDIDATES] if merits[row] > 0]
        firsts = [self.copies[row][0] for row in rows]
        clear = [clarity(post.text, post.label, post.language or ENGLISH) for post in firsts]
        worth = merits[rows] * np.add(clear, 0.01)
        chosen = []
        for _ in range(min(most, len(rows))):
            place = worth.argmax()
            chosen.append(int(rows[place]))
            worth *= 1.01 - (self.vectors[rows] @ self.vectors[rows[place]]).clip(0, 1) ** 2
            worth[place] = -1
        return chosen

    def example(self, row: int) -> Example:
        text = wording(self.copies[row][0].text)
        return Example.of([copy for copy in self.copies[row] if wording(copy.text) == text])
