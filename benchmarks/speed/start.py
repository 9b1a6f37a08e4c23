"""One tweet: from the start of `label` to its end, and through a library that is kept loaded."""

import tempfile
from pathlib import Path

from benchmarks.common import spread, table
from benchmarks.speed.running import CHECKOUT, python, ratios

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
    checkouts = CHECKOUT, trial.released
    with tempfile.TemporaryDirectory() as folder, trial.file.open("rb") as tweets:
        (file := Path(folder, "one.jsonl")).write_bytes(tweets.readline())
        turns = [
            [python(c, "-m", "moodwire", "label", file) for c in checkouts] for _ in range(ROUNDS)
        ]
    now, before = ([run.wall_s for run in runs] for runs in zip(*turns, strict=True))
    kept, loading = (float(python(c, "-c", LIBRARY_SCRIPT, trial.file).output) for c in checkouts)
    rows = [
        ["`label`, seconds", spread(now, ".2f"), spread(before, ".2f"), ""],
        ["As a share of the release's", spread(ratios(now, before), ".2f"), "", "1 or less"],
        ["The library, CPU milliseconds", kept, loading, "under 5"],
    ]
    table(["One tweet", "Now", "Released", "Target"], rows)
