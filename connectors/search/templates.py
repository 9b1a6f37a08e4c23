"""The indices and their templates. Each is strict, so that no tweet can grow a mapping."""

from typing import Any

from moodwire.records import LABELS, THREADS, Result, Tweet

FORMAT = 1

_KEYWORD = {"type": "keyword", "ignore_above": 1024}


def _fields(keywords: str = "", **others: str | dict[str, Any]) -> dict[str, Any]:
    """Each other argument is a field's type, or an object's fields."""
    typed = {name: {"type": of} if isinstance(of, str) else of for name, of in others.items()}
    return {"properties": dict.fromkeys(keywords.split(), _KEYWORD) | typed}


_KEYS = "id author reply_to_id conversation_id author_id repost_of edit_id"
_DRIVER = _fields("term", count="integer", usual="float")
MAPPINGS = {
    "tweets": _fields(
        f"{_KEYS} lang hashtags label model model_version reason brands",
        text="text",
        created_at="date",
        edits="integer",
        **dict.fromkeys(("repost", "muted", "corrected"), "boolean"),
        scores=_fields(**dict.fromkeys(LABELS, "float")),
        context=_fields(" ".join(THREADS)),
    ),
    "shifts": _fields(
        "id brand kind sensitivity ending",
        **dict.fromkeys(("started_at", "detected_at", "ended_at"), "date"),
        live="boolean",
        baseline="float",
        current="float",
        authors="integer",
        reach="integer",
        drivers=_fields(words=_DRIVER, hashtags=_DRIVER, conversations=_DRIVER),
        examples=_fields("id author label", text="text", created_at="date", copies="integer"),
    ),
    # Parents that were only context, without their text: a deletion finds their windows here.
    "parents": _fields(_KEYS, created_at="date", edits="integer"),
    "deletions": _fields("id", created_at="date"),
    # Bluesky sends everyone's deletions. These have reached no tweet of ours so far.
    "strangers": _fields("id", created_at="date", seen_at="date"),
}


def pattern(prefix: str, kind: str) -> str:
    return f"{prefix}-tweets-2*" if kind == "tweets" else f"{prefix}-{kind}"


def template(prefix: str, kind: str) -> dict[str, Any]:
    return {
        "index_patterns": [pattern(prefix, kind)],
        "version": FORMAT,
        # Two templates of one priority may not overlap, as those of nested prefixes might.
        "priority": 200 + len(prefix),
        "template": {
            # A replica where there is a second node, and a green index where there is not.
            "settings": {"number_of_shards": 1, "auto_expand_replicas": "0-1"},
            "mappings": {"dynamic": "strict", "_meta": {"format": FORMAT}, **MAPPINGS[kind]},
        },
    }


def index_of(prefix: str, result: Result | Tweet) -> str:
    """By the tweet's own month, so that a replay lands on the same document.

    Dates from before there were tweets share one index, so that they cannot make thousands.
    """
    time = result.created_at
    month = f"{time.year}.{time.month:02}" if time and time.year >= 2006 else "2005.12"
    return f"{prefix}-tweets-{month}"
