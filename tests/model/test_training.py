import json
import random

import numpy as np
import pytest
import torch

from moodwire.errors import MoodwireError
from moodwire.model.training.evaluation import report
from moodwire.model.training.examples import Examples
from moodwire.model.training.gold import from_hashtags, held_out, spellings
from moodwire.model.training.vocabulary import starting_point
from tests.support import in_process, jsonl, moodwire, parsed, write_jsonl

pytestmark = pytest.mark.slow

SLANG = {"negative": "zorp", "neutral": "blick", "positive": "quan"}
FILLER = "the kettle train today my was so very and coffee this morning"
SMALL = ("--embeddings", "random", "--size", 16, "--epochs", 12)


def slang_tweets(count, labels=tuple(SLANG)):
    rng = random.Random(0)
    filler = FILLER.split()
    return [
        {
            "text": " ".join([*rng.sample(filler, 4), SLANG[label]]),
            "author": f"user{rng.randrange(40)}",
            "label": label,
        }
        for label in rng.choices(labels, k=count)
    ]


def train(*arguments):
    """In this process, which has torch loaded already."""
    assert not in_process("train", *arguments, "-o", "m")


def labels_from(model, texts):
    done = moodwire("label", "-", "--model", model, stdin=jsonl({"text": t} for t in texts))
    return [result["label"] for result in parsed(done.stdout)]


def test_a_model_with_the_papers_three_encoders_trains_and_serves(tmp_path):
    data = write_jsonl(tmp_path / "t.jsonl", slang_tweets(900))
    train(data, "--own-encoders", *SMALL)
    assert labels_from("m", [f"so the kettle was {word}" for word in SLANG.values()]) == list(SLANG)
    assert "not empty" in moodwire("train", data, "-o", "m", *SMALL, status=2).stderr


def test_fine_tuning_on_two_classes_learns_them_and_keeps_neutral(tmp_path):
    tweets = slang_tweets(600, ["negative", "positive"])
    rows = "".join(f"{t['text']};{int(t['label'] == 'positive')}\n" for t in tweets)
    (tmp_path / "t.csv").write_text("Text;Sentiment\n" + rows)
    done = moodwire("train", "t.csv", "--from", "default", "-o", "m", "--epochs", 1)
    assert "reading 0 as negative, 1 as positive" in done.stderr
    assert "before" in done.stdout
    assert "after" in done.stdout
    figures = json.loads(moodwire("evaluate", "t.csv", "--model", "m", "--json").stdout)
    assert figures["in context"]["accuracy"]["value"] > 95
    assert labels_from("m", ["The meeting is on Tuesday at the library"]) == ["neutral"]


def test_distant_supervision_learns_from_tags_and_never_sees_them(tmp_path):
    tags = {"negative": "#Sad", "positive": "#happy"}
    tweets = slang_tweets(900, list(tags))
    records = [{"text": f"{t['text']} {tags[t['label']]}", "author": t["author"]} for t in tweets]
    train(write_jsonl(tmp_path / "t.jsonl", records), "--distant", *SMALL)
    assert labels_from("m", ["so the kettle was zorp", "so the kettle was quan"]) == list(tags)
    assert "happy" not in (tmp_path / "m" / "tokenizer.json").read_text()


def test_a_test_split_is_never_learnt(tmp_path):
    hidden = [{"text": f"secretword {n}", "label": "neutral", "split": "test"} for n in range(50)]
    data = write_jsonl(tmp_path / "t.jsonl", slang_tweets(100) + hidden)
    train(data, *SMALL[:4], "--epochs", 1)
    assert "secretword" not in (tmp_path / "m" / "tokenizer.json").read_text()


def test_evaluate_names_a_label_that_it_cannot_read():
    rows = "text,label\nI love it,POS\nI hate it,Neg\nhmm,mixed\nnot rated,\n"
    done = moodwire("evaluate", "-", "--model", "vader", stdin=rows, status=1)
    assert "standard input:4: the label 'mixed'" in done.stderr
    assert "2 labelled, 1 set aside, 1 without a label" in done.stderr
    assert "100.0" in done.stdout


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("0 1", "negative positive"),
        ("-1 0 1", "negative neutral positive"),
        ("-1 1.0", "negative positive"),
        ("0 1 2", "negative neutral positive"),
        ("0 4", "negative positive"),
        ("1 2 3", "negative neutral positive"),
        ("1 2 3 4 5", "negative negative neutral positive positive"),
        ("NEG Neutral pos", "negative neutral positive"),
    ],
)
def test_usual_label_spellings(written, meant):
    assert spellings(written.split()) == dict(zip(written.split(), meant.split(), strict=True))


@pytest.mark.parametrize("written", [["1"], ["1", "2"], ["3", "7", "10"]])
def test_numbers_on_no_known_scale_are_refused(written):
    with pytest.raises(MoodwireError, match="cannot tell"):
        spellings(written)


def test_tags_that_disagree_give_no_label():
    assert from_hashtags("#happy and #sad, not #sadie") == ("and , not #sadie", None)


def test_a_repost_falls_on_the_same_side_as_its_original():
    for n in range(50):
        assert held_out(f"Late again {n}", 0.5) == held_out(f"RT @a: late AGAIN! {n} http://x", 0.5)


def test_glove_vectors_start_the_words_that_have_them(tmp_path):
    (tmp_path / "g.txt").write_text("3 2\nkettle 1 2\n. . . 5 5\nTrain 3 4\n")
    tokens, vectors = starting_point(str(tmp_path / "g.txt"), ["Kettle train"], size=200)
    assert vectors[tokens("kettle train")].tolist() == [[1, 2], [3, 4]]


def test_context_settles_a_doubtful_target_and_leaves_a_gold_one():
    beliefs = torch.tensor([[0.3, 0.4, 0.3], [0, 0, 1.0], [1.0, 0, 0]])
    threads = torch.tensor([[[2] * 5, [-1] * 5, [-1] * 5]] * 2)
    doubtful, gold = Examples.alone("abc", beliefs=beliefs).posterior(beliefs[:2], threads)
    assert doubtful.argmax() == 0
    assert gold.tolist() == [0, 0, 1]


def test_the_measures_agree_with_scikit_learn():
    from sklearn import metrics

    rng = np.random.default_rng(0)
    scores, truth = rng.dirichlet([1, 1, 1], 500), rng.choice(3, 500, p=[0.6, 0.3, 0.1])
    found, answers = report(scores, [list(SLANG)[n] for n in truth]), scores.argmax(1)
    assert found.confusion == metrics.confusion_matrix(truth, answers).tolist()
    assert found.macro_f1.value == pytest.approx(
        100 * metrics.f1_score(truth, answers, average="macro")
    )
    assert found.macro_recall.value == pytest.approx(
        100 * metrics.balanced_accuracy_score(truth, answers)
    )
    assert found.accuracy.high - found.accuracy.low == pytest.approx(8.3, abs=1)  # 3.92 errors


def test_calibration_error_is_the_gap_between_confidence_and_accuracy():
    found = report(np.array([[0.95, 0, 0.05]] * 4), ["negative"] * 3 + ["positive"])
    assert found.calibration_error == pytest.approx(0.2)
    assert found.balanced_calibration_error == pytest.approx(0.45)
