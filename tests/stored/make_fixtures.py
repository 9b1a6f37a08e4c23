"""Made inputs/, format-2/ and cluster-1/. It runs only on the code of commit b2b4c42:

    git worktree add --detach ../released b2b4c42
    PYTHONPATH=$(realpath ../released) python tests/stored/make_fixtures.py

All the tweets are invented. `watch` and `produce` run with their clocks set back to March 2024,
so that the incidents are live, and yet lie in the past wherever the tests run.
"""

import json
import lzma
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from kafka.admin import ConfigResource

from tests import servers, support
from tests.cluster.driver import SOURCES, Cluster
from tests.cluster.harness.fleet import Worker
from tests.files.posts import jetstream, x_post, x_reply
from tests.outside import Receiver
from tests.support import Background, at, eventually, fetch, incident, jsonl, moodwire, parsed
from tests.test_alerts import calm_after

HERE = Path(__file__).resolve().parent
INPUTS = HERE / "inputs"
END_S = at(6 * 3600).timestamp()  # of both incidents
SETTINGS = {
    "model": "vader",
    "brands": json.dumps({"Acme": "", "Zenith": "(zenith OR $ZNT) AND NOT watches"}),
    "muted": json.dumps(["AcmeSupport"]),
}
SET_BACK = f"""
import time
real, ahead_s = time.time, time.time() - {END_S + 60}
time.time = lambda: real() - ahead_s
from moodwire.cli.main import main
main()
"""
TABLES = {
    "dated.csv": """date,text
2024-03-01 02:00:00,The morning train was lovely
2024-03-01 02:01:00,Late again
2024-03-01 02:01:00,Late again
2024-03-01 02:02:00,A dated row that I regret
2024-03-01 02:03:00,My Acme kettle is fine
2024-03-01 02:04:00,The evening train was awful
""",
    "undated.csv": "text\nGood coffee\nCold soup\nGood coffee\nA quiet day\n",
    "authors.csv": """author,date,text
Nat,2024-03-01 02:10:00,Nat likes the rain
Omar,2024-03-01 02:11:00,Omar hates the rain
Omar,2024-03-01 02:11:00,Omar hates the rain
Nat,2024-03-01 02:12:00,A row by Nat that I regret
Nat,2024-03-01 02:13:00,Nat likes the sun
""",
}
# Each queue, from the last to the first, with the topic that its agent fills beside the next queue.
QUEUES = {
    "by-brand": "brand-changelog",
    "contexts": "labeled",
    "by-conversation": "conversation-changelog",
    "by-hashtag": "hashtag-changelog",
    "by-author": "author-changelog",
    "tweets": "dead-letter",
}


def post(id, text, author, **more):
    return {"id": str(id), "text": text, "author": author, "created_at": END_S - 15_000 + id} | more


def withdrawal(account):
    return {"data": {"user_delete": {"user": {"id": account}, "event_at": "2024-03-01T03:00:00Z"}}}


def write_inputs():
    first_us = int(at(0).timestamp() * 1e6)
    reply = x_post(32, "Mine too, sadly", ("replied_to", 31), conversation_id="31")
    parent = x_post(31, "My Zenith radio hisses", author_id="102")
    earlier = {"created_at": "2024-03-01T01:45:00.000Z"}
    posts = [
        post(1, "My Acme kettle is broken #tea", "ann"),
        post(2, "So sorry, we will help", "AcmeSupport", reply_to_id="1"),
        post(3, "Oh great, thanks a lot #tea", "ann", reply_to_id="2"),
        post(4, "Left Acme for $ZNT, so much better", "bob"),
        post(5, "Zenith watches are lovely", "bob"),
        post(6, "A post that I regret", "cy"),
        post(7, "The post with the id 7", "cy"),
        post(8, "A post by the account 7", "di", author_id="7"),
        post(9, "A post by an account that left", "ed", author_id="900"),
        post(10, "A post by an account that is leaving", "flo", author_id="901"),
        post(11, "A post by the last account to leave", "gus", author_id="902"),
        post(12, "Le café est vraiment très bon ce matin", "hal", lang="fr"),
        x_reply(reply | earlier, parent | earlier),
        jetstream("a", first_us, text="Call me on 555 0100 or 555 0101"),
    ]
    changes = [
        *({"id": id, "action": "delete"} for id in ("6", "7", "66")),  # 66 has not come yet
        withdrawal("900"),
        jetstream("a", first_us + 60_000_000, "update", text="Call me on 555 0100"),
    ]
    calm = [
        row | {"id": row["id"].replace("Acme", brand), "text": row["text"].replace("Acme", brand)}
        for row in calm_after(END_S)
        for brand in ("Acme", "Zenith")
    ]
    INPUTS.mkdir()
    for name, rows in {"posts": posts, "changes": changes}.items():
        (INPUTS / f"{name}.jsonl").write_text(jsonl(rows))
    for name, text in TABLES.items():
        (INPUTS / name).write_text(text)
    incidents = {brand: incident(END_S, brand)[::3] for brand in ("Acme", "Zenith")}
    save(INPUTS / "incidents.json.xz", incidents | {"calm": calm})
    return incidents


def fill(take, results, hook, incidents):
    """Acme's notice is delivered. Zenith's is refused, and waits."""
    for name in ("posts.jsonl", "changes.jsonl", *TABLES):
        take(INPUTS / name)
    take([{"id": r["id"], "action": "delete"} for r in results() if "regret" in r["text"]])
    take(incidents["Acme"])
    eventually(lambda: hook.bodies)
    hook.statuses += [503] * 1000
    take(incidents["Zenith"])
    eventually(lambda: len(hook.statuses) < 1000)


def as_file(source, folder):
    return source if isinstance(source, Path) else support.write_jsonl(folder / "rows", source)


def make_store(folder, hook, incidents):
    settings = SETTINGS | {"data_dir": folder / "data", "webhook_url": hook.url, "port": 0}

    def take(source):
        moodwire("watch", as_file(source, folder), "--once", **settings)

    def results():
        return parsed(moodwire("export", **settings).stdout)

    fill(take, results, hook, incidents)
    watching = Background(folder / "log", "watch", "-", **settings)
    try:
        fetch(f"{watching.address}/api/correction", {"id": "3", "label": "negative"})
        shifts = json.loads(fetch(f"{watching.address}/api/overview?last=0"))["shifts"]
        watching.process.stdin.close()
        assert watching.process.wait(60) == 0
    finally:
        watching.kill()
    save_expected(HERE / "format-2", results(), shifts, hook)
    with closing(sqlite3.connect(folder / "data" / "moodwire.db")) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (2,)
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    save(HERE / "format-2" / "moodwire.db.xz", (folder / "data" / "moodwire.db").read_bytes())


def make_cluster(folder, hook, incidents, cluster):
    def take(source):
        cluster.run("produce", as_file(source, folder))
        eventually(cluster.caught_up)

    def end(topic):
        return sum(cluster.ends(topic).values())

    cluster.run("setup", "--partitions", 1)
    (folder / "short waits").touch()
    worker = Worker(folder / "w", folder, webhook_url=hook.url, **SETTINGS | cluster.settings)
    try:
        cluster.send(b"not JSON")
        fill(take, cluster.documents, hook, incidents)
        # One more tweet for each queue. The dump leaves out all that followed from it there, so it
        # shows a cluster that was stopped with work waiting at every step.
        ends, committed = {}, {}
        for n, (queue, output) in enumerate(QUEUES.items()):
            committed[queue], ends[output] = end(queue), end(output)
            waiting = post(40 + n, f"Acme news that waits in {queue} #tea", "ann")
            rows = [waiting | {"created_at": END_S + n}]
            if queue == "contexts":
                search = dump_search(cluster)
            if queue == "by-author":
                committed["deletions"] = end("deletions")
                take([withdrawal("901")])
                ends["deletions"] = end("deletions")
            if queue == "tweets":
                rows.append(withdrawal("902"))
            take(rows)
            ends[queue] = end(queue)
        assert worker.stop() == 0
    finally:
        worker.kill()
    assert committed.keys() == set(SOURCES)
    topics = {name: dump_topic(cluster, name, end) for name, end in ends.items()}
    target = HERE / "cluster-1"
    save(target / "dump.json.xz", search | {"topics": topics, "committed": committed})
    save_expected(target, cluster.documents(), cluster.documents("shifts"), hook)


def dump_search(cluster):
    url, prefix = cluster.search_url, cluster.prefix
    fetch(f"{url}/{prefix}-*/_refresh", method="POST")
    templates = json.loads(fetch(f"{url}/_index_template/{prefix}-*"))["index_templates"]
    indices = {}
    for index in json.loads(fetch(f"{url}/{prefix}-*")):
        found = json.loads(fetch(f"{url}/{index}/_search", {"size": 10_000, "version": True}))
        indices[index] = [[h["_id"], h["_version"], h["_source"]] for h in found["hits"]["hits"]]
    return {"templates": {t["name"]: t["index_template"] for t in templates}, "indices": indices}


def dump_topic(cluster, topic, end):
    """Keys and values are bytes, written as Latin-1."""
    name = f"{cluster.prefix}-{topic}"
    with cluster.admin() as admin:
        configs = admin.describe_configs([ConfigResource("TOPIC", name)])["topic"][name]
    records = cluster.records(topic)[:end]
    assert [record.offset for record in records] == list(range(end))
    return {
        "configs": {key: config["value"] for key, config in configs.items()},
        "records": [
            [None if part is None else part.decode("latin-1") for part in (r.key, r.value)]
            for r in records
        ],
    }


def save_expected(target, results, shifts, hook):
    assert [(b["event"], b["shift"]["brand"]) for b in hook.bodies] == [("detected", "Acme")]
    assert sorted((s["brand"], s["kind"], s["live"], s["ended_at"]) for s in shifts) == [
        ("Acme", "negative", True, None),
        ("Zenith", "negative", True, None),
    ]
    save(target / "expected.json.xz", {"results": results, "shifts": shifts})


def save(path, content):
    path.parent.mkdir(exist_ok=True)
    data = content if isinstance(content, bytes) else json.dumps(content).encode()
    path.write_bytes(lzma.compress(data))


def main():
    support.COMMAND[:] = [sys.executable, "-P", "-c", SET_BACK]
    servers.HOME = HERE.parents[1] / ".servers"
    incidents = write_inputs()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with Receiver() as hook:
            make_store(folder, hook, incidents)
        # Else the broker would expire the records that are dated 2024.
        keep = "log.initial.task.delay.ms=3600000"
        with (
            servers.start_kafka(folder / "kafka", properties=keep) as kafka,
            servers.start_search(folder / "search") as search,
            closing(Cluster(kafka.address, search.address, "stored-prefix")) as cluster,
            Receiver() as hook,
        ):
            make_cluster(folder, hook, incidents, cluster)


if __name__ == "__main__":
    main()
