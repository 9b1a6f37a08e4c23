"""Keeps what the page reads in step with the results: the mentions, and their counts over time."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec.structs import astuple

from moodwire.connectors.stores.inbox import urgency
from moodwire.connectors.stores.queries import Keys
from moodwire.connectors.stores.sqlite.database import NULL, as_json, insert
from moodwire.periods import DAY_S, HOUR_S, MINUTE_S
from moodwire.records import ALL, EXCLUSIONS, LABELS, Result

EXCLUSION_BY_CODE = (None, *EXCLUSIONS)
_CODES = {exclusion: code for code, exclusion in enumerate(EXCLUSION_BY_CODE)}
_TALLY = """
INSERT INTO tallies VALUES {}
ON CONFLICT DO UPDATE SET negative = negative + excluded.negative,
    neutral = neutral + excluded.neutral, positive = positive + excluded.positive
"""
_COUNT = "INSERT INTO day_counts VALUES {} ON CONFLICT DO UPDATE SET size = size + excluded.size"
_PLACES = {label: place for place, label in enumerate(LABELS)}

# Looking for the bytes is quicker than parsing each new record. A text has its quotes escaped.
CHECKED = """SELECT arrival FROM tweets INDEXED BY checked WHERE instr(record, '"checks":[{')"""


def add_mentions(db: sqlite3.Connection, results: Iterable[tuple[int, float, Result]]) -> None:
    """Add the mentions and count them. Each result comes with its `arrival` and `time_s`."""
    rows: list[tuple[object, ...]] = []
    minutes: dict[tuple[int, str, str], list[int]] = defaultdict(_no_counts)
    days: list[tuple[object, ...]] = []
    for arrival, time_s, result in results:
        sample_hash, author, wording, engagement = astuple(Keys.of(result))
        followers = NULL if result.followers is None else result.followers
        source, language = result.source or NULL, result.language or NULL
        minute_s, topics = int(time_s) // 60 * 60, ("", *result.topics)
        day_s, where = minute_s // DAY_S * DAY_S, (result.source or "", result.language or "")
        for m in (result.whole, *result.mentions):
            brand, facets, corrected = m.brand, "{}", m.corrected
            if result.facets:
                facets, corrected = as_json(result.facets_of(brand)), result.is_corrected(m)
            place = None if brand == ALL and result.mentions else urgency(result, m)
            excluded = _CODES[m.excluded]
            days.append((brand, day_s, m.label or "", excluded, m.intent or "", *where))
            for topic in topics:
                rows.append((
                    brand, topic, time_s, arrival, m.label or NULL, excluded,
                    1 if corrected else 0, m.intent or NULL, place or NULL, facets, source,
                    language, followers, sample_hash, author or NULL, wording or NULL,
                    engagement or NULL,
                ))  # fmt: skip
                if m.label and not m.excluded:
                    minutes[minute_s, brand, topic][_PLACES[m.label]] += 1
    insert(db, "INSERT INTO mentions VALUES {}", rows)
    insert(db, _COUNT, [(*key, size) for key, size in Counter(days).items()])
    hours: dict[tuple[int, str, str], list[int]] = defaultdict(_no_counts)
    for (minute_s, brand, topic), (negative, neutral, positive) in minutes.items():
        counts = hours[minute_s // HOUR_S * HOUR_S, brand, topic]
        counts[:] = counts[0] + negative, counts[1] + neutral, counts[2] + positive
    spans = ((MINUTE_S, minutes), (HOUR_S, hours))
    insert(db, _TALLY, [(span_s, *key, *its) for span_s, of in spans for key, its in of.items()])


def _no_counts() -> list[int]:
    return [0, 0, 0]
