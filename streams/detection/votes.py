"""Turns mentions into votes, so that neither one account nor one text can move the mood."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct

from moodwire.periods import HOUR_S
from moodwire.records import X_SEARCH, Label, Result
from moodwire.streams.brands.mentions import Brands
from moodwire.text.wording import wording

_MOST_VOTES = 50_000  # in an hour; past it, a sample stands for all


class Vote(Struct, array_like=True, gc=False):
    """All that the detector learns of a mention. Id, author and wording are checksums."""

    time_s: float
    id: int
    author: int | None
    wording: int
    repost: bool
    scorer: str
    label: Label | None  # the scorer's, so that a correction changes no alert
    negative: float
    positive: float
    searched: bool = False  # it filled a gap, whose reposts are lacking

    @property
    def hour(self) -> int:
        return int(self.time_s // HOUR_S)


def votes_by_brand(results: Iterable[Result], brands: Brands) -> dict[str, list[Vote]]:
    votes = defaultdict(list)
    for result in results:
        if mentions := brands.votes_in(result):
            author = _checksum(result.author) if result.author else None
            marks = _checksum(result.id), author, _checksum(wording(result.text)), result.repost
            for mention in mentions:
                scores = mention.scores
                mood = (scores.label, scores.negative, scores.positive) if scores else (None, 0, 0)
                vote = Vote(result.time_s, *marks, result.scorer, *mood)
                vote.searched = result.source == X_SEARCH
                votes[mention.brand].append(vote)
    return votes


class HourOfVotes:
    """The same votes give the same content, in whatever order and however often they come."""

    def __init__(self) -> None:
        self._by_id: dict[int, Vote] = {}
        self.weight = 1  # how many each stands for

    def add(self, votes: Sequence[Vote]) -> None:
        self._by_id.update((vote.id, vote) for vote in votes if not vote.id % self.weight)
        while len(self._by_id) > _MOST_VOTES:
            self.weight *= 2
            self._by_id = {id: vote for id, vote in self._by_id.items() if not id % self.weight}

    def in_order(self) -> list[Vote]:
        return sorted(self._by_id.values(), key=lambda vote: (vote.time_s, vote.id))


def _checksum(value: str) -> int:
    return zlib.crc32(value.encode())
