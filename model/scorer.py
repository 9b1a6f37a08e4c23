"""Scores tweets with a compiled MHLSTM, encoding each different text once."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice, starmap
from typing import Self

import numpy as np
import torch
from torch import Tensor

from moodwire.model.fast import Fused, Recurrence, Stepwise, Work, compile_network, quickest_type
from moodwire.model.folder import Model
from moodwire.model.marking import Target, readings
from moodwire.model.packing import Indices, find_marks, pack, rounded, send
from moodwire.records import LABELS, THREADS, WINDOW_SIZE, InContext, Scores, excerpt

# Each target costs a pass. A tweet with more is a list, and the rest take the tweet's label.
MOST_TARGETS = 8
_TEXTS_PER_TWEET = MOST_TARGETS + len(THREADS) * WINDOW_SIZE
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
        self._marker = model.marker
        self._at_once = min(_AT_ONCE[device], cached // _TEXTS_PER_TWEET)
        dtype = dtype or quickest_type(self._device)
        recurrence = recurrence or (Fused if device == "cuda" else Stepwise)
        self._network = compile_network(model.network, self._device, dtype, recurrence)
        shape = model.network.shape
        size = cached, shape.word_encoders, shape.hidden
        self._vectors = torch.empty(size, device=self._device, dtype=dtype)
        self._departures = torch.empty(cached, len(LABELS) + 1, device=self._device)
        self._slots = _Slots()
        self._thread = ThreadPoolExecutor(1, "network")

    def score(self, batch: Sequence[InContext]) -> list[Scores]:
        return self.begin(batch)()

    def begin(self, batch: Sequence[InContext]) -> Callable[[], list[Scores]]:
        """The network runs in a thread of its own, which leaves Python to the caller."""
        parts = self._start(batch, [])
        return lambda: [s for _, part in parts for s in starmap(Scores, part.result().tolist())]

    def score_targets(
        self, batch: Sequence[InContext], targets: Sequence[Sequence[Target]]
    ) -> list[tuple[Scores, list[Scores]]]:
        """Each tweet's scores, and scores for each of its targets, in the order given.

        A target is the spans of `tweet.text` that name one brand. One without spans takes the
        tweet's scores, as all do if the model has no target head.
        """
        return self.begin_targets(batch, targets)()

    def begin_targets(
        self, batch: Sequence[InContext], targets: Sequence[Sequence[Target]]
    ) -> Callable[[], list[tuple[Scores, list[Scores]]]]:
        most = 0 if self._marker is None else MOST_TARGETS
        marked = [
            readings(item.tweet.text, list(filter(None, some)), most) if some and most else []
            for item, some in zip(batch, targets, strict=True)
        ]
        parts = self._start(batch, marked)

        def finish() -> list[tuple[Scores, list[Scores]]]:
            tweets: list[Scores] = []
            of_readings: list[Scores] = []
            for size, part in parts:
                scores = list(starmap(Scores, part.result().tolist()))
                tweets += scores[:size]
                of_readings += scores[size:]
            waiting, results = iter(of_readings), []
            for tweet, some, texts in zip(tweets, targets, marked, strict=True):
                own = islice(waiting, len(texts))
                results.append((tweet, [next(own, tweet) if spans else tweet for spans in some]))
            return results

        return finish

    def _start(
        self, batch: Sequence[InContext], marked: Sequence[list[str]]
    ) -> list[tuple[int, Future[Tensor]]]:
        """Each part's size, and its scores to come. `marked` has each tweet's readings, or none."""
        parts = []
        for at in range(0, len(batch), self._at_once):
            part = batch[at : at + self._at_once]
            room = len(self._vectors) - len(self._slots)
            if self._slots.spoilt or len(part) * _TEXTS_PER_TWEET > room:
                self._slots = _Slots()
            with self._slots.spoiling() as slots:
                work = self._lay_out(part, marked[at : at + self._at_once])
                parts.append((len(part), self._thread.submit(self._run, work, slots)))
        return parts

    def _lay_out(self, batch: Sequence[InContext], marked: Sequence[list[str]]) -> Work:
        slots, known = self._slots, len(self._slots)
        texts = [item.tweet.text for item in batch]
        targets = None
        if read := [(n, slots[excerpt(text)]) for n, some in enumerate(marked) for text in some]:
            targets = send(np.array(read, np.int64).T.copy(), self._device)
            # The first reading serves for the tweet's own label too, so one brand costs one pass.
            texts = [some[0] if some else text for text, some in zip(texts, marked, strict=True)]
        tweets = slots.of(list(map(excerpt, texts)))
        used, threads = [], []
        for windows in zip(*[item.threads for item in batch], strict=True):
            earlier = slots.of([entry.text for window in windows for entry in window])
            lengths = np.fromiter(map(len, windows), np.int64, len(batch))
            whole = np.insert(earlier, lengths.cumsum(), tweets)
            different, rows = np.unique(whole, return_inverse=True)
            used.append(send(np.resize(different, int(rounded(len(different)))), self._device))
            threads.append(pack(rows, lengths + 1, self._device))
        new = list(islice(reversed(slots), len(slots) - known))[::-1]
        tokens = marks = None
        if new:
            ids, lengths = self._tokens.flat(new)
            tokens = pack(ids, lengths, self._device)
            if self._marker is not None:
                marks = find_marks(ids, lengths, self._marker, self._device)
        return Work(tokens, known, used, threads, marks, targets)

    def _run(self, work: Work, slots: _Slots) -> Tensor:
        # The optimiser would spend seconds recompiling for each new shape, and gain nothing.
        with slots.spoiling(), torch.inference_mode(), torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
            probabilities: Tensor = self._network(self._vectors, self._departures, work).cpu()
            if math.isnan(probabilities.numpy().sum()):
                raise FloatingPointError("the model gave scores that are not numbers")
        return probabilities
