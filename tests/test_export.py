"""An analyst's way from a sheet to the store, and back to a sheet."""

import csv
import io
from datetime import UTC, datetime
from pathlib import Path

import openpyxl
import polars
import pytest
from python_calamine import CalamineWorkbook  # in Rust, and shares nothing with the writer

from moodwire.cli.app import app
from moodwire.connectors.files import writers, xlsx
from moodwire.connectors.files.encoders import OutputTable
from moodwire.connectors.files.reader import Reader
from moodwire.connectors.services.demo import sample
from moodwire.errors import MoodwireError
from moodwire.records import InContext, Mention, Post, Result
from tests.scripted import MOODS
from tests.support import entries, moodwire, parsed

each_table = pytest.mark.parametrize("form", ["csv", "xlsx", "parquet"])
TEXTS = ["=1+1 is Acme maths", "#N/A Acme \x1b _x0041_ 😡"]


def test_a_sheet_is_stored_and_exported_as_a_workbook_that_reads_back():
    rows = "".join(
        f"56759148008546304{n},ann,{t},2024-03-01 10:0{n}\n" for n, t in enumerate(TEXTS, 1)
    )
    Path("in.csv").write_text(f"id,name,text,date\n{rows}")
    said = moodwire("watch", "in.csv", "--once", "--brand", "Acme", port=0, model="vader").stderr
    assert said.count("If name is, give --column author=name") == 1

    assert "the store's brands: Acme" in moodwire("export", "--brand", "Acne", status=2).stderr
    moodwire(
        "export",
        "--brand",
        "ACME",
        "--period",
        "2024-03-01",
        "--search",
        "acme",
        "--output",
        "out.xlsx",
    )
    heading, *cells = (
        CalamineWorkbook.from_path("out.xlsx")
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()
    )
    assert [
        [row[heading.index(name)] for name in ("id", "created_at", "text")] for row in cells
    ] == [
        [f"56759148008546304{n}", datetime.fromisoformat(f"2024-03-01 10:0{n}"), text]
        for n, text in enumerate(TEXTS, 1)
    ]
    again = parsed(moodwire("label", "out.xlsx", model="vader").stdout)
    assert [result["text"] for result in again] == TEXTS


def rows_in(form, results, **layout):
    writers.write_results(stream := io.BytesIO(), form, [results], writers.OutputLayout(**layout))
    if form == "parquet":
        return polars.read_parquet(stream.getvalue()).to_dicts()
    if form == "xlsx":
        heading, *rows = openpyxl.load_workbook(stream).active.values
        return [dict(zip(heading, row, strict=True)) for row in rows]
    return list(csv.DictReader(io.StringIO(stream.getvalue().decode("utf-8-sig"))))


@each_table
def test_the_items_of_a_list_can_be_told_apart(form):
    result = Result.unscored(InContext(Post("3", "#Late #again"), author=entries("a", "b")))
    result.brands, result.topics = ["US Airways", "Virgin America"], ["bags; lost", 'the "app"']
    result.context.conversation = ["row 1", "2"]
    (row,) = rows_in(form, [result])
    assert row["brands"] == "US Airways; Virgin America"
    assert row["topics"] == '"bags; lost"; "the ""app"""'
    assert (row["hashtags"], row["context_author"]) == ("late again", "e0 e1")
    assert row["context_conversation"] == '"row 1" 2'


def test_a_facet_has_a_column_for_the_tweet_and_one_for_each_brand():
    result = Result.unscored(InContext(Post("1", "Acme")))
    result.brands, result.mentions = ["Acme"], [Mention("Acme", None, None, "text")]
    result.set_facet("intent", "news")
    result.set_facet("intent", "wish", "Acme")
    (row,) = rows_in("csv", [result], brands=["Acme", "Zenith"])
    assert [row[f"intent{end}"] for end in ("", "_Acme", "_Zenith")] == ["news", "wish", ""]


@each_table
def test_a_brands_table_has_that_brands_label_under_label(form):
    result = Result.unscored(InContext(Post("1", "Zenith is awful, so I fly Acme")))
    result.label, result.scores, result.intent = "negative", MOODS["negative"], "complaint"
    result.mentions = [Mention("Acme", "positive", MOODS["positive"], "text", intent="praise")]
    (row,) = rows_in(form, [result], brands=["Acme"], about="Acme")
    assert list(row).index("label") < 6
    shown = row["label"], float(row["positive"]), row["intent"], row["brand"], row["tweet_label"]
    assert shown == ("positive", 0.85, "praise", "Acme", "negative")


def test_a_workbook_has_widths_and_names_its_zone_and_every_table_reads_back(ledger):
    # New York's clocks show half past one twice that night.
    times = [datetime(2026, 11, 1, hour, 30, tzinfo=UTC) for hour in (5, 6)]
    texts = ["<a> & 😡" * 5, "=1"]
    results = [Result.unscored(InContext(Post(f"t{n}", texts[n], "ann", times[n]))) for n in (0, 1)]
    layout = writers.OutputLayout(zone="America/New_York")
    for name in ("out.xlsx", "out.parquet", "out.csv.gz"):
        writers.write_output(Path(name), None, [], layout, [results])
        again = [row.event for row in Reader(ledger).in_order([name]).tweets()]
        assert [(post.text, post.created_at) for post in again] == [*zip(texts, times, strict=True)]
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [row[1:3] for row in sheet.values] == [
        ("created_at", "timezone"),
        (datetime.fromisoformat("2026-11-01 01:30"), "America/New_York"),
        (datetime.fromisoformat("2026-11-01 01:30"), "UTC-0500"),
    ]
    assert [sheet.column_dimensions[letter].width for letter in "BCE"] == [20, 18, 37]


def test_rows_that_a_sheet_cannot_hold_go_on_the_next(monkeypatch):
    monkeypatch.setattr(xlsx, "MOST_ROWS", 3)
    table = OutputTable({"n": "count"}, iter([[[1, 2, 3]], [[4, 5]]]))
    xlsx.write_workbook(stream := io.BytesIO(), table)
    sheets = [[row[0] for row in sheet.values] for sheet in openpyxl.load_workbook(stream)]
    assert sheets == [["n", 1, 2], ["n", 3, 4], ["n", 5]]


@each_table
def test_a_failure_half_way_is_told_in_one_line_and_leaves_no_file(form, capfd):
    results, layout = [Result.unscored(InContext(Post("1", "hi")))], writers.OutputLayout()

    def batches():
        yield from (results, results)
        raise MoodwireError("the store failed")

    with pytest.raises(MoodwireError, match="the store failed"):
        writers.write_output(Path(f"out.{form}"), None, [], layout, batches())
    with pytest.raises(MoodwireError, match="make room"):
        writers.write_output(Path("/dev/full"), form, [], layout, [results * 500])
    assert (list(Path().iterdir()), capfd.readouterr().err) == ([], "")


def test_the_sample_is_written_in_the_format_that_its_name_says(monkeypatch, ledger):
    monkeypatch.setattr(sample, "DAYS", 1)
    starts = {"csv": b"id,created_at", "jsonl": b'{"id":', "xlsx": b"PK", "parquet": b"PAR1"}
    found = []
    for suffix, start in starts.items():
        app(["sample", "--output", f"s.{suffix}"], standalone_mode=False)
        assert Path(f"s.{suffix}").read_bytes().startswith(start)
        rows = Reader(ledger).in_order([f"s.{suffix}"]).tweets()
        found.append(sorted((row.event.id, row.event.text, row.event.likes) for row in rows))
    assert len(found[0]) > 300
    assert found == [found[0]] * 4
