"""Ranks authors in one pass over their mentions. Numpy groups a million much sooner than SQL."""

import sqlite3

import numpy as np
from numpy.typing import NDArray

from moodwire.connectors.stores.sqlite.database import TWEET, results_in
from moodwire.ports import Group, Ranking, Selection

# The last column holds a mention's second, and its label's place or else 3.
_COLUMNS = """
SELECT group_concat(author), group_concat(coalesce(followers, -1)),
    group_concat(4 * CAST(time_s AS INTEGER) + iif(excluded, 3,
        CASE label WHEN 'negative' THEN 0 WHEN 'neutral' THEN 1 WHEN 'positive' THEN 2 ELSE 3 END))
FROM mentions m WHERE {} AND author NOT NULL
"""
_LATEST = f"""
SELECT {TWEET} FROM mentions m CROSS JOIN tweets USING (arrival) WHERE {{}} AND author = :author
ORDER BY m.time_s DESC, sample_hash DESC
"""


def ranked(
    db: sqlite3.Connection, selection: Selection, where: str, values: dict[str, object], most: int
) -> dict[Ranking, list[Group]]:
    """`where` and its `values` are the selection's condition."""
    db.execute("BEGIN")  # so that each query sees the same rows
    listed = db.execute(_COLUMNS.format(where), values).fetchone()
    authors, followers, packed = (np.fromstring(its or "", np.int64, sep=",") for its in listed)

    def group(author: int) -> Group | None:
        """It is shown by the author's latest post that is not damaged."""
        rows = np.flatnonzero(authors == author)
        (seconds, places), reach = np.divmod(packed[rows], 4), int(followers[rows].max())
        labels = np.bincount(places, minlength=4)[:3].tolist()
        for second in map(int, np.sort(seconds)[::-1]):
            start, end = max(second - 1, selection.start), min(second + 1, selection.end)
            near = values | {"author": author, "start": start, "end": end}
            if result := next(results_in(db.execute(_LATEST.format(where), near)), None):
                return Group(len(rows), labels, None if reach < 0 else reach, result)
        return None

    keys, counts = np.unique(authors, return_counts=True)
    first: dict[Ranking, list[int]] = {
        "active": keys[np.argsort(-counts, kind="stable")[:most]].tolist(),
        "followed": _most_followed(authors, followers.copy(), most),
    }
    return {ranking: list(filter(None, map(group, its))) for ranking, its in first.items()}


def _most_followed(authors: NDArray[np.int64], left: NDArray[np.int64], most: int) -> list[int]:
    """`left` has each mention's followers, and loses those of each author who is taken."""
    found: list[int] = []
    while len(found) < most and (highest := left.max(initial=0)):
        found.append(int(authors[left == highest].min()))
        left[authors == found[-1]] = 0
    return found
