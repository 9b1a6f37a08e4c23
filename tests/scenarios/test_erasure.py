"""A marked word is put into every kind of store, and its posts are deleted in each way there is."""

import gc
import json
import time
import types
from pathlib import Path

import pytest

import moodwire
from tests.files.posts import jetstream, x_deletion, x_post, x_reply
from tests.outside import Receiver
from tests.scenarios.battery import START_S, post, when
from tests.scenarios.runners import Watch, Workers, params, read
from tests.scenarios.test_deletions import account_state, delete, delete_account, x_event
from tests.support import contents, eventually, fetch, incident

pytestmark = pytest.mark.slow

# No other word starts with its first letter, so an index that shares prefixes still spells it out.
WORD = "zqxjvkwy"
TEXT = f"Acme {WORD} #tag"
SKEETS = [
    jetstream("a", START_S * 10**6, text=TEXT, createdAt=when(0)) | {"did": f"did:plc:{name}"}
    for name in ("ann", "bob")
]
ORIGINAL = x_post(70, TEXT, author_id="77", created_at=when(0))
QUOTED = x_post(15, TEXT, created_at=when(0))
# Each way to take words back: the rows that have them, and then the row that does it.
WAYS = [
    ([post("1", TEXT, author="a"), post("2", TEXT, repost_of="1")], delete("1")),
    ([post("3", TEXT, author_id="33"), post("4", TEXT, repost_of="3")], delete_account("33", 9)),
    ([{"id": "5", "text": TEXT, "author_id": "55"}], delete_account("55", 9)),
    ([x_reply(x_post(6, TEXT, created_at=when(0)))], x_deletion(6)),
    (
        [x_reply(x_post(7, "RT", ("retweeted", 70), created_at=when(1)), ORIGINAL)],
        x_event("user_delete", "user", "77"),
    ),
    ([post("8", TEXT)], {"delete": {"status": {"id_str": "8"}}}),
    ([post("9", TEXT)], delete("9") | {"reason": "deleted"}),
    (SKEETS[:1], jetstream("a", START_S * 10**6, "delete")),
    (SKEETS[1:], account_state("bob", "deleted")),
    ([post("10", TEXT, action="context"), post("11", "Why?", reply_to_id="10")], delete("10")),
    (
        [x_reply(x_post(14, "Why?", ("quoted", 15), created_at=when(1)), QUOTED)],
        x_deletion(15),
    ),
    ([post("16", "Look", link_card=TEXT)], delete("16")),
    ([post("12", TEXT), post("13", TEXT, repost_of="12")], post("12", "Acme, no", edits=1)),
]
MARKED, TAKING_BACK = [row for rows, _ in WAYS for row in rows], [row for _, row in WAYS]
OLD_S = -5 * 86_400
PRUNED = [
    post("20", TEXT, OLD_S, author="old"),
    post("21", TEXT, OLD_S, author_id="22"),
    post("23", TEXT, OLD_S, repost_of="21"),
]
REFUSED = post("30", TEXT, created_at="never")


def has_word(data):
    return WORD.encode() in data.lower()


def incidents():
    """A past one that outlasts its marked posts, and an open one that has no others."""
    past, recent = incident(time.time() - 40 * 3600), incident(time.time(), "Zenith")
    for row in past[::2] + recent:
        row["text"] = row["text"].replace("leaking", WORD)
    return past + recent


def brands_with_marked_drivers(runner):
    """At some minutes of the hour, Acme's first calm posts also make a shift in volume."""
    return sorted(shift["brand"] for shift in runner.shifts() if WORD in str(shift["drivers"]))


def segment_files(cluster):
    def get(path):
        return json.loads(fetch(f"{cluster.search_url}/{path}"))

    folders = [
        Path(disk["path"], "indices", index["uuid"])
        for node in get("_nodes/stats/fs")["nodes"].values()
        for disk in node["fs"]["data"]
        for index in get(f"_cat/indices/{cluster.prefix}-*?format=json")
    ]
    try:
        return b"".join(p.read_bytes() for f in folders for p in f.rglob("*") if p.is_file())
    except FileNotFoundError:  # The server has just merged some.
        return segment_files(cluster)


def places_with_word(runner):
    is_cluster = isinstance(runner, Workers)
    flags = "--period", "all", "--format", "json", *["--cluster"] * is_cluster
    places = {
        "results": json.dumps(runner.results()).encode(),
        "shifts": json.dumps(runner.shifts()).encode(),
        "report": read("report", *flags, **runner.settings).stdout.encode(),
    }
    if not is_cluster:
        places["files"] = contents(runner.settings["data_dir"])
    else:
        indices = fetch(f"{runner.cluster.search_url}/{runner.cluster.prefix}-*/_search?q={WORD}")
        places |= {"indices": indices.encode(), "files": segment_files(runner.cluster)}
        places |= dict.fromkeys(runner.cluster.topics_with(WORD.encode()), WORD.encode())
    return {place for place, data in places.items() if has_word(data)}


@pytest.fixture(params=params("watch", "cluster"))
def runner(request, tmp_path):
    settings = {"brands": json.dumps({"Acme": "", "Zenith": ""})}
    if request.param == "watch":
        runner = Watch(tmp_path, **settings)
    else:
        runner = Workers(request, tmp_path, **settings)
        runner.cluster.run("setup", "--partitions", 2, erase_within_hours=4 / 3600)
    with runner:
        yield runner


def test_a_deleted_word_is_left_nowhere(runner):
    rows, is_cluster = incidents(), isinstance(runner, Workers)
    with Receiver(*[503] * 1000) as hook:
        runner.settings["webhook_url"] = hook.url
        runner.start()
        runner.feed([*PRUNED, *rows, REFUSED, *MARKED, post("last", "Hello")])
        eventually(lambda: brands_with_marked_drivers(runner) == ["Acme", "Zenith"])
        (announced,) = [shift["id"] for shift in runner.shifts() if shift["live"]]
        topics = {"tweets", "contexts", "labeled", "dead-letter", "author-changelog"}
        filled = {"results", "shifts", "report", "files", *(topics if is_cluster else ())}
        assert places_with_word(runner) >= filled

        runner.running.pop().kill()
        runner.start(retention_days=3)
        eventually(lambda: not runner.result("20"))
        deletions = [
            delete(row["id"]) for row in (*rows, REFUSED, PRUNED[0]) if WORD in row["text"]
        ]
        runner.feed([*deletions, *TAKING_BACK, delete_account("22", 9), post("end", "Bye")])
        eventually(lambda: WORD not in json.dumps(runner.shifts()))
        hook.statuses.clear()
        runner.restart(erase_within_hours=24 / 3600)
        eventually(lambda: [body["event"] for body in hook.bodies][-1:] == ["ended"])

    assert WORD not in json.dumps(hook.bodies)
    endings = {shift["brand"]: (shift["id"], shift["ending"]) for shift in runner.shifts()}
    assert endings["Zenith"] == (announced, "revised")
    if is_cluster:
        eventually(lambda: not has_word(segment_files(runner.cluster)))
    eventually(lambda: not places_with_word(runner))


def test_a_kept_labeler_holds_no_post_with_a_deleted_word():
    def posts_with_word():
        """Among all that it refers to. Its caches of words and vectors give no text back."""
        seen, due, found = set(), [labeler], []
        while due:
            if id(it := due.pop()) not in seen and not isinstance(it, type | types.ModuleType):
                seen.add(id(it))
                found += [it] if WORD in str(getattr(it, "text", "")) else []
                due += [] if isinstance(it, types.FunctionType) else gc.get_referents(it)
        return found

    labeler = moodwire.Labeler(brands=["Acme"], model="vader")
    labeler.label(MARKED)
    assert len(posts_with_word()) > len(WAYS)
    labeler.label(TAKING_BACK)
    assert posts_with_word() == []
