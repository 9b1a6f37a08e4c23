"""Narrows a search with the server's text index, whose words keep their accents and marks."""

import functools
import re
from collections import defaultdict
from typing import Literal

import regex

from moodwire.connectors.stores.search.clauses import (
    Json,
    all_of,
    among,
    any_of,
    equal,
    none_of,
    present,
)
from moodwire.connectors.stores.searching import Search, cuts_of
from moodwire.text.queries import Field
from moodwire.text.words import APOSTROPHES, stem_of

_LATIN_TO_CYRILLIC, _LATIN_ADDITIONAL, _FULL_WIDTH = (
    (0xC0, 0x530),
    (0x1E00, 0x1F00),
    (0xFF41, 0xFF5B),
)
# The server keeps a run of Katakana or Thai as one word, and an emoji with its skin tone.
_CUT_ANYWHERE = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Extended_Pictographic}\p{RI}]+"
)
_HALF_WIDTH = "[\uff66-\uff9f]"  # Katakana's other spelling
_BETWEEN = f"[{APOSTROPHES}_\u0300-\u036f]?"
_PAIRS = re.compile("ss|ae|oe|.")  # each may have been one letter


class ServerSearch(Search[Json]):
    def with_letters(self, letters: str) -> Json | None:
        if _CUT_ANYWHERE.fullmatch(letters):
            return any_of(all_of(*map(_holding, letters)), _holding(_HALF_WIDTH))
        if not letters.isalnum() or max(map(ord, letters)) >= _LATIN_TO_CYRILLIC[1]:
            return None  # a script whose spellings we do not know
        pattern = _BETWEEN.join(map(_any_spelling, _PAIRS.findall(letters)))
        cuts = ({"match_phrase": {"text": cut}} for cut in cuts_of(letters) if len(letters) < 12)
        return any_of(_holding(pattern), *cuts)

    def with_field(self, field: Field) -> Json | None:
        if field.name == "from":
            return among([field.value], "author", "author_id")
        if field.name == "lang":
            return any_of(equal("language", field.value), none_of(present("language")))
        return equal("conversation_id", field.value) if field.name == "conversation" else None

    def joined(self, operator: Literal["and", "or"], clauses: list[Json]) -> Json:
        return (all_of if operator == "and" else any_of)(*clauses)


def _holding(pattern: str) -> Json:
    return {"regexp": {"text": f".*{pattern}.*"}}


def _any_spelling(letters: str) -> str:
    each = "".join(f"[{letter}{_accented()[letter]}]" for letter in letters)
    return f"({each}|[{_accented()[letters]}])" if len(letters) > 1 else each


@functools.cache
def _accented() -> dict[str, str]:
    spellings: dict[str, str] = defaultdict(str)
    for start, end in (_LATIN_TO_CYRILLIC, _LATIN_ADDITIONAL, _FULL_WIDTH):
        for letter in filter(str.islower, map(chr, range(start, end))):
            spellings[stem_of(letter)] += letter
    return spellings
