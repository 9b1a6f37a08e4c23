import tempfile
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moodwire.connectors.stores.sqlite import mentions
from moodwire.connectors.stores.sqlite.store import SqliteStore
from moodwire.ledger import Ledger
from moodwire.model.serving.labeler import BatchLabeler
from moodwire.records import DeletePost, Parent, Post
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.embedded.ingest import Ingest
from moodwire.streams.pipeline.labelling import Labelling

LABELLING = Labelling(BatchLabeler.load("vader"))
actions = st.sampled_from([Post, Post, Post, Parent, DeletePost])
events = st.tuples(st.sampled_from("12345"), st.integers(0, 1), actions)


def event(id, edits, kind):
    return DeletePost(id) if kind is DeletePost else kind(id, f"take {edits}", "ann", edits=edits)


def outcome(batches, overlap):
    with tempfile.TemporaryDirectory() as folder, SqliteStore(Path(folder)) as store:
        ledger, seen = Ledger(print), []
        monitor = Ingest(store, LABELLING, Brands({}), ledger, max_keys=10)
        for n, batch in enumerate(batches, 1):
            items = [(event(*drawn), 1e9 + n) for drawn in batch]
            seen += monitor.process(items, more=overlap and n < len(batches))
        return seen, list(store.latest(100)), ledger.counts


@settings(max_examples=40)
@given(st.lists(st.lists(events, max_size=4), min_size=2, max_size=6))
def test_leaving_a_batch_with_the_model_changes_nothing_that_is_stored(batches):
    assert outcome(batches, overlap=True) == outcome(batches, overlap=False)


def test_a_row_under_its_alias_is_a_repeat_while_the_first_is_still_with_the_model(tmp_path):
    batches = [[Post("a", "Thanks", alias="b")], [Post("c", "Hello")], [Post("b", "Thanks")]]
    with SqliteStore(tmp_path) as store:
        monitor = Ingest(store, LABELLING, Brands({}), Ledger(print), max_keys=10)
        for batch in batches:
            list(monitor.process([(post, 1e9) for post in batch], more=batch is not batches[-1]))
        assert [tweet.id for tweet in store.latest(10)] == ["a", "c"]


def test_ctrl_c_leaves_nothing_of_the_batch_that_is_being_stored(tmp_path):
    with SqliteStore(tmp_path) as store:
        monitor = Ingest(store, LABELLING, Brands({}), Ledger(print), max_keys=10)
        list(monitor.process([(Post("1", "Hi"), 1e9)]))
        interrupted = mock.patch.object(mentions, "add_mentions", side_effect=KeyboardInterrupt)
        with interrupted, pytest.raises(KeyboardInterrupt):
            list(monitor.process([(Post(id, "Hi"), 1e9) for id in "23"]))
        store.write([], [])
        assert [tweet.id for tweet in store.latest(10)] == ["1"]
