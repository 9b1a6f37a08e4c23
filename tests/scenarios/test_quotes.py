"""A post counts for the brands of the post that it quotes, and for those on its link card."""

from tests.files.posts import x_post, x_reply
from tests.scenarios.battery import post, scenario, when
from tests.scenarios.test_deletions import delete

YEAR_S = 365 * 86_400
NEWS = post("1", "Acme is proud of its lovely new kettle", 1, author="paper")
QUOTE = post("2", "What a horrible idea", 2, author="bo", quote_of="1")


def mentions(kept, id):
    return [(m["brand"], m["via"], m["label"], m["excluded"]) for m in kept[id]["mentions"]]


def x_quote(quoted_text, seconds=1, **quoted):
    quote = x_post(2, QUOTE["text"], ("quoted", 1), created_at=when(2))
    return x_reply(quote, x_post(1, quoted_text, created_at=when(seconds), **quoted))


@scenario([x_quote(NEWS["text"], -YEAR_S)])
def test_a_quote_has_the_brand_of_an_old_post_and_the_label_of_its_own_words(kept):
    assert kept.keys() == {"2"}
    assert mentions(kept, "2") == [("Acme", "quote", "negative", None)]
    assert kept["2"]["quote_of"] == "1"
    assert "kettle" not in str(kept["2"])


@scenario([x_quote("Prices go up on Monday", author={"username": "ZenithHelp"})])
def test_a_quote_of_the_brands_own_account_counts_though_nobody_names_it(kept):
    assert mentions(kept, "2") == [("Zenith", "quote", "negative", None)]


@scenario([NEWS], [QUOTE])
def test_a_quote_that_gives_only_an_id_finds_the_post_after_a_restart(kept):
    assert mentions(kept, "2") == [("Acme", "quote", "negative", None)]


@scenario([QUOTE, NEWS])
def test_a_quote_that_gives_only_an_id_finds_the_post_in_a_newest_first_file(kept):
    assert kept["2"]["brands"] == ["Acme"]


@scenario([x_quote(NEWS["text"])], [post("3", "Agreed", 3, reply_to_id="2")])
def test_a_reply_to_a_quote_inherits_its_brand(kept):
    assert mentions(kept, "3")[0][:2] == ("Acme", "conversation")


@scenario([x_quote(NEWS["text"])], [delete("1")])
def test_a_quote_stays_and_counts_when_the_quoted_post_is_deleted(kept):
    assert kept["2"]["brands"] == ["Acme"]


@scenario([post("1", "Lovely weather", 1), QUOTE, post("3", "Hm", 3, quote_of="99")])
def test_a_quote_of_another_subject_or_of_an_unknown_post_counts_for_nothing(kept):
    assert [result["brands"] for result in kept.values()] == [[], [], []]


@scenario(
    [post("1", "Shameful, unlike Zenith", 1, link_card="Acme wins a wonderful prize")],
    [post("2", "So true", 2, reply_to_id="1")],
)
def test_a_link_card_gives_its_brand_to_the_post_and_to_its_replies(kept):
    assert [mention[:3] for mention in mentions(kept, "1")] == [
        ("Acme", "card", "negative"),
        ("Zenith", "text", "negative"),
    ]
    assert kept["2"]["brands"] == ["Acme", "Zenith"]
