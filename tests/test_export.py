"""An analyst's way from a sheet to the store, and back to a sheet."""

import io
from datetime import datetime
from pathlib import Path

import openpyxl
from python_calamine import CalamineWorkbook  # in Rust, and shares nothing with the writer

from moodwire.connectors.files import writers as spreadsheet
from tests.support import moodwire, parsed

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


def test_rows_that_a_sheet_cannot_hold_go_on_the_next(monkeypatch):
    monkeypatch.setattr(spreadsheet, "MOST_ROWS", 3)
    with spreadsheet.writing_workbook(stream := io.BytesIO(), ["n"]) as add:
        add([n] for n in range(1, 6))
    sheets = [[row[0] for row in sheet.values] for sheet in openpyxl.load_workbook(stream)]
    assert sheets == [["n", 1, 2], ["n", 3, 4], ["n", 5]]
