"""Files that a release read in another way than we do, or than a later release will.

Release 0.1's `watch --once` made format-2/reread.db of each file in inputs/reread, and then took a
deletion of the two tweets that start with "Gone", under the ids that it had given them.
make_reread.py had release 0.2 do the same for format-3/reread.db, with inputs/revised as well.
make_reviewed.py had each release store inputs/reviewed.
"""

import json
from pathlib import Path

import pytest

from moodwire.connectors.files.reader import Reader
from moodwire.connectors.kafka.tweets import TweetRecords
from moodwire.records import Post
from tests.files.test_reader import read
from tests.scenarios.runners import Workers, by_id, params
from tests.stored.released import INPUTS, unpacked
from tests.support import in_process, moodwire, parsed, write_jsonl

REREAD, REVISED, REVIEWED = INPUTS / "reread", INPUTS / "revised", INPUTS / "reviewed"
FOR_EVER = 100_000  # A store looks for pruned rows only if `retention_days` is set.


def restore(name):
    Path(".moodwire").mkdir()
    Path(".moodwire/moodwire.db").write_bytes(unpacked(name))


def read_as_released(monkeypatch):
    """Read rows by their first columns, with their markup and stand-ins, as release 0.2 did."""
    monkeypatch.setattr("moodwire.connectors.columns.events._review", lambda fields: True)


def posts_in(ledger, *folders):
    files = [str(path) for folder in folders for path in sorted(folder.iterdir())]
    return [row.event for row in Reader(ledger).in_order(files).drain()]


def watched(monkeypatch, capfd, *sources):
    """The summary of a `watch` in this process, whose reader a test can change."""
    for name, value in {"MODEL": "vader", "PORT": 0, "RETENTION_DAYS": FOR_EVER}.items():
        monkeypatch.setenv(f"MOODWIRE_{name}", str(value))
    in_process("watch", *sources, "--once")
    return capfd.readouterr().err.splitlines()[-1].partition(" INFO ")[2]


def test_a_replay_adds_nothing_and_revives_nothing():
    restore("format-2/reread.db")
    done = moodwire("watch", REREAD, "--once", port=0, model="vader")
    assert done.stderr.endswith(" INFO 18 repeated, 2 deleted\n")


def test_rows_that_were_alike_only_to_that_release_are_kept_apart(ledger):
    files = [f"content,published,by.handle\nLate,2024-03-0{n},user{n}\n" for n in (1, 2)]
    first, second = read(ledger, *files)
    assert first.other_ids == second.other_ids != ()
    assert {first.id, first.alias}.isdisjoint(second.ids)


def test_first_drafts_get_the_ids_that_the_second_release_gave_them(monkeypatch, ledger):
    read_as_released(monkeypatch)
    restore("format-3/reread.db")
    stored = {result["id"]: result["text"] for result in parsed(moodwire("export").stdout)}
    posts = posts_in(ledger, REREAD, REVISED)
    assert {p.id: p.text for p in posts if not p.text.startswith(("Gone", "Pruned"))} == stored


def test_the_second_releases_rows_stay_stored_deleted_or_pruned(monkeypatch, capfd):
    """Two rows were pruned and nine deleted. The four undated ones among those count as too old."""
    restore("format-3/reread.db")
    assert watched(monkeypatch, capfd, REREAD, REVISED) == "31 repeated, 6 too old, 5 deleted"


def test_a_changed_reader_gives_other_texts_and_ids_and_merges_no_rows(monkeypatch, capfd, ledger):
    with monkeypatch.context() as earlier:
        read_as_released(earlier)
        before = posts_in(ledger, REVISED)
    after = posts_in(ledger, REVISED)
    assert len({p.id for p in after} - {p.id for p in before}) == 13
    assert {"Tea & cake\nwere lovely", "Acme again\nThanks"} < {post.text for post in after}
    assert watched(monkeypatch, capfd, REVISED) == f"{len(before)} labelled"
    assert watched(monkeypatch, capfd, REVISED) == f"{len(before)} repeated"


@pytest.mark.parametrize("release", ["format-2", "format-3"])
def test_files_whose_columns_are_now_reviewed_add_only_what_was_not_read(
    monkeypatch, capfd, release
):
    """In inputs/reviewed, only a text that starts with "New" was set aside by both releases."""
    restore(f"{release}/reviewed.db")
    before = by_id(parsed(moodwire("export").stdout))
    assert "set aside" not in watched(monkeypatch, capfd, REVIEWED)
    after = by_id(parsed(moodwire("export").stdout))
    assert {id: after[id] for id in before} == before
    assert sorted(after[id]["text"][:3] for id in after.keys() - before.keys()) == ["New"] * 4


@pytest.mark.parametrize("runner", params("cluster"))
def test_a_changed_reader_adds_nothing_to_a_cluster(request, tmp_path, monkeypatch, runner):
    with Workers(request, tmp_path) as workers:
        workers.cluster.run("setup", "--partitions", 1)
        workers.start()
        for name, value in workers.cluster.settings.items():
            monkeypatch.setenv(f"MOODWIRE_{name.upper()}", str(value))
        with monkeypatch.context() as earlier:
            read_as_released(earlier)
            in_process("produce", REVISED)
        workers.catch_up()
        gone = [result["id"] for result in workers.results() if result["text"].startswith("Gone")]
        workers.take(
            write_jsonl(tmp_path / "gone", [{"id": id, "action": "delete"} for id in gone])
        )
        before = by_id(workers.results())
        sent = sum(workers.cluster.ends("tweets").values())
        in_process("produce", REVISED)
        workers.catch_up()
        assert sum(workers.cluster.ends("tweets").values()) - sent == len(before) + len(gone) == 22
        assert by_id(workers.results()) == before
        assert not any(record.value for record in workers.cluster.records("dead-letter"))


def test_a_record_that_the_second_release_left_in_kafka_keeps_its_other_id_and_text():
    text = 'Q&amp;Z said "no" \\ ,"moodwire_former_id":"7"'
    record = {"action": "label", "id": "17", "text": "Q&Z"}
    record |= {"moodwire_former_id": "x17", "moodwire_former_text": text}
    (post,) = TweetRecords()(json.dumps(record, separators=",:").encode(), "here", 0)
    others = {"other_ids": ("x17",), "other_texts": (text,)}
    assert post == Post("17", "Q&Z", None, post.created_at, undated=True, **others)
