"""A result's mentions, the tables that show them, and their corrections."""

import csv
import json
import time
import urllib.error

import pytest

from tests.scenarios.battery import BRANDS, COMMANDS, post, scenario
from tests.scenarios.runners import Watch, by_id, params
from tests.support import moodwire, write_jsonl

BOTH = post("1", "I love Acme and $ZNT", 1)
POSTS = [BOTH, post("2", "I hate Acme", 2), post("3", "Rain", 3)]


def mentions(result, *keys):
    return {mention["brand"]: tuple(mention[key] for key in keys) for mention in result["mentions"]}


@scenario(POSTS)
def test_a_result_has_a_mention_for_each_brand_with_the_tweets_label(kept):
    same = {"label": "positive", "scores": kept["1"]["scores"], "via": "text"}
    same |= {"excluded": None, "corrected": False, "intent": None}
    assert kept["1"]["mentions"] == [{"brand": "Acme"} | same, {"brand": "Zenith"} | same]
    assert kept["3"]["mentions"] == []


@scenario([BOTH, post("2", "I hate Zenith", 2, reply_to_id="1")])
def test_a_mention_says_whether_the_text_or_the_conversation_names_its_brand(kept):
    assert mentions(kept["2"], "via", "label") == {
        "Acme": ("conversation", "negative"),
        "Zenith": ("text", "negative"),
    }


@scenario([post("1", "Acme is glad to help", author="AcmeSupport")], runners=COMMANDS)
def test_a_muted_authors_mentions_are_excluded(kept):
    assert kept["1"]["muted"]
    assert mentions(kept["1"], "excluded") == {"Acme": ("muted",)}


OFFERS = [
    post(str(n), f"Enter to win an Acme kettle t.co/{n}", n, author=f"u{n}") for n in range(4)
]


@scenario(OFFERS[:2], OFFERS[2:])
def test_an_offer_is_an_advertisement_from_its_third_copy(kept):
    excluded = [kept[offer["id"]]["mentions"][0]["excluded"] for offer in OFFERS]
    assert excluded == [None, None, "advertisement", "advertisement"]


@scenario([post("1", "Rain")])
def test_every_result_has_every_key(kept):
    released = """id text author created_at reply_to_id conversation_id lang author_id repost
        repost_of edits edit_id hashtags label scores model model_version reason brands muted
        corrected context"""
    added = "mentions url source followers likes reposts replies edited_at language topics"
    assert {*released.split(), *added.split()} - kept["1"].keys() == set()


@scenario(POSTS, [{"id": "2", "action": "delete"}, post("1", "I hate Acme", 1, edits=1)])
def test_mentions_follow_edits_and_deletions(kept):
    assert {id: mentions(result, "label") for id, result in kept.items()} == {
        "1": {"Acme": ("negative",)},
        "3": {},
    }


@pytest.mark.parametrize("runner", params(*COMMANDS))
def test_there_is_one_flat_row_for_each_mention_and_no_other(after):
    nested = [(r["id"], m["brand"], m["label"]) for r in after.results for m in r["mentions"]]
    flat = [(row["id"], row["brand"], row["label"]) for row in after.mention_rows()]
    assert nested
    assert sorted(flat) == sorted(nested)


def table(path, *columns):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [tuple(row[column] for column in columns) for row in csv.DictReader(file)]


@pytest.mark.parametrize("command", ["label", "export"])
def test_a_table_has_a_column_for_each_brand_or_a_row_for_each_mention(command, tmp_path):
    watch = Watch(tmp_path, brands=json.dumps(BRANDS))
    source, output = write_jsonl(tmp_path / "posts.jsonl", POSTS), tmp_path / "out.csv"
    if command == "export":
        watch.take(source)
    arguments = [command, *[source] * (command == "label"), "--output", output]
    moodwire(*arguments, **watch.settings)
    assert table(output, "id", "label", "label_Acme", "label_Zenith") == [
        ("1", "positive", "positive", "positive"),
        ("2", "negative", "negative", ""),
        ("3", "neutral", "", ""),
    ]
    moodwire(*arguments, "--mentions", **watch.settings)
    assert table(output, "id", "brand", "label") == [
        ("1", "Acme", "positive"),
        ("1", "Zenith", "positive"),
        ("2", "Acme", "negative"),
    ]


@pytest.fixture
def watch(tmp_path):
    with Watch(tmp_path, brands=json.dumps(BRANDS)) as watch:
        watch.start()
        yield watch


def test_a_correction_for_one_brand_moves_only_that_mention_and_lasts(watch, tmp_path):
    watch.feed(POSTS)
    result = watch.api("correction", {"id": "1", "label": "negative", "brand": "Acme"})
    corrected = {"Acme": ("negative", True), "Zenith": ("positive", False)}
    assert (result["label"], mentions(result, "label", "corrected")) == ("positive", corrected)
    assert watch.totals() == {"Acme": [2, 0, 0], "Zenith": [0, 0, 1], "all": [1, 1, 1]}
    assert {r["id"] for r in watch.listed(brand="Acme", label="negative")} == {"1", "2"}
    with pytest.raises(urllib.error.HTTPError, match=r"40[04]"):
        watch.api("correction", {"id": "2", "label": "positive", "brand": "Zenith"})
    watch.stop()

    watch.brands("--add", "Acme=acme OR rain")
    watch.take(write_jsonl(tmp_path / "posts.jsonl", POSTS))
    stored = by_id(watch.results())
    assert stored["3"]["brands"] == ["Acme"]  # `watch --once` finishes matching the past
    assert mentions(stored["1"], "label", "corrected") == corrected


def test_a_correction_without_a_brand_moves_the_tweet_and_all_its_mentions(watch):
    watch.feed(POSTS)
    result = watch.api("correction", {"id": "1", "label": "neutral"})
    assert (result["label"], result["corrected"]) == ("neutral", True)
    assert watch.totals() == {"Acme": [1, 1, 0], "Zenith": [0, 1, 0], "all": [1, 2, 0]}
    assert mentions(result, "label") == {"Acme": ("neutral",), "Zenith": ("neutral",)}


def test_the_page_undoes_a_correction_and_takes_a_check_while_relabel_runs_beside_it(watch):
    watch.feed(POSTS)
    before = watch.result("1")
    watch.api("correction", {"id": "1", "label": "negative", "brand": "Acme"})
    assert watch.api("correction", {"id": "1", "label": None, "brand": "Acme"}) == before
    queue = {(asked["id"], asked["brand"]) for asked in watch.api("checks")["queue"]}
    assert queue == {("1", "Acme"), ("1", "Zenith"), ("2", "Acme")}
    now = watch.api("check", {"id": "2", "brand": "Acme", "label": "neutral"})
    assert (len(now["queue"]), now["right"], now["model_said"]) == (2, 0, "negative")

    assert "3 relabelled" in moodwire("relabel", **watch.settings | {"model": "default"}).stderr
    watch.feed([post("4", "I hate Acme too", 4)])
    assert [share["model"] for share in watch.api("models")] == ["mhlstm", "vader"]
    assert watch.api("checks")["answered"] == 1


def test_retention_keeps_corrected_tweets_until_they_are_deleted(watch, tmp_path):
    old = [post(id, "I love Acme", -90 * 86_400) for id in ("plain", "tweet", "mention")]
    watch.feed([*old, post("new", "I love Acme", created_at=time.time())])
    watch.api("correction", {"id": "tweet", "label": "negative"})
    watch.api("correction", {"id": "mention", "label": "negative", "brand": "Acme"})
    watch.stop()
    watch.settings["retention_days"] = 30

    watch.take(write_jsonl(tmp_path / "newer.jsonl", [post("newer", "Rain")]))
    stored = by_id(watch.results())
    assert stored.keys() == {"tweet", "mention", "new", "newer"}
    assert stored["tweet"]["label"] == stored["mention"]["mentions"][0]["label"] == "negative"
    watch.take(write_jsonl(tmp_path / "deletion.jsonl", [{"id": "tweet", "action": "delete"}]))
    assert by_id(watch.results()).keys() == {"mention", "new", "newer"}
