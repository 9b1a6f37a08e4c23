"""The agent that reconciles tweets, labels and stores them, and passes on what was stored."""

import asyncio
import itertools
import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import msgspec
from msgspec.structs import replace

from moodwire import metrics
from moodwire.clock import CLOCK
from moodwire.ports import ClusterStore, FindBrands, Receipt
from moodwire.records import (
    THREADS,
    Erasure,
    InContext,
    Parent,
    Post,
    Result,
    Tweet,
    Verdict,
)
from moodwire.streams.alerting.signals import signals_of
from moodwire.streams.brands.mentions import Brands, CurrentBrands
from moodwire.streams.cluster.erasing import Eraser
from moodwire.streams.cluster.retrying import Retrying
from moodwire.streams.cluster.runtime.core import Batches, Refusal, Runtime, tweets_in
from moodwire.streams.pipeline.labelling import Labelling, verdicts_for
from moodwire.streams.pipeline.quotes import add_quoted, missing_quoted
from moodwire.streams.pipeline.reconcile import (
    CONFLICT,
    Deletions,
    edited_reposts,
    reconcile,
    replaced_versions,
)
from moodwire.streams.pipeline.windows import not_after

_json = msgspec.json.Encoder().encode


class LabelAgent:
    def __init__(
        self, runtime: Runtime, labelling: Labelling, current: CurrentBrands, store: ClusterStore
    ) -> None:
        self._runtime, self._labelling, self._current = runtime, labelling, current
        self._store, topic = store, runtime.topics.contexts
        self._ask = Retrying(runtime.health, topic)
        self._ask_kafka = Retrying(runtime.health, topic, server="kafka")
        self._eraser = Eraser(runtime, store, self._ask)
        # The model runs off the event loop, which must stay free for commits and rebalances.
        self._model_thread = ThreadPoolExecutor(1, "model")
        # Batches wait twice as long here, as each call of the model or the server is costly.
        wait_s = 2 * runtime.settings.batch_wait_ms / 1000
        runtime.agent(topic, tweets_in, wait_s, stateless=True)(self._loop)

    def rescore(
        self, scorer: str, items: Sequence[InContext], find: FindBrands | None
    ) -> Mapping[str, Verdict] | None:
        """The backfill calls this and `verdicts`, since only our thread may use the model."""
        rescore = self._labelling.labeler.rescore
        return self._model_thread.submit(rescore, scorer, items, find).result()

    def verdicts(self, results: Sequence[Result], find: FindBrands) -> Mapping[str, Verdict]:
        return self._model_thread.submit(self._labelling.labeler.verdicts, results, find).result()

    async def _loop(self, batches: Batches[InContext]) -> None:
        runtime, size = self._runtime, self._runtime.settings.batch_size
        async for placed in batches:
            # An erasure has done its work once it has passed the windows.
            items = [
                i for _, i in runtime.in_time_order(placed) if not isinstance(i.tweet, Erasure)
            ]
            for start in range(0, len(items), size):
                await self._process(items[start : start + size])

    async def _process(self, batch: list[InContext]) -> None:
        tweets, brands = [item.tweet for item in batch], self._current.brands
        known: dict[str, Tweet] = {**await self._ask(self._store.known, tweets)}
        deletions = await self._eraser.erase_deleted(tweets)
        if missing := missing_quoted(tweets):
            add_quoted(tweets, (await self._ask(self._store.known, missing)).values())
        fresh, repeats = await self._reconcile(batch, known, deletions)
        items, results = await asyncio.get_running_loop().run_in_executor(
            self._model_thread, self._labelling, fresh, brands
        )

        # A repeat is written and announced again, since its first worker may have died midway.
        await self._ask(self._store.write, fresh, [*results, *repeats], receipt := Receipt())
        unseen = [item for item in items if item.tweet.id in receipt.earlier]
        await self._reconcile(unseen, {**receipt.earlier}, Deletions())
        await self._edit_reposts([known[t.id] for t in tweets if t.version and t.id in known])

        new = [result for result in results if result.id in receipt.new]
        latest = await self._ask_kafka(self._current.refresh)
        doubtful = [] if latest is brands else [i for i in items if i.tweet.id in receipt.new]
        doubtful += _replayed(batch, receipt.earlier)
        await self._match_again(doubtful, {r.id: r for r in new} | receipt.earlier, latest)
        await self._pass_on(batch, new, receipt, results, latest)
        kept = list(itertools.filterfalse(deletions.reach, tweets)) if deletions else tweets
        since = await self._eraser.erase_deleted([*kept, *receipt.earlier.values()])
        if deletions or since:  # Their votes may have reached alerting after their deletion did.
            deleted = (t for t in tweets if deletions.reach(t) or since.reach(t))
            await self._eraser.outdate(deleted, latest.watched)
        if items:
            metrics.count_stored(items, new)

    async def _reconcile(
        self, batch: Sequence[InContext], known: dict[str, Tweet], deletions: Deletions
    ) -> tuple[list[InContext], list[Result]]:
        """Return the posts to store, and the stored results of those that are repeats.

        Each post entered its windows before it was reconciled, so outdated ones are taken out.
        """
        tweets = [item.tweet for item in batch if isinstance(item.tweet, Post | Parent)]
        outcomes = reconcile(tweets, known, deletions)
        fresh, repeats, outdated, refusals = {}, {}, replaced_versions(outcomes), []
        for item, outcome in zip(batch, outcomes, strict=True):
            tweet, (verdict, earlier) = item.tweet, outcome
            if outcome.is_kept:
                fresh[tweet.id] = item
            elif verdict == "conflict":
                # A dead letter outlasts the queues, so it must not hold the words that are quoted.
                own = replace(tweet, quoted=None) if isinstance(tweet, Post) else tweet
                refusals.append(Refusal(f"the id {CONFLICT}", f"id {tweet.id}", _json(own)))
            elif isinstance(tweet, Post):
                metrics.skipped.labels(verdict).inc()
            if verdict == "edit":  # It now has its first version's time, which may be earlier.
                for thread, window in zip(THREADS, item.threads, strict=True):
                    setattr(item, thread, not_after(window, tweet.created_at))
            elif earlier and verdict == "repeated":
                if tweet.id != earlier.id or tweet.version < earlier.version:
                    outdated.append(Erasure.of_version(tweet))
                if isinstance(tweet, Post) and isinstance(earlier, Result):
                    repeats[earlier.id] = earlier
        await self._eraser.forget(outdated)
        await self._runtime.refuse("index", refusals)
        return list(fresh.values()), [r for id, r in repeats.items() if id not in fresh]

    async def _edit_reposts(self, edits: Sequence[Tweet]) -> None:
        if edits:
            reposts = await self._ask(self._store.reposts, [edit.id for edit in edits])
            posts = edited_reposts(reposts, edits)
            placed = [(0, InContext(post, received_s=CLOCK.latest_s())) for post in posts]
            await self._runtime.forward(placed, "author")

    async def _match_again(
        self, items: Sequence[InContext], stored: Mapping[str, Result], brands: Brands
    ) -> None:
        """The catalogue may have changed while these were labelled, too late for the backfill."""
        by_id = {item.tweet.id: item for item in items}
        changed = [stored[id] for id, i in by_id.items() if brands.retag(deepcopy(stored[id]), i)]
        if changed:
            found = await asyncio.to_thread(verdicts_for, changed, by_id, brands, self.verdicts)

            def tag(result: Result) -> bool:
                return brands.retag(result, by_id[result.id], verdict=found.get(result.id))

            await self._ask(self._store.update, list(filter(tag, changed)), tag)

    async def _pass_on(
        self,
        batch: Sequence[InContext],
        new: list[Result],
        receipt: Receipt,
        results: Sequence[Result],
        brands: Brands,
    ) -> None:
        runtime, repeats = self._runtime, list(receipt.earlier.values())
        arrival_s = {id: item.received_s for item in batch for id in item.tweet.ids}
        refusals = [
            Refusal(receipt.refused[result.id], f"id {result.id}", _json(result))
            for result in results
            if result.id in receipt.refused
        ]
        signals = [
            signal
            for part in (new, repeats)
            for signal in signals_of(
                part, [arrival_s.get(r.id, math.inf) for r in part], brands, is_new=part is new
            )
        ]
        labeled = [(result.id.encode(), _json(result.for_output())) for result in new + repeats]
        edits = {result.id.encode() for result in new + repeats if result.version}
        await asyncio.gather(
            runtime.signal(signals),
            runtime.publish(runtime.topics.labeled, labeled, edits),
            runtime.refuse("index", refusals),
        )


def _replayed(batch: Sequence[InContext], earlier: Mapping[str, Result]) -> list[InContext]:
    """The posts that come exactly as they were stored, whose worker may then have died."""
    return [
        item
        for item in batch
        if (stored := earlier.get(item.tweet.id))
        and (stored.version, stored.context) == (item.tweet.version, Result.unscored(item).context)
    ]
