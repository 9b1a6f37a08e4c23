"""Scenarios that are written once, and run against the library, `label`, `watch` and the cluster.

A scenario is a test with up to three files of rows, which come one after another. `watch` is
restarted after each, and the cluster's worker after the first. `label` reads them in one run, and
the library gets all their rows in one call.

To start few processes, the scenarios' files are joined, and each runner is run once. So that they
cannot meet, each scenario's ids and texts get a mark, which is taken out of its results again.
"""

import json
import time
from datetime import UTC, datetime

import pytest

from tests.scenarios.runners import params

EVERY_RUNNER = ("library", "label", "watch", "cluster")
# The library knows nothing of files, and reads no settings.
COMMANDS = EVERY_RUNNER[1:]
BRANDS, MUTED = {"Acme": "", "Zenith": "zenith OR $ZNT"}, ["AcmeSupport"]
# Recent, since an undated tweet takes the present time, and would expire older windows.
START_S = int(time.time()) - 6 * 3600

JOINED = [[], [], []]
_IDS = {"id", "id_str", "author_id", "reply_to_id", "conversation_id", "repost_of", "did"}
_IDS |= {"edit_history_tweet_ids", "edit_id", "quote_of"}
_marks = (f"7700{n}77" for n in range(100, 1000))


def when(seconds):
    """A time as results spell it."""
    return f"{datetime.fromtimestamp(START_S + seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"


def post(id, text, seconds=0, **more):
    return {"id": id, "text": text, "created_at": when(seconds)} | more


def texts(kept):
    return {id: result["text"] for id, result in kept.items()}


def scenario(*files, runners=EVERY_RUNNER):
    """The test's `kept` is what the runner holds after these files: results by id."""
    mark = next(_marks)
    for joined, rows in zip(JOINED[: len(files)], files, strict=True):
        joined += _marked(rows, mark)

    def decorate(test):
        test.mark, test.rows = mark, [row for rows in files for row in rows]
        return pytest.mark.parametrize("runner", params(*runners))(test)

    return decorate


def _marked(value, mark, key=None):
    if isinstance(value, dict):
        return {name: _marked(part, mark, name) for name, part in value.items()}
    if isinstance(value, list):
        return [_marked(part, mark, key) for part in value]
    if key == "text":
        return f"{value} {mark}"
    if key == "did":
        return value + mark
    return type(value)(f"{mark}{value}") if key in _IDS else value


def unmarked(results, mark):
    ours = [result for result in results if result["text"].endswith(mark)]
    return json.loads(json.dumps(ours).replace(f" {mark}", "").replace(mark, ""))
