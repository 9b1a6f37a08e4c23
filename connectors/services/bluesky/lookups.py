"""Looks up what the stream leaves out: handles, followers and the parents of replies."""

import asyncio
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any, TypeVar

import msgspec
from cachetools import FIFOCache, TTLCache

from moodwire.clock import Clock
from moodwire.connectors.columns.dates import Dates
from moodwire.connectors.columns.events import Events
from moodwire.connectors.services.bluesky import POST_ID
from moodwire.connectors.services.bluesky.api import Xrpc
from moodwire.connectors.services.recognise import Shapes
from moodwire.connectors.services.web import DroppedError, Sleep
from moodwire.ledger import Ledger
from moodwire.periods import HOUR_S
from moodwire.ports import SourceContext
from moodwire.records import Bookmark, Event, Parent, Post, Tweet

T = TypeVar("T")
E = TypeVar("E", bound=Event | Bookmark)
Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)] | None

BATCH = 25  # the most that one request may name
_REMEMBERED = 50_000
_ASK_AGAIN_S, _RETRY_S, _REST_S = 6 * HOUR_S, 300, 30


class _Label(msgspec.Struct):
    val: str = ""


_HIDING = _Label("!no-unauthenticated")


class _Profile(msgspec.Struct, rename="camel"):
    did: str
    handle: Annotated[str, msgspec.Meta(max_length=253)] = ""
    followers_count: Count = None
    labels: list[_Label] = []


class NamedAccounts:
    """Finds the DIDs of the handles that the user has named, since the stream gives only DIDs.

    `handles` gets each handle by its DID.
    """

    def __init__(
        self, api: Xrpc, context: SourceContext, handles: dict[str, str], clock: Clock
    ) -> None:
        self._brands, self._ledger, self._clock = context.brands, context.ledger, clock
        self._api, self._handles, self._turn = api, handles, asyncio.Lock()
        self._ask_at_s: dict[str, float] = {}
        self._failed: set[str] = set()

    async def follow(self, sleep: Sleep) -> None:
        while True:
            await self.resolve()
            await sleep(1)

    async def resolve(self) -> None:
        """Look up those that are new or due. Each failure is told once."""
        async with self._turn:
            now_s = self._clock.timer_s()
            named = (a for a in self._brands().named_accounts if "." in a and ":" not in a)
            due = [handle for handle in named if now_s >= self._ask_at_s.get(handle, 0)]
            await asyncio.gather(*(self._resolve(handle, now_s) for handle in due))

    async def _resolve(self, handle: str, now_s: float) -> None:
        try:
            method = "com.atproto.identity.resolveHandle"
            profile = await self._api.get(method, [("handle", handle)], _Profile)
            self._handles[profile.did] = handle
            self._ask_at_s[handle] = now_s + _ASK_AGAIN_S
        except DroppedError:
            self._ask_at_s[handle] = now_s + _RETRY_S
            if handle not in self._failed:
                self._failed.add(handle)
                self._ledger.tell(
                    f"bluesky: cannot find the account {handle}, and will try again; "
                    "until then, give its DID"
                )


class Lookups:
    """Asks in batches. What fails for longer than `patience_s` is done without, and told."""

    def __init__(self, api: Xrpc, ledger: Ledger, clock: Clock, patience_s: float) -> None:
        self._api, self._ledger, self._clock, self._patience_s = api, ledger, clock, patience_s
        self._profiles = TTLCache[str, _Profile](_REMEMBERED, _ASK_AGAIN_S, clock.timer_s)
        self._passed = FIFOCache[str, None](_REMEMBERED)  # the ids of the posts that we have
        self._shapes, self._rests_until_s, self._nameless = Shapes(), 0.0, 0

    @property
    def is_resting(self) -> bool:
        """After a failure nothing is asked for a while, so that no more posts have to wait."""
        return self._clock.timer_s() < self._rests_until_s

    async def complete(self, events: Sequence[E]) -> list[E | Parent]:
        """The events with handles and followers, and with each parent that we lack above its reply.

        The page and the notices reach people who are not logged in to Bluesky. So the words of an
        author who asks to be hidden from those are left out.
        """
        posts = [event for event in events if isinstance(event, Post)]
        self._passed.update(dict.fromkeys(post.id for post in posts))
        lacking = {id for post in posts if (id := post.reply_to_id) and id not in self._passed}
        profiles, views = await asyncio.gather(
            self.profiles(_authors(events)), self.posts(lacking, dict[str, Any])
        )
        found = self.tweets_in(views, Ledger(lambda _: None))  # A parent is no row of the summary.
        parents = {tweet.id: Parent.of(tweet) for tweet in found if tweet.id in lacking}
        self._passed.update(dict.fromkeys(parents))
        profiles |= await self.profiles(_authors(parents.values()))
        for post in posts:
            if profile := profiles.get(post.author_id or ""):
                post.followers = profile.followers_count
                if post.author == post.author_id and profile.handle not in ("", "handle.invalid"):
                    post.author = profile.handle
            elif self.is_resting and post.author == post.author_id:
                self._nameless += 1
                self._ledger.set_note(f"posts without a handle: {self._nameless:,}", "handles")
        hidden = {did for did, profile in profiles.items() if _HIDING in profile.labels}
        left_out = sum(not hidden.isdisjoint(_authors([post])) for post in posts)
        self._ledger.counts["hidden by their authors"] += left_out
        return [e for e in _after_parents(events, parents) if hidden.isdisjoint(_authors([e]))]

    def tweets_in(self, views: Iterable[object], ledger: Ledger) -> list[Post | Parent]:
        return Events(ledger, Dates()).tweets_of(map(self._shapes.read_value, views), "bluesky")

    async def profiles(self, dids: Iterable[str | None]) -> dict[str, _Profile]:
        known = {did: self._profiles.get(did) for did in dids if did}
        unknown = [did for did, profile in known.items() if not profile]
        found = await self._ask("actor.getProfiles", "actors", unknown, "profiles", _Profile)
        self._profiles.update(new := {profile.did: profile for profile in found})
        return {did: profile for did, profile in (known | new).items() if profile}

    async def posts(self, ids: Iterable[str], type: type[T]) -> list[T]:
        """A post that has gone is left out. So is a malformed id, which would spoil its batch."""
        uris = sorted(filter(POST_ID.fullmatch, ids))
        return await self._ask("feed.getPosts", "uris", uris, "posts", type)

    async def _ask(
        self, method: str, parameter: str, values: list[str], key: str, type: type[T]
    ) -> list[T]:
        async def ask(start: int) -> list[T]:
            query = [(parameter, value) for value in values[start : start + BATCH]]
            try:
                reply = await self._api.get(f"app.bsky.{method}", query, dict, self._patience_s)
                found = [msgspec.convert(each, type) for each in reply[key]]
            except (msgspec.ValidationError, KeyError, TypeError):
                return self._failed(DroppedError("sent a reply that cannot be read", 200))
            except DroppedError as error:
                return self._failed(error)
            self._ledger.set_caveat("", "look-ups")
            return found

        starts = () if self.is_resting else range(0, len(values), BATCH)
        return list(itertools.chain(*await asyncio.gather(*map(ask, starts))))

    def _failed(self, error: DroppedError) -> list[Any]:
        if error.status != 400:  # That one is about what was asked, and not about the server.
            self._rests_until_s = self._clock.timer_s() + max(_REST_S, error.retry_after_s)
        trouble = f"handles, followers and parents cannot be looked up: {error}"
        self._ledger.set_caveat(trouble, "look-ups")
        return []


def _authors(events: Iterable[object]) -> list[str]:
    """Whose words the tweets hold. A repost holds its original's."""
    tweets = (event for event in events if isinstance(event, Tweet))
    return [did for tweet in tweets for did in (tweet.author_id, tweet.original_author_id) if did]


def _after_parents(events: Iterable[E], parents: dict[str, Parent]) -> Iterator[E | Parent]:
    """The events, with each of the parents before its first reply."""
    for event in events:
        if isinstance(event, Post) and (parent := parents.pop(event.reply_to_id or "", None)):
            yield parent
        yield event
