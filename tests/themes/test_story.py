"""What a shift's summary says, and which post it quotes."""

import random
from contextlib import closing
from pathlib import Path

import pytest
from msgspec import structs

from moodwire.connectors.stores.sqlite.queries import SqliteQueries
from moodwire.connectors.stores.sqlite.store import SqliteStore
from moodwire.ports import Selection
from moodwire.records import Drivers, InContext, Post
from moodwire.streams.alerting import explanation
from moodwire.streams.alerting.signals import author_of
from moodwire.streams.alerting.story import story_of
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.detection.tallies import mark_of
from tests.notices.samples import notice
from tests.support import at
from tests.themes.shop import said, tweets

TOLD = "Acme has cancelled all of our flights to the coast because its pilots are on strike."
NOISE = [
    "#Acme #cancelled #flights #strike #pilots",
    "Acme cancelled flights",
    "Fuck Acme, my fucking flights are cancelled because the pilots are on strike again",
    "$ACME $ZEN $NIM Acme flights cancelled https://t.co/x",
]
THINGS = "piano garden bridge winter coffee doctor movie tennis pillow lawyer bicycle ocean"


def repeated(text, count):
    return [f"{n}: {text}" for n in range(count)]


class Stage:
    """A store with five usual hours, and then the hour of a shift."""

    def __init__(self, texts, intents=(), authors=(), usual=(), author_ids=()):
        posts = [said(text, n, seconds=3000 * n / len(texts)) for n, text in enumerate(texts)]
        for post, intent in zip(posts, intents, strict=False):
            post.intent = intent
        for post, author in zip(posts, authors, strict=False):
            post.author = author
        for post, id in zip(posts, author_ids, strict=False):
            post.author_id = id
        before = [said(text, f"usual-{n}", seconds=-60 - n) for n, text in enumerate(usual)]
        results, brands = (before or tweets(300, start_s=-300 * 60)) + posts, Brands({"Acme": ""})
        items = [InContext(Post.of(result)) for result in results]
        for result, item in zip(results, items, strict=True):
            brands.tag(result, item)
        with SqliteStore(Path("data")) as store:
            store.write(items, results)

    def shift(self, shared_names=frozenset(), **fields):
        with closing(SqliteStore(Path("data"))) as store:
            return explanation.explained(
                notice(updated_at=at(3000), **fields).shift, store, shared_names
            )


def everyday(count):
    return [post.text for post in tweets(count, 1, ("parcel", "hold", "app"))]


def test_a_shift_and_the_worst_hour_say_what_rose_and_quote_a_whole_sentence():
    texts = [*repeated("Acme cancelled my flight", 35), *NOISE, f"{TOLD} https://t.co/a"]
    shift = Stage(texts + everyday(57), ["leaving"] * 20).shift()
    story = (
        f"40 of 97 are about “Cancelled flight”, and 20 of 97 speak of leaving. One says: “{TOLD}”"
    )
    assert shift.summary == f"Complaints about Acme rose: {story}"
    assert shift.examples[0].text.startswith(TOLD)
    hour = Selection(brand="Acme", label="negative", start=at(0).timestamp())
    worst = explanation.explain_period(SqliteQueries(Path("data")), hour)
    assert worst.summary == f"Of the complaints about Acme, {story}"
    assert "Cancelled" not in str(structs.astuple(explanation.unexplained(shift)))


@pytest.mark.parametrize("field", ["authors", "author_ids"])
def test_a_stand_in_for_many_authors_counts_as_many_in_a_shift_and_in_the_worst_hour(field):
    texts = [*repeated("Acme cancelled my flight", 40), *everyday(57)]
    shift = Stage(texts, **{field: ["anonymous"] * 97}).shift()
    hour = Selection(brand="Acme", label="negative", start=at(0).timestamp())
    worst = explanation.explain_period(SqliteQueries(Path("data")), hour)
    assert shift.authors == 97
    assert all("40 of 97 are about “Cancelled flight”" in told.summary for told in (shift, worst))


def test_so_does_an_id_that_was_found_to_be_shared():
    stage = Stage(everyday(40), author_ids=["0"] * 40)
    assert stage.shift().authors == 1
    assert stage.shift({mark_of(author_of(Post("1", "", author_id="0")))}).authors == 40


def test_where_there_is_no_common_cause_the_summary_says_so():
    texts = [f"I saw the {thing} today, Acme" for thing in THINGS.split()]
    shift = Stage(texts).shift()
    assert shift.summary.startswith("Complaints about Acme rose: no common cause stands out. For ")
    assert (shift.themes, len(shift.examples)) == ([], 5)


def test_more_of_the_usual_complaints_are_not_called_a_new_cause():
    shift = Stage(everyday(90)).shift()
    assert "nothing new stands out, but 30 of 90 are about “" in shift.summary
    assert shift.themes == []


@pytest.mark.parametrize(("copies", "leads"), [(60, True), (4, False)])
def test_the_most_copied_post_is_an_example_and_leads_only_if_it_carries_the_shift(copies, leads):
    texts = [TOLD, *repeated("Acme cancelled my flight", 39), *["Acme, ugh"] * copies]
    shift = Stage(texts).shift(kind="volume")
    assert explanation.most_copied(shift).copies == copies
    assert shift.summary.endswith("60% are copies of one post. It says: “Acme, ugh”") == leads
    assert (shift.examples[0].text == TOLD) != leads


def test_an_open_shift_follows_the_crisis_and_an_ended_one_tells_all_of_it(monkeypatch):
    first, then = repeated("Acme cancelled my flight", 240), repeated("Acme, no refund", 160)
    stage = Stage(first + then)
    ended = stage.shift(ended_at=at(3600)).summary
    assert ended.startswith("Complaints about Acme rose: 60% are about “Cancelled flight”, and 40%")
    for most in (10_000, 200):  # It may have more posts than are read.
        monkeypatch.setattr(explanation, "_MOST_DURING", most)
        assert "rose: lately, 80% are about “Refund problems”" in stage.shift().summary


def test_where_a_crowd_only_reacts_the_quote_is_the_news_that_it_reacts_to():
    news = [
        "Acme is in the papers today, as it shows a new logo at a fair in the capital.",
        "Acme shuts its offices for a week, after a wave of resignations among its engineers.",
        "Acme engineers at a football match",
    ]
    crowd = [
        f"{n}: Goodbye Acme, and see you all at the {thing}"
        for n in range(5)
        for thing in THINGS.split()
    ]
    shift = Stage(news + crowd, ["news"] * 3).shift()
    assert shift.summary.endswith(f"“{news[1]}”")


def test_a_brand_whose_name_has_no_word_is_explained_too():
    assert story_of("+++", tweets(30), [], Drivers(), "").summary


def test_one_author_makes_no_cause():
    stage = Stage(repeated("Acme cancelled my flight", 40) + everyday(30), authors=["ann"] * 40)
    assert "flight" not in stage.shift().summary


def test_a_word_that_rose_tells_the_cause_where_no_theme_does():
    words = "hier matin soir encore toujours jamais vraiment depuis quand pourquoi alors mais voila"
    rng, filler = random.Random(0), words.split()
    texts = [f"Acme {' '.join(rng.sample(filler, 9))} {'panne' * (n % 2)}" for n in range(40)]
    stage = Stage(texts, usual=[f"Acme {' '.join(rng.sample(filler, 9))}" for _ in range(100)])
    assert "rose: 20 of 40 have “panne” in them. One says" in stage.shift().summary


def test_the_words_that_rose_hold_no_verdict_and_no_id():
    shift = Stage(repeated("Acme, really ridiculous, AB123456 didn't board", 30)).shift()
    assert [driver.term for driver in shift.drivers.words] == ["board"]
