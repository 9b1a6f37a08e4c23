"""Labels each post with the best scorer of its language that works."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Self

from moodwire import metrics
from moodwire.errors import DeviceLostError, cause_of
from moodwire.model import folder
from moodwire.model.language import language_of
from moodwire.model.serving.loading import OnDemand, ReadModel, load_scorers
from moodwire.model.serving.passages import begin_with_passages
from moodwire.model.serving.scorer import CACHED, MHLSTMScorer
from moodwire.model.serving.vader import VaderScorer
from moodwire.ports import FindBrands, Languages, Scorer
from moodwire.records import EngineName, InContext, Post, Result, Verdict
from moodwire.text.languages import ENGLISH

log = logging.getLogger(__name__)

RETRY_AFTER_S = 5.0
_SMALLEST_BATCH = 16
_MOST_RESCORED = 200  # by a slow scorer, since new posts wait meanwhile

_Begun = Callable[[], list[Verdict]]  # what `Scorer.begin` returns
_Group = tuple[list[InContext], list[Result]]  # a batch's posts in one language, and their results


class BatchLabeler:
    """A `LabelBatch` over each language's scorers, which are given with the best one first.

    A scorer that fails is tried on ever smaller batches. If those fail too, it rests for a while
    and the next one takes over. Only a `DeviceLostError` is passed on at once, so that the process
    ends and can be started again.
    """

    def __init__(
        self, scorers: Mapping[str, Sequence[Scorer]], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._scorers, self._clock = scorers, clock
        # Languages with the same scorers share a group, since each call of a network has its cost.
        firsts = {id(its): language for language, its in reversed(list(scorers.items()))}
        self._group_of = {language: firsts[id(its)] for language, its in scorers.items()}
        self._resting_until: dict[int, float] = {}  # by id, since a scorer may not be hashable

    @classmethod
    def load(
        cls,
        name: str,
        languages: Languages | None = None,
        engine: EngineName = "auto",
        read: ReadModel = folder.read,
        cached: int = CACHED,
    ) -> Self:
        return cls(load_scorers(name, languages or {}, engine, read, cached))

    @property
    def description(self) -> str:
        """What labels English, for the log."""
        best = self._scorers[ENGLISH][0]
        return best.title if isinstance(best, MHLSTMScorer | VaderScorer) else _full_name(best)

    def __call__(self, batch: Sequence[InContext], find: FindBrands | None = None) -> list[Result]:
        return self.begin(batch, find)()

    def begin(
        self, batch: Sequence[InContext], find: FindBrands | None = None
    ) -> Callable[[], list[Result]]:
        results, groups = self._by_language(batch)
        begun: dict[str, _Begun] = {}
        for language, (items, _) in groups.items():
            if not self._is_resting(best := self._scorers[language][0]):
                with _failure_logged(best):
                    begun[language] = begin_with_passages(best, items, find)

        def finish() -> list[Result]:
            for language, group in groups.items():
                self._label(language, group, find, begun.get(language))
            return results

        return finish

    def fell_back(self, result: Result) -> bool:
        scorers = self._scorers.get(result.language or ENGLISH, ())
        return bool(result.model and scorers) and result.scorer != _full_name(scorers[0])

    def rescore(
        self, scorer: str, batch: Sequence[InContext], find: FindBrands | None
    ) -> dict[str, Verdict] | None:
        named = self._named(scorer)
        languages = {language for language, _ in named}
        for found in {id(found): found for _, found in named}.values():
            items = [item for item in batch if language_of(item.tweet) in languages]
            if found.slow:
                items = items[:: 1 + len(items) // _MOST_RESCORED]
            with _failure_logged(found):
                verdicts = _in_halves(found, items, find)
                return {i.tweet.id: v for i, v in zip(items, verdicts, strict=True)}
        return None

    def verdicts(self, results: Sequence[Result], find: FindBrands) -> dict[str, Verdict]:
        verdicts: dict[str, Verdict] = {}
        for scorer in {result.scorer for result in results}:
            if not any(found.slow for _, found in self._named(scorer)):
                items = [InContext(Post.of(r)) for r in results if r.scorer == scorer]
                verdicts |= self.rescore(scorer, items, find) or {}
        return verdicts

    def _named(self, name: str) -> list[tuple[str, Scorer]]:
        """The scorers of that name and version that are not resting, each with its language."""
        return [
            (language, scorer)
            for language, scorers in self._scorers.items()
            for scorer in scorers
            if _full_name(scorer) == name and not self._is_resting(scorer)
        ]

    def _is_resting(self, scorer: Scorer) -> bool:
        return self._clock() < self._resting_until.get(id(scorer), 0.0)

    def _by_language(self, batch: Sequence[InContext]) -> tuple[list[Result], dict[str, _Group]]:
        """An unscored result for each post, and a group for each language that has a scorer."""
        results = [Result.unscored(item) for item in batch]
        groups: dict[str, _Group] = defaultdict(lambda: ([], []))
        for item, result in zip(batch, results, strict=True):
            language = result.language = language_of(result)
            if language in self._scorers:
                items, their_results = groups[self._group_of[language]]
                items.append(item)
                their_results.append(result)
            else:
                result.reason = f"no model reads {language}"
        return results, groups

    def _label(
        self, language: str, group: _Group, find: FindBrands | None, begun: _Begun | None
    ) -> None:
        """Fill the group's results from the first scorer that works. `begun` is the best one's."""
        (items, results), scorers = group, self._scorers[language]
        for scorer in scorers:
            if self._is_resting(scorer):
                continue
            try:
                verdicts = _in_halves(scorer, items, find, begun if scorer is scorers[0] else None)
            except DeviceLostError:
                raise
            except Exception as error:
                cause = cause_of(error)
                if scorer is not scorers[-1]:
                    self._resting_until[id(scorer)] = self._clock() + RETRY_AFTER_S
                    where = _where(scorer)
                    log.warning("the model failed on %s, so a fallback scores: %s", where, cause)
                elif language == ENGLISH:  # if even VADER fails, the fault is not a model's
                    raise
                else:
                    log.warning(
                        "%s failed on %d of the tweets: %s", scorer.version, len(items), cause
                    )
            else:
                if scorer is not scorers[0]:
                    metrics.fallbacks.labels(_where(scorer)).inc(len(items))
                for result, verdict in zip(results, verdicts, strict=True):
                    result.take_verdict(verdict, scorer.name, scorer.version)
                return
        metrics.language_failures.inc(len(results))
        for result in results:
            result.reason = f"the model for {result.language} failed"


def _full_name(scorer: Scorer) -> str:
    """The same as `Result.scorer` in the results that it gives."""
    return f"{scorer.name} {scorer.version}"


def _where(scorer: Scorer) -> str:
    """The log and the metrics name our network by its device, since it can run on two."""
    return scorer.engine.device if isinstance(scorer, MHLSTMScorer | OnDemand) else scorer.name


@contextmanager
def _failure_logged(scorer: Scorer) -> Iterator[None]:
    """Log and swallow the failure of a first try at a batch. The caller must try again."""
    try:
        yield
    except DeviceLostError:
        raise
    except Exception as error:
        where, cause = _where(scorer), cause_of(error)
        log.warning("the model failed on %s, so the batch is tried again: %s", where, cause)


def _in_halves(
    scorer: Scorer, batch: Sequence[InContext], find: FindBrands | None, begun: _Begun | None = None
) -> list[Verdict]:
    """Finish a batch, or score it afresh. While it fails it is halved, in case memory is short."""
    if begun:
        with _failure_logged(scorer):
            return begun()
    try:
        return begin_with_passages(scorer, batch, find)()
    except Exception as error:
        if len(batch) <= _SMALLEST_BATCH or isinstance(error, DeviceLostError):
            raise
    # This is outside the handler, whose traceback would keep the failed batch's memory alive.
    half = len(batch) // 2
    return _in_halves(scorer, batch[:half], find) + _in_halves(scorer, batch[half:], find)
