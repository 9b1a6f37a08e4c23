"""A brand in a long text is judged by the passages that name it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import moodwire
from moodwire.model.serving.labeler import BatchLabeler
from moodwire.model.serving.passages import LONG_CHARS, begin_with_passages, passages_in
from moodwire.records import InContext, Post
from moodwire.streams.brands.mentions import Brands
from tests.scripted import SCORER, Scripted

FIND = Brands({"Acme": "", "Zenith": ""}).places
FILLER = "The committee will meet again in spring to go through the figures for the year.\n" * 10


def article(*paragraphs):
    return FILLER + "".join(f"{paragraph}\n{FILLER}" for paragraph in paragraphs)


def mentions(text, **options):
    options = {"brands": ["Acme", "Zenith"], "languages": {"en": SCORER}} | options
    (result,) = moodwire.label([text], **options)
    return {m.brand: (m.label, m.intent, m.excluded) for m in result.mentions}


@pytest.mark.parametrize("model", ["default", "vader"])
def test_each_brand_gets_the_label_of_its_own_passage_in_the_middle_of_an_article(model):
    text = article("A court has fined Acme for fraud.", "Customers love Zenith, the best bank.")
    found = mentions(text, model=model, languages={})
    assert (found["Acme"][0], found["Zenith"][0]) == ("negative", "positive")


@pytest.mark.parametrize(
    ("text", "passages"),
    [
        ("First. Acme won. Second. Third. Last.", ["Acme won. Second. Third."]),
        ("Acme won.\nAnother thing.", ["Acme won."]),
        ("Acme won. Zenith lost. It is sad.", ["Acme won."]),
        ("Acme won! Acme won! Acme lost.", ["Acme won!", "Acme lost."]),
        ("The U.S. Navy sued Acme Inc. Tuesday.", ["The U.S. Navy sued Acme Inc. Tuesday."]),
        ("A court has\nfined Acme\ntoday.\nNext", ["A court has fined Acme today."]),
        ("晴れ。Acmeが罰金。", ["Acmeが罰金。"]),
    ],
)
def test_a_passage_is_a_sentence_with_the_name_and_what_follows_of_its_paragraph(text, passages):
    assert passages_in(text, FIND(text))["Acme"] == passages


@given(st.lists(st.sampled_from([" Acme ", " Zenith.", ".", "\n", " ", "word " * 40, "x" * 500])))
def test_passages_are_short_and_together_no_longer_than_their_text(parts):
    text = "".join(parts)
    for brand, passages in passages_in(text, FIND(text)).items():
        assert passages
        assert all(brand in passage and len(passage) < LONG_CHARS for passage in passages)
        assert sum(map(len, passages)) <= len(text)


def test_one_telling_passage_outweighs_several_neutral_ones_and_gives_the_intent():
    plain = [f"Acme news number {n}." for n in range(6)]
    text = article(*plain[:3], "Acme harm is negative here.", *plain[3:])
    assert mentions(text) == {"Acme": ("negative", "harm", None)}
    assert mentions(article(*plain)) == {"Acme": ("neutral", "news", None)}


def test_the_mood_of_the_rest_counts_only_for_a_brand_that_the_opening_names():
    text = f"My Acme kettle\nIt is negative throughout.\n{FILLER}I live beside Zenith.\n{FILLER}"
    assert {brand: its[0] for brand, its in mentions(text).items()} == {
        "Acme": "negative",
        "Zenith": "neutral",
    }


def test_a_passage_with_another_meaning_gives_no_mood_and_many_leave_the_mention_out():
    others = [f"The acme of negative folly {n}." for n in range(3)]
    assert mentions(article(others[0], "Acme is positive ."))["Acme"] == ("positive", "other", None)
    assert mentions(article(*others))["Acme"][2] == "other meaning"


def test_a_scorer_gets_short_posts_as_they_are_and_a_long_post_keeps_its_own_verdict():
    class Noting(Scripted):
        def begin(self, batch, find=None):
            self.batch = batch
            return super().begin(batch, find)

    scorer, short = Noting(), InContext(Post("1", "Acme is negative . ".ljust(LONG_CHARS, "x")))
    begin_with_passages(scorer, batch := [short], FIND)
    assert scorer.batch is batch
    batch = [InContext(Post("2", article("Acme is fine."))), short, InContext(Post("3", FILLER))]
    verdicts, plain = begin_with_passages(scorer, batch, FIND)(), SCORER.begin(batch, FIND)()
    assert (verdicts[0].scores, verdicts[1:]) == (plain[0].scores, plain[1:])


def test_a_stored_article_that_gains_a_brand_is_judged_as_a_new_one_is():
    labeler = BatchLabeler.load("default")
    batch = [InContext(Post("1", article("A court has fined Acme for fraud.")))]
    (stored,), (fresh,) = labeler(batch), labeler(batch, FIND)
    assert labeler.verdicts([stored], FIND)["1"].on("Acme") == fresh.mention_of("Acme").scores
