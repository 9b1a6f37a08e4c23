"""The commands that make and judge models: train, evaluate and distil."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
from rich import box
from rich.console import Console
from rich.table import Table
from typer import Argument, Option

from moodwire.cli import options
from moodwire.cli.console import finish, tell, track
from moodwire.cli.labelled import GoldPost, read_labelled, split_off, unzip
from moodwire.errors import MoodwireError
from moodwire.streams.pipeline.windows import ContextBuilder

if TYPE_CHECKING:
    from moodwire.model.folder import Model
    from moodwire.model.training.evaluation import Evaluation

NewFolder = Annotated[Path, Option("--output", "-o", help="A new folder for the model.")]
_FEWEST_LABELLED = 30


def train(
    files: Annotated[
        list[str] | None,
        Argument(metavar="[FILE]...", help="With a label column. Without any, the store is read."),
    ] = None,
    output: NewFolder = Path("my-model"),
    start: Annotated[
        str | None, Option("--from", help="Fine-tune this model: default, or a folder.")
    ] = None,
    data_dir: options.DataDir = None,
    cluster: options.Cluster = False,
    embeddings: Annotated[
        str | None, Option(help="A new model's start: minilm (default), random, or a GloVe file.")
    ] = None,
    size: Annotated[
        int | None, Option(min=4, max=384, help="A new model's LSTM size (default: 200).")
    ] = None,
    own_encoders: Annotated[
        bool, Option("--own-encoders", help="A word encoder for each thread, as in the paper.")
    ] = False,
    distant: Annotated[
        bool, Option("--distant", help="Take labels from tags such as #happy, and remove those.")
    ] = False,
    epochs: Annotated[int, Option(min=1, help="Passes over the labelled tweets.")] = 4,
    seed: int = 0,
    column: options.Column = None,
    timezone: options.Timezone = None,
    date_order: options.DateOrder = None,
    encoding: options.Encoding = None,
    id_prefix: options.IdPrefix = None,
    config: options.Config = None,
) -> None:
    """Fine-tune a model on the page's corrections or on labelled files, or train a new one.

    Example: moodwire train --from default --output acme-model
    """
    reader = options.open_reader(column, timezone, date_order, encoding, id_prefix)
    if start and (embeddings or size or own_encoders):
        raise MoodwireError("--embeddings, --size and --own-encoders cannot change a --from model")
    from_store = bool(data_dir or cluster or not files)
    if from_store and not start:
        raise MoodwireError(
            "a new model needs labelled files alone; to learn a store's corrections, "
            "add --from default"
        )
    reader = dataclasses.replace(reader, other_headings={})
    tweets = read_labelled(reader, files, distant) if files else []
    sources = [Path(name).name for name in files or ()] + ["corrections"] * from_store

    import torch  # noqa: F401  # so that its lack is told before a folder is made

    from moodwire.model import folder

    folder.check_free(output)
    if start:
        from moodwire.cli.tuning import fine_tune

        settings, model = (
            options.load_settings(config=config, data_dir=data_dir),
            folder.load(start),
        )
        advice = fine_tune(model, tweets, settings, from_store, cluster, epochs, seed)
    else:
        model = _train_new(tweets, embeddings or "minilm", size or 200, own_encoders, epochs, seed)
        advice = "use it with --model {}"
    model.data = [*model.data, *sources]
    folder.save(model, output)
    tell(f"Saved the model in {output}; {advice.format(output)}")
    if files:
        finish(reader.ledger)


def _train_new(
    tweets: list[GoldPost], embeddings: str, size: int, own_encoders: bool, epochs: int, seed: int
) -> "Model":
    import torch

    from moodwire.model.serving.scorer import MHLSTMScorer
    from moodwire.model.training import evaluation, fitting, vocabulary
    from moodwire.model.training.examples import Examples

    def judge(model: "Model") -> "Evaluation":
        return evaluation.evaluate(MHLSTMScorer(model), *unzip(validation))

    learning, validation = split_off(tweets)
    labels = unzip(learning)[1]
    if len(labels) < _FEWEST_LABELLED or len(set(labels)) < 2 or not validation:
        raise MoodwireError(
            f"too few to train on: {len(labels)} labelled tweets of {len(set(labels))} classes, "
            f"and {len(validation)} held out; give at least 50, of two classes or three"
        )
    torch.manual_seed(seed)
    examples = Examples.of([t.item for t in learning], [t.label for t in learning])
    tokens, vectors = vocabulary.starting_point(embeddings, examples.texts, size)
    model = fitting.new_model(tokens, vectors, size, own_encoders)
    fitting.forbid_unseen(model, examples)
    plan = fitting.Plan(epochs=epochs, seed=seed)
    fitting.fit(model, examples, plan, lambda model: judge(model).macro_f1.value, track)

    report = judge(model)
    model.scores = report.for_card()
    _show({"after": report}, f"On {len(validation):,} held-out tweets, which also chose the epoch")
    return model


def evaluate(
    files: options.Files,
    model: options.ModelName = None,
    split: Annotated[str | None, Option(help="Score only the rows with this split.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    column: options.Column = None,
    timezone: options.Timezone = None,
    date_order: options.DateOrder = None,
    encoding: options.Encoding = None,
    id_prefix: options.IdPrefix = None,
    config: options.Config = None,
) -> None:
    """Score a model on tweets with a label column, with and without context, beside VADER.

    Example: moodwire evaluate checked.csv --model acme-model
    """
    reader = options.open_reader(column, timezone, date_order, encoding, id_prefix)
    from moodwire.model.serving.vader import VaderScorer
    from moodwire.model.training import evaluation

    name = options.load_settings(config=config, model=model).model
    tweets = read_labelled(reader, files)
    items, gold = unzip([t for t in tweets if split is None or t.split == split.lower()])
    if not items:
        found = ", ".join(sorted({t.split for t in tweets if t.split})) or "none"
        raise MoodwireError(f"no labelled row has the split {split!r}; the splits are: {found}")
    reports = {}
    if name != "vader":
        from moodwire.model import folder
        from moodwire.model.serving.scorer import MHLSTMScorer

        scorer = MHLSTMScorer(folder.read(name))
        for title, shown in ("in context", items), ("alone", evaluation.without_context(items)):
            reports[title] = evaluation.evaluate(scorer, shown, gold, track)
    reports["VADER"] = evaluation.evaluate(VaderScorer(), items, gold, track)
    if as_json:
        print(msgspec.json.encode(reports).decode())
    else:
        _show(reports, f"On {len(items):,} tweets")
    finish(reader.ledger)


def _show(reports: Mapping[str, "Evaluation"], title: str) -> None:
    table = Table("", *reports, title=title, title_justify="left", box=box.SIMPLE_HEAD)
    columns = list(reports.values())
    table.add_row("accuracy (95% interval)", *(str(r.accuracy) for r in columns))
    table.add_row("macro recall", *(str(r.macro_recall) for r in columns))
    table.add_row("macro F1", *(str(r.macro_f1) for r in columns))
    table.add_row("calibration error", *(f"{r.calibration_error:.3f}" for r in columns))
    table.add_row("  classes balanced", *(f"{r.balanced_calibration_error:.3f}" for r in columns))
    labels = columns[0].labels
    table.add_section()
    table.add_row("answered as", *[" ".join(f"{label[:3]:>5}" for label in labels)] * len(columns))
    for n, label in enumerate(labels):
        counts = (" ".join(f"{count:5}" for count in r.confusion[n]) for r in columns)
        table.add_row(f"  truly {label}", *counts)
    Console(highlight=False, width=100).print(table)


def distil(
    data: Annotated[Path, Argument(help="The public sets that docs/model.md lists.")],
    output: NewFolder = Path("my-model"),
    work: Annotated[Path, Option(help="Keeps the teacher and what it said.")] = Path("work"),
    size: Annotated[int, Option(min=4, max=384, help="A new student's LSTM size.")] = 128,
    start: Annotated[
        str | None, Option("--from", help="Go on from this model: default, or a folder.")
    ] = None,
    config: options.Config = None,
) -> None:
    """Rebuild the default model. It takes hours on a CPU, and goes on where it was stopped.

    Example: moodwire distil data --output rebuilt
    """
    from moodwire.model import folder
    from moodwire.model.training.distil import recipe

    folder.check_free(output)
    student = folder.load(start) if start else size
    model = recipe.distil(
        data, work, student, lambda items: ContextBuilder(len(items)).attach(items), track
    )
    folder.save(model, output)
    tell(f"Saved the model; use it with --model {output}")
