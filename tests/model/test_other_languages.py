import json
import sys
from pathlib import Path

import pytest
import transformers
from prometheus_client import REGISTRY

import moodwire
from moodwire.errors import DeviceLostError
from moodwire.model.serving.labeler import BatchLabeler
from moodwire.model.serving.pretrained import PretrainedScorer, labels_of
from moodwire.records import LABELS
from tests.model.sentiment_models import WORDS, save_model
from tests.support import alone

NEGATIVE, NEUTRAL, POSITIVE = LABELS
GERMAN = [f"Mein Wasserkocher ist schon wieder {word}" for word in WORDS]


def label(languages, texts=GERMAN):
    return moodwire.label(texts, model="vader", languages=languages)


def test_each_language_goes_to_its_own_model_and_the_rest_stay_unscored():
    languages = {
        "German": save_model("first"),
        "es": save_model("second", words=["a", "b", "nunca"]),
    }
    texts = [*GERMAN, "I love it", "No vuelvo a comprar aquí nunca", "Le colis est arrivé cassé"]
    results = label(languages, texts)
    assert [(r.language, r.label, r.model) for r in results] == [
        *(("de", mood, "transformers") for mood in LABELS),
        ("en", POSITIVE, "vader"),
        ("es", POSITIVE, "transformers"),
        ("fr", None, None),
    ]
    assert [results[n].model_version.partition("@")[0] for n in (0, 4)] == ["first", "second"]
    assert [result.reason for result in results] == [None] * 5 + ["no model reads fr"]


@pytest.mark.parametrize(
    ("classes", "labels"),
    [
        ("Positive|Negative|Neutral", [POSITIVE, NEGATIVE, NEUTRAL]),
        ("NEG|NEU|POS", LABELS),
        ("négatif|neutre|positif", LABELS),
        ("Very Negative|negative|neutral|positive|very_positive", sorted([*LABELS, *LABELS[::2]])),
        ("1 star|2 stars|3 stars|4 stars|5 stars", sorted([*LABELS, *LABELS[::2]])),
        ("+1|0|-1", LABELS[::-1]),
        ("LABEL_0|LABEL_1|LABEL_2", []),
        ("0|1|2", []),
        ("1|2|3", []),
        ("negative|non-negative", []),
        ("negative|positive|mixed", []),
        ("negligent|neurotic|possible", []),
    ],
)
def test_a_classs_name_is_read_only_where_it_leaves_no_doubt(classes, labels):
    assert labels_of(classes.split("|")) == list(labels)


def test_stars_add_up_to_three_scores_whatever_else_is_in_the_batch():
    stars = ["5 stars", "4 stars", "3 stars", "2 stars", "1 star"]
    scorer = PretrainedScorer(save_model("m", stars, ["a", "b", "c", "d", "e"]))
    together = scorer.score([*"abcde", "a", "😡", "e " * 10_000])
    assert [s.label for s in together[:5]] == [POSITIVE, POSITIVE, NEUTRAL, NEGATIVE, NEGATIVE]
    assert all(s.negative + s.neutral + s.positive == pytest.approx(1, 1e-3) for s in together)
    assert scorer.score(["c"])[0].neutral == pytest.approx(together[2].neutral, 1e-3)


def test_numbered_classes_are_refused_until_the_setting_names_them():
    model = save_model("m", ["LABEL_0", "LABEL_1", "LABEL_2"])
    with pytest.raises(moodwire.MoodwireError, match="LABEL_0, LABEL_1, LABEL_2; give `labels`"):
        label({"de": model})
    named = [label({"de": {"model": model, "labels": order}}) for order in (LABELS, LABELS[::-1])]
    assert [[r.label for r in results] for results in named] == [[*LABELS], [*LABELS[::-1]]]
    assert named[0][0].model_version != named[1][0].model_version


def test_a_model_of_two_classes_works_with_a_warning(caplog):
    results = label({"de": save_model("m", ["NEGATIVE", "POSITIVE"], WORDS[::2])}, GERMAN[::2])
    assert [(r.label, r.scores.neutral) for r in results] == [(NEGATIVE, 0), (POSITIVE, 0)]
    assert "m has no neutral class" in caplog.text


@pytest.mark.parametrize(
    ("languages", "message"),
    [
        ({"Martian": "m"}, "'Martian' is no language"),
        ({"de": PretrainedScorer}, "nor an instance of Scorer"),
        ({"de": "no_such_module:SCORER"}, "de: No module named 'no_such_module'"),
        ({"de": "json:SCORER"}, "de: module 'json' has no attribute 'SCORER'"),
        ({"de": "m", "German": "m"}, "a language has one model"),
        ({"de": {"modle": "m"}}, "unknown field `modle`"),
        ({"de": {"model": "m", "labels": ["bad", "good"]}}, "'bad'"),
        ({"de": {"model": "m", "labels": [NEGATIVE, POSITIVE]}}, "a mood for each"),
        ({"de": "./not/a/folder"}, "'./not/a/folder' is no folder"),
    ],
)
def test_a_wrong_setting_is_refused_before_any_tweet(languages, message):
    save_model("m")
    with pytest.raises(moodwire.MoodwireError, match=message):
        label(languages, [])


def test_what_transformers_would_make_up_is_refused():
    transformers.BertModel.from_pretrained(save_model("headless")).save_pretrained("headless")
    with pytest.raises(moodwire.MoodwireError, match="not trained to classify"):
        label({"de": "headless"})
    for path in Path(save_model("wordless", words=[*"abcdefg"])).glob("tokenizer*"):
        path.unlink()
    with pytest.raises(moodwire.MoodwireError, match="tokenizer's files are missing"):
        label({"de": "wordless"})


def test_code_that_comes_with_a_model_is_not_run():
    config = Path(save_model("m"), "config.json")
    own = {"AutoConfig": "own.Config", "AutoModelForSequenceClassification": "own.Model"}
    config.write_text(json.dumps({"model_type": "own", "auto_map": own}))
    Path("m/own.py").write_text("open('ran', 'w').close()")
    with pytest.raises(moodwire.MoodwireError, match="custom code"):
        label({"de": "m"})
    assert not Path("ran").exists()


def test_without_the_extra_the_setting_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(moodwire.MoodwireError, match=r"moodwire\[languages\]"):
        label({"de": "m"})


def test_a_failure_is_logged_counted_and_given_as_the_reason_and_vader_stays_out(
    monkeypatch, caplog
):
    def fail(_, texts):
        raise ValueError(texts)

    def failures():
        return REGISTRY.get_sample_value("moodwire_language_failures_total")

    labeler, before = BatchLabeler.load("vader", {"de": save_model("m")}), failures()
    batch = [alone(GERMAN[0]), alone("I love it")]
    with monkeypatch.context() as broken:
        broken.setattr(PretrainedScorer, "score", fail)
        german, english = labeler(batch)
    assert (german.label, german.model, german.reason) == (None, None, "the model for de failed")
    assert (english.label, failures() - before) == (POSITIVE, 1)
    assert caplog.messages[-1].endswith("failed on 1 of the tweets: ValueError")
    assert labeler(batch)[0].label == NEGATIVE


def test_a_failure_that_spoils_the_device_ends_the_labeler(monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: unspecified launch failure")

    labeler = BatchLabeler.load("vader", {"de": save_model("m")})
    labeler._scorers["de"][0]._network = fail
    for device in "torch.cpu", "torch.cuda":
        monkeypatch.setattr(f"{device}.synchronize", fail)
    with pytest.raises(DeviceLostError, match="launch failure"):
        labeler([alone(GERMAN[0])])


@pytest.mark.parametrize(("model", "fallback"), [("default", "mhlstm"), ("vader", "vader")])
def test_english_may_have_such_a_model_and_keeps_its_fallbacks(model, fallback, monkeypatch):
    labeler = BatchLabeler.load(model, {"en": save_model("m", words=["love", "a", "b"])})
    (first,) = labeler([alone("I love it")])
    assert (first.label, first.model, labeler.fell_back(first)) == (NEGATIVE, "transformers", False)
    assert labeler.description.startswith("transformers m@")
    monkeypatch.setattr(PretrainedScorer, "score", lambda *_: 1 / 0)
    (second,) = labeler([alone("I love it")])
    assert (second.label, second.model, labeler.fell_back(second)) == (POSITIVE, fallback, True)
