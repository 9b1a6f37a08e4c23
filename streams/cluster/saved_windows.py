"""One partition of a thread's windows, and its changelog records."""

import itertools
from collections import OrderedDict
from collections.abc import Iterator, Sequence

from moodwire.records import InContext, Thread, Window
from moodwire.streams.cluster import wire
from moodwire.streams.pipeline.conversations import BrandsIn
from moodwire.streams.pipeline.windows import EvictedIds, Windows, no_brands

_PAGE = b"\xff"  # starts no UTF-8 text, so no window's key
_PAGE_IDS = 2000
# More than a crash replays: two fetches of the shortest tweets, and a second's work.
_FEWEST_IDS = 25_000


class SavedWindows:
    """The ids that left the windows are saved in numbered pages, and the oldest page goes first.

    The embedded runner needs none, since its store stops a repeat before the windows.
    """

    def __init__(self, thread: Thread, max_keys: int, brands_in: BrandsIn = no_brands) -> None:
        self._evicted, self._most_ids = EvictedIds(), max(max_keys, _FEWEST_IDS)
        self._windows = Windows(thread, max_keys, brands_in, self._evicted)
        self._pages: OrderedDict[int, tuple[str, ...]] = OrderedDict()
        self._paged = self._last_page = 0

    def __getitem__(self, key: str) -> Window:
        return self._windows[key]

    def attach(self, batch: Sequence[InContext]) -> list[tuple[bytes, bytes | None]]:
        """Add this thread to each tweet. Returns the changelog records: each touched key once."""
        changed = self._windows.attach(batch).items()
        windows = [
            (key.encode(), wire.encode(window) if window else None) for key, window in changed
        ]
        # Pages first: should only some be written, no tweet has left its window unnoted.
        return [*self._turn_pages(), *windows]

    def restore(self, key: bytes, value: bytes | None) -> None:
        if not key.startswith(_PAGE):
            self._windows.restore(key.decode(), wire.decode_window(value) if value else ())
        elif value:
            self._keep(int(key[1:]), wire.decode_evicted(value))
        else:
            self._drop(int(key[1:]))

    def _turn_pages(self) -> Iterator[tuple[bytes, bytes | None]]:
        evicted = iter(self._evicted.take_new().items())
        while page := dict(itertools.islice(evicted, _PAGE_IDS)):
            self._keep(self._last_page + 1, page)
            yield _PAGE + b"%d" % self._last_page, wire.encode(page)
        while self._paged > self._most_ids:
            self._drop(oldest := next(iter(self._pages)))
            yield _PAGE + b"%d" % oldest, None

    def _keep(self, number: int, page: dict[str, int]) -> None:
        self._paged += len(page) - len(self._pages.get(number, ()))
        self._pages[number], self._last_page = tuple(page), max(self._last_page, number)
        self._evicted.versions |= page

    def _drop(self, number: int) -> None:
        for id in self._pages.pop(number, ()):
            self._evicted.versions.pop(id, None)
            self._paged -= 1
