import shutil
import signal
import sqlite3
from contextlib import closing

from tests.support import eventually, generated, moodwire, parsed, write_jsonl

TWEETS = 3000
# The update of the middle tweet runs a query that would take hours. So the job cannot end, however
# fast it is and from whichever end it starts, but the batches before that one are committed.
STALL = f"""
CREATE TRIGGER stall BEFORE UPDATE ON tweets WHEN old.arrival = {TWEETS // 2}
BEGIN SELECT count(*) FROM tweets a, tweets b, tweets c, tweets d; END
"""


def sql(folder, statement):
    with closing(sqlite3.connect(folder / "moodwire.db")) as db:
        return db.execute(statement).fetchone()


def relabelled(folder):
    return sql(folder, "SELECT count(*) FROM tweets WHERE CAST(record AS TEXT) LIKE '%mhlstm%'")[0]


def labels(folder):
    results = parsed(moodwire("export", data_dir=folder).stdout)
    return [(r["id"], r["label"], r["model"], [m["label"] for m in r["mentions"]]) for r in results]


def test_relabel_that_was_killed_resumes_and_ends_as_one_that_was_not(background, tmp_path):
    killed, whole = tmp_path / "killed", tmp_path / "whole"
    feed = write_jsonl(tmp_path / "feed.jsonl", generated(TWEETS))
    moodwire("watch", feed, "--once", "--brand", "kettle", data_dir=killed, model="vader", port=0)
    shutil.copytree(killed, whole)
    moodwire("relabel", data_dir=whole)

    sql(killed, STALL)
    first = background("relabel", data_dir=killed)
    eventually(lambda: relabelled(killed))
    first.kill()
    assert first.process.returncode == -signal.SIGKILL
    sql(killed, "DROP TRIGGER stall")
    left = relabelled(whole) - relabelled(killed)
    assert 0 < left < relabelled(whole)

    said = moodwire("relabel", data_dir=killed).stderr
    assert f"{left:,} relabelled" in said
    assert f"{TWEETS - left:,} up to date" in said
    assert labels(killed) == labels(whole)
