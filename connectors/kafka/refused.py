"""Finds the tweets in a record that was refused, and takes the deleted ones out of it."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from moodwire.connectors.columns.dates import Dates
from moodwire.connectors.columns.fields import Fields, to_event
from moodwire.connectors.columns.ids import DerivedIds
from moodwire.connectors.services.recognise import Shapes
from moodwire.errors import BadRecordError
from moodwire.records import Tweet
from moodwire.streams.pipeline.reconcile import Deletions

_ID = re.compile(r'"(?:(?:tweet_|status_|author_)?id(?:_str)?|uri|did)"\s*:\s*"?([^\s",}]{1,256})')
_NAMING = ("id", "url", "author_id", "repost_of", "edit_history")
_LONG_AGO = datetime.fromtimestamp(0, UTC)  # any deletion of its account reaches such a tweet


class RefusedRecords:
    def __init__(self) -> None:
        self._shapes = Shapes()

    def tweets_in(self, record: str) -> list[Tweet]:
        """Those that it quotes, too. Of broken JSON, all that can be known is the ids."""
        try:
            return list(self._within(json.loads(record)))
        except Exception:  # whatever it holds, it must not end each sweep for 30 days
            return [Tweet(id, "", author_id=id) for id in _ID.findall(record)]

    def without(self, record: str, deletions: Deletions) -> str:
        """A page keeps its other tweets. Of a record that is itself deleted, nothing is left."""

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
        for fields in self._shapes.read_value(value):
            if isinstance(fields, dict) and (tweet := _tweet(fields)):
                yield tweet


def _tweet(fields: Fields) -> Tweet | None:
    """If its date or its text is why it was refused, then only its ids."""
    named = {name: fields[name] for name in _NAMING if name in fields} | {"text": "?"}
    for attempt in (fields, named):
        with suppress(BadRecordError):
            event = to_event(attempt, Dates(), DerivedIds(is_stream=True))
            event.created_at = event.created_at or _LONG_AGO
            return event if isinstance(event, Tweet) else None
    return None
