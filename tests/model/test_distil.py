"""The recipe's rules, on a tiny invented corpus and with a stand-in for the teacher."""

import gzip
import random

import pytest
import torch

from moodwire.model.folder import marker_of
from moodwire.model.text import TARGET
from moodwire.model.training.distil import corpus, material, names, recipe, synthetic
from moodwire.model.training.distil.corpus import Passage, join
from moodwire.model.training.distil.teacher import Judged, remembered
from moodwire.records import LABELS
from moodwire.streams.pipeline.windows import ContextBuilder
from tests.support import jsonl

LONG = "a judged text that is long enough to be known by its opening, wherever it may be cut short"


def quietly(steps, title):
    return steps


class Guessing:
    def judge(self, passages):
        count = sum(len(passage.readings) for passage in passages)
        beliefs, verdicts = (4 * torch.randn(2, count, 3)).softmax(2)
        return Judged(beliefs, verdicts, torch.randn(count, 80))


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """Every set has texts that give its name, and repeats texts of the judged sets."""
    folder = tmp_path_factory.mktemp("data")
    judged = [f"labelled/{name}" for name in corpus.JUDGED]
    judged += [f"targeted/{name}" for name in corpus.JUDGED_TARGETS]
    for name in {*corpus.TEXT, *judged, *(f"targeted/{name}" for name in corpus.GOLD_TARGETS)}:
        texts = [f"from {name} says w{n} of Acme" for n in range(9)]
        texts += [f"RT @a: FROM {other} says w0 of Acme!" for other in judged]
        texts.append(LONG if name == "targeted/dong" else LONG[:-9])
        rows = [
            {"id": f"{name}{n}", "text": text, "label": LABELS[n % 3], "topic": "acme"}
            | {"split": {7: "test", 8: "validation"}.get(n, "train"), "author": "ann"}
            for n, text in enumerate(texts)
        ]
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / f"{name}.jsonl.gz").write_bytes(gzip.compress(jsonl(rows).encode()))
    return corpus.read_corpus(folder)


def sources(passages):
    return {passage.readings[0].split()[1].split("/")[1] for passage in passages}


def test_no_judged_text_is_learnt_whichever_set_repeats_it(tiny):
    learnt = " ".join(text for passage in tiny.gold + tiny.queue for text in passage.readings)
    for name in *corpus.JUDGED, *corpus.JUDGED_TARGETS:
        assert f"/{name} " not in learnt
    for held in "a judged text", "tweeteval says w7", "tweeteval says w8":
        assert held not in learnt


def test_gold_labels_come_only_from_the_sets_that_may_ship(tiny):
    assert sources(tiny.gold) == {*corpus.GOLD, *corpus.GOLD_TARGETS}
    assert not any(passage.label or passage.verdicts for passage in tiny.queue)


def test_a_gold_target_is_never_shown_by_name(tiny):
    targeted = [text for passage in tiny.gold if passage.verdicts for text in passage.readings]
    assert targeted
    assert all(TARGET in text and "Acme" not in text for text in targeted)


def test_a_student_that_starts_from_a_model_gains_a_head(tiny, model, tmp_path):
    attach = ContextBuilder(1000).attach
    student = recipe.student(tiny, Guessing(), tmp_path, model, attach, quietly)
    assert marker_of(student) is not None
    assert all(weight.isfinite().all() for weight in student.network.parameters())
    assert "gold: mams" in student.data


def test_only_marked_texts_teach_a_targets_label(tiny):
    taught = material.judged(tiny.queue, Guessing())
    shown = taught + material.extras(taught, ["plain"])
    assert shown.verdicts.any(1).tolist() == [TARGET in text for text in shown.texts]


def test_names_are_found_by_a_list_or_by_how_a_corpus_writes_them():
    assert names.brands("my iphone, #iPhone or a Nokia") == [[(3, 9), (11, 18)], [(24, 29)]]
    find = names.ProperNames(["Great day with Ansel on Monday", "a great day"] * 5)
    assert find("Great work by Ansel on Monday") == [[(14, 19)]]


def test_joined_texts_are_read_once_for_each_target():
    first, second = join("xxtarget is good", "xxtarget is bad", random.Random(0))
    assert (first.split()[0], first.split()[-3]) == ("xxtarget", "xxother")
    assert (second.split()[0], second.split()[-3]) == ("xxother", "xxtarget")


def test_every_brand_in_a_synthetic_example_has_a_label():
    for passage in synthetic.target_examples(2000, ["."], ["."], seed=0):
        assert len(passage.verdicts) == len(passage.readings)
        assert all(passage.verdicts), passage


def test_a_text_without_targets_is_read_as_it_is():
    assert Passage.of("just words").readings == ("just words",)


def test_the_teacher_is_never_asked_twice(tmp_path):
    asked = []

    def judge(texts):
        asked.extend(texts)
        return torch.tensor([[float(len(text))] for text in texts])

    remembered(tmp_path, ["a", "bb"], judge, quietly)
    assert remembered(tmp_path, ["ccc", "a"], judge, quietly).tolist() == [[3], [1]]
    assert asked == ["a", "bb", "ccc"]
