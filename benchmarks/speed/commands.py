"""`label` and `watch` as whole processes, taking turns with a plain VADER script."""

import statistics

from benchmarks.common import spread, table
from benchmarks.speed.running import BRAND_FLAGS, CHECKOUT, python, ratios

VADER_SCRIPT = """
import json, sys
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer
score = SentimentIntensityAnalyzer().polarity_scores
for line in open(sys.argv[1], encoding="utf-8"):
    tweet = json.loads(line)
    print(json.dumps(tweet | score(tweet["text"])))
"""
VADER, LABEL, BRANDED, WATCH = (
    "the VADER script",
    "`label`",
    "`label`, 20 brands",
    "`watch`, 20 brands",
)


def measure(trial):
    """The earlier release is slow, and takes its turn in the first round only."""
    commands = {
        VADER: ["-c", VADER_SCRIPT, trial.file],
        LABEL: ["-m", "moodwire", "label", trial.file],
        BRANDED: ["-m", "moodwire", "label", trial.file, *BRAND_FLAGS],
        WATCH: ["-m", "moodwire", "watch", trial.file, "--once", "--port=0", *BRAND_FLAGS],
    }
    runs, released = {name: [] for name in commands}, {}
    for _ in range(trial.rounds):
        for name, arguments in commands.items():
            runs[name].append(python(CHECKOUT, *arguments))
            if name not in (VADER, *released):
                released[name] = python(trial.released, *arguments)
    rates = {name: [trial.tweets / run.wall_s for run in its] for name, its in runs.items()}

    def costs(some):
        cpu_us = 1e6 * statistics.median(run.cpu_s for run in some) / trial.tweets
        rate = spread([trial.tweets / run.wall_s for run in some])
        return [rate, f"{cpu_us:.0f}", f"{max(run.peak_mb for run in some):,.0f}"]

    rows = [[name, *costs(its)] for name, its in runs.items()]
    rows += [[f"{name}, released", *costs([run])] for name, run in released.items()]
    heading = ["Tweets a second", "CPU microseconds a tweet", "Peak MB"]
    table([f"{trial.tweets:,} tweets", *heading], rows)
    rows = [
        [f"{name}, against {peer}", spread(ratios(rates[name], rates[peer]), ".2f"), target]
        for name, peer, target in (
            (LABEL, VADER, "1.0"),
            (BRANDED, VADER, "0.85"),
            (WATCH, VADER, "0.5"),
        )
    ]
    rows += [
        [f"{name}, against the release", f"{run.wall_s / runs[name][0].wall_s:.2f}", ""]
        for name, run in released.items()
    ]
    rows.append(["Peak MB of `label`", costs(runs[LABEL])[2], "450 or less"])
    table(["Speed", "Result", "Target"], rows)
