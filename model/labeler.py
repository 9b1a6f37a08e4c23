"""Labels batches with the best scorer that works."""

import functools
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from moodwire import metrics
from moodwire.model.language import foreign_language
from moodwire.model.vader import VaderScorer
from moodwire.ports import Scorer
from moodwire.records import InContext, Result, Scores

log = logging.getLogger(__name__)

_SMALLEST_BATCH = 16
RETRY_AFTER_S = 5.0


@dataclass
class Rung:
    """A scorer on the ladder of fallbacks, built when first needed."""

    name: str
    build: Callable[[], Scorer]
    retry_at: float = 0.0

    @functools.cached_property
    def scorer(self) -> Scorer:
        return self.build()


class Labeler:
    """Tries each rung in turn, with ever smaller batches. One that fails is tried again later."""

    def __init__(self, ladder: Sequence[Rung], clock: Callable[[], float] = time.monotonic) -> None:
        self._ladder, self._clock = ladder, clock

    @classmethod
    def load(cls, name: str) -> "Labeler":
        """`name` is "default", "vader" or a model folder. One that cannot be loaded is an error."""
        ladder = [Rung("vader", VaderScorer)]
        if name != "vader":
            import torch

            from moodwire.model import folder
            from moodwire.model.scorer import MHLSTMScorer

            model = folder.load(name)
            devices = ["cuda", "cpu"] if torch.cuda.is_available() else ["cpu"]
            ladder[:0] = [Rung(d, functools.partial(MHLSTMScorer, model, d)) for d in devices]
            if devices == ["cpu"]:
                ladder[0].scorer = ladder[0].build()  # so that a failure to compile is an error too
        return cls(ladder)

    def __call__(self, batch: Sequence[InContext]) -> list[Result]:
        results, readable = _screened(batch)
        return _filled(results, *self._score(readable)) if readable else results

    def begin(self, batch: Sequence[InContext]) -> Callable[[], list[Result]]:
        """Start on the first rung. If anything fails, the batch goes down the ladder at the end."""
        first, scores = self._ladder[0], None
        results, readable = _screened(batch)
        if readable and self._clock() >= first.retry_at:
            with suppress(Exception):
                scores = first.scorer.begin(readable)

        def finish() -> list[Result]:
            if scores:
                with suppress(Exception):
                    return _filled(results, first.scorer, scores())
            return self(batch)

        return finish

    def _score(self, batch: Sequence[InContext]) -> tuple[Scorer, list[Scores]]:
        for rung in self._ladder:
            if self._clock() < rung.retry_at:
                continue
            try:
                scores = _in_halves(rung.scorer, batch)
                break
            except Exception as error:
                if rung is self._ladder[-1]:
                    raise
                rung.retry_at = self._clock() + RETRY_AFTER_S
                log.warning(
                    "the model failed on %s, so a fallback scores: %s", rung.name, _cause(error)
                )
        if rung is not self._ladder[0]:
            metrics.fallbacks.labels(rung.name).inc(len(batch))
        return rung.scorer, scores


def _screened(batch: Sequence[InContext]) -> tuple[list[Result], list[InContext]]:
    """A result for each tweet, and the tweets that are there to be scored."""
    results, readable = [Result.unscored(item) for item in batch], []
    for item, result in zip(batch, results, strict=True):
        if language := foreign_language(result.text, result.lang):
            result.reason = f"the model reads English, not {language}"
        else:
            readable.append(item)
    return results, readable


def _filled(results: list[Result], scorer: Scorer, all_scores: list[Scores]) -> list[Result]:
    for result, scores in zip((r for r in results if not r.reason), all_scores, strict=True):
        result.label, result.scores = scores.label, scores
        result.model, result.model_version = scorer.name, scorer.version
    return results


def _in_halves(scorer: Scorer, batch: Sequence[InContext]) -> list[Scores]:
    try:
        return scorer.score(batch)
    except Exception:
        if len(batch) <= _SMALLEST_BATCH:
            raise
    # Outside the handler, whose traceback would keep the failed batch's memory alive.
    half = len(batch) // 2
    return _in_halves(scorer, batch[:half]) + _in_halves(scorer, batch[half:])


def _cause(error: Exception) -> str:
    """Only torch's errors are quoted. They hold sizes, where others might hold a tweet."""
    lines = str(error).strip().splitlines() if isinstance(error, RuntimeError) else []
    return " ".join([type(error).__name__, *lines[-1:]])
