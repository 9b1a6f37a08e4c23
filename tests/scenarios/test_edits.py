"""Which version of a tweet stands, and under which time."""

import moodwire
from tests.files.posts import jetstream, uri, x_post, x_reply
from tests.scenarios.battery import START_S, post, scenario, texts, when

FIRST, EDIT = post("1", "I love it"), post("1", "I hate it", 600, edits=1)
DAY_S = 86_400


def versions(kept):
    return [(r["text"], r["label"], r["created_at"], r["edits"]) for r in kept.values()]


EDITED = [("I hate it", "negative", when(0), 1)]


@scenario([FIRST], [EDIT])
def test_a_later_dated_edit_replaces_its_tweet_under_the_first_time(kept):
    assert versions(kept) == EDITED


@scenario([FIRST, EDIT])
def test_an_edit_in_the_same_file_keeps_the_first_time(kept):
    assert versions(kept) == EDITED


@scenario([EDIT, FIRST])
def test_an_edit_above_its_original_keeps_the_first_time(kept):
    assert versions(kept) == EDITED


@scenario([FIRST], [EDIT], [FIRST])
def test_a_replayed_original_does_not_undo_its_edit(kept):
    assert versions(kept) == EDITED


@scenario([EDIT], [FIRST])
def test_an_original_that_comes_late_does_not_undo_its_edit(kept):
    assert texts(kept) == {"1": "I hate it"}


@scenario([FIRST], [post("1", "I adore it", 900, edits=2)], [EDIT])
def test_the_highest_edit_stands_whatever_comes_last(kept):
    assert versions(kept) == [("I adore it", "positive", when(0), 2)]


@scenario([post("1", "I love it", -60 * DAY_S)], [EDIT])
def test_an_edit_in_a_later_month_keeps_the_first_time(kept):
    assert versions(kept) == [("I hate it", "negative", when(-60 * DAY_S), 1)]


@scenario(
    [FIRST],
    [post("1", "Third", edited_at=when(900))],
    [post("1", "Second", edited_at=when(600))],
)
def test_the_version_with_the_latest_edited_at_stands(kept):
    assert [(r["text"], r["created_at"], r["edited_at"]) for r in kept.values()] == [
        ("Third", when(0), when(900))
    ]


@scenario([post("1", "I love Acme")], [post("1", "I hate Zenith", edits=1)])
def test_an_edit_moves_the_tweet_to_the_brands_that_it_now_names(kept):
    assert (kept["1"]["brands"], kept["1"]["label"]) == (["Zenith"], "negative")


SKEETS = [
    jetstream("a", (START_S + 60 * n) * 10**6, operation, text=text, createdAt=when(0))
    for n, (operation, text) in enumerate(
        [("create", "Cal me on 555 0100"), ("update", "Call me on 555 0100"), ("update", "Write")]
    )
]


@scenario(SKEETS[:1], SKEETS[1:2], SKEETS[2:])
def test_a_second_edit_on_bluesky_replaces_the_first(kept):
    assert texts(kept) == {uri("a"): "Write"}
    assert (kept[uri("a")]["created_at"], kept[uri("a")]["edited_at"]) == (when(0), when(120))


@scenario(SKEETS, SKEETS[:2])
def test_replayed_edits_on_bluesky_do_not_undo_the_last(kept):
    assert texts(kept) == {uri("a"): "Write"}


@scenario(SKEETS[::-1])
def test_the_last_edit_on_bluesky_stands_in_a_newest_first_file(kept):
    assert texts(kept) == {uri("a"): "Write"}


X_FIRST = x_reply(x_post(1, "I love it", created_at=when(0)))
X_EDIT = x_reply(x_post(2, "I hate it", created_at=when(600), edit_history_tweet_ids=["1", "2"]))


@scenario([X_FIRST], [X_EDIT])
def test_an_edit_on_x_keeps_the_first_id_and_time(kept):
    assert versions(kept) == EDITED
    assert kept["1"]["edit_id"] == "2"


@scenario([X_FIRST, post("3", "Fine")], [X_EDIT], [{"id": "2", "action": "delete"}])
def test_deleting_an_edit_on_x_by_its_own_id_deletes_the_tweet(kept):
    assert kept.keys() == {"3"}


def test_in_the_library_every_row_of_an_edited_tweet_gets_the_final_result():
    results = moodwire.label([FIRST, EDIT, FIRST], model="vader")
    assert [(result.text, result.label) for result in results] == [("I hate it", "negative")] * 3
