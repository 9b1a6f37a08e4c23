"""The two recipes of `moodwire train`: a new model, and fine-tuning on what people said."""

import torch

from moodwire.errors import MoodwireError
from moodwire.model.folder import Model
from moodwire.model.serving.scorer import MHLSTMScorer
from moodwire.model.training import fitting, vocabulary
from moodwire.model.training.evaluation import Comparison, Evaluation, compare, evaluate
from moodwire.model.training.examples import Examples
from moodwire.model.training.gold import GoldPost, split_off, unzip
from moodwire.model.training.material import Material
from moodwire.model.training.rated import TuningBatch
from moodwire.model.training.tuning import FineTuning, TuningOutcome
from moodwire.ports import Progress
from moodwire.records import FEWEST_MEASURED, LABELS

_FEWEST_LABELLED = 30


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


def fine_tune(
    model: Model, material: Material, epochs: int, seed: int, progress: Progress
) -> tuple[TuningOutcome, Comparison | None]:
    """Change the model, and compare it with its old self if enough tweets can measure that."""
    tuning = FineTuning(material, epochs, seed)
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
