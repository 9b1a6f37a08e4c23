"""Other services' records, deletions, edits and retention, in the cluster."""

import json
import time

from moodwire.streams.cluster.wire import decode_window
from tests.cluster.conftest import documents
from tests.files.posts import x_deletion, x_post, x_reply
from tests.support import eventually, fetch, jsonl


def remembered(cluster):
    """The texts in all the windows, as a new worker would recover them."""
    texts = set()
    for thread in ("author", "hashtag", "conversation"):
        latest = {record.key: record.value for record in cluster.records(f"{thread}-changelog")}
        texts |= {
            entry.text for value in latest.values() if value for entry in decode_window(value)
        }
    return texts


def test_deletions_reach_the_index_the_windows_and_shifts_and_outlast_a_replay(cluster):
    def send(*records):
        cluster.send(*(json.dumps(record).encode() for record in records))

    def stored():
        return {
            d["id"]: d["text"] for d in documents(cluster.search_url, f"{cluster.prefix}-tweets-*")
        }

    reply = x_post(3, "reply", ("replied_to", 2), conversation_id="2")
    page = x_reply([x_post(1, "regret #tag"), reply], x_post(2, "parent"))
    cluster.run("setup", "--partitions", 3)
    worker = cluster.worker(model="vader")
    send(page, x_reply(x_post(4, "typo")), x_deletion(9))
    assert cluster.indexed(3)["3"]["context"]["conversation"] == ["2"]
    example = {"text": "regret", "author": None, "created_at": None, "label": None, "copies": 1}
    shift = {
        "id": "s",
        "brand": "all",
        "kind": "volume",
        "sensitivity": "low",
        "baseline": 1,
        "current": 9,
    }
    shift |= dict.fromkeys(("started_at", "detected_at"), "2024-03-01T00:00:00Z")
    shift["examples"] = [example | {"id": id} for id in "13"]
    fetch(f"{cluster.search_url}/{cluster.prefix}-shifts/_doc/s?refresh=true", shift)

    edit = x_reply(x_post(5, "mended", edit_history_tweet_ids=["4", "5"]))
    cluster.run("produce", "-", stdin=jsonl([x_deletion(1), x_deletion(2), edit]))
    eventually(lambda: stored() == {"3": "reply", "4": "mended"})
    eventually(lambda: remembered(cluster) == {"reply", "mended"})
    (shift,) = documents(cluster.search_url, f"{cluster.prefix}-shifts")
    assert [example["id"] for example in shift["examples"]] == ["3"]
    assert (b"1", None) in [(record.key, record.value) for record in cluster.records("labeled")]

    send(page, x_reply(x_post(9, "overtaken by its deletion")), x_reply(x_post(6, "last")))
    eventually(lambda: "6" in stored() and worker.metric("moodwire_lag_records") == 0)
    eventually(lambda: remembered(cluster) == {"reply", "mended", "last"})
    assert stored() == {"3": "reply", "4": "mended", "6": "last"}


def test_unknown_fields_do_not_grow_the_mapping_and_retention_prunes(cluster):
    def mappings():
        found = json.loads(fetch(f"{cluster.search_url}/{cluster.prefix}-tweets-*/_mapping"))
        return {json.dumps(index) for index in found.values()}

    cluster.run("setup", "--partitions", 1)
    before, worker = mappings(), cluster.worker(model="vader")
    dates = [time.time() - 86_400 * (90 if n % 2 else 1) for n in range(1200)]
    records = [{"text": "x", "date": date, f"field{n}": {"a": n}} for n, date in enumerate(dates)]
    cluster.send(*(json.dumps(record).encode() for record in records))
    cluster.indexed(1200)
    assert mappings() == before
    worker.stop()
    cluster.worker(model="vader", retention_days=30)
    eventually(lambda: cluster.count() == 600)
