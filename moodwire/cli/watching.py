"""The commands watch and demo, and sample, which writes posts to try them on."""

import functools
import signal
import sys
import tempfile
import time
import webbrowser
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Annotated

from rich.console import Console
from rich.text import Text
from typer import Exit, Option

from moodwire import wiring
from moodwire.cli import options
from moodwire.cli.brands import apply_settings
from moodwire.cli.console import counting, finish, log_notice, plain, reading, tell, tell_address
from moodwire.connectors.files.writers import format_of, open_destination
from moodwire.connectors.services import demo as generated
from moodwire.connectors.services.demo import sample as samples
from moodwire.connectors.stores.sqlite import upkeep
from moodwire.connectors.stores.sqlite.catalogue import SqliteCatalogue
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


@options.reads_files
def watch(
    open_reader: options.OpenReader,
    sources: options.SourceNames,
    brand: options.BrandList = None,
    since: options.Since = None,
    sensitivity: options.SensitivityName = None,
    data_dir: options.DataDir = None,
    port: options.Port = None,
    once: Annotated[bool, Option("--once", help="Exit at the files' end.")] = False,
    model: options.ModelName = None,
    config: options.Config = None,
    log_format: options.LogFormat = None,
) -> None:
    """Label and store tweets as they come, alert on shifts, and serve the page.

    Example: moodwire watch bluesky --brand Acme --brand 'Zenith=zenith AND NOT watches'
    """
    settings = options.load_service_settings(
        log_format, config=config, brand=brand, sensitivity=sensitivity, data_dir=data_dir,
        port=port, model=model, since=since,
    )  # fmt: skip
    reader = open_reader()
    wiring.check_sources(sources)  # A missing file must not leave a new folder behind.
    wiring.preload_for(sources)
    with SqliteStore(settings.data_dir) as store:
        current = apply_settings(SqliteCatalogue(settings.data_dir), settings)
        bookmarks = functools.partial(store.state, BOOKMARKS)
        tweets = wiring.open_sources(
            sources, reader, settings, bookmarks, lambda: current.brands, reading, follow=not once
        )
        health = Health(settings.stuck_after_s)
        if not once:
            health.exit_when_stuck()
        tell(" ".join(upkeep.described(settings.data_dir, settings.retention_days, time.time())))
        hints = Hints(lambda: current.brands, tell)
        with counting("Stored") as advance:

            def show(results: Sequence[Result]) -> None:
                advance(len(results))
                hints.count(results)
                hints.tell()

            ended = _run(tweets, store, current, settings, reader.ledger, health, show, not once)
    if once and not ended:
        tell(f"Stopped after {reader.ledger.summary()}; the same command goes on from there.")
        raise Exit(128 + signal.SIGINT)
    finish(reader.ledger)


def demo(
    seconds: Annotated[float | None, Option(min=0, help="Stop after this long.")] = None,
    port: Annotated[int, Option(help="For the page; 0 takes a free one.")] = 0,
    model: options.ModelName = None,
    config: options.Config = None,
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
            list(generated.BRANDS), config=config, data_dir=folder, port=port, model=model
        )
        with SqliteStore(settings.data_dir) as store:
            current = apply_settings(SqliteCatalogue(settings.data_dir), settings)
            source = functools.partial(generated.play, seconds=seconds)
            in_browser = sys.stdout.isatty() and seconds is None
            health = Health(settings.stuck_after_s)
            _run(source, store, current, settings, ledger, health, show, in_browser=in_browser)
    finish(ledger)


def _run(
    source: Source,
    store: SqliteStore,
    current: CurrentBrands,
    settings: "Settings",
    ledger: Ledger,
    health: Health,
    show: Callable[[Sequence[Result]], None],
    with_reports: bool = False,
    in_browser: bool = False,
) -> bool:
    """Returns True if the source ended, and False after Ctrl-C, SIGTERM or SIGHUP."""
    health.waits("start", True)
    try:
        stores = wiring.Stores(settings, False, ExitStack())  # The page uses it until the exit.
        alerter = wiring.open_alerter(settings, store, stores, log_notice, with_reports)
        address = wiring.serve_page(
            settings, stores, lambda: ledger.activities, lambda: alerter.coverages.now, health
        )
        tell_address(address)
        if in_browser:
            _open_in_browser(address)
        runner = wiring.open_runner(settings, store, alerter, current, ledger, health, show)
    except KeyboardInterrupt:
        return False
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: runner.stop())
    return runner.run(source)


def _open_in_browser(address: str) -> None:
    with suppress(webbrowser.Error):
        browser = webbrowser.get()
        if type(browser) is not webbrowser.GenericBrowser:  # Those would take over the terminal.
            browser.open(address)


def _feed_line(result: Result) -> Text:
    confidence = getattr(result.scores, result.label) if result.label else 0
    context = len(result.context.ids)
    return Text.assemble(
        (
            f"{result.label or 'unscored':<8} {confidence:4.0%}",
            _COLOURS.get(result.label or "", ""),
        ),
        (f"  {result.model}, {context:2} in context  ", "dim"),
        plain(result.text),
    )


def sample(
    output: options.Output = None,
    form: options.OutputFormat = None,
    config: options.Config = None,
) -> None:
    """Write two weeks of generated tweets about invented brands, to try the other commands on.

    Example: moodwire sample --output sample.csv
    """
    form = format_of(output, form, usual="csv")
    tweets, brands = list(samples.generate(time.time())), ", ".join(samples.BRANDS)
    with open_destination(output) as stream:
        samples.write(stream, form, tweets)
    tell(f"{len(tweets):,} invented tweets over {samples.DAYS} days, about {brands}")
