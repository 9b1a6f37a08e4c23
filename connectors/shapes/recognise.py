"""Tells which service wrote a JSON record."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import msgspec

from moodwire.connectors.shapes import x
from moodwire.connectors.shapes.bluesky import Jetstream
from moodwire.connectors.shapes.columns import Columns
from moodwire.connectors.shapes.fields import DELETING, Fields, undecodable
from moodwire.errors import BadRecordError

_NOTICES = {"limit", "status_withheld", "user_withheld", "scrub_geo", "warning", "disconnect"}
_V1_KEYS = {"retweeted_status", "extended_tweet", "entities", "display_text_range"}
_V2_KEYS = {"referenced_tweets", "referenced_posts", "note_tweet", "note_post", "public_metrics"}
_V2_KEYS |= {"edit_history_tweet_ids", "edit_history_post_ids", "__twarc"}

# What a record holds, post by post. A notice, or an event that is no post, holds nothing.
Contents = list[Fields | BadRecordError]


@dataclass
class Shapes:
    columns: Columns = field(default_factory=Columns)
    jetstream: Jetstream = field(default_factory=Jetstream)

    def read(self, line: str | bytes) -> Contents:
        try:
            return self.read_value(msgspec.json.decode(line))
        except UnicodeError:
            return [undecodable()]
        except (msgspec.MsgspecError, RecursionError) as error:
            return [BadRecordError(f"not valid JSON ({error})")]

    def read_value(self, record: object) -> Contents:
        return _guarded(lambda: self._recognise(record))

    def _recognise(self, record: object) -> Iterable[Fields | BadRecordError]:
        if not isinstance(record, dict):
            raise BadRecordError('not a JSON object; write a tweet as {"text": "..."}')
        keys = record.keys()
        if isinstance(record.get("data"), (dict, list)) and "text" not in keys:
            return [fields for post in x.v2_reply(record) for fields in _guarded(post)]
        if "time_us" in keys or "$type" in keys:
            return self.jetstream.read(record)
        if isinstance(record.get("tweet"), dict):
            return x.v1_post(record["tweet"])
        if "id" in keys and not keys.isdisjoint(_V2_KEYS):
            return x.v2_post(record, {}, {})
        if "id_str" in keys and (isinstance(record.get("user"), dict) or keys & _V1_KEYS):
            return x.v1_post(record)
        if "account" in keys and "spoiler_text" in keys:
            raise BadRecordError("is a Mastodon status, which moodwire does not read")
        if record.get("action") == "delete" and "reason" in keys:  # X's batch compliance
            # Rows for posts and for accounts look alike, and their time is not the deletion's.
            return [{"action": action, "id": record["id"]} for action in DELETING]
        values = list(record.values())
        fields = {name: values[place] for name, place in self.columns.find(tuple(keys)).items()}
        if "text" not in fields:
            if isinstance(record.get("delete"), dict):
                return [{"action": "delete", "id": record["delete"]["status"]["id_str"]}]
            if keys & _NOTICES or (keys and keys <= {"errors", "meta", "includes", "__twarc"}):
                return []
        return [fields]


def _guarded(read: Callable[[], Iterable[Fields | BadRecordError]]) -> Contents:
    try:
        return list(read())
    except BadRecordError as error:
        return [error]
    except KeyError as error:
        return [BadRecordError(f"looks like X's or Bluesky's, but lacks {str(error)[:40]}")]
    except (TypeError, AttributeError, ValueError):
        return [BadRecordError("looks like X's or Bluesky's, but a part has the wrong type")]
