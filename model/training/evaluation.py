"""How well a scorer agrees with gold labels."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from moodwire.model import folder
from moodwire.model.language import is_multilingual
from moodwire.model.serving.scorer import MHLSTMScorer
from moodwire.ports import FindBrands, Progress, Scorer
from moodwire.records import LABELS, InContext, Label, Verdict

_BATCH = 1024
_RESAMPLES = 1000
_BINS = 10


@dataclass(frozen=True)
class Estimate:
    """A percentage, with its 95% bootstrap interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.1f} ({self.low:.1f}-{self.high:.1f})"


@dataclass(frozen=True)
class Evaluation:
    labels: list[Label]  # those that the gold labels use
    confusion: list[list[int]]  # gold label by row, answer by column
    accuracy: Estimate
    macro_recall: Estimate
    macro_f1: Estimate
    calibration_error: float  # the mean gap between confidence and accuracy, over ten bins
    balanced_calibration_error: float  # the same, as if the classes were equally common

    @property
    def count(self) -> int:
        return sum(map(sum, self.confusion))

    def for_card(self) -> dict[str, float]:
        return {
            "held-out macro recall": round(self.macro_recall.value, 1),
            "held-out macro F1": round(self.macro_f1.value, 1),
        }


@dataclass(frozen=True)
class Comparison:
    """How a model did on the same tweets, before and after a change."""

    before: Evaluation
    after: Evaluation
    gained: int  # right after, and wrong before
    lost: int

    @property
    def p_value(self) -> float:
        """McNemar's exact test: how often models that are equally good would differ as much."""
        count, fewer = self.gained + self.lost, min(self.gained, self.lost)
        return min(1.0, 2 * sum(math.comb(count, n) for n in range(fewer + 1)) / (1 << count))


class BothParts(Scorer):
    """A model's multilingual part for the tweets that it reads, and else its English one."""

    name, version = MHLSTMScorer.name, ""

    def __init__(self, name: str) -> None:
        parts = name, folder.multilingual_of(name)
        self._parts = [MHLSTMScorer(folder.read(part)) for part in parts]

    def begin(
        self, batch: Sequence[InContext], find: FindBrands | None = None
    ) -> Callable[[], list[Verdict]]:
        chosen = [is_multilingual(item.tweet) for item in batch]
        verdicts = [
            iter(
                part.begin(
                    [item for item, its in zip(batch, chosen, strict=True) if its == n], find
                )()
            )
            for n, part in enumerate(self._parts)
        ]
        return lambda: [next(verdicts[its]) for its in chosen]


def without_context(items: Sequence[InContext]) -> list[InContext]:
    return [InContext(item.tweet) for item in items]


def evaluate(
    scorer: Scorer,
    items: Sequence[InContext],
    gold: Sequence[Label],
    progress: Progress = lambda steps, _: steps,
) -> Evaluation:
    starts = progress(range(0, len(items), _BATCH), f"Scoring with {scorer.name}")
    scores = [v.scores for at in starts for v in scorer.begin(items[at : at + _BATCH])()]
    return report(np.array([(s.negative, s.neutral, s.positive) for s in scores]), gold)


def compare(
    before: np.ndarray, after: np.ndarray, gold: Sequence[Label], among: Collection[Label]
) -> Comparison:
    allowed, truth = [label in among for label in LABELS], list(map(LABELS.index, gold))
    was, now = ((scores * allowed).argmax(1) == truth for scores in (before, after))
    reports = report(before, gold, among), report(after, gold, among)
    return Comparison(*reports, int((now & ~was).sum()), int((was & ~now).sum()))


def report(scores: np.ndarray, gold: Sequence[Label], among: Collection[Label] = ()) -> Evaluation:
    """Measure scores (N, 3). If the gold labels use two classes, the likelier of those wins."""
    labels = [label for label in LABELS if label in {*gold, *among}]
    if len(labels) == 1:
        labels = list(LABELS)
    scores = scores[:, [LABELS.index(label) for label in labels]] + 1e-9
    scores = scores / scores.sum(1, keepdims=True)
    truth, answers = np.array([labels.index(label) for label in gold]), scores.argmax(1)
    confusion = np.zeros((len(labels), len(labels)), int)
    np.add.at(confusion, (truth, answers), 1)

    # Resampling tweets is drawing the confusion matrix's cells from a multinomial.
    draws = np.random.default_rng(0).multinomial(
        len(gold), confusion.ravel() / len(gold), _RESAMPLES
    )
    lows, highs = np.percentile(_measures(draws.reshape(-1, *confusion.shape)), [2.5, 97.5], axis=1)
    accuracy, recall, f1 = map(
        Estimate, _measures(confusion).tolist(), lows.tolist(), highs.tolist()
    )
    confidence, right = scores.max(1), answers == truth
    return Evaluation(
        labels,
        confusion.tolist(),
        accuracy,
        recall,
        f1,
        _calibration_error(confidence, right, np.ones(len(gold))),
        _calibration_error(confidence, right, 1 / confusion.sum(1)[truth]),
    )


def _measures(confusion: np.ndarray) -> np.ndarray:
    """Accuracy, macro recall and macro F1, of one matrix or of a stack of them."""
    hits = np.diagonal(confusion, axis1=-2, axis2=-1)
    gold, answered = confusion.sum(-1), confusion.sum(-2)
    classes = (gold > 0).sum(-1)
    recall = (hits / np.maximum(gold, 1)).sum(-1) / classes
    f1 = (2 * hits / np.maximum(gold + answered, 1)).sum(-1) / classes
    return np.array([100 * hits.sum(-1) / gold.sum(-1), 100 * recall, 100 * f1])


def _calibration_error(confidence: np.ndarray, right: np.ndarray, weights: np.ndarray) -> float:
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    return float(np.abs(np.bincount(bins, weights * (confidence - right))).sum() / weights.sum())
