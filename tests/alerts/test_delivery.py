"""What is found depends on the tweets, and not on how they arrive."""

import random
import time
from itertools import chain

import pytest
from msgspec import structs

from moodwire.clock import Clock
from moodwire.records import KINDS, LABELS
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.detection import tallies as votes
from tests.alerts.desk import DAY, HOUR, T0, Stream

pytestmark = pytest.mark.slow

ONCE = [("detected", "negative"), ("ended", "negative")]


def crisis(stream, per_minute=10, before=6, after=3):
    rate = {"per_minute": per_minute}
    return stream.run(before, **rate), stream.run(3, 0.6, **rate), stream.run(after, **rate)


def undated(posts):
    return [structs.replace(post, created_at=None) for post in posts]


@pytest.mark.parametrize("minutes", [3, 25, 300])
def test_a_crisis_in_a_source_that_runs_behind_pages_once(desk, minutes):
    punctual = Stream(1).run(12 + minutes / 60, per_minute=3)
    late = list(chain(*crisis(Stream(2))))
    # Hours late, its first posts show a shift that the punctual posts have already ended.
    told = ONCE[:1] if minutes > 180 else ONCE
    assert (
        desk.feed(punctual, (late, 60 * minutes), every=1200 if minutes > 180 else 600).told == told
    )
    assert [shift.ending for shift in desk.shifts()] == ["recovered"]


@pytest.mark.parametrize("ahead_s", [0, 55 * 60, 30 * HOUR])
def test_a_guessed_or_future_time_moves_no_clock(desk, ahead_s):
    calm, bad, after = crisis(stream := Stream())
    desk.feed((calm + bad[:20], 25 * 60))
    desk.take(undated([stream.post("neutral"), stream.post("neutral")]), desk.now, ahead_s)
    assert desk.feed((bad[20:] + after, 25 * 60)).told == ONCE


@pytest.mark.parametrize("error_s", [6 * HOUR, -6 * HOUR, 400 * DAY, -400 * DAY])
def test_a_clock_that_is_wrong_for_a_moment_changes_no_notice(new_desk, error_s):
    def notices(error_s):
        desk, stream = new_desk(Brands({"Acme": ""}, rules={"Legal": "lawsuit"})), Stream()
        for hours, negative in ((4, 0.2), (1, 0.6), (2, 0.2)):
            desk.feed(stream.run(hours, negative), every=1200)
            desk.clock_error_s = error_s
            desk.settle().take([stream.post("neutral", "Acme lawsuit")])
            desk.settle().clock_error_s = 0
            desk.settle()
        return [(n.notice_id, n.shift and n.shift.ending) for n in desk.settle().inbox], desk.told

    assert notices(error_s) == (expected := notices(0))
    assert (len(expected[0]), expected[1]) == (5, ONCE)


@pytest.mark.parametrize("error_s", [400 * DAY, -400 * DAY])
def test_a_clock_that_is_put_right_for_good_is_followed(desk, error_s):
    desk.clock_error_s = error_s
    desk.restart()
    desk.clock_error_s = 0
    assert desk.feed(*crisis(Stream(), before=4, after=2), every=1200).told == ONCE
    assert len(desk.inbox) == len(ONCE)


def test_a_laptops_sleep_is_no_jump_of_the_clock(monkeypatch):
    slept, read = [0], time.clock_gettime
    awake_only = time.CLOCK_MONOTONIC if hasattr(time, "CLOCK_BOOTTIME") else None
    monkeypatch.setattr(time, "clock_gettime", lambda id: read(id) + slept[0] * (id != awake_only))
    clock = Clock(lambda: T0 + slept[0])
    slept[0] = 8 * HOUR
    assert clock.now_s() == T0 + 8 * HOUR


def test_timers_that_were_saved_under_a_wrong_clock_hold_nothing_back(new_desk):
    desk, stream = new_desk(Brands({"Acme": ""}, rules={"Legal": "lawsuit"})), Stream()
    desk.clock_error_s = 6 * HOUR
    desk.restart()
    desk.take([stream.post("neutral", "lawsuit")])
    desk.settle().clock_error_s = 0
    desk.restart()
    desk.settle(HOUR).take([stream.post("neutral", "lawsuit")], at=desk.now + 30)
    desk.alerts.deliver(5)  # This waits for the route's thread, and queues nothing new.
    assert [notice.event for notice in desk.inbox] == ["matched", "silent", "resumed", "matched"]


def test_history_that_is_imported_after_going_live_builds_the_baseline(desk):
    calm, bad, after = crisis(Stream(), before=48, per_minute=3)
    assert desk.feed(bad[:300]).told == []
    desk.take(calm, at=desk.now + 60)
    assert desk.settle().told == ONCE[:1]
    assert desk.feed(bad[300:], after).told == ONCE


def test_an_older_file_after_a_newer_one_has_its_crisis_found(desk):
    older, newer = list(chain(*crisis(stream := Stream()))), stream.run(12)
    for file in (newer, older):
        desk.take(file, at=stream.now + 60)
        desk.settle()
    assert (desk.told, desk.pages[0].ending) == (ONCE[:1], "recovered")
    assert (desk.pages[0].announced_at - desk.pages[0].detected_at).total_seconds() > 17 * HOUR


@pytest.mark.parametrize(("every", "told"), [(HOUR, ONCE), (DAY, ONCE[:1])])
def test_a_crisis_in_an_export_pages_once(desk, every, told):
    stream = Stream(start_s=T0 + 600)
    assert desk.feed(*crisis(stream, 5, before=30, after=14), every=every).told == told


def test_a_crisis_that_is_over_within_a_long_import_gets_one_notice(desk):
    posts = list(chain(*crisis(stream := Stream(), per_minute=3)))
    for start in range(0, len(posts), 100):
        desk.take(posts[start : start + 100], at=stream.now + HOUR + start / 80)
    desk.take([], at=desk.now + 3)
    desk.alerts.deliver(5)
    assert (desk.told, desk.pages[0].ending) == (ONCE[:1], "recovered")


def test_rows_that_come_hourly_without_times_page_once(desk):
    stream = Stream()
    for negative in [0.2] * 6 + [0.6] * 3 + [0.2] * 3:
        rows = undated(stream.run(1, negative))
        for half, delay_s in ((rows[::2], 8), (rows[1::2], 13)):
            desk.take(half, at=stream.now + delay_s)
    assert desk.settle().told == ONCE


def test_a_pause_in_the_feed_neither_ends_an_incident_nor_is_a_surge(desk):
    stream = Stream()
    desk.feed(stream.run(30, per_minute=5), stream.run(1, 0.6, per_minute=30), every=1200)
    stream.now += 40 * 60
    desk.settle(40 * 60)
    desk.feed(stream.run(1, 0.6, per_minute=30), stream.run(2, per_minute=5), every=1200)
    assert desk.told == ONCE


def test_an_incident_that_ended_over_36_hours_ago_is_history(new_desk):
    posts = list(chain(*crisis(stream := Stream())))
    for hours_ago, pages in ((30, 1), (34, 0)):
        desk = new_desk()
        desk.take(posts, at=stream.now + hours_ago * HOUR)
        assert (len(desk.settle().pages), len(desk.shifts())) == (pages, 1)
        assert [line.event for line in desk.lines if line.shift] == ["detected"]


def test_a_baseline_is_carried_over_to_another_scorer(desk):
    stream = Stream()
    desk.feed(stream.run(6), every=HOUR)
    desk.scorer = "harsh"
    assert desk.feed(stream.run(0.5)).told == []
    desk.restart()
    assert desk.feed(stream.run(0.5, 0.6)).told == ONCE[:1]
    assert desk.feed(stream.run(2.5, 0.6), stream.run(3), every=HOUR).told == ONCE


def test_what_was_announced_on_partial_data_stays_on_record_and_is_ended(desk):
    calm, rest = (stream := Stream()).run(6), stream.run(3)
    complaints = [p for p in rest[:400] if p.text.startswith("negative")]
    (page,) = desk.feed(calm, complaints).pages
    desk.feed([post for post in rest if post not in complaints], every=DAY)
    assert [(s.id, s.ending) for s in desk.shifts()] == [(page.id, "revised")]
    assert desk.told == ONCE


def test_an_incident_that_was_called_over_and_goes_on_is_told_again_under_its_id(desk):
    first, second = Stream(1), Stream(2, start_s=T0 + 7 * HOUR)
    desk.feed(first.run(6), first.run(1, 0.6), first.run(3, per_minute=3))
    desk.take(second.run(3, 0.8), at=desk.now + 60)
    assert desk.settle().told == [*ONCE, ("worsened", "negative")]
    assert [shift.ended_at for shift in desk.shifts()] == [None]


@pytest.mark.parametrize("most", [100, 10_000])
def test_an_hour_is_counted_and_sampled_alike_in_any_order_and_any_parts(monkeypatch, most):
    def vote(n):
        label, marks = rng.choice([*LABELS, None]), (rng.randrange(700) for _ in range(2))
        rest = rng.random() < 0.1, rng.choice("ab"), label, rng.random(), rng.random()
        return votes.Vote(T0 + 3 * n, n, *marks, *rest, other_meaning=rng.random() < 0.1)

    monkeypatch.setattr(votes, "_MOST_VOTES", most)
    monkeypatch.setattr(votes, "_FEWEST_SETTLED", 20)
    rng, tallies = random.Random(0), set()
    hour = [vote(n) for n in range(1000)]
    jumbled = sorted(hour, key=lambda vote: vote.time_s + rng.expovariate(0.1))
    for order, size in ((hour, 1000), (hour, 7), (hour[::-1], 90), (jumbled + hour[-30:], 13)):
        counted = votes.HourOfVotes()
        for start in range(0, len(order), size):
            counted.add(order[start : start + size])
            tally = counted.count()
        tallies.add(tally.encode())
    assert len(tallies) == 1


def eventful(rng):
    """A day and a bit of calm, crises, praise and surges, with authors who come again."""
    stream = Stream(rng.randrange(100))
    posts = stream.run(5, per_minute=3)
    for _ in range(4):
        kind = rng.choice([{"negative": 0.6}, {"negative": 0.4}, {"positive": 0.7}, {}])
        posts += stream.run(rng.uniform(0.5, 3), per_minute=rng.choice([3, 3, 15]), **kind)
        posts += stream.run(rng.uniform(1, 4), per_minute=3)
    for post in rng.sample(posts, len(posts) // 5):
        post.author = f"regular{rng.randrange(200)}"
    return posts


def summary(shift):
    return shift.kind, shift.detected_at, shift.ended_at, shift.ending, shift.posts


@pytest.mark.parametrize("seed", range(12))
def test_any_delivery_ends_with_every_incident_of_the_sorted_replay(new_desk, seed):
    rng = random.Random(seed)
    posts, in_order, desk = eventful(rng), new_desk(), new_desk()
    in_order.take(posts)
    expected = in_order.settle().shifts()
    assert expected

    history_s, last_s = T0 + rng.choice([0, 5, 12]) * HOUR, posts[-1].time_s
    sources = [(rng.choice([0, 180, 1500, 4 * HOUR]), rng.choice([900, HOUR])) for _ in range(2)]
    arrivals = {}
    for post in posts + rng.sample(posts, 100):
        late_s, every = rng.choice(sources)
        time_s = last_s + 5 * HOUR if post.time_s < history_s else post.time_s + late_s
        arrivals.setdefault((time_s // every + 1) * every, []).append(post)
    for time_s in sorted(arrivals):
        desk.take(rng.sample(arrivals[time_s], len(arrivals[time_s])), at=time_s)
        if rng.random() < 0.15:
            desk.restart()
    found = desk.settle().shifts()

    for shift in expected:
        same = [s for s in found if summary(s)[1:] == summary(shift)[1:]]
        assert same, (summary(shift), list(map(summary, found)))
        assert KINDS.index(same[0].kind) <= KINDS.index(shift.kind)
    ids = [page.id for page in desk.pages]
    assert len(ids) == len(set(ids))
    assert set(ids) == {shift.id for shift in found if shift.live}
    assert {summary(s) for s in found if not s.live} <= set(map(summary, expected))
