"""Training examples, and the threads that each is shown in.

Few labelled tweets have real neighbours, and a thread that was always empty in training would give
noise in service. So a tweet without neighbours often borrows some from its own batch. Those are
encoded anyway, and are drawn so that they agree with it as often as real neighbours do.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from moodwire.model.meaning import SPELLINGS
from moodwire.records import INTENTS, LABELS, THREADS, WINDOW_SIZE, InContext, Label

# A thread's mood is drawn from a Dirichlet distribution with this total concentration. Two of its
# tweets then correlate by 1 / (1 + concentration), as neighbours in real streams do.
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
_PRESENT_FOR_REPLY = torch.tensor([[0.8], [0.8], [1.0]])  # it always keeps its conversation


def padded_window(earlier: list[int]) -> list[int]:
    """The indices of a thread's earlier tweets, oldest first, and then -1 up to its full size."""
    return earlier + [-1] * (WINDOW_SIZE - len(earlier))


@dataclass
class Examples:
    """Each row is a reading of a post. Whatever is not known of it is zeros."""

    texts: list[str]
    beliefs: Tensor  # (N, 3): the post's label, or a teacher's probabilities
    threads: Tensor  # (N, 3, 5): the real earlier tweets, as `padded_window` lists them
    firsts: Tensor  # (N,): the row of the post's first reading, which the thread level reads
    hints: Tensor  # (N, K): a teacher's vector for the post; K may be 0
    # The rest is about the brand that the reading marks, or else about one that it does not name.
    moods: Tensor  # (N, 3)
    intents: Tensor  # (N, 9)
    meanings: Tensor  # (N, 2): that the name is the brand, and that it is not
    names: Tensor  # (N,): its word piece
    spellings: Tensor  # (N, SPELLINGS)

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
        texts = [item.tweet.text for item in items]
        return cls.alone(texts, beliefs=torch.tensor(beliefs), threads=torch.tensor(threads))

    @classmethod
    def alone(cls, texts: Sequence[str], **known: Tensor) -> "Examples":
        count = len(texts)
        unknown = {
            "beliefs": torch.zeros(count, len(LABELS)),
            "threads": torch.full((count, len(THREADS), WINDOW_SIZE), -1),
            "firsts": torch.arange(count),
            "hints": torch.zeros(count, 0),
            "moods": torch.zeros(count, len(LABELS)),
            "intents": torch.zeros(count, len(INTENTS)),
            "meanings": torch.zeros(count, 2),
            "names": torch.zeros(count, dtype=torch.long),
            "spellings": torch.zeros(count, SPELLINGS),
        }
        return cls(list(texts), **(unknown | known))

    @functools.cached_property
    def tones(self) -> Tensor:
        """What each text says as a neighbour: its own label, or else its mention's."""
        return self.beliefs.where(self.beliefs.any(1, keepdim=True), self.moods)

    @functools.cached_property
    def replies(self) -> Tensor:
        """Whether each is a mention that was labelled in its thread, and so needs that."""
        return (self.threads >= 0).flatten(1).any(1) & self.moods.any(1)

    def draw_threads(self, batch: Tensor, for_all: bool) -> Tensor:
        """Threads (B, 3, 5) for a batch's replies, or for all of it. Each is dropped at random.

        They are real where there are any, and otherwise borrowed.
        """
        real, replies = self.threads[batch], self.replies[batch].view(-1, 1, 1)
        if not (for_all or replies.any()):
            return real[:, :, :0]
        has_real = (real >= 0).flatten(1).any(1).view(-1, 1, 1)
        threads = torch.where(has_real, real, self._synthetic_threads(batch)) if for_all else real
        chances = torch.where(replies, _PRESENT_FOR_REPLY, _THREAD_PRESENT + 0.2 * has_real)
        return torch.where(torch.rand(len(batch), len(THREADS), 1) < chances, threads, -1)

    def _synthetic_threads(self, batch: Tensor) -> Tensor:
        beliefs = self.tones[batch]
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
        counts = (self.tones[threads] * (threads >= 0).unsqueeze(3)).sum(2)  # (B, 3 threads, 3)
        prior = 1 / len(LABELS) + (counts * _PULL).sum(1)
        posterior = beliefs * prior
        return posterior / posterior.sum(1, keepdim=True).clamp(min=1e-9)
