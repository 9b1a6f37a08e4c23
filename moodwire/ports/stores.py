"""What the runners write to a store, and read back from it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Protocol

from msgspec import Struct, field, json

from moodwire.records import Change, Deletion, InContext, Parent, Result, Shift, Snapshot, Tweet

Stored = Result | Parent
BeforeRemoval = Callable[[Sequence[Result]], None]


class Catalogue(Protocol):
    """The brands and the muted authors. Any thread or process may call it."""

    def read(self) -> Snapshot:
        """The snapshot has every change that was made before the call."""

    def change(self, changes: Sequence[Change]) -> None:
        """The changes are stored on return."""

    def close(self) -> None: ...


class Tallies(Protocol):
    """The detectors' tallies, by brand and hour. Hours are counted from 1970."""

    def load(self, brand: str, first: int, end: int) -> Mapping[int, bytes]:
        """The tallies from the hour `first` to before the hour `end`."""

    def save(self, brand: str, hours: Mapping[int, bytes | None]) -> None:
        """Store each hour's tally, or remove it where None is given."""

    def prune(self, before: int) -> None: ...


class KeyValues(Protocol):
    """Small values that every worker and command shares. Any thread or process may call it.

    `expires_s` is a Unix time. From then on, by `Clock.now_s`, the key counts as absent.
    """

    def get(self, keys: Sequence[str]) -> Mapping[str, bytes]:
        """The values of those keys that are present."""

    def put(self, key: str, value: bytes, expires_s: float | None = None) -> None:
        """The value is stored on return, in place of any earlier one."""

    def claim(self, key: str, owner: str, expires_s: float | None = None) -> bool:
        """Whether `owner` was the first to ask for this key. It may ask again, and stays first."""


def widened_hours(shared: KeyValues, brands: Sequence[str]) -> dict[str, list[float]]:
    """For each brand, when a live source was asked for more of its posts, in hours since 1970."""
    found = shared.get([f"widened {brand}" for brand in brands])
    return {brand: json.decode(found.get(f"widened {brand}", b"[]")) for brand in brands}


def mark_widened(shared: KeyValues, brand: str, hour: float) -> None:
    """Add one of `widened_hours`. Only the worker that follows the brand may call this."""
    hours = {*widened_hours(shared, [brand])[brand], hour}
    shared.put(f"widened {brand}", json.encode(sorted(hours)))


class Store(Protocol):
    """What both runners need from their stores. After `UnavailableError`, call again."""

    @property
    def tallies(self) -> Tallies: ...

    @property
    def shared(self) -> KeyValues: ...

    def known(self, tweets: Sequence[Tweet]) -> dict[str, Stored]:
        """What is stored under any of their ids, by that id.

        A cluster's store may miss what its `write` then finds as `earlier`.
        """

    def deletions(self, tweets: Sequence[Tweet]) -> list[Deletion]:
        """The remembered deletions that name these tweets, their originals or their accounts."""

    def reposts(self, ids: Sequence[str]) -> list[Result]: ...

    def sample(
        self, brand: str, start_s: float, end_s: float, most: int, latest: bool
    ) -> list[Result]:
        """The first or the latest `most` of a brand's tweets from `start_s` to before `end_s`.

        Each has its mention's label. Excluded mentions are left out.
        """

    def save_shift(self, shift: Shift) -> None:
        """The shift is stored on return, in place of any with its id."""

    def drop_shifts(self, ids: Sequence[str]) -> None: ...

    def prune(self, before_s: float) -> None:
        """Remove older tweets, shifts and remembered deletions. Corrections and checks stay."""


class EmbeddedStore(Store, Protocol):
    """The store of one process. Each write is atomic, but `prune` and `tidy` go in steps."""

    def write(self, items: Sequence[InContext], results: Sequence[Result]) -> None:
        """Store each result, and each parent that is new or edited, in place of any with its id.

        An edit keeps what people did to its post. A small or an empty batch also gives the store
        time for what it put off during a backlog.
        """

    def delete(self, deletions: Sequence[Deletion], before_removal: BeforeRemoval) -> list[Stored]:
        """Remember the deletions and those that they imply. Remove and return all that they reach.

        `before_removal` is given the results that are about to go, while nothing has changed yet.
        """

    def latest(self, count: int) -> Iterator[Stored]:
        """The last `count` tweets and parents, in the order in which they were stored."""

    def since(self, position: int) -> Iterator[tuple[list[Result], list[float]]]:
        """Batches of the results stored after `position`, with their times of arrival."""

    def position(self) -> int:
        """A number that grows with each tweet that is stored."""

    def turn_away(self, items: Sequence[InContext]) -> None:
        """Note tweets that came after their deletion, so that `pruned` knows the undated ones."""

    def pruned(self, ids: Sequence[str]) -> set[str]:
        """The ids whose tweets came without a date, and have been pruned or deleted."""

    def tidy(self, now_s: float) -> bool:
        """Forget old unmatched deletions and expired keys, and wipe removed words from the disk.

        Returns False if a reader kept it from finishing. Then call it again.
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
    """The store of many workers. Nothing is atomic here, so each step is safe to repeat."""

    def ping(self) -> None: ...

    def write(
        self, items: Sequence[InContext], results: Sequence[Result], receipt: Receipt
    ) -> None:
        """Write what `receipt` lacks. Each outcome is added to it, even if an error follows.

        The first write of an id and month wins, unless a later one is an edit.
        """

    def update(self, results: Sequence[Result], change: Callable[[Result], object]) -> list[Result]:
        """Do as `Queries.update` does, without the search that finds each id's month."""

    def remember(self, deletions: Sequence[Deletion], matched: bool) -> None:
        """Store the deletions. `matched` says that they are known to reach tweets of ours."""

    def forget_expired(self, now_s: float) -> None:
        """Forget expired keys, and unmatched deletions whose tweets can no longer come."""

    def reached_by(self, deletions: Sequence[Deletion]) -> list[Stored]:
        """Some of the stored tweets and parents that they reach. Ask again until none is left.

        A tweet that was pruned is given as a parent without a text, until `forget_pruned`.
        """

    def leftovers(self) -> list[Deletion]:
        """Deletions, among them all that still reach a mention, as a dying update may leave one."""

    def hide(self, tweets: Sequence[Tweet]) -> None:
        """Take the tweets out of all votes and samples. `reached_by` still finds them."""

    def erase(self, tweets: Sequence[Tweet]) -> None: ...

    def forget_pruned(self, before_s: float) -> None:
        """Forget the ids of the tweets that were pruned before this time."""

    def purge(self) -> bool:
        """Start to wipe removed text from the server's files. False if it does not allow that."""
