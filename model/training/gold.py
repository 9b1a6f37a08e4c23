"""Gold labels: read from a file's usual spellings or from hashtags, and split by wording."""

import re
import zlib
from collections.abc import Iterable, Mapping

from moodwire.errors import MoodwireError
from moodwire.records import Label
from moodwire.text.wording import fingerprint

_WORDS: dict[Label, str] = {
    "negative": "negative neg n bad unhappy",
    "neutral": "neutral neu neut objective",
    "positive": "positive pos p good happy",
}
_BY_WORD = {word: label for label, words in _WORDS.items() for word in words.split()}
# A number's meaning depends on the others in its column. The first scale that fits is taken.
_SCALES: list[dict[float, Label]] = [
    {0: "negative", 1: "positive"},
    {-1: "negative", 0: "neutral", 1: "positive"},
    {0: "negative", 1: "neutral", 2: "positive"},
    {0: "negative", 2: "neutral", 4: "positive"},
    {-2: "negative", -1: "negative", 0: "neutral", 1: "positive", 2: "positive"},
    {1: "negative", 2: "neutral", 3: "positive"},
    {1: "negative", 2: "negative", 3: "neutral", 4: "positive", 5: "positive"},
]
_NUMBER = re.compile(r"[-+−]?\d+([.,]0*)?")

# The first paper's distant supervision.
_MOOD_TAGS: Mapping[str, Label] = {
    **dict.fromkeys(["happy", "happiness", "excellent"], "positive"),
    **dict.fromkeys(["sad", "sadness", "frustrated"], "negative"),
}
_MOOD_TAG = re.compile(rf"[#＃]({'|'.join(_MOOD_TAGS)})\b", re.IGNORECASE | re.ASCII)


def spellings(written: Iterable[str]) -> dict[str, Label]:
    """What each value of a label column means. One that means nothing to us is left out."""
    values = set(written)
    numbers = {
        value: float(value.replace("−", "-").replace(",", "."))
        for value in values
        if _NUMBER.fullmatch(value)
    }
    used = set(numbers.values())
    scale = next((s for s in _SCALES if used <= set(s) and {min(s), max(s)} <= used), None)
    if used and scale is None:
        raise MoodwireError(
            f"cannot tell what the labels {', '.join(sorted(numbers)[:8])} mean; "
            "write them as negative, neutral and positive"
        )
    return {value: _BY_WORD[value.lower()] for value in values if value.lower() in _BY_WORD} | {
        value: scale[number] for value, number in numbers.items() if scale
    }


def from_hashtags(text: str) -> tuple[str, Label | None]:
    """The text without the mood tags, and their label if they agree.

    >>> from_hashtags("Home at last #Happy #friday")
    ('Home at last #friday', 'positive')
    """
    labels = {_MOOD_TAGS[tag.lower()] for tag in _MOOD_TAG.findall(text)}
    return " ".join(_MOOD_TAG.sub(" ", text).split()), labels.pop() if len(labels) == 1 else None


def held_out(text: str, share: float) -> bool:
    """Whether `text` falls in the held-out part, which is about `share` of all texts."""
    return zlib.crc32(fingerprint(text).encode()) < share * 2**32
