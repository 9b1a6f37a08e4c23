"""Turns tweets into votes, so that neither one account nor one text can move the mood."""

import zlib
from collections.abc import Iterator, Sequence

from msgspec import Struct, field, structs

from moodwire.records import Label, Result, fingerprint
from moodwire.streams.brands import Brands

MOODS: tuple[Label, Label] = ("negative", "positive")
HOUR_S = 3600
_FRESH_S = HOUR_S  # a tweet that was older than this on arrival pages nobody
_AUTHOR_REST_S, _WORDING_REST_S = HOUR_S, 6 * HOUR_S
_REMEMBERED = 8_000  # ids, authors and wordings, for each brand


class Vote(Struct, array_like=True, gc=False):
    """All that the detector learns of a tweet. Id, author and wording are checksums."""

    brand: str
    time_s: float
    fresh: bool
    scorer: str
    label: Label | None
    scores: tuple[float, float]  # for the MOODS
    id: int
    author: int | None
    wording: int
    again: bool = False  # the tweet was stored before, so it has most likely been heard


class MoodSum(Struct, array_like=True, gc=False):
    """For one mood. Labels are what we report; the scores, which say more, are what we test."""

    count: int = 0
    labelled: int = 0
    scores: float = 0.0
    squares: float = 0.0

    def add(self, count: int, labelled: int, scores: float, squares: float) -> None:
        self.count += count
        self.labelled += labelled
        self.scores += scores
        self.squares += squares


class Tally(Struct, array_like=True):
    posts: int = 0  # at most one for each author
    fresh: int = 0  # those of them that were fresh
    # For each scorer, since each has its own habits.
    votes: dict[str, tuple[MoodSum, MoodSum]] = field(default_factory=dict)

    def by(self, scorer: str) -> tuple[MoodSum, MoodSum]:
        return self.votes.get(scorer) or self.votes.setdefault(scorer, (MoodSum(), MoodSum()))

    def add(self, other: "Tally") -> None:
        self.posts += other.posts
        self.fresh += other.fresh
        for scorer, moods in other.votes.items():
            for ours, theirs in zip(self.by(scorer), moods, strict=True):
                ours.add(*structs.astuple(theirs))


def votes_of(
    results: Sequence[Result], received_s: Sequence[float], brands: Brands, again: bool = False
) -> Iterator[Vote]:
    for result, arrival_s in zip(results, received_s, strict=True):
        for mention in brands.votes_in(result):
            scores = mention.scores
            yield Vote(
                mention.brand,
                result.time_s,
                arrival_s - result.time_s < _FRESH_S,
                f"{result.model} {result.model_version}",
                mention.label,
                (scores.negative, scores.positive) if scores else (0, 0),
                _checksum("id", result.id),
                _checksum("author", result.author) if result.author else None,
                _checksum("wording", fingerprint(result.text[:400])[:100]),
                again,
            )


class VoteFilter(Struct):
    """When each recent id, author and wording last counted, the most recently seen last."""

    counted: dict[int, int] = field(default_factory=dict)
    forgotten_s: int | None = None  # the latest time among those that it has had to drop

    def cast(self, vote: Vote, tally: Tally) -> None:
        """A tweet counts once, an author once an hour, and a wording votes once in six hours."""
        time_s = int(vote.time_s)
        if vote.again and self.forgotten_s is not None and time_s <= self.forgotten_s:
            return
        if not self._is_new(vote.id, time_s, 2**62):
            return
        if vote.author is not None and not self._is_new(vote.author, time_s, _AUTHOR_REST_S):
            return
        tally.posts += 1
        tally.fresh += vote.fresh
        if vote.label is not None and self._is_new(vote.wording, time_s, _WORDING_REST_S):
            for n, votes in enumerate(tally.by(vote.scorer)):
                votes.add(1, vote.label == MOODS[n], vote.scores[n], vote.scores[n] ** 2)

    def _is_new(self, key: int, time_s: int, rest_s: int) -> bool:
        last_s = self.counted.pop(key, None)
        new = last_s is None or abs(time_s - last_s) >= rest_s
        self.counted[key] = time_s if new or last_s is None else last_s
        if len(self.counted) > _REMEMBERED:
            entries = list(self.counted.items())
            dropped = [at_s for _, at_s in entries[: _REMEMBERED // 4]]
            self.forgotten_s = max(*dropped, self.forgotten_s or dropped[0])
            self.counted = dict(entries[_REMEMBERED // 4 :])
        return new


def _checksum(kind: str, value: str) -> int:
    return zlib.crc32(f"{kind} {value}".encode())
