"""What the steps need from a model."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Protocol, TypeVar

from moodwire.records import (
    InContext,
    Result,
    Verdict,
)

T = TypeVar("T")
# For the page: where the model looked in a tweet, and what it would say without its context.
Explain = Callable[[Result, InContext], object]


Span = tuple[int, int]  # a start and an end, in characters, as in a slice
# Where a text names each brand. The same text always gives the same answer.
FindBrands = Callable[[str], Mapping[str, Sequence[Span]]]
# Scores tweets with the scorer of that name and version. None if it cannot be had now.
# The verdicts are by id. Those of languages that it does not read are lacking, and a slow scorer
# takes only a sample.
Rescore = Callable[[str, Sequence[InContext], FindBrands | None], Mapping[str, Verdict] | None]


class Scorer(Protocol):
    name: str
    version: str

    def begin(
        self, batch: Sequence[InContext], find: FindBrands | None = None
    ) -> Callable[[], list[Verdict]]:
        """Start on a batch, and return what waits for its end. Another may begin meanwhile.

        A tweet's verdict is the same whatever else is in the batch.
        """


class LabelBatch(Protocol):
    def __call__(self, batch: Sequence[InContext], find: FindBrands | None = None) -> list[Result]:
        """A result for each tweet, in order. A fallback scores what the model cannot.

        Each has a mention of every brand that was judged apart, which matching then completes.
        """

    def begin(
        self, batch: Sequence[InContext], find: FindBrands | None = None
    ) -> Callable[[], list[Result]]:
        """The same in two steps, as with a `Scorer`."""

    def rescore(
        self, scorer: str, batch: Sequence[InContext], find: FindBrands | None
    ) -> Mapping[str, Verdict] | None:
        """See `Rescore`."""


class Progress(Protocol):
    def __call__(self, steps: Sequence[T], title: str, /) -> Iterable[T]:
        """Yield `steps`, showing how far the work is."""
