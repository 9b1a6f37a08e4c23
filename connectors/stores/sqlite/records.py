"""Decodes the stored tweets and shifts. One that is damaged is named, and left out."""

from collections.abc import Iterable, Iterator
from typing import Any, cast

import msgspec

from moodwire import damage
from moodwire.ports import Stored
from moodwire.records import Parent, Result, Shift

# The columns that the functions here take. As bytes, since damage need not be valid UTF-8.
TWEET = "id, is_result, CAST(record AS BLOB)"
SHIFT = "id, CAST(record AS BLOB)"

_result = msgspec.json.Decoder(Result).decode
_parent = msgspec.json.Decoder(Parent).decode
_shift = msgspec.json.Decoder(Shift).decode


def tweet_in(id: str, is_result: int, record: bytes) -> Stored | None:
    try:
        tweet = _result(record) if is_result else _parent(record)
        if tweet.id == id:
            return tweet
    except damage.FAULTS:
        pass
    damage.note(f"the tweet {id!r}")
    return None


def tweets_in(rows: Iterable[Any]) -> Iterator[Stored]:
    return (tweet for row in rows if (tweet := tweet_in(*row)))


def results_in(rows: Iterable[Any]) -> Iterator[Result]:
    """For rows that hold no parent."""
    return cast(Iterator[Result], tweets_in(rows))


def shift_in(id: str, record: bytes) -> Shift | None:
    with damage.skipping(f"the incident {id!r}"):
        return _shift(record)
    return None
