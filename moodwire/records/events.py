"""What sources give: posts, parents and deletions. The windows then put each post in context."""

from datetime import UTC, datetime, timedelta
from typing import ClassVar, Literal, Self, get_args

from msgspec import UNSET, Struct, UnsetType, field, structs

from moodwire.text.wording import hashed, hashtags

Thread = Literal["author", "hashtag", "conversation"]
THREADS: tuple[Thread, ...] = get_args(Thread)
WINDOW_SIZE = 5
DERIVED = "mw-"  # starts the id of a row that had none
SAMPLE_HASHES = 2**24
_CLOCK_ERROR = timedelta(minutes=1)


class Tweet(Struct, gc=False):
    """What a source says of a tweet. Events and results are made of it."""

    id: str  # of the first version, if it was edited
    text: str  # the original's, in a repost
    author: str | None = None
    created_at: datetime | None = None  # in UTC
    reply_to_id: str | None = None
    conversation_id: str | None = None
    lang: str | None = None
    author_id: str | None = None
    repost: bool = False
    repost_of: str | None = None
    edits: int = 0
    edit_id: str | None = None  # the id that X gave this version
    edited_at: datetime | None = None
    url: str | None = None
    source: str | None = None
    followers: int | None = None
    likes: int | None = None
    reposts: int | None = None
    replies: int | None = None
    # An account's deletion needs these. Most tweets leave them unset, and so do not encode them.
    original_author_id: str | UnsetType = UNSET  # For a repost, who wrote its text and when.
    original_at: datetime | UnsetType = UNSET
    undated: bool | UnsetType = UNSET  # It had no credible time, and was given that of its arrival.
    quote_of: str | UnsetType = UNSET  # the id of the tweet that it quotes
    link_card: str | UnsetType = UNSET  # the title and description of the page that it links to
    source_file: str | UnsetType = UNSET  # the file or folder, if its row named a `source` itself

    @property
    def origin(self) -> str | None:
        """The live source, file or folder that brought it, whichever network it was posted on."""
        return self.source_file or self.source

    @property
    def time_s(self) -> float:
        return self.created_at.timestamp() if self.created_at else 0.0

    @property
    def version(self) -> int:
        """A number that grows with each edit. X numbers its edits, and Bluesky only dates them."""
        return max(0, round(self.edited_at.timestamp() * 1e6)) if self.edited_at else self.edits

    @property
    def sample_hash(self) -> int:
        """A fixed, random-looking number below `SAMPLE_HASHES`. Samples take the lowest ones."""
        return hashed(self.id) % SAMPLE_HASHES

    @property
    def engagement(self) -> int:
        """The sum of likes, reposts and replies. A repost has none, as it shows its original's."""
        return 0 if self.repost else (self.likes or 0) + (self.reposts or 0) + (self.replies or 0)

    @property
    def ids(self) -> list[str]:
        """The ids under which a store may hold this tweet."""
        return [self.id]

    def as_dict(self) -> dict[str, object]:
        """Its fields by name. As in its JSON, those that are unset are left out."""
        record = structs.asdict(self)
        for name in _MAY_BE_UNSET:
            if record.get(name) is UNSET:
                del record[name]
        return record

    @classmethod
    def of(cls, tweet: "Tweet") -> Self:
        """The same tweet as another kind of event."""
        return cls(*structs.astuple(tweet)[:_TWEET_FIELDS])


_TWEET_FIELDS = len(Tweet.__struct_fields__)
_MAY_BE_UNSET = (
    *("original_author_id", "original_at", "undated", "quote_of", "link_card"),
    *("source_file", "facets", "unnamed"),
)


class Quoted(Struct, frozen=True, array_like=True, gc=False):
    """What a quote carries of the tweet that it quotes. No store, window or result keeps it."""

    text: str  # with its link card. It is empty if only the author is known.
    author: str | None = None
    author_id: str | None = None


class Post(Tweet, tag_field="action", tag="label", omit_defaults=True, gc=False):
    """A tweet to label, or a later version of one."""

    # A second derived id, for a row that has none of its own. It is stored with the post.
    alias: str | None = field(default=None, name="moodwire_alias")
    # The ids and texts that the row had before the reader revised it. A store may hold it so.
    other_ids: tuple[str, ...] = field(default=(), name="moodwire_other_ids")
    other_texts: tuple[str, ...] = field(default=(), name="moodwire_other_texts")
    quoted: Quoted | None = field(default=None, name="moodwire_quoted")

    @property
    def ids(self) -> list[str]:
        own = [self.id, self.alias] if self.alias else [self.id]
        return [*own, *self.other_ids] if self.other_ids else own


class Parent(Tweet, tag_field="action", tag="context", omit_defaults=True, gc=False):
    """A tweet that is only there as the context of its replies."""


class DeletePost(Struct, tag_field="action", tag="delete", gc=False):
    """Removes a tweet and its reposts, for good."""

    kind: ClassVar[str] = "post"
    id: str
    created_at: datetime | None = None  # of the deletion


class DeleteAccount(Struct, tag_field="action", tag="delete_account", gc=False):
    """Removes what the `author_id` has posted up to this time, and the reposts of that.

    The account may come back. An undated post cannot show that it is later, so it goes too.
    """

    kind: ClassVar[str] = "account"
    id: str
    created_at: datetime | None = None


Deletion = DeletePost | DeleteAccount
DELETIONS: dict[str, type[Deletion]] = {of.kind: of for of in (DeletePost, DeleteAccount)}
Event = Post | Parent | Deletion


def stamp(event: Tweet | Deletion, received_at: datetime) -> None:
    """Replace a missing or future time with the time of arrival."""
    if event.created_at is None or event.created_at > received_at:
        is_credible = event.created_at and event.created_at <= received_at + _CLOCK_ERROR
        if isinstance(event, Tweet) and not is_credible:
            event.undated = True
        event.created_at = received_at


class Erasure(Tweet, tag_field="action", tag="erase", omit_defaults=True, gc=False):
    """Takes a tweet out of the windows. It has the tweet's keys, and not its text."""

    up_to: int = 2**63 - 1  # the last version that goes

    @classmethod
    def of(cls, tweet: Tweet) -> Self:
        tag = "".join(f"#{tag}" for tag in hashtags(tweet.text)[:1])
        keys = tweet.author, tweet.created_at, tweet.reply_to_id, tweet.conversation_id
        return cls(tweet.id, tag, *keys)

    @classmethod
    def of_version(cls, tweet: Tweet) -> Self:
        """An erasure of this version and earlier ones, which leaves later edits in place."""
        return structs.replace(cls.of(tweet), up_to=tweet.version)

    @classmethod
    def of_all_before(cls, time_s: float) -> Self:
        """An erasure of every older tweet. It has no id and no key."""
        return cls("", "", created_at=datetime.fromtimestamp(max(0, time_s), UTC))


class Bookmark(Struct):
    """Where a live source may resume, once all that came before this is safe."""

    source: str
    position: str


class Entry(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """What a window remembers of a tweet. It holds text, so that it outlives a change of model."""

    id: str
    text: str
    created_at: datetime | None
    version: int = 0
    # In a conversation only:
    opens: bool = False  # it began the conversation
    about: str | None = None  # the tweet that says what it is about, among those it replies to
    anchor: bool = False  # it has left the last five, and is kept for the brands that it names
    author: str | None = None
    author_id: str | None = None
    link_card: str | None = None
    quoted_brands: tuple[str, ...] = ()  # of the tweet that it quotes, whose words are not kept


Window = tuple[Entry, ...]


class InContext(Struct, array_like=True, gc=False):
    """A tweet with the earlier tweets of each thread, oldest first."""

    tweet: Post | Parent | Erasure
    author: Window = ()
    hashtag: Window = ()
    conversation: Window = ()
    received_s: float = 0.0  # Unix time at which it reached us, for the latency metric
    anchors: Window = ()  # older tweets of its conversation, whose brands it inherits
    copies: int = 0  # if it is an offer, how many of the last five like it came before it

    @property
    def threads(self) -> tuple[Window, Window, Window]:
        return self.author, self.hashtag, self.conversation

    @property
    def may_inherit(self) -> bool:
        """Whether it has anything beside its own words that could give it a brand."""
        return bool(
            self.conversation or self.anchors or self.tweet.quote_of or self.tweet.link_card
        )
