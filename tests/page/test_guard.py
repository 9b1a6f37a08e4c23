"""Who may use the page."""

import urllib3

from tests.support import moodwire

TOKEN = "a-token-of-sixteen-or-more"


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
