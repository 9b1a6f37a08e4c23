"""A label for each target: the network, its fast path, its folder and its training."""

import json
import random
import re

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import astuple, replace

from moodwire.model import folder
from moodwire.model.folder import Model, Shape
from moodwire.model.meaning import Meanings, name_at
from moodwire.model.network import MHLSTM, answers
from moodwire.model.serving.attention import Explainer
from moodwire.model.serving.scorer import MOST_TARGETS, MHLSTMScorer
from moodwire.model.serving.vader import VaderScorer
from moodwire.model.text import MARKERS, readings
from moodwire.model.tokens import Tokens
from moodwire.model.training import fitting
from moodwire.model.training.examples import Examples
from moodwire.records import ALL, INTENTS, InContext, Post
from tests.model.conftest import ENGINES, WORDS, literal_tokens, random_model
from tests.support import alone, entries

BRANDS = ["Acme", "Zenith", "Orbit"]
texts = st.lists(st.sampled_from(WORDS + BRANDS * 2), min_size=1, max_size=24).map(" ".join)
windows = st.lists(texts, max_size=2).map(lambda found: entries(*found))
items = st.builds(InContext, st.builds(Post, st.just("1"), texts), windows, windows, windows)


def with_head(word_encoders=1):
    return random_model(word_encoders, format=3)


def finder(brands):
    def find(text):
        found = {brand: [at.span() for at in re.finditer(brand, text)] for brand in brands}
        return {brand: spans for brand, spans in found.items() if spans}

    return find


FIND = finder(BRANDS)


def score(scorer, text, brands=BRANDS):
    (verdict,) = scorer.begin([alone(text)], finder(brands))()
    return verdict.scores, list(map(verdict.on, brands))


def marked(text):
    return readings(text, list(FIND(text).values()))


@torch.no_grad()
def reference(model, item):
    """From network.py: the scores and the intents by brand, and the other meanings.

    The brand None is one that the text does not name.
    """

    def first_reading(tweet):
        return replace(tweet, text=[*marked(tweet.text), tweet.text][0])

    network, text = model.network, item.tweet.text
    threads = (tuple(map(first_reading, window)) for window in item.threads)
    logits = network(literal_tokens(model, InContext(first_reading(item.tweet), *threads))[None])
    said, others = {None: answers(logits)}, []
    for (brand, places), reading in zip(FIND(text).items(), marked(text), strict=True):
        tokens = torch.tensor([model.tokens(reading)])
        markers = tokens == folder.marker_of(model)
        target = network.target(network.read(tokens)[1], tokens > 0, markers)
        said[brand] = answers(logits, target)
        if network.meaning and brand == "Orbit":
            name = name_at(text, places, model.tokens)
            word, spelling = network.embed.weight[[name.piece]], torch.tensor([name.spelling])
            others += [brand] * int(network.meaning(target, word, spelling).argmax())
    scores = {ALL: said[None].posts} | {brand: its.moods for brand, its in said.items()}
    intents = {b: INTENTS[its.intents.argmax()] for b, its in said.items() if network.meaning}
    return {brand: its[0].tolist() for brand, its in scores.items()}, intents, others


SERVED = [(n, format, name) for n, format in [(1, 2), (1, 3), (3, 3)] for name in ENGINES]


@pytest.fixture(scope="module", params=SERVED, ids=str)
def served(request):
    *kind, engine = request.param
    model = random_model(*kind)
    return model, MHLSTMScorer(model, ENGINES[engine], cached=80)


@settings(max_examples=25)
@given(batch=st.lists(items, min_size=1, max_size=7))
def test_the_fast_path_gives_each_target_the_plain_answers_whatever_the_batch(served, batch):
    model, scorer = served
    for item, verdict in zip(batch, scorer.begin(batch, FIND)(), strict=True):
        scores, intents, others = reference(model, item)
        for brand, wanted in scores.items():
            assert astuple(verdict.on(brand)) == pytest.approx(wanted, abs=2e-4)
        if intents:  # the post has its first brand's
            unnamed = intents.pop(None)
            intents = {ALL: next(iter(intents.values()), unnamed)} | intents
        assert {brand: its["intent"] for brand, its in verdict.facets.items()} == intents
        assert list(verdict.other_meanings) == others


@pytest.mark.parametrize(
    ("text", "place", "is_doubted"),
    [
        ("w1 Orbit w2", (3, 8), True),
        ("w1 #orbit", (3, 9), True),
        ("w1 #OrbitFail", (4, 9), True),
        ("w1 @Orbit", (3, 9), False),
        ("w1 @OrbitHelp", (4, 9), False),
        ("w1 $ORBIT", (4, 9), False),
        ("w1 https://orbit.example", (11, 16), False),
        ("w1 Acme", (3, 7), False),
        ("w1 Orbit Air", (3, 12), False),
    ],
)
def test_only_an_everyday_word_outside_an_address_can_have_another_meaning(text, place, is_doubted):
    model = with_head()
    assert bool(Meanings(model.weights, model.tokens).doubtful(text, [place])) == is_doubted


def test_a_handle_settles_the_meaning_of_the_same_name_elsewhere_in_the_text():
    model = with_head()
    assert not Meanings(model.weights, model.tokens).doubtful("orbit @Orbit", [(0, 5), (6, 12)])


def test_a_tweet_with_one_brand_is_encoded_once_and_without_its_name_also_as_context():
    model = with_head()
    encoded, flat = [], model.tokens.flat
    model.tokens.flat = lambda texts: encoded.extend(texts) or flat(texts)
    scorer = MHLSTMScorer(model)
    (acme,), (orbit,) = (scorer.begin([alone(f"w1 {b} w3")], FIND)() for b in ("Acme", "Orbit"))
    scorer.begin([InContext(Post("2", "w4"), entries("w1 Acme w3"))], FIND)()
    assert (acme.scores, acme.on("Acme")) == (orbit.scores, orbit.on("Orbit"))
    assert encoded == ["w1 xxtarget w3", "w4"]


def test_a_change_of_brands_reaches_texts_that_were_read_before():
    model, text = with_head(), "w1 Acme w2 Zenith"
    scorer = MHLSTMScorer(model)
    for brands in ["Acme"], ["Zenith"], []:
        assert score(scorer, text, brands) == score(MHLSTMScorer(model), text, brands)


@pytest.mark.parametrize("format", [2, 3])
def test_brands_that_the_text_does_not_name_share_one_mood(format):
    tweet, (acme, zenith, orbit) = score(MHLSTMScorer(random_model(1, format)), "w1 Zenith w2")
    assert acme == orbit != zenith
    assert (acme == tweet) == (format == 2)


def test_a_brand_in_the_unread_middle_of_a_long_text_counts_as_not_named():
    _, (acme, zenith, orbit) = score(
        MHLSTMScorer(with_head()), " Acme ".join(["w1 " * 400] * 2) + "Zenith"
    )
    assert acme == orbit != zenith


def test_a_long_list_of_brands_costs_a_bounded_number_of_passes():
    names = [f"B{n:02}" for n in range(40)]
    scorer = MHLSTMScorer(with_head(), cached=30)
    _, (*found, unnamed) = score(scorer, " ".join(names), [*names, "Acme"])
    assert found[MOST_TARGETS:] == [unnamed] * (40 - MOST_TARGETS)
    assert found[0] != unnamed


def test_without_a_head_every_target_takes_the_plain_tweets_scores(model):
    for scorer in MHLSTMScorer(model), VaderScorer():
        (plain,) = scorer.score([alone("w1 Acme good Zenith")])
        assert score(scorer, "w1 Acme good Zenith") == (plain, [plain] * 3)
        assert scorer.begin([], FIND)() == []


def test_attention_is_shown_on_the_users_words_and_taken_from_the_marked_text():
    attention = Explainer(with_head()).attention
    words, shares = zip(*attention("w1 #AcmeFail w2 Zenith", FIND), strict=True)
    marked_shares = [share for _, share in attention("w1 xxtarget #Fail w2 xxother", None)]
    assert words == ("w1", "#AcmeFail", "w2", "Zenith")
    assert shares == pytest.approx([marked_shares[0], sum(marked_shares[1:3]), *marked_shares[3:]])


@pytest.mark.parametrize("word_encoders", [1, 3])
def test_the_attention_shown_is_the_reference_networks(word_encoders):
    model, text = with_head(word_encoders), "w3 w1 w4 w1 w5"
    embedded, real = model.network.embed(torch.tensor([model.tokens(text)])), torch.ones(1, 5) > 0
    wanted = [e.attention.weights(e.states(embedded, real), real) for e in model.network.words]
    shares = [share for _, share in Explainer(model).attention(text, None)]
    assert shares == pytest.approx(torch.cat(wanted).mean(0).tolist(), abs=1e-5)


@pytest.mark.parametrize("engine", ENGINES.values(), ids=ENGINES)
def test_a_model_is_written_in_the_earliest_format_that_holds_it(tmp_path, engine):
    for number in 1, 2, 3:
        folder.save(saved := random_model(1, number), tmp_path)
        assert json.loads((tmp_path / "card.json").read_text())["format"] == number
        loaded = folder.read(tmp_path)
        before, after = (score(MHLSTMScorer(m, engine), "w1 Acme")[1][0] for m in (saved, loaded))
        assert astuple(after) == pytest.approx(astuple(before), abs=0.02)


def test_training_tells_two_targets_apart_by_words_that_follow_them():
    rng, (negative, neutral, positive) = random.Random(0), torch.eye(3)
    forms = {
        "Acme {} beats Zenith": (positive, negative),
        "Acme {} trails Zenith": (negative, positive),
    }
    texts, verdicts = [], []
    for form in rng.choices(list(forms), k=300):
        text = form.format(" ".join(rng.sample(WORDS, rng.randrange(4))))
        texts += marked(text)
        verdicts += forms[form]
    beliefs = neutral * (torch.arange(600) % 4 < 2).unsqueeze(1)  # half have no label of their own
    examples = Examples.alone(texts, beliefs=beliefs, moods=torch.stack(verdicts))
    torch.manual_seed(0)
    tokens = Tokens.of([*WORDS, *MARKERS, "beats", "trails"])
    model = Model(MHLSTM(Shape(len(tokens), 8, 16, 16, 1, 16, 16, 2)), tokens)
    plan = fitting.Plan(epochs=10, rate=0.02, dropout=0)
    fitting.fit(model, examples, plan, lambda _: 0, lambda steps, _: steps)

    scorer = MHLSTMScorer(model)
    for verb, wanted in ("beats", ["positive", "negative"]), ("trails", ["negative", "positive"]):
        tweet, found = score(scorer, f"Orbit w3 w4 {verb} Acme", ["Orbit", "Acme"])
        assert [scores.label for scores in (tweet, *found)] == ["neutral", *wanted]
