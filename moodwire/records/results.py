"""What labelling gives: a result for each post, its mentions, and people's corrections of them."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Literal, get_args

from msgspec import Struct, field, structs

from moodwire.records.events import _TWEET_FIELDS, Entry, InContext, Post, Tweet
from moodwire.text.wording import hashtags

Label = Literal["negative", "neutral", "positive"]
LABELS: tuple[Label, ...] = get_args(Label)
EngineName = Literal["auto", "onnx", "torchscript", "cuda"]
ALL = "all"  # stands for the whole stream, wherever a brand's name can
# Why a mention is no part of its brand's mood and share of voice.
Exclusion = Literal["muted", "own account", "tickers", "advertisement"]
EXCLUSIONS: tuple[Exclusion, ...] = get_args(Exclusion)
FEWEST_MEASURED = 30  # answers for an accuracy; with fewer, its interval spans half the scale


class Scores(Struct, gc=False):
    negative: float
    neutral: float
    positive: float

    @property
    def label(self) -> Label:
        if self.neutral >= self.negative and self.neutral >= self.positive:
            return "neutral"
        return "negative" if self.negative > self.positive else "positive"


class TargetAdjustment(Struct, gc=False):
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
    adjustments: Mapping[str, TargetAdjustment] = {}

    def on(self, brand: str) -> Scores:
        adjustment = self.adjustments.get(brand)
        return adjustment.applied_to(self.scores) if adjustment else self.scores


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

    def new_mention(self, brand: str, adjustment: TargetAdjustment | None = None) -> Mention:
        """It takes the tweet's label, unless the words say otherwise of this brand."""
        scores = adjustment.applied_to(self.scores) if adjustment and self.scores else self.scores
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
