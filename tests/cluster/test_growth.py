"""More partitions for a cluster that is in use: by `setup`, and by hand."""

import json
import time
from contextlib import closing
from types import SimpleNamespace
from unittest import mock

import pytest
from kafka import KafkaProducer, OffsetAndMetadata

from moodwire import wiring
from moodwire.connectors.kafka import growing
from moodwire.connectors.kafka.topics import check_partitions
from moodwire.errors import MoodwireError
from moodwire.kafka_topics import TABLES, partition_of
from moodwire.records import THREADS, InContext, Post
from moodwire.settings import Settings
from moodwire.streams.cluster import growth, wire
from moodwire.streams.cluster.window_agents import FEWEST_IDS, PAGE, SavedWindows
from moodwire.streams.pipeline.windows import ROUTES
from tests.cluster.test_pipeline import contexts, embedded
from tests.outside import Receiver
from tests.support import at, eventually, generated, incident, jsonl


def as_records(outgoing):
    return [SimpleNamespace(**o._asdict(), timestamp=0, offset=n) for n, o in enumerate(outgoing)]


def attach(thread, changelog, partitions, items):
    """Do as workers would that had just recovered this changelog, and add to it."""
    parts = [SavedWindows(thread, 1000) for _ in range(partitions)]
    for record in changelog:
        parts[record.partition].restore(record.key, record.value)
    for item in items:
        n = partition_of(ROUTES[thread](item.tweet) or "", partitions)
        changelog += [wire.Outgoing("log", n, *change) for change in parts[n].attach([item])]
    return items


@pytest.mark.parametrize("thread", THREADS)
@pytest.mark.parametrize(("old", "new"), [(1, 4), (2, 3), (4, 6), (3, 6)])
def test_windows_offers_and_evicted_ids_go_on_as_if_nothing_had_moved(thread, old, new):
    def items(numbers):
        texts = [
            *(f"hello #tag{n}" for n in range(6)),
            "Buy now, with free shipping on all kettles",
        ]
        texts.append(f"{texts[-1]} #sale")
        return [
            InContext(Post(f"{n}", texts[n % 8], f"a {n % 7}", at(n), conversation_id=f"c{n % 9}"))
            for n in numbers
        ]

    kept, grown, replayed_and_new = [], [], [*range(20), *range(100, 130)]
    for changelog in (kept, grown):
        attach(thread, changelog, old, items(range(100)))
    grown += [r for step in growth.moved(thread, as_records(grown), old, new, 1) for r in step]
    expected = attach(thread, kept, old, items(replayed_and_new))
    assert attach(thread, grown, new, items(replayed_and_new)) == expected
    assert any(item.copies for item in expected) == (thread == "hashtag")


def test_a_partition_inherits_no_more_evicted_ids_than_it_would_keep_and_the_latest_ones():
    ids = [f"{n}" for n in range(2 * FEWEST_IDS)]
    pages = [
        wire.Outgoing("log", n % 2, PAGE + b"%d" % n, wire.encode(dict.fromkeys(some, 0)))
        for n in range(50)
        if (some := ids[1000 * n :][:1000])
    ]
    added, _ = growth.moved("author", as_records(pages), 2, 3, 1)
    inherited = [id for r in added if r.partition == 2 for id in wire.decode_evicted(r.value)]
    assert inherited == ids[FEWEST_IDS:]


def tables(cluster):
    """Each key's value. No key may be left in two partitions."""
    changelogs = (cluster.compacted(f"{table}-changelog") for table in TABLES)
    return sorted((r.topic, r.key, r.value) for its in changelogs for r in its if r.key[:1] != PAGE)


def leave_unread(cluster, records, partitions):
    """Have by-author read again from its start, as after a kill, and then these records."""
    topic, starts = f"{cluster.prefix}-by-author", cluster.ends("by-author")
    posts = (Post(r["id"], r["text"], r["author"], at(5000 + n)) for n, r in enumerate(records))
    keyed = [(0, post.author, InContext(post)) for post in posts]
    with closing(KafkaProducer(bootstrap_servers=cluster.brokers)) as producer:
        for _, partition, _, value in wire.route(keyed, topic, partitions):
            producer.send(topic, value, partition=partition).get()
    with cluster.admin() as admin:
        admin.alter_group_offsets(
            cluster.prefix, dict.fromkeys(starts, OffsetAndMetadata(0, "", -1))
        )


def cut_short(cluster, partitions, writes):
    """Run `setup`, and end it in the middle of the write that follows so many."""
    send, left = growing.send_all, iter(range(writes, -1, -1))

    def send_until_killed(producer, records):
        if next(left):
            return send(producer, records)
        send(producer, records[: len(records) // 2])
        raise KeyboardInterrupt

    with (
        pytest.raises(KeyboardInterrupt),
        mock.patch.object(growing, "send_all", send_until_killed),
    ):
        wiring.set_up_cluster(Settings(**cluster.settings, partitions=partitions))


def test_a_stopped_cluster_grows_through_interruptions_and_keeps_all_that_it_had(cluster):
    assert partition_of("Acme", 2) != partition_of("Acme", 5)
    records = [
        {"id": f"{n}", "text": f"hello #tag{n % 3}", "author": f"a{n % 7}"}
        | {"created_at": at(n if n < 100 else 4900 + n).isoformat()}
        for n in range(160)
    ]
    with Receiver(*[503] * 1000) as hook:
        cluster.run("setup", "--partitions", 2)
        worker = cluster.worker("--brand", "Acme", model="vader", webhook_url=hook.url)
        cluster.run("produce", "-", stdin=jsonl(records[:100] + incident(time.time())))
        eventually(lambda: len(hook.statuses) < 1000 and cluster.caught_up())
        assert "while workers run" in cluster.run("setup", "--partitions", 5, status=2).stderr
        assert len(cluster.ends("tweets")) == 2
        assert worker.stop() == 0
    before, (shift,) = tables(cluster), cluster.documents("shifts")
    leave_unread(cluster, records[100:130], 2)
    for partitions, writes in ((3, 0), (5, 1), (5, 2)):
        cut_short(cluster, partitions, writes)
        with pytest.raises(MoodwireError, match=f"setup --partitions {partitions}"):
            check_partitions(Settings(**cluster.settings))
    assert "(5 partitions)" in cluster.run("setup", "--partitions", 5).stderr
    assert tables(cluster) == before
    assert "cannot take any away" in cluster.run("setup", "--partitions", 2, status=2).stderr
    with Receiver() as later:
        worker = cluster.worker(model="vader", webhook_url=later.url)
        cluster.run("produce", "-", stdin=jsonl(records[130:]))
        found = cluster.indexed(160 + len(incident(0)))
        eventually(lambda: later.bodies and cluster.caught_up())
        assert [(b["event"], b["shift"]["id"]) for b in later.bodies] == [("detected", shift["id"])]
    expected = contexts(embedded(records), "author")
    assert {id: contexts(found, "author")[id] for id in expected} == expected
    assert [(s["id"], s["ended_at"]) for s in cluster.documents("shifts")] == [(shift["id"], None)]
    assert worker.metric("moodwire_shift_open", brand="Acme") == 1


@pytest.mark.parametrize("changed", ["tweets", "every topic"])
def test_a_change_by_hand_is_named_at_once_and_mended_by_setup(cluster, background, changed):
    records, way_on = generated(60), "`moodwire setup --partitions 4`"
    cluster.run("setup", "--partitions", 2)
    worker = cluster.worker("--brand", "Acme", model="vader")
    producer = background("produce", "-", **cluster.settings)

    def produce(some):
        producer.process.stdin.write(jsonl(some).encode())
        producer.process.stdin.flush()

    produce(records[:30])
    cluster.indexed(30)
    with cluster.admin() as admin:
        names = [changed] if changed == "tweets" else cluster.topics()
        admin.create_partitions({f"{cluster.prefix}-{name}": 4 for name in names})
    assert worker.process.wait(60) == 2
    producer.wait_for(way_on)
    assert way_on in worker.said
    assert "Traceback" not in worker.said
    for command in (["worker"], ["produce", "-"], ["setup"]):
        said = cluster.run(*command, status=2).stderr
        assert f"{cluster.prefix}-tweets has 4 partitions, but was set up with 2" in said
    cluster.send(*(json.dumps(record).encode() for record in records[30:45]), partition=3)
    cluster.run("setup", "--partitions", 4)
    cluster.worker(model="vader")
    produce(records[45:])
    cluster.indexed(60)

    edits = [record | {"text": "edited", "edits": 1} for record in records[:15]]
    produce(edits + [{"id": record["id"], "action": "delete"} for record in records[15:30]])
    texts = {(r["id"], r["text"]) for r in edits + records[30:]}

    def labeled():
        results = (json.loads(record.value) for record in cluster.compacted("labeled"))
        return {(result["id"], result["text"]) for result in results}

    eventually(lambda: labeled() == texts, 60)
    assert {record.partition for record in cluster.records("labeled")} == {0, 1, 2, 3}


def test_an_upgrade_mends_the_tables_of_a_cluster_that_was_grown_by_hand(cluster):
    cluster.run("setup", "--partitions", 6)
    with cluster.admin() as admin:
        admin.delete_topics([f"{cluster.prefix}-partitions"])  # Earlier releases had none.
    cluster.send(b"state", topic="brand-changelog", key=b"ann", partition=1)
    cluster.run("setup")
    assert [(r.partition, r.value) for r in cluster.compacted("brand-changelog")] == [(3, b"state")]
