"""Makes verdicts from an engine's logits, by the rule of `network.answers`."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import compress, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from moodwire.model.folder import INTENT, MOOD, OWN_INTENT, OWN_MOOD, POST, SENSE, TRUST, Servable
from moodwire.model.meaning import Meanings, Name
from moodwire.model.text import BrandSpans
from moodwire.records import ALL, INTENTS, Scores, TargetAdjustment, Verdict

_FACETS = [{"intent": intent} for intent in INTENTS]
_OF_POST = [{ALL: facets} for facets in _FACETS]


# By the number of each post that names brands, those brands. The targets are theirs, in order.
_Named = Mapping[int, Collection[str]]


class Verdicts:
    def __init__(self, model: Servable) -> None:
        self._meanings = Meanings(model.weights, model.tokens) if model.shape.sense else None

    def doubtful(
        self, texts: Sequence[str], places: Sequence[BrandSpans], brands: _Named
    ) -> dict[int, Name]:
        """The names that may have another meaning, by the number of their target."""
        if not (meanings := self._meanings):
            return {}
        names = (meanings.doubtful(texts[n], places[n][b]) for n in brands for b in brands[n])
        return {n: name for n, name in enumerate(names) if name}

    def __call__(
        self,
        logits: NDArray[np.float32],
        targets: NDArray[np.float32],
        brands: _Named,
        doubtful: dict[int, Name],
    ) -> list[Verdict]:
        posts = map(Scores, *_softmax(logits[:, POST]).round(4).T.tolist())
        owners = [n for n, its in brands.items() for _ in its]
        trust = 0.5 + 0.5 * np.tanh(targets[:, TRUST] / 2)  # a sigmoid that cannot overflow
        own = trust * _softmax(targets[:, OWN_MOOD])
        if not self._meanings:  # In such a model, the post's scores fill what the head leaves.
            verdicts, waiting = list(map(Verdict, posts)), _adjustments(own, 1 - trust)
            for n, its in brands.items():
                verdicts[n].adjustments = dict(zip(its, waiting, strict=False))
            return verdicts

        moods, intents = _softmax(logits[:, MOOD]), _softmax(logits[:, INTENT])
        unnamed = _adjustments(moods, np.zeros((len(moods), 1)))
        of_posts = map(_OF_POST.__getitem__, intents.argmax(1).tolist())
        verdicts = list(map(Verdict, posts, repeat({}), of_posts, unnamed))
        waiting = _adjustments(own + (1 - trust) * moods[owners], np.zeros_like(trust))
        intents = trust * _softmax(targets[:, OWN_INTENT]) + (1 - trust) * intents[owners]
        chosen = map(_FACETS.__getitem__, intents.argmax(1).tolist())
        for n, its in brands.items():
            facets = dict(zip(its, chosen, strict=False))
            # A post is read as for its first brand, so it has that one's intent.
            verdicts[n].facets = {ALL: next(iter(facets.values())), **facets}
            verdicts[n].adjustments = dict(zip(its, waiting, strict=False))
        if doubtful:
            named = [brand for its in brands.values() for brand in its]
            senses = targets[list(doubtful), SENSE]
            others = self._meanings.are_other(list(doubtful.values()), senses)
            for n in compress(doubtful, others):
                verdict = verdicts[owners[n]]
                verdict.other_meanings = (*verdict.other_meanings, named[n])
        return verdicts


def _adjustments(own: NDArray[Any], rest: NDArray[Any]) -> Iterator[TargetAdjustment]:
    return map(TargetAdjustment, *own.T.tolist(), *rest.T.tolist())


def _softmax(logits: NDArray[np.float32]) -> NDArray[np.float64]:
    powers: NDArray[np.float64] = np.exp(logits - logits.max(1, keepdims=True), dtype=float)
    powers /= powers.sum(1, keepdims=True)
    return powers
