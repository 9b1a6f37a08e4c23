"""Speed and size on real tweets in time order, beside the release whose checkout is --released.

The parts are commands, start, install and worker, which have targets, and interfaces, networks,
stages and latency, which take some minutes more.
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
TARGETED, OTHERS = (
    ["commands", "start", "install", "worker"],
    ["interfaces", "networks", "stages", "latency"],
)


def main():
    given = arguments(__doc__, released="", parts=",".join(TARGETED), tweets=200_000, rounds=3)
    parts, released = given.parts.split(","), Path(given.released or CHECKOUT).resolve()
    if unknown := set(parts).difference(TARGETED, OTHERS):
        sys.exit(f"no part {unknown.pop()!r}; there are {', '.join(TARGETED + OTHERS)}")
    if not given.released and {"commands", "start", "worker"}.intersection(parts):
        sys.exit("give --released, the folder of an earlier release's checkout")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    # As a user has them: with their bytecode, and with the VADER script's output buffered.
    os.environ.pop("PYTHONUNBUFFERED", None)
    for checkout, package in itertools.product({CHECKOUT, released}, PACKAGES):
        compileall.compile_dir(checkout / package, quiet=2)
    files = [str(given.data / "unlabelled" / f"{name}.jsonl.gz") for name in SETS]
    with tempfile.TemporaryDirectory() as folder:
        rows = itertools.islice(quiet_reader().in_order(files).tweets(), given.tweets)
        lines = msgspec.json.Encoder().encode_lines(row.event for row in rows)
        (file := Path(folder, "tweets.jsonl")).write_bytes(lines)
        trial = Trial(given.data.resolve(), file, lines.count(b"\n"), given.rounds, released)
        for part in parts:
            import_module(f"benchmarks.speed.{part}").measure(trial)


main()
