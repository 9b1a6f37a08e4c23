"""From tweets in context to results with labels and mentions, for both runners."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from moodwire.ports import LabelBatch
from moodwire.records import InContext, Post, Result
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.pipeline.adverts import is_promotional

Labelled = tuple[list[InContext], list[Result]]


@dataclass
class Labelling:
    labeler: LabelBatch

    def __call__(self, batch: Sequence[InContext], brands: Brands) -> Labelled:
        """Label a batch. Returns its posts, without parents and erasures, and their results."""
        items = _posts(batch)
        return _tagged(items, self.labeler(items, brands.places), brands)

    def begin(self, batch: Sequence[InContext], brands: Brands) -> Callable[[], Labelled]:
        """Start on a batch, and return what waits for it. The network uses another core."""
        items = _posts(batch)
        results = self.labeler.begin(items, brands.places)
        return lambda: _tagged(items, results(), brands)

    def each(self, batches: Iterable[Sequence[InContext]], brands: Brands) -> Iterator[Labelled]:
        """Label each batch, starting on the next before this one is handed on."""
        before = None
        for finish in (self.begin(batch, brands) for batch in batches):
            if before:
                yield before()
            before = finish
        if before:
            yield before()


def _posts(batch: Sequence[InContext]) -> list[InContext]:
    return [item for item in batch if isinstance(item.tweet, Post)]


def _tagged(items: list[InContext], results: list[Result], brands: Brands) -> Labelled:
    for item, result in zip(items, results, strict=True):
        result.promotional = is_promotional(item)
        if brands.queries or brands.muted or brands.topics:
            brands.tag(result, item)
    return items, results
