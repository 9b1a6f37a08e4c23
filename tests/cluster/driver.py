"""One prefix on running servers, driven through the command line."""

import json
import time
import urllib.error
from contextlib import closing, suppress

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import OffsetSpec
from kafka.errors import CoordinatorNotAvailableError, KafkaError

from moodwire.connectors.stores.search.templates import MAPPINGS
from moodwire.kafka_topics import FILLER_KEY
from tests.support import eventually, fetch, moodwire

SOURCES = [
    "tweets",
    "by-author",
    "by-hashtag",
    "by-conversation",
    "contexts",
    "by-brand",
    "deletions",
]


def drop_indices(search_url, prefix):
    with suppress(urllib.error.HTTPError):
        for index in json.loads(fetch(f"{search_url}/{prefix}-*")):
            fetch(f"{search_url}/{index}", method="DELETE")
        for kind in MAPPINGS:
            fetch(f"{search_url}/_index_template/{prefix}-{kind}", method="DELETE")


def documents(search_url, pattern):
    fetch(f"{search_url}/{pattern}/_refresh", method="POST")
    found, page = [], {"size": 10_000, "sort": ["id", "_index"], "_source": {"excludes": "keys"}}
    while hits := json.loads(fetch(f"{search_url}/{pattern}/_search", page))["hits"]["hits"]:
        found += [hit["_source"] for hit in hits]
        page["search_after"] = hits[-1]["sort"]
    return found


class Cluster:
    def __init__(self, brokers, search_url, prefix, background=None):
        self.brokers, self.search_url, self.prefix = brokers.split(","), search_url, prefix
        self.settings = {
            "kafka_brokers": brokers,
            "elasticsearch_url": search_url,
            "prefix": prefix,
        }
        self._background, self._watching = background, None

    def close(self):
        if self._watching:
            self._watching.close()
        with self.admin() as admin:
            if ours := [name for name in admin.list_topics() if name.startswith(self.prefix)]:
                admin.delete_topics(ours)
        drop_indices(self.search_url, self.prefix)

    def run(self, *arguments, **more):
        return moodwire(*arguments, **self.settings | more)

    def worker(self, *arguments, **more):
        return self._background("worker", "--port", 0, *arguments, **self.settings | more)

    def settle(self, *workers):
        """Wait until the group holds all the workers, and each has taken up its partitions."""
        for worker in workers:
            worker.wait_for("working on")

        def stable():
            group = self.group()
            return group["group_state"] == "Stable" and len(group["members"]) == len(workers)

        eventually(stable)

    def group(self):
        with self.admin() as admin:
            return admin.describe_groups([self.prefix])[self.prefix]

    def admin(self):
        return closing(KafkaAdminClient(bootstrap_servers=self.brokers))

    def send(self, *values, topic="tweets", key=b"k", partition=0, **more):
        with closing(KafkaProducer(bootstrap_servers=self.brokers)) as producer:
            for sent in [
                producer.send(f"{self.prefix}-{topic}", v, key, partition=partition, **more)
                for v in values
            ]:
                sent.get()

    def ends(self, topic):
        name = f"{self.prefix}-{topic}"
        with closing(KafkaConsumer(bootstrap_servers=self.brokers)) as consumer:
            partitions = [TopicPartition(name, n) for n in consumer.partitions_for_topic(name)]
            return consumer.end_offsets(partitions)

    def records(self, topic, starts=None):
        ends, found = self.ends(topic), []
        options = {"auto_offset_reset": "earliest", "fetch_max_wait_ms": 10}
        with closing(KafkaConsumer(bootstrap_servers=self.brokers, **options)) as consumer:
            consumer.assign(list(ends))
            for partition, start in (starts or {}).items():
                consumer.seek(partition, start)
            while any(consumer.position(partition) < end for partition, end in ends.items()):
                polled = consumer.poll(500, max_records=10_000)
                found += [record for part in polled.values() for record in part]
        return [record for record in found if record.key != FILLER_KEY]

    def latest(self, topic):
        """Each key's JSON, as compaction leaves it."""
        return {r.key.decode(): r.value and json.loads(r.value) for r in self.records(topic)}

    def compacted(self, topic):
        """The records with a value that compaction leaves. It takes each partition by itself."""
        latest = {(record.partition, record.key): record for record in self.records(topic)}
        return [record for record in latest.values() if record.value]

    def topics(self):
        with self.admin() as admin:
            names = [name.partition(f"{self.prefix}-") for name in admin.list_topics()]
        return [name for before, ours, name in names if ours and not before]

    def topics_with(self, text):
        return {t for t in self.topics() if any(text in (v or b"") for v in self.values(t))}

    def committed(self, topic):
        offsets = {}  # a new broker has no coordinator yet
        with self.admin() as admin, suppress(CoordinatorNotAvailableError):
            offsets = admin.list_group_offsets(self.prefix)[self.prefix]
        return sum(at.offset for tp, at in offsets.items() if tp.topic == f"{self.prefix}-{topic}")

    def values(self, topic):
        return [record.value for record in self.records(topic)]

    def caught_up(self, topics=SOURCES):
        """The ends are read last, so that nothing can be on its way between two topics."""
        admin = self._watching = self._watching or KafkaAdminClient(bootstrap_servers=self.brokers)
        with suppress(KafkaError):
            done = admin.list_group_offsets(self.prefix)[self.prefix]
            described = admin.describe_topics([f"{self.prefix}-{topic}" for topic in topics])
            ends = admin.list_partition_offsets(
                {
                    TopicPartition(topic["name"], n): OffsetSpec.LATEST
                    for topic in described
                    for n in range(len(topic["partitions"]))
                }
            )
            if all(
                end.offset == (done[tp].offset if tp in done else 0) for tp, end in ends.items()
            ):
                return True
        time.sleep(0.3)
        return False

    def documents(self, kind="tweets-*"):
        return documents(self.search_url, f"{self.prefix}-{kind}")

    def count(self, query="*"):
        with suppress(urllib.error.HTTPError):  # 503, while a new index starts
            reply = fetch(f"{self.search_url}/{self.prefix}-tweets-*/_count?q={query}")
            return json.loads(reply)["count"]
        return 0

    def indexed(self, count):
        """The documents by id, once there are `count`. None may be there twice."""
        eventually(lambda: self.count() >= count)
        found = self.documents()
        by_id = {document["id"]: document for document in found}
        assert len(found) == len(by_id) == count
        return by_id
