"""`label` and `watch` as whole processes, taking turns with a plain VADER script."""

import statistics

from benchmarks.common import spread, table
from benchmarks.speed.running import BRAND_FLAGS, python, ratios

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
    commands = {
        VADER: ["-c", VADER_SCRIPT, trial.file],
        LABEL: ["-m", "moodwire", "label", trial.file],
        BRANDED: ["-m", "moodwire", "label", trial.file, *BRAND_FLAGS],
        WATCH: ["-m", "moodwire", "watch", trial.file, "--once", "--port=0", *BRAND_FLAGS],
    }
    runs = {name: [] for name in commands}
    for _ in range(trial.rounds):
        for name, arguments in commands.items():
            runs[name].append(python(*arguments))
    rates = {name: [trial.tweets / run.wall_s for run in its] for name, its in runs.items()}

    def costs(some):
        cpu_us = 1e6 * statistics.median(run.cpu_s for run in some) / trial.tweets
        rate = spread([trial.tweets / run.wall_s for run in some])
        return [rate, f"{cpu_us:.0f}", f"{max(run.peak_mb for run in some):,.0f}"]

    rows = [[name, *costs(its)] for name, its in runs.items()]
    heading = ["Tweets a second", "CPU microseconds a tweet", "Peak MB"]
    table([f"{trial.tweets:,} tweets", *heading], rows)
    rows = [
        [f"{name}, against {VADER}", spread(ratios(rates[name], rates[VADER]), ".2f"), target]
        for name, target in {LABEL: "1.0", BRANDED: "0.85", WATCH: "0.5"}.items()
    ]
    rows.append(["Peak MB of `label`", costs(runs[LABEL])[2], "450 or less"])
    table(["Speed", "Result", "Target"], rows)
