import json

import pytest

from tests.model.sentiment_models import save_model
from tests.scenarios.battery import post, scenario
from tests.scenarios.runners import Watch, Workers, by_id, params
from tests.support import eventually


@scenario(
    [
        post("1", "Acme toaster recall and nobody picks up the phone", lang="de"),
        post("2", "Love my Acme", lang="English (US)"),
        post("3", "Me encanta mi Acme", lang="Español"),
        post("4", "Mein Toaster von Acme ist schon wieder kaputt"),
    ],
    runners=("label", "watch", "cluster"),
)
def test_each_tweet_keeps_its_tag_and_gains_its_language(kept):
    assert {id: (r["lang"], r["language"], bool(r["label"])) for id, r in kept.items()} == {
        "1": ("de", "en", True),
        "2": ("english (us)", "en", True),
        "3": ("español", "es", False),
        "4": (None, "de", False),
    }


@pytest.mark.parametrize("runner", params("watch", "cluster"))
def test_the_languages_setting_labels_tweets_and_their_mentions(runner, request, tmp_path):
    settings = {
        "languages": json.dumps({"de": save_model(tmp_path / "german")}),
        "brands": json.dumps({"Acme": "", "German": "acme lang:de"}),
    }
    is_cluster = runner == "cluster"
    with (
        Workers(request, tmp_path, **settings) if is_cluster else Watch(tmp_path, **settings) as it
    ):
        if is_cluster:
            it.cluster.run("setup", "--partitions", 1)
        it.start()
        texts = "Mein Acme ist schon wieder kaputt", "I love my Acme", "Le colis est arrivé cassé"
        it.feed([post(str(n), text) for n, text in enumerate(texts)])
        found = {
            id: (r["language"], r["model"], [(m["brand"], m["label"]) for m in r["mentions"]])
            for id, r in by_id([it.result(str(n)) for n in range(3)]).items()
        }
        assert found == {
            "0": ("de", "transformers", [("Acme", "negative"), ("German", "negative")]),
            "1": ("en", "vader", [("Acme", "positive")]),
            "2": ("fr", None, []),
        }
        (process,) = it.running
        metric = "moodwire_language_tweets_total"
        assert eventually(lambda: process.metric(metric, language="fr", model="none")) == 1
