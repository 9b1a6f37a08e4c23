"""What is an incident, on a punctual feed."""

import math

import pytest

from moodwire.streams.brands.mentions import Brands
from moodwire.streams.detection.tallies import Tally
from tests.alerts.desk import DAY, HOUR, Stream

pytestmark = pytest.mark.slow

ONCE = [("detected", "negative"), ("ended", "negative")]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("kind", "change", "before", "after"),
    [
        ("negative", {"negative": 0.45}, 0.2, 0.45),
        ("positive", {"positive": 0.55}, 0.32, 0.55),
        ("volume", {"per_minute": 100}, 10, 100),
    ],
)
def test_one_incident_gives_one_alert_and_one_recovery(desk, seed, kind, change, before, after):
    stream = Stream(seed)
    desk.feed(stream.run(4), every=HOUR)
    start_s = stream.now
    for stretch in (change, change, {}):
        desk.feed(stream.run(1 if stretch else 3, **stretch), every=900).restart()
    assert desk.told == [("detected", kind), ("ended", kind)]
    alert, recovery = (notice.shift for notice in desk.inbox)
    assert (alert.id, alert.live, recovery.ending) == (recovery.id, True, "recovered")
    assert alert.started_at.timestamp() == pytest.approx(start_s, abs=1800)
    assert alert.detected_at.timestamp() < start_s + HOUR / 2
    assert recovery.ended_at.timestamp() == pytest.approx(start_s + 2 * HOUR, abs=1800)
    assert (recovery.baseline, recovery.current) == pytest.approx((before, after), rel=0.15)
    assert recovery.peak >= recovery.current


def test_the_daily_rhythm_is_no_shift_even_on_the_first_morning(desk):
    stream, days = Stream(), (math.cos(2 * math.pi * (hour - 12) / 24) for hour in range(72))
    hours = (stream.run(1, 0.25 + 0.04 * day, per_minute=8 * (1 + 0.9 * day)) for day in days)
    assert desk.feed(*hours, every=6 * HOUR).shifts() == []


def test_a_small_brands_first_morning_is_no_surge_after_a_night_of_history(desk):
    stream = Stream()
    assert desk.feed(stream.run(10, per_minute=0.06), stream.run(8, per_minute=0.45)).told == []


def test_a_rise_too_small_to_matter_is_no_shift_however_sure(desk):
    stream = Stream()
    posts = stream.run(4, per_minute=100) + stream.run(3, 0.23, per_minute=100)
    assert desk.feed(posts, every=HOUR).shifts() == []


def test_an_incident_does_not_become_part_of_the_baseline(desk):
    stream = Stream()
    stretches = (6, 0.2), (12, 0.5), (7, 0.2), (2, 0.5)
    desk.feed(*(stream.run(*stretch, per_minute=3) for stretch in stretches), every=3 * HOUR)
    assert desk.told == [*ONCE, ("detected", "negative")]
    assert desk.pages[-1].baseline == pytest.approx(0.2, abs=0.03)


def test_a_surge_that_follows_a_lull_in_a_crisis_is_told_under_its_id(desk):
    stream = Stream()
    for hours, negative, rate in ((8, 0.2, 0.5), (10, 0.8, 0.5), (3, 0.2, 0.5), (0.5, 0.2, 6)):
        desk.take(stream.run(hours, negative, per_minute=rate))
        desk.settle()
    assert desk.told == [("detected", "negative"), ("updated", "negative")]
    assert (len(desk.shifts()), desk.inbox[-1].shift.multiple > 4) == (1, True)


def test_a_lasting_crisis_is_told_daily_for_two_weeks_and_its_end_is_no_praise(desk):
    stream, rate = Stream(), {"per_minute": 0.06}
    desk.feed(stream.run(24 * 7, **rate), every=DAY)
    for _ in range(16):
        desk.feed(stream.run(24, 0.6, 0.05, **rate), every=DAY)
    assert [event for event, _ in desk.told] == ["detected", *["updated"] * 13, "ended"]
    notices = [notice for notice in desk.inbox if notice.shift]
    assert len({notice.notice_id for notice in notices}) == len(notices)
    assert notices[-2].shift.latest == pytest.approx(0.6, abs=0.15)
    assert notices[-2].shift.reach > 10 * notices[0].shift.reach
    desk.feed(stream.run(24 * 4, **rate), every=4 * DAY)
    assert [(shift.kind, shift.ending) for shift in desk.shifts()] == [("negative", "new baseline")]


@pytest.mark.parametrize("minutes", [15, 45])
def test_a_crisis_that_grows_much_worse_within_the_hour_says_so(desk, minutes):
    stream = Stream()
    desk.feed(stream.run(5, per_minute=2), every=5 * HOUR)
    desk.feed(stream.run(minutes / 60, 0.5, per_minute=4))
    while not desk.told:
        desk.feed(stream.run(1 / 12, 0.5, per_minute=4))
    desk.feed(stream.run(0.25, 0.95, per_minute=24))
    assert desk.told[-1] == ("worsened", "negative")
    assert desk.inbox[-1].shift.latest > 0.75
    assert desk.inbox[-1].shift.multiple > 2


def test_between_its_notices_a_shift_is_explained_twice_a_minute_and_no_kill_loses_that(desk):
    desk.feed((stream := Stream()).run(4, per_minute=2), stream.run(0.5, 0.7), every=HOUR / 2)
    stream.now = desk.now + 30
    desk.take([stream.post("negative")])
    (before,) = desk.shifts()
    stream.now += 10
    desk.take([stream.post("negative")])
    assert desk.shifts() == [before]
    desk.settle(1)
    assert desk.shifts()[0].reach == before.reach + 1
    stream.now += 10
    desk.take([stream.post("negative")])
    desk.restart()
    assert desk.settle().shifts()[0].reach == before.reach + 2


@pytest.mark.parametrize("name", ["Ein Google-Nutzer", "Zorblax", "Ann"])
def test_one_name_for_many_authors_hides_no_crisis(new_desk, name):
    """The first is known, the second has to be learnt, and the third comes with ids."""
    desk, named, stream = new_desk(), new_desk(), Stream()
    posts = stream.run(30, per_minute=0.25) + stream.run(1, 0.8, per_minute=1)
    (due,) = named.feed(posts, every=DAY).shifts()
    for post in posts:
        post.author, post.author_id = name, post.author if name == "Ann" else None
    (shift,) = desk.feed(posts[:300], every=DAY).restart().feed(posts[300:], every=DAY).shifts()
    assert (shift.detected_at, shift.posts) == (due.detected_at, due.posts)
    assert (shift.kind, shift.live, shift.authors) == ("negative", True, due.authors)


def test_a_brand_of_fifteen_tweets_a_day_is_covered(desk):
    stream, thin = Stream(), 15 / 1440
    desk.take(stream.run(30 * 24, per_minute=thin))
    desk.settle()
    assert desk.alerts.coverages.now["Acme"].state == "covered"
    desk.feed(stream.run(8, 0.7, per_minute=10 * thin), every=HOUR)
    assert desk.told == [("detected", "volume"), ("worsened", "negative")]
    assert desk.pages[0].detected_at.timestamp() < stream.now - 5 * HOUR


@pytest.mark.parametrize("hours_before", [4, 12, 20])
def test_sixty_angry_tweets_in_an_hour_page_on_a_small_brands_first_day(desk, hours_before):
    stream = Stream()
    desk.feed(stream.run(hours_before + 0.5, per_minute=50 / 1440), stream.run(1, 1, per_minute=1))
    # A handful of earlier posts say little of the usual mood, so the surge is sure first.
    in_turn = [("detected", "volume"), ("worsened", "negative")]
    assert desk.told == (in_turn if hours_before < 12 else ONCE[:1])


def test_sixty_complaints_in_one_minute_page(desk):
    stream = Stream()
    desk.feed(stream.run(4), stream.beside(1 / 60, 1, per_minute=60), stream.run(1))
    assert desk.told == ONCE


@pytest.mark.parametrize("crisis_hours", [3, 8])
def test_a_crisis_at_start_up_is_no_baseline_and_its_end_is_no_praise(desk, crisis_hours):
    stream = Stream()
    desk.feed(
        stream.run(crisis_hours, 0.6, 0.1), stream.run(24 - crisis_hours, 0.2, 0.5), every=HOUR
    )
    assert desk.shifts() == []
    assert desk.feed(stream.run(3, 0.6, 0.1), every=HOUR).told == ONCE[:1]


def test_one_event_that_shows_as_volume_and_as_mood_is_one_incident(desk):
    stream = Stream()
    stretches = stream.run(4), stream.run(0.5, per_minute=90), stream.run(1, 0.6, per_minute=90)
    desk.feed(*stretches, stream.run(2), every=600)
    assert desk.told == [("detected", "volume"), ("worsened", "negative"), ("ended", "negative")]
    assert len({notice.shift.id for notice in desk.inbox}) == len(desk.shifts()) == 1
    worsened = desk.inbox[1].shift
    assert worsened.turned_at.timestamp() == pytest.approx(stream.now - 3 * HOUR, abs=300)
    assert worsened.current == pytest.approx(0.6, abs=0.06)


def test_an_open_incidents_figures_stay_current_and_it_tells_when_it_is_much_graver(desk):
    stream = Stream()
    desk.feed(stream.run(4), crisis := stream.run(1.5, 0.47), every=600)
    (shift,) = desk.shifts()
    during = [p for p in crisis if p.created_at >= shift.started_at and "negative" in p.text]
    assert desk.pages[0].reach < len(during) <= shift.reach <= len(during) + 30
    desk.feed(stream.run(1.5, 0.95), every=600)
    assert desk.told == [("detected", "negative"), ("worsened", "negative")]
    assert desk.shifts()[0].peak > 0.9
    assert len({notice.notice_id for notice in desk.inbox}) == 2


def test_an_import_that_is_cut_in_an_incident_keeps_the_one_that_soon_follows(desk):
    stream = Stream()
    desk.take(stream.run(4) + stream.run(0.5, 0.7), at=stream.now + 3 * DAY)
    desk.settle().take(stream.run(0.7, 0.1) + stream.run(0.5, 0.7) + stream.run(1), at=desk.now)
    assert [shift.ending for shift in desk.settle().shifts()] == ["recovered"] * 2


def test_one_account_raises_nothing(desk):
    stream = Stream()
    flood = stream.run(3), stream.beside(1, 1, per_minute=20, author="troll"), stream.run(1)
    assert desk.feed(*flood, every=HOUR).shifts() == []


def copies(stream, label, text, count=555, minutes=15):
    start_s, posts = stream.now, []
    for n in range(count):
        stream.now = start_s + 60 * minutes * n / count
        posts.append(stream.post(label, text, repost=n > 0))
    stream.now = start_s
    return posts


@pytest.mark.parametrize("minutes", [10, 180])
def test_reposts_of_one_complaint_page_as_that_post_and_move_no_mood(desk, minutes):
    stream = Stream()
    calm = stream.run(4)
    spread = copies(stream, "negative", "Acme burnt my hand", minutes=minutes)
    desk.feed(calm, spread, stream.run(6), every=900)
    assert desk.told == [("detected", "spreading"), ("ended", "spreading")]
    (shift,) = desk.shifts()
    (post,) = [example for example in shift.examples if example.id == shift.most_copied_id]
    assert (post.text, post.label, post.copies > 540) == (spread[0].text, "negative", True)


@pytest.mark.parametrize("all_page", [False, True])
def test_an_advertisement_that_spreads_is_on_record_and_pages_only_on_request(new_desk, all_page):
    desk, stream = new_desk(all_spreading_pages=all_page), Stream()
    desk.feed(stream.run(4), copies(stream, "positive", "Buy Acme now"), stream.run(1))
    assert [(s.kind, s.pages) for s in desk.shifts()] == [("spreading", all_page)]
    assert len(desk.pages) == all_page


def test_a_wording_pages_once_a_day_however_many_brands_it_names(new_desk):
    desk, stream = new_desk(Brands({"Acme": "", "Item": ""})), Stream()
    desk.feed(stream.run(4, per_minute=2), every=HOUR)
    for hours in (8, 50, 3):
        rumour = copies(stream, "negative", "Acme item recalled", count=200)
        desk.feed(rumour, stream.run(hours, per_minute=2), every=HOUR)
    assert [shift.kind for shift in desk.shifts()] == ["spreading"] * 6
    first, second = (page.detected_at.timestamp() for page in desk.pages)
    assert second - first > 2 * DAY


def test_two_faces_are_two_wordings(desk):
    stream = Stream()
    loved, hated = (copies(stream, "neutral", f"Acme {face}", 1) for face in "❤😡")
    desk.feed(loved + hated)
    (saved,) = desk.store.tallies.load("Acme", 0, 10**7).values()
    assert Tally.decode(saved).voting == 2
