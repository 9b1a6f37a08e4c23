"""The library and the command read every JSON record alike."""

import json
from pathlib import Path

import msgspec
import pandas
import polars
import pytest

import moodwire
from tests.files.posts import jetstream, uri, x_deletion, x_post, x_reply
from tests.files.test_exports import BROUGHT, OTHER_SERVICES, STATUS
from tests.files.test_reader import SAVED
from tests.files.test_shapes import EXPORTS, ID, NEXT, V1
from tests.support import in_process, jsonl, parsed

LONG = V1 | {
    "text": "I loved my Acme kettle…",
    "extended_tweet": {"full_text": "I loved my Acme kettle until it broke. Awful, horrible junk"},
}
REPLY = x_reply(x_post(2, "Same here", ("replied_to", 1), conversation_id="1"), x_post(1, "Acme"))
MORE = {
    "a long v1.1 post and its repost": [
        LONG,
        {"id_str": NEXT, "retweeted_status": LONG, "text": "RT"},
    ],
    "an archived post": [{"tweet": {"id_str": ID, "full_text": "Acme &amp; I"}}],
    "a parent that is context": [REPLY],
    "Mastodon": [STATUS, STATUS | {"id": "10", "visibility": "direct"}],
    "deletions": [V1, x_deletion(ID), x_post(NEXT, "kept"), {"limit": {"track": 1}}],
    "Jetstream": [
        jetstream("a", 1709251200000000, text="I love Acme"),
        jetstream("b", 1709251200000001, collection="repost", subject={"uri": uri("a")}),
        jetstream("a", 1709251200000002, "update", text="I hate Acme"),
    ],
}


def records_in(content):
    """The values of a JSON file, however they are laid out."""
    values, rest = [], content
    while rest := rest.lstrip(",\n"):
        value, end = json.JSONDecoder().raw_decode(rest)
        values += value if isinstance(value, list) else [value]
        rest = rest[end:]
    return values


FILES = SAVED | BROUGHT | EXPORTS | {f"Bluesky {n}": its for n, its in enumerate(OTHER_SERVICES)}
SHAPES = MORE | {
    name: records_in(content)
    for name, content in FILES.items()
    if isinstance(content, str) and content.startswith(("{", "["))
}


def by_command(records):
    Path("in.jsonl").write_text(jsonl(records))
    in_process("label", "in.jsonl", "--model", "vader", "--brand", "Acme", "-o", "out.jsonl")
    return {r["id"]: r | {"source": None} for r in parsed(Path("out.jsonl").read_text())}


def vader():
    return moodwire.Labeler(model="vader", brands=["Acme"])


@pytest.mark.parametrize("records", SHAPES.values(), ids=SHAPES)
def test_each_shape_gives_the_commands_results(records):
    due, labeler = by_command(records), vader()
    results = labeler.label(records)
    assert len(results) == len(records)
    assert all(result.label or result.reason for result in results)
    if any("posts, but a row has one result" in (result.reason or "") for result in results):
        # The labeler has read a page's posts all the same, so each now gets the result it had.
        results = labeler.label([{"id": id, "text": its["text"]} for id, its in due.items()])
    found = msgspec.json.decode(msgspec.json.encode([r for r in results if r.label]))
    assert {result["id"]: result for result in found} == due != {}


@pytest.mark.parametrize("kind", [list, iter, pandas.DataFrame, polars.DataFrame])
def test_a_long_post_is_labelled_on_its_whole_text(kind):
    short = {key: value for key, value in V1.items() if key != "extended_tweet"} | {"id_str": NEXT}
    first, second = vader().label(kind([LONG, short]))
    assert (first.text, first.label) == (LONG["extended_tweet"]["full_text"], "negative")
    assert second.text == "Late…"


@pytest.mark.parametrize("kind", [list, iter, pandas.DataFrame])
def test_a_tables_row_is_read_by_its_headings_though_they_are_xs_keys(kind):
    row = {"id": ID, "text": "Late", "author": "Ann", "referenced_tweets": "[]"}
    (result,) = vader().label(kind([row]))
    assert (result.id, result.text, result.author) == (ID, "Late", "ann")


@pytest.mark.parametrize("kind", [list, iter])
def test_a_row_without_one_public_post_keeps_its_place_and_says_why(kind):
    page = x_reply([x_post(3, "Good"), x_post(4, "Bad")])
    context = {"id": "5", "text": "Acme", "action": "context"}
    rows = [STATUS | {"visibility": "direct"}, page, context, x_deletion(9), REPLY]
    *unlabelled, reply = vader().label(kind(rows))
    assert [(result.label, result.text, result.reason) for result in unlabelled] == [
        (None, "", "is no public post"),
        (None, "", "holds 2 posts, but a row has one result; give each post as a row"),
        (None, "", "is only context"),
        (None, "", "is a deletion"),
    ]
    assert (reply.context.conversation, reply.brands) == (["1"], ["Acme"])


@pytest.mark.parametrize(
    "row",
    [
        {"text": "Late again", "votes": {1: 2}},
        {"id": 1, "comment": "Late again", "action": "delete", "reason": "spam"},
    ],
    ids=["numbers as keys", "a moderator's note that looks like X's deletion"],
)
def test_a_rows_other_cells_do_not_hide_its_text(row):
    (result,) = vader().label([row])
    assert (result.text, result.reason) == ("Late again", None)
