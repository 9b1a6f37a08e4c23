"""What labelling gives: a result for each post, its mentions, and people's corrections of them."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Literal, TypeVar, get_args

from msgspec import UNSET, Struct, UnsetType, field, structs

from moodwire.errors import MoodwireError
from moodwire.records.events import _TWEET_FIELDS, Entry, InContext, Post, Tweet
from moodwire.text.wording import hashtags

Label = Literal["negative", "neutral", "positive"]
LABELS: tuple[Label, ...] = get_args(Label)
EngineName = Literal["auto", "onnx", "torchscript", "cuda"]
ALL = "all"  # stands for the whole stream, wherever a brand's name can
Via = Literal["text", "conversation", "card", "quote"]  # where a mention's brand is named
# Why a mention is no part of its brand's mood and share of voice.
Noise = Literal["tickers", "advertisement", "other meaning"]  # A user may have these counted.
Exclusion = Literal["muted", "own account", Noise]
EXCLUSIONS: tuple[Exclusion, ...] = get_args(Exclusion)
# What the author of a mention wants. Scorers give it as the facet `intent`.
Intent = Literal[
    "harm", "leaving", "complaint", "question", "wish", "praise", "news", "advert", "other"
]
INTENTS: tuple[Intent, ...] = get_args(Intent)
Meaning = Literal["brand", "other"]  # of a brand's name. A person gives it as the facet `meaning`.
FEWEST_MEASURED = 30  # answers for an accuracy; with fewer, its interval spans half the scale

# A facet is a named value that is said of a mention, such as its intent. These are the values by
# brand and then by name. Those under `ALL` are the whole tweet's, and hold for each mention too.
Facets = dict[str, dict[str, str]]
# Who gave a facet its value. Where they differ, the later one in this list prevails.
Origin = Literal["scorer", "code", "person"]
_ORIGINS: tuple[Origin, ...] = get_args(Origin)
FIELD_FACETS = ("source", "language", "intent")  # fields that are filtered and counted as facets
_INTENT_NAMED: dict[str | None, Intent] = {intent: intent for intent in INTENTS}
_Value = TypeVar("_Value")
_FACET_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")
_MOST_FACET_CHARS = MOST_NOTE_CHARS = 200
CLOSED_AT, NOTE = "closed_at", "note"  # the facets of a mention that a person closed in the inbox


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
    """How the scores for one brand differ from the tweet's.

    Each label gets its own share of the probability. The `rest` is split as the tweet's scores are.
    """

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
    """A scorer's answer for a tweet, and for each brand that it scored separately."""

    scores: Scores
    adjustments: Mapping[str, TargetAdjustment] = {}
    facets: Mapping[str, Mapping[str, str]] = {}  # as in `Facets`
    # The mood toward a brand that the text does not name, as in a reply that inherits the brand.
    unnamed: TargetAdjustment | None = None
    other_meanings: Collection[str] = ()  # the brands whose name is not the brand in this text

    def on(self, brand: str) -> Scores:
        adjustment = self.adjustment_for(brand)
        return adjustment.applied_to(self.scores) if adjustment else self.scores

    def adjustment_for(self, brand: str) -> TargetAdjustment | None:
        return None if brand == ALL else self.adjustments.get(brand, self.unnamed)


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
    via: Via
    excluded: Exclusion | None = None
    corrected: bool = False  # a person set its label
    intent: Intent | None = None
    # The scorer took the name for something else. This stays when the mention is counted anyway.
    other_meaning: bool | UnsetType = UNSET

    def as_dict(self) -> dict[str, object]:
        return {name: value for name, value in structs.asdict(self).items() if value is not UNSET}


class Check(Struct, gc=False):
    """A person's label for a randomly drawn mention. It measures accuracy, and changes no label."""

    brand: str
    label: Label | None  # None if they could not tell


# What decides where a mention is counted: its label, why it is left out, and its language.
Standing = tuple[Label | None, Exclusion | None, str | None]


class Counts(Struct, kw_only=True):
    """Numbers of mentions. Each is left out, or else unscored, or else counted under its label."""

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
    intent: Intent | None = None
    model: str | None = None
    model_version: str | None = None
    reason: str | None = None
    brands: list[str] = field(default_factory=list)  # those of its mentions
    mentions: list[Mention] = field(default_factory=list)
    muted: bool = False  # its author gives context, but no vote
    corrected: bool = False  # a person set a label or a facet; the scores stay the model's
    only_mentions_corrected: bool = False  # nobody has set the tweet's own label
    checks: list[Check] = field(default_factory=list)
    # The corrections that the mentions cannot show. A change of the brands has removed the mention,
    # which may come back; or the whole tweet has been given the same label, which may be undone.
    past_corrections: dict[str, Label] = field(default_factory=dict)
    context: ContextIds
    language: str | None = None  # its code, as we judge it; `lang` is the source's tag
    topics: list[str] = field(default_factory=list)
    promotional: bool = False  # it repeats an offer, so a mention may be an advertisement
    # Who said what. It is unset, and so not encoded, while that is only the scorer's intents, since
    # the fields `intent` have those. So the usual result costs no dictionaries.
    facets: dict[Origin, Facets] | UnsetType = UNSET
    # The verdict's, from scoring until matching has added the mentions that need it.
    unnamed: TargetAdjustment | UnsetType = UNSET

    @classmethod
    def unscored(cls, item: InContext) -> "Result":
        return cls(
            *structs.astuple(item.tweet)[:_TWEET_FIELDS],
            hashtags=hashtags(item.tweet.text),
            context=ContextIds(*[[entry.id for entry in window] for window in item.threads]),
        )

    @property
    def whole(self) -> Mention:
        """The tweet as a mention of `ALL`, which is how the whole stream counts it."""
        excluded: Exclusion | None = "muted" if self.muted else None
        return Mention(ALL, self.label, self.scores, "text", excluded, self.corrected, self.intent)

    @property
    def scorer(self) -> str:
        """The name and version of its scorer, or "" if it is unscored."""
        return f"{self.model} {self.model_version}" if self.model else ""

    def take_verdict(self, verdict: Verdict, model: str, version: str) -> None:
        """Fill in an unscored result. Matching the brands then completes its mentions."""
        self.label, self.scores = verdict.scores.label, verdict.scores
        self.model, self.model_version = model, version
        self.unnamed = verdict.unnamed or UNSET
        if said := verdict.facets.get(ALL):
            self.intent = self._take_facets(ALL, said)
        if verdict.adjustments or verdict.other_meanings or len(verdict.facets) > bool(said):
            for brand in dict.fromkeys(
                (*verdict.adjustments, *verdict.facets, *verdict.other_meanings)
            ):
                if brand != ALL:
                    self.mentions.append(self.gain_mention(brand, verdict))

    def gain_mention(self, brand: str, verdict: Verdict | None = None) -> Mention:
        """A new mention for the caller to add. It is like the tweet, unless `verdict` differs.

        The verdict must be from the same scorer. Only what it says of this brand is used.
        """
        adjustment = verdict.adjustment_for(brand) if verdict else self.unnamed
        scores = adjustment.applied_to(self.scores) if adjustment and self.scores else self.scores
        corrected = self.is_label_corrected
        label = self.label if corrected or not scores else scores.label
        if brand in self.past_corrections:
            label, corrected = self.past_corrections[brand], True
        intent = self._take_facets(brand, verdict.facets.get(brand) if verdict else None)
        is_other = verdict is not None and brand in verdict.other_meanings
        return Mention(brand, label, scores, "text", None, corrected, intent, is_other or UNSET)

    def _take_facets(self, brand: str, said: Mapping[str, str] | None) -> Intent | None:
        """Keep what the scorer said of a brand, and return the intent that now holds for it."""
        if not self.facets and (intent := _lone_intent(said) if said else self.intent):
            return intent
        if said:
            self._replace_facets("scorer", self.facets_from("scorer") | {brand: dict(said)})
        return self._intent_of(brand) if self.facets else self.intent

    def mention_of(self, brand: str) -> Mention | None:
        if brand == ALL:
            return self.whole
        return next((mention for mention in self.mentions if mention.brand == brand), None)

    def standing(self, brand: str) -> Standing:
        its = self.mention_of(brand) or self.whole
        return its.label, its.excluded, self.language

    def seen_by(self, brand: str) -> "Result":
        """A copy with that brand's label and intent in place of the tweet's."""
        its = self.mention_of(brand) or self.whole
        return structs.replace(
            self, label=its.label, scores=its.scores, corrected=its.corrected, intent=its.intent
        )

    def facets_from(self, origin: Origin) -> Facets:
        if self.facets:
            return self.facets.get(origin, {})
        mentions = (self.whole, *self.mentions) if origin == "scorer" else ()
        return {m.brand: {"intent": m.intent} for m in mentions if m.intent}

    def facets_of(self, brand: str = ALL) -> dict[str, str]:
        """The values that hold for the mention of this brand, but for those that have a field."""
        return {name: value for name, value in self._layered(brand).items() if name != "intent"}

    def _intent_of(self, brand: str) -> Intent | None:
        """The intent that a person gave to a tweet's only mention is also the tweet's."""
        if brand == ALL and len(self.mentions) == 1:
            said = self.facets_from("person")
            for key in (ALL, self.mentions[0].brand):
                if intent := said.get(key, {}).get("intent"):
                    return _INTENT_NAMED[intent]
        return _INTENT_NAMED.get(self._layered(brand).get("intent"))

    def _layered(self, brand: str) -> dict[str, str]:
        given = map(self.facets_from, _ORIGINS if self.facets else ())
        layers = [facets.get(key, {}) for facets in given for key in (ALL, brand)]
        return {name: value for layer in layers for name, value in layer.items()}

    def facet(self, name: str, brand: str = ALL) -> str | None:
        if name == "intent":
            return (self.mention_of(brand) or self).intent
        return getattr(self, name) if name in FIELD_FACETS else self.facets_of(brand).get(name)

    def set_facet(
        self, name: str, value: str | None, brand: str = ALL, origin: Origin = "code"
    ) -> None:
        """Say something of one mention, or of the whole tweet. None takes it back.

        The value outlasts rematching and relabelling. A person's also counts as a correction.
        """
        facets = self.facets_from(origin)
        values = facets.get(brand, {}) | {name: value}
        kept = {name: value for name, value in values.items() if value is not None}
        self._replace_facets(origin, facets | {brand: kept})
        self._mark_corrected(self._own_correction)

    def _replace_facets(self, origin: Origin, facets: Facets) -> None:
        for values in facets.values():
            _check_facets(values)
        filled = {brand: values for brand, values in facets.items() if values}
        every = {each: self.facets_from(each) for each in _ORIGINS} | {origin: filled}
        self.facets = {origin: its for origin, its in every.items() if its}
        self.intent = self._intent_of(ALL)
        for mention in self.mentions:
            mention.intent = self._intent_of(mention.brand)
        if self.facets.keys() <= {"scorer"} and all(map(_lone_intent, every["scorer"].values())):
            self.facets = UNSET

    def for_output(self) -> "Result | dict[str, object]":
        """What users get as JSON. Facets are plain keys, of the tweet and of each mention."""
        if not self.facets:
            return self
        mentions = [m.as_dict() | self.facets_of(m.brand) for m in self.mentions]
        record = self.as_dict() | {"mentions": mentions} | self.facets_of(ALL)
        del record["facets"]
        return record

    def flat(self, mention: Mention) -> dict[str, object]:
        """One of its mentions as a record of its own, for tables and for Kibana."""
        record = self.as_dict() | mention.as_dict()
        record["brands"], record["corrected"] = [mention.brand], self.is_corrected(mention)
        del record["mentions"], record["only_mentions_corrected"], record["checks"]
        del record["past_corrections"]
        return record | self.facets_of(mention.brand) if record.pop("facets", None) else record

    def in_context(self, stored: Iterable[Tweet]) -> InContext:
        """The tweet with its context again, as far as that is among the `stored` tweets."""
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
    def _own_correction(self) -> Label | None:
        return self.label if self.is_label_corrected else None

    def _corrected_apart(self, mentions: Iterable[Mention]) -> dict[str, Label]:
        """By brand, the labels that a person gave to one mention, and not to the whole tweet."""
        own = self._own_correction
        shown = {m.brand: m.label for m in mentions if m.corrected and m.label and m.label != own}
        return self.past_corrections | shown

    @property
    def corrections(self) -> dict[str, Label]:
        """The labels that a person set, by brand. The tweet's own is under `ALL`."""
        mentions = (*([self.whole] if self.is_label_corrected else []), *self.mentions)
        return {m.brand: m.label for m in mentions if m.corrected and m.label}

    def is_corrected(self, mention: Mention) -> bool:
        """Whether a person set its label, or a facet that holds for it."""
        said = self.facets_from("person") if self.facets else ()
        return mention.corrected or ALL in said or mention.brand in said

    def has_other_meaning(self, mention: Mention, counted: Collection[str]) -> bool:
        """Whether it is not about its brand. What a person said holds, whatever is `counted`."""
        if self.facets and (meaning := self.facets_of(mention.brand).get("meaning")):
            return meaning == "other"
        return bool(mention.other_meaning) and "other meaning" not in counted

    def exclusion_of(self, mention: Mention, counted: Collection[str]) -> Exclusion | None:
        """Why it is left out, among the reasons that a scorer or a correction can change.

        A complaint is never an advertisement.
        """
        if self.has_other_meaning(mention, counted):
            return "other meaning"
        is_offer = self.promotional and mention.label in ("neutral", "positive")
        return "advertisement" if is_offer and "advertisement" not in counted else None

    def correct(self, label: Label | None, brand: str = ALL, counted: Collection[str] = ()) -> None:
        """Set a person's label, or with None undo that.

        The whole tweet's label also goes to each mention that was not corrected separately, and
        that of its only mention also goes to the tweet. `counted` names the exclusions that the
        user has turned off.
        """
        own, apart = self._own_correction, self._corrected_apart(self.mentions)
        for mention in self.mentions:
            if mention.brand == brand or (brand == ALL and mention.brand not in apart):
                mention.label, mention.corrected = label, label is not None
        if brand == ALL:
            own = label
        else:
            own = own if len(self.mentions) > 1 else None
            apart = {name: its for name, its in (apart | {brand: label}).items() if its}
        self._settle_labels(own, apart)
        self.settle_exclusions(counted)

    def correct_intent(self, intent: Intent | None, brand: str = ALL) -> None:
        if brand != ALL and len(self.mentions) == 1:
            self.set_facet("intent", None, ALL, "person")
        self.set_facet("intent", intent, brand, "person")

    def correct_meaning(
        self, meaning: Meaning | None, brand: str, counted: Collection[str] = ()
    ) -> None:
        """Set whether a person takes a mention to be about its brand, or with None undo that."""
        self.set_facet("meaning", meaning, brand, "person")
        self.settle_exclusions(counted)

    def rescore(self, fresh: "Result", counted: Collection[str]) -> None:
        """Take what the scorer said in a new result for the same tweet. All else stays."""
        self.scores, self.model, self.model_version = fresh.scores, fresh.model, fresh.model_version
        self.language, self.reason = fresh.language, fresh.reason
        for mention in self.mentions:
            its = fresh.mention_of(mention.brand) or fresh.gain_mention(mention.brand)
            mention.scores, mention.other_meaning = its.scores, its.other_meaning
        self._replace_facets("scorer", fresh.facets_from("scorer"))
        self._settle_labels(self._own_correction, self._corrected_apart(self.mentions))
        self.settle_exclusions(counted)

    def _settle_labels(self, own: Label | None, apart: Mapping[str, Label]) -> None:
        """Derive each uncorrected label from its scores. `own` is the tweet's correction."""
        for mention in self.mentions:
            if not mention.corrected:
                mention.label = mention.scores.label if mention.scores else None
        present = [mention.brand for mention in self.mentions]
        only = apart.get(present[0]) if len(present) == 1 else None
        self.label = own or only or (self.scores.label if self.scores else None)
        self.past_corrections = {
            b: its for b, its in apart.items() if b not in present or its == own
        }
        self._mark_corrected(own)

    def settle_exclusions(self, counted: Collection[str]) -> None:
        """The other reasons depend only on the tweet and the catalogue, and they come first."""
        for mention in self.mentions:
            if mention.excluded in (None, "other meaning", "advertisement"):
                mention.excluded = self.exclusion_of(mention, counted)

    def keep_corrections(self, earlier: Iterable[Mention]) -> None:
        """Remember the corrections of those `earlier` mentions that it no longer has."""
        self._settle_labels(self._own_correction, self._corrected_apart(earlier))
        if self.facets:
            self.intent = self._intent_of(ALL)

    def succeed(self, earlier: "Result") -> None:
        """Take over what people did to the version that this edit replaces.

        A check is not taken over, since it measures the model on a text that has gone.
        """
        counted = [  # Our own mentions show which exclusions the user has turned off.
            reason
            for reason in ("other meaning", "advertisement")
            for mention in self.mentions
            if not mention.excluded and self.exclusion_of(mention, {*EXCLUSIONS} - {reason})
        ]
        for origin in _ORIGINS[1:]:
            if said := earlier.facets_from(origin):
                self._replace_facets(origin, said)
        if earlier.corrected or earlier.past_corrections:
            own, apart = earlier._own_correction, earlier._corrected_apart(earlier.mentions)
            for mention in self.mentions:
                if label := apart.get(mention.brand, own):
                    mention.label, mention.corrected = label, True
            self._settle_labels(own, apart)
            self.settle_exclusions(counted)

    def rename_brands(self, renamed: Mapping[str, str]) -> bool:
        """Move all that it has under former names to the present ones. False if it had nothing."""
        keyed: list[Iterable[str]] = [self.past_corrections, *(self.facets or {}).values()]
        checked = (check.brand for check in self.checks)
        if renamed.keys().isdisjoint({*self.brands, *checked}.union(*keyed)):
            return False
        self.past_corrections = _renamed(self.past_corrections, renamed)
        if self.facets:
            self.facets = {origin: _renamed(its, renamed) for origin, its in self.facets.items()}
        checks = _renamed({check.brand: check.label for check in self.checks}, renamed)
        self.checks = [Check(*check) for check in checks.items()]
        mentions = _renamed({mention.brand: mention for mention in self.mentions}, renamed)
        self.brands = sorted(mentions)
        self.mentions = [structs.replace(mentions[name], brand=name) for name in self.brands]
        return True

    def close(self, brand: str, note: str, at: datetime) -> None:
        """Close a mention in the inbox. That is no correction, so nothing learns from it."""
        self.set_facet(CLOSED_AT, f"{at:%Y-%m-%dT%H:%M:%S.%f}"[:-3] + "Z", brand)
        self.set_facet(NOTE, note or None, brand)

    def reopen(self, brand: str) -> None:
        """The whole tweet is reopened too, as it may have been closed before it had the brand."""
        for key in (ALL, brand):
            self.set_facet(CLOSED_AT, None, key)
            self.set_facet(NOTE, None, key)

    def _mark_corrected(self, own: Label | None) -> None:
        has_others = any(m.corrected for m in self.mentions) or bool(self.facets_from("person"))
        self.only_mentions_corrected = not own and has_others
        self.corrected = bool(own) or self.only_mentions_corrected

    def answer(self, check: Check) -> None:
        """Keep a check, in place of any earlier one of the same mention."""
        self.checks = [*(c for c in self.checks if c.brand != check.brand), check]


# A facet is shown as a plain key, so it cannot have the name of a field or of a table's column.
_TAKEN = {*Result.__struct_fields__, *Mention.__struct_fields__, *LABELS, "keys"} - {"intent"}


def _renamed(by_brand: Mapping[str, _Value], renamed: Mapping[str, str]) -> dict[str, _Value]:
    """Where both names have a value, the former's stays, as it has people's work in it."""
    moved = {renamed[name]: value for name, value in by_brand.items() if name in renamed}
    return {name: value for name, value in by_brand.items() if name not in renamed} | moved


def _lone_intent(values: Mapping[str, str]) -> Intent | None:
    """The intent among these facets, if it is the only one."""
    return _INTENT_NAMED.get(values.get("intent")) if len(values) == 1 else None


def _check_facets(values: Mapping[str, str]) -> None:
    for name, value in values.items():
        if name in _TAKEN or not _FACET_NAME.fullmatch(name):
            raise MoodwireError(
                f"{name!r} cannot name a facet; use up to 40 small letters, digits and "
                "underscores, and no name that a result already has"
            )
        if name == "intent" and value not in INTENTS:
            raise MoodwireError(f"the facet intent cannot be {value!r}; use {', '.join(INTENTS)}")
        if not (isinstance(value, str) and 0 < len(value) <= _MOST_FACET_CHARS):
            raise MoodwireError(
                f"give the facet {name} 1 to {_MOST_FACET_CHARS} characters of text"
            )


def facet_names(results: Iterable[Result]) -> list[str]:
    """The names of the facets that these results show beside their fields, sorted."""
    mentions = ((r, brand) for r in results if r.facets for brand in (ALL, *r.brands))
    return sorted({name for result, brand in mentions for name in result.facets_of(brand)})
