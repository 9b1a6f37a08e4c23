from datetime import datetime
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moodwire.errors import MoodwireError
from moodwire.periods import DAY_S, HOUR_S, period_of

NEW_YORK = "America/New_York"
ZONES = ["UTC", NEW_YORK, "Asia/Kathmandu", "Australia/Lord_Howe", "America/Havana"]


def seconds(written):
    return datetime.fromisoformat(f"{written}Z").timestamp()


SPAN = seconds("2026-09-01T00:00:20"), seconds("2026-11-03T15:07:41")


@pytest.mark.parametrize("zone", ZONES)
def test_seven_days_are_the_same_168_hours_in_every_zone(zone):
    period = period_of("7d", zone, SPAN)
    assert (period.start, period.end) == (seconds("2026-10-27T15:08"), seconds("2026-11-03T15:08"))
    assert period.before().start == period.start - 168 * HOUR_S


@pytest.mark.parametrize(
    ("written", "before", "start", "end"),
    [
        ("yesterday", "2026-10-31T04:00", "2026-11-01T04:00", "2026-11-02T05:00"),
        ("last-week", "2026-10-19T04:00", "2026-10-26T04:00", "2026-11-02T05:00"),
        ("last-month", "2026-09-01T04:00", "2026-10-01T04:00", "2026-11-01T04:00"),
        ("2026-11-01..2026-11-02", "2026-10-30T04:00", "2026-11-01T04:00", "2026-11-03T05:00"),
        ("2026-11-03T09:08..", "2026-11-03T13:08", "2026-11-03T14:08", "2026-11-03T15:08"),
        ("1793491210..1793491270", "2026-10-31T23:58", "2026-11-01T00:00", "2026-11-01T00:02"),
    ],
)
def test_days_follow_the_zones_calendar(written, before, start, end):
    period = period_of(written, NEW_YORK, SPAN, now_s=seconds("2026-11-02T13:00"))
    found = period.before().start, period.start, period.end
    assert found == tuple(map(seconds, (before, start, end)))


def test_an_hour_that_the_clock_repeats_has_two_steps():
    day = period_of("2026-11-01", NEW_YORK, SPAN)
    assert [day.local(edge).hour for edge in day.edges(25)] == [0, 1, *range(1, 24), 0]
    assert [day.local(edge).hour for edge in day.edges(5)] == [0, 6, 12, 18, 0]


@given(st.sampled_from(ZONES), st.integers(1, 99_999), st.sampled_from("mhd"), st.integers(0, 400))
def test_steps_cover_a_period_once_and_start_on_the_zones_clock(zone, length, unit, days):
    period = period_of(f"{length}{unit}", zone, (0, SPAN[1] - days * DAY_S))
    edges = period.edges(40)
    assert (edges[0], edges[-1]) == (period.start, period.end)
    assert len(edges) <= 44
    assert all(start < end and not start % 60 for start, end in pairwise(edges))
    if period.step_s(40) >= DAY_S and period.start > 0:
        assert all(period.local(e).day != period.local(e - 1).day for e in edges[1:-1])


@pytest.mark.parametrize(
    "written",
    [
        "",
        "abc",
        "0d",
        "7",
        "99999w..",
        "2026-02-30",
        "2025..2026",
        "2026-11-02..2026-11-01",
        "9999-01-01",
        "nan..",
    ],
)
def test_what_is_no_period_is_refused(written):
    with pytest.raises(MoodwireError, match="period"):
        period_of(written, "UTC", SPAN)


@pytest.mark.parametrize("zone", ["", "Mars/Olympus", "America", "../UTC", "a\0", "x" * 999])
def test_what_is_no_zone_is_refused(zone):
    with pytest.raises(MoodwireError, match="is no time zone"):
        period_of("7d", zone, SPAN)
