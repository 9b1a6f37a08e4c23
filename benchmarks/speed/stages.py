"""Where the CPU goes in `label` with 20 brands, and in storing its results."""

import gc
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import msgspec

from benchmarks.common import quiet_reader, table
from benchmarks.speed.running import QUERIES
from moodwire.connectors.stores.sqlite.store import SqliteStore
from moodwire.model import folder
from moodwire.model.serving.labeler import BatchLabeler
from moodwire.model.serving.scorer import MHLSTMScorer
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.pipeline.labelling import Labelling
from moodwire.streams.pipeline.windows import ContextBuilder, batches_of


class Stopwatch(Counter):
    def __init__(self):
        self._local = threading.local()

    def timed(self, name, function):
        """`function`, with its time counted under `name`, less that of timed calls inside it."""

        def call(*arguments):
            counted_s, start_s = getattr(self._local, "counted_s", 0), time.thread_time()
            self._local.counted_s = 0
            result = function(*arguments)
            spent_s = time.thread_time() - start_s
            self[name] += spent_s - self._local.counted_s
            self._local.counted_s = counted_s + spent_s
            return result

        return call


def measure(trial):
    gc.set_threshold(100_000)  # as the command does
    watch, model, brands = Stopwatch(), folder.read("default"), Brands(QUERIES)
    scorer = MHLSTMScorer(model)
    scorer._run = watch.timed("the network", scorer._run)
    model.tokens.flat = watch.timed("tokenising", model.tokens.flat)
    scorer.begin = watch.timed("finding and marking brands, and packing", scorer.begin)
    labeler = watch.timed("the language check, and results", BatchLabeler({"en": [scorer]}))
    label = watch.timed("mentions", Labelling(labeler))
    builder = ContextBuilder(100_000, brands.named_in_context)
    builder.attach = watch.timed("windows", builder.attach)
    write = watch.timed("writing JSON", msgspec.json.Encoder().encode_lines)

    def everything(store):
        rows = quiet_reader().in_order([str(trial.file)]).tweets()
        for batch in batches_of((row.event for row in rows), 1024, builder):
            items, results = label(batch, brands)
            write(results)
            watch.timed("storing, in `watch`", store.write)(items, results)

    with tempfile.TemporaryDirectory() as data_dir, SqliteStore(Path(data_dir)) as store:
        watch.timed("reading and sorting", everything)(store)
    rows = [[name, 1e6 * spent_s / trial.tweets] for name, spent_s in watch.most_common()]
    table(["Stage", "CPU microseconds a tweet"], rows)
