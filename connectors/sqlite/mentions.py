"""Adds a batch to what the page reads: each brand's mentions, and their counts over time."""

import sqlite3
from collections import Counter
from collections.abc import Sequence

from moodwire.connectors.sqlite.database import insert
from moodwire.records import Label

Mention = tuple[str, float, int, Label | None, int, int]  # a row of `mentions`

_TALLY = """
WITH counts (minute_s, brand, label, count) AS (VALUES {})
INSERT INTO tallies
SELECT column1, minute_s / column1 * column1, brand, sum(count * (label = 'negative')),
    sum(count * (label = 'neutral')), sum(count * (label = 'positive'))
FROM counts, (VALUES (60), (3600)) GROUP BY 1, 2, 3
ON CONFLICT DO UPDATE SET negative = negative + excluded.negative,
    neutral = neutral + excluded.neutral, positive = positive + excluded.positive
"""


def add_mentions(db: sqlite3.Connection, mentions: Sequence[Mention]) -> None:
    insert(db, "INSERT INTO mentions VALUES {}", mentions)
    counts = Counter(
        (int(time_s / 60) * 60, brand, label)
        for brand, time_s, _, label, muted, _ in mentions
        if label and not muted
    )
    insert(db, _TALLY, [(*key, count) for key, count in counts.items()])
