"""The page's API on the real servers. tests/page has the page in a browser."""

import json
import time
import urllib.error
import urllib.request
from urllib.parse import urlencode

import msgspec
import pytest

from moodwire.connectors.stores.search.migrations import open_indices
from moodwire.connectors.stores.search.store import SearchStore
from moodwire.records import Coverage, Post
from moodwire.settings import Settings
from moodwire.streams.health import Heartbeats
from tests.cluster.harness.fleet import Fleet, Worker
from tests.support import eventually, fetch, jsonl
from tests.themes.shop import tweets

TOKEN = "a-token-of-16-or-more"


def test_the_page_reads_corrects_and_edits_the_cluster_behind_its_token(
    cluster, background, tmp_path, stand_in
):
    cluster.run("setup", "--partitions", 1)
    settings = cluster.settings | {"elasticsearch_url": stand_in.url}
    page = background("serve", port=0, token=TOKEN, **settings)

    def api(path, body=None, **query):
        url = f"{page.address}/api/{path}?{urlencode({'brand': 'Acme', 'period': 'all'} | query)}"
        headers = {"authorization": f"Bearer {TOKEN}", "content-type": "application/json"}
        request = urllib.request.Request(url, body and json.dumps(body).encode(), headers)
        with urllib.request.urlopen(request, timeout=60) as reply:
            return json.load(reply)

    def topics():
        return {topic["name"]: topic["count"] for topic in api("topics")["topics"]}

    with pytest.raises(urllib.error.HTTPError, match="401"):
        fetch(f"{page.address}/api/state")
    assert api("state")["sources"][0]["state"] == "Waiting for a worker"

    rows = [
        msgspec.to_builtins(Post.of(result))
        for result in tweets(36, subjects=("parcel", "hold", "app"))
    ]
    for row in rows:
        row["text"] += ". I hate it, awful, horrible"
    with Fleet(tmp_path, model="vader", **cluster.settings) as fleet:
        fleet.switch_on("short waits")
        cluster.settle(fleet.start())
        cluster.run("produce", "-", stdin=jsonl(rows))
        eventually(lambda: api("count")["negative"] == 36)
        assert topics()["Long waits on hold"] == 12
        eventually(lambda: "Acme" in api("state")["coverage"])

        api("catalogue", {"kind": "topic", "name": "Phones", "query": "hold"})
        eventually(lambda: api("count", topic="Phones")["negative"] == 12)
        assert topics() == {"Phones": 12}
    api("correction", {"id": "hold-0-1", "label": "positive", "brand": "Acme"})
    (phones,) = api("topics")["topics"]
    assert (phones["negative"], phones["positive"]) == (11, 1)

    shared = SearchStore(open_indices(Settings(**cluster.settings))).shared
    Heartbeats(shared).send({"Acme": Coverage("covered")}, long_ago_s := time.time() - 600)
    assert api("state")["sources"][0]["stalled_s"] == long_ago_s

    def probe(path):
        return Worker.probe(page, path)

    assert probe("/readyz") == "ok"
    stand_in.authorization = "another login"
    eventually(lambda: probe("/readyz") == "503 waiting for the search server")
    assert probe("/healthz") == "ok"
    stand_in.authorization = None
    eventually(lambda: probe("/readyz") == "ok")
    assert page.stop() == 0
