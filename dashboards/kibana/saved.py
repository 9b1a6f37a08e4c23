"""Saved objects: data views, searches and dashboards."""

import json

from moodwire.dashboards.kibana.lens import Json

# These name each object's shape, not a Kibana release.
_VERSIONS = {"index-pattern": "8.0.0", "search": "10.3.0", "dashboard": "10.2.0"}
_GRID_WIDTH, _ROW_HEIGHT = 48, 14
_INDEX_REFERENCE = "kibanaSavedObjectMeta.searchSourceJSON.index"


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
    source = {"query": {"query": "", "language": "kuery"}, "filter": [], **more}
    return {"searchSourceJSON": json.dumps(source)}
