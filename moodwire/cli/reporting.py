"""The commands that work on a store: report, export, backup and relabel; and notify."""

import signal
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal
from uuid import uuid4

import msgspec
import typer
from msgspec import structs
from rich.filesize import decimal
from typer import Option

from moodwire import wiring
from moodwire.cli import options
from moodwire.cli.console import counting, finish_reading, plain, tell, warn
from moodwire.connectors.files.writers import open_destination, write_output
from moodwire.connectors.stores.sqlite.backup import back_up
from moodwire.connectors.stores.sqlite.migrations import openable
from moodwire.connectors.stores.sqlite.upkeep import store_bytes
from moodwire.dashboards.figures import View
from moodwire.errors import MoodwireError
from moodwire.ledger import listed
from moodwire.ports import Selection, Show
from moodwire.records import (
    ALL,
    WEBHOOK_ROUTE,
    Counts,
    Intent,
    Label,
    Notice,
    Result,
    Shift,
    Standing,
)
from moodwire.streams.backfill.revisions import Relabelling, revise


def report(
    data_dir: options.DataDir = None,
    cluster: options.Cluster = False,
    period: options.Period = "7d",
    compare: Annotated[
        str, Option(metavar="PERIOD", help="Against this period, and not the one just before.")
    ] = "",
    zone: options.Zone = "UTC",
    brand: Annotated[list[str] | None, Option(help="Only this brand. It may repeat.")] = None,
    search: options.Search = "",
    topic: options.Topic = "",
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .html or .json file to write, or a folder.")
    ] = None,
    form: Annotated[
        Literal["html", "json"] | None, Option("--format", help="Overrides the output's name.")
    ] = None,
    send: Annotated[str | None, Option(metavar="ROUTE", help="Send it by this route.")] = None,
    config: options.Config = None,
) -> None:
    """Write how each brand did, what was said and by whom, as one HTML file or as JSON.

    Example: moodwire report --period last-week --zone Europe/London --output week.html
    """
    from moodwire.dashboards.report import report_of
    from moodwire.dashboards.report.layout import as_html, bulletin_of

    settings = options.load_settings(config=config, data_dir=data_dir)
    suffix = output.suffix.lower() if output and not output.is_dir() else ".html"
    if not form and suffix not in (".html", ".htm", ".json"):
        raise MoodwireError(f"cannot write {output}: name a .html or .json file, or a folder")
    if send is not None:
        _check_route(send, settings.routes)
    view = View(period=period, compare=compare, zone=zone, words=search, topic=topic)
    with wiring.open_stores(settings, cluster) as stores:
        content = report_of(wiring.analysis_of(stores), view, brand or ())
    if output and output.is_dir():
        output /= f"{content.name}.{form or 'html'}"
        tell(f"Writing {output}")
    if output or form or not send:
        with open_destination(output, stores.files) as stream:
            if (form or suffix[1:]) == "json":
                stream.write(msgspec.json.format(msgspec.json.encode(content)) + b"\n")
            else:
                stream.write(as_html(content, settings.public_address).encode())
    if send:
        (route,) = (route for route in wiring.open_routes(settings) if route.name == send)
        bulletin = bulletin_of(content, settings.public_address)
        route.send(Notice(f"report-{uuid4().hex}", "report", report=bulletin))
    tell(f"{content.title} ({zone}){f', sent by {send}' if send else ''}")
    tell(content.summary)
    for note in content.notes:
        warn(note)
    finish_reading()


def export(
    data_dir: options.DataDir = None,
    cluster: options.Cluster = False,
    brand: Annotated[str, Option(help="Only this brand's tweets.")] = ALL,
    period: options.Period = "all",
    zone: options.Zone = "UTC",
    label: Annotated[Label | None, Option(help="Only those counted under this label.")] = None,
    show: Annotated[Show | None, Option(help="Only the mentions of this standing.")] = None,
    intent: Annotated[Intent | None, Option(help="Only those of this intent.")] = None,
    search: options.Search = "",
    topic: options.Topic = "",
    author: Annotated[str, Option(help="Only this author's, by handle or id.")] = "",
    corrected: Annotated[bool, Option("--corrected", help="Only labels set on the page.")] = False,
    output: options.Output = None,
    form: options.OutputFormat = None,
    by_mention: options.ByMention = False,
    config: options.Config = None,
) -> None:
    """Write stored results in time order: all, or those that the page's filters choose.

    Example: moodwire export --data-dir acme --period 7d --label negative --output acme.xlsx
    """
    settings, written = options.load_settings(config=config, data_dir=data_dir), Counter[Standing]()
    view = View(
        period=period, zone=zone, brand=brand, label=label, show=show, intent=intent,
        words=search, topic=topic, author=author, corrected=corrected,
    )  # fmt: skip
    with wiring.open_stores(settings, cluster) as stores:
        chosen = wiring.analysis_of(stores).export(view, by_mention)
        is_each = by_mention and chosen.brand == ALL

        def batches() -> Iterator[Sequence[Result]]:
            for results in chosen.batches:
                yield results
                advance(len(results))
                written.update(
                    r.standing(name)
                    for r in results
                    for name in (r.brands if is_each else [chosen.brand])
                )

        with counting("Exporting") as advance:
            write_output(output, form, stores.files, wiring.layout_of(chosen), batches())
    for note in chosen.notes:
        warn(note)
    counts = Counts.of(written)
    unscored, left_out = sum(counts.unscored.values()), sum(counts.left_out.values())
    parts = f": {counts.counted:,} counted, {unscored:,} unscored, {left_out:,} left out"
    tell(f"{counts.total:,} exported{parts if unscored or left_out else ''}")
    finish_reading()


def backup(
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="A new or an empty folder.")
    ],
    data_dir: options.DataDir = None,
    config: options.Config = None,
) -> None:
    """Copy a store whole, also while watch runs. To restore it, give the copy as --data-dir.

    Example: moodwire backup --data-dir acme --output backups/acme-monday
    """
    folder = options.load_settings(config=config, data_dir=data_dir).data_dir
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # A half copy is then removed.
    with openable(folder, upgraded=False) as source:
        count = back_up(source, output)
    tell(f"Copied {count:,} tweets ({decimal(store_bytes(output))}) to {output}")


def notify(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="ROUTE", help="A route's name, or webhook_url. Default: all."),
    ] = None,
    config: options.Config = None,
) -> None:
    """Send a test notice to every route, or to those named. Exits with 1 if any fails.

    Example: moodwire notify on-call webhook_url
    """
    settings = options.load_settings(config=config)
    routes = {route.name: route for route in wiring.open_routes(settings)}
    if not routes:
        raise MoodwireError("there is no route; set webhook_url or routes (see docs/alerts.md)")
    for name in names or ():
        _check_route(name, routes)
    failed = False
    for name in dict.fromkeys(names or routes):
        route, id = routes[name], f"test-{uuid4().hex}"
        try:
            for notice in _invented_shift(id) if name == WEBHOOK_ROUTE else [Notice(id, "test")]:
                route.send(notice)
            outcome = "sent"
        except MoodwireError as error:
            failed, outcome = True, f"failed: {error}"
        print(plain(f"{name}: {outcome}"), flush=True)
    if failed:
        raise typer.Exit(1)


def _check_route(name: str, routes: Collection[str]) -> None:
    if name not in routes:
        raise MoodwireError(f"{name!r} is no route; these are: {', '.join(routes) or 'none'}")


def _invented_shift(id: str) -> list[Notice]:
    """The webhook's receiver knows only shifts. It gets the ending too, so nothing stays open."""
    now = datetime.now(UTC).replace(microsecond=0)
    shift = Shift(
        id=id, brand="moodwire test", kind="negative", sensitivity="normal", demo=True,
        started_at=now - timedelta(minutes=10), detected_at=now, updated_at=now,
        baseline=0.2, current=0.5, peak=0.5, posts=100, authors=50, reach=50,
    )  # fmt: skip
    ended = structs.replace(shift, ended_at=now, ending="recovered")
    return [Notice(f"{id}-detected", "detected", shift), Notice(f"{id}-ended", "ended", ended)]


def relabel(
    data_dir: options.DataDir = None,
    cluster: options.Cluster = False,
    model: options.ModelName = None,
    config: options.Config = None,
) -> None:
    """Score the stored tweets again with the present model, also while watch or workers run.

    Corrections and checks stay, and nobody is paged. If it is stopped, run it again.

    Example: moodwire relabel --model acme-model
    """
    settings = options.load_settings(config=config, data_dir=data_dir, model=model)
    with wiring.open_stores(settings, cluster) as stores:
        job = Relabelling(stores.queries, stores.catalogue, wiring.labelling_of(settings))
        with counting("Relabelling", stores.queries.count(Selection()).total) as advance:
            for batch in stores.queries.scan():
                revise(batch, [job], stores.queries)
                advance(sum(isinstance(post, Result) for post in batch))
        job.ask_for_recount()  # The last run may have died just before this, with nothing left.
    tell(listed(job.counts) or "No tweet is stored.")
    tell(
        f"Run {'the workers' if cluster else 'watch'} with the model {settings.model} too. "
        "Baselines and past incidents then follow; if another model labels first, relabel again."
    )
