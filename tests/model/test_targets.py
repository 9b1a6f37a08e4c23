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
from moodwire.model.network import adjust
from moodwire.model.serving.attention import Explainer
from moodwire.model.serving.scorer import MOST_TARGETS, MHLSTMScorer
from moodwire.model.serving.vader import VaderScorer
from moodwire.model.text import readings
from moodwire.model.tokens import Tokens
from moodwire.model.training import fitting
from moodwire.model.training.examples import Examples
from moodwire.records import InContext, Post
from tests.model.conftest import ENGINES, WORDS, plain_scores, random_model
from tests.support import alone, entries

BRANDS = ["Acme", "Zenith", "Orbit"]
texts = st.lists(st.sampled_from(WORDS + BRANDS * 2), min_size=1, max_size=24).map(" ".join)
windows = st.lists(texts, max_size=2).map(lambda found: entries(*found))
items = st.builds(InContext, st.builds(Post, st.just("1"), texts), windows, windows, windows)


def with_head(word_encoders=1):
    model = fitting.with_target_head(random_model(word_encoders))
    for weight in model.network.target.parameters():
        torch.nn.init.normal_(weight, std=0.8)
    return model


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
    """The tweet's scores, then those of each brand that it names, from network.py."""

    def first_reading(tweet):
        return replace(tweet, text=[*marked(tweet.text), tweet.text][0])

    threads = (tuple(map(first_reading, window)) for window in item.threads)
    rows = [torch.tensor([plain_scores(model, InContext(first_reading(item.tweet), *threads))])]
    for reading in marked(item.tweet.text):
        tokens = torch.tensor([model.tokens(reading)])
        states = model.network.read(tokens)[1]
        rows.append(
            adjust(
                rows[0], model.network.target(states, tokens > 0, tokens == folder.marker_of(model))
            )
        )
    return torch.cat(rows)


@pytest.fixture(scope="module", params=[(n, name) for n in (1, 3) for name in ENGINES], ids=str)
def served(request):
    model = with_head(request.param[0])
    return model, MHLSTMScorer(model, ENGINES[request.param[1]], cached=80)


@settings(max_examples=25)
@given(batch=st.lists(items, min_size=1, max_size=7))
def test_the_fast_path_gives_each_target_the_plain_scores_whatever_the_batch(served, batch):
    model, scorer = served
    for item, verdict in zip(batch, scorer.begin(batch, FIND)(), strict=True):
        found = [verdict.scores, *map(verdict.on, FIND(item.tweet.text))]
        rows = torch.tensor(list(map(astuple, found)))
        assert torch.allclose(rows, reference(model, item), rtol=0, atol=2e-4)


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


def test_a_brand_that_the_text_does_not_name_takes_the_tweets_scores():
    tweet, (acme, zenith, orbit) = score(MHLSTMScorer(with_head()), "w1 Zenith w2")
    assert acme == orbit == tweet != zenith


def test_a_brand_in_the_unread_middle_of_a_long_text_takes_the_tweets_scores():
    tweet, (acme, zenith, _) = score(
        MHLSTMScorer(with_head()), " Acme ".join(["w1 " * 400] * 2) + "Zenith"
    )
    assert acme == tweet != zenith


def test_a_long_list_of_brands_costs_a_bounded_number_of_passes():
    names = [f"B{n:02}" for n in range(40)]
    tweet, found = score(MHLSTMScorer(with_head(), cached=30), " ".join(names), names)
    assert found[MOST_TARGETS:] == [tweet] * (40 - MOST_TARGETS)
    assert found[0] != tweet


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
    wanted = [e.attention.weights(e.lstm(embedded)[0], real) for e in model.network.words]
    shares = [share for _, share in Explainer(model).attention(text, None)]
    assert shares == pytest.approx(torch.cat(wanted).mean(0).tolist(), abs=1e-5)


def test_a_new_head_leaves_plain_tweets_as_they_were(model):
    item = alone("w1 w2 unknown")
    assert plain_scores(fitting.with_target_head(model), item) == plain_scores(model, item)


@pytest.mark.parametrize("engine", ENGINES.values(), ids=ENGINES)
def test_only_a_model_with_a_head_needs_format_2(model, tmp_path, engine):
    for number, saved in enumerate([model, with_head()], 1):
        folder.save(saved, tmp_path)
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
    examples = Examples.alone(texts, beliefs, torch.zeros(600, 0), torch.stack(verdicts))
    torch.manual_seed(0)
    tokens = Tokens.of([*WORDS, "beats", "trails"])
    new = fitting.new_model(tokens, torch.randn(len(tokens.pieces), 8), 16)
    model, plan = fitting.with_target_head(new), fitting.Plan(epochs=10, rate=0.02, dropout=0)
    fitting.fit(model, examples, plan, lambda _: 0, lambda steps, _: steps)

    scorer = MHLSTMScorer(model)
    for verb, wanted in ("beats", ["positive", "negative"]), ("trails", ["negative", "positive"]):
        tweet, found = score(scorer, f"Orbit w3 w4 {verb} Acme", ["Orbit", "Acme"])
        assert [scores.label for scores in (tweet, *found)] == ["neutral", *wanted]
