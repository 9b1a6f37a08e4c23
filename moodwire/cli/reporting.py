"""The report command, and the reports that watch and the workers send on a schedule."""

import functools
import logging
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal
from uuid import uuid4

import msgspec
from typer import Option

from moodwire.cli import options
from moodwire.cli.console import finish_reading, tell
from moodwire.cli.stores import Stores, open_stores
from moodwire.connectors.files.destination import open_destination
from moodwire.dashboards.figures import Figures
from moodwire.errors import MoodwireError
from moodwire.periods import Period, period_of
from moodwire.ports import Route
from moodwire.records import Bulletin, Notice
from moodwire.streams.brands.mentions import Brands

if TYPE_CHECKING:
    from moodwire.dashboards.report import Report
    from moodwire.settings import Settings

log = logging.getLogger(__name__)

_LOOK_EVERY_S = 60


def report(
    data_dir: options.DataDir = None,
    cluster: options.Cluster = False,
    period: options.Period = "7d",
    zone: options.Zone = "UTC",
    brand: Annotated[list[str] | None, Option(help="Only this brand. It may repeat.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .html or .json file to write.")
    ] = None,
    form: Annotated[
        Literal["html", "json"] | None, Option("--format", help="Overrides the output's name.")
    ] = None,
    send: Annotated[str | None, Option(metavar="ROUTE", help="Send it by this route.")] = None,
) -> None:
    """Write how each brand did, what was said and by whom, as one HTML file or as JSON.

    Example: moodwire report --period last-week --zone Europe/London --output week.html
    """
    from moodwire.connectors.notices.routes import open_routes
    from moodwire.dashboards.report import as_html, bulletin_of

    settings = options.load_settings(data_dir=data_dir)
    suffix = output.suffix.lower() if output else ".html"
    if not form and suffix not in (".html", ".htm", ".json"):
        raise MoodwireError(f"cannot write {output}: name a .html or .json file")
    if send is not None and send not in settings.routes:
        raise MoodwireError(
            f"{send!r} is no route; these are: {', '.join(settings.routes) or 'none'}"
        )
    with open_stores(settings, cluster) as stores:
        content = _report(stores, period_of(period, zone, stores.queries.span()), brand or ())
    if output or form or not send:
        with open_destination(output, stores.files) as stream:
            if (form or suffix[1:]) == "json":
                stream.write(msgspec.json.format(msgspec.json.encode(content)) + b"\n")
            else:
                stream.write(as_html(content, settings.public_address).encode())
    if send:
        (route,) = (route for route in open_routes(settings) if route.name == send)
        bulletin = bulletin_of(content, settings.public_address)
        route.send(Notice(f"report-{uuid4().hex}", "report", report=bulletin))
    tell(f"{content.title} ({zone}){f', sent by {send}' if send else ''}")
    tell(content.summary)
    finish_reading()


def _report(stores: Stores, period: Period, brands: Sequence[str]) -> "Report":
    from moodwire.dashboards.report import report_of
    from moodwire.streams.themes.summary import summarise

    watched = Brands.of(stores.catalogue.read())
    figures = Figures(stores.queries, lambda: list(watched.queries))
    return report_of(figures, period, brands, functools.partial(summarise, stores.queries, watched))


def start_reports(settings: "Settings", cluster: bool) -> None:
    """Each route that asks for a report gets a thread, so that a slow one delays no other."""
    from moodwire.connectors.notices.routes import open_routes

    for route in open_routes(settings):
        if route.name and settings.routes[route.name].report:
            threading.Thread(
                target=_keep_sending, args=(settings, cluster, route), name="report", daemon=True
            ).start()


def _keep_sending(settings: "Settings", cluster: bool, route: Route) -> None:
    from moodwire.dashboards.report import bulletin_of
    from moodwire.dashboards.report.schedule import Schedule

    asked = settings.routes[route.name]
    assert asked.report
    schedule = Schedule(route, asked.report, asked.at, asked.zone)

    def write(period: Period) -> Bulletin:
        return bulletin_of(_report(stores, period, asked.brands or ()), settings.public_address)

    with open_stores(settings, cluster) as stores:
        while True:
            try:
                schedule.look(time.time(), stores.queries, stores.tallies, write)
            except Exception as error:  # the words of one that we did not foresee may quote a tweet
                cause = error if isinstance(error, MoodwireError) else type(error).__name__
                log.warning("the report for route %s will be tried again: %s", route.name, cause)
            time.sleep(_LOOK_EVERY_S)
