"""The records that pass between the steps: a tweet, a tweet in its context, and a result."""

from datetime import datetime
from typing import Literal, get_args

import regex
from msgspec import Struct, structs

Label = Literal["negative", "neutral", "positive"]
LABELS: tuple[Label, ...] = get_args(Label)

Thread = Literal["author", "hashtag", "conversation"]
THREADS: tuple[Thread, ...] = get_args(Thread)
WINDOW_SIZE = 5

_HASHTAG = regex.compile(r"(?<![\w&/])[#＃](?=\d*+\w)(\w{1,140})")
_EXCERPT_HEAD, _EXCERPT_TAIL = 700, 300


class Tweet(Struct, gc=False):
    id: str
    text: str
    author: str | None = None
    created_at: datetime | None = None  # in UTC
    reply_to_id: str | None = None
    conversation_id: str | None = None
    lang: str | None = None

    def stamp(self, received_at: datetime) -> None:
        """Replace a missing or future time with the time of arrival."""
        if self.created_at is None or self.created_at > received_at:
            self.created_at = received_at


class Entry(Struct, frozen=True, array_like=True, gc=False):
    """What a window remembers of a tweet. Text, not a vector, so it outlives a change of model."""

    id: str
    text: str
    created_at: datetime | None


Window = tuple[Entry, ...]


class InContext(Struct, array_like=True, gc=False):
    """A tweet with the earlier tweets of each thread, oldest first."""

    tweet: Tweet
    author: Window = ()
    hashtag: Window = ()
    conversation: Window = ()
    received_s: float = 0.0  # Unix time at which it reached us, for the latency metric

    @property
    def threads(self) -> tuple[Window, Window, Window]:
        return self.author, self.hashtag, self.conversation


class Scores(Struct, gc=False):
    negative: float
    neutral: float
    positive: float

    @property
    def label(self) -> Label:
        if self.neutral >= self.negative and self.neutral >= self.positive:
            return "neutral"
        return "negative" if self.negative > self.positive else "positive"


class ContextIds(Struct, gc=False):
    author: list[str]
    hashtag: list[str]
    conversation: list[str]


class Result(Tweet, kw_only=True, gc=False):
    """A labelled tweet. An unscored one has no label, scores or model, and gives its `reason`."""

    hashtags: list[str]
    label: Label | None = None
    scores: Scores | None = None
    model: str | None = None
    model_version: str | None = None
    reason: str | None = None
    brands: list[str] = []
    context: ContextIds

    @classmethod
    def unscored(cls, item: InContext) -> "Result":
        return cls(
            *structs.astuple(item.tweet),
            hashtags=hashtags(item.tweet.text),
            context=ContextIds(*[[entry.id for entry in window] for window in item.threads]),
        )


def hashtags(text: str) -> list[str]:
    """The text's hashtags in order, case-folded, each once.

    >>> hashtags("We are #1 in delays #Rail #rail #Delay https://t.co/#x")
    ['rail', 'delay']
    """
    if "#" not in text and "＃" not in text:
        return []
    return list(dict.fromkeys(tag.casefold() for tag in _HASHTAG.findall(text)))


def excerpt(text: str) -> str:
    """What scorers and windows see of a text: a long post's opening and its close."""
    if len(text) <= _EXCERPT_HEAD + _EXCERPT_TAIL + 1:
        return text
    return f"{text[:_EXCERPT_HEAD]} {text[-_EXCERPT_TAIL:]}"
