"""Ranks authors and wordings, in as few passes over the mentions as it can."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from moodwire.connectors.stores.sqlite.database import as_json
from moodwire.connectors.stores.sqlite.records import TWEET, results_in
from moodwire.ports import Group, Ranking
from moodwire.records import LABELS, Label

_AMONG_AUTHORS = "author IN (SELECT value FROM json_each(:first_authors))"
_AMONG_WORDINGS = "wording IN (SELECT value FROM json_each(:first_wordings))"


class _Member(NamedTuple):
    time_s: float
    lot: int
    arrival: int
    label: Label | None
    followers: int | None


def ranked_groups(
    db: sqlite3.Connection, among: str, values: dict[str, object], most: int
) -> dict[Ranking, list[Group]]:
    """`among` is the FROM and WHERE that choose the mentions, and `values` are its parameters."""
    db.execute("BEGIN")  # so that each pass sees the same rows
    query = f"SELECT group_concat(author), group_concat(wording) {among}"
    active, copied = (_commonest(keys or "", most) for keys in db.execute(query, values).fetchone())
    followed = _most_followed(db, among, values, most)
    by_author, by_wording = defaultdict(list), defaultdict(list)
    for author, wording, *member in db.execute(
        f"SELECT author, wording, {', '.join(_Member._fields)} {among} "
        f"AND ({_AMONG_AUTHORS} OR {_AMONG_WORDINGS})",
        values | {"first_authors": as_json(active + followed), "first_wordings": as_json(copied)},
    ):
        by_author[author].append(_Member(*member))
        by_wording[wording].append(_Member(*member))
    return {
        "active": [*_groups(db, (sorted(by_author[key], reverse=True) for key in active))],
        "followed": [*_groups(db, (sorted(by_author[key], reverse=True) for key in followed))],
        "copied": [*_groups(db, (sorted(by_wording[key]) for key in copied))],
    }


def _commonest(listed: str, most: int) -> list[int]:
    """Numpy counts a million keys much sooner than GROUP BY sorts them."""
    import numpy as np  # it is slow to load, and most commands need none

    keys, counts = np.unique(np.fromstring(listed, np.int64, sep=","), return_counts=True)
    return [int(key) for key in keys[np.argsort(-counts, kind="stable")[:most]]]


def _most_followed(
    db: sqlite3.Connection, among: str, values: dict[str, object], most: int
) -> list[int]:
    """A few authors may have written all of the first rows. Then it looks again, without them."""
    keys: list[int] = []
    while len(keys) < most and (
        rows := db.execute(
            f"SELECT author {among} AND followers > 0 AND author NOT NULL "
            f"AND NOT {_AMONG_AUTHORS} ORDER BY followers DESC, author LIMIT 2000",
            values | {"first_authors": as_json(keys)},
        ).fetchall()
    ):
        keys += dict.fromkeys(author for (author,) in rows)
    return keys[:most]


def _groups(db: sqlite3.Connection, each: Iterable[Sequence[_Member]]) -> Iterator[Group]:
    """Each is shown by its first member that can be read."""
    query = f"SELECT {TWEET} FROM tweets WHERE arrival = ?"
    for members in each:
        labels = Counter(member.label for member in members)
        followers = max((m.followers for m in members if m.followers is not None), default=None)
        rows = (row for member in members for row in db.execute(query, [member.arrival]))
        if result := next(results_in(rows), None):
            yield Group(len(members), [labels[label] for label in LABELS], followers, result)
