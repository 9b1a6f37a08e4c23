"""From tweets in context to results with labels and brands, for both runners."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from moodwire.ports import LabelBatch
from moodwire.records import InContext, Result
from moodwire.streams.brands import Brands

Labelled = tuple[list[InContext], list[Result]]


@dataclass
class Labelling:
    labeler: LabelBatch
    brands: Brands

    def __call__(self, batch: Sequence[InContext]) -> Labelled:
        """The tweets that are there to be labelled, and a result for each."""
        items = [item for item in batch if item.tweet.action == "label"]
        return self._tagged(items, self.labeler(items))

    def begin(self, batch: Sequence[InContext]) -> Callable[[], Labelled]:
        """The same in two steps, between which the network has the other core."""
        items = [item for item in batch if item.tweet.action == "label"]
        results = self.labeler.begin(items)
        return lambda: self._tagged(items, results())

    def each(self, batches: Iterable[Sequence[InContext]]) -> Iterator[Labelled]:
        """Every batch begins before the last is handed on."""
        before = None
        for finish in map(self.begin, batches):
            if before:
                yield before()
            before = finish
        if before:
            yield before()

    def _tagged(self, items: list[InContext], results: list[Result]) -> Labelled:
        if not self.brands.tag_nothing:
            for item, result in zip(items, results, strict=True):
                self.brands.tag(result, [entry.text for entry in item.conversation])
        return items, results
