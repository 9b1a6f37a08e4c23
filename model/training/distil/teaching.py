"""The teacher's stages: it is trained, checked, and asked about texts. Each can be resumed."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from moodwire.model.marking import MARKER
from moodwire.model.training import evaluation
from moodwire.model.training.distil.corpus import Corpus
from moodwire.model.training.distil.judgements import remembered
from moodwire.model.training.distil.lessons import lessons, target_lessons
from moodwire.model.training.distil.passages import Passage
from moodwire.model.training.distil.teacher import BASE, Teacher
from moodwire.ports import Progress
from moodwire.records import LABELS, Label

LESSONS, TARGET_LESSONS, LESSON_SEED = 1_800, 5_000, 0


class Judged(NamedTuple):
    beliefs: Tensor  # (N, 3): in the tweet's label
    verdicts: Tensor  # (N, 3): in its target's; meaningless for a text without one
    meanings: Tensor  # (N, H)


def short_tweets(corpus: Corpus, label: Label) -> list[str]:
    """For lessons to add an emoji, a hashtag or a remark to."""
    texts = (passage.readings[0] for passage in corpus.gold if passage.label == label)
    return [text for text in texts if len(text) < 90 and not MARKER.search(text)]


class Teaching:
    """Keeps the teacher and all that it said under `work`."""

    def __init__(self, corpus: Corpus, work: Path, progress: Progress) -> None:
        self._corpus, self._progress = corpus, progress
        self._folder = work / Path(BASE).name
        self._weights = self._folder / "teacher.safetensors"

    def train(self) -> None:
        """Does nothing if the teacher is trained already."""
        if self._weights.exists():
            return
        neutral, negative = (short_tweets(self._corpus, n) for n in ("neutral", "negative"))
        plain = lessons(LESSONS, neutral, LESSON_SEED)
        gold = self._corpus.gold + [Passage((text,), label) for text, label in plain.items()]
        gold += target_lessons(TARGET_LESSONS, neutral, negative, LESSON_SEED)
        self._folder.mkdir(parents=True, exist_ok=True)
        torch.manual_seed(0)
        Teacher().fit(gold, self._weights, self._progress)

    def judge(self, passages: Sequence[Passage]) -> Judged:
        """A row for each reading of each passage."""
        texts = [reading for passage in passages for reading in passage.readings]
        folder = self._folder / "judgements"
        rows = remembered(folder, texts, lambda part: self._teacher.judge(part), self._progress)
        tweets, targets, meanings = rows.tensor_split([len(LABELS), 2 * len(LABELS)], 1)
        return Judged(tweets.float().softmax(1), targets.float().softmax(1), meanings)

    def validate(self) -> dict[str, float]:
        """The teacher's own scores, which bound the student's."""
        tweets = self._corpus.validation
        labels = [passage.label for passage in tweets if passage.label]
        found = evaluation.report(self.judge(tweets).beliefs.numpy(), labels)
        targeted = [passage for passage in self._corpus.target_validation if passage.verdicts]
        verdicts = [verdict for passage in targeted for verdict in passage.verdicts]
        rated, gold = [bool(verdict) for verdict in verdicts], list(filter(None, verdicts))
        judged = self.judge(targeted)
        by_tweet, by_target = (evaluation.report(b.numpy()[rated], gold) for b in judged[:2])
        return {
            "TweetEval validation macro recall": found.macro_recall.value,
            "election validation macro F1, by the tweet's label": by_tweet.macro_f1.value,
            "election validation macro F1, by the target's label": by_target.macro_f1.value,
        }

    @functools.cached_property
    def _teacher(self) -> Teacher:
        return Teacher(self._weights)
