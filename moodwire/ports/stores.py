"""What the runners write to a store, and read back from it."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Protocol

from msgspec import Struct, field, json

from moodwire.records import (
    ALL,
    Change,
    Check,
    Deletion,
    InContext,
    Label,
    Parent,
    Result,
    Shift,
    Snapshot,
    Tweet,
)

Stored = Result | Parent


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


class KeyValues(Protocol):
    """Small values that every worker and command shares. Any thread or process may call it.

    `expires_s` is a Unix time. From then on, by the wall clock, the key counts as absent.
    """

    def get(self, keys: Sequence[str]) -> Mapping[str, bytes]:
        """The values of those keys that are present."""

    def put(self, key: str, value: bytes, expires_s: float | None = None) -> None:
        """The value is stored on return, in place of any earlier one."""

    def claim(self, key: str, owner: str, expires_s: float | None = None) -> bool:
        """Whether `owner` was the first to ask for this key. It may ask again, and stays first."""


def widened_hours(shared: KeyValues, brands: Sequence[str]) -> dict[str, list[int]]:
    """For each brand, the hours in which a live source was first asked for more of its posts."""
    found = shared.get([f"widened {brand}" for brand in brands])
    return {brand: json.decode(found.get(f"widened {brand}", b"[]")) for brand in brands}


def mark_widened(shared: KeyValues, brand: str, hour: int) -> None:
    """Add one of `widened_hours`. Only the worker that follows the brand may call this."""
    hours = {*widened_hours(shared, [brand])[brand], hour}
    shared.put(f"widened {brand}", json.encode(sorted(hours)))


class Store(Protocol):
    """What both runners need from their stores. After `UnavailableError`, call again."""

    @property
    def tallies(self) -> Tallies: ...

    @property
    def shared(self) -> KeyValues: ...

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
