"""The page's routes about labels: corrections, random checks, and which models gave them."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Self

from aiohttp import web
from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from moodwire.dashboards.figures.overview import Z
from moodwire.dashboards.page.server import get, post, stored
from moodwire.errors import MoodwireError
from moodwire.ports import Queries, Selection
from moodwire.records import ALL, FEWEST_MEASURED, Intent, Label, Meaning, Result, Snapshot

_QUEUE = 10
_SAMPLED_FOR_MODELS = 1000
_Time = Annotated[float, Meta(ge=-(2.0**40), le=2.0**40)]


class _Answer(Struct):
    id: str
    label: Label | None  # None undoes a correction; in a check it means "cannot tell"
    brand: str = ALL


class _IntentAnswer(Struct):
    id: str
    intent: Intent | None  # None undoes the correction
    brand: str = ALL


class _MeaningAnswer(Struct):
    id: str
    meaning: Meaning | None  # None undoes the correction
    brand: str


class _Scope(Struct):
    brand: str = ALL
    start: _Time = -(2.0**40)
    end: _Time = 2.0**40


class Question(Struct):
    """A mention for the user to check. Its label is left out, as that would sway the answer."""

    id: str
    brand: str
    text: str
    author: str | None
    created_at: datetime | None
    earlier: list[str]  # the texts before it in its conversation


class Accuracy(Struct):
    """The share of right labels in percent, with Wilson's 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, right: int, count: int) -> Self:
        """
        >>> Accuracy.of(30, 30)
        Accuracy(value=100.0, low=88.6, high=100.0)
        """
        middle = (right + Z**2 / 2) / (count + Z**2)
        half = Z * math.sqrt(right * (count - right) / count + Z**2 / 4) / (count + Z**2)
        return cls(*(round(100 * x, 1) for x in (right / count, middle - half, middle + half)))


class CheckProgress(Struct):
    queue: list[Question]
    answered: int
    unclear: int
    right: int
    accuracy: Accuracy | None
    needed: int  # how many more answers it takes to show an accuracy
    model_said: Label | None = None  # of the mention that was just answered


class ModelShare(Struct):
    model: str | None
    version: str | None
    share: float
    first: float
    last: float


@dataclass
class Checks:
    queries: Queries
    catalogue: Callable[[], Snapshot]

    def routes(self) -> list[web.RouteDef]:
        return [
            post("correction", _Answer, self._correct),
            post("intent", _IntentAnswer, self._correct_intent),
            post("meaning", _MeaningAnswer, self._correct_meaning),
            get("checks", Struct, lambda _: self.standing()),
            post("check", _Answer, self._answer),
            get("models", _Scope, lambda of: self.models(Selection(**asdict(of), show="counted"))),
        ]

    def _correct(self, said: _Answer) -> Result:
        counted = self.catalogue().present("counted")
        return stored(self.queries.correct(said.id, said.label, said.brand, counted))

    def _correct_intent(self, said: _IntentAnswer) -> Result:
        return stored(self.queries.correct_intent(said.id, said.intent, said.brand))

    def _correct_meaning(self, said: _MeaningAnswer) -> Result:
        if said.brand == ALL:
            raise MoodwireError("only the mention of a brand has a meaning; name the brand")
        counted = self.catalogue().present("counted")
        return stored(self.queries.correct_meaning(said.id, said.meaning, said.brand, counted))

    def _answer(self, said: _Answer) -> CheckProgress:
        result = stored(self.queries.answer(said.id, said.label, said.brand))
        return replace(self.standing(), model_said=_models_label(result, said.brand))

    def standing(self) -> CheckProgress:
        checks = [(r, check) for r in self.queries.checked() for check in r.checks]
        pairs = [(check.label, _models_label(result, check.brand)) for result, check in checks]
        hits = [answer == said for answer, said in pairs if answer and said]
        needed = max(0, FEWEST_MEASURED - len(hits))
        return CheckProgress(
            queue=self._questions(self._draw({(r.id, check.brand) for r, check in checks})),
            answered=len(hits),
            unclear=sum(check.label is None for _, check in checks),
            right=sum(hits),
            accuracy=None if needed else Accuracy.of(sum(hits), len(hits)),
            needed=needed,
        )

    def _draw(self, answered: set[tuple[str, str]]) -> list[tuple[Result, str]]:
        """The next mentions to check, each with its brand.

        They are those with the lowest sample hashes, which depend only on the tweets' ids.
        Corrected mentions are drawn like any other, since the model would look better without them.
        """
        brands = self.catalogue().present("brand") or [ALL]
        counted = [Selection(brand=brand, show="counted") for brand in brands]
        total = sum(self.queries.count(selection).total for selection in counted)
        share = min(1, (2 * len(answered) + 10 * _QUEUE) / max(1, total))
        drawn = [
            (result, selection.brand)
            for selection in counted
            for batch in self.queries.in_time_order(replace(selection, share=share))
            for result in batch
            if result.scores and (result.id, selection.brand) not in answered
        ]
        return sorted(drawn, key=lambda pair: (pair[0].sample_hash, pair[0].id, pair[1]))[:_QUEUE]

    def _questions(self, drawn: Sequence[tuple[Result, str]]) -> list[Question]:
        context = self.queries.named([id for r, _ in drawn for id in r.context.conversation])

        def question(r: Result, brand: str) -> Question:
            earlier = [entry.text for entry in r.in_context(context).conversation]
            return Question(r.id, brand, r.text, r.author, r.created_at, earlier)

        return [question(*pair) for pair in drawn]

    def models(self, selection: Selection) -> list[ModelShare]:
        """The scorers that took turns in one language, going by a sample and the newest tweet."""
        sample = self.queries.sample(selection, _SAMPLED_FOR_MODELS)
        sample = list({r.id: r for r in (*sample, *self.queries.feed(selection, 1))}.values())
        times: dict[tuple[str | None, str | None], list[float]] = defaultdict(list)
        by_language = defaultdict(set)
        for result in sample:
            if result.model:
                times[scorer := (result.model, result.model_version)].append(result.time_s)
                by_language[result.language].add(scorer)
        mixed = {
            s: times[s] for scorers in by_language.values() if len(scorers) > 1 for s in scorers
        }
        shares = [
            ModelShare(*scorer, round(len(its) / len(sample), 3), min(its), max(its))
            for scorer, its in mixed.items()
        ]
        return sorted(shares, key=lambda share: share.last)


def _models_label(result: Result, brand: str) -> Label | None:
    """The label that the model gave to a mention, even if it was corrected since."""
    mention = result.mention_of(brand)
    return mention.scores.label if mention and mention.scores else None
