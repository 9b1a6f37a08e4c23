"""The recipe's rules, on a tiny invented corpus and with a stand-in for the teacher."""

import csv
import gzip
import random
import re
import shutil

import pytest
import torch

from moodwire.model import folder
from moodwire.model.text import MARKERS, TARGET
from moodwire.model.tokens import Tokens
from moodwire.model.training.distil import corpus, material, names, recipe, syllabus, transfer
from moodwire.model.training.distil.corpus import Answer, Passage
from moodwire.model.training.distil.teacher import Judged, remembered
from moodwire.records import INTENTS, LABELS
from tests.model.conftest import random_model
from tests.support import jsonl

LONG = "a judged text that is long enough to be known by its opening, wherever it may be cut short"
JUDGED = [f"labelled/{name}" for name in corpus.JUDGED]
JUDGED += [f"targeted/{name}" for name in corpus.JUDGED_TARGETS]
HALVES = corpus.set_aside().values()
SET_ASIDE = [name for half in HALVES for name in half.collections + half.general_collections]
COLUMNS = "set,id,start,end,topic,in_thread,about_brand,label,intent\n"
WRITTEN = """n nc [@Acme] it broke
> - -- Did a restart help?
> n nc [@Acme] no
u xo right on [target]
p pt left [Acme|nl] for [Target]
"""


def quietly(steps, title):
    return steps


class Guessing:
    def judge(self, passages):
        count = sum(len(passage.answers) for passage in passages)
        parts = ((4 * torch.randn(count, n)).softmax(1) for n in (3, 3, len(INTENTS)))
        return Judged(*parts, torch.rand(count), torch.randn(count, 80))


class Tiny(syllabus.English):
    def __init__(self, corpus):
        self.corpus = corpus

    def common_words(self, reading):
        return {"target", "says"}


@pytest.fixture
def tiny(tmp_path, monkeypatch):
    """Every set has texts that give its name, and repeats texts of the judged sets."""
    brands = [f"brands/{name}" for name in transfer.BRAND_TALK]
    for name in {*transfer.TEXT, *corpus.GOLD_TARGETS, corpus.TOPICS, *brands, *JUDGED, *SET_ASIDE}:
        texts = [f"from {name} says w{n} of Acme" for n in range(9)]
        texts += [f"RT @a: FROM {other} says w0 of Acme!" for other in JUDGED + SET_ASIDE]
        texts += [LONG if name == "targeted/dong" else LONG[:-9], f"{name} flies Boeing"]
        rows = [
            {"id": f"{name}{n}", "text": text, "label": LABELS[n % 3], "topic": "acme"}
            | {"split": {7: "test", 8: "validation"}.get(n, "train"), "author": "ann"}
            for n, text in enumerate(texts)
        ]
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.jsonl.gz").write_bytes(gzip.compress(jsonl(rows).encode()))
    shutil.copy(corpus.LABELS_FOLDER / "set_aside.toml", tmp_path)
    for file in "written.txt", "drills.txt":
        (tmp_path / file).write_text(WRITTEN)
    for file, numbers in ("broad", (0, 9)), ("doubtful", (1,)):
        rows = "".join(f"brands/tesla,brands/tesla{n},,,Acme,0,1,negative,harm\n" for n in numbers)
        (tmp_path / f"{file}.csv.gz").write_bytes(gzip.compress((COLUMNS + rows).encode()))
    monkeypatch.setattr(corpus, "LABELS_FOLDER", tmp_path)
    return corpus.Corpus(tmp_path)


def test_no_judged_text_is_learnt_whichever_set_repeats_it(tiny):
    passages = (
        tiny.gold()
        + tiny.labelled("broad")
        + transfer.transfer_set(tiny, [], transfer.ENGLISH_SETS)
    )
    learnt = " ".join(passage.text for passage in passages)
    assert "brands/tesla says" in learnt
    for held in *(f"{name} " for name in JUDGED + SET_ASIDE), "a judged text", "Boeing":
        assert held not in learnt
    assert not re.search("tweeteval says w[78]", learnt)


def test_peoples_labels_come_only_from_the_sets_that_may_ship(tiny):
    assert {p.text.split()[1] for p in tiny.gold()} == {*corpus.GOLD, *corpus.GOLD_TARGETS}
    texts = transfer.transfer_set(tiny, [], transfer.ENGLISH_SETS)
    assert {p.text.split()[1] for p in texts if p.label} == {*corpus.GOLD}
    assert not any(answer.label for p in texts for answer in p.answers)


def rows_of(name):
    return list(csv.DictReader(gzip.open(corpus.LABELS_FOLDER / f"{name}.csv.gz", "rt")))


def test_the_labels_that_we_ship_keep_training_and_judging_apart():
    training = {(row["set"], row["id"]) for n in ("broad", "doubtful") for row in rows_of(n)}
    judging = {(r["set"], r["id"]) for n in ("choose", "report", "threads") for r in rows_of(n)}
    assert len(training) >= 100_000
    assert training.isdisjoint(judging)
    barred = {*SET_ASIDE, *JUDGED, "unlabelled/customer_support"}
    assert barred.isdisjoint(name for name, _ in training)


@pytest.mark.parametrize("format", [1, 2, 3])
def test_a_student_that_starts_from_any_model_gains_all_the_heads(tiny, tmp_path, format):
    student = recipe.student(
        Tiny(tiny), Guessing(), tmp_path / "s", random_model(1, format), quietly
    )
    folder.save(student, tmp_path / "done")
    assert folder.read(tmp_path / "done").format == 3
    assert all(weight.isfinite().all() for weight in student.network.parameters())
    assert student.network.meaning.everyday[student.tokens("w1")] == 0
    assert "gold: mams" in student.data
    assert student.network.embed(torch.tensor(student.tokens("nokia sony"))).std(0).max() == 0


def test_a_student_that_is_stopped_goes_on_to_the_same_weights(tiny, tmp_path):
    def stopping(steps, title):
        if title.startswith("Epoch 3"):
            raise KeyboardInterrupt
        return steps

    def train(name, progress):
        torch.manual_seed(0)
        return recipe.student(Tiny(tiny), Guessing(), tmp_path / name, random_model(1, 3), progress)

    with pytest.raises(KeyboardInterrupt):
        train("stopped", stopping)
    resumed, whole = (train(name, quietly).network.state_dict() for name in ("stopped", "whole"))
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)


@pytest.fixture
def shown(tiny):
    tokens, texts = Tokens.of(["acme", "target", *MARKERS]), [Passage("hi", None, [Answer([])])] * 2
    judged = Guessing().judge(tiny.written() + texts)
    return material.examples([], tiny.written(), texts, judged, tokens, tokens("target"))


def test_no_mood_is_taught_toward_a_name_that_can_be_read(shown):
    taught = [text for text, mood in zip(shown.texts, shown.moods, strict=True) if mood.any()]
    assert all(TARGET in text for text in taught if text != "hi")
    assert shown.meanings[shown.texts.index("right on xxtarget")].tolist() == [0, 1]
    assert "right on xxtarget" not in taught


def test_a_reply_is_shown_after_the_posts_that_it_was_labelled_under(shown):
    author, hashtag, conversation = (
        [shown.texts[n] for n in window if n >= 0]
        for window in shown.threads[shown.texts.index("xxtarget no")]
    )
    assert conversation == ["xxtarget it broke", "Did a restart help?"]
    assert (author, hashtag) == (["xxtarget it broke"], [])


def test_a_name_that_readers_always_took_for_the_brand_is_no_everyday_word():
    def read(word, others):
        return [Passage(word, None, [Answer([(0, 9)], about_brand=n >= others)]) for n in range(20)]

    labelled = read("Google", 0) + read("Amazon", 3)
    assert material.everyday_words(labelled, {"google", "ring"}) == {"amazon", "ring"}


def test_names_are_found_by_a_list_or_by_how_a_corpus_writes_them():
    assert names.brands("my iphone, #iPhone or a Nokia") == [[(3, 9), (11, 18)], [(24, 29)]]
    find = names.ProperNames(["Great day with Ansel on Monday", "a great day"] * 5)
    assert find("Great work by Ansel on Monday") == [[(14, 19)]]


def test_joined_texts_are_read_once_for_each_target():
    first, second = material.join("xxtarget is good", "xxtarget is bad", random.Random(0))
    assert (first.split()[0], first.split()[-3]) == ("xxtarget", "xxother")
    assert (second.split()[0], second.split()[-3]) == ("xxother", "xxtarget")


def test_the_teacher_is_never_asked_twice(tmp_path):
    asked = []

    def judge(passages):
        asked.extend(passage.text for passage in passages)
        return torch.tensor([[float(len(passage.text))] for passage in passages])

    remembered(tmp_path, [Passage("a"), Passage("bb")], judge, quietly)
    rows = remembered(tmp_path, [Passage("ccc"), Passage("a")], judge, quietly)
    assert rows.tolist() == [[3], [1]]
    assert asked == ["a", "bb", "ccc"]
