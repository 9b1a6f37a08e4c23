"""Tells which service wrote a JSON record, and finds the posts inside one that only wraps them."""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import msgspec

from moodwire.connectors.columns.events import Contents, is_in_parts, repair_text
from moodwire.connectors.columns.fields import DELETING, UNDECODABLE, Fields
from moodwire.connectors.columns.layouts import (
    SAMPLE_ROWS,
    Json,
    Layout,
    Layouts,
    as_table,
    flattened,
)
from moodwire.connectors.columns.repair import repaired
from moodwire.connectors.services.bluesky import format as bluesky
from moodwire.connectors.services.bluesky.format import Jetstream
from moodwire.connectors.services.mastodon import format as mastodon
from moodwire.connectors.services.x import format as x
from moodwire.errors import BadRecordError, MoodwireError

_NOTICES = {"limit", "status_withheld", "user_withheld", "scrub_geo", "warning", "disconnect"}
_PAGE_KEYS = {"errors", "meta", "includes", "__twarc"}
_LISTS_OF_POSTS = {"data", "statuses", "posts", "feed", "tweets", "results", "items", "records"}
_POST_KEYS = {"id", "id_str", "author", "created_at"}  # A record with one of these is a lost post.
_V1_KEYS = {"retweeted_status", "extended_tweet", "entities", "display_text_range"}
# A record that has none of these keys cannot be in a service's own format.
_TELLING = {"data", "time_us", "$type", "tweet", "id_str", "legacy", "uri", "account", "reason"}
_TELLING |= {"commit", "post", *x.V2_KEYS}
_OWN_KEYS = {"model_version", "moodwire_alias"}
_NESTING, _DEEPEST = {dict, list}, 30
NO_TEXT = "has no text"

T = TypeVar("T")


@dataclass
class Shapes:
    """Reads the JSON records of one source, in whichever format each of them is."""

    layouts: Layouts = field(default_factory=Layouts)
    jetstream: Jetstream = field(default_factory=Jetstream)
    takes_rows: bool = False  # whether a record may be a row of a table or a data frame
    advice: str = ""  # added to the complaint about a record without a text

    def read(self, line: str | bytes) -> Contents:
        try:
            return self.read_value(msgspec.json.decode(line))
        except UnicodeError:
            return [BadRecordError(UNDECODABLE)]
        except (msgspec.MsgspecError, RecursionError) as error:
            if isinstance(line, str) and "NaN" in line:  # as Python writes a frame's empty cell
                with suppress(ValueError, RecursionError):
                    return self.read_value(json.loads(line, parse_constant=lambda _: None))
            return [BadRecordError(f"not valid JSON ({error})")]

    def read_value(self, record: object) -> Contents:
        return _guarded(self._recognise, record)

    def _recognise(self, record: object) -> Contents:
        if isinstance(record, list) and (found := self._within(record, "", 1)) is not None:
            return found
        if not isinstance(record, dict):
            raise BadRecordError('not a JSON object; write a tweet as {"text": "..."}')
        if (found := self._posts(record, "", 0, is_item=True)) is not None:
            if not self.layouts.has_told and found and _is_plain(first := found[0]):
                self.layouts.announce(cast(Fields, first)["layout"])
            return found
        keys = record.keys()
        if isinstance(record.get("delete"), dict):
            return [{"action": "delete", "id": record["delete"]["status"]["id_str"]}]
        is_empty_page = any(record.get(key) == [] for key in keys & _LISTS_OF_POSTS)
        is_notice = any(record[key] is not None for key in keys & _NOTICES)
        is_reply = isinstance(record.get("data"), dict) or (keys and keys <= _PAGE_KEYS)
        if (is_empty_page or is_notice or is_reply) and keys.isdisjoint(_POST_KEYS):
            return []
        raise BadRecordError(NO_TEXT + self.advice)

    def _posts(self, record: Json, within: str, depth: int, is_item: bool) -> Contents | None:
        """The posts that a record is or wraps, or None. A post is not searched for others."""
        cells, layout = list(record.values()), None
        if _NESTING.isdisjoint(map(type, cells)):
            on_top = 0 if depth else len(cells)
            layout = self.layouts.of_record(tuple(record), cells, within, on_top)
        # A table may have a service's keys above plain cells, and it pads its rows with nulls.
        is_row = self.takes_rows and layout and "text" in layout.first
        if not (is_row or _TELLING.isdisjoint(record)):
            said = {k: v for k, v in record.items() if v is not None} if self.takes_rows else record
            if (found := self._of_service(said)) is not None:
                return found
        if layout:
            return self._post(layout, cells, record, depth, is_item)
        table = as_table(record)
        if table and self.layouts.columns.names_text(table[0], by_words=True):
            return self._table(*table, within)
        flat, on_top = flattened(record)
        cells = list(flat.values())
        layout = self.layouts.of_record(tuple(flat), cells, within, 0 if depth else on_top)
        own = self._post(layout, cells, record, depth, is_item)
        is_on_top = layout.first.get("text", on_top) < on_top
        if is_on_top and ("text" in record or "author" in layout.first):
            return own
        inside = self._within(record, within, depth + 1)
        posts = [fields for fields in inside or () if isinstance(fields, dict)]
        if is_on_top:  # The text may only be the "message" of an API's reply that lists posts.
            return inside if any(f.get("created_at") or f.get("author") for f in posts) else own
        if inside and len(inside) == 1 and _is_plain(inside[0]) and _has_text_of(cells, posts[0]):
            around = layout.fields(cells) | {"layout": layout}
            return [self._joined(posts[0], around)]
        return own if inside is None else inside

    def _joined(self, post: Fields, around: Fields) -> Fields:
        """A nested post, with the fields from its wrapper that it lacks or that the user chose."""
        layout, chosen = around["layout"], self.layouts.columns.chosen
        taken = [n for n in layout.first if n != "text" and (n in chosen or n not in post)]
        if "text" in layout.first and not {"id", "author", "created_at"}.isdisjoint(taken):
            post["layout"] = layout
        post |= {name: around.get(name) for name in ("others", "cells")}
        return post | {name: around[name] for name in taken if name != "action"}

    def _within(self, holder: Json | list[Any], within: str, depth: int) -> Contents | None:
        if depth > _DEEPEST:
            return None
        parts = holder.items() if isinstance(holder, dict) else (("", part) for part in holder)
        found: list[Contents] = []
        without_text = 0
        for key, part in parts:
            path = ".".join(filter(None, [within, "*" if str(key).isdigit() else str(key)]))
            if isinstance(part, list):
                posts = self._within(part, path, depth + 1)
            elif isinstance(part, dict):
                posts = _guarded(self._posts, part, path, depth, not key)
                without_text += posts is None and not key and "id" in part
            else:
                continue
            found += [] if posts is None else [posts]
        if not found:
            return None
        contents = list(itertools.chain.from_iterable(found))
        if isinstance(holder, list) and all(map(_is_plain, contents)):
            return contents + [BadRecordError(NO_TEXT)] * without_text
        # Beside posts that have an id, an author or a time, a bare text is a caption or a banner.
        return [fields for fields in contents if not _is_bare(fields)] or contents

    def _post(
        self, layout: Layout, cells: list[Any], record: Json, depth: int, is_item: bool
    ) -> Contents | None:
        fields = layout.fields(cells)
        text = fields.get("text")
        if not (isinstance(text, str) or is_in_parts(text)):
            if fields.get("action") in DELETING:
                return [fields]
            # Pages, errors and attachments have titles too, but are no dated items of a list.
            later = fields | fields.get("reviewed", {})
            has_words = any(isinstance(later.get(name), str) for name in ("text", "title"))
            is_post = has_words and is_item and later.get("created_at")
            if not (is_post or (not depth and "text" in fields)):
                return None
        if fields.get("action") not in ("label", "context") and _OWN_KEYS.isdisjoint(record):
            repair_text(fields)  # What moodwire wrote was repaired when it was first read.
        fields["layout"] = layout
        return [fields]

    def _table(self, headings: list[str], rows: Iterator[Sequence[Any]], within: str) -> Contents:
        try:
            return list(self.table((dict(zip(headings, r, strict=False)) for r in rows), within))
        except MoodwireError as error:  # Only this record is lost, and others may follow.
            return [BadRecordError(str(error))]

    def table(self, rows: Iterable[Json], within: str = "") -> Iterator[Fields]:
        """The fields of the rows of one table, which are judged together."""
        records = (flattened(row)[0] for row in rows)
        if not (first := list(itertools.islice(records, SAMPLE_ROWS))):
            return
        headings = tuple(dict.fromkeys(key for record in first for key in record))
        sample = [[record.get(key) for key in headings] for record in first]
        layout = self.layouts.of_table(headings, sample, within)
        for record in itertools.chain(first, records):
            fields = layout.fields([record.get(key) for key in headings])
            fields.pop("action", None)
            repair_text(fields)
            yield fields

    def _of_service(self, record: Json) -> Contents | None:
        keys = record.keys()
        found: Iterable[Fields | BadRecordError]
        if "text" not in keys and x.is_v2_reply(record):
            found = [fields for post in x.v2_reply(record) for fields in _guarded(post)]
        elif bluesky.is_view(record):
            found = bluesky.view(record)
        elif isinstance(record.get("post"), dict) and bluesky.is_view(record["post"]):
            found = bluesky.feed_item(record)
        elif bluesky.is_event(record):
            found = self.jetstream.read(record)
        elif isinstance(record.get("tweet"), dict) and x.is_archived(record["tweet"]):
            found = x.v1_post(record["tweet"])
        elif x.is_web_post(record):
            found = x.web_post(record)
        elif "id" in keys and "text" in keys and not keys.isdisjoint(x.V2_KEYS):
            found = self._completed(x.v2_post(record, {}, {}), record)
        elif (
            "id_str" in keys
            and x.has_text(record)
            and (isinstance(record.get("user"), dict) or keys & _V1_KEYS)
        ):
            found = self._completed(x.v1_post(record), record)
        elif mastodon.is_status(record):
            found = mastodon.status(record)
        elif record.get("action") == "delete" and "reason" in keys:  # X's batch compliance
            # Rows for posts and for accounts look alike, and their time is not the deletion's.
            found = [{"action": action, "id": record["id"]} for action in DELETING]
        else:
            return None
        return list(found)

    def _completed(self, posts: list[Fields], record: Json) -> list[Fields]:
        """X's posts, filled in from the keys that a collector added or that --column names."""
        fields, chosen = posts[-1], self.layouts.columns.chosen
        lacking = [name for name in ("author", "created_at") if not fields.get(name)]
        if lacking or chosen:
            flat = flattened(record)[0]
            cells = list(flat.values())
            found = self.layouts.of_record(tuple(flat), cells).fields(cells)
            unset = [name for name in ("reply_to_id", "conversation_id") if not fields.get(name)]
            fields |= {name: found[name] for name in (*lacking, *unset, *chosen) if name in found}
        return posts


def _has_text_of(cells: list[Any], post: Fields) -> bool:
    return any(isinstance(cell, str) and repaired(cell) == post.get("text") for cell in cells)


def _is_plain(fields: Fields | BadRecordError) -> bool:
    """Whether a post was read by the names of its keys, and not in a service's own format."""
    return isinstance(fields, dict) and "layout" in fields


def _is_bare(fields: Fields | BadRecordError) -> bool:
    marks = ("created_at", "author", "id")
    return isinstance(fields, dict) and _is_plain(fields) and not any(map(fields.get, marks))


def _guarded(read: Callable[..., T], *arguments: object) -> T | Contents:
    """What `read` returns, or else a complaint if the record is not what it looked like."""
    try:
        return read(*arguments)
    except BadRecordError as error:
        return [error]
    except RecursionError:
        return [BadRecordError("is nested too deeply")]
    except KeyError as error:
        return [BadRecordError(f"looks like X's or Bluesky's, but lacks {str(error)[:40]}")]
    except (TypeError, AttributeError, ValueError):
        return [BadRecordError("looks like X's or Bluesky's, but a part has the wrong type")]
