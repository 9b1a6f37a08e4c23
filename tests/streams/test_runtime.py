"""What an agent may expect of its batches and its table. These tests need no broker."""

import asyncio
from types import SimpleNamespace

import pytest
from faust.types import TP

from moodwire.errors import UnavailableError
from moodwire.records import InContext, Tweet
from moodwire.settings import Settings
from moodwire.streams.alerting.state import BrandState
from moodwire.streams.brands.inheritance import NOTHING
from moodwire.streams.cluster import retrying
from moodwire.streams.cluster.runtime import Runtime, inlet
from moodwire.streams.cluster.runtime import worker as watchdog
from moodwire.streams.cluster.runtime.inlet import Assignment, Fetched
from moodwire.streams.cluster.shift_agent import StateTable
from moodwire.streams.cluster.window_agents import WindowTable
from moodwire.streams.health import Health

TWEETS = TP("tweets", 0)


class Fed:
    """An agent that runs `body` on each batch, with one record a batch."""

    def __init__(self, body, stateless=False):
        self.inlet = inlet.Inlet(lambda fetched: fetched.records, 1, 0, stateless)
        self._body, self._fetches, self._begun = body, asyncio.Queue(), asyncio.Event()
        self.task = asyncio.create_task(self.inlet.feed(self._loop, self._stream()))
        self.assign()

    def assign(self):
        self.assignment = Assignment(open=True)
        self.assignment.start_at({TWEETS: 0})

    @property
    def done(self):
        return self.assignment.done[TWEETS]

    async def begin(self, offset):
        self._begun.clear()
        self._fetches.put_nowait((self.assignment, [Fetched(TWEETS, offset, offset + 1, [offset])]))
        await asyncio.wait_for(self._begun.wait(), 5)

    async def _stream(self):
        while True:
            yield await self._fetches.get()

    async def _loop(self):
        async for _ in self.inlet:
            self._begun.set()
            if await self._body() == "break":
                break


def test_a_rebalance_waits_for_a_batch_which_is_done_when_the_next_is_asked_for(monkeypatch):
    async def check():
        fed = Fed((release := asyncio.Event()).wait)
        await fed.begin(0)
        settling = asyncio.create_task(fed.inlet.settle())
        await asyncio.wait([settling], timeout=0.05)
        assert (settling.done(), fed.done) == (False, 0)
        release.set()
        await settling
        assert fed.done == 1

    monkeypatch.setattr(inlet, "_GRACE_S", 0)
    asyncio.run(check())


def test_a_stateless_agents_stuck_batch_is_dropped_and_its_loop_starts_again(monkeypatch):
    async def check():
        fed = Fed((release := asyncio.Event()).wait, stateless=True)
        await fed.begin(0)
        await fed.inlet.settle()
        ended = fed.assignment
        release.set()
        fed.assign()
        await fed.begin(0)
        assert (ended.done[TWEETS], fed.done) == (0, 1)

    monkeypatch.setattr(inlet, "_GRACE_S", 0)
    asyncio.run(check())


@pytest.mark.parametrize(
    ("ending", "error"),
    [(KeyError(), KeyError), ("break", RuntimeError), (asyncio.CancelledError(), RuntimeError)],
)
def test_an_agent_that_leaves_its_loop_fails_with_its_batch_not_done(ending, error):
    async def body():
        if isinstance(ending, BaseException):
            raise ending
        return ending

    async def check():
        fed = Fed(body)
        await fed.begin(0)
        with pytest.raises(error):
            await fed.task
        await asyncio.wait_for(fed.inlet.settle(), 5)
        assert fed.done == 0

    asyncio.run(check())


@pytest.fixture
def runtime():
    yield (runtime := Runtime(Settings.load(), partitions=4))
    runtime.app.loop.close()
    asyncio.set_event_loop(None)


def test_a_table_gives_a_keys_window_while_it_has_the_partition(runtime):
    def context_of(id, author):
        table.attach([(2, item := InContext(Tweet(id, "hello", author)))])
        return [entry.id for entry in item.author]

    table = WindowTable(runtime, "author", lambda entry: NOTHING)
    assert [context_of(id, "ann") for id in "abc"] == [[], ["a"], ["a", "b"]]
    assert context_of("d", "bob") == []
    (faust_table,) = runtime.app.tables.values()
    revoked = {TP(runtime.topics.changelog("author"), 2)}
    runtime.app.loop.run_until_complete(faust_table.on_rebalance(set(), revoked, set()))
    assert context_of("e", "ann") == []


def test_the_brand_table_gives_a_brands_saved_state(runtime):
    table, state = StateTable(runtime), BrandState(history_until_s=7.0)
    record = table.put("Acme", state)
    state.history_until_s = 8
    assert table.states() == {"Acme": BrandState(history_until_s=7.0)}
    assert (record.key, record.value) == (b"Acme", table.states()["Acme"].encode())


def test_a_brands_state_is_sent_again_only_when_more_than_its_last_tweets_time_changed(runtime):
    table, state = StateTable(runtime), BrandState()
    for now_s, is_news in ((1000, True), (1001, False), (1002, False), (2000, True)):
        state.pulse.beat(now_s, started_s=0)  # the last comes after a pause, which it notes
        assert bool(table.put("Acme", state)) == is_news
    assert table.states()["Acme"].pulse.quiet_s(5000, started_s=4000) == 1000


def test_only_an_unavailable_server_is_tried_again(monkeypatch, caplog):
    errors = [KeyError(), *[UnavailableError("away")] * 3]

    def call():
        raise errors.pop()

    monkeypatch.setattr(retrying, "_FIRST_RETRY_S", 0.01)
    monkeypatch.setattr(retrying, "_LONGEST_RETRY_S", 0.03)
    with pytest.raises(KeyError):
        asyncio.run(retrying.Retrying(Health(60), "agent")(call))
    assert caplog.messages == [f"away; trying again in {s} s" for s in (0.01, 0.02, 0.03)]


def test_a_busy_agent_is_not_stuck_while_the_request_for_its_lag_hangs(monkeypatch):
    async def scenario():
        current, tasks, now = Assignment(open=True), [], SimpleNamespace(s=0)
        current.start_at({TWEETS: 0})
        consumer = SimpleNamespace(current=current, inlets={"tweets": None}, recovered=0)
        consumer.highwaters = lambda *_: asyncio.Event().wait()
        health = Health(10, lambda: now.s)
        health.watch(consumer.inlets)
        watchdog.Watchdog(SimpleNamespace(consumer=consumer, task=tasks.append), health)
        running = [asyncio.create_task(task(None)) for task in tasks[1:]]  # all but the broker's

        async def fault_after(records):
            now.s, current.done[TWEETS] = now.s + 60, current.done[TWEETS] + records
            for _ in range(5):
                await asyncio.sleep(0)
            return health.unhealthy()

        faults = [await fault_after(records) for records in (1, 1, 0)]
        assert not any(task.done() for task in running)
        return faults

    monkeypatch.setattr(watchdog, "_EVERY_S", 0)
    assert asyncio.run(scenario()) == [None, None, "no progress on tweets for 5 s"]
