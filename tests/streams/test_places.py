"""Which words of a text stand for a brand, as the model is shown them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moodwire.model.text import readings
from moodwire.streams.brands.mentions import Brands


def shown(text, **written):
    places = Brands(written).places(text)
    marked = readings(text, list(places.values()))
    return [reading.replace("xxtarget", "T").replace("xxother", "O") for reading in marked]


@pytest.mark.parametrize(
    ("query", "text", "due"),
    [
        ("", "@AcmeHelp my ACME broke", "T my T broke"),
        ("", "Acme’s lid leaks", "T’s lid leaks"),
        ("", "#acmesucks #BoycottAcme #Acme", "T #sucks #Boycott T T"),
        ("acme OR roadrunner OR $ACM", "my Roadrunner and $ACM", "my T and T"),
        ("acme OR #acmefail OR #neveragain", "#AcmeFail #NeverAgain", "T #Fail #NeverAgain"),
        ("acme OR scam", "Acme is a scam", "T is a scam"),
        ("(late OR lost) AND acme", "Acme is late", "T is late"),
        ("kettle AND (late OR lost)", "the kettle is late", "the T is late"),
        ("late NEAR/2 acme", "Acme is late", "T is late"),
        ('"road runner"', "the Road Runner broke", "the T broke"),
        ("acme from:ann", "Acme is late", "T is late"),
    ],
)
def test_names_are_marked_and_the_words_of_the_mood_stay(query, text, due):
    assert shown(text, Acme=query) == [due]


@pytest.mark.parametrize(
    ("query", "text"),
    [("acme -pie", "Acme pie is awful"), ("from:ann", "Acme"), ("acme OR scam", "What a scam")],
)
def test_a_text_that_does_not_name_the_brand_is_read_as_it_is(query, text):
    assert shown(text, Acme=query) == []


def test_a_name_that_is_a_word_of_praise_is_marked_too():
    assert shown("Joy is late", Joy="") == ["T is late"]


def test_the_brand_that_is_named_first_is_read_first():
    assert shown("Zenith beats Acme", Acme="", Zenith="") == ["T beats O", "O beats T"]


PIECES = [
    "Acme",
    "acme",
    "#",
    "@",
    "$",
    "'s",
    "’",
    " ",
    "-",
    "İ",
    "™",
    "😡",
    "é",
    "\x1c",
    ".com/",
    "x",
]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_whatever_matches_a_plain_name_is_marked(text):
    assert len(shown(text, Acme="")) == len(Brands({"Acme": ""}).named_in(text))
