"""Gathers what fine-tuning learns from and is measured on: from a store, or from labelled files."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from moodwire.cli.labelled import Labelled, split_off
from moodwire.model.folder import Model
from moodwire.model.training.questions import Questions, Rated
from moodwire.ports import Corrections, FindBrands, Queries, Selection
from moodwire.records import ALL, FEWEST_MEASURED, LABELS, InContext, Label, Result
from moodwire.streams.backfill.relabelling import in_context
from moodwire.text.languages import ENGLISH
from moodwire.text.wording import wording

_OTHERS = 4000


@dataclass
class Material:
    rated: list[Rated] = field(default_factory=list)
    others: list[InContext] = field(default_factory=list)
    measured: list[Rated] = field(default_factory=list)  # one label each
    labels: Collection[Label] = LABELS  # those that the raters could choose from
    are_errors: bool = False  # so no part of the files can measure
    withheld: int = 0  # rated tweets that share a wording with the measured
    foreign: int = 0  # corrected tweets that are not for this model to read

    def keep_apart(self) -> None:
        """Each wording plays one part, once. Measuring comes first."""
        measured = {(_wording(t.item), *t.labels): t for t in self.measured}
        taken = {words for words, _ in measured}
        rated = {(_wording(t.item), *t.labels): t for t in self.rated}
        self.measured = list(measured.values())
        self.rated = [tweet for (words, *_), tweet in rated.items() if words not in taken]
        self.withheld = len(rated) - len(self.rated)
        taken |= {words for words, *_ in rated}
        others = {_wording(item): item for item in self.others}
        self.others = [item for words, item in others.items() if words not in taken]

    def add_store(self, queries: Queries, corrections: Corrections) -> None:
        def read(results: Sequence[Result]) -> list[tuple[Result, InContext]]:
            english = [result for result in results if result.language == ENGLISH]
            return list(zip(english, in_context(english, queries), strict=True))

        for batch in queries.in_time_order(Selection(corrected=True)):
            self.rated += [Rated(item, r.corrections) for r, item in read(batch) if r.corrections]
            self.foreign += sum(result.language != ENGLISH for result in batch)
        for result, item in read(corrections.checked()):
            self.measured += [Rated(item, {c.brand: c.label}) for c in result.checks if c.label]
        self.others += [
            item for _, item in read(queries.sample(Selection(show="counted"), _OTHERS))
        ]

    def add_files(self, tweets: list[Labelled], model: Model, find: FindBrands | None) -> None:
        """A part is held out to measure, if the files are large enough and may be a sample."""
        learning, held_out = split_off(tweets)
        if not any(tweet.is_validation for tweet in held_out):
            self.are_errors = _are_errors(model, learning + held_out, find)
            if self.are_errors or self.measured or len(held_out) < FEWEST_MEASURED:
                learning, held_out = learning + held_out, []
        used = {tweet.label for tweet in learning if tweet.label}
        if len(used) == len(LABELS) - 1 and held_out and not self.rated:
            self.labels = used
        self.rated += [_rated(tweet, find) for tweet in learning if tweet.label]
        self.others += [tweet.item for tweet in learning if not tweet.label][-_OTHERS:]
        self.measured += [_rated(tweet, None) for tweet in held_out]


def _rated(tweet: Labelled, find: FindBrands | None) -> Rated:
    """A tweet's label is also that of its brands, as in a correction of the whole tweet."""
    assert tweet.label
    brands = find(tweet.item.tweet.text) if find else {}
    return Rated(tweet.item, tweet.by_brand or dict.fromkeys([ALL, *brands], tweet.label))


def _are_errors(model: Model, tweets: Sequence[Labelled], find: FindBrands | None) -> bool:
    """They were corrected on the page, or the model does worse on them than guessing."""
    if any(tweet.by_brand for tweet in tweets):
        return True
    questions = Questions(model, [_rated(t, None) for t in tweets if t.label][:_OTHERS], find)
    right = (questions.answers().argmax(1) == questions.labels)[questions.rated]
    return bool(right.float().mean() < 1 / len(LABELS))


def _wording(item: InContext) -> str:
    return wording(item.tweet.text)
