"""The rules for what earlier releases left in either store, and in the topic of tweets."""

import re
from collections.abc import Callable, Collection

from moodwire.records import Mention, Result
from moodwire.text.languages import ENGLISH, code_of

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
