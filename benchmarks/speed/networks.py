"""`label` as a whole process, taking turns with two larger networks, which need the train extra."""

import random
import time
from collections import defaultdict

import msgspec
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from benchmarks.common import spread, table
from benchmarks.speed.running import python, ratios
from moodwire.model import folder
from moodwire.model.network import MHLSTM, Shape
from moodwire.model.text import prepare
from moodwire.model.training.fitting import by_length
from moodwire.records import THREADS, WINDOW_SIZE, InContext, Post
from moodwire.streams.pipeline.windows import ContextBuilder

SAMPLE, PAPER_TOKENS, PAPER_BATCH = 640, 50, 32


def literal_input(model, items):
    tokens = torch.zeros(len(items), len(THREADS), WINDOW_SIZE + 1, PAPER_TOKENS, dtype=torch.long)
    for row, item in enumerate(items):
        for n, window in enumerate(item.threads):
            for place, text in enumerate([*(entry.text for entry in window), item.tweet.text]):
                ids = model.tokens(text)[:PAPER_TOKENS]
                tokens[row, n, place, : len(ids)] = torch.tensor(ids)
    return tokens


@torch.inference_mode()
def seconds(work):
    start_s = time.perf_counter()
    work()
    return time.perf_counter() - start_s


def roberta_base():
    """Labels texts in bfloat16, in batches of like length."""
    name = "FacebookAI/roberta-base"
    tokenizer = AutoTokenizer.from_pretrained(name)
    network = AutoModelForSequenceClassification.from_pretrained(
        name, num_labels=3, attn_implementation="eager"
    ).bfloat16()

    @torch.inference_mode()
    def label(texts):
        rows = tokenizer(list(map(prepare, texts)), truncation=True, max_length=96)["input_ids"]
        for batch in by_length(list(map(len, rows)), 48):
            network(**tokenizer.pad({"input_ids": [rows[n] for n in batch]}, return_tensors="pt"))

    return label


def measure(trial):
    posts = msgspec.json.Decoder(Post).decode_lines(trial.file.read_bytes())
    items = [InContext(post) for post in posts]
    ContextBuilder(len(items)).attach(items)
    sample = random.Random(0).sample(items, SAMPLE)
    torch.set_num_threads(2)
    model, roberta = folder.load("default"), roberta_base()
    paper = MHLSTM(Shape(model.network.shape.vocabulary, word_encoders=3)).eval()
    batches = literal_input(model, sample).split(PAPER_BATCH)
    # Only their passes over a sample are timed, warm, and not their start, reading or writing.
    networks = {
        "the literal MHLSTM": lambda: [paper(batch) for batch in batches],
        "RoBERTa-base": lambda: roberta([item.tweet.text for item in sample]),
    }
    for work in networks.values():
        seconds(work)
    rates = defaultdict(list)
    for _ in range(trial.rounds):
        run = python("-m", "moodwire", "label", trial.file)
        rates["`label`"].append(trial.tweets / run.wall_s)
        for name, work in networks.items():
            rates[name].append(SAMPLE / seconds(work))
    rows = [
        [name, spread(rates[name]), spread(ratios(rates["`label`"], rates[name]))]
        for name in networks
    ]
    table(["Network", "Tweets a second", "`label` is so many times as fast"], rows)
