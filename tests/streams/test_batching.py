import itertools
import threading

import pytest
from prometheus_client import REGISTRY

from moodwire.records import Post
from moodwire.streams.pipeline.batching import Batcher
from tests.support import eventually


def filled(source, size, wait_s):
    return (batch for batch, _ in Batcher(size, wait_s).batches(source) if batch)


def test_batches_close_by_size_and_the_rest_comes_at_the_end():
    def source(emit):
        for n in range(10):
            emit(Post(str(n), "text"))

    batches = [[post.id for post, _ in b] for b in filled(source, 4, wait_s=3600)]
    assert batches == [["0", "1", "2", "3"], ["4", "5", "6", "7"], ["8", "9"]]


def test_a_batch_closes_by_time_while_the_source_is_silent():
    released = threading.Event()

    def source(emit):
        emit(Post("1", "text"))
        released.wait(60)
        emit(Post("2", "text"))

    batches = filled(source, 100, wait_s=0.01)
    assert len(next(batches)) == 1
    released.set()
    assert [len(batch) for batch in batches] == [1]


def test_a_sources_error_comes_after_its_tweets():
    def source(emit):
        emit(Post("1", "text"))
        raise OSError("gone")

    batches = filled(source, 100, wait_s=3600)
    assert len(next(batches)) == 1
    with pytest.raises(OSError, match="gone"):
        next(batches)


def test_a_stop_hands_on_what_waits_and_an_endless_source_was_held_back():
    inbox, emitted = Batcher(4, wait_s=3600), []

    def source(emit):
        for n in itertools.count():
            emitted.append(str(n))
            emit(Post(str(n), "text"))

    batches = (batch for batch, _ in inbox.batches(source))
    taken = next(batches)
    eventually(lambda: REGISTRY.get_sample_value("moodwire_lag_records", {"topic": "source"}) == 8)
    inbox.stop()
    assert len(emitted) == 12
    taken += itertools.chain.from_iterable(batches)
    assert [post.id for post, _ in taken] == emitted[:12]
