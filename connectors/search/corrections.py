"""Labels that people set. `Corrections` in ports.py has the promises."""

from dataclasses import dataclass

from moodwire.connectors.search.documents import Documents
from moodwire.records import ALL, Label, Result


@dataclass
class SearchCorrections:
    documents: Documents

    def correct(self, id: str, label: Label, brand: str = ALL) -> Result | None:
        stored = [tweet for tweet in self.documents.named([id]) if isinstance(tweet, Result)]
        results = self.documents.update(stored, lambda result: result.correct(label, brand))
        return next((result for result in results if result.mention_of(brand)), None)
