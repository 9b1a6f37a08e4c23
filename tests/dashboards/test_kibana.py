"""The saved objects, against the ways in which an import succeeds with broken panels."""

import email
import json
import re
from pathlib import Path

import pytest

from moodwire.connectors.stores.search.templates import MAPPINGS, pattern
from moodwire.dashboards.kibana.objects import import_dashboards, saved_objects
from moodwire.dashboards.page import server
from moodwire.errors import MoodwireError
from moodwire.records import LABELS
from moodwire.settings import Settings
from tests.outside import Receiver

OBJECTS = json.loads(json.dumps(saved_objects("p")))
TYPES = {"terms": {"keyword"}, "date_histogram": {"date"}, "max": {"long"}}


def of_type(kind, objects=OBJECTS):
    return [found for found in objects if found["type"] == kind]


def panels(objects=OBJECTS):
    dashboards = of_type("dashboard", objects)
    return [(d, panel) for d in dashboards for panel in json.loads(d["attributes"]["panelsJSON"])]


def lenses(objects=OBJECTS):
    """Each Lens panel's data view, state and layer."""
    for _, panel in panels(objects):
        if panel["type"] == "lens":
            attributes = panel["embeddableConfig"]["attributes"]
            (layer,) = attributes["state"]["datasourceStates"]["formBased"]["layers"].values()
            yield attributes["references"][0]["id"], attributes["state"], layer


def field_type(view, path):
    mapping = MAPPINGS[view.removeprefix("p-")]
    for name in path.split("."):
        mapping = mapping["properties"][name]
    return field_type(view, mapping["path"]) if mapping["type"] == "alias" else mapping["type"]


def test_each_object_has_an_id_of_its_own_and_the_versions_of_its_shape():
    versions = {"dashboard": "10.2.0", "search": "10.3.0", "index-pattern": "8.0.0"}
    assert len({found["id"] for found in OBJECTS}) == len(OBJECTS) == 8
    for found in OBJECTS:
        assert found["coreMigrationVersion"] == "8.8.0"
        assert found["typeMigrationVersion"] == versions[found["type"]]
        for reference in found["references"]:
            assert reference["id"] in [target["id"] for target in of_type(reference["type"])]


def test_every_panel_is_referred_to_under_the_name_that_kibana_looks_for():
    for dashboard, panel in panels():
        index, names = panel["panelIndex"], {r["name"]: r for r in dashboard["references"]}
        assert panel["gridData"]["i"] == index
        assert panel["gridData"]["x"] + panel["gridData"]["w"] <= 48
        if panel["type"] == "search":
            assert panel["panelRefName"] == f"panel_{index}"
            assert names[f"{index}:panel_{index}"]["type"] == "search"
            continue
        lens = panel["embeddableConfig"]["attributes"]
        (layer,) = lens["state"]["datasourceStates"]["formBased"]["layers"]
        (reference,) = lens["references"]
        assert reference["name"] == f"indexpattern-datasource-layer-{layer}"
        assert names[f"{index}:{reference['name']}"]["id"] == reference["id"]
        assert set(re.findall(r'"layerId": "(\w+)"', json.dumps(lens))) == {layer}
        assert reference["id"] not in json.dumps(
            lens["state"]
        )  # another space would not rewrite it


def test_every_column_is_shown_or_is_a_part_of_a_formula_and_buckets_come_first():
    for _, state, layer in lenses():
        columns, look = layer["columns"], state["visualization"]
        used = [column["columnId"] for column in look.get("columns", [])]
        for part in look.get("layers", []):
            used += [part[key] for key in ("xAccessor", "splitAccessor") if key in part]
            used += [
                id for key in ("accessors", "metrics", "primaryGroups") for id in part.get(key, [])
            ]
        used += [id for column in columns.values() for id in column.get("references", [])]
        assert sorted(used) == sorted(layer["columnOrder"]) == sorted(columns)
        kinds = [columns[id]["operationType"] for id in layer["columnOrder"]]
        assert kinds == sorted(kinds, key=lambda kind: (kind != "terms", kind != "date_histogram"))


def test_a_formulas_hidden_columns_say_what_its_text_says():
    def written(part, columns):
        if isinstance(part, dict):
            sign = {"subtract": " - ", "divide": " / "}[part["name"]]
            return f"({sign.join(written(arg, columns) for arg in part['args'])})"
        only = columns[part].get("filter")
        return f"count(kql='{only['query']}')" if only else "count()"

    layers = [layer["columns"] for _, _, layer in lenses() if "net" in layer["columns"]]
    assert layers
    for columns in layers:
        (math,) = columns["net"]["references"]
        tree = columns[math]["params"]["tinymathAst"]
        assert written(tree, columns) == f"({columns['net']['params']['formula']})"


def test_a_mood_has_the_pages_colour_in_every_chart():
    page = "".join(path.read_text() for path in Path(server.__file__).parent.rglob("*.css"))
    charts = [
        (look, layer["columns"])
        for _, state, layer in lenses()
        for look in state["visualization"].get("layers", [])
        if "negative" in layer["columns"]
    ]
    assert charts
    for look, columns in charts:
        assert "splitAccessor" not in look  # with one, Lens ignores the colours
        assert [series["forAccessor"] for series in look["yConfig"]] == list(LABELS)
        for series in look["yConfig"]:
            assert (
                columns[series["forAccessor"]]["filter"]["query"]
                == f"label: {series['forAccessor']}"
            )
            assert re.search(rf"--{series['forAccessor']}: [^;]*{series['color']}", page)


def test_every_field_is_in_the_index_template_with_a_type_that_suits():
    for view, state, layer in lenses():
        columns = list(layer["columns"].values())
        for column in columns + [c["params"]["orderAgg"] for c in columns if "size" in c["params"]]:
            if column["operationType"] == "count":
                assert column["sourceField"] == "___records___"
            elif "references" not in column:
                assert field_type(view, column["sourceField"]) in TYPES[column["operationType"]]
        assert all(
            field_type(view, name) for name in re.findall(r"(\S+):", state["query"]["query"])
        )
    for view in of_type("index-pattern"):
        assert field_type(view["id"], view["attributes"]["timeFieldName"]) == "date"
        assert view["attributes"]["title"] == pattern("p", view["id"].removeprefix("p-"))
    for search in of_type("search"):
        (reference,) = search["references"]
        source = json.loads(search["attributes"]["kibanaSavedObjectMeta"]["searchSourceJSON"])
        assert source["indexRefName"] == reference["name"]
        assert all(field_type(reference["id"], name) for name in search["attributes"]["columns"])


def test_dashboards_keep_their_period_and_every_panel_has_the_fields_of_their_controls():
    for dashboard in of_type("dashboard"):
        attributes, views = (
            dashboard["attributes"],
            {r["name"]: r["id"] for r in dashboard["references"]},
        )
        assert (attributes["timeRestore"], attributes["timeFrom"]) == (True, "now-24h")
        for id, control in json.loads(attributes["controlGroupInput"]["panelsJSON"]).items():
            assert f"controlGroup_{id}:optionsListDataView" in views
            for view in {view["id"] for view in of_type("index-pattern")} & set(views.values()):
                assert field_type(view, control["explicitInput"]["fieldName"]) == "keyword"


def test_the_list_of_shifts_leads_with_what_happened():
    (listed,) = [search for search in of_type("search") if search["id"] == "p-incidents"]
    assert listed["attributes"]["columns"][0] == "summary"


def test_the_import_is_the_request_that_kibana_documents():
    with Receiver(answer=b'{"success": true, "successCount": 7}') as kibana:
        import_dashboards(f"{kibana.url}/s/brand/", Settings(prefix="p", elasticsearch_api_key="k"))
    ((path, headers, body),) = kibana.requests
    assert path == "/s/brand/api/saved_objects/_import?overwrite=true"
    assert (headers["kbn-xsrf"], headers["authorization"]) == ("true", "ApiKey k")
    form = email.message_from_bytes(f"content-type: {headers['content-type']}\n\n".encode() + body)
    (part,) = form.get_payload()
    assert part.get_param("name", header="content-disposition") == "file"
    assert part.get_filename().endswith(".ndjson")
    assert [json.loads(line) for line in part.get_payload().splitlines()] == OBJECTS


def test_a_failed_import_is_an_error_though_it_answers_200():
    fault = {"type": "dashboard", "id": "p-overview", "error": {"type": "missing_references"}}
    answer = json.dumps({"success": False, "successCount": 6, "errors": [fault]}).encode()
    with Receiver(401, answer=answer) as kibana:
        for message in ("answered 401", "dashboard p-overview: missing_references"):
            with pytest.raises(MoodwireError, match=message):
                import_dashboards(kibana.url, Settings())
