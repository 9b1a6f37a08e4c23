"""Columns whose headings mislead, titles, markup and stand-ins. All the exports are invented."""

import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moodwire import label
from moodwire.connectors.columns.layouts import Columns
from moodwire.connectors.columns.repair import as_plain_text, without_markup
from moodwire.errors import MoodwireError
from moodwire.records import Post
from moodwire.streams.pipeline.reconcile import Deletions, reconcile
from moodwire.text.authors import is_stand_in
from tests.files.test_reader import read
from tests.support import at, jsonl

TEXTS = ["The lid of my kettle broke", "Mine broke in a week too", "Did they send you a new one?"]
IDS = ["7340000000000000001", "7340000000000000002", "7340000000000000003"]
NAMES, TIMES = ["ann_k", "bob.r", "cy7"], [at(0), at(4017), at(3 * 86_400 + 33)]
ISO, UNIX = [time.isoformat() for time in TIMES], [int(time.timestamp()) for time in TIMES]
PARENTS = [None, IDS[0], IDS[0]]
TALK = {"id": IDS, "text": TEXTS, "username": NAMES, "date": ISO, "parent_id": PARENTS}
TITLES = ["Acme lets me down", "Never again", "Five Stars"]
TITLED = [f"{title}\n{text}" for title, text in zip(TITLES, TEXTS, strict=True)]


def records(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def as_csv(columns):
    csv.writer(text := io.StringIO()).writerows([columns, *zip(*columns.values(), strict=True)])
    return text.getvalue()


FORMS = {
    "table": as_csv,
    "lines": lambda columns: jsonl(records(columns)),
    "wrapped": lambda columns: json.dumps({"page": 1, "found": records(columns)}, indent=1),
}
in_each_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


def talk(*without, **columns):
    return {name: cells for name, cells in TALK.items() if name not in without} | columns


def told_of(ledger, content, *options):
    said = []
    return read(ledger, content, columns=Columns.parse(list(options), said.append)), " ".join(said)


MISLEADING = {
    "a category under a usual heading": talk("text", content=["photo"] * 3, caption=TEXTS),
    "a category that is longer": talk(
        "text", content_kind=["Forum Post Reply"] * 3, content_raw=TEXTS
    ),
    "a time of saving": talk(
        "date", posted=ISO, created_at=[at(9e6 - n).isoformat() for n in range(3)]
    ),
    "a relative time": talk("date", time=["3 days ago"] * 3, time_guessed=UNIX),
    "a local time": talk(
        date=[f"{at(unix - UNIX[0] + 19_800):%m/%d/%Y %H:%M}" for unix in UNIX], epoch=UNIX
    ),
    "a thread's id": talk("id", post_id=["t77"] * 3, comment_id=IDS),
    "a post's id beside each comment's": talk("id", post_id=["t1", "t2", "t3"], comment_id=IDS),
    "a shared id under the plainest heading": talk(id=["9"] * 3, message_id=IDS),
    "TikTok's names": talk("id", "username", "parent_id", cid=IDS, uniqueId=NAMES)
    | {"repliesToId": PARENTS},
    "an id that only the parents show": talk("id", "parent_id", rpid=IDS, reply_id=PARENTS),
    "a reference": talk("parent_id", referencedMessageId=PARENTS),
    "ids in quotes": talk(
        id=[f"'{id}'" for id in IDS], parent_id=[id and f"‘{id}’" for id in PARENTS]
    ),
    "guessed ids in quotes": talk("id", message_id=[f"'{id}'" for id in IDS]),
    "the title of a video": talk(title=["We test ten kettles"] * 3, parent_id=[None] * 3),
    "a product's title": talk(product_title=TITLES),
    "a title that repeats the text": talk(title=[f"{text[:12]}…" for text in TEXTS]),
    "a day of purchase": talk(experience_date=["2024-01-03", "2024-02-04", "2024-02-15"]),
}


@in_each_form
@pytest.mark.parametrize("columns", MISLEADING.values(), ids=MISLEADING)
def test_values_outweigh_headings(ledger, told, form, columns):
    found = [(t.id, t.text, t.author, t.created_at) for t in read(ledger, form(columns))]
    assert found == list(zip(IDS, TEXTS, NAMES, TIMES, strict=True))
    if any(columns.get("parent_id", PARENTS)):
        assert [tweet.reply_to_id for tweet in read(ledger, form(columns))] == PARENTS
    assert told == []


def test_an_export_without_its_texts_gives_nothing_and_says_so(ledger):
    kinds = {"Content Type": ["Blog Post", "Blog Comment", "Video"]}
    content = as_csv(talk("text", **kinds, Snippet=[""] * 3, Headline=[""] * 3))
    tweets, said = told_of(ledger, content)
    assert (tweets, ledger.counts) == ([], {"set aside": 3})
    assert "nothing under Snippet" in said
    with pytest.raises(MoodwireError, match="no column of text"):
        read(ledger, as_csv(talk("text", **{"Content Type": ["Video"] * 3})))


def test_an_earlier_time_that_may_be_the_right_one_is_named(ledger):
    later = [at(9e6 + 7200 * n).isoformat() for n in range(3)]
    tweets, said = told_of(ledger, as_csv(talk("date", created_at=later, timestamp=ISO)))
    assert tweets[0].created_at == at(9e6)
    assert "--column created_at=timestamp" in said


@in_each_form
def test_comments_with_only_their_threads_id_are_kept_apart_and_from_its_post(ledger, form):
    comments = read(ledger, form(talk("id", "date", "parent_id", post_id=["t77"] * 3)))
    assert [(c.text, c.conversation_id) for c in comments] == [(text, "t77") for text in TEXTS]
    outcomes = reconcile(comments, {"t77": Post("t77", "Which kettle?")}, Deletions())
    assert [outcome.verdict for outcome in outcomes] == ["new"] * 3


@in_each_form
def test_a_channels_id_is_not_its_commenters(ledger, form):
    ids = ["UC1a", "UC2b", "UC3c"]
    tweets = read(ledger, form(talk(channelId=["UC9z"] * 3, authorChannelId=ids)))
    assert [tweet.author_id for tweet in tweets] == ids
    assert {t.author_id for t in read(ledger, form(talk(channelId=["UC9z"] * 3)))} == {None}


@in_each_form
@pytest.mark.parametrize(
    ("title", "body"),
    [
        ("title", "selftext"),
        ("Headline", "review"),
        ("review_title", "review_body"),
        ("summary", "reviewText"),
        ("title", "description"),
        ("Subject", "Message"),
        ("title", "feedback"),
    ],
)
def test_a_title_comes_before_its_body(ledger, form, title, body):
    columns = talk("text", "parent_id", **{title: TITLES, body: TEXTS})
    assert [tweet.text for tweet in read(ledger, form(columns))] == TITLED


@in_each_form
def test_a_title_stands_alone_without_a_body_and_a_reply_has_none(ledger, form):
    columns = talk(title=TITLES, text=["[removed]", None, TEXTS[2]], parent_id=[None, None, "5"])
    assert [tweet.text for tweet in read(ledger, form(columns))] == [*TITLES[:2], TEXTS[2]]


@in_each_form
def test_an_articles_description_makes_up_for_a_body_that_is_cut_or_missing(ledger, form):
    leads = ["The maker recalls its kettles.", "Acme has said no more yet.", "Nobody reads this."]
    bodies = ["Shops began to clear th… [+2310 chars]", None, TEXTS[2]]
    columns = talk("text", "parent_id", title=TITLES, description=leads, content=bodies)
    assert [tweet.text for tweet in read(ledger, form(columns))] == [
        f"{TITLES[0]}\n{leads[0]}\nShops began to clear th…",
        f"{TITLES[1]}\n{leads[1]}",
        TITLED[2],
    ]


def test_the_user_may_name_a_title_or_refuse_one(ledger):
    content = as_csv(talk("parent_id", title=["Other", "words", "here"], lead=TITLES))
    for options, texts in [
        (["text=lead", "text=text"], TITLED),
        (["title=lead"], TITLED),
        (["title="], TEXTS),
    ]:
        assert [tweet.text for tweet in told_of(ledger, content, *options)[0]] == texts


def test_the_title_of_a_page_or_an_error_is_no_post(ledger):
    video = {"id": "v1", "title": "Ten kettles", "published": ISO[0]}
    page = {"video": video, "links": [{"title": "Our shop"}], "comments": records(TALK)}
    error = {"title": "Too Many Requests", "detail": "Try again in a while"}
    assert [tweet.text for tweet in read(ledger, jsonl([page, error]))] == TEXTS


def test_json_below_another_line_is_not_taken_for_a_table(ledger):
    with pytest.raises(MoodwireError, match="other lines above its JSON"):
        read(ledger, "// saved today\n" + json.dumps({"text": ["a", "b"]}, indent=1))


def test_a_text_in_parts_is_joined(ledger):
    parts = ["My ", {"type": "hashtag", "text": "#Acme"}, " fan ", {"type": "bold", "text": "hums"}]
    (tweet,) = read(ledger, json.dumps({"name": "Fans", "messages": [{"id": 1, "text": parts}]}))
    assert tweet.text == "My #Acme fan hums"


@in_each_form
def test_what_stands_in_for_a_post_or_an_author_is_neither(ledger, form):
    texts = ["[deleted]", "This comment has been removed by the author.", "The app was removed"]
    (tweet,) = read(ledger, form(talk(text=texts, username=["ann", "bob", "Amazon Customer"])))
    assert (tweet.text, tweet.author, ledger.counts) == (texts[2], None, {"not posts": 2})


def test_a_handle_with_a_hyphen_is_one_persons():
    assert [is_stand_in(name) for name in ("linux-user", "Google-Nutzer")] == [False, True]


@in_each_form
def test_markup_goes_and_what_only_looks_like_it_stays(ledger, form):
    texts = {
        '<a href="/?a&amp;b">#Acme</a> <3<br /><br>don&#39;t <sigh>': "#Acme <3\n\ndon't <sigh>",
        "1 < 2 and the <b> tag": "1 < 2 and the <b> tag",
        "Write &lt;br&gt; or &lt;/b&gt;": "Write <br> or </b>",
    }
    assert [tweet.text for tweet in read(ledger, form(talk(text=[*texts])))] == [*texts.values()]


@given(st.lists(st.sampled_from([*'<>/ \n="&!-', "a", "b", "br", "<p>", "<![", "script"])))
def test_any_markup_can_be_read(pieces):
    markup = "".join(pieces)
    assert max(len(without_markup(markup)), len(as_plain_text(markup) or "")) <= len(markup)


@pytest.mark.parametrize(
    ("sources", "kept"),
    [
        (["reddit", "news", "reddit"], True),
        (["Hootsuite", "Twitter for iPhone", "Twitter Web App"], False),
        ([f"https://news.example/{n}" for n in range(3)], False),
    ],
)
def test_a_source_is_no_app_and_no_link(ledger, sources, kept):
    tweets = read(ledger, as_csv(talk(Source=sources)))
    assert [tweet.source for tweet in tweets] == (sources if kept else [None] * 3)


def test_the_library_reviews_rows_as_a_file_is():
    rows = [*records(talk("parent_id", title=TITLES)), {"text": "[deleted]"}]
    results = label([*rows, "<b>Acme</b><br>again"], model="vader")
    assert [result.text for result in results if result.label] == [*TITLED, "Acme\nagain"]
