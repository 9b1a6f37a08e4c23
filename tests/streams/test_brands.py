import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moodwire.errors import MoodwireError
from moodwire.records import Result
from moodwire.streams.brands.mentions import Brands
from moodwire.text.words import words_in
from tests.support import alone, entries


def matches(query, text, name="Acme"):
    return bool(Brands({name: query}).named_in(text))


@pytest.mark.parametrize(
    ("query", "hits", "misses"),
    [
        (
            "",
            ["ACME!", "@acme's", "#Acme", "Acme™", "acme❤️", "acmes"],
            ["acmeish", "$ACME", "http://acme.com"],
        ),
        ("@acme", ["hi @Acme"], ["acme", "#acme", "@acmehelp", "me@acme.com"]),
        ("#acme OR $ACM", ["#ACME", "$acm up"], ["acme", "acm"]),
        ('"acme air"', ["Acme  Air", "acme-air", "#acme air"], ["air acme", "acme is air"]),
        ("“acme air”", ["acme air"], ["acme"]),
        ("acme kettle", ["kettle by acme"], ["acme"]),
        ("a or b and c", ["a", "b c"], ["b", "c"]),
        ("(a OR b) AND NOT (c OR d)", ["a", "b e"], ["a c", "b d", "e"]),
        ("apple -pie", ["apple"], ["apple pie"]),
        ("NOT pie", ["anything"], ["pie"]),
        ("AT&T", ["at&t is down"], ["at home"]),
        ("straße", ["STRASSE"], ["strasser"]),
    ],
)
def test_queries(query, hits, misses):
    assert [text for text in hits + misses if matches(query, text)] == hits


def test_a_name_of_two_words_matches_its_handle_and_tag():
    texts = ["US Airways", "@USAirways", "#usairways", "give us airways"]
    assert all(matches("", text, "US Airways") for text in texts)
    assert not matches("", "airways for us", "US Airways")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("acme AND", "character 9: a word.* is missing: acme AND▶"),
        ("(acme OR zen", "character 13: a closing bracket is missing"),
        ("acme) x", r"character 5: this bracket closes nothing: acme▶\) x"),
        ('a "acme air', "character 3: this quotation mark is never closed"),
        ("acme, zenith", "character 1: commas"),
        ("ac*me", "the only wildcard"),
        ("(" * 500 + "a", "nests more than"),
    ],
)
def test_a_bad_query_points_at_the_place(query, message):
    with pytest.raises(MoodwireError, match=message):
        Brands({"Acme": query})


PIECES = st.sampled_from([*'()"“-@#$ a😡', " OR ", " AND ", " NOT "]) | st.characters()


@given(st.lists(PIECES).map("".join), st.sampled_from([1, 1, 25, 3000]))
def test_any_query_is_read_or_refused(query, times):
    try:
        brands = Brands({"Acme": query * times})
    except MoodwireError as error:
        assert re.search("▶|over 10,000 characters", str(error))  # noqa: PT017
    else:
        assert brands.named_in("a @a 😡") <= {"Acme"}


@given(st.lists(st.sampled_from([*"aZ_9é中ß™ﬁＡ@#$ .😡\u0301\ufe0f", "http://"])).map("".join))
def test_any_term_of_a_text_finds_it(text):
    for word, _, _ in words_in(text):
        if [found for found, _, _ in words_in(word)] == [word]:
            assert matches(f'"{word}"', text)
            assert matches(word, text)


WORDS = st.sampled_from("abcd")
# Each is a query, and the same as a Python expression.
QUERIES = st.recursive(
    WORDS.map(lambda word: (word, f"{word!r} in words")),
    lambda inner: (
        inner.map(lambda q: (f"NOT ({q[0]})", f"not ({q[1]})"))
        | st.tuples(inner, st.sampled_from(["and", "or"]), inner).map(
            lambda t: tuple(f"({t[0][n]}) {t[1]} ({t[2][n]})" for n in (0, 1))
        )
    ),
    max_leaves=6,
)


@given(st.lists(QUERIES, max_size=4), st.lists(WORDS))
def test_the_index_finds_what_trying_every_query_would(queries, words):
    brands = Brands({str(n): query for n, (query, _) in enumerate(queries)})
    expected = {str(n) for n, (_, python) in enumerate(queries) if eval(python, {"words": words})}
    assert brands.named_in(" ".join(words)) == expected


def test_a_reply_counts_for_its_conversations_brands_and_a_muted_author_has_no_vote():
    brands = Brands({"Acme": "", "Zenith": "", "Other": ""}, muted=["@AcmeHelp"])
    items = [alone("try zenith", author=author) for author in ("ann", "acmehelp")]
    reply, support = results = [Result.unscored(item) for item in items]
    for result, item in zip(results, items, strict=True):
        item.conversation = entries("my @acme kettle broke")
        brands.tag(result, item)
    assert reply.brands == support.brands == ["Acme", "Zenith"]
    counted = [(mention.brand, mention.via) for mention in reply.mentions if not mention.excluded]
    assert counted == [("Acme", "conversation"), ("Zenith", "text")]
    assert [mention.excluded for mention in support.mentions] == ["muted", "muted"]


def test_without_brands_the_whole_stream_is_watched():
    assert list(Brands({}).watched) == ["all"]
