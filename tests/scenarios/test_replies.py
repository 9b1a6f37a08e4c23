"""A reply counts for the brands of its conversation's opening and of its own line of replies, or
for the company that the talk is with."""

from tests.files.posts import x_post, x_reply
from tests.scenarios.battery import post, scenario, when

COMPLAINT = post("1", "My Acme kettle leaks", 1)


def reply(n, parent, text="Same here", **more):
    return post(str(n), text, n, author=f"user{n}", reply_to_id=str(parent), **more)


def replies(numbers, parent, **more):
    return [reply(n, parent, **more) for n in numbers]


def counting_for(brand, kept):
    return sorted(int(id) for id, result in kept.items() if brand in result["brands"])


FORTY = replies(range(2, 42), 1)


@scenario([COMPLAINT, *FORTY])
def test_all_forty_replies_to_a_complaint_count_for_its_brand(kept):
    assert counting_for("Acme", kept) == list(range(1, 42))


@scenario([*FORTY[::-1], COMPLAINT])
def test_all_replies_count_in_a_newest_first_file(kept):
    assert counting_for("Acme", kept) == list(range(1, 42))


@scenario([COMPLAINT], FORTY)
def test_all_replies_count_after_a_restart(kept):
    assert counting_for("Acme", kept) == list(range(1, 42))


@scenario([COMPLAINT, *FORTY[:20]], FORTY[20:])
def test_all_replies_count_though_the_complaint_left_its_window_before_a_restart(kept):
    assert counting_for("Acme", kept) == list(range(1, 42))


@scenario([COMPLAINT, *(reply(n, n - 1) for n in range(2, 14))])
def test_a_long_chain_of_replies_counts_for_the_brand_at_its_start(kept):
    assert counting_for("Acme", kept) == list(range(1, 14))


@scenario([post("1", "Any news?", 1), reply(2, 1, "Acme broke"), *replies(range(3, 14), 1)])
def test_one_remark_does_not_claim_the_rest_of_a_busy_thread(kept):
    assert counting_for("Acme", kept) == [2]


THREAD = [
    post("1", "Zenith has a sale", 1),
    *replies(range(2, 9), 1),
    reply(9, 1, "My Acme kettle leaks"),
    *replies(range(10, 18), 1),
]
ANSWERS = [*replies(range(18, 26), 9, conversation_id="1"), reply(26, 1)]


@scenario([*THREAD, *ANSWERS])
def test_a_complaint_in_mid_thread_reaches_only_its_own_replies(kept):
    assert counting_for("Acme", kept) == [9, *range(18, 26)]
    assert counting_for("Zenith", kept) == list(range(1, 27))


@scenario(THREAD, ANSWERS)
def test_a_complaint_in_mid_thread_reaches_its_replies_after_a_restart(kept):
    assert counting_for("Acme", kept) == [9, *range(18, 26)]
    assert counting_for("Zenith", kept) == list(range(1, 27))


@scenario(
    [
        x_reply(
            x_post(2, "Same here", ("replied_to", 1), conversation_id="1", created_at=when(2)),
            x_post(1, COMPLAINT["text"], created_at=when(1)),
        )
    ],
    replies(range(3, 12), 1),
)
def test_a_parent_that_is_only_context_gives_its_brand_to_all_replies(kept):
    assert counting_for("Acme", kept) == list(range(2, 12))


@scenario([COMPLAINT | {"author": "user2"}, post("2", "Rain", 2, author="user2"), reply(3, 2)])
def test_a_brand_does_not_pass_to_the_authors_other_conversations(kept):
    assert {id: result["brands"] for id, result in kept.items()} == {
        "1": ["Acme"],
        "2": [],
        "3": [],
    }


@scenario(
    [post("1", "@AcmeCares it will not start", 1), reply(2, 1, "It did on my Zenith")],
    [reply(n, n - 1, conversation_id="1") for n in range(3, 10)],
)
def test_a_talk_with_a_company_is_not_about_what_comes_up_in_it(kept):
    assert counting_for("Acme", kept) == list(range(1, 10))
    assert counting_for("Zenith", kept) == [2]
