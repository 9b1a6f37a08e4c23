"""The addresses of the API. Whatever is put in one gets an answer or a plain refusal."""

import csv
import io
import re
from pathlib import Path
from urllib.parse import urlencode

import urllib3
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.page.stage import COMPLAINTS, END
from tests.support import fetch

ROUTES = (
    "overview details worst-hour story people inbox count feed copies tweet explanation export.csv"
)
SOUND = {
    "period": ["1m", "6h", "2024-11-03", "1730000000..", "..2001-01-01", "9999-12-31", "99999w"],
    "zone": ["Australia/Lord_Howe", "Pacific/Kiritimati", "Europe", "../UTC"],
    "brand": ["sparo", "<i>Zen</i>"],
    "label": ["neutral"],
    "show": ["unscored", "left-out"],
    "words": ['"lost', "-", "from:", "(a OR", "a NEAR/2 b", "lang:de", "%"],
    "topic": ["none"],
    "author": ["@Ann"],
    "intent": ["harm"],
    "copies": ["0 Same here", "7"],
    "closed": ["true"],
    "after": ["1730000000.0_t1", "_"],
    "id": ["reply"],
}
VALUES = {name: st.sampled_from(sound) | st.text(max_size=6) for name, sound in SOUND.items()}


@settings(max_examples=120)
@given(st.sampled_from(ROUTES.split()), st.data())
def test_any_view_is_answered_or_refused(stage, route, data):
    names = data.draw(st.lists(st.sampled_from(list(VALUES)), max_size=3))
    fields = {"period": "2h"} | {name: data.draw(VALUES[name]) for name in names}
    reply = urllib3.request("GET", f"{stage.address}/api/{route}", fields=fields, timeout=60)
    assert reply.status in (200, 400, 404)


def test_the_manuals_addresses_agree_with_each_other(stage):
    manual = (Path(__file__).parents[2] / "docs/page.md").read_text()
    named = re.findall(r"^\| `/api/([\w.]+)`", manual, re.MULTILINE)
    assert named == ["state", "report.json", "count", "feed", "export.csv"]
    state, view = stage.api("state"), {"brand": "Bigair", "period": "2024-10-28..2024-11-04"}
    assert (state["brands"][0], state["span"][1]) == ("Acme", END - 1)
    (reported,) = stage.api("report.json", **view)["brands"]
    assert reported["negative"] == stage.api("count", **view)["negative"] == COMPLAINTS
    ids, after = [], ""
    while after is not None:
        page = stage.api("feed", **view, label="negative", count=1000, after=after)
        ids, after = ids + [post["result"]["id"] for post in page["posts"]], page["next"]
    table = fetch(f"{stage.address}/api/export.csv?{urlencode(view)}&label=negative")
    rows = csv.DictReader(io.StringIO(table.removeprefix("\ufeff")))
    assert sorted(row["id"] for row in rows) == sorted(ids)
    assert len(ids) == COMPLAINTS
