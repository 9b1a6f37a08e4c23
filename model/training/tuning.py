"""Fine-tunes a model on people's labels, while replayed tweets hold it to its present beliefs.

Corrections are all errors, so on their own they would teach that the model is always wrong. The
model already expects some errors: that is the probability which it gives to the labels that it did
not choose. So corrections replace a part of that probability, and weigh no more than that part.
"""

import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from moodwire.model.folder import MOOD, OWN_MOOD, POST, Model
from moodwire.model.network import MHLSTM
from moodwire.model.training.distil.corpus import written_in
from moodwire.model.training.fitting import descend, surprise
from moodwire.model.training.material import Material
from moodwire.model.training.rated import Rated, Said, TuningBatch
from moodwire.ports import Progress
from moodwire.records import LABELS, InContext, Post

_ENOUGH_REPLAYED, _FEWEST_REPLAYED = 2000, 100
_WORD = re.compile(r"\w+|\S")
# A word is taught if it is in enough errors, nearly always has one label, and is rarer elsewhere.
_FEWEST_ERRORS, _AGREEMENT, _ENRICHMENT = 4, 0.9, 2

_SCALES = torch.linspace(0.4, 2.0, 81)  # the factors for the logits that calibration tries
_HALF_TRUSTED = 100  # an estimate from this many errors is good to three points, and counts half
_LARGEST_SHIFT = 0.06  # in confidence, since people may correct only the glaring errors

_BELIEFS_WORTH = 1000  # the model's present beliefs weigh as much as this many rated tweets
_RATED_AT_ONCE, _OTHERS_AT_ONCE = 32, 48
_OTHER_ANSWERS = 0.2  # the weight of each other answer, where a label weighs 1
_LEAST = 1e-30  # A person's answer must teach even a model that was sure of the opposite.
_FEWEST_STEPS_AN_EPOCH, _WARM_UP_STEPS = 50, 10
_SPARE_EVERY = 8  # one replayed tweet in this many is held out, to calibrate on unseen ones
_WORD_RATE, _RATE = 1e-2, 2e-4  # a word's vector is seldom reached, and changes few tweets


class Rating(NamedTuple):
    text: str
    label: int
    is_error: bool


def _replayed(
    material: Material, rated: Sequence[str], ratings: Sequence[Rating], seed: int
) -> list[InContext]:
    """The tweets that keep the model from forgetting: the user's, filled up with synthetic ones.

    Tweets with a word that the ratings teach are left out. A few corrections of one slang word
    would otherwise lose against all the tweets with that word that nobody corrected.
    """
    others = material.others
    rng, missing = random.Random(seed), max(0, _ENOUGH_REPLAYED - len(others))
    real = [item.tweet.text for item in others]
    users = [*real, *rated]
    written = rng.sample(written_in(material.languages), missing // 4) if missing else []
    synthetic = [post.text for post in written]
    taught = set.intersection(*(_taught(ratings, texts) for texts in (real, synthetic) if texts))

    def scrap() -> list[str]:
        words, length = rng.choice(users).split(), rng.randint(3, 10)
        return words[rng.randint(0, max(0, len(words) - length)) :][:length]

    synthetic += [" ".join(scrap() + scrap()) for _ in range(missing)]
    items = [*others, *(InContext(Post("", text)) for text in synthetic)]
    kept = [item for item in items if taught.isdisjoint(_words(item.tweet.text))]
    return kept if len(kept) >= _FEWEST_REPLAYED else items


def _taught(ratings: Sequence[Rating], background: Sequence[str]) -> set[str]:
    """The words that the corrections seem to be about.

    >>> _taught([Rating(f"it is zorp {n}", 0, True) for n in range(5)], ["it is fine"])
    {'zorp'}
    """
    usual = Counter(word for text in background for word in _words(text))
    rated = Counter(word for rating in ratings for word in _words(rating.text))
    labelled = Counter((word, r.label) for r in ratings for word in _words(r.text))
    errors = [rating for rating in ratings if rating.is_error]
    in_errors = Counter((word, e.label) for e in errors for word in _words(e.text))
    return {
        word
        for (word, label), count in in_errors.items()
        if count >= max(_FEWEST_ERRORS, rated[word] / 2)
        and labelled[word, label] >= _AGREEMENT * rated[word]
        and count / len(errors) >= _ENRICHMENT * usual[word] / len(background)
    }


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))


def underconfidence(beliefs: Tensor, mistaken: Tensor, truths: Tensor) -> Tensor:
    """By how much a model's accuracy is above its mean confidence, from errors alone.

    A model that is underconfident errs mostly where it doubts, and an overconfident one errs
    anywhere. So this finds the scale of its logits that makes the errors likeliest, given that they
    are errors. `beliefs` (N, 3) are for any tweets, and `mistaken` (E, 3) for errors with `truths`.
    """
    sure = _confidence(beliefs)
    of_truth = _scaled(mistaken)[:, torch.arange(len(truths)), truths]  # (scales, E)
    likelihood = of_truth.log() - (1 - sure).log()[:, None]
    shift = sure[likelihood.sum(1).argmax()] - beliefs.amax(1).mean()
    trusted = shift * len(truths) / (len(truths) + _HALF_TRUSTED)
    return trusted.clamp(-_LARGEST_SHIFT, _LARGEST_SHIFT)


def _gain(before: Tensor, after: Tensor) -> Tensor:
    """The likely gain in accuracy, which is at most about half the share of changed labels."""
    return (before.argmax(1) != after.argmax(1)).float().mean() / 2


@torch.no_grad()
def _calibrate(network: MHLSTM, answers: Tensor, confidence: Tensor) -> None:
    """Scale the logits so that these answers would have this confidence, on average."""
    scale = _SCALES[(_confidence(answers) - confidence).abs().argmin()]
    moods = [(network.classify, POST), (network.classify, MOOD)]
    for layer, rows in moods + ([(network.target.verdict, OWN_MOOD)] if network.target else []):
        layer.weight[rows] *= scale
        layer.bias[rows] *= scale


def _confidence(beliefs: Tensor) -> Tensor:
    """The mean confidence, at each of the scales."""
    return _scaled(beliefs).amax(2).mean(1)


def _scaled(beliefs: Tensor) -> Tensor:
    return (beliefs.clamp(min=1e-6).log() * _SCALES.view(-1, 1, 1)).softmax(2)  # (scales, N, 3)


@dataclass
class TuningOutcome:
    errors: int  # among the answers that people gave, before tuning
    mended: int


@dataclass
class FineTuning:
    material: Material
    epochs: int
    seed: int = 0

    def apply_to(self, model: Model, progress: Progress) -> TuningOutcome:
        torch.manual_seed(self.seed)
        material, find = self.material, self.material.find
        rated = TuningBatch(model, material.rated, find)
        before = self._errors(rated)
        ratings = [
            Rating(rated.texts[n], int(rated.labels[n]), is_error)
            for n, is_error in zip(rated.rated.tolist(), before.tolist(), strict=False)
        ]
        others = [Rated(item, {}) for item in _replayed(material, rated.texts, ratings, self.seed)]
        spare = TuningBatch(model, others[::_SPARE_EVERY], find)
        del others[::_SPARE_EVERY]
        batch = TuningBatch(model, [*material.rated, *others], find)
        said, spared = batch.predict(), spare.predict().labels
        if model.network.meaning:  # a word in which a person saw another meaning is an everyday one
            model.network.meaning.everyday[batch.names[batch.meanings > 0]] = 1
        self._fit(model.network, batch, self._wanted(batch, said), progress)
        confidence, answers = spared.amax(1).mean(), spare.predict().labels
        if len(material.others) >= _ENOUGH_REPLAYED:  # synthetic tweets say nothing of either
            confidence += _gain(spared, answers) + self._underconfidence(batch, said.labels)
        _calibrate(model.network, answers, confidence)
        return TuningOutcome(int(before.sum()), int((before & ~self._errors(rated)).sum()))

    @property
    def _allowed(self) -> Tensor:
        return torch.tensor([label in self.material.labels for label in LABELS])

    def _chosen(self, beliefs: Tensor) -> Tensor:
        return (beliefs * self._allowed).argmax(1)

    def _errors(self, batch: TuningBatch) -> Tensor:
        """Whether the model misses each answer that a person gave. The labels come first."""
        said = batch.predict()
        asked = [(said.labels * self._allowed, batch.labels)]
        asked += [(said.intents, batch.intents), (said.meanings, batch.meanings)]
        return torch.cat(
            [(its.argmax(1) != given)[given >= 0] for its, given in asked if its.numel()]
        )

    def _underconfidence(self, batch: TuningBatch, beliefs: Tensor) -> Tensor | float:
        if not self._allowed.all():
            return 0.0  # the errors that had the missing label are not known
        wrong = batch.rated[(batch.labels != beliefs.argmax(1))[batch.rated]]
        return underconfidence(beliefs[batch.unrated], beliefs[wrong], batch.labels[wrong])

    def _wanted(self, batch: TuningBatch, said: Said) -> Said:
        """What a person did not correct stays as the model said it.

        Where a label was given, the answers that go with it are left free to follow. A tweet's
        label is also that of a brand that it does not name.
        """
        labels = self._targets(batch, said.labels)
        kept = _OTHER_ANSWERS * (batch.labels < 0).unsqueeze(1)
        of_posts = labels * (batch.is_post & (batch.labels >= 0)).unsqueeze(1)
        unnamed = kept * said.unnamed + of_posts[:, : said.unnamed.size(1)]
        intents, meanings = kept * said.intents, kept * said.meanings
        for given, wanted in (batch.intents, intents), (batch.meanings, meanings):
            wanted[given >= 0] = _OTHER_ANSWERS * torch.eye(wanted.size(1))[given[given >= 0]]
        return Said(labels, unnamed, intents, meanings)

    def _targets(self, batch: TuningBatch, beliefs: Tensor) -> Tensor:
        """The probabilities that each row is trained towards, times the row's weight (N, 3)."""
        rated, unrated = batch.rated, batch.unrated
        chosen = nn.functional.one_hot(beliefs.argmax(1), len(LABELS))
        agrees = (batch.labels == self._chosen(beliefs))[rated].long()
        # `expected`, `seen` and `each` have one value for errors, and one for right answers.
        sure = beliefs[unrated].amax(1).mean()
        expected, seen = torch.stack([1 - sure, sure]), agrees.bincount(minlength=2)
        each = 1 / (seen + _BELIEFS_WORTH * expected)

        targets: Tensor = beliefs * (1 - seen * each)[chosen]
        unasked = beliefs[rated] * ~self._allowed
        said = nn.functional.one_hot(batch.labels[rated], len(LABELS))
        said = said * (1 - unasked.sum(1, keepdim=True)) + unasked
        targets[rated] = said * (len(rated) * expected * each)[agrees].unsqueeze(1)
        return targets

    def _fit(self, network: MHLSTM, batch: TuningBatch, wanted: Said, progress: Progress) -> None:
        is_taught = (batch.labels >= 0) | (batch.intents >= 0) | (batch.meanings >= 0)
        taught, others = is_taught.nonzero()[:, 0], (~is_taught).nonzero()[:, 0]
        steps = self.epochs * max(_FEWEST_STEPS_AN_EPOCH, len(taught) // _RATED_AT_ONCE)
        rest = [weight for weight in network.parameters() if weight is not network.embed.weight]
        optimizer = torch.optim.Adam(rest, fused=True)
        optimizer.add_param_group({"params": [network.embed.weight]})
        rated, unrated = _batches(taught, _RATED_AT_ONCE), _batches(others, _OTHERS_AT_ONCE)
        for step in progress(range(steps), "Fine-tuning"):
            first = next(rated)
            rows = torch.cat([first, next(unrated)])
            parts = zip(batch.forward(rows), wanted, strict=True)
            losses = torch.stack([surprise(said, its[rows], _LEAST) for said, its in parts]).sum(0)
            loss = losses[: len(first)].mean() + losses[len(first) :].mean()
            share = min((step + 1) / _WARM_UP_STEPS, 1 - step / steps)
            descend(loss, network, [optimizer], [share * _RATE, share * _WORD_RATE])


def _batches(rows: Tensor, size: int) -> Iterator[Tensor]:
    """Yield batches without end, shuffling the rows each time round."""
    while True:
        yield from rows[torch.randperm(len(rows))].tensor_split(max(1, len(rows) // size))
