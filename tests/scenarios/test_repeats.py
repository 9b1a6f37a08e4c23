"""Which rows are the same tweet, with ids and without."""

import moodwire
from tests.scenarios.battery import COMMANDS, post, scenario, texts, when

DAY_S = 86_400
DATED = [{"text": f"Row {n}", "created_at": when(n)} for n in range(6)]
UNDATED = [{"text": f"Row {n}"} for n in range(6)]
SIX_ROWS = [row["text"] for row in DATED]
LATE = {"text": "Late again", "created_at": when(0)}
REVIEWS = [{"text": "It came on time, thanks", "url": f"https://a.example/{n}"} for n in (1, 2)]


def all_texts(kept):
    return sorted(result["text"] for result in kept.values())


@scenario([post("1", "Once"), post("1", "Once")], [post("1", "Once")])
def test_a_tweet_is_kept_once_however_often_it_comes(kept):
    assert texts(kept) == {"1": "Once"}


@scenario([post("1", "Once", -60 * DAY_S)], [post("1", "Once", 600)])
def test_an_id_that_comes_again_in_a_later_month_is_kept_once_under_its_first_time(kept):
    assert [result["created_at"] for result in kept.values()] == [when(-60 * DAY_S)]


@scenario([post("1", "Mine", author="ann")], [post("1", "No, mine", 9, author="bob")])
def test_another_tweet_under_a_used_id_does_not_replace_the_first(kept):
    assert texts(kept) == {"1": "Mine"}


@scenario([post("1", "Mine", -60 * DAY_S, author="ann")], [post("1", "No, mine", author="bob")])
def test_another_tweet_under_an_id_from_an_earlier_month_does_not_replace_it(kept):
    assert texts(kept) == {"1": "Mine"}


@scenario(DATED[:4], DATED[2:], runners=COMMANDS)
def test_overlapping_files_without_ids_or_authors_add_only_their_new_rows(kept):
    assert all_texts(kept) == SIX_ROWS


@scenario(DATED, DATED[::-1], runners=COMMANDS)
def test_a_re_sorted_sheet_adds_nothing(kept):
    assert all_texts(kept) == SIX_ROWS


@scenario(UNDATED, UNDATED[::-1], runners=COMMANDS)
def test_a_re_sorted_sheet_without_times_adds_nothing(kept):
    assert all_texts(kept) == SIX_ROWS


@scenario(UNDATED[1:], UNDATED, runners=COMMANDS)
def test_a_row_inserted_at_the_top_adds_only_itself(kept):
    assert all_texts(kept) == SIX_ROWS


@scenario([LATE] * 3)
def test_identical_rows_without_authors_are_different_peoples_tweets(kept):
    assert all_texts(kept) == ["Late again"] * 3


@scenario([{"text": "Late again"}] * 3)
def test_identical_bare_texts_are_different_peoples_tweets(kept):
    assert all_texts(kept) == ["Late again"] * 3


@scenario([LATE] * 2, [DATED[0], LATE, LATE, LATE], [LATE], runners=COMMANDS)
def test_identical_rows_count_as_often_as_one_file_has_them(kept):
    assert all_texts(kept) == ["Late again"] * 3 + ["Row 0"]


@scenario([LATE | {"author": "ann"}], [LATE | {"author": "bob"}])
def test_the_same_words_by_two_authors_are_two_tweets(kept):
    assert sorted(result["author"] for result in kept.values()) == ["ann", "bob"]


@scenario(REVIEWS[:1], REVIEWS[1:], REVIEWS[::-1], runners=COMMANDS)
def test_the_same_undated_words_under_two_links_are_two_tweets(kept):
    assert sorted(result["url"] for result in kept.values()) == [row["url"] for row in REVIEWS]


@scenario([LATE], [LATE | {"created_at": when(1)}])
def test_the_same_words_at_two_times_are_two_tweets(kept):
    assert sorted(result["created_at"] for result in kept.values()) == [when(0), when(1)]


@scenario([post(str(n), "Hi", n, author=name) for n, name in enumerate(["Nat", "Nan", "Nat"], 1)])
def test_nat_and_nan_are_authors(kept):
    assert [kept[id]["author"] for id in "123"] == ["nat", "nan", "nat"]
    assert kept["3"]["context"]["author"] == ["1"]


@scenario([post("1", "Hi", author=""), post("2", "Hi", 1, author=None)])
def test_an_empty_author_is_missing(kept):
    assert [(kept[id]["author"], kept[id]["context"]["author"]) for id in "12"] == [(None, [])] * 2


def test_in_the_library_a_frames_empty_cell_is_no_author():
    (result,) = moodwire.label([post("1", "Hi", author=float("nan"))], model="vader")
    assert result.author is None
