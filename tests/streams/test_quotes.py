"""Quotes and link cards in each shape, and in a store. tests/scenarios has the runners."""

from contextlib import closing

import msgspec
import pytest

import moodwire
from moodwire.connectors.kafka.tweets import TweetRecords
from moodwire.connectors.stores.sqlite.catalogue import SqliteCatalogue
from moodwire.connectors.stores.sqlite.queries import SqliteQueries
from moodwire.connectors.stores.sqlite.store import SqliteStore
from moodwire.ledger import Ledger
from moodwire.model.serving.labeler import BatchLabeler
from moodwire.records import Change, DeletePost, Parent, Post, Quoted
from moodwire.streams.backfill.revisions import Relabelling, Rematching, revise
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.embedded.ingest import Ingest
from moodwire.streams.pipeline.labelling import Labelling
from tests.files.posts import jetstream, uri, x_post, x_reply
from tests.scripted import MOOD_ONLY, SCORER
from tests.support import at

OWN, NEWS = "Outrageous", "Acme shuts its repair shops"
CARD = {"title": "Repair shops to shut", "description": "Acme blames the rents"}
ACME = Brands({"Acme": ""})


def v1(id, text, **more):
    return {"id_str": str(id), "full_text": text, "user": {"screen_name": f"u{id}"}} | more


def web(id, text, **more):
    return {"rest_id": str(id), "legacy": {"full_text": text}} | more


def skeet(key, text, shown=None, **record):
    return {"uri": uri(key), "record": {"text": text, **record}, "embed": shown}


def toot(id, text, **more):
    return {
        "id": id,
        "content": f"<p>{text}</p>",
        "account": {"acct": "a"},
        "spoiler_text": "",
    } | more


V2_QUOTE = x_post(2, OWN, ("quoted", 1))
V1_QUOTE = v1(2, OWN, quoted_status_id_str="1", quoted_status=v1(1, NEWS))
POINTER, VIEWED = (
    {"record": {"uri": uri("a")}},
    {"record": {"uri": uri("a"), "value": {"text": NEWS}}},
)
PICTURES, LINK = {"images": []}, {"external": CARD}
BOUND = [{"key": key, "value": {"string_value": value}} for key, value in CARD.items()]
# In each, the last record is the post that counts.
QUOTES = {
    "x v2": [x_reply(V2_QUOTE, x_post(1, NEWS))],
    "x v2 repost": [x_reply(x_post(3, "RT", ("retweeted", 2)), V2_QUOTE, x_post(1, NEWS))],
    "twarc": [V2_QUOTE | {"referenced_tweets": [{"type": "quoted", **x_post(1, NEWS)}]}],
    "x v1": [V1_QUOTE],
    "x v1 repost": [v1(3, "RT", retweeted_status=V1_QUOTE)],
    "x web": [web(2, OWN, quoted_status_result={"result": {"tweet": web(1, NEWS)}})],
    "jetstream": [jetstream("a", 1, text=NEWS), jetstream("b", 2, text=OWN, embed=POINTER)],
    "jetstream with media": [
        jetstream("a", 1, text="Look", embed=LINK),
        jetstream("b", 2, text=OWN, embed={"record": POINTER, "media": PICTURES}),
    ],
    "jetstream repost": [
        jetstream("a", 1, text=NEWS),
        jetstream("b", 2, text=OWN, embed=POINTER),
        jetstream("c", 3, collection="repost", subject={"uri": uri("b")}),
    ],
    "bluesky view": [skeet("b", OWN, VIEWED, embed=POINTER)],
    "bluesky view with media": [skeet("b", OWN, {"record": VIEWED, "media": PICTURES})],
    "mastodon": [toot("2", OWN, quote={"state": "accepted", "quoted_status": toot("1", NEWS)})],
    "akkoma": [toot("2", OWN, quote=toot("1", NEWS))],
}
CARDS = {
    "x v2": [x_post(2, OWN, entities={"urls": [CARD, {"url": "https://t.co/x"}]})],
    "x v1": [v1(2, OWN, entities={"urls": [{"unwound": CARD}]})],
    "x web": [web(2, OWN, card={"legacy": {"binding_values": BOUND}})],
    "jetstream": [jetstream("b", 2, text=OWN, embed=LINK)],
    "bluesky view": [skeet("b", OWN, embed={"record": POINTER, "media": LINK})],
    "mastodon": [toot("2", OWN, card=CARD)],
    "mastodon boost": [toot("3", "", reblog=toot("2", OWN, card=CARD))],
}
SHAPES = [
    pytest.param(rows, via, id=f"{via}: {name}")
    for via, shapes in (("quote", QUOTES), ("card", CARDS))
    for name, rows in shapes.items()
]


def last_event(rows):
    read = TweetRecords()
    return [event for row in rows for event in read(msgspec.json.encode(row), "", 2e9)][-1]


@pytest.mark.parametrize(("rows", "via"), SHAPES)
def test_each_shape_counts_for_the_brand_and_keeps_only_its_own_text(rows, via):
    result = moodwire.label(rows, brands=["Acme", "Zenith"], model="vader")[-1]
    assert [(m.brand, m.via, m.label) for m in result.mentions] == [("Acme", via, "negative")]
    assert result.text == OWN
    assert NEWS not in repr(result)


@pytest.mark.parametrize(("rows", "via"), SHAPES)
def test_a_selective_source_wants_each_shape_also_after_it_has_passed_kafka(rows, via):
    post = last_event(rows)
    again = last_event([post])
    assert (again.quote_of, again.link_card) == (post.quote_of, post.link_card)
    assert ACME.wants(post)
    assert ACME.wants(again)
    assert not Brands({"Zenith": ""}).wants(post)


def test_a_quote_of_an_unseen_post_on_bluesky_counts_if_its_address_is_the_brands():
    post = last_event([jetstream("b", 2, text=OWN, embed=POINTER) | {"did": "did:plc:bo"}])
    assert not ACME.wants(post)
    assert Brands({"Acme": ""}, accounts={"Acme": {"did:plc:ann": True}}).wants(post)


@pytest.mark.parametrize("junk", [7, "x", [], [7], {"record": 7}, {"media": 7}, {"title": [7]}])
def test_a_broken_card_or_quote_does_not_cost_the_post(junk):
    for row in (
        jetstream("b", 2, text=OWN, embed=junk),
        skeet("b", OWN, junk, embed={"external": junk}),
        toot("2", OWN, card=junk, quote=junk),
        v1(2, OWN, entities={"urls": junk}, quoted_status=junk),
        web(2, OWN, card=junk, quoted_status_result=junk),
        {"text": OWN, "link_card": junk, "quote_of": junk, "moodwire_quoted": junk},
    ):
        assert last_event([row]).text == OWN


@pytest.mark.parametrize(
    ("address", "is_kept"),
    [
        ("https://twitter.com/ann/status/861645830863822000", False),
        ("https://social.example/@ann/113600000000000001", False),
        ("https://bsky.app/profile/ann.example/post/3labc", False),
        ("https://blog.example/@ann/1000000-kettles-recalled", True),
    ],
)
def test_the_card_of_a_link_to_a_post_does_not_keep_that_posts_words(address, is_kept):
    for row in (
        v1(2, OWN, entities={"urls": [{"unwound": CARD | {"url": address}}]}),
        jetstream("b", 2, text=OWN, embed={"external": CARD | {"uri": address}}),
    ):
        assert bool(last_event([row]).link_card) == is_kept


def test_a_private_status_is_not_kept_for_being_quoted():
    quote = {"quoted_status": toot("1", NEWS, visibility="private")}
    assert NEWS not in repr(
        list(TweetRecords()(msgspec.json.encode(toot("2", OWN, quote=quote)), "", 0))
    )


def quote_of(id, text, own=OWN, author="paper"):
    """A quoted post and its quote, as a source gives them."""
    quote = Post(f"{id}q", own, "bo", at(9), quote_of=id, quoted=Quoted(text, author))
    return [Parent(id, text, author, at(1)), quote]


class Kept:
    def __init__(self, folder):
        self.store, self.queries = SqliteStore(folder), SqliteQueries(folder)

    def take(self, events, brands, scorer=SCORER):
        labelling = Labelling(BatchLabeler({"en": [scorer]}))
        ingest = Ingest(self.store, labelling, brands, Ledger(lambda _: None), 100)
        list(ingest.process([(event, 2e9) for event in events]))

    def revise(self, revision):
        for batch in self.queries.scan():
            revise(batch, [revision], self.queries)

    def rematch(self, brands):
        labeler = BatchLabeler({"en": [SCORER]})
        self.revise(Rematching(brands, {"Acme"}, 0, labeler, self.queries))

    @property
    def mentions(self):
        results = (post for batch in self.queries.scan() for post in batch)
        return {r.id: m.excluded or m.via for r in results for m in getattr(r, "mentions", ())}


@pytest.fixture
def kept(tmp_path):
    with closing((its := Kept(tmp_path)).store):
        yield its


# To the scripted scorer, a name in lower case has another meaning.
POSTS = [
    *quote_of("1", NEWS),
    *quote_of("2", "The acme of folly"),
    *quote_of("3", "The acme of kettles", author="AcmeHelp"),
    Post("4", OWN, "cy", at(10), link_card=NEWS),
    Post("5", OWN, "di", at(11), link_card="The acme of folly"),
    Post("6", "Yes", "ed", at(12), "5", "5"),
    Post("7", "Yes", "fay", at(13), "1q", "1q"),
]
OTHER = "other meaning"
MENTIONS = {"1q": "quote", "2q": OTHER, "3q": "quote", "4": "card", "5": OTHER, "6": OTHER}
MENTIONS |= {"7": "conversation"}


def test_a_name_has_the_meaning_that_it_has_on_the_card_or_in_the_quoted_post(kept):
    kept.take(POSTS, ACME)
    assert kept.mentions == MENTIONS


def test_a_brand_that_is_added_later_finds_the_same_quotes_and_cards(kept):
    kept.take(POSTS, Brands({"Zenith": ""}))
    kept.rematch(ACME)
    assert kept.mentions == MENTIONS


def test_relabelling_finds_the_meanings_of_stored_quotes_and_cards(kept, tmp_path):
    kept.take(POSTS, ACME, MOOD_ONLY)
    assert OTHER not in kept.mentions.values()
    with closing(SqliteCatalogue(tmp_path)) as catalogue:
        catalogue.change([Change("brand", "Acme", "")])
        kept.revise(Relabelling(kept.queries, catalogue, Labelling(BatchLabeler({"en": [SCORER]}))))
    assert kept.mentions == MENTIONS


def test_a_quote_of_a_deleted_post_keeps_its_brand_until_the_brand_is_removed(kept):
    kept.take(quote_of("1", NEWS), ACME)
    kept.take([DeletePost("1")], ACME)
    kept.rematch(Brands({"Acme": "acme OR kettle"}))
    assert kept.mentions == {"1q": "quote"}
    assert NEWS not in repr(list(kept.queries.scan()))
    kept.rematch(Brands({"Acme": None, "Zenith": ""}))
    assert kept.mentions == {}


def test_a_quote_must_pass_the_limits_of_the_brands_query(kept):
    posts = [
        *quote_of("1", NEWS, "Nice cartoon"),
        *quote_of("2", NEWS),
        *quote_of("3", "Acme cartoon"),
    ]
    kept.take(posts, Brands({"Acme": "acme -cartoon"}))
    assert kept.mentions == {"2q": "quote"}
