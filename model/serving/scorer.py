"""Scores tweets with the MHLSTM on any engine, encoding each different text once."""

import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from moodwire.model.folder import Servable, marker_of
from moodwire.model.serving.onnx_engine import OnnxEngine
from moodwire.model.serving.packing import Indices, Work, in_groups, pack
from moodwire.model.serving.verdicts import Verdicts
from moodwire.model.text import number_readings
from moodwire.ports import FindBrands, Scorer
from moodwire.records import THREADS, WINDOW_SIZE, InContext, Scores, Verdict
from moodwire.text.wording import excerpt

# Each target costs a pass of the network, so any beyond this many count as not named.
MOST_TARGETS = 8
# How many texts keep their vectors, at about 800 bytes each. A dropped text must be encoded again
# when it serves as context. A service keeps more, since its authors keep coming back.
CACHED, CACHED_IN_A_SERVICE = 50_000, 260_000
_TEXTS_PER_TWEET = MOST_TARGETS + len(THREADS) * WINDOW_SIZE


class Network(Protocol):
    tweets_at_once: int  # the most that should go through it together
    steps_at_once: int  # the same for the tokens of their new texts

    def __call__(self, work: Work) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Return the thread level's logits for each tweet, and the head's for each target.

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
        self.read(text, 1)
        return self[text]

    def read(self, text: str, most: int) -> dict[str, int]:
        """Return the slot of the reading for each of the text's first brands."""
        self[text], brands = number_readings(text, self.find, self.readings, most)
        return brands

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

    Several threads may use one. The network takes their batches in turn.
    """

    name = "mhlstm"

    def __init__(self, model: Servable, engine: Engine = ONNX, cached: int = CACHED) -> None:
        self.engine, self.title = engine, engine.title
        self.version, self._tokens, self._marker = model.version, model.tokens, marker_of(model)
        self._network, self._cached = engine.build(model, cached), cached
        self._at_once = min(self._network.tweets_at_once, cached // _TEXTS_PER_TWEET)
        self._steps_at_once = self._network.steps_at_once
        self._verdicts = Verdicts(model)
        self._slots, self._turn = _Slots(None), threading.Lock()
        # A web server may fork after loading, and threads do not survive a fork.
        self._thread_of = functools.cache(lambda process: ThreadPoolExecutor(1, "network"))

    def score(self, batch: Sequence[InContext]) -> list[Scores]:
        return [verdict.scores for verdict in self.begin(batch)()]

    def begin(
        self, batch: Sequence[InContext], find: FindBrands | None = None
    ) -> Callable[[], list[Verdict]]:
        """The network runs in a thread of its own without the GIL, so the caller can work on."""
        find, parts = None if self._marker is None else find, []
        for at in range(0, len(batch), self._at_once):
            part = batch[at : at + self._at_once]
            with self._turn, self._slots_for(len(part), find).spoiling() as slots:
                work, brands = self._lay_out(part)
                running = self._thread_of(os.getpid()).submit(self._run, work, slots)
            parts.append((running, brands, self._verdicts.doubtful(part, brands, find)))
        return lambda: [
            verdict
            for running, brands, doubtful in parts
            for verdict in self._verdicts(*running.result(), brands, doubtful)
        ]

    def _slots_for(self, tweets: int, find: FindBrands | None) -> _Slots:
        slots = self._slots
        room = self._cached - max(len(slots), len(slots.readings))
        if slots.spoilt or slots.find is not find or tweets * _TEXTS_PER_TWEET > room:
            self._slots = _Slots(find)
        return self._slots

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
            used.append(different)
            threads.append(pack(rows, lengths + 1))
        new = list(islice(reversed(slots.readings), len(slots.readings) - known))[::-1]
        groups = in_groups(*self._tokens.flat(new), known, self._marker, self._steps_at_once)
        return Work(groups, used, threads, targets), brands

    def _run(self, work: Work, slots: _Slots) -> tuple[NDArray[Any], NDArray[Any]]:
        with slots.spoiling():
            logits, targets = self._network(work)
            if np.isnan(logits.sum() + targets.sum()):
                raise FloatingPointError("the model gave scores that are not numbers")
        return logits, targets
