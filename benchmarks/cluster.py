"""Workers' CPU, latency and memory from Kafka to the index, beside the textbook Faust pipeline.

It starts a broker and a search server, unless the MOODWIRE_* settings name them. It reads /proc.
"""

import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from aiokafka import AIOKafkaProducer

from benchmarks.common import arguments, spread, table
from benchmarks.real_tweets import real_tweets
from moodwire.kafka_topics import partition_of
from moodwire.records import THREADS, InContext, Post
from moodwire.streams.pipeline.windows import ContextBuilder
from tests import servers
from tests.cluster.driver import Cluster
from tests.cluster.harness.feed import Feed, just_posted
from tests.cluster.harness.fleet import memory_mb
from tests.conftest import GIVEN
from tests.support import Background, environment, eventually

PARTITIONS, ROUNDS, WARM_UP = 6, 3, 2000
TEXTBOOK_SHARE = 10  # it gets a tenth of the tweets, or it would take most of the time


class Pipeline(ExitStack):
    """So many workers under a prefix of their own; with none, the textbook pipeline."""

    def __init__(self, addresses, folder, workers, model):
        super().__init__()
        prefix, self.ours = f"bench-{uuid.uuid4().hex[:8]}", bool(workers)
        self.cluster = cluster = self.enter_context(closing(Cluster(*addresses, prefix)))
        cluster.run("setup", "--partitions", PARTITIONS)
        self.feed = self.enter_context(closing(Feed(cluster, PARTITIONS)))
        settings = cluster.settings | {"model": model, "port": 0}
        started = [
            Background(folder / f"{prefix}-{n}", "worker", **settings) for n in range(workers)
        ]
        command = [sys.executable, "-m", "benchmarks.textbook"]
        self.processes = [worker.process for worker in started] or [
            subprocess.Popen(command, env=environment(**settings))
        ]
        for process in self.processes:
            self.callback(servers.stop, process)
        if started:
            cluster.settle(*started)

    def cpu_s(self):
        stats = (Path(f"/proc/{p.pid}/stat").read_text().split()[13:15] for p in self.processes)
        return sum(int(ticks) for stat in stats for ticks in stat) / os.sysconf("SC_CLK_TCK")

    def memory_mb(self, field):
        return max(memory_mb(process.pid, field) for process in self.processes)

    def take(self, tweets, over_s=0):
        """The CPU seconds and the wall seconds until they are stored."""
        cpu_s, start_s = self.cpu_s(), time.monotonic()
        if over_s:
            self.feed.send(tweets, over_s)
        else:
            asyncio.run(flood(self.cluster, tweets))
            self.feed.tweets += tweets
        eventually(self._done, 900)
        return self.cpu_s() - cpu_s, time.monotonic() - start_s

    def _done(self):
        if any(process.poll() is not None for process in self.processes):
            sys.exit("a worker has ended")
        if self.ours:
            return self.cluster.caught_up()
        return self.cluster.count() == len(self.feed.tweets)

    def latencies_s(self, tweets, per_second):
        """From each send to its record in `labeled`, which is made once the index has it."""
        before = self.cluster.ends("labeled")
        self.take(tweets, len(tweets) / per_second)
        records = self.cluster.records("labeled", before)
        return [r.timestamp / 1000 - self.feed.sent_s[r.key.decode()] for r in records]

    def contexts(self):
        """Against one process: the shares of equal author contexts, and of context tweets found."""
        documents = self.cluster.documents()
        if len({document["model"] for document in documents} - {None}) > 1:
            sys.exit("the model fell back to VADER, so the figures would not be its own")
        found = {document["id"]: document["context"] for document in documents}
        items = [InContext(as_tweet(**record)) for record in self.feed.tweets]
        ContextBuilder(len(items)).attach(items)
        same = sum(found[i.tweet.id]["author"] == [e.id for e in i.author] for i in items)
        ours = sum(len(context[thread]) for context in found.values() for thread in THREADS)
        theirs = sum(len(window) for item in items for window in item.threads)
        return f"{same / len(items):.1%}", f"{ours / theirs:.1%}"


async def flood(cluster, tweets):
    """Full load is a backlog. One send a tweet would be slower than the workers, and pace them."""
    async with AIOKafkaProducer(
        bootstrap_servers=cluster.brokers, max_batch_size=2**20
    ) as producer:
        for start in range(0, len(tweets), 1000):
            batches = [producer.create_batch() for _ in range(PARTITIONS)]
            for tweet in tweets[start : start + 1000]:
                key, value = tweet.get("author") or tweet["id"], msgspec.json.encode(tweet)
                batch = batches[partition_of(key, PARTITIONS)]
                assert batch.append(key=key.encode(), value=value, timestamp=None)
            for n, batch in enumerate(batches):
                await producer.send_batch(batch, f"{cluster.prefix}-tweets", partition=n)


def as_tweet(created_at, **fields):
    return Post(created_at=datetime.fromtimestamp(created_at, UTC), **fields)


def throughput(pipelines, tweets):
    """The peers take turns, so that each round meets the same machine. Returns the full load."""
    size = (len(tweets) - WARM_UP) // ROUNDS
    per_cpu_s, per_s = ({name: [] for name in pipelines} for _ in range(2))
    for pipeline in pipelines.values():
        pipeline.take(tweets[:WARM_UP])
    for start in range(WARM_UP, WARM_UP + ROUNDS * size, size):
        for name, pipeline in pipelines.items():
            part = tweets[start : start + (size if pipeline.ours else size // TEXTBOOK_SHARE)]
            cpu_s, wall_s = pipeline.take(part)
            per_cpu_s[name].append(len(part) / cpu_s)
            per_s[name].append(len(part) / wall_s)
    heading = ["Pipeline", "Tweets a CPU-second", "Tweets a second"]
    rows = [
        [name, spread(per_cpu_s[name]), spread(per_s[name]), *(p.contexts() if p.ours else "--")]
        for name, p in pipelines.items()
    ]
    table([*heading, "Author context exact", "Context tweets found"], rows)
    one, four, textbook = per_cpu_s.values()
    ratios = [[a / b for a, b in zip(one, other, strict=True)] for other in (textbook, four)]
    return statistics.median(per_s["one worker"]), [spread(ratio, ".2f") for ratio in ratios]


def soak(pipeline, tweets, count):
    """The worker's memory after each quarter of `count` tweets, whose keys are all new."""
    sizes_mb = []
    for quarter in range(4):
        strangers = [
            {"id": f"n{n}", "author": f"n{n}", "text": f"#n{n} {tweets[n % len(tweets)]['text']}"}
            for n in range(quarter * count // 4, (quarter + 1) * count // 4)
        ]
        pipeline.take([tweet | {"created_at": time.time() - 1} for tweet in strangers])
        sizes_mb.append(pipeline.memory_mb("VmRSS"))
    return ", ".join(map(str, sizes_mb))


def start_servers(stack, folder):
    """The addresses of the broker and the search server."""
    return [
        GIVEN.get(f"MOODWIRE_{name}") or stack.enter_context(start(folder / name)).address
        for name, start in (
            ("KAFKA_BROKERS", servers.start_kafka),
            ("ELASTICSEARCH_URL", servers.start_search),
        )
    ]


def main():
    options = arguments(__doc__, tweets=120_000, strangers=300_000, seconds=20, model="default")
    tweets = just_posted(real_tweets(options.data, options.tweets), time.time())
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        addresses = start_servers(stack, folder)
        one, four, textbook = (
            stack.enter_context(Pipeline(addresses, folder, n, options.model)) for n in (1, 4, 0)
        )
        peers = {"one worker": one, "four workers": four, "textbook": textbook}
        full_load, (gain, scaling) = throughput(peers, tweets)
        four.close()
        textbook.close()
        load = round(full_load / 2)
        paced = [
            tweets[n % len(tweets)] | {"id": f"p{n}", "created_at": tweets[-1]["created_at"]}
            for n in range(load * options.seconds)
        ]
        centiles = statistics.quantiles(one.latencies_s(paced, load), n=100)
        sizes_mb = soak(one, tweets, options.strangers)
        rows = [
            ["Tweets a CPU-second, against the textbook", gain, "4 or more"],
            ["CPU a tweet, four workers against one", scaling, "1.5 or less"],
            [
                f"Seconds from arrival to stored at {load:,} a second: median, p99",
                f"{centiles[49]:.2f}, {centiles[98]:.2f}",
                "p99 under 1",
            ],
            [f"MB after each quarter of {options.strangers:,} new authors", sizes_mb, "level"],
            ["A worker's peak MB", one.memory_mb("VmHWM"), "under 1,500"],
        ]
        table(["Measure", "Result", "Target"], rows)


if __name__ == "__main__":
    main()
