"""Rules for what release 0.2 stored, which the upgrades of both stores share."""

import re
from collections import defaultdict
from collections.abc import Iterable

from msgspec import json

from moodwire.records import Shift


def name_routes(shift: Shift) -> bool:
    """Give `webhook_url` its name among the routes that were told. True if the shift changed.

    Release 0.2 called that route "". Release 0.1 had no other, and kept no `announced_at` either.
    """
    before = shift.routes
    told = [""] if shift.live and not (before or shift.announced_at) else before
    shift.routes = [name or "webhook_url" for name in told]
    return shift.routes != before


def shared_values(
    tallies: Iterable[tuple[str, int, bytes]],
) -> tuple[dict[str, bytes], list[tuple[str, int]]]:
    """What release 0.2 kept among the tallies, by its new key; and the rows that are no tallies.

    Heartbeats and the tries at a report that were not sent are dropped.
    """
    values, widened, moved = {}, defaultdict(list), []
    for key, hour, value in tallies:
        if key.startswith("widened\t"):
            widened[key.replace("\t", " ")].append(hour)
        elif key.startswith("\t"):
            if key != "\tcoverage":
                values[f"wording {key[1:]} {hour // 24}"] = value
        elif key.startswith("report ") and re.fullmatch(rb"done|\d+ \w+", value):
            if value == b"done":
                values[key] = value
        else:
            continue
        moved.append((key, hour))
    return values | {key: json.encode(sorted(hours)) for key, hours in widened.items()}, moved
