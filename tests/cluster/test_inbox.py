"""The inbox, copies and the operators of a search, on both stores."""

import pytest
from msgspec.structs import replace

from moodwire.connectors.stores import queries as base
from moodwire.connectors.stores.sqlite import text_index
from moodwire.errors import MoodwireError
from moodwire.model.serving.labeler import BatchLabeler
from moodwire.ports import Handling, Reply, Selection
from moodwire.records import SAMPLE_HASHES, ConflictError, DeletePost, InContext, Post, Result
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.pipeline.labelling import Labelling
from moodwire.streams.pipeline.windows import ContextBuilder, batches_of
from tests.cluster.test_stores import HOUR, START_S, ids, search_server, sqlite
from tests.support import at

NAMES = ["Acme", "Zenith"]
BRANDS = Brands(dict.fromkeys(NAMES, ""), muted=["bot", "zenithcares"])
LABELLING = Labelling(BatchLabeler.load("vader", {"en": "tests.scripted:SCORER"}))
COPIED = "my Acme kettle is a negative thing"


@pytest.fixture(params=["sqlite", pytest.param("search server", marks=pytest.mark.servers)])
def it(request):
    yield from sqlite() if request.param == "sqlite" else search_server(request)


def add(it, *posts):
    (items,) = batches_of(posts, len(posts), ContextBuilder(100, BRANDS.named_in_context))
    it.write(items, LABELLING(items, BRANDS)[1])


def shown(it, closed=False, **chosen):
    found = it.queries.inbox(Selection(**chosen), NAMES, 99, closed)
    return " ".join(item.result.id for item in found.items)


def test_a_team_can_empty_the_inbox(it, monkeypatch):
    add(
        it,
        Post("old", "Acme complaint one", "a", at(0)),
        Post("new", "Acme complaint two", "b", at(10)),
        Post("known", "Acme question", "c", at(20), followers=5000),
        Post("hurt", "Acme harm and Zenith praise", "d", at(30)),
        Post("gone", "Zenith leaving", "e", at(40)),
        Post("hello", "@Acme is it Tuesday", "f", at(50), followers=10**6),
        *(Post(f"copy{n}", COPIED, f"g{n}", at(60 + n)) for n in range(3)),
        Post("later", COPIED, "h", at(100 * HOUR)),
        Post("repost", "Acme complaint one", "i", at(70), repost=True, repost_of="old"),
        Post("own", "Acme complaint noted", "acmehelp", at(70)),
        Post("bot", "Acme complaint again", "bot", at(90), "known"),
        *(Post(i, f"@Acme {i} negative", "j", at(80)) for i in ("news", "advert")),
        *(
            Post(text, text, "k", at(80))
            for text in ("@Acme praise", "@ann Acme it is", "acme harm")
        ),
    )
    assert shown(it) == "hurt gone known copy0 later old new hello"
    assert shown(it, brand="Zenith") == shown(it, facets={"intent": ["leaving"]}) == "gone"
    assert shown(it, words="one OR kettle", start=START_S + 61) == "later"
    inbox = it.queries.inbox(Selection(facets={"intent": ["other"]}), NAMES, 1)
    assert inbox.waiting == {"complaint": 2, "harm": 1, "leaving": 1, "other": 3, "question": 1}
    ((item,), older) = inbox.items, inbox.older
    assert (item.brand, item.copies, older, len(ids(it, copies=item.key))) == ("Acme", 3, 0, 4)

    it.queries.close("copy0", "Acme", " Rang her ")
    with pytest.raises(ConflictError):
        it.queries.close("copy0", "Acme", "Mine")
    with pytest.raises(MoodwireError, match="200 characters"):
        it.queries.close("old", "Acme", "a" * 201)
    assert it.queries.close("old", "Zenith") is None
    add(
        it,
        Post("r1", "Sorry", "AcmeHelp", at(600), "old"),
        Post("r2", "Still sorry", "AcmeHelp", at(900), "old"),
        Post("r3", "Do stay", "zenithcares", at(240), "gone"),
        Post("r4", "Come to us", "zenithcares", at(240), "new"),
    )
    assert shown(it) == "hurt known later new hello"
    closed = it.queries.inbox(Selection(), NAMES, 9, closed=True).items
    assert [(i.result.id, i.result.facet("note", i.brand), i.reply) for i in closed] == [
        ("copy0", "Rang her", None),
        ("old", None, Reply("r1", START_S + 600)),
        ("gone", None, Reply("r3", START_S + 240)),
    ]
    assert it.queries.answers(Selection(), NAMES) == Handling(8, 2, 1, 400, False)
    assert it.queries.answers(Selection(words="one"), NAMES) == Handling(1, 1, 0, 600, False)
    assert ids(it, corrected=True) == ids(it, brand="Acme", corrected=True) == []

    fresh = Result.unscored(InContext(Post("copy0", "")))
    it.queries.update(["copy0"], lambda result: result.rescore(fresh, ()))
    add(it, Post("copy0", COPIED, "g0", at(60), edits=1))
    it.delete([DeletePost("r3")])
    assert shown(it, closed=True) == "copy0 old"
    assert it.queries.reopen("copy0", "Acme").facets_of("Acme") == {}
    it.queries.close("hurt", "Acme", "Her number is 555")
    it.delete([DeletePost("hurt")])
    assert (shown(it, closed=True), it.queries.facet_names()) == ("old", [])

    monkeypatch.setattr(base.BaseQueries, "most_candidates", 2)
    inbox = it.queries.inbox(Selection(), NAMES, 9)
    assert ([item.result.id for item in inbox.items], inbox.older) == (
        ["gone", "copy2", "later"],
        6,
    )
    assert it.queries.answers(Selection(), NAMES).estimated


def test_a_customers_own_case_leads_its_rank_unless_another_post_reaches_far(it):
    texts = {
        "aside": "@ann Acme is a negative complaint",
        "slogan": "Acme is a negative complaint #AcmeOut",
        "remark": "Acme is a negative complaint too",
        "mine": "Acme, I’m sending a negative complaint",
        "asked": "@AcmeUK Acme, I’m making a negative complaint",
        "order": "@Acme a negative complaint: where is my order?",
        "hurt": "@ann Acme does harm",
    }
    add(it, *(Post(id, text, id, at(n)) for n, (id, text) in enumerate(texts.items())))
    add(it, Post("star", "What a negative complaint Acme is", "star", at(9), followers=10**4))
    assert shown(it) == "hurt star order asked mine remark slogan aside"


def test_a_small_sample_a_long_feed_and_many_values_lose_nothing(it, monkeypatch):
    monkeypatch.setattr("moodwire.connectors.stores.search.queries._MOST_STANDINGS", 2)
    posts = [Post(f"p{n}", "Acme", "a", at(n * HOUR // 2), source=f"s{n % 5}") for n in range(100)]
    add(it, *posts)
    feed = it.queries.feed(Selection(end=START_S + 49 * HOUR - 1), 200)
    assert [result.id for result in feed] == [post.id for post in posts[97::-1]]
    assert [its.total for its in it.queries.count_by(Selection(), "source").values()] == [20] * 5
    lowest = [post.id for post in posts if post.sample_hash < 0.05 * SAMPLE_HASHES]
    assert [result.id for result in it.queries.sample(Selection(), 5)] == lowest != []


def test_posts_without_words_are_no_copies_of_each_other():
    assert base.Keys.of(Post("1", "@AcmeCustomerSupport 👍")).wording is None


def test_a_backlog_is_found_and_deleted_before_its_text_is_indexed():
    for it in sqlite():
        backlog = [InContext(Post(str(n), f"word{n % 2}", None, at(n))) for n in range(1000)]
        for items in (backlog[:500], backlog[500:]):
            it.write(items, list(map(Result.unscored, items)))
            it.delete([DeletePost(items[0].tweet.id)])
            assert text_index.lag(it.store._db)
            assert it.queries.count(Selection(words="word0")).total in (249, 498)
        assert it.queries.count(Selection(words="word0")).total == 498
        it.write(backlog, list(map(Result.unscored, backlog)))
        it.write([], [])
        assert not text_index.lag(it.store._db)
        it.store._db.execute("INSERT INTO search (search, rank) VALUES ('integrity-check', 1)")


def test_copies_with_additions_are_counted_together_and_searches_ask_about_results(it):
    short, long = "Our kettle’s on fleek.", "Acme is to close its old factory in the north by May"
    texts = [f"Why “@Acme: {short} http://t.co/{n}”" for n in range(2)]
    texts += [f"No. RT @Acme: {short}", "@Acme: Our kettle's on fleek. What?"]
    texts += [f"wow {long}", f"{long} so negative", f"{long} #news", f"Read this: {long} t.co/a"]
    texts += ["Thanks for the help Acme"] * 2 + ["Thanks for the help Acme gave us last year"]
    texts += ["I can’t :D", "I cant, 50% <3", "I can, 50 of 3, vitamin D, harm Acme wish"]
    add(
        it,
        *(Post(f"{n:x}", t, f"u{n}", at(n), followers=n, source="X") for n, t in enumerate(texts)),
    )
    groups = it.queries.copies(Selection(brand="Acme"), 5)
    opened = sorted("".join(ids(it, brand="Acme", copies=group.key)) for group in groups)
    assert opened == ["0123", "4567", "89"]
    assert sorted((g.result.id, g.size, g.labels) for g in groups)[1] == ("4", 4, [1, 3, 0])
    assert it.queries.copies_of(Selection(), it.queries.named(["2"])[0]).size == 4
    with pytest.raises(MoodwireError, match="copies"):
        ids(it, copies="fleek")
    for words, expected in {
        "can't": "bc",
        ":D": "b",
        "50% <3": "c",
        "label:negative OR intent:harm": "5d",
        "vitamin intent:harm source:x": "d",
        "acme intent:wish": "d",
        "followers:>11 -intent:harm": "c",
        "followers:<1 OR source:y": "0",
    }.items():
        assert "".join(ids(it, words=words)) == expected, words
        assert it.queries.count(Selection(words=words)).total == len(expected)

    add(
        it, *(Post(id, "Acme", id, at(70), to, lang="es", likes=2) for id, to in ("x0", "yx", "zy"))
    )
    edges, (last,) = [START_S, START_S + 60, START_S + 120], it.queries.named(["z"])
    assert [post.id for post in it.queries.ancestors(last)] == ["0", "x", "y"]
    assert it.queries.unscored(edges) == {"all": [0, 3], "Acme": [0, 3]}
    assert it.queries.volumes(edges) == [14, 3]
    included = Selection(brand="Acme", show="included")
    assert (it.queries.count(included).total, it.queries.engagement(included)) == (15, 6)
    assert it.queries.engagement(replace(included, end=START_S + 60)) == 0
