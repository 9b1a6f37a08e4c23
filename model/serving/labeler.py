"""Labels batches with the best scorer that works."""

import functools
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import starmap

from moodwire import metrics
from moodwire.errors import DeviceLostError, MoodwireError, cause_of
from moodwire.model import folder
from moodwire.model.language import language_of
from moodwire.model.serving import engines
from moodwire.model.serving.other_languages import Languages, OtherLanguages
from moodwire.model.serving.scorer import CACHED, MHLSTMScorer
from moodwire.model.serving.vader import VaderScorer
from moodwire.ports import FindBrands, Scorer
from moodwire.records import EngineName, InContext, Post, Result, Verdict
from moodwire.text.languages import ENGLISH

log = logging.getLogger(__name__)

_SMALLEST_BATCH = 16
RETRY_AFTER_S = 5.0


@dataclass
class Fallback:
    """One of the scorers that a labeler tries in turn. It is built when first needed."""

    name: str
    build: Callable[[], Scorer]
    description: str = ""
    retry_at: float = 0.0

    @functools.cached_property
    def scorer(self) -> Scorer:
        return self.build()


class BatchLabeler:
    """Tries each scorer in turn, with ever smaller batches. One that fails is tried again later.

    Only a `DeviceLostError` gets no other try, so that the process ends and can be started again.
    """

    def __init__(
        self,
        fallbacks: Sequence[Fallback],
        clock: Callable[[], float] = time.monotonic,
        others: OtherLanguages | None = None,
    ) -> None:
        self._fallbacks, self._clock = fallbacks, clock
        self._others = others or OtherLanguages({})

    @classmethod
    def load(
        cls,
        name: str,
        languages: Languages | None = None,
        engine: EngineName = "auto",
        read: Callable[[str], folder.Saved] = folder.read,
        cached: int = CACHED,
    ) -> "BatchLabeler":
        """`name` is "default", "vader" or a model folder. One that cannot start is an error."""
        others, networks = OtherLanguages.load(languages or {}), []
        if name != "vader":
            model = read(name)
            try:
                networks = _started(model, engine, cached)
            except MoodwireError as error:
                if engine != "auto" or not engines.may_have_gpu():
                    raise
                log.warning("%s. The CPU labels instead; the engine onnx skips this try", error)
                networks = _started(model, "onnx", cached)
        if not networks:
            metrics.engine.labels("VADER", "cpu").set(1)
        return cls([*networks, Fallback("vader", VaderScorer, "VADER")], others=others)

    @property
    def description(self) -> str:
        """Of the engine and the device."""
        return self._fallbacks[0].description

    def __call__(self, batch: Sequence[InContext], find: FindBrands | None = None) -> list[Result]:
        return self._complete(*self._screened(batch), find)

    def begin(
        self, batch: Sequence[InContext], find: FindBrands | None = None
    ) -> Callable[[], list[Result]]:
        """Start on the best scorer. If that fails, the batch is scored afresh at the end."""
        best, verdicts = self._fallbacks[0], None
        results, readable = self._screened(batch)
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
    ) -> dict[str, Verdict] | None:
        for fallback in self._fallbacks:
            if self._clock() >= fallback.retry_at:
                with _failure_logged(fallback):
                    if scorer == f"{fallback.scorer.name} {fallback.scorer.version}":
                        its = [item for item in batch if language_of(item.tweet) == ENGLISH]
                        verdicts = _in_halves(fallback.scorer, its, find)
                        return {i.tweet.id: v for i, v in zip(its, verdicts, strict=True)}
        return self._others.rescore(scorer, batch)

    def _screened(self, batch: Sequence[InContext]) -> tuple[list[Result], list[InContext]]:
        """A result for each tweet, and the English tweets, whose results are still to be filled."""
        results = [Result.unscored(item) for item in batch]
        for result in results:
            result.language = language_of(result)
        self._others.label(results)
        return results, [i for i, r in zip(batch, results, strict=True) if r.language == ENGLISH]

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
                if fallback is self._fallbacks[-1] or isinstance(error, DeviceLostError):
                    raise
                fallback.retry_at = self._clock() + RETRY_AFTER_S
                log.warning(
                    "the model failed on %s, so a fallback scores: %s",
                    fallback.name,
                    cause_of(error),
                )
        if fallback is not self._fallbacks[0]:
            metrics.fallbacks.labels(fallback.name).inc(len(batch))
        return fallback.scorer, verdicts


def _started(model: folder.Saved, engine: EngineName, cached: int) -> list[Fallback]:
    """The first is built and tried at once. The others wait until it fails."""
    chosen = engines.choose(engine)
    networks = [
        Fallback(
            e.device, functools.partial(MHLSTMScorer, model, e, cached), f"{e.name} on {e.hardware}"
        )
        for e in chosen
    ]
    try:
        networks[0].scorer.begin([InContext(Post("", "a trial"))])()
    except Exception as error:
        where = networks[0].description
        raise MoodwireError(f"the model does not run in {where}: {cause_of(error)}") from error
    metrics.engine.labels(chosen[0].name, chosen[0].device).set(1)
    return networks


@contextmanager
def _failure_logged(fallback: Fallback) -> Iterator[None]:
    """Around a first try at a batch, whose failure the caller makes good."""
    try:
        yield
    except DeviceLostError:
        raise
    except Exception as error:
        log.warning(
            "the model failed on %s, so the batch is tried again: %s",
            fallback.name,
            cause_of(error),
        )


def _filled(results: list[Result], scorer: Scorer, verdicts: list[Verdict]) -> list[Result]:
    english = (result for result in results if result.language == ENGLISH)
    for result, verdict in zip(english, verdicts, strict=True):
        result.label, result.scores = verdict.scores.label, verdict.scores
        result.model, result.model_version = scorer.name, scorer.version
        if verdict.adjustments:
            result.mentions = list(starmap(result.new_mention, verdict.adjustments.items()))
    return results


def _in_halves(
    scorer: Scorer, batch: Sequence[InContext], find: FindBrands | None
) -> list[Verdict]:
    try:
        return scorer.begin(batch, find)()
    except Exception as error:
        if len(batch) <= _SMALLEST_BATCH or isinstance(error, DeviceLostError):
            raise
    # Outside the handler, whose traceback would keep the failed batch's memory alive.
    half = len(batch) // 2
    return _in_halves(scorer, batch[:half], find) + _in_halves(scorer, batch[half:], find)
