"""The rules for what earlier releases left in either store, and in the topic of tweets."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from msgspec import json, structs

from moodwire.records import WEBHOOK_ROUTE, Change, Mention, Result, Shift
from moodwire.text.languages import ENGLISH, code_of
from moodwire.text.queries import upgraded_query

_DELETION_OF_0_1 = re.compile(
    rb'\{"id":"\d+","text":"",(?:"created_at":"[^"]*",)?"action":"delete"\}'
)
_FORMER_KEY = re.compile(rb'(?<=,)"moodwire_former_(id|text)":("(?:[^"\\]|\\.)*")')


def upgraded_records(value: bytes) -> list[bytes]:
    """A record from the topic of tweets, as today's `produce` would have written it.

    A deletion by release 0.1 reached both a post and an account, so it becomes two records.
    Release 0.2 sent a single other id and text with a post, where there are now lists.
    """
    if _DELETION_OF_0_1.fullmatch(value):
        return [value, value.replace(b'"delete"', b'"delete_account"')]
    if b',"moodwire_former_' in value:
        return [_FORMER_KEY.sub(rb'"moodwire_other_\1s":[\2]', value)]
    return [value]


def upgraded_change(change: Change) -> Change:
    """A change of the catalogue, with a query that today's parser reads as it was meant."""
    has_query = change.value and change.kind in ("brand", "topic", "rule")
    return (
        structs.replace(change, value=upgraded_query(change.value or "")) if has_query else change
    )


def language_in(result: Result) -> str:
    """The language of a result of release 0.1, which scored only English and named the others."""
    if not result.reason:
        return ENGLISH
    return code_of(result.reason.partition(", not ")[2]) or "und"


def add_mentions(result: Result, named_in: Callable[[str], Collection[str]]) -> None:
    """Give a result of release 0.1 a mention for each of its brands, with the tweet's label."""
    if result.mentions or not result.brands:
        return
    named = named_in(result.text) if result.context.conversation else result.brands
    result.mentions = [
        Mention(
            brand,
            result.label,
            result.scores,
            "text" if brand in named else "conversation",
            result.whole.excluded,
            result.corrected,
        )
        for brand in result.brands
    ]


def name_routes(shift: Shift) -> bool:
    """Give `webhook_url` its name among the routes that were told. True if the shift changed.

    Release 0.2 called that route "". Release 0.1 had no other, and kept no `announced_at` either.
    """
    before = shift.routes
    told = [""] if shift.live and not (before or shift.announced_at) else before
    shift.routes = [name or WEBHOOK_ROUTE for name in told]
    return shift.routes != before


def shared_values(
    tallies: Iterable[tuple[str, int, bytes]],
) -> tuple[dict[str, bytes], list[tuple[str, int]]]:
    """What release 0.2 kept among the tallies, by its new key; and the rows that are no tallies.

    Heartbeats and the tries at a report that were not sent are dropped.
    """
    values, widened, moved = {}, defaultdict(list), []
    for key, hour, value in tallies:
        if key.startswith("widened\t"):
            widened[key.replace("\t", " ")].append(hour)
        elif key.startswith("\t"):
            if key != "\tcoverage":
                values[f"wording {key[1:]} {hour // 24}"] = value
        elif key.startswith("report ") and re.fullmatch(rb"done|\d+ \w+", value):
            if value == b"done":
                values[key] = value
        else:
            continue
        moved.append((key, hour))
    return values | {key: json.encode(sorted(hours)) for key, hours in widened.items()}, moved
