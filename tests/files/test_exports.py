"""Exports as people bring them: other headings, wrappers, times and escapes. All are invented."""

import csv
import io
import json
from pathlib import Path
from zoneinfo import ZoneInfo

import openpyxl
import pytest
from arro3.core import Array, DataType, Table
from arro3.io import write_parquet
from hypothesis import given
from hypothesis import strategies as st

import moodwire
from moodwire import label
from moodwire.cli.app import app
from moodwire.connectors.columns.layouts import Columns
from moodwire.connectors.columns.repair import repaired
from moodwire.connectors.files.reader import Prefixes
from moodwire.errors import MoodwireError
from moodwire.records import Post
from moodwire.streams.pipeline.reconcile import Deletions, reconcile
from tests.files.test_reader import read
from tests.support import at, jsonl

A, B = "1763353458442170369", "1763368557936570370"  # made at at(0) and at(3600)
ONE, TWO = "The lid of my kettle broke", "Mine broke in a week too"
T1, T2 = "2024-03-01T00:00:00Z", "2024-03-01T01:00:00Z"
LA, LB = f"https://x.com/ann/status/{A}", f"https://x.com/bob/status/{B}"
RIGHT = [(A, ONE, "ann", at(0), None), (B, TWO, "bob", at(3600), A)]
ROWS = [
    {"id": A, "text": ONE, "username": "ann", "date": T1, "reply_to_id": None},
    {"id": B, "text": TWO, "username": "bob", "date": T2, "reply_to_id": A},
]


def table(headings, first, second):
    return f"{headings}\n{first}\n{second}\n"


def web(row):
    user = {"rest_id": "7", "core": {"screen_name": row["username"]}}
    user["legacy"] = {"followers_count": 12}
    legacy = {"full_text": row["text"], "created_at": row["date"], "favorite_count": 3}
    legacy["in_reply_to_status_id_str"] = row["reply_to_id"]
    return {"rest_id": row["id"], "core": {"user_results": {"result": user}}, "legacy": legacy}


def entry(row):
    return {"content": {"itemContent": {"tweet_results": {"result": {"tweet": web(row)}}}}}


def parquet(rows):
    columns = {key: Array([row[key] for row in rows], DataType.string()) for key in rows[0]}
    write_parquet(Table.from_pydict(columns), saved := io.BytesIO())
    return saved.getvalue()


BANNER = {"content": {"header": {"text": "Who to follow"}}}
BROUGHT = {
    "words in headings": table(
        "Post URI,Post Content,Posted By,Date Posted,Replying To ID",
        f"{A},{ONE},ann,{T1},",
        f"{B},{TWO},bob,{T2},{A}",
    ),
    "a time of collection, and a year that comes first": table(
        "link,fetched,published,content,meta.author.name,meta.author.short_name,parent_url",
        f"{LA},24/03/02 09:00,24/03/01 00:00,{ONE},Sam,ann,",
        f"{LB},24/03/02 09:00,24/03/01 01:00,{TWO},Sam,bob,{LA}",
    ),
    "hours with an h": table(
        "id,text,user,date,time,reply_to_id",
        f"{A},{ONE},ann,2024-03-01,0h00,",
        f"{B},{TWO},bob,2024-03-01,01 h 00,{A}",
    ),
    "values alone": table(
        "Adresse,Beitrag,Nutzer,Erstellt,in_reply_to",
        f"{LA},{ONE},ann,{T1},",
        f"{LB},{TWO},bob,{T2},{A}",
    ),
    "a display name under a usual heading": table(
        "id,text,user_name,user_username,date,parent_id",
        f"{A},{ONE},Sam,ann,{T1},",
        f"{B},{TWO},Sam,bob,{T2},{A}",
    ),
    "a byline under text": table(
        "Text,Shown_text,ScreenName,UserName,Timestamp,Post link,replyToSID",
        f'"Ann S\n@ann\nMar 1",{ONE},Ann S,@ann,{T1},{LA},NA',
        f'"Bob S\n@bob\nMar 1",{TWO},Bob S,@bob,{T2},{LB},{A}',
    ),
    "other facts about the author": table(
        "id,text,user_created,from_user_timezone,from_user_name,date,parent_id",
        f"{A},{ONE},2010-01-01,London,ann,{T1},",
        f"{B},{TWO},2010-01-01,London,bob,{T2},{A}",
    ),
    "an author whom the links confirm": table(
        "Vertex 1,Vertex 2,Original,Day,Imported ID,Page for Tweet,ParentMessageId",
        f"ann,ann,{ONE},{T1},ID: {A},{LA},",
        f"bob,ann,{TWO},{T2},ID: {B},{LB},TWITTER_2_{A}",
    ),
    "a parent that only a later record has": jsonl(
        {key.replace("reply_to_id", "in_reply_to"): value for key, value in row.items()}
        for row in ROWS
    ),
    "X's posts with a collector's keys": json.dumps(
        {"data": [row | {"public_metrics": {}} for row in ROWS]}
    ),
    "a rounded id": table(
        "Post id,Post permalink,Post text,handle,time,parent_id",
        f"1.76E+18,{LA},{ONE},ann,{T1},",
        f"1.76E+18,{LB},{TWO},bob,{T2},{A}",
    ),
    "lettered ids": table(
        "status_id,text,screen_name,created_at,reply_to_status_id",
        f"x{A},{ONE},ann,{T1},",
        f"x{B},{TWO},bob,{T2},x{A}",
    ),
    "an id with advice in its heading": table(
        "Tweet ID (click to open),text,user,date,to_tweetid",
        f"ID: {A},{ONE},ann,01/03/24 00:00,",
        f"ID: {B},{TWO},bob,01/03/24 01:00,{A}",
    ),
    "a column of zones": table(
        "id,text,user,date,time,tz,parent_id",
        f"{A},{ONE},ann,2024-02-29,19:00,EST,",
        f"{B},{TWO},bob,2024-03-01,02:00,Europe/Paris,{A}",
    ),
    "a zone in the heading": table(
        "id,text,user,Sent (GMT+2),parent_id",
        f"{A},{ONE},ann,2024-03-01 02:00,",
        f"{B},{TWO},bob,2024-03-01 03:00,{A}",
    ),
    "marks in times": table(
        "id,text,user,date,parent_id",
        f'{A},{ONE},ann,"Mar 1, 2024 @ 00:00:00.000",',
        f'{B},{TWO},bob,"1:00 AM · Mar 1, 2024",{A}',
    ),
    "a row above the header": f"{A},{ONE},ann,{T1},\nid,text,user,date,parent_id\n"
    f"{B},{TWO},bob,{T2},{A}\n",
    "a wrapper with a message": json.dumps({"message": "ok", "time": T1, "found": {"hits": ROWS}}),
    "records in envelopes": jsonl({"_index": "a", "timestamp": 2e9, "_source": r} for r in ROWS),
    "records by their ids": json.dumps({row["id"]: row for row in ROWS}),
    "a list of pages": json.dumps([ROWS[:1], ROWS[1:]]),
    "parts one level down": jsonl(
        {
            "id": f"tag:search.twitter.com,2005:{r['id']}",
            "actor": {"handle": r["username"], "postedTime": "2010-01-01"},
            "post": {"body": r["text"], "postedTime": {"$date": r["date"]}},
            "inReplyTo": {"link": r["reply_to_id"] and LA},
        }
        for r in ROWS
    ),
    "a frame by columns": json.dumps({k: {"0": ROWS[0][k], "1": ROWS[1][k]} for k in ROWS[0]}),
    "a frame of lists": json.dumps({key: [row[key] for row in ROWS] for key in ROWS[0]}),
    "a split frame": json.dumps({"columns": [*ROWS[0]], "data": [[*r.values()] for r in ROWS]}),
    "a frame with its schema": json.dumps({"schema": {"fields": [{"name": "id"}]}, "data": ROWS}),
    "X's web reply": json.dumps({"data": {"search": {"entries": [BANNER, *map(entry, ROWS)]}}}),
    "captured web posts": jsonl({"seen": 1, "data": web(row)} for row in ROWS),
    "Parquet": parquet(ROWS),
}


def brief(tweets):
    return [(t.id, t.text, t.author, t.created_at, t.reply_to_id) for t in tweets]


@pytest.mark.parametrize("content", BROUGHT.values(), ids=BROUGHT)
def test_each_export_gives_the_same_conversation(ledger, told, content):
    assert brief(read(ledger, content)) == RIGHT
    assert told == ledger.remarks == []


def test_the_library_reads_a_frames_columns_as_a_files():
    rows = list(csv.DictReader(io.StringIO(BROUGHT["words in headings"])))
    assert brief(label(rows, model="vader")) == RIGHT


def bluesky_view(key, **record):
    return {
        "uri": f"at://did:plc:ann/app.bsky.feed.post/{key}",
        "author": {"did": "did:plc:ann", "handle": "ann.example"},
        "record": {"$type": "app.bsky.feed.post", "text": ONE, "createdAt": T1, **record},
        "likeCount": 4,
    }


FIRST = bluesky_view("a")
SECOND = bluesky_view("b", reply={"parent": {"uri": FIRST["uri"]}})
STATUS = {
    "id": "9",
    "created_at": T1,
    "in_reply_to_id": "8",
    "spoiler_text": "",
    "content": '<p>Q&amp;Z <a href="#">#<span>fail</span></a><br>again</p>',
    "account": {"id": "1", "acct": "ann", "url": "https://a.example/@ann", "followers_count": 5},
}
OTHER_SERVICES = [
    json.dumps({"posts": [FIRST, SECOND]}),
    json.dumps({"feed": [{"post": FIRST}, {"post": SECOND, "reply": {"parent": FIRST}}]}),
    json.dumps({"thread": {"post": FIRST, "replies": [{"post": SECOND}]}}, indent=1),
]


@pytest.mark.parametrize("content", OTHER_SERVICES)
def test_blueskys_replies_give_posts_with_handles(ledger, content):
    first, second = read(ledger, content)
    assert (first.id, first.author, first.likes) == (FIRST["uri"], "ann.example", 4)
    assert (second.reply_to_id, second.created_at) == (first.id, at(0))
    assert first.url == "https://bsky.app/profile/did:plc:ann/post/a"


def test_a_mastodon_status_is_read_as_text_unless_it_is_private(ledger):
    (toot,) = read(ledger, jsonl([STATUS, STATUS | {"id": "10", "visibility": "direct"}]))
    assert brief([toot]) == [
        ("mastodon:9", "Q&Z #fail\nagain", "ann@a.example", at(0), "mastodon:8")
    ]
    assert (toot.followers, ledger.counts) == (5, {"not posts": 1})


def test_reach_is_kept_and_only_a_web_link(ledger):
    first, second = read(
        ledger,
        table(
            "text,url,User Followers,user_likes,Like Count,Retweets,reply_count",
            f'a,{LA},"1,200",99,1.5K,2,0',
            "b,javascript:alert(1),7,99,3,,1",
        ),
    )
    assert (first.url, first.followers, first.likes, first.reposts) == (LA, 1200, 1500, 2)
    assert (second.url, second.reposts, second.replies) == (None, None, 1)


def test_what_was_taken_is_said_and_what_was_not_is_named(ledger):
    said = []
    content = table("Tweet,Name,Fetched,Ref", f"{ONE},Ann,{T1},{A}", f"{TWO},Bob,{T2},{B}")
    read(ledger, content, columns=Columns({}, said.append))
    assert said == [
        "0.txt: reading text from Tweet",
        "0.txt: no column is read as the time. If Fetched is, give --column created_at=Fetched",
        "0.txt: no column is read as the author. If Name is, give --column author=Name",
        "0.txt: no column is read as the id. If Ref is, give --column id=Ref",
    ]
    assert "cannot alert" in ledger.remarks[0]


def test_a_time_of_day_that_cannot_be_read_is_named(ledger):
    said = []
    read(ledger, f"text,date,time\n{ONE},2024-03-01,9.05\n", columns=Columns({}, said.append))
    assert "0.txt: no time of day can be read under time; write it like 09:05" in said
    said.clear()
    read(ledger, f"text,date,time\n{ONE},1709283900,9.05\n", columns=Columns({}, said.append))
    assert not any("time of day" in note for note in said)


def test_a_column_is_chosen_by_position_or_path(ledger):
    bare = f"4,{A},{T1},ann,{ONE}\n0,{B},{T2},bob,{TWO}\n"
    with pytest.raises(MoodwireError, match=r"no header.*--column text=5"):
        read(ledger, bare)
    columns = Columns.parse(["text=5", "id=2", "created_at=3", "author=4"], print)
    assert [row[:4] for row in brief(read(ledger, bare, columns=columns))] == [r[:4] for r in RIGHT]
    nested = json.dumps({"r": [{"a": {"b": ONE}, "c": {"d": "ann"}}]})
    columns = Columns.parse(["text=r.a.b", "author=c.d"], print)
    assert [(t.text, t.author) for t in read(ledger, nested, columns=columns)] == [(ONE, "ann")]


def test_a_year_that_could_be_first_or_last_is_settled_by_the_column_or_asked_for(ledger):
    def days(*dates, **options):
        content = "text,date\n" + "".join(f"a,{date}\n" for date in dates)
        return [str(tweet.created_at.date()) for tweet in read(ledger, content, **options)]

    assert (
        days("24/03/14", "24/03/15") == days("14/03/24", "15/03/24") == ["2024-03-14", "2024-03-15"]
    )
    with pytest.raises(MoodwireError, match="--date-order ymd"):
        days("24/03/14")
    assert days("24/03/14", date_order="ymd") == ["2024-03-14"]


def test_the_users_zone_settles_an_abbreviation(ledger, told):
    content = "text,date\na,2024-03-01 05:30 IST\n"
    assert read(ledger, content) == read(ledger, content, zone=ZoneInfo("Europe/Paris")) == []
    assert "--timezone" in told[0]
    assert read(ledger, content, zone=ZoneInfo("Asia/Kolkata"))[0].created_at == at(0)


def test_quotes_left_inside_a_quoted_text_stay_there(ledger):
    texts = ['It is "sealed"; it drips', 'So "fast" indeed', 'Say "a"; "b" too', 'a; b "c"']
    content = "n;text;id\n" + "".join(f'0;"{text}";"{n}"\n' for n, text in enumerate(texts, 1))
    assert [(t.id, t.text) for t in read(ledger, content)] == list(zip("1234", texts, strict=True))


@pytest.mark.parametrize(
    "written",
    [
        r"b'It\xe2\x80\x99s A&amp;B \xf0\x9f\x98\xa1'",
        r"It\xe2\x80\x99s A&B \xf0\x9f\x98\xa1",
        r"It\u2019s A&B \ud83d\ude21",
        "It<U+2019>s A&amp;amp;B <U+0001F621>",
        "It&#8217;s A&B <ed><U+00A0><U+00BD><ed><U+00B8><U+00A1>",
        "<p>It’s <span>A&amp;B</span> 😡</p>",
        "It<e2><80><99>s A&B <f0><9f><98><a1>",
        "It’s A&B 😡".encode().decode("cp1252"),
        "It’s A&B 😡".encode().decode("mac_roman"),
    ],
)
def test_escaped_and_garbled_text_is_repaired(ledger, written):
    in_json, in_table = jsonl([{"id": 1, "text": written}]), f"id,text\n2,{written}"
    assert [tweet.text for tweet in read(ledger, in_json, in_table)] == ["It’s A&B 😡"] * 2


SOUND = ["café", "“naïve”", "NÃO", "…", "😡", "Ｗide", "ﬁ", r"C:\users\x64", "<3", "<b>", "R&D;"]
SOUND += ["b'day", "?a=1&copy=2", "Привет", "日本語", "IRMÃ", "<ad><be>", r"\u0041", "él…", "£5"]


@given(st.lists(st.sampled_from(SOUND), max_size=6).map(" ".join))
def test_sound_text_stays_as_it_is(text):
    assert repaired(text) == text


@given(st.lists(st.sampled_from([*"\\<>&;#'bxU+", "ed", "a0", "ud83d", "00", "FFFFFF", "Ã"])))
def test_any_escapes_can_be_repaired(pieces):
    assert len(repaired("".join(pieces))) <= len("".join(pieces))


def command(*arguments):
    return app([*arguments, "--model", "vader"], standalone_mode=False) or 0


@pytest.mark.parametrize("content", ['{"data": {"search": {"entries": []}}}', "id,text\n", "[]"])
def test_a_file_without_posts_is_a_failure(capfd, content):
    Path("none").write_text(content)
    Path("one").write_text("text\nhello")
    assert (command("label", "none"), command("label", "one", "none")) == (2, 1)
    assert "none: no post was found" in capfd.readouterr().err


def test_a_table_of_results_keeps_the_inputs_other_columns():
    Path("a.csv").write_text(f"id,text,label,=Case,delta\n2,{TWO},x,=1+1,-5\n1,{ONE},y,k,3\n")
    Path("b.jsonl").write_text(jsonl([{"id": 3, "text": "hi", "shop": {"town": "Ely"}}]))
    for name in ("out.csv", "out.xlsx"):
        assert command("label", "a.csv", "b.jsonl", "-o", name) == 0
    with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [[row[0], *row[-4:]] for row in csv.reader(file)]
    assert rows == [
        ["id", "input_label", "'=Case", "delta", "shop.town"],
        ["2", "x", "'=1+1", "-5", ""],
        ["1", "y", "k", "3", ""],
        ["3", "", "", "", "Ely"],
    ]
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert "f" not in {cell.data_type for row in sheet.iter_rows() for cell in row}


def test_a_prefix_keeps_apart_files_that_number_their_rows(ledger):
    first = "id,text,reply_to_id\n1,a,\n2,b,1\n"
    second = jsonl([{"id": 1, "text": "c"}, {"id": 2, "action": "delete"}])
    tweets = read(ledger, first, second, prefixes=Prefixes.parse(["{file}:"]))
    posts = [(t.id, t.reply_to_id) for t in tweets if isinstance(t, Post)]
    assert posts == [("0:1", None), ("0:2", "0:1"), ("1:1", None)]
    tweets = read(ledger, first, second, prefixes=Prefixes.parse(["1.txt=b-"]))
    assert [t.id for t in tweets if isinstance(t, Post)] == ["1", "2", "b-1"]
    assert [t.text for t in read(ledger, first, second) if isinstance(t, Post)] == ["a"]


def test_a_prefix_also_goes_before_the_id_under_which_a_release_stored_the_row(ledger):
    (post,) = read(ledger, "id,text\n`17`,Late\n", prefixes=Prefixes.parse(["b-"]))
    assert post.ids == ["b-17", "b-`17`"]


def test_a_status_in_two_servers_files_counts_once(ledger):
    """Each server gives it another number, and only its home server keeps the milliseconds."""
    here = STATUS | {"uri": "https://a.example/9", "created_at": "2024-03-01T00:00:00.250Z"}
    there = here | {"id": "77", "created_at": "2024-03-01T00:00:00.000Z"}
    other = there | {"id": "78", "uri": "https://b.example/78"}
    posts = read(ledger, jsonl([here]), jsonl([there, other]))
    assert ([p.id for p in posts], ledger.counts) == (
        ["mastodon:77", "mastodon:78"],
        {"repeated": 1},
    )
    results = moodwire.label([here, there, other], model="vader")
    assert [result.id for result in results] == ["mastodon:77", "mastodon:77", "mastodon:78"]
    batch = [post for status in (here, there) for post in read(ledger, jsonl([status]))]
    assert [its.verdict for its in reconcile(batch, {}, Deletions())] == ["new", "repeated"]
