"""The three ways in which a backfill revises stored posts: topics, mentions and labels."""

import functools
import uuid
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Protocol

from moodwire.errors import MoodwireError
from moodwire.ports import Catalogue, FindBrands, Queries, Stored
from moodwire.records import Change, InContext, Result, Verdict
from moodwire.streams.brands.mentions import Brands, CurrentBrands
from moodwire.streams.pipeline.labelling import Labelling
from moodwire.streams.pipeline.windows import Windows, as_event

_CONVERSATIONS = 100_000
_CONTEXTS_AT_ONCE = 512  # The contexts of so many posts fit in one answer of the search server.

# An edit is applied to a result as it is stored at that moment, so no other writer's is lost.
Edit = Callable[[Result], object]
# A revision looks at a batch, and returns the results that are out of date with their edit.
Revision = Callable[[Sequence[Stored]], tuple[list[Result], Edit]]


class Rescorer(Protocol):
    """The two calls of `LabelBatch` that a backfill makes. A worker passes them to its thread."""

    def rescore(
        self, scorer: str, batch: Sequence[InContext], find: FindBrands | None
    ) -> Mapping[str, Verdict] | None: ...

    def verdicts(self, results: Sequence[Result], find: FindBrands) -> Mapping[str, Verdict]: ...


def revise(batch: Sequence[Stored], revisions: Iterable[Revision], store: Queries) -> None:
    """A post that is up to date is not written again, so a batch may safely be revised twice."""
    for revision in revisions:
        outdated, edit = revision(batch)
        if outdated:
            store.update([result.id for result in outdated], edit)


def retag(brands: Brands, batch: Sequence[Stored]) -> tuple[list[Result], Edit]:
    """Give the posts the topics that the catalogue has now."""

    def edit(result: Result) -> bool:
        before, result.topics = result.topics, brands.topics_of(result)
        return result.topics != before

    return [post for post in batch if isinstance(post, Result) and edit(post)], edit


class Rematching:
    """Matches the brands with these `names` again, in the posts from `start_s` on.

    The batches should begin earlier, since a reply takes brands from its conversation.
    """

    def __init__(
        self, brands: Brands, names: Collection[str], start_s: float, model: Rescorer
    ) -> None:
        self._brands, self._names, self._start_s, self._model = brands, names, start_s, model
        self._conversations = Windows("conversation", _CONVERSATIONS, brands.named_in_context)

    def __call__(self, batch: Sequence[Stored]) -> tuple[list[Result], Edit]:
        items = [InContext(as_event(post)) for post in batch]
        self._conversations.attach(items)
        tag = functools.partial(self._tag, {item.tweet.id: item for item in items})
        due = (post for post in batch if isinstance(post, Result) and post.time_s >= self._start_s)
        outdated, find = [result for result in due if tag(None, result)], self._brands.places
        verdicts = self._model.verdicts(outdated, find) if outdated and find else {}
        return outdated, lambda result: tag(verdicts.get(result.id), result)

    def _tag(self, items: Mapping[str, InContext], verdict: Verdict | None, result: Result) -> bool:
        """Returns whether the result's mentions have changed."""
        item, names, brands = items[result.id], self._names, self._brands
        if result.version != item.tweet.version:
            return False  # It was edited after its batch was read, and was matched then.
        # A parent may be stored without its text. A brand that the reply took from it then stays.
        if not all(entry.text for entry in (*item.anchors, *item.conversation)):
            inherited = {m.brand for m in result.mentions if m.via == "conversation"}
            names = {name for name in names if name not in inherited or name not in brands.queries}
        return brands.retag(result, item, names, verdict=verdict)


class Relabelling:
    """Scores the posts again. Each result names its scorer, so a second run skips what is done."""

    def __init__(self, queries: Queries, catalogue: Catalogue, labelling: Labelling) -> None:
        self._queries, self._catalogue, self._labelling = queries, catalogue, labelling
        self._current = CurrentBrands(catalogue)
        self._scorers: dict[str | None, str] = {}  # The present scorer of each language so far.
        self.counts = Counter[str]()

    def __call__(self, batch: Sequence[Stored]) -> tuple[list[Result], Edit]:
        results = [post for post in batch if isinstance(post, Result)]
        stale = [r for r in results if r.scorer != self._scorers.get(r.language)]
        self.counts["up to date"] += len(results) - len(stale)
        fresh, counted = self._scored(stale), self._current.brands.counted
        if fresh and not self.counts["relabelled"]:
            self.ask_for_recount()  # Otherwise a late post would make news of its relabelled hour.
        self.counts["relabelled"] += len(fresh)

        def edit(result: Result) -> None:
            # A post that was edited meanwhile has been scored already.
            if result.version == fresh[result.id].version:
                result.rescore(fresh[result.id], counted)

        return [result for result in stale if result.id in fresh], edit

    def ask_for_recount(self) -> None:
        """The runner then learns the baselines again, and pages nobody for what it turns up."""
        watched = self._current.refresh().watched
        self._catalogue.change([Change("rematch", name, uuid.uuid4().hex) for name in watched])

    def _scored(self, stale: Sequence[Result]) -> dict[str, Result]:
        """By id, the new results that are to replace the old ones."""
        items, changed = list(in_context(stale, self._queries)), {}
        for old, new in zip(stale, self._labelling(items, self._current.refresh())[1], strict=True):
            if self._labelling.labeler.fell_back(new):
                raise MoodwireError("the model failed; run this again, and it goes on from there")
            if new.label:
                self._scorers[new.language] = new.scorer
            if (new.language, new.scorer) == (old.language, old.scorer):
                self.counts["up to date"] += 1
            elif new.language == old.language and not new.label:
                self.counts["left as they were, since no model reads their language now"] += 1
            else:
                changed[new.id] = new
        return changed


def in_context(results: Sequence[Result], queries: Queries) -> Iterator[InContext]:
    """Each result with the posts that it was first read with, as far as those are still stored."""
    for at in range(0, len(results), _CONTEXTS_AT_ONCE):
        part = results[at : at + _CONTEXTS_AT_ONCE]
        ids = {id for result in part for id in result.context.ids}
        stored = {tweet.id: tweet for tweet in queries.named(list(ids))}
        for result in part:
            yield result.in_context(stored[id] for id in result.context.ids if id in stored)
