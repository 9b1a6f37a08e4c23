"""Whatever is put in an address gets an answer or a plain refusal, and never a server's error."""

import urllib3
from hypothesis import given, settings
from hypothesis import strategies as st

ROUTES = (
    "overview details worst-hour story people inbox count feed copies tweet explanation export.csv"
)
SOUND = {
    "period": ["1m", "6h", "2024-11-03", "1730000000..", "..2001-01-01", "9999-12-31", "99999w"],
    "zone": ["Australia/Lord_Howe", "Pacific/Kiritimati", "Europe", "../UTC"],
    "brand": ["spare", "<i>Zen</i>"],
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
