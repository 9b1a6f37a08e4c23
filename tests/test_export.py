"""An analyst's way from a sheet to the store, and back to a sheet."""

import csv
import io
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest
from python_calamine import CalamineWorkbook  # in Rust, and shares nothing with the writer

from moodwire.connectors.files import writers
from moodwire.records import InContext, Mention, Post, Result
from tests.support import entries, moodwire, parsed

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


def first_row(result, form, brands=()):
    layout = writers.OutputLayout(brands)
    writers.write_results(stream := io.BytesIO(), form, [[result]], layout)
    if form == "xlsx":
        return dict(zip(*openpyxl.load_workbook(stream).active.values, strict=True))
    return next(csv.DictReader(io.StringIO(stream.getvalue().decode("utf-8-sig"))))


@pytest.mark.parametrize("form", ["csv", "xlsx"])
def test_the_items_of_a_list_can_be_told_apart(form):
    result = Result.unscored(InContext(Post("3", "#Late #again"), author=entries("a", "b")))
    result.brands, result.topics = ["US Airways", "Virgin America"], ["bags; lost", 'the "app"']
    result.context.conversation = ["row 1", "2"]
    row = first_row(result, form)
    assert row["brands"] == "US Airways; Virgin America"
    assert row["topics"] == '"bags; lost"; "the ""app"""'
    assert (row["hashtags"], row["context_author"]) == ("late again", "e0 e1")
    assert row["context_conversation"] == '"row 1" 2'


def test_a_facet_has_a_column_for_the_tweet_and_one_for_each_brand():
    result = Result.unscored(InContext(Post("1", "Acme")))
    result.brands, result.mentions = ["Acme"], [Mention("Acme", None, None, "text")]
    result.set_facet("intent", "news")
    result.set_facet("intent", "wish", "Acme")
    row = first_row(result, "csv", ["Acme", "Zenith"])
    assert [row[f"intent{end}"] for end in ("", "_Acme", "_Zenith")] == ["news", "wish", ""]


def test_rows_that_a_sheet_cannot_hold_go_on_the_next(monkeypatch):
    monkeypatch.setattr(writers, "MOST_ROWS", 3)
    writers.write_workbook(stream := io.BytesIO(), ([cell] for cell in ["n", *range(1, 6)]))
    sheets = [[row[0] for row in sheet.values] for sheet in openpyxl.load_workbook(stream)]
    assert sheets == [["n", 1, 2], ["n", 3, 4], ["n", 5]]
