"""The rows of a Parquet file."""

import json
from collections.abc import Iterator
from datetime import date
from typing import IO, Any

from moodwire.connectors.columns.nested import flattened
from moodwire.connectors.files.tables import Record
from moodwire.connectors.services.recognise import Shapes
from moodwire.errors import MoodwireError

_ROWS_AT_ONCE = 256


def parquet_records(file: IO[bytes], shapes: Shapes) -> Iterator[Record]:
    rows = (flattened(row)[0] for row in _rows(file))
    for number, fields in enumerate(shapes.table(rows), 1):
        yield number, [fields]


def _rows(file: IO[bytes]) -> Iterator[dict[str, Any]]:
    from arro3.io import read_parquet

    try:
        for batch in read_parquet(file, batch_size=_ROWS_AT_ONCE):
            rows = batch.to_struct_array().to_pylist()
            yield from json.loads(json.dumps(rows, default=_as_text))
    except (KeyboardInterrupt, GeneratorExit):
        raise
    except BaseException as error:  # a panic in the library is no Exception
        kind = type(error).__name__  # its own words may quote a cell
        raise MoodwireError(f"is Parquet, but cannot be read ({kind}); save it as CSV") from error


def _as_text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return value.isoformat() if isinstance(value, date) else str(value)
