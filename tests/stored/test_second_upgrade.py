"""A store and a cluster that release 0.2 filled carry on, with nothing lost or done twice.

make_second_fixtures.py shows what they hold. Acme and Zenith each have an open incident: Acme's
notice was delivered, and Zenith's still waits. A wording about Kilo has paged, a daily report was
sent, and the job that matches the new brand Tea was stopped half-way.
"""

import json
import sqlite3
import time
from contextlib import closing
from types import SimpleNamespace

import pytest
from msgspec.json import encode

from moodwire.connectors.stores.search.migrations import open_indices
from moodwire.connectors.stores.search.queries import SearchQueries
from moodwire.connectors.stores.search.store import SearchStore
from moodwire.connectors.stores.sqlite.queries import SqliteQueries
from moodwire.connectors.stores.sqlite.store import SqliteStore
from moodwire.errors import MoodwireError
from moodwire.periods import DAY_S, HOUR_S
from moodwire.ports import Selection
from moodwire.records import DeletePost, Parent, Post
from moodwire.settings import Settings
from tests.cluster.stand_in import StandIn
from tests.outside import Receiver
from tests.scenarios.runners import Watch, Workers, by_id, params
from tests.stored.released import SETTINGS, as_released, load, restore_cluster, restore_store
from tests.support import at, contents, eventually, fetch

END_S = int(at(6 * HOUR_S).timestamp())
SENT = f"report board {int(at(-DAY_S).timestamp())}"


def first_look(store, queries):
    """What the upgrade alone leaves."""
    keys = (SENT, "\tcoverage", "widened\tTea", "Acme")
    return SimpleNamespace(
        results=[tweet for batch in queries.in_time_order(Selection()) for tweet in batch],
        shifts=queries.shifts(Selection()),
        in_tallies=[key for key in keys if store.tallies.load(key, 0, 2**33)],
        sent=store.shared.get([SENT]),
    )


def pretend_it_was_sent_today(shared):
    """The report that is due now is another than the one of March 2024."""
    for key, value in shared.get([SENT]).items():
        yesterday = (int(time.time()) // DAY_S - 1) * DAY_S
        for start_s in (yesterday, yesterday + DAY_S):  # the test may run over midnight
            shared.put(f"{key.rpartition(' ')[0]} {start_s}", value)


@pytest.fixture(scope="module", params=params("watch", "cluster"))
def upgraded(request, tmp_path_factory):
    """It runs after the upgrade. The tests share it, and follow each other in the tweets' time."""
    folder, is_watch = tmp_path_factory.mktemp(request.param), request.param == "watch"
    with Receiver() as hook, Receiver() as board, Receiver() as newcomer:
        urls = {"board": board.url, "newcomer": newcomer.url}
        routes = {
            name: {"url": url, "report": "daily", "at": "00:00"} for name, url in urls.items()
        }
        settings = SETTINGS | {"webhook_url": hook.url, "routes": json.dumps(routes)}
        with Watch(folder, **settings) if is_watch else Workers(request, folder, **settings) as it:
            it.hook, it.board, it.newcomer = hook, board, newcomer
            it.expected = load(f"{'format-3' if is_watch else 'cluster-2'}/expected")
            if is_watch:
                restore_store(folder / "data", "format-3")
                store, it.queries = SqliteStore(folder / "data"), SqliteQueries(folder / "data")
            else:
                restore_cluster(it.cluster, "cluster-2")
                it.cluster.run("setup")
                documents = open_indices(Settings(**it.cluster.settings))
                store, it.queries = SearchStore(documents), SearchQueries(documents)
            it.first = first_look(store, it.queries)
            pretend_it_was_sent_today(store.shared)
            if is_watch:
                store.close()
            it.start()
            yield it


def ids(queries, **chosen):
    return sorted(result.id for result in queries.feed(Selection(**chosen), 99))


def test_every_result_and_shift_opens_as_it_was(upgraded):
    results, shifts = json.loads(encode([upgraded.first.results, upgraded.first.shifts]))
    assert {record.pop("intent") for r in results for record in (r, *r["mentions"])} == {None}
    assert by_id(results) == by_id(upgraded.expected["results"])
    renamed = [shift | {"routes": ["webhook_url"]} for shift in upgraded.expected["shifts"]]
    assert as_released(shifts, renamed) == by_id(renamed)


def test_shared_values_leave_the_tallies_and_keep_their_meaning(upgraded):
    assert (upgraded.first.in_tallies, list(upgraded.first.sent)) == (["Acme"], [SENT])
    widened = [upgraded.queries.widened(["Acme", "Tea"], s, s + 60) for s in (END_S - 60, END_S)]
    assert widened == [set(), {"Tea"}]


def test_stored_results_are_found_by_correction_check_source_and_account(upgraded):
    queries = upgraded.queries
    assert ids(queries, corrected=True) == ids(queries, brand="Acme", corrected=True) == ["3", "4"]
    assert [result.id for result in queries.checked()] == ["1"]
    assert ids(queries, facets={"source": ["bluesky"]}) == ["22"]
    assert ids(queries, brand="Acme", authors=("ucxyz9",)) == ["21"]


def test_a_half_done_rematch_goes_on(upgraded):
    assert "Tea" not in by_id(upgraded.expected["results"])["22"]["brands"]
    eventually(lambda: ids(upgraded.queries, brand="Tea") == ["1", "22", "3"])


@pytest.mark.parametrize("upgraded", params("cluster"), indirect=True)
def test_a_tweet_that_waited_in_kafka_finds_its_stored_window(upgraded):
    assert eventually(lambda: upgraded.result("40"))["context"]["author"] == ["1", "3"]


def test_open_incidents_end_and_nothing_pages_or_is_reported_twice(upgraded):
    def told():
        bodies = sorted(upgraded.hook.bodies, key=lambda body: body["shift"]["brand"])
        return [(body["event"], body["shift"]["id"]) for body in bodies]

    def kilos():
        return [(s.kind, s.pages) for s in upgraded.queries.shifts(Selection(brand="Kilo"))]

    again = [
        {"id": f"again{n}", "text": "RT @a: Kilo is a horrible scam", "author": f"new{n}"}
        | {"created_at": END_S + 60 + n // 2}
        for n in range(200)
    ]
    upgraded.feed(sorted(again + load("inputs/incidents")["calm"], key=lambda r: r["created_at"]))
    eventually(lambda: len(told()) >= 3 and len(kilos()) > 1, 45)
    assert kilos() == [("spreading", False), ("spreading", True)]

    upgraded.feed([{"id": "today", "text": "A report waits for a tweet of the next day"}])
    upgraded.restart()
    eventually(lambda: upgraded.newcomer.bodies)
    upgraded.stop()
    was = {shift["brand"]: shift["id"] for shift in upgraded.expected["shifts"]}
    assert told() == [("ended", was["Acme"]), ("detected", was["Zenith"]), ("ended", was["Zenith"])]
    assert not upgraded.board.bodies


@pytest.mark.servers
def test_a_setup_that_is_cut_off_while_it_moves_the_shared_values_is_finished_by_the_next(
    request, tmp_path
):
    def cut_off(path, body):
        if b'{"delete":' in body:
            front.authorization = "that nobody has"

    with Workers(request, tmp_path) as it, StandIn(it.cluster.search_url) as front:
        restore_cluster(it.cluster, "cluster-2")
        front.before = cut_off
        it.cluster.run("setup", status=2, elasticsearch_url=front.url)
        with pytest.raises(MoodwireError, match="run `moodwire setup` first"):
            open_indices(Settings(**it.cluster.settings))
        it.cluster.run("setup")
        documents = open_indices(Settings(**it.cluster.settings))
        found = first_look(SearchStore(documents), SearchQueries(documents))
    assert (found.in_tallies, list(found.sent)) == (["Acme"], [SENT])
    assert {route for shift in found.shifts for route in shift.routes} == {"webhook_url"}


@pytest.mark.parametrize("name", ["format-2", "format-3"])
def test_an_upgraded_database_has_the_tables_of_a_new_one(name, tmp_path):
    def shape(folder):
        SqliteStore(folder).close()
        with closing(sqlite3.connect(folder / "moodwire.db")) as db:
            query = (
                "SELECT s.name, c.name FROM sqlite_schema s LEFT JOIN pragma_table_info(s.name) c"
            )
            return db.execute(f"{query} ORDER BY s.name, cid").fetchall()

    restore_store(tmp_path / "old", name)
    assert shape(tmp_path / "old") == shape(tmp_path / "new")


def test_a_damaged_tweet_does_not_stop_the_upgrade_and_leaves_no_words(tmp_path):
    restore_store(folder := tmp_path / "data", "format-3")
    with closing(sqlite3.connect(folder / "moodwire.db")) as db:
        db.executescript(
            "CREATE TEMP TABLE hit AS SELECT * FROM tweets WHERE id = '21';"
            "UPDATE hit SET record = substr(record, 1, 60); REPLACE INTO tweets SELECT * FROM hit"
        )
    with SqliteStore(folder) as store:
        store.tidy(0)
    assert (
        SqliteQueries(folder).count(Selection()).total
        == len(load("format-3/expected")["results"]) - 1
    )
    assert b"channel" not in contents(folder)


@pytest.mark.servers
@pytest.mark.parametrize("name", ["cluster-1", "cluster-2"])
def test_a_deletion_without_a_kind_and_a_parent_without_text_are_completed(name, request, tmp_path):
    """Release 0.1 stored them so, and an upgrade to release 0.2 left them as they were."""
    dated = {"id": "old", "created_at": at(0).isoformat()}
    with Workers(request, tmp_path) as it:
        restore_cluster(it.cluster, name)
        indices = f"{it.cluster.search_url}/{it.cluster.prefix}"
        fetch(f"{indices}-deletions/_doc/old", dated, "PUT")
        fetch(f"{indices}-parents/_doc/old", dated, "PUT")
        it.cluster.run("setup")
        documents = open_indices(Settings(**it.cluster.settings))
        assert SearchStore(documents).deletions([Post("old", "")]) == [DeletePost("old", at(0))]
        assert SearchQueries(documents).named(["old"]) == [Parent("old", "", created_at=at(0))]
