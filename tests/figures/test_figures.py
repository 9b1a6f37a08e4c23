"""The rules that lie above the stores. tests/cluster/test_agreement.py compares the stores."""

import random
from pathlib import Path

import pytest

from moodwire.connectors.stores import queries
from moodwire.dashboards.figures import View
from moodwire.dashboards.figures import overview as changes
from moodwire.dashboards.figures.wording import verdict, worded
from moodwire.errors import MoodwireError
from moodwire.ports import Selection
from moodwire.records import Counts, Post
from moodwire.sources import link_of
from tests.figures.fortnight import at, generated, stored

HATE, LOVE = "I hate Acme", "I love Acme"


def figures_of(posts):
    return stored(Path("data"), posts)


def hourly(days, text=HATE, each=1):
    hours = [hour for day in days for hour in range(24 * day, 24 * day + 24)]
    return [Post(f"{h} {n}", text, None, at(hours=h)) for h in hours for n in range(each)]


def week_of(posts):
    figures = figures_of(posts)
    return figures.overview(figures.resolve(View(period="2026-10-26..2026-11-01"))[0])


def test_a_change_is_against_the_period_before_and_says_whether_it_is_chance():
    zenith = [Post(f"z{n}", "I love Zenith", None, at(n // 20 + n // 60 * 4)) for n in range(120)]
    overview = week_of(hourly(range(7), LOVE) + hourly(range(7, 14)) + zenith)
    words = worded(overview.brands[0])
    assert [(w.value, w.change, w.news) for w in (words["net_sentiment"], words["volume"])] == [
        ("−100", "down 200 points", "bad"),
        ("168", "no change", ""),
    ]
    assert (words["share_of_voice"].value, words["share_of_voice"].within_chance) == ("74%", True)
    assert "Acme moved most: its net sentiment is down 200 points." in verdict(overview, "all")
    assert "Acme is number 2 of 2 brands" in verdict(overview, "Acme")


@pytest.mark.parametrize("days", [range(1, 14), [-400, *range(5, 14)], [0, 1, *range(5, 14)]])
def test_no_change_is_given_where_the_period_before_is_not_covered(days):
    overview = week_of(hourly(days, each=2))
    assert overview.before is None
    assert {words.change for words in worded(overview.brands[0]).values()} == {""}


@pytest.mark.parametrize("first_day", [4, 9])
def test_a_brand_that_a_source_was_asked_for_later_has_not_grown(first_day):
    zenith = hourly(range(first_day, 14), "I love Zenith", each=2)
    for post in zenith:
        post.id += " z"
    found = {its.brand: its for its in week_of(hourly(range(14)) + zenith).brands}
    assert (found["Acme"].volume.change, found["Zenith"].volume.change) == (0, None)
    assert [its.share_of_voice.change for its in found.values()] == [None, None]


def test_a_silence_is_named_and_takes_away_the_change_of_volume():
    overview = week_of(hourly([*range(9), 12, 13], each=2))
    assert [silence.words for silence in overview.silences] == [
        "Wed 28 Oct 2026 to Fri 30 Oct 2026"
    ]
    assert (overview.brands[0].volume.change, overview.brands[0].net_sentiment.change) == (None, 0)


@pytest.mark.parametrize(("size", "mood"), [(3, [6, 3, 1]), (40, [1, 9, 0]), (400, [6, 3, 1])])
def test_chance_alone_is_taken_for_a_change_about_one_time_in_twenty_at_most(size, mood):
    rng = random.Random(0)

    def drawn():
        labels = rng.choices(range(3), mood, k=size)
        return Counts(negative=labels.count(0), neutral=labels.count(1), positive=labels.count(2))

    wrong = sum(not changes.net_sentiment(drawn(), drawn()).within_chance for _ in range(600))
    assert wrong <= 45
    assert wrong >= 15 or size < 400


def test_the_worst_hour_lies_within_the_period():
    minutes = [0, 1, 2, 3, 50, 70, 100, 115]
    figures = figures_of([Post(str(m), HATE, None, at(minutes=m)) for m in minutes])
    for written, start, negative in (("all", 0, 5), ("1h", 56, 3), ("20m", 96, 2)):
        period, _ = figures.resolve(View(period=written))
        hour = figures.worst_hour(period, "Acme")
        assert (hour.start, hour.negative) == (at(minutes=start).timestamp(), negative)
        assert hour.end == min(hour.start + 3600, period.end)
    assert figures.worst_hour(period, "Zenith") is None


def test_what_to_answer_is_the_furthest_reaching_complaint_that_has_no_answer():
    found = figures_of(
        [
            Post("small", f"{HATE}, why?", "ann", at(), followers=20),
            Post("big", HATE, "bob", at(), followers=90_000, likes=40),
            Post("again", HATE, "bob", at(), followers=90_000),
            Post("answered", HATE, "cat", at(), followers=10**6),
            Post("answer", "Acme is sorry", "acmehelp", at(1), "answered"),
            Post("rival", "Try Zenith", "zenithhelp", at(1), "big"),
            Post("repost", HATE, "dan", at(), followers=10**6, repost=True),
            Post("praise", LOVE, "eve", at(), followers=10**6),
        ]
    ).to_answer(Selection(brand="Acme"))
    assert [(one.post.result.id, one.reasons) for one in found] == [
        ("big", ["90,000 followers", "40 likes, reposts and replies"]),
        ("small", ["20 followers", "asks a question"]),
    ]


def test_only_a_search_that_finds_very_many_is_estimated(monkeypatch):
    store = figures_of(generated()).queries
    exact = {words: store.count(Selection(words=words)) for words in ("number", "kettle nobody")}
    monkeypatch.setattr(queries, "_MOST_FOUND", 100)
    rough = store.count(Selection(words="number"))
    assert (rough.estimated, rough.total) == (True, pytest.approx(exact["number"].total, rel=0.15))
    assert store.count(Selection(words="kettle nobody")) == exact["kettle nobody"]


def test_a_bad_view_gets_a_plain_message():
    figures = figures_of([])
    assert figures.resolve(View(brand="ACME"))[1].brand == "Acme"
    assert figures.overview(figures.resolve(View())[0]).whole.net_sentiment.value is None
    with pytest.raises(MoodwireError, match="the store's brands: Acme, Zenith"):
        figures.resolve(View(brand="Acne"))
    for after in ("abc", "nan_1", "12"):
        with pytest.raises(MoodwireError, match="no place in the feed"):
            figures.feed(Selection(), 9, after)


@pytest.mark.parametrize(
    ("url", "link"),
    [
        ("HTTPS://example.com/a?b", "HTTPS://example.com/a?b"),
        ("javascript:alert(1)//https://a", None),
        ("https://a b", None),
        ("//example.com", None),
    ],
)
def test_a_link_is_a_web_address_or_is_told_by_the_id(url, link):
    assert link_of(Post("7", "", url=url)) == link
    told = link_of(Post("at://did:plc:a/app.bsky.feed.post/3k", "", url=url))
    assert told == (link or "https://bsky.app/profile/did:plc:a/post/3k")


@pytest.mark.parametrize("typed", ["UCxYz9", "ucxyz9", "@UCXYZ9"])
def test_an_accounts_id_is_found_in_any_letter_case(typed):
    posts = [Post("1", HATE, "a channel", at(0), author_id="UCxYz9")]
    posts += [Post("2", HATE, "UCxYz9", at(1), author_id="UCxYz9"), Post("3", HATE, "ann", at(2))]
    figures = figures_of(posts)
    for view in (View(period="all", author=typed), View(period="all", words=f"from:{typed}")):
        feed = figures.feed(figures.selection(view), 10)
        assert [post.result.id for post in feed.posts] == ["2", "1"]
