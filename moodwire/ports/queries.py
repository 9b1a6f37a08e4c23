"""What the page, the report and `export` ask of a store."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

from msgspec import Struct

from moodwire.ports.stores import Stored
from moodwire.records import (
    ALL,
    Counts,
    InContext,
    Label,
    Result,
    Shift,
    TopicSummary,
)

Show = Literal["all", "counted", "unscored", "left-out"]


class Selection(Struct, kw_only=True):
    """Some of a brand's mentions. Times are Unix seconds."""

    brand: str = ALL
    label: Label | None = None
    show: Show = "all"
    topic: str = ""  # one of its tweet's `topics`
    words: str = ""  # a search, as `parse_search` reads it
    authors: tuple[str, ...] = ()  # by name or by id
    corrected: bool = False
    start: float = -(2.0**40)
    end: float = 2.0**40
    share: float = 1.0  # only about this share of them, chosen by their ids


# The topics of a brand and period, against the period before, with trends between these edges.
Summarise = Callable[[Selection, Selection | None, Sequence[int]], TopicSummary]


class Place(NamedTuple):
    """A tweet's place in a feed. It stays valid when the tweet is deleted."""

    time_s: float
    id: str


Series = list[list[int]]  # for each step, the negative, neutral and positive mentions
Ranking = Literal["active", "followed", "copied"]


class Group(Struct):
    """The mentions that share an author, or a wording."""

    size: int
    labels: list[int]  # negative, neutral and positive
    followers: int | None  # the most that any of them shows
    result: Result  # an author's latest, or a wording's first


class Queries(Protocol):
    """What the page, the report and `export` read. Any thread may call it.

    Both stores give the same answers. Edges, and times that are integers, are whole minutes.
    """

    def span(self) -> tuple[float, float] | None:
        """The times of the first tweet and the last."""

    def brands(self) -> list[str]:
        """Those that have mentions."""

    def tallies(self, edges: Sequence[int]) -> Mapping[str, Series]:
        """Each brand's counted mentions, in the steps between the edges."""

    def topic_tallies(self, brand: str, edges: Sequence[int]) -> Mapping[str, Series]:
        """The same for each topic of one brand."""

    def uncounted(self, start_s: int, end_s: int) -> Mapping[str, Counts]:
        """For each brand, the mentions that its tallies lack."""

    def widened(self, brands: Sequence[str], start_s: int, end_s: int) -> set[str]:
        """The brands that have one of their `widened_hours` in the period."""

    def negatives(self, brand: str, start_s: int, end_s: int) -> list[tuple[int, int]]:
        """In time order, each minute that has counted negative mentions, and how many."""

    def shifts(self, selection: Selection, most: int = 500) -> list[Shift]:
        """The brand's that touch the period, the latest first. Every brand's, for `ALL`."""

    def count(self, selection: Selection) -> Counts:
        """Exact, unless `words` finds over 10,000 among over 20,000."""

    def feed(self, selection: Selection, count: int, after: Place | None = None) -> list[Result]:
        """The newest first, and at one time the greatest id."""

    def in_time_order(self, selection: Selection) -> Iterator[list[Result]]: ...

    def sample(self, selection: Selection, most: int) -> list[Result]:
        """What it finds among about `most` mentions, or among all if there are fewer."""

    def highest(
        self, selection: Selection, by: Literal["followers", "engagement"], most: int
    ) -> list[Result]:
        """Of those that have any, whatever the selection's `words`."""

    def groups(self, selection: Selection, most: int) -> Mapping[Ranking, list[Group]]:
        """The first authors or wordings of each ranking, whatever the selection's `words`."""

    def named(self, ids: Sequence[str]) -> list[Stored]:
        """Those that are stored, in any order."""

    def replies(self, ids: Sequence[str]) -> list[Result]: ...

    def thread(self, id: str) -> tuple[Result, InContext] | None: ...
