"""The notify command, which tries the routes."""

from datetime import UTC, datetime, timedelta
from typing import Annotated
from uuid import uuid4

import typer
from msgspec import structs

from moodwire.cli import options
from moodwire.cli.console import plain
from moodwire.errors import MoodwireError
from moodwire.records import Notice, Shift

_WEBHOOK = "webhook_url"


def notify(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="ROUTE", help="A route's name, or webhook_url. Default: all."),
    ] = None,
) -> None:
    """Send a test notice to every route, or to those named. Exits with 1 if any fails.

    Example: moodwire notify on-call webhook_url
    """
    from moodwire.connectors.notices.routes import open_routes

    routes = {route.name or _WEBHOOK: route for route in open_routes(options.load_settings())}
    if not routes:
        raise MoodwireError("there is no route; set webhook_url or routes (see docs/notices.md)")
    for name in names or ():
        if name not in routes:
            raise MoodwireError(f"{name!r} is no route; these are: {', '.join(routes)}")
    failed = False
    for name in dict.fromkeys(names or routes):
        route, id = routes[name], f"test-{uuid4().hex}"
        try:
            for notice in [Notice(id, "test")] if route.name else _invented_incident(id):
                route.send(notice)
            outcome = "sent"
        except MoodwireError as error:
            failed, outcome = True, f"failed: {error}"
        print(plain(f"{name}: {outcome}"), flush=True)
    if failed:
        raise typer.Exit(1)


def _invented_incident(id: str) -> list[Notice]:
    """The webhook's receiver knows only shifts. It gets the ending too, so nothing stays open."""
    now = datetime.now(UTC).replace(microsecond=0)
    shift = Shift(
        id=id, brand="moodwire test", kind="negative", sensitivity="normal", demo=True,
        started_at=now - timedelta(minutes=10), detected_at=now, updated_at=now,
        baseline=0.2, current=0.5, peak=0.5, posts=100, authors=50, reach=50,
    )  # fmt: skip
    ended = structs.replace(shift, ended_at=now, ending="recovered")
    return [Notice(f"{id}-detected", "detected", shift), Notice(f"{id}-ended", "ended", ended)]
