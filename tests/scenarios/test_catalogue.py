"""Brands and muted authors change while `watch` or the cluster runs, also during incidents.

The tests share one `watch` and one cluster. Each has brands and ids of its own.
"""

import json
import random
import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.outside import Receiver
from tests.scenarios.battery import START_S, post
from tests.scenarios.runners import Watch, Workers, params
from tests.support import eventually, incident

NAMES = ["Acme", "Bolt", "Crux", "Dyno", "Ember", "Fjord", "Gale", "Halo", "Kettleworks"]
FLAGS = [f"--brand={name}" for name in NAMES]

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def hook():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="module", params=params("watch", "cluster"))
def runner(request, tmp_path_factory, hook):
    hook.requests.clear()
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "watch":
        runner = Watch(folder, webhook_url=hook.url)
    else:
        runner = Workers(request, folder, webhook_url=hook.url)
        runner.cluster.run("setup", "--partitions", 2)
    with runner:
        runner.start(*FLAGS)
        runner.feed([post("first", "The runner is ready")])
        yield runner


def brands_of(runner, *ids):
    return [runner.result(id)["brands"] for id in ids]


def notices(hook, brand):
    shifts = [(body["event"], body["shift"]) for body in hook.bodies]
    return [(event, shift["id"]) for event, shift in shifts if shift["brand"] == brand]


def shifts_of(runner, brand):
    return [shift for shift in runner.shifts() if shift["brand"] == brand]


def test_an_added_brand_reaches_past_and_new_tweets_until_it_is_removed(runner):
    runner.feed(
        [
            post("add-1", "My Nimbus broke, unlike my Acme"),
            post("add-2", "Mine too", 1, reply_to_id="add-1"),
            post("add-gone", "Nimbus is a scam", 2),
            {"id": "add-gone", "action": "delete"},
            post("add-3", "Nimbus clouds today", 3),
        ]
    )
    runner.brands("--add", "Nimbus=nimbus -clouds")
    runner.feed([post("add-4", "I love Nimbus", 4)])
    ids = ["add-1", "add-2", "add-3", "add-4"]
    both = ["Acme", "Nimbus"]
    eventually(lambda: brands_of(runner, *ids) == [both, both, [], ["Nimbus"]])
    eventually(lambda: runner.mentioning("Nimbus") == {"add-1", "add-2", "add-4"})
    assert "nimbus -clouds" in runner.brands()

    runner.brands("--remove", "Nimbus")
    eventually(lambda: brands_of(runner, *ids) == [["Acme"], ["Acme"], [], []])
    eventually(lambda: not runner.mentioning("Nimbus"))
    assert runner.result("add-gone") is None


def test_muting_and_unmuting_reach_past_and_new_tweets(runner):
    def exclusions(*ids):
        return [(r["muted"], r["mentions"][0]["excluded"]) for r in map(runner.result, ids)]

    runner.feed([post("mute-1", "Acme is here", author="Helpdesk"), post("mute-2", "Acme, hm")])
    runner.brands("--mute", "@HelpDesk")
    runner.feed([post("mute-3", "Acme is still here", 1, author="Helpdesk")])
    ids = ["mute-1", "mute-2", "mute-3"]
    eventually(lambda: exclusions(*ids) == [(True, "muted"), (False, None), (True, "muted")])
    runner.brands("--unmute", "helpdesk")
    eventually(lambda: exclusions(*ids) == [(False, None)] * 3)


def test_a_bad_query_is_refused_and_changes_nothing(runner):
    before = runner.brands()
    runner.brands("--add", "Acme=(acme OR", status=2)
    assert runner.brands() == before


def test_a_start_without_flags_removes_no_brand(runner):
    runner.feed([post("bare-1", "Acme before")])
    runner.restart()
    runner.feed([post("bare-2", "Acme after")])
    assert brands_of(runner, "bare-1", "bare-2") == [["Acme"]] * 2


def test_a_flag_is_applied_only_when_it_differs_from_what_was_last_applied(runner):
    runner.feed([post("flag-1", "Thunder, dyno and crux"), post("flag-2", "Southern cross")])
    runner.brands("--add", "Bolt=thunder", "--remove", "Dyno")
    runner.restart("--brand=Bolt", "--brand=Dyno", "--brand=Crux=cross")
    runner.feed([post("flag-3", "Acme, thunder, dyno and cross")])
    due = [["Bolt"], ["Crux"], ["Acme", "Bolt", "Crux"]]
    eventually(lambda: brands_of(runner, "flag-1", "flag-2", "flag-3") == due)


def open_incident(runner, hook, brand):
    """Returns its id, and half an hour of calm tweets that would end it.

    The brand must have no earlier tweets, beside which these would be a surge.
    """
    end_s = time.time() - 1900
    runner.feed(incident(end_s, brand)[::2])
    ((event, id),) = eventually(lambda: notices(hook, brand))
    assert event == "detected"
    calm = incident(end_s + 15_000, brand, seed=1)[:180]
    return id, [row | {"text": row["text"].replace("I hate this awful", "See the")} for row in calm]


def assert_ends_once(runner, hook, brand, id):
    eventually(lambda: len(notices(hook, brand)) > 1, 45)
    assert notices(hook, brand) == [("detected", id), ("ended", id)]
    assert [(s["id"], s["ending"]) for s in shifts_of(runner, brand)] == [(id, "recovered")]


def test_an_incident_outlasts_a_restart_that_mutes_an_author(runner, hook):
    runner.restart(*FLAGS)
    id, calm = open_incident(runner, hook, "Ember")
    runner.restart(*FLAGS, muted=json.dumps(["user0"]))  # who wrote the incident's first tweet
    runner.feed(calm)
    assert_ends_once(runner, hook, "Ember", id)


def test_an_incident_outlasts_a_mute_and_a_wider_query(runner, hook):
    id, calm = open_incident(runner, hook, "Fjord")
    runner.brands("--mute", "user2", "--add", "Fjord=fjord OR inlet")
    eventually(lambda: runner.result("Fjord0-2")["muted"])
    runner.feed(calm)
    assert_ends_once(runner, hook, "Fjord", id)


def test_a_wider_query_pages_no_false_shift(runner, hook):
    """Tweets about storms were always negative, and have only now begun to count for Gale."""
    now_s = time.time()
    rows = [
        post(f"{word}{n}", f"{mood} {word}, item {n}", author=f"{word}{n}", created_at=now_s + n)
        for n in range(-15_000, -60, 30)
        for word, mood in [("gale", "Here is the" if n % 150 else "Awful"), ("storm", "Awful")]
    ]
    runner.feed(rows[:-160])
    runner.restart(*(flag for flag in FLAGS if "Gale" not in flag), "--brand=Gale=gale OR storm")
    runner.feed(rows[-160:])
    assert brands_of(runner, rows[-1]["id"]) == [["Gale"]]
    # A real incident that comes later shows that those tweets have been judged.
    open_incident(runner, hook, "Halo")
    assert notices(hook, "Gale") == []
    eventually(lambda: brands_of(runner, rows[1]["id"]) == [["Gale"]])
    assert notices(hook, "Gale") == []


def test_a_brand_and_a_topic_reach_all_of_5000_tweets_that_are_50_microseconds_apart(runner):
    """Their ids are shuffled, since the index orders the tweets of one millisecond by their ids.

    They start in the middle of a millisecond, so that each page of the index ends in one too.
    """
    ids = random.Random(0).sample(range(5000), 5000)
    start = datetime.fromtimestamp(START_S - 3600, UTC)
    times = (f"{start + timedelta(microseconds=50 * n):%FT%T.%fZ}" for n in range(10, 5010))
    runner.feed([post(f"near-{id}", "Quartz", created_at=next(times)) for id in ids])
    runner.brands("--add", "Quartz", "--topic", "Stones=quartz")

    def untagged():
        ours = [result for result in runner.results() if result["text"] == "Quartz"]
        return 5000 - sum((r["brands"], r["topics"]) == (["Quartz"], ["Stones"]) for r in ours)

    for name in ("Quartz", "topics"):
        runner.running[0].wait_for(f"{name}: the stored tweets are matched")
    assert untagged() == 0


def test_the_demos_incident_is_stored_as_a_demo_and_pages_nobody(runner, hook):
    def leaks():
        return [s for s in shifts_of(runner, "Kettleworks") if s["kind"] == "negative"]

    with runner.playing_demo(*FLAGS, model="default"):  # VADER does not see this incident
        (shift,) = eventually(leaks)
    runner.restart(*FLAGS)  # a notice that was due goes out as it stops, or as it starts
    assert notices(hook, "Kettleworks") == []
    assert shift["demo"] is True


@pytest.mark.parametrize("runner", params("cluster"), indirect=True)
def test_a_worker_started_with_other_brands_drops_none_and_all_workers_learn_its_own(runner):
    runner.start("--brand=Quill")
    rows = [post(f"two-{n}", "Acme and Quill", n, author=f"writer{n}") for n in range(20)]
    runner.feed(rows)
    assert all(worker.metric("moodwire_tweets_total") for worker in runner.running)
    ids = [row["id"] for row in rows]
    assert ["Acme" in brands for brands in brands_of(runner, *ids)] == [True] * 20
    eventually(lambda: brands_of(runner, *ids) == [["Acme", "Quill"]] * 20)
