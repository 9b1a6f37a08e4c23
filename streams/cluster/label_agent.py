"""The agent that labels tweets, stores them, and passes on what was stored."""

import asyncio
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import msgspec

from moodwire import metrics
from moodwire.ports import Index, Receipt
from moodwire.records import InContext, Result, Tweet
from moodwire.streams.cluster import erasing, versions, wire
from moodwire.streams.cluster.retrying import Retrying
from moodwire.streams.cluster.runtime import Batches, Refusal, Runtime, tweets_in
from moodwire.streams.labelling import Labelling
from moodwire.streams.shifts.votes import voices

_TAKEN = "the id belongs to an earlier tweet with another text; give each its own id, or none"
_json = msgspec.json.Encoder().encode


class LabelAgent:
    def __init__(self, runtime: Runtime, labelling: Labelling, index: Index) -> None:
        self._runtime, self._labelling, self._index = runtime, labelling, index
        self._ask = Retrying(runtime.health, runtime.topics.contexts)
        self._eraser = erasing.Eraser(runtime, index, self._ask)
        # Off the event loop, which also serves commits and rebalances.
        self._model_thread = ThreadPoolExecutor(1, "model")
        # Twice the usual wait: the model and the search server each cost milliseconds a call.
        wait_s = 2 * runtime.settings.batch_wait_ms / 1000
        runtime.agent(runtime.topics.contexts, tweets_in, wait_s, stateless=True)(self._label)

    async def _label(self, batches: Batches[InContext]) -> None:
        runtime, size = self._runtime, self._runtime.settings.batch_size
        in_thread = asyncio.get_running_loop().run_in_executor
        async for placed in batches:
            # An erasure has done its work once it has passed the windows.
            posts = [p for _, p in runtime.in_time_order(placed) if p.tweet.action != "delete"]
            for start in range(0, len(posts), size):
                batch = await self._latest_versions(posts[start : start + size])
                items, results = await in_thread(self._model_thread, self._labelling, batch)
                await self._pass_on(items, results, await self._store(batch, results))

    async def _latest_versions(self, batch: list[InContext]) -> list[InContext]:
        edits, others = versions.doubtful(batch)
        stored = await self._ask(self._index.versions, edits, others) if edits or others else []
        return await self._reconcile(batch, stored)

    async def _reconcile(
        self, batch: Sequence[InContext], stored: Sequence[Tweet | Result]
    ) -> list[InContext]:
        kept, outdated, impostors = versions.reconcile(batch, stored)
        await self._eraser.forget(outdated)  # an edit may have other keys than what it replaces
        await self._runtime.refuse(
            "index", [Refusal(_TAKEN, f"id {t.id}", _json(t)) for t in impostors]
        )
        return kept

    async def _store(self, batch: list[InContext], results: list[Result]) -> Receipt:
        """Write all that is not deleted. The receipt names nothing that is."""
        tweets, receipt, asked_s = [item.tweet for item in batch], Receipt(), time.monotonic()
        if gone := await self._remove_deleted(tweets):
            results = [result for result in results if result.id not in gone]
        parents = [t for t in tweets if t.action == "context" and t.id not in gone]
        await self._ask(self._index.write, results, parents, receipt)
        if time.monotonic() - asked_s > erasing.LEASE_S:
            for id in await self._remove_deleted([t for t in tweets if t.id not in gone]):
                receipt.strike(id)
        return receipt

    async def _remove_deleted(self, tweets: Sequence[Tweet]) -> set[str]:
        times = await self._ask(self._index.deletions, tweets)
        if deleted := [tweet for tweet in tweets if times and tweet.is_deleted(times)]:
            deletions = [
                Tweet(id, "", None, datetime.fromtimestamp(times[id], UTC)) for id in times
            ]
            await self._eraser.confirm(deletions, deleted)
            await self._eraser.forget(deleted)
            await self._eraser.erase(deletions)  # a worker may have died just after writing them
        return {tweet.id for tweet in deleted}

    async def _pass_on(
        self, items: Sequence[InContext], results: Sequence[Result], receipt: Receipt
    ) -> None:
        """A repeat is announced as it was stored, since its first worker may have died before."""
        runtime, arrival_s = self._runtime, {item.tweet.id: item.received_s for item in items}
        new = [result for result in results if result.id in receipt.new]
        repeats = list(receipt.earlier.values())
        refusals = [
            Refusal(receipt.refused[result.id], f"id {result.id}", _json(result))
            for result in results
            if result.id in receipt.refused
        ]
        heard = [
            (0, voice.brand, voice)
            for part in (new, repeats)
            for voice in voices(
                part, [arrival_s[r.id] for r in part], self._labelling.brands, part is repeats
            )
        ]
        await asyncio.gather(
            runtime.send(wire.route(heard, runtime.topics.by("brand"), runtime.partitions)),
            runtime.publish(
                runtime.topics.labeled, [(r.id.encode(), _json(r)) for r in new + repeats]
            ),
            runtime.refuse("index", refusals),
            self._reconcile([item for item in items if item.tweet.id in receipt.earlier], repeats),
        )
        if items:
            metrics.count_stored(items, new)
