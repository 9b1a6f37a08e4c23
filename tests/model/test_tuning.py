"""What `train --from` says of labelled files. tests/cluster/test_labels.py has the stores."""

import random
from pathlib import Path

import numpy as np
import pytest
import torch
from msgspec import structs

from moodwire.cli.app import app
from moodwire.model import folder
from moodwire.model.folder import Model, Shape
from moodwire.model.network import MHLSTM
from moodwire.model.serving.labeler import BatchLabeler
from moodwire.model.serving.scorer import MHLSTMScorer
from moodwire.model.text import MARKERS
from moodwire.model.tokens import Tokens
from moodwire.model.training.evaluation import Comparison
from moodwire.model.training.gold import GoldPost
from moodwire.model.training.material import Material
from moodwire.model.training.rated import Rated, TuningBatch
from moodwire.model.training.train import fine_tune
from moodwire.model.training.tuning import FineTuning, underconfidence
from moodwire.records import ALL, Post
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.pipeline.labelling import Labelling
from moodwire.streams.pipeline.windows import ContextBuilder, batches_of
from tests.support import alone, write_jsonl

pytestmark = pytest.mark.slow

FIND = Brands({"Acme": "", "Zenith": ""}).places
THINGS = ["lamp", "sofa", "jacket", "toaster", "mirror", "blanket", "desk", "clock"]


@pytest.fixture
def small():
    torch.manual_seed(0)
    tokens = Tokens.of(["left", "for", "rain", "today", "again", "zenith", *MARKERS])
    return Model(MHLSTM(Shape(len(tokens), 8, 8, 8, 1, 8, 8, 4)).eval(), tokens)


def in_threads(*texts):
    posts = [Post(str(n), text, "ann") for n, text in enumerate(texts)]
    return next(batches_of(posts, len(posts), ContextBuilder(9)))


def test_a_tuning_batch_is_scored_as_the_scorer_scores_it(small):
    items = in_threads("rain today", "left Acme for Zenith", "Zenith again", "rain")
    verdicts = MHLSTMScorer(small).begin(items, FIND)()
    served = [v.on(brand) for v in verdicts for brand in (*v.adjustments, ALL)]
    answers = TuningBatch(small, [Rated(item, {}) for item in items], FIND).predict().labels
    assert answers.numpy() == pytest.approx(np.array(list(map(structs.astuple, served))), abs=1e-3)


def test_two_brands_of_one_tweet_can_be_taught_opposite_labels(small):
    (item,) = in_threads("left Acme for Zenith")
    small.network.target.verdict.bias.data.zero_()
    small.network.target.verdict.weight.data *= 20  # as decided as a trained head
    rated = [Rated(item, {"Acme": "negative", "Zenith": "positive"})] * 1000
    material = Material(FIND, rated, in_threads("rain today") * 2000)
    FineTuning(material, epochs=2).apply_to(small, lambda steps, _: steps)
    (verdict,) = MHLSTMScorer(small).begin([item], FIND)()
    assert [verdict.on(brand).label for brand in ("Acme", "Zenith")] == ["negative", "positive"]


@pytest.mark.parametrize("scale", [0.8, 1.0, 1.25])
def test_errors_alone_show_how_far_a_model_is_underconfident_or_overconfident(scale):
    torch.manual_seed(0)
    logits = 2 * torch.randn(10_000, 3)
    truths, beliefs = logits.softmax(1).multinomial(1)[:, 0], (scale * logits).softmax(1)
    wrong = beliefs.argmax(1) != truths
    gap = float((~wrong).float().mean() - beliefs.amax(1).mean())
    assert float(underconfidence(beliefs, beliefs[wrong], truths[wrong])) == pytest.approx(
        gap, abs=0.02
    )
    assert underconfidence(beliefs, beliefs[:0], truths[:0]) == 0


def train(capsys, file):
    words = ["train", str(file), "--from", "default", "-o", "m", "--epochs", "1"]
    assert not app(words, standalone_mode=False)
    return "".join(capsys.readouterr())


def test_a_file_of_corrections_gives_no_figures_and_no_advice(capsys):
    rows = "".join(f"My Acme kettle {n} is zorp,neutral,negative,True\n" for n in range(20))
    Path("corrected.csv").write_text("text,label,label_Acme,corrected\n" + rows)
    said = train(capsys, "corrected.csv")
    assert "these are mostly the model's errors" in said
    assert "accuracy" not in said
    assert "--model" not in said
    labelling = Labelling(BatchLabeler.load("m"))
    (result,) = labelling(in_threads("My Acme toaster is zorp"), Brands({"Acme": ""}))[1]
    assert result.mentions[0].label == "negative"


def test_a_persons_meanings_and_intents_are_learnt_and_leave_the_rest_alone():
    model, find = folder.load("default"), Brands({"Target": "", "Acme": ""}).places
    said = {
        "Just joined the team at Target Physio, next to the {} shop": (
            "Target",
            "meaning",
            "other",
        ),
        "My Acme {} is getting zorped on Friday": ("Acme", "intent", "leaving"),
    }
    rated = [
        Rated(alone(form.format(thing)), {}, {brand: {name: value}})
        for form, (brand, name, value) in said.items()
        for thing in THINGS
    ]
    others = [alone(f"Bought a lovely {thing} at Target today") for thing in THINGS]
    outcome = FineTuning(Material(find, rated, others), epochs=1).apply_to(model, lambda s, _: s)
    assert outcome.mended == outcome.errors >= len(THINGS)
    asked = [*(form.format("shoe") for form in said), "Got a great chair at Target, love it"]
    physio, zorped, chair = MHLSTMScorer(model).begin(list(map(alone, asked)), find)()
    assert (physio.other_meanings, chair.other_meanings) == (("Target",), ())
    assert [its.facets[ALL]["intent"] for its in (zorped, chair)] == ["leaving", "praise"]


def test_a_model_is_recommended_when_a_random_sample_shows_it_better(capsys):
    moods = {"is wonderful": "positive", "is in the kitchen": "neutral", "is a daisy": "negative"}
    chosen = random.Random(0).choices(list(moods), k=300)
    rows = [
        {"text": f"My kettle {n} {mood}", "label": moods[mood]} for n, mood in enumerate(chosen)
    ]
    said = train(capsys, write_jsonl(Path("sample.jsonl"), rows))
    assert "after   accuracy 100.0" in said
    assert "use it with --model m" in said


@pytest.mark.parametrize(("gained", "lost"), [(1, 0), (5, 0), (6, 0), (4, 4), (3, 12), (900, 820)])
def test_the_paired_test_agrees_with_scipy(gained, lost):
    from scipy.stats import binomtest

    expected = binomtest(gained, gained + lost).pvalue
    assert Comparison(None, None, gained, lost).p_value == pytest.approx(expected)


@pytest.mark.parametrize("count", [0, 200])
def test_corrections_of_one_word_leave_the_brands_praise_alone(count):
    model = folder.load("default")
    things = [f"{size} Acme {thing}" for size in ("big", "new", "red", "tall") for thing in THINGS]
    wrong = [Rated(alone(f"My {thing} is zorp"), {"Acme": "negative"}) for thing in things]
    others = [alone(f"My Acme lamp {n} is {('lovely', 'awful')[n % 2]}") for n in range(count)]
    outcome = FineTuning(Material(FIND, wrong, others), epochs=1).apply_to(model, lambda s, _: s)
    assert outcome.errors > len(wrong) / 2
    asked = [alone(f"My Acme kettle is {word}") for word in ("zorp", "great, I love it")]
    verdicts = MHLSTMScorer(model).begin(asked, FIND)()
    assert [verdict.on("Acme").label for verdict in verdicts] == ["negative", "positive"]


def test_a_measured_mention_with_another_meaning_is_left_out_of_the_comparison(small):
    measured = [Rated(alone(f"rain {n} Acme"), {"Acme": "neutral"}) for n in range(40)]
    measured[0] = measured[0]._replace(facets={"Acme": {"meaning": "other"}})
    rated = [Rated(alone("left Acme"), {"Acme": "negative"})]
    _, comparison = fine_tune(small, Material(FIND, rated, [], measured), 1, 0, lambda s, _: s)
    assert comparison.after.count == 39


def test_a_corrected_row_about_two_brands_can_be_held_out_to_measure(small):
    labels = {"Acme": "negative", "Zenith": "positive"}
    texts = {"validation": "left Acme for Zenith", "train": "Acme, then Zenith again"}
    material = Material(FIND)
    material.add_files(
        [GoldPost(alone(t), "neutral", s, labels, {}) for s, t in texts.items()], small
    )
    assert material.deduplicate() == 0
    assert [tweet.labels for tweet in (*material.rated, *material.measured)] == [labels] * 2
