"""Gold labels: read from a file's usual spellings or from hashtags, and split by wording."""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol, get_args

from moodwire.errors import MoodwireError
from moodwire.ledger import Ledger
from moodwire.records import ALL, INTENTS, LABELS, Facets, InContext, Label, Meaning, Parent, Post
from moodwire.text.wording import fingerprint

_HELD_OUT = 0.15  # the share for validation, where the files name no such split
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
_FACET_VALUES = {"intent": INTENTS, "meaning": get_args(Meaning)}
_NUMBER = re.compile(r"[-+−]?\d+([.,]0*)?")

# The first paper's distant supervision.
_MOOD_TAGS: Mapping[str, Label] = {
    **dict.fromkeys(["happy", "happiness", "excellent"], "positive"),
    **dict.fromkeys(["sad", "sadness", "frustrated"], "negative"),
}
_MOOD_TAG = re.compile(rf"[#＃]({'|'.join(_MOOD_TAGS)})\b", re.IGNORECASE | re.ASCII)


class LabelledRow(Protocol):
    """What we need of a row from the files' reader. Its label is as the file wrote it."""

    event: Post | Parent
    file: str
    label: str | None
    split: str | None
    others: dict[str, str] | None

    @property
    def place(self) -> str: ...


class GoldPost(NamedTuple):
    """A tweet of a labelled file. One without a label still serves as the context of others."""

    item: InContext
    label: Label | None
    split: str
    # These two come from a row of an export that was corrected on the page.
    by_brand: dict[str, Label]
    facets: Facets

    @property
    def is_validation(self) -> bool:
        return "val" in self.split or "dev" in self.split


def gold_posts(
    rows: Sequence[LabelledRow], ledger: Ledger, distant: bool, tell: Callable[[str], None]
) -> list[GoldPost]:
    """Read the labels of a reader's rows. With `distant`, they come from mood tags.

    Attach their context afterwards, so that the mood tags are in no context and key no thread.
    """
    written: dict[str, set[str]] = defaultdict(set)
    for row in () if distant else rows:
        written[row.file].add(row.label or "")
    meanings = {file: spellings(labels) for file, labels in written.items()}
    for file, its in meanings.items():
        if numbers := sorted(item for item in its.items() if not item[0].isalpha()):
            tell(f"{file}: reading " + ", ".join(f"{n} as {label}" for n, label in numbers))
    tweets, counts = [], Counter[str]()
    for row in rows:
        if distant:
            row.event.text, label = from_hashtags(row.event.text)
        else:
            label = meanings[row.file].get(row.label or "")
        if row.label and not label and not distant:
            cause = f"the label {row.label!r} is not negative, neutral or positive"
            ledger.set_aside(row.place, cause)
        else:
            counts["labelled" if label else "without a label"] += 1
        split = (row.split or "").lower()
        tweets.append(GoldPost(InContext(row.event), label, split, *_corrected(row.others or {})))
    if not counts["labelled"]:
        raise MoodwireError(
            "no tweet has a mood tag such as #happy or #sad"
            if distant
            else "no tweet has a label; add a column named label: negative, neutral or positive"
        )
    ledger.counts.update(counts)
    return tweets


def _corrected(cells: Mapping[str, str]) -> tuple[dict[str, Label], Facets]:
    """The labels and the facets in a corrected row, by brand. Headings are like `intent_Acme`."""
    labels: dict[str, Label] = {}
    facets: Facets = {}
    for heading, cell in cells.items() if cells.get("corrected", "").lower() == "true" else ():
        name, _, brand = heading.partition("_")
        if name == "label" and brand and cell in LABELS:
            labels[brand] = cell
        elif cell in _FACET_VALUES.get(name, ()):
            facets.setdefault(brand or ALL, {})[name] = cell
    return labels, facets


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


def split_off(tweets: list[GoldPost]) -> tuple[list[GoldPost], list[GoldPost]]:
    """The tweets to learn from, and those to validate on. A test split's wording is in neither."""

    def without(some: list[GoldPost], barred: list[GoldPost]) -> list[GoldPost]:
        wordings = {fingerprint(t.item.tweet.text) for t in barred}
        return [t for t in some if fingerprint(t.item.tweet.text) not in wordings]

    usable = without(tweets, [t for t in tweets if "test" in t.split])
    validation = [t for t in usable if t.label and t.is_validation] or [
        t for t in usable if t.label and held_out(t.item.tweet.text, _HELD_OUT)
    ]
    return without(usable, validation), validation


def unzip(tweets: list[GoldPost]) -> tuple[list[InContext], list[Label]]:
    """The tweets that have a label, and those labels."""
    return [t.item for t in tweets if t.label], [t.label for t in tweets if t.label]
