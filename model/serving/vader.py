"""VADER (Hutto and Gilbert 2014), the fallback. It reads no context, and no brand apart."""

import functools
from collections.abc import Callable, Sequence
from importlib.metadata import version

from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from moodwire.model.text import straighten
from moodwire.ports import FindBrands, Scorer
from moodwire.records import InContext, Scores, Verdict
from moodwire.text.wording import EMOJI, excerpt

_NEUTRAL_BAND = 0.05  # the authors' threshold on the compound value
# VADER's time grows with the square of the words, and it spells each emoji out in several.
_MOST_EMOJI = 20


class VaderScorer(Scorer):
    name, title = "vader", "VADER"
    version = version("vaderSentiment")

    @functools.cached_property
    def _analyzer(self) -> SentimentIntensityAnalyzer:
        """Its lexicon loads on first use, since as a fallback it may never score."""
        return SentimentIntensityAnalyzer()

    def score(self, batch: Sequence[InContext]) -> list[Scores]:
        values = (self._analyzer.polarity_scores(capped(item.tweet.text)) for item in batch)
        return [_scores(value["compound"]) for value in values]

    def begin(
        self, batch: Sequence[InContext], find: FindBrands | None = None
    ) -> Callable[[], list[Verdict]]:
        return lambda: list(map(Verdict, self.score(batch)))


def capped(text: str) -> str:
    """The text cut to its excerpt and first emoji, with the apostrophes that VADER knows."""
    text = excerpt(text)
    if text.isascii():
        return text
    *_, rest = EMOJI.split(text, maxsplit=_MOST_EMOJI)
    return straighten(text.removesuffix(rest) + EMOJI.sub(" ", rest))


def _scores(compound: float) -> Scores:
    """Split 1 between neutral and the compound's own label, which wins beyond the threshold."""
    size = abs(compound)
    if size < _NEUTRAL_BAND:
        side = 0.49 * size / _NEUTRAL_BAND
    else:
        side = 0.51 + 0.49 * (size - _NEUTRAL_BAND) / (1 - _NEUTRAL_BAND)
    side, neutral = round(side, 4), round(1 - side, 4)
    return Scores(side, neutral, 0.0) if compound < 0 else Scores(0.0, neutral, side)
