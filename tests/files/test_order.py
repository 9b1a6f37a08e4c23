"""Sorting in memory and on disk are one rule."""

from datetime import UTC, datetime
from unittest import mock

from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from moodwire.connectors.files import order
from moodwire.ledger import Ledger
from moodwire.records import Post

times = st.none() | st.integers(1, 3).map(lambda day: datetime(2024, 3, day, tzinfo=UTC))
ids = st.integers(1, 30).map(str) | st.sampled_from("abcde")
posts = st.builds(Post, ids, st.just("Thanks"), created_at=times, alias=st.none() | st.just("mw-x"))
files = st.sampled_from(["one", "other"])


def drained(rows):
    sorter = order.Sorter(Ledger(print))
    for line, (post, file) in enumerate(rows):
        sorter.add(order.Row(structs.replace(post), file, line))
    return sorter.count, [(row.event, row.file, row.line) for row in sorter.drain()]


@given(st.lists(st.tuples(posts, files), max_size=12, unique_by=lambda row: row[0].id))
def test_rows_come_in_the_same_order_from_memory_and_from_disk(rows):
    in_memory = drained(rows)
    with mock.patch.object(order, "_MOST_HELD_BYTES", 1000):
        assert drained(rows) == in_memory
    assert in_memory[0] == len(in_memory[1]) == len(rows)
