"""Fine-tunes a model on what people said, while other tweets hold it to its present beliefs.

Corrections are all errors, so alone they would teach that the model is always wrong. But its doubt
about other tweets, the probability that it gives to the labels that it did not choose, is its own
guess at such errors. So the corrections take the place of some of that doubt, and weigh no more.
"""

import random
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from moodwire.model.folder import Model
from moodwire.model.network import MHLSTM, PAD, depart
from moodwire.model.serving.scorer import MOST_TARGETS
from moodwire.model.text import number_readings
from moodwire.model.training.distil.lessons import lessons
from moodwire.ports import FindBrands, Progress
from moodwire.records import LABELS, WINDOW_SIZE, InContext, Label, Post
from moodwire.text.wording import excerpt

ENOUGH, _FEWEST = 2000, 100
_WORD = re.compile(r"\w+|\S")
# A word is taught if it is in so many errors, nearly always with one label, and is rarer elsewhere.
_FEWEST_ERRORS, _AGREEMENT, _ENRICHMENT = 4, 0.9, 2

_SCALES = torch.linspace(0.4, 2.0, 81)
_HALF_TRUSTED = 100  # errors; so many give the accuracy to within about three points
_LARGEST_SHIFT = 0.06  # since people may correct only the errors that glare

_AT_ONCE = 256
_NONE, _ITSELF = -1, -2

_BELIEFS_WORTH = 1000  # as much as so many tweets that a person has read
_RATED_AT_ONCE, _OTHERS_AT_ONCE = 32, 48
_FEWEST_STEPS_AN_EPOCH = 50
_WARM_UP_STEPS = 10
_SPARE_EVERY = (
    8  # of the other tweets, these are not trained on, and so show what new ones will get
)
_WORD_RATE, _RATE = 1e-2, 2e-4  # a word's vector is seldom reached, and changes few tweets


class Rating(NamedTuple):
    text: str
    label: int
    is_error: bool


def anchors(others: Sequence[InContext], ratings: Sequence[Rating], seed: int) -> list[InContext]:
    """Where real tweets are few, the model's lessons and scraps of the user's texts are added.

    None has a word that the ratings teach. A few corrections of one slang word would otherwise
    lose against all the tweets with it that nobody corrected.
    """
    rng, missing = random.Random(seed), max(0, ENOUGH - len(others))
    real = [item.tweet.text for item in others]
    users = real + [rating.text for rating in ratings]
    made_up = list(lessons(missing // 4, [""], seed))
    taught = set.intersection(*(_taught(ratings, texts) for texts in (real, made_up) if texts))

    def scrap() -> list[str]:
        words, length = rng.choice(users).split(), rng.randint(3, 10)
        return words[rng.randint(0, max(0, len(words) - length)) :][:length]

    made_up += [" ".join(scrap() + scrap()) for _ in range(missing)]
    items = [*others, *(InContext(Post("", text)) for text in made_up)]
    kept = [item for item in items if taught.isdisjoint(_words(item.tweet.text))]
    return kept if len(kept) >= _FEWEST else items


def _taught(ratings: Sequence[Rating], background: Sequence[str]) -> set[str]:
    """
    >>> _taught([Rating(f"it is zorp {n}", 0, True) for n in range(5)], ["it is fine"])
    {'zorp'}
    """
    usual = Counter(word for text in background for word in _words(text))
    rated = Counter(word for rating in ratings for word in _words(rating.text))
    labelled = Counter((word, r.label) for r in ratings for word in _words(r.text))
    errors = [rating for rating in ratings if rating.is_error]
    return {
        word
        for (word, label), count in Counter(
            (w, e.label) for e in errors for w in _words(e.text)
        ).items()
        if count >= max(_FEWEST_ERRORS, rated[word] / 2)
        and labelled[word, label] >= _AGREEMENT * rated[word]
        and count / len(errors) >= _ENRICHMENT * usual[word] / len(background)
    }


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))


def modesty(beliefs: Tensor, mistaken: Tensor, truths: Tensor) -> Tensor:
    """By how much a model's accuracy is above its mean confidence, from errors alone.

    A model that is too modest errs mostly where it doubts, and one that is too sure errs anywhere.
    So this finds the scale of its logits that makes the errors likeliest, given that they are
    errors. `beliefs` (N, 3) are for any tweets, and `mistaken` (E, 3) for those with `truths` (E).
    """
    sure = _confidence(beliefs)
    likelihood = (
        _scaled(mistaken)[:, torch.arange(len(truths)), truths].log() - (1 - sure).log()[:, None]
    )
    shift = sure[likelihood.sum(1).argmax()] - beliefs.amax(1).mean()
    return (shift * len(truths) / (len(truths) + _HALF_TRUSTED)).clamp(
        -_LARGEST_SHIFT, _LARGEST_SHIFT
    )


def gain(before: Tensor, after: Tensor) -> Tensor:
    """The likely gain in accuracy, which is at most about half the share of changed labels."""
    return (before.argmax(1) != after.argmax(1)).float().mean() / 2


@torch.no_grad()
def calibrate(network: MHLSTM, answers: Tensor, confidence: Tensor) -> None:
    """Scale the logits so that these answers would have this confidence, on average."""
    scale = _SCALES[(_confidence(answers) - confidence).abs().argmin()]
    for layer in (network.classify, *([network.target.verdict] if network.target else [])):
        layer.weight[: len(LABELS)] *= scale
        layer.bias[: len(LABELS)] *= scale


def _confidence(beliefs: Tensor) -> Tensor:
    """The mean, at each scale."""
    return _scaled(beliefs).amax(2).mean(1)


def _scaled(beliefs: Tensor) -> Tensor:
    return (beliefs.clamp(min=1e-6).log() * _SCALES.view(-1, 1, 1)).softmax(2)  # (scales, N, 3)


class Rated(NamedTuple):
    item: InContext
    labels: Mapping[str, Label]  # what a person said, by brand; `ALL` is the tweet as a whole


class TuningBatch:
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


@dataclass
class TuningOutcome:
    errors: int  # among the rated labels, before
    mended: int


@dataclass
class FineTuning:
    rated: Sequence[Rated]
    others: Sequence[InContext]
    find: FindBrands | None = None
    labels: Collection[Label] = LABELS  # those that the raters could choose from
    epochs: int = 4
    seed: int = 0

    def apply_to(self, model: Model, progress: Progress) -> TuningOutcome:
        torch.manual_seed(self.seed)
        asked = TuningBatch(model, self.rated, self.find)
        before = self._ratings(asked)
        others = [Rated(item, {}) for item in anchors(self.others, before, self.seed)]
        spare = TuningBatch(model, others[::_SPARE_EVERY], self.find)
        del others[::_SPARE_EVERY]
        questions = TuningBatch(model, [*self.rated, *others], self.find)
        beliefs, spared = questions.answers(), spare.answers()
        self._fit(model.network, questions, self._targets(questions, beliefs), progress)
        confidence, answers = spared.amax(1).mean(), spare.answers()
        if len(self.others) >= ENOUGH:  # made-up tweets show neither
            confidence += gain(spared, answers) + self._modesty(questions, beliefs)
        calibrate(model.network, answers, confidence)
        pairs = zip(before, self._ratings(asked), strict=True)
        mended = [not now.is_error for was, now in pairs if was.is_error]
        return TuningOutcome(len(mended), sum(mended))

    @property
    def _allowed(self) -> Tensor:
        return torch.tensor([label in self.labels for label in LABELS])

    def _chosen(self, beliefs: Tensor) -> Tensor:
        return (beliefs * self._allowed).argmax(1)

    def _ratings(self, asked: TuningBatch) -> list[Rating]:
        said, labels = self._chosen(asked.answers()).tolist(), asked.labels.tolist()
        return [
            Rating(asked.texts[n], labels[n], labels[n] != said[n]) for n in asked.rated.tolist()
        ]

    def _modesty(self, questions: TuningBatch, beliefs: Tensor) -> Tensor | float:
        if not self._allowed.all():
            return 0.0  # the errors that had the missing label are not known
        wrong = questions.rated[(questions.labels != beliefs.argmax(1))[questions.rated]]
        return modesty(beliefs[questions.unrated], beliefs[wrong], questions.labels[wrong])

    def _targets(self, questions: TuningBatch, beliefs: Tensor) -> Tensor:
        """What each row should answer, times its weight (N, 3)."""
        rated, unrated = questions.rated, questions.unrated
        chosen = nn.functional.one_hot(beliefs.argmax(1), len(LABELS))
        agrees = (questions.labels == self._chosen(beliefs))[rated].long()
        # Each of these has a value for the model's errors, and one for where it is right.
        sure = beliefs[unrated].amax(1).mean()
        expected, seen = torch.stack([1 - sure, sure]), agrees.bincount(minlength=2)
        each = 1 / (seen + _BELIEFS_WORTH * expected)

        targets: Tensor = beliefs * (1 - seen * each)[chosen]
        unasked = beliefs[rated] * ~self._allowed
        said = nn.functional.one_hot(questions.labels[rated], len(LABELS))
        said = said * (1 - unasked.sum(1, keepdim=True)) + unasked
        targets[rated] = said * (len(rated) * expected * each)[agrees].unsqueeze(1)
        return targets

    def _fit(
        self, network: MHLSTM, questions: TuningBatch, targets: Tensor, progress: Progress
    ) -> None:
        steps = self.epochs * max(_FEWEST_STEPS_AN_EPOCH, len(questions.rated) // _RATED_AT_ONCE)
        rest = [weight for weight in network.parameters() if weight is not network.embed.weight]
        optimizer = torch.optim.Adam(rest, _RATE, fused=True)
        optimizer.add_param_group({"params": [network.embed.weight], "lr": _WORD_RATE})
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min((step + 1) / _WARM_UP_STEPS, 1 - step / steps)
        )
        rated = _batches(questions.rated, _RATED_AT_ONCE)
        unrated = _batches(questions.unrated, _OTHERS_AT_ONCE)
        for _ in progress(range(steps), "Fine-tuning"):
            parts = next(rated), next(unrated)
            rows = torch.cat(parts)
            losses = -(targets[rows] * questions.ask(rows).clamp(min=1e-6).log()).sum(1)
            first = len(parts[0])
            (losses[:first].mean() + losses[first:].mean()).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()


def _batches(rows: Tensor, size: int) -> Iterator[Tensor]:
    """Without end, in a new order each time round."""
    while True:
        yield from rows[torch.randperm(len(rows))].tensor_split(max(1, len(rows) // size))
