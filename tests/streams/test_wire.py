from datetime import UTC, datetime

from moodwire.errors import BadRecordError
from moodwire.kafka_topics import partition_of
from moodwire.records import Entry, InContext, Parent, Post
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


def test_a_batch_of_release_0_2_keeps_a_posts_former_id_and_text():
    written = (
        b"\x03\x92\x97\xde\x00\x06\xa6action\xa5label\xa2id\xa11\xa4text\xa3Q&A"
        b"\xaacreated_at\xd6\xffe\xe1\x1a\x80\xb2moodwire_former_id\xa4mw-1"
        b"\xb4moodwire_former_text\xa7Q&amp;A\x91\x99\xa10\xa2Hi\xd6\xffe\xe1\x1a\x80"
        b"\x00\xc2\xc0\xc2\xc0\xc0\x90\x90\xcb\x00\x00\x00\x00\x00\x00\x00\x00\x90\x00"
        b"\x97\xde\x00\x03\xa6action\xa7context\xa2id\xa12\xa4text\xa2Hi"
        b"\x90\x90\x90\xcb\x00\x00\x00\x00\x00\x00\x00\x00\x90\x00"
    )
    time = datetime(2024, 3, 1, tzinfo=UTC)
    post = Post("1", "Q&A", created_at=time, other_ids=("mw-1",), other_texts=("Q&amp;A",))
    assert wire.decode_tweets(written) == [
        InContext(post, author=(Entry("0", "Hi", time),)),
        InContext(Parent("2", "Hi")),
    ]


def test_a_damaged_batch_of_release_0_2_is_refused_and_stops_no_worker():
    for written in (b"\x03\x91\x90", b"\x03\x91\x91\x01", b"\x03\x91\x91\x80"):
        assert [type(found) for found in wire.decode_tweets(written)] == [BadRecordError]
