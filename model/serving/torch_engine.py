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


class _Texts(NamedTuple):
    first_slot: int
    tokens: _Packed
    marks: _Marks | None


class _Work(NamedTuple):
    new: list[_Texts]
    slots: list[Tensor]
    threads: list[_Packed]
    targets: Tensor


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

    def forward(self, vectors: Tensor, targets: Tensor, work: _Work) -> tuple[Tensor, Tensor]:
        """`vectors` (word encoders, slots, H) and the `targets`' logits gain the new texts."""
        for start, tokens, marks in work.new:
            read = [words(self.embed.weight, tokens) for words in self.words]
            end = start + len(read[0][0])
            vectors[:, start:end] = torch.stack([pair[0] for pair in read])
            if self.target is not None:
                targets[start:end] = self.unmarked
                if marks is not None:
                    targets[start + marks.texts] = self.target(read[0][1], marks)
        digests = []
        for n, thread in enumerate(self.threads):
            digests.append(thread(vectors[n % len(vectors)][work.slots[n]], work.threads[n])[0])
        return self.classify(torch.cat(digests, 1).float()), targets[work.targets]


class TorchEngine:
    def __init__(
        self, model: Servable, cached: int, device: str = "cpu", dtype: torch.dtype | None = None
    ) -> None:
        self._device, on_gpu = torch.device(device), device == "cuda"
        self.tweets_at_once, self.steps_at_once = (8192, 2**18) if on_gpu else (1024, 2**14)
        dtype, shape = dtype or (torch.float16 if on_gpu else torch.float32), model.shape
        network = MHLSTM.of(shape, model.weights).to(self._device, dtype).requires_grad_(False)
        for last in network.classify, *([network.target.verdict] if network.target else []):
            last.float()  # these layers decide the label, and cost little in full precision
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated")
            self._network = torch.jit.script(_Network(network))
        size = shape.word_encoders, cached, shape.width
        self._vectors = torch.empty(size, device=self._device, dtype=dtype)
        self._targets = torch.empty(cached, shape.target_outputs, device=self._device)

    def __call__(self, work: packing.Work) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        # The optimiser would spend seconds recompiling for each new shape, and gain nothing.
        with watched(self._device), torch.inference_mode(), torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
            sent = _Work(
                list(map(self._texts, work.new)),
                list(map(self._send, work.slots)),
                list(map(self._packed, work.threads)),
                self._send(work.targets),
            )
            logits, targets = self._network(self._vectors, self._targets, sent)
            return logits.cpu().numpy(), targets.cpu().numpy()

    def _texts(self, texts: packing.Texts) -> _Texts:
        marks = texts.marks and _Marks(*map(self._send, texts.marks))
        return _Texts(texts.first_slot, self._packed(texts.tokens), marks)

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
            cause = cause_of(error)
            raise DeviceLostError(
                f"the GPU cannot go on ({cause}); start moodwire again"
            ) from error
        raise


def gpu_name() -> str:
    """The GPU's name. Unlike `is_available`, this says why there is none, such as an old driver."""
    try:
        return torch.cuda.get_device_name()
    except (RuntimeError, AssertionError) as error:  # the second, from a torch without CUDA
        cause = str(error).strip().partition("\n")[0]
        raise MoodwireError(f"no GPU can be used: {cause}") from error
