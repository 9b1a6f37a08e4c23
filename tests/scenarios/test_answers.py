"""A mention's meaning, its intent and the mood toward an unnamed brand, from `tests.scripted`.

The tests of a runner share it, and each leaves its first tweets as it found them.
"""

import csv
import io
import json
import urllib.error
from itertools import pairwise
from pathlib import Path

import msgspec
import polars
import pytest

import moodwire as library
from moodwire.ports import Selection
from moodwire.records import Check
from moodwire.settings import Settings
from moodwire.streams.backfill.progress import unmatched
from moodwire.streams.brands.mentions import Brands
from moodwire.wiring import open_stores
from tests.scenarios.battery import post
from tests.scenarios.runners import Watch, Workers, by_id, params
from tests.scripted import LANGUAGES, SCORER
from tests.support import eventually, moodwire, parsed, write_jsonl

BRANDS = {"Target": "", "Acme": ""}
OTHER = "other meaning"
# Each tweet's id, its text, its other fields, and why its mention of Target is left out.
TWEETS = [
    ("shop", "My negative complaint is with Target", {}, None),
    ("same", "It is the same for me", {"reply_to_id": "shop"}, None),
    ("goal", "I hit my target today, a positive news day", {}, OTHER),
    ("well", "Well done to you", {"reply_to_id": "goal"}, OTHER),
    ("deep", "And so say all of us", {"reply_to_id": "well"}, OTHER),
    ("named", "You can shop at Target now", {"reply_to_id": "goal"}, None),
    ("own", "Come to your local target", {"author": "Target"}, "own account"),
    ("help", "@Target where is my order", {}, None),
    ("party", "I am done with target for good", {"reply_to_id": "help"}, None),
    ("both", "A question on my target and Acme praise for it", {}, OTHER),
]
ROWS = [post(id, text, n, lang="en", **more) for n, (id, text, more, _) in enumerate(TWEETS)]
EXCLUDED = {id: excluded for id, *_, excluded in TWEETS}
SETTINGS = {"brands": json.dumps(BRANDS), "languages": LANGUAGES}


def of_target(results):
    return {r["id"]: m for r in results for m in r["mentions"] if m["brand"] == "Target"}


def exclusions(results):
    return {id: mention["excluded"] for id, mention in of_target(results).items()}


def check(results):
    assert exclusions(results) == EXCLUDED
    tweets, mentions = by_id(results), of_target(results)
    assert [m["intent"] for m in (tweets["both"], *tweets["both"]["mentions"])] == [
        *("question", "praise", "question")
    ]
    assert (tweets["same"]["scores"]["negative"], mentions["same"]["scores"]["negative"]) == (
        *(0.1, 0.28),
    )
    assert (mentions["shop"]["intent"], mentions["same"]["intent"]) == ("complaint", "other")
    assert not any({"facets", "unnamed"} & result.keys() for result in results)


def test_the_library_gives_them_whatever_the_batches():
    options = {"brands": BRANDS, "model": "vader", "languages": {"en": SCORER}}
    check(msgspec.to_builtins(library.label(ROWS, **options)))
    one_by_one = library.Labeler(**options).label(iter(ROWS), read_ahead=0)
    check(msgspec.to_builtins(list(one_by_one)))
    row = library.label_frame(polars.DataFrame(ROWS[-1:]), **options).row(0, named=True)
    names = "intent", "intent_Acme", "excluded_Acme", "excluded_Target"
    assert [row[name] for name in names] == ["question", "praise", None, OTHER]
    (plain,) = msgspec.to_builtins(library.label(["Target"], brands=BRANDS, model="vader"))
    assert plain["intent"] is plain["mentions"][0]["intent"] is None


def test_label_and_the_preview_of_a_file_show_them():
    def run(*arguments, **more):
        return moodwire(*arguments, write_jsonl(Path("a.jsonl"), ROWS), model="vader", **more)

    done = run("label", **SETTINGS)
    check(parsed(done.stdout))
    assert "left out of mood: 4 other meaning, 1 own account" in done.stderr
    table = run("label", "--format", "csv", **SETTINGS).stdout
    row = by_id(list(csv.DictReader(io.StringIO(table))))["both"]
    names = "intent", "intent_Acme", "excluded_Acme", "excluded_Target"
    assert [row[name] for name in names] == ["question", "praise", "", OTHER]
    counting = run("label", counted=json.dumps([OTHER]), **SETTINGS).stdout
    assert OTHER not in exclusions(parsed(counting)).values()
    said = run("brands", "--preview", "Target", languages=LANGUAGES).stdout
    assert "In 40% of its matches, the name has another meaning." in said


def test_a_watch_rule_does_not_take_another_meaning_for_the_brand():
    rules = {"name": "target", "rest": "target OR today", "not": "today -target"}
    options = {"brands": BRANDS, "model": "vader", "languages": {"en": SCORER}}
    results = {result.id: result for result in library.label(ROWS, **options)}

    def matching(id, counted=()):
        return set(Brands(BRANDS, rules=rules, counted=counted).rules_matching(results[id]))

    assert matching("goal") == {"rest"}
    assert matching("goal", [OTHER]) == matching("own") == matching("shop") == {"name", "rest"}


def started(request, folder, **settings):
    if request.param == "watch":
        runner = Watch(folder, **settings)
    else:
        runner = Workers(request, folder, **settings)
        runner.cluster.run("setup", "--partitions", 2)
    runner.flags = ["--cluster"] * (request.param == "cluster")
    with runner:
        runner.start()
        runner.feed(ROWS)
        yield runner


@pytest.fixture(scope="module", params=params("watch", "cluster"))
def runner(request, tmp_path_factory):
    yield from started(request, tmp_path_factory.mktemp(request.param), **SETTINGS)


@pytest.fixture(params=params("watch", "cluster"))
def earlier(request, tmp_path):
    """A runner whose scorer gives only moods."""
    languages = LANGUAGES.replace("SCORER", "MOOD_ONLY")
    yield from started(request, tmp_path, **SETTINGS | {"languages": languages})


def stores_of(runner):
    names = {"data_dir", "prefix", "kafka_brokers", "elasticsearch_url"} & runner.settings.keys()
    return open_stores(Settings(**{n: runner.settings[n] for n in names}), bool(runner.flags))


def test_a_runner_stores_and_counts_them(runner):
    check(runner.results())
    rows = {(row["id"], row["brand"]): row for row in runner.mention_rows()}
    assert (rows["both", "Acme"]["intent"], rows["both", "Target"]["excluded"]) == ("praise", OTHER)
    with stores_of(runner) as stores:
        target = Selection(brand="Target")
        assert stores.queries.count(target).left_out == {"own account": 1, OTHER: 4}
        by_intent = stores.queries.count_by(target, "intent")
    assert {intent: its.counted for intent, its in by_intent.items() if its.counted} == {
        "complaint": 1,
        "other": 4,
    }
    report = moodwire("report", "--period", "all", *runner.flags, **runner.settings).stdout
    assert "4 other meaning" in report


@pytest.mark.parametrize("runner", params("watch"), indirect=True)
def test_the_metrics_count_them(runner):
    (watching,) = runner.running
    assert watching.metric("moodwire_mentions_left_out_total", brand="Target", reason=OTHER) == 4
    for brand, intent, count in ("Acme", "praise", 1), ("Target", "other", 4), ("all", "news", 1):
        assert watching.metric("moodwire_intents_total", brand=brand, intent=intent) == count


def test_counting_other_meanings_reaches_stored_mentions_both_ways(runner):
    runner.brands("--count", OTHER)
    eventually(lambda: OTHER not in exclusions(runner.results()).values())
    runner.brands("--leave-out", OTHER)
    eventually(lambda: exclusions(runner.results()) == EXCLUDED)


def test_a_brand_that_is_added_later_gets_them_as_its_preview_said(runner):
    runner.brands("--remove", "Target")
    eventually(lambda: not exclusions(runner.results()))
    said = moodwire("brands", "--preview", "Target", *runner.flags, **runner.settings).stdout
    assert "In 40% of its matches" in said
    runner.brands("--add", "Target")
    eventually(lambda: len(exclusions(runner.results())) == len(ROWS))
    check(runner.results())


def test_a_renamed_brand_keeps_its_mentions_accounts_and_peoples_work(runner):
    def renamed(old, new):
        runner.brands("--rename", f"{old}={new}")
        brands = Brands.of(stores.catalogue.read())
        eventually(lambda: unmatched(brands, stores.queries, stores.shared) == (set(), False))
        eventually(lambda: stores.queries.brands() == ["Acme", new])
        (result,) = stores.queries.named(["shop"])
        return stores.queries.count(Selection(brand=new)), result.facet("note", new), result.checks

    with stores_of(runner) as stores:
        stores.queries.correct("shop", "positive", "Target")
        stores.queries.close("shop", "Target", "Rang her")
        stores.queries.answer("shop", "negative", "Target")
        counts = stores.queries.count(Selection(brand="Target"))
        for old, new in pairwise(["Target", "TARGET", "Bullseye", "Target"]):
            assert renamed(old, new) == (counts, "Rang her", [Check(new, "negative")])
        stores.queries.correct("shop", None, "Target")
        stores.queries.reopen("shop", "Target")
    eventually(lambda: exclusions(runner.results()) == EXCLUDED)


@pytest.mark.parametrize("runner", params("watch"), indirect=True)
def test_the_pages_api_previews_them_and_refuses_what_is_no_answer(runner):
    found = runner.api("preview", {"kind": "brand", "name": "Goal", "query": "goal OR target"})
    assert found["matched"] == len(ROWS)
    for path, body, status in (
        ("intent", {"id": "shop", "intent": "anger"}, 400),
        ("meaning", {"id": "shop", "brand": "all", "meaning": "other"}, 400),
        ("meaning", {"id": "shop", "brand": "Acme", "meaning": "other"}, 404),
    ):
        with pytest.raises(urllib.error.HTTPError, match=str(status)):
            runner.api(path, body)
    check(runner.results())


def test_stored_mentions_change_only_on_relabel_and_keep_what_a_person_said(earlier):
    def said():
        mentions = of_target(earlier.results())
        return [*(mentions[id]["excluded"] for id in ("help", "goal")), mentions["shop"]["intent"]]

    with stores_of(earlier) as stores:
        stores.queries.correct_meaning("help", "other", "Target")
        stores.queries.correct_meaning("goal", "brand", "Target")
        stores.queries.correct_intent("shop", "leaving", "Target")
        stores.queries.close("shop", "Target", "Rang her")
        earlier.restart(**SETTINGS)
        earlier.brands("--rematch", "Target")
        earlier.feed([*ROWS, post("last", "Nothing to see", 99)])
        assert list(exclusions(earlier.results()).values()).count(OTHER) == 1
        moodwire("relabel", *earlier.flags, **earlier.settings | SETTINGS)
        assert said() == [OTHER, None, "leaving"]
        closed = eventually(lambda: stores.queries.inbox(Selection(), ["Target"], 9, True).items)
        assert [item.result.facet("note", "Target") for item in closed] == ["Rang her"]
        stores.queries.reopen("shop", "Target")
        stores.queries.correct_meaning("help", None, "Target")
        stores.queries.correct_meaning("goal", None, "Target")
        stores.queries.correct_intent("shop", None, "Target")
    check(earlier.results())
