"""Speed on real tweets in time order.

The parts are commands, start and worker, and on request interfaces, networks, stages and latency.
"""

import compileall
import itertools
import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import msgspec

from benchmarks.common import arguments, quiet_reader
from benchmarks.speed.running import CHECKOUT, Trial

SETS = ("crisislex", "customer_support", "nltk_election", "stocknet")
PACKAGES = ("moodwire", "connectors", "dashboards", "model", "streams")
USUAL, OTHERS = ["commands", "start", "worker"], ["interfaces", "networks", "stages", "latency"]


def main():
    given = arguments(__doc__, parts=",".join(USUAL), tweets=200_000, rounds=3)
    parts = given.parts.split(",")
    if unknown := set(parts).difference(USUAL, OTHERS):
        sys.exit(f"no part {unknown.pop()!r}; there are {', '.join(USUAL + OTHERS)}")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    # As a user has them: with their bytecode, and with the VADER script's output buffered.
    os.environ.pop("PYTHONUNBUFFERED", None)
    for package in PACKAGES:
        compileall.compile_dir(CHECKOUT / package, quiet=2)
    files = [str(given.data / "unlabelled" / f"{name}.jsonl.gz") for name in SETS]
    with tempfile.TemporaryDirectory() as folder:
        rows = itertools.islice(quiet_reader().in_order(files).tweets(), given.tweets)
        lines = msgspec.json.Encoder().encode_lines(row.event for row in rows)
        (file := Path(folder, "tweets.jsonl")).write_bytes(lines)
        trial = Trial(given.data.resolve(), file, lines.count(b"\n"), given.rounds)
        for part in parts:
            import_module(f"benchmarks.speed.{part}").measure(trial)


main()
