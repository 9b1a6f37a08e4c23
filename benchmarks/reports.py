"""How long `report`, `export` and `moodwire.Store` take, each in a process of its own."""

import os
import subprocess
import sys
import tempfile
import time

from benchmarks.common import table
from benchmarks.million import NAMES, filled, options

COMMANDS = {
    "`report`, on all ten brands": "report -o r.html",
    "`report --brand`": f"report -o r.html --brand {NAMES[0]}",
    "`report --search luggage`": "report -o r.html --search luggage",
    **{
        f"`export` to {form}": f"export --period 7d -o e.{form}"
        for form in ("jsonl", "csv", "xlsx", "parquet")
    },
}
CALLS = {
    "`Store.mentions`": "mentions(period='7d')",
    "`Store.series`, by the hour": "series(period='7d', step='hour')",
    "`Store.themes`, of one brand": f"themes('{NAMES[0]}', period='7d')",
}


def measured(arguments, folder):
    """The seconds by the clock, and those of the processor."""
    with tempfile.TemporaryDirectory() as scratch:
        started_s, settings = time.monotonic(), os.environ | {"MOODWIRE_DATA_DIR": str(folder)}
        process = subprocess.Popen(
            [sys.executable, *arguments], cwd=scratch, env=settings, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    return time.monotonic() - started_s, usage.ru_utime + usage.ru_stime


def main():
    runs = {name: ["-m", "moodwire", *line.split()] for name, line in COMMANDS.items()}
    runs |= {name: ["-c", f"import moodwire; moodwire.Store().{c}"] for name, c in CALLS.items()}
    with filled(options(__doc__)) as (settings, _):
        rows = [[name, *measured(run, settings.data_dir.resolve())] for name, run in runs.items()]
    table(["The last 7 of 30 days", "Seconds", "Processor seconds"], rows)


if __name__ == "__main__":
    main()
