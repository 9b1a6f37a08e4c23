"""What the runners need from the model and the connectors."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol, TypeVar

from msgspec import Struct, field

from moodwire.records import (
    ALL,
    Bookmark,
    Check,
    Counts,
    Deletion,
    Event,
    InContext,
    Kind,
    Label,
    Notice,
    Parent,
    Result,
    Shift,
    TopicSummary,
    Tweet,
    Verdict,
)
from moodwire.records.catalogue import Change, Snapshot

T = TypeVar("T")

Stored = Result | Parent
Emit = Callable[[Event | Bookmark], None]
# Hands each event to `emit`, and returns when there will be no more.
Source = Callable[[Emit], None]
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


class Route(Protocol):
    """A place that notices go to."""

    @property
    def name(self) -> str:
        """Saved with the notices that wait for it. The webhook's is empty."""

    def wants(self, kind: Kind | Literal["rule", "source"], brand: str | None) -> bool:
        """Only a shift has a brand."""

    def send(self, notice: Notice) -> None:
        """Returns when the receiver has it. After `UnavailableError`, send it again.

        After another `MoodwireError`, it will never be accepted.
        """


class Catalogue(Protocol):
    """The brands and the muted authors. Any thread or process may call it."""

    def read(self) -> Snapshot:
        """With every change that was made before the call."""

    def change(self, changes: Sequence[Change]) -> None:
        """Stored on return."""

    def close(self) -> None: ...


class Tallies(Protocol):
    """What the detectors keep in the store. Hours are counted from 1970."""

    def load(self, brand: str, first: int, end: int) -> Mapping[int, bytes]:
        """From one hour to before another."""

    def save(self, brand: str, hours: Mapping[int, bytes | None]) -> None:
        """None removes."""

    def claim(self, key: str, hour: int, owner: str) -> bool:
        """Whether `owner` was the first to ask for this key and hour, on any worker."""

    def prune(self, before: int) -> None: ...


def widened_key(brand: str) -> str:
    """Its hours in `Tallies` are those in which a live source was first asked for more of it."""
    return f"widened\t{brand}"


class Store(Protocol):
    """What both runners need from their stores. After `UnavailableError`, call again."""

    @property
    def tallies(self) -> Tallies: ...

    def deletions(self, tweets: Sequence[Tweet]) -> list[Deletion]:
        """The remembered deletions that name these tweets, their originals or their accounts."""

    def reposts(self, ids: Sequence[str]) -> list[Result]: ...

    def scan(self, start_s: float) -> Iterator[Sequence[Stored]]:
        """Batches of all that is dated `start_s` or later, in time order."""

    def update(self, results: Sequence[Result], change: Callable[[Result], object]) -> list[Result]:
        """Let `change` alter what is stored under their ids now, and return that.

        It may be called twice for a tweet. No other writer's change is lost.
        """

    def sample(
        self, brand: str, start_s: float, end_s: float, most: int, latest: bool
    ) -> list[Result]:
        """The first or latest `most` of a brand's tweets from `start_s` to before `end_s`.

        Each has its mention's label. Excluded mentions are left out.
        """

    def save_shift(self, shift: Shift) -> None:
        """Stored on return, in place of any with its id."""

    def load_shift(self, id: str) -> Shift | None: ...

    def drop_shifts(self, ids: Sequence[str]) -> None: ...

    def prune(self, before_s: float) -> None:
        """Remove older tweets, shifts and remembered deletions. Corrections and checks stay."""


class EmbeddedStore(Store, Protocol):
    """Each call that writes does all of its work or none, but `prune` and `tidy` go in steps."""

    def known(self, tweets: Sequence[Tweet]) -> dict[str, Stored]:
        """What is stored under any of their ids, by that id."""

    def write(self, items: Sequence[InContext], results: Sequence[Result]) -> None:
        """Store each result, and each parent that is new or edited, in place of any with its id.

        A version that is replaced leaves the shifts' examples too.
        """

    def delete(self, deletions: Sequence[Deletion]) -> list[Stored]:
        """Remember them, and remove all that they reach, from shifts too. Returns that."""

    def latest(self, count: int) -> Iterator[Stored]:
        """The last `count` tweets and parents, in the order in which they were stored."""

    def since(self, position: int) -> Iterator[tuple[list[Result], list[float]]]:
        """Batches of the results stored after `position`, with their times of arrival."""

    def position(self) -> int: ...

    def turn_away(self, items: Sequence[InContext]) -> None:
        """These came after their deletion. Let `pruned` know them, when that is forgotten."""

    def pruned(self, ids: Sequence[str]) -> set[str]:
        """Those among them whose tweets came without a date, and have been pruned or deleted."""

    def tidy(self, now_s: float) -> bool:
        """Forget old unmatched deletions, wipe removed words from the disk, and free their space.

        False if a reader kept that from being finished. Then call it again.
        """

    def state(self, prefix: str) -> Mapping[str, bytes]:
        """The saved values whose keys start with `prefix`, by the rest of the key."""

    def save_state(self, values: Mapping[str, bytes]) -> None: ...


class Receipt(Struct):
    """What became of each result, by id."""

    new: set[str] = field(default_factory=set)
    earlier: dict[str, Result] = field(default_factory=dict)  # what was there, and stays
    refused: dict[str, str] = field(default_factory=dict)  # why it can never be stored

    def has(self, id: str) -> bool:
        return id in self.new or id in self.earlier or id in self.refused


class ClusterStore(Store, Protocol):
    """Many workers write at once, and nothing is atomic, so each step can be done again."""

    def ping(self) -> None: ...

    def known(self, tweets: Sequence[Tweet]) -> dict[str, Stored]:
        """As in the embedded store, but it may miss what `write` will find as `earlier`."""

    def write(
        self, items: Sequence[InContext], results: Sequence[Result], receipt: Receipt
    ) -> None:
        """Write what `receipt` does not have yet, and add it there, also before an error.

        The first write of an id and month wins, unless a later one is an edit.
        """

    def remember(self, deletions: Sequence[Deletion], matched: bool) -> None:
        """`matched` says that they are known to reach tweets of ours."""

    def forget_unmatched(self, now_s: float) -> None:
        """Drop the deletions from a whole network's feed whose tweets can no longer come."""

    def reached_by(self, deletions: Sequence[Deletion]) -> list[Stored]:
        """Some of the stored tweets and parents that they reach; none once all are erased."""

    def erase(self, tweets: Sequence[Tweet]) -> None:
        """Remove them, from shifts too."""

    def erase_leftovers(self) -> None:
        """Remove what an `update` wrote of a tweet that was erased under it, before it failed."""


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
        """Those whose `widened_key` has an hour that touches the period."""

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


class Corrections(Protocol):
    """Changes to stored labels. Any thread or process may make them, also while a runner writes."""

    def update(self, ids: Sequence[str], change: Callable[[Result], object]) -> list[Result]:
        """As in `Store`."""

    def checked(self) -> list[Result]:
        """All that have checks."""

    def correct(
        self, id: str, label: Label | None, brand: str = ALL, counted: Collection[str] = ()
    ) -> Result | None:
        """Set or undo the label of a tweet, or of one of its mentions. None if that is not stored.

        `counted` names the exclusions that the user has turned off.
        """
        results = self.update([id], lambda result: result.correct(label, brand, counted))
        return next((result for result in results if result.mention_of(brand)), None)

    def answer(self, id: str, label: Label | None, brand: str = ALL) -> Result | None:
        """Keep the answer to a check. None if that mention is not stored."""
        results = self.update([id], lambda result: result.answer(Check(brand, label)))
        return next((result for result in results if result.mention_of(brand)), None)


class Progress(Protocol):
    def __call__(self, steps: Sequence[T], title: str, /) -> Iterable[T]:
        """Yield `steps`, showing how far the work is."""
