"""The model alone, in each engine. It needs no Faust, Kafka or search client."""

import gzip
import time

import msgspec
import numpy as np
import torch
from sklearn.metrics import recall_score

from benchmarks.common import arguments, labelled, spread, table
from moodwire.model import folder
from moodwire.model.serving.loading import choose_engines
from moodwire.model.serving.scorer import CACHED_IN_A_SERVICE, MHLSTMScorer
from moodwire.model.training.gold import unzip
from moodwire.model.training.rated import Rated, TuningBatch
from moodwire.records import LABELS, InContext, Post
from moodwire.streams.pipeline.windows import ContextBuilder


def accuracy(model, chosen, data):
    """On TweetEval's validation split, beside the reference network in float32."""
    items, gold = unzip([t for t in labelled(data, "tweeteval") if t.split == "validation"])
    wanted = TuningBatch(model, [Rated(item, {}) for item in items], None).predict().labels.numpy()
    answers = {"the reference": wanted}
    for name, engine in chosen.items():
        scores = MHLSTMScorer(model, engine).score(items)
        answers[name] = np.array(list(map(msgspec.structs.astuple, scores)))
    truth, rows = list(map(LABELS.index, gold)), []
    for name, found in answers.items():
        recall = 100 * recall_score(truth, found.argmax(1), average="macro")
        changed = (found.argmax(1) != wanted.argmax(1)).sum()
        rows.append([name, f"{recall:.2f}", changed, f"{abs(found - wanted).max():.5f}"])
    table([f"{len(items):,} tweets", "Macro recall", "Other labels", "Largest difference"], rows)


def rates(model, engine, items, size):
    """Tweets a second: from text to scores, and through the network alone.

    A CPU is timed by what it spends, so that other work on the machine counts for little.
    """
    clock = time.process_time if engine.device == "cpu" else time.perf_counter
    network, works = engine.build(model, CACHED_IN_A_SERVICE), []
    judge = network.judge
    network.judge = lambda work: works.append(work) or judge(work)
    scorer = MHLSTMScorer(model, engine._replace(build=lambda *_: network), CACHED_IN_A_SERVICE)
    start_s = clock()
    for finish in [scorer.begin(items[at : at + size]) for at in range(0, len(items), size)]:
        finish()
    middle_s = clock()
    for work in works:
        if work.new.groups:
            network.keep(work.new.first_slot, network.encode(work.new))
        judge(work)
    return len(items) / (middle_s - start_s), len(items) / (clock() - middle_s)


def speed(model, chosen, options):
    lines = gzip.decompress((options.data / "unlabelled" / "stocknet.jsonl.gz").read_bytes())
    tweets = sorted(msgspec.json.Decoder(Post).decode_lines(lines), key=lambda t: t.time_s)
    items = [InContext(tweet) for tweet in tweets[: options.tweets]]
    ContextBuilder(len(items)).attach(items)
    model.tokens.flat(item.tweet.text for item in items)  # as known as in a running stream
    rows = []
    for size in (1, 64, 1024, 4096):
        some = items[: 256 * size]
        for name, engine in chosen.items():
            found = [rates(model, engine, some, size) for _ in range(options.rounds)]
            rows.append([f"{size:,}", name, *map(spread, zip(*found, strict=True))])
    table(["Batch", "Engine", "Tweets a second, text to scores", "The network alone"], rows)


def main():
    options = arguments(__doc__, model="default", tweets=16_384, rounds=3)
    torch.set_num_threads(1)
    names = ["onnx", "torchscript"] + ["cuda"] * torch.cuda.is_available()
    model, chosen = folder.load(options.model), {name: choose_engines(name)[0] for name in names}
    print(f"On {' and '.join(dict.fromkeys(e.hardware for e in chosen.values()))}.\n")
    accuracy(model, chosen, options.data)
    speed(model, chosen, options)


if __name__ == "__main__":
    main()
