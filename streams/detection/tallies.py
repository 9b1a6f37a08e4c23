"""Turns mentions into votes, and counts an hour's votes by steps of ten seconds of post time.

The votes are rationed, so that neither one account nor one text can move the mood.
"""

import bisect
import math
from collections import Counter
from collections.abc import Sequence, Set
from copy import copy
from operator import attrgetter

import msgspec
from msgspec import Struct, field, structs

from moodwire.errors import check_format
from moodwire.periods import HOUR_S
from moodwire.records import Label

_MOST_VOTES = 50_000  # An hour with more votes than this is sampled.
_FEWEST_SETTLED = 500  # An hour with fewer is simply counted afresh each time.
_ID, _TIME, _ORDER = attrgetter("id"), attrgetter("time_s"), attrgetter("time_s", "id")

FORMAT = 2  # Format 1 lacks only fields that have a default.
STEP_S = 10
SILENCE_POSTS = 12  # By chance alone, so many usual posts fail to come a few times in a million.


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
    other_meaning: bool = False  # It is left out, and only tells how many such posts there are.
    service: str = ""  # The live service that brought it, if no file did.

    @property
    def hour(self) -> int:
        return int(self.time_s // HOUR_S)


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
    complainer: int = 0  # The `mark_of` the author of its last complaint, or 0 if unknown.
    reposts: int = 0


class Moods(Struct, array_like=True, gc=False):
    """One scorer's votes. Each scorer has its own habits, and so its own baseline."""

    votes: int = 0
    negative: int = 0
    positive: int = 0
    negative_score: float = 0.0
    positive_score: float = 0.0
    negative_squares: float = 0.0
    positive_squares: float = 0.0
    posts: int = 0
    other_meanings: int = 0  # These are not among the posts.

    def add(self, label: str, negative: float, positive: float) -> None:
        self.votes += 1
        self.negative += label == "negative"
        self.positive += label == "positive"
        self.negative_score += negative
        self.positive_score += positive
        self.negative_squares += negative * negative
        self.positive_squares += positive * positive


class Majority(Struct, array_like=True, gc=False):
    """The name that most of an hour's posts have. It may stand for many authors."""

    mark: int
    posts: int
    positive: int


class Tally(Struct, array_like=True):
    """An hour whose posts all have another meaning has a tally too, without posts or steps."""

    posts: int = 0
    voting: int = 0
    copies: int = 0
    last_s: int = 0
    moods: dict[str, Moods] = field(default_factory=dict)
    packed_steps: bytes = b""  # A baseline needs no steps, so they are unpacked on demand.
    scan: bytes = b""  # The state of the test after this hour.
    searched: int = 0
    majority: Majority | None = None
    reposts: int = 0
    services: dict[str, int] = field(default_factory=dict)  # The posts that each one brought.

    @property
    def steps(self) -> list[Step]:
        return _steps.decode(self.packed_steps)

    def encode(self) -> bytes:
        return bytes([FORMAT]) + _encode(self)

    @classmethod
    def decode(cls, value: bytes) -> "Tally":
        check_format("an hour's tally", value[0], FORMAT)
        return _tally.decode(value[1:])


_steps, _tally = msgspec.msgpack.Decoder(list[Step]), msgspec.msgpack.Decoder(Tally)
_encode = msgspec.msgpack.Encoder().encode


def mark_of(author: int | None) -> int:
    """A number that tells a few authors apart, and is too short to identify anyone."""
    return 0 if author is None else author % 65_521 + 1


class HourOfVotes:
    """The same votes give the same tally, in whatever order and however often they come.

    `shared_names` has the marks of the names that stand for many authors, which are not rationed.

    A busy hour is counted every second. So the count of its earlier votes is kept, and is made
    again only if a vote comes later than any has before.
    """

    def __init__(self, shared_names: Set[int] = frozenset()) -> None:
        self._shared_names = shared_names
        self._by_id: dict[int, Vote] = {}
        self._weight = 1  # The number of votes that each kept one stands for.
        self._settled: _Count | None = None  # It has the votes from before `_settled_s`.
        self._settled_s, self._lateness_s = -math.inf, 1.0
        self._rest: list[Vote] = []

    def add(self, votes: Sequence[Vote]) -> None:
        if (weight := self._weight) > 1:
            votes = [vote for vote in votes if not vote.id % weight]
        if self._shared_names:
            votes = [
                structs.replace(vote, author=None)
                if mark_of(vote.author) in self._shared_names
                else vote
                for vote in votes
            ]
        due = len(self._by_id) + len(votes)
        self._by_id.update(zip(map(_ID, votes), votes, strict=True))
        while len(self._by_id) > _MOST_VOTES:
            self._weight = weight = 2 * weight
            self._by_id = {id: vote for id, vote in self._by_id.items() if not id % weight}
        if self._settled and votes:
            self._rest += votes
            if (late_s := self._settled_s - min(map(_TIME, votes))) > 0:
                self._lateness_s = 2 * (self._lateness_s + late_s)
            if late_s > 0 or len(self._by_id) != due:
                self._settled = None

    def count(self) -> Tally | None:
        if not self._by_id:
            return None
        votes = sorted(self._rest if self._settled else self._by_id.values(), key=_ORDER)
        if len(self._by_id) < _FEWEST_SETTLED:
            count = _Count(self._weight)
        else:
            if not self._settled:
                self._settled, self._settled_s = _Count(self._weight), -math.inf
            if votes:
                self._settled_s = max(self._settled_s, votes[-1].time_s - self._lateness_s)
            cut = bisect.bisect_left(votes, self._settled_s, key=_TIME)
            self._settled.add(votes[:cut])
            count, self._rest = self._settled.copy(), votes[cut:]
            votes = self._rest
        count.add(votes)
        tally = count.tally()
        if 2 * tally.posts <= (count.heard + 1) * self._weight:
            tally.majority = _majority([v for v in self._by_id.values() if not v.other_meaning])
        return tally


class _Count:
    """In each hour an author counts once and a wording votes once. A repost never votes."""

    def __init__(self, weight: int) -> None:
        self.heard, self._weight = 0, weight
        self._authors: set[int] = set()
        self._others: set[int] = set()  # The authors of the posts with another meaning.
        self._voted: set[int] = set()
        self._copies: dict[int, tuple[int, int]] = {}  # A negative wording's count and first time.
        self._steps: dict[tuple[int, str], Step] = {}
        self._moods: dict[str, Moods] = {}
        self._services: Counter[str] = Counter()

    def copy(self) -> "_Count":
        twin = copy(self)
        twin._authors, twin._others = self._authors.copy(), self._others.copy()
        twin._voted, twin._copies = self._voted.copy(), self._copies.copy()
        twin._steps = {key: copy(step) for key, step in self._steps.items()}
        twin._moods = {scorer: copy(moods) for scorer, moods in self._moods.items()}
        twin._services = self._services.copy()
        return twin

    def add(self, votes: Sequence[Vote]) -> None:
        """They must be in order, and follow the earlier ones. This runs for every post."""
        weight, authors, voted, copies = self._weight, self._authors, self._voted, self._copies
        end_s, scorer, step, moods = -math.inf, "", Step(0, 0), Moods()
        self.heard += len(votes)
        for vote in votes:
            author, label, wording = vote.author, vote.label, vote.wording
            if vote.other_meaning:
                self._leave_out(vote)
                continue
            if author is not None:
                if author in authors:
                    continue
                authors.add(author)
            if vote.time_s >= end_s or vote.scorer != scorer:
                time_s, scorer = int(vote.time_s // STEP_S) * STEP_S, vote.scorer
                moods = self._moods.get(scorer) or self._moods.setdefault(scorer, Moods())
                place = list(self._moods).index(scorer) if len(self._moods) > 1 else 0
                step = self._steps.setdefault((time_s, scorer), Step(time_s, place))
                end_s = time_s + STEP_S
            step.posts += weight
            moods.posts += weight
            if vote.searched:
                step.searched += weight
            if vote.repost:
                step.reposts += weight
            if vote.service:
                self._services[vote.service] += weight
            if label == "negative":
                count, since_s = copies.get(wording) or (0, step.time_s)
                copies[wording] = (count := count + weight), since_s
                if count > 1 and count > step.copies:
                    step.copies, step.copied_since_s = count, since_s
            if label and not vote.repost and wording not in voted:
                voted.add(wording)
                moods.add(label, vote.negative, vote.positive)
                step.voting += weight
                step.votes += 1
                step.negative_score += vote.negative
                step.positive_score += vote.positive
                if label == "negative":
                    step.negative += 1
                    step.complainer = mark_of(author)
                elif label == "positive":
                    step.positive += 1

    def _leave_out(self, vote: Vote) -> None:
        self.heard -= 1
        if vote.author not in self._others:
            self._moods.setdefault(vote.scorer, Moods()).other_meanings += self._weight
            if vote.author is not None:
                self._others.add(vote.author)

    def tally(self) -> Tally:
        steps = list(self._steps.values())
        tally = Tally(voting=self._weight * len(self._voted), moods=self._moods)
        tally.services = dict(self._services)
        for step in steps:
            tally.posts += step.posts
            tally.searched += step.searched
            tally.reposts += step.reposts
            if step.copies > tally.copies:
                tally.copies = step.copies
        tally.last_s, tally.packed_steps = steps[-1].time_s if steps else 0, _encode(steps)
        return tally


def _majority(votes: Sequence[Vote]) -> Majority | None:
    """A name that most of the votes have is also their median."""
    authors = sorted([vote.author or 0 for vote in votes])
    author = authors[len(authors) // 2] if authors else 0
    its = [vote.label for vote in votes if vote.author == author]
    is_most = 2 * len(its) > len(votes)
    return Majority(mark_of(author), len(its), its.count("positive")) if is_most else None
