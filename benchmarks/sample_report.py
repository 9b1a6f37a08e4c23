"""Writes docs/sample-report.html, from the demo's invented tweets spread over two weeks."""

import itertools
import math
import random
import re
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from moodwire.connectors import demo

FIRST_S, DAYS, AFTER_LAUNCH_S = datetime(2026, 10, 5, tzinfo=UTC).timestamp(), 14, 1500
PAGE = Path(__file__).parents[1] / "docs" / "sample-report.html"


def tweets():
    rng, start_s = random.Random(0), AFTER_LAUNCH_S - demo.HISTORY_S
    for tweet in itertools.takewhile(lambda t: t.time_s < AFTER_LAUNCH_S, demo.generate(0)):
        day = (tweet.time_s - start_s) / demo.HISTORY_S * DAYS
        if day >= 0 and rng.random() < 0.2 - 0.1 * math.cos(2 * math.pi * day):
            author = int(4000 * rng.random() ** 1.5)
            tweet.created_at = datetime.fromtimestamp(FIRST_S + int(day * 86_400), UTC)
            tweet.author, tweet.likes = f"invented_{author}", int(rng.paretovariate(1.2)) - 1
            tweet.followers = int(80 * random.Random(author).paretovariate(0.9))
            if rng.random() < 0.7:  # or the demo's towns would pass for themes
                tweet.text = re.sub(r" \(\w+\)", "", tweet.text)
            yield tweet


def main():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tweets.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(tweets()))
        brands = [f"--brand={name}" for name in demo.BRANDS]
        for command in (
            ["watch", "tweets.jsonl", "--once", "--port=0", *brands],
            ["report", "--period=2026-10-12..2026-10-18", f"--output={PAGE}"],
        ):
            subprocess.run([sys.executable, "-m", "moodwire", *command], cwd=folder, check=True)


if __name__ == "__main__":
    main()
