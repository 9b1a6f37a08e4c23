"""What the detectors keep in the database. `Tallies` in ports.py has the promises."""

import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass

from moodwire.connectors.stores.sqlite.database import insert


@dataclass
class SqliteTallies:
    db: sqlite3.Connection

    def load(self, brand: str, first: int, end: int) -> Mapping[int, bytes]:
        query = (
            "SELECT hour, CAST(value AS BLOB) FROM hours WHERE key = ? AND hour >= ? AND hour < ?"
        )
        return dict(self.db.execute(query, [brand, first, end]))

    def save(self, brand: str, hours: Mapping[int, bytes | None]) -> None:
        gone = [(brand, hour) for hour, value in hours.items() if not value]
        with self.db:
            insert(
                self.db,
                "REPLACE INTO hours VALUES {}",
                [(brand, *h) for h in hours.items() if h[1]],
            )
            self.db.executemany("DELETE FROM hours WHERE key = ? AND hour = ?", gone)

    def claim(self, key: str, hour: int, owner: str) -> bool:
        with self.db:
            self.db.execute(
                "INSERT OR IGNORE INTO hours VALUES (?, ?, ?)", [key, hour, owner.encode()]
            )
        return self.load(key, hour, hour + 1)[hour] == owner.encode()

    def prune(self, before: int) -> None:
        with self.db:
            self.db.execute("DELETE FROM hours WHERE hour < ?", [before])
