import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moodwire.streams.brands.matcher import Matcher
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.themes.finding import find_themes, members
from moodwire.text.queries import parse_search
from tests.themes.shop import said, subjects_of, tweets

BRANDS = Brands({"Acme": ""})
COMPLAINTS = ("parcel", "hold", "app")


def themes_in(results, usual=()):
    return find_themes(results, usual, BRANDS, 12)


def test_each_subject_is_one_theme_under_a_phrase_that_its_tweets_use():
    found = themes_in(results := tweets(600, subjects=COMPLAINTS))
    held = members(found.values(), results)
    names = {subjects_of(held[query]).pop(): name for name, query in found.items()}
    assert names.pop("parcel") in ("lost my parcel", "lost my package")
    assert names == {"hold": "on hold", "app": "app crashed"}
    assert [(len(its), len(subjects_of(its))) for its in held.values()] == [(200, 1)] * 3


def test_a_name_does_not_run_over_a_comma():
    results = [said(f"Kettle, toaster {n}", n) for n in range(20)]
    assert list(themes_in(results, tweets(100))) in (["Kettle"], ["toaster"])


@pytest.mark.parametrize(
    ("text", "name"), [("kettle in the {}", "kettle"), ("check in, {}", "check in")]
)
def test_a_name_ends_with_in_only_where_the_phrase_does(text, name):
    results = [said(text.format(n), n) for n in range(20)]
    assert list(themes_in(results, tweets(100))) == [name]


def test_a_few_dozen_tweets_are_enough():
    found = themes_in(results := tweets(36, subjects=COMPLAINTS))
    assert {"on hold", "app crashed"} <= found.keys()
    assert all(len(subjects_of(its)) == 1 for its in members(found.values(), results).values())


def test_the_order_of_the_tweets_does_not_matter():
    results = tweets(200)
    assert themes_in(results) == themes_in(random.Random(0).sample(results, 200))


def test_a_word_that_nearly_all_use_is_a_theme_if_it_is_new():
    crisis = [said(f"{r.text} Outage!", r.id) for r in tweets(90, subjects=COMPLAINTS)]
    assert next(iter(themes_in(crisis, tweets(200, seed=1)).values())) == '"outage"'
    assert '"outage"' not in themes_in(crisis, crisis).values()


@pytest.mark.parametrize(
    "text",
    [
        "RT @user{n}: my kettle exploded",  # copies
        "Kettle explodes, fire crews evacuate village school {n}",  # a headline, with changes
        "@AcmeHelp Acme is the worst, {n} times over #Acme https://kettle.example/{n}",
    ],
)
def test_copies_brands_verdicts_and_links_make_no_theme(text):
    assert themes_in([said(text.format(n=n), n) for n in range(50)]) == {}


def test_other_languages_make_no_theme():
    results = tweets(60)
    for result in results:
        result.language = "es"
    assert themes_in(results) == {}


_ODD = "or near not İPHONE ß #a_b #Späti x's rock'n'roll w*ld a-b ＃ｆｕｌｌ 日本 😡 $5"
PIECES = [*_ODD.split(), '"', "e" * 30]


@settings(max_examples=60)
@given(st.lists(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=5), max_size=40))
def test_any_theme_can_be_kept_as_a_topic_and_the_search_box_finds_the_same_tweets(texts):
    results = [said(f"{' '.join(words)}, {n}", n) for n, words in enumerate(texts * 3)]
    found = themes_in(results)
    kept, held = Brands({}, topics=found), members(found.values(), results)
    for name, query in found.items():
        search = Matcher({"": parse_search(query)})
        assert held[query] == [result for result in results if search.match(result)] != []
        assert held[query] == [result for result in results if name in kept.topics_of(result)]
