"""The one way for a command to choose between a folder's store and the cluster's."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from moodwire.connectors.stores.sqlite.catalogue import SqliteCatalogue
from moodwire.connectors.stores.sqlite.database import database_files, failure, opened
from moodwire.connectors.stores.sqlite.mentions import SqliteCorrections
from moodwire.connectors.stores.sqlite.migrations import open_existing, openable
from moodwire.connectors.stores.sqlite.queries import SqliteQueries
from moodwire.connectors.stores.sqlite.store import SqliteTallies, scan
from moodwire.connectors.stores.sqlite.upkeep import described
from moodwire.ports import Catalogue, Corrections, Queries, Selection, Stored, Tallies

if TYPE_CHECKING:
    from moodwire.connectors.stores.search.documents import Documents
    from moodwire.settings import Settings

_EVER_S = Selection().start


class Stores:
    """Each part is opened when it is first used. None takes the lock that `watch` holds."""

    def __init__(self, settings: "Settings", cluster: bool, stack: ExitStack) -> None:
        self._settings, self._cluster, self._stack = settings, cluster, stack
        self._folder = settings.data_dir
        if not cluster:
            self._folder = stack.enter_context(openable(settings.data_dir))
            open_existing(self._folder)
        self.files = database_files(settings.data_dir)  # never to be written over

    @cached_property
    def documents(self) -> "Documents | None":
        if not self._cluster:
            return None
        from moodwire.connectors.stores.search.migrations import open_indices

        return open_indices(self._settings)

    @cached_property
    def queries(self) -> Queries:
        if not self.documents:
            return SqliteQueries(self._folder)
        from moodwire.connectors.stores.search.queries import SearchQueries

        return SearchQueries(self.documents)

    @cached_property
    def corrections(self) -> Corrections:
        if not self.documents:
            return SqliteCorrections(self._folder)
        from moodwire.connectors.stores.search.store import SearchCorrections

        return SearchCorrections(self.documents)

    @cached_property
    def catalogue(self) -> Catalogue:
        if not self._cluster:
            return self._stack.enter_context(closing(SqliteCatalogue(self._folder)))
        from moodwire.connectors.kafka.catalogue import KafkaCatalogue

        return self._stack.enter_context(closing(KafkaCatalogue(self._settings)))

    @cached_property
    def tallies(self) -> Tallies:
        if not self.documents:
            return SqliteTallies(self._stack.enter_context(opened(self._folder)))
        from moodwire.connectors.stores.search.store import SearchTallies

        return SearchTallies(self.documents.server, self.documents.prefix)

    def usage(self) -> list[str]:
        """The store's size and growth, in sentences. The search server has its own tools."""
        days = self._settings.retention_days
        return [] if self._cluster else described(self._folder, days, time.time())

    def scan(self, start_s: float = _EVER_S) -> Iterator[Sequence[Stored]]:
        if self.documents:
            from moodwire.connectors.stores.search.store import SearchStore

            yield from SearchStore(self.documents).scan(start_s)
        else:
            with opened(self._folder) as db:
                yield from scan(db, start_s)


@contextmanager
def open_stores(settings: "Settings", cluster: bool) -> Iterator[Stores]:
    with ExitStack() as stack:
        try:
            yield Stores(settings, cluster, stack)
        except sqlite3.Error as error:
            raise failure(settings.data_dir, error) from error
