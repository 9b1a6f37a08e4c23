"""The one rule for repeats, edits, conflicts and deletions.

Files, the library, `watch` and the cluster all call `reconcile`, each with what it has stored.
"""

import math
from collections.abc import Iterable, Iterator, MutableMapping
from typing import Literal, NamedTuple

from msgspec import structs

from moodwire.ledger import Ledger
from moodwire.records import (
    DERIVED,
    DeleteAccount,
    DeletePost,
    Deletion,
    Erasure,
    Parent,
    Post,
    Tweet,
)

CONFLICT = "belongs to an earlier tweet with another text; give each tweet its own id, or none"


class Deletions:
    """A set of deletions. A post and an account may share an id, so the kinds are kept apart."""

    def __init__(self, deletions: Iterable[Deletion] = ()) -> None:
        self.posts: set[str] = set()
        self.accounts: dict[str, float] = {}  # the time up to which each one's tweets are deleted
        for deletion in deletions:
            if isinstance(deletion, DeleteAccount):
                time_s = deletion.created_at.timestamp() if deletion.created_at else math.inf
                self.accounts[deletion.id] = max(time_s, self.accounts.get(deletion.id, time_s))
            else:
                self.posts.add(deletion.id)

    def __bool__(self) -> bool:
        return bool(self.posts or self.accounts)

    def reach(self, tweet: Tweet) -> bool:
        if tweet.author_id in self.accounts and _written_s(tweet) <= self.accounts[tweet.author_id]:
            return True
        if tweet.original_author_id and tweet.original_author_id in self.accounts:
            written_s = tweet.original_at.timestamp() if tweet.original_at else _written_s(tweet)
            if written_s <= self.accounts[tweet.original_author_id]:
                return True
        return not self.posts.isdisjoint(_post_ids(tweet))

    def implied(self, tweets: Iterable[Tweet]) -> list[Deletion]:
        """Deletions by id, for the originals that these reach by their account or another id.

        A repost may name its original by nothing but its id. So whoever removes a post or turns
        it away also carries these out, and remembers them.
        """
        originals = (t for t in (tweets if self else ()) if not t.repost_of and self.reach(t))
        ids = {id for tweet in originals for id in (tweet.id, tweet.edit_id) if id}
        return [DeletePost(id) for id in sorted(ids - self.posts)]


def _written_s(tweet: Tweet) -> float:
    return -math.inf if tweet.undated else tweet.time_s


def deletable_ids(tweets: Iterable[Tweet]) -> dict[str, list[str]]:
    """For each kind of deletion, the ids by which one could reach these tweets."""
    posts: set[str | None] = set()
    accounts: set[str | None] = set()
    for tweet in tweets:
        posts.update(_post_ids(tweet))
        accounts.update((tweet.author_id, tweet.original_author_id or None))
    return {"post": list(filter(None, posts)), "account": list(filter(None, accounts))}


def _post_ids(tweet: Tweet) -> tuple[str | None, ...]:
    return *tweet.ids, tweet.edit_id, tweet.repost_of


class Outcome(NamedTuple):
    verdict: Literal["new", "edit", "repeated", "conflict", "deleted"]
    earlier: Tweet | None = None  # what was known under its id

    @property
    def is_kept(self) -> bool:
        return self.verdict in ("new", "edit")


_NEW, _DELETED = Outcome("new"), Outcome("deleted")


def reconcile(
    tweets: Iterable[Post | Parent], known: MutableMapping[str, Tweet], deletions: Deletions
) -> list[Outcome]:
    """Each tweet's outcome, given those that are `known` by id and those before it in the batch.

    A tweet that is kept is added to `known`, also under its alias. An edit is given the time of
    what it replaces.
    """
    outcomes, any_deleted = [], bool(deletions)
    for tweet in tweets:
        earlier = next(filter(None, map(known.get, tweet.ids)), None)
        if earlier and isinstance(tweet, Post) and _only_shares_an_id(earlier, tweet):
            earlier = None
        outcome = Outcome(_verdict(tweet, earlier), earlier) if earlier else _NEW
        if earlier and earlier.created_at and outcome.verdict == "edit":
            tweet.created_at, tweet.undated = earlier.created_at, earlier.undated
        if any_deleted and deletions.reach(tweet):
            outcome = _DELETED
        if outcome.is_kept:
            known[tweet.id] = tweet
            if isinstance(tweet, Post) and tweet.alias:
                known[tweet.alias] = tweet
        outcomes.append(outcome)
    return outcomes


def replaced_versions(outcomes: Iterable[Outcome]) -> list[Erasure]:
    """The erasures that take out of the windows what the edits among these replace."""
    return [Erasure.of_version(o.earlier) for o in outcomes if o.earlier and o.verdict == "edit"]


def _only_shares_an_id(earlier: Tweet, post: Post) -> bool:
    """Whether `earlier` is another post, found under an id that the reader has since revised.

    The column that first gave the ids may have turned out to name threads, which many rows share.
    """
    is_spelt_out = earlier.id in post.other_ids and not earlier.id.startswith(DERIVED)
    is_same = earlier.version or earlier.text in (post.text, *post.other_texts)
    return is_spelt_out and not is_same


def _verdict(
    tweet: Post | Parent, earlier: Tweet
) -> Literal["new", "edit", "repeated", "conflict"]:
    if tweet.id != earlier.id:  # It was found under another of its ids, which may not be unique.
        is_elsewhere = tweet.url and earlier.url and tweet.url != earlier.url
        return "new" if is_elsewhere and tweet.text != earlier.text else "repeated"
    same_words = tweet.text.split() == earlier.text.split()
    is_later = tweet.version > earlier.version and not (same_words and tweet.edits == earlier.edits)
    if isinstance(tweet, Parent):
        return "edit" if is_later and isinstance(earlier, Parent) else "repeated"
    if is_later:
        return "edit"
    if isinstance(earlier, Parent):
        return "new"
    # Two exports of one tweet may differ in how they cut its text or spell its links.
    same_time = tweet.created_at and tweet.created_at == earlier.created_at
    same_post = same_time and _same_author(tweet, earlier)
    same_words |= earlier.text in tweet.other_texts
    return "repeated" if same_words or same_post or tweet.version < earlier.version else "conflict"


def _same_author(one: Tweet, other: Tweet) -> bool:
    """Whether they share a handle or an account's id, since an export may give only one."""
    return bool({one.author, one.author_id} & {other.author, other.author_id} - {None})


def edited_reposts(reposts: Iterable[Tweet], edits: Iterable[Tweet]) -> Iterator[Post]:
    """New versions for the reposts of edited tweets, since a repost holds its original's text."""
    originals = {edit.id: edit for edit in edits}
    for repost in reposts:
        new = originals.get(repost.repost_of or "")
        if new and new.version > repost.version:
            post = Post.of(repost)
            yield structs.replace(post, text=new.text, edits=new.edits, edited_at=new.edited_at)


def account_for(tweet: Tweet, outcome: Outcome, ledger: Ledger, place: str) -> None:
    """Count a post that is not kept. A conflict loses a post, so it is reported by its place."""
    if not isinstance(tweet, Post):
        return
    if outcome.verdict == "conflict":
        ledger.set_aside(place, f"the id {tweet.id!r} {CONFLICT}")
    elif outcome.verdict == "repeated" or outcome.verdict == "deleted":
        ledger.skip(outcome.verdict)
