from moodwire.errors import BadRecordError
from moodwire.kafka_topics import partition_of
from moodwire.records import InContext, Post
from moodwire.streams.cluster import wire


def routed(items, partitions):
    return wire.route([(n, item.tweet.author, item) for n, item in items], "topic", partitions)


def test_a_record_holds_only_its_partitions_keys_in_order():
    items = [
        (5, InContext(Post(str(n), "x", f"user{n % 9}" if n % 4 else None))) for n in range(99)
    ]
    records = routed(items, 6)
    assert len(records) == len({record.partition for record in records})
    for record in records:
        assert wire.decode_tweets(record.value) == [
            item
            for _, item in items
            if record.partition == (partition_of(item.tweet.author, 6) if item.tweet.author else 5)
        ]


def test_a_large_batch_is_cut_to_fit_the_broker():
    items = [(0, InContext(Post(str(n), "😡" * 30_000))) for n in range(40)]
    records = routed(items, 1)
    assert max(len(record.value) for record in records) <= wire.MAX_RECORD_BYTES
    assert [item for r in records for item in wire.decode_tweets(r.value)] == [i for _, i in items]


def test_a_dead_letter_fits_the_broker_whatever_the_record():
    letter = wire.dead_letter("read", "why", "where", b"\x00" * 1_000_000)
    assert len(letter) <= wire.MAX_RECORD_BYTES


def test_a_stray_record_does_not_stop_the_worker():
    for value in (b'{"text": "sent to the wrong topic"}', b"", b"\x03" + b"\x91" * 100_000):
        (stray,) = wire.decode_tweets(value)
        assert isinstance(stray, BadRecordError)
