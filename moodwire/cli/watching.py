"""The embedded monitor and its page: watch and demo."""

import functools
import signal
import sys
import tempfile
import time
import webbrowser
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from rich.console import Console
from rich.text import Text
from typer import Exit, Option

from moodwire.cli import options
from moodwire.cli.console import counting, finish, plain, tell
from moodwire.cli.sources import LIVE, open_source, reads_files
from moodwire.connectors import demo as generated
from moodwire.connectors.files.reader import Reader, check_readable
from moodwire.connectors.sqlite.store import SqliteStore
from moodwire.connectors.sqlite.views import SqliteViews
from moodwire.ledger import Ledger
from moodwire.ports import Attend, Source
from moodwire.records import THREADS, InContext, Result
from moodwire.streams.embedded import BOOKMARKS, Monitor
from moodwire.streams.inbox import Inbox
from moodwire.streams.shifts.alerts import Alerts
from moodwire.streams.shifts.explain import stood_out
from moodwire.streams.shifts.stored import StoredAlerts

if TYPE_CHECKING:
    from moodwire.settings import Settings

_COLOURS = {"negative": "dark_orange", "neutral": "default", "positive": "dodger_blue1"}
_TIDY_EVERY_S = 3600


@reads_files
def watch(
    reader: Reader,
    source: options.SourceName,
    brand: options.BrandList = None,
    sensitivity: options.SensitivityName = None,
    data_dir: options.DataDir = None,
    port: options.Port = None,
    once: Annotated[bool, Option("--once", help="Exit at the file's end.")] = False,
    model: options.ModelName = None,
) -> None:
    """Label and store tweets as they come, alert on shifts, and serve the page.

    Example: moodwire watch bluesky --brand Acme --brand 'Zenith=zenith AND NOT watches'
    """
    flags = {"sensitivity": sensitivity, "data_dir": data_dir, "port": port, "model": model}
    settings = options.load_settings(brand, **flags)
    if source not in (*LIVE, "demo"):
        check_readable(source)  # before a folder is made for it
    with SqliteStore(settings.data_dir) as store:
        bookmarks = functools.partial(store.state, BOOKMARKS)
        tweets = open_source(source, reader, settings, bookmarks, follow=not once)
        reader.ledger.source_state = f"Reading {'standard input' if source == '-' else source}"
        _serve_page(settings, reader.ledger)
        with counting("Stored") as advance:
            ended = _monitor(tweets, store, settings, reader.ledger, lambda rs: advance(len(rs)))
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
        settings.webhook_url = None  # an invented incident must wake nobody
        with SqliteStore(settings.data_dir) as store:
            address = _serve_page(settings, ledger)
            if sys.stdout.isatty() and seconds is None:
                with suppress(webbrowser.Error):
                    browser = webbrowser.get()
                    if type(browser) is not webbrowser.GenericBrowser:  # those take the terminal
                        browser.open(address)
            _monitor(
                functools.partial(generated.play, seconds=seconds), store, settings, ledger, show
            )
    finish(ledger)


def _serve_page(settings: "Settings", ledger: Ledger) -> str:
    from moodwire.dashboards.page.api import Api
    from moodwire.dashboards.page.server import serve

    views, attend = SqliteViews(settings.data_dir), _attention_of(settings.model)
    api = Api(views, list(settings.brands), attend, lambda: ledger.source_state, stood_out)
    token = settings.token and settings.token.get_secret_value()
    address = serve(api, settings.host, settings.port, token or None)
    tell(f"The page is at {address}, and metrics at {address}/metrics. Ctrl-C stops.")
    return address


def _attention_of(model_name: str) -> Attend:
    def attend(result: Result, item: InContext) -> object:
        if result.model != "mhlstm" or model_name == "vader":
            return None
        from moodwire.model.attention import attention_in

        return attention_in(model_name, result.model_version, item)

    return attend


def _monitor(
    source: Source,
    store: SqliteStore,
    settings: "Settings",
    ledger: Ledger,
    show: Callable[[Sequence[Result]], None],
) -> bool:
    """Run until the source ends, and return True, or until Ctrl-C or SIGTERM.

    The first signal lets the tweets that wait be stored, and a second does not.
    A batch is stored whole or not at all.
    """
    from moodwire.connectors.webhook import open_webhook

    inbox = Inbox(settings.batch_size, settings.batch_wait_ms / 1000)

    def stop(*_: object) -> None:
        if inbox.stopped:
            raise KeyboardInterrupt
        inbox.stop()

    try:
        labelling = options.load_labelling(settings)
        detectors = Alerts(store, open_webhook(settings), settings.sensitivity)
        alerts = StoredAlerts(store, detectors, labelling.brands)
        alerts.catch_up()
        monitor, tidy_at_s = Monitor(store, labelling, ledger, settings.window_keys), 0.0
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)
        for batch, more in inbox.batches(source):
            for items, results, only_repeats in monitor.process(batch, more):
                alerts.hear(results, [item.received_s for item in items], only_repeats)
                show(results)
            if time.time() > tidy_at_s:
                _tidy(store, settings)
                tidy_at_s = time.time() + _TIDY_EVERY_S
        ended = not inbox.stopped
        (alerts.finish if ended else alerts.stop)()
    except KeyboardInterrupt:
        ended = False
    _tidy(store, settings)
    return ended


def _tidy(store: SqliteStore, settings: "Settings") -> None:
    if settings.retention_days:
        store.prune(time.time() - settings.retention_days * 86_400)
    store.forget_strays(time.time())
    store.scrub()


def _feed_line(result: Result) -> Text:
    confidence = getattr(result.scores, result.label) if result.label else 0
    context = sum(len(getattr(result.context, thread)) for thread in THREADS)
    return Text.assemble(
        (f"{result.label:<8} {confidence:4.0%}", _COLOURS.get(result.label or "", "")),
        (f"  {result.model}, {context:2} in context  ", "dim"),
        plain(result.text),
    )
