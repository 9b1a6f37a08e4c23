"""The commands under one name, with each failure as one line."""

import signal
import sqlite3
import sys
from collections.abc import Callable, Sequence
from typing import Annotated

import typer

from moodwire import damage
from moodwire.cli import batch, brands, cluster, models, reporting, watching
from moodwire.cli.console import start_logging, tell
from moodwire.errors import MissingExtraError, MoodwireError

_TRAIN_EXTRA = {"emoji", "faker", "sklearn", "torch", "transformers"}

app = typer.Typer(
    help="Label the sentiment of tweets in their context, on a laptop or on Kafka.",
    epilog="Exit status: 0 if all was read, 1 if rows were set aside, 2 if nothing could be done.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
_PANELS: dict[str, Sequence[Callable[..., None]]] = {
    "Without servers": (
        watching.demo,
        watching.sample,
        watching.watch,
        batch.label,
        batch.shifts,
        reporting.backup,
    ),
    "On Kafka": (cluster.setup, cluster.produce, cluster.worker, cluster.serve),
    "Both": (reporting.report, reporting.export, brands.brands, reporting.notify),
    "Models": (models.train, models.evaluate, reporting.relabel, models.distil),
}
for _panel, _commands in _PANELS.items():
    for _command in _commands:
        app.command(rich_help_panel=_panel)(_command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("moodwire"))
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    start_logging()
    damage.found.clear()


def _hang_up(*_: object) -> None:
    """A closed terminal may send it twice, and a second SIGTERM would cut the stop short."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.raise_signal(signal.SIGTERM)


def run() -> None:
    status = 2
    # Under nohup the signal is ignored, and stays so.
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, _hang_up)
    try:
        app(prog_name="moodwire")
    except MoodwireError as error:
        message, status = str(error), error.exit_status
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except sqlite3.Error as error:
        message = f"the store failed: {error}"
    except ModuleNotFoundError as error:
        if error.name not in _TRAIN_EXTRA:
            raise
        message = str(MissingExtraError(f"this command, which uses {error.name},", "train"))
    tell(f"moodwire: {message}", "ERROR")
    sys.exit(status)
