"""What format 1 stored must open in every later release. Never rewrite these fixtures."""

import json
from pathlib import Path

import pytest

from moodwire.errors import BadRecordError, MoodwireError
from moodwire.records import Entry, InContext, Tweet
from moodwire.streams.cluster import wire
from moodwire.streams.shifts.alerts import BrandState
from moodwire.streams.shifts.votes import Voice
from moodwire.topics import partition_of
from tests.support import at, eventually, fetch

WINDOW = (Entry("16", "first #Tea", at(0)), Entry("17", "second", at(1), 1))
OPENERS = {
    "format-1/batch.bin": lambda value: wire.decode_batch(value, InContext),
    "format-1/voices.bin": lambda value: wire.decode_batch(value, Voice),
    "format-1/window.bin": wire.decode_window,
    "format-1/brand.bin": BrandState.decode,
    "format-2/departures.bin": wire.decode_departures,
}


def fixture(name):
    return (Path(__file__).parent / name).read_bytes()


def test_the_records_and_table_values_open():
    batch, (voice,), window, brand, departures = (o(fixture(name)) for name, o in OPENERS.items())
    tweet = Tweet("18", "I love Acme #tea", "ann", at(2), "17", "16", "en")
    assert batch[0] == InContext(tweet, WINDOW, WINDOW[:1], WINDOW, at(3).timestamp())
    assert batch[1].tweet.action == "delete"
    assert (voice.brand, voice.label, voice.again) == ("Acme", "positive", False)
    assert window == WINDOW
    assert brand.unsent == [("detected", brand.detector.incidents[0].shift.id)]
    assert [shift.ending for shift in brand.detector.fall_silent(86_400)] == ["silence"]
    assert departures == {"16": 0, "17": 1}
    assert partition_of("ann", 6) == 3


@pytest.mark.parametrize("name", OPENERS)
def test_a_newer_format_is_refused_by_name_and_not_set_aside(name):
    with pytest.raises(MoodwireError, match="has format 8") as newer:
        OPENERS[name](b"\x08" + fixture(name)[1:])
    assert not isinstance(newer.value, BadRecordError)


def test_a_dead_letter_keeps_its_shape():
    letter = json.loads(fixture("format-1/dead-letter.json"))
    parts = letter["stage"], letter["reason"], letter["place"], letter["record"].encode()
    assert json.loads(wire.dead_letter(*parts)) == letter


def test_a_worker_goes_on_from_format_1_and_stops_at_a_newer_table(cluster):
    url, prefix = cluster.search_url, cluster.prefix
    saved = json.loads(fixture("format-1/indices.json").replace(b"PREFIX", prefix.encode()))
    for kind, template in saved["templates"].items():
        fetch(f"{url}/_index_template/{prefix}-{kind}", template, "PUT")
    for index, document in saved["documents"].items():
        fetch(f"{url}/{prefix}-{index}/_doc/{document['id']}?refresh=true", document, "PUT")
    cluster.run("setup", "--partitions", 1)
    cluster.send(fixture("format-1/window.bin"), topic="author-changelog", key=b"ann")
    cluster.send(fixture("format-1/brand.bin"), topic="brand-changelog", key=b"Acme")
    cluster.send(fixture("format-1/batch.bin"), topic="contexts")
    cluster.send(fixture("format-1/voices.bin"), topic="by-brand")
    cluster.send(
        b'{"id": "9", "text": "deleted"}',
        b'{"id": "19", "text": "x", "author": "ann", "date": "2024-03-02"}',
    )
    worker = cluster.worker("--brand", "Acme", model="vader")
    eventually(cluster.caught_up)
    stored = cluster.indexed(2)
    assert stored["18"] == saved["documents"]["tweets-2024.03"]
    assert stored["19"]["context"]["author"] == ["16", "17"]
    assert worker.metric("moodwire_shift_open", brand="Acme", kind="negative") == 1
    assert worker.stop() == 0

    cluster.send(b"\x08\x90", topic="author-changelog", key=b"ann")
    worker = cluster.worker("--role", "windows")
    assert worker.process.wait(90)
    assert "a window in the changelog has format 8" in worker.said
