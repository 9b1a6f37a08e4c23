"""Tweets laid out for the reference network, with one row for each label that it gives them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from moodwire.model.folder import Model
from moodwire.model.marking import number_readings
from moodwire.model.network import PAD, depart
from moodwire.model.serving.scorer import MOST_TARGETS
from moodwire.ports import FindBrands
from moodwire.records import LABELS, WINDOW_SIZE, InContext, Label
from moodwire.text.wording import excerpt

_AT_ONCE = 256
_NONE, _ITSELF = -1, -2


class Rated(NamedTuple):
    item: InContext
    labels: Mapping[str, Label]  # what a person said, by brand; `ALL` is the tweet as a whole


class Questions:
    """A tweet has a row for each brand that the model judges apart.

    It has one for its own label too, unless a person rated only such brands. Then that label is
    free to follow them.
    """

    def __init__(self, model: Model, tweets: Sequence[Rated], find: FindBrands | None) -> None:
        self._network, self._marker = model.network, model.marker
        self._find = None if self._marker is None else find
        self._places: dict[str, int] = {}
        rows, threads = [], []
        for item, rated in tweets:
            own, brands = self._read(excerpt(item.tweet.text))
            given = {brands.get(b, _NONE): LABELS.index(label) for b, label in rated.items()}
            labels = dict.fromkeys(brands.values(), _NONE) | (given or {_NONE: _NONE})
            rows += [(own, target, label) for target, label in labels.items()]
            earlier = [[self._read(entry.text)[0] for entry in window] for window in item.threads]
            padded = [[*some, _ITSELF] + [_NONE] * (WINDOW_SIZE - len(some)) for some in earlier]
            threads += [padded] * len(labels)
        self._own, self._targets, self.labels = torch.tensor(rows).T
        read = list(self._places)
        self.texts = [read[own] for own, _, _ in rows]  # with markers for the brands
        self._threads = torch.tensor(threads)  # (N, 3 threads, 6)
        self.rated, self.unrated = (
            (self.labels >= 0).nonzero()[:, 0],
            (self.labels < 0).nonzero()[:, 0],
        )
        self._tokens = [torch.tensor(model.tokens(text)) for text in self._places]
        self._lengths = torch.tensor(list(map(len, self._tokens)))
        self._context = torch.empty(0)

    def _read(self, text: str) -> tuple[int, dict[str, int]]:
        return number_readings(text, self._find, self._places, MOST_TARGETS)

    @torch.no_grad()
    def answers(self) -> Tensor:
        """Each row's probabilities (N, 3), from the network as it is now."""
        order = self._lengths.argsort()
        vectors = [self._network.encode(self._words(part)) for part in order.split(_AT_ONCE)]
        self._context = torch.cat(vectors, 1)[:, order.argsort()]
        order = self._lengths[self._own].argsort()
        return torch.cat([self.ask(part) for part in order.split(_AT_ONCE)])[order.argsort()]

    def ask(self, rows: Tensor) -> Tensor:
        """The same for some rows, with gradients. Context keeps its vectors from `answers`."""
        own, targets, threads = self._own[rows], self._targets[rows], self._threads[rows]
        needed, (own, marked) = torch.stack([own, targets.where(targets >= 0, own)]).unique(
            return_inverse=True
        )
        words = self._words(needed)
        vectors, states = self._network.read(words)
        earlier, places = threads.clamp(min=0).unique(return_inverse=True)
        places = (places + len(needed)).where(threads >= 0, threads)
        places = places.where(threads != _ITSELF, own.view(-1, 1, 1))
        vectors = torch.cat([vectors, self._context[:, earlier]], 1)
        scores = self._network.judge(vectors, places).softmax(1)
        if not self._network.target:
            return scores
        words = words[marked]
        markers = (words == self._marker) & (targets >= 0).unsqueeze(1)
        return depart(scores, self._network.target(states[marked], words != PAD, markers))

    def _words(self, places: Tensor) -> Tensor:
        return nn.utils.rnn.pad_sequence([self._tokens[n] for n in places.tolist()], True, PAD)
