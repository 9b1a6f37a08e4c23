"""The sample command."""

import time
from pathlib import Path
from typing import Annotated

from typer import Option

from moodwire.cli.console import tell
from moodwire.connectors.files.destination import open_destination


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
