"""The commands that run once over files: label and shifts."""

import dataclasses
import functools
import sys
from collections.abc import Iterator, Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, get_args

import msgspec
from msgspec import structs
from rich.console import Console
from rich.table import Table
from rich.text import Text
from typer import Option

from moodwire import wiring
from moodwire.cli import options
from moodwire.cli.console import counting, finish, plain, tell
from moodwire.connectors.files.order import Sorter
from moodwire.connectors.files.sources import files_in, given_source
from moodwire.connectors.files.writers import (
    OutputLayout,
    format_of,
    open_destination,
    write_output,
)
from moodwire.connectors.notices.wording import headline
from moodwire.ledger import Ledger
from moodwire.periods import HOUR_S
from moodwire.records import Notice, Parent, Post, Result, Sensitivity, Shift
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.brands.near_misses import Hints
from moodwire.streams.pipeline.labelling import Labelled
from moodwire.streams.pipeline.windows import ContextBuilder, batches_of

if TYPE_CHECKING:
    from moodwire.settings import Settings


@options.reads_files
def label(
    open_reader: options.OpenReader,
    files: options.Files,
    brand: options.BrandList = None,
    model: options.ModelName = None,
    no_context: Annotated[bool, Option("--no-context", help="Label each tweet alone.")] = False,
    output: options.Output = None,
    form: options.OutputFormat = None,
    by_mention: options.ByMention = False,
    config: options.Config = None,
) -> None:
    """Label files of tweets, in time order.

    Example: moodwire label tweets.csv --output labelled.csv
    """
    reader = open_reader()
    settings = options.load_settings(brand, config=config, model=model)
    brands = options.brands_of(settings)
    layout, files = OutputLayout(list(brands.queries), by_mention), files_in(files, reader)
    if format_of(output, form) != "jsonl":
        reader = dataclasses.replace(reader, other_headings=layout.other_headings)

    def batches() -> Iterator[list[Result]]:
        wiring.preload_for(files)
        if (sorter := options.read_in_order(reader, files)).count:
            found = _labelled(
                sorter, brands, settings, reader.ledger, not no_context, layout.others
            )
            yield from (results for _, results in found)

    write_output(output, form, [Path(name) for name in files], layout, batches())
    finish(reader.ledger)


def _labelled(
    sorter: Sorter,
    brands: Brands,
    settings: "Settings",
    ledger: Ledger,
    context: bool = True,
    others: dict[str, dict[str, str]] | None = None,
) -> Iterator[Labelled]:
    """Label the sorted rows, with progress. `others` gets each row's other columns, by its id."""
    name_of = functools.cache(given_source)

    def tweets() -> Iterator[Post | Parent]:
        for row in sorter.tweets():
            if row.others and others is not None and isinstance(row.event, Post):
                others[row.event.id] = row.others
            row.event.source = row.event.source or name_of(row.file)
            yield row.event

    labelling = wiring.labelling_of(settings)
    builder = ContextBuilder(settings.window_keys, brands.named_in_context) if context else None
    hints = Hints(lambda: brands, tell)
    with counting("Labelling", count := sorter.count) as advance:
        batches = batches_of(tweets(), settings.batch_size, builder)
        for items, results in labelling.each(batches, brands, count):
            yield items, results
            ledger.count(results)
            hints.count(results)
            advance(len(results))
    hints.tell()


@options.reads_files
def shifts(
    open_reader: options.OpenReader,
    files: options.Files,
    brand: options.BrandList = None,
    sensitivity: Annotated[
        Literal["low", "normal", "high", "all"] | None, Option(help="all replays at each.")
    ] = None,
    model: options.ModelName = None,
    config: options.Config = None,
) -> None:
    """Replay files, and print the shifts that would have fired: a table, or JSON Lines to a pipe.

    Example: moodwire shifts march.csv --brand Acme --sensitivity all
    """
    reader = open_reader()
    each = sensitivity == "all"
    settings = options.load_settings(
        brand, config=config, model=model, sensitivity=None if each else sensitivity
    )
    levels: tuple[Sensitivity, ...] = get_args(Sensitivity) if each else (settings.sensitivity,)
    brands = options.brands_of(settings)
    batches = _labelled(options.read_in_order(reader, files), brands, settings, reader.ledger)
    found, uncovered = wiring.find_shifts(batches, brands, levels, settings.spreading == "all")
    if found and sys.stdout and sys.stdout.isatty():
        _print_shifts(found)
    else:
        with open_destination(None) as stream:
            stream.write(msgspec.json.Encoder().encode_lines(found))
    if uncovered:
        names = ", ".join(sorted(uncovered))
        tell(f"Too few dated tweets in the last weeks for a baseline: {names}")
    counts = (f"{sum(s.sensitivity == level for s in found)} at {level}" for level in levels)
    tell(f"Shifts: {', '.join(counts)} sensitivity")
    if quiet := sum(not shift.pages for shift in found):
        tell(
            f"{quiet} of them would page nobody: one wording, which is harmless or was told before"
        )
    finish(reader.ledger)


def _print_shifts(shifts: Sequence[Shift]) -> None:
    table = Table("Since (UTC)", "Found after", "Lasted", "What", "Why", box=None, pad_edge=False)
    several = len({shift.sensitivity for shift in shifts}) > 1
    for shift in shifts:
        what = headline(Notice("", "detected", structs.replace(shift, ended_at=None, ending=None)))
        notes = [shift.sensitivity] * several + ["no page"] * (not shift.pages)
        words = [driver.term for driver in shift.drivers.words[:4]]
        words = [theme.name for theme in shift.themes] or words
        words += [f"#{driver.term}" for driver in shift.drivers.hashtags[:2]]
        copied = [e.text[:80] for e in shift.examples if e.id == shift.most_copied_id]
        table.add_row(
            f"{shift.started_at:%Y-%m-%d %H:%M}",
            _duration(shift.detected_at - shift.started_at),
            _duration(shift.ended_at - shift.started_at) if shift.ended_at else "open",
            Text(plain(what + (f" ({', '.join(notes)})" if notes else ""))),
            Text(plain(", ".join(copied if shift.kind == "spreading" and copied else words))),
        )
    Console(highlight=False).print(table)


def _duration(span: timedelta) -> str:
    seconds = span.total_seconds()
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / HOUR_S:.1f} h"
