"""label, watch, export and demo, run as a user runs them."""

import csv
import gzip
import os
import socket
import time
from datetime import UTC, datetime
from pathlib import Path
from urllib.request import Request, urlopen

import pytest

from tests.files.test_reader import workbook
from tests.outside import Receiver
from tests.support import (
    eventually,
    fetch,
    generated,
    incident,
    jsonl,
    moodwire,
    parsed,
    write_jsonl,
)

KEYS = {
    *("id", "text", "author", "created_at", "reply_to_id", "conversation_id", "lang", "hashtags"),
    *("label", "scores", "model", "model_version", "reason", "brands", "context"),
    *("author_id", "repost", "repost_of", "edits", "edit_id", "muted", "corrected"),
    *("mentions", "edited_at", "url", "source", "followers", "likes", "reposts", "replies"),
    *("language", "topics", "promotional", "only_mentions_corrected", "checks"),
    *("past_corrections", "intent"),
}


def exported():
    return parsed(moodwire("export").stdout)


def watch_once(source, **more):
    return moodwire("watch", source, "--once", "--port", 0, model="vader", **more)


def test_label_gives_every_tweet_its_label_and_context():
    Path("t.csv").write_text(
        "id,text,author,created_at,reply_to_id,lang\n"
        "3,Terrible service. I hate it #Acme,ann,2024-03-01T10:02:00Z,2,\n"
        "1,I love my new kettle! #acme,ann,2024-03-01T10:00:00Z,,\n"
        "2,Che orrore,bob,2024-03-01T11:01:00+01:00,,it\n"
    )
    done = moodwire("label", "t.csv")
    results = parsed(done.stdout)
    assert [set(result) for result in results] == [KEYS] * 3
    assert [(r["id"], r["label"], r["model"]) for r in results] == [
        ("1", "positive", "mhlstm"),
        ("2", None, None),
        ("3", "negative", "mhlstm"),
    ]
    assert results[1]["created_at"] == "2024-03-01T10:01:00Z"
    assert results[2]["context"] == {"author": ["1"], "hashtag": ["1"], "conversation": ["2"]}
    assert done.stderr == "2 labelled, 1 not scored (1 it)\n"
    alone = parsed(moodwire("label", "t.csv", "--no-context", "--model", "vader").stdout)
    assert alone[2]["context"] == {"author": [], "hashtag": [], "conversation": []}


def test_label_reads_the_exports_in_a_folder():
    Path("exports/may").mkdir(parents=True)
    assert "no export was found" in moodwire("label", "exports", status=2).stderr
    Path("exports/a.csv").write_text("text,created_at\nsecond,2024-06-01\n")
    Path("exports/may/b.jsonl").write_text('{"text": "first", "created_at": "2024-05-01"}\n')
    Path("exports/logo.png").write_text("no tweet")
    done = moodwire("label", "exports", model="vader")
    found = [(result["text"], result["source"]) for result in parsed(done.stdout)]
    assert found == [("first", "b.jsonl"), ("second", "a.csv")]
    assert "Passing over the folder's .png files" in done.stderr


def test_a_bad_row_exits_with_1_and_the_rest_is_done():
    done = moodwire("label", "-", stdin='{"text": "good"}\nnonsense\n', status=1, model="vader")
    assert len(parsed(done.stdout)) == 1
    assert done.stderr.startswith("standard input:2: not valid JSON")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("label missing.csv", "missing.csv: no such file"),
        ("label . --output t.csv", "is also the input"),
        ("label t.csv --model nowhere", "cannot load the model nowhere"),
        ("label t.csv --output t.csv", "is also the input"),
        ("label t.csv --output no/out.csv", "there is no folder no"),
        ("label t.csv --timezone Mars", "'Mars' is no time zone"),
        ("label t.csv --encoding rot13", "no encoding 'rot13'"),
        ("watch missing.csv", "missing.csv: no such file"),
        ("label t.csv --brand Acme=(acme", "at character 6: a closing bracket is missing"),
        ("label t.csv --column Body", "write it like text=Body"),
        ("export", "holds no results"),
    ],
)
def test_what_cannot_be_done_gets_one_line(arguments, message):
    Path("t.csv").write_text("text\nhello\n")
    done = moodwire(*arguments.split(), status=2)
    assert message in done.stderr
    assert done.stderr.count("\n") == 1
    assert Path("t.csv").read_text() == "text\nhello\n"


def test_a_failed_run_leaves_the_old_output():
    Path("out.jsonl").write_text("old")
    assert (
        "nonsense"
        not in moodwire("label", "-", "-o", "out.jsonl", stdin="nonsense", status=2).stderr
    )
    assert [path.name for path in Path().iterdir()] == ["out.jsonl"]
    assert Path("out.jsonl").read_text() == "old"


def test_no_csv_cell_can_run_as_a_formula():
    texts = ["=1+1", "@acme hi", "-2", "+3", "plain, with a\nbreak"]
    stdin = jsonl({"text": text, "author": "=evil"} for text in texts)
    moodwire("label", "-", "-o", "out.csv.gz", stdin=stdin, model="vader")
    with gzip.open("out.csv.gz", "rt", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["text"] for row in rows] == ["'=1+1", "'@acme hi", "'-2", "'+3", texts[-1]]
    assert {row["author"] for row in rows} == {"'=evil"}
    again = parsed(moodwire("label", "out.csv.gz", model="vader").stdout)
    assert [result["text"] for result in again] == texts


def test_watch_across_a_restart_stores_what_label_gives(tmp_path):
    records = generated(1500)
    watch_once(write_jsonl(tmp_path / "t.jsonl", records[:700]))
    done = watch_once(write_jsonl(tmp_path / "t.jsonl", records[::-1]))
    assert "800 labelled, 700 repeated" in done.stderr
    assert exported() == parsed(moodwire("label", "t.jsonl", model="vader").stdout)


def test_watch_stamps_a_missing_or_future_time():
    before = datetime.now(UTC).replace(microsecond=0)
    watch_once("-", stdin=jsonl([{"text": "a"}, {"text": "b", "created_at": "2099-01-01"}]))
    times = [datetime.fromisoformat(result["created_at"]) for result in exported()]
    assert before <= times[0] <= times[1] <= datetime.now(UTC)


def test_watch_follows_a_file_that_grows_and_is_replaced(tmp_path, background):
    records = generated(40)
    path = write_jsonl(tmp_path / "t.jsonl", records[:10][::-1])
    watch = background("watch", path, "--port", 0, model="vader")

    def stored(count):
        eventually(lambda: watch.metric("moodwire_tweets_total", model="vader") == count)

    stored(10)
    more = jsonl(records[10:20])
    with path.open("a", buffering=1) as file:
        file.write(more[:-30])
        file.flush()
        stored(19)
        file.write(more[-30:])
    stored(20)
    write_jsonl(tmp_path / "new", records[20:30]).replace(path)
    stored(30)
    write_jsonl(path, records[:35])
    stored(35)
    path.write_text("")
    write_jsonl(path, records[35:])
    stored(40)
    assert "t.jsonl from its start, as it was replaced or cut" in watch.said
    write_jsonl(path, records)
    assert watch.metric("moodwire_batch_size_sum") == 40
    assert watch.metric("moodwire_latency_seconds_count") >= 5
    assert "another moodwire is writing" in watch_once(path, status=2).stderr
    assert watch.stop() == 0
    assert exported() == parsed(moodwire("label", path, model="vader").stdout)


def test_watch_waits_out_an_empty_or_half_saved_file(background):
    path = Path("t.xlsx")
    path.touch()
    watch = background("watch", path, "--port", 0, model="vader")
    eventually(lambda: "moodwire_lag_records{" in fetch(f"{watch.address}/metrics"))
    path.write_bytes(gzip.compress(b"text\nfirst"))
    eventually(lambda: watch.metric("moodwire_tweets_total") == 1)
    path.write_bytes(workbook()[:900])
    watch.wait_for("Waiting for another version: t.xlsx: is a zip file")
    path.write_bytes(workbook())
    eventually(lambda: watch.metric("moodwire_tweets_total") == 3)


def test_no_secret_or_text_reaches_the_log_or_the_metrics(background):
    token, records = "hush" * 4, [r | {"text": f"hush {r['text']}"} for r in incident(time.time())]
    records += [{"text": "a", "date": "hush now"}, {"id": records[0]["id"], "text": "hush, other"}]
    Path("t.jsonl").write_text(jsonl(records) + '{"text": "hush\n["hush"]\nhush\n')
    with Receiver(400) as hook:
        address = hook.url.replace("//", "//user:hush@") + "/hush"
        settings = {"token": token, "webhook_url": address, "x_bearer_token": "hush"}
        watch = background("watch", "t.jsonl", "--port", 0, model="vader", **settings)
        bearer = {"authorization": f"Bearer {token}"}
        watch.wait_for("answered 400")
        with urlopen(Request(f"{watch.address}/metrics", headers=bearer)) as reply:
            metrics = reply.read().decode()
        watch.stop()
    assert "5 set aside" in watch.said
    assert 'moodwire_shift_open{brand="all",kind="negative"} 1' in metrics
    assert "hush" not in watch.said + metrics


def test_watch_reads_a_saved_sheet_to_its_last_line(background):
    Path("t.csv").write_text("text\nfirst\nno line break after this")
    os.utime("t.csv", (0, 0))
    watch = background("watch", "t.csv", "--port", 0, model="vader")
    eventually(lambda: watch.metric("moodwire_tweets_total") == 2)


def test_watch_labels_a_pipe_without_waiting_for_its_end(background):
    watch = background("watch", "-", "--port", 0, model="vader")
    watch.process.stdin.write(b'{"text": "hello"}\n')
    watch.process.stdin.flush()
    eventually(lambda: watch.metric("moodwire_tweets_total") == 1)
    assert watch.stop() == 0


def test_a_port_in_use_gets_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = moodwire("watch", "-", "--port", taken.getsockname()[1], status=2)
    assert "choose another --port" in done.stderr


def test_demo_shows_tweets_labelled_by_the_mhlstm():
    done = moodwire("demo", "--seconds", 2)
    assert "mhlstm" in done.stdout
    assert "vader" not in done.stdout
    assert "generated" in done.stderr
    assert list(Path().iterdir()) == []
