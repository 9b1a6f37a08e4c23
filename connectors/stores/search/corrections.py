"""Changes to stored labels. `Corrections` in ports.py has the promises."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from moodwire.connectors.stores.search.clauses import present
from moodwire.connectors.stores.search.documents import Documents
from moodwire.ports import Corrections
from moodwire.records import Result


@dataclass
class SearchCorrections(Corrections):
    documents: Documents

    def update(self, ids: Sequence[str], change: Callable[[Result], object]) -> list[Result]:
        stored = [tweet for tweet in self.documents.named(ids) if isinstance(tweet, Result)]
        return self.documents.update(stored, change)

    def checked(self) -> list[Result]:
        pages = self.documents.server.pages(self.documents.tweets, present("checks.brand"), ["id"])
        return [result for hits in pages for result in self.documents.results_of(hits)]
