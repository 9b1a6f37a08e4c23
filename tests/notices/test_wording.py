"""What a notice says, and where it links."""

from typing import get_args

import pytest

from moodwire.connectors.notices import wording
from moodwire.records import (
    KINDS,
    Driver,
    Drivers,
    Ending,
    Matches,
    Notice,
    ShiftEvent,
    SourceState,
    Theme,
)
from moodwire.sources import link_to
from tests.notices.samples import PAGE, X_ID, example, notice
from tests.support import at


def said(notice, public_url=None):
    lines = wording.details(notice, wording.links_of(notice, public_url))
    return [wording.headline(notice), *wording.as_text(lines).splitlines()]


def test_a_detection_leads_with_what_happened_and_says_since_when_and_how_bad():
    drivers = Drivers([Driver("refund", 9, 1)], [Driver("fail", 9, 1)])
    posts = [example("7", "No refund", "bo"), example("a&b", copies=12)]
    found = notice(reach=592, drivers=drivers, examples=posts)
    found.shift.summary = "Complaints rose. One says: “No refund”"
    found.shift.themes = [Theme("no refund", "refund", 310), Theme("on hold", "hold", 95)]
    found.shift.earliest_id, found.shift.most_copied_id = X_ID, "a&b"
    assert said(found, PAGE) == [
        "Acme: the negative share rose from 20% to 50%, with 1,200 authors",
        "Complaints rose. One says: “No refund” – bo",
        f"On the page: {PAGE}/?tweet=7",
        "Themes: no refund (310 posts), on hold (95 posts)",
        "Since 2024-03-01 00:00 UTC.",
        "592 negative posts, with reposts and copies.",
        f"See the incident: {PAGE}/?brand=Acme&label=negative&start=1709251200",
        "What rose: refund, #fail",
        "The earliest post:",
        f"On the page: {PAGE}/?tweet={X_ID}",
        f"Original: https://x.com/i/status/{X_ID}",
        "The most copied:",
        f"On the page: {PAGE}/?tweet=a%26b",
        "“Late again” – ann, 12 copies",
        f"On the page: {PAGE}/?tweet=a%26b",
    ]


def test_an_ending_gives_duration_peak_and_total():
    assert said(notice("ended", peak=0.95, posts=1800, examples=[example()]), PAGE) == [
        "Acme: the negative share is back to normal",
        "From 2024-03-01 00:00 UTC to 2024-03-01 03:10 UTC (3 hours 10 minutes).",
        "Peak: 95% negative, against 20% before.",
        "Total: 1,800 posts.",
        f"See the incident: {PAGE}/?brand=Acme&label=negative&start=1709251200&end=1709262600",
    ]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("ending", get_args(Ending))
def test_only_a_recovery_is_back_to_normal_even_in_an_old_record(kind, ending):
    for event in get_args(ShiftEvent):
        words = " ".join(said(notice(event, kind=kind, ending=ending, ended_at=at(90_000))))
        assert ("normal" in words) == (ending == "recovered")
        assert "None" not in words


def test_a_late_detection_says_how_late_and_that_it_is_over():
    over = {"ended_at": at(3600), "ending": "recovered", "peak": 0.52, "posts": 90}
    late = said(notice(announced_at=at(7800), **over))
    assert late[-2:] == ["Peak: 52% negative, against 20% before.", "Total: 90 posts."]
    assert late[0].endswith("(already over)")
    assert "We learnt of it 2 hours late: the tweets showed it by 2024-03-01 00:10 UTC." in late
    assert "late" not in " ".join(said(notice(announced_at=at(660))))


def test_a_surge_that_turned_says_when():
    turned = "Since 2024-03-01 00:00 UTC, and negative since 2024-03-01 02:00 UTC."
    assert turned in said(notice("worsened", turned_at=at(7200)))


def test_a_spreading_post_is_quoted_once_and_not_in_the_headline():
    posts = [example(), example("2", "Acme lost\nmy dog", copies=555)]
    found = notice(kind="spreading", baseline=1, current=30, examples=posts, most_copied_id="2")
    title, quote, *rest = said(found)
    assert title == "Acme: one negative post is spreading, with 555 copies"
    assert quote == "“Acme lost my dog” – ann, 555 copies"
    assert quote not in rest
    del posts[1]
    assert said(found)[0] == "Acme: one post is spreading, with 1,200 authors"


@pytest.mark.parametrize(
    ("notice", "words"),
    [
        (notice("worsened", latest=0.95), "95%, with 1,200 authors (worse than last reported)"),
        (notice("worsened", latest=0.9, multiple=6.2), "to 90%, at 6 times the usual volume"),
        (notice("updated", latest=0.6), "which was 20%, is now 60%"),
        (notice("updated", updated_at=at(180_000)), "(still going on, day 3)"),
        (notice(kind="volume", baseline=2, current=9), "rose from 2.0 to 9.0 tweets a minute"),
        (notice(kind="volume", baseline=0.01, current=0.5), "from 0.6 to 30.0 tweets an hour"),
        (notice(kind="volume", baseline=0.0005, current=0.004), "from 0.7 to 5.8 tweets a day"),
        (Notice("1", "matched", matches=Matches("legal", 1, [])), '"legal" matched 1 post'),
        (Notice("1", "silent", source=SourceState("x", 3600)), "x has been silent for 1 hour"),
        (Notice("1", "resumed", source=SourceState(None, 120)), "The stream has resumed"),
        (Notice("1", "delayed", source=SourceState("a.csv", 18_000)), "--timezone"),
        (Notice("1", "test"), "test notice"),
    ],
)
def test_each_headline_says_what_happened(notice, words):
    assert words in said(notice)[0]


@pytest.mark.parametrize(
    "id",
    [
        "42",
        "mw-0a1b",
        "112017629184000000",  # Mastodon's, of the same day
        f"{X_ID}\n",
        "at://did:plc:abc/app.bsky.feed.repost/3k4",
        "at://did:plc:abc/app.bsky.feed.post/3k4|x>",
    ],
)
def test_no_link_is_invented(id):
    assert link_to(id, at(0)) is None
