"""The rules that lie above the stores. tests/cluster/test_agreement.py compares the stores."""

import itertools
import random
from pathlib import Path

import pytest

from moodwire.connectors.stores import queries
from moodwire.dashboards.figures import View
from moodwire.dashboards.figures import overview as changes
from moodwire.dashboards.figures.gaps import silences_in
from moodwire.dashboards.figures.wording import notes, standings, uncounted, verdict, worded
from moodwire.dashboards.report import report_of
from moodwire.errors import MoodwireError
from moodwire.periods import Period
from moodwire.ports import Selection
from moodwire.records import Counts, Post
from moodwire.sources import link_of
from tests.figures.fortnight import NAMES, at, generated, stored

HATE, LOVE = "I hate Acme", "I love Acme"


def figures_of(posts):
    return stored(Path("data"), posts)


def many_of(count, text, day=8, **fields):
    """Each has a wording of its own, unless the text has no place for one."""
    words = ("".join(letters) * 3 for letters in itertools.product("bcdfgklmnprstvz", repeat=3))
    return [
        Post(f"{text} {day} {n}", text.format(next(words)), f"u{n}", at(day, seconds=n), **fields)
        for n in range(count)
    ]


def hourly(days, text=HATE, each=1):
    hours = [hour for day in days for hour in range(24 * day, 24 * day + 24)]
    return [Post(f"{h} {n}", text, None, at(hours=h)) for h in hours for n in range(each)]


def week_of(posts, names=NAMES):
    figures = stored(Path("data"), posts, names)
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
    assert verdict(overview, "Acme") == (
        "Net sentiment is −100 ± 2, down 200 points on the period before. There were 168 mentions, "
        "the same as before. In net sentiment it is behind Zenith. Its share of voice is 74%, "
        "against 26% for Zenith."
    )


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


@pytest.mark.parametrize(("last_searched_day", "change"), [(6, None), (13, 0)])
def test_history_without_reposts_is_compared_only_with_history(last_searched_day, change):
    posts = hourly(range(14))
    for post in posts:
        post.source = (
            "bluesky history" if post.created_at < at(last_searched_day + 1) else "bluesky"
        )
    acme = week_of(posts).brands[0]
    assert (acme.volume.change, acme.net_sentiment.change) == (change, 0)


def test_a_silence_is_named_whatever_the_charts_step_and_takes_away_the_change_of_volume():
    holes = [*range(8 * 24 + 9, 9 * 24 + 7), *range(11 * 24 + 20, 12 * 24 + 14)]
    posts = [post for post in hourly(range(14), each=6) if int(post.id.split()[0]) not in holes]
    figures = figures_of(posts)
    for written, steps in (("2026-10-26..2026-11-01", 7), ("all", 32), ("all", 100)):
        overview = figures.overview(figures.resolve(View(period=written))[0], steps)
        assert notes(overview, "Acme") == [
            "Nothing was stored from Tue 27 Oct 2026, 09:00 to Wed 28 Oct 2026, 07:00 (22 hours), "
            "nor from Fri 30 Oct 2026, 20:00 to Sat 31 Oct 2026, 14:00 (18 hours), "
            "so the counts may be too low."
        ]
    acme = figures.overview(figures.resolve(View(period="2026-10-26..2026-11-01"))[0]).brands[0]
    assert (acme.volume.change, acme.net_sentiment.change) == (None, 0)


@pytest.mark.parametrize(
    "volumes",
    [
        ([0] * 14 + [50] * 10) * 7,  # an office's hours
        ([1] + [0] * 149) * 5,  # a thin stream
        [1, 0] * 40 + [0] * 20 + [9000] + [1, 0] * 40,  # a crisis after a quiet night
    ],
)
def test_a_usual_night_or_a_thin_stream_is_no_silence(volumes):
    edges = range(0, 3600 * len(volumes) + 1, 3600)
    assert silences_in(Period(0, edges[-1]), edges, volumes) == []


def test_the_sentence_for_all_tweets_is_about_all_tweets():
    posts = many_of(40, HATE) + many_of(120, "I love this")
    overview = week_of(posts, {"Acme": ""})
    assert (
        verdict(overview, "all")
        == "Net sentiment is +50 ± 13 over all tweets. There were 160 mentions."
    )
    assert worded(overview.whole)["net_sentiment"].value == "+50"


def test_volume_and_share_of_voice_need_no_model():
    german = "Der Zug von {} kommt heute schon wieder zu spät"
    posts = hourly(range(7, 14), german.format("Acme"), each=3) + many_of(1, LOVE)
    overview = week_of(posts + many_of(101, german.format("Zenith"), lang="de"))
    acme = overview.of("Acme")
    assert (acme.volume.value, sum(acme.unscored_series), overview.silences) == (505, 504, [])
    assert (acme.net_sentiment.value, acme.positive_share.value) == (None, None)
    assert verdict(overview, "Acme") == (
        "There were 505 mentions. Only 1 could be scored, so no mood is given. "
        "Its share of voice is 83%, against 17% for Zenith."
    )


def test_a_note_names_only_the_commonest_languages():
    counts = Counts(unscored={"de": 3001, "nl": 20, "und": 9} | {f"x{n}": 2 for n in range(50)})
    assert uncounted(counts)["unscored"] == (
        "3,001 in German, 20 in Dutch, 9 in an unknown language, 100 in other languages"
    )


def test_brands_are_ranked_by_what_chance_cannot_explain_and_none_is_passed_over():
    moods = {
        "Giant": (400, 600),
        "Lucky": (12, 24),
        "Poor": (90, 10),
        "Tiny": (0, 5),
        "Unseen": (0, 0),
    }
    posts = [
        post
        for brand, (hating, loving) in moods.items()
        for post in many_of(hating, f"I hate {brand}") + many_of(loving, f"I love {brand}")
    ]
    overview = week_of(posts, dict.fromkeys(moods, ""))
    assert [overview.of(brand).rank for brand in moods] == [1, 2, 3, None, None]
    assert standings(overview) == (
        "Net sentiment is highest for Giant (+20 ± 6), level with Lucky (+33 ± 30). It is lowest "
        "for Poor (−80 ± 12). Tiny and Unseen have too few scored mentions to compare. Giant has "
        "the largest share of voice, 88%."
    )
    assert "it is level with Giant; ahead of Poor. Tiny and" in verdict(overview, "Lucky")
    assert "Tiny has too few scored mentions to compare. Its share" in verdict(overview, "Tiny")


def test_a_post_whose_copies_move_a_figure_by_five_points_is_named_and_can_be_opened():
    viral = "I hate {}, they left my grandmother waiting at the gate all night long"
    posts = [Post("first", "hi", None, at()), *many_of(50, viral.format("Acme"), day=1)]
    for brand, copies, others in (("Acme", 31, 70), ("Zenith", 3, 200)):
        posts += many_of(copies, viral.format(brand)) + many_of(others, f"{{}} I love {brand}")
    posts += many_of(50, "{} I love Acme", day=1)
    figures, week = figures_of(posts), {"period": "2026-10-27", "compare": "2026-10-20"}
    details = figures.details(View(brand="Acme", **week))
    assert details.copies.words == (
        "One post is in 31 mentions, and lowers net sentiment by 59 points. "
        "Without its copies, that would be +97."
    )
    assert details.copies_before.words.startswith("In the period compared, one post is in 50")
    opened = figures.selection(View(brand="Acme", copies=details.copies.key, **week))
    assert figures.queries.count(opened).total == 31
    assert figures.details(View(brand="Zenith", **week)).copies is None
    assert report_of(figures, View(**week)).notes[-2].startswith(f"Acme: {details.copies.words}")


def test_a_chosen_period_of_another_length_is_compared_by_the_day():
    figures = figures_of(hourly(range(7), LOVE, each=2) + hourly(range(7, 14), each=3))

    def against(written):
        period, _ = figures.resolve(view := View(period="2026-10-30", compare=written))
        overview = figures.overview(period, 10, figures.compared(view, period))
        return overview, worded(overview.of("Acme"))

    overview, words = against("2026-10-19..2026-10-25")
    assert (
        "down 200 points on the period compared. There were 72 mentions, up 50% a day."
        in verdict(overview, "Acme")
    )
    assert against("2d")[0].before.words == "Wed 28 Oct 2026 to Thu 29 Oct 2026"
    overview, words = against("2026-10-10..2026-10-20")  # The store begins on the 19th.
    assert (words["volume"].change, words["net_sentiment"].change) == ("", "down 200 points")
    assert "so no volume is compared" in notes(overview, "Acme")[0]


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
