"""The few kinds of query that we send to the search server."""

from collections.abc import Iterable
from typing import Any

Json = dict[str, Any]


def with_ids(ids: Iterable[str]) -> Json:
    return {"ids": {"values": list(ids)}}


def among(values: Iterable[str], *fields: str) -> Json:
    listed = list(values)
    return any_of(*({"terms": {field: listed}} for field in fields))


def equal(field: str, value: object) -> Json:
    return {"term": {field: value}}


def within(field: str, **seconds: float) -> Json:
    bounds = {side: round(1000 * time_s) for side, time_s in seconds.items()}
    return {"range": {field: {**bounds, "format": "epoch_millis"}}}


def present(field: str) -> Json:
    return {"exists": {"field": field}}


def all_of(*clauses: Json) -> Json:
    return {"bool": {"filter": clauses}}


def any_of(*clauses: Json) -> Json:
    return {"bool": {"should": clauses}}


def none_of(*clauses: Json) -> Json:
    return {"bool": {"must_not": clauses}}
