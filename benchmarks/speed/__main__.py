"""Speed on real tweets in time order: against peers, stage by stage, and from arrival to stored."""

import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec

from benchmarks.common import arguments, quiet_reader
from benchmarks.speed import latency, peers, stages

SETS = ("crisislex", "customer_support", "nltk_election", "stocknet")


def main():
    options = arguments(__doc__, tweets=200_000, rounds=3, parts="peers,stages,cluster")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    files = [str(options.data / "unlabelled" / f"{name}.jsonl.gz") for name in SETS]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "tweets.jsonl")
        rows = itertools.islice(quiet_reader().in_order(files).tweets(), options.tweets)
        file.write_bytes(msgspec.json.Encoder().encode_lines(row.event for row in rows))
        if "peers" in options.parts:
            latency.measure(file, peers.measure(file, options.rounds) / 2)
        if "stages" in options.parts:
            stages.measure(file, options.data)
    if "cluster" in options.parts:
        subprocess.run([sys.executable, "-m", "benchmarks.cluster", options.data], check=True)


main()
