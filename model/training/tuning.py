"""Fine-tunes a model on what people said, while other tweets hold it to its present beliefs.

Corrections are all errors, so alone they would teach that the model is always wrong. But its doubt
about other tweets, the probability that it gives to the labels that it did not choose, is its own
guess at such errors. So the corrections take the place of some of that doubt, and weigh no more.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from moodwire.model.folder import Model
from moodwire.model.network import MHLSTM
from moodwire.model.training.anchors import ENOUGH, Rating, anchors
from moodwire.model.training.confidence import calibrate, gain, modesty
from moodwire.model.training.questions import Questions, Rated
from moodwire.ports import FindBrands, Progress
from moodwire.records import LABELS, InContext, Label

_BELIEFS_WORTH = 1000  # as much as so many tweets that a person has read
_RATED_AT_ONCE, _OTHERS_AT_ONCE = 32, 48
_FEWEST_STEPS_AN_EPOCH = 50
_WARM_UP_STEPS = 10
_SPARE_EVERY = (
    8  # of the other tweets, these are not trained on, and so show what new ones will get
)
_WORD_RATE, _RATE = 1e-2, 2e-4  # a word's vector is seldom reached, and changes few tweets


@dataclass
class Outcome:
    errors: int  # among the rated labels, before
    mended: int


@dataclass
class Tuning:
    rated: Sequence[Rated]
    others: Sequence[InContext]
    find: FindBrands | None = None
    labels: Collection[Label] = LABELS  # those that the raters could choose from
    epochs: int = 4
    seed: int = 0

    def apply_to(self, model: Model, progress: Progress) -> Outcome:
        torch.manual_seed(self.seed)
        asked = Questions(model, self.rated, self.find)
        before = self._ratings(asked)
        others = [Rated(item, {}) for item in anchors(self.others, before, self.seed)]
        spare = Questions(model, others[::_SPARE_EVERY], self.find)
        del others[::_SPARE_EVERY]
        questions = Questions(model, [*self.rated, *others], self.find)
        beliefs, spared = questions.answers(), spare.answers()
        self._fit(model.network, questions, self._targets(questions, beliefs), progress)
        confidence, answers = spared.amax(1).mean(), spare.answers()
        if len(self.others) >= ENOUGH:  # made-up tweets show neither
            confidence += gain(spared, answers) + self._modesty(questions, beliefs)
        calibrate(model.network, answers, confidence)
        pairs = zip(before, self._ratings(asked), strict=True)
        mended = [not now.is_error for was, now in pairs if was.is_error]
        return Outcome(len(mended), sum(mended))

    @property
    def _allowed(self) -> Tensor:
        return torch.tensor([label in self.labels for label in LABELS])

    def _chosen(self, beliefs: Tensor) -> Tensor:
        return (beliefs * self._allowed).argmax(1)

    def _ratings(self, asked: Questions) -> list[Rating]:
        said, labels = self._chosen(asked.answers()).tolist(), asked.labels.tolist()
        return [
            Rating(asked.texts[n], labels[n], labels[n] != said[n]) for n in asked.rated.tolist()
        ]

    def _modesty(self, questions: Questions, beliefs: Tensor) -> Tensor | float:
        if not self._allowed.all():
            return 0.0  # the errors that had the missing label are not known
        wrong = questions.rated[(questions.labels != beliefs.argmax(1))[questions.rated]]
        return modesty(beliefs[questions.unrated], beliefs[wrong], questions.labels[wrong])

    def _targets(self, questions: Questions, beliefs: Tensor) -> Tensor:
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
        self, network: MHLSTM, questions: Questions, targets: Tensor, progress: Progress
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
