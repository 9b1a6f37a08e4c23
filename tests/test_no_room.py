"""Full disks, closed pipes, and an output that is the input."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support import COMMAND, environment, generated, jsonl, moodwire, parsed, write_jsonl

LABEL = ("label", "t.jsonl", "--model", "vader")


@pytest.fixture(autouse=True)
def _tweets():
    write_jsonl(Path("t.jsonl"), generated(1000))


def run(*arguments, **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.run([*COMMAND, *arguments], env=environment(), text=True, **streams)


@pytest.fixture
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


def test_a_full_store_says_so_and_the_same_command_goes_on():
    command = ("watch", "t.jsonl", "--once", "--port", 0, "--model", "vader")
    last = moodwire(*command, room=600_000, status=2, batch_size=100).stderr.splitlines()[-1]
    assert " ERROR moodwire: cannot use .moodwire/moodwire.db: " in last
    assert "make room" in last
    assert "repeated" in moodwire(*command).stderr
    assert moodwire("export").stdout == moodwire(*LABEL).stdout


@pytest.mark.parametrize("source", ["t.jsonl", "-"])
def test_no_room_to_sort_names_the_variable(source):
    # A repeated id sends the rows to the disk, and they are too many for the sorter's cache.
    tweets = jsonl({"id": max(n, 1), "text": "a" * 30_000} for n in range(1200))
    Path("t.jsonl").write_text(tweets)
    done = moodwire("label", source, stdin=tweets * (source == "-"), room=10**6, status=2)
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
    assert "set TMPDIR" in done.stderr


def test_no_room_for_the_output_leaves_the_old_one():
    Path("out.csv.gz").write_text("old")
    done = moodwire(*LABEL, "-o", "out.csv.gz", room=10_000, status=2)
    assert done.stderr.startswith("moodwire: cannot write out.csv.gz: File too large; make room")
    assert sorted(path.name for path in Path().iterdir()) == ["out.csv.gz", "t.jsonl"]
    assert Path("out.csv.gz").read_text() == "old"


def test_a_closed_output_gets_one_line_and_its_own_status(closed_pipe):
    done = run(*LABEL, stdout=closed_pipe)
    assert done.stderr == "moodwire: standard output was closed before the end\n"
    assert done.returncode == 141


def test_the_work_goes_on_when_nobody_reads_its_messages(closed_pipe):
    Path("t.jsonl").write_text('{"text": "a"}\nnonsense\n{"text": "b"}\n')
    done = run(*LABEL, stderr=closed_pipe)
    assert (done.returncode, len(parsed(done.stdout))) == (1, 2)


def test_a_pipe_that_is_closed_within_a_line_loses_only_that_line():
    stdin = jsonl(generated(3))[:-20]
    done = moodwire("watch", "-", "--port", 0, stdin=stdin, status=1, model="vader")
    assert "standard input:3: not valid JSON" in done.stderr
    assert done.stderr.endswith("2 labelled, 1 set aside\n")


def test_the_output_cannot_be_the_file_on_standard_input():
    with Path("t.jsonl").open() as file:
        done = run("label", "-", "-o", "t.jsonl", stdin=file)
    assert (done.returncode, "is also the input" in done.stderr) == (2, True)
    assert Path("t.jsonl").read_text() == jsonl(generated(1000))
