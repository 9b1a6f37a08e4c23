"""`moodwire brands`, and the hints of the other commands."""

import re
import shlex
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import replace

from moodwire.cli.app import app
from moodwire.connectors.stores.sqlite.catalogue import SqliteCatalogue
from moodwire.errors import MoodwireError
from moodwire.model.serving.labeler import BatchLabeler
from moodwire.records import Change, ConflictError, Post, Snapshot, changes_for, entries_of
from moodwire.settings import Settings
from moodwire.streams.backfill.progress import unmatched
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.brands.near_misses import NearMisses
from moodwire.streams.brands.preview import preview_of
from moodwire.streams.pipeline.labelling import Labelling
from moodwire.wiring import open_stores
from tests.scripted import SCORER
from tests.support import at, moodwire, parsed, write_jsonl


@pytest.fixture(autouse=True)
def tweets(monkeypatch):
    monkeypatch.setenv("MOODWIRE_MODEL", "vader")
    texts = [f"@AcmeUK lost my {thing}" for thing in ("bag", "lid", "hat", "box", "pen", "key")]
    texts += [f"Real Acme won the {cup}" for cup in ("cup", "league", "derby")]
    texts += ["I hate my acme \x1b[2J", "Acme $A $B $C $D", "@AcmeSucks is right", "#acmeish"] * 2
    rows = [
        {"id": n + 1, "text": text, "author": f"u{n}", "created_at": at(n).isoformat()}
        for n, text in enumerate(texts)
    ]
    write_jsonl(Path("tweets.jsonl"), rows)


@pytest.fixture
def run(capsys):
    def run(*arguments):
        assert not app(list(arguments), standalone_mode=False)
        return capsys.readouterr().out

    return run


def test_each_change_that_a_preview_offers_does_what_it_says(run):
    shown = run("brands", "--preview", "Acme", "tweets.jsonl")
    assert "Acme matches 7 of 17 tweets" in shown
    assert "Left out of its mood: 2 tickers" in shown
    assert "I hate my acme" in shown
    assert "\x1b" not in shown
    changes = dict(re.findall(r"^ +\d+  (.+?)  (--.*)", shown, re.MULTILINE))
    assert (list(changes), "3  Real Acme\n" in shown) == (["@AcmeUK"], True)
    shown = run("brands", "--preview", "Acme", "tweets.jsonl", *shlex.split(changes["@AcmeUK"]))
    assert "Acme matches 13 of" in shown
    assert "  --" not in shown
    assert not Path(".moodwire").exists()


def test_a_preview_advises_only_what_the_tweets_show_to_be_safe():
    def advice(*texts):
        posts = [
            Post(f"{n}-{word}", f"{text} {word}", author=author)
            for n, text in enumerate(texts)
            for word, author in (("today", "deleteunited"), ("again", "united_fan"))
        ]
        found = preview_of("United", Brands({"United": ""}), [posts], 9, lambda: labelling)
        return {s.term: s.query or s.account for a in found.advice for s in a.suggestions}

    labelling = Labelling(BatchLabeler.load("vader", {"en": SCORER}))
    unsafe = "Time to Delete United", "At the United Store", "Hi @deleteunited", "#UnitedNations"
    assert advice(*unsafe) == {}
    others = "Go Leeds united", "See Leeds united", "It is Leeds United"
    assert advice(*others, "@United #UnitedLounge", "#UnitedLounge") == {
        "Leeds united": 'United -"Leeds united"',
        "#UnitedLounge": "United OR #UnitedLounge",
    }
    assert advice(*others[:2], "A complaint on Leeds United") == {}


def test_what_is_typed_is_saved_as_it_was_meant(run):
    typed = "--topic", "late OR lost", "--topic", "Lost bags", "--rule", "acme sued"
    muted = "@Ann @bob", "https://x.com/Cat/status/1?s=2, dan", "bsky.app/profile/eve.bsky.social"
    assert run("brands", *typed, *(f"--mute={authors}" for authors in muted)).splitlines() == [
        "topic: Lost bags",
        "topic: late OR lost=late OR lost",
        "rule: acme sued=acme sued",
        "muted: ann, bob, cat, dan, eve.bsky.social",
    ]
    assert "muted: cat, dan," in run("brands", "--unmute", "@ann @bob")
    for arguments, message in (
        (("--mute", "ann bob"), "write @ann @bob"),
        (("--topic", "Broken=not working"), "the word or the operator"),
        (("--topic", "refund, chargeback"), "join words with OR"),
    ):
        with pytest.raises(MoodwireError, match=message):
            run("brands", *arguments)
    with closing(SqliteCatalogue(Path(".moodwire"))) as catalogue:
        catalogue.change([Change("brand", "Acme", "acme and not pie")])  # as release 0.2 stored it
    assert run("brands").startswith("Acme=acme AND NOT pie\n")


def test_an_edit_of_a_changed_entry_is_refused_and_a_new_name_outlasts_the_settings():
    def saved(entry, was):
        return now.after(changes_for(now, entry, was), 0)

    settings = {"brands": {"acme": "", "Zenith": ""}, "muted": (), "own_accounts": {"acme": ["a"]}}
    now = Snapshot().after(Snapshot().due(**settings), 0)
    acme, zenith = entries_of(now)
    now = saved(replace(acme, name="Acme Ltd", query="acme -pie"), acme)
    now = saved(replace(zenith, accounts={"https://x.com/Zen": True}), zenith)
    with pytest.raises(ConflictError):
        saved(replace(zenith, query="zen"), zenith)
    with pytest.raises(MoodwireError, match="there already"):
        saved(replace(acme, name="ZENITH"), None)
    assert now.accounts() == {"Acme Ltd": {"a": True}, "Zenith": {"zen": True}}
    assert (now.due(**settings), now.name_now("ACME")) == ([], "Acme Ltd")
    assert now.due({"acme": "acm"}, ()) == [Change("brand", "Acme Ltd", "acm", True)]


def test_a_frequent_handle_that_is_missed_gets_one_hint():
    said = moodwire("label", "tweets.jsonl", "--brand", "Acme", model="vader").stderr
    (hint,) = [line for line in said.splitlines() if "Hint" in line]
    assert "Acme misses 6 tweets to @acmeuk" in hint
    assert said.endswith("17 labelled; mentions left out of mood: 2 tickers\n")
    brand = re.search("--brand '(.*)'", hint)[1]
    assert "Hint" not in moodwire("label", "tweets.jsonl", "--brand", brand, model="vader").stderr


def test_a_branchs_handle_may_have_another_word_after_a_coined_name():
    misses = NearMisses(Brands({"Voltexa": "", "United": ""}))
    branches = "VOLTEXApartFR", "VoltexaHomeUK", "voltexagroup", "Voltexa_hilft"
    assert {misses.of(handle) for handle in branches} == {("Voltexa",)}
    others = "VoltexaSucksUK", "VoltexaFans", "DeleteVoltexaUK", "UnitedSoccerNews"
    assert not any(map(misses.of, others))


def test_watch_rules_are_added_listed_and_removed(run):
    assert run("brands", "--rule", "Legal=lawsuit OR sued") == "rule: Legal=lawsuit OR sued\n"
    assert run("brands", "--rule", "legal=sued") == "rule: Legal=sued\n"
    with pytest.raises(MoodwireError, match="rule 'hurt'"):
        run("brands", "--rule", "hurt=(injured")
    with pytest.raises(MoodwireError, match="'hurt' is not a rule; these are: Legal"):
        run("brands", "--remove-rule", "hurt")
    assert run("brands", "--remove-rule", "LEGAL") == ""


def test_changes_reach_the_stored_tweets(run):
    def watched():
        said = moodwire("watch", "tweets.jsonl", "--once", port=0, model="vader").stderr
        mentions = [m for r in parsed(moodwire("export").stdout) for m in r["mentions"]]
        return "Hint" in said, "again" in said, sum(not m["excluded"] for m in mentions)

    def behind():
        with open_stores(Settings(), cluster=False) as stores:
            return unmatched(Brands.of(stores.catalogue.read()), stores.queries, stores.shared)

    assert run("brands", "--add", "Acme") == "Acme\n"
    assert watched() == (True, False, 5)
    assert "Acme matches 7 of 17" in run("brands", "--preview", "acme")
    listed = run("brands", "--own", "acme=@AcmeUK", "--count", "tickers")
    assert listed == "Acme\n  own accounts: acmeuk\ncounted: tickers\n"
    assert behind() == ({"Acme"}, False)
    assert watched() == (False, True, 13)
    assert behind() == (set(), False)
    assert watched() == (False, False, 13)
    run("brands", "--rematch", "Acme")
    assert watched() == (False, True, 13)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--own Zenith=zen", "'Zenith' is not a brand"),
        ("--own AcmeUK", "write NAME=HANDLE"),
        ("--own Acme=", "give a handle"),
        ("--rematch Zenith", "'Zenith' is not a brand"),
        ("tweets.jsonl", "only --preview"),
        ("--preview Acme=a~2", "NEAR/3"),
    ],
)
def test_a_bad_change_is_refused(run, arguments, message):
    run("brands", "--add", "Acme")
    with pytest.raises(MoodwireError, match=message):
        run("brands", *arguments.split())
    assert run("brands") == "Acme\n"
