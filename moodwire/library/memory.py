"""What a kept labeler remembers: the latest tweets, their results and their windows."""

import threading
from collections import ChainMap, OrderedDict, deque
from collections.abc import Iterable, Sequence

from moodwire.records import Deletion, Erasure, Event, InContext, Post, Result, Tweet
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.pipeline.labelling import Labelling
from moodwire.streams.pipeline.reconcile import Deletions, Outcome, reconcile
from moodwire.streams.pipeline.windows import ContextBuilder

CONFLICT = "cannot be read: has the id of an earlier row with another text"
DELETED, DELETION = "was deleted", "is a deletion"


class Memory:
    """The last `size` tweets, and as many deletions. Threads take turns, a batch at a time.

    A tweet that is forgotten leaves the windows too, so a deletion reaches all that is left of it.
    """

    def __init__(self, labelling: Labelling, brands: Brands, size: int, context: bool) -> None:
        self._labelling, self._brands, self._size = labelling, brands, size
        self._contexts = ContextBuilder(size, brands.named_in_context) if context else None
        self._known: OrderedDict[str, Tweet] = OrderedDict()
        self._latest_deletions: deque[Deletion] = deque(maxlen=size)
        self._deletions = Deletions()
        self._turn = threading.Lock()

    def label(self, events: Sequence[Event]) -> list[Result]:
        """A result for each. A tweet that comes again gets the one that it had."""
        posts = [event for event in events if isinstance(event, Post)]
        with self._turn:
            self._delete([event for event in events if not isinstance(event, Tweet)])
            results = iter(self._label(posts))
            known = self._known
            self._erase([known.popitem(last=False)[1] for _ in range(len(known) - self._size)])
        return [next(results) if isinstance(e, Post) else unlabelled(DELETION) for e in events]

    def _label(self, posts: list[Post]) -> list[Result]:
        # What is new stays apart until it has its result, in case the model fails.
        outcomes = reconcile(posts, ChainMap({}, self._known), self._deletions)
        fresh = [InContext(post) for post, its in zip(posts, outcomes, strict=True) if its.is_kept]
        outdated = [earlier for verdict, earlier in outcomes if earlier and verdict == "edit"]
        if self._contexts:
            self._contexts.attach(fresh + [InContext(Erasure.of_version(t)) for t in outdated])
        results = self._labelling(fresh, self._brands)[1]
        self._known.update((result.id, result) for result in results)
        return list(map(self._answer, posts, outcomes))

    def _answer(self, post: Post, outcome: Outcome) -> Result:
        if outcome.verdict == "conflict":
            return unlabelled(CONFLICT)
        result = self._known.get((outcome.earlier or post).id)
        return result if isinstance(result, Result) else unlabelled(DELETED, post.id)

    def _delete(self, deletions: list[Deletion]) -> None:
        if deletions:
            self._latest_deletions += deletions
            self._deletions = Deletions(self._latest_deletions)
            gone = list(filter(Deletions(deletions).reach, self._known.values()))
            self._erase([self._known.pop(tweet.id) for tweet in gone])

    def _erase(self, tweets: Iterable[Tweet]) -> None:
        if self._contexts and (erasures := [InContext(Erasure.of(tweet)) for tweet in tweets]):
            self._contexts.attach(erasures)


def unlabelled(reason: str, id: str = "") -> Result:
    result = Result.unscored(InContext(Post(id, "")))
    result.reason = reason
    return result
