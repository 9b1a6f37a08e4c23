"""Keeps our rules on X's filtered stream up to date."""

from collections.abc import Callable, Mapping
from typing import Any

import aiohttp
import msgspec

from moodwire.connectors.services.connection import DroppedError
from moodwire.connectors.services.x.api import Api, BadRequestError
from moodwire.errors import MoodwireError

_PATH = "/stream/rules"


class Rule(msgspec.Struct):
    id: str | int
    value: str = ""
    tag: str | None = None


async def set_rules(
    api: Api,
    session: aiohttp.ClientSession,
    wanted: Mapping[str, str],
    tag: str,
    refused: Callable[[str], None],
) -> dict[str, str]:
    """Give X each wanted rule, tagged with its brand. Only rules under `tag` are changed.

    Returns, by id, the rules whose posts we want: with none wanted, all of the user's.
    Each brand whose rule X does not take is named to `refused`.
    """

    async def change(body: object) -> list[Rule]:
        answer = await api.call(session, "POST", _PATH, json=body)
        if answer.get("errors"):
            raise BadRequestError(f"X refused a rule: {str(answer['errors'][0])[:300]}")
        return _rules_in(answer)

    async def present() -> list[Rule]:
        return [rule async for page in api.pages(session, _PATH, {}) for rule in _rules_in(page)]

    async def add_singly() -> list[Rule]:
        """One bad rule may cost all that came with it, or only itself."""
        ours = [rule for rule in await present() if rule.value in wanted]
        for value in sorted(wanted.keys() - {rule.value for rule in ours}):
            try:
                ours += await change({"add": [{"value": value, "tag": tag + wanted[value]}]})
            except BadRequestError as error:
                refused(f"brand {wanted[value]!r}: {error}")
        if not ours:
            raise MoodwireError("X refused the rule of every brand")
        return ours

    rules = await present()
    if wanted:
        stale = [r for r in rules if (r.tag or "").startswith(tag) and r.value not in wanted]
        if stale:
            await change({"delete": {"ids": [str(rule.id) for rule in stale]}})
        # X refuses a rule that it has under another tag, so the user's own then serves us too.
        rules = [rule for rule in rules if rule.value in wanted]
        kept = {rule.value for rule in rules}
        if new := [{"value": v, "tag": tag + name} for v, name in wanted.items() if v not in kept]:
            try:
                rules += await change({"add": new})
            except BadRequestError:
                rules = await add_singly()
    if not rules:
        raise MoodwireError("X has no rules for this app; give at least one --brand")
    return {str(rule.id): rule.value for rule in rules}


def _rules_in(answer: dict[str, Any]) -> list[Rule]:
    try:
        return msgspec.convert(answer.get("data", []), list[Rule])
    except msgspec.ValidationError:
        raise DroppedError("sent rules that cannot be read", 200) from None
