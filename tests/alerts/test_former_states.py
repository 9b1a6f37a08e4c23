"""Saved states as release 0.2 wrote them."""

from pathlib import Path

import msgspec
import pytest

from moodwire.ports import Selection
from moodwire.streams.alerting.state import decode_state
from moodwire.streams.brands.mentions import Brands
from tests.alerts.desk import Inbox, Stream

BRAND, TOPICS = (
    (Path(__file__).parent / "format-2" / name).read_bytes() for name in ("brand.bin", "topics.bin")
)


def test_a_notice_that_waited_for_the_webhook_is_sent_once(new_desk):
    webhook = Inbox()
    webhook.name = "webhook_url"
    desk = new_desk(routes=[webhook])
    desk.store.save_state({"detector Acme": BRAND})
    for _ in range(2):
        desk.restart()
        desk.settle()
    assert [(n.notice_id, n.shift.routes) for n in webhook] == [
        ("s1-detected", ["webhook_url", "ops"])
    ]


@pytest.mark.parametrize(("is_timed", "told"), [(False, ["webhook_url"]), (True, [])])
def test_the_webhook_was_told_of_a_shift_that_began_under_release_0_1(is_timed, told):
    saved = msgspec.msgpack.decode(BRAND[1:])
    shift = saved["open"]["s1"]
    shift["routes"], shift["announced_at"] = [], shift["started_at"] if is_timed else None
    assert decode_state(BRAND[:1] + msgspec.msgpack.encode(saved)).open["s1"].routes == told


def test_a_query_with_a_small_not_is_read_as_the_catalogue_reads_it():
    saved = msgspec.msgpack.decode(BRAND[1:]) | {"basis": {"query": "acme not pie"}}
    assert decode_state(BRAND[:1] + msgspec.msgpack.encode(saved)).basis.query == "acme NOT pie"


def test_a_topic_that_had_reached_only_some_posts_reaches_the_rest(desk):
    desk.take(posts := Stream().run(1))
    desk.store.save_state({"detector topics\t": TOPICS})
    desk.brands = Brands({"Acme": ""}, topics={"Items": "item"})
    desk.restart()
    assert desk.settle().queries.count(Selection(brand="Acme", topic="Items")).total == len(posts)
