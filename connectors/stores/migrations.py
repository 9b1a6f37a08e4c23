"""Completes a result that release 0.1 stored, for both stores' upgrades."""

from collections.abc import Callable, Collection

from moodwire.records import Mention, Result
from moodwire.text.languages import ENGLISH, code_of


def language_in(result: Result) -> str:
    """What it scored was English to it. Otherwise its reason ended with the tag, or its guess."""
    if not result.reason:
        return ENGLISH
    return code_of(result.reason.partition(", not ")[2]) or "und"


def add_mentions(result: Result, named_in: Callable[[str], Collection[str]]) -> None:
    """Each of its brands had the tweet's label."""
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
