"""The scorer, which is what a model must be to plug in, and the labeler that the steps call."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Protocol, TypeVar, runtime_checkable

from moodwire.records import InContext, Result, Verdict

T = TypeVar("T")
Span = tuple[int, int]  # a start and an end, in characters, as in a slice
# Finds where a text names each brand. The same text always gives the same answer.
FindBrands = Callable[[str], Mapping[str, Sequence[Span]]]


@runtime_checkable
class Scorer(Protocol):
    """Judges the mood of posts. A post's verdict must not depend on the rest of its batch."""

    # Results record both. Alerts keep a baseline for each pair, so new weights need a new version.
    name: str
    version: str
    # A slow scorer is asked for only a sample of stored posts, and never when a brand is added.
    slow: bool = False

    def begin(
        self, batch: Sequence[InContext], find: FindBrands | None = None
    ) -> Callable[[], list[Verdict]]:
        """Start on a batch, and return a function that waits for its verdicts, in order.

        That function may do all the work itself. Another batch may begin before it is called.
        A batch may be empty. A post may come again without context, for its `other_meanings`.
        """


# For each language: a scorer, or its import path such as "module:name"; or a Hugging Face model's
# name or folder, alone or as the `model` of a table whose `labels` give the moods of its classes.
# "off" leaves it unscored.
Languages = Mapping[str, Scorer | str | Mapping[str, object]]


class LabelBatch(Protocol):
    """Sends each post to the best scorer of its language that works."""

    def __call__(self, batch: Sequence[InContext], find: FindBrands | None = None) -> list[Result]:
        """Return a result for each post, in order. One that has no label gives its `reason`.

        A result has a mention of each brand that was judged apart. Matching completes those.
        """

    def begin(
        self, batch: Sequence[InContext], find: FindBrands | None = None
    ) -> Callable[[], list[Result]]:
        """Do the same in two steps, as a `Scorer` does."""

    def fell_back(self, result: Result) -> bool:
        """Whether a fallback scored this new result, because its language's best scorer failed."""

    def rescore(
        self, scorer: str, batch: Sequence[InContext], find: FindBrands | None
    ) -> Mapping[str, Verdict] | None:
        """Return verdicts by id from the scorer of that name and version, or None if it is away.

        Posts in languages that it does not read are left out, and a slow one takes only a sample.
        """

    def verdicts(self, results: Sequence[Result], find: FindBrands) -> Mapping[str, Verdict]:
        """Return new verdicts by id, without context, for stored results that have gained a brand.

        Only a result's own scorer is asked, so that no result mixes two models. A result whose
        scorer is away or slow is left out.
        """


class Progress(Protocol):
    def __call__(self, steps: Sequence[T], title: str, /) -> Iterable[T]:
        """Yield `steps`, showing how far the work is."""
