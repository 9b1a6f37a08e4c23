"""Keeps what the page reads in step with the results: the mentions, and their counts over time."""

import sqlite3
from collections import Counter
from collections.abc import Iterable

from msgspec.structs import astuple

from moodwire.connectors.stores.inbox import urgency
from moodwire.connectors.stores.queries import Keys
from moodwire.connectors.stores.sqlite.database import NULL, as_json, insert
from moodwire.records import ALL, EXCLUSIONS, Result

EXCLUSION_BY_CODE = (None, *EXCLUSIONS)
_CODES = {exclusion: code for code, exclusion in enumerate(EXCLUSION_BY_CODE)}
_TALLY = """
WITH counts (minute_s, brand, topic, label, count) AS (VALUES {})
INSERT INTO tallies
SELECT column1, minute_s - (minute_s % column1 + column1) % column1, brand, topic,
    sum(count * (label = 'negative')), sum(count * (label = 'neutral')),
    sum(count * (label = 'positive'))
FROM counts, (VALUES (60), (3600)) GROUP BY 1, 2, 3, 4
ON CONFLICT DO UPDATE SET negative = negative + excluded.negative,
    neutral = neutral + excluded.neutral, positive = positive + excluded.positive
"""

# Looking for the bytes is quicker than parsing each new record. A text has its quotes escaped.
CHECKED = """SELECT arrival FROM tweets INDEXED BY checked WHERE instr(record, '"checks":[{')"""


def add_mentions(db: sqlite3.Connection, results: Iterable[tuple[int, float, Result]]) -> None:
    """Add the mentions and count them. Each result comes with its `arrival` and `time_s`."""
    rows: list[tuple[object, ...]] = []
    counts: Counter[tuple[object, ...]] = Counter()
    for arrival, time_s, result in results:
        fields = result.source, result.language, result.followers, *astuple(Keys.of(result))
        of_tweet = [NULL if value is None else value for value in fields]
        minute_s, topics = int(time_s) // 60 * 60, ("", *result.topics)
        for m in (result.whole, *result.mentions):
            facets, corrected = "{}", m.corrected
            if result.facets:
                facets, corrected = as_json(result.facets_of(m.brand)), result.is_corrected(m)
            place = None if m.brand == ALL and result.mentions else urgency(result, m)
            rest = (
                m.label,
                _CODES[m.excluded],
                int(corrected),
                m.intent or NULL,
                place or NULL,
                facets,
                *of_tweet,
            )
            for topic in topics:
                rows.append((m.brand, topic, time_s, arrival, *rest))
                if m.label and not m.excluded:
                    counts[minute_s, m.brand, topic, m.label] += 1
    insert(db, "INSERT INTO mentions VALUES {}", rows)
    insert(db, _TALLY, [(*key, count) for key, count in counts.items()])
