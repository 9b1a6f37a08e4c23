from hypothesis import given
from hypothesis import strategies as st

from moodwire.connectors.columns import ids
from moodwire.connectors.files.order import Row, Sorter
from moodwire.ledger import Ledger
from moodwire.records import DeleteAccount, DeletePost, Parent, Post
from moodwire.streams.pipeline.reconcile import Deletions, reconcile
from tests.support import at


def verdicts(*tweets, deletions=()):
    return [outcome.verdict for outcome in reconcile(tweets, {}, Deletions(deletions))]


def test_one_id_gives_a_repeat_an_edit_or_a_conflict():
    first = Post("1", "as first written", "ann", at(0))
    assert verdicts(
        first,
        Post("1", "as  first\nwritten", None, at(9)),
        Post("1", "as first…", "ann", at(0)),
        Post("1", "another", "ann", at(9)),
        Post("1", "edited", edits=1),
        first,
        Parent("1", "as a parent", edits=2),
    ) == ["new", "repeated", "repeated", "conflict", "edit", "repeated", "repeated"]


def test_a_match_replaces_a_parent_and_keeps_its_own_time():
    tweets = Parent("1", "cut…", None, at(9)), Post("1", "whole", None, at(0))
    assert (verdicts(*tweets), tweets[1].created_at) == (["new", "new"], at(0))


def test_an_edit_that_another_host_dates_otherwise_is_a_repeat():
    edits = [Post("1", text, edits=1, edited_at=at(s)) for s, text in enumerate("aaba")]
    assert verdicts(*edits) == ["new", "repeated", "edit", "edit"]


def test_a_later_dated_edit_of_a_withdrawn_accounts_tweet_stays_deleted():
    known = {"1": Post("1", "first", None, at(0), author_id="7")}
    edit = Post("1", "edited", None, at(9), author_id="7", edits=1)
    (outcome,) = reconcile([edit], known, Deletions([DeleteAccount("7", at(5))]))
    assert outcome.verdict == "deleted"


def test_a_deletion_reaches_only_its_own_kind():
    tweets = Post("7", "a"), Post("8", "b", author_id="7"), Post("9", "a", repost_of="7")
    assert verdicts(*tweets, deletions=[DeletePost("7")]) == ["deleted", "new", "deleted"]
    assert verdicts(*tweets, deletions=[DeleteAccount("7")]) == ["new", "deleted", "new"]


@given(st.permutations([0, 0, 1, 2, 2, 3]))
def test_a_file_gives_the_last_version_at_the_first_ones_time_in_any_order(versions):
    sorter = Sorter(ledger := Ledger(print))
    sorter.add(Row(Post("2", "RT take 0", None, at(15), repost_of="1"), "f", 0))
    for n in versions:
        sorter.add(Row(Post("1", f"take {n}", None, at(10 * n), edits=n), "f", n))
    found = [(row.event.id, row.event.text, row.event.created_at) for row in sorter.tweets()]
    assert found == [("1", "take 3", at(0)), ("2", "take 3", at(15))]
    assert ledger.counts == {"repeated": 5}


def derived(rows):
    """Each row's id and alias, as a file gives them."""
    giver, sorter = ids.DerivedIds(), Sorter(Ledger(print))
    for row in rows:
        giver.give(post := Post("", *row), post)
        sorter.add(Row(post, "file", 0))
    return [row.event for row in sorter.tweets()]


ROWS = st.tuples(st.sampled_from("abc"), st.none(), st.sampled_from([None, at(0), at(1)]))


@given(st.lists(ROWS, max_size=12), st.randoms())
def test_rows_without_ids_are_known_again_in_any_order_and_none_is_merged(rows, rng):
    stored = {id: post for post in derived(rows) for id in post.ids}
    rng.shuffle(rows)
    again = reconcile(derived(rows), stored, Deletions())
    assert [outcome.verdict for outcome in again] == ["repeated"] * len(rows)
    assert len({post.id for post in stored.values()}) == len(rows)


def test_derived_ids_are_the_same_once_their_count_has_moved_to_disk(monkeypatch):
    rows = [(text,) for text in "abcacbcc"]
    in_memory = derived(rows)
    monkeypatch.setattr(ids, "_COUNTED_IN_MEMORY", 1)
    assert derived(rows) == in_memory
