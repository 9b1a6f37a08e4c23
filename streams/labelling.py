"""From tweets in context to results with labels and brands, for both runners."""

from collections.abc import Sequence
from dataclasses import dataclass

from moodwire.ports import LabelBatch
from moodwire.records import InContext, Result
from moodwire.streams.brands import Brands


@dataclass
class Labelling:
    labeler: LabelBatch
    brands: Brands

    def __call__(self, batch: Sequence[InContext]) -> tuple[list[InContext], list[Result]]:
        """The tweets that are there to be labelled, and a result for each."""
        items = [item for item in batch if item.tweet.action == "label"]
        results = self.labeler(items)
        if not self.brands.tag_nothing:
            for item, result in zip(items, results, strict=True):
                self.brands.tag(result, [entry.text for entry in item.conversation])
        return items, results
