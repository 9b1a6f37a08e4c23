"""Lays out the tweets that people rated, so that a model can judge them and learn from them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, get_args

import torch
from torch import Tensor

from moodwire.model.folder import Model
from moodwire.model.meaning import NO_NAME, name_at
from moodwire.model.network import answers
from moodwire.model.serving.scorer import MOST_TARGETS
from moodwire.model.text import number_readings
from moodwire.model.training.examples import padded_window
from moodwire.model.training.fitting import TokenisedTexts
from moodwire.ports import FindBrands
from moodwire.records import ALL, INTENTS, LABELS, InContext, Label, Meaning
from moodwire.text.wording import excerpt

_AT_ONCE = 256
_NONE = -1  # in a row, for no target or no answer
_MEANINGS = get_args(Meaning)


class Rated(NamedTuple):
    """What a person said, by brand. `ALL` is the tweet as a whole."""

    item: InContext
    labels: Mapping[str, Label]
    facets: Mapping[str, Mapping[str, str]] = {}  # of which we learn `intent` and `meaning`


class Said(NamedTuple):
    """A model's probabilities for each row. One without intents has columns only for labels."""

    labels: Tensor  # (N, 3)
    unnamed: Tensor  # (N, 3): the mood toward a brand that the tweet does not name
    intents: Tensor  # (N, 9)
    meanings: Tensor  # (N, 2): that the name is the brand, and that it is not


class TuningBatch:
    """Tweets laid out as rows to judge, with one row for each brand that is named or rated.

    A tweet has a row for its own label too, unless a person rated only brands. In that case its own
    label is left free to follow theirs.
    """

    def __init__(self, model: Model, tweets: Sequence[Rated], find: FindBrands | None) -> None:
        numbers: dict[str, int] = {}
        find = find if model.shape.target else None

        def read(text: str) -> tuple[int, dict[str, int]]:
            return number_readings(text, find and find(text), numbers, MOST_TARGETS)

        rows, threads, names = [], [], []
        for item, labels, facets in tweets:
            own, brands = read(text := excerpt(item.tweet.text))
            windows = [padded_window([read(e.text)[0] for e in window]) for window in item.threads]
            for brand in dict.fromkeys([*brands, *(labels or [ALL]), *facets]):
                name = find and brand in brands and name_at(text, find(text)[brand], model.tokens)
                said = {**facets.get(ALL, {}), **facets.get(brand, {})}
                given = (
                    _number(None if said.get("meaning") == "other" else labels.get(brand), LABELS),
                    _number(said.get("intent") if model.shape.sense else None, INTENTS),
                    _number(said.get("meaning") if model.shape.sense and name else None, _MEANINGS),
                )
                rows.append((own, brands.get(brand, _NONE), brand == ALL, *given))
                threads.append(windows)
                names.append(name or NO_NAME)
        readings = list(numbers)
        self._network, self._readings = model.network, TokenisedTexts(model, readings)
        self._own, self._targets, is_post, *answered = torch.tensor(rows).T
        self.is_post, (self.labels, self.intents, self.meanings) = is_post.bool(), answered
        self._threads, self._context = torch.tensor(threads), torch.empty(0)
        self.names = torch.tensor([name.piece for name in names])
        self._spellings = torch.tensor([name.spelling for name in names], dtype=torch.float)
        self.texts = [readings[own] for own, *_ in rows]  # with markers for the brands
        self.rated = (self.labels >= 0).nonzero()[:, 0]
        self.unrated = (self.labels < 0).nonzero()[:, 0]

    @torch.no_grad()
    def predict(self) -> Said:
        """All the rows' probabilities, from the network as it is now."""
        order = self._readings.lengths.argsort()
        texts = map(self._readings.padded, order.split(_AT_ONCE))
        self._context = torch.cat(list(map(self._network.encode, texts)), 1)[:, order.argsort()]
        order = self._readings.lengths[self._own].argsort()
        parts = zip(*map(self.forward, order.split(_AT_ONCE)), strict=True)
        return Said(*(torch.cat(part)[order.argsort()] for part in parts))

    def forward(self, rows: Tensor) -> Said:
        """Some rows' probabilities, with gradients. Context keeps its vectors from `predict`."""
        network, names = self._network, self.names[rows]
        logits, _, targets = self._readings.run(
            self._own[rows], self._threads[rows], self._targets[rows], self._context
        )
        posts, moods, intents = answers(logits, targets)
        meanings = torch.zeros(len(rows), 0)
        if network.meaning:
            meanings = network.meaning(targets, network.embed(names), self._spellings[rows])
            is_everyday = network.meaning.everyday[names].bool().unsqueeze(1)
            meanings = meanings.where(is_everyday, torch.tensor([1.0, 0.0]))
        labels = posts.where(self.is_post[rows].unsqueeze(1), moods)
        unnamed = answers(logits).moods if network.meaning else meanings
        return Said(labels, unnamed, intents, meanings)


def _number(answer: str | None, classes: Sequence[str]) -> int:
    return classes.index(answer) if answer else _NONE
