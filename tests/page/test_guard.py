"""Who may use the page."""

import json
from inspect import signature
from pathlib import Path

import pytest
import urllib3

from moodwire.dashboards.page.api import Api
from moodwire.dashboards.page.checks import Checks
from moodwire.dashboards.page.downloads import Downloads
from moodwire.dashboards.page.editor import Editor
from moodwire.dashboards.page.inbox import InboxRoutes
from moodwire.errors import MoodwireError
from moodwire.settings import Settings
from tests.support import eventually, generated, moodwire, rows_in, write_jsonl

TOKEN = "a-token-of-sixteen-or-more"
READ_TOKEN = "a-token-for-colleagues"


def ask(watch, path, method="GET", body=None, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return urllib3.request(method, watch.address + path, body=body, headers=headers, redirect=False)


def test_other_sites_can_neither_read_nor_post(background):
    watch = background("watch", "-", "--port", 0, model="vader")
    change = ("/api/correction", "POST", b'{"id": "1", "label": "neutral"}')
    as_json = {"content_type": "application/json"}
    assert ask(watch, "/api/feed").status == 200
    assert ask(watch, "/api/feed", host="rebound.example").status == 403
    assert ask(watch, "/api/feed", sec_fetch_site="same-site").status == 403
    assert ask(watch, *change, **as_json, origin="http://127.0.0.1:1").status == 403
    assert ask(watch, *change, **as_json, origin="null").status == 403
    assert ask(watch, *change, content_type="text/plain").status == 415
    assert ask(watch, *change, **as_json, origin=watch.address).status == 404
    followed_link = ask(watch, "/", sec_fetch_site="cross-site")
    assert "frame-ancestors 'none'" in followed_link.headers["content-security-policy"]
    assert followed_link.status == 200
    for query in ("feed?count=1e9", "feed?label=x", "feed?after=nan_1", "overview?period=..inf"):
        assert ask(watch, f"/api/{query}").status == 400
    for query in ('feed?words="a*+NEAR(+OR+%00', "overview?period=0100-01-01..5000-01-01"):
        assert ask(watch, f"/api/{query}").status == 200
    for entry in (b'{"kind": "brand", "name": "all", "query": ""}', b'{"kind": "x"}', b"\xff"):
        assert ask(watch, "/api/catalogue", "POST", entry, **as_json).status == 400
    assert ask(watch, "/api/catalogue").json() == []


def test_beyond_loopback_needs_a_token():
    assert "set MOODWIRE_TOKEN" in moodwire("watch", "-", status=2, host="0.0.0.0").stderr


def test_with_a_token_no_data_is_served_without_it(background):
    watch = background("watch", "-", "--port", 0, model="vader", token=TOKEN)
    for path in ("/?token=wrongé", "/api/catalogue", "/metrics", "/api/feed"):
        assert ask(watch, path).status == 401
    assert ask(watch, path, authorization=f"Bearer {TOKEN}", host="acme.example").status == 200
    login = ask(watch, f"/?brand=Acme&token={TOKEN}")
    assert login.headers["location"] == "./?brand=Acme"
    cookie = login.headers["set-cookie"].partition(";")[0]
    assert ask(watch, path, cookie=cookie).status == 200
    assert ask(watch, path, cookie=f"{cookie}0").status == 401
    assert TOKEN not in watch.said + cookie


def test_the_read_only_token_changes_nothing_by_any_route(background):
    tweet = next(iter(generated(1))) | {"text": "I love Acme"}
    file, settings = write_jsonl(Path("t.jsonl"), [tweet]), {"model": "vader", "port": 0}
    watch = background(
        "watch", file, "--brand=Acme", token=TOKEN, read_token=READ_TOKEN, **settings
    )
    cookie = ask(watch, f"/?token={READ_TOKEN}").headers["set-cookie"].partition(";")[0]
    eventually(lambda: ask(watch, "/api/state", cookie=cookie).json()["span"])
    parts = [of(*signature(of).parameters) for of in (Api, Checks, Downloads, Editor, InboxRoutes)]
    routes = [
        (f"{route.path}?id={tweet['id']}", route.method)
        for part in parts
        for route in part.routes()
    ]
    change = {"id": tweet["id"], "label": "neutral", "kind": "topic", "name": "a", "query": "a"}
    body = json.dumps(change | {"ids": [], "brand": "Acme", "intent": "wish", "meaning": "other"})

    def refused(**headers):
        headers["content_type"] = "application/json"
        statuses = {route: ask(watch, *route, body, **headers).status for route in routes}
        assert set(statuses.values()) <= {200, 403}
        return {path.partition("?")[0] for (path, _), s in statuses.items() if s == 403}

    def stored():
        return [rows_in(Path(".moodwire"))[table] for table in ("tweets", "catalogue")]

    before, changing = stored(), {"/api/correction", "/api/check", "/api/catalogue", "/api/preview"}
    changing |= {"/api/intent", "/api/meaning", "/api/close", "/api/reopen"}
    assert refused(cookie=cookie) == refused(authorization=f"Bearer {READ_TOKEN}") == changing
    assert stored() == before
    assert ask(watch, "/metrics", authorization=f"Bearer {READ_TOKEN}").status == 200
    both = f"{cookie}; {ask(watch, f'/?token={TOKEN}').headers['set-cookie'].partition(';')[0]}"
    assert refused(cookie=both) == set()
    assert ask(watch, "/sign-out", "POST", cookie=both, origin="http://127.0.0.1:1").status == 403
    assert all(now != then for now, then in zip(stored(), before, strict=True))


@pytest.mark.parametrize("token", [None, READ_TOKEN])
def test_a_read_only_token_that_would_guard_nothing_is_refused(token):
    with pytest.raises(MoodwireError, match="read_token needs a token"):
        Settings.load(token=token, read_token=READ_TOKEN)
