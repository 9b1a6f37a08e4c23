"""The fault harness's short runs. benchmarks/faults.py has the long one."""

from contextlib import closing
from functools import partial

import pytest

from tests.cluster.driver import Cluster
from tests.cluster.harness.audit import audit
from tests.cluster.harness.drill import Drill
from tests.cluster.harness.story import DOOMED, INCIDENTS, story
from tests.servers import start_kafka
from tests.support import eventually, fetch, generated

pytestmark = pytest.mark.slow


@pytest.fixture
def drill(cluster, tmp_path):
    with Drill(cluster, tmp_path, partitions=2, model="vader") as drill:
        drill.fleet.switch_on("short waits")
        yield drill


def test_nothing_is_lost_or_doubled_by_kills_growth_and_outages(search_url, prefix, tmp_path):
    with (
        start_kafka(tmp_path / "kafka") as kafka,  # its own, since it restarts the broker
        closing(Cluster(kafka.address, search_url, prefix)) as cluster,
        Drill(cluster, tmp_path, partitions=4, kafka=kafka, model="vader") as drill,
    ):
        drill.fleet.switch_on("short waits")
        drill.change_brands(Zenith="", Zorblat="zorblat", Vindlewick="vindlewick")
        drill.front.fail_bulk_with = 429  # so the first rebalances precede any labeler's commit
        for _ in range(2):
            drill.fleet.start()

        def change_brands_and_kill():
            drill.change_brands(Zorblat="zorblat -zqplinth", Vindlewick=None)
            drill.kill()

        faults = [drill.refuse_writes, change_brands_and_kill, partial(drill.grow, 6)]
        faults += [drill.restart_broker, drill.refuse_items]
        drill.run(story(generated(4000)), faults, over_s=1)
        drill.await_rematching()
        drill.await_alerts(INCIDENTS)
        broken, figures = audit(drill, INCIDENTS)
        assert broken == {}
        assert [worker.said for worker in drill.fleet.crashed] == []
        whole, checked = (figures[f"author contexts {n}"] for n in ("that were whole", "checked"))
        assert whole > 0.99 * checked > 5000
        assert spoil(drill) <= audit(drill, INCIDENTS)[0].keys()


def spoil(drill):
    """Do what a faulty cluster might. Returns what the audit must then say."""
    cluster, first = drill.cluster, drill.hook.bodies[0]
    one, two, three = [d for d in cluster.documents() if d["brands"] == ["Zorblat"]][:3]
    doomed = next(tweet for tweet in drill.feed.tweets if DOOMED in tweet.get("text", ""))
    for document in (
        one | {"id": doomed["id"]},
        two | {"brands": [], "mentions": []},
        three | {"text": "an older version"},
    ):
        index = f"{cluster.search_url}/{cluster.prefix}-tweets-2999.01"
        fetch(f"{index}/_doc/{document['id']}", document)
    drill.struck_s.clear()
    for notice in (first, first | {"notice_id": "another"}):
        fetch(drill.hook.url, notice)
    return {
        "stored twice",
        "deleted, and still stored",
        "not its last version",
        "wrong brands",
        "labeled differs from the index",
        "the mentions differ from their tweets",
        "not one notice for each shift",
        "a notice came again with no fault to cause it",
    }


def test_the_audit_fails_if_records_are_acknowledged_before_they_are_stored(drill):
    with drill.fleet.having("acknowledge first"), drill.front.failing(429):
        drill.join()
        drill.feed.send(generated(200))
        drill.catch_up()
        drill.fleet.kill(drill.fleet.running[0])
    assert drill.cluster.caught_up()  # so no other worker would ever store them
    broken, _ = audit(drill)
    assert (list(broken), len(broken["lost"])) == (["lost"], 200)


def test_a_model_is_rolled_out_fails_and_recovers_in_mid_stream(drill):
    def scorers(tweets):
        drill.feed.send(tweets)
        drill.catch_up()
        ids = {tweet["id"] for tweet in tweets}
        return {d["model"] for d in drill.cluster.documents() if d["id"] in ids}

    stream = [tweet | {"lang": "en"} for tweet in generated(1000)]
    for _ in range(2):
        drill.fleet.start()
    drill.fleet.until_all_say("ok")
    roll_out = partial(drill.roll_out, "default")
    drill.run(stream[:200], [roll_out], over_s=1)
    assert scorers(stream[200:400]) == {"vader", "mhlstm"}
    drill.run(stream[400:600], [roll_out], over_s=1)
    for start, fault in ((600, "model raises"), (700, "model lacks memory")):
        with drill.fleet.having(fault):
            assert scorers(stream[start : start + 100]) == {"vader"}
    assert sum(w.metric("moodwire_fallbacks_total") for w in drill.fleet.running) == 200
    later = (stream[start : start + 20] for start in range(800, 1000, 20))
    assert any(scorers(tweets) == {"mhlstm"} for tweets in later)
    assert (audit(drill)[0], drill.fleet.crashed) == ({}, [])


def test_a_worker_that_waits_lives_and_one_that_is_stuck_exits(drill):
    stream, worker = generated(200), drill.fleet.start()
    drill.fleet.until_all_say("ok")
    with drill.fleet.having("short limits"):
        with drill.front.failing(503):
            drill.feed.send(stream[:100])
            eventually(lambda: worker.metric("moodwire_index_retries_total") > 15)  # past the limit
            drill.fleet.until_all_say("503 waiting for the search server")
            eventually(lambda: worker.probe("/healthz") == "ok")
            assert worker.metric("moodwire_waiting", what="search") == 1
            assert worker.metric("moodwire_lag_records") > 0
            assert drill.cluster.committed("contexts") == 0
        drill.catch_up()
        drill.fleet.until_all_say("ok")
        assert drill.fleet.running == [worker]
        drill.fleet.switch_on("model hangs")
        drill.feed.send(stream[100:])
        eventually(lambda: worker.probe("/healthz").startswith("503 no progress"))
        assert worker.process.wait(90) == 1
    assert f"stuck: no progress on {drill.cluster.prefix}-contexts" in worker.said
    assert f"{drill.cluster.prefix}-contexts partition" in worker.said
    assert not drill.cluster.caught_up()
    assert len(drill.cluster.documents()) == 100
