"""One worker's CPU from Kafka to the index, while it works off a backlog."""

import json
import os
import tempfile
import time
from contextlib import ExitStack, chdir
from pathlib import Path
from unittest import mock

from benchmarks.cluster import WARM_UP, Pipeline, start_servers
from benchmarks.common import spread, table
from benchmarks.real_tweets import real_tweets
from benchmarks.speed.running import CHECKOUT, QUERIES
from tests.cluster.harness.feed import just_posted

SHARE = 20  # a round has a twentieth of the tweets


def started(addresses, folder, queries):
    lines = [f"{json.dumps(name)} = {json.dumps(query)}" for name, query in queries.items()]
    (folder / "moodwire.toml").write_text("\n".join(["[brands]", *lines]))
    with chdir(folder), mock.patch.dict(os.environ, PYTHONPATH=str(CHECKOUT)):
        return Pipeline(addresses, folder, 1, "default")


def rates(pipeline, tweets, size):
    """Tweets a CPU-second, round by round."""
    pipeline.take(tweets[:WARM_UP])
    parts = (tweets[start : start + size] for start in range(WARM_UP, len(tweets), size))
    return [size / pipeline.take(part)[0] for part in parts]


def measure(trial):
    size, rows = trial.tweets // SHARE, []
    count, tweets = WARM_UP + trial.rounds * size, real_tweets(trial.data, trial.tweets)
    # Runs from all the sets, as the first alone names few of the brands.
    spaced = [t for n, t in enumerate(tweets) if n // 1000 % (len(tweets) // count) == 0]
    tweets = just_posted(spaced[:count], time.time())
    with ExitStack() as servers:
        folder = Path(servers.enter_context(tempfile.TemporaryDirectory()))
        addresses = start_servers(servers, folder)
        for title, queries in (("no brand", {}), ("20 brands", QUERIES)):
            with started(addresses, folder, queries) as pipeline:
                rows.append([title, spread(rates(pipeline, tweets, size))])
    table(["A worker", "Tweets a CPU-second"], rows)
