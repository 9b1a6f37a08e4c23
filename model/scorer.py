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
from moodwire.model.marking import number_readings
from moodwire.model.packing import Indices, find_marks, pack, rounded, send
from moodwire.ports import FindBrands
from moodwire.records import (
    LABELS,
    THREADS,
    WINDOW_SIZE,
    Departure,
    InContext,
    Scores,
    Verdict,
    excerpt,
)

# Each target costs a pass. A tweet with more is a list, and the rest take the tweet's label.
MOST_TARGETS = 8
_TEXTS_PER_TWEET = MOST_TARGETS + len(THREADS) * WINDOW_SIZE
# Tweets that go through the network together. A CPU is quickest while they fit its caches.
_AT_ONCE = {"cpu": 1024, "cuda": 8192}


class _Slots(dict[str, int]):
    """Where each text's vector is. Looking up a new text gives it the next place.

    A text that names brands has a reading for each. The first stands for the text as a whole, as
    a tweet and as context, so one brand costs one pass.
    """

    spoilt = False  # by a failure, after which some vectors may never have been written

    def __init__(self, find: FindBrands | None) -> None:
        self.find = find
        self.readings: dict[str, int] = {}

    def __missing__(self, text: str) -> int:
        self.read(text, 1)
        return self[text]

    def read(self, text: str, most: int) -> dict[str, int]:
        """The places of the readings for the text's first brands."""
        self[text], brands = number_readings(text, self.find, self.readings, most)
        return brands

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
        self._marker = model.marker
        self._at_once = min(_AT_ONCE[device], cached // _TEXTS_PER_TWEET)
        dtype = dtype or quickest_type(self._device)
        recurrence = recurrence or (Fused if device == "cuda" else Stepwise)
        self._network = compile_network(model.network, self._device, dtype, recurrence)
        shape = model.network.shape
        size = cached, shape.word_encoders, shape.hidden
        self._vectors = torch.empty(size, device=self._device, dtype=dtype)
        self._departures = torch.empty(cached, len(LABELS) + 1, device=self._device)
        self._slots = _Slots(None)
        self._thread = ThreadPoolExecutor(1, "network")

    def score(self, batch: Sequence[InContext]) -> list[Scores]:
        return [verdict.scores for verdict in self.begin(batch)()]

    def begin(
        self, batch: Sequence[InContext], find: FindBrands | None = None
    ) -> Callable[[], list[Verdict]]:
        """The network runs in a thread of its own, which leaves Python to the caller."""
        find, parts = None if self._marker is None else find, []
        for at in range(0, len(batch), self._at_once):
            part, slots = batch[at : at + self._at_once], self._slots
            room = len(self._vectors) - max(len(slots), len(slots.readings))
            if slots.spoilt or slots.find is not find or len(part) * _TEXTS_PER_TWEET > room:
                self._slots = _Slots(find)
            with self._slots.spoiling() as slots:
                work, brands = self._lay_out(part)
                parts.append((self._thread.submit(self._run, work, slots), brands))
        return lambda: [v for part, brands in parts for v in _verdicts(*part.result(), brands)]

    def _lay_out(self, batch: Sequence[InContext]) -> tuple[Work, list[dict[str, int]]]:
        slots, known = self._slots, len(self._slots.readings)
        texts = [excerpt(item.tweet.text) for item in batch]
        brands = [slots.read(text, MOST_TARGETS) for text in texts]
        targets = np.array([slot for named in brands for slot in named.values()], np.int64)
        tweets = slots.of(texts)
        used, threads = [], []
        for windows in zip(*[item.threads for item in batch], strict=True):
            earlier = slots.of([entry.text for window in windows for entry in window])
            lengths = np.fromiter(map(len, windows), np.int64, len(batch))
            whole = np.insert(earlier, lengths.cumsum(), tweets)
            different, rows = np.unique(whole, return_inverse=True)
            used.append(send(np.resize(different, int(rounded(len(different)))), self._device))
            threads.append(pack(rows, lengths + 1, self._device))
        new = list(islice(reversed(slots.readings), len(slots.readings) - known))[::-1]
        tokens = marks = None
        if new:
            ids, lengths = self._tokens.flat(new)
            tokens = pack(ids, lengths, self._device)
            if self._marker is not None:
                marks = find_marks(ids, lengths, self._marker, self._device)
        return Work(tokens, known, used, threads, marks, send(targets, self._device)), brands

    def _run(self, work: Work, slots: _Slots) -> tuple[Tensor, Tensor]:
        # The optimiser would spend seconds recompiling for each new shape, and gain nothing.
        with slots.spoiling(), torch.inference_mode(), torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
            found = self._network(self._vectors, self._departures, work)
            scores, departures = (part.cpu() for part in found)
            if math.isnan(scores.numpy().sum() + departures.numpy().sum()):
                raise FloatingPointError("the model gave scores that are not numbers")
        return scores, departures


def _verdicts(scores: Tensor, departures: Tensor, brands: list[dict[str, int]]) -> list[Verdict]:
    waiting = starmap(Departure, departures.tolist())
    return [
        Verdict(tweet, dict(zip(named, waiting, strict=False)))
        for tweet, named in zip(starmap(Scores, scores.tolist()), brands, strict=True)
    ]
