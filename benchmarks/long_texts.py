"""How often a brand in a long text gets the right label, by its passages and by the text's ends.

python -m benchmarks.long_texts DATA
"""

import gzip
import json
import random
import time
import tomllib
from pathlib import Path

from benchmarks.common import arguments, table
from moodwire.model import folder
from moodwire.model.serving.passages import begin_with_passages
from moodwire.model.serving.scorer import MHLSTMScorer
from moodwire.records import LABELS, InContext, Post
from moodwire.streams.brands.mentions import Brands

BRAND = "Norvell"


def written():
    found = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
    texts, background = found["texts"], found["background"]
    return [(text.format_map(background), label) for label in LABELS for text in texts[label]]


def among_other_news(data):
    """Each of FinEntity's rated paragraphs, between six others that do not name its company."""
    with gzip.open(data / "targeted/finentity.jsonl.gz") as lines:
        rows = [row for row in map(json.loads, lines) if row["label"]]
    draw, texts, rated = random.Random(1), [row["text"] for row in rows], []
    for row in (row for row in rows if row["topic"] in row["text"]):
        others = draw.sample(texts, 6)
        others.insert(3, row["text"].replace(row["topic"], BRAND))
        rated.append(("\n".join(others), row["label"]))
    return rated


def measured(rated, begin):
    """How many are right, and the CPU time of each in milliseconds."""
    scorer = MHLSTMScorer(folder.read("default"))
    batch = [InContext(Post(str(n), text)) for n, (text, _) in enumerate(rated)]
    find, began_s = Brands({BRAND: ""}).places, time.process_time()
    labels = [verdict.on(BRAND).label for verdict in begin(scorer, batch, find)()]
    each_ms = 1000 * (time.process_time() - began_s) / len(rated)
    return sum(label == its for label, (_, its) in zip(labels, rated, strict=True)), each_ms


if __name__ == "__main__":
    sets = {"written": written(), "FinEntity": among_other_news(arguments(__doc__).data)}
    rows = [
        [
            name,
            len(rated),
            *measured(rated, MHLSTMScorer.begin),
            *measured(rated, begin_with_passages),
        ]
        for name, rated in sets.items()
    ]
    table(["Set", "Texts", "Right by its ends", "ms", "Right by passages", "ms"], rows)
