"""toys.py adds a source, a scorer and a facet from outside, and both runners take them up."""

import csv
import io
import json
import sys
from pathlib import Path

import pytest

from moodwire.connectors.stores.search.migrations import open_indices
from moodwire.connectors.stores.search.queries import SearchQueries
from moodwire.connectors.stores.sqlite.queries import SqliteQueries
from moodwire.ports import Selection
from moodwire.records import Counts
from moodwire.settings import Settings
from tests.scenarios.runners import Watch, Workers, by_id, params
from tests.support import environment, eventually, fetch, parsed, run

TOYS = Path(__file__).with_name("toys.py")
SETTINGS = {
    "brands": json.dumps({"Acme": "", "Zenith": ""}),
    "languages": json.dumps({"en": "tests.toys:SCORER"}),
}


def with_toys(runner, *arguments):
    done = run([sys.executable, "-P", str(TOYS), *arguments], environment(**runner.settings))
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module", params=params("watch", "cluster"))
def stored(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "watch":
        runner = Watch(folder, **SETTINGS)
        with_toys(runner, "watch", "toy", "--once")
        runner.queries, runner.flags = SqliteQueries(folder / "data"), []
        yield runner
        return
    with Workers(request, folder, data_dir=folder, **SETTINGS) as runner:
        runner.cluster.run("setup", "--partitions", 1)
        with_toys(runner, "produce", "toy")
        runner.start()
        runner.catch_up()
        runner.queries = SearchQueries(open_indices(Settings(**runner.cluster.settings)))
        runner.flags = ["--cluster"]
        yield runner


def voices(record):
    return [record["voice"], *(mention["voice"] for mention in record["mentions"])]


def test_results_show_the_source_the_scorer_and_the_facet(stored):
    results = by_id(parsed(with_toys(stored, "export", *stored.flags)))
    assert {id: (r["source"], r["model"], r["label"], voices(r)) for id, r in results.items()} == {
        "toy:0": ("toy", "shouting", "negative", ["loud", "loud"]),
        "toy:1": ("toy", "shouting", "neutral", ["calm", "calm"]),
        "toy:2": ("toy", "shouting", "neutral", ["calm", "calm", "loud"]),
        "toy:3": ("toy", "shouting", "negative", ["loud"]),
    }
    assert sorted((r["id"], r["brand"], r["voice"]) for r in stored.mention_rows()) == [
        ("toy:0", "Acme", "loud"),
        ("toy:1", "Acme", "calm"),
        ("toy:2", "Acme", "calm"),
        ("toy:2", "Zenith", "loud"),
    ]
    table = with_toys(stored, "export", "--format", "csv", *stored.flags)
    row = by_id(list(csv.DictReader(io.StringIO(table))))["toy:2"]
    assert (row["url"], row["voice"], row["voice_Zenith"]) == (
        "https://toy.example/2",
        "calm",
        "loud",
    )


def test_the_facet_is_filtered_and_counted(stored):
    def loud(brand):
        chosen = Selection(brand=brand, facets={"voice": ["loud"], "source": ["toy"]})
        return [result.id for result in stored.queries.feed(chosen, 9)]

    assert list(map(loud, ["all", "Acme", "Zenith"])) == [["toy:3", "toy:0"], ["toy:0"], ["toy:2"]]
    assert stored.queries.count_by(Selection(brand="Acme"), "voice") == {
        "calm": Counts(neutral=2),
        "loud": Counts(negative=1),
    }


@pytest.mark.parametrize("stored", params("cluster"), indirect=True)
def test_the_facet_reaches_labeled_and_grows_no_mapping(stored):
    cluster = stored.cluster
    assert voices(cluster.latest("labeled")["toy:2"]) == ["calm", "calm", "loud"]
    assert "voice" not in fetch(f"{cluster.search_url}/{cluster.prefix}-*/_mapping")


def test_a_brand_that_is_added_later_gets_its_own_facet_from_the_scorer(stored):
    stored.brands("--add", "For=zenith")
    if not stored.running:
        with_toys(stored, "watch", "toy", "--once")
    found = eventually(lambda: stored.queries.count_by(Selection(brand="For"), "voice"), 20)
    assert found == {"loud": Counts(neutral=1)}
