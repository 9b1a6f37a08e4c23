import csv
import gzip
import io
import json
from pathlib import Path
from zoneinfo import ZoneInfo

import openpyxl
import pytest

from moodwire.connectors.columns.dates import Dates
from moodwire.connectors.columns.layouts import Columns
from moodwire.connectors.files.lines import MAX_LINE_CHARS
from moodwire.connectors.files.reader import Reader
from moodwire.errors import MoodwireError
from moodwire.records import Post
from tests.support import at, jsonl

CLEAN = (
    "id,text,author,created_at\n"
    '1890000000000000001,"Late, again ""Acme""\nso sad 😡",ann,2024-03-01T00:00:05Z\n'
    "1890000000000000002,Café is fine,bob,2024-03-14T00:00:00Z\n"
)
TWEETS = [
    Post("1890000000000000001", 'Late, again "Acme"\nso sad 😡', "ann", at(5)),
    Post("1890000000000000002", "Café is fine", "bob", at(13 * 86_400)),
]


def read(ledger, *contents, **options):
    names = [f"{n}.txt" for n in range(len(contents))]
    for name, content in zip(names, contents, strict=True):
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [row.event for row in Reader(ledger, **options).in_order(names).drain()]


def separated(separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(csv.reader(io.StringIO(CLEAN)))
    return text.getvalue()


def dated(first, second):
    return CLEAN.replace("2024-03-01T00:00:05Z", first).replace("2024-03-14T00:00:00Z", second)


def workbook():
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Mentions")
    for row in [["March"], [], ["ID", "Text", "Author", "Date", "Time"]]:
        sheet.append(row)
    for t in TWEETS:
        sheet.append([t.id, t.text, t.author, t.created_at.date(), t.created_at.time(), "a note"])
    book.save(saved)
    return saved.getvalue()


RECORDS = [
    {"id": t.id, "text": t.text, "author": t.author, "date": str(t.created_at)} for t in TWEETS
]
SAVED = {
    "a workbook": workbook(),
    "JSON Lines with commas": jsonl(RECORDS).replace("}\n", "},\n"),
    "a JSON list": json.dumps(RECORDS),
    "an indented JSON list": json.dumps(RECORDS, indent=2),
    "indented JSON objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "clean": CLEAN,
    "semicolons": "sep=;\n" + separated(";"),
    "tabs in UTF-16": separated("\t").encode("utf-16"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title and empty rows": "Mentions, March\n\n" + CLEAN + ",,,\n\n",
    "other headings": CLEAN.replace("id,text,author,created_at", "Tweet ID, TEXT ,Username,Date"),
    "handles": CLEAN.replace("ann", "@Ann"),
    "ids with a point": CLEAN.replace("001,", "001.0,"),
    "guarded ids": CLEAN.replace("\n189", "\n'189"),
    "day first": dated("01/03/2024 00:00:05", "14/03/2024 00:00"),
    "month first": dated("3/1/24 12:00:05 AM", "3/14/24"),
    "month names": dated("Fri Mar 01 00:00:05 +0000 2024", '"March 14, 2024"'),
    "zones": dated("2024-03-01 02:00:05 GMT+2", "2024-03-13 20:00 EDT"),
    "numbers": dated("1709251205000", "45365"),
    "JSON Lines": jsonl(
        {
            "ID": int(t.id),
            "Text": t.text,
            "author": t.author,
            "createdAt": str(t.created_at),
            "x": [],
        }
        for t in reversed(TWEETS)
    ),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_reads_the_same_however_it_was_saved(ledger, told, content):
    assert read(ledger, content) == TWEETS
    assert told == []


def test_a_date_and_a_time_column_make_one_time_in_the_given_zone(ledger):
    (tweet,) = read(ledger, "date,time,text\n2024-03-01,01:00:07,hi", zone=ZoneInfo("Europe/Paris"))
    assert tweet.created_at == at(7)


def test_an_ambiguous_column_names_the_option(ledger):
    content = dated("01/03/2024", "02/03/2024")
    with pytest.raises(MoodwireError, match=r"0\.txt: 01/03/2024 .* --date-order"):
        read(ledger, content)
    assert read(ledger, content, date_order="dmy")[0].created_at == at(0)


def test_undecodable_bytes_name_the_option(ledger, told):
    content = "text\nCafé\nfine\n".encode("cp1252")
    assert [tweet.text for tweet in read(ledger, content)] == ["fine"]
    assert told[0].startswith("0.txt:2: ")
    assert "--encoding" in told[0]
    assert read(ledger, content, encoding="cp1252")[0].text == "Café"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"text": "cut', "not valid JSON"),
        ("[1]", "not a JSON object"),
        ('{"id": "1"}', "has no text"),
        ('{"id": "1", "hashtags": []}', "has no text"),
        ('{"body_txt": 7, "tags": []}', "has no text"),
        ('{"id": "1", "data": {}}', "has no text"),
        ('{"id": "1", "author": "ann", "warning": null}', "has no text"),
        ('{"text": ["a"]}', "not a string"),
        ('{"text": "a", "created_at": "Tuesday"}', "cannot read the time 'Tuesday'"),
        ('{"text": "a", "created_at": "2024-03-01 10:00 CST"}', "cannot read the time"),
        ('{"text": "a", "created_at": "0001-01-01T00:00+01:00"}', "cannot read the time"),
        ('{"text": "a", "id": "7\\u00008"}', "do not decode"),
        (f'{{"text": "a", "id": "{"7" * 600}"}}', "longer than 256 bytes"),
        (f'{{"text": "{"a" * 30_001}"}}', "30,001 characters"),
        ('{"a":' * 100_000, "not valid JSON"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_row_is_named_and_the_rest_is_read(ledger, told, line, cause):
    tweets = read(ledger, f'{{"text": "before"}}\n{line}\n{{"text": "after"}}')
    assert [tweet.text for tweet in tweets] == ["before", "after"]
    (message,) = told
    assert message.startswith("0.txt:2: ")
    assert cause in message


def test_a_line_past_the_limit_is_set_aside(ledger, told):
    tweets = read(ledger, f'{{"text": "{"a" * MAX_LINE_CHARS}"}}\n{{"text": "after"}}')
    assert [tweet.text for tweet in tweets] == ["after"]
    assert told == [
        "0.txt:1: the line is longer than 32,000,000 characters, or has over 2,000,000 values"
    ]


def test_a_typed_list_keeps_its_commas_and_quotation_marks(ledger):
    typed = ['"Great" phone, they said', '"Never closed', "Last, but not least"]
    assert [tweet.text for tweet in read(ledger, "\n".join(["Text", *typed]))] == typed


@pytest.mark.parametrize("count", [30, 202])
@pytest.mark.parametrize(
    "columns",
    ["id,text,author,created_at", "created_at,text", "id,text", "text,author", "text"],
)
def test_a_stray_quotation_mark_swallows_no_rows(ledger, columns, count):
    texts = ['"Never closed', *(f"fine {n}" for n in range(count - 2)), 'a pizza of 12"', "after"]
    rows = (
        {"id": f"{n * 7:x}", "text": text, "author": "ann", "created_at": at(n)}
        for n, text in enumerate(texts)
    )
    lines = (",".join(str(row[name]) for name in columns.split(",")) for row in rows)
    assert [tweet.text for tweet in read(ledger, "\n".join([columns, *lines]))] == texts


@pytest.mark.parametrize(
    "table", ['text,date\n"a,2024-03-01\n12",2024-03-02', 'id,text\n1,"a\n2,b\n3,is 12"']
)
def test_a_few_rows_show_a_stray_quotation_mark(ledger, table):
    assert len(read(ledger, table)) == table.count("\n")


@pytest.mark.parametrize("columns", ["id,text,created_at", "created_at,text", "id,text", "text"])
@pytest.mark.parametrize(
    "text",
    [
        "Deaths:\n2,000 so far",
        "A trade of $12,582,338\n66,842 shares\n1,000 at 188",
        "Well, yes, no\n" * 40 + "in 2024",
        "Best, in order\n" + "\n".join(f"{n}, a phone" for n in range(1, 11)) + " and so on",
        "My export:\n2024-03-01 00:00:00+00:00,hi\nlooks wrong",
        'A\npizza\nof 12"',
    ],
    ids=lambda text: text[:8],
)
def test_a_quoted_text_keeps_lines_that_resemble_rows(ledger, columns, text):
    table = io.StringIO()
    writer = csv.DictWriter(table, columns.split(","), extrasaction="ignore")
    writer.writeheader()
    writer.writerows({"id": n, "text": t, "created_at": at(n)} for n, t in enumerate([text, "b"]))
    assert [tweet.text for tweet in read(ledger, table.getvalue())] == [text, "b"]


def test_a_text_that_spills_into_other_cells_is_set_aside(ledger, told):
    assert read(ledger, "text,author\ngood, but broken,ann\n") == []
    assert "3 cells under 2 headings" in told[0]


def test_a_cut_archive_gives_what_it_has_and_says_so(ledger, told):
    packed = gzip.compress(jsonl({"text": f"tweet {n}"} for n in range(9000)).encode())
    assert len(read(ledger, packed[: len(packed) // 2])) > 1000
    assert "damaged" in told[-1]


def test_files_are_ordered_by_time_then_numeric_id_then_place(ledger):
    def rows(*pairs):
        return jsonl({"id": id, "text": "x", "created_at": str(at(time))} for id, time in pairs)

    tweets = read(ledger, rows(("z", 9), ("10", 5), ("a", 9)), rows(("9", 5), ("99", 1)))
    assert [tweet.id for tweet in tweets] == ["99", "9", "10", "z", "a"]


def test_a_file_without_times_keeps_its_order(ledger):
    assert [tweet.id for tweet in read(ledger, "id,text\n3,c\n1,a\n2,b")] == ["3", "1", "2"]


def test_missing_and_rounded_ids_never_merge_tweets(ledger):
    first, second = (
        "id,text\n1.89E+18,Great\n1890000000000000256.0,Bad\n,Great\n",
        "text\nFine\nGreat\n",
    )
    tweets = read(ledger, first, second, first)
    assert [tweet.text for tweet in tweets] == ["Great", "Bad", "Great", "Fine", "Great"]
    assert ledger.counts == {"repeated": 3}
    assert (
        tweets[0].id == "mw-ca8257aa05037842c377b689"
    )  # stored ids must come out the same for ever


def test_another_text_under_a_used_id_is_named(ledger, told):
    assert len(read(ledger, "id,text\n1,one\n1,one\n1,other\n")) == 1
    assert ledger.counts == {"repeated": 1, "set aside": 1}
    assert told[0].startswith("0.txt:4: the id '1'")


def test_a_table_without_a_text_column_says_so(ledger):
    with pytest.raises(MoodwireError, match="--column text=HEADING"):
        read(ledger, "id,words\n1,hello\n")
    columns = Columns.parse(["text=Words", "author=By"], print)
    assert read(ledger, "id,words,by\n1,hi,ann\n", columns=columns) == [Post("1", "hi", "ann")]
    with pytest.raises(MoodwireError, match="no column 'By'"):
        read(ledger, "id,words\n1,hello\n", columns=columns)


def test_ids_that_a_spreadsheet_filled_with_zeros_never_merge_tweets(ledger):
    tweets = read(ledger, "id,text\n1890000000000000000,a\n1890000000000000000,b")
    assert [tweet.text for tweet in tweets] == ["a", "b"]
    exact = ["1890000000000000001", "1890000000000010000"]
    assert [t.id for t in read(ledger, f"id,text\n{exact[0]},a\n{exact[1]},b")] == exact


def test_a_workbook_past_the_limit_is_refused_unopened(ledger, monkeypatch):
    monkeypatch.setattr("moodwire.connectors.files.workbook.MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(MoodwireError, match="unpacks to more than"):
        read(ledger, workbook())


def test_a_date_that_reads_both_ways_does_not_settle_a_growing_column():
    column = ["03/03/2024"]
    dates = Dates(column=lambda: column)
    assert dates.read(column[0]) == at(2 * 86_400)
    column.append("03/04/2024")
    with pytest.raises(MoodwireError, match="--date-order"):
        dates.read(column[1])
