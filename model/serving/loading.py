"""Chooses what runs the network. torch is imported only for an engine that needs it."""

import functools
import importlib.util
import shutil
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from moodwire.errors import MissingExtraError
from moodwire.model.folder import Servable
from moodwire.model.serving.onnx_engine import OnnxEngine
from moodwire.model.serving.packing import Work
from moodwire.records import EngineName


class Network(Protocol):
    tweets_at_once: int  # the most that should go through it together
    steps_at_once: int  # the same for the tokens of their new texts

    def __call__(self, work: Work) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The tweets' probabilities (B, 3), and the targets' adjustments (M, 4).

        It keeps the new texts' vectors for later calls. Only one call may run at a time.
        """


class Engine(NamedTuple):
    name: str
    device: str
    build: Callable[[Servable, int], Network]  # from a model, and how many vectors to keep
    hardware: str = "the CPU"

    @property
    def title(self) -> str:
        return f"{self.name} on {self.hardware}"


ONNX = Engine("ONNX Runtime", "cpu", OnnxEngine)


def choose(name: EngineName) -> list[Engine]:
    """The engine to use, then any that takes over if it fails."""
    if name == "onnx" or (name == "auto" and not may_have_gpu()):
        return [ONNX]
    if not importlib.util.find_spec("torch"):
        raise MissingExtraError(f"the engine {name}", "gpu")

    from moodwire.model.serving.torch_engine import TorchEngine, gpu_name

    if name == "torchscript":
        return [Engine("TorchScript", "cpu", TorchEngine)]
    on_gpu = functools.partial(TorchEngine, device="cuda")
    return [Engine("TorchScript", "cuda", on_gpu, gpu_name()), ONNX]


def may_have_gpu() -> bool:
    """NVIDIA's driver brings that program. Looking for it spares others torch's slow import."""
    return bool(shutil.which("nvidia-smi") and importlib.util.find_spec("torch"))
