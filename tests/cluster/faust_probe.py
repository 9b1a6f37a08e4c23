"""A worker with one agent, which provokes the Faust behaviour named on the command line."""

import asyncio
import os
import signal
import sys

from moodwire.cli.console import start_logging
from moodwire.settings import Settings
from moodwire.streams.cluster import faust_fixes
from moodwire.streams.cluster.plumbing import Plumbing
from moodwire.streams.cluster.wire import Outgoing
from moodwire.streams.cluster.worker import new_app, run

start_logging()
settings = Settings.load(batch_size=1)
pipes = Plumbing(app := new_app(settings), settings, 1)
seen = []


def report(*values):
    print(*values, flush=True)
    os._exit(0)


async def send_refused(batch):
    """The first batch passes, and the second fails with a third behind it."""
    seen.append(batch)
    await app.deliver([Outgoing(pipes.topics.tweets, 0, None, b"next")])
    if len(seen) == 2:
        await asyncio.sleep(1.5)  # time for a commit
        await app.deliver([Outgoing(f"{settings.prefix}-tiny", 0, None, b"x" * 5000)])


async def rewind(batch):
    (partition,) = app.consumer.assignment()
    app.consumer.turn.open = False
    await app.consumer.perform_seek()  # as after a rebalance
    fetcher = app.consumer._thread._consumer._fetcher
    report(await app.consumer.position(partition), fetcher._fetch_max_wait_ms)


async def skip(batch):
    (partition,) = app.consumer.assignment()
    await app.consumer._thread.call_thread(app.consumer._thread.seek, partition, 6)
    await app.deliver([Outgoing(pipes.topics.tweets, 0, None, b"later")] * 2)


async def hang(batch):
    """With 30 MB behind this batch, tell how far fetching got, and be stopped."""
    await app.deliver([Outgoing(pipes.topics.tweets, 0, None, b"x" * 500_000)] * 60)
    await asyncio.sleep(2)
    print(await app.consumer.position(*app.consumer.assignment()), flush=True)
    faust_fixes._SHUTDOWN_S = 1
    os.kill(os.getpid(), signal.SIGTERM)
    await asyncio.Event().wait()


pipes.add_agent(pipes.topics.tweets, lambda record: [record.value], globals()[sys.argv[1]])
run(app, pipes.health)
