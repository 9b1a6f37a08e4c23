"""Turns mentions into votes, and counts an hour's votes by steps of ten seconds of post time.

The votes are rationed, so that neither one account nor one text can move the mood.
"""

from collections import Counter
from collections.abc import Sequence

import msgspec
from msgspec import Struct, field

from moodwire.errors import check_format
from moodwire.periods import HOUR_S
from moodwire.records import Label

_MOST_VOTES = 50_000  # An hour with more votes than this is sampled.

FORMAT = 1
STEP_S = 10


class Vote(Struct, array_like=True, gc=False):
    """All that the detector learns of a mention. Id, author and wording are checksums."""

    time_s: float
    id: int
    author: int | None
    wording: int
    repost: bool
    scorer: str
    label: Label | None  # This is the scorer's own label, so a correction changes no shift.
    negative: float
    positive: float
    searched: bool = False  # A search fetched it, and a search brings no reposts.

    @property
    def hour(self) -> int:
        return int(self.time_s // HOUR_S)


class HourOfVotes:
    """The same votes give the same content, in whatever order and however often they come."""

    def __init__(self) -> None:
        self._by_id: dict[int, Vote] = {}
        self.weight = 1  # The number of votes that each kept one stands for.

    def add(self, votes: Sequence[Vote]) -> None:
        self._by_id.update((vote.id, vote) for vote in votes if not vote.id % self.weight)
        while len(self._by_id) > _MOST_VOTES:
            self.weight *= 2
            self._by_id = {id: vote for id, vote in self._by_id.items() if not id % self.weight}

    def in_order(self) -> list[Vote]:
        return sorted(self._by_id.values(), key=lambda vote: (vote.time_s, vote.id))


class Step(Struct, array_like=True, gc=False):
    """Ten seconds of one scorer's votes. We report the labels, and test the finer scores."""

    time_s: int
    scorer: int  # The scorer's place in the hour's `moods`.
    posts: int = 0
    voting: int = 0  # The posts that have a vote. It exceeds `votes` only in a sampled hour.
    votes: int = 0
    negative: int = 0
    positive: int = 0
    negative_score: float = 0.0
    positive_score: float = 0.0
    copies: int = 0  # This hour's count so far of the most copied negative wording in the step.
    copied_since_s: int = 0
    searched: int = 0  # The posts that a search fetched, without their reposts.


class Moods(Struct, array_like=True, gc=False):
    """One scorer's votes. Each scorer has its own habits, and so its own baseline."""

    votes: int = 0
    negative: int = 0
    positive: int = 0
    negative_score: float = 0.0
    positive_score: float = 0.0
    negative_squares: float = 0.0
    positive_squares: float = 0.0

    def add(self, label: str, negative: float, positive: float) -> None:
        self.votes += 1
        self.negative += label == "negative"
        self.positive += label == "positive"
        self.negative_score += negative
        self.positive_score += positive
        self.negative_squares += negative * negative
        self.positive_squares += positive * positive


class Tally(Struct, array_like=True):
    posts: int = 0
    voting: int = 0
    copies: int = 0
    last_s: int = 0
    moods: dict[str, Moods] = field(default_factory=dict)
    packed_steps: bytes = b""  # A baseline needs no steps, so they are unpacked on demand.
    scan: bytes = b""  # The state of the test after this hour.
    searched: int = 0

    @property
    def steps(self) -> list[Step]:
        return _steps.decode(self.packed_steps)

    def encode(self) -> bytes:
        return bytes([FORMAT]) + msgspec.msgpack.encode(self)

    @classmethod
    def decode(cls, value: bytes) -> "Tally":
        check_format("an hour's tally", value[0], FORMAT)
        return _tally.decode(value[1:])


_steps, _tally = msgspec.msgpack.Decoder(list[Step]), msgspec.msgpack.Decoder(Tally)


def count(hour: HourOfVotes) -> Tally | None:
    """In each hour an author counts once and a wording votes once. A repost never votes."""
    tally, weight = Tally(), hour.weight
    steps: dict[tuple[int, str], Step] = {}
    authors: set[int | None] = set()
    voted: set[int] = set()
    copies: Counter[int] = Counter()
    first_s: dict[int, int] = {}
    for vote in hour.in_order():
        if vote.author is not None and vote.author in authors:
            continue
        authors.add(vote.author)
        time_s = int(vote.time_s // STEP_S) * STEP_S
        if not (step := steps.get((time_s, vote.scorer))):
            tally.moods.setdefault(vote.scorer, Moods())
            step = steps[time_s, vote.scorer] = Step(time_s, list(tally.moods).index(vote.scorer))
        step.posts += weight
        step.searched += weight * vote.searched
        if vote.label == "negative":
            copies[vote.wording] += weight
            since_s = first_s.setdefault(vote.wording, time_s)
            if copies[vote.wording] > max(1, step.copies):
                step.copies, step.copied_since_s = copies[vote.wording], since_s
        if vote.label and not vote.repost and vote.wording not in voted:
            voted.add(vote.wording)
            tally.moods[vote.scorer].add(vote.label, vote.negative, vote.positive)
            step.voting += weight
            step.votes += 1
            step.negative += vote.label == "negative"
            step.positive += vote.label == "positive"
            step.negative_score += vote.negative
            step.positive_score += vote.positive
    if not steps:
        return None
    found = list(steps.values())
    tally.posts, tally.voting = sum(s.posts for s in found), sum(s.voting for s in found)
    tally.searched = sum(step.searched for step in found)
    tally.copies, tally.last_s = max(copies.values(), default=0), found[-1].time_s
    tally.packed_steps = msgspec.msgpack.encode(found)
    return tally
