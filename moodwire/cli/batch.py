"""The commands that run once over files: label and shifts."""

import dataclasses
import functools
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, get_args

import msgspec
from typer import Option

from moodwire.cli import options
from moodwire.cli.console import counting, finish, tell
from moodwire.cli.sources import read_in_order, reads_files
from moodwire.connectors.files.order import Sorter
from moodwire.connectors.files.reader import Reader
from moodwire.connectors.files.sources import files_in, given_source
from moodwire.connectors.files.writers import OutputLayout, format_of, open_destination, open_output
from moodwire.connectors.stores.sqlite.queries import SqliteQueries
from moodwire.connectors.stores.sqlite.store import SqliteStore
from moodwire.errors import MoodwireError
from moodwire.ledger import Ledger
from moodwire.records import Parent, Post, Sensitivity
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.brands.near_misses import Hints
from moodwire.streams.pipeline.labelling import Labelled
from moodwire.streams.pipeline.windows import ContextBuilder, batches_of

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
    by_mention: options.ByMention = False,
) -> None:
    """Label files of tweets, in time order.

    Example: moodwire label tweets.csv --output labelled.csv
    """
    settings = options.load_settings(brand, model=model)
    brands = options.brands_of(settings)
    layout, files = layout_of(list(brands.queries), by_mention), files_in(files, reader)
    if format_of(output, form) != "jsonl":
        reader = dataclasses.replace(reader, other_headings=layout.other_headings)
    with open_output(output, form, [Path(name) for name in files], layout) as write:
        options.prepare_for(files)
        sorter = read_in_order(reader, files)
        if sorter.count:
            batches = _labelled(
                sorter, brands, settings, reader.ledger, not no_context, layout.others
            )
            for _, results in batches:
                write(results)
    finish(reader.ledger)


def layout_of(brands: list[str], by_mention: bool) -> OutputLayout:
    if by_mention and not brands:
        raise MoodwireError("--mentions needs a brand, and there is none; give one with --brand")
    return OutputLayout(brands, by_mention)


def _labelled(
    sorter: Sorter,
    brands: Brands,
    settings: "Settings",
    ledger: Ledger,
    context: bool = True,
    others: dict[str, dict[str, str]] | None = None,
) -> Iterator[Labelled]:
    """`others` gets the other columns of each row, by its id."""

    name_of = functools.cache(given_source)

    def tweets() -> Iterator[Post | Parent]:
        for row in sorter.tweets():
            if row.others and others is not None and isinstance(row.event, Post):
                others[row.event.id] = row.others
            row.event.source = row.event.source or name_of(row.file)
            yield row.event

    labelling = options.load_labelling(settings)
    builder = ContextBuilder(settings.window_keys, brands.named_in_context) if context else None
    hints = Hints(lambda: brands, tell)
    with counting("Labelling", sorter.count) as advance:
        batches = batches_of(tweets(), settings.batch_size, builder)
        for items, results in labelling.each(batches, brands):
            yield items, results
            ledger.count(results)
            hints.count(results)
            advance(len(results))
    hints.tell()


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
    """Replay files, and print the shifts that would have fired: a table, or JSON Lines to a pipe.

    Example: moodwire shifts march.csv --brand Acme --sensitivity all
    """
    from moodwire.cli.alerting import print_shifts
    from moodwire.streams.alerting.policy import Policy
    from moodwire.streams.alerting.replay import replay

    each = sensitivity == "all"
    settings = options.load_settings(brand, model=model, sensitivity=None if each else sensitivity)
    levels: tuple[Sensitivity, ...] = get_args(Sensitivity) if each else (settings.sensitivity,)
    brands = options.brands_of(settings)
    policies = [Policy(level, settings.spreading == "all") for level in levels]
    batches = _labelled(read_in_order(reader, files), brands, settings, reader.ledger)
    with tempfile.TemporaryDirectory() as folder, SqliteStore(Path(folder)) as store:
        found, uncovered = replay(batches, brands, policies, store, SqliteQueries(Path(folder)))
    if found and sys.stdout and sys.stdout.isatty():
        print_shifts(found)
    else:
        with open_destination(None) as stream:
            stream.write(msgspec.json.Encoder().encode_lines(found))
    if uncovered:
        tell(
            f"Too few dated tweets in the last weeks for a baseline: {', '.join(sorted(uncovered))}"
        )
    counts = (f"{sum(s.sensitivity == level for s in found)} at {level}" for level in levels)
    tell(f"Shifts: {', '.join(counts)} sensitivity")
    if quiet := sum(not shift.pages for shift in found):
        tell(
            f"{quiet} of them would page nobody: one wording, which is harmless or was told before"
        )
    finish(reader.ledger)
