"""A worker with one agent, which provokes the Faust behaviour named on the command line."""

import asyncio
import os
import signal
import sys

from moodwire.cli.console import start_logging
from moodwire.settings import Settings
from moodwire.streams.cluster.runtime import Runtime, worker
from moodwire.streams.cluster.wire import Outgoing

start_logging()
settings = Settings.load(batch_size=1)
runtime = Runtime(settings, 1)
app, seen = runtime.app, []


def report(*values):
    print(*values, flush=True)
    os._exit(0)


async def send_refused(batch):
    """The first batch passes, and the second fails with a third behind it."""
    seen.append(batch)
    await app.deliver([Outgoing(runtime.topics.tweets, 0, None, b"next")])
    if len(seen) == 2:
        await asyncio.sleep(1.5)  # time for a commit
        await app.deliver([Outgoing(f"{settings.prefix}-tiny", 0, None, b"x" * 5000)])


async def rewind(batch):
    (partition,) = app.consumer.assignment()
    app.consumer.current.open = False
    await app.consumer.perform_seek()  # as after a rebalance
    fetcher = app.consumer.thread.kafka._fetcher
    report(await app.consumer.position(partition), fetcher._fetch_max_wait_ms)


async def skip(batch):
    (partition,) = app.consumer.assignment()
    await app.consumer.thread.call_thread(app.consumer.thread.seek, partition, 6)
    await app.deliver([Outgoing(runtime.topics.tweets, 0, None, b"later")] * 2)


async def fail(batch):
    if b"next" in dict(batch).values():
        await asyncio.sleep(1.5)  # time for a commit
        raise ValueError("the agent failed")
    await app.deliver([Outgoing(runtime.topics.tweets, 0, None, b"next")])


async def idle(batch):
    """With nothing to read for longer than aiokafka lets a consumer go without polling."""
    if seen:
        report(runtime.working)
    seen.append(batch)
    await asyncio.sleep(2 * app.conf.broker_max_poll_interval)
    await app.deliver([Outgoing(runtime.topics.tweets, 0, None, b"later")])
    asyncio.get_running_loop().call_later(10, report, "nothing more was read")


async def hang(batch):
    """With 30 MB behind this batch, tell how far fetching got, and be stopped."""
    await app.deliver([Outgoing(runtime.topics.tweets, 0, None, b"x" * 500_000)] * 60)
    await asyncio.sleep(2)
    print(await app.consumer.position(*app.consumer.assignment()), flush=True)
    worker._SHUTDOWN_S = 1
    os.kill(os.getpid(), signal.SIGTERM)
    await asyncio.Event().wait()


@runtime.agent(runtime.topics.tweets, lambda record: [record.value])
async def agent(batches):
    async for batch in batches:
        await globals()[sys.argv[1]](batch)


if sys.argv[1] == "idle":
    app.conf.broker_max_poll_interval = 3.0
runtime.run()
