"""X's filtered stream."""

import asyncio
from collections import Counter, deque
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import aiohttp
import msgspec

from moodwire.connectors.files.lines import MAX_LINE_CHARS
from moodwire.connectors.live.connection import DroppedError, refusal
from moodwire.connectors.live.x_rules import rule_for
from moodwire.connectors.shapes.dates import Dates
from moodwire.connectors.shapes.recognise import Shapes
from moodwire.connectors.shapes.tweets import Tweets
from moodwire.errors import MoodwireError
from moodwire.ledger import Ledger
from moodwire.ports import Emit
from moodwire.queries import Query
from moodwire.settings import Settings

SILENCE_S = 22.0  # a blank line comes every 20 s
_MOST_CONNECTS, _CONNECT_WINDOW_S = 50, 900
_FIELDS = {
    "tweet.fields": "created_at,author_id,conversation_id,lang,referenced_tweets,note_tweet",
    "expansions": "author_id,referenced_tweets.id,referenced_tweets.id.author_id",
}


class _Rule(msgspec.Struct):
    id: str | int
    value: str = ""
    tag: str | None = None


class _Reply(msgspec.Struct):
    data: list[_Rule] = []
    meta: dict[str, Any] = {}
    errors: list[dict[str, Any]] = []


class _Matches(msgspec.Struct):
    matching_rules: list[_Rule]


class FilteredStream:
    name = "x"

    def __init__(
        self, settings: Settings, queries: Mapping[str, Query], emit: Emit, ledger: Ledger
    ) -> None:
        if not settings.x_bearer_token:
            raise MoodwireError("X needs your app's token in MOODWIRE_X_BEARER_TOKEN")
        self._url = f"{str(settings.x_url).rstrip('/')}/2/tweets/search/stream"
        self._headers = {
            "authorization": f"Bearer {settings.x_bearer_token.get_secret_value().strip()}"
        }
        self._tag = f"moodwire:{settings.prefix}:"
        self._wanted = {rule_for(name, query): name for name, query in queries.items()}
        self._rule_ids: set[str] | None = None
        self._emit, self._ledger = emit, ledger
        self._shapes, self._tweets = Shapes(), Tweets(ledger, Dates())
        self._failures: Counter[str] = Counter()
        self._tries: deque[float] = deque(maxlen=_MOST_CONNECTS - 1)

    def wait_s(self, dropped: DroppedError, now_s: float) -> float:
        kind = "network" if dropped.status is None else "rate" if dropped.status == 429 else "http"
        before = min(self._failures[kind], 64)
        self._failures[kind] += 1
        wait_s: float = {
            "network": min(0.25 * before, 16),
            "http": min(5 * 2**before, 320),
            "rate": min(60 * 2**before, 960),
        }[kind]
        self._tries.append(now_s)
        allowed_at_s = (
            self._tries[0] + _CONNECT_WINDOW_S if len(self._tries) == self._tries.maxlen else 0
        )
        return max(wait_s, dropped.reset_at_s - now_s, allowed_at_s - now_s)

    async def listen(self, session: aiohttp.ClientSession) -> None:
        if self._rule_ids is None:
            async with asyncio.timeout(60):
                self._rule_ids = await self._set_rules(session)
        timeout = aiohttp.ClientTimeout(connect=30, sock_read=SILENCE_S)
        async with session.get(
            self._url, params=_FIELDS, headers=self._headers, timeout=timeout
        ) as reply:
            await _check(reply)
            self._ledger.report(f"{self.name}: connected")
            partial = b""
            async for chunk in reply.content.iter_any():
                *lines, partial = (partial + chunk).split(b"\n")
                if len(partial) > MAX_LINE_CHARS:
                    raise DroppedError("sent a line without end")
                for line in lines:
                    self._take(line, self._rule_ids)

    def _take(self, line: bytes, rule_ids: set[str]) -> None:
        contents = self._shapes.read(line) if line.strip() else None
        if contents != []:  # a keep-alive or a post; a notice is what a failing connection sends
            self._failures.clear()
        if contents is None:
            return
        with suppress(msgspec.MsgspecError, RecursionError, UnicodeError):
            matched = msgspec.json.decode(line, type=_Matches).matching_rules
            if rule_ids and rule_ids.isdisjoint(str(rule.id) for rule in matched):
                self._ledger.counts["for your other rules"] += 1
                return
        for tweet, _ in self._tweets.of(contents, self.name):
            self._emit(tweet)

    async def _set_rules(self, session: aiohttp.ClientSession) -> set[str]:
        """The ids of the rules whose posts we want; none means all. Only our own are changed."""

        async def call(body: object = None, **query: str) -> _Reply:
            method, url = "POST" if body else "GET", f"{self._url}/rules"
            async with session.request(
                method, url, params=query, json=body, headers=self._headers
            ) as reply:
                await _check(reply)
                try:
                    answer = msgspec.json.decode(await reply.read(), type=_Reply)
                except msgspec.MsgspecError:
                    raise DroppedError("sent rules that cannot be read", reply.status) from None
            if answer.errors:
                raise MoodwireError(f"X refused a rule: {str(answer.errors[0])[:300]}")
            return answer

        page = await call()
        rules = page.data
        while token := page.meta.get("next_token"):
            page = await call(pagination_token=token)
            rules += page.data
        if not self._wanted:
            if not rules:
                raise MoodwireError("X has no rules for this app; give at least one --brand")
            return set()
        stale = [
            r for r in rules if (r.tag or "").startswith(self._tag) and r.value not in self._wanted
        ]
        if stale:
            await call({"delete": {"ids": [str(rule.id) for rule in stale]}})
        # X refuses a rule that it has under another tag, so the user's own then serves us too.
        kept = {rule.value: rule for rule in rules if rule.value in self._wanted}
        new = [
            {"value": v, "tag": self._tag + name}
            for v, name in self._wanted.items()
            if v not in kept
        ]
        added = (await call({"add": new})).data if new else []
        return {str(rule.id) for rule in [*kept.values(), *added]}


async def _check(reply: aiohttp.ClientResponse) -> None:
    if reply.status in (400, 401, 402, 403):
        said = (await reply.content.read(300)).decode(errors="replace")
        raise MoodwireError(
            f"X answered {reply.status} ({said}); check MOODWIRE_X_BEARER_TOKEN, "
            "and that the app's plan has the filtered stream"
        )
    if reply.status >= 300:
        reset = reply.headers.get("x-rate-limit-reset", "")
        used_up = reply.headers.get("x-rate-limit-remaining") == "0" and reset.isdecimal()
        raise refusal(reply.status, int(reset) if used_up else 0)
