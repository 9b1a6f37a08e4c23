"""The two recipes of `moodwire train`: a new model, and fine-tuning on what people said."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field

import torch

from moodwire.errors import MoodwireError
from moodwire.model.folder import Model
from moodwire.model.serving.scorer import MHLSTMScorer
from moodwire.model.training import fitting, vocabulary
from moodwire.model.training.evaluation import Comparison, Evaluation, compare, evaluate
from moodwire.model.training.examples import Examples
from moodwire.model.training.gold import GoldPost, split_off, unzip
from moodwire.model.training.rated import Rated, TuningBatch
from moodwire.model.training.tuning import FineTuning, TuningOutcome
from moodwire.ports import FindBrands, Progress, Queries, Selection
from moodwire.records import ALL, FEWEST_MEASURED, LABELS, InContext, Label, Result
from moodwire.text.languages import ENGLISH, MULTILINGUAL
from moodwire.text.wording import wording

_FEWEST_LABELLED = 30
_MOST_REPLAYED = 4000

# Gives stored results the context that they were first read with.
WithContext = Callable[[Sequence[Result], Queries], Iterable[InContext]]


def train_new(
    tweets: list[GoldPost],
    embeddings: str,
    size: int,
    own_encoders: bool,
    epochs: int,
    seed: int,
    progress: Progress,
) -> tuple[Model, Evaluation]:
    """Train a model from nothing, and measure it on the held-out tweets that chose its epoch."""
    learning, validation = split_off(tweets)
    labels = unzip(learning)[1]
    if len(labels) < _FEWEST_LABELLED or len(set(labels)) < 2 or not validation:
        raise MoodwireError(
            f"too few to train on: {len(labels)} labelled tweets of {len(set(labels))} classes, "
            f"and {len(validation)} held out; give at least 50, of two classes or three"
        )

    def measure(model: Model) -> Evaluation:
        return evaluate(MHLSTMScorer(model), *unzip(validation))

    torch.manual_seed(seed)
    examples = Examples.of([t.item for t in learning], [t.label for t in learning])
    tokens, vectors = vocabulary.starting_point(embeddings, examples.texts, size)
    model = fitting.new_model(tokens, vectors, size, own_encoders)
    # The model must never answer with a class that it was not shown.
    model.network.classify.bias.data[examples.beliefs.sum(0) == 0] = -100
    plan = fitting.Plan(epochs=epochs, seed=seed)
    fitting.fit(model, examples, plan, lambda model: measure(model).macro_f1.value, progress)
    report = measure(model)
    model.scores = report.for_card()
    return model, report


@dataclass
class Material:
    """The tweets for fine-tuning, sorted into those that it learns, replays and is measured on."""

    find: FindBrands | None = None
    rated: list[Rated] = field(default_factory=list)
    others: list[InContext] = field(default_factory=list)
    measured: list[Rated] = field(default_factory=list)  # each has one label
    labels: Collection[Label] = LABELS  # those that the raters could choose from
    languages: Collection[str] = (ENGLISH,)  # those that the model reads
    are_errors: bool = False  # the files hold the model's errors, so they can measure nothing
    withheld: int = 0  # rated tweets that are not learnt, since they repeat a measured one
    foreign: int = 0  # corrected tweets in languages that neither of our models reads

    def add_store(self, queries: Queries, context: WithContext) -> None:
        """Corrections are learnt, and the answers to random checks measure."""

        def read(results: Sequence[Result]) -> list[tuple[Result, InContext]]:
            its = [result for result in results if result.language in self.languages]
            return list(zip(its, context(its, queries), strict=True))

        for batch in queries.in_time_order(Selection(corrected=True)):
            said = (Rated(item, r.corrections, r.facets_from("person")) for r, item in read(batch))
            self.rated += [tweet for tweet in said if tweet.labels or tweet.facets]
            self.foreign += sum(result.language not in (ENGLISH, *MULTILINGUAL) for result in batch)
        for result, item in read(queries.checked()):
            self.measured += [Rated(item, {c.brand: c.label}) for c in result.checks if c.label]
        sample = queries.sample(Selection(show="counted"), _MOST_REPLAYED)
        self.others += [item for _, item in read(sample)]

    def add_files(self, tweets: list[GoldPost], model: Model) -> None:
        """A part is held out to measure, if the files are large enough and may be a sample."""
        learning, held_out = split_off(tweets)
        if not any(tweet.is_validation for tweet in held_out):
            self.are_errors = _are_errors(model, learning + held_out, self.find)
            if self.are_errors or self.measured or len(held_out) < FEWEST_MEASURED:
                learning, held_out = learning + held_out, []
        used = {tweet.label for tweet in learning if tweet.label}
        if len(used) == len(LABELS) - 1 and held_out and not self.rated:
            self.labels = used
        self.rated += [_rated(tweet, self.find) for tweet in learning if tweet.label]
        self.others += [tweet.item for tweet in learning if not tweet.label][-_MOST_REPLAYED:]
        self.measured += [_rated(tweet, None) for tweet in held_out]

    def deduplicate(self) -> None:
        """Keep each wording once: to measure if it can, else to learn, and else to replay."""
        measured = {(wording(t.item.tweet.text), *t.labels): t for t in self.measured}
        rated = {(wording(t.item.tweet.text), *t.labels): t for t in self.rated}
        others = {wording(item.tweet.text): item for item in self.others}
        taken = {words for words, _ in measured}
        self.measured = list(measured.values())
        self.rated = [tweet for (words, *_), tweet in rated.items() if words not in taken]
        self.withheld = len(rated) - len(self.rated)
        taken |= {words for words, *_ in rated}
        self.others = [item for words, item in others.items() if words not in taken]


def fine_tune(
    model: Model, material: Material, epochs: int, seed: int, progress: Progress
) -> tuple[TuningOutcome, Comparison | None]:
    """Change the model, and compare it with its old self if enough tweets can measure that."""
    tuning = FineTuning(
        material.rated,
        material.others,
        material.find,
        material.labels,
        epochs,
        seed,
        material.languages,
    )
    model.scores = {}
    if len(material.measured) < FEWEST_MEASURED:
        return tuning.apply_to(model, progress), None
    measured = TuningBatch(model, material.measured, material.find)
    before = measured.predict().labels[measured.rated].numpy()
    outcome = tuning.apply_to(model, progress)
    after = measured.predict().labels[measured.rated].numpy()
    gold = [LABELS[n] for n in measured.labels[measured.rated]]
    comparison = compare(before, after, gold, material.labels)
    model.scores = comparison.after.for_card()
    return outcome, comparison


def _rated(tweet: GoldPost, find: FindBrands | None) -> Rated:
    """A tweet's label is also that of its brands, as in a correction of the whole tweet."""
    assert tweet.label
    brands = find(tweet.item.tweet.text) if find else {}
    labels = tweet.by_brand or dict.fromkeys([ALL, *brands], tweet.label)
    return Rated(tweet.item, labels, tweet.facets)


def _are_errors(model: Model, tweets: Sequence[GoldPost], find: FindBrands | None) -> bool:
    """Whether they were corrected on the page, or the model does worse on them than guessing."""
    if any(tweet.by_brand for tweet in tweets):
        return True
    batch = TuningBatch(model, [_rated(t, None) for t in tweets if t.label][:_MOST_REPLAYED], find)
    right = (batch.predict().labels.argmax(1) == batch.labels)[batch.rated]
    return bool(right.float().mean() < 1 / len(LABELS))
