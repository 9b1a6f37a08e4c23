"""The commands watch and demo, and sample, which writes posts to try them on."""

import functools
import signal
import sys
import tempfile
import time
import webbrowser
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.console import Console
from rich.text import Text
from typer import Exit, Option

from moodwire import metrics
from moodwire.cli import options
from moodwire.cli.brands import apply_settings
from moodwire.cli.console import counting, finish, plain, tell
from moodwire.cli.reporting import start_reports
from moodwire.cli.sources import check_sources, open_sources, reads_files
from moodwire.cli.stores import Stores
from moodwire.connectors.files.reader import Reader
from moodwire.connectors.files.writers import open_destination
from moodwire.connectors.services import demo as generated
from moodwire.connectors.stores.sqlite import upkeep
from moodwire.connectors.stores.sqlite.catalogue import SqliteCatalogue
from moodwire.connectors.stores.sqlite.queries import SqliteQueries
from moodwire.connectors.stores.sqlite.store import SqliteStore
from moodwire.ledger import Ledger
from moodwire.ports import Source
from moodwire.records import Result
from moodwire.streams.brands.mentions import CurrentBrands
from moodwire.streams.brands.near_misses import Hints
from moodwire.streams.embedded.ingest import BOOKMARKS
from moodwire.streams.health import Health

if TYPE_CHECKING:
    from moodwire.settings import Settings


_COLOURS = {"negative": "dark_orange", "neutral": "default", "positive": "dodger_blue1"}


@reads_files
def watch(
    reader: Reader,
    sources: options.SourceNames,
    brand: options.BrandList = None,
    sensitivity: options.SensitivityName = None,
    data_dir: options.DataDir = None,
    port: options.Port = None,
    once: Annotated[bool, Option("--once", help="Exit at the files' end.")] = False,
    model: options.ModelName = None,
) -> None:
    """Label and store tweets as they come, alert on shifts, and serve the page.

    Example: moodwire watch bluesky --brand Acme --brand 'Zenith=zenith AND NOT watches'
    """
    flags = {"sensitivity": sensitivity, "data_dir": data_dir, "port": port, "model": model}
    settings = options.load_settings(brand, **flags)
    check_sources(sources)  # before a folder is made for it
    options.prepare_for(sources)
    with SqliteStore(settings.data_dir) as store:
        current = apply_settings(SqliteCatalogue(settings.data_dir), settings)
        bookmarks = functools.partial(store.state, BOOKMARKS)
        tweets = open_sources(
            sources, reader, settings, bookmarks, lambda: current.brands, follow=not once
        )
        health = Health(settings.stuck_after_s)
        if not once:
            start_reports(settings, cluster=False)
            health.exit_when_stuck()
        _show_usage(settings)
        hints = Hints(lambda: current.brands, tell)
        with counting("Stored") as advance:

            def show(results: Sequence[Result]) -> None:
                advance(len(results))
                hints.count(results)
                hints.tell()

            ended = _run(tweets, store, current, settings, reader.ledger, health, show)
    if once and not ended:
        tell(f"Stopped after {reader.ledger.summary()}; the same command goes on from there.")
        raise Exit(128 + signal.SIGINT)
    finish(reader.ledger)


def demo(
    seconds: Annotated[float | None, Option(min=0, help="Stop after this long.")] = None,
    port: Annotated[int, Option(help="For the page; 0 takes a free one.")] = 0,
    model: options.ModelName = None,
) -> None:
    """Watch a generated stream about invented brands, with an incident in it. Nothing is kept.

    Example: moodwire demo --seconds 60
    """
    screen, ledger, started_s = Console(highlight=False), Ledger(tell), time.time()

    def show(results: Sequence[Result]) -> None:
        for result in results:
            if result.time_s > started_s - 5:
                screen.print(_feed_line(result), soft_wrap=True)

    ledger.report("Demo: these tweets are generated, and their brands are invented.")
    with tempfile.TemporaryDirectory() as folder:
        settings = options.load_settings(
            list(generated.BRANDS), data_dir=folder, port=port, model=model
        )
        with SqliteStore(settings.data_dir) as store:
            current = apply_settings(SqliteCatalogue(settings.data_dir), settings)
            source = functools.partial(generated.play, seconds=seconds)
            in_browser = sys.stdout.isatty() and seconds is None
            health = Health(settings.stuck_after_s)
            _run(source, store, current, settings, ledger, health, show, in_browser)
    finish(ledger)


def _show_usage(settings: "Settings") -> None:
    folder = settings.data_dir
    metrics.disk.labels("store").set_function(lambda: upkeep.store_bytes(folder))
    metrics.disk.labels("free").set_function(lambda: upkeep.free_bytes(folder))
    tell(" ".join(upkeep.described(folder, settings.retention_days, time.time())))


def _run(
    source: Source,
    store: SqliteStore,
    current: CurrentBrands,
    settings: "Settings",
    ledger: Ledger,
    health: Health,
    show: Callable[[Sequence[Result]], None],
    in_browser: bool = False,
) -> bool:
    """True if the source ended, and False after Ctrl-C, SIGTERM or SIGHUP."""
    from moodwire.cli.alerting import policy_of
    from moodwire.cli.page import serve_page
    from moodwire.streams.alerting.alerts import Alerts
    from moodwire.streams.embedded.runner import Runner

    health.waits("start", True)
    try:
        policy = policy_of(settings, lambda *asked: labelling.labeler.rescore(*asked))
        alerts = Alerts(store, SqliteQueries(settings.data_dir), policy)
        stores = Stores(settings, False, ExitStack())  # never closed, as the page is never stopped
        address = serve_page(
            settings, stores, lambda: ledger.activities, lambda: alerts.coverages.now, health
        )
        if in_browser:
            _open_in_browser(address)
        labelling = options.load_labelling(settings, service=True)
        runner = Runner(store, current, labelling, alerts, settings, ledger, health, show)
    except KeyboardInterrupt:
        return False
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: runner.stop())
    return runner.run(source)


def _open_in_browser(address: str) -> None:
    with suppress(webbrowser.Error):
        browser = webbrowser.get()
        if type(browser) is not webbrowser.GenericBrowser:  # those take the terminal
            browser.open(address)


def _feed_line(result: Result) -> Text:
    confidence = getattr(result.scores, result.label) if result.label else 0
    context = len(result.context.ids)
    return Text.assemble(
        (f"{result.label:<8} {confidence:4.0%}", _COLOURS.get(result.label or "", "")),
        (f"  {result.model}, {context:2} in context  ", "dim"),
        plain(result.text),
    )


def sample(
    output: Annotated[Path | None, Option("--output", "-o", help="A .csv file to write.")] = None,
) -> None:
    """Write two weeks of generated tweets about invented brands, to try the other commands on.

    Example: moodwire sample --output sample.csv
    """
    from moodwire.connectors.services.demo import BRANDS
    from moodwire.connectors.services.demo.sample import DAYS, as_csv, generate

    tweets = list(generate(time.time()))
    with open_destination(output) as stream:
        stream.write(as_csv(tweets))
    tell(f"{len(tweets):,} invented tweets over {DAYS} days, about {', '.join(BRANDS)}")
