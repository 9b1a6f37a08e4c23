"""Checks, fine-tuning and relabelling, on both stores."""

import random
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from msgspec import to_builtins

from moodwire.cli.app import app
from moodwire.connectors.kafka.topics import create_topics
from moodwire.connectors.stores.search.migrations import set_up
from moodwire.connectors.stores.search.store import SearchStore
from moodwire.connectors.stores.sqlite.store import SqliteStore
from moodwire.dashboards.page.checks import Checks
from moodwire.errors import MoodwireError
from moodwire.model import folder
from moodwire.model.serving.labeler import BatchLabeler
from moodwire.model.serving.vader import VaderScorer
from moodwire.model.training.material import Materials
from moodwire.ports import Receipt, Selection
from moodwire.records import ALL, Change, Post
from moodwire.settings import Settings
from moodwire.streams.backfill.revisions import Relabelling, in_context, revise
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.pipeline.labelling import Labelling
from moodwire.streams.pipeline.windows import ContextBuilder, batches_of
from moodwire.wiring import open_stores
from tests.support import at

BRANDS = {"Acme": "", "Zenith": ""}
VADER = Labelling(BatchLabeler.load("vader"))
THINGS = ["kettle", "toaster", "order", "parcel", "app", "shop", "fridge", "lamp"]


def posts(count=300):
    """A fifth name Zenith, and a tenth say "zorp", which is slang for dreadful."""
    rng = random.Random(0)
    for n in range(count):
        mood = "is zorp" if n % 10 == 1 else rng.choice(["is great, I love it", "is awful"])
        text = f"My {'Acme' if n % 5 else 'Zenith'} {rng.choice(THINGS)} number {n} {mood}"
        yield Post(str(n), text, f"user{n % 150}", at(60 * n))


def truth(text):
    return "positive" if "love" in text else "negative"


@pytest.fixture(params=["folder", pytest.param("cluster", marks=pytest.mark.servers)])
def stores(request, monkeypatch):
    """They hold `posts`, as VADER labelled them. `run` gives them to a command."""
    (items,) = batches_of(
        [*posts(), Post("it", "Che orrore, Acme", lang="it", created_at=at(0))],
        999,
        ContextBuilder(999),
    )
    labelled = VADER(items, Brands(BRANDS))
    if in_cluster := request.param == "cluster":
        for name, value in request.getfixturevalue("cluster").settings.items():
            monkeypatch.setenv(f"MOODWIRE_{name.upper()}", str(value))
        set_up(Settings())
        create_topics(Settings())
    else:
        with closing(SqliteStore(Path(".moodwire"))) as store:
            store.write(*labelled)
    with open_stores(Settings(), in_cluster) as stores:
        if in_cluster:
            SearchStore(stores.documents).write(*labelled, Receipt())
        stores.catalogue.change([Change("brand", name, "") for name in BRANDS])
        stores.items = items
        stores.checks = Checks(stores.queries, stores.catalogue.read)
        stores.run = lambda *words: app(
            [*words, *["--cluster"] * in_cluster], standalone_mode=False
        )
        yield stores


def answer(stores, count):
    asked = []
    while len(asked) < count:
        for question in stores.checks.standing().queue:
            stores.queries.answer(question.id, truth(question.text), question.brand)
            asked.append(question)
    return asked


def stored(stores):
    return {result.id: result for result in stores.queries.feed(Selection(), 999)}


def test_checks_are_random_stable_and_blind_and_measure_the_model_not_the_corrections(stores):
    first = stores.checks.standing()
    assert (len(first.queue), first.accuracy, first.needed) == (10, None, 30)
    assert not {"label", "scores"} & to_builtins(first.queue[0]).keys()
    for question in first.queue[:3]:
        stores.queries.correct(question.id, "neutral", question.brand)
    assert stores.checks.standing().queue == first.queue
    stores.queries.answer(first.queue[9].id, None, first.queue[9].brand)

    asked, results = answer(stores, 40), stored(stores)
    assert len({question.id for question in asked} - {"it", first.queue[9].id}) == 40
    assert 2 <= Counter(question.brand for question in asked)["Zenith"] <= 16
    right = sum(results[q.id].scores.label == truth(q.text) for q in asked)
    now = stores.checks.standing()
    assert (now.answered, now.unclear, now.right) == (40, 1, right)
    assert now.accuracy.low < now.accuracy.value == right * 2.5 < now.accuracy.high


def test_a_model_learns_corrections_but_no_check_and_relabel_keeps_both(stores, capsys):
    slang = [post for post in posts() if "zorp" in post.text]
    for post in slang[:21]:
        stores.queries.correct(post.id, "negative", "Acme")
    stores.queries.correct(slang[20].id, None, "Acme")
    for post in slang[19:]:
        stores.queries.answer(post.id, "negative", "Acme")
    stores.queries.correct("it", "negative", "Acme")
    materials = Materials("default", None)
    materials.add_store(stores.queries, in_context)
    withheld = (material := materials.english).deduplicate()
    assert {t.item.tweet.id: t.labels for t in material.rated} == {
        post.id: {"Acme": "negative"} for post in slang[:19]
    }
    assert (len(material.measured), withheld, len(material.others)) == (11, 1, 270)
    assert materials.foreign == 1

    stores.run("train", "--from", "default", "--output", "tuned", "--epochs", "1")
    said = capsys.readouterr()
    assert "no before and after" in said.out
    assert "--model" not in said.err

    before = stored(stores)
    stores.run("relabel", "--model", "tuned")
    after, version = stored(stores), folder.load("tuned").version
    assert after.pop("it") == before.pop("it")
    assert {result.model_version for result in after.values()} == {version}
    for id, result in after.items():
        assert (result.corrections, result.checks) == (before[id].corrections, before[id].checks)
    assert sum(r.mentions[0].label == truth(r.text) for r in after.values()) >= 295
    fresh = Labelling(BatchLabeler.load("tuned"))(stores.items, Brands(BRANDS))[1]
    for result in fresh[:-1]:  # in the context that it first had
        scores = to_builtins(after[result.id].mentions[0].scores)
        assert scores == pytest.approx(to_builtins(result.mentions[0].scores), abs=0.02)
    labels = Counter(r.mentions[0].label for r in after.values() if r.brands == ["Acme"])
    labels["negative"] += 1  # the Italian one
    charted = stores.queries.count(Selection(brand="Acme"))
    assert (charted.negative, charted.positive) == (labels["negative"], labels["positive"])


class Other(VaderScorer):
    """Another model, which happens to score as VADER does."""

    name, version = "other", "2"


class Broken(Other):
    def score(self, batch):
        raise RuntimeError("the model is broken")


def test_a_mix_of_models_shows_until_a_relabelling_that_was_cut_short_is_run_again(stores):
    def relabel(batches, *scorers):
        labelling = Labelling(BatchLabeler({"en": scorers}))
        job = Relabelling(stores.queries, stores.catalogue, labelling)
        for batch in batches:
            revise(batch, [job], stores.queries)
        return job.counts

    whole, (batch,) = Selection(brand=ALL), stores.queries.scan()
    assert stores.checks.models(whole) == []
    relabel([batch[201:]], Other())
    old, new = stores.checks.models(whole)
    assert (old.model, new.model, round(new.share, 1)) == ("vader", "other", 0.3)
    assert old.last < new.first == at(60 * 200).timestamp()

    assert relabel(stores.queries.scan(), Other()) == {"relabelled": 200, "up to date": 101}
    assert stores.checks.models(whole) == []
    with pytest.raises(MoodwireError, match="the model failed"):  # and VADER stood in for it
        relabel(stores.queries.scan(), Broken(), VaderScorer())
    assert {result.model for result in stored(stores).values()} == {"other", None}
