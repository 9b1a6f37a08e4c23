"""setup, produce and worker, on real Kafka and the real search server."""

import asyncio
import json
from contextlib import closing
from pathlib import Path

import pytest
import trustme
from aiokafka import AIOKafkaProducer
from cryptography.hazmat.primitives import serialization as keys
from kafka import KafkaProducer

from moodwire.connectors.kafka.tweets import TweetRecords
from moodwire.errors import BadRecordError
from moodwire.records import THREADS
from tests import servers
from tests.support import eventually, generated, jsonl, moodwire, parsed, write_jsonl


def by_id(done):
    return {result["id"]: result for result in parsed(done.stdout)}


def embedded(records):
    return by_id(moodwire("label", "-", stdin=jsonl(records), model="vader"))


def contexts(results, *threads):
    return {id: [r["context"][t] for t in threads or THREADS] for id, r in results.items()}


def context_tweets(results):
    return sum(len(ids) for threads in contexts(results).values() for ids in threads)


def test_one_partition_gives_the_embedded_runners_results(cluster, stand_in):
    stream = jsonl(generated(2000, late=0.1))
    cluster.run("setup", "--partitions", 1, elasticsearch_url=stand_in.url)
    cluster.settle(*(cluster.worker(elasticsearch_url=stand_in.url) for _ in range(2)))
    cluster.run("produce", "-", stdin=stream)
    moodwire("watch", "-", "--port", 0, stdin=stream)
    expected, found = by_id(moodwire("export")), cluster.indexed(2000)
    assert contexts(found) == contexts(expected)
    for id, result in expected.items():
        assert found[id] == result | {"scores": pytest.approx(result["scores"], abs=2e-4)}
    assert {result["model"] for result in found.values()} == {"mhlstm"}
    assert stand_in.clients == {"elasticsearch-py"}
    eventually(lambda: len(cluster.records("labeled")) >= 2000)
    assert cluster.latest("labeled") == found


def test_six_partitions_keep_authors_exact_and_batches_large(cluster, tmp_path):
    records = generated(9000)
    cluster.run("setup")
    workers = [cluster.worker(model="vader") for _ in range(2)]
    cluster.settle(*workers)
    cluster.run("produce", write_jsonl(tmp_path / "t.jsonl", records[::-1]))
    found, expected = cluster.indexed(9000), embedded(records)
    assert contexts(found, "author") == contexts(expected, "author")
    print("share of context", context_tweets(found) / context_tweets(expected))
    assert context_tweets(found) >= 0.8 * context_tweets(expected)
    for id, threads in contexts(found).items():
        assert all(other < id for ids in threads for other in ids)

    def total(name):
        return sum(worker.metric(name) for worker in workers)

    eventually(lambda: total("moodwire_tweets_total") >= 9000)
    assert total("moodwire_batch_size_sum") / total("moodwire_batch_size_count") >= 100
    assert all(worker.metric("moodwire_tweets_total") for worker in workers)
    eventually(lambda: total("moodwire_lag_records") == 0)
    assert [worker.stop() for worker in workers] == [0, 0]


def test_labelers_run_apart_and_windows_and_conversations_outlive_their_worker(cluster):
    records = generated(800)
    cluster.run("setup", "--partitions", 1)
    windows = cluster.worker("--role", "windows", elasticsearch_url="http://127.0.0.1:1")
    labeler = cluster.worker("--role", "labeler", model="vader")
    cluster.settle(windows, labeler)
    cluster.send(*(json.dumps(record).encode() for record in records[:300]))
    cluster.indexed(300)
    assert windows.metric("moodwire_tweets_total") == 0
    assert windows.stop() == 0
    cluster.worker(model="vader")
    cluster.send(*(json.dumps(record).encode() for record in records[300:600]))
    cluster.indexed(600)
    cluster.run("produce", "-", stdin=jsonl(records[600:]))  # which must learn the conversations
    assert contexts(cluster.indexed(800)) == contexts(embedded(records))


def test_bad_records_go_to_the_dead_letter_topic_and_the_rest_is_stored(cluster):
    bad = [b"\xff\xfe", b"{cut", b"[" * 200_000, b'{"id": "7"}', None, b"x" * 990_000]
    bad.append(b'{"id": "8", "hashtags": []}')
    cluster.run("setup", "--partitions", 1)
    cluster.send(b'{"text": "no id or time", "__faust": {"ns": "x"}}', *bad, b'{"statuses": []}')
    cluster.send(b'{"text": "wrong topic"}', topic="contexts")
    with closing(
        KafkaProducer(bootstrap_servers=cluster.brokers, transactional_id="t")
    ) as producer:
        producer.init_transactions()
        for n in range(3):  # each commit leaves a gap in the offsets
            producer.begin_transaction()
            producer.send(
                f"{cluster.prefix}-tweets", b'{"text": "future", "date": "2099-01-0%d"}' % (n + 1)
            )
            producer.commit_transaction()
        producer.begin_transaction()
        producer.send(f"{cluster.prefix}-tweets", b'{"text": "aborted"}').get()
        producer.abort_transaction()

    async def send_compressed(codec):
        async with AIOKafkaProducer(bootstrap_servers=cluster.brokers, compression_type=codec) as p:
            await p.send_and_wait(f"{cluster.prefix}-tweets", b'{"text": "%b"}' % (b"ha " * 99))

    for codec in ("gzip", "snappy", "lz4", "zstd"):
        asyncio.run(send_compressed(codec))
    worker = cluster.worker(model="vader")
    times = [document["created_at"] for document in cluster.indexed(8).values()]
    assert all("2024" < time < "2099" for time in times)
    letters = [json.loads(record.value) for record in cluster.records("dead-letter")]
    assert len(letters) == 8 == worker.metric("moodwire_rejects_total", stage="read")
    assert worker.metric("moodwire_skipped_total", cause="not a post") == 1
    assert {
        "format": 1,
        "stage": "read",
        "reason": "has no text",
        "place": f"{cluster.prefix}-tweets partition 0 offset 4",
        "record": '{"id": "7"}',
        "truncated": False,
    } in letters
    eventually(cluster.caught_up)
    assert len(cluster.documents()) == 8
    eventually(lambda: worker.metric("moodwire_lag_records") == 0)


def test_a_record_whose_time_is_no_date_is_refused():
    (refusal,) = TweetRecords()(b'{"text": "x"}', "place", 2.0**50)
    assert isinstance(refusal, BadRecordError)


def test_setup_repeats_safely_and_unsafe_topics_are_refused(cluster):
    assert "run `moodwire setup` first" in cluster.run("worker", status=2).stderr
    assert "run `moodwire setup` first" in cluster.run("produce", "-", status=2).stderr
    cluster.run("setup", "--partitions", 2)
    cluster.send(b"{}")
    assert "2 partitions" in cluster.run("setup").stderr
    assert cluster.values("tweets") == [b"{}"]
    changelog = f"{cluster.prefix}-author-changelog"
    with cluster.admin() as admin:
        admin.delete_topics([changelog])
        admin.create_topics({changelog: {"num_partitions": 2}}, wait_for_metadata=True)
    for command in ("setup", "worker"):
        assert "cleanup.policy=delete" in cluster.run(command, status=2).stderr


@pytest.mark.parametrize(
    ("command", "setting", "scheme", "message"),
    [
        ("worker", "kafka_brokers", "", "cannot use Kafka at 127.0.0.1:"),
        ("setup", "elasticsearch_url", "http://", "cannot reach the search server at http://"),
    ],
)
@pytest.mark.slow
def test_an_unreachable_server_gets_one_line(command, setting, scheme, message):
    done = moodwire(command, status=2, **{setting: f"{scheme}127.0.0.1:{servers.free_port()}"})
    assert message in done.stderr
    assert done.stderr.count("\n") == 1


def test_kafka_with_tls_and_each_kind_of_login(cluster, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path("ca.pem")
    for name in ("broker", "client"):
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
            f"{name}.pem"
        )
    pem = Path("broker.pem").read_bytes()  # Kafka reads only PKCS #8 keys
    key = keys.load_pem_private_key(pem, None).private_bytes(
        keys.Encoding.PEM, keys.PrivateFormat.PKCS8, keys.NoEncryption()
    )
    Path("broker.pem").write_bytes(key + pem[pem.index(b"-----BEGIN CERT") :])
    modules = "org.apache.kafka.common.security"
    properties = f"""
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
listener.name.client.plain.sasl.jaas.config=\\
  {modules}.plain.PlainLoginModule required user_ann="s3cret";
listener.name.client.scram-sha-256.sasl.jaas.config={modules}.scram.ScramLoginModule required;
listener.name.client.scram-sha-512.sasl.jaas.config={modules}.scram.ScramLoginModule required;
listener.name.client.ssl.client.auth=required
ssl.keystore.type=PEM
ssl.keystore.location={tmp_path}/broker.pem
ssl.truststore.type=PEM
ssl.truststore.location={tmp_path}/ca.pem
"""
    users = [
        f"--add-scram=SCRAM-SHA-{bits}=[name=bob,password=s3cret{bits}]" for bits in (256, 512)
    ]
    with servers.start_kafka(tmp_path / "kafka", "SASL_SSL", properties, users) as kafka:
        cluster.settings |= {
            "kafka_brokers": kafka.address,
            "kafka_security_protocol": "SASL_SSL",
            "kafka_username": "ann",
            "kafka_password": "s3cret",
            "kafka_ca_file": "ca.pem",
            "kafka_cert_file": "client.pem",
        }
        assert "cannot use Kafka" in cluster.run("setup", kafka_ca_file="", status=2).stderr
        plain, sha256, sha512 = (
            {},
            *(
                {"kafka_sasl_mechanism": f"SCRAM-SHA-{bits}", "kafka_password": f"s3cret{bits}"}
                | {"kafka_username": "bob"}
                for bits in (256, 512)
            ),
        )
        refused = cluster.run("setup", **sha512 | {"kafka_password": "wr0ng"}, status=2).stderr
        assert "cannot use Kafka" in refused
        assert "wr0ng" not in refused
        cluster.run("setup", "--partitions", 1, **plain)
        workers = [
            cluster.worker("--role", "windows", **plain),
            cluster.worker("--role", "labeler", model="vader", **sha512),
        ]
        cluster.run("produce", "-", stdin=jsonl(generated(20)), **sha256)
        cluster.indexed(20)
        assert not any("s3cret" in worker.said for worker in workers)
