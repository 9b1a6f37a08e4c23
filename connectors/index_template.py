"""The index template. It is strict, so that no tweet can grow the mapping."""

from typing import Any

from moodwire.records import LABELS, THREADS, Result

FORMAT = 1

_KEYWORD = {"type": "keyword", "ignore_above": 1024}
_KEYWORDS = (
    *("id", "author", "reply_to_id", "conversation_id", "lang", "hashtags"),
    *("label", "model", "model_version", "reason", "brands"),
)


def index_template(prefix: str) -> dict[str, Any]:
    return {
        "index_patterns": [f"{prefix}-tweets-2*"],
        "version": FORMAT,
        # Two templates of one priority may not overlap, as those of nested prefixes might.
        "priority": 200 + len(prefix),
        "template": {
            # A replica where there is a second node, and a green index where there is not.
            "settings": {"number_of_shards": 1, "auto_expand_replicas": "0-1"},
            "mappings": {
                "dynamic": "strict",
                "_meta": {"format": FORMAT},
                "properties": dict.fromkeys(_KEYWORDS, _KEYWORD)
                | {
                    "text": {"type": "text"},
                    "created_at": {"type": "date"},
                    "scores": {"properties": {label: {"type": "float"} for label in LABELS}},
                    "context": {"properties": dict.fromkeys(THREADS, _KEYWORD)},
                },
            },
        },
    }


def index_of(prefix: str, result: Result) -> str:
    """By the tweet's own month, so that a replay lands on the same document.

    Dates from before there were tweets share one index, so that they cannot make thousands.
    """
    time = result.created_at
    month = f"{time:%Y.%m}" if time and time.year >= 2006 else "2005.12"
    return f"{prefix}-tweets-{month}"
