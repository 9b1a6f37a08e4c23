"""A store and a cluster that commit b2b4c42 filled carry on, with nothing lost or done twice.

make_fixtures.py shows what they hold. Acme and Zenith each have an open incident: Acme's notice
was delivered, and Zenith's still waits. The cluster also has work waiting in every queue.
"""

import json
import re
import shutil
import signal
import sqlite3
import time
from collections import Counter
from contextlib import closing, suppress
from unittest.mock import ANY

import pytest

from tests.cluster.stand_in import StandIn
from tests.files.posts import jetstream, uri
from tests.outside import Receiver
from tests.scenarios.runners import Watch, Workers, by_id, params
from tests.stored.released import (
    INPUTS,
    SETTINGS,
    as_released,
    load,
    restore_cluster,
    restore_store,
)
from tests.support import at, eventually, fetch, jsonl, parsed, write_jsonl

only_the_cluster = pytest.mark.parametrize("upgraded", params("cluster"), indirect=True)
# Its account's deletion waits in `tweets`, as the released `produce` wrote it.
LEAVING = "11"


def post(id, text, hour=2, **more):
    return {"id": id, "text": text, "created_at": at(hour * 3600).isoformat()} | more


def assert_has(records, released):
    found = as_released(records, released)
    assert {r["id"]: found.get(r["id"]) for r in released} == by_id(released)


def old_store(folder, **settings):
    restore_store(folder / "data")
    return Watch(folder, **settings)


@pytest.fixture(scope="module", params=params("watch", "cluster"))
def upgraded(request, tmp_path_factory):
    """After the upgrade and a first run. The tests share it, and each adds tweets of its own."""
    folder = tmp_path_factory.mktemp(request.param)
    with Receiver() as hook:
        settings = SETTINGS | {"webhook_url": hook.url}
        is_watch = request.param == "watch"
        runner = old_store(folder, **settings) if is_watch else Workers(request, folder, **settings)
        with runner:
            runner.hook = hook
            runner.expected = load(f"{'format-2' if is_watch else 'cluster-1'}/expected")
            if is_watch:
                runner.start()
                runner.first_shifts, runner.first_totals = runner.shifts(), runner.totals()
                runner.stop()
            else:
                restore_cluster(runner.cluster)
                runner.setup_requests, _ = set_up(runner.cluster)
                runner.after_setup = contents(runner.cluster)
                runner.start()
                runner.catch_up()
                runner.first_shifts = runner.shifts()
            runner.first_results = runner.results()
            yield runner


def added_by(runner, *files):
    """The results that these files add. All the earlier ones must stay as they were."""
    before = runner.results()
    for file in files:
        runner.take(file)
    after, keys = runner.results(), runner.expected["results"][0]
    assert_has(after, [{key: result[key] for key in keys} for result in before])
    known = by_id(before)
    return [result for result in after if result["id"] not in known]


def test_every_result_and_shift_opens_as_it_was(upgraded):
    released = upgraded.expected["results"]
    found, due = as_released(upgraded.first_results, released), by_id(released)
    assert found | {LEAVING: None} == due | {LEAVING: None}
    # The figures of an open incident are brought up to date.
    lasting = ("id", "brand", "kind", "sensitivity", "live", "ended_at", "ending")
    shifts = [{key: shift[key] for key in lasting} for shift in upgraded.expected["shifts"]]
    assert as_released(upgraded.first_shifts, shifts) == by_id(shifts)


@only_the_cluster
def test_an_accounts_deletion_that_waited_in_the_tweets_topic_still_deletes_the_account(upgraded):
    assert LEAVING not in by_id(upgraded.first_results)


def test_stored_results_gain_their_language(upgraded):
    languages = {result["id"]: result["language"] for result in upgraded.first_results}
    assert (languages["1"], languages["12"]) == ("en", "fr")
    assert all(record["language"] for record in upgraded.results() + upgraded.mention_rows())


def test_stored_results_gain_their_mentions(upgraded):
    def mentions(result):
        return [(m["brand"], m["label"], m["via"], m["excluded"]) for m in result["mentions"]]

    stored = by_id(upgraded.results())
    assert mentions(stored["1"]) == [("Acme", "negative", "text", None)]
    assert mentions(stored["2"]) == [("Acme", stored["2"]["label"], "conversation", "muted")]
    assert mentions(stored["32"]) == [("Zenith", "negative", "conversation", None)]
    due = sorted((id, brand, r["label"]) for id, r in stored.items() for brand in r["brands"])
    assert sorted((r["id"], r["brand"], r["label"]) for r in upgraded.mention_rows()) == due


@pytest.mark.parametrize("upgraded", params("watch"), indirect=True)
def test_the_charts_count_what_they_counted(upgraded):
    counted = Counter(
        (brand, result["label"])
        for result in upgraded.expected["results"]
        for brand in ("all", *result["brands"])
        if not result["muted"]
    )
    assert upgraded.first_totals == {
        brand: [counted[brand, label] for label in ("negative", "neutral", "positive")]
        for brand in ("all", "Acme", "Zenith")
    }


def test_an_overlapping_and_re_sorted_file_without_ids_adds_only_its_new_rows(upgraded, tmp_path):
    """It lacks the deleted row, of which only the id is left, made from the rows above it."""
    heading, *rows = (INPUTS / "dated.csv").read_text().splitlines()
    rows = [row for row in rows[1:] if "regret" not in row]
    rows += ["2024-03-01 02:05:00,The night train was new", "2024-03-01 02:01:00,Late again"]
    (path := tmp_path / "next.csv").write_text("\n".join([heading, *rows[::-1], ""]))
    added = added_by(upgraded, path)
    assert sorted(result["text"] for result in added) == ["Late again", "The night train was new"]


def test_stored_deletions_hide_what_they_hid(upgraded, tmp_path):
    rows = [
        post("66", "Overtaken by its deletion"),
        post("60", "A repost of a deleted post", repost_of="6"),
        post("61", "An earlier post by the account that left", author_id="900"),
        post("62", "A later post by the account that left", hour=4, author_id="900"),
        post("63", "The deletion of 7 reached this account too", author_id="7"),
    ]
    hidden = parsed((INPUTS / "posts.jsonl").read_text())[5:9]
    added = added_by(upgraded, write_jsonl(tmp_path / "late.jsonl", hidden + rows))
    assert [result["id"] for result in added] == ["62"]


def test_new_tweets_find_the_stored_windows_and_conversations(upgraded, tmp_path):
    rows = [post("70", "Me again", author="bob")]
    rows += [post(f"7{n}", "Same here", 2 + n / 100, reply_to_id="1") for n in range(1, 9)]
    rows += [post("79", "And mine", reply_to_id="31")]
    added = by_id(added_by(upgraded, write_jsonl(tmp_path / "new.jsonl", rows)))
    assert added["70"]["context"]["author"] == ["4", "5"]
    assert added["71"]["context"]["conversation"] == ["1", "2", "3"]
    assert (added["79"]["context"]["conversation"], added["79"]["brands"]) == (
        ["31", "32"],
        ["Zenith"],
    )
    assert [added[f"7{n}"]["brands"] for n in range(1, 9)] == [["Acme"]] * 8


def test_replaying_the_stored_files_adds_nothing_and_revives_nothing(upgraded, tmp_path):
    """Keep it below the windows' test: undated rows take today's date, and expire them."""
    incidents, path = load("inputs/incidents"), tmp_path / "again.jsonl"
    plain = "".join((INPUTS / f"{name}.jsonl").read_text() for name in ("posts", "changes"))
    path.write_text(plain + jsonl(incidents["Acme"] + incidents["Zenith"]))
    assert added_by(upgraded, path, *sorted(INPUTS.glob("*.csv"))) == []


def test_a_post_that_was_edited_before_the_upgrade_takes_another_edit(upgraded, tmp_path):
    edit = jetstream("a", int(at(120).timestamp() * 1e6), "update", text="Write to me")
    upgraded.take(write_jsonl(tmp_path / "edit.jsonl", [edit]))
    assert by_id(upgraded.results())[uri("a")]["text"] == "Write to me"


def test_open_incidents_end_with_no_second_page_and_no_lost_notice(upgraded, tmp_path):
    def told():
        bodies = sorted(upgraded.hook.bodies, key=lambda body: body["shift"]["brand"])
        return [(body["event"], body["shift"]["id"]) for body in bodies]

    ids = {shift["brand"]: shift["id"] for shift in upgraded.expected["shifts"]}
    calm = write_jsonl(tmp_path / "calm.jsonl", load("inputs/incidents")["calm"])
    upgraded.take(calm)
    eventually(lambda: len(told()) >= 3, 45)
    if upgraded.running:
        upgraded.restart()
    upgraded.take(calm)
    assert told() == [("ended", ids["Acme"]), ("detected", ids["Zenith"]), ("ended", ids["Zenith"])]


def set_up(cluster, most=None):
    """Run `setup`, with the search server refusing all requests after so many. Returns how many
    came, and the exit status."""
    paths = []

    def count(path, _):
        paths.append(path)
        if most is not None and len(paths) > most:
            front.authorization = "that nobody has"

    with StandIn(cluster.search_url) as front:
        front.before = count
        done = cluster.run("setup", status=0 if most is None else ANY, elasticsearch_url=front.url)
    return len(paths), done.returncode


def contents(cluster):
    """The templates, mappings, documents and topics, without their prefix."""
    url, prefix = cluster.search_url, cluster.prefix
    fetch(f"{url}/{prefix}-*/_refresh", method="POST")
    templates = json.loads(fetch(f"{url}/_index_template/{prefix}-*"))["index_templates"]
    hits = json.loads(fetch(f"{url}/{prefix}-*/_search", {"size": 10_000}))["hits"]["hits"]
    with cluster.admin() as admin:
        topics = sorted(name for name in admin.list_topics() if name.startswith(prefix))
    found = {
        "templates": {template["name"]: template["index_template"] for template in templates},
        "mappings": json.loads(fetch(f"{url}/{prefix}-*/_mapping")),
        "documents": {f"{hit['_index']}/{hit['_id']}": hit["_source"] for hit in hits},
        "topics": topics,
    }
    return json.loads(json.dumps(found).replace(prefix, ""))


@only_the_cluster
def test_a_setup_that_is_interrupted_and_run_again_gives_the_same(upgraded, request, tmp_path):
    with Workers(request, tmp_path) as other:
        restore_cluster(other.cluster)
        statuses = [set_up(other.cluster, upgraded.setup_requests * n // 5)[1] for n in (2, 3, 4)]
        assert statuses[0] == 2
        assert set(statuses) <= {0, 2}  # a later try may have less to do, and get to its end
        set_up(other.cluster)
        assert contents(other.cluster) == upgraded.after_setup


def test_export_reads_a_store_that_watch_has_not_yet_upgraded(tmp_path):
    released, results = load("format-2/expected")["results"], old_store(tmp_path).results()
    assert list(as_released(results, released).values()) == released
    (mention,) = by_id(results)["3"]["mentions"]
    assert (mention["brand"], mention["label"]) == ("Acme", "negative")  # as it was corrected


def test_a_first_watch_without_flags_keeps_the_brands_their_queries_and_the_muted(tmp_path):
    watch = old_store(tmp_path)
    rows = [post("a", "$ZNT is up"), post("b", "Zenith watches")]
    rows += [post("c", "Acme says hello", author="AcmeSupport")]
    watch.take(write_jsonl(tmp_path / "new.jsonl", rows))
    results = watch.results()
    assert_has(results, load("format-2/expected")["results"])
    tags = [(by_id(results)[id]["brands"], by_id(results)[id]["muted"]) for id in "abc"]
    assert tags == [(["Zenith"], False), ([], False), (["Acme"], True)]
    assert {"acme", "zenith", "watches", "acmesupport"} <= set(
        re.findall(r"\w+", watch.brands().lower())
    )


# Copies of tweet 5 with derived ids, stored as format 2 would store them. Their long texts overflow
# SQLite's cache, so that a migration shows on disk well before it ends.
INFLATE = """
WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 20000)
INSERT INTO tweets (id, time_s, received_s, is_result, symbols, record)
SELECT 'mw-copy' || n, time_s, received_s, 1, '',
    json_set(record, '$.id', 'mw-copy' || n, '$.text', n || printf('%.2000c', '.'))
FROM copies, tweets WHERE id = '5';
INSERT INTO mentions SELECT mentions_due.* FROM mentions_due JOIN tweets USING (arrival)
WHERE id GLOB 'mw-copy*';
UPDATE tallies SET positive = positive + 20000 WHERE brand = 'all'
    AND start_s = (SELECT CAST(time_s / span_s AS INTEGER) * span_s FROM tweets WHERE id = '5');
INSERT INTO search (search) VALUES ('rebuild');
"""


@pytest.mark.slow
def test_a_migration_that_is_killed_and_run_again_gives_the_same(tmp_path, background):
    def database(watch):
        return closing(sqlite3.connect(watch.folder / "data" / "moodwire.db"))

    def written():
        with suppress(FileNotFoundError):  # the log goes whenever the store is closed
            return sum(p.stat().st_size for p in (killed.folder / "data").glob("moodwire.db*"))
        return 0

    def outcome(watch):
        with watch:
            watch.start()
            shown = watch.totals(), watch.shifts(), watch.listed(words="kettle")
            watch.stop()
        with database(watch) as db:
            assert db.execute("PRAGMA quick_check").fetchall() == [("ok",)]
            schema = db.execute("SELECT name, sql FROM sqlite_schema ORDER BY name").fetchall()
        return schema, shown, watch.results()

    whole, killed = (
        old_store(tmp_path / "whole", **SETTINGS),
        Watch(tmp_path / "killed", **SETTINGS),
    )
    with database(whole) as db:
        db.executescript(INFLATE)
    shutil.copytree(whole.folder, killed.folder)

    size, deadline = written(), time.monotonic() + 60
    process = background("watch", "-", "--once", **killed.settings).process
    process.stdin.close()
    while process.poll() is None and written() < size + 2**18 and time.monotonic() < deadline:
        time.sleep(0.001)
    process.kill()
    assert process.wait() == -signal.SIGKILL, "it ended before a migration was seen"
    shutil.copytree(killed.folder, tmp_path / "copy")  # opening the store itself would mend it
    with database(Watch(tmp_path / "copy")) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (2,), "it was killed too late"

    again = outcome(killed)
    assert len(again[-1]) == len(load("format-2/expected")["results"]) + 20_000
    assert again == outcome(whole)
