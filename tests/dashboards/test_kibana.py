"""The saved objects, against the ways in which an import succeeds with broken panels."""

import email
import json
import re

import pytest

from moodwire.connectors.search.templates import MAPPINGS, pattern
from moodwire.dashboards.kibana.importing import import_dashboards
from moodwire.dashboards.kibana.objects import saved_objects
from moodwire.errors import MoodwireError
from moodwire.settings import Settings
from tests.outside import Receiver

OBJECTS = json.loads(json.dumps(saved_objects("p")))
TYPES = {"terms": {"keyword"}, "date_histogram": {"date"}, "average": {"float", "integer"}}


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
    return mapping["type"]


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


def test_every_accessor_is_a_column_and_terms_come_first_ranked_by_a_plain_measure():
    for _, state, layer in lenses():
        columns, look = layer["columns"], json.dumps(state["visualization"])
        used = re.findall(
            r'"(?:\w*[aA]ccessors?|columnId|metrics|primaryGroups)": \[?"(\w+)"', look
        )
        assert sorted(used) == sorted(layer["columnOrder"]) == sorted(columns)
        terms = columns[layer["columnOrder"][0]]
        assert terms["operationType"] == "terms"
        assert columns[terms["params"]["orderBy"]["columnId"]]["operationType"] in (
            "count",
            "average",
        )


def test_every_field_is_in_the_index_template_with_a_type_that_suits():
    for view, state, layer in lenses():
        for column in layer["columns"].values():
            if column["operationType"] == "count":
                assert column["sourceField"] == "___records___"
            else:  # so there is no formula, whose hidden columns would have to be written too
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


def test_dashboards_keep_their_period_and_their_controls_have_data_views():
    for dashboard in of_type("dashboard"):
        attributes, views = (
            dashboard["attributes"],
            {r["name"]: r["id"] for r in dashboard["references"]},
        )
        assert (attributes["timeRestore"], attributes["timeFrom"]) == (True, "now-24h")
        for id, control in json.loads(attributes["controlGroupInput"]["panelsJSON"]).items():
            view = views[f"controlGroup_{id}:optionsListDataView"]
            assert field_type(view, control["explicitInput"]["fieldName"]) == "keyword"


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
