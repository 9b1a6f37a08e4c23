"""What the runners need from the model and the connectors."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Literal, Protocol, TypeVar

from msgspec import Struct, field

from moodwire.records import ALL, Bookmark, InContext, Label, Result, Scores, Shift, Tweet

T = TypeVar("T")

Emit = Callable[[Tweet | Bookmark], None]
# Hands each tweet to `emit`, and returns when there will be no more.
Source = Callable[[Emit], None]
# Returns when the receiver has the notice. After `UnavailableError`, send it again.
Notify = Callable[[Literal["detected", "ended"], Shift], None]
# Where the model looked in a tweet and its threads, for the page. None if it did not label it.
Attend = Callable[[Result, InContext], object]


class Scorer(Protocol):
    name: str
    version: str

    def score(self, batch: Sequence[InContext]) -> list[Scores]:
        """One set of scores for each tweet, whatever else is in the batch."""

    def begin(self, batch: Sequence[InContext]) -> Callable[[], list[Scores]]:
        """Start `score`, and return what waits for its end. Another may begin meanwhile."""


class LabelBatch(Protocol):
    def __call__(self, batch: Sequence[InContext]) -> list[Result]:
        """A result for each tweet, in order. A fallback scores what the model cannot."""

    def begin(self, batch: Sequence[InContext]) -> Callable[[], list[Result]]:
        """The same in two steps, as with a `Scorer`."""


class Archive(Protocol):
    """What both runners need from their stores."""

    def deletions(self, tweets: Sequence[Tweet]) -> Mapping[str, float]:
        """The times of the remembered deletions that name any alias of these tweets."""

    def sample(
        self, brand: str, start_s: float, end_s: float, most: int, latest: bool
    ) -> list[Result]:
        """The first or latest `most` of a brand's tweets from `start_s` to before `end_s`."""

    def save_shift(self, shift: Shift) -> None:
        """Stored on return, in place of any with its id."""

    def load_shift(self, id: str) -> Shift | None: ...

    def prune(self, before_s: float) -> None:
        """Remove tweets, shifts and remembered deletions from before a time."""


class Store(Archive, Protocol):
    """The embedded runner's. Each call that writes does all of its work or none."""

    def known(self, ids: Sequence[str]) -> Mapping[str, Tweet]: ...

    def write(self, items: Sequence[InContext], results: Sequence[Result]) -> None:
        """Store each result in place of any with its id, and each parent that is not known."""

    def delete(self, deletions: Sequence[Tweet]) -> list[Tweet]:
        """Remember them, and remove all that they reach, from shifts too. Returns that."""

    def latest(self, count: int) -> Iterator[Tweet]:
        """The last `count` tweets and parents, in the order in which they were stored."""

    def since(self, position: int) -> Iterator[tuple[list[Result], list[float]]]:
        """Batches of the results stored after `position`, with their times of arrival."""

    def position(self) -> int: ...

    def rewrite(self, results: Sequence[Result]) -> None:
        """Change stored results where they are."""

    def drop_shifts(self, brand: str) -> None: ...

    def state(self, prefix: str) -> Mapping[str, bytes]:
        """The saved values whose keys start with `prefix`, by the rest of the key."""

    def save_state(self, values: Mapping[str, bytes]) -> None: ...


class Receipt(Struct):
    """What became of each result, by id. One that was deleted just now is in none of the three."""

    new: set[str] = field(default_factory=set)
    earlier: dict[str, Result] = field(default_factory=dict)  # what was there, and stays
    refused: dict[str, str] = field(default_factory=dict)  # why it can never be stored

    def has(self, id: str) -> bool:
        return id in self.new or id in self.earlier or id in self.refused

    def strike(self, id: str) -> None:
        self.new.discard(id)
        self.earlier.pop(id, None)
        self.refused.pop(id, None)


class Index(Archive, Protocol):
    """The cluster's. After `UnavailableError`, any call may be made again."""

    def ping(self) -> None: ...

    def write(self, results: Sequence[Result], parents: Sequence[Tweet], receipt: Receipt) -> None:
        """Write what `receipt` does not have yet, and add it there, also before an error.

        The first write of an id and month wins, unless a later one is an edit.
        """

    def versions(self, edits: Sequence[Tweet], others: Sequence[Tweet]) -> list[Tweet]:
        """What is stored under the edits' ids, and in other months under the others'."""

    def remember(self, deletions: Sequence[Tweet], ours: bool) -> None:
        """Unless they are known to reach tweets of `ours`, they may be strangers'."""

    def forget_strangers(self, now_s: float) -> None:
        """Drop the deletions from a whole network's feed whose tweets can no longer come."""

    def reached_by(self, deletions: Sequence[Tweet]) -> list[Tweet]:
        """Some of the stored tweets and parents that they reach; none once all are erased."""

    def erase(self, tweets: Sequence[Tweet]) -> None:
        """Remove them, from shifts too."""


class Selection(Struct, kw_only=True):
    """What the page is looking at. Times are Unix seconds."""

    brand: str = ALL
    label: Label | None = None
    words: str = ""
    corrected: bool = False
    start: float = -(2.0**40)
    end: float = 2.0**40


class Views(Protocol):
    """What the page reads and changes. Any thread may call it."""

    def span(self) -> tuple[float, float] | None:
        """The times of the first tweet and the last."""

    def tallies(self, start_s: int, end_s: int, step_s: int) -> Mapping[str, list[list[int]]]:
        """For each brand and step, the negative, neutral and positive tweets."""

    def worst_hour(self, selection: Selection) -> int | None:
        """The start of the hour with the brand's most negative tweets, within the period."""

    def shifts(self, start_s: float, end_s: float) -> list[Shift]: ...

    def feed(self, selection: Selection, count: int) -> list[Result]:
        """The newest first."""

    def csv(self, selection: Selection) -> Iterator[bytes]: ...

    def thread(self, id: str) -> tuple[Result, InContext] | None: ...

    def correct(self, id: str, label: Label) -> Result | None: ...


class Progress(Protocol):
    def __call__(self, steps: Sequence[T], title: str, /) -> Iterable[T]:
        """Yield `steps`, showing how far the work is."""
