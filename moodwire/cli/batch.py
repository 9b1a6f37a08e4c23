"""The commands that run once over files or a store: label, shifts and export."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, get_args

import msgspec
from typer import Option

from moodwire.cli import options
from moodwire.cli.console import counting, finish, tell
from moodwire.cli.sources import read_in_order, reads_files
from moodwire.connectors.destination import open_destination
from moodwire.connectors.files.order import Sorter
from moodwire.connectors.files.reader import Reader
from moodwire.connectors.output import open_output
from moodwire.connectors.sqlite.store import SqliteStore
from moodwire.connectors.sqlite.views import SqliteViews
from moodwire.ledger import Ledger
from moodwire.ports import Selection
from moodwire.records import ALL, Sensitivity
from moodwire.streams.embedded import batches_of
from moodwire.streams.labelling import Labelled, Labelling
from moodwire.streams.shifts.alerts import Alerts
from moodwire.streams.shifts.votes import voices
from moodwire.streams.windows import Threader

if TYPE_CHECKING:
    from moodwire.settings import Settings


@reads_files
def label(
    reader: Reader,
    files: options.Files,
    brand: options.BrandList = None,
    model: options.ModelName = None,
    no_context: Annotated[bool, Option("--no-context", help="Label each tweet alone.")] = False,
    output: options.Output = None,
    form: options.OutputFormat = None,
) -> None:
    """Label files of tweets, in time order.

    Example: moodwire label tweets.csv --output labelled.csv
    """
    settings = options.load_settings(brand, model=model)
    with open_output(output, form, [Path(name) for name in files]) as write:
        sorter = read_in_order(reader, files)
        if not sorter.count:
            return finish(reader.ledger)
        labelling = options.load_labelling(settings)
        for _, results in _labelled(sorter, labelling, settings, reader.ledger, not no_context):
            write(results)
    return finish(reader.ledger)


def _labelled(
    sorter: Sorter, labelling: Labelling, settings: "Settings", ledger: Ledger, context: bool = True
) -> Iterator[Labelled]:
    threader = Threader(settings.window_keys) if context else None
    with counting("Labelling", sorter.count) as advance:
        batches = batches_of((row.tweet for row in sorter.tweets()), settings.batch_size, threader)
        for items, results in labelling.each(batches):
            yield items, results
            ledger.count(results)
            advance(len(results))


@reads_files
def shifts(
    reader: Reader,
    files: options.Files,
    brand: options.BrandList = None,
    sensitivity: Annotated[
        Literal["low", "normal", "high", "all"] | None, Option(help="all replays at each.")
    ] = None,
    model: options.ModelName = None,
) -> None:
    """Replay files, and print the shifts that would have fired, one JSON line each.

    Example: moodwire shifts march.csv --brand Acme --sensitivity all
    """
    each = sensitivity == "all"
    settings = options.load_settings(brand, model=model, sensitivity=None if each else sensitivity)
    levels: tuple[Sensitivity, ...] = get_args(Sensitivity) if each else (settings.sensitivity,)
    sorter = read_in_order(reader, files)
    labelling = options.load_labelling(settings)
    with tempfile.TemporaryDirectory() as folder, SqliteStore(Path(folder)) as store:
        detectors = [Alerts(store, None, level) for level in levels]
        uncovered = set(labelling.brands.watched)
        for items, results in _labelled(sorter, labelling, settings, reader.ledger):
            store.write(items, results)
            heard = list(voices(results, [float("inf")] * len(results), labelling.brands))
            for alerts in detectors:
                alerts.hear(heard)
                alerts.advance(hold_s=float("inf"))  # only what no longer fits the wait
                uncovered -= _covered(alerts)
        for alerts in detectors:
            alerts.advance(hold_s=0)
            alerts.deliver()
            uncovered -= _covered(alerts)
        everything = Selection()
        found = SqliteViews(Path(folder)).shifts(everything.start, everything.end, most=-1)
    with open_destination(None) as stream:
        stream.write(msgspec.json.Encoder().encode_lines(found[::-1]))
    if uncovered:
        tell(f"Too few hours of dated tweets for a baseline: {', '.join(sorted(uncovered))}")
    counts = (f"{sum(s.sensitivity == level for s in found)} at {level}" for level in levels)
    tell(f"Shifts: {', '.join(counts)} sensitivity")
    finish(reader.ledger)


def _covered(alerts: Alerts) -> set[str]:
    """The brands that have a baseline now, of those that changed since the last call."""
    return {name for name, state in alerts.take_changes().items() if state.detector.rate}


def export(
    data_dir: options.DataDir = None,
    brand: Annotated[str, Option(help="Only this brand's tweets.")] = ALL,
    corrected: Annotated[
        bool, Option("--corrected", help="Only labels set on the page; train reads the result.")
    ] = False,
    output: options.Output = None,
    form: options.OutputFormat = None,
) -> None:
    """Write the results that watch stored, in time order.

    Example: moodwire export --data-dir acme --output acme.csv
    """
    views, count = SqliteViews(options.load_settings(data_dir=data_dir).data_dir), 0
    stored = list(views.path.parent.glob(f"{views.path.name}*"))  # with its log
    with open_output(output, form, stored) as write, counting("Exporting") as advance:
        for results in views.in_time_order(
            Selection(brand=views.brand_named(brand), corrected=corrected)
        ):
            write(results)
            advance(len(results))
            count += len(results)
    tell(f"{count:,} exported")
