import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moodwire.streams.brands.matcher import Matcher
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.themes.finding import find_themes, members
from moodwire.streams.themes.lexicon import lexicon_for
from moodwire.streams.themes.posts import Posts
from moodwire.streams.themes.reading import read
from moodwire.text.queries import parse_search
from moodwire.text.subjects import LANGUAGES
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
def test_each_subject_is_one_theme_whose_name_tells_its_trouble(count):
    found = themes_in(results := tweets(count, subjects=COMPLAINTS))
    held = members(found.values(), results)
    names = {name: subjects_of(held[query]) for name, query in found.items()}
    assert names.pop("Long waits on hold") == {"hold"}
    assert names.pop("App crashing") == {"app"}
    assert {*names} <= {"Missing parcel", "Missing package"}
    assert {*map(frozenset, names.values())} == {frozenset(["parcel"])}


@pytest.mark.parametrize(
    ("sayings", "name"),
    [
        (["The soup was cold", "Such cold soup"], "Cold soup"),
        (["I can't log in", "I cannot login"], "Login problems"),
        (["Too many ads"], "Too many ads"),
        (["My order was not delivered", "The order never arrived"], "Order not received"),
        (["You cancelled my order"], "Cancelled order"),
        (["The line up is dull", "What a lineup"], "Line up"),
        (["I hate this ipo", "Why the ipo", "Ugh, the IPO"], "IPO"),
        (["No refund", "Still no refund"], "Refund problems"),
        (["The wifi is down", "No internet", "Yet another outage"], "Service outages"),
        (["$ACME is down"], "Falling share price"),
        (["The kettle doesn’t work", "My kettle stopped working"], "Kettle not working"),
        (["Fix the app"], "App problems"),
        (["Ugh, these batteries"], "Battery problems"),
    ],
)
def test_a_name_says_what_people_said_and_its_variants_are_one_theme(sayings, name):
    found = themes_in(results := among_others(*sayings))
    assert found.keys() == {name, "Long waits on hold"}
    assert len(members([found[name]], results)[found[name]]) == 12 * len(sayings)


def test_a_theme_opens_only_posts_that_bear_out_its_name():
    others = ["Back home now", "Do not call me names", "They call it a day", "Call it luck"]
    found = themes_in(results := among_others("Nobody gave me a call back", *others))
    held = members(found.values(), results)[found["Poor phone support"]]
    assert ["call back" in result.text for result in held] == [True] * 12


@pytest.mark.parametrize(
    ("saying", "names"), [("Ugh, this music", []), ("Ugh, this recall", ["Recall"])]
)
def test_a_small_theme_of_complaints_is_dropped_unless_its_name_tells_a_trouble(saying, names):
    assert sorted(themes_in(among_others(saying, each=5))) == ["Long waits on hold", *names]


def test_praise_is_not_named_as_a_trouble():
    sayings = ["Thanks for the refund", "Such a battery"]
    results = [said(f"{text}, {n}", f"{text}{n}", "positive") for text in sayings for n in range(9)]
    assert themes_in(results).keys() == {"Refund", "Battery"}


@pytest.mark.parametrize("language", LANGUAGES)
def test_each_listed_phrase_is_read_as_its_trouble(language):
    lexicon = lexicon_for(language)
    for phrase, trouble in lexicon.troubles_by_phrase.items():
        if trouble:
            text = " ".join(phrase).replace("$", "$ACME").replace("' ", "'")
            words = read.__wrapped__(text, "negative", language).words
            assert [word.trouble for word in words] == [trouble], text
    assert set(lexicon.troubles_by_phrase.values()) == {None, *lexicon.troubles}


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
        "Holy cow, fix the thing, it has to work, {n} times I said it",
        "My order id is AB12345 and I said so {n} times",
    ],
)
def test_copies_brands_links_ids_and_vague_words_make_no_theme(text):
    results = [said(text.format(n=n), n) for n in range(50)]
    assert list(themes_in(results + tweets(60, 0, ["hold"]))) == ["Long waits on hold"]


def test_a_language_without_a_table_makes_no_theme():
    results = tweets(60)
    for result in results:
        result.language = "tr"
    assert themes_in(results) == {}


_ODD = (
    "or near not İPHONE ß #a_b #Späti x's rock'n'roll w*ld a-b ＃ｆｕｌｌ 日本 😡 $5 refund late no"
)
PIECES = [*_ODD.split(), '"', "e" * 30, "log", "in", "Zed", "7", "battery's", "can't"]
PIECES += ["$ACME down", "doesn’t work", "out-of-stock", "app", "where's", "is down"]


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
