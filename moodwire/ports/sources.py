"""Where events come from, and where notices go."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Literal, NoReturn, Protocol

from moodwire.errors import MoodwireError
from moodwire.ports.queries import Queries
from moodwire.records import Bookmark, Event, Kind, Notice, Tweet

if TYPE_CHECKING:  # the settings and the metrics are slow to import
    from moodwire.ledger import Ledger
    from moodwire.settings import Settings
    from moodwire.text.queries import Query

Emit = Callable[[Event | Bookmark], None]
# A source hands each event to `emit`, and returns when there will be no more.
Source = Callable[[Emit], None]


class BrandFilter(Protocol):
    """What a source needs to know of the brands in order to choose its posts."""

    @property
    def queries(self) -> Mapping[str, "Query"]:
        """Each brand's query, by the brand's name."""

    @property
    def named_accounts(self) -> Collection[str]:
        """The accounts that are muted, given to a brand, or asked for with `from:`."""

    def wants(self, tweet: Tweet) -> bool:
        """Whether a source that sees every post should keep this one and its conversation."""


def _no_store() -> NoReturn:
    raise MoodwireError("there is no store")


@dataclass(frozen=True)
class SourceContext:
    """Everything that a service is given when it is opened."""

    name: str  # as the user typed it; it may be a secret address, so it is never shown or stored
    settings: "Settings"
    ledger: "Ledger"
    bookmarks: Mapping[str, bytes]  # the last saved position of each `Bookmark.source`
    brands: Callable[[], BrandFilter]  # returns the brands as they are at the time of the call
    notify: Callable[[Notice], None]
    # Reads the stored posts and parents that this service brought. It is slow, and may fail.
    stored: Callable[[], Iterable[Tweet]] = tuple
    since_s: float | None = None  # the Unix time back to which past posts are wanted, if any are
    # Opens the store, to read or change what it holds. That is slow, and may fail.
    queries: Callable[[], AbstractContextManager[Queries]] = _no_store
    shown_as: str = ""  # its name in messages and as its posts' `source`, if not the service's
    once: bool = False  # A source that has an end, as a feed does, is to stop there.


@dataclass(frozen=True)
class Service:
    """A source that `watch` and `produce` know by name. moodwire/sources.py lists them."""

    name: str
    listen: Callable[[SourceContext, Emit], None]  # runs in a thread, until the source ends
    # A post's address, from its id and its time; None if the id is not one of this network's.
    link_to: Callable[[str, datetime | None], str | None] = lambda id, posted_at: None
    # The reverse: the id of the post that an address leads to.
    id_in: Callable[[str], str | None] = lambda address: None
    # With `schemes`, each address that starts with one is a source, and the service's name is none.
    schemes: tuple[str, ...] = ()
    name_of: Callable[[str], str] | None = None  # gives an address a name that holds no secret
    id_prefix: str = ""  # Its posts are known by this, if their `source` is such a name.
    stored_as: str | None = None  # the `source` of its posts, where that is not its name
    searched_as: str | None = None  # the `source` that it gives to posts fetched by a search
    history_as: str | None = None  # likewise for `since`; nobody is told of what these posts show
    is_selective: bool = True  # it brings only the posts that the brands ask for
    # It sends the deletions of a whole network, whose ids start so. Few of them need to be kept.
    firehose_ids: tuple[str, ...] = ()
    invented_brands: Mapping[str, str] = field(default_factory=dict)  # if its posts are generated

    @property
    def fetched_as(self) -> list[str]:
        """Each `source` of its posts that were fetched afterwards, and so lack their reposts."""
        return [name for name in (self.searched_as, self.history_as) if name]

    def has_brought(self, tweet: Tweet) -> bool:
        return tweet.origin in (self.stored_as or self.name, *self.fetched_as)

    def open(self, context: SourceContext) -> Source:
        """The source, not yet started. It marks each post with the source's name."""
        shown = context.shown_as or self.name
        state = f"Reading {shown}" if self.invented_brands else f"{shown}: connecting"
        context.ledger.set_state(state)
        name = self.stored_as or shown
        return lambda emit: self.listen(context, marking(emit, name, self.fetched_as))


def marking(emit: Emit, source: str, kept: Collection[str | None]) -> Emit:
    """An `emit` that sets each tweet's `source`, unless the one that it has is among the `kept`."""

    def emit_marked(event: Event | Bookmark) -> None:
        if isinstance(event, Tweet) and event.source not in kept:
            event.source = source
        emit(event)

    return emit_marked


class Route(Protocol):
    """A place that notices go to."""

    @property
    def name(self) -> str:
        """The name under which the notices that wait for this route are saved."""

    @property
    def rules(self) -> Collection[str] | None:
        """The watch rules that it takes, by their case-folded names. None stands for all."""

    def wants(self, kind: Kind | Literal["source"], brand: str | None) -> bool:
        """Whether it takes such a notice. Only a shift's notice has a brand."""

    def send(self, notice: Notice) -> None:
        """Return once the receiver has the notice.

        After `UnavailableError`, it should be sent again. After any other `MoodwireError`, it will
        never be accepted.
        """
