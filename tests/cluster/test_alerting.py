"""An incident goes into Kafka, and comes out of the webhook, the index and Alertmanager."""

import json
import re
import shutil
import time
from contextlib import ExitStack
from pathlib import Path

import yaml

from moodwire.dashboards.kibana.objects import saved_objects
from tests import servers
from tests.cluster.driver import documents
from tests.cluster.harness.fleet import Fleet
from tests.dashboards.test_kibana import lenses, of_type
from tests.dashboards.test_rules import FOLDER
from tests.outside import Receiver
from tests.support import eventually, fetch, incident, jsonl
from tests.test_alerts import calm_after


def start_monitoring(stack, workers, receiver):
    """Prometheus and Alertmanager with the shipped files, but for the addresses and intervals."""
    shutil.copy(FOLDER / "alerts.yml", ".")
    routing = (FOLDER / "alertmanager.yml").read_text().replace("    # webhook", "    webhook")
    routing = routing.replace(
        "#   - url: https://example.com/your-hook", f"  - url: {receiver.url}"
    )
    Path("alertmanager.yml").write_text(routing)
    manager, prometheus = (f"127.0.0.1:{servers.free_port()}" for _ in range(2))
    config = yaml.safe_load((FOLDER / "prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["alerting"]["alertmanagers"][0]["static_configs"] = [{"targets": [manager]}]
    (job,) = config["scrape_configs"]
    del job["dns_sd_configs"]
    job["static_configs"] = [{"targets": [w.address.removeprefix("http://") for w in workers]}]
    Path("prometheus.yml").write_text(yaml.safe_dump(config))
    for name, address, more in (
        ("alertmanager", manager, ["--storage.path=am", "--cluster.listen-address="]),
        ("prometheus", prometheus, ["--storage.tsdb.path=prom"]),
    ):
        program = servers.program(name)
        command = [program, f"--config.file={name}.yml", f"--web.listen-address={address}", *more]
        stack.callback(
            servers.stop,
            servers.start(
                command, Path(f"{name}.log"), servers.ready_at(f"http://{address}/-/ready")
            ),
        )


def aggregation_of(state, layer):
    """The request that a Lens panel stands for, with the dashboard narrowed to Acme."""

    def query_of(kql):
        query = re.sub(r"\b(and|not)\b", lambda word: word[0].upper(), kql["query"])
        return {"query_string": {"query": query or "*"}}

    measures, buckets = {}, []
    for name in layer["columnOrder"]:
        column = layer["columns"][name]
        field = {"field": column.get("sourceField")}
        if column["operationType"] == "max":
            measures[name] = {"max": field}
        elif "filter" in column:
            measures[name] = {"filter": query_of(column["filter"])}
        elif column["operationType"] == "terms":
            buckets.append({"terms": field | {"size": column["params"]["size"]}})
        elif column["operationType"] == "date_histogram":
            buckets.append({"date_histogram": field | {"fixed_interval": "1h"}})
    aggregations = measures
    for bucket in reversed(buckets):
        aggregations = {"by": bucket | {"aggs": aggregations}}
    filters = [query_of(state["query"]), {"match_phrase": {"brands": "Acme"}}]
    return {"size": 0, "query": {"bool": {"filter": filters}}, "aggs": aggregations}


def test_one_incident_reaches_everyone_once_though_its_worker_is_replaced(cluster, tmp_path):
    end_s = time.time() - 1900
    records = incident(end_s)
    for record in records[1440::2]:
        record |= {"reply_to_id": "the-thread", "followers": 10}
    cluster.run("setup", "--partitions", 3)
    with ExitStack() as stack:
        hook, paged = stack.enter_context(Receiver()), stack.enter_context(Receiver())
        fleet = Fleet(tmp_path, webhook_url=hook.url, **cluster.settings)
        cluster.run("brands", "--cluster", "--add", "Acme", "--topic", "Lids=lid")
        stack.enter_context(fleet).switch_on("short waits")
        workers = [fleet.start() for _ in range(2)]
        cluster.settle(*workers)
        start_monitoring(stack, workers, paged)
        cluster.run("produce", "-", stdin=jsonl(records))

        (alert,) = eventually(lambda: paged.bodies)[0]["alerts"]
        assert alert["annotations"]["summary"] == "Acme: a negative shift"
        eventually(lambda: hook.bodies)
        (owner,) = [w for w in workers if w.metric("moodwire_shift_open")]
        fleet.stop(owner)
        cluster.run("produce", "-", stdin=jsonl(records + calm_after(end_s)))
        eventually(lambda: len(hook.bodies) > 1)
    told = [(body["event"], body["shift"]["kind"]) for body in hook.bodies]
    assert told == [("detected", "negative"), ("ended", "negative")]
    (shift,) = documents(cluster.search_url, f"{cluster.prefix}-shifts")
    assert shift == hook.bodies[1]["shift"]
    assert [driver["term"] for driver in shift["drivers"]["conversations"]] == ["the-thread"]
    assert "leaking lid" in shift["themes"][0]["name"].lower()

    objects = saved_objects(cluster.prefix)
    patterns = {
        view["id"]: view["attributes"]["title"] for view in of_type("index-pattern", objects)
    }
    for view, state, layer in lenses(objects):
        reply = fetch(
            f"{cluster.search_url}/{patterns[view]}/_search", aggregation_of(state, layer)
        )
        assert json.loads(reply)["aggregations"]["by"]["buckets"], layer
