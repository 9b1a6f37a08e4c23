"""Made format-3/ and cluster-2/. It runs only on the code of commit 9307003, which is release 0.2:

    git worktree add --detach ../second 9307003
    PYTHONPATH=$(realpath ../second) python -P tests/stored/make_second_fixtures.py

It uses the servers that MOODWIRE_KAFKA_BROKERS and MOODWIRE_ELASTICSEARCH_URL name. All the tweets
are invented. Each command runs with its clock set back to March 2024, as in make_fixtures.py.
"""

import json
import os
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import torch
from moodwire.connectors.search.corrections import SearchCorrections
from moodwire.connectors.search.setup import open_indices
from moodwire.connectors.sqlite.corrections import SqliteCorrections
from moodwire.model.labeler import Labeler
from moodwire.model.marking import TARGET
from moodwire.model.shape import Shape

from moodwire.model.folder import Model
from moodwire.model.folder import save as save_model
from moodwire.model.network import MHLSTM
from moodwire.model.tokens import Tokens
from moodwire.records import InContext, Post
from moodwire.settings import Settings
from tests import support
from tests.cluster.driver import SOURCES, Cluster
from tests.outside import Receiver
from tests.stored.make_fixtures import END_S, dump_search, dump_topic, post, save
from tests.stored.released import INPUTS, SETTINGS, load
from tests.support import Background, eventually, moodwire, parsed, write_jsonl

HERE = Path(__file__).resolve().parent
# The job that matches a brand named Tea stops after its first batch, as if it were killed there.
RIGGED = f"""
import time
real, ahead_s = time.time, time.time() - {END_S + 60}
time.time = lambda: real() - ahead_s
from moodwire.streams.shifts.rematching import Rematching
work, steps = Rematching.work, []
def halted(self, seconds):
    if "Tea" not in self._jobs():
        work(self, seconds)
    elif not steps:
        steps.append(work(self, 0))
        print("halted", flush=True)
Rematching.work = halted
from moodwire.cli.main import main
main()
"""


def copies(start_s):
    """The test posts the same wording again."""
    text = "RT @a: Kilo is a horrible scam"
    return [post(500 + n, text, f"fan{n}", created_at=start_s + n) for n in range(40)]


def settings_for(hook, board):
    routes = {"board": {"url": board.url, "report": "daily", "at": "00:00"}}
    brands = json.loads(SETTINGS["brands"]) | {"Kilo": ""}
    written = {"brands": json.dumps(brands), "routes": json.dumps(routes)}
    return SETTINGS | written | {"model": "vader", "port": 0, "webhook_url": hook.url}


def history():
    calm = [
        post(100 + n, f"Here is the Kilo box, item {n}", f"k{n}", created_at=END_S - 90 * n)
        for n in range(160)
    ]
    others = [
        post(20, "All was fine yesterday", "ida", created_at=END_S - 86_400),
        post(21, "Acme on a channel", "jo", author_id="UCxYz9"),
    ]
    rows = calm + copies(END_S - 3600) + others
    return parsed((INPUTS / "posts.jsonl").read_text()) + sorted(
        rows, key=lambda r: r["created_at"]
    )


def fill(take, corrections, hook):
    """Acme's notice is delivered, as is that of Kilo's copies. Zenith's is refused, and waits."""
    incidents = load("inputs/incidents")
    take(history())
    take([post(22, "More tea from a live source", "kim", created_at=END_S)], source="bluesky")
    take(incidents["Acme"])
    eventually(lambda: "Acme" in [body["shift"]["brand"] for body in hook.bodies])
    eventually(lambda: "ended" in [body["event"] for body in hook.bodies])
    hook.statuses += [503] * 1000
    take(incidents["Zenith"])
    eventually(lambda: len(hook.statuses) < 1000)
    corrections().correct("3", "negative")
    corrections().correct("4", "negative", "Acme")
    corrections().answer("1", "neutral", "Acme")


def make_store(folder, hook, board):
    settings = settings_for(hook, board) | {"data_dir": folder / "data"}

    def take(rows, source="rows"):
        moodwire("watch", write_jsonl(folder / source, rows), "--once", **settings)

    fill(take, lambda: SqliteCorrections(folder / "data"), hook)
    watching = Background(folder / "log", "watch", "-", "--brand", "Tea", **settings)
    try:
        watching.wait_for("halted")
        watching.wait_for("sent route board")
        assert watching.stop() == 0
    finally:
        watching.kill()
    with closing(sqlite3.connect(folder / "data" / "moodwire.db")) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (3,)
        shifts = [json.loads(record) for (record,) in db.execute("SELECT record FROM shifts")]
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    save_expected("format-3", parsed(moodwire("export", **settings).stdout), shifts, hook)
    save(HERE / "format-3" / "moodwire.db.xz", (folder / "data" / "moodwire.db").read_bytes())


def make_cluster(folder, hook, board, cluster):
    def take(rows, source="rows"):
        cluster.run("produce", write_jsonl(folder / source, rows), data_dir=folder)
        eventually(cluster.caught_up)

    def ends():
        return {topic: sum(cluster.ends(topic).values()) for topic in cluster.topics()}

    settings = settings_for(hook, board) | cluster.settings
    cluster.run("setup", "--partitions", 1)
    workers = [Background(folder / "first", "worker", **settings)]
    try:
        fill(take, lambda: SearchCorrections(open_indices(Settings(**cluster.settings))), hook)
        assert workers[0].stop() == 0
        workers.append(Background(folder / "second", "worker", "--brand", "Tea", **settings))
        workers[1].wait_for("halted")
        workers[1].wait_for("sent route board")
        assert workers[1].stop() == 0
    finally:
        for worker in workers:
            worker.kill()
    committed, search = {topic: cluster.committed(topic) for topic in SOURCES}, dump_search(cluster)
    waiting = post(40, "Acme news that waits in tweets", "ann", created_at=END_S)
    cluster.run("produce", write_jsonl(folder / "rows", [waiting]), data_dir=folder)
    topics = {topic: dump_topic(cluster, topic, end) for topic, end in ends().items()}
    save(HERE / "cluster-2" / "dump.json.xz", search | {"topics": topics, "committed": committed})
    save_expected("cluster-2", cluster.documents(), cluster.documents("shifts"), hook)


def save_expected(name, results, shifts, hook):
    told = sorted((body["shift"]["brand"], body["event"]) for body in hook.bodies)
    assert told == [("Acme", "detected"), ("Kilo", "detected"), ("Kilo", "ended")], told
    assert sorted((s["brand"], s["kind"], s["live"], not s["ended_at"]) for s in shifts) == [
        ("Acme", "negative", True, True),
        ("Kilo", "spreading", True, False),
        ("Zenith", "negative", True, True),
    ], shifts
    assert [r["id"] for r in results if "Tea" in r["brands"]][:2] == ["1", "3"]
    assert "Tea" not in next(r for r in results if r["id"] == "22")["brands"]
    save(HERE / name / "expected.json.xz", {"results": results, "shifts": shifts})


def make_model(target):
    """It has random weights and a target head. Its scores are printed, for the test."""
    torch.manual_seed(0)
    tokens = Tokens.of([TARGET, *(f"w{n}" for n in range(20))])
    network = MHLSTM(Shape(len(tokens.pieces), 7, 6, 5, target=4)).eval()
    for weight in network.parameters():
        torch.nn.init.normal_(weight, std=0.8)
    save_model(Model(network, tokens), target)
    batch = [InContext(Post("1", "w1 Acme w2 w3", lang="en"))]
    (result,) = Labeler.load(str(target))(batch, lambda _: {"Acme": [(3, 7)]})
    print(result.model_version, result.scores, result.mentions)


def main():
    support.COMMAND[:] = [sys.executable, "-P", "-c", RIGGED]
    servers = os.environ["MOODWIRE_KAFKA_BROKERS"], os.environ["MOODWIRE_ELASTICSEARCH_URL"]
    with tempfile.TemporaryDirectory() as name:
        make_model(HERE / "format-3" / "model")
        with Receiver() as hook, Receiver() as board:
            make_store(Path(name), hook, board)
        cluster = Cluster(*servers, "stored-prefix")
        with closing(cluster), Receiver() as hook, Receiver() as board:
            make_cluster(Path(name), hook, board, cluster)


if __name__ == "__main__":
    main()
