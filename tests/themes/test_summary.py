from pathlib import Path

import pytest

from moodwire.connectors.stores.sqlite.queries import SqliteQueries
from moodwire.connectors.stores.sqlite.store import SqliteStore
from moodwire.ports import Selection
from moodwire.records import InContext, Post
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.themes import summary
from tests.support import at
from tests.themes.shop import said, subjects_of, tweets

START_S, HOUR = int(at(0).timestamp()), 3600
EDGES = [START_S, START_S + 5 * HOUR, START_S + 10 * HOUR]
NOW = Selection(brand="Acme", start=EDGES[0], end=EDGES[-1])
BEFORE = Selection(brand="Acme", start=START_S - 10 * HOUR, end=START_S)
PLAIN = Brands({"Acme": ""}, muted=["usermuted"])
TOPICS = {"Delivery": "parcel OR package", "Praise": "compliment", "Unsaid": "refund"}
WITH_TOPICS = Brands({"Acme": ""}, muted=["usermuted"], topics=TOPICS)


def stored(brands):
    results = tweets(100, 1, ("hold", "hours"), -10 * HOUR) + tweets(600)
    results += [said("Acme has me on hold", "muted"), said("Zenith has me on hold", "other")]
    results += [said("A compliment to Acme: no time on hold", "rare", "positive")]
    items = [InContext(Post.of(result)) for result in results]
    for result, item in zip(results, items, strict=True):
        brands.tag(result, item)
    with SqliteStore(Path("data")) as store:
        store.write(items, results)
    return SqliteQueries(Path("data"))


def summarise(queries, brands):
    return summary.summarise(queries, brands, NOW, BEFORE, EDGES)


def figures(topic):
    moods = topic.negative, topic.neutral, topic.positive
    return topic.count, moods, topic.before, topic.series, topic.estimated


def test_found_themes_have_counts_trends_moods_and_examples_that_a_search_confirms():
    found = summarise(queries := stored(PLAIN), PLAIN)
    topics = {topic.name: topic for topic in found.topics}
    assert figures(topics["Long waits on hold"]) == (120, (120, 0, 0), 50, [60, 60], False)
    assert [topic.name for topic in found.topics if topic.found_in == "positive"] == [
        "Friendly staff"
    ]
    assert subjects_of(topics["Long waits on hold"].examples) == {"hold"}
    assert (found.suggested, found.is_behind) == ([], False)
    for topic in found.topics:
        its = Selection(brand="Acme", label=topic.found_in, words=topic.query, start=START_S)
        assert queries.count(its).counted == topic.count
        assert len({example.text for example in topic.examples}) == 3


@pytest.mark.parametrize("most_read", [4000, 200])
def test_the_users_topics_are_counted_exactly_and_themes_are_found_in_the_rest(
    most_read, monkeypatch
):
    monkeypatch.setattr(summary, "_MOST_COUNTED", most_read)
    found = summarise(stored(WITH_TOPICS), WITH_TOPICS)
    assert [(topic.name, *figures(topic), len(topic.examples)) for topic in found.topics] == [
        ("Delivery", 120, (120, 0, 0), 0, [60, 60], False, 3),
        ("Praise", 1, (0, 0, 1), 0, [1, 0], False, 1),
        ("Unsaid", 0, (0, 0, 0), 0, [0, 0], False, 0),
    ]
    assert {topic.name for topic in found.suggested} == {
        "Long waits on hold",
        "App crashing",
        "Friendly staff",
    }
    for theme in found.suggested:
        assert theme.estimated == (most_read == 200)
        assert theme.count == pytest.approx(120, rel=0.3)
        assert theme.count == sum(theme.series) == getattr(theme, theme.found_in)
        assert theme.count % 10 == 0 or theme.count < 100  # An estimate has two digits.


def test_a_topic_that_stored_tweets_do_not_have_yet_is_counted_all_the_same():
    found = summarise(stored(PLAIN), WITH_TOPICS)
    assert (found.is_behind, found.topics[0].count) == (True, 120)


def test_a_period_without_tweets_has_no_themes():
    assert summary.summarise(stored(PLAIN), PLAIN, Selection(start=0, end=60)).topics == []
