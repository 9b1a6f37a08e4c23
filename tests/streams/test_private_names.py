"""The private names of Faust and aiokafka that the runtime rests on. These tests need no broker."""

import ast
import asyncio
import importlib
import inspect
import re
from pathlib import Path
from unittest.mock import AsyncMock

import aiokafka
import pytest
from aiokafka.client import AIOKafkaClient
from aiokafka.consumer.fetcher import FetchError
from aiokafka.errors import (
    GroupAuthorizationFailedError,
    KafkaConnectionError,
    TopicAuthorizationFailedError,
)
from faust.transport.drivers import aiokafka as driver

from moodwire.settings import Settings
from moodwire.streams.cluster import runtime
from moodwire.streams.cluster.runtime import consumer as fetching
from moodwire.streams.cluster.runtime.worker import new_app

PRIVATE = {
    "_new_consumer_thread": "Faust's only hook for another consumer thread",
    "_create_worker_consumer": "Faust has no settings for the fetch wait, size and isolation level",
    "_ensure_producer": "Faust offers no `send_batch`, `partitions_for` or metadata request",
    "_coordinator": "`getmany` alone reports the group's errors, and it waits through a rebalance",
    "_fetcher": "it holds the next two",
    "_records": "which partitions have records, without taking them",
    "_create_fetch_waiter": "to wait for records, without taking them",
}
TWEETS = aiokafka.TopicPartition("tweets", 0)


def private_names(source, namespace):
    """Those in `source` that are not its own: of other objects, or of a library's base class."""

    def names(node):
        match node:
            case ast.Attribute(attr=name) | ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                return [name]
            case ast.Name(name, ast.Store()):
                return [name]
        return []

    tree, found = ast.parse(source), set()
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(owner, name) if ast.unparse(owner) not in ("self", "os"):
                found.add(name)
            case ast.alias(name) | ast.ImportFrom(str(name)):
                found.update(name.split("."))
            case ast.Call(ast.Name("getattr" | "setattr"), [_, ast.Constant(name), *_]):
                found.add(name)
            case ast.ClassDef(name):
                bases = namespace[name].__mro__
                theirs = [b for b in bases if re.match(r"(faust|mode|aiokafka)\.", b.__module__)]
                words = set(re.findall(r"\w+", "".join(map(inspect.getsource, theirs))))
                found.update(n for inner in ast.walk(node) for n in names(inner) if n in words)
    return {name for name in found if re.match(r"_[^_]", name)}


def test_the_runtime_uses_just_the_listed_names():
    found = set()
    for path in Path(runtime.__file__).parent.glob("*.py"):
        module = importlib.import_module(f"{runtime.__name__}.{path.stem}")
        found |= private_names(path.read_text(), vars(module))
    assert found == set(PRIVATE)


def test_each_way_to_use_a_private_name_is_noticed():
    source = """
from faust.transport.drivers.aiokafka import Consumer, _TopicPartition
class Ours(Consumer):
    _commit_every = _own = 1
    def _commit(self):
        return self._gap, self._own, self.app._attachments, getattr(self, "_acked")
"""
    exec(source, namespace := {"__name__": "ours"})
    used = {"_TopicPartition", "_commit_every", "_commit", "_gap", "_attachments", "_acked"}
    assert private_names(source, namespace) == used


@pytest.fixture
def app(monkeypatch):
    """Its clients start without connecting."""
    offline = {
        "bootstrap": AsyncMock(),
        "coordinator_lookup": AsyncMock(side_effect=KafkaConnectionError),
        "force_metadata_update": lambda _: asyncio.create_task(asyncio.sleep(0.01)),
    }
    for name, method in offline.items():
        monkeypatch.setattr(AIOKafkaClient, name, method)
    app = new_app(Settings.load())
    yield app
    app.loop.close()
    asyncio.set_event_loop(None)


def with_consumer(app, check):
    async def run():
        thread = app.consumer.thread
        await thread.on_start()
        try:
            await asyncio.wait_for(check(thread), 5)
        finally:
            await thread.kafka.stop()

    app.loop.run_until_complete(run())


def test_new_consumer_thread_makes_the_thread_that_faust_uses(app, monkeypatch):
    monkeypatch.setattr(fetching.FetchingThread, "assignment", lambda _: "ours")
    assert app.consumer.assignment() == "ours"


def test_create_worker_consumer_makes_the_consumer_that_faust_uses(app):
    async def check(thread):
        thread.kafka.assign([TWEETS])
        assert thread.assignment() == {TWEETS}

    with_consumer(app, check)


def test_create_worker_consumer_differs_from_fausts_in_three_arguments(app, monkeypatch):
    for module in (aiokafka, fetching):
        monkeypatch.setattr(module, "AIOKafkaConsumer", dict)
    thread = app.consumer.thread
    ours = thread._create_worker_consumer(app.transport)
    fausts = driver.AIOKafkaConsumerThread._create_worker_consumer(thread, app.transport)
    fausts.pop("api_version", None)  # aiokafka ignores it
    differing = {name for name in ours | fausts if ours.get(name) != fausts.get(name)}
    assert differing == {"fetch_max_wait_ms", "fetch_min_bytes", "isolation_level"}


def test_ensure_producer_gives_aiokafkas_producer(app):
    async def check():
        await app.producer.on_start()
        try:
            assert isinstance(app.kafka_producer, aiokafka.AIOKafkaProducer)
        finally:
            await app.producer.on_stop()

    app.loop.run_until_complete(check())


def test_coordinator_reports_the_groups_errors_to_an_idle_fetch(app):
    async def check(thread):
        thread.kafka._coordinator._push_error_to_user(GroupAuthorizationFailedError()).close()
        with pytest.raises(GroupAuthorizationFailedError):
            await thread.fetch(set(), 0)

    with_consumer(app, check)


def test_fetcher_records_holds_by_partition_what_getmany_would_take(app):
    async def check(thread):
        thread.kafka.assign([TWEETS])
        records = thread.kafka._fetcher._records
        error = TopicAuthorizationFailedError()
        records[TWEETS] = FetchError(error=error, backoff=0)
        with pytest.raises(TopicAuthorizationFailedError):
            await thread.kafka.getmany(TWEETS)
        assert not records

    with_consumer(app, check)


def test_create_fetch_waiter_is_woken_by_a_fetch_that_brings_records(app):
    async def check(thread):
        fetcher, requests = thread.kafka._fetcher, iter([[(1, "a request")]])
        fetcher._get_actions_per_node = lambda _: (next(requests, []), {}, None, False, [])
        fetcher._proc_fetch_request = AsyncMock(return_value=True)
        arrival = fetcher._create_fetch_waiter()
        thread.kafka.assign([TWEETS])
        await arrival

    with_consumer(app, check)
