"""From tweets to stored shifts and the webhook, in the embedded runner."""

import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from moodwire.connectors.stores.sqlite.queries import SqliteQueries
from moodwire.ports import Selection
from moodwire.streams.alerting.state import decode_state
from tests import support
from tests.notices.standins import MailServer
from tests.outside import Endless, Receiver
from tests.scripted import LANGUAGES
from tests.support import at, eventually, incident, jsonl, moodwire, parsed, write_jsonl

# moodwire, with a wall clock that is a year ahead while a file named `ahead` exists.
WITH_A_JUMP = """
import os, time
real = time.time
time.time = lambda: real() + 365 * 86_400 * os.path.exists("ahead")
from moodwire.cli.main import main
main()
"""


def stored_shifts():
    return SqliteQueries(Path(".moodwire")).shifts(Selection())


def watch(records, *arguments, **settings):
    command = ("watch", "-", "--port", 0, *arguments)
    return moodwire(*command, stdin=jsonl(records), model="vader", **settings)


def calm_after(end_s):
    """Half an hour without complaints, which follows `end_s`."""
    calm = incident(end_s + 600 + 14_400, seed=1)[:180]
    return [r | {"text": r["text"].replace("I hate this awful", "See the")} for r in calm]


def test_shifts_explains_what_it_finds_at_each_sensitivity(tmp_path):
    end_s = at(0).timestamp()
    copies = [
        {
            "id": f"rt{n}",
            "text": "RT @a: Acme is a horrible scam",
            "author": f"fan{n}",
            "date": end_s - 590,
        }
        for n in range(40)
    ]
    calm_rival = [r for r in incident(end_s + 600, "Zenith") if r["created_at"] < end_s]
    file = write_jsonl(tmp_path / "t.jsonl", incident(end_s) + copies + calm_rival)
    done = moodwire("shifts", file, "--brand", "Acme", "--brand", "Zenith", "--sensitivity", "all")
    found = {
        shift["sensitivity"]: shift for shift in parsed(done.stdout) if shift["kind"] != "volume"
    }
    assert {(s["brand"], s["kind"], s["live"]) for s in found.values()} == {
        ("Acme", "negative", False)
    }
    assert (
        found["high"]["detected_at"]
        <= found["normal"]["detected_at"]
        <= found["low"]["detected_at"]
    )
    shift = found["normal"]
    assert shift["baseline"] == pytest.approx(0.2, abs=0.03)
    assert shift["current"] > 0.6
    assert shift["authors"] == shift["reach"] >= 60
    assert {word["term"] for word in shift["drivers"]["words"]} == {"leaking", "lid"}
    assert [tag["term"] for tag in shift["drivers"]["hashtags"]] == ["kettleleak"]
    assert sorted(example["copies"] for example in shift["examples"]) == [1, 1, 1, 1, 40]


def test_one_incident_is_told_once_across_a_kill_and_a_restart(tmp_path, background):
    end_s = time.time() - 1900
    records = incident(end_s)
    with Receiver(503) as hook:
        settings = {"model": "vader", "webhook_url": f"{hook.url}/s3cret"}
        command = (
            "watch",
            write_jsonl(tmp_path / "t.jsonl", records),
            "--port",
            0,
            "--brand",
            "Acme",
        )
        first = background(*command, **settings)
        eventually(lambda: hook.bodies)
        assert first.metric("moodwire_shift_open", brand="Acme", kind="negative") == 1
        assert first.metric("moodwire_brand_tweets_total", brand="Acme") == len(records)
        with closing(sqlite3.connect(".moodwire/moodwire.db")) as db:
            saved = "SELECT value FROM state WHERE key = 'detector Acme'"
            eventually(lambda: not decode_state(db.execute(saved).fetchone()[0]).unsent)
        first.kill()
        assert "answered 503" in first.said
        assert "s3cret" not in first.said
        write_jsonl(tmp_path / "t.jsonl", records + calm_after(end_s))
        moodwire(*command, "--once", **settings)
    assert [body["event"] for body in hook.bodies] == ["detected", "ended"]
    assert hook.bodies[0]["text"].startswith("Acme: the negative share rose from ")
    assert len(hook.bodies[0]["shift"]["examples"]) == 5
    (shift,) = stored_shifts()
    assert ({body["shift"]["id"] for body in hook.bodies}, shift.ending) == (
        {shift.id},
        "recovered",
    )


def test_a_clock_that_jumps_ahead_for_a_moment_loses_no_post_and_no_alert(background, monkeypatch):
    def store(records):
        watch.process.stdin.write(jsonl(records).encode())
        watch.process.stdin.flush()
        stored.extend(records)
        eventually(lambda: watch.metric("moodwire_tweets_total") == len(stored))

    monkeypatch.setattr(support, "COMMAND", [sys.executable, "-c", WITH_A_JUMP])
    records, stored = incident(time.time() - 60), []
    with Receiver() as hook:
        settings = {"model": "vader", "port": 0, "routes": jsonl([{"ops": {"url": hook.url}}])}
        watch = background("watch", "-", "--brand", "Acme", retention_days=2, **settings)
        store(records[:1400])
        Path("ahead").touch()
        store(records[1400:1420])
        store(records[1420:1440])
        Path("ahead").unlink()
        store(records[1440:])
        eventually(lambda: hook.bodies)
        assert watch.stop() == 0
    assert [body["event"] for body in hook.bodies] == ["detected"]
    assert SqliteQueries(Path(".moodwire")).count(Selection()).total == len(records)


def test_a_hung_route_and_a_dead_address_hold_up_neither_notices_nor_the_exit(tmp_path, background):
    end_s = time.time() - 1900
    file = write_jsonl(tmp_path / "t.jsonl", incident(end_s) + incident(end_s, "Zenith"))
    with Endless(b"HTTP/1.1 200 OK\r\nx-") as hung, MailServer() as mail:
        mail.refusals["gone@example.com"] = "550 no such user"
        urls = hung.url, hung.url.replace("http", "json"), f"{mail.url},gone@example.com"
        routes = jsonl([{f"r{n}": {"url": url} for n, url in enumerate(urls)}])
        brands = "--brand", "Acme", "--brand", "Zenith"
        watch = background("watch", file, *brands, model="vader", port=0, routes=routes)
        eventually(lambda: watch.metric("moodwire_webhook_dropped_total") == 2)
        assert watch.stop() == 0
    assert mail.recipients == ["pr@example.com"] * 2
    assert watch.said.count("refused gone@example.com (550)") == 2


def test_shifts_names_the_brands_without_a_baseline():
    records = incident(at(0).timestamp()) + incident(at(0).timestamp(), "Zenith")[-300:]
    brands = ("--brand", "Acme", "--brand", "Zenith")
    done = moodwire("shifts", "-", *brands, stdin=jsonl(records), model="vader")
    assert "for a baseline: Zenith\n" in done.stderr


def test_posts_from_2018_and_2099_page_nobody_and_do_not_move_the_clock():
    records = incident(time.time() - 60)
    angry = [
        {"id": f"old{n}", "text": f"I hate Acme {n}", "author": f"a{n}", "date": 1_520_000_000 + n}
        for n in range(200)
    ]
    angry.append({"id": "future", "text": "I hate Acme", "date": "2099-01-01"})
    with Receiver() as hook:
        watch(records[:1440] + angry[:200], webhook_url=hook.url)
        watch([{**post, "id": post["id"] + "b"} for post in angry], webhook_url=hook.url)
        assert (hook.bodies, stored_shifts()) == ([], [])
        watch(records[1440:], webhook_url=hook.url)
    assert [body["event"] for body in hook.bodies] == ["detected"]


def test_a_brand_named_later_gets_its_history_and_pages_nobody():
    watch(incident(time.time()), "--brand", "Other")
    assert stored_shifts() == []
    with Receiver() as hook:
        watch([], "--brand", "Acme", webhook_url=hook.url)
    assert [(shift.brand, shift.live) for shift in stored_shifts()] == [("Acme", False)]
    assert hook.bodies == []
    assert len(parsed(moodwire("export", "--brand", "Acme").stdout)) == 1640


def test_a_muted_account_has_no_vote():
    records = incident(time.time())
    watch(records, muted=jsonl([[record["author"] for record in records[1440:]]]))
    assert stored_shifts() == []


def test_each_watch_rule_reaches_the_route_that_names_it():
    posts = [
        {"id": "hurt", "text": "neutral Acme harm was done", "followers": 10},
        {"id": "loud", "text": "negative Acme is slow", "followers": 90_000},
        {"id": "quiet", "text": "negative Acme is late", "followers": 10},
    ]
    rules = {"Harm": "acme intent:harm", "Reach": "acme label:negative followers:>50000"}
    with Receiver() as legal, Receiver() as press:
        routes = {
            "legal": {"url": legal.url, "rules": ["harm"]},
            "press": {"url": press.url, "rules": ["Reach"]},
        }
        settings = {"rules": jsonl([rules]), "routes": jsonl([routes]), "languages": LANGUAGES}
        watch([post | {"lang": "en"} for post in posts], "--brand", "Acme", **settings)
    told = [[b["matches"]["examples"][0]["id"] for b in hook.bodies] for hook in (legal, press)]
    assert told == [["hurt"], ["loud"]]
