"""Gathers the tweets for fine-tuning, from a store and from labelled files."""

import functools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from moodwire.model import folder
from moodwire.model.folder import Model
from moodwire.model.language import language_of
from moodwire.model.training.gold import GoldPost, split_off
from moodwire.model.training.rated import Rated, TuningBatch
from moodwire.ports import FindBrands, Queries, Selection
from moodwire.records import ALL, FEWEST_MEASURED, LABELS, InContext, Label, Result
from moodwire.text.languages import ENGLISH, MULTILINGUAL
from moodwire.text.wording import wording

_MOST_REPLAYED = 4000

# Gives stored results the context that they were first read with.
WithContext = Callable[[Sequence[Result], Queries], Iterable[InContext]]


@dataclass
class Material:
    """One network's tweets, sorted into those that it learns, replays and is measured on."""

    find: FindBrands | None = None
    rated: list[Rated] = field(default_factory=list)
    others: list[InContext] = field(default_factory=list)
    measured: list[Rated] = field(default_factory=list)
    labels: Collection[Label] = LABELS  # those that the raters could choose from
    languages: Sequence[str] = (ENGLISH,)  # those that the network reads
    are_errors: bool = False  # the files hold the model's errors, so they can measure nothing

    def add_files(self, tweets: list[GoldPost], model: Model) -> None:
        """A part is held out to measure, if the files are large enough and may be a sample."""
        learning, held_out = split_off(tweets)
        if not any(tweet.is_validation for tweet in held_out):
            self.are_errors = _are_errors(model, learning + held_out, self.find)
            if self.are_errors or self.measured or len(held_out) < FEWEST_MEASURED:
                learning, held_out = learning + held_out, []
        used = {tweet.label for tweet in learning if tweet.label}
        if len(used) == len(LABELS) - 1 and held_out and not self.rated:
            self.labels = used
        self.rated += [_rated(tweet, self.find) for tweet in learning if tweet.label]
        self.others += [tweet.item for tweet in learning if not tweet.label][-_MOST_REPLAYED:]
        self.measured += [_rated(tweet, None) for tweet in held_out]

    def deduplicate(self) -> int:
        """Keep each wording once: to measure if it can, else to learn, and else to replay.

        Returns how many rated tweets are not learnt, since they repeat a measured one.
        """
        measured = {(wording(t.item.tweet.text), *t.labels): t for t in self.measured}
        rated = {(wording(t.item.tweet.text), *t.labels): t for t in self.rated}
        others = {wording(item.tweet.text): item for item in self.others}
        taken = {words for words, *_ in measured}
        self.measured = list(measured.values())
        self.rated = [tweet for (words, *_), tweet in rated.items() if words not in taken]
        taken |= {words for words, *_ in rated}
        self.others = [item for words, item in others.items() if words not in taken]
        return len(rated) - len(self.rated)


class Materials:
    """Hands each tweet to the material of the model's part that reads its language."""

    def __init__(self, model: str, find: FindBrands | None) -> None:
        self.english, self.multilingual = Material(find), Material(find, languages=MULTILINGUAL)
        self.parts = self.english, self.multilingual
        self.foreign = 0  # the corrected tweets in languages that neither part reads
        self._by_language = {code: part for part in self.parts for code in part.languages}
        self._model, self._load = model, functools.cache(folder.load)
        self.model_of(self.english)  # A bad name is refused before any work is done.

    def model_of(self, material: Material) -> Model:
        """The part that is to learn this material. It is loaded on first use."""
        return self._load(folder.part_for(self._model, material.languages[0]))

    def add_store(self, queries: Queries, context: WithContext) -> None:
        """Corrections are learnt, and the answers to random checks measure."""

        def read(results: Sequence[Result]) -> Iterator[tuple[Material, Result, InContext]]:
            known = [result for result in results if result.language in self._by_language]
            for result, item in zip(known, context(known, queries), strict=True):
                yield self._by_language[result.language or ENGLISH], result, item

        for batch in queries.in_time_order(Selection(corrected=True)):
            self.foreign += sum(result.language not in self._by_language for result in batch)
            for part, result, item in read(batch):
                said = Rated(item, result.corrections, result.facets_from("person"))
                if said.labels or said.facets:
                    part.rated.append(said)
        for part, result, item in read(queries.checked()):
            part.measured += [Rated(item, {c.brand: c.label}) for c in result.checks if c.label]
        for part, _, item in read(queries.sample(Selection(show="counted"), _MOST_REPLAYED)):
            part.others.append(item)

    def add_files(self, tweets: list[GoldPost]) -> None:
        """The English part also learns the tweets in languages that neither part reads."""
        owners = [self._by_language.get(language_of(t.item.tweet), self.english) for t in tweets]
        for part in self.parts:
            its = [tweet for tweet, owner in zip(tweets, owners, strict=True) if owner is part]
            if any(tweet.label for tweet in its):
                part.add_files(its, self.model_of(part))


def _rated(tweet: GoldPost, find: FindBrands | None) -> Rated:
    """A tweet's label is also that of its brands, as in a correction of the whole tweet."""
    assert tweet.label
    brands = find(tweet.item.tweet.text) if find else {}
    labels = tweet.by_brand or dict.fromkeys([ALL, *brands], tweet.label)
    return Rated(tweet.item, labels, tweet.facets)


def _are_errors(model: Model, tweets: Sequence[GoldPost], find: FindBrands | None) -> bool:
    """Whether they were corrected on the page, or the model does worse on them than guessing."""
    if any(tweet.by_brand for tweet in tweets):
        return True
    batch = TuningBatch(model, [_rated(t, None) for t in tweets if t.label][:_MOST_REPLAYED], find)
    right = (batch.predict().labels.argmax(1) == batch.labels)[batch.rated]
    return bool(right.float().mean() < 1 / len(LABELS))
