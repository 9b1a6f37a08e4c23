"""The airline set through produce, Kafka, two workers and the search server, against `label`.

It uses the servers that the MOODWIRE_* settings name, such as those of `make servers`.
"""

import json
import tempfile
import time
import uuid
from pathlib import Path

from benchmarks.common import arguments, table
from tests.cluster.conftest import Cluster
from tests.cluster.test_pipeline import by_id, context_tweets, contexts
from tests.conftest import GIVEN
from tests.support import Background, eventually, fetch, moodwire


def all_documents(cluster):
    found, body = [], {"size": 5000, "sort": ["id"]}
    url = f"{cluster.search_url}/{cluster.prefix}-tweets-*/_search"
    while hits := json.loads(fetch(url, body))["hits"]["hits"]:
        found += [hit["_source"] for hit in hits]
        body["search_after"] = hits[-1]["sort"]
    return found


def measure(file, expected, partitions, logs):
    def background(*command, **settings):
        return Background(logs / uuid.uuid4().hex, *command, **settings)

    servers = GIVEN["MOODWIRE_KAFKA_BROKERS"], GIVEN["MOODWIRE_ELASTICSEARCH_URL"]
    cluster = Cluster(*servers, f"bench-{uuid.uuid4().hex[:8]}", background)
    cluster.run("setup", "--partitions", partitions)
    workers = [cluster.worker() for _ in range(2)]
    try:
        cluster.settle(*workers)
        cluster.run("produce", file)
        eventually(lambda: cluster.count() >= len(expected), 600)
        time.sleep(3)  # so that a document too many would show
        tweets, batches = (
            sum(worker.metric(f"moodwire_batch_size_{part}") for worker in workers)
            for part in ("sum", "count")
        )
    finally:
        for worker in workers:
            worker.stop()
    documents = all_documents(cluster)
    found = {document["id"]: document for document in documents}

    def equal(*threads):
        ours, theirs = contexts(found, *threads), contexts(expected, *threads)
        return f"{sum(ours[id] == theirs[id] for id in expected):,}"

    once = sorted(document["id"] for document in documents) == sorted(expected)
    share = f"{context_tweets(found) / context_tweets(expected):.1%}"
    return [partitions, once, equal("author"), equal(), share, round(tweets / batches)]


def main():
    options = arguments(__doc__, set="labelled/airline")
    file = options.data / f"{options.set}.jsonl.gz"
    expected = by_id(moodwire("label", file, model="vader"))
    heading = ["Partitions", f"Each of {len(expected):,} ids once", "Author context equal"]
    heading += ["All contexts equal", "Context tweets found", "Mean batch at the labeler"]
    with tempfile.TemporaryDirectory() as logs:
        table(heading, [measure(file, expected, partitions, Path(logs)) for partitions in (1, 6)])


if __name__ == "__main__":
    main()
