"""Whatever a file holds, reading it gives tweets or a clear error, and accounts for every row."""

import csv
import gzip
import io
import json
import sys
import tracemalloc
import zipfile
from contextlib import suppress
from datetime import UTC, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from moodwire.connectors.columns.dates import Dates
from moodwire.connectors.files.reader import Reader
from moodwire.connectors.files.separated import separated_rows
from moodwire.errors import BadRecordError, MoodwireError
from moodwire.ledger import Ledger
from moodwire.records import Deletion, Post
from tests.files.test_exports import BROUGHT, FIRST, OTHER_SERVICES, ROWS, SECOND, STATUS, web
from tests.files.test_reader import SAVED, read, workbook
from tests.files.test_shapes import EXPORTS, changed
from tests.support import jsonl


def glued(*pieces, most=12):
    return st.lists(st.sampled_from(pieces) | st.characters(), max_size=most).map("".join)


TIMES = glued(
    *"0129/.-:+ TZ,", "31", "12", "2024", "0001", "9999", "9" * 30, "2024-03-01", "10:00", "Mar",
    "Tue", "pm", "GMT", "EST", "e9", "inf", "nan", "٣", "²", "h", "+99", "W53",
)  # fmt: skip
FIELDS = [
    "text", "id", "author", "author_id", "created_at", "date", "time", "timezone", "reply_to_id",
    "conversation_id", "lang", "url", "repost", "repost_of", "edits", "edit_id", "action", "label",
    "edit_history_tweet_ids",
]  # fmt: skip
TELLING = ["data", "tweet", "user", "id_str", "time_us", "commit", "delete", "reason", "entities"]
WORDS = st.sampled_from(
    ["delete", "context", "1", "9" * 20, "1.8E+18", "x" * 300, "a\0b", "\ud800"]
)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | WORDS | TIMES
KEYS = st.sampled_from(FIELDS + TELLING)
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=4
)
RECORDS = st.dictionaries(KEYS, VALUES, max_size=4).map(lambda record: {"text": "a"} | record)


def accounted(content):
    """How many rows became tweets or were counted as something else."""
    ledger = Ledger(lambda _: None)
    tweets = read(
        ledger, content if isinstance(content, bytes) else content.encode(errors="replace")
    )
    for tweet in tweets:
        assert tweet.id
        assert "\0" not in tweet.id
        assert isinstance(tweet, Deletion) or tweet.text
        assert msgspec.json.decode(msgspec.json.encode(tweet), type=type(tweet)) == tweet
    return sum(isinstance(tweet, Post) for tweet in tweets) + ledger.counts.total()


@given(st.lists(RECORDS, max_size=4), st.sampled_from([jsonl, json.dumps]))
def test_every_json_record_is_accounted_for(records, spell):
    records = [{"text": "first"}, *(r for r in records if r.get("action") != "context")]
    try:
        assert accounted(spell(records)) == len(records)
    except MoodwireError as error:
        assert "--date-order" in str(error)  # noqa: PT017


@given(st.lists(st.sampled_from(FIELDS[1:]), unique=True, max_size=4), st.data())
def test_every_row_of_a_table_is_accounted_for(headings, data):
    cell = glued(*'",;\t\n\r a1') | TIMES | WORDS
    rows = data.draw(st.lists(st.lists(cell, max_size=5), max_size=4))
    table = io.StringIO()
    writer = csv.writer(table, delimiter=data.draw(st.sampled_from(",;\t|")))
    writer.writerows([["text", "note", *headings], *(["a", *row] for row in rows)])
    try:
        assert accounted(table.getvalue()) == len(rows)
    except MoodwireError as error:
        assert "--date-order" in str(error)  # noqa: PT017


@given(
    st.sampled_from([*SAVED.values(), *EXPORTS.values(), *BROUGHT.values(), *OTHER_SERVICES]),
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 9), st.binary(max_size=6)), max_size=3),
    st.booleans(),
)
def test_damage_to_any_format_gives_tweets_or_a_clear_error(content, damages, packed):
    data = content if isinstance(content, bytes) else content.encode()
    for share, cut, damage in damages:
        place = int(share * len(data))
        data = data[:place] + damage + data[place + cut :]
    with suppress(MoodwireError):
        assert accounted(gzip.compress(data) if packed else data) or damages


@given(TIMES, st.sampled_from([None, "dmy", "mdy"]), st.sampled_from([UTC, ZoneInfo("Asia/Tokyo")]))
def test_any_time_is_read_or_refused(written, order, zone):
    with suppress(BadRecordError):
        assert Dates(zone, order).read(written).utcoffset() == timedelta(0)


@pytest.mark.parametrize("field", ["author", "repost", "url", "edit_history_tweet_ids", "other"])
def test_nesting_around_the_limit_costs_only_its_row(field):
    depths = range(sys.getrecursionlimit() - 150, sys.getrecursionlimit() + 5)
    lines = [f'{{"text": "a", "{field}": {"[" * depth}{"]" * depth}}}' for depth in depths]
    assert accounted("\n".join(lines)) == len(lines)


@pytest.mark.parametrize(
    "content",
    [
        '[{"a":' * 100_000,
        f'[{{"text": "a", "id": {"9" * 5000}}}]',
        f'{{"text": "a", "id": {"9" * 5000}}}',
        json.dumps({"text": "a", "url": "https://x.com/" * 100_000}),
        json.dumps({"text": "a"} | dict.fromkeys(map(str, range(20_000)))),
        "text,id\n" + "a" * 10**6,
        "text,id\n" + "a," * 10**5,
    ],
    ids=lambda content: content[:25],
)
def test_an_oversized_row_is_one_row(content):
    assert accounted(content) == 1


def test_rows_that_each_open_a_quotation_are_not_read_over_and_over(monkeypatch):
    looks, reader = [], csv.reader
    monkeypatch.setattr(
        csv, "reader", lambda lines, **how: reader((looks.append(1) or n for n in lines), **how)
    )
    rows = separated_rows(enumerate(['a","b\n'] * 500), ",")
    assert [number for number, _ in rows] == list(range(500))
    assert len(looks) <= 1000


def test_a_row_past_the_last_that_a_sheet_can_have_is_damage(ledger, monkeypatch):
    monkeypatch.setattr("moodwire.connectors.files.workbook._MOST_ROWS", 1000)
    with zipfile.ZipFile(io.BytesIO(workbook())) as book, zipfile.ZipFile("t.xlsx", "w") as copy:
        for name in book.namelist():
            copy.writestr(name, book.read(name).replace(b'<row r="5"', b'<row r="9999999999"'))
    with pytest.raises(MoodwireError, match="'Mentions' is damaged"):
        Reader(ledger).in_order(["t.xlsx"])


@pytest.mark.parametrize(
    "notes", [b"[" * 5000, b'["\xff"]', b'[{"noteTweet": {"createdAt": "", "core": {"text": 1}}}]']
)
def test_a_damaged_file_beside_an_archive_is_named(ledger, notes):
    Path("note-tweet.js").write_bytes(b"x = " + notes)
    Path("tweets.js").write_text('[{"text": "a"}]')
    with pytest.raises(MoodwireError, match=r"note-tweet\.js is damaged"):
        Reader(ledger).in_order(["tweets.js"])


@pytest.mark.parametrize(
    "sample",
    [
        {"results": [web(ROWS[1])]},
        {"post": SECOND, "reply": {"parent": FIRST}},
        STATUS,
        {"by": {"handle": "ann"}, "post": {"body": "a", "likes": 1, "sent": "2024-03-01"}},
        {"columns": ["text", "when"], "data": [["a", "2024-03-01"]]},
    ],
)
def test_a_nested_post_with_any_part_changed_is_accounted_for(sample):
    lines = [json.dumps(record) for record in changed(sample) if "9" * 5000 not in str(record)]
    assert accounted("\n".join(['{"text": "a"}', *lines])) >= len(lines)


def packed_workbook(part, old, new):
    book, saved = zipfile.ZipFile(io.BytesIO(workbook())), io.BytesIO()
    with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as copy:
        for name in book.namelist():
            content = book.read(name)
            copy.writestr(name, content.replace(old, new + old, 1) if part in name else content)
    return saved.getvalue()


@pytest.mark.parametrize(
    ("part", "old", "tag"), [("sheet2", b"</row>", b"<c/>"), ("styles", b"</cellXfs>", b"<xf/>")]
)
def test_a_small_workbook_that_would_fill_the_memory_is_refused(ledger, part, old, tag):
    with pytest.raises(MoodwireError, match="too many texts, styles or cells"):
        read(ledger, packed_workbook(part, old, tag * 10**6))


@pytest.mark.parametrize("start", ['{"text": "a", "b": [', '[{"text": "a", "b": [', "text,id\n"])
def test_a_small_gzip_of_countless_values_is_set_aside_unread(start):
    packed = gzip.compress((start + "{}," * 3_000_000 + "{}]}").encode(), 1)
    tracemalloc.start()
    try:
        assert accounted(packed) == 1
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()
