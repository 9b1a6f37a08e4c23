"""Runs in an earlier release's checkout, for benchmarks.matching: one JSON request on each line."""

import json
import sys
import time

from moodwire.streams.brands.mentions import Brands


def answer(brands, texts):
    """The brands of each text, and the seconds that matching took."""
    named_in = Brands(brands).named_in
    start = time.process_time()
    found = list(map(named_in, texts))
    seconds = time.process_time() - start
    return [sorted(names) for names in found], seconds


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(answer(*json.loads(line))), flush=True)
