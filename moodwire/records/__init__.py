"""The records that pass between the steps: events, results, mentions and shifts."""

import functools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from hashlib import blake2b
from typing import ClassVar, Literal, Self, get_args

import regex
from msgspec import Struct, field, structs

Label = Literal["negative", "neutral", "positive"]
LABELS: tuple[Label, ...] = get_args(Label)

Thread = Literal["author", "hashtag", "conversation"]
THREADS: tuple[Thread, ...] = get_args(Thread)
WINDOW_SIZE = 5

Kind = Literal["negative", "spreading", "positive", "volume"]  # the gravest first
KINDS: tuple[Kind, ...] = get_args(Kind)
EngineName = Literal["auto", "onnx", "torchscript", "cuda"]
Sensitivity = Literal["low", "normal", "high"]
ALL = "all"  # stands for the whole stream, wherever a brand's name can
# Why a mention is no part of its brand's mood and share of voice.
Exclusion = Literal["muted", "own account", "tickers", "advertisement"]
EXCLUSIONS: tuple[Exclusion, ...] = get_args(Exclusion)
LIVE = ("bluesky", "x")  # the sources that bring only what the brands ask for
DEMO = "moodwire-demo"  # the source of the invented tweets
X_SEARCH = "x search"  # that of the tweets which fill a gap in X's stream, and lack its reposts
LOTS = 2**24
FEWEST_MEASURED = 30  # answers for an accuracy; with fewer, its interval spans half the scale

EMOJI = regex.compile(r"\p{Extended_Pictographic}")
_HASHTAG = regex.compile(r"[#＃](?<![\w&/].)(?=\d*+\w)(\w{1,140})")
_NOISE = re.compile(r"https?://\S+|@\w+|r(?<!\wr)t\b")  # a leading \b would be slower
_SIGNS, _ASCII_SIGNS = re.compile(r"[\W_]+"), bytes(n for n in range(128) if not chr(n).isalnum())
_EMOTICON = re.compile(r"[:;]-?([()])")
_EXCERPT_HEAD, _EXCERPT_TAIL = 700, 300


class Tweet(Struct, gc=False):
    """What a source says of a tweet. Events and results are made of it."""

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
    edited_at: datetime | None = None
    url: str | None = None
    source: str | None = None
    followers: int | None = None
    likes: int | None = None
    reposts: int | None = None
    replies: int | None = None

    @property
    def time_s(self) -> float:
        return self.created_at.timestamp() if self.created_at else 0.0

    @property
    def version(self) -> int:
        """Grows with each edit. X numbers its edits, and Bluesky only dates them."""
        return max(0, round(self.edited_at.timestamp() * 1e6)) if self.edited_at else self.edits

    @property
    def lot(self) -> int:
        """Below `LOTS`, and as good as random. A sample has the tweets with the lowest."""
        return hashed(self.id) % LOTS

    @property
    def engagement(self) -> int:
        """Its likes, reposts and replies. Those that a repost shows are its original's."""
        return 0 if self.repost else (self.likes or 0) + (self.reposts or 0) + (self.replies or 0)

    @property
    def ids(self) -> list[str]:
        """Those under which it may be stored."""
        return [self.id]

    @classmethod
    def of(cls, tweet: "Tweet") -> Self:
        """The same tweet as another kind of event."""
        return cls(*structs.astuple(tweet)[:_TWEET_FIELDS])


_TWEET_FIELDS = len(Tweet.__struct_fields__)


class Post(Tweet, tag_field="action", tag="label", omit_defaults=True, gc=False):
    """A tweet to label, or a later version of one."""

    # A second derived id, for a row that has none of its own.
    alias: str | None = field(default=None, name="moodwire_alias")
    # What release 0.1 made of the same row, where that differs. A store may still hold it so.
    former_id: str | None = field(default=None, name="moodwire_former_id")
    former_text: str | None = field(default=None, name="moodwire_former_text")

    @property
    def ids(self) -> list[str]:
        if not (self.alias or self.former_id):
            return [self.id]
        return list(filter(None, (self.id, self.alias, self.former_id)))


class Parent(Tweet, tag_field="action", tag="context", omit_defaults=True, gc=False):
    """A tweet that is only there as the context of its replies."""


class DeletePost(Struct, tag_field="action", tag="delete", gc=False):
    """Removes a tweet and its reposts, for good."""

    kind: ClassVar[str] = "post"
    id: str
    created_at: datetime | None = None  # of the deletion


class DeleteAccount(Struct, tag_field="action", tag="delete_account", gc=False):
    """Removes what the `author_id` has posted up to this time. The account may come back."""

    kind: ClassVar[str] = "account"
    id: str
    created_at: datetime | None = None


Deletion = DeletePost | DeleteAccount
DELETIONS: dict[str, type[Deletion]] = {of.kind: of for of in (DeletePost, DeleteAccount)}
Event = Post | Parent | Deletion


def stamp(event: Tweet | Deletion, received_at: datetime) -> None:
    """Replace a missing or future time with the time of arrival."""
    if event.created_at is None or event.created_at > received_at:
        event.created_at = received_at


class Erasure(Tweet, tag_field="action", tag="erase", omit_defaults=True, gc=False):
    """Takes a tweet out of the windows. It has the tweet's keys, and not its text."""

    up_to: int = 2**63 - 1  # the last version that goes

    @classmethod
    def of(cls, tweet: Tweet) -> Self:
        tag = "".join(f"#{tag}" for tag in hashtags(tweet.text)[:1])
        keys = tweet.author, tweet.created_at, tweet.reply_to_id, tweet.conversation_id
        return cls(tweet.id, tag, *keys)

    @classmethod
    def of_version(cls, tweet: Tweet) -> Self:
        """Leaves the edits that follow this version."""
        return structs.replace(cls.of(tweet), up_to=tweet.version)


class Bookmark(Struct):
    """Where a live source may resume, once all that came before this is safe."""

    source: str
    position: str


class Entry(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """What a window remembers of a tweet. Text, not a vector, so it outlives a change of model."""

    id: str
    text: str
    created_at: datetime | None
    version: int = 0
    # In a conversation only:
    opens: bool = False  # it began the conversation
    about: str | None = None  # the tweet that says what it is about, among those it replies to
    anchor: bool = False  # it has left the last five, and is kept for the brands that it names
    author: str | None = None
    author_id: str | None = None


Window = tuple[Entry, ...]


class InContext(Struct, array_like=True, gc=False):
    """A tweet with the earlier tweets of each thread, oldest first."""

    tweet: Post | Parent | Erasure
    author: Window = ()
    hashtag: Window = ()
    conversation: Window = ()
    received_s: float = 0.0  # Unix time at which it reached us, for the latency metric
    anchors: Window = ()  # older tweets of its conversation, whose brands it inherits
    copies: int = 0  # of an offer: how many of the last five with its wording came before it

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


class Departure(Struct, gc=False):
    """What the words say of one brand: a share for each label, and one left to the tweet's."""

    negative: float
    neutral: float
    positive: float
    rest: float

    def applied_to(self, tweet: Scores) -> Scores:
        return Scores(
            round(self.negative + self.rest * tweet.negative, 4),
            round(self.neutral + self.rest * tweet.neutral, 4),
            round(self.positive + self.rest * tweet.positive, 4),
        )


class Verdict(Struct, gc=False):
    """A scorer's answer for a tweet, and for the brands that it judged apart."""

    scores: Scores
    departures: Mapping[str, Departure] = {}

    def on(self, brand: str) -> Scores:
        departure = self.departures.get(brand)
        return departure.applied_to(self.scores) if departure else self.scores


class ContextIds(Struct, gc=False):
    author: list[str]
    hashtag: list[str]
    conversation: list[str]

    @property
    def ids(self) -> list[str]:
        return [*self.author, *self.hashtag, *self.conversation]


class Mention(Struct, gc=False):
    """What a tweet says of one brand. Figures about brands count these."""

    brand: str
    label: Label | None
    scores: Scores | None
    via: Literal["text", "conversation"]  # where the brand is named
    excluded: Exclusion | None = None  # why it is no part of the brand's mood and share of voice
    corrected: bool = False


class Check(Struct, gc=False):
    """A person's answer on a mention that was drawn at random. It measures, and moves nothing."""

    brand: str
    label: Label | None  # None if they could not tell


# All that counting a mention takes: its label, why it is left out, and its language.
Standing = tuple[Label | None, Exclusion | None, str | None]


class Counts(Struct, kw_only=True):
    """Each mention is left out, or else unscored, or else counted under its label."""

    negative: int = 0
    neutral: int = 0
    positive: int = 0
    unscored: dict[str, int] = field(default_factory=dict)  # by language, the commonest first
    left_out: dict[Exclusion, int] = field(default_factory=dict)
    estimated: bool = False  # scaled up from a sample

    @classmethod
    def of(cls, standings: Mapping[Standing, int]) -> "Counts":
        labels, unscored, left_out = Counter[Label](), Counter[str](), Counter[Exclusion]()
        for (label, excluded, language), count in standings.items():
            if excluded:
                left_out[excluded] += count
            elif label:
                labels[label] += count
            else:
                unscored[language or "und"] += count
        return cls(
            negative=labels["negative"],
            neutral=labels["neutral"],
            positive=labels["positive"],
            unscored=dict(sorted(unscored.items(), key=lambda item: (-item[1], item[0]))),
            left_out={reason: left_out[reason] for reason in EXCLUSIONS if left_out[reason]},
        )

    @property
    def counted(self) -> int:
        return self.negative + self.neutral + self.positive

    @property
    def total(self) -> int:
        return self.counted + sum(self.unscored.values()) + sum(self.left_out.values())


class Result(Tweet, kw_only=True, gc=False):
    """A labelled tweet. An unscored one has no label, scores or model, and gives its `reason`."""

    hashtags: list[str]
    label: Label | None = None
    scores: Scores | None = None
    model: str | None = None
    model_version: str | None = None
    reason: str | None = None
    brands: list[str] = field(default_factory=list)  # those of its mentions
    mentions: list[Mention] = field(default_factory=list)
    muted: bool = False  # its author gives context, but no vote
    corrected: bool = False  # a person set its label or a mention's; scores stay the model's
    only_mentions_corrected: bool = False  # so its own label is still the model's
    checks: list[Check] = field(default_factory=list)
    # Those of mentions that a change of the brands removed, in case another brings them back.
    past_corrections: dict[str, Label] = field(default_factory=dict)
    context: ContextIds
    language: str | None = None  # its code, as we judge it; `lang` is the source's tag
    topics: list[str] = field(default_factory=list)
    promotional: bool = False  # a repeat, as advertisements are; kept for brands that come later

    @classmethod
    def unscored(cls, item: InContext) -> "Result":
        return cls(
            *structs.astuple(item.tweet)[:_TWEET_FIELDS],
            hashtags=hashtags(item.tweet.text),
            context=ContextIds(*[[entry.id for entry in window] for window in item.threads]),
        )

    @property
    def whole(self) -> Mention:
        """The tweet's own label, which serves the stream as a whole."""
        excluded: Exclusion | None = "muted" if self.muted else None
        return Mention(ALL, self.label, self.scores, "text", excluded, self.corrected)

    @property
    def scorer(self) -> str:
        """Its name and version; empty for an unscored tweet."""
        return f"{self.model} {self.model_version}" if self.model else ""

    def new_mention(self, brand: str, departure: Departure | None = None) -> Mention:
        """It takes the tweet's label, unless the words say otherwise of this brand."""
        scores = departure.applied_to(self.scores) if departure and self.scores else self.scores
        if brand in self.past_corrections:
            return Mention(brand, self.past_corrections[brand], scores, "text", corrected=True)
        label = self.label if self.is_label_corrected or not scores else scores.label
        return Mention(brand, label, scores, "text", corrected=self.is_label_corrected)

    def mention_of(self, brand: str) -> Mention | None:
        if brand == ALL:
            return self.whole
        return next((mention for mention in self.mentions if mention.brand == brand), None)

    def standing(self, brand: str) -> Standing:
        its = self.mention_of(brand) or self.whole
        return its.label, its.excluded, self.language

    def seen_by(self, brand: str) -> "Result":
        """A copy with that brand's label in place of the tweet's."""
        its = self.mention_of(brand) or self.whole
        return structs.replace(self, label=its.label, scores=its.scores, corrected=its.corrected)

    def flat(self, mention: Mention) -> dict[str, object]:
        """One of its mentions as a record of its own, for tables and for Kibana."""
        record = structs.asdict(self) | structs.asdict(mention) | {"brands": [mention.brand]}
        del record["mentions"], record["only_mentions_corrected"], record["checks"]
        del record["past_corrections"]
        return record

    def in_context(self, stored: Iterable[Tweet]) -> InContext:
        """With those tweets of its context that are among the `stored`."""
        entries = {t.id: Entry(t.id, t.text, t.created_at) for t in stored if t.text}
        author, hashtag, conversation = (
            tuple(entries[id] for id in ids if id in entries)
            for ids in structs.astuple(self.context)
        )
        return InContext(Post.of(self), author, hashtag, conversation)

    @property
    def is_label_corrected(self) -> bool:
        return self.corrected and not self.only_mentions_corrected

    @property
    def corrections(self) -> dict[str, Label]:
        """The labels that a person set, by brand. The tweet's own is under `ALL`."""
        mentions = (*([self.whole] if self.is_label_corrected else []), *self.mentions)
        return {m.brand: m.label for m in mentions if m.corrected and m.label}

    def sells(self, mention: Mention, counted: Collection[str]) -> bool:
        """Whether it is left out as an advertisement. A complaint never is."""
        is_offer = self.promotional and mention.label in ("neutral", "positive")
        return is_offer and "advertisement" not in counted

    def correct(self, label: Label | None, brand: str = ALL, counted: Collection[str] = ()) -> None:
        """None undoes. The whole tweet takes its mentions along, but for those corrected apart."""
        own = self.label if self.is_label_corrected else None
        for mention in self.mentions:
            follows = brand == ALL and (not mention.corrected or mention.label == own)
            if follows or mention.brand == brand:
                mention.label, mention.corrected = label, label is not None
        self._settle(label if brand == ALL else own, counted)

    def rescore(self, fresh: "Result", counted: Collection[str]) -> None:
        """Take the scores of a new result for the same tweet. What people have said stays."""
        own = self.label if self.is_label_corrected else None
        self.scores, self.model, self.model_version = fresh.scores, fresh.model, fresh.model_version
        self.language, self.reason = fresh.language, fresh.reason
        for mention in self.mentions:
            mention.scores = (fresh.mention_of(mention.brand) or fresh).scores
        self._settle(own, counted)

    def _settle(self, own: Label | None, counted: Collection[str]) -> None:
        """Each label that no person has set is its scores'. `own` is the tweet's correction."""
        self.label = own or (self.scores.label if self.scores else None)
        for mention in self.mentions:
            if not mention.corrected:
                mention.label = mention.scores.label if mention.scores else None
            if mention.excluded in (None, "advertisement"):
                mention.excluded = "advertisement" if self.sells(mention, counted) else None
        self._mark_corrected(own)

    def keep_corrections(self, earlier: Iterable[Mention]) -> None:
        """After its mentions have changed from the `earlier` ones."""
        own = self.label if self.is_label_corrected else None
        apart = {m.brand: m.label for m in earlier if m.corrected and m.label and m.label != own}
        every = self.past_corrections | apart
        self.past_corrections = {name: every[name] for name in every if name not in self.brands}
        self._mark_corrected(own)

    def _mark_corrected(self, own: Label | None) -> None:
        self.only_mentions_corrected = not own and any(m.corrected for m in self.mentions)
        self.corrected = bool(own) or self.only_mentions_corrected

    def answer(self, check: Check) -> None:
        """In place of any earlier answer on that mention."""
        if self.mention_of(check.brand):
            self.checks = [*(c for c in self.checks if c.brand != check.brand), check]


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

    @classmethod
    def of(cls, copies: Sequence[Result]) -> "Example":
        """The first, with the label that most of them have."""
        first, ((label, _),) = copies[0], Counter(r.label for r in copies).most_common(1)
        return cls(
            first.id, excerpt(first.text), first.author, first.created_at, label, len(copies)
        )


class Theme(Struct):
    """What some of an incident's tweets are about."""

    name: str
    query: str
    count: int


class Topic(Struct, kw_only=True):
    """One of the user's, or a theme that was found. It counts a brand's mentions in a period."""

    name: str
    query: str
    found_in: Label | None  # complaints or praise, for a theme
    count: int  # of a theme's mentions, only those with that label
    negative: int
    neutral: int
    positive: int
    before: int | None  # `count` in the period before
    series: list[int]  # `count` in each step
    estimated: bool  # scaled up from a sample
    examples: list[Example]


class TopicSummary(Struct):
    topics: list[Topic]  # the user's; with none, themes of complaints and then of praise
    suggested: list[Topic]  # themes of the tweets that the user's topics leave over
    is_behind: bool = False  # some stored tweets still wait for a change of the topics


Ending = Literal["recovered", "silence", "new baseline", "revised", "removed"]


class Shift(Struct, kw_only=True):
    """One record for a whole incident, kept current while it lasts.

    `baseline`, `current` and `peak` are shares of votes for a mood, and else tweets a minute.
    """

    id: str
    brand: str
    kind: Kind
    sensitivity: Sensitivity
    started_at: datetime
    detected_at: datetime  # in tweet time, like the start and the end
    updated_at: datetime | None = None  # its latest tweet; release 0.1 did not keep it
    ended_at: datetime | None = None
    ending: Ending | None = None
    live: bool = False  # it was announced
    announced_at: datetime | None = None  # by the wall clock
    pages: bool = True  # false for a wording that spreads, if it is harmless or was told today
    routes: list[str] = field(default_factory=list)  # those that were told
    demo: bool = False  # seen in invented tweets, so no notice is sent
    baseline: float
    current: float
    peak: float | None = None
    grade: int = 0  # how often it has grown much graver
    posts: int = 0  # of every mood, at most one an hour for each author
    authors: int = 0
    reach: int = 0  # posts of its mood, with reposts and pasted copies
    drivers: Drivers = field(default_factory=Drivers)
    themes: list[Theme] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)
    earliest_id: str | None = None
    most_copied_id: str | None = None  # among the examples, unless it was deleted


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


ShiftEvent = Literal["detected", "worsened", "ended"]
SourceEvent = Literal["silent", "resumed", "delayed", "capped"]
NoticeEvent = ShiftEvent | SourceEvent | Literal["matched", "report", "test"]


class Notice(Struct, omit_defaults=True):
    """It may be sent twice, and then has the same `notice_id`."""

    notice_id: str
    event: NoticeEvent
    shift: Shift | None = None  # for a ShiftEvent
    matches: Matches | None = None  # for "matched"
    source: SourceState | None = None  # for a SourceEvent
    report: Bulletin | None = None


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
    words = _NOISE.sub("", text.lower())
    if words.isascii():  # the same, in a fraction of the time
        return words.encode().translate(None, _ASCII_SIGNS).decode() or text
    return _SIGNS.sub("", words) or text


def wording(text: str) -> str:
    """What copies of a text share. Faces count, since they may be all of its mood.

    >>> wording("RT @ann: Acme 😡😡 https://t.co/x"), wording("acme ❤️"), wording("ACME :(")
    ('acme😡', 'acme❤', 'acme(')
    """
    return _wording(text[:400])


@functools.lru_cache(4096)  # the store and the votes both ask, and reposts repeat
def _wording(text: str) -> str:
    words = fingerprint(text)[:100]
    if len(words) == 100:
        return words
    faces = _EMOTICON.findall(text) if "(" in text or ")" in text else []
    faces += [] if text.isascii() else EMOJI.findall(text, concurrent=False)
    return words + "".join(sorted(set(faces)))


def hashed(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=6).digest())


def excerpt(text: str) -> str:
    """What scorers and windows see of a text: a long post's opening and its close."""
    if len(text) <= _EXCERPT_HEAD + _EXCERPT_TAIL + 1:
        return text
    return f"{text[:_EXCERPT_HEAD]} {text[-_EXCERPT_TAIL:]}"
