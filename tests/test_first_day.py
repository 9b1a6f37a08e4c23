"""From an empty folder, one `watch` gives a baseline, a week's report and people by name."""

import json

import pytest

from tests.first_day import Networks
from tests.outside import Receiver
from tests.support import eventually, fetch, moodwire


@pytest.mark.slow
def test_one_watch_has_a_week_to_show_and_stores_each_post_once(background):
    def start(*arguments, **settings):
        alerts = {"routes": json.dumps({"all": {"url": receiver.url}}), "model": "vader"}
        return background("watch", *arguments, port=0, **settings | alerts)

    with Networks() as networks, Receiver() as receiver:
        watch = networks.through_faults(start, lambda watch: watch.listed())
        eventually(lambda: watch.metric("moodwire_coverage", brand="Acme", state="covered"))
        people = fetch(f"{watch.address}/api/people?brand=Acme&period=7d")
        (by_did,) = watch.listed(words="from:did:plc:user7")
        assert (by_did["author"], by_did["followers"]) == ("user7.bsky.social", 70)
        assert watch.stop() == 0
    assert "user299.bsky.social" in people
    report = json.loads(moodwire("report", "--period", "7d", "--format", "json").stdout)
    assert report["brands"][0]["volume"]["value"] == len(networks.texts)
    assert not receiver.bodies
