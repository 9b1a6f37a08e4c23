"""Tells any process which brands' stored mentions are not yet those of the present catalogue."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec import json

from moodwire.ports import KeyValues, Queries
from moodwire.streams.alerting.state import TopicsState, key_of
from moodwire.streams.brands.mentions import Brands
from moodwire.text.wording import hashed

TOPICS = key_of(TopicsState, "")  # The topics' job has this key among the brands' names.


class Unmatched(NamedTuple):
    brands: set[str]
    topics: bool


def unmatched(brands: Brands, queries: Queries, shared: KeyValues) -> Unmatched:
    """What a backfill is working on, or will work on once a runner starts.

    An earlier release left no marks. There, only a brand without any mention is in doubt.
    """
    names = [*brands.queries, TOPICS]
    marks, behind = shared.get([_key(name) for name in names]), set()
    stored = {TOPICS, *queries.brands()} if len(marks) < len(names) else set()
    for name in names if queries.span() else ():
        if (mark := marks.get(_key(name))) is None:
            is_behind = name not in stored
        else:
            is_behind = mark != _mark(brands, name)
        if is_behind:
            behind.add(name)
    return Unmatched(behind - {TOPICS}, TOPICS in behind)


def note_progress(shared: KeyValues, brands: Brands, are_done: Mapping[str, bool]) -> None:
    """Mark each brand, or `TOPICS`, as matched with these `brands`, or as being worked on."""
    marks = shared.get([_key(name) for name in are_done])
    for name, is_done in are_done.items():
        if marks.get(_key(name)) != (mark := _mark(brands, name) if is_done else b"-"):
            shared.put(_key(name), mark)


def _key(name: str) -> str:
    return f"matched {name}"


def _mark(brands: Brands, name: str) -> bytes:
    basis = [brands.written.get(name), sorted(brands.muted), sorted(brands.choices_for(name))]
    return b"%d" % hashed(
        json.encode(brands.topics if name == TOPICS else basis, order="sorted").decode()
    )
