"""What a deletion reaches, and what it leaves."""

import moodwire
from tests.files.posts import jetstream, uri, x_post, x_reply
from tests.scenarios.battery import COMMANDS, START_S, post, scenario, when


def delete(id):
    return {"id": id, "action": "delete"}


def delete_account(id, seconds):
    return {"id": id, "action": "delete_account", "created_at": when(seconds)}


def x_event(kind, subject, id):
    return {"data": {kind: {subject: {"id": id}, "event_at": when(100)}}}


def skeet(did, seconds=0, key="a"):
    event = jetstream(key, (START_S + seconds) * 10**6, text="Hello", createdAt=when(seconds))
    return event | {"did": f"did:plc:{did}"}


def account_state(did, status):
    account = {"active": False, "did": f"did:plc:{did}"} | ({"status": status} if status else {})
    time_us = (START_S + 100) * 10**6
    return {"did": f"did:plc:{did}", "time_us": time_us, "kind": "account", "account": account}


# A post and an account that happen to have the same number.
SEVENS = [post("7", "The post", author_id="1"), post("8", "By the account", author_id="7")]


@scenario(SEVENS, [delete(7)])
def test_deleting_a_post_spares_the_account_with_its_number(kept):
    assert kept.keys() == {"8"}


@scenario([*SEVENS, delete(7)])
def test_a_deletion_in_the_same_file_spares_that_account_too(kept):
    assert kept.keys() == {"8"}


@scenario([delete(7)], SEVENS)
def test_a_deletion_that_comes_first_hides_the_post_and_spares_that_account(kept):
    assert kept.keys() == {"8"}


@scenario(SEVENS, [x_event("delete", "tweet", "7")])
def test_xs_deletion_of_a_post_spares_that_account(kept):
    assert kept.keys() == {"8"}


@scenario(SEVENS, [{"delete": {"status": {"id_str": "7"}}}])
def test_xs_older_deletion_notice_spares_that_account(kept):
    assert kept.keys() == {"8"}


@scenario(
    [
        post("1", "Regret"),
        post("2", "Regret", 1, repost_of="1"),
        post("3", "Why?", reply_to_id="1"),
    ],
    [delete("1")],
    [post("4", "Regret", 200, repost_of="1")],
)
def test_a_deleted_post_takes_its_reposts_even_later_ones_but_not_its_replies(kept):
    assert kept.keys() == {"3"}


@scenario([post("1", "Fine"), post("2", "Fine", 1, repost_of="1")], [delete("2")])
def test_a_deleted_repost_leaves_its_original(kept):
    assert kept.keys() == {"1"}


@scenario(
    [post("1", "Regret"), post("2", "Regret more"), post("3", "Fine")],
    [delete("1"), delete("2")],
    [post("1", "Regret"), post("2", "Regret less", 200, edits=1)],
)
def test_neither_a_replay_nor_an_edit_revives_a_deleted_post(kept):
    assert kept.keys() == {"3"}


@scenario([*SEVENS, post("9", "A repost", 1, repost_of="7")], [delete_account(7, 100)])
def test_deleting_an_account_spares_the_post_with_its_number(kept):
    assert kept.keys() == {"7", "9"}


@scenario(SEVENS, [x_event("user_delete", "user", "7")])
def test_xs_deletion_of_an_account_spares_that_post(kept):
    assert kept.keys() == {"7"}


POSTS_BY_7 = [post(str(s), f"At {s}", s, author_id="7") for s in (99, 100, 101)]


@scenario(POSTS_BY_7, [delete_account(7, 100)], POSTS_BY_7)
def test_a_deleted_account_loses_its_posts_up_to_then_and_keeps_later_ones(kept):
    assert kept.keys() == {"101"}


@scenario([delete_account(7, 100)], POSTS_BY_7)
def test_an_accounts_deletion_hides_earlier_posts_that_come_after_it(kept):
    assert kept.keys() == {"101"}


@scenario([delete_account(7, 100)], [delete_account(7, 50)], POSTS_BY_7)
def test_an_accounts_latest_deletion_stands(kept):
    assert kept.keys() == {"101"}


ANNS, FINE = post("1", "Regret", author_id="7"), post("9", "Fine")
BOBS = [post(str(s), "Regret", s, repost_of="1", author_id="8") for s in (50, 200)]


@scenario([ANNS, BOBS[0], FINE], [delete_account(7, 100)], BOBS[1:])
def test_a_deleted_account_takes_the_reposts_of_its_posts_even_later_ones(kept):
    assert kept.keys() == {"9"}


@scenario([BOBS[0], delete_account(7, 100)], [ANNS, FINE], BOBS[1:])
def test_a_post_that_comes_after_its_accounts_deletion_takes_its_reposts(kept):
    assert kept.keys() == {"9"}


@scenario(BOBS[:1], [ANNS, delete_account(7, 100), FINE], BOBS[1:])
def test_a_post_that_is_deleted_within_its_file_takes_the_reposts_in_others(kept):
    assert kept.keys() == {"9"}


def x_repost(id, seconds, original_s):
    original = x_post(10 * id, "Regret", author_id="7", created_at=when(original_s))
    its = x_post(id, "RT cut", ("retweeted", 10 * id), author_id="8", created_at=when(seconds))
    return x_reply(its, original)


@scenario(
    [x_repost(1, 50, 0)], [delete_account(7, 100)], [x_repost(2, 200, 0), x_repost(3, 200, 150)]
)
def test_a_repost_that_names_its_originals_account_goes_unless_that_original_is_later(kept):
    assert kept.keys() == {"3"}


UNDATED = [{"id": id, "text": "Regret", "author_id": "7"} for id in "12"]


@scenario([UNDATED[0], FINE], [delete_account(7, 100)], UNDATED)
def test_a_deleted_account_takes_its_posts_that_have_no_date(kept):
    assert kept.keys() == {"9"}


@scenario(
    [post("1", "Regret", 10**8, author_id="7"), FINE],
    [delete_account(7, 100)],
    runners=("watch", "cluster"),  # The others give a post no time of arrival.
)
def test_a_deleted_account_takes_a_post_that_was_dated_in_the_future(kept):
    assert kept.keys() == {"9"}


@scenario([post("1", "Regret", edits=1, edit_id="5"), BOBS[0], FINE], [delete("5")], BOBS[1:])
def test_a_deletion_by_the_id_of_an_edit_takes_the_reposts_too(kept):
    assert kept.keys() == {"9"}


@scenario([FINE], [delete_account(7, 100)], [post("9", "Regret", 1, author_id="7")])
def test_a_deleted_accounts_post_spares_an_earlier_one_with_its_id(kept):
    assert kept.keys() == {"9"}


@scenario([delete(7)], [delete_account(7, 100)], [*SEVENS, post("9", "Fine")])
def test_a_post_and_an_account_with_one_number_can_both_be_deleted(kept):
    assert kept.keys() == {"9"}


@scenario(
    [*SEVENS, post("9", "Fine")],
    [delete("7") | {"created_at": when(-1000), "reason": "deactivated"}],  # when it was created
    runners=COMMANDS,
)
def test_xs_batch_compliance_row_deletes_both_the_post_and_the_account(kept):
    assert kept.keys() == {"9"}


@scenario(
    [skeet("ann"), skeet("ann", key="b")],
    [jetstream("a", (START_S + 100) * 10**6, "delete")],
)
def test_blueskys_deletion_takes_one_post(kept):
    assert kept.keys() == {uri("b")}


PASSING, LASTING = ["throttled", "desynchronized"], ["deleted", "deactivated", "takendown"]


@scenario(
    [skeet(state) for state in PASSING],
    [account_state(state, state) for state in PASSING],
)
def test_blueskys_passing_account_states_erase_nothing(kept):
    assert {r["author_id"] for r in kept.values()} == {f"did:plc:{state}" for state in PASSING}


@scenario(
    [skeet(state) for state in LASTING],
    [account_state(state, state) for state in LASTING],
    [skeet("deactivated", 200, "back")],
)
def test_blueskys_lasting_account_states_erase_the_past(kept):
    assert kept.keys() == {"at://did:plc:deactivated/app.bsky.feed.post/back"}


def test_in_the_library_deleted_rows_and_deletions_keep_their_places():
    rows = [post("1", "Awful"), delete("1"), post("2", "I love it"), delete_account("7", 100)]
    results = moodwire.label([*rows, post("3", "Awful", author_id="7")], model="vader")
    assert [result.label for result in results] == [None, None, "positive", None, None]
    assert [bool(result.reason) for result in results] == [True, True, False, True, True]


def test_in_the_library_a_row_with_a_text_is_a_tweet_whatever_its_action_column_says():
    (result,) = moodwire.label([post("1", "I love it", action="delete")], model="vader")
    assert result.label == "positive"
