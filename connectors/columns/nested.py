"""JSON that is not one flat record: objects within objects, and tables stored by columns."""

import itertools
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
    lists = {name: column for name, column in record.items() if isinstance(column, list)}
    if len(lists) == len(record) > 1 and len({*map(len, lists.values())}) == 1:
        is_plain = any(column and not isinstance(column[0], dict) for column in lists.values())
        return (list(lists), map(list, zip(*lists.values(), strict=True))) if is_plain else None
    columns = {name: column for name, column in record.items() if _is_indexed(column)}
    if 2 * len(columns) <= len(record):
        return None
    index = dict.fromkeys(key for column in columns.values() for key in column)
    if len(index) * len(columns) > 10 * sum(map(len, columns.values())):  # they share too few keys
        return None
    return list(columns), ([column.get(key) for column in columns.values()] for key in index)


def _is_indexed(column: object) -> bool:
    """Whether it is an object whose keys are mostly numbers, ids or times."""
    if not isinstance(column, dict):
        return False
    keys = list(itertools.islice(column, 20))
    return 2 * sum(any(map(str.isdigit, key)) for key in keys) > len(keys)
