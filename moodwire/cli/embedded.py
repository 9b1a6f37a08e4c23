"""The commands that need no server: label, watch, demo and export."""

import functools
import signal
import tempfile
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.console import Console
from rich.text import Text
from typer import Option

from moodwire import metrics
from moodwire.cli import options
from moodwire.cli.console import counting, finish, plain, tell
from moodwire.connectors.demo import play
from moodwire.connectors.output import open_output
from moodwire.connectors.sqlite import SqliteStore
from moodwire.ledger import Ledger
from moodwire.model.labeler import Labeler
from moodwire.ports import Source
from moodwire.records import THREADS, Result
from moodwire.streams.embedded import Monitor, batches_of
from moodwire.streams.inbox import micro_batches
from moodwire.streams.windows import Threader

if TYPE_CHECKING:
    from moodwire.settings import Settings

_COLOURS = {"negative": "dark_orange", "neutral": "default", "positive": "dodger_blue1"}


def label(
    files: options.Files,
    model: options.ModelName = None,
    no_context: Annotated[bool, Option("--no-context", help="Label each tweet alone.")] = False,
    output: options.Output = None,
    form: options.OutputFormat = None,
    timezone: options.Timezone = None,
    date_order: options.DateOrder = None,
    encoding: options.Encoding = None,
) -> None:
    """Label files of tweets, in time order.

    Example: moodwire label tweets.csv --output labelled.csv
    """
    settings = options.load_settings(model=model)
    reader = options.new_reader(timezone, date_order, encoding)
    with open_output(output, form, [Path(name) for name in files]) as write:
        sorter = options.read_in_order(reader, files)
        if not sorter.count:
            finish(reader.ledger)
            return
        labeler, threader = Labeler.load(settings.model), Threader(settings.window_keys)
        with counting("Labelling", sorter.count) as advance:
            for batch in batches_of((row.tweet for row in sorter.drain()), settings.batch_size):
                if not no_context:
                    threader.attach(batch)
                results = labeler(batch)
                write(results)
                reader.ledger.count(results)
                advance(len(batch))
    finish(reader.ledger)


def watch(
    source: options.SourceName,
    data_dir: options.DataDir = None,
    port: options.Port = None,
    once: Annotated[bool, Option("--once", help="Exit at the file's end.")] = False,
    model: options.ModelName = None,
    timezone: options.Timezone = None,
    date_order: options.DateOrder = None,
    encoding: options.Encoding = None,
) -> None:
    """Label and store tweets as they come, and serve metrics. A file is followed as it grows.

    Example: moodwire watch collected.jsonl --data-dir acme
    """
    settings = options.load_settings(data_dir=data_dir, port=port, model=model)
    reader = options.new_reader(timezone, date_order, encoding)
    tweets = options.open_source(source, reader, follow=not once)
    with counting("Stored") as advance:
        _monitor(tweets, settings, reader.ledger, lambda results: advance(len(results)))
    finish(reader.ledger)


def demo(
    seconds: Annotated[float | None, Option(min=0, help="Stop after this long.")] = None,
    port: Annotated[int, Option(help="For /metrics; 0 takes a free one.")] = 0,
    model: options.ModelName = None,
) -> None:
    """Watch a generated stream about invented brands. Nothing is kept."""
    screen, ledger = Console(highlight=False), Ledger(tell)

    def show(results: Sequence[Result]) -> None:
        for result in results:
            screen.print(_feed_line(result), soft_wrap=True)

    tell("These tweets are generated, and their brands are invented. Ctrl-C stops.")
    with tempfile.TemporaryDirectory() as folder:
        settings = options.load_settings(data_dir=folder, port=port, model=model)
        _monitor(functools.partial(play, seconds=seconds), settings, ledger, show)
    finish(ledger)


def export(
    data_dir: options.DataDir = None,
    output: options.Output = None,
    form: options.OutputFormat = None,
) -> None:
    """Write the results that watch stored, in time order.

    Example: moodwire export --data-dir acme --output acme.csv
    """
    settings = options.load_settings(data_dir=data_dir)
    with (
        closing(SqliteStore(settings.data_dir, write=False)) as store,
        open_output(output, form, [store.path]) as write,
        counting("Exporting", store.count()) as advance,
    ):
        for results in store.in_time_order():
            write(results)
            advance(len(results))


def _monitor(
    source: Source, settings: "Settings", ledger: Ledger, show: Callable[[Sequence[Result]], None]
) -> None:
    """Run until the source ends, Ctrl-C or SIGTERM. A batch is stored whole or not at all."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with closing(SqliteStore(settings.data_dir, write=True)) as store, suppress(KeyboardInterrupt):
        address = metrics.serve(settings.host, settings.port)
        monitor = Monitor(store, Labeler.load(settings.model), ledger, settings.window_keys)
        tell(f"Storing results in {store.path}; metrics are at {address}")
        for batch in micro_batches(source, settings.batch_size, settings.batch_wait_ms / 1000):
            results = monitor.process(batch)
            ledger.count(results)
            show(results)


def _feed_line(result: Result) -> Text:
    confidence = getattr(result.scores, result.label) if result.label else 0
    context = sum(len(getattr(result.context, thread)) for thread in THREADS)
    return Text.assemble(
        (f"{result.label:<8} {confidence:4.0%}", _COLOURS.get(result.label or "", "")),
        (f"  {result.model}, {context:2} in context  ", "dim"),
        plain(result.text),
    )
