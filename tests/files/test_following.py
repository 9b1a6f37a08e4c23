"""Files that grow and are rotated. The follower is polled by hand, on a clock that tests move."""

import csv
import errno
import gc
import io
import json
import os
import random
import shutil
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from moodwire.connectors.files import following, growing
from moodwire.connectors.files.order import Sorter
from moodwire.connectors.files.reader import Reader
from moodwire.connectors.files.sources import follower, replaying
from moodwire.records import Bookmark, DeletePost
from moodwire.streams.pipeline.reconcile import Deletions, reconcile
from tests.files.test_reader import read
from tests.support import at

PATH, JSON_ROW = Path("drops/t.csv"), '{{"text": "row {0}"}}\n'


class Watcher:
    """Stores what a follower emits by the runners' one rule, and can be restarted."""

    def __init__(self, ledger):
        self.ledger, self.ahead_s, self._follower = ledger, 0.0, None
        self._known, self._deletions, self._bookmarks = {}, [], {}

    def start(self, name=PATH):
        self.stop()
        self._follower = follower(str(name), Reader(self.ledger), self._bookmarks)
        self._follower.poll(self._take)

    def stop(self):
        if self._follower:
            self._follower.close()

    def once(self):
        replaying([str(PATH)], Reader(self.ledger), lambda: None, True, self._bookmarks)(self._take)

    def wait(self, seconds=1):
        """It looks at the start of the pause, and at its end."""
        for step in (0.6, seconds):
            self.ahead_s += step
            self._follower.poll(self._take)

    def _take(self, event):
        if isinstance(event, Bookmark):
            self._bookmarks[event.source] = event.position.encode()
        elif isinstance(event, DeletePost):
            gone = self._known.pop(event.id, None)
            self._deletions += map(DeletePost, gone.ids[:2] if gone and gone.alias else [event.id])
        else:
            known = {post.alias: post for post in self.posts if post.alias} | self._known
            (outcome,) = reconcile([event], known, Deletions(self._deletions))
            assert outcome.verdict != "conflict"
            self._known |= {event.id: event} if outcome.is_kept else {}

    @property
    def posts(self):
        return list(self._known.values())

    @property
    def texts(self):
        return sorted(post.text for post in self.posts)

    @property
    def state(self):
        return self.ledger.activities[0].state


@pytest.fixture
def watcher(ledger, monkeypatch):
    PATH.parent.mkdir()
    watcher, start_s = Watcher(ledger), time.monotonic()
    clock = SimpleNamespace(monotonic=lambda: start_s + watcher.ahead_s)
    for module in (following, growing):
        monkeypatch.setattr(module, "time", clock)
    yield watcher
    watcher.stop()


def append(content, path=PATH):
    with Path(path).open("ab") as file:
        file.write(content if isinstance(content, bytes) else content.encode())


def copy_and_truncate(copy="drops/t.csv.1"):
    shutil.copyfile(PATH, copy)
    os.truncate(PATH, 0)


def descriptors():
    return len(list(Path("/dev/fd").iterdir()))


WORDS = ["late", "Café", "😡", "遅い", "a, b", '"so"', '12"', "one\ntwo", "x\r\ny", "3,000"]
COLUMNS = [
    "id,text,author,created_at",
    "id,created_at,author,text",
    "id,created_at,text,author",
    "text,author,created_at,id",
    "created_at,author,text",
    "text,author,created_at",
    "author,text",
    "text",
]


def spelt(rows, columns, is_json, ending):
    if is_json:
        records = ({name: row[name] for name in columns} for row in rows)
        return "".join(json.dumps(r, ensure_ascii=False) + ending for r in records).encode()
    table = io.StringIO()
    csv.DictWriter(table, columns, extrasaction="ignore", lineterminator=ending).writerows(rows)
    return table.getvalue().encode()


@pytest.mark.parametrize("seed", [*range(72), 175, 675, 1199, 1693, 2456])
def test_every_row_is_stored_once_and_whole_however_the_file_is_written(watcher, seed):
    """A writer flushes at any byte. It reopens its file only between rows, and may do so late."""
    rng, columns = random.Random(seed), COLUMNS[seed % len(COLUMNS)].split(",")
    is_json, ending = seed % 3 == 0, rng.choice(["\n", "\r\n"])
    source, repeats_header = rng.choice([PATH, PATH.parent]), rng.random() < 0.5
    header = b"" if is_json else (",".join(columns) + ending).encode()
    rows = [
        {
            "id": str(1000 + n),
            "text": " ".join([f"Row {n} is", *rng.choices(WORDS, k=rng.randint(1, 4)), f"#{n}."]),
            "author": rng.choice(["ann", "bobby", "cy_3"]),
            "created_at": at(n * 61).isoformat(),
        }
        for n in range(40)
    ]
    writer, is_renamed, seen = PATH.open("ab", buffering=0), False, 0
    writer.write(header + spelt(rows[:1], columns, is_json, ending))
    watcher.start(source)
    watcher.wait(3)
    for n, row in enumerate(rows[1:]):
        rest = spelt([row], columns, is_json, ending)
        if is_renamed and rng.random() < 0.4:
            writer.close()
            writer, is_renamed, seen = PATH.open("ab", buffering=0), False, 0
        if repeats_header and not os.fstat(writer.fileno()).st_size:
            rest = header + rest
        rest = rest.rstrip() if row is rows[-1] else rest
        while rest:
            size = rng.randint(1, 2 * len(rest))
            writer.write(rest[:size])
            rest, chance = rest[size:], rng.random()
            # There is one rotation at a time, and the follower gets a look at each file first.
            may_rotate = not is_renamed and seen > len(header) + 8
            if chance < 0.1 and may_rotate:
                copy_and_truncate(f"{PATH}.{n}-{len(rest)}")
            elif chance < 0.2 and may_rotate:
                PATH.rename(f"{PATH}.{n}-{len(rest)}")
                is_renamed = True
                if rng.random() < 0.5:
                    PATH.touch()
            if chance < 0.7:
                watcher.wait(rng.choice([0, 1, 6, 6, 4000]))
                seen = os.fstat(writer.fileno()).st_size
    writer.close()
    watcher.wait(6)
    watcher.wait(6)

    def said(posts):
        has_id = "id" in columns
        return sorted(((p.text, p.author, p.created_at, has_id and p.id) for p in posts), key=str)

    whole = said(read(watcher.ledger, header + spelt(rows, columns, is_json, ending)))
    assert len(whole) == len(rows)
    assert said(watcher.posts) == whole
    watcher.start(source)
    watcher.wait(6)
    assert said(watcher.posts) == whole
    assert not watcher.ledger.counts["set aside"]
    assert not watcher.ledger.failures


@pytest.mark.parametrize("again", ["following", "restarted", "once"])
@pytest.mark.parametrize(("header", "start"), [("id,text", "7,"), ("text", "")])
def test_a_last_row_is_read_and_is_mended_if_it_goes_on(watcher, header, start, again):
    append(f"{header}\n{start}The train was not")
    if again == "once":
        watcher.once()
    else:
        watcher.start()
        watcher.wait(6)
    assert watcher.texts == ["The train was not"]
    append(" late at all\n")
    {"following": watcher.wait, "restarted": watcher.start, "once": watcher.once}[again]()
    assert watcher.texts == ["The train was not late at all"]
    watcher.start()
    assert [p.id for p in watcher.posts] == [p.id for p in read(watcher.ledger, PATH.read_bytes())]


@pytest.mark.parametrize("ending", ["\n", ""])
@pytest.mark.parametrize("how", ["start", "once"])
@pytest.mark.parametrize(
    ("header", "first"),
    [
        ("Post Content,Written by user,Date Posted", "The first row is short,,"),
        ("text,Author Name,Author Handle", "The first row has no handle,Ann Lee,"),
    ],
)
def test_rows_are_stored_once_though_later_ones_show_other_columns(
    watcher, header, first, how, ending
):
    append(f"{header}\n{first}{ending}")
    watcher.start()
    watcher.wait(6)
    last = "@user{0}" if "Handle" in header else "2024-03-01T00:00:0{0}Z"
    rows = (f"This is the row {n},Bob {n},{last.format(n)}\n" for n in range(5))
    append("\n"[len(ending) :] + "".join(rows))
    watcher.wait()
    assert len(watcher.posts) == 6
    getattr(watcher, how)()
    assert len(watcher.posts) == 6


def test_a_last_row_stays_when_another_file_takes_its_place(watcher):
    append("text\nThe last of one file")
    watcher.once()
    PATH.write_text("text\nThe last of another file")
    watcher.once()
    assert watcher.texts == ["The last of another file", "The last of one file"]


@pytest.mark.parametrize("half", ["2,The tr", '2,"Late,\nand', "2,Late,2024-03-01T00:0"])
def test_a_row_that_is_plainly_unfinished_waits_and_is_named(watcher, half):
    append("id,text,created_at\n1,Fine,2024-03-01T00:00:00Z\n")
    watcher.start()
    append(half)
    watcher.wait(4000)
    assert watcher.texts == ["Fine"]
    assert watcher.state.startswith(f"Reading {PATH}; {PATH}:3: ")


def test_a_saved_sheets_short_last_row_is_read(watcher):
    append("id,text,author\n1,Fine,ann\n2,Nobody's")
    watcher.start()
    watcher.wait(61)
    assert watcher.texts == ["Fine", "Nobody's"]


@pytest.mark.parametrize("row", ["{0},{1},2024-03-01T00:00:0{0}Z\n", "{0},{1}\n", "{1}\n"])
def test_a_stray_quotation_mark_stalls_no_file(watcher, row):
    append(row.replace("2024-03-01T00:00:0{0}Z", "date").format("id", "text"))
    watcher.start()
    texts = ['"Never closed', "a later row", "and one more", 'that is "all"']
    for n, text in enumerate(texts):
        append(row.format(n, text))
        watcher.wait(6)
        assert watcher.texts == sorted(texts[: n + 1])


@pytest.mark.parametrize("source", [PATH, PATH.parent])
def test_a_renamed_file_is_read_for_as_long_as_it_is_written(watcher, source):
    append("id,text\n1,first\n")
    watcher.start(source)
    watcher.wait(3)
    PATH.rename("elsewhere")
    append("id,text\n2,new\n")
    watcher.wait(4000)
    append("3,late\n", "elsewhere")
    watcher.wait(3)
    assert watcher.texts == ["first", "late", "new"]


@pytest.mark.parametrize("zeros", [0, 70_000])
def test_a_truncated_table_keeps_its_header_through_a_restart(watcher, zeros):
    append("id,text\n1,first\n")
    watcher.start()
    os.truncate(PATH, 0)
    append(bytes(zeros) + b"2,second\n")
    watcher.wait()
    append("3,third\n")
    watcher.start()
    assert watcher.texts == ["first", "second", "third"]


@pytest.mark.parametrize("source", [PATH, PATH.parent])
@pytest.mark.parametrize("rotate", [copy_and_truncate, PATH.rename])
@pytest.mark.parametrize(
    ("header", "again", "row"),
    [("id,text\n", "", "{0},row {0}\n"), ("text\n", "text\n", "row {0}\n"), ("", "", JSON_ROW)],
)
def test_rows_that_are_rotated_away_during_a_stop_are_read(
    watcher, source, rotate, header, again, row
):
    append(header + row.format(9), f"{PATH}.3")  # It was rotated before moodwire first ran.
    append(header + row.format(0))
    watcher.start(source)
    watcher.wait(3)
    append(row.format(1))
    watcher.wait(3)
    watcher.stop()
    for n in (2, 3):
        append(row.format(n))
        rotate(copy := f"{PATH}.{4 - n}")
        os.utime(copy, (time.time() + n,) * 2)
        append(again)
    append(row.format(4))
    for _ in range(2):
        watcher.start(source)
        watcher.wait(3)
        assert watcher.texts == [f"row {n}" for n in range(5)]


def test_half_a_row_that_a_restart_has_lost_is_set_aside(watcher):
    append("id,text,author\n1,first,ann\n2,The tr")
    watcher.start()
    copy_and_truncate()
    watcher.wait()
    append("ain,ann\n3,third,ann\n")
    watcher.start()
    assert (watcher.texts, watcher.ledger.counts) == (["first", "third"], {"set aside": 1})


@pytest.mark.parametrize(
    "new", ["March\nBy;Tweet\nann;new\n", "Nr;Post Content\n7;new\n", '{"text": "new"}\n']
)
def test_a_file_that_is_saved_anew_has_its_own_header(watcher, new):
    append("id,text\n1,first\n2,last")
    watcher.start()
    PATH.write_text(new)
    watcher.wait()
    assert watcher.texts == ["first", "last", "new"]


def test_an_editors_backup_does_not_join_two_records(watcher):
    append('{"text": "first"}\n{"text": "last"}')
    watcher.start()
    copy_and_truncate(f"{PATH}~")
    append('{"text": "new"}\n')
    watcher.wait()
    assert watcher.texts == ["first", "last", "new"]


def test_a_folder_of_growing_files_takes_few_descriptors_and_lets_go_of_deleted_ones(watcher):
    gc.collect()  # Earlier tests' garbage may hold some, and would close them at any moment.
    before, paths = (descriptors(), threading.active_count()), [f"drops/{n}.csv" for n in range(60)]
    for path in paths:
        append("id,text\n", path)
    watcher.start(PATH.parent)
    for turn in range(4):
        for path in paths:
            append(f"{path}-{turn},hello\n", path)
        watcher.wait(3)
        assert descriptors() <= before[0] + following.MOST_OPEN
    assert len(watcher.posts) == 240
    for path in paths:
        Path(path).unlink()
    watcher.wait(6)
    assert (descriptors(), threading.active_count()) == before


@pytest.mark.parametrize(("holder", "name"), [(os, "open"), (os, "scandir"), (Sorter, "add")])
def test_nothing_is_lost_while_no_file_can_be_opened(watcher, monkeypatch, holder, name):
    def refuse(*_):
        raise OSError(errno.EMFILE, "Too many open files")

    watcher.start(PATH.parent)
    append("text\nfirst\n")
    with monkeypatch.context() as patch:
        patch.setattr(holder, name, refuse)
        watcher.wait(3)
        assert watcher.state.endswith("Too many open files; trying again")
    watcher.wait(3)
    assert (watcher.texts, watcher.state) == (["first"], "Reading drops")
