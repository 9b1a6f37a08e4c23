"""Who is talking, which posts travel, and which wait for an answer."""

from concurrent.futures import ThreadPoolExecutor

from msgspec import Struct
from msgspec.structs import replace

from moodwire.ports import Group, InboxItem, Queries, Selection
from moodwire.records import Result
from moodwire.sources import link_of

_URGENT = {"harm": "tells of harm", "leaving": "speaks of leaving", "question": "asks a question"}


class LinkedPost(Struct):
    result: Result
    link: str | None  # to the post on its own network

    @classmethod
    def of(cls, result: Result) -> "LinkedPost":
        return cls(result, link_of(result))


class Author(Struct):
    author: str | None
    author_id: str | None
    followers: int | None
    negative: int
    neutral: int
    positive: int
    latest: LinkedPost


class Copied(Struct):
    copies: int  # counting its reposts and the post itself
    labels: list[int]  # how many of them are negative, neutral and positive
    post: LinkedPost  # the first of them
    key: str  # as a view's `copies`, it chooses them

    @classmethod
    def of(cls, group: Group) -> "Copied":
        return cls(group.size, group.labels, LinkedPost.of(group.result), group.key)


class People(Struct):
    most_active: list[Author]
    most_followed: list[Author]
    most_copied: list[Copied]
    most_engaged: list[LinkedPost]


def most_copied(queries: Queries, selection: Selection, most: int, least: int = 2) -> list[Copied]:
    return list(map(Copied.of, queries.copies(replace(selection, show="counted"), most, least)))


def people_of(queries: Queries, selection: Selection, most: int) -> People:
    """Both stores do their work outside Python's lock, so they are asked from two threads."""
    counted = replace(selection, show="counted")
    with ThreadPoolExecutor(1) as pool:
        groups = pool.submit(queries.groups, counted, most)
        copied = most_copied(queries, selection, most)
        engaged = queries.highest(counted, "engagement", most)
    authors = {ranking: list(map(_author, its)) for ranking, its in groups.result().items()}
    return People(authors["active"], authors["followed"], copied, list(map(LinkedPost.of, engaged)))


def _author(group: Group) -> Author:
    latest, (negative, neutral, positive) = group.result, group.labels
    who = latest.author, latest.author_id, group.followers
    return Author(*who, negative, neutral, positive, LinkedPost.of(latest))


class ToAnswer(Struct):
    post: LinkedPost
    reasons: list[str]

    @classmethod
    def of(cls, item: InboxItem) -> "ToAnswer":
        result = item.result
        reasons = [
            _URGENT.get(result.facet("intent", item.brand) or ""),
            (result.followers or 0) > 1 and f"{result.followers:,} followers",
            result.engagement > 1 and f"{result.engagement:,} likes, reposts and replies",
        ]
        return cls(LinkedPost.of(result), [reason for reason in reasons if reason])
