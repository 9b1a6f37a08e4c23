"""Changes to stored labels. `Corrections` in ports.py has the promises."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from moodwire.connectors.stores.sqlite import mentions
from moodwire.connectors.stores.sqlite.database import opened
from moodwire.connectors.stores.sqlite.records import TWEET, results_in
from moodwire.ports import Corrections
from moodwire.records import Result

# The index spares each new tweet the parsing of its JSON. Within a text, a quote is escaped.
CHECKED = """SELECT arrival FROM tweets INDEXED BY checked WHERE instr(record, '"checks":[{')"""


@dataclass
class SqliteCorrections(Corrections):
    folder: Path

    def update(self, ids: Sequence[str], change: Callable[[Result], object]) -> list[Result]:
        with opened(self.folder) as db:
            return mentions.update(db, ids, change)

    def checked(self) -> list[Result]:
        with opened(self.folder) as db:
            rows = db.execute(f"SELECT {TWEET} FROM tweets WHERE arrival IN ({CHECKED})")
            return list(results_in(rows))
