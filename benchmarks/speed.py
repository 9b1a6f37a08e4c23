"""`moodwire label`, as a whole process, against the literal MHLSTM and a plain VADER script."""

import os
import random
import statistics
import subprocess
import sys
import time

import torch

from benchmarks.common import arguments, quiet_reader, table
from moodwire.model import folder
from moodwire.model.network import MHLSTM, Shape
from moodwire.records import THREADS, WINDOW_SIZE, InContext
from moodwire.streams.windows import Threader

PAPER_TOKENS, PAPER_BATCH = 50, 32
VADER_SCRIPT = """
import gzip, json, sys
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer
score = SentimentIntensityAnalyzer().polarity_scores
for name in sys.argv[1:]:
    for line in gzip.open(name):
        tweet = json.loads(line)
        print(json.dumps(tweet | score(tweet["text"])))
"""


def whole_process(command):
    """Tweets a CPU-second, and the peak memory in MB."""
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    count = sum(block.count(b"\n") for block in iter(lambda: process.stdout.read(2**20), b""))
    used = os.wait4(process.pid, 0)[2]
    return count / (used.ru_utime + used.ru_stime), used.ru_maxrss / 1024


def literal_input(model, items):
    tokens = torch.zeros(len(items), len(THREADS), WINDOW_SIZE + 1, PAPER_TOKENS, dtype=torch.long)
    for row, item in enumerate(items):
        for n, window in enumerate(item.threads):
            for place, text in enumerate([*(entry.text for entry in window), item.tweet.text]):
                ids = model.tokens(text)[:PAPER_TOKENS]
                tokens[row, n, place, : len(ids)] = torch.tensor(ids)
    return tokens


@torch.inference_mode()
def literal(network, tokens):
    """The plain pass: 18 padded tweets a label. Only it is timed."""
    network(tokens[:PAPER_BATCH])
    start = time.process_time()
    for batch in tokens.split(PAPER_BATCH):
        network(batch)
    return len(tokens) / (time.process_time() - start)


def main():
    options = arguments(__doc__, rounds=3)
    names = ("crisislex", "customer_support", "nltk_election", "stocknet")
    files = [str(options.data / "unlabelled" / f"{name}.jsonl.gz") for name in names]
    torch.set_num_threads(1)  # as `label` does
    model = folder.load("default")
    items = [InContext(row.tweet) for row in quiet_reader().in_order(files).tweets()]
    Threader(100_000).attach(items)
    tokens, count = literal_input(model, random.Random(0).sample(items, 1280)), len(items)
    del items
    paper, rounds = MHLSTM(Shape(model.network.shape.vocabulary, word_encoders=3)).eval(), []
    for _ in range(options.rounds):
        ours, memory = whole_process([sys.executable, "-m", "moodwire", "label", *files])
        vader, _ = whole_process([sys.executable, "-c", VADER_SCRIPT, *files])
        literals = (ours / literal(network, tokens) for network in (paper, model.network))
        rounds.append((ours, *literals, ours / vader, memory))
    titles = (
        "tweets a CPU-second",
        "times the literal MHLSTM, at the paper's size of 200",
        "times the literal MHLSTM, at our size",
        "times the VADER script",
        "peak MB",
    )
    table(
        [f"`label` on {count:,} tweets", "median", "least", "most"],
        [
            [title, *(f"{pick(values):.2f}" for pick in (statistics.median, min, max))]
            for title, values in zip(titles, zip(*rounds, strict=True), strict=True)
        ],
    )


if __name__ == "__main__":
    main()
