"""Runs `train --from`, and says no more of the result than a random sample shows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from moodwire import wiring
from moodwire.cli.console import tell, track
from moodwire.cli.labelled import GoldPost, split_off
from moodwire.errors import MoodwireError
from moodwire.model.folder import Model
from moodwire.model.training.evaluation import Comparison, compare
from moodwire.model.training.tuning import FineTuning, Rated, TuningBatch
from moodwire.ports import Corrections, FindBrands, Queries, Selection
from moodwire.records import (
    ALL,
    FEWEST_MEASURED,
    LABELS,
    Change,
    InContext,
    Label,
    Result,
    Snapshot,
)
from moodwire.streams.backfill.revisions import in_context
from moodwire.streams.brands.mentions import Brands
from moodwire.text.languages import ENGLISH
from moodwire.text.wording import wording

if TYPE_CHECKING:
    from moodwire.settings import Settings


_OTHERS = 4000

_SIGNIFICANT = 0.05
_NO_ADVICE = "whether it is better is not known"
_HOW_TO_MEASURE = (
    "To measure, answer checks on the page and train with --data-dir, or give randomly chosen "
    "rows the split validation."
)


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

    def add_files(self, tweets: list[GoldPost], model: Model, find: FindBrands | None) -> None:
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


def _rated(tweet: GoldPost, find: FindBrands | None) -> Rated:
    """A tweet's label is also that of its brands, as in a correction of the whole tweet."""
    assert tweet.label
    brands = find(tweet.item.tweet.text) if find else {}
    return Rated(tweet.item, tweet.by_brand or dict.fromkeys([ALL, *brands], tweet.label))


def _are_errors(model: Model, tweets: Sequence[GoldPost], find: FindBrands | None) -> bool:
    """They were corrected on the page, or the model does worse on them than guessing."""
    if any(tweet.by_brand for tweet in tweets):
        return True
    questions = TuningBatch(model, [_rated(t, None) for t in tweets if t.label][:_OTHERS], find)
    right = (questions.answers().argmax(1) == questions.labels)[questions.rated]
    return bool(right.float().mean() < 1 / len(LABELS))


def _wording(item: InContext) -> str:
    return wording(item.tweet.text)


def fine_tune(
    model: Model,
    tweets: list[GoldPost],
    settings: "Settings",
    from_store: bool,
    cluster: bool,
    epochs: int,
    seed: int,
) -> str:
    """Changes the model. Returns advice, with {} for its folder."""
    material, now = Material(), Snapshot()
    if from_store:
        with wiring.open_stores(settings, cluster) as stores:
            now = stores.catalogue.read()
            material.add_store(stores.queries, stores.queries)
    now = settings.applied_to(now)
    unknown = {brand for tweet in tweets for brand in tweet.by_brand} - now.present("brand").keys()
    find = Brands.of(now.after([Change("brand", name, "") for name in unknown], now.version)).places
    if tweets:
        material.add_files(tweets, model, find)
    material.keep_apart()
    if material.withheld:
        tell(f"Not learning {material.withheld:,} tweets, since they also serve to measure.")
    if material.foreign:
        tell(f"Not learning {material.foreign:,} tweets, since they are not in English.")
    if not material.rated:
        raise MoodwireError("there is nothing to learn; correct some labels on the page first")

    for missing in set(LABELS).difference(material.labels):
        tell(f"No tweet is labelled {missing}, so the model keeps its view of which are.")
    tell(f"Learning from {len(material.rated):,} tweets, beside {len(material.others):,} others.")
    before = _scores(model, material, find)
    tuning = FineTuning(material.rated, material.others, find, material.labels, epochs, seed)
    outcome, model.scores = tuning.apply_to(model, track), {}
    print(f"Of {outcome.errors:,} errors that it was shown, it now gets {outcome.mended:,} right.")
    if len(material.measured) < FEWEST_MEASURED:
        print(f"There is no before and after to show: {_why_not(material)}. {_HOW_TO_MEASURE}")
        return _NO_ADVICE
    gold = [label for tweet in material.measured for label in tweet.labels.values()]
    comparison = compare(before, _scores(model, material, find), gold, material.labels)
    model.scores = comparison.after.for_card()
    _show(comparison, len(gold))
    if tweets:
        print("This holds for your other tweets only if these were chosen at random.")
    if comparison.p_value >= _SIGNIFICANT:
        print("That is too little to tell from chance. A larger sample would tell more.")
        return _NO_ADVICE
    if comparison.gained < comparison.lost:
        return "it is worse, so keep the present one"
    return "it is better, so use it with --model {0}, and run `moodwire relabel --model {0}`"


def _scores(model: Model, material: Material, find: FindBrands | None) -> np.ndarray:
    if not material.measured:
        return np.empty(0)
    questions = TuningBatch(model, material.measured, find)
    return questions.answers()[questions.rated].numpy()


def _why_not(material: Material) -> str:
    if material.are_errors and not material.measured:
        return "these are mostly the model's errors, so they say nothing of other tweets"
    return (
        f"it takes a random sample of {FEWEST_MEASURED} or more that is not learnt from, "
        f"and there are {len(material.measured)}"
    )


def _show(comparison: Comparison, count: int) -> None:
    print(f"On {count:,} labels that it did not learn from, with 95% intervals:")
    for name, report in ("before", comparison.before), ("after", comparison.after):
        print(f"  {name:<6}  accuracy {report.accuracy}  macro F1 {report.macro_f1}")
    print(
        f"{comparison.gained:,} became right and {comparison.lost:,} became wrong "
        f"(p = {comparison.p_value:.3f})."
    )
