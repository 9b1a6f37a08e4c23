"""Who is talking, which posts travel, and which complaints to answer first."""

import math

from msgspec import Struct
from msgspec.structs import replace

from moodwire.periods import DAY_S
from moodwire.ports import Group, Queries, Selection
from moodwire.records import ALL, Result
from moodwire.sources import link_of

_CANDIDATES = 200  # complaints of each kind: the newest, the most followed, the most engaged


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
    post: LinkedPost  # the first of them


class People(Struct):
    most_active: list[Author]
    most_followed: list[Author]
    most_copied: list[Copied]
    most_engaged: list[LinkedPost]


class ToAnswer(Struct):
    post: LinkedPost
    reasons: list[str]


def people_in(queries: Queries, selection: Selection, most: int) -> People:
    counted = replace(selection, show="counted")
    groups = queries.groups(counted, most)
    return People(
        list(map(_author, groups["active"])),
        list(map(_author, groups["followed"])),
        [Copied(g.size, LinkedPost.of(g.result)) for g in groups["copied"] if g.size > 1],
        list(map(LinkedPost.of, queries.highest(counted, "engagement", most))),
    )


def _author(group: Group) -> Author:
    latest, (negative, neutral, positive) = group.result, group.labels
    who = latest.author, latest.author_id, group.followers
    return Author(*who, negative, neutral, positive, LinkedPost.of(latest))


def to_answer_in(queries: Queries, selection: Selection, most: int) -> list[ToAnswer]:
    """Complaints with no stored reply from the brand's own account, one for each author."""
    brand = selection.brand
    complaints = replace(selection, label="negative", show="counted", words="")
    found = queries.feed(complaints, _CANDIDATES)
    newest_s = found[0].time_s if found else 0
    found += queries.highest(complaints, "followers", _CANDIDATES)
    found += queries.highest(complaints, "engagement", _CANDIDATES)
    candidates = {result.id: result for result in found if not result.repost}
    answered = {
        reply.reply_to_id
        for reply in queries.replies(list(candidates))
        if any(m.excluded == "own account" and brand in (ALL, m.brand) for m in reply.mentions)
    }
    waiting = [result for id, result in sorted(candidates.items()) if id not in answered]
    first: dict[str, Result] = {}
    for result in sorted(waiting, key=lambda r: -_urgency(r.seen_by(brand), newest_s)):
        first.setdefault(result.author or result.author_id or result.id, result)
    return [ToAnswer(LinkedPost.of(result), _reasons(result)) for result in first.values()][:most]


def _urgency(result: Result, newest_s: float) -> float:
    """A score for ranking complaints.

    It gains a point for ten times the followers or three times the engagement, and loses one for
    each three days of age.
    """
    reach = math.log10(1 + (result.followers or 0)) + 2 * math.log10(1 + result.engagement)
    sure = result.scores.negative if result.scores and not result.corrected else 1
    return reach + 2 * sure + 0.5 * _asks(result) - (newest_s - result.time_s) / (3 * DAY_S)


def _asks(result: Result) -> bool:
    return any(word.endswith("?") for word in result.text.split())


def _reasons(result: Result) -> list[str]:
    reasons = {
        f"{result.followers or 0:,} followers": (result.followers or 0) > 1,
        f"{result.engagement:,} likes, reposts and replies": result.engagement > 1,
        "asks a question": _asks(result),
    }
    return [reason for reason, applies in reasons.items() if applies]
