"""One tweet: from the start of `label` to its end, and through a library that is kept loaded."""

import tempfile
from pathlib import Path

from benchmarks.common import spread, table
from benchmarks.speed.running import python

ROUNDS = 5
LIBRARY_SCRIPT = """
import itertools, json, sys, time
import moodwire
label, calls = moodwire.Labeler().label, 1000
first, *rest = map(json.loads, itertools.islice(open(sys.argv[1], "rb"), calls + 1))
list(label([first]))
start_s = time.process_time()
for tweet in rest:
    list(label([tweet]))
print(1000 * (time.process_time() - start_s) / len(rest))
"""


def measure(trial):
    with tempfile.TemporaryDirectory() as folder, trial.file.open("rb") as tweets:
        (file := Path(folder, "one.jsonl")).write_bytes(tweets.readline())
        seconds = [python("-m", "moodwire", "label", file).wall_s for _ in range(ROUNDS)]
    call_ms = float(python("-c", LIBRARY_SCRIPT, trial.file).output)
    rows = [
        ["`label`, seconds", spread(seconds, ".2f"), ""],
        ["The library, CPU milliseconds", call_ms, "under 5"],
    ]
    table(["One tweet", "Result", "Target"], rows)
