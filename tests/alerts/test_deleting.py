"""Tallies and shifts follow deletions and edits. tests/scenarios has both runners from outside."""

import sqlite3
from contextlib import closing

import pytest
from msgspec import json, structs

from moodwire.errors import UnavailableError
from moodwire.streams import retention
from moodwire.streams.alerting.state import BrandState
from moodwire.streams.brands.mentions import Brands
from tests.alerts.desk import DAY, HOUR, T0, Inbox, Stream

NAME = "Quillfeather"


def crisis(stream, hours=1, text=f"Acme's boss {NAME} lied"):
    """Complaints that run beside the stream's next stretch."""
    posts = stream.beside(hours, 1, per_minute=5)
    for post in posts:
        post.text = f"negative {text} {post.id}"
    return posts


def past_incident(stream):
    """Its posts that stay, and those that name a person."""
    calm, named, others = stream.run(4), crisis(stream), crisis(stream, text="Acme lid leaks")
    return calm + others + stream.run(3), named


def shows(desk, word=NAME):
    return word.lower().encode() in json.encode(desk.shifts()).lower()


def found(desk):
    """The shifts, without what depends on their having been announced."""
    unannounced = {"id": "", "live": False, "announced_at": None, "routes": [], "grade": 0}
    return [structs.replace(shift, **unannounced) for shift in desk.shifts()]


@pytest.mark.parametrize("late_s", [1, 3 * DAY], ids=["announced", "history"])
def test_a_past_incident_becomes_what_it_would_be_without_the_deleted_posts(new_desk, late_s):
    desk, clean, (rest, named) = new_desk(), new_desk(), past_incident(stream := Stream())
    desk.take(rest + named, at=stream.now + late_s)
    (before,) = desk.settle().shifts()
    assert NAME.lower() in [driver.term for driver in before.drivers.words]
    for part in (named[:100], named[100:]):
        desk.delete(part).restart()  # It is killed before it has tested anything.
        desk.settle()
    clean.take(rest, at=stream.now + late_s)
    (after,), (due,) = found(desk), found(clean.settle())
    assert (shows(desk), desk.shifts()[0].id, desk.told) == (False, before.id, clean.told)
    assert structs.replace(after, started_at=due.started_at).posts == due.posts
    assert late_s == 1 or after == due


def test_an_open_incident_whose_posts_are_deleted_ends_at_once_under_its_id(desk):
    calm, angry = (stream := Stream()).run(4), crisis(stream, 0.5)
    (page,) = desk.feed(calm, angry, rest := stream.run(0.5)).pages
    for part in (angry[20:], angry[:20]):
        (shift,) = desk.delete(part).settle().shifts()
    left = [post for post in rest + calm if shift.started_at <= post.created_at < shift.ended_at]
    assert (shift.id, shift.ending, shift.posts) == (page.id, "revised", len(left))
    assert shift.current == round(sum("negative" in post.text for post in left) / len(left), 3)
    assert not shows(desk)
    assert desk.told == [("detected", "negative"), ("ended", "negative")]


def test_a_shift_that_was_stored_before_its_tallies_follows_a_deletion_after_a_kill(desk):
    desk.alerts._tallies_at_s = desk.now + DAY
    desk.take((stream := Stream()).run(4) + (angry := crisis(stream)) + stream.run(1))
    desk.delete(angry).restart()
    assert [shift.ending for shift in desk.settle().shifts()] == ["revised"]


def test_votes_that_were_heard_and_not_yet_counted_go_with_their_posts(desk):
    desk.feed((stream := Stream()).run(4))
    desk.alerts._test_at_s += DAY
    desk.take(angry := crisis(stream))
    assert desk.delete(angry).settle().shifts() == []


@pytest.mark.parametrize("minutes", [0, 58])
def test_an_incident_that_nobody_was_told_of_goes_with_its_posts(desk, minutes):
    """It may have begun in the hour before the first post that is deleted."""
    calm, angry = (stream := Stream()).run(4 + minutes / 60), crisis(stream)
    desk.take(calm + angry + stream.run(3), at=stream.now + 3 * DAY)
    assert len(desk.settle().shifts()) == 1
    first_s = (T0 + 5 * HOUR) * bool(minutes)
    assert desk.delete(post for post in angry if post.time_s >= first_s).settle().shifts() == []


def test_the_usual_posts_that_a_shift_is_compared_with_follow_too(desk):
    stream = Stream()
    usual = crisis(stream, 0.01)
    desk.feed(usual, stream.run(4), crisis(stream), stream.run(3))

    def usual_count():
        return {d.term: d.usual for d in desk.shifts()[0].drivers.words}[NAME.lower()]

    assert usual_count() > 0
    desk.delete(usual).settle()
    assert usual_count() == 0


def test_a_shift_follows_the_deletion_of_posts_that_are_damaged_in_the_store(desk):
    desk.feed(*(parts := past_incident(Stream())))
    with closing(sqlite3.connect(desk.folder / "moodwire.db")) as db:
        db.executescript(
            f"CREATE TEMP TABLE hit AS SELECT * FROM tweets WHERE instr(record, '{NAME}');"
            "UPDATE hit SET record = '{'; REPLACE INTO tweets SELECT * FROM hit"
        )
    assert not shows(desk.delete(parts[1][:1]).settle())


def test_an_edit_takes_the_old_words_out_of_a_shift(desk):
    desk.feed(*(parts := past_incident(Stream())))
    desk.take([structs.replace(post, text="negative about nothing", edits=1) for post in parts[1]])
    assert (len(desk.settle().shifts()), shows(desk), shows(desk, "leaks")) == (1, False, True)


def test_a_notice_that_waits_is_sent_without_the_deleted_words(new_desk):
    class Away(Inbox):
        def send(self, notice):
            raise UnavailableError("the receiver is away")

    desk, (rest, named) = new_desk(routes=[Away()]), past_incident(Stream())
    desk.feed(rest, named).delete(named)
    desk.policy.routes[0] = desk.inbox
    desk.restart()
    assert len(desk.settle().told) > 1
    assert NAME.encode() not in json.encode(desk.inbox)


def test_a_removed_brands_incident_keeps_no_words_until_the_brand_comes_back(desk):
    desk.feed(*past_incident(Stream()))
    (before,) = desk.shifts()
    desk.follow(Brands({"Acme": None, "Other": ""}))
    (shift,) = desk.settle().shifts()
    assert (shift.id, shift.ending, shows(desk)) == (before.id, "recovered", False)
    desk.follow(Brands({"Acme": "", "Other": ""}))
    assert desk.settle().shifts() == [before]


@pytest.mark.parametrize("release", ["0.1", "0.2"])
def test_an_earlier_releases_shift_loses_the_words_that_were_deleted_then(desk, release):
    rest, named = past_incident(Stream())
    (shift,) = desk.feed(rest, named).shifts()
    if release == "0.1":
        desk.store.tallies.prune(10**7)
        desk.store.save_shift(structs.replace(shift, updated_at=None))
        desk.alerts.states["Acme"].needs_tallies = True
    desk.stored.outdate = lambda results: None
    desk.delete(named)
    desk.store.save_state({"detector Acme": b"\2" + desk.alerts.states["Acme"].encode()[1:]})
    desk.restart()
    (after,) = desk.settle().shifts()
    assert (after.id, after.ending) == (shift.id, "recovered")
    assert (shows(desk), shows(desk, "leaks")) == (False, True)


def test_the_oldest_incident_outlasts_a_deletion_though_the_posts_before_it_were_pruned(new_desk):
    desk, (rest, named) = new_desk(retention_days=60), past_incident(Stream())
    desk.take(rest + named, at=T0 + 3 * DAY)
    desk.settle(60 * DAY + 3.5 * HOUR - 3 * DAY)
    retention.prune(desk.store, 60, desk.now)
    tallies = desk.store.tallies.load("Acme", 0, int(T0 // HOUR) + 4)
    desk.restart()
    desk.delete(named + [post for post in rest if post.time_s < T0 + 3.6 * HOUR]).settle()
    assert (len(desk.shifts()), shows(desk), shows(desk, "leaks")) == (1, False, True)
    assert desk.store.tallies.load("Acme", 0, int(T0 // HOUR) + 4) == tallies


def test_deletions_that_are_months_apart_are_followed_the_latest_first(desk):
    incidents = [past_incident(Stream(n, T0 + 90 * n * DAY)) for n in range(2)]
    desk.take([post for incident in incidents for part in incident for post in part])
    desk.settle().delete(post for _, named in incidents for post in named)
    desk.stored.finish(goes_on=lambda: False)
    assert [NAME.encode() in json.encode(shift) for shift in desk.shifts()] == [True, False]
    desk.restart()
    assert not shows(desk.settle())
    assert not desk.alerts.states.named(BrandState, "Acme").outdated
