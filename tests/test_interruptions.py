"""After a kill or Ctrl-C at any moment, the same command ends with what an unbroken run stores."""

import random
import signal
import sqlite3
import threading
import time
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
from msgspec import structs

from moodwire.connectors.stores.sqlite.queries import SqliteQueries
from moodwire.connectors.stores.sqlite.store import SqliteStore
from moodwire.ports import Selection
from moodwire.records import Parent, Post
from tests.monitor import process_with
from tests.outside import Handler, Loopback, Receiver
from tests.support import at, eventually, generated, incident, jsonl, moodwire, write_jsonl

SETTINGS = {"model": "vader", "port": 0, "brands": '{"Acme": ""}', "batch_size": 16}

pytestmark = pytest.mark.usefixtures("signals_heard")


def stored(folder):
    views = SqliteQueries(Path(folder))
    results = [result for batch in views.in_time_order(Selection()) for result in batch]
    shifts = [structs.replace(shift, announced_at=None) for shift in views.shifts(Selection())]
    found = views.feed(Selection(words="kettle"), 10_000)
    return results, found, shifts, views.tallies([0, 3600 * 10**6])


def count_stored():
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect("file:.moodwire/moodwire.db?mode=ro", uri=True)) as db,
    ):
        return db.execute("SELECT count(*) FROM tweets").fetchone()[0]
    return 0


def notices(hook):
    return [(body["event"], body["shift"]["id"]) for body in hook.bodies]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """An incident among tweets with context, and what one run makes of it."""
    folder, records = tmp_path_factory.mktemp("unbroken"), incident(time.time() - 60)
    others = zip(generated(len(records)), records, strict=True)
    records += [other | {"created_at": beside["created_at"]} for other, beside in others]
    file = write_jsonl(folder / "t.jsonl", records)
    with Receiver() as hook:
        moodwire("watch", file, "--once", data_dir=folder, webhook_url=hook.url, **SETTINGS)
    assert [event for event, _ in notices(hook)] == ["detected"]
    return SimpleNamespace(file=file, count=len(records), stored=stored(folder), told=notices(hook))


@pytest.mark.parametrize(("number", "seed"), [(signal.SIGKILL, 1), (signal.SIGINT, 2)])
def test_watch_ends_as_if_unbroken(unbroken, background, number, seed):
    rng, command = random.Random(seed), ("watch", unbroken.file, "--once")
    with Receiver() as hook:
        for count in [0, *sorted(rng.sample(range(1, unbroken.count), 2))]:
            count = count and max(count, count_stored() + 1)  # 0 is while the store is being made
            watch = background(*command, webhook_url=hook.url, **SETTINGS)
            while watch.process.poll() is None:
                if Path(".moodwire").exists() and count_stored() >= count:
                    time.sleep(rng.uniform(0, 0.02))
                    watch.process.send_signal(number)
                    watch.process.wait(60)
                time.sleep(0.005)
            assert watch.process.returncode in (0, 130, -number), watch.said
            assert "Traceback" not in watch.said
        moodwire(*command, webhook_url=hook.url, **SETTINGS)
    assert stored(".moodwire") == unbroken.stored
    # Only a kill between a notice and its answer can repeat it, and then under the same id.
    told = list(dict.fromkeys(notices(hook))) if number == signal.SIGKILL else notices(hook)
    assert told == unbroken.told


def test_a_notice_under_way_at_ctrl_c_is_not_sent_again(unbroken, background):
    asked, may_answer = [], threading.Event()

    class Slow(Handler):
        def do_POST(self):
            asked.append(self.body())
            may_answer.wait(60)
            self.reply(200)

    with Loopback(Slow) as hook:
        watch = background("watch", unbroken.file, "--once", webhook_url=hook.url, **SETTINGS)
        eventually(lambda: asked)
        watch.process.send_signal(signal.SIGINT)
        may_answer.set()
        watch.process.wait(60)
        moodwire("watch", "-", webhook_url=hook.url, **SETTINGS)
    assert len(asked) == 1


def test_a_stopped_label_leaves_no_output_and_the_next_run_clears_up_after_a_kill(background):
    for number, left in ((signal.SIGTERM, 0), (signal.SIGKILL, 1)):
        label = background("label", "-", "-o", "out.jsonl", model="vader")
        eventually(lambda: list(Path().glob(".out*")))
        label.process.send_signal(number)
        assert label.process.wait(60) in (130, -signal.SIGKILL)
        assert (len(list(Path().glob(".out*"))), Path("out.jsonl").exists()) == (left, False)
    moodwire("label", "-", "-o", "out.jsonl", stdin=jsonl(generated(3)), model="vader")
    assert list(Path().glob("*out*")) == [Path("out.jsonl")]


def thread(count):
    parent = Parent("0", "the parent", created_at=at(0))
    return [parent] + [Post(str(n), "a reply", None, at(n), "0") for n in range(1, count + 1)]


def test_a_parent_returns_to_its_window_with_a_new_reply_but_not_when_a_file_is_read_again():
    with SqliteStore(Path("data")) as store:
        process_with(store)(thread(6))
        process = process_with(store)
        assert process(thread(7))[0].context.conversation == ["2", "3", "4", "5", "6"]
        process(thread(0))
        assert process(thread(8)[-1:])[0].context.conversation == ["4", "5", "6", "7", "0"]
