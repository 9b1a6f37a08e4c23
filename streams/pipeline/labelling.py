"""From tweets in context to results with labels and mentions, for both runners."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from moodwire.ports import LabelBatch, Rescore
from moodwire.records import InContext, Post, Result, TargetAdjustment
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.pipeline.adverts import is_promotional
from moodwire.text.languages import ENGLISH

Labelled = tuple[list[InContext], list[Result]]


@dataclass
class Labelling:
    labeler: LabelBatch

    def __call__(self, batch: Sequence[InContext], brands: Brands) -> Labelled:
        """The posts among the batch, and a result for each."""
        items = _posts(batch)
        return _tagged(items, self.labeler(items, brands.places), brands)

    def begin(self, batch: Sequence[InContext], brands: Brands) -> Callable[[], Labelled]:
        """The same in two steps, between which the network has the other core."""
        items = _posts(batch)
        results = self.labeler.begin(items, brands.places)
        return lambda: _tagged(items, results(), brands)

    def each(self, batches: Iterable[Sequence[InContext]], brands: Brands) -> Iterator[Labelled]:
        """Every batch begins before the last is handed on."""
        before = None
        for finish in (self.begin(batch, brands) for batch in batches):
            if before:
                yield before()
            before = finish
        if before:
            yield before()


def adjustments_in(
    results: Sequence[Result], brands: Brands, rescore: Rescore
) -> dict[str, Mapping[str, TargetAdjustment]]:
    """By id, for tweets that gain a brand after they were labelled. It needs no context.

    A tweet whose scorer cannot be had is left out, so that no result mixes two models.
    """
    adjustments = {}
    # Another language's model judges no brand apart, and is slow.
    for scorer in {r.scorer for r in results if r.language in (ENGLISH, None)} - {""}:
        its = [InContext(Post.of(result)) for result in results if result.scorer == scorer]
        for id, verdict in (rescore(scorer, its, brands.places) or {}).items():
            adjustments[id] = verdict.adjustments
    return adjustments


def _posts(batch: Sequence[InContext]) -> list[InContext]:
    return [item for item in batch if isinstance(item.tweet, Post)]


def _tagged(items: list[InContext], results: list[Result], brands: Brands) -> Labelled:
    for item, result in zip(items, results, strict=True):
        result.promotional = is_promotional(item)
        if brands.queries or brands.muted or brands.topics:
            brands.tag(result, item)
    return items, results
