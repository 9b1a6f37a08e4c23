"""What a query's words and operators match."""

import itertools
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from moodwire import label
from moodwire.connectors.services.recognise import Shapes
from moodwire.errors import MoodwireError
from moodwire.records import (
    CatalogueEntry,
    InContext,
    Mention,
    Post,
    Result,
    Snapshot,
    Tweet,
    changes_for,
)
from moodwire.streams.brands.matcher import Facts, Matcher
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.brands.searches import Searches
from moodwire.text.queries import Field, Near, Phrase, parse, parse_brand, parse_search
from moodwire.text.words import terms, visible
from tests.files.posts import DID, jetstream

# With so many queries, the matcher screens each word in place of the whole text.
CROWD = {f"other{n}": parse(f"zq{n}x") for n in range(40)}


def found(query, texts):
    matchers = Matcher({"": query}), Matcher({"": query} | CROWD)
    alone, among_many = ([text for text in texts if "" in matcher(text)] for matcher in matchers)
    assert alone == among_many
    return alone


@pytest.mark.parametrize(
    ("name", "hits", "misses"),
    [
        (
            "Southwest",
            "@SouthwestAir; @southwestair; .@SOUTHWEST_Cares; @AskSouthwest; #southwestfail",
            "@SouthwestSucks; @SouthwestJim; @visitsouthwest; southwestern; #southwestern",
        ),
        (
            "United",
            "#BoycottUnited; #unitedsucks; #UnitedAirlines; #united_fail; #UnitedLostMyBag",
            "reunited; #reunited; #UnitedNations; #unitedstates; @dcunited",
        ),
        (
            "iPhone",
            "iPhones; iPhone6; iphone6s; iPhoneX; #iPhone5; #ilovemyiphone; l'iPhone; i–phone",
            "@Epiphone; #epiphone; @iPhoneBlog; iphoneography",
        ),
        ("Apple", "Apple's; #AppleEvent; AppleTV", "apples; pineapple; #pineapple; Appleton"),
        ("Nestlé", "Nestle; NESTLÉ; #nestle; Nestle\u0301; ＮＥＳＴＬＥ", "nestled"),
        ("Cremeo", "Crémeo; #crémeo", "creme"),
        ("McDonald's", "McDonalds; McDonald’s; @McDonalds; #mcdonaldsfail", "Ian McDonald"),
        ("Loreal", "L'Oréal; L’Oreal’s", "floreal"),
        ("Shell", "Shell's; #ShellNo", "she'll; shelling"),
        ("Ben & Jerry's", "Ben and Jerrys; ben&jerry's; @benandjerrys", "Ben met Jerry"),
        ("H&M", "H&M; h & m; #HM; @hm", "hm; hmm"),
        ("Delta Airlines", "@Delta; @DeltaAssist; #deltaairlines", "delta; #delta"),
        ("Acme+", "Acme+ is down; Acme Plus; #AcmePlus", "the Acme shop; +Acme"),
        ("C++", "C++; (c++17)", "Vitamin C; C+"),
        ("Disney+", "Disney+에서; Disney\u200e+ froze; #DisneyPlus", "Disney World; Disney's"),
        (
            "쿠팡",
            "쿠팡이 늦다; 쿠팡에서도; 쿠팡이랑; 쿠팡입니다; 쿠팡이었는데; 쿠팡ㅠㅠ; #쿠팡은",
            "쿠팡맨; 마쿠팡이; 쿠 팡",
        ),
        ("토스", "토스는; 토스로부터; 토스보다는", "토스트; 토스터가; 치토스를"),
        ("SK텔레콤", "SK텔레콤은; sk 텔레콤의", "SK는; 텔레콤이"),
        (
            "Zenith Air",
            "Zenith Air가; 오늘Zenith Air타고; @ZenithAir에서; #ZenithAir는",
            "Zenith Airy가",
        ),
        (
            "Zenith",
            "Ze\xadnith; Z\u200be\u200bnith; Zen\u200dith; Zen\u2060ith's; \u2068Zenith\u2069; "
            "@\u200bZenith; #Zen\xadithFail; my\u200bZenith\u200bbroke; 👨\u200d🍳Zenith",
            "Zenith\xadal; sub\u200dzenith; \u200b; zenith\u200b.com/x",
        ),
        ("\u200eZen\xadith\u200b+", "Zenith+; Ze\u200cnith+", "Zenith; Zen ith+"),
        ("Let's Fly", "let’s fly; #LetsFly", "let fly"),
        ("BP", "#BoycottBP; BP's", "#subplot; bps"),
        ("任天堂", "今日は任天堂の日; #任天堂", "天堂"),
        ("Booking.com", "Booking.com lost it; @bookingcom", "booking.com/hotel/1"),
        (
            "Spotify",
            "Spotify.com is down; ugh.Spotify; @spotify.com; @spotify.bsky.social; Spotify/Apple",
            "open.spotify.com/track/1...; spotify.link/x; www.spotify.com; (spotify.com/us); "
            "@spotify-fan.bsky.social; @spotify.fans.com; https://x.com/@spotify",
        ),
    ],
)
def test_a_name_finds_what_a_person_would_count(name, hits, misses):
    assert found(parse_brand(name, ""), f"{hits}; {misses}".split("; ")) == hits.split("; ")


@pytest.mark.parametrize(
    ("query", "hits", "misses"),
    [
        ("delay", "delays; #FlightDelay", "delayed"),
        ('"nestlé"', "NESTLÉ's; @nestlé; #nestlé", "nestle; nestlés; #NestléFail"),
        ("delay*", "delay; Delayed; #FlightDelayed", "dela; undelayed"),
        ('"customer serv*"', "customer service", "customer is served"),
        ("@acme*", "@AcmeFan", "acmefan"),
        ("case:Target", "Target's; #BoycottTarget; @target", "target; TARGET; #target"),
        ('case:"Old Navy"', "at Old Navy", "old navy; Old navy"),
        (
            'united -"manchester united"',
            "united to Manchester",
            "#ManchesterUnited; manchester united",
        ),
        ("a NEAR/3 b", "a b; b x y z a; a, it's my x! b", "a w x y z b; a"),
        ("a NEAR/0 a", "a a", "a; a x a"),
        ('(a OR "c d") near/1 b', "c d x b; b a", "c x d b"),
        ("can't", "I can't; CAN’T.; cant", "I can; scant"),
        ("cant", "can't; cant", "can"),
        ("we'll", "We’ll see", "well; we will"),
        ("<3", "love it <3; you<3!", "3 days; <30; </3"),
        ("</3", "</3", "<3; 1/3"),
        (":D", "yay :D; (:D); yay:D", "I'd; vitamin D; re:Delay"),
        ("50% OR £5", "50%; (50%); £5.", "50 days; 150%; $5; £50"),
        ('"50% off" -5%', "50% off; 50% off 5", "50 off; 50% off 5%"),
        ('"not working"', "Not working!", "working"),
        ("near me", "me, near you", "me"),
    ],
)
def test_operators(query, hits, misses):
    assert found(parse(query), f"{hits}; {misses}".split("; ")) == hits.split("; ")


@given(st.lists(st.sampled_from("abx"), max_size=30), st.integers(0, 9))
def test_near_counts_the_words_between(words, gap):
    between = rf"(?: \w){{0,{gap}}}"
    expected = re.search(rf"a b{between} x|x{between} a b", text := " ".join(words))
    assert bool(Matcher({"": parse(f'"a b" NEAR/{gap} x')})(text)) == bool(expected)


def test_from_and_lang_ask_of_the_tweet():
    queries = {
        "ann": "from:@Ann",
        "others": "acme -from:7",
        "de": "acme lang:ger",
        "not": "-lang:de",
    }
    matcher = Matcher({name: parse(query) for name, query in queries.items()})
    assert matcher("acme", Facts(("ann", "7"), "de")) == {"ann", "de"}
    assert matcher("acme", Facts(("bob",), "en")) == {"others", "not"}
    assert matcher.match(Tweet("1", "acme")) == {"others", "de", "not"}  # not yet labelled


def test_searches_and_rules_ask_about_the_mention_of_the_brand_that_they_name():
    post = Post("1", "@AcmeHelp is kind :) Zenith burnt me", source="My file.csv", followers=2000)
    result = Result.unscored(InContext(post))
    result.label, result.intent = "neutral", "other"
    result.mentions = [
        Mention("Acme", "positive", None, "text", intent="praise"),
        Mention("Zenith", "negative", None, "text", intent="harm"),
    ]
    hits = [
        *("zenith intent:harm", "@acmehelp label:Positive", "(acme OR zenith) label:negative"),
        *("label:neutral", "burnt intent:other", "acme -label:negative", ":) followers:>1,999"),
        *("followers:>=2k", "followers:<=2000", 'source:"my file.csv"'),
        "-(acme followers:<10) -(lang:de intent:other)",
    ]
    misses = [
        *("acme intent:harm", "acme label:negative", "label:negative", "followers:>2000"),
        *("source:x", "zenith -(label:negative OR pie)", "pie intent:other", "followers:<2k", ":("),
    ]
    searches = Searches({typed: parse_search(typed) for typed in hits + misses})
    rules = Brands({"Acme": "", "Zenith": ""}, rules={query: query for query in hits + misses})
    assert searches.match(result) == rules.rules_matching(result) == set(hits)
    assert "label:negative" in searches.match(result, "Zenith")
    for query in ("label:bad", "intent:", "followers:5", "followers:>1.5k"):
        with pytest.raises(MoodwireError, match=query.partition(":")[0]):
            Brands({}, rules={"R": query})


@pytest.mark.parametrize(
    "query",
    [
        *('"a b"~3', "acme~", "a NEAR b", "a NEAR/x b", "a ONEAR/2 b", "a W/3 b", "a AROUND(3) b"),
        *("a NEAR/2 b NEAR/2 c", "a NEAR/2 (b c)", "NEAR/2 b", "a NEAR/999 b", "a XOR b"),
        *(
            *("not working", "paid and Not sent", "label:negative", "followers:>5"),
            "to:acme",
            "is:retweet",
            "from:",
            "lang:english",
            "lang:xx",
            "a && b",
            "a | b",
            "+a",
            "!a",
            "a^2",
        ),
        *("*acme", "ac?e", "[a TO b]", "open.acme.com/x", "https://acme.com"),
    ],
)
def test_an_operator_that_we_lack_is_an_error(query):
    with pytest.raises(MoodwireError, match=r"topic 'T', at character \d+: .*▶"):
        parse(query, "topic 'T'")


@pytest.mark.parametrize(
    ("typed", "hits", "misses"),
    [
        ("not working", "It is not working", "working; broken"),
        ('(late OR "lost ba', "late; lost ba", "lost bag"),
        ("late, again? AND", "Late again", "late"),
        ("late) -", "late", "early"),
        ("can't <3 followers:>", "can't wait <3", "can't 3"),
    ],
)
def test_a_search_may_be_unfinished(typed, hits, misses):
    assert found(parse_search(typed), f"{hits}; {misses}".split("; ")) == hits.split("; ")


@given(
    st.lists(st.sampled_from([*'()"-*:, a😡', " OR ", " NEAR/2 ", "case:", "at://"])).map("".join)
)
@example("a NEAR/2 😡")
@example("a -😡")
@example("(a*")
def test_any_search_is_read_or_refused(typed):
    try:
        query = parse_search(typed)
    except MoodwireError as error:
        assert "▶" in str(error)  # noqa: PT017
    else:
        if query:
            assert bool(Matcher({"": query})("a 😡")) == holds(query, ["a", "😡"])


def holds(query, words):
    """What a query means, worked out naively. The words have no other forms, and no author."""

    def places(phrases):
        rows = ([term.text for term in phrase.terms] for phrase in phrases)
        spans = [(start, end) for end in range(len(words) + 1) for start in range(end)]
        return [(start, end) for row in rows for start, end in spans if words[start:end] == row]

    if isinstance(query, Phrase):
        return bool(places([query]))
    if isinstance(query, Near):
        pairs = itertools.product(places(query.left), places(query.right))
        return any(0 <= b[0] - a[1] <= query.gap for a, b in map(sorted, pairs))
    if isinstance(query, Field):
        return query.name == "signs" and query.value in " ".join(words)
    parts = [holds(part, words) for part in query.parts]
    return {"and": all(parts), "or": any(parts), "not": not parts[0]}[query.operator]


def test_spans_are_those_of_the_wanted_words():
    text = "😡 Wal-Mart™, not pie: #BoycottWalmart or wal mart stores walmart.com/x"
    matcher = Matcher({"W": parse('(walmart OR "mart stores") -pie')})
    spans = [text[start:end] for start, end in matcher.spans(text, "W")]
    assert spans == ["Wal-Mart", "#BoycottWalmart", "mart stores"]


@given(st.lists(st.tuples(st.integers(0, 40), st.sampled_from("\xad\u200b\u200d\u200f\ufeff"))))
def test_invisible_characters_hide_no_name_and_move_no_span(insertions):
    text = "Is C++ or Acme Air's #AcmeAirFail? 쿠팡은"
    matcher = Matcher({"": parse('"acme air" OR c++ OR 쿠팡')})
    names = [text[start:end] for start, end in matcher.spans(text, "")]
    for at, character in insertions:
        text = text[:at] + character + text[at:]
    assert len(names) == 4
    assert [visible(text[start:end]) for start, end in matcher.spans(text, "")] == names


def test_a_pasted_name_is_the_brand_that_it_looks_like():
    (result,) = label(["Acme broke"], brands=["\u200eAc\xadme"], model="vader")
    assert result.brands == ["Acme"]
    now = Snapshot().after(Snapshot().due({"Ac\xadme": ""}, [], None, {"Ac\xadme": ["uk"]}), 1)
    assert (now.present("brand"), now.accounts()) == ({"Acme": ""}, {"Acme": {"uk": True}})
    assert changes_for(now, CatalogueEntry("brand", "Zen\u200bith", ""), None)[0].name == "Zenith"


def test_no_part_of_a_link_is_a_term():
    text = "Ugh bsky.app/profile/x www.acme.com ann.bsky.social acme.com @bob.bsky.social"
    assert terms(text) == ["ugh", "acme", "@bob.bsky.social"]


def test_bluesky_gives_whole_links_and_the_handles_that_it_announces():
    def read(text, shown, uri, shift=0):
        start = len(text[: text.index(shown)].encode()) + shift
        index = {"byteStart": start, "byteEnd": start + len(shown)}
        facet = {
            "index": index,
            "features": [{"$type": "app.bsky.richtext.facet#link", "uri": uri}],
        }
        return shapes.read_value(jetstream("a", 1, text=text, facets=[facet]))[0]

    shapes, link = Shapes(), "https://acme.pizza/menu/12"
    assert read("😡 acme.pizza/me... ugh", "acme.pizza/me...", link)["text"] == f"😡 {link} ugh"
    for unchanged in (("Acme's menu", "menu", link), ("😡a/b", "a/b", link, -1)):
        assert read(*unchanged)["text"] == unchanged[0]
    assert read("Acme.com is down", "Acme.com", "https://Acme.com")["text"] == "Acme.com is down"
    assert shapes.read_value({"did": DID, "time_us": 2, "identity": {"handle": "ann.com"}}) == []
    assert read("a menu", "menu", link)["author"] == "ann.com"
