"""JSON that is not one flat record: objects within objects, and tables stored by columns."""

from collections.abc import Iterator, Mapping
from typing import Any

_DEEPEST = 5
_MOST_KEYS = 1000
_BOXES = {"$oid", "$date", "$numberLong", "$numberInt", "$numberDouble"}  # MongoDB's

Json = Mapping[str, Any]


def flattened(record: Json) -> tuple[dict[str, Any], list[str]]:
    """Each value under its path, and the keys that held no object. Those come first.

    >>> flattened({"by": {"name": "ann"}, "at": {"$date": "2024-03-01"}})
    ({'at': '2024-03-01', 'by.name': 'ann'}, ['at'])
    """
    flat: dict[str, Any] = {}
    level: list[tuple[str, Json]] = [("", record)]
    top: list[str] = []
    for depth in range(_DEEPEST):
        inner: list[tuple[str, Json]] = []
        for path, holder in level:
            for key, value in holder.items():
                while isinstance(value, dict) and len(value) == 1 and value.keys() <= _BOXES:
                    (value,) = value.values()
                if isinstance(value, dict):
                    inner.append((f"{path}{key}.", value))
                elif not depth or len(flat) < _MOST_KEYS:
                    flat.setdefault(f"{path}{key}", value)
        level, top = inner, top if depth else list(flat)
    return flat, top


def as_table(record: Json) -> tuple[list[str], Iterator[list[Any]]] | None:
    """The headings and rows of a table that a data frame wrote by columns, or split."""
    headings, rows = record.get("columns"), record.get("data") or record.get("rows")
    if isinstance(headings, list) and isinstance(rows, list):
        is_split = all(isinstance(h, str) for h in headings) and {*map(type, rows)} == {list}
        return (headings, iter(rows)) if is_split else None
    columns = list(record.values())
    if not columns or not columns[0] or {*map(type, columns)} not in ({list}, {dict}):
        return None
    if isinstance(first := columns[0], list):
        is_even = all(len(column) == len(first) for column in columns)
        if len(columns) == 1 or not is_even or all(isinstance(c[0], dict) for c in columns):
            return None
        return list(record), map(list, zip(*columns, strict=True))
    is_index = all(any(map(str.isdigit, key)) for key in first)  # of numbers, ids or times
    if not is_index or any(column.keys() != first.keys() for column in columns):
        return None
    return list(record), ([column[key] for column in columns] for key in first)
