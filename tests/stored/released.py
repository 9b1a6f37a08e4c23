"""Puts back the stores and clusters that the scripts here saved. Never rewrite those files."""

import json
import lzma
import urllib.request
from contextlib import closing
from pathlib import Path

from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition

from tests.scenarios.runners import by_id
from tests.support import fetch

HERE = Path(__file__).parent
INPUTS = HERE / "inputs"
SETTINGS = {
    "brands": json.dumps({"Acme": "", "Zenith": "(zenith OR $ZNT) AND NOT watches"}),
    "muted": json.dumps(["AcmeSupport"]),
}


def unpacked(name):
    return lzma.decompress((HERE / f"{name}.xz").read_bytes())


def load(name):
    return json.loads(unpacked(f"{name}.json"))


def as_released(records, released):
    """By id, and without the keys that came later."""
    return {id: {key: r[key] for key in released[0]} for id, r in by_id(records).items()}


def restore_store(folder, name="format-2"):
    folder.mkdir(parents=True)
    (folder / "moodwire.db").write_bytes(unpacked(f"{name}/moodwire.db"))


def restore_cluster(cluster, name="cluster-1"):
    saved = unpacked(f"{name}/dump.json").decode()
    dump = json.loads(saved)
    renamed = json.loads(saved.replace("stored-prefix", cluster.prefix))
    _restore_search(cluster.search_url, renamed["templates"], renamed["indices"])
    _restore_topics(cluster, dump["topics"], dump["committed"])


def _restore_search(url, templates, indices):
    for name, template in templates.items():
        fetch(f"{url}/_index_template/{name}", template, "PUT")
    lines = []
    for index, documents in indices.items():
        fetch(f"{url}/{index}", method="PUT")
        for id, version, source in documents:
            action = {"_index": index, "_id": id, "version": version, "version_type": "external"}
            lines += [{"index": action}, source]
    body = "".join(json.dumps(line) + "\n" for line in lines).encode()
    headers = {"content-type": "application/x-ndjson"}
    request = urllib.request.Request(f"{url}/_bulk?refresh=true", body, headers)
    with urllib.request.urlopen(request, timeout=60) as reply:
        assert not json.load(reply)["errors"]


def _restore_topics(cluster, topics, committed):
    """Each record gets its old offset, but today's timestamp, or the broker would expire it."""
    prefix = cluster.prefix
    with cluster.admin() as admin:
        admin.create_topics(
            {
                f"{prefix}-{name}": {"num_partitions": 1, "configs": topic["configs"]}
                for name, topic in topics.items()
            },
            wait_for_metadata=True,
        )
    with closing(KafkaProducer(bootstrap_servers=cluster.brokers, linger_ms=10)) as producer:
        for name, topic in topics.items():
            sent = [
                producer.send(f"{prefix}-{name}", _bytes(value), _bytes(key), partition=0)
                for key, value in topic["records"]
            ]
            assert [future.get().offset for future in sent] == list(range(len(sent)))
    offsets = {
        TopicPartition(f"{prefix}-{name}", 0): OffsetAndMetadata(offset, "", -1)
        for name, offset in committed.items()
    }
    group = {"group_id": prefix, "enable_auto_commit": False}
    with closing(KafkaConsumer(bootstrap_servers=cluster.brokers, **group)) as consumer:
        consumer.assign(list(offsets))
        consumer.commit(offsets)


def _bytes(text):
    return None if text is None else text.encode("latin-1")
