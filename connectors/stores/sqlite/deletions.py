"""Looks in a table of deletions. The store has one, and so has the sorting of files."""

import sqlite3
from collections.abc import Sequence
from datetime import UTC, datetime

from moodwire import damage
from moodwire.connectors.stores.sqlite.database import LISTED, as_json
from moodwire.records import DELETIONS, Deletion, Tweet
from moodwire.streams.pipeline.reconcile import deletable_ids


def remembered(db: sqlite3.Connection, tweets: Sequence[Tweet]) -> list[Deletion]:
    """Those that name these tweets, their originals or their accounts."""
    if not db.execute("SELECT 1 FROM deletions LIMIT 1").fetchall():
        return []
    query = f"SELECT id, time_s FROM deletions WHERE kind = ? AND id IN {LISTED}"
    return [
        DELETIONS[kind](id, _time(id, time_s))
        for kind, ids in deletable_ids(tweets).items()
        for id, time_s in db.execute(query, [kind, as_json(ids)])
    ]


def _time(id: str, time_s: float | None) -> datetime | None:
    with damage.skipping(f"the time of the deletion {id!r}", "it holds for all times"):
        return None if time_s is None else datetime.fromtimestamp(time_s, UTC)
    return None
