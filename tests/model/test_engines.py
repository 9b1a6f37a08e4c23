"""Which engine runs, what a GPU's failures do, and that a CPU needs no torch."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from prometheus_client import REGISTRY

from benchmarks.model import rates
from moodwire.errors import DeviceLostError, MoodwireError, cause_of
from moodwire.model import folder
from moodwire.model.serving import torch_engine
from moodwire.model.serving.labeler import BatchLabeler
from moodwire.model.serving.scorer import ONNX, MHLSTMScorer
from tests import support
from tests.model.conftest import ENGINES
from tests.support import alone, eventually, fetch, moodwire, parsed, write_jsonl

ROOT = Path(__file__).parents[2]
TWEETS = [{"id": str(n), "text": "I love my Acme", "author": "a", "label": "pos"} for n in (1, 2)]
OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12040)."
ILLEGAL_ACCESS = """CUDA error: an illegal memory access was encountered
CUDA kernel errors might be asynchronously reported at some other API call.
For debugging consider passing CUDA_LAUNCH_BLOCKING=1
Compile with `TORCH_USE_CUDA_DSA` to enable device-side assertions.
"""


def raising(message):
    def fail(*_, **__):
        raise RuntimeError(message)

    return fail


@pytest.fixture
def without_torch(monkeypatch):
    """Nor the cluster's libraries, which a machine that only tries the GPU may lack."""
    code = (
        "import sys; sys.modules |= dict.fromkeys(['torch', 'faust', 'kafka', 'elasticsearch'])\n"
        "from moodwire.cli.main import main; main()"
    )
    monkeypatch.setattr(support, "COMMAND", [sys.executable, "-c", code])


@pytest.fixture
def saved(model, tmp_path):
    folder.save(model, tmp_path / "m")
    return str(tmp_path / "m")


def test_watch_labels_explains_and_names_its_engine_without_torch(
    without_torch, background, tmp_path
):
    watch = background("watch", write_jsonl(tmp_path / "in", TWEETS), "--brand", "Acme", port=0)
    watch.wait_for("labelling with ONNX Runtime on the CPU")
    eventually(lambda: len(watch.listed()) == 2)
    assert watch.metric("moodwire_engine", engine="ONNX Runtime", device="cpu") == 1
    explained = json.loads(fetch(f"{watch.address}/api/explanation?id=2"))
    assert [word for word, _ in explained["words"]] == ["I", "love", "my", "Acme"]
    assert explained["alone"]["positive"] > 0.5


def test_evaluate_needs_no_torch_and_what_does_names_its_extra(without_torch, tmp_path):
    file = write_jsonl(tmp_path / "in", TWEETS)
    assert (
        parsed(moodwire("evaluate", file, "--json").stdout)[0]["alone"]["accuracy"]["value"] == 100
    )
    assert 'pip install ".[gpu]"' in moodwire("label", file, engine="cuda", status=2).stderr
    assert 'pip install ".[train]"' in moodwire("train", file, status=2).stderr


def test_without_nvidias_driver_torch_is_not_even_imported(monkeypatch, saved):
    monkeypatch.setattr(shutil, "which", lambda _: None)
    monkeypatch.setitem(sys.modules, torch_engine.__name__, None)
    assert BatchLabeler.load(saved).description == "ONNX Runtime on the CPU"


def test_torchscript_can_be_chosen_on_a_cpu(saved):
    labeler = BatchLabeler.load(saved, engine="torchscript")
    assert labeler.description == "TorchScript on the CPU"
    assert labeler([alone("w1")])[0].model == "mhlstm"
    labels = {"engine": "TorchScript", "device": "cpu"}
    assert REGISTRY.get_sample_value("moodwire_engine", labels) == 1


@pytest.mark.parametrize("failing", ["the driver", "the first batch"])
def test_a_gpu_that_cannot_work_stops_cuda_and_makes_auto_warn(monkeypatch, saved, caplog, failing):
    monkeypatch.setattr(shutil, "which", lambda name: name)
    name = raising(OLD_DRIVER) if failing == "the driver" else lambda: "a GPU"
    monkeypatch.setattr(torch.cuda, "get_device_name", name)
    monkeypatch.setattr(torch_engine, "TorchEngine", raising(OLD_DRIVER))
    with pytest.raises(MoodwireError, match="driver on your system is too old"):
        BatchLabeler.load(saved, engine="cuda")
    assert BatchLabeler.load(saved).description == "ONNX Runtime on the CPU"
    assert OLD_DRIVER in caplog.text


@pytest.mark.parametrize(
    "label", [BatchLabeler.__call__, lambda *given: BatchLabeler.begin(*given)()]
)
def test_only_an_error_that_spoils_the_device_ends_the_labeler(monkeypatch, saved, label):
    labeler, batch = BatchLabeler.load(saved, engine="torchscript"), [alone("w1")] * 40
    labeler._scorers["en"][0]._network._packed = raising(ILLEGAL_ACCESS)
    with monkeypatch.context() as patch:
        patch.setattr(torch.cpu, "synchronize", raising(ILLEGAL_ACCESS))
        with pytest.raises(DeviceLostError, match="illegal memory access"):
            label(labeler, batch)
    assert label(labeler, batch)[0].model == "vader"


def test_a_cuda_errors_cause_is_told_and_not_the_advice_after_it():
    wanted = "RuntimeError CUDA error: an illegal memory access was encountered"
    assert cause_of(RuntimeError(ILLEGAL_ACCESS)) == wanted


@pytest.mark.parametrize(
    ("name", "cause"), [("onnx", "out of data bounds"), ("torchscript", "out of bounds")]
)
def test_an_engines_error_is_told_in_one_line(model, name, cause):
    scorer = MHLSTMScorer(model, ENGINES[name])
    work, _ = scorer._lay_out([alone("w1")], ["w1"], [])
    work.slots[0][0] = 10**9
    with pytest.raises(Exception, match=cause) as raised:
        scorer._network.judge(work)
    assert cause in cause_of(raised.value)
    assert "\n" not in cause_of(raised.value)


def test_onnx_runtime_is_told_to_send_no_telemetry_before_it_loads():
    code = (
        "import os, sys\n"
        "def seen(event, given):\n"
        "    if event == 'import' and given[0] == 'onnxruntime':\n"
        "        sys.exit(print(os.environ.get('ORT_DISABLE_TELEMETRY')))\n"
        "del os.environ['ORT_DISABLE_TELEMETRY']; sys.addaudithook(seen)\n"
        "import moodwire.model.serving.labeler"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "1\n"


def test_the_schema_that_we_ship_is_onnxs_own():
    """To renew it, write the right-hand side to that file."""
    from onnx import onnx_ml_pb2

    assert (ROOT / "model/serving/onnx.desc").read_bytes() == onnx_ml_pb2.DESCRIPTOR.serialized_pb


def test_the_benchmark_of_the_engines_runs():
    items = [alone(f"I love kettle number {n}") for n in range(200)]
    assert all(rate > 0 for rate in rates(folder.read("default"), ONNX, items, 64))
