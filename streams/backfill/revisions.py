"""The three ways in which a backfill revises stored posts: topics, mentions and labels."""

import functools
import uuid
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Protocol

from moodwire.errors import MoodwireError
from moodwire.ports import Catalogue, FindBrands, Queries, Stored
from moodwire.records import THREADS, Change, InContext, Result, Thread, Verdict
from moodwire.streams.brands.mentions import Brands, CurrentBrands, OtherMeanings
from moodwire.streams.pipeline.labelling import Labelling, verdicts_for
from moodwire.streams.pipeline.quotes import add_quoted, missing_quoted
from moodwire.streams.pipeline.windows import Windows, as_event
from moodwire.text.languages import ENGLISH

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


def _attached(
    batch: Sequence[Stored], conversations: Windows, queries: Queries
) -> dict[str, InContext]:
    """By id, each post with its conversation and what it quotes. Batches come in time order."""
    items = [InContext(as_event(post)) for post in batch]
    if missing := missing_quoted(tweets := [item.tweet for item in items]):
        add_quoted(tweets, queries.named([quoted.id for quoted in missing]))
    conversations.attach(items)
    return {item.tweet.id: item for item in items}


class Rematching:
    """Matches the brands with these `names` again, in the posts from `start_s` on.

    The batches should begin earlier, since a reply takes brands from its conversation.
    """

    def __init__(
        self,
        brands: Brands,
        names: Collection[str],
        start_s: float,
        model: Rescorer,
        queries: Queries,
    ) -> None:
        self._queries = queries
        self._brands, self._names, self._start_s, self._model = brands, names, start_s, model
        self._conversations = Windows("conversation", _CONVERSATIONS, brands.named_in_context)

    def __call__(self, batch: Sequence[Stored]) -> tuple[list[Result], Edit]:
        items = _attached(batch, self._conversations, self._queries)
        tag = functools.partial(self._tag, items)
        due = (post for post in batch if isinstance(post, Result) and post.time_s >= self._start_s)
        outdated = [result for result in due if tag(None, result)]
        verdicts = verdicts_for(outdated, items, self._brands, self._model.verdicts)
        return outdated, lambda result: tag(verdicts.get(result.id), result)

    def _tag(self, items: Mapping[str, InContext], verdict: Verdict | None, result: Result) -> bool:
        """Returns whether the result's mentions have changed."""
        item, names, brands = items[result.id], self._names, self._brands
        is_renamed = bool(brands.renamed) and result.rename_brands(brands.renamed)
        if result.version != item.tweet.version:
            return is_renamed  # It was edited after its batch was read, and was matched then.
        # A parent may be stored without its text, and a quoted post may have gone. A brand that the
        # result took from either then stays.
        lost = ["quote"] if missing_quoted([item.tweet]) else []
        if not all(entry.text for entry in (*item.anchors, *item.conversation)):
            lost.append("conversation")
        if lost:
            inherited = {m.brand for m in result.mentions if m.via in lost}
            names = {name for name in names if name not in inherited or name not in brands.queries}
        return brands.retag(result, item, names, verdict=verdict) or is_renamed


class Relabelling:
    """Scores the posts again. Each result names its scorer, so a second run skips what is done."""

    def __init__(self, queries: Queries, catalogue: Catalogue, labelling: Labelling) -> None:
        self._queries, self._catalogue, self._labelling = queries, catalogue, labelling
        self._current = CurrentBrands(catalogue)
        # A result keeps only the last five of its conversation, and not what that is about.
        named_in = self._current.named_in_context
        self._conversations = Windows("conversation", _CONVERSATIONS, named_in)
        self._scorers: dict[str | None, str] = {}  # The present scorer of each language so far.
        self.counts = Counter[str]()

    def __call__(self, batch: Sequence[Stored]) -> tuple[list[Result], Edit]:
        results = [post for post in batch if isinstance(post, Result)]
        stale = [r for r in results if r.scorer != self._scorers.get(r.language)]
        self.counts["up to date"] += len(results) - len(stale)
        brands, replies = (
            self._current.refresh(),
            _attached(batch, self._conversations, self._queries),
        )
        fresh, above = self._scored(stale, replies, brands)
        if fresh and not self.counts["relabelled"]:
            # Otherwise a late post would make news of its relabelled hour.
            self._catalogue.change([Change("relabel", "", "")])
        self.counts["relabelled"] += len(fresh)

        def edit(result: Result) -> None:
            # A post that was edited meanwhile has been scored already.
            if result.version == fresh[result.id].version:
                result.rescore(fresh[result.id], brands.counted)
                brands.settle_meanings(result, replies[result.id], above)

        return [result for result in stale if result.id in fresh], edit

    def ask_for_recount(self) -> None:
        """A runner with this model then learns the baselines again, and pages nobody for it."""
        request = f"{uuid.uuid4().hex} {self._scorers.get(ENGLISH, '')}"
        self._catalogue.change([Change("relabel", "", request)])

    def _scored(
        self, stale: Sequence[Result], replies: Mapping[str, InContext], brands: Brands
    ) -> tuple[dict[str, Result], OtherMeanings]:
        """By id, the new results that are to replace the old ones; and the meanings above them."""
        items, changed = list(in_context(stale, self._queries)), {}
        scored = self._labelling.begin_scoring(items, (replies[r.id] for r in stale), brands)
        fresh, above = scored()
        for old, new in zip(stale, fresh, strict=True):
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
        return changed, above


def in_context(
    results: Sequence[Result], queries: Queries, threads: Collection[Thread] = THREADS
) -> Iterator[InContext]:
    """Each result with the posts that it was first read with, as far as those are still stored."""
    for at in range(0, len(results), _CONTEXTS_AT_ONCE):
        part = results[at : at + _CONTEXTS_AT_ONCE]
        wanted = [[id for thread in threads for id in getattr(r.context, thread)] for r in part]
        stored = {tweet.id: tweet for tweet in queries.named(list(set().union(*wanted)))}
        for result, ids in zip(part, wanted, strict=True):
            yield result.in_context(stored[id] for id in ids if id in stored)
