"""Writes a table as CSV or Parquet; xlsx.py writes it as a workbook.

A table comes in batches of columns, so that a column's kind is looked at once for all its cells.
"""

import codecs
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from typing import IO, Any, Literal, NamedTuple

import msgspec

# A "given" column is text from the user's own file, in which a number may stand.
CellKind = Literal["text", "given", "number", "count", "flag", "time"]
ColumnBatch = Sequence[Sequence[Any]]  # An empty cell is None.


class OutputTable(NamedTuple):
    kinds: dict[str, CellKind]  # by heading
    batches: Iterator[ColumnBatch]


NEGATIVE = re.compile(r"-[0-9]{1,15}(?:\.[0-9]{1,15})?")
_FORMULA_SIGNS = frozenset("=+-@＝＋－＠")


def write_csv(stream: IO[bytes], table: OutputTable, for_file: bool) -> None:
    """All text is quoted, or a sheet that splits at semicolons would find a formula after one."""
    if for_file:  # Without a byte-order mark, Excel garbles emoji.
        stream.write(codecs.BOM_UTF8)
    stream.write(f"{','.join(_quoted(table.kinds))}\r\n".encode())
    for columns in table.batches:
        rows = zip(*map(_csv_cells, table.kinds.values(), columns), strict=True)
        stream.write("".join([f"{','.join(row)}\r\n" for row in rows]).encode())


def _csv_cells(kind: CellKind, cells: Sequence[Any]) -> list[str]:
    if kind == "given":  # A negative number stays a number, and is not guarded as a formula.
        pairs = zip(cells, _quoted(cells), strict=True)
        return [cell if NEGATIVE.fullmatch(cell or "") else quoted for cell, quoted in pairs]
    if kind in ("text", "time"):
        return _quoted(msgspec.to_builtins(cells) if kind == "time" else cells)
    return ['""' if cell is None else str(cell) for cell in cells]


def _quoted(cells: Iterable[str | None]) -> list[str]:
    """A leading apostrophe keeps a spreadsheet from running a cell as a formula."""
    return [
        ("\"'" if cell.lstrip()[:1] in _FORMULA_SIGNS else '"') + cell.replace('"', '""') + '"'
        if cell
        else '""'
        for cell in cells
    ]


_EPOCH, _MICROSECOND = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)
_PARQUET_GROUP_ROWS = 50_000  # The library holds one group of rows in memory.


def write_parquet(stream: IO[bytes], table: OutputTable) -> None:
    from arro3.core import Array, DataType, Field, RecordBatch, RecordBatchReader, Schema
    from arro3.io import write_parquet as write  # They are slow to import.

    types = {
        "text": DataType.string(),
        "given": DataType.string(),
        "number": DataType.float64(),
        "count": DataType.int64(),
        "flag": DataType.bool(),
        "time": DataType.timestamp("us", tz="UTC"),
    }
    fields = [Field(n, types[kind]) for n, kind in table.kinds.items()]
    schema = Schema(fields)
    # An error that reaches the library makes it panic, so ours wait here until it has returned.
    failures: list[BaseException] = []

    def array(kind: CellKind, cells: Sequence[Any]) -> Array:
        if kind != "time":
            return Array(cells, types[kind])
        ticks = [time and (time - _EPOCH) // _MICROSECOND for time in cells]
        return Array(ticks, types["count"]).cast(types["time"])

    def batches() -> Iterator[RecordBatch]:
        try:
            for columns in itertools.takewhile(lambda _: not failures, table.batches):
                yield RecordBatch(list(map(array, table.kinds.values(), columns)), schema=schema)
        except BaseException as error:
            failures.append(error)

    def pass_on(data: bytes) -> int:
        try:
            stream.write(data)
        except BaseException as error:
            failures.append(error)
        return len(data)

    # The library asks for a file that can seek, but never does so. A pipe will do.
    sink: Any = SimpleNamespace(write=pass_on, flush=lambda: None, seek=None)
    reader = RecordBatchReader.from_batches(schema, batches())
    write(reader, sink, compression="snappy", max_row_group_size=_PARQUET_GROUP_ROWS)
    if failures:
        raise failures[0]
