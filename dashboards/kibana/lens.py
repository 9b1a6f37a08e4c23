"""Lens panels, in the shape that Kibana 8 exports and Kibana 9 upgrades."""

from typing import Any

Json = dict[str, Any]
_LAYER = "layer"


def measure(label: str, operation: str = "count", field: str = "___records___") -> Json:
    column = {"label": label, "customLabel": True, "operationType": operation, "sourceField": field}
    return column | {"dataType": "number", "isBucketed": False, "scale": "ratio", "params": {}}


def over_time(field: str) -> Json:
    params = {"interval": "auto", "includeEmptyRows": True, "dropPartials": False}
    bucket = {"dataType": "date", "isBucketed": True, "scale": "interval", "params": params}
    return measure("Time", "date_histogram", field) | bucket


def top(label: str, field: str, size: int = 10) -> Json:
    """Ranked by the panel's first measure."""
    params = {
        "size": size,
        "orderBy": {"type": "column", "columnId": "measure0"},
        "orderDirection": "desc",
        "otherBucket": False,
        "missingBucket": False,
        "parentFormat": {"id": "terms"},
    }
    bucket = {"dataType": "string", "isBucketed": True, "scale": "ordinal", "params": params}
    return measure(label, "terms", field) | bucket


def chart(title: str, view: str, form: str, split: Json, time: Json, y: Json, query: str) -> Json:
    """The split comes first, so that its top values are the same in every step of time."""
    layer = {
        "seriesType": form,
        "xAccessor": "time",
        "splitAccessor": "split",
        "accessors": ["measure0"],
    }
    look = {
        "legend": {"isVisible": True, "position": "right"},
        "valueLabels": "hide",
        "preferredSeriesType": form,
        "layers": [{"layerId": _LAYER, "layerType": "data", **layer}],
    }
    return _panel(title, view, "lnsXY", {"split": split, "time": time, "measure0": y}, look, query)


def donut(title: str, view: str, split: Json, query: str) -> Json:
    layer = {
        "layerId": _LAYER,
        "layerType": "data",
        "primaryGroups": ["split"],
        "metrics": ["measure0"],
        "numberDisplay": "percent",
        "categoryDisplay": "default",
        "legendDisplay": "show",
    }
    columns = {"split": split, "measure0": measure("Mentions")}
    return _panel(title, view, "lnsPie", columns, {"shape": "donut", "layers": [layer]}, query)


def table(title: str, view: str, rows: Json, measures: list[Json], query: str = "") -> Json:
    columns = {"split": rows} | {f"measure{n}": column for n, column in enumerate(measures)}
    look = {"layerId": _LAYER, "layerType": "data", "columns": [{"columnId": c} for c in columns]}
    return _panel(title, view, "lnsDatatable", columns, look, query)


def _panel(title: str, view: str, kind: str, columns: Json, look: Json, query: str) -> Json:
    layer = {"columns": columns, "columnOrder": list(columns), "incompleteColumns": {}}
    reference = {
        "type": "index-pattern",
        "id": view,
        "name": f"indexpattern-datasource-layer-{_LAYER}",
    }
    state = {
        "visualization": look,
        "query": {"query": query, "language": "kuery"},
        "filters": [],
        "datasourceStates": {"formBased": {"layers": {_LAYER: layer}}},
        "internalReferences": [],
        "adHocDataViews": {},
    }
    attributes = {"title": "", "type": "lens", "visualizationType": kind, "state": state}
    return {
        "type": "lens",
        "title": title,
        "embeddableConfig": {
            "attributes": attributes | {"references": [reference]},
            "enhancements": {},
        },
    }
