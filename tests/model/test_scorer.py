"""Every engine against the reference network."""

import functools
import os
import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import astuple

from moodwire.model import folder
from moodwire.model.serving.labeler import BatchLabeler
from moodwire.model.serving.loading import choose_engines
from moodwire.model.serving.scorer import ONNX, Engine, MHLSTMScorer
from moodwire.model.serving.torch_engine import TorchEngine
from moodwire.records import InContext, Post
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.pipeline.windows import ContextBuilder
from tests import support
from tests.model.conftest import ENGINES, WORDS, plain_scores, random_model
from tests.support import alone, entries, generated

texts = st.lists(st.sampled_from([*WORDS, "unknown", "http://link"]), min_size=1, max_size=9)
texts = texts.map(" ".join) | st.just("w1 w2 " * 90)
windows = st.lists(texts, max_size=5).map(lambda found: entries(*found))
items = st.builds(InContext, st.builds(Post, st.just("1"), texts), windows, windows, windows)
gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
each_engine = pytest.mark.parametrize("engine", ENGINES.values(), ids=ENGINES)
HALF = Engine("a GPU's arithmetic", "cpu", functools.partial(TorchEngine, dtype=torch.half))
CUDA = choose_engines("cuda")[0] if torch.cuda.is_available() else None
FIND = Brands({"Acme": "", "Zenith": ""}).places


@pytest.fixture(scope="module")
def shipped():
    return folder.load("default")


@pytest.fixture(scope="module", params=[(n, name) for n in (1, 3) for name in ENGINES], ids=str)
def served(request):
    """The cache is tiny and lives through all the examples, so it is both hit and emptied."""
    model = random_model(request.param[0])
    return model, MHLSTMScorer(model, ENGINES[request.param[1]], cached=64)


@settings(max_examples=40)
@given(batch=st.lists(items, min_size=1, max_size=9))
def test_the_fast_path_gives_the_plain_scores_whatever_the_batch(served, batch):
    model, scorer = served
    for item, scores in zip(batch, scorer.score(batch), strict=True):
        assert astuple(scores) == pytest.approx(plain_scores(model, item), abs=1e-4)


def real_stream(count):
    batch = [InContext(Post(r["id"], r["text"], r.get("author"))) for r in generated(count)]
    ContextBuilder(1000).attach(batch)
    return batch


def all_scores(scorer, batch):
    """Each tweet's, then those for the two brands."""
    verdicts = scorer.begin(batch, FIND)()
    return torch.tensor(
        [[*map(astuple, (v.scores, v.on("Acme"), v.on("Zenith")))] for v in verdicts]
    )


@pytest.mark.parametrize(
    ("engine", "slack"),
    [*((e, 2e-4) for e in ENGINES.values()), (HALF, 0.005), pytest.param(CUDA, 0.005, marks=gpu)],
    ids=[*ENGINES, "half", "cuda"],
)
def test_each_engine_serves_the_shipped_model(shipped, engine, slack):
    scorer, batch = MHLSTMScorer(shipped, engine), real_stream(100)
    for item, scores in zip(batch[-10:], scorer.score(batch)[-10:], strict=True):
        assert astuple(scores) == pytest.approx(plain_scores(shipped, item), abs=slack)
    wanted = all_scores(MHLSTMScorer(shipped), batch)
    assert torch.allclose(all_scores(scorer, batch), wanted, rtol=0, atol=slack)


@pytest.mark.parametrize(
    ("name", "slack", "seed"), [("onnx", 0, 0), ("onnx", 0, 1), ("torchscript", 2e-4, 0)]
)
def test_a_tweets_scores_do_not_depend_on_its_batch(shipped, name, slack, seed):
    """Nor on its place there, nor on what the cache holds. In ONNX Runtime not a digit changes."""
    rng, batch = random.Random(seed), real_stream(600)
    whole = all_scores(MHLSTMScorer(shipped, ENGINES[name]), batch)
    scorer = MHLSTMScorer(shipped, ENGINES[name], cached=rng.choice([200, 3000]))
    for size in [1, 2, 3, *rng.sample(range(4, 130), 5)] * 2:
        some = rng.sample(range(len(batch)), size)
        found = all_scores(scorer, [batch[n] for n in some])
        assert torch.allclose(found, whole[some], rtol=0, atol=slack)


def test_a_batch_of_several_groups_of_texts_is_scored_alike(shipped):
    words = [piece for piece in shipped.tokens.pieces if piece.isalpha()][:20_000]
    batch = [alone(" ".join(["Acme", *words[at : at + 100]])) for at in range(0, 20_000, 100)]
    found = all_scores(MHLSTMScorer(shipped), batch)
    assert torch.equal(found[-3:], all_scores(MHLSTMScorer(shipped), batch[-3:]))


def test_threads_that_share_a_scorer_get_their_own_scores(shipped):
    batch, scorer = real_stream(600), MHLSTMScorer(shipped, cached=200)
    with ThreadPoolExecutor(8) as threads:
        parts = threads.map(lambda at: all_scores(scorer, batch[at : at + 3]), range(0, 600, 3))
    assert torch.equal(torch.cat(list(parts)), all_scores(MHLSTMScorer(shipped), batch))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_scorer_works_in_a_process_that_forked_after_using_it(model):
    scorer, wanted = MHLSTMScorer(model), MHLSTMScorer(model).score([alone("w2")])
    scorer.score([alone("w1")])
    if not (child := os.fork()):
        threading.Timer(60, os._exit, [2]).start()
        os._exit(scorer.score([alone("w2")]) != wanted)
    assert os.waitpid(child, 0)[1] == 0


@gpu
def test_the_gpus_labels_are_the_cpus(shipped):
    batch = real_stream(20_000)
    on_cpu, on_gpu = (all_scores(MHLSTMScorer(shipped, e), batch) for e in (ONNX, CUDA))
    assert torch.allclose(on_cpu, on_gpu, atol=0.01)
    assert (on_cpu.argmax(2) == on_gpu.argmax(2)).float().mean() > 0.998


@gpu
def test_a_gpu_that_runs_out_of_memory_loses_no_tweet():
    labeler, model = BatchLabeler.load("default"), folder.load("default")
    labeler(real_stream(50))
    batch = [alone(f"{n} " + "the kettle broke " * 40) for n in range(8000)]
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved() + 64 * 2**20
    failures = torch.cuda.memory_stats()["num_ooms"]
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.mem_get_info()[1])
    try:
        results = labeler(batch)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > failures
    assert {result.model for result in results} == {"mhlstm"}
    assert astuple(results[-1].scores) == pytest.approx(plain_scores(model, batch[-1]), abs=0.02)


@gpu
def test_the_labeler_uses_the_gpu_when_there_is_one():
    before, labeler = torch.cuda.memory_allocated(), BatchLabeler.load("default")
    assert {result.model for result in labeler(real_stream(50))} == {"mhlstm"}
    assert torch.cuda.memory_allocated() > before


@gpu
def test_an_error_that_spoils_the_gpu_ends_the_command_and_names_its_cause(monkeypatch, tmp_path):
    """A word past the end of the embeddings trips an assertion on the device."""
    code = (
        "from moodwire.model.tokens import Tokens; flat = Tokens.flat\n"
        "def spoilt(self, texts):\n"
        "    rows, lengths = flat(self, texts)\n"
        "    return rows + 10**6 * ('the kettle broke' in texts), lengths\n"
        "Tokens.flat = spoilt\n"
        "from moodwire.cli.main import main; main()"
    )
    monkeypatch.setattr(support, "COMMAND", [sys.executable, "-c", code])
    file = support.write_jsonl(tmp_path / "in", [{"id": "1", "text": "the kettle broke"}])
    done = support.moodwire("label", file, engine="cuda", status=2)
    assert not done.stdout
    assert "the GPU cannot go on" in done.stderr
    assert "device-side assert" in done.stderr


def test_a_text_is_encoded_once_however_many_threads_hold_it(model):
    encoded, flat = [], model.tokens.flat
    model.tokens.flat = lambda texts: encoded.extend(texts) or flat(texts)
    scorer = MHLSTMScorer(model)
    scorer.score([alone("w1"), alone("w1")])
    scorer.score([InContext(Post("2", "w2"), entries("w1"), entries("w1", "w2"))])
    assert encoded == ["w1", "w2"]


@each_engine
def test_scores_that_are_not_numbers_are_a_failure(model, engine):
    model.network.classify.bias.data[0] = float("nan")
    with pytest.raises(FloatingPointError):
        MHLSTMScorer(model, engine).score([alone("w1")])


def test_a_batch_never_uses_the_vectors_of_one_that_failed_before_it(model):
    scorer, released = MHLSTMScorer(model), threading.Event()
    network = scorer._network

    def fail_once(*_):
        del network.encode
        released.wait(60)
        raise MemoryError

    network._cache[:] = 0
    network.encode = fail_once
    labeler = BatchLabeler({"en": [scorer]})
    batches = [[alone("w1")], [InContext(Post("2", "w2"), entries("w1"))]]
    begun = [labeler.begin(batch) for batch in batches]
    released.set()
    for (item,), finish in zip(batches, begun, strict=True):
        assert astuple(finish()[0].scores) == pytest.approx(plain_scores(model, item), abs=1e-4)
