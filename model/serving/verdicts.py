"""Makes verdicts from an engine's logits, by the rule of `network.answers`."""

from collections.abc import Collection, Iterator, Sequence
from itertools import compress, starmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from moodwire.model.folder import INTENT, MOOD, OWN_INTENT, OWN_MOOD, POST, SENSE, TRUST, Servable
from moodwire.model.meaning import Meanings, Name
from moodwire.ports import FindBrands
from moodwire.records import ALL, INTENTS, InContext, Scores, TargetAdjustment, Verdict
from moodwire.text.wording import excerpt

_FACETS = [{"intent": intent} for intent in INTENTS]
_OF_POST = [{ALL: facets} for facets in _FACETS]


class Verdicts:
    """`brands` always holds each post's brands, and the targets are those, post after post."""

    def __init__(self, model: Servable) -> None:
        self._meanings = Meanings(model.weights, model.tokens) if model.shape.sense else None

    def doubtful(
        self, batch: Sequence[InContext], brands: Sequence[Collection[str]], find: FindBrands | None
    ) -> dict[int, Name]:
        """The names that may have another meaning, by the number of their target."""
        if not (self._meanings and find):
            return {}
        texts = ((excerpt(i.tweet.text), its) for i, its in zip(batch, brands, strict=True) if its)
        names = (self._meanings.doubtful(t, find(t)[brand]) for t, its in texts for brand in its)
        return {n: name for n, name in enumerate(names) if name}

    def __call__(
        self,
        logits: NDArray[np.float32],
        targets: NDArray[np.float32],
        brands: Sequence[Collection[str]],
        doubtful: dict[int, Name],
    ) -> list[Verdict]:
        posts = starmap(Scores, _softmax(logits[:, POST]).round(4).tolist())
        trust = 0.5 + 0.5 * np.tanh(targets[:, TRUST] / 2)  # a sigmoid that cannot overflow
        own = trust * _softmax(targets[:, OWN_MOOD])
        if not self._meanings:  # so what the head does not trust itself with is left to the post
            waiting = _adjustments(own, 1 - trust)
            pairs = zip(posts, brands, strict=True)
            return [Verdict(post, dict(zip(its, waiting, strict=False))) for post, its in pairs]

        owners = np.arange(len(brands)).repeat(list(map(len, brands)))
        moods, intents = _softmax(logits[:, MOOD]), _softmax(logits[:, INTENT])
        waiting = _adjustments(own + (1 - trust) * moods[owners], np.zeros_like(trust))
        unnamed = _adjustments(moods, np.zeros((len(moods), 1)))
        verdicts = [
            Verdict(post, dict(zip(its, waiting, strict=False)), _OF_POST[intent], unnamed=mood)
            for post, its, intent, mood in zip(
                posts, brands, intents.argmax(1).tolist(), unnamed, strict=True
            )
        ]
        intents = trust * _softmax(targets[:, OWN_INTENT]) + (1 - trust) * intents[owners]
        chosen = iter(intents.argmax(1).tolist())
        for verdict in verdicts:
            if verdict.adjustments:
                facets = {brand: _FACETS[next(chosen)] for brand in verdict.adjustments}
                # A post is read as for its first brand, so it has that one's intent.
                verdict.facets = {ALL: next(iter(facets.values())), **facets}
        if doubtful:
            named = [brand for its in brands for brand in its]
            senses = targets[list(doubtful), SENSE]
            others = self._meanings.are_other(list(doubtful.values()), senses)
            for n in compress(doubtful, others):
                verdict = verdicts[owners[n]]
                verdict.other_meanings = (*verdict.other_meanings, named[n])
        return verdicts


def _adjustments(own: NDArray[Any], rest: NDArray[Any]) -> Iterator[TargetAdjustment]:
    return starmap(TargetAdjustment, np.hstack([own, rest]).tolist())


def _softmax(logits: NDArray[np.float32]) -> NDArray[np.float64]:
    powers: NDArray[np.float64] = np.exp(logits - logits.max(1, keepdims=True), dtype=float)
    powers /= powers.sum(1, keepdims=True)
    return powers
