"""Bluesky's past posts. Its search finds those that name a brand, and their replies are added."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import msgspec
from cachetools import FIFOCache

from moodwire.clock import Clock
from moodwire.connectors.services.bluesky.api import Xrpc
from moodwire.connectors.services.bluesky.lookups import Lookups
from moodwire.connectors.services.history import Page, Span, needed_by
from moodwire.connectors.services.quotes import nested
from moodwire.connectors.services.web import DroppedError
from moodwire.errors import MoodwireError
from moodwire.periods import HOUR_S
from moodwire.ports import BrandFilter, SourceContext
from moodwire.records import Event, Post, Tweet
from moodwire.text.queries import Field, Phrase

_REMEMBERED, _REPLY_DEPTH, _PATIENCE_S = 100_000, 10, HOUR_S


class _SearchPage(msgspec.Struct):
    posts: list[dict[str, Any]]
    cursor: str = ""


class _Thread(msgspec.Struct):
    thread: dict[str, Any]


def terms_of(brands: BrandFilter) -> set[str]:
    """What to search for. The syntax is unspecified, so each is one word, phrase or account."""
    leaves = (leaf for query in brands.queries.values() for leaf in needed_by(query) or ())
    return {term for leaf in leaves for term in _terms(leaf, brands)}


def _terms(leaf: Phrase | Field, brands: BrandFilter) -> list[str]:
    """An account's name has a dot or a colon here. Any other is another network's."""
    if isinstance(leaf, Field):
        return [f"from:{leaf.value}"] if {".", ":"} & {*leaf.value} else []
    written = leaf.written.lower().replace("*", "").replace('"', " ").strip()
    if written.startswith("@") and {".", ":"} & {*written}:
        its_posts = [f"from:{written[1:]}"] if written[1:] in brands.named_accounts else []
        return its_posts if ":" in written else [written, *its_posts]
    if len(leaf.terms) == 1:
        return [written.removeprefix("@")]  # On Bluesky, @acme is the start of a longer handle.
    joined = "".join(term.text for term in leaf.terms)
    return [f'"{written}"'] + [joined] * (joined.isalnum() and not leaf.terms[0].exact)


class PostSearch:
    """It brings what the stream would have kept, as far as it can, but for the reposts.

    `follow` is given each post, so that the stream can keep its later replies.
    """

    def __init__(
        self, api: Xrpc, context: SourceContext, clock: Clock, follow: Callable[[Post], None]
    ) -> None:
        self._api, self._brands, self._ledger = api, context.brands, context.ledger
        self._lookups, self._follow = Lookups(api, context.ledger, clock, _PATIENCE_S), follow
        self._seen, self._lost_threads = FIFOCache[str, None](_REMEMBERED), 0

    async def page(self, term: str, span: Span) -> Page:
        query = [("q", term), ("sort", "latest"), ("limit", "100")]
        query += [("since", _iso(span.start_s)), ("until", _iso(span.end_s))]
        query += [("cursor", span.cursor)] * bool(span.cursor)
        try:
            found = await self._api.get("app.bsky.feed.searchPosts", query, _SearchPage)
        except DroppedError as error:
            if not error.is_final:
                raise
            cause = error.said("error") or error
            raise MoodwireError(f"the search for {term} was refused ({cause})") from None
        return Page(await self._events_of(found.posts), _rest(span, found))

    async def _events_of(self, views: list[dict[str, Any]]) -> list[Event]:
        tweets, brands = self._lookups.tweets_in(views, self._ledger), self._brands()
        hits = [t for t in tweets if isinstance(t, Post) and t.id not in self._seen]
        wanted = list(filter(brands.wants, hits))
        self._ledger.counts["about no brand"] += len(hits) - len(wanted)
        threads = await asyncio.gather(*(self._thread(post) for post in wanted if post.replies))
        replies = self._lookups.tweets_in(filter(None, threads), self._ledger)
        new = {t.id: t for t in (*replies, *wanted) if isinstance(t, Post)}
        posts = sorted((p for p in new.values() if p.id not in self._seen), key=lambda p: p.time_s)
        quoted = {post.quote_of for post in posts} - new.keys()
        context = [t for t in (*tweets, *replies) if t.id in quoted and not isinstance(t, Post)]
        found: list[Event] = [*context, *posts]
        events = await self._lookups.complete(found)
        for post in posts:
            self._seen[post.id] = None
            self._follow(post)
        return events

    async def _thread(self, post: Tweet) -> dict[str, Any] | None:
        """A post that has gone meanwhile is answered with 400."""
        query = [("uri", post.id), ("depth", str(_REPLY_DEPTH)), ("parentHeight", "0")]
        try:
            found = await self._api.get("app.bsky.feed.getPostThread", query, _Thread, _PATIENCE_S)
            return found.thread if "post" in found.thread else None
        except DroppedError as error:
            if error.status != 400:
                self._lost_threads += 1
                lack = f"its history lacks the replies to {self._lost_threads:,} posts ({error})"
                self._ledger.set_note(lack, "threads")
            return None


def _rest(span: Span, found: _SearchPage) -> Span | None:
    """What is left to search. The cursor need not reach every post, so the time leads.

    The server sorts a post by one of its two times. The later one is safe to go back to.
    """
    if not (times := [its for post in found.posts if (its := _times_ms(post))]):
        is_stuck = found.cursor in ("", span.cursor)
        return None if is_stuck else Span(span.start_s, span.end_s, found.cursor)
    end_ms = round(1000 * span.end_s)
    if (safe_ms := min(map(max, times)) + 1) < end_ms:
        return Span(span.start_s, safe_ms / 1000)
    if found.cursor not in ("", span.cursor):
        return Span(span.start_s, span.end_s, found.cursor)
    last_ms = min(times[-1])
    return Span(span.start_s, min(last_ms + 1, end_ms - 1) / 1000) if last_ms < end_ms else None


def _times_ms(post: dict[str, Any]) -> list[int]:
    times = []
    for holder, key in ((post, "indexedAt"), (nested(post, "record"), "createdAt")):
        with suppress(LookupError, TypeError, ValueError, OverflowError):
            time = datetime.fromisoformat(holder[key])
            times.append(round(1e6 * time.replace(tzinfo=time.tzinfo or UTC).timestamp()) // 1000)
    return times


def _iso(time_s: float) -> str:
    time = datetime.fromtimestamp(round(time_s, 3), UTC)
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")
