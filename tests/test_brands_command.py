"""`moodwire brands`, and the hints of the other commands."""

import re
import shlex
from pathlib import Path

import pytest

from moodwire.cli.app import app
from moodwire.errors import MoodwireError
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
    for term, matched in (("@AcmeUK", 13), ("#acmeish", 9), ("Real Acme", 4)):
        shown = run("brands", "--preview", "Acme", "tweets.jsonl", *shlex.split(changes[term]))
        assert f"Acme matches {matched} of" in shown
        assert f"  {term}  --" not in shown
    assert not Path(".moodwire").exists()


def test_a_frequent_handle_that_is_missed_gets_one_hint():
    said = moodwire("label", "tweets.jsonl", "--brand", "Acme", model="vader").stderr
    (hint,) = [line for line in said.splitlines() if "Hint" in line]
    assert "Acme misses 6 tweets to @acmeuk" in hint
    assert said.endswith("17 labelled; mentions left out of mood: 2 tickers\n")
    brand = re.search("--brand '(.*)'", hint)[1]
    assert "Hint" not in moodwire("label", "tweets.jsonl", "--brand", brand, model="vader").stderr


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

    assert run("brands", "--add", "Acme") == "Acme\n"
    assert watched() == (True, False, 5)
    assert "Acme matches 7 of 17" in run("brands", "--preview", "acme")
    listed = run("brands", "--own", "acme=@AcmeUK", "--count", "tickers")
    assert listed == "Acme\n  own accounts: acmeuk\ncounted: tickers\n"
    assert watched() == (False, True, 13)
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
