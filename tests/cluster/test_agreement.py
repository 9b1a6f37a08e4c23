"""On both stores, the report, the page and `export` count what a loop over the results does."""

import csv
import json
import uuid
from bisect import bisect
from collections import Counter
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest

import moodwire
from moodwire.cli.app import app
from moodwire.connectors.kafka.topics import create_topics
from moodwire.connectors.stores.search.migrations import set_up
from moodwire.connectors.stores.search.store import SearchStore
from moodwire.connectors.stores.sqlite.store import SqliteStore
from moodwire.dashboards.figures import Figures, View
from moodwire.dashboards.page.api import leads_of
from moodwire.ports import Receipt, Selection
from moodwire.records import LABELS, Driver, Drivers, Post
from moodwire.settings import Settings
from moodwire.wiring import open_stores, serve_page
from tests.cluster.driver import Cluster
from tests.figures.fortnight import NAMES, at, generated, labelled
from tests.support import fetch

SEARCHED = {
    "tag": "so #Delayed",
    "word": "flight delayed :)",
    "handle": "@delayed @ann",
    "flag": "Paris🇫🇷🇩🇪",
    "other flag": "🇩🇪 🇬🇫🇷🇺",
    "face": "luggage gone:(",
    "lost": "luggage lost ???",
    "japanese": "今日はフライトが遅延しました",
    "thumb": "👍🏽 ❤️",
}


@pytest.fixture(scope="module")
def both(tmp_path_factory, brokers, search_url):
    """A folder and a cluster with the same results."""
    posts = [Post(id, text, "delayed", at(1)) for id, text in SEARCHED.items()]
    items, results = labelled(generated() + posts)
    for result in results:
        result.topics = ["Trains"] * ("train" in result.text)
    with closing(Cluster(brokers, search_url, f"test-{uuid.uuid4().hex[:8]}")) as cluster:
        given = cluster.settings | {"data_dir": tmp_path_factory.mktemp("data"), "partitions": 1}
        set_up(settings := Settings(**given, port=0))
        create_topics(settings)
        with SqliteStore(settings.data_dir) as store:
            store.write(items, results)
        with open_stores(settings, False) as folder, open_stores(settings, True) as server:
            SearchStore(server.documents).write(items, results, Receipt())
            for stores in (folder, server):
                stores.catalogue.change(stores.catalogue.read().due(NAMES, ()))
            figures = [Figures(s.queries, lambda: list(NAMES)) for s in (folder, server)]
            pages = [serve_page(settings, stores, list, dict) for stores in (folder, server)]
            yield SimpleNamespace(figures=figures, pages=pages, results=results, settings=given)


def ask(page, path, **view):
    return json.loads(fetch(f"{page}/api/{path}?{urlencode(view)}"))


def within(period, results, brand):
    inside = (r for r in results if period.start <= r.time_s < period.end)
    return [(r, mention) for r in inside if (mention := r.mention_of(brand))]


def standing(label, excluded):
    return "left out" if excluded else label or "unscored"


def standings(its):
    rest = {"unscored": sum(its["unscored"].values()), "left out": sum(its["left_out"].values())}
    return Counter({label: its[label] for label in LABELS} | rest)


@pytest.mark.parametrize("written", ["7d", "2026-10-26..2026-11-01"])
@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Kolkata"])
def test_the_report_the_page_and_export_agree(both, monkeypatch, written, zone):
    for name, value in both.settings.items():
        monkeypatch.setenv(f"MOODWIRE_{name.upper()}", str(value))
    period, _ = both.figures[0].resolve(View(period=written, zone=zone))
    reports = []
    for page, store in zip(both.pages, ([], ["--cluster"]), strict=True):
        flags = [*store, "--period", written, "--zone", zone, "--output"]
        app(["report", *flags, "report.json"], standalone_mode=False)
        app(["export", "--mentions", *flags, "rows.csv"], standalone_mode=False)
        reports.append(report := json.loads(Path("report.json").read_text()))
        with Path("rows.csv").open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        assert [its["brand"] for its in report["brands"]] == list(NAMES)
        cards = ask(page, "overview", period=written, zone=zone)["overview"]["brands"]
        for its, card in zip(report["brands"], cards, strict=True):
            in_feed = ask(page, "count", period=written, zone=zone, brand=its["brand"])
            assert standings(its) == standings(card) == standings(in_feed)
            assert its["net_sentiment"] == card["net_sentiment"]
            due = within(period, both.results, its["brand"])
            exported = [row for row in rows if row["brand"] == its["brand"]]
            assert sorted(row["id"] for row in exported) == sorted(r.id for r, _ in due)
            assert standings(its) == Counter(standing(r["label"], r["excluded"]) for r in exported)
            steps = [[0, 0, 0] for _ in report["edges"][1:]]
            for result, mention in due:
                if mention.label and not mention.excluded:
                    steps[bisect(report["edges"], result.time_s) - 1][
                        LABELS.index(mention.label)
                    ] += 1
            assert its["series"] == steps
    assert reports[0] == reports[1]
    asked = {"period": written, "zone": zone, "search": "kettle OR label:negative", "compare": "3d"}
    assert moodwire.Store().report(**asked) == moodwire.Store(cluster=True).report(**asked)


@pytest.mark.parametrize(
    "chosen",
    [
        {},
        {"brand": "Acme", "label": "negative"},
        {"brand": "Zenith", "show": "unscored"},
        {"show": "left-out", "topic": "Trains"},
        {"brand": "Acme", "words": "kettle OR coffee -zenith"},
        {"author": "@User1"},
    ],
)
def test_a_feed_runs_to_its_very_end_and_has_as_many_as_its_count(both, chosen):
    feeds = []
    for figures in both.figures:
        _, selection = figures.resolve(View(period="all", **chosen))
        ids, after = [], ""
        while after is not None:
            feed = figures.feed(selection, 97, after)
            ids, after = ids + [post.result.id for post in feed.posts], feed.next
        counts = figures.queries.count(selection)
        assert len(set(ids)) == len(ids) == counts.total > 5
        feeds.append((ids, counts, figures.queries.sample(selection, 50)))
    assert feeds[0] == feeds[1]


def test_people_posts_and_topics_are_those_of_the_counted_mentions(both):
    period, selection = both.figures[0].resolve(View(period="all", brand="Acme"))
    due = [r for r, m in within(period, both.results, "Acme") if m.label and not m.excluded]
    authors = Counter(r.author for r in due)
    for figures in both.figures:
        people = figures.people(selection, 3)
        active = [(a.author, a.negative + a.neutral + a.positive) for a in people.most_active]
        assert active == authors.most_common(3)
        assert people.most_followed[0].followers == max(r.followers or 0 for r in due)
        passages = [copied.key.partition(" ")[2] for copied in people.most_copied]
        holding = [sum(passage in r.text for r in due) for passage in passages]
        assert [copied.copies for copied in people.most_copied] == holding != []
        assert [post.result.likes for post in people.most_engaged] == [3, 3, 3]
        trains = figures.queries.topic_tallies("Acme", period.edges())["Trains"]
        assert sum(map(sum, trains)) == sum("train" in r.text for r in due)


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("#delayed", "tag"),
        ("🇫🇷", "flag"),
        (":(", "face"),
        (":( OR :)", "face, word"),
        ("luggage -:(", "lost"),
        ("???", "lost"),
        ("luggage -lost", "face"),
        ("paris OR gone", "face, flag"),
        ("“luggage lost”", "lost"),
        ("@ann", "handle"),
        ("遅延", "japanese"),
        ("フライト", "japanese"),
        ("ライト lang:ja", "japanese"),
        ("👍 ❤", "thumb"),
        (leads_of(Drivers(words=[Driver("delayed", 9, 1)]), [])[0][1], "word"),
        (leads_of(Drivers(hashtags=[Driver("delayed", 9, 1)]), [])[0][1], "tag"),
    ],
)
def test_a_search_finds_the_same_in_both_stores(both, typed, found):
    for figures in both.figures:
        ids = sorted(result.id for result in figures.queries.feed(Selection(words=typed), 99))
        assert ", ".join(ids) == found
