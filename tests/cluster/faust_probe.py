"""A worker with one agent, which provokes the Faust behaviour named on the command line."""

import asyncio
import os
import sys

from moodwire.cli.console import start_logging
from moodwire.settings import Settings
from moodwire.streams.cluster.faust_fixes import deliver, process_merged
from moodwire.streams.cluster.wire import Outgoing
from moodwire.streams.cluster.worker import new_app, run

start_logging()
settings = Settings.load()
app = new_app(settings)


def report(value):
    print(value, flush=True)
    os._exit(0)


async def fail(values):
    if b"2" in values:
        await asyncio.sleep(2.5)  # time for a commit, while the records behind this one wait
        raise RuntimeError("the batch failed")


async def send_refused(values):
    await deliver(app, [Outgoing(f"{settings.prefix}-tiny", 0, None, b"x" * 5000)])


async def rewind(values):
    (partition,) = app.consumer.assignment()
    app.consumer.stop_flow()
    await asyncio.sleep(1.5)  # the fetch in progress ends
    await app.consumer.perform_seek()  # as after a rebalance
    report(await app.consumer.position(partition))


async def fetch_wait(values):
    report(app.consumer._thread._consumer._fetcher._fetch_max_wait_ms)


@app.agent(app.topic(f"{settings.prefix}-tweets"))
async def agent(stream):
    await process_merged(stream, lambda message: [message.value], globals()[sys.argv[1]], 1, 0)


run(app)
