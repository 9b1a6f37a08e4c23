"""What differs between the two shipped models: their teachers, their material and their words."""

import functools
import random
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
import transformers
from torch import Tensor, nn

from moodwire.model.tokens import Tokens
from moodwire.model.training import vocabulary
from moodwire.model.training.distil import lexicon, material, transfer
from moodwire.model.training.distil.corpus import (
    GOLD,
    GOLD_TARGETS,
    MULTILINGUAL_GOLD,
    TOPICS,
    UMSAB,
    Corpus,
    CorpusRow,
    MultilingualCorpus,
    Passage,
    written_in,
)
from moodwire.model.training.distil.names import ProperNames
from moodwire.text.languages import MULTILINGUAL

_WRITTEN_TIMES, _DRILL_TIMES = 2, 4  # each is shown so often, since its kind is scarce
_KEPT_FOR_LAST = 0.22  # the share of the broad labels that join the teacher's last round
# How many English posts the multilingual model learns from: real, people's and written ones.
_ENGLISH_READ, _ENGLISH_GOLD, _ENGLISH_WRITTEN = 24_000, 6_000, 6_000
_TEACHERS_WRITTEN = 1_500  # posts of each language. The student sees them all.
_AFTER_ARTICLE = re.compile(r"\b(?i:de[mnr]|d(?:as|ie)|[dkms]?eine?[mnr]?|im|zu[mr]) ([A-Z]\w+)")
_EVERYDAY_USES = 10  # in lower case


class Shown(NamedTuple):
    """What a student is shown."""

    read: list[Passage]  # real posts with our labels
    written: list[Passage]
    texts: list[Passage]  # real posts for the teacher to judge
    repeated: list[Passage]  # the written posts, each as often as it is shown


class English:
    teacher = "FacebookAI/roberta-base"
    # The odds of the answers are multiplied by these, found on the halves and splits for choosing.
    post_lean = 1.15, 1.1, 0.9
    mood_lean = 1.1, 1.0, 0.9
    intent_lean = 3.0, 3.0, 1.2, 1.1, 2.0, 1.0, 1.0, 1.1, 0.7
    validation = "labelled/tweeteval", "TweetEval"
    epochs = 8

    def __init__(self, data: Path) -> None:
        self.corpus = Corpus(data)

    def first_round(self) -> list[Passage]:
        return self._broad[int(len(self._broad) * _KEPT_FOR_LAST) :]

    def last_round(self) -> list[Passage]:
        """The teacher gets the hardest posts last."""
        hard = self.corpus.labelled("doubtful") + self.corpus.written()
        return self._broad[: int(len(self._broad) * _KEPT_FOR_LAST)] + hard

    @functools.cached_property
    def _broad(self) -> list[Passage]:
        return _shuffled(self.corpus.gold() + self.corpus.labelled("broad"))

    def reading(self) -> Shown:
        corpus = self.corpus
        read, written = corpus.labelled("broad") + corpus.labelled("doubtful"), corpus.written()
        texts = transfer.transfer_set(corpus, read, transfer.ENGLISH_SETS)
        repeated = written * _WRITTEN_TIMES + corpus.written("drills") * _DRILL_TIMES
        return Shown(read, written, texts, repeated)

    def balanced(self, texts: list[Passage]) -> list[Passage]:
        """People's sets have half as many negative posts as either of the other kinds."""
        return texts + [passage for passage in texts if passage.label == "negative"]

    def pieces(self, texts: Sequence[str]) -> Tokens:
        return vocabulary.english_pieces(vocabulary.count_words(texts))

    def everyday(self, reading: Shown) -> set[str]:
        return material.everyday_words(reading.read + reading.written, self.common_words(reading))

    def common_words(self, reading: Shown) -> set[str]:
        """The words that are so often in lower case that RoBERTa has a token for that."""
        tokens = transformers.AutoTokenizer.from_pretrained(self.teacher).get_vocab()
        return {token[1:] for token in tokens if re.fullmatch("Ġ[a-z]{3,}", token)}

    def first_names(self, texts: Sequence[str]) -> list[str]:
        return ProperNames(texts).first_names()

    def piece_vectors(self, pieces: Sequence[str]) -> Tensor:
        """What general models know of each piece."""
        sources = vocabulary.MINILM, "sentence-transformers/all-mpnet-base-v2"
        tables = (vocabulary.piece_vectors(source, pieces) for source in sources)
        return torch.cat([nn.functional.normalize(t - t.mean(0)) for t in tables], 1)

    def held_out(self) -> list[CorpusRow]:
        return [row for row in self.corpus.read(self.validation[0]) if row.split == "validation"]

    def sources(self) -> list[str]:
        gold = [f"gold: {Path(name).name}" for name in (*GOLD, TOPICS, *GOLD_TARGETS)]
        return gold + [f"text: {Path(name).name}" for name in transfer.ENGLISH_SETS]


class Multilingual(English):
    """English posts come first for the teacher, and beside the others for the student.

    The encoder gives words of one meaning like vectors in every language, so what the student
    learns in English carries over.
    """

    teacher = "FacebookAI/xlm-roberta-base"
    post_lean = 1.0, 1.0, 1.4  # This serves the weakest language best, and leaves the mean alone.
    mood_lean = 1.0, 1.0, 1.0
    validation = UMSAB, "UMSAB"
    epochs = 6

    def __init__(self, data: Path) -> None:
        self.corpus = MultilingualCorpus(data)

    def first_round(self) -> list[Passage]:
        return self._english + _shuffled(self.corpus.gold())[:_ENGLISH_GOLD]

    def last_round(self) -> list[Passage]:
        written = [post for code in MULTILINGUAL for post in written_in([code])[:_TEACHERS_WRITTEN]]
        allowed = [post for post in written if self.corpus.allows(post.text)]
        return self._read + allowed + self.corpus.rated(MULTILINGUAL_GOLD)

    @functools.cached_property
    def _english(self) -> list[Passage]:
        read = self.corpus.labelled("broad") + self.corpus.labelled("doubtful")
        return _shuffled(read)[:_ENGLISH_READ]

    @functools.cached_property
    def _read(self) -> list[Passage]:
        return self.corpus.labelled("multilingual")

    @functools.cached_property
    def _written(self) -> list[Passage]:
        return [post for post in written_in(MULTILINGUAL) if self.corpus.allows(post.text)]

    def reading(self) -> Shown:
        texts = transfer.transfer_set(self.corpus, self._read, transfer.MULTILINGUAL_SETS)
        english = _shuffled(self.corpus.written())[:_ENGLISH_WRITTEN]
        repeated = self._written * _WRITTEN_TIMES + english
        return Shown(self._read + self._english, self._written, texts, repeated)

    def balanced(self, texts: list[Passage]) -> list[Passage]:
        return texts

    def pieces(self, texts: Sequence[str]) -> Tokens:
        words = vocabulary.count_words(texts, keeps_accents=True)
        return lexicon.multilingual_pieces(words)

    def everyday(self, reading: Shown) -> set[str]:
        """A word that is an everyday one only in English, such as Apple, is always the brand."""
        return material.everyday_words(self._read + self._written, self.common_words(reading))

    def common_words(self, reading: Shown) -> set[str]:
        texts = (passage.text for passage in self._read + reading.texts)
        uses = Counter(word for text in texts for word in re.findall(r"\b[^\W\d_]{3,}\b", text))
        often = (word for word, count in uses.items() if count >= _EVERYDAY_USES)
        return {word for word in often if word.islower() and uses[word] > uses[word.title()]}

    def first_names(self, texts: Sequence[str]) -> list[str]:
        """German gives every noun a capital, so there an article shows that Tod is no name."""
        nouns = {noun.lower() for text in texts for noun in _AFTER_ARTICLE.findall(text)}
        return [name for name in super().first_names(texts) if name not in nouns]

    def piece_vectors(self, pieces: Sequence[str]) -> Tensor:
        return lexicon.encoded_pieces(pieces)

    def sources(self) -> list[str]:
        names = *GOLD, TOPICS, *GOLD_TARGETS, *MULTILINGUAL_GOLD
        gold = [f"gold: {Path(name).name}" for name in names]
        return gold + [f"text: {Path(name).name}" for name in transfer.MULTILINGUAL_SETS]


def _shuffled(passages: list[Passage]) -> list[Passage]:
    random.Random(0).shuffle(passages)
    return passages
