"""Scores tweets with a compiled MHLSTM, encoding each different text once."""

from collections import OrderedDict
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from moodwire.model.fast import compile_network
from moodwire.model.folder import Model
from moodwire.records import THREADS, WINDOW_SIZE, InContext, Scores, excerpt

_TEXTS_PER_TWEET = 1 + len(THREADS) * WINDOW_SIZE


class MHLSTMScorer:
    """Keeps the vectors of the `cached` most recently used texts, on the device."""

    name = "mhlstm"

    def __init__(self, model: Model, device: str = "cpu", cached: int = 65_536) -> None:
        self.version = model.version
        self._device = torch.device(device)
        self._tokens = model.tokens
        self._network = compile_network(model.network, self._device)
        shape = model.network.shape
        self._vectors = torch.empty(cached, shape.word_encoders, shape.hidden, device=self._device)
        self._slots: OrderedDict[str, int] = OrderedDict()

    def score(self, batch: Sequence[InContext]) -> list[Scores]:
        most = len(self._vectors) // _TEXTS_PER_TWEET  # so that a part's texts all fit the cache
        # The optimiser would spend seconds recompiling for each new shape, and gain nothing.
        with torch.inference_mode(), torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
            parts = [self._score(batch[at : at + most]) for at in range(0, len(batch), most)]
        return list(chain.from_iterable(parts))

    def _score(self, batch: Sequence[InContext]) -> list[Scores]:
        targets = [excerpt(item.tweet.text) for item in batch]
        threads: list[list[str]] = []
        lengths: list[Tensor] = []
        for windows in zip(*(item.threads for item in batch), strict=True):
            texts: list[str] = []
            for window, target in zip(windows, targets, strict=True):
                if window:
                    texts += [entry.text for entry in window]
                texts.append(target)
            threads.append(texts)
            lengths.append(self._tensor(map(len, windows)) + 1)

        self._remember(dict.fromkeys(chain.from_iterable(threads)))
        rows = [self._tensor(map(self._slots.__getitem__, texts)) for texts in threads]
        probabilities = self._network(self._vectors, rows, lengths)
        if not probabilities.isfinite().all():
            self._slots.clear()
            raise FloatingPointError("the model gave scores that are not numbers")
        return [Scores(*row) for row in probabilities.double().round(decimals=4).tolist()]

    def _remember(self, texts: Iterable[str]) -> None:
        slots, new = self._slots, []
        for text in texts:
            if text in slots:
                slots.move_to_end(text)
            else:
                new.append(text)
        if not new:
            return
        tokens = [self._tokens(text) for text in new]
        try:
            vectors = self._network.encode(
                self._tensor(chain.from_iterable(tokens)), self._tensor(map(len, tokens))
            )
            capacity = len(self._vectors)
            for text in new:
                slots[text] = len(slots) if len(slots) < capacity else slots.popitem(False)[1]
            self._vectors[self._tensor(map(slots.__getitem__, new))] = vectors
        except BaseException:
            slots.clear()  # no text may point at a vector that was never written
            raise

    def _tensor(self, numbers: Iterable[int]) -> Tensor:
        return torch.from_numpy(np.fromiter(numbers, np.int64)).to(self._device)
