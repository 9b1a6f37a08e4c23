"""Writes a table as an xlsx workbook, which is a zip file of XML parts.

The parts are written as text, because openpyxl takes ten times as long to build them from objects.
"""

import itertools
import re
import string
import zipfile
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import datetime, timedelta
from html import escape
from typing import IO, Any

from moodwire.connectors.files.encoders import NEGATIVE, CellKind, ColumnBatch, OutputTable

MOST_ROWS = 2**20  # on a sheet; the rest go on the next
_MOST_SHEET_BYTES = 2**31 - 2**27  # A larger part would need a kind of zip that some cannot read.
_MOST_CELL_UNITS = 2**15 - 1  # of UTF-16
_WIDEST, _TIME_WIDTH = 70, 20
# What XML cannot hold is written as _x001B_, and so is the start of text that looks like that.
_UNFIT = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_MAY_NEED_ESCAPES = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff&<>]|_x")
_DAY_ZERO, _FIRST_SOUND_YEAR = datetime(1899, 12, 30), 1901  # noqa: DTZ001 (sheets have no zones)
_DAY = timedelta(days=1)
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_RELATIONS = f"{_SCHEMAS}/officeDocument/2006/relationships"
_MEDIA = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_XML = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_AS_TIME, _AS_HEADING = 's="1"', 's="2"'  # places in the list of formats below
_STYLES = f"""<styleSheet {_MAIN}>
<numFmts count="1"><numFmt numFmtId="164" formatCode="yyyy-mm-dd hh:mm:ss"/></numFmts>
<fonts count="2"><font><sz val="11"/><name val="Calibri"/></font>
<font><b/><sz val="11"/><name val="Calibri"/></font></fonts>
<fills count="2"><fill><patternFill patternType="none"/></fill>
<fill><patternFill patternType="gray125"/></fill></fills>
<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>
<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>
<cellXfs count="3"><xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/>
<xf numFmtId="164" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/>
<xf numFmtId="0" fontId="1" fillId="0" borderId="0" xfId="0" applyFont="1"/></cellXfs>
<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>
</styleSheet>"""


def write_workbook(stream: IO[bytes], table: OutputTable) -> None:
    """Write as many sheets as the rows need. A time is written as its own zone's clock shows it."""
    first = next(table.batches, [() for _ in table.kinds])
    widths = list(map(_width, table.kinds, table.kinds.values(), first))
    letters = list(itertools.islice(_column_names(), len(table.kinds)))
    heading = [f"{_AS_HEADING} {_text(name)}" for name in table.kinds]
    rows, sheets = _rows(table.kinds.values(), itertools.chain([first], table.batches)), 0
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        while (waiting := list(itertools.islice(rows, 1))) or not sheets:
            sheets += 1
            with book.open(f"xl/worksheets/sheet{sheets}.xml", "w") as part:
                _write_sheet(part, letters, widths, itertools.chain([heading], waiting, rows))
        for name, xml in _other_parts(sheets).items():
            book.writestr(name, _XML + xml)


def _write_sheet(
    part: IO[bytes], letters: Sequence[str], widths: Sequence[int], rows: Iterator[Sequence[str]]
) -> None:
    """Takes only as many of the rows as a sheet holds."""
    columns = "".join(
        f'<col min="{n}" max="{n}" width="{width}" customWidth="1"/>'
        for n, width in enumerate(widths, 1)
    )
    size = part.write(
        f'{_XML}<worksheet {_MAIN}><sheetViews><sheetView workbookViewId="0">'
        '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/>'
        f"</sheetView></sheetViews><cols>{columns}</cols><sheetData>".encode()
    )
    for number, row in zip(map(str, range(1, MOST_ROWS + 1)), rows, strict=False):
        pairs = zip(letters, row, strict=True)
        cells = "".join([f'<c r="{letter}{number}" {cell}' for letter, cell in pairs if cell])
        size += part.write(f'<row r="{number}">{cells}</row>'.encode())
        if size > _MOST_SHEET_BYTES:
            break
    part.write(f'</sheetData><autoFilter ref="A1:{letters[-1]}{number}"/></worksheet>'.encode())


def _rows(kinds: Collection[CellKind], batches: Iterator[ColumnBatch]) -> Iterator[Sequence[str]]:
    """Each cell is its XML after its address, or "" if it is empty."""
    for columns in batches:
        yield from zip(*map(_cells, kinds, columns), strict=True)


def _cells(kind: CellKind, cells: Sequence[Any]) -> list[str]:
    write = _WRITERS[kind]
    return ["" if cell is None or cell == "" else write(cell) for cell in cells]


def _text(text: str) -> str:
    """A cell of this type is never taken for a formula."""
    if len(text) > _MOST_CELL_UNITS // 2:
        text = text.encode("utf-16-le")[: 2 * _MOST_CELL_UNITS].decode("utf-16-le", "ignore")
    if _MAY_NEED_ESCAPES.search(text):
        text = escape(_UNFIT.sub(lambda found: f"_x{ord(found[0]):04X}_", text), quote=False)
    return f't="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>'


def _number(number: object) -> str:
    return f"><v>{number}</v></c>"


def _time(time: datetime) -> str:
    """A sheet counts days, and cannot show a date before its first."""
    if time.year < _FIRST_SOUND_YEAR:
        return _text(time.isoformat())
    return _AS_TIME + _number((time.replace(tzinfo=None) - _DAY_ZERO) / _DAY)


_WRITERS: dict[CellKind, Callable[[Any], str]] = {
    "text": _text,
    "given": lambda cell: _number(cell) if NEGATIVE.fullmatch(cell) else _text(cell),
    "number": _number,
    "count": _number,
    "flag": ('t="b"><v>0</v></c>', 't="b"><v>1</v></c>').__getitem__,
    "time": _time,
}


def _width(heading: str, kind: CellKind, cells: Sequence[object]) -> int:
    """In characters: enough for the first cells, and for the heading with its filter's button."""
    longest = max((len(str(cell)) for cell in cells if cell is not None), default=0)
    return min(max(len(heading) + 4, _TIME_WIDTH if kind == "time" else longest + 2), _WIDEST)


def _column_names() -> Iterator[str]:
    for length in itertools.count(1):
        yield from map("".join, itertools.product(string.ascii_uppercase, repeat=length))


def _other_parts(sheets: int) -> dict[str, str]:
    """The parts that list the sheets, by their names."""
    numbers = range(1, sheets + 1)
    parts = {f"worksheets/sheet{n}.xml": "worksheet" for n in numbers} | {"styles.xml": "styles"}
    types = "".join(
        f'<Override PartName="/xl/{name}" ContentType="{_MEDIA}.{kind}+xml"/>'
        for name, kind in (parts | {"workbook.xml": "sheet.main"}).items()
    )
    tabs = "".join(
        f'<sheet name="tweets{n - 1 or ""}" sheetId="{n}" r:id="rId{n}"/>' for n in numbers
    )
    return {
        "[Content_Types].xml": f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
        '<Default Extension="rels" '
        'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        f'<Default Extension="xml" ContentType="application/xml"/>{types}</Types>',
        "_rels/.rels": _relationships({"xl/workbook.xml": "officeDocument"}),
        "xl/_rels/workbook.xml.rels": _relationships(parts),
        "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{_RELATIONS}">'
        f"<bookViews><workbookView/></bookViews><sheets>{tabs}</sheets></workbook>",
        "xl/styles.xml": _STYLES,
    }


def _relationships(kinds: dict[str, str]) -> str:
    each = "".join(
        f'<Relationship Id="rId{n}" Type="{_RELATIONS}/{kind}" Target="{name}"/>'
        for n, (name, kind) in enumerate(kinds.items(), 1)
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{each}</Relationships>'
