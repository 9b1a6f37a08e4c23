"""Panels and other saved objects, in the shape that Kibana 8 exports and Kibana 9 upgrades."""

import json
from typing import Any

Json = dict[str, Any]
_LAYER = "layer"
_COLOURS = {"negative": "#c2480a", "neutral": "#aab2c0", "positive": "#1769c2"}  # as on the page
# These name each object's shape, not a Kibana release.
_VERSIONS = {"index-pattern": "8.0.0", "search": "10.3.0", "dashboard": "10.2.0"}
_GRID_WIDTH, _ROW_HEIGHT = 48, 14
_INDEX_REFERENCE = "kibanaSavedObjectMeta.searchSourceJSON.index"


def measure(label: str, operation: str = "count", field: str = "___records___") -> Json:
    column = {"label": label, "customLabel": True, "operationType": operation, "sourceField": field}
    return column | {"dataType": "number", "isBucketed": False, "scale": "ratio", "params": {}}


def count_of(label: str) -> Json:
    """A measure that counts the documents with this label."""
    return measure(label.capitalize()) | {"filter": _kql(f"label: {label}")}


def net_sentiment() -> Json:
    """The column of a formula, and the hidden columns that Lens expects for the formula's parts."""
    text = "(count(kql='label: positive') - count(kql='label: negative')) / count()"
    parts = {"netX0": count_of("positive"), "netX1": count_of("negative"), "netX2": measure("All")}
    difference = {"type": "function", "name": "subtract", "args": ["netX0", "netX1"]}
    tree = {"type": "function", "name": "divide", "args": [difference, "netX2"]}
    percent = {"id": "percent", "params": {"decimals": 0}}
    formula = {"formula": text, "isFormulaBroken": False, "format": percent}

    def derived(operation: str, params: Json, references: list[str]) -> Json:
        column = measure("Net sentiment", operation) | {"params": params, "references": references}
        return {key: value for key, value in column.items() if key != "sourceField"}

    math = derived("math", {"tinymathAst": tree}, list(parts))
    return {"net": derived("formula", formula, ["netX3"]), **parts, "netX3": math}


def _time() -> Json:
    params = {"interval": "auto", "includeEmptyRows": True, "dropPartials": False}
    bucket = {"dataType": "date", "isBucketed": True, "scale": "interval", "params": params}
    return measure("Time", "date_histogram", "created_at") | bucket


def top(label: str, field: str, most: int = 10, by: Json | None = None) -> Json:
    """A split by a field's top values, ranked by count or `by` a measure (not a formula)."""
    params = {
        "size": most,
        "orderBy": {"type": "custom"},
        "orderAgg": by or measure("Count"),
        "orderDirection": "desc",
        "otherBucket": False,
        "missingBucket": False,
        "parentFormat": {"id": "terms"},
    }
    bucket = {"dataType": "string", "isBucketed": True, "scale": "ordinal", "params": params}
    return measure(label, "terms", field) | bucket


def chart(title: str, view: str, form: str, split: Json, measures: Json, query: str) -> Json:
    """A chart of the first measure over time.

    The split comes before the time, so that every step of time has the same values.
    """
    columns = {"split": split, "time": _time()} | measures
    layer = {"splitAccessor": "split", "accessors": list(measures)[:1]}
    return _over_time(title, view, form, columns, layer, query)


def moods(title: str, view: str, form: str, query: str) -> Json:
    """A chart with a measure for each label, since Lens ignores the colours of a split chart."""
    columns = {"time": _time()} | {label: count_of(label) for label in _COLOURS}
    colours = [{"forAccessor": label, "color": colour} for label, colour in _COLOURS.items()]
    layer = {"accessors": list(_COLOURS), "yConfig": colours}
    return _over_time(title, view, form, columns, layer, query)


def _over_time(title: str, view: str, form: str, columns: Json, layer: Json, query: str) -> Json:
    data = {"layerId": _LAYER, "layerType": "data", "seriesType": form, "xAccessor": "time"}
    look = {
        "legend": {"isVisible": True, "position": "right"},
        "valueLabels": "hide",
        "preferredSeriesType": form,
        "layers": [data | layer],
    }
    return _panel(title, view, "lnsXY", columns, look, query)


def donut(title: str, view: str, split: Json, query: str) -> Json:
    layer = {
        "layerId": _LAYER,
        "layerType": "data",
        "primaryGroups": ["split"],
        "metrics": ["count"],
        "numberDisplay": "percent",
        "categoryDisplay": "default",
        "legendDisplay": "show",
    }
    columns = {"split": split, "count": measure("Mentions")}
    return _panel(title, view, "lnsPie", columns, {"shape": "donut", "layers": [layer]}, query)


def table(title: str, view: str, rows: Json, measures: Json, query: str = "") -> Json:
    columns = {"split": rows} | measures
    shown = [{"columnId": id} for id in columns if not id.startswith("netX")]
    look = {"layerId": _LAYER, "layerType": "data", "columns": shown}
    return _panel(title, view, "lnsDatatable", columns, look, query)


def _kql(query: str) -> Json:
    return {"query": query, "language": "kuery"}


def _panel(title: str, view: str, kind: str, columns: Json, look: Json, query: str) -> Json:
    layer = {"columns": columns, "columnOrder": list(columns), "incompleteColumns": {}}
    reference = {
        "type": "index-pattern",
        "id": view,
        "name": f"indexpattern-datasource-layer-{_LAYER}",
    }
    state = {
        "visualization": look,
        "query": _kql(query),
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


def data_view(id: str, pattern: str, time_field: str) -> Json:
    attributes = {"name": id, "title": pattern, "timeFieldName": time_field}
    return _saved("index-pattern", id, attributes, [])


def search(id: str, title: str, view: Json, columns: list[str]) -> Json:
    attributes = {
        "title": title,
        "columns": columns,
        "sort": [[view["attributes"]["timeFieldName"], "desc"]],
        "kibanaSavedObjectMeta": _source(indexRefName=_INDEX_REFERENCE),
    }
    return _saved("search", id, attributes, [_to(view, _INDEX_REFERENCE)])


def dashboard(
    id: str, title: str, controls: list[tuple[Json, str]], rows: list[list[Json]]
) -> Json:
    """`rows` hold Lens panels and saved searches. Each control is a data view and a field."""
    panels, references = [], []
    for y, row in enumerate(rows):
        width = _GRID_WIDTH // len(row)
        for x, content in enumerate(row):
            index = f"{y}-{x}"
            if content["type"] == "search":
                panel = {"type": "search", "embeddableConfig": {}, "panelRefName": f"panel_{index}"}
                inner = [_to(content, f"panel_{index}")]
            else:
                panel, inner = content, content["embeddableConfig"]["attributes"]["references"]
            grid = {"x": x * width, "y": y * _ROW_HEIGHT, "w": width, "h": _ROW_HEIGHT, "i": index}
            panels.append(panel | {"panelIndex": index, "gridData": grid})
            references += [ref | {"name": f"{index}:{ref['name']}"} for ref in inner]

    lists = {}
    for order, (view, field) in enumerate(controls):
        settings = {
            "id": field,
            "fieldName": field,
            "title": field.capitalize(),
            "enhancements": {},
        }
        lists[field] = {"type": "optionsListControl", "order": order, "explicitInput": settings}
        lists[field] |= {"grow": True, "width": "medium"}
        references.append(_to(view, f"controlGroup_{field}:optionsListDataView"))
    ignored = ("ignoreFilters", "ignoreQuery", "ignoreTimerange", "ignoreValidations")
    attributes = {
        "title": title,
        "description": "",
        "panelsJSON": json.dumps(panels),
        "optionsJSON": json.dumps(
            {"useMargins": True, "syncColors": True, "hidePanelTitles": False}
        ),
        "controlGroupInput": {
            "chainingSystem": "HIERARCHICAL",
            "controlStyle": "oneLine",
            "ignoreParentSettingsJSON": json.dumps(dict.fromkeys(ignored, False)),
            "panelsJSON": json.dumps(lists),
        },
        "timeRestore": True,
        "timeFrom": "now-24h",
        "timeTo": "now",
        "refreshInterval": {"pause": False, "value": 30_000},
        "kibanaSavedObjectMeta": _source(),
    }
    return _saved("dashboard", id, attributes, references)


def _saved(kind: str, id: str, attributes: Json, references: list[Json]) -> Json:
    versions = {"coreMigrationVersion": "8.8.0", "typeMigrationVersion": _VERSIONS[kind]}
    return {"type": kind, "id": id, "attributes": attributes, "references": references} | versions


def _to(target: Json, name: str) -> Json:
    return {"type": target["type"], "id": target["id"], "name": name}


def _source(**more: str) -> Json:
    source = {"query": _kql(""), "filter": [], **more}
    return {"searchSourceJSON": json.dumps(source)}
