"""Training examples, and the threads that each is shown in.

Few labelled tweets have real neighbours, and a thread that was always empty in training would give
noise in service. So a tweet without neighbours often borrows some from its own batch. Those are
encoded anyway, and are drawn so that they agree with it as often as real neighbours do.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from moodwire.records import LABELS, THREADS, WINDOW_SIZE, InContext, Label

# A thread's mood is drawn from a Dirichlet distribution with this total concentration. Two of its
# tweets then correlate by 1 / (1 + concentration), as real neighbours do (docs/model.md).
_CONCENTRATION = 4.0
# What one neighbour adds to the odds of its label, which start at a third each. The teacher calls
# veiled complaints neutral, and plain tweets under a busy tag positive, so those count for little.
_PULL = torch.tensor(
    [  # negative, neutral, positive
        [0.28, 0.00, 0.15],  # author
        [0.28, 0.04, 0.00],  # hashtag
        [0.36, 0.10, 0.34],  # conversation
    ]
)
_THREAD_PRESENT = 0.6


def padded_window(earlier: list[int]) -> list[int]:
    """The indices of a thread's earlier tweets, oldest first, and then -1 up to its full size."""
    return earlier + [-1] * (WINDOW_SIZE - len(earlier))


@dataclass
class Examples:
    texts: list[str]
    beliefs: Tensor  # (N, 3): a label, a teacher's probabilities, or zeros for context alone
    threads: Tensor  # (N, 3, 5): the real earlier tweets, as `padded_window` lists them
    hints: Tensor  # (N, K): a teacher's vector for each text, or zeros; K may be 0
    verdicts: Tensor  # (N, 3): like beliefs, for the target that a text marks; or zeros

    @classmethod
    def of(cls, items: Sequence[InContext], labels: Sequence[Label | None]) -> "Examples":
        beliefs = [[float(label == name) for name in LABELS] for label in labels]
        places = {item.tweet.id: n for n, item in enumerate(items)}
        threads = [
            [
                padded_window([places[e.id] for e in window if e.id in places])
                for window in i.threads
            ]
            for i in items
        ]
        texts, no_hints = [item.tweet.text for item in items], torch.zeros(len(items), 0)
        no_verdicts = torch.zeros(len(items), len(LABELS))
        return cls(texts, torch.tensor(beliefs), torch.tensor(threads), no_hints, no_verdicts)

    @classmethod
    def alone(
        cls, texts: Sequence[str], beliefs: Tensor, hints: Tensor, verdicts: Tensor | None = None
    ) -> "Examples":
        threads = torch.full((len(texts), len(THREADS), WINDOW_SIZE), -1)
        verdicts = torch.zeros_like(beliefs) if verdicts is None else verdicts
        return cls(list(texts), beliefs, threads, hints, verdicts)

    def __add__(self, other: "Examples") -> "Examples":
        moved = torch.where(other.threads < 0, -1, other.threads + len(self.texts))
        return Examples(
            self.texts + other.texts,
            torch.cat([self.beliefs, other.beliefs]),
            torch.cat([self.threads, moved]),
            torch.cat([self.hints, other.hints]),
            torch.cat([self.verdicts, other.verdicts]),
        )

    def draw_threads(self, batch: Tensor) -> Tensor:
        """Threads (B, 3, 5) for a batch: real ones where there are any, each dropped at random."""
        real = self.threads[batch]
        has_real = (real >= 0).flatten(1).any(1).view(-1, 1, 1)
        threads = torch.where(has_real, real, self._synthetic_threads(batch))
        present = torch.rand(len(batch), len(THREADS), 1) < _THREAD_PRESENT + 0.2 * has_real
        return torch.where(present, threads, -1)

    def _synthetic_threads(self, batch: Tensor) -> Tensor:
        beliefs = self.beliefs[batch]
        moods = torch.distributions.Dirichlet(
            _CONCENTRATION / len(LABELS) + beliefs.unsqueeze(1).expand(-1, len(THREADS), -1)
        ).sample()  # (B, 3 threads, 3 labels)
        # An unsure tweet's label follows its context (`posterior`), so extreme moods teach most.
        extreme = torch.distributions.Dirichlet(torch.full_like(beliefs, 0.3)).sample()
        free = (beliefs.amax(1) < 1) & (torch.rand(len(batch)) < 0.4)
        moods = torch.where(free.view(-1, 1, 1), extreme.unsqueeze(1), moods)

        clear = beliefs.square()
        chances = moods @ (clear / clear.sum(0).clamp(min=1e-6)).T + 1e-9  # (B, 3, B)
        chances *= 1 - torch.eye(len(batch)).unsqueeze(1) * 0.999999  # hardly ever itself
        picks = torch.multinomial(chances.flatten(0, 1), WINDOW_SIZE, replacement=True)
        # Real windows are mostly either new or full.
        lengths = torch.tensor([1, 1, 1, 2, 2, 3, 4, 5, 5, 5])[torch.randint(10, (len(picks), 1))]
        neighbours = torch.where(torch.arange(WINDOW_SIZE) < lengths, batch[picks], -1)
        return neighbours.view(len(batch), len(THREADS), WINDOW_SIZE)

    def posterior(self, beliefs: Tensor, threads: Tensor) -> Tensor:
        """Update beliefs (B, 3) by Bayes' rule, with what the tweets in their threads say.

        A gold label stays as it is, and so does a teacher's sure one. Context settles only doubt.
        """
        counts = (self.beliefs[threads] * (threads >= 0).unsqueeze(3)).sum(2)  # (B, 3 threads, 3)
        prior = 1 / len(LABELS) + (counts * _PULL).sum(1)
        posterior = beliefs * prior
        return posterior / posterior.sum(1, keepdim=True).clamp(min=1e-9)
