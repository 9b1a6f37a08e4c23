"""Scores tweets with a compiled MHLSTM, encoding each different text once."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice, starmap
from typing import Self

import numpy as np
import torch
from torch import Tensor

from moodwire.model.fast import Fused, Recurrence, Stepwise, Work, compile_network, quickest_type
from moodwire.model.folder import Model
from moodwire.model.packing import Indices, pack, rounded, send
from moodwire.records import THREADS, WINDOW_SIZE, InContext, Scores, excerpt

_TEXTS_PER_TWEET = 1 + len(THREADS) * WINDOW_SIZE
# Tweets that go through the network together. A CPU is quickest while they fit its caches.
_AT_ONCE = {"cpu": 1024, "cuda": 8192}


class _Slots(dict[str, int]):
    """Where each text's vector is. Looking up a new text gives it the next place."""

    spoilt = False  # by a failure, after which some vectors may never have been written

    def __missing__(self, text: str) -> int:
        self[text] = slot = len(self)
        return slot

    @contextmanager
    def spoiling(self) -> Iterator[Self]:
        """Around work that hands out places or fills them."""
        if self.spoilt:
            raise RuntimeError("an earlier batch failed, and this one needs its vectors")
        try:
            yield self
        except BaseException:
            self.spoilt = True
            raise

    def of(self, texts: list[str]) -> Indices:
        return np.fromiter(map(self.__getitem__, texts), np.int64, len(texts))


class MHLSTMScorer:
    """Keeps the vectors of up to `cached` texts on the device, and starts afresh when full."""

    name = "mhlstm"

    def __init__(
        self,
        model: Model,
        device: str = "cpu",
        cached: int = 2**18,
        dtype: torch.dtype | None = None,
        recurrence: Recurrence | None = None,
    ) -> None:
        self.version = model.version
        self._device, self._tokens = torch.device(device), model.tokens
        self._at_once = min(_AT_ONCE[device], cached // _TEXTS_PER_TWEET)
        dtype = dtype or quickest_type(self._device)
        recurrence = recurrence or (Fused if device == "cuda" else Stepwise)
        self._network = compile_network(model.network, self._device, dtype, recurrence)
        shape = model.network.shape
        size = cached, shape.word_encoders, shape.hidden
        self._vectors = torch.empty(size, device=self._device, dtype=dtype)
        self._slots = _Slots()
        self._thread = ThreadPoolExecutor(1, "network")

    def score(self, batch: Sequence[InContext]) -> list[Scores]:
        return self.begin(batch)()

    def begin(self, batch: Sequence[InContext]) -> Callable[[], list[Scores]]:
        """The network runs in a thread of its own, which leaves Python to the caller."""
        futures = []
        for at in range(0, len(batch), self._at_once):
            part = batch[at : at + self._at_once]
            room = len(self._vectors) - len(self._slots)
            if self._slots.spoilt or len(part) * _TEXTS_PER_TWEET > room:
                self._slots = _Slots()
            with self._slots.spoiling() as slots:
                futures.append(self._thread.submit(self._run, self._lay_out(part), slots))
        return lambda: [s for f in futures for s in starmap(Scores, f.result().tolist())]

    def _lay_out(self, batch: Sequence[InContext]) -> Work:
        slots, known = self._slots, len(self._slots)
        targets = slots.of([excerpt(item.tweet.text) for item in batch])
        used, threads = [], []
        for windows in zip(*[item.threads for item in batch], strict=True):
            earlier = slots.of([entry.text for window in windows for entry in window])
            lengths = np.fromiter(map(len, windows), np.int64, len(batch))
            whole = np.insert(earlier, lengths.cumsum(), targets)
            different, rows = np.unique(whole, return_inverse=True)
            used.append(send(np.resize(different, int(rounded(len(different)))), self._device))
            threads.append(pack(rows, lengths + 1, self._device))
        new = list(islice(reversed(slots), len(slots) - known))[::-1]
        tokens = pack(*self._tokens.flat(new), self._device) if new else None
        return Work(tokens, known, used, threads)

    def _run(self, work: Work, slots: _Slots) -> Tensor:
        # The optimiser would spend seconds recompiling for each new shape, and gain nothing.
        with slots.spoiling(), torch.inference_mode(), torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
            probabilities: Tensor = self._network(self._vectors, work).cpu()
            if math.isnan(probabilities.numpy().sum()):
                raise FloatingPointError("the model gave scores that are not numbers")
        return probabilities
