"""The indices' names and mappings. No mapping is dynamic, so no tweet or facet can grow one."""

from typing import Any

from moodwire.records import LABELS, THREADS, Tweet

_KEYWORD = {"type": "keyword", "ignore_above": 1024}
_UNINDEXED = {"type": "object", "enabled": False}


def _fields(keywords: str = "", **others: str | dict[str, Any]) -> dict[str, Any]:
    """An object's mapping. Each named argument is a field's type, or its whole mapping."""
    typed = {name: {"type": of} if isinstance(of, str) else of for name, of in others.items()}
    return {"properties": dict.fromkeys(keywords.split(), _KEYWORD) | typed}


_DRIVER = _fields("term", count="integer", usual="float")
_TWEET = _fields(
    "id author reply_to_id conversation_id lang author_id repost_of edit_id url source "
    "original_author_id quote_of source_file",
    text="text",
    link_card="text",
    created_at="date",
    edited_at="date",
    original_at="date",
    undated="boolean",
    edits="integer",
    repost="boolean",
    **dict.fromkeys(("followers", "likes", "reposts", "replies"), "long"),
)
_RESULT = _fields(
    "hashtags label intent model model_version reason brands language topics",
    muted="boolean",
    promotional="boolean",
    corrected="boolean",
    scores=_fields(**dict.fromkeys(LABELS, "float")),
    context=_fields(" ".join(THREADS)),
    facets=_UNINDEXED,
    # See `as_document`. Each facet that has no field is indexed in this one, as NAME=VALUE.
    keys=_fields(
        "facets account other_answers",
        **dict.fromkeys(("lot", "author", "wording", "engagement", "urgency"), "long"),
        invisible="boolean",
    ),
    **_TWEET["properties"],
)
MAPPINGS = {
    # The alias is a second derived id, for a row that had none of its own.
    "tweets": _fields(
        "alias",
        mentions=_UNINDEXED,
        only_mentions_corrected="boolean",
        past_corrections=_UNINDEXED,
        checks=_fields("brand label"),
        **_RESULT["properties"],
    ),
    # Kibana's Lens charts no nested fields, so each mention is also a document of its own.
    # Its other facets are plain keys there, which are kept and shown without being mapped.
    "mentions": _fields("brand via excluded", other_meaning="boolean", **_RESULT["properties"])
    | {"dynamic": "false"},
    "shifts": _fields(
        "id brand kind sensitivity ending routes earliest_id most_copied_id",
        **dict.fromkeys(("started_at", "detected_at", "ended_at"), "date"),
        **dict.fromkeys(("updated_at", "announced_at", "turned_at"), "date"),
        summary="text",
        pages="boolean",
        peak="float",
        latest="float",
        multiple="float",
        grade="integer",
        posts="integer",
        live="boolean",
        demo="boolean",
        baseline="float",
        current="float",
        authors="integer",
        reach="integer",
        drivers=_fields(words=_DRIVER, hashtags=_DRIVER, conversations=_DRIVER),
        themes=_fields("name query", count="integer"),
        brands={"type": "alias", "path": "brand"},  # so that one filter in Kibana suits every index
        examples=_fields("id author label", text="text", created_at="date", copies="integer"),
    ),
    "hours": _fields("key", hour="long", value="binary"),  # the detectors' tallies
    "shared": _fields(value="binary", expires_s="double"),  # the key-value port's, by `_id`
    "parents": _TWEET,  # tweets that were only context
    "deletions": _fields("id kind", created_at="date"),
    # Bluesky sends everyone's deletions. These have reached no tweet of ours so far.
    "strangers": _fields("id kind", created_at="date", seen_at="date"),
    # The ids by which a deletion still finds a pruned tweet, while `labeled` may hold its result.
    "pruned": _fields(
        "id edit_id repost_of author_id original_author_id alias",
        **dict.fromkeys(("created_at", "original_at", "pruned_at"), "date"),
        undated="boolean",
    ),
}


def pattern(prefix: str, kind: str) -> str:
    return f"{prefix}-{kind}-2*" if kind in ("tweets", "mentions") else f"{prefix}-{kind}"


def index_of(prefix: str, kind: str, tweet: Tweet) -> str:
    """The index for the tweet's own month, so that a replay lands on the same document.

    Dates from before there were tweets share one index, so that they cannot make thousands.
    """
    time = tweet.created_at
    month = f"{time.year}.{time.month:02}" if time and time.year >= 2006 else "2005.12"
    return f"{prefix}-{kind}-{month}"
