"""What alerting gives: shifts, what explains them, and the notices that announce them."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Literal, get_args

from msgspec import Struct, field

from moodwire.records.results import Label, Result
from moodwire.text.wording import excerpt

Kind = Literal["negative", "spreading", "positive", "volume"]  # The most severe comes first.
KINDS: tuple[Kind, ...] = get_args(Kind)
Sensitivity = Literal["low", "normal", "high"]


class Driver(Struct):
    """A term that rose: how many of the shift's posts had it, and how many usually would."""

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

    @classmethod
    def of(cls, copies: Sequence[Result]) -> "Example":
        """The first of the copies, with the label that most of them have."""
        first, ((label, _),) = copies[0], Counter(r.label for r in copies).most_common(1)
        return cls(
            first.id, excerpt(first.text), first.author, first.created_at, label, len(copies)
        )


class Theme(Struct):
    """What some of a shift's posts are about."""

    name: str
    query: str
    count: int


class Explanation(Struct):
    """What sets a period's posts apart from those of the week before. A shift has these too."""

    summary: str
    themes: list[Theme]
    drivers: Drivers
    examples: list[Example]


class Topic(Struct, kw_only=True):
    """A user's topic or a found theme, with its counts of a brand's mentions in a period."""

    name: str
    query: str
    found_in: Label | None  # For a theme, whether it was found in complaints or in praise.
    count: int  # For a theme, this counts only the mentions with that label.
    negative: int
    neutral: int
    positive: int
    before: int | None  # `count` in the period before
    series: list[int]  # `count` in each step
    estimated: bool  # scaled up from a sample
    examples: list[Example]  # The first is its typical post.


class TopicSummary(Struct):
    topics: list[Topic]  # The user's topics, or else the themes of complaints and then of praise.
    suggested: list[Topic]  # themes of the tweets that the user's topics leave over
    is_behind: bool = False  # some stored tweets still wait for a change of the topics


Ending = Literal["recovered", "silence", "new baseline", "revised", "removed"]


class Shift(Struct, kw_only=True):
    """A change in a brand's mood or volume. Its one record is kept current while it lasts.

    Its levels are shares of votes for a mood, and otherwise posts a minute. `current` is the mean
    level so far.
    """

    id: str
    brand: str
    kind: Kind
    sensitivity: Sensitivity
    started_at: datetime
    detected_at: datetime  # This is in post time, like the start and the end.
    updated_at: datetime | None = None  # of its latest post; an upgraded shift may have none
    ended_at: datetime | None = None
    turned_at: datetime | None = None  # When a surge's mood turned. `current` counts from then.
    ending: Ending | None = None
    live: bool = False  # Whether it was announced.
    announced_at: datetime | None = None  # by the wall clock
    pages: bool = True  # False for a spreading wording that is harmless or was announced today.
    routes: list[str] = field(default_factory=list)  # The routes that were told of it.
    demo: bool = False  # It was found in invented posts, so no notice is sent.
    baseline: float
    current: float
    peak: float | None = None
    latest: float | None = None  # The level now, or None once it has ended.
    multiple: float | None = None  # Its volume over the usual: now, or in all once it has ended.
    grade: int = 0  # The number of times that it has worsened.
    posts: int = 0  # Its posts of every mood, with at most one an hour for each author.
    authors: int = 0
    reach: int = 0  # Its posts of the shift's own mood, including reposts and pasted copies.
    summary: str = ""  # What happened, in two sentences. It quotes the first of the examples.
    drivers: Drivers = field(default_factory=Drivers)
    themes: list[Theme] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)  # The first tells it best.
    earliest_id: str | None = None
    most_copied_id: str | None = None  # This post is among the examples.


CoverageState = Literal["learning", "covered", "silent"]
COVERAGE_STATES: tuple[CoverageState, ...] = get_args(CoverageState)


class Coverage(Struct, frozen=True):
    state: CoverageState
    until: datetime | None = None  # when a brand that is learning is likely to be covered


class Matches(Struct):
    """The tweets that a watch rule has matched since its last notice."""

    rule: str
    count: int
    examples: list[Example]


class SourceState(Struct):
    source: str | None  # None for the stream as a whole
    seconds: float  # how long it was silent, how old its tweets are, or how long it stays closed


class Bulletin(Struct):
    """A report, in each of the forms that a route may take."""

    title: str
    lines: list[str]
    html: str
    figures: dict[str, object]


ShiftEvent = Literal["detected", "worsened", "updated", "ended"]
SourceEvent = Literal["silent", "resumed", "delayed", "capped"]
WEBHOOK_ROUTE = "webhook_url"  # The route that the setting of this name becomes.
NoticeEvent = ShiftEvent | SourceEvent | Literal["matched", "report", "test"]


class Notice(Struct, omit_defaults=True):
    """It may be sent twice, and then has the same `notice_id`."""

    notice_id: str
    event: NoticeEvent
    shift: Shift | None = None  # for a ShiftEvent
    matches: Matches | None = None  # for "matched"
    source: SourceState | None = None  # for a SourceEvent
    report: Bulletin | None = None
