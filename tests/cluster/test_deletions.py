"""Other services' records, deletions, edits and retention, in the cluster."""

import json
import time

from moodwire.connectors.stores.search.migrations import open_indices
from moodwire.connectors.stores.search.store import SearchStore
from moodwire.records import DeletePost
from moodwire.settings import Settings
from moodwire.streams.cluster.wire import decode_window
from tests.cluster.driver import documents
from tests.files.posts import jetstream, uri, x_deletion, x_post, x_reply
from tests.support import at, eventually, fetch, jsonl
from tests.test_live import HANG, service  # noqa: F401


def remembered(cluster):
    """The texts in all the windows, as a new worker would recover them."""
    texts = set()
    for thread in ("author", "hashtag", "conversation"):
        latest = {record.key: record.value for record in cluster.records(f"{thread}-changelog")}
        latest = {key: value for key, value in latest.items() if key[0] != 0xFF}  # ids, no text
        texts |= {
            entry.text for value in latest.values() if value for entry in decode_window(value)
        }
    return texts


def test_deletions_reach_the_index_and_the_windows_and_outlast_a_replay(cluster):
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

    edit = x_reply(x_post(5, "mended", edit_history_tweet_ids=["4", "5"]))
    cluster.run("produce", "-", stdin=jsonl([x_deletion(1), x_deletion(2), edit]))
    eventually(lambda: stored() == {"3": "reply", "4": "mended"})
    eventually(lambda: remembered(cluster) == {"reply", "mended"})
    assert (b"1", None) in [(record.key, record.value) for record in cluster.records("labeled")]

    send(page, x_reply(x_post(9, "overtaken by its deletion")), x_reply(x_post(6, "last")))
    eventually(lambda: "6" in stored() and worker.metric("moodwire_lag_records") == 0)
    eventually(lambda: remembered(cluster) == {"reply", "mended", "last"})
    assert stored() == {"3": "reply", "4": "mended", "6": "last"}


def test_repeats_and_old_versions_change_neither_the_windows_nor_the_index(cluster):
    def send(*records, **more):
        cluster.send(*(json.dumps(record).encode() for record in records), **more)
        eventually(cluster.caught_up)

    def post(id, text, **fields):
        return {"id": id, "text": text, "author": id, "created_at": posted_s} | fields

    posted_s = time.time() - 60
    anns = [post(f"a{n}", f"ann {n}", author="ann", conversation_id="a0") for n in range(8)]
    old, edits = (
        [post(id, f"old #{id}") for id in "xyz"],
        [post(id, "new", edits=1) for id in "xyz"],
    )
    undated = {"id": "u", "text": "undated"}
    cluster.run("setup", "--partitions", 2)
    worker = cluster.worker(model="vader")
    send(undated, timestamp_ms=int(at(0).timestamp() * 1000))
    send(*anns[:7], old[0], edits[1], old[2], edits[2])
    send(edits[0])
    assert worker.stop() == 0
    worker = cluster.worker(model="vader")
    send(*anns[:2], *old, undated, anns[7])  # y's old version comes for the first time
    send(anns[3] | {"created_at": "2023-01-01"})
    send({"id": "a4", "text": "ann 4, it claims"}, {"id": "u", "text": "not undated"})
    stored = cluster.indexed(12)
    letters = [json.loads(letter) for letter in cluster.values("dead-letter")]
    assert sorted((x["place"], "earlier tweet" in x["reason"]) for x in letters) == [
        ("id a4", True),
        ("id u", True),
    ]
    assert stored["a7"]["context"]["author"] == ["a2", "a3", "a4", "a5", "a6"]
    assert stored["u"]["created_at"] == "2024-03-01T00:00:00Z"
    assert remembered(cluster) - {"undated", "ann 4, it claims", "not undated"} == {
        "new",
        "ann 0",  # it opened the conversation
        *(f"ann {n}" for n in range(3, 8)),
    }
    assert cluster.latest("labeled") == stored
    assert worker.metric("moodwire_tweets_total") == 1

    # As a worker leaves it that dies between its write and seeing that a brand was removed.
    mention = {"brand": "Gone", "label": "neutral", "scores": None, "via": "text"}
    outdated = {"doc": {"brands": ["Gone"], "mentions": [mention]}}
    fetch(f"{cluster.search_url}/{cluster.prefix}-tweets-2024.03/_update/u", outdated)
    send(undated)
    assert cluster.indexed(12)["u"]["brands"] == []


def test_a_deletion_that_passes_a_slow_write_still_erases_it(cluster, stand_in):
    def hold_the_write(path, body):
        if path.startswith("/_bulk") and b"regret" in body:
            cluster.send(json.dumps(x_deletion(1)).encode())
            eventually(lambda: cluster.committed("deletions"))

    cluster.run("setup", "--partitions", 1)
    stand_in.before = hold_the_write
    cluster.worker(model="vader", elasticsearch_url=stand_in.url)
    cluster.send(b'{"id": "1", "text": "regret"}')
    eventually(lambda: cluster.committed("deletions") and cluster.caught_up())
    assert (cluster.documents(), remembered(cluster)) == ([], set())
    assert cluster.latest("labeled") == {"1": None}


def test_a_tweet_that_another_worker_erases_before_it_is_published_is_retracted(cluster, stand_in):
    def erase_it(path, body):
        if path.startswith("/_bulk") and b"-mentions-" in body and b"regret" in body:
            store.remember([DeletePost("1")], matched=True)
            store.erase(store.reached_by([DeletePost("1")]))

    cluster.run("setup", "--partitions", 1)
    settings = Settings(elasticsearch_url=cluster.search_url, prefix=cluster.prefix)
    store, stand_in.before = SearchStore(open_indices(settings)), erase_it
    cluster.worker("--brand", "Acme", model="vader", elasticsearch_url=stand_in.url)
    cluster.send(b'{"id": "1", "text": "Acme, my regret"}')
    eventually(lambda: cluster.committed("contexts") and cluster.caught_up())
    assert (cluster.documents("mentions-*"), cluster.latest("labeled")) == ([], {"1": None})


def test_produce_follows_a_live_source_and_resumes_where_it_stopped(cluster, background, service):  # noqa: F811
    def produce(*events):
        service.script.append([*events, HANG])
        urls = {"bluesky_url": f"ws://{service.address}/subscribe"}
        urls["bluesky_api_url"] = f"http://{service.address}"
        return background("produce", "bluesky", "--brand", "Acme", **cluster.settings | urls)

    cluster.run("setup", "--partitions", 2)
    cluster.worker("--brand", "Acme", model="vader")
    start_us = int(at(9).timestamp() * 1e6)
    texts = {"a": "Acme is great", "b": "Acme is awful", "c": "about no brand"}
    posts = [jetstream(key, start_us, text=text) for key, text in texts.items()]
    first = produce(*posts)
    assert cluster.indexed(2)[uri("b")]["brands"] == ["Acme"]
    assert first.stop() == 0
    produce(*posts, *(jetstream(key, start_us + 1, "delete") for key in "bc"))
    eventually(lambda: [document["id"] for document in cluster.documents()] == [uri("a")])
    assert service.queries[-1]["cursor"] == str(start_us - 5_000_000)
    assert [document["id"] for document in cluster.documents("deletions")] == [uri("b")]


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
