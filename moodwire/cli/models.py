"""The commands that make and judge models: train, evaluate and distil.

Each imports the model's code when it runs, since that is slow to load and may need an extra.
"""

import dataclasses
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
from rich import box
from rich.console import Console
from rich.table import Table
from typer import Argument, Option

from moodwire import wiring
from moodwire.cli import options
from moodwire.cli.console import finish, tell, track
from moodwire.connectors.files.reader import Reader
from moodwire.errors import MoodwireError
from moodwire.model.training.gold import GoldPost, gold_posts, unzip
from moodwire.records import FEWEST_MEASURED, LABELS, Change, Snapshot
from moodwire.streams.backfill.revisions import in_context
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.pipeline.windows import ContextBuilder
from moodwire.text.languages import ENGLISH, MULTILINGUAL

if TYPE_CHECKING:
    from moodwire.model.training.evaluation import Comparison, Evaluation
    from moodwire.model.training.material import Material, Materials
    from moodwire.settings import Settings

NewFolder = Annotated[Path, Option("--output", "-o", help="A new folder for the model.")]
_SIGNIFICANT = 0.05
_NO_ADVICE = "whether it is better is not known"


@options.reads_files
def train(
    open_reader: options.OpenReader,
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
    config: options.Config = None,
) -> None:
    """Fine-tune a model on the page's corrections or on labelled files, or train a new one.

    Example: moodwire train --from default --output acme-model
    """
    reader = open_reader()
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

    from moodwire.model import folder
    from moodwire.model.training import train as recipes

    folder.check_free(output)
    if start:
        settings = options.load_settings(config=config, data_dir=data_dir)
        materials = _gather(start, tweets, settings, from_store, cluster)
        taught, advice = [material for material in materials.parts if material.rated], []
        for material in taught:
            _tell_of(material)
            model = materials.model_of(material)
            outcome, comparison = recipes.fine_tune(model, material, epochs, seed, track)
            errors, mended = f"{outcome.errors:,}", f"{outcome.mended:,}"
            print(f"Of {errors} errors that it was shown, it now gets {mended} right.")
            lead = f"in {'/'.join(material.languages)}, " * (len(taught) > 1)
            advice.append(lead + _advise(comparison, material, bool(tweets)))
            model.data = [*model.data, *sources]
        # A multilingual part that is still the shipped one needs no copy.
        is_shipped = folder.multilingual_of(start) == folder.multilingual_of("default")
        if materials.multilingual.rated or not is_shipped:
            folder.save(materials.model_of(materials.multilingual), output / folder.INNER)
        model = materials.model_of(materials.english)
    else:
        model, report = recipes.train_new(
            tweets, embeddings or "minilm", size or 200, own_encoders, epochs, seed, track
        )
        _show({"after": report}, f"On {report.count:,} held-out tweets, which also chose the epoch")
        advice, model.data = ["use it with --model {}"], sources
    folder.save(model, output)
    tell(f"Saved the model in {output}; {'; '.join(its.format(output) for its in advice)}")
    if files:
        finish(reader.ledger)


def read_labelled(reader: Reader, files: list[str], distant: bool = False) -> list[GoldPost]:
    rows = list(options.read_in_order(reader, files).tweets())
    tweets = gold_posts(rows, reader.ledger, distant, tell)
    ContextBuilder(len(rows)).attach([tweet.item for tweet in tweets])
    return tweets


def _gather(
    model: str, tweets: list[GoldPost], settings: "Settings", from_store: bool, cluster: bool
) -> "Materials":
    """Collect what the model is to learn, from the store and the files."""
    from moodwire.model.training.material import Materials

    with wiring.open_stores(settings, cluster) if from_store else nullcontext() as stores:
        now = settings.applied_to(stores.catalogue.read() if stores else Snapshot())
        unknown = {b for tweet in tweets for b in tweet.by_brand} - now.present("brand").keys()
        now = now.after([Change("brand", name, "") for name in unknown], now.version)
        materials = Materials(model, Brands.of(now).places)
        if stores:
            materials.add_store(stores.queries, in_context)
    materials.add_files(tweets)
    if withheld := sum(material.deduplicate() for material in materials.parts):
        tell(f"Not learning {withheld:,} tweets, since they also serve to measure.")
    if foreign := materials.foreign:
        tell(f"Not learning {foreign:,} tweets, since the model does not read their language.")
    if not any(material.rated for material in materials.parts):
        raise MoodwireError("there is nothing to learn; correct some labels on the page first")
    return materials


def _tell_of(material: "Material") -> None:
    for missing in set(LABELS).difference(material.labels):
        tell(f"No tweet is labelled {missing}, so the model keeps its view of which are.")
    rated = f"{len(material.rated):,} tweets"
    rated += f" in {'/'.join(material.languages)}" * (ENGLISH not in material.languages)
    tell(f"Learning from {rated}, beside {len(material.others):,} others.")


def _advise(comparison: "Comparison | None", material: "Material", from_files: bool) -> str:
    """Print no more than a random sample shows, and return advice with {0} for the new folder."""
    if not comparison:
        reason = (
            "these are mostly the model's errors, so they say nothing of other tweets"
            if material.are_errors and not material.measured
            else f"it takes a random sample of {FEWEST_MEASURED} or more that is not learnt from, "
            f"and there are {len(material.measured)}"
        )
        print(
            f"There is no before and after to show: {reason}. To measure, answer checks on the "
            "page and train with --data-dir, or give randomly chosen rows the split validation."
        )
        return _NO_ADVICE
    print(f"On {comparison.after.count:,} labels that it did not learn from, with 95% intervals:")
    for name, report in ("before", comparison.before), ("after", comparison.after):
        print(f"  {name:<6}  accuracy {report.accuracy}  macro F1 {report.macro_f1}")
    print(
        f"{comparison.gained:,} became right and {comparison.lost:,} became wrong "
        f"(p = {comparison.p_value:.3f})."
    )
    if from_files:
        print("This holds for your other tweets only if these were chosen at random.")
    if comparison.p_value >= _SIGNIFICANT:
        print("That is too little to tell from chance. A larger sample would tell more.")
        return _NO_ADVICE
    if comparison.gained < comparison.lost:
        return "it is worse, so keep the present one"
    return "it is better, so use it with --model {0}, and run `moodwire relabel --model {0}`"


@options.reads_files
def evaluate(
    open_reader: options.OpenReader,
    files: options.Files,
    model: options.ModelName = None,
    split: Annotated[str | None, Option(help="Score only the rows with this split.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    config: options.Config = None,
) -> None:
    """Score a model on tweets with a label column, with and without context, beside VADER.

    Example: moodwire evaluate checked.csv --model acme-model
    """
    reader = open_reader()
    from moodwire.model.serving.vader import VaderScorer
    from moodwire.model.training import evaluation

    name = options.load_settings(config=config, model=model).model
    tweets = read_labelled(reader, files)
    items, gold = unzip([t for t in tweets if split is None or t.split == split.lower()])
    if not items:
        found = ", ".join(sorted({t.split for t in tweets if t.split})) or "none"
        raise MoodwireError(f"no labelled row has the split {split!r}; the splits are: {found}")
    reports = {}
    if name != VaderScorer.name:
        reports = evaluation.evaluate_model(name, items, gold, track)
    reports[VaderScorer.title] = evaluation.evaluate(VaderScorer(), items, gold, track)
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
    data: Annotated[Path, Argument(help="The public sets that docs/contributing.md lists.")],
    output: NewFolder = Path("my-model"),
    work: Annotated[Path, Option(help="Keeps the teacher and what it said.")] = Path("work"),
    size: Annotated[int, Option(min=4, max=384, help="A new student's LSTM size.")] = 80,
    start: Annotated[
        str | None, Option("--from", help="Go on from this model: default, or a folder.")
    ] = None,
    multilingual: Annotated[
        bool, Option("--multilingual", help="Make the model for de, es, fr and pt.")
    ] = False,
    config: options.Config = None,
) -> None:
    """Rebuild a shipped model. It takes hours on a CPU, and goes on where it was stopped.

    Example: moodwire distil data --output rebuilt
    """
    from moodwire.model import folder
    from moodwire.model.training.distil import recipe, subjects, syllabus

    folder.check_free(output)
    student = folder.load(start) if start else size
    chosen = (syllabus.Multilingual if multilingual else syllabus.English)(data)
    folder.save(recipe.distil(chosen, work, student, track), output)
    for code in MULTILINGUAL if multilingual else [ENGLISH]:
        subjects.subject_table(chosen.corpus, work, code).save(output / f"subjects-{code}.npz")
    if multilingual:
        tell(f"Saved the model; move {output} into an English one's folder, as {folder.INNER}")
    else:
        tell(f"Saved the model; use it with --model {output}")
