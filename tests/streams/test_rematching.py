"""A change of brands, with the embedded store. tests/scenarios has both runners from outside."""

import time
from pathlib import Path

import pytest

from moodwire.connectors.sqlite.queries import SqliteQueries
from moodwire.connectors.sqlite.store import SqliteStore
from moodwire.ports import Selection
from moodwire.records import Post
from moodwire.streams.brands import Brands
from moodwire.streams.shifts.alerts import Alerts
from moodwire.streams.shifts.stored import StoredAlerts
from tests.monitor import process_with
from tests.support import at, incident

DATA, DAY = Path("data"), 86_400


@pytest.fixture
def store():
    with SqliteStore(DATA) as store:
        yield store


def posts(records, start_s=at(0).timestamp()):  # noqa: B008
    return [Post(r["id"], r["text"], r["author"], at(r["created_at"] - start_s)) for r in records]


def started(store, brands, notify=None):
    alerts = Alerts(store, SqliteQueries(DATA), notify, "normal")
    stored = StoredAlerts(store, alerts, brands)
    stored.follow(brands)
    return stored, alerts.states


def mentions(brand):
    return len(SqliteQueries(DATA).feed(Selection(brand=brand), 10_000))


def test_the_job_does_recent_days_first_and_resumes_after_any_step(store):
    now_s, brands = at(0).timestamp(), Brands({"Acme": ""})
    records = incident(now_s - 30 * DAY, seed=1) + incident(now_s - 29 * DAY, seed=2)[:1000]
    process_with(store)(posts(records + incident(now_s)[:1400]))
    seen = []
    while not seen or seen[-1][0]:
        stored, states = started(store, brands)  # all that it knew and had not saved is gone
        for _ in range(len(seen) + 1):
            busy = stored.rematch(1e-4)
        stored.stop()
        seen.append((busy, states["Acme"].is_paused, mentions("Acme")))
    assert next(count for _, paused, count in seen if not paused) == 1400
    assert seen[-1] == (False, False, 4040)
    assert states["Acme"].detector.rate
    (past,) = SqliteQueries(DATA).shifts(Selection())
    assert (past.kind, past.live, past.ending) == ("negative", False, "silence")


def test_only_the_baselines_that_a_change_affects_are_learnt_again(store):
    process_with(store)([Post("1", "Acme", "ann", at(0)), Post("2", "Zenith", "bob", at(1))])
    stored, states = started(store, Brands({"Acme": "", "Zenith": ""}))
    stored.rematch(60)
    for written, muted, affected in (
        ({"Acme": "( ACME )", "Zenith": ""}, ["nobody"], set()),
        ({"Acme": "acme OR kettle", "Zenith": ""}, [], {"Acme"}),
        ({"Acme": "acme OR kettle", "Zenith": ""}, ["bob"], {"Zenith"}),
    ):
        stored.follow(Brands(written, muted))
        assert {name for name, state in states.items() if state.is_paused} == affected
        stored.rematch(60)


def test_a_crisis_that_comes_during_the_job_pages_and_a_removed_brands_incident_ends(store):
    records, told = incident(time.time()), []
    process_with(store)(posts(records[:1440]))
    stored, _ = started(store, Brands({"Acme": ""}), lambda *notice: told.append(notice))
    results = process_with(store, ["Acme"])(posts(records[1440:]))
    stored.hear(results, [time.time()] * len(results))
    stored.finish()
    assert told == []
    stored.rematch(60)
    stored.finish()
    stored.follow(Brands({"Acme": None, "Other": ""}))
    stored.rematch(60)
    stored.finish()
    assert [(event, shift.ending) for event, shift in told] == [
        ("detected", None),
        ("ended", "removed"),
    ]
    assert mentions("Acme") == 0
