"""The data folder, and Markdown tables."""

import argparse
import statistics
from pathlib import Path

from moodwire.cli.models import read_labelled
from moodwire.connectors.files.reader import Reader
from moodwire.ledger import Ledger


def arguments(description, **defaults):
    """DATA, and an option for each default."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder with labelled/ and unlabelled/")
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    return parser.parse_args()


def quiet_reader():
    return Reader(Ledger(lambda message: None))


def labelled(data, name):
    """A set's tweets in their contexts. Some have no label."""
    return read_labelled(quiet_reader(), [str(data / "labelled" / f"{name}.jsonl.gz")])


def silently(steps, title):
    return steps


def table(heading, rows):
    for row in [heading, ["---"] * len(heading), *rows]:
        cells = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |")
    print(flush=True)


def spread(values, form=",.0f"):
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:{form}} ({low:{form}} to {high:{form}})"
