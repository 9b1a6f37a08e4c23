"""The records that pass between the steps: tweets, results and shifts."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Literal, get_args

import regex
from msgspec import Struct, field, structs

Label = Literal["negative", "neutral", "positive"]
LABELS: tuple[Label, ...] = get_args(Label)

Thread = Literal["author", "hashtag", "conversation"]
THREADS: tuple[Thread, ...] = get_args(Thread)
WINDOW_SIZE = 5

Kind = Literal["negative", "positive", "volume"]
KINDS: tuple[Kind, ...] = get_args(Kind)
Sensitivity = Literal["low", "normal", "high"]
ALL = "all"  # stands for the whole stream, wherever a brand's name can

_HASHTAG = regex.compile(r"[#＃](?<![\w&/].)(?=\d*+\w)(\w{1,140})")
_NOISE = re.compile(r"https?://\S+|@\w+|\brt\b|[\W_]")
_EXCERPT_HEAD, _EXCERPT_TAIL = 700, 300


class _Post(Struct, gc=False):
    id: str  # of the first version, if it was edited
    text: str  # the original's, in a repost
    author: str | None = None
    created_at: datetime | None = None  # in UTC
    reply_to_id: str | None = None
    conversation_id: str | None = None
    lang: str | None = None
    author_id: str | None = None
    repost: bool = False
    repost_of: str | None = None
    edits: int = 0
    edit_id: str | None = None  # the id that X gave this version

    @property
    def time_s(self) -> float:
        return self.created_at.timestamp() if self.created_at else 0.0

    @property
    def aliases(self) -> list[str]:
        """The ids by which a deletion can reach it."""
        return list(filter(None, (self.id, self.edit_id, self.repost_of, self.author_id)))

    def is_deleted(self, deletions: Mapping[str, float]) -> bool:
        """`deletions` has each id's time. An account may come back, so it loses only its past."""
        return any(
            alias in deletions and (alias != self.author_id or self.time_s <= deletions[alias])
            for alias in self.aliases
        )

    def erasure(self) -> "Tweet":
        """What takes this version, and older ones, out of the windows: its keys, not its text."""
        tag = "".join(f"#{tag}" for tag in hashtags(self.text)[:1])
        keys = self.author, self.created_at, self.reply_to_id, self.conversation_id
        return Tweet(self.id, tag, *keys, edits=self.edits, action="delete")


class Tweet(_Post, omit_defaults=True, gc=False):
    """With "context", a parent that is only there for its replies. With "delete", `id` names a
    tweet or an account, and `created_at` is the time of the deletion."""

    action: Literal["label", "context", "delete"] = "label"

    def replaces(self, known: "Tweet") -> bool:
        """Whether it is an edit of the tweet with its id, or a match where that was a parent."""
        return (self.action == "label", self.edits) > (known.action == "label", known.edits)

    def stamp(self, received_at: datetime) -> None:
        """Replace a missing or future time with the time of arrival."""
        if self.created_at is None or self.created_at > received_at:
            self.created_at = received_at


class Bookmark(Struct):
    """Where a live source may resume, once all that came before this is safe."""

    source: str
    position: str


class Entry(Struct, frozen=True, array_like=True, gc=False):
    """What a window remembers of a tweet. Text, not a vector, so it outlives a change of model."""

    id: str
    text: str
    created_at: datetime | None
    edits: int = 0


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


class Result(_Post, kw_only=True, gc=False):
    """A labelled tweet. An unscored one has no label, scores or model, and gives its `reason`."""

    hashtags: list[str]
    label: Label | None = None
    scores: Scores | None = None
    model: str | None = None
    model_version: str | None = None
    reason: str | None = None
    brands: list[str] = field(default_factory=list)
    muted: bool = False  # its author gives context, but no vote
    corrected: bool = False  # a person set the label; the scores are still the model's
    context: ContextIds

    @classmethod
    def unscored(cls, item: InContext) -> "Result":
        return cls(
            *structs.astuple(item.tweet)[:-1],
            hashtags=hashtags(item.tweet.text),
            context=ContextIds(*[[entry.id for entry in window] for window in item.threads]),
        )


class Driver(Struct):
    """Something that rose: how many of the incident's tweets had it, and how many usually would."""

    term: str
    count: int
    usual: float


class Drivers(Struct):
    words: list[Driver] = field(default_factory=list)
    hashtags: list[Driver] = field(default_factory=list)
    conversations: list[Driver] = field(default_factory=list)


class Example(Struct):
    id: str
    text: str
    author: str | None
    created_at: datetime | None
    label: Label | None
    copies: int  # how often the text was posted, reposts included


class Shift(Struct, kw_only=True):
    """One record for a whole incident. `baseline` and `current` are shares, or tweets a minute."""

    id: str
    brand: str
    kind: Kind
    sensitivity: Sensitivity
    started_at: datetime
    detected_at: datetime
    ended_at: datetime | None = None
    ending: Literal["recovered", "silence", "new baseline"] | None = None
    live: bool = False  # seen in tweets that were fresh on arrival; only then is anyone told
    baseline: float
    current: float
    authors: int = 0
    reach: int = 0  # posts, with reposts and pasted copies
    drivers: Drivers = field(default_factory=Drivers)
    examples: list[Example] = field(default_factory=list)


def hashtags(text: str) -> list[str]:
    """The text's hashtags in order, case-folded, each once.

    >>> hashtags("We are #1 in delays #Rail #rail #Delay https://t.co/#x")
    ['rail', 'delay']
    """
    if "#" not in text and "＃" not in text:
        return []
    return list(dict.fromkeys(tag.casefold() for tag in _HASHTAG.findall(text, concurrent=False)))


def fingerprint(text: str) -> str:
    """The text without links, handles, "RT", case and symbols; all of it, if that leaves nothing.

    >>> fingerprint("RT @acme: Late AGAIN! https://t.co/x")
    'lateagain'
    """
    return _NOISE.sub("", text.lower()) or text


def excerpt(text: str) -> str:
    """What scorers and windows see of a text: a long post's opening and its close."""
    if len(text) <= _EXCERPT_HEAD + _EXCERPT_TAIL + 1:
        return text
    return f"{text[:_EXCERPT_HEAD]} {text[-_EXCERPT_TAIL:]}"
