"""Reads labelled files into tweets in context, for train and evaluate."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from moodwire.cli import options
from moodwire.cli.console import tell
from moodwire.connectors.files.order import TweetRow
from moodwire.connectors.files.reader import Reader
from moodwire.errors import MoodwireError
from moodwire.model.training.gold import from_hashtags, held_out, spellings
from moodwire.records import LABELS, InContext, Label
from moodwire.streams.pipeline.windows import ContextBuilder
from moodwire.text.wording import fingerprint

_HELD_OUT = 0.15


@dataclass
class GoldPost:
    """A tweet in context. One without a label still serves as the context of others."""

    item: InContext
    label: Label | None
    split: str
    by_brand: dict[str, Label] = field(default_factory=dict)  # of a corrected row of an export

    @property
    def is_validation(self) -> bool:
        return "val" in self.split or "dev" in self.split


def read_labelled(reader: Reader, files: list[str], distant: bool = False) -> list[GoldPost]:
    rows = list(options.read_in_order(reader, files).tweets())
    label_of = _take_mood_tags if distant else _label_reader(rows, reader)
    tweets = [
        GoldPost(InContext(row.event), label_of(row), (row.split or "").lower(), _by_brand(row))
        for row in rows
    ]
    counts = Counter("labelled" if tweet.label else "without a label" for tweet in tweets)
    if not counts["labelled"]:
        raise MoodwireError(
            "no tweet has a mood tag such as #happy or #sad"
            if distant
            else "no tweet has a label; add a column named label: negative, neutral or positive"
        )
    reader.ledger.counts.update(counts)
    ContextBuilder(len(rows)).attach([tweet.item for tweet in tweets])
    return tweets


def _by_brand(row: TweetRow) -> dict[str, Label]:
    """The reader must keep the other columns for this."""
    cells = row.others or {}
    if cells.get("corrected", "").lower() != "true":
        return {}
    named = (
        (h.removeprefix("label_"), cell) for h, cell in cells.items() if h.startswith("label_")
    )
    return {brand: label for brand, cell in named for label in LABELS if cell == label}


def _take_mood_tags(row: TweetRow) -> Label | None:
    """Before the windows are filled, so that the tags are in no context and key no thread."""
    row.event.text, label = from_hashtags(row.event.text)
    return label


def _label_reader(rows: list[TweetRow], reader: Reader) -> Callable[[TweetRow], Label | None]:
    meanings: dict[str, dict[str, Label]] = {}
    for file in dict.fromkeys(row.file for row in rows):
        meanings[file] = spellings(row.label for row in rows if row.file == file and row.label)
        if numbers := sorted(item for item in meanings[file].items() if not item[0].isalpha()):
            tell(f"{file}: reading " + ", ".join(f"{n} as {label}" for n, label in numbers))

    def label_of(row: TweetRow) -> Label | None:
        label = meanings[row.file].get(row.label or "")
        if row.label and not label:
            cause = f"the label {row.label!r} is not negative, neutral or positive"
            reader.ledger.set_aside(row.place, cause)
            reader.ledger.counts["without a label"] -= 1
        return label

    return label_of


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
