"""A deleted tweet's text leaves Kafka, and nothing else does."""

import json
import time
from contextlib import closing

import pytest
from kafka import KafkaConsumer, OffsetAndMetadata

from moodwire.connectors.kafka.dead_letters import RefusedRecords
from moodwire.connectors.kafka.sweeping import sweep
from moodwire.connectors.kafka.topics import configs_of, create_topics
from moodwire.kafka_topics import KafkaTopics
from moodwire.records import DeleteAccount, DeletePost
from moodwire.settings import Settings
from moodwire.streams.pipeline.reconcile import Deletions
from tests.cluster.test_deletions import remembered
from tests.files.posts import jetstream, uri, x_post, x_reply
from tests.stored.released import restore_cluster
from tests.support import eventually

HOURS = 4 / 3600  # so that a segment lasts a second


def post(id, text, **fields):
    return {"id": id, "text": f"{text} #tag", "author": "ann", "conversation_id": "1"} | fields


def test_deleted_text_leaves_every_topic_and_other_tweets_stay(cluster, stand_in):
    def send(*records):
        cluster.send(*(r if isinstance(r, bytes) else json.dumps(r).encode() for r in records))

    cluster.settings["erase_within_hours"] = HOURS
    cluster.run("setup", "--partitions", 2)
    stand_in.refused_ids = {"6", "7"}
    page = x_reply([x_post(11, "regret in a page"), x_post(12, "kept", created_at="never")])
    send(
        post("1", "regret that opens"),
        post("2", "kept reply", created_at=time.time() - 60),
        post("3", "RT regret that opens", repost_of="1", author="bob"),
        post("4", "regret of an account", author="cy", author_id="44"),
        post("5", "regret with no date", created_at="never"),
        post("6", "regret that the index refuses"),
        post("7", "kept though the index refuses it"),
        post("2", "kept rival"),
        post("2", "kept second rival"),
        b'{"id": "8", "text": "regret, cut sh',
        b'{"id": "9", "reply_to_id": "1", "text": "kept, cut sh',
        page,
    )
    worker = cluster.worker(model="vader", elasticsearch_url=stand_in.url)
    cluster.indexed(5)
    eventually(cluster.caught_up)
    assert {"labeled", "dead-letter", "author-changelog"} <= cluster.topics_with(b"regret")

    send(*({"id": id, "action": "delete"} for id in ("1", "5", "6", "8", "11")))
    send({"id": "44", "action": "delete_account"})
    eventually(lambda: not cluster.topics_with(b"regret"))
    assert cluster.latest("labeled")["2"]["text"] == "kept reply #tag"
    assert {id for id, result in cluster.latest("labeled").items() if result} == {"2"}
    assert "kept reply #tag" in remembered(cluster)
    records = [letter["record"] for letter in cluster.latest("dead-letter").values()]
    assert sorted("kept" in record for record in records) == [False] * 3 + [True] * 5
    assert worker.metric("moodwire_rejects_total") == 8  # and no filler
    assert worker.metric("moodwire_sweep_failing") == 0


def test_a_sweep_drops_nothing_that_any_group_has_yet_to_read(cluster):
    def left_after_reading(**offsets):
        for name, offset in offsets.items():
            group = cluster.prefix + name.removeprefix("ours")
            with closing(KafkaConsumer(bootstrap_servers=cluster.brokers, group_id=group)) as it:
                it.assign([partition])
                it.commit({partition: OffsetAndMetadata(offset, "", -1)})
        sweep(settings, lambda _: [])
        return b"".join(cluster.values("tweets"))

    create_topics(settings := Settings(**cluster.settings, partitions=1))
    cluster.send(b"a", b"b", b"c", timestamp_ms=int(1000 * (time.time() - 400 * 86_400)))
    cluster.send(b"d")
    (partition,) = cluster.ends("tweets")
    assert left_after_reading() == b"abcd"
    assert left_after_reading(ours=2, theirs=1) == b"bcd"
    assert left_after_reading(theirs=4) == b"cd"
    assert left_after_reading(ours=4) == b"d"  # which is only a moment old


def test_results_and_dead_letters_expire_on_their_day(cluster):
    create_topics(settings := Settings(**cluster.settings, partitions=1))
    for topic, days in (("labeled", 7), ("dead-letter", 30)):
        for key, age in ((b"old", days + 0.1), (b"young", days - 0.1)):
            time_ms = int(1000 * (time.time() - age * 86_400))
            cluster.send(key, topic=topic, key=key, timestamp_ms=time_ms)
        sweep(settings, lambda _: [])
        assert cluster.values(topic) == [b"young"]


def test_the_released_topics_keep_their_records_and_get_the_new_settings(cluster):
    def configs():
        with cluster.admin() as admin:
            return configs_of(admin, [*topics.queues, topics.labeled, topics.dead_letter])

    restore_cluster(cluster)
    topics, names = KafkaTopics(cluster.prefix), cluster.topics()
    before = {name: cluster.values(name) for name in names}
    create_topics(Settings(**cluster.settings))
    assert {name: cluster.values(name) for name in names} == before
    eventually(lambda: {its["segment.ms"] for its in configs().values()} == {str(6 * 3_600_000)})
    assert {n: (c["cleanup.policy"], int(c["retention.ms"])) for n, c in configs().items()} == {
        **dict.fromkeys(topics.queues, ("delete", -1)),
        topics.labeled: ("compact,delete", 7 * 86_400_000),
        topics.dead_letter: ("compact,delete", 30 * 86_400_000),
    }


V1 = {"id_str": "3", "text": "kept", "user": {"id_str": "9", "screen_name": "ann"}}


@pytest.mark.parametrize(
    ("record", "is_left"),
    [
        (post("1", "regret" * 9000), False),
        (post("2", "regret", repost_of="1", created_at="never"), False),
        (post("2", "regret", author_id="44", created_at="never"), False),
        (x_reply(x_post(2, "kept"), x_post(1, "regret")), True),
        (x_reply([x_post(1, "regret"), x_post(2, "kept")]), True),
        ([post("2", "kept", reply_to_id="1"), post("1", "regret")], True),
        (V1 | {"quoted_status": V1 | {"id_str": "1", "text": "regret"}}, True),
        (V1 | {"text": "RT regret", "retweeted_status": V1 | {"id_str": "1"}}, False),
        (jetstream("a", 1, text="regret"), False),
    ],
)
def test_a_refused_record_loses_just_its_deleted_tweets(record, is_left):
    deletions = Deletions([DeletePost("1"), DeletePost(uri("a")), DeleteAccount("44")])
    refused, text = RefusedRecords(), json.dumps(record)
    assert any(map(deletions.reach, refused.tweets_in(text)))
    rest = refused.without(text, deletions)
    assert ("regret" in rest, "kept" in rest) == (False, is_left)
