"""Takes deleted tweets out of the dead letters, whose records may have any shape."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import msgspec

from moodwire.connectors.columns.dates import Dates
from moodwire.connectors.columns.events import to_event
from moodwire.connectors.columns.ids import DerivedIds
from moodwire.connectors.services.recognise import Shapes
from moodwire.errors import BadRecordError
from moodwire.records import Deletion, Tweet
from moodwire.streams.pipeline.reconcile import Deletions

_ID = re.compile(r'"(?:(?:tweet_|status_|author_)?id(?:_str)?|uri|did)"\s*:\s*"?([^\s",}]{1,256})')
_NAMING = ("id", "url", "author_id", "original_author_id", "repost_of", "edit_history")
_LONG_AGO = datetime.fromtimestamp(0, UTC)  # any deletion of its account reaches such a tweet

FindDeletions = Callable[[Sequence[Tweet]], Iterable[Deletion]]


class RefusedRecords:
    """Finds the tweets in the records of dead letters, and takes deleted ones out."""

    def __init__(self) -> None:
        self._shapes = Shapes()

    def tweets_in(self, record: str) -> list[Tweet]:
        """The tweets in a record, with those that it quotes. Broken JSON gives only their ids."""
        try:
            return list(self._within(json.loads(record)))
        except Exception:  # Otherwise one record could end every sweep until it expired.
            return [Tweet(id, "", author_id=id) for id in _ID.findall(record)]

    def without(self, record: str, deletions: Deletions) -> str:
        """The record without its deleted tweets. It is empty if it held nothing else."""

        def is_clean(value: object) -> bool:
            return not any(map(deletions.reach, self._within(value)))

        def pruned(value: object) -> object:
            if is_clean(value):
                return value
            if isinstance(value, list):
                return [rest for part in value if (rest := pruned(part)) is not None]
            if isinstance(value, dict) and not self._is_deleted(value, deletions):
                value = {key: rest for key, part in value.items() if (rest := pruned(part))}
            return value if is_clean(value) else None

        with suppress(Exception):
            if rest := pruned(json.loads(record)):
                return json.dumps(rest)
        return ""

    def _is_deleted(self, value: object, deletions: Deletions) -> bool:
        tweets = list(self._read(value))
        return bool(tweets) and all(map(deletions.reach, tweets))

    def _within(self, value: object) -> Iterator[Tweet]:
        if isinstance(value, dict | list):
            yield from self._read(value)
            for part in value.values() if isinstance(value, dict) else value:
                yield from self._within(part)

    def _read(self, value: object) -> Iterator[Tweet]:
        """The value's own tweets. One whose date or text cannot be read gives only its ids."""
        for fields in self._shapes.read_value(value):
            event = to_event(fields, Dates(), DerivedIds(is_stream=True))
            if isinstance(event, BadRecordError) and isinstance(fields, dict):
                named = {name: fields[name] for name in _NAMING if name in fields} | {"text": "?"}
                event = to_event(named, Dates(), DerivedIds(is_stream=True))
            if isinstance(event, Tweet):
                event.created_at = event.created_at or _LONG_AGO
                yield event


def rewrite(records: Sequence[Any], find: FindDeletions, producer: Any) -> Iterator[Tweet]:
    """Replace the dead letters that hold a deleted tweet.

    That recurs until the broker has compacted them away, and so closes their segment too.
    """
    refused = RefusedRecords()
    letters = [
        (record, letter, refused.tweets_in(letter["record"]))
        for record in records
        if (letter := _letter(record.value))
    ]
    deletions = Deletions(find([tweet for *_, tweets in letters for tweet in tweets]))
    for record, letter, tweets in letters:
        if deleted := list(filter(deletions.reach, tweets)):
            letter["record"] = refused.without(letter["record"], deletions)
            if not letter["record"]:  # The reason could quote the tweet.
                letter |= {"reason": "its tweet has since been deleted", "truncated": False}
            value = msgspec.json.encode(letter)
            producer.send(record.topic, value, record.key, partition=record.partition).get()
            yield from deleted if letter["stage"] == "index" else ()


def _letter(value: bytes | None) -> dict[str, Any] | None:
    """The dead letter, or None for a record that moodwire did not write."""
    try:
        letter = msgspec.json.decode(value or b"", type=dict[str, Any])
    except msgspec.MsgspecError:
        return None
    return letter if isinstance(letter.get("record"), str) and "stage" in letter else None
