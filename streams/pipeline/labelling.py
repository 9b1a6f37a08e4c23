"""From tweets in context to results with labels and mentions, for both runners."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from msgspec import UNSET
from msgspec.structs import replace

from moodwire.ports import FindBrands, LabelBatch
from moodwire.records import InContext, Post, Result, Verdict
from moodwire.streams.brands.mentions import Brands, OtherMeanings
from moodwire.streams.pipeline.adverts import is_promotional
from moodwire.streams.pipeline.helpers import Helpers

log = logging.getLogger(__name__)

Labelled = tuple[list[InContext], list[Result]]
AskAgain = Callable[[Sequence[Result], FindBrands], Mapping[str, Verdict]]  # `LabelBatch.verdicts`
_AHEAD = 2  # batches, which the network's threads work on while Python prepares the next


@dataclass
class Labelling:
    labeler: LabelBatch
    helpers: Helpers | None = None

    @property
    def ahead(self) -> int:
        """How many batches should be begun before the oldest is finished, to fill the cores."""
        return _AHEAD + (self.helpers.room if self.helpers else 0)

    def __call__(self, batch: Sequence[InContext], brands: Brands) -> Labelled:
        """Label a batch. Returns its posts, without parents and erasures, and their results."""
        return self._begin_here(_posts_in(batch), brands)()

    def begin(self, batch: Sequence[InContext], brands: Brands) -> Callable[[], Labelled]:
        """Start on a batch, here or in a helper, and return what waits for it."""
        items = _posts_in(batch)
        if not (answer := self.helpers and self.helpers.offer(items, brands)):
            return self._begin_here(items, brands)

        def finish() -> Labelled:
            with suppress(ConnectionError):
                # A helper may have fallen back, or have read a model that has since been replaced.
                if not any(map(self.labeler.fell_back, results := answer())):
                    return items, results
            log.warning("a helping process failed, so its batch is labelled again")
            return self(items, brands)

        return finish

    def _begin_here(self, items: list[InContext], brands: Brands) -> Callable[[], Labelled]:
        scored = self.begin_scoring(items, items, brands)
        return lambda: _tagged(items, *scored(), brands)

    def begin_scoring(
        self, items: Sequence[InContext], replies: Iterable[InContext], brands: Brands
    ) -> Callable[[], tuple[list[Result], OtherMeanings]]:
        """Start to score the posts, and with them the tweets that the `replies` inherit from.

        Those are scored anew, since their own results may be in flight or on another worker.
        """
        scored = self.labeler.begin([*items, *ancestors_of(replies, brands)], brands.places)

        def finish() -> tuple[list[Result], OtherMeanings]:
            results = scored()
            above = {
                result.id: others
                for result in results[len(items) :]
                if (others := [m.brand for m in result.mentions if m.other_meaning])
            }
            return results[: len(items)], above

        return finish

    def each(
        self, batches: Iterable[Sequence[InContext]], brands: Brands, posts: int = 0
    ) -> Iterator[Labelled]:
        """Label each batch, starting on the next ones first. They hold about so many `posts`."""
        begun: deque[Callable[[], Labelled]] = deque()
        try:
            if self.helpers:
                self.helpers.expect(posts)
            for batch in batches:
                begun.append(self.begin(batch, brands))
                if len(begun) > self.ahead:
                    yield begun.popleft()()
            while begun:
                yield begun.popleft()()
        finally:
            self.close()

    def close(self) -> None:
        if self.helpers:
            self.helpers.stop()


def _posts_in(batch: Sequence[InContext]) -> list[InContext]:
    return [item for item in batch if isinstance(item.tweet, Post)]


def _tagged(
    items: list[InContext], results: list[Result], above: OtherMeanings, brands: Brands
) -> Labelled:
    for item, result in zip(items, results, strict=True):
        result.promotional = is_promotional(item)
        if brands.queries or brands.muted or brands.topics:
            brands.tag(result, item)
            if above and result.mentions and item.may_inherit:
                brands.settle_meanings(result, item, above)
        result.unnamed = UNSET
    return items, results


def ancestors_of(replies: Iterable[InContext], brands: Brands) -> list[InContext]:
    """The texts that give these replies and quotes a brand, each once and without context."""
    replies = (item for item in replies if item.may_inherit) if brands.queries else ()
    texts = {entry.id: entry.text for item in replies for entry in brands.naming_ancestors(item)}
    return [InContext(Post(id, text)) for id, text in texts.items()]


def in_conversations(
    verdicts: Mapping[str, Verdict], items: Iterable[InContext], brands: Brands
) -> dict[str, Verdict]:
    """The items' verdicts, with the meanings that their conversations give.

    The `verdicts` must also have those of the items' ancestors.
    """
    above = {id: its.other_meanings for id, its in verdicts.items() if its.other_meanings}
    settled = {}
    for item in items:
        if verdict := verdicts.get(item.tweet.id):
            others = brands.other_meanings(item, verdict.other_meanings, above)
            settled[item.tweet.id] = replace(verdict, other_meanings=others)
    return settled


def verdicts_for(
    results: Sequence[Result], items: Mapping[str, InContext], brands: Brands, ask: AskAgain
) -> Mapping[str, Verdict]:
    """Verdicts by id, for stored results that have gained a brand. Each is its own scorer's."""
    if not (results and brands.places):
        return {}
    asked = {
        entry.id: replace(result, id=entry.id, text=entry.text, lang=None)
        for result in results
        if result.scores
        for entry in brands.naming_ancestors(items[result.id])
    }
    asked |= {result.id: result for result in results}
    verdicts = ask(list(asked.values()), brands.places)
    return in_conversations(verdicts, (items[result.id] for result in results), brands)
