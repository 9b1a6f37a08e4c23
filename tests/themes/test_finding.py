import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moodwire.streams.brands.matcher import Matcher
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.themes.finding import find_themes, members
from moodwire.streams.themes.posts import Posts
from moodwire.text.queries import parse_search
from tests.themes.shop import said, subjects_of, tweets

BRANDS = Brands({"Acme": ""})
COMPLAINTS = ("parcel", "hold", "app")


def themes_in(results, usual=()):
    found = find_themes(Posts(results, BRANDS), Posts(usual, BRANDS), 16)
    return {theme.name: theme.query for theme in found}


def among_others(*sayings, each=12):
    """Posts with these sayings, among complaints about being on hold."""
    texts = [f"{saying}, for the {n}th time" for saying in sayings for n in range(each)]
    return [said(text, f"said-{n}") for n, text in enumerate(texts)] + tweets(60, 0, ["hold"])


@pytest.mark.parametrize("count", [36, 600])
def test_each_subject_is_one_theme_under_a_phrase_that_its_tweets_use(count):
    found = themes_in(results := tweets(count, subjects=COMPLAINTS))
    held = members(found.values(), results)
    names = {name: subjects_of(held[query]) for name, query in found.items()}
    assert names.pop("On hold") == {"hold"}
    assert (names.pop("App crashes", None) or names.pop("App crashed")) == {"app"}
    assert {*names} <= {"Lost parcel", "Lost package", "Parcel", "Package"}
    assert {*map(frozenset, names.values())} == {frozenset(["parcel"])}


@pytest.mark.parametrize(
    ("sayings", "name"),
    [
        (["The soup was cold", "Such cold soup"], "Cold soup"),
        (["I can't log in", "I cannot login"], "Can't log in"),
        (["Too many ads"], "Too many ads"),
        (["My order was not delivered"], "Order not delivered"),
        (["You cancelled my order"], "Cancelled order"),
        (["The line up is dull", "What a lineup"], "Line up"),
        (["I hate this ipo", "Why the ipo", "Ugh, the IPO"], "IPO"),
        (["No refund", "Still no refund"], "No refund"),
    ],
)
def test_a_name_says_what_people_said_and_its_variants_are_one_theme(sayings, name):
    found = themes_in(results := among_others(*sayings))
    assert found.keys() == {name, "On hold"}
    assert len(members([found[name]], results)[found[name]]) == 12 * len(sayings)


def test_a_theme_opens_only_posts_that_bear_out_its_name():
    others = ["Back home now", "Do not call me names", "They call it a day", "Call it luck"]
    found = themes_in(results := among_others("Nobody gave me a call back", *others))
    held = members(found.values(), results)[found["Call back"]]
    assert ["call back" in result.text for result in held] == [True] * 12


def test_a_post_counts_in_one_theme():
    results = among_others("Where is my refund", "On hold about my refund", each=20)
    held = members(themes_in(results).values(), results)
    assert (len(held), sum(map(len, held.values()))) == (2, len(results))


def test_the_order_of_the_tweets_does_not_matter():
    results = tweets(200)
    assert themes_in(results) == themes_in(random.Random(0).sample(results, 200))


def test_a_word_that_all_the_talk_has_is_no_theme():
    results = among_others("Ugh, this pizza", each=40)
    assert "Pizza" in themes_in(results)
    assert "Pizza" not in themes_in(results, results)


@pytest.mark.parametrize(
    "text",
    [
        "RT @user{n}: my battery exploded",  # copies
        "Battery explodes, fire crews evacuate village school {n}",  # a headline, with changes
        "@AcmeHelp Acme is the worst, {n} times over #Acme https://battery.example/{n}",
        "Holy cow, fix the app, it has to work, {n} times I said it",
        "My order id is AB12345 and I said so {n} times",
    ],
)
def test_copies_brands_links_ids_and_vague_words_make_no_theme(text):
    results = [said(text.format(n=n), n) for n in range(50)]
    assert list(themes_in(results + tweets(60, 0, ["hold"]))) == ["On hold"]


def test_other_languages_make_no_theme():
    results = tweets(60)
    for result in results:
        result.language = "es"
    assert themes_in(results) == {}


_ODD = (
    "or near not İPHONE ß #a_b #Späti x's rock'n'roll w*ld a-b ＃ｆｕｌｌ 日本 😡 $5 refund late no"
)
PIECES = [*_ODD.split(), '"', "e" * 30, "log", "in", "Zed", "7", "battery's", "can't"]


@settings(max_examples=60)
@given(st.lists(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=5), max_size=40))
def test_any_theme_can_be_kept_as_a_topic_and_the_search_box_finds_the_same_tweets(texts):
    results = [said(f"{' '.join(words)}, {n}", n) for n, words in enumerate(texts * 3)]
    found = themes_in(results)
    kept, held = Brands({}, topics=found), members(found.values(), results)
    for name, query in found.items():
        search = Matcher({"": parse_search(query)})
        assert held[query] == [result for result in results if search.match(result)]
        assert held[query] == [result for result in results if name in kept.topics_of(result)]
