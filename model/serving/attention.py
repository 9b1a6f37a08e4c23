"""Shows where the network looked when it labelled a tweet."""

import functools
import re
from collections.abc import Callable, Sequence

import numpy as np

from moodwire.model import folder
from moodwire.model.folder import Servable
from moodwire.model.serving.loading import ReadModel
from moodwire.model.serving.onnx_engine import word_attention
from moodwire.model.serving.scorer import MHLSTMScorer
from moodwire.model.serving.vader import VaderScorer
from moodwire.model.text import Target, readings
from moodwire.ports import FindBrands
from moodwire.records import InContext, Result
from moodwire.text.wording import excerpt

Attention = list[tuple[str, float]]  # the tweet's words, each with its share


def explainer(
    name: str, read: ReadModel = folder.read
) -> Callable[[Result, InContext, FindBrands | None], object]:
    """Return a function that explains a result. It loads the model `name` on first use.

    Only our own network can be explained. For another scorer's result there is at most its title.
    """

    @functools.cache
    def loaded(part: str) -> Explainer:
        return Explainer(read(part))

    def explain(result: Result, item: InContext, find: FindBrands | None) -> object:
        if result.model == MHLSTMScorer.name and name != VaderScorer.name:
            return loaded(folder.part_for(name, result.language))(result, item, find)
        return {"scorer": VaderScorer.title} if result.model == VaderScorer.name else {}

    return explain


class Explainer:
    """Shares the labeler's weights but none of its caches, so it never holds up the stream."""

    def __init__(self, model: Servable) -> None:
        self._model, encoders = model, range(model.shape.word_encoders)
        self._encoders = [word_attention(model.weights, n) for n in encoders]
        self._scorer = MHLSTMScorer(model, cached=1024)

    def __call__(self, result: Result, item: InContext, find: FindBrands | None) -> object:
        """The attention and the scores without context, or None if other weights gave the label."""
        ours = self._model.version == result.model_version
        had_context = ours and result.context.ids
        (alone,) = self._scorer.begin([InContext(item.tweet)], find)() if had_context else [None]
        words = self.attention(result.text, find) if ours else None
        return {"words": words, "alone": alone and alone.scores}

    def attention(self, text: str, find: FindBrands | None) -> Attention:
        text, tokens = excerpt(text), self._model.tokens
        targets = list(find(text).values()) if find and self._model.shape.target else []
        words = list(re.finditer(r"\S+", text))
        pieces = [
            [id for part in _as_read(word, targets).split() for id in tokens.of_word(part)]
            for word in words
        ]
        if not (ids := [id for word in pieces for id in word]):
            return [(word[0], 0.0) for word in words]
        weights = np.mean([attend(ids) for attend in self._encoders], 0)
        shares = np.split(weights, np.cumsum([len(word) for word in pieces])[:-1])
        return [(word[0], float(share.sum())) for word, share in zip(words, shares, strict=True)]


def _as_read(word: re.Match[str], targets: Sequence[Target]) -> str:
    """The word with the markers that it has in the text's first reading."""
    start, end = word.span()
    inside = [
        [(max(a, start) - start, min(b, end) - start) for a, b in spans if a < end and start < b]
        for spans in targets
    ]
    return readings(word[0], inside, 1)[0] if targets else word[0]
