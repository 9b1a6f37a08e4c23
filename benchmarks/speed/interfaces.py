"""The other ways into labelling, on posts about brands, which the speed was not tuned on."""

import gzip
import itertools
import json
import tempfile
from pathlib import Path

import openpyxl
import polars
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from benchmarks.common import table
from benchmarks.speed.commands import VADER_SCRIPT
from benchmarks.speed.running import python

SIZES, COLUMNS = (2_000, 40_000), ("id", "text", "author", "created_at")
FRAME_SCRIPT = "import sys, polars, moodwire as m; m.label_frame(polars.read_parquet(sys.argv[1]))"


def posts(data):
    for path in sorted((data / "brands").glob("*.jsonl.gz")):
        for row in map(json.loads, gzip.decompress(path.read_bytes()).splitlines()):
            if row.get("created_at"):
                yield f"{path.name}{row['id']}", *map(row.get, COLUMNS[1:])


def seconds(rows, folder):
    frame, file = polars.DataFrame(rows, dict.fromkeys(COLUMNS, str), orient="row"), folder / "in"
    frame.write_ndjson(f"{file}.jsonl")
    frame.write_csv(f"{file}.csv")
    frame.write_parquet(f"{file}.parquet")
    sheet = (book := openpyxl.Workbook(write_only=True)).create_sheet()
    for row in (COLUMNS, *rows):
        sheet.append([cell and ILLEGAL_CHARACTERS_RE.sub("", cell) for cell in row])
    book.save(f"{file}.xlsx")
    commands = {"the VADER script": ["-c", VADER_SCRIPT, f"{file}.jsonl"]}
    for form in "jsonl", "csv", "xlsx", "parquet":
        command = ["-m", "moodwire", "label", f"{file}.{form}", f"--output=out.{form}"]
        commands[f"`label`, from and to {form}"] = command
    commands["`label_frame`, with the start of Polars"] = ["-c", FRAME_SCRIPT, f"{file}.parquet"]
    commands["`shifts`"] = ["-m", "moodwire", "shifts", f"{file}.jsonl"]
    return {name: python(*command).wall_s for name, command in commands.items()}


def measure(trial):
    rows = list(itertools.islice(posts(trial.data), max(SIZES)))
    with tempfile.TemporaryDirectory() as folder:
        found = [seconds(rows[:: len(rows) // size], Path(folder)) for size in SIZES]
    heading = ["Seconds", *(f"{size:,} posts" for size in SIZES)]
    table(heading, [[name, *(its[name] for its in found)] for name in found[0]])
