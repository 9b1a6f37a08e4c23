"""The teacher's stages: it is trained, checked, and asked about texts. Each can be resumed."""

import functools
import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import safetensors.torch
import torch
from torch import Tensor

from moodwire.model.text import MARKER
from moodwire.model.training import evaluation
from moodwire.model.training.distil.corpus import Corpus
from moodwire.model.training.distil.lessons import lessons, target_lessons
from moodwire.model.training.distil.passages import Passage
from moodwire.model.training.distil.teacher import BASE, Teacher
from moodwire.ports import Progress
from moodwire.records import LABELS, Label

_SHARD = 4000

LESSONS, TARGET_LESSONS, LESSON_SEED = 1_800, 5_000, 0


def remembered(
    folder: Path, texts: Sequence[str], judge: Callable[[Sequence[str]], Tensor], progress: Progress
) -> Tensor:
    """`judge`'s row for each text. It is asked only about texts that `folder` does not hold."""
    folder.mkdir(parents=True, exist_ok=True)
    shards = [safetensors.torch.load_file(path) for path in sorted(folder.glob("*.safetensors"))]
    known = {key for shard in shards for key in shard["keys"].tolist()}
    missing = [text for text in dict.fromkeys(texts) if _key(text) not in known]
    for start in progress(range(0, len(missing), _SHARD), "Asking the teacher"):
        part = missing[start : start + _SHARD]
        shards.append({"keys": torch.tensor([_key(text) for text in part]), "rows": judge(part)})
        partial = folder / f"{_key(part[0]):x}.partial"
        safetensors.torch.save_file(shards[-1], partial)
        partial.replace(partial.with_suffix(".safetensors"))
    places = {key: n for n, key in enumerate(torch.cat([s["keys"] for s in shards]).tolist())}
    return torch.cat([shard["rows"] for shard in shards])[[places[_key(text)] for text in texts]]


def _key(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest())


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
