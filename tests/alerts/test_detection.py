"""What the detector finds over weeks, without a store. The other files go through alerting."""

import statistics
import zlib
from pathlib import Path

import pytest

from moodwire.records import LABELS
from moodwire.streams.detection.scan import Scan
from moodwire.streams.detection.tallies import Tally, Vote
from tests.alerts.desk import DAY, HOUR, SCORERS, T0, Hours, Stream, courses_in


def found(*stretches, hours=None):
    def vote(post):
        label, id, author = post.text.split()[0], int(post.id), zlib.crc32(post.author.encode())
        scores = SCORERS["model"][LABELS.index(label)]
        mood = label, scores.negative, scores.positive
        return Vote(post.time_s, id, author, id, False, "model 1", *mood)

    return courses_in([vote(post) for posts in stretches for post in posts], hours)


def days(courses):
    return [(int((course.detected_s - T0) // DAY), course.kind) for course in courses]


@pytest.mark.parametrize(
    ("usual", "weekend", "kind"),
    [
        ({"per_minute": 0.05}, {"per_minute": 0.25}, "volume"),
        ({"per_minute": 0.2}, {"per_minute": 0.2, "negative": 0.5}, "negative"),
    ],
)
def test_weekends_become_usual_and_a_crisis_on_any_day_is_still_found(usual, weekend, kind):
    stream, hours = Stream(), Hours()
    weeks = [stream.run(h, **its) for _ in range(4) for h, its in ((120, usual), (48, weekend))]
    early = [(5, kind), (12, kind), (19, kind)]
    assert days(found(*weeks, hours=hours)) in (early[:2], early)
    week = stream.run(48, **usual), stream.run(12, **weekend), stream.run(60, **usual)
    crisis = stream.run(12, **weekend), stream.run(12, **weekend | {"negative": 0.9})
    assert days(found(*week, *crisis, hours=hours)) == [(30, kind), (33, "negative")]


def test_a_crisis_is_not_usual_a_week_later():
    stream = Stream()
    calm, crisis = {"per_minute": 0.1}, {"per_minute": 0.5, "negative": 0.6}
    stretches = (24 * 16, calm), (24, crisis), (24 * 6, calm), (24, crisis)
    shifts = found(*(stream.run(hours, **its) for hours, its in stretches))
    assert days(shifts) == [(16, "negative"), (23, "negative")]


@pytest.mark.parametrize("change", [-1, 1])
def test_a_daily_peak_becomes_usual_and_may_move_with_the_clocks(change):
    stream = Stream()
    hours = (20 + change * (day >= 14) for day in range(24))
    parts = [part for h in hours for part in ((h, 0.1), (1, 1.5), (23 - h, 0.1))]
    posts = [stream.run(length, per_minute=rate) for length, rate in parts]
    shifts = days(found(*posts, stream.run(8, per_minute=0.1), stream.run(1, per_minute=1.5)))
    assert [shift for shift in shifts if shift[0] > 3 and shift[1] == "volume"] == [(24, "volume")]


@pytest.mark.parametrize("share", [0.24, 0.7])
def test_a_surge_at_the_usual_mood_is_never_called_negative(share):
    stream = Stream()
    found(stream.run(24 * 5, share, per_minute=0.2), hours=(hours := Hours()))
    for seed in range(1, 13):
        (shift,) = found(Stream(seed, stream.now).run(2, share, per_minute=2), hours=Hours(hours))
        assert (shift.kind, "negative" in (*shift.signs, *shift.calmed)) == ("volume", False)


def test_a_big_day_that_draws_out_both_sides_is_not_negative():
    stream = Stream()
    shifts = found(stream.run(96, 0.15, 0.1, 0.2), stream.run(6, 0.26, 0.3, 2))
    assert [shift.kind for shift in shifts] == ["positive"]


def test_a_crisis_with_more_posts_is_found_by_its_rate_before_its_share_is_sure():
    found((stream := Stream()).run(24 * 5, per_minute=0.2), hours=(hours := Hours()))
    delays = {}
    for rate in (0.2, 1):
        runs = (
            Stream(seed, stream.now).run(300 / rate / 60, 0.42, None, rate) for seed in range(9)
        )
        shifts = [found(posts, hours=Hours(hours))[0] for posts in runs]
        assert {shift.kind for shift in shifts} == {"negative"}
        delays[rate] = sum(shift.detected_s - stream.now for shift in shifts) * rate
    assert delays[1] < 0.75 * delays[0.2]  # in posts, and so far sooner in time


def test_a_long_surge_with_a_few_angry_minutes_ends_as_one_of_volume():
    stream = Stream()
    calm, angry = stream.run(48, 0.24, per_minute=0.5), stream.run(0.2, 0.9, per_minute=3)
    rest = stream.run(8, 0.19, per_minute=3), stream.run(8, 0.24, per_minute=0.5)
    assert [shift.kind for shift in found(calm, angry)] == ["negative"]
    assert [(s.kind, s.ending) for s in found(calm, angry, *rest)] == [("volume", "recovered")]


def test_one_author_who_complains_hour_after_hour_raises_nothing():
    stream, thin = Stream(), {"per_minute": 10 / 1440}
    calm = stream.run(24 * 28, **thin)
    for author, kinds in (({"author": "ann"}, []), ({}, ["negative"])):
        complaints = stream.beside(72, 1, per_minute=1 / 60, **author)
        shifts = found(calm, complaints, stream.beside(72, **thin))
        assert [shift.kind for shift in shifts] == kinds


def test_a_quiet_brands_alert_rests_on_its_last_week_and_outlasts_a_day_without_posts():
    shifts = []
    for seed in range(6):
        stream, thin = Stream(seed), {"per_minute": 2 / 1440}
        stretches = stream.run(24 * 40, 0.1, **thin), stream.run(24 * 25, 0.65, **thin)
        shifts += found(*stretches)
    assert shifts
    for shift in shifts:
        assert shift.detected_s - shift.start_s <= 7 * DAY + 10
        assert shift.last_s > shift.detected_s


def test_a_crisis_that_rests_for_a_night_and_returns_as_a_surge_is_one_shift():
    stream, rate = Stream(), {"per_minute": 0.5}
    first = stream.run(96, **rate), stream.run(20, 0.7, per_minute=2), stream.run(8, **rate)
    (shift,) = found(*first, stream.run(10, per_minute=3), stream.run(24, **rate))
    assert (shift.kind, shift.ending) == ("negative", "recovered")
    assert shift.end_s == pytest.approx(T0 + 134 * HOUR, abs=HOUR)


def test_a_slight_lasting_change_is_the_baseline_after_three_days():
    stream, hours = Stream(), Hours()
    stretches = stream.run(72, 0.3, per_minute=0.7), stream.run(132, 0.41, per_minute=0.7)
    (shift,) = found(*stretches, hours=hours)
    assert (shift.ending, (shift.end_s - shift.detected_s) // DAY) == ("new baseline", 3)
    (shift,) = found(stream.run(6, 0.8, per_minute=0.7), hours=hours)
    assert shift.figures("negative")[0] == pytest.approx(0.42, abs=0.03)


def test_a_shift_that_was_open_in_release_0_2s_tallies_goes_on():
    value = (Path(__file__).parent / "format-2" / "tally.bin").read_bytes()
    tally = Tally.decode(value)
    before, hour = Scan.decode(tally.scan).course, tally.last_s // HOUR
    found(Stream().run(4, per_minute=2), hours=(hours := Hours()))
    stream = Stream(1, (hour + 1) * HOUR)
    stretches = stream.run(1, 0.7, per_minute=2), stream.run(3, per_minute=2)
    (shift,) = found(*stretches, hours=Hours(hours | {hour: value}))
    assert (value[0], shift.start_s) == (1, before.start_s)
    assert (shift.kind, shift.ending) == ("negative", "recovered")


def test_a_quiet_brands_shift_ends_soon_after_its_surge_unless_the_anger_stays():
    thin, hours = {"per_minute": 15 / 1440}, Hours()
    found((calm := Stream()).run(24 * 10, **thin), hours=hours)

    def hours_open(seed, negative):
        stream = Stream(seed, calm.now)
        posts = stream.run(3, 0.8, per_minute=0.3), stream.run(48, negative, **thin)
        return (found(*posts, hours=Hours(hours))[0].last_s - calm.now) / HOUR - 3

    assert statistics.median(hours_open(seed, 0.2) for seed in range(1, 10)) < 36
    assert statistics.median(hours_open(seed, 0.6) for seed in range(1, 10)) > 42
