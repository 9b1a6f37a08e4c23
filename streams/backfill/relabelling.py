"""Scores stored tweets again. Each result names its scorer, so a second run skips what is done."""

import functools
import uuid
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from moodwire.errors import MoodwireError
from moodwire.ports import Catalogue, Corrections, Queries, Stored
from moodwire.records import Change, InContext, Result
from moodwire.streams.brands.mentions import CurrentBrands
from moodwire.streams.pipeline.labelling import Labelling

_AT_ONCE = 512  # so that their contexts fit in one answer of the search server


def in_context(results: Sequence[Result], queries: Queries) -> Iterator[InContext]:
    """Each with the tweets that it was first read with, as far as those are still stored."""
    for at in range(0, len(results), _AT_ONCE):
        part = results[at : at + _AT_ONCE]
        ids = {id for result in part for id in result.context.ids}
        stored = {tweet.id: tweet for tweet in queries.named(list(ids))}
        for result in part:
            yield result.in_context(stored[id] for id in result.context.ids if id in stored)


class Relabelling:
    def __init__(
        self,
        queries: Queries,
        corrections: Corrections,
        catalogue: Catalogue,
        labelling: Labelling,
        wants_vader: bool,
    ) -> None:
        self._queries, self._corrections, self._catalogue = queries, corrections, catalogue
        self._labelling, self._wants_vader = labelling, wants_vader
        self._current = CurrentBrands(catalogue)
        self._scorers: dict[str | None, str] = {}  # the present one for each language seen so far
        self.counts = Counter[str]()

    def run(self, batches: Iterable[Sequence[Stored]]) -> Iterator[int]:
        """Yields the number of tweets in each batch, once that is done."""
        for batch in batches:
            results = [tweet for tweet in batch if isinstance(tweet, Result)]
            stale = [r for r in results if r.scorer != self._scorers.get(r.language)]
            self.counts["up to date"] += len(results) - len(stale)
            if fresh := self._score(stale):
                self._store(fresh)
            yield len(results)
        self._have_alerts_recount()  # also if nothing changed, since the last run may have died

    def _score(self, stale: Sequence[Result]) -> dict[str, Result]:
        items = list(in_context(stale, self._queries))
        changed = {}
        for old, new in zip(stale, self._labelling(items, self._current.refresh())[1], strict=True):
            if new.model == "vader" and not self._wants_vader:
                raise MoodwireError("the model failed; run this again, and it goes on from there")
            if new.label:
                self._scorers[new.language] = new.scorer
            if (new.language, new.scorer) == (old.language, old.scorer):
                self.counts["up to date"] += 1
            elif new.language == old.language and not new.label:
                self.counts["left as they were, since no model reads their language now"] += 1
            else:
                changed[new.id] = new
        return changed

    def _store(self, fresh: Mapping[str, Result]) -> None:
        if not self.counts["relabelled"]:
            self._have_alerts_recount()  # or a late tweet would make news of its relabelled hour
        change = functools.partial(_rescore, fresh, self._current.brands.counted)
        self.counts["relabelled"] += len(self._corrections.update(list(fresh), change))

    def _have_alerts_recount(self) -> None:
        """A rematch learns the baselines again, and what it turns up in the past pages nobody."""
        watched = self._current.refresh().watched
        self._catalogue.change([Change("rematch", name, uuid.uuid4().hex) for name in watched])


def _rescore(fresh: Mapping[str, Result], counted: Collection[str], result: Result) -> None:
    if result.version == fresh[result.id].version:  # or it was edited meanwhile, and scored then
        result.rescore(fresh[result.id], counted)
