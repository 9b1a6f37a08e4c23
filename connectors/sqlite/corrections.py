"""Labels that people set. `Corrections` in ports.py has the promises."""

from dataclasses import dataclass
from pathlib import Path

from moodwire.connectors.sqlite.database import opened
from moodwire.connectors.sqlite.mentions import update
from moodwire.records import ALL, Label, Result


@dataclass
class SqliteCorrections:
    folder: Path

    def correct(self, id: str, label: Label, brand: str = ALL) -> Result | None:
        with opened(self.folder) as db:
            results = update(db, [id], lambda result: result.correct(label, brand))
        return next((result for result in results if result.mention_of(brand)), None)
