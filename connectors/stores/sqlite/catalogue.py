"""The catalogue as a table. The port `Catalogue` states the promises."""

import threading
from collections.abc import Sequence
from pathlib import Path

import msgspec

from moodwire import damage
from moodwire.connectors.stores.migrations import upgraded_change
from moodwire.connectors.stores.sqlite import database
from moodwire.records import Change, Snapshot


class SqliteCatalogue:
    """It needs no lock on the folder, so brands can change while `watch` runs."""

    def __init__(self, folder: Path) -> None:
        self._db = database.connect(folder)
        self._lock, self._snapshot = threading.Lock(), Snapshot()

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def read(self) -> Snapshot:
        query = (
            "SELECT version, key, CAST(record AS BLOB) FROM catalogue WHERE version > ? ORDER BY 1"
        )
        with self._lock:
            if rows := self._db.execute(query, [self._snapshot.version]).fetchall():
                changes = []
                for _, key, record in rows:
                    with damage.skipping(f"the {key.partition(' ')[2]}", "set it again"):
                        changes.append(upgraded_change(msgspec.json.decode(record, type=Change)))
                self._snapshot = self._snapshot.after(changes, version=rows[-1][0])
            return self._snapshot

    def change(self, changes: Sequence[Change]) -> None:
        with self._lock, self._db:
            database.add_changes(self._db, changes)
