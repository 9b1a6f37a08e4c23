"""Runs `train --from`, and says no more of the result than a random sample shows."""

from typing import TYPE_CHECKING

import numpy as np

from moodwire.cli.console import tell, track
from moodwire.cli.labelled import Labelled
from moodwire.cli.material import Material
from moodwire.cli.stores import open_stores
from moodwire.errors import MoodwireError
from moodwire.model.folder import Model
from moodwire.model.training.evaluation import Comparison, compare
from moodwire.model.training.questions import Questions
from moodwire.model.training.tuning import Tuning
from moodwire.ports import FindBrands
from moodwire.records import FEWEST_MEASURED, LABELS, Change, Snapshot
from moodwire.streams.brands.mentions import Brands

if TYPE_CHECKING:
    from moodwire.settings import Settings

_SIGNIFICANT = 0.05
_NO_ADVICE = "whether it is better is not known"
_HOW_TO_MEASURE = (
    "To measure, answer checks on the page and train with --data-dir, or give randomly chosen "
    "rows the split validation."
)


def fine_tune(
    model: Model,
    tweets: list[Labelled],
    settings: "Settings",
    from_store: bool,
    cluster: bool,
    epochs: int,
    seed: int,
) -> str:
    """Changes the model. Returns advice, with {} for its folder."""
    material, now = Material(), Snapshot()
    if from_store:
        with open_stores(settings, cluster) as stores:
            now = stores.catalogue.read()
            material.add_store(stores.queries, stores.corrections)
    now = now.after(settings.changes_to(now), now.version)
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
    tuning = Tuning(material.rated, material.others, find, material.labels, epochs, seed)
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
    questions = Questions(model, material.measured, find)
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
