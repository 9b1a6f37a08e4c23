"""How well a scorer agrees with gold labels."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import astuple

from moodwire.model import folder
from moodwire.model.language import language_of
from moodwire.model.serving.scorer import MHLSTMScorer
from moodwire.ports import Progress, Scorer
from moodwire.records import LABELS, InContext, Label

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


def without_context(items: Sequence[InContext]) -> list[InContext]:
    return [InContext(item.tweet) for item in items]


def evaluate(
    scorer: Scorer,
    items: Sequence[InContext],
    gold: Sequence[Label],
    progress: Progress = lambda steps, _: steps,
) -> Evaluation:
    return report(_scores(scorer, items, progress), gold)


def evaluate_model(
    name: str, items: Sequence[InContext], gold: Sequence[Label], progress: Progress
) -> dict[str, Evaluation]:
    """Measure a model with context and without. Each tweet goes to the part that reads it."""
    by_part: dict[str, list[int]] = {name: []}  # So a bad name is refused, whatever the languages.
    for n, item in enumerate(items):
        by_part.setdefault(folder.part_for(name, language_of(item.tweet)), []).append(n)
    in_context, alone = np.empty((2, len(items), len(LABELS)))
    for part, numbers in by_part.items():
        scorer, its = MHLSTMScorer(folder.read(part)), [items[n] for n in numbers]
        in_context[numbers] = _scores(scorer, its, progress)
        alone[numbers] = _scores(scorer, without_context(its), progress)
    return {"in context": report(in_context, gold), "alone": report(alone, gold)}


def _scores(scorer: Scorer, items: Sequence[InContext], progress: Progress) -> np.ndarray:
    starts = progress(range(0, len(items), _BATCH), f"Scoring with {scorer.name}")
    verdicts = [verdict for at in starts for verdict in scorer.begin(items[at : at + _BATCH])()]
    return np.reshape([astuple(verdict.scores) for verdict in verdicts], (-1, len(LABELS)))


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
