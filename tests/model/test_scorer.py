import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import astuple

from moodwire.model import folder
from moodwire.model.labeler import Labeler
from moodwire.model.scorer import MHLSTMScorer
from moodwire.records import InContext, Tweet
from moodwire.streams.windows import Threader
from tests.model.conftest import WORDS, plain_scores, random_model
from tests.support import alone, entries, generated

texts = st.lists(st.sampled_from([*WORDS, "unknown", "http://link"]), min_size=1, max_size=9)
texts = texts.map(" ".join) | st.just("w1 w2 " * 90)
windows = st.lists(texts, max_size=5).map(lambda found: entries(*found))
items = st.builds(InContext, st.builds(Tweet, st.just("1"), texts), windows, windows, windows)
gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(scope="module", params=[1, 3])
def served(request):
    """The cache is tiny and lives through all the examples, so it is both hit and overwritten."""
    model = random_model(request.param)
    return model, MHLSTMScorer(model, cached=64)


@settings(max_examples=40)
@given(batch=st.lists(items, min_size=1, max_size=9))
def test_the_fast_path_gives_the_plain_scores_whatever_the_batch(served, batch):
    model, scorer = served
    for item, scores in zip(batch, scorer.score(batch), strict=True):
        assert astuple(scores) == pytest.approx(plain_scores(model, item), abs=1e-4)


def real_stream(count):
    batch = [InContext(Tweet(r["id"], r["text"], r.get("author"))) for r in generated(count)]
    Threader(1000).attach(batch)
    return batch


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=gpu)])
def test_the_shipped_model_is_served_exactly_by_torchscript(device):
    model, batch = folder.load("default"), real_stream(300)
    scorer = MHLSTMScorer(model, device)
    assert isinstance(scorer._network, torch.jit.ScriptModule)
    for item, scores in zip(batch[-15:], scorer.score(batch)[-15:], strict=True):
        assert astuple(scores) == pytest.approx(plain_scores(model, item), abs=2e-4)


@gpu
def test_the_labeler_uses_the_gpu_when_there_is_one():
    labeler, before = Labeler.load("default"), torch.cuda.memory_allocated()
    assert {result.model for result in labeler(real_stream(50))} == {"mhlstm"}
    assert torch.cuda.memory_allocated() > before


def test_a_text_is_encoded_once_however_many_threads_hold_it(model):
    encoded, tokens = [], model.tokens
    model.tokens = lambda text: encoded.append(text) or tokens(text)
    scorer = MHLSTMScorer(model)
    scorer.score([alone("w1"), alone("w1")])
    scorer.score([InContext(Tweet("2", "w2"), entries("w1"), entries("w1", "w2"))])
    assert encoded == ["w1", "w2"]


def test_scores_that_are_not_numbers_are_a_failure(model):
    model.network.classify.bias.data[0] = float("nan")
    with pytest.raises(FloatingPointError):
        MHLSTMScorer(model).score([alone("w1")])
