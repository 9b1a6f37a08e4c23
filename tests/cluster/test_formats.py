"""Single records as releases wrote them. Never rewrite these fixtures.

tests/stored has a whole cluster.
"""

import json
from pathlib import Path

import pytest

from moodwire.errors import BadRecordError, MoodwireError
from moodwire.kafka_topics import partition_of
from moodwire.streams.alerting.state import decode_state
from moodwire.streams.cluster import wire

OPENERS = [
    wire.decode_tweets,
    wire.decode_deletions,
    wire.decode_signals,
    wire.decode_window,
    wire.decode_evicted,
    decode_state,
]


def fixture(name):
    return (Path(__file__).parent / name).read_bytes()


def test_the_table_values_open():
    brand = decode_state(fixture("format-1/brand.bin"))
    ((id, shift),) = brand.open.items()
    assert [(notice.event, notice.subject, notice.route) for notice in brand.unsent] == [
        ("detected", id, "webhook_url")
    ]
    assert (shift.kind, shift.live, brand.needs_tallies) == ("negative", True, True)
    assert wire.decode_evicted(fixture("format-2/evicted.bin")) == {"16": 0, "17": 1}
    assert partition_of("ann", 6) == 3


@pytest.mark.parametrize("opener", OPENERS)
def test_a_newer_format_is_refused_by_name_and_not_set_aside(opener):
    with pytest.raises(MoodwireError, match="has format 8") as newer:
        opener(b"\x08\x90")
    assert not isinstance(newer.value, BadRecordError)


def test_a_dead_letter_keeps_its_shape():
    letter = json.loads(fixture("format-1/dead-letter.json"))
    parts = letter["stage"], letter["reason"], letter["place"], letter["record"].encode()
    assert json.loads(wire.dead_letter(*parts)) == letter


def test_a_worker_stops_at_a_newer_table(cluster):
    cluster.run("setup", "--partitions", 1)
    cluster.send(b"\x08\x90", topic="author-changelog", key=b"ann")
    worker = cluster.worker("--role", "windows")
    assert worker.process.wait(90)
    assert "a window in the changelog has format 8" in worker.said
