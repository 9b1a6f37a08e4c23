"""What the queries of both stores have in common. `Queries` in ports.py has the promises."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from moodwire.periods import HOUR_S
from moodwire.ports import Place, Selection, Stored, widened_key
from moodwire.records import Counts, InContext, Result, Standing

_BATCH = 1000
_MOST_FOUND = 10_000  # reading so many takes about a fifth of a second


class BaseQueries(ABC):
    """A store's index answers all of a selection but its `words`, for which tweets are read."""

    @abstractmethod
    def named(self, ids: Sequence[str]) -> list[Stored]: ...

    @abstractmethod
    def _select(
        self,
        selection: Selection,
        size: int,
        newest_first: bool = False,
        after: Place | None = None,
    ) -> Iterator[Result]:
        """`size` says how many are likely to be taken at once."""

    @abstractmethod
    def _size(self, selection: Selection) -> int:
        """Whatever its `words`."""

    @abstractmethod
    def _standings(self, selection: Selection) -> Counter[Standing]:
        """Whatever its `words`."""

    @abstractmethod
    def _keys_in_hours(self, keys: Sequence[str], first: int, end: int) -> Iterable[str]:
        """Those that the detectors' tallies have, from one hour to before another."""

    def widened(self, brands: Sequence[str], start_s: int, end_s: int) -> set[str]:
        by_key = {widened_key(brand): brand for brand in brands}
        found = self._keys_in_hours(list(by_key), start_s // HOUR_S, math.ceil(end_s / HOUR_S))
        return {by_key[key] for key in found}

    def thread(self, id: str) -> tuple[Result, InContext] | None:
        for result in self.named([id]):
            if isinstance(result, Result):
                return result, result.in_context(self.named(result.context.ids))
        return None

    def feed(self, selection: Selection, count: int, after: Place | None = None) -> list[Result]:
        return list(islice(self._select(selection, min(count, _BATCH), True, after), count))

    def in_time_order(self, selection: Selection) -> Iterator[list[Result]]:
        results = self._select(selection, _BATCH)
        while batch := list(islice(results, _BATCH)):
            yield batch

    def sample(self, selection: Selection, most: int) -> list[Result]:
        results = self._select(replace(selection, share=self._share(selection, most)), _BATCH)
        return sorted(results, key=lambda result: (result.time_s // 1, result.id))

    def count(self, selection: Selection) -> Counts:
        if not selection.words.strip():
            return Counts.of(self._standings(selection))
        share = self._share(selection, 2 * _MOST_FOUND)
        found = self._found(replace(selection, share=share))
        if share < 1 and found.total() / share <= _MOST_FOUND:
            found, share = self._found(selection), 1
        scaled = {standing: round(count / share) for standing, count in found.items()}
        return replace(Counts.of(scaled), estimated=share < 1)

    def _share(self, selection: Selection, most: int) -> float:
        return min(1, most / max(1, self._size(selection)))

    def _found(self, selection: Selection) -> Counter[Standing]:
        return Counter(r.standing(selection.brand) for r in self._select(selection, _BATCH))
