"""The page, the report, `export` and `Store` all count what a plain loop over the results does.

tests/cluster/test_agreement.py holds the search server to SQLite's answers, and tests/page holds
what the browser draws to the page's.
"""

import csv
import html
import io
import json
import os
import random
import re
from bisect import bisect
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

import polars
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

import moodwire
from moodwire import wiring
from moodwire.cli import reporting
from moodwire.records import INTENTS, LABELS, Post
from moodwire.settings import Settings
from tests.figures.fortnight import at, generated, holding, labelled
from tests.support import fetch

BRANDS = {"Acme": "", "Zenith": "", "Unseen": ""}
TOPICS = {"Trains": "train OR tren"}
ZONES = ["UTC", "America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe", "Pacific/Kiritimati"]
EXAMPLES = int(os.environ.get("EXAMPLES", "8"))  # for a longer search by hand


@dataclass
class World:
    folder: Path
    page: str
    store: moodwire.Store
    results: list = field(repr=False)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """Some mentions are unscored, left out, copied, answered, or labelled unlike their tweets."""
    rng, posts, folder = random.Random(1), generated(350), tmp_path_factory.mktemp("data")
    viral = "I hate Acme, whose late train left my grandmother at the station all night"
    posts += [Post(f"copy {n}", viral, f"fan{n}", at(9, minutes=n)) for n in range(30)]
    for post in posts:
        post.source = rng.choice(["bluesky", "survey.csv", None])
    items, results = labelled(posts, BRANDS, topics=TOPICS)
    for result in (result for result in results if result.label):
        for brand in result.brands:
            result.set_facet("intent", rng.choice(INTENTS), brand)
            if rng.random() < 0.4 and len(result.brands) > 1:
                result.correct(rng.choice(LABELS), brand)
    holding(folder, items, results, BRANDS, topics=TOPICS)
    with ExitStack() as stack:
        chosen = Settings(data_dir=folder, port=0)
        page = wiring.serve_page(chosen, wiring.Stores(chosen, False, stack), list, dict)
        store = moodwire.Store(folder, backend="polars")
        yield World(folder, page, store, results)


@st.composite
def periods(draw):
    """How a period is written, and how to tell its ends from the zone and the newest tweet."""
    first = (at() + timedelta(minutes=draw(st.integers(0, 22_000)))).replace(tzinfo=None)
    minutes = draw(st.sampled_from([15_000, 4_000, 900])) + draw(st.integers(0, 1440))
    last = first + timedelta(minutes=minutes)
    day, last_day = (time.replace(hour=0, minute=0) for time in (first, last))
    return draw(
        st.sampled_from([
            (f"{day:%F}..{last_day:%F}", (day, last_day + timedelta(1))),
            (f"{minutes}m", minutes),
            (f"{first:%FT%R}..{last:%FT%R}", (first, last)),
        ])
    )  # fmt: skip


def ends_of(meant, zone, results):
    if isinstance(meant, int):
        end = max(result.time_s for result in results) // 60 * 60 + 60
        return end - 60 * meant, end
    return tuple(time.replace(tzinfo=ZoneInfo(zone)).timestamp() for time in meant)


def standing(label, excluded):
    return "left out" if excluded else label or "unscored"


def standings(its):
    rest = {"unscored": sum(its["unscored"].values()), "left out": sum(its["left_out"].values())}
    return Counter({label: its[label] for label in LABELS} | rest)


def number(words):
    return int(re.search(r"[−+]?\d[\d,]*", words)[0].replace(",", "").replace("−", "-"))


class Truth:
    """A brand's mentions among some results, each with its tweet."""

    def __init__(self, results, brand):
        self.pairs = [(r, m) for r in results if (m := r.mention_of(brand))]
        self.included = [(r, m) for r, m in self.pairs if not m.excluded]
        self.standings = counts = Counter(standing(m.label, m.excluded) for _, m in self.pairs)
        self.volume, scored = len(self.included), sum(counts[label] for label in LABELS)
        self.net = (counts["positive"] - counts["negative"]) / scored if scored else None
        self.intents = Counter(m.intent for _, m in self.included if m.intent)

    def ids(self, *wanted):
        return sorted(r.id for r, m in self.pairs if standing(m.label, m.excluded) in wanted)

    def check_figures(self, its, edges):
        assert standings(its) == self.standings
        assert (its["volume"]["value"], its["net_sentiment"]["value"]) == (self.volume, self.net)
        steps = [[0] * 4 for _ in edges[1:]]
        for result, mention in self.included:
            steps[bisect(edges, result.time_s) - 1][[*LABELS, None].index(mention.label)] += 1
        assert [
            [*a, b] for a, b in zip(its["series"], its["unscored_series"], strict=True)
        ] == steps

    def check_sentence(self, sentence):
        count, net = (
            re.search(f"{words} ([^ ]+)", sentence)
            for words in ("There w..e?", "^Net sentiment is")
        )
        assert (number(count[1]) if count else 0) == self.volume
        assert (net and number(net[1])) == (None if self.net is None else round(100 * self.net))


def check_page(ask, results, brand):
    """Its sentence, its tiles and its rows, and the list that each of its numbers opens."""

    def opened(**filters):
        return sorted(post["result"]["id"] for post in ask("feed", count=1000, **filters)["posts"])

    truth, answer = Truth(results, brand), ask("overview")
    overview, voice = answer["overview"], sum(Truth(results, name).volume for name in BRANDS)
    truth.check_sentence(answer["words"]["verdict"])
    for row in (overview["whole"], *overview["brands"]):
        its, tiles = Truth(results, row["brand"]), answer["worded"][row["brand"]]
        its.check_figures(row, overview["edges"])
        assert number(tiles["volume"]["value"]) == its.volume
        assert its.net is None or number(tiles["net_sentiment"]["value"]) == round(100 * its.net)
        if voice and row["brand"] != "all":
            assert row["share_of_voice"]["value"] == its.volume / voice
    assert standings(ask("count")) == truth.standings
    assert opened(show="included") == truth.ids(*LABELS, "unscored")
    assert opened(label="negative") == truth.ids("negative")
    assert opened(show="left-out") == truth.ids("left out")
    details = ask("details")
    assert Counter(details["intents"]) == truth.intents
    assert len(opened(intent="question")) == truth.intents["question"]
    for copied in filter(None, [details["copies"], *ask("people")["most_copied"][:1]]):
        assert len(opened(copies=copied["key"], show="counted")) == copied["copies"]
    topics = ask("topics")
    for topic in [*topics["topics"], *topics["suggested"][:2]]:
        theme = {"words": topic["query"], "label": topic["found_in"]}
        listed = (
            opened(**theme) if topic["found_in"] else opened(topic=topic["name"], show="counted")
        )
        assert len(listed) == topic["count"] == sum(topic[label] for label in LABELS)
        assert sum(topic["series"]) == topic["count"]


def check_report(report, results):
    for its in [*report["brands"], *report["rivals"], report["whole"]]:
        Truth(results, its["brand"]).check_figures(its, report["edges"])
    for its in report["brands"]:
        (truth := Truth(results, its["brand"])).check_sentence(its["summary"])
        assert Counter(its["intents"]) == truth.intents
        assert (its["engagement"]["value"] or 0) == sum(r.engagement for r, _ in truth.included)
        for facet in ("source", "language"):
            split = {part["name"]: part["volume"] for part in its[f"{facet}s"]}
            assert split == Counter(getattr(result, facet) for result, _ in truth.included)


def test_a_search_for_a_label_finds_each_brands_own_mentions(world):
    scope = {"period": "all", "search": "label:positive"}
    report, mentions = world.store.report(**scope), world.store.mentions(**scope)
    for its in report["brands"]:
        positive = Truth(world.results, its["brand"]).ids("positive")
        assert its["volume"]["value"] == its["positive"] == len(positive)
        assert sorted(mentions.filter(brand=its["brand"])["id"]) == positive
    assert mentions["created_at"].is_sorted()


@settings(max_examples=EXAMPLES, phases=[Phase.explicit, Phase.generate])
@given(
    st.sampled_from(["Acme", "all", "Zenith", "Unseen"]),
    periods(),
    st.sampled_from(ZONES),
    st.sampled_from([{}, {"search": "kettle OR hate"}, {"topic": "trains"}]),
)
@example("all", ("9000m", 9000), ZONES[2], {"search": "hate", "topic": "Trains"})
def test_every_view_of_a_brand_and_a_period_has_the_same_counts(world, brand, period, zone, part):
    (written, meant), store = period, world.store
    start, end = ends_of(meant, zone, world.results)
    results = [result for result in world.results if start <= result.time_s < end]
    scope = {"brand": brand, "period": written, "zone": zone}

    def get(path, **more):
        return fetch(f"{world.page}/api/{path}?{urlencode(scope | more)}")

    check_page(lambda path, **more: json.loads(get(path, **more)), results, brand)

    words = part.get("search", "").split(" OR ")
    results = [r for r in results if any(word in r.text for word in words)]
    results = [r for r in results if "topic" not in part or r.topics]
    flags, typed = scope | part, {"words": part.get("search", ""), "topic": part.get("topic", "")}
    reporting.report(world.folder, **flags | {"brand": [brand]}, output=world.folder / "r.json")
    check_report(report := json.loads((world.folder / "r.json").read_text()), results)
    assert report == store.report(**flags)
    assert report["summary"] in html.unescape(get("report.html", **typed))

    table = csv.DictReader(io.StringIO(get("export.csv", label="positive", **typed)[1:]))
    positive = [(id, "positive") for id in Truth(results, brand).ids("positive")]
    assert sorted((row["id"], row["label"]) for row in table) == positive
    file = world.folder / "mentions.parquet"
    reporting.export(world.folder, **flags, label="negative", by_mention=True, output=file)
    mentions, series = store.mentions(**flags), store.series(**flags, step="hour")
    for name in BRANDS if brand == "all" else [brand]:
        truth, its = Truth(results, name), polars.col("brand") == name
        assert sorted(polars.read_parquet(file).filter(its)["id"]) == truth.ids("negative")
        rows = mentions.filter(its)
        assert sorted(rows["id"]) == truth.ids(*LABELS, "unscored")
        for label in LABELS:
            assert (
                series.filter(its)[label].sum()
                == (rows["label"] == label).sum()
                == truth.standings[label]
            )
        assert series.filter(its)["volume"].sum() == truth.volume
