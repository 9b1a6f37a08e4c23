import json
import urllib.error
import uuid
from contextlib import closing, contextmanager, suppress

import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition

from moodwire.connectors.search.templates import MAPPINGS
from tests import servers
from tests.cluster.stand_in import StandIn
from tests.conftest import GIVEN
from tests.support import eventually, fetch, moodwire, needed


@contextmanager
def running(start, *arguments):
    process, address = needed(start, *arguments)
    try:
        yield address
    finally:
        servers.stop(process)


def server(setting, start, folder):
    if setting in GIVEN:
        yield GIVEN[setting]
    else:
        with running(start, folder) as address:
            yield address


@pytest.fixture(scope="session")
def brokers(tmp_path_factory):
    yield from server("MOODWIRE_KAFKA_BROKERS", servers.start_kafka, tmp_path_factory.mktemp("k"))


@pytest.fixture(scope="session")
def search_url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("s")
    yield from server("MOODWIRE_ELASTICSEARCH_URL", servers.start_search, folder)


@pytest.fixture
def prefix(search_url):
    name = f"test-{uuid.uuid4().hex[:8]}"
    yield name
    with suppress(urllib.error.HTTPError):
        for index in json.loads(fetch(f"{search_url}/{name}-*")):
            fetch(f"{search_url}/{index}", method="DELETE")
        for kind in MAPPINGS:
            fetch(f"{search_url}/_index_template/{name}-{kind}", method="DELETE")


@pytest.fixture
def stand_in(search_url):
    with StandIn(search_url) as front:
        yield front


def documents(search_url, pattern):
    fetch(f"{search_url}/{pattern}/_refresh", method="POST")
    hits = json.loads(fetch(f"{search_url}/{pattern}/_search?size=10000"))["hits"]["hits"]
    return [hit["_source"] for hit in hits]


class Cluster:
    """One prefix on the shared servers, driven through the command line."""

    def __init__(self, brokers, search_url, prefix, background):
        self.brokers, self.search_url, self.prefix = brokers.split(","), search_url, prefix
        self.settings = {
            "kafka_brokers": brokers,
            "elasticsearch_url": search_url,
            "prefix": prefix,
        }
        self._background = background

    def run(self, *arguments, **more):
        return moodwire(*arguments, **self.settings | more)

    def worker(self, *arguments, **more):
        return self._background("worker", "--port", 0, *arguments, **self.settings | more)

    def settle(self, *workers):
        """Wait until the group holds all the workers, and each has taken up its partitions."""
        for worker in workers:
            worker.wait_for("working on")

        def stable():
            with self.admin() as admin:
                group = admin.describe_groups([self.prefix])[self.prefix]
            return group["group_state"] == "Stable" and len(group["members"]) == len(workers)

        eventually(stable)

    def admin(self):
        return closing(KafkaAdminClient(bootstrap_servers=self.brokers))

    def send(self, *values, topic="tweets"):
        with closing(KafkaProducer(bootstrap_servers=self.brokers)) as producer:
            for sent in [
                producer.send(f"{self.prefix}-{topic}", v, b"k", partition=0) for v in values
            ]:
                sent.get()

    def records(self, topic):
        name = f"{self.prefix}-{topic}"
        with closing(KafkaConsumer(bootstrap_servers=self.brokers)) as consumer:
            partitions = [TopicPartition(name, n) for n in consumer.partitions_for_topic(name)]
            consumer.assign(partitions)
            consumer.seek_to_beginning()
            found, count = [], sum(consumer.end_offsets(partitions).values())
            while len(found) < count:
                found += [record for part in consumer.poll(500).values() for record in part]
        return found

    def committed(self, topic):
        with self.admin() as admin:
            offsets = admin.list_group_offsets(self.prefix)[self.prefix]
        return sum(at.offset for tp, at in offsets.items() if tp.topic == f"{self.prefix}-{topic}")

    def count(self, query="*"):
        with suppress(urllib.error.HTTPError):  # 503, while a new index starts
            reply = fetch(f"{self.search_url}/{self.prefix}-tweets-*/_count?q={query}")
            return json.loads(reply)["count"]
        return 0

    def indexed(self, count):
        """The documents by id, once there are `count`. None may be there twice."""
        eventually(lambda: self.count() >= count)
        found = documents(self.search_url, f"{self.prefix}-tweets-*")
        by_id = {document["id"]: document for document in found}
        assert len(found) == len(by_id) == count
        return by_id


@pytest.fixture
def cluster(brokers, search_url, prefix, background):
    cluster = Cluster(brokers, search_url, prefix, background)
    yield cluster
    background.kill_all()
    with cluster.admin() as admin:
        if ours := [name for name in admin.list_topics() if name.startswith(prefix)]:
            admin.delete_topics(ours)
