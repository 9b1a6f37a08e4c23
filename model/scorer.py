"""Scores tweets with a compiled MHLSTM, encoding each different text once."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, islice, starmap

import numpy as np
import torch

from moodwire.model.fast import Fused, Recurrence, Stepwise, compile_network, quickest_type
from moodwire.model.folder import Model
from moodwire.model.packing import Indices, pack, rounded, send
from moodwire.records import THREADS, WINDOW_SIZE, InContext, Scores, excerpt

_TEXTS_PER_TWEET = 1 + len(THREADS) * WINDOW_SIZE
# Tweets that go through the network together. A CPU is quickest while they fit its caches.
_AT_ONCE = {"cpu": 1024, "cuda": 8192}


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
        # Looking up a new text gives it the next slot.
        self._slots: defaultdict[str, int] = defaultdict()
        self._slots.default_factory = self._slots.__len__

    def score(self, batch: Sequence[InContext]) -> list[Scores]:
        parts = (batch[at : at + self._at_once] for at in range(0, len(batch), self._at_once))
        try:
            # The optimiser would spend seconds recompiling for each new shape, and gain nothing.
            with torch.inference_mode(), torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
                return list(chain.from_iterable(map(self._score, parts)))
        except BaseException:
            self._slots.clear()  # no text may point at a vector that was never written
            raise

    def _score(self, batch: Sequence[InContext]) -> list[Scores]:
        if len(self._slots) + len(batch) * _TEXTS_PER_TWEET > len(self._vectors):
            self._slots.clear()
        known = len(self._slots)
        targets = self._slots_of([excerpt(item.tweet.text) for item in batch])
        used, threads = [], []
        for windows in zip(*[item.threads for item in batch], strict=True):
            earlier = self._slots_of([entry.text for window in windows for entry in window])
            lengths = np.fromiter(map(len, windows), np.int64, len(batch))
            slots = np.insert(earlier, lengths.cumsum(), targets)
            different, rows = np.unique(slots, return_inverse=True)
            used.append(send(np.resize(different, int(rounded(len(different)))), self._device))
            threads.append(pack(rows, lengths + 1, self._device))

        if new := list(islice(reversed(self._slots), len(self._slots) - known)):
            tokens = pack(*self._tokens.flat(new[::-1]), self._device)
            self._vectors[known : len(self._slots)] = self._network.encode(tokens)
        probabilities = self._network(self._vectors, used, threads).cpu()
        if not probabilities.isfinite().all():
            raise FloatingPointError("the model gave scores that are not numbers")
        return list(starmap(Scores, probabilities.double().round(decimals=4).tolist()))

    def _slots_of(self, texts: list[str]) -> Indices:
        return np.fromiter(map(self._slots.__getitem__, texts), np.int64, len(texts))
