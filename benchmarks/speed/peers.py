"""`label` and `watch` as whole processes, taking turns with their peers. Times are wall times."""

import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict

import msgspec
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from benchmarks.common import spread, table
from benchmarks.memory import resident_mb
from moodwire.model import folder
from moodwire.model.batching import by_length
from moodwire.model.distil.teacher import spell_out
from moodwire.model.network import MHLSTM, Shape
from moodwire.records import THREADS, WINDOW_SIZE, InContext, Post
from moodwire.streams.windows import ContextBuilder

SAMPLE, PAPER_TOKENS, PAPER_BATCH = 640, 50, 32
MOODWIRE = [sys.executable, "-m", "moodwire"]
# Those that the tweets name most.
BRANDS = (
    "Apple=apple OR $AAPL OR @AppleSupport, Amazon=amazon OR $AMZN OR @AmazonHelp, "
    "Google=google OR $GOOG, Facebook=facebook OR $FB, Microsoft=microsoft OR $MSFT, "
    "Intel=intel OR $INTC, Disney=disney OR $DIS, Walmart=walmart OR $WMT, Boeing=boeing OR $BA, "
    "Uber=uber OR @Uber_Support, Spotify=spotify OR @SpotifyCares, Delta, Tesco, Verizon, Comcast, "
    'Labour, Tories=tories OR tory, SNP, UKIP, Red Cross="red cross"'
)
BRAND_FLAGS = [f"--brand={brand}" for brand in BRANDS.split(", ")]
VADER_SCRIPT = """
import json, sys
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer
score = SentimentIntensityAnalyzer().polarity_scores
for line in open(sys.argv[1], encoding="utf-8"):
    tweet = json.loads(line)
    print(json.dumps(tweet | score(tweet["text"])))
"""


def whole_process(*command):
    """Seconds, and the peak memory in MB."""
    start_s = time.perf_counter()
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
        peak_mb = 0
        while process.poll() is None:
            peak_mb = max(peak_mb, resident_mb(process.pid))
            time.sleep(0.05)
    if process.returncode:
        sys.exit(f"{command[:4]} ended with status {process.returncode}")
    return time.perf_counter() - start_s, peak_mb


def watching(file):
    with tempfile.TemporaryDirectory() as data_dir:
        flags = "--once", "--port=0", f"--data-dir={data_dir}", *BRAND_FLAGS
        return whole_process(*MOODWIRE, "watch", file, *flags)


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
        rows = tokenizer(list(map(spell_out, texts)), truncation=True, max_length=96)["input_ids"]
        for batch in by_length(list(map(len, rows)), 48):
            network(**tokenizer.pad({"input_ids": [rows[n] for n in batch]}, return_tensors="pt"))

    return label


def measure(file, rounds):
    """Returns the tweets a second that `watch` stores."""
    items = [InContext(t) for t in msgspec.json.Decoder(Post).decode_lines(file.read_bytes())]
    ContextBuilder(len(items)).attach(items)
    count, sample = len(items), random.Random(0).sample(items, SAMPLE)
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
    rates, memory = defaultdict(list), defaultdict(list)
    for _ in range(rounds):
        for name, (wall_s, peak_mb) in {
            "`label`": whole_process(*MOODWIRE, "label", file),
            "the VADER script": whole_process(sys.executable, "-c", VADER_SCRIPT, file),
            "`watch`, 20 brands": watching(file),
        }.items():
            rates[name].append(count / wall_s)
            memory[name].append(peak_mb)
        for name, work in networks.items():
            rates[name].append(SAMPLE / seconds(work))
    rows = [
        [
            name,
            spread(values),
            spread([a / b for a, b in zip(rates["`label`"], values, strict=True)], ".2f"),
            f"{max(memory[name]):,.0f}" if name in memory else "",
        ]
        for name, values in rates.items()
    ]
    table([f"{count:,} tweets", "Tweets a second", "`label` is so many times as fast", "MB"], rows)
    return statistics.median(rates["`watch`, 20 brands"])
