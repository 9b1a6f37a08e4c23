"""What the runners need from the model and the connectors."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Protocol, TypeVar

from moodwire.records import InContext, Result, Scores, Tweet

T = TypeVar("T")

Emit = Callable[[Tweet], None]
# Hands each tweet to `emit`, and returns when there will be no more.
Source = Callable[[Emit], None]
# One result for each tweet, in order. It does not fail: a fallback scores what the model cannot.
LabelBatch = Callable[[Sequence[InContext]], list[Result]]


class Scorer(Protocol):
    name: str
    version: str

    def score(self, batch: Sequence[InContext]) -> list[Scores]:
        """One set of scores for each tweet, whatever else is in the batch."""


class Store(Protocol):
    def write(self, results: Sequence[Result]) -> None:
        """All stored on return, or none. Writing an id again changes nothing."""

    def texts(self, ids: Sequence[str]) -> Mapping[str, str]:
        """The text stored under each of `ids` that is known."""

    def latest(self, count: int) -> Iterator[Tweet]:
        """The last `count` tweets, in the order in which they were stored."""


class Index(Protocol):
    def write(self, results: Sequence[Result]) -> Mapping[str, str]:
        """Stored on return, but for the ids returned with the reason that they never can be.

        Writing an id again changes nothing. After `UnavailableError`, write the batch again.
        """


class Progress(Protocol):
    def __call__(self, steps: Sequence[T], title: str, /) -> Iterable[T]:
        """Yield `steps`, showing how far the work is."""
