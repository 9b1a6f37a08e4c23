"""Which brands a reply counts for, and which mentions are left out of mood."""

import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moodwire.model.serving.labeler import BatchLabeler
from moodwire.records import Change, InContext, Post, Scores, Snapshot, TargetAdjustment, Verdict
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.pipeline.adverts import offer_in
from moodwire.streams.pipeline.labelling import Labelling
from moodwire.streams.pipeline.windows import ROUTES, ContextBuilder, batches_of
from tests.support import at

LABELLING = Labelling(BatchLabeler.load("vader"))
BOTH = {"Acme": "", "Zenith": ""}


def results_of(posts, brands, size=100):
    batches = batches_of(posts, size, ContextBuilder(1000, brands.named_in_context))
    return [result for _, results in LABELLING.each(batches, brands) for result in results]


def dialogue(*turns, written=BOTH, **more):
    """Each turn, "author: text", replies to the one before. Returns the last one's mentions."""
    posts = [
        Post(
            str(n),
            turn.partition(": ")[2],
            turn.partition(": ")[0],
            at(n),
            str(n - 1) if n else None,
        )
        for n, turn in enumerate(turns)
    ]
    return {m.brand: m.excluded for m in results_of(posts, Brands(written, **more))[-1].mentions}


@pytest.mark.parametrize(
    ("turns", "brands"),
    [
        (["ann: @AcmeCares it fails on my Zenith", "bob: same"], ["Acme"]),
        (["ann: @OtherCares it fails on my Zenith", "bob: same"], []),
        (["ann: my Zenith fails", "other_support: Sorry! Which app?", "ann: yours"], []),
        (["ann: Acme fails", "bob: Zenith is fine", "ann: still failing"], ["Acme"]),
        (["ann: Acme fails", "ann: Zenith is fine", "bob: try again"], ["Acme"]),
        (["ann: Acme fails", "bob: So does Zenith", "cat: mine too"], ["Acme", "Zenith"]),
        (["ann: Acme is worse than @Zenith", "bob: true"], ["Acme", "Zenith"]),
        (["ann: Acme fails", "bob: @ZenithHelp can you do better?"], ["Zenith"]),
        (["acme.com: Our new lid is here", "bob: it leaks"], ["Acme"]),
        (["ann: help", "acmehelp: Yes?", "ann: not on Zenith", *["ann: hello?"] * 9], ["Acme"]),
    ],
)
def test_a_reply_counts_for_what_its_conversation_is_about_or_addressed_to(turns, brands):
    assert list(dialogue(*turns)) == brands


class Partial:
    """Finds every tweet negative, but praises Zenith and excuses Acme."""

    name, version = "partial", "1"

    def begin(self, batch, find):
        views = {
            "Acme": TargetAdjustment(0, 0.8, 0, 0.2),
            "Zenith": TargetAdjustment(0, 0, 0.9, 0.1),
        }
        named = (find(item.tweet.text) for item in batch)
        return lambda: [Verdict(Scores(1, 0, 0), {b: views[b] for b in some}) for some in named]


def test_a_named_brand_has_its_own_label_and_an_inherited_one_the_tweets():
    brands = Brands({"Acme": "", "Zenith": "zenith -from:cat"})
    posts = [
        Post("1", "Acme is here", "ann", at(0)),
        Post("2", "Zenith too", "bob", at(1), reply_to_id="1"),
        Post("3", "Zenith and Acme", "cat", at(2)),
    ]
    (batch,) = batches_of(posts, 10, ContextBuilder(10, brands.named_in_context))
    _, results = Labelling(BatchLabeler({"en": [Partial()]}))(batch, brands)
    assert [result.label for result in results] == ["negative"] * 3
    assert [[(m.brand, m.label, m.via) for m in result.mentions] for result in results] == [
        [("Acme", "neutral", "text")],
        [("Acme", "negative", "conversation"), ("Zenith", "positive", "text")],
        [("Acme", "neutral", "text")],
    ]
    assert results[0].mentions[0].scores == Scores(0.2, 0.8, 0)


def test_a_remark_claims_no_sibling():
    posts = [Post("q", "Good morning"), Post("a", "I use Acme", reply_to_id="q")]
    assert not results_of([*posts, Post("b", "Hi", reply_to_id="q")], Brands(BOTH))[-1].brands


def test_a_reply_keeps_to_the_querys_limits():
    written = {"Acme": "acme -pie -from:bot", "Crashes": "acme crash"}
    for last, brands in (("bob: same", ["Acme"]), ("bob: pie", []), ("bot: same", [])):
        assert list(dialogue("ann: Acme fails", last, written=written)) == brands
    assert dialogue("acme: News", "bob: nice", written={"Acme": "acme crash"}) == {}


@pytest.mark.parametrize(
    ("author", "excluded"),
    [
        *((a, "own account") for a in ("acme", "acme_support", "askacme", "acme.bsky.social")),
        ("acmeuk", "own account"),
        *((a, None) for a in ("acmesucks", "acmefan", "notacme", "acmeair", "zenithcares")),
    ],
)
def test_own_accounts_are_the_name_with_a_service_word_and_what_the_user_says(author, excluded):
    accounts = {"Acme": {"@AcmeUK": True, "acmeair": False}}
    assert dialogue(f"{author}: Acme is great", accounts=accounts)["Acme"] == excluded


def test_an_account_that_the_user_adds_names_the_brand():
    given = {"written": {"Acme": "acme -pie"}, "accounts": {"Acme": {"KettleDesk": True}}}
    assert dialogue("ann: @kettledesk it leaks", **given) == {"Acme": None}
    assert dialogue("ann: @kettledesk pie", **given) == {}
    assert dialogue("kettledesk: Hello", **given) == {"Acme": "own account"}


@pytest.mark.parametrize("typed", ["UCxYz9", "ucxyz9", "@UCXYZ9"])
@pytest.mark.parametrize("author", ["some channel", "UCxYz9"])
def test_an_accounts_id_is_known_in_any_letter_case(typed, author):
    def tagged(brands):
        posts = [Post("1", "Acme is great", author, at(0), author_id="UCxYz9")]
        posts.append(Post("2", "Is it?", "ann", at(1), "1", author_id="UCabc1"))
        return results_of(posts, brands)

    def exclusions(brands):
        return [result.mention_of("Acme").excluded for result in tagged(brands)]

    assert exclusions(Brands({"Acme": ""}, [typed])) == ["muted", None]
    assert exclusions(Brands({"Acme": ""}, accounts={"Acme": {typed: True}}))[0] == "own account"
    assert [r.brands for r in tagged(Brands({"Acme": f"acme -from:{typed}"}))] == [[], []]
    asked = Brands({"Them": f"from:{typed}"}, topics={"Theirs": f"from:{typed}"})
    assert [(r.brands, r.topics) for r in tagged(asked)] == [(["Them"], ["Theirs"]), ([], [])]


def test_an_id_that_an_earlier_release_stored_in_lower_case_is_muted():
    stored = Snapshot(2, (Change("brand", "Acme", ""), Change("muted", "ucxyz9", "")))
    post = Post("1", "Acme is great", "some channel", at(0), author_id="UCxYz9")
    (result,) = results_of([post], Brands.of(stored))
    assert (result.muted, result.author_id) == (True, "UCxYz9")


def test_a_list_of_tickers_is_left_out_unless_it_is_to_be_counted():
    assert dialogue("ann: Acme $A $B $C") == {"Acme": None}
    assert dialogue("ann: Acme $A $B $C $D") == {"Acme": "tickers"}
    assert dialogue("ann: Acme $A $B $C $D", counted=["tickers"]) == {"Acme": None}


def copies(text, authors=6, **more):
    posts = [Post(str(n), text.format(n), f"u{n % authors}", at(n)) for n in range(6)]
    return results_of(posts, Brands(BOTH, **more))


@pytest.mark.parametrize(
    ("text", "authors", "is_advert"),
    [
        ("@u{0} Get 20% off any Acme kettle with code K{0}", 6, True),
        ("Best deals on Acme kettles today shop.example.com/{0} #kettles", 6, True),
        ("Acme has a new alert. Find out why at https://t.co/{0}", 1, True),
        ("Acme to buy its rival in a surprise deal https://t.co/{0}", 6, False),
        ("Thank you so much for the help, Acme", 1, False),
        ("The Acme giveaway is a horrible scam, I hate it https://t.co/{0}", 1, False),
    ],
)
def test_an_advertisement_is_left_out_from_its_third_copy(text, authors, is_advert):
    excluded = [result.mentions[0].excluded for result in copies(text, authors)]
    assert excluded == [None] * 2 + ["advertisement" if is_advert else None] * 4


@pytest.mark.parametrize(
    ("text", "is_offer"),
    [
        ("Großes Gewinnspiel: ein Wasserkocher von Acme für dich", True),
        ("Solo hoy, 20% de descuento en los hervidores de Acme", True),
        ("Sorteio! Concorra a uma chaleira da Acme", True),
        ("Jeu-concours : une bouilloire Acme pour vous", True),
        ("Acme gibt seinen Händlern keinen Rabatt mehr", False),
    ],
)
def test_offers_are_known_in_each_language_that_is_scored(text, is_offer):
    assert bool(offer_in(Post("1", text))) == is_offer


def test_an_advertisement_counts_if_asked_or_corrected_to_negative():
    text = "Get 20% off any Acme kettle"
    assert copies(text, counted=["advertisement"])[-1].mentions[0].excluded is None
    (last := copies(text)[-1]).correct("negative")
    assert last.mentions[0].excluded is None
    last.correct(None, counted=["advertisement"])
    assert last.mentions[0].excluded is None
    last.correct(None)
    assert last.mentions[0].excluded == "advertisement"


@pytest.mark.parametrize("whole", [None, "neutral"])
def test_a_mention_that_goes_and_comes_back_has_its_correction_again(whole):
    both, post = Brands(BOTH), Post("1", "I love Acme and Zenith", created_at=at(0))
    (result,) = results_of([post], both)
    result.correct(whole)
    result.correct("negative", "Acme")
    before = copy.deepcopy(result)
    Brands({"Acme": "kettle", "Zenith": ""}).tag(result, InContext(post), ["Acme"])
    assert (result.brands, result.corrected) == (["Zenith"], bool(whole))
    both.tag(result, InContext(post), ["Acme"])
    assert result == before


def test_the_copies_of_an_offer_meet_in_one_partition():
    keys = {ROUTES["hashtag"](Post("1", f"Enter to win an Acme kettle t.co/{n}")) for n in range(3)}
    assert len(keys - {None}) == 1


TEXTS = [
    "Enter to win an Acme kettle",
    "@AcmeHelp hi",
    "Zenith",
    "same",
    "Acme is at a.co/x now ok",
]
TURNS = st.tuples(st.sampled_from(TEXTS), st.sampled_from(["ann", "acme"]), st.integers(0, 9))


@given(st.lists(TURNS, max_size=20), st.integers(1, 5))
def test_mentions_do_not_depend_on_batching(turns, size):
    def mentions(size):
        posts = [
            Post(str(n), text, author, at(n), str(n - back) if 0 < back <= n else None)
            for n, (text, author, back) in enumerate(turns)
        ]
        return [result.mentions for result in results_of(posts, Brands(BOTH), size)]

    assert mentions(size) == mentions(100)
