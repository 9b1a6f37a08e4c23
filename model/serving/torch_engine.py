"""The MHLSTM in TorchScript: in half precision on a GPU, and in full precision on a CPU."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from moodwire.errors import DeviceLostError, MoodwireError, cause_of
from moodwire.model.folder import NEVER, TRUST, Servable
from moodwire.model.network import MHLSTM, Encoder, TargetHead
from moodwire.model.serving import packing


# These are packing.py's layouts with tensors for arrays, since TorchScript needs exact types.
class _Packed(NamedTuple):
    rows: Tensor
    counts: Tensor  # stays on the host, where cuDNN wants it
    mirror: Tensor
    places: Tensor
    owners: Tensor
    bounds: Tensor


class _Marks(NamedTuple):
    texts: Tensor
    words: Tensor
    offsets: Tensor
    owners: Tensor
    bounds: Tensor
    markers: Tensor
    marker_starts: Tensor


def _pool(rows: Tensor, places: Tensor, scores: Tensor, owners: Tensor, bounds: Tensor) -> Tensor:
    """For each owner, the mean of the rows at its places, by a softmax of their scores."""
    scores = scores.float()
    most = torch.segment_reduce(scores, "max", offsets=bounds, unsafe=True)
    powers = (scores - most[owners]).exp()
    shares = powers / torch.segment_reduce(powers, "sum", offsets=bounds, unsafe=True)[owners]
    return nn.functional.embedding_bag(
        places, rows, bounds[:-1], mode="sum", per_sample_weights=shares.to(rows.dtype)
    )


class _Level(nn.Module):
    """An encoder over packed sequences. On a GPU, cuDNN takes all their steps in one call."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.lstm, self.back = encoder.lstm, encoder.back
        self.project, self.query = encoder.attention.project, encoder.attention.query

    def forward(self, table: Tensor, packed: _Packed) -> tuple[Tensor, Tensor]:
        """A vector for each sequence of the table's rows, and the states."""
        steps = nn.utils.rnn.PackedSequence(table[packed.rows], packed.counts, None, None)
        states = self.lstm(steps)[0].data  # (S, H)
        if self.back is not None:
            rows = packed.rows[packed.mirror]
            steps = nn.utils.rnn.PackedSequence(table[rows], packed.counts, None, None)
            states = torch.cat([states, self.back(steps)[0].data[packed.mirror]], 1)
        scores = self.query(self.project(states).tanh())[packed.places, 0]
        return _pool(states, packed.places, scores, packed.owners, packed.bounds), states


class _Target(nn.Module):
    def __init__(self, head: TargetHead) -> None:
        super().__init__()
        self.word, self.query, self.offset = head.word, head.query, head.offset
        self.relevance, self.verdict = head.relevance, head.verdict

    def forward(self, states: Tensor, marks: _Marks) -> Tensor:
        """The targets' logits."""
        states = states[marks.words]  # (S, H)
        target = nn.functional.embedding_bag(marks.markers, states, marks.marker_starts)
        clues = self.word(states) + self.query(target)[marks.owners] + self.offset(marks.offsets)
        clues, places = clues.relu(), torch.arange(len(clues), device=clues.device)
        digest = _pool(clues, places, self.relevance(clues)[:, 0], marks.owners, marks.bounds)
        logits: Tensor = self.verdict(torch.cat([digest, target], 1).float())
        return logits


class _Network(nn.Module):
    def __init__(self, network: MHLSTM) -> None:
        super().__init__()
        self.embed, self.classify = network.embed, network.classify
        self.words = nn.ModuleList(map(_Level, cast(list[Encoder], network.words)))
        self.threads = nn.ModuleList(map(_Level, cast(list[Encoder], network.threads)))
        self.target = _Target(network.target) if network.target else None
        # These logits stand where a long text has lost its marker.
        self.unmarked = nn.Buffer(network.classify.bias.new_zeros(network.shape.target_outputs))
        self.unmarked[TRUST] = NEVER

    @torch.jit.export
    def encode(self, pieces: Tensor, tokens: _Packed, marks: _Marks) -> tuple[Tensor, Tensor]:
        """A group's vectors (word encoders, N, H), and its targets' logits."""
        read = [words(self.embed(pieces), tokens) for words in self.words]
        targets = self.unmarked.repeat(len(read[0][0]), 1)
        if self.target is not None and len(marks.texts) > 0:
            targets[marks.texts] = self.target(read[0][1], marks)
        return torch.stack([pair[0] for pair in read]), targets

    def forward(self, vectors: Tensor, slots: list[Tensor], threads: list[_Packed]) -> Tensor:
        digests = []
        for n, thread in enumerate(self.threads):
            digests.append(thread(vectors[n % len(vectors)][slots[n]], threads[n])[0])
        logits: Tensor = self.classify(torch.cat(digests, 1).float())
        return logits


class TorchEngine:
    def __init__(
        self, model: Servable, slots: int, device: str = "cpu", dtype: torch.dtype | None = None
    ) -> None:
        self._device, on_gpu = torch.device(device), device == "cuda"
        self.steps_at_once = 2**18 if on_gpu else 2**14
        dtype, shape = dtype or (torch.float16 if on_gpu else torch.float32), model.shape
        network = MHLSTM.of(shape, model.weights).to(self._device, dtype).requires_grad_(False)
        for last in network.classify, *([network.target.verdict] if network.target else []):
            last.float()  # these layers decide the label, and cost little in full precision
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated")
            self._network = torch.jit.script(_Network(network))
        size = shape.word_encoders, slots, shape.width
        self._vectors = torch.empty(size, device=self._device, dtype=dtype)
        self._targets = torch.empty(slots, shape.target_outputs, device=self._device)

    def encode(self, new: packing.NewTexts) -> tuple[Tensor, Tensor]:
        with self._running():
            pieces, places = self._send(new.pieces), self._send(new.places)
            groups = ((self._packed(t), _Marks(*map(self._send, m))) for t, m in new.groups)
            vectors, targets = zip(*(self._network.encode(pieces, *g) for g in groups), strict=True)
            return torch.cat(vectors, 1)[:, places], torch.cat(targets)[places]

    def keep(self, first_slot: int, encoded: tuple[Tensor, Tensor]) -> None:
        fresh = slice(first_slot, first_slot + len(encoded[1]))
        with self._running():
            self._vectors[:, fresh], self._targets[fresh] = encoded

    def judge(self, work: packing.Work) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        with self._running():
            slots = list(map(self._send, work.slots))
            threads = list(map(self._packed, work.threads))
            logits = self._network(self._vectors, slots, threads)
            return logits.cpu().numpy(), self._targets[self._send(work.targets)].cpu().numpy()

    @contextmanager
    def _running(self) -> Iterator[None]:
        # The optimiser would spend seconds recompiling for each new shape, and gain nothing.
        with watched(self._device), torch.inference_mode(), torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
            yield

    def _packed(self, packed: packing.Packed) -> _Packed:
        rows, counts, *rest = packed
        return _Packed(self._send(rows), torch.from_numpy(counts), *map(self._send, rest))

    def _send(self, indices: packing.Indices) -> Tensor:
        """Copy to the device. For a GPU, pinned memory spares the host the wait."""
        tensor = torch.from_numpy(indices)
        on_gpu = self._device.type == "cuda"
        return tensor.pin_memory().to(self._device, non_blocking=True) if on_gpu else tensor


@contextmanager
def watched(device: torch.device) -> Iterator[None]:
    """Raise `DeviceLostError` for a CUDA error after which every later call would fail too."""
    try:
        yield
    except RuntimeError as error:
        try:
            torch.get_device_module(device).synchronize()
        except RuntimeError:
            fault = f"the GPU cannot go on ({cause_of(error)}); start moodwire again"
            raise DeviceLostError(fault) from error
        raise


def gpu_name() -> str:
    """The GPU's name. Unlike `is_available`, this says why there is none, such as an old driver."""
    try:
        return torch.cuda.get_device_name()
    except (RuntimeError, AssertionError) as error:  # the second, from a torch without CUDA
        cause = str(error).strip().partition("\n")[0]
        raise MoodwireError(f"no GPU can be used: {cause}") from error
