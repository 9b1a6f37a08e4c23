"""Labels batches with the best scorer that works."""

import functools
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import starmap

from moodwire import metrics
from moodwire.model.language import foreign_language
from moodwire.model.vader import VaderScorer
from moodwire.ports import FindBrands, Scorer
from moodwire.records import InContext, Result, Verdict

log = logging.getLogger(__name__)

_SMALLEST_BATCH = 16
RETRY_AFTER_S = 5.0


@dataclass
class Fallback:
    """One of the scorers that a labeler tries in turn. It is built when first needed."""

    name: str
    build: Callable[[], Scorer]
    retry_at: float = 0.0

    @functools.cached_property
    def scorer(self) -> Scorer:
        return self.build()


class Labeler:
    """Tries each scorer in turn, with ever smaller batches. One that fails is tried again later."""

    def __init__(
        self, fallbacks: Sequence[Fallback], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._fallbacks, self._clock = fallbacks, clock

    @classmethod
    def load(cls, name: str) -> "Labeler":
        """`name` is "default", "vader" or a model folder. One that cannot be loaded is an error."""
        vader = Fallback("vader", VaderScorer)
        if name == "vader":
            return cls([vader])

        import torch

        from moodwire.model import folder
        from moodwire.model.scorer import MHLSTMScorer

        model = folder.load(name)
        devices = ["cuda", "cpu"] if torch.cuda.is_available() else ["cpu"]
        networks = [Fallback(d, functools.partial(MHLSTMScorer, model, d)) for d in devices]
        if devices == ["cpu"]:
            networks[0].scorer = networks[0].build()  # so that a failure to compile is an error too
        return cls([*networks, vader])

    def __call__(self, batch: Sequence[InContext], find: FindBrands | None = None) -> list[Result]:
        return self._complete(*_screened(batch), find)

    def begin(
        self, batch: Sequence[InContext], find: FindBrands | None = None
    ) -> Callable[[], list[Result]]:
        """Start on the best scorer. If that fails, the batch is scored afresh at the end."""
        best, verdicts = self._fallbacks[0], None
        results, readable = _screened(batch)
        if readable and self._clock() >= best.retry_at:
            with _failure_logged(best):
                verdicts = best.scorer.begin(readable, find)

        def finish() -> list[Result]:
            if verdicts:
                with _failure_logged(best):
                    return _filled(results, best.scorer, verdicts())
            return self._complete(results, readable, find)

        return finish

    def rescore(
        self, scorer: str, batch: Sequence[InContext], find: FindBrands | None
    ) -> list[Verdict] | None:
        for fallback in self._fallbacks:
            if self._clock() >= fallback.retry_at:
                with _failure_logged(fallback):
                    if scorer == f"{fallback.scorer.name} {fallback.scorer.version}":
                        return _in_halves(fallback.scorer, batch, find)
        return None

    def _complete(
        self, results: list[Result], readable: list[InContext], find: FindBrands | None
    ) -> list[Result]:
        return _filled(results, *self._score(readable, find)) if readable else results

    def _score(
        self, batch: Sequence[InContext], find: FindBrands | None
    ) -> tuple[Scorer, list[Verdict]]:
        for fallback in self._fallbacks:
            if self._clock() < fallback.retry_at:
                continue
            try:
                verdicts = _in_halves(fallback.scorer, batch, find)
                break
            except Exception as error:
                if fallback is self._fallbacks[-1]:
                    raise
                fallback.retry_at = self._clock() + RETRY_AFTER_S
                log.warning(
                    "the model failed on %s, so a fallback scores: %s", fallback.name, _cause(error)
                )
        if fallback is not self._fallbacks[0]:
            metrics.fallbacks.labels(fallback.name).inc(len(batch))
        return fallback.scorer, verdicts


@contextmanager
def _failure_logged(fallback: Fallback) -> Iterator[None]:
    """Around a first try at a batch, whose failure the caller makes good."""
    try:
        yield
    except Exception as error:
        log.warning(
            "the model failed on %s, so the batch is tried again: %s", fallback.name, _cause(error)
        )


def _screened(batch: Sequence[InContext]) -> tuple[list[Result], list[InContext]]:
    """A result for each tweet, and the tweets that are there to be scored."""
    results, readable = [Result.unscored(item) for item in batch], []
    for item, result in zip(batch, results, strict=True):
        if language := foreign_language(result.text, result.lang):
            result.language, result.reason = language, f"the model reads English, not {language}"
        else:
            readable.append(item)
    return results, readable


def _filled(results: list[Result], scorer: Scorer, verdicts: list[Verdict]) -> list[Result]:
    for result, verdict in zip((r for r in results if not r.reason), verdicts, strict=True):
        result.label, result.scores = verdict.scores.label, verdict.scores
        result.model, result.model_version = scorer.name, scorer.version
        if verdict.departures:
            result.mentions = list(starmap(result.new_mention, verdict.departures.items()))
    return results


def _in_halves(
    scorer: Scorer, batch: Sequence[InContext], find: FindBrands | None
) -> list[Verdict]:
    try:
        return scorer.begin(batch, find)()
    except Exception:
        if len(batch) <= _SMALLEST_BATCH:
            raise
    # Outside the handler, whose traceback would keep the failed batch's memory alive.
    half = len(batch) // 2
    return _in_halves(scorer, batch[:half], find) + _in_halves(scorer, batch[half:], find)


def _cause(error: Exception) -> str:
    """Only torch's errors are quoted. They hold sizes, where others might hold a tweet."""
    lines = str(error).strip().splitlines() if isinstance(error, RuntimeError) else []
    return " ".join([type(error).__name__, *lines[-1:]])
