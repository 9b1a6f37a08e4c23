import ast
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import astuple

from moodwire.model import folder
from moodwire.model.fast import Fused, Stepwise
from moodwire.model.labeler import Fallback, Labeler
from moodwire.model.scorer import MHLSTMScorer
from moodwire.records import InContext, Post
from moodwire.streams.windows import ContextBuilder
from tests.model.conftest import WORDS, plain_scores, random_model
from tests.support import alone, entries, generated

texts = st.lists(st.sampled_from([*WORDS, "unknown", "http://link"]), min_size=1, max_size=9)
texts = texts.map(" ".join) | st.just("w1 w2 " * 90)
windows = st.lists(texts, max_size=5).map(lambda found: entries(*found))
items = st.builds(InContext, st.builds(Post, st.just("1"), texts), windows, windows, windows)
gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(scope="module", params=[(1, Stepwise), (3, Stepwise), (3, Fused)])
def served(request):
    """The cache is tiny and lives through all the examples, so it is both hit and emptied."""
    model, recurrence = random_model(request.param[0]), request.param[1]
    return model, MHLSTMScorer(model, cached=64, dtype=torch.float32, recurrence=recurrence)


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
    return torch.tensor([astuple(scores) for scores in scorer.score(batch)])


@pytest.mark.parametrize(
    ("device", "dtype", "recurrence", "slack"),
    [
        ("cpu", torch.float32, Stepwise, 2e-4),
        ("cpu", torch.bfloat16, Stepwise, 0.02),
        ("cpu", torch.float16, Fused, 0.005),  # a GPU's arithmetic
        pytest.param("cuda", None, None, 0.005, marks=gpu),
    ],
)
def test_torchscript_serves_the_shipped_model_in_each_precision(device, dtype, recurrence, slack):
    model, batch = folder.load("default"), real_stream(100)
    scorer = MHLSTMScorer(model, device, dtype=dtype, recurrence=recurrence)
    assert isinstance(scorer._network, torch.jit.ScriptModule)
    for item, scores in zip(batch[-10:], scorer.score(batch)[-10:], strict=True):
        assert astuple(scores) == pytest.approx(plain_scores(model, item), abs=slack)


def test_a_tweets_scores_do_not_depend_on_its_batch():
    model, batch = folder.load("default"), real_stream(1500)
    scorer = MHLSTMScorer(model)
    apart = torch.cat([all_scores(scorer, batch[at : at + 37]) for at in range(0, 1500, 37)])
    assert torch.allclose(apart, all_scores(MHLSTMScorer(model), batch), rtol=0, atol=2e-4)


def test_a_cpu_without_avx512_or_the_clusters_libraries_scores_in_full_precision():
    older = {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2"}
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['faust', 'kafka', 'elasticsearch']))\n"
        "from tests.model.test_scorer import *\n"
        "print(astuple(Labeler.load('default')([alone('Late again')])[0].scores))"
    )
    root = Path(__file__).parents[2]
    said = subprocess.check_output([sys.executable, "-c", code], env=os.environ | older, cwd=root)
    wanted = plain_scores(folder.load("default"), alone("Late again"))
    assert ast.literal_eval(said.decode()) == pytest.approx(wanted, abs=2e-4)


@gpu
def test_the_gpus_labels_are_the_cpus():
    model, batch = folder.load("default"), real_stream(20_000)
    on_cpu = all_scores(MHLSTMScorer(model, dtype=torch.float32), batch)
    on_gpu = all_scores(MHLSTMScorer(model, "cuda"), batch)
    assert torch.allclose(on_cpu, on_gpu, atol=0.01)
    assert (on_cpu.argmax(1) == on_gpu.argmax(1)).float().mean() > 0.998


@gpu
def test_a_gpu_that_runs_out_of_memory_loses_no_tweet():
    labeler, model = Labeler.load("default"), folder.load("default")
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
    labeler, before = Labeler.load("default"), torch.cuda.memory_allocated()
    assert {result.model for result in labeler(real_stream(50))} == {"mhlstm"}
    assert torch.cuda.memory_allocated() > before


def test_a_text_is_encoded_once_however_many_threads_hold_it(model):
    encoded, flat = [], model.tokens.flat
    model.tokens.flat = lambda texts: encoded.extend(texts) or flat(texts)
    scorer = MHLSTMScorer(model)
    scorer.score([alone("w1"), alone("w1")])
    scorer.score([InContext(Post("2", "w2"), entries("w1"), entries("w1", "w2"))])
    assert encoded == ["w1", "w2"]


def test_scores_that_are_not_numbers_are_a_failure(model):
    model.network.classify.bias.data[0] = float("nan")
    with pytest.raises(FloatingPointError):
        MHLSTMScorer(model).score([alone("w1")])


def test_a_batch_never_uses_the_vectors_of_one_that_failed_before_it(model):
    scorer, released = MHLSTMScorer(model, dtype=torch.float32), threading.Event()
    network = scorer._network

    def fail_once(*_):
        released.wait(60)
        scorer._network = network
        raise MemoryError

    scorer._vectors.zero_()
    scorer._network = fail_once
    labeler = Labeler([Fallback("cpu", lambda: scorer)])
    batches = [[alone("w1")], [InContext(Post("2", "w2"), entries("w1"))]]
    begun = [labeler.begin(batch) for batch in batches]
    released.set()
    for (item,), finish in zip(batches, begun, strict=True):
        assert astuple(finish()[0].scores) == pytest.approx(plain_scores(model, item), abs=1e-4)
