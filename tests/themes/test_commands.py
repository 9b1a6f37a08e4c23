import json
from pathlib import Path

import pytest

from tests.support import moodwire, parsed, write_jsonl

ROWS = [{"id": "1", "text": "My parcel is lost"}, {"id": "2", "text": "No refund for the parcel"}]


def topics_after_watch(**settings):
    moodwire("watch", "tweets.jsonl", "--once", model="vader", port=0, **settings)
    return {result["id"]: result["topics"] for result in parsed(moodwire("export").stdout)}


@pytest.mark.slow
def test_topics_of_the_settings_and_of_the_command_reach_new_and_stored_tweets():
    write_jsonl(Path("tweets.jsonl"), ROWS)
    Path("moodwire.toml").write_text('[topics]\nDelivery = "parcel"')
    assert topics_after_watch() == {"1": ["Delivery"], "2": ["Delivery"]}
    listed = moodwire("brands", "--topic", "Refund", "--remove-topic", "delivery").stdout
    assert listed == "topic: Refund\n"
    assert [r["id"] for r in parsed(moodwire("export", "--topic", "refund").stdout)] == ["2"]
    assert topics_after_watch() == {"1": [], "2": ["Refund"]}


def test_a_bad_topic_is_refused_before_any_work():
    said = moodwire("watch", "-", topics=json.dumps({"Late": "a OR"}), status=2).stderr
    assert "topic 'Late', at character 5" in said
    assert not Path(".moodwire").exists()
