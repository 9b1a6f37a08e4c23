"""The shipped model gives each brand its own label, alike in every runner."""

import json

import pytest

import moodwire
from tests.scenarios.battery import post
from tests.scenarios.runners import Watch, Workers, params
from tests.support import eventually

ROWS = [
    post("1", "Left Acme for Zenith, so much better"),
    post("2", "Someone stole my Acme at the station, what a horrible day", 1),
    post("3", "@AcmeHelp you lost my bag again. I love @Zenith", 2),
]
DUE = [
    {"Acme": "negative", "Zenith": "positive"},
    {"Acme": "neutral"},
    {"Acme": "negative", "Zenith": "positive"},
]


def test_the_library():
    results = moodwire.label(ROWS, brands={"Acme": "", "Zenith": ""})
    assert [{m.brand: m.label for m in result.mentions} for result in results] == DUE
    assert results[1].label == "negative"


@pytest.mark.parametrize("runner", params("watch", "cluster"))
def test_a_runner_judges_a_brand_in_new_tweets_and_an_added_one_in_past_tweets(
    runner, request, tmp_path
):
    settings = {"model": "default", "brands": json.dumps({"Acme": ""})}
    is_cluster = runner == "cluster"
    with (
        Workers(request, tmp_path, **settings) if is_cluster else Watch(tmp_path, **settings) as it
    ):

        def labels():
            results = (it.result(row["id"]) for row in ROWS)
            return [{m["brand"]: m["label"] for m in result["mentions"]} for result in results]

        if is_cluster:
            it.cluster.run("setup", "--partitions", 1)
        it.start()
        it.feed(ROWS)
        assert labels() == [{"Acme": due["Acme"]} for due in DUE]
        it.brands("--add", "Zenith")
        eventually(
            lambda: len(it.mentioning("Zenith")) == 2 == len(labels()[2]) == len(labels()[0])
        )
        assert labels() == DUE
