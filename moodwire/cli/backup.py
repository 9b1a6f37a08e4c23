"""The backup command."""

import signal
from pathlib import Path
from typing import Annotated

from rich.filesize import decimal
from typer import Option

from moodwire.cli import options
from moodwire.cli.console import tell
from moodwire.connectors.stores.sqlite.backup import back_up
from moodwire.connectors.stores.sqlite.migrations import openable
from moodwire.connectors.stores.sqlite.usage import store_bytes


def backup(
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="A new or an empty folder.")
    ],
    data_dir: options.DataDir = None,
) -> None:
    """Copy a store whole, also while watch runs. To restore it, give the copy as --data-dir.

    Example: moodwire backup --data-dir acme --output backups/acme-monday
    """
    folder = options.load_settings(data_dir=data_dir).data_dir
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a half copy is removed
    with openable(folder, upgraded=False) as source:
        count = back_up(source, output)
    tell(f"Copied {count:,} tweets ({decimal(store_bytes(output))}) to {output}")
