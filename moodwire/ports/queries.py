"""What any thread or process may ask of a store, also while a runner writes to it."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Literal, NamedTuple, Protocol

from msgspec import Struct, structs

from moodwire.clock import CLOCK
from moodwire.errors import MoodwireError
from moodwire.periods import Period
from moodwire.ports.stores import Stored
from moodwire.records import (
    ALL,
    CLOSED_AT,
    MOST_NOTE_CHARS,
    Check,
    ConflictError,
    Counts,
    InContext,
    Intent,
    Label,
    Meaning,
    Result,
    Shift,
)

Show = Literal["all", "included", "counted", "unscored", "left-out"]  # included: not left out


class Selection(Struct, kw_only=True):
    """Some of a brand's mentions. Times are Unix seconds."""

    brand: str = ALL
    label: Label | None = None
    show: Show = "all"
    topic: str = ""  # one of its tweet's `topics`
    facets: Mapping[str, Collection[str]] = {}  # it has one of the values of each; see `count_by`
    words: str = ""  # a search, as `parse_search` reads it
    authors: tuple[str, ...] = ()  # handles or ids, each as `account_name` gives it
    copies: str = ""  # the `key` of one post's copies
    corrected: bool = False
    start: float = -(2.0**40)
    end: float = 2.0**40
    share: float = 1.0  # only about this share of them, chosen by their ids

    def during(self, period: Period) -> "Selection":
        return structs.replace(self, start=period.start, end=period.end)


class Place(NamedTuple):
    """A tweet's place in a feed. It stays valid when the tweet is deleted."""

    time_s: float
    id: str


Series = list[list[int]]  # for each step, the negative, neutral and positive mentions
Ranking = Literal["active", "followed"]


class Group(Struct):
    """The mentions that share an author, or are copies of one post."""

    size: int
    labels: list[int]  # negative, neutral and positive
    followers: int | None  # the most that any of them shows
    result: Result  # an author's latest, or the first of the copies
    key: str = ""  # what selects a post's copies


class Reply(Struct):
    id: str
    time_s: float


class InboxItem(Struct):
    """A mention that may need an answer. If a person closed it, it has the facet `closed_at`."""

    result: Result
    brand: str
    copies: int  # how many posts it stands for, itself among them
    key: str  # selects the posts with its wording, as `Selection.copies`
    reply: Reply | None  # the first that is stored from the brand's own account


class Inbox(Struct):
    items: list[InboxItem]
    waiting: dict[str, int]  # by intent, or under "" for none
    closed: int
    older: int  # the period's mentions that were not looked at, since there are too many
    answers: "Handling | None"  # as `answers` gives them, unless some mentions were too old


class Handling(Struct):
    """What became of the items of an inbox."""

    due: int  # all of them, closed or not
    answered: int  # by a stored reply from the brand's own account
    closed: int  # by a person, and not answered
    median_s: float | None  # from a post to its first reply
    estimated: bool  # scaled up from a sample


class Queries(Protocol):
    """Reads a store, and changes stored results. Both stores give the same answers.

    A chart's steps lie between `edges`. Those, and all times that are integers, are whole minutes.
    """

    def span(self) -> tuple[float, float] | None:
        """The times of the first tweet and the last."""

    def brands(self) -> list[str]:
        """The brands that have mentions, sorted."""

    def tallies(self, edges: Sequence[int]) -> Mapping[str, Series]:
        """Each brand's counted mentions, in the steps between the edges."""

    def topic_tallies(self, brand: str, edges: Sequence[int]) -> Mapping[str, Series]:
        """The same for each topic of one brand."""

    def unscored(self, edges: Sequence[int]) -> Mapping[str, list[int]]:
        """Each brand's unscored mentions that are not left out, in the steps between the edges."""

    def volumes(self, edges: Sequence[int]) -> list[int]:
        """The tweets in each step that are not left out, scored or not."""

    def uncounted(self, start_s: int, end_s: int) -> Mapping[str, Counts]:
        """Each brand's mentions that are unscored or left out, which its tallies lack."""

    def widened(self, brands: Sequence[str], start_s: int, end_s: int) -> set[str]:
        """The brands that have one of their `widened_hours` in the period."""

    def negatives(self, brand: str, start_s: int, end_s: int) -> list[tuple[int, int]]:
        """In time order, each minute that has counted negative mentions, and how many."""

    def shifts(self, selection: Selection, most: int = 500) -> list[Shift]:
        """The brand's shifts that touch the period, the latest first. `ALL` has every brand's."""

    def load_shift(self, id: str) -> Shift | None:
        """The shift as it was last saved."""

    def count(self, selection: Selection) -> Counts:
        """The counts are exact, unless `words` finds over 10,000 mentions among over 20,000."""

    def count_by(self, selection: Selection, facet: str) -> Mapping[str, Counts]:
        """The same for each value of a facet. A mention that has no value is in none of them.

        Here and in a selection, the fields `source`, `language` and `intent` serve as facets too.
        """

    def engagement(self, selection: Selection) -> int:
        """The sum of the tweets' engagement. `words` is ignored."""

    def facet_names(self) -> list[str]:
        """The names of the facets that stored mentions have beside their fields, sorted."""

    def feed(self, selection: Selection, count: int, after: Place | None = None) -> list[Result]:
        """A page of results, the newest first. Among equal times, the greatest id is first."""

    def in_time_order(self, selection: Selection) -> Iterator[list[Result]]: ...

    def scan(self, start_s: float = Selection().start) -> Iterator[Sequence[Stored]]:
        """Batches of the results and parents that are dated `start_s` or later, in time order."""

    def sample(self, selection: Selection, most: int) -> list[Result]:
        """What `words` finds among about `most` of the mentions, which their ids choose."""

    def highest(
        self, selection: Selection, by: Literal["followers", "engagement"], most: int
    ) -> list[Result]:
        """The results with the highest figure, if it is above 0. `words` is ignored."""

    def groups(self, selection: Selection, most: int) -> Mapping[Ranking, list[Group]]:
        """The first authors of each ranking. `words` is ignored."""

    def copies(self, selection: Selection, most: int, least: int = 2) -> list[Group]:
        """The posts with the most copies, if that is at `least` so many. `words` is ignored.

        A copy may have small additions. The largest group is first.
        """

    def copies_of(self, selection: Selection, tweet: Result) -> Group | None:
        """The same for one post, or None if it has no copy."""

    def inbox(
        self, selection: Selection, brands: Sequence[str], most: int, closed: bool = False
    ) -> Inbox:
        """The most urgent items that wait, or else the latest that were `closed`.

        `ALL` stands for all the watched `brands`, or for the whole stream if there is none. The
        selection's intents narrow the items, and not the counts.
        """

    def answers(self, selection: Selection, brands: Sequence[str]) -> Handling:
        """`ALL` stands for what it does in `inbox`."""

    def named(self, ids: Sequence[str]) -> list[Stored]:
        """The results and parents that have these ids, in any order."""

    def replies(self, ids: Sequence[str]) -> list[Result]:
        """The results that reply to these tweets."""

    def thread(self, id: str) -> tuple[Result, InContext] | None:
        """A result, and its tweet with the context that is still stored."""

    def ancestors(self, tweet: Stored, most: int = 5) -> list[Stored]:
        """The post that it answers, and those above that, as far as stored. The oldest is first."""
        line = [tweet]
        while len(line) <= most and (parent := line[-1].reply_to_id):
            if any(parent == post.id for post in line) or not (found := self.named([parent])):
                break
            line.append(max(found, key=lambda post: isinstance(post, Result)))
        return line[:0:-1]

    def has_author(self, account: str) -> bool:
        return bool(self.feed(Selection(authors=(account,)), 1))

    def update(self, ids: Sequence[str], change: Callable[[Result], object]) -> list[Result]:
        """Let `change` alter the results that are stored under these ids now, and return them.

        It may be called twice for one tweet. No other writer's change is lost.
        """

    def checked(self) -> list[Result]:
        """All the results that have checks."""

    def correct(
        self, id: str, label: Label | None, brand: str = ALL, counted: Collection[str] = ()
    ) -> Result | None:
        """Store `Result.correct`. Returns None if that mention is not stored, as do the next."""
        return self._change(id, brand, lambda result: result.correct(label, brand, counted))

    def correct_intent(self, id: str, intent: Intent | None, brand: str = ALL) -> Result | None:
        return self._change(id, brand, lambda result: result.correct_intent(intent, brand))

    def correct_meaning(
        self, id: str, meaning: Meaning | None, brand: str, counted: Collection[str] = ()
    ) -> Result | None:
        return self._change(id, brand, lambda r: r.correct_meaning(meaning, brand, counted))

    def answer(self, id: str, label: Label | None, brand: str = ALL) -> Result | None:
        """Store the answer to a check."""
        return self._change(id, brand, lambda result: result.answer(Check(brand, label)))

    def close(self, id: str, brand: str, note: str = "") -> Result | None:
        """Close an item of the inbox. The first person to do so wins."""
        if len(note := note.strip()) > MOST_NOTE_CHARS:
            raise MoodwireError(f"a note may have {MOST_NOTE_CHARS} characters; shorten it")
        was_open = False

        def change(result: Result) -> None:
            nonlocal was_open
            if was_open := not result.facet(CLOSED_AT, brand):
                result.close(brand, note, datetime.fromtimestamp(CLOCK.now_s(), UTC))

        if (result := self._change(id, brand, change)) and not was_open:
            raise ConflictError("someone else has closed it meanwhile")
        return result

    def reopen(self, id: str, brand: str) -> Result | None:
        return self._change(id, brand, lambda result: result.reopen(brand))

    def _change(self, id: str, brand: str, change: Callable[[Result], object]) -> Result | None:
        results = self.update([id], lambda result: result.mention_of(brand) and change(result))
        return next((result for result in results if result.mention_of(brand)), None)
