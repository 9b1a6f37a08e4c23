"""Wires alerts to the settings, the routes, the model and the log."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import structs
from rich.console import Console
from rich.table import Table
from rich.text import Text

from moodwire.cli.console import plain
from moodwire.connectors.notices.wording import headline
from moodwire.periods import HOUR_S
from moodwire.ports import Rescore
from moodwire.records import Notice, Shift
from moodwire.streams.alerting.policy import Policy

if TYPE_CHECKING:
    from moodwire.settings import Settings

log = logging.getLogger(__name__)


def policy_of(settings: "Settings", rescore: Rescore) -> Policy:
    from moodwire.connectors.notices.routes import open_routes

    routes = open_routes(settings)
    return Policy(settings.sensitivity, settings.spreading == "all", routes, _log, rescore)


def _log(notice: Notice) -> None:
    line, shift = plain(headline(notice)), notice.shift
    if shift and not shift.live:
        why = "history" if shift.pages else "no page"
        line += f" (from {shift.started_at:%Y-%m-%d %H:%M} UTC; {why})"
    log.info("%s", line)


def print_shifts(shifts: Sequence[Shift]) -> None:
    table = Table("Since (UTC)", "Found after", "Lasted", "What", "Why", box=None, pad_edge=False)
    several = len({shift.sensitivity for shift in shifts}) > 1
    for shift in shifts:
        what = headline(Notice("", "detected", _while_open(shift)))
        notes = [shift.sensitivity] * several + ["no page"] * (not shift.pages)
        words = [driver.term for driver in shift.drivers.words[:4]]
        words = [theme.name for theme in shift.themes] or words
        words += [f"#{driver.term}" for driver in shift.drivers.hashtags[:2]]
        copied = [e.text[:80] for e in shift.examples if e.id == shift.most_copied_id]
        table.add_row(
            f"{shift.started_at:%Y-%m-%d %H:%M}",
            _hours((shift.detected_at - shift.started_at).total_seconds()),
            _hours((shift.ended_at - shift.started_at).total_seconds())
            if shift.ended_at
            else "open",
            Text(plain(what + (f" ({', '.join(notes)})" if notes else ""))),
            Text(plain(", ".join(copied if shift.kind == "spreading" and copied else words))),
        )
    Console(highlight=False).print(table)


def _while_open(shift: Shift) -> Shift:
    return structs.replace(shift, ended_at=None, ending=None)


def _hours(seconds: float) -> str:
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / HOUR_S:.1f} h"
