"""Hours that were filled from a search, and so have no reposts."""

import pytest

from moodwire.connectors.services.bluesky import HISTORY
from moodwire.connectors.services.x import SEARCHED
from moodwire.streams.brands.mentions import Brands
from tests.alerts.desk import HOUR, Stream


def with_reposts(stream, hours, per_minute=7):
    return stream.beside(hours, per_minute=per_minute, repost=True) + stream.run(
        hours, per_minute=3
    )


@pytest.mark.parametrize("hours_before", [1, 3])
def test_the_return_of_reposts_is_no_surge(desk, hours_before):
    stream = Stream()
    posts = (
        with_reposts(stream, hours_before)
        + stream.run(1, per_minute=3, source=SEARCHED)
        + with_reposts(stream, 4)
    )
    assert desk.feed(posts, every=HOUR).shifts() == []


def test_a_surge_of_reposts_is_one_incident_across_such_an_hour(desk):
    stream = Stream()
    posts = (
        with_reposts(stream, 5)
        + with_reposts(stream, 1, 50)
        + stream.run(1, per_minute=3, source=SEARCHED)
    )
    posts += with_reposts(stream, 1, 50) + with_reposts(stream, 3)
    assert desk.feed(posts, every=900).told == [("detected", "volume"), ("ended", "volume")]


def take_history(desk, stream, *stretches):
    """It comes in pages, the newest first."""
    posts = [p for given in stretches for p in stream.run(*given, source=HISTORY)]
    for end in range(len(posts), 0, -500):
        desk.take(posts[max(0, end - 500) : end], at=stream.now)
    return desk.settle()


@pytest.mark.parametrize(
    ("live", "told"),
    [({}, []), ({"per_minute": 8}, ["volume"]), ({"negative": 0.8}, ["negative"])],
)
def test_history_gives_a_baseline_to_which_reposts_are_no_surge(desk, live, told):
    take_history(desk, stream := Stream(), (50, 0.2, None, 0.7))
    assert desk.alerts.coverages.now["Acme"].state == "covered"
    posts = stream.beside(3, per_minute=6, repost=True)
    desk.feed(posts + stream.run(3, **{"per_minute": 0.7} | live), every=900)
    assert [shift.kind for shift in desk.pages] == told


def test_a_complaint_that_spreads_by_reposts_is_found_against_such_a_baseline(desk):
    take_history(desk, stream := Stream(), (30, 0.2, None, 0.7))
    reposts = stream.beside(1, 1, 0, per_minute=4, repost=True, text="Acme took my money and ran")
    desk.feed(reposts + stream.run(1, per_minute=0.7), every=900)
    assert [shift.kind for shift in desk.pages] == ["spreading"]


@pytest.mark.parametrize("goes_on", [False, True])
def test_history_pages_nobody_unless_its_crisis_goes_on(desk, goes_on):
    desk.follow(Brands({"Acme": ""}, rules={"Any": "acme"}))
    calm, crisis = (10, 0.2, None, 1), (2, 0.9, None, 3)
    take_history(desk, stream := Stream(), calm, crisis, *[] if goes_on else [calm])
    assert ([shift.kind for shift in desk.shifts()], desk.inbox) == (["negative"], [])
    desk.feed(stream.run(0.2, *(crisis if goes_on else calm)[1:]))
    assert [shift.kind for shift in desk.pages] == ["negative"] * goes_on


@pytest.mark.parametrize(
    ("earlier", "later", "is_surge"),
    [("a.org", "bluesky", False), ("a.csv", "bluesky", True), ("a.org", "a.org", True)],
)
def test_a_service_that_joins_a_sparse_feed_is_no_surge(desk, earlier, later, is_surge):
    stream = Stream()
    posts = stream.run(100, per_minute=0.01, source=earlier)
    posts += stream.run(3, per_minute=1, source=later)
    for post in posts:
        post.id = "feed:" * (post.source == "a.org") + post.id
    assert bool(desk.feed(posts, every=10 * HOUR).pages) == is_surge
