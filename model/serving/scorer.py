"""Scores tweets with the MHLSTM on any engine, encoding each different text once."""

import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice, zip_longest
from operator import attrgetter
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from moodwire.model.folder import Servable, marker_of
from moodwire.model.serving.onnx_engine import OnnxEngine
from moodwire.model.serving.packing import Indices, NewTexts, Work, in_groups, pack
from moodwire.model.serving.verdicts import Verdicts
from moodwire.model.text import BrandSpans, number_readings
from moodwire.ports import FindBrands, Scorer
from moodwire.records import THREADS, WINDOW_SIZE, InContext, Scores, Verdict
from moodwire.text.wording import excerpt

# Each target costs a pass of the network, so any beyond this many count as not named.
MOST_TARGETS = 8
# How many texts keep their vectors, at about 800 bytes each. A dropped text must be encoded again
# when it serves as context. A service keeps more, since its authors keep coming back.
CACHED, CACHED_IN_A_SERVICE = 25_000, 260_000
_AT_ONCE = 2048  # tweets. The cache has room for all their texts, beyond those that it keeps.
_TEXTS_AT_ONCE = _AT_ONCE * (MOST_TARGETS + len(THREADS) * WINDOW_SIZE)
_ENCODERS = 2  # threads, so that one works while the other waits for the GIL

Logits = tuple[NDArray[np.float32], NDArray[np.float32]]


class Network(Protocol):
    steps_at_once: int  # the most tokens that should go through the word level together

    def encode(self, new: NewTexts) -> Any:
        """Run the word level. It keeps no state, so any number of calls may run at once."""

    def keep(self, first_slot: int, encoded: Any) -> None:
        """Put what `encode` gave into the cache."""

    def judge(self, work: Work) -> Logits:
        """Return the thread level's logits for each tweet, and the head's for each target."""


class Engine(NamedTuple):
    name: str
    device: str
    build: Callable[[Servable, int], Network]  # from a model, and the size of its cache
    hardware: str = "the CPU"

    @property
    def title(self) -> str:
        return f"{self.name} on {self.hardware}"


ONNX = Engine("ONNX Runtime", "cpu", OnnxEngine)


class _Slots(dict[str, int]):
    """Each text's slot in the engine's cache. Looking up a new text gives it the next free slot.

    A text that names brands has a reading for each. The first reading also stands for the whole
    text, both as a tweet and as context, so a text with one brand costs only one pass.
    """

    spoilt = False  # by a failure, after which some vectors may never have been written

    def __init__(self, find: FindBrands | None) -> None:
        self.find = find
        self.readings: dict[str, int] = {}

    def __missing__(self, text: str) -> int:
        self[text], _ = number_readings(text, self.find and self.find(text), self.readings, 1)
        return self[text]

    @contextmanager
    def spoiling(self) -> Iterator[Self]:
        """Guard work that hands out slots or fills them. If it fails, no later batch uses them."""
        if self.spoilt:
            raise RuntimeError("an earlier batch failed, and this one needs its vectors")
        try:
            yield self
        except BaseException:
            self.spoilt = True
            raise

    def of(self, texts: list[str]) -> Indices:
        return np.fromiter(map(self.__getitem__, texts), np.int64, len(texts))


class MHLSTMScorer(Scorer):
    """Our network as a scorer. It keeps up to `cached` texts' vectors, and then starts afresh.

    Several threads may use one.
    """

    name = "mhlstm"

    def __init__(self, model: Servable, engine: Engine = ONNX, cached: int = CACHED) -> None:
        self.engine, self.title = engine, engine.title
        self.version, self._tokens, self._marker = model.version, model.tokens, marker_of(model)
        self._network, self._cached = engine.build(model, cached + _TEXTS_AT_ONCE), cached
        self._verdicts = Verdicts(model)
        self._slots, self._turn = _Slots(None), threading.Lock()
        # A web server may fork after loading, and threads do not survive a fork.
        self._threads_of = functools.cache(
            lambda process: (ThreadPoolExecutor(_ENCODERS, "words"), ThreadPoolExecutor(1, "judge"))
        )

    def score(self, batch: Sequence[InContext]) -> list[Scores]:
        return [verdict.scores for verdict in self.begin(batch)()]

    def begin(
        self, batch: Sequence[InContext], find: FindBrands | None = None
    ) -> Callable[[], list[Verdict]]:
        """The network runs in other threads without the GIL, so the caller can work on."""
        find = None if self._marker is None else find
        parts = [self._begin(batch[n : n + _AT_ONCE], find) for n in range(0, len(batch), _AT_ONCE)]
        return lambda: [verdict for finish in parts for verdict in finish()]

    def _begin(
        self, batch: Sequence[InContext], find: FindBrands | None
    ) -> Callable[[], list[Verdict]]:
        texts = [excerpt(item.tweet.text) for item in batch]
        places = list(map(find, texts)) if find else []
        encoders, judge = self._threads_of(os.getpid())
        with self._turn, self._slots_for(find).spoiling() as slots:
            work, brands = self._lay_out(batch, texts, places)
            encoding = encoders.submit(self._network.encode, work.new) if work.new.groups else None
            # One thread judges all batches in their order, so each finds its context in the cache.
            judging = judge.submit(self._judge, work, encoding, slots)
        doubtful = self._verdicts.doubtful(texts, places, brands)
        return lambda: self._verdicts(*judging.result(), brands, doubtful)

    def _slots_for(self, find: FindBrands | None) -> _Slots:
        slots = self._slots
        is_full = max(len(slots), len(slots.readings)) > self._cached
        if is_full or slots.spoilt or slots.find is not find:
            self._slots = _Slots(find)
        return self._slots

    def _lay_out(
        self, batch: Sequence[InContext], texts: list[str], places: Sequence[BrandSpans]
    ) -> tuple[Work, dict[int, dict[str, int]]]:
        """The work, and by the number of each tweet that names brands, their readings' slots."""
        slots, known, brands = self._slots, len(self._slots.readings), {}
        for n, (text, named) in enumerate(zip_longest(texts, places)):
            slots[text], its = number_readings(text, named, slots.readings, MOST_TARGETS)
            if its:
                brands[n] = its
        targets = np.array([slot for its in brands.values() for slot in its.values()], np.int64)
        tweets = slots.of(texts)
        used, threads = [], []
        for thread in THREADS:
            windows = list(map(attrgetter(thread), batch))
            earlier = slots.of([entry.text for entry in chain.from_iterable(windows)])
            lengths = np.fromiter(map(len, windows), np.int64, len(batch))
            whole = np.insert(earlier, lengths.cumsum(), tweets)
            different, rows = np.unique(whole, return_inverse=True)
            used.append(different)
            threads.append(pack(rows, lengths + 1))
        unread = list(islice(reversed(slots.readings), len(slots.readings) - known))[::-1]
        steps = self._network.steps_at_once
        new = in_groups(*self._tokens.flat(unread), known, self._marker, steps)
        return Work(new, used, threads, targets), brands

    def _judge(self, work: Work, encoding: Future[Any] | None, slots: _Slots) -> Logits:
        with slots.spoiling():
            if encoding:
                self._network.keep(work.new.first_slot, encoding.result())
            logits, targets = self._network.judge(work)
            if np.isnan(logits.sum() + targets.sum()):
                raise FloatingPointError("the model gave scores that are not numbers")
        return logits, targets
