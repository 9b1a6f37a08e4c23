"""One battery for both stores: what the ports promise of SQLite and of the search server."""

import asyncio
import functools
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
from msgspec import UNSET, structs, to_builtins

from moodwire.connectors.kafka.catalogue import KafkaCatalogue
from moodwire.connectors.kafka.topics import create_topics
from moodwire.connectors.stores.search.migrations import open_indices, set_up
from moodwire.connectors.stores.search.queries import SearchQueries
from moodwire.connectors.stores.search.store import SearchStore
from moodwire.connectors.stores.sqlite.catalogue import SqliteCatalogue
from moodwire.connectors.stores.sqlite.queries import SqliteQueries
from moodwire.connectors.stores.sqlite.store import SqliteStore
from moodwire.dashboards.figures import Figures, View
from moodwire.errors import MoodwireError
from moodwire.model.serving.labeler import BatchLabeler
from moodwire.ports import Place, Receipt, Selection, mark_widened
from moodwire.records import (
    Change,
    Check,
    Counts,
    DeleteAccount,
    DeletePost,
    InContext,
    Parent,
    Post,
    Result,
    Scores,
    Shift,
    Verdict,
)
from moodwire.settings import Settings
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.brands.preview import latest_posts, preview_of
from moodwire.streams.cluster.erasing import add_sweeps
from moodwire.streams.pipeline.labelling import Labelling
from moodwire.streams.pipeline.reconcile import Deletions
from moodwire.streams.pipeline.windows import ContextBuilder, batches_of
from moodwire.text.words import visible
from tests.support import at

BRANDS = Brands({"Acme": "", "Zenith": ""}, muted=["acmehelp"])
LABELLING = Labelling(BatchLabeler.load("vader"))
HOUR, MONTH = 3600, 40 * 86_400
START_S = int(at(0).timestamp())
REACH = {"url": "https://x.com/ann/1", "source": "x", "followers": 9, "likes": 3, "reposts": 1}


def tweets():
    return [
        Parent("0", "Which kettle?", "zoe", at(0)),
        Post("1", "I hate Acme and Zenith 😡", "ann", at(10), "0", author_id="7", **REACH),
        Post("2", "RT I hate Acme and Zenith 😡", "bob", at(70), repost_of="1"),
        Post("3", "So sorry, awful of Acme", "acmehelp", at(80), "1"),
        Post("4", "I love the new lid", "cat", at(HOUR)),
        Post("7", "I love Zenith", "ann", at(MONTH), author_id="7"),
        Post("8", "Qué horror, Acme", "dan", at(MONTH + 1), lang="es"),
    ]


def sqlite():
    with SqliteStore(folder := Path("data")) as store:
        yield SimpleNamespace(
            store=store,
            queries=SqliteQueries(folder),
            write=store.write,
            delete=lambda deletions: store.delete(deletions, lambda results: None),
            tidy=store.tidy,
        )


def search_server(request):
    url, prefix = map(request.getfixturevalue, ("search_url", "prefix"))
    set_up(settings := Settings(elasticsearch_url=url, prefix=prefix))
    store = SearchStore(documents := open_indices(settings))

    def write(items, results):
        store.write(items, results, Receipt())

    def delete(deletions):
        store.remember(deletions, matched=True)
        while found := store.reached_by(deletions):
            deletions = [*deletions, *Deletions(deletions).implied(found)]
            store.erase(found)

    yield SimpleNamespace(
        store=store,
        queries=SearchQueries(documents),
        write=write,
        delete=delete,
        tidy=store.forget_expired,
    )


@pytest.fixture(params=["sqlite", pytest.param("search server", marks=pytest.mark.servers)])
def it(request):
    """A store that holds `tweets`."""
    for it in sqlite() if request.param == "sqlite" else search_server(request):
        assert (it.queries.span(), it.queries.brands(), list(it.queries.scan(0))) == (None, [], [])
        it.results = {result.id: result for result in add(it, *tweets())}
        yield it


def add(it, *events):
    (items,) = batches_of(events, len(events), ContextBuilder(100))
    results = LABELLING(items, BRANDS)[1]
    it.write(items, results)
    return results


def ids(it, **chosen):
    return [r.id for batch in it.queries.in_time_order(Selection(**chosen)) for r in batch]


def totals(it):
    found = it.queries.tallies([START_S, START_S + 2 * MONTH])
    return {brand: counts for brand, (counts,) in found.items() if any(counts)}


def shift(id, start, end=None, brand="Acme"):
    return Shift(
        id=id,
        brand=brand,
        kind="negative",
        sensitivity="normal",
        started_at=at(start),
        detected_at=at(start),
        ended_at=end and at(end),
        baseline=0.25,
        current=0.5,
    )


def test_what_was_written_is_read_back_whole_and_once(it):
    add(it, *tweets())
    assert it.queries.feed(Selection(), 99) == list(it.results.values())[::-1]
    assert it.queries.feed(Selection(brand="Zenith"), 2) == [it.results["7"], it.results["2"]]
    assert it.queries.span() == (START_S + 10, START_S + MONTH + 1)
    assert it.queries.brands() == ["Acme", "Zenith"]
    assert totals(it) == {"all": [2, 0, 2], "Acme": [2, 0, 0], "Zenith": [2, 0, 1]}
    scanned = [tweet for batch in it.queries.scan(0) for tweet in batch]
    assert scanned == [tweets()[0], *it.results.values()]
    assert [t.id for batch in it.queries.scan(START_S + 80) for t in batch] == ["3", "4", "7", "8"]
    assert it.store.reposts(["1", "4"]) == [it.results["2"]]
    later = [Post(id, "again", None, at(3 * MONTH)) for id in ("1", "9")]
    assert it.store.known(later) == {"1": it.results["1"]}


def test_a_search_finds_every_spelling_that_a_brand_would(it):
    texts = [
        "#BoycottLoreal",
        "L'Oréal’s",
        "@AskLoreal",
        "lor-eal",
        "LOREAL6",
        "#ilovelorealsomuch",
    ]
    others = ["floreal", "@LorealSucks", "open.loreal.com/x"]
    add(it, *(Post(f"n{n}", text, None, at(200 + n)) for n, text in enumerate(texts + others)))
    assert ids(it, words="loréal") == [f"n{n}" for n in range(len(texts))]
    assert [r.id for r in it.queries.feed(Selection(words="loreal"), 2)] == ["n5", "n4"]


def test_a_search_agrees_with_a_brand_on_signs_particles_and_invisible_characters(it):
    hits = {
        "Orbit+": ["Orbit+ froze", "Orbit Plus", "#OrbitPlus", "Orbit+에서"],
        "쿠팡": ["쿠팡에서 샀다", "#쿠팡은"],
        "Quillon": ["Quillon이 최고", "Quil\xadlon", "Q\u200bui\u200bllon", "Qu\u200dillon"],
    }
    texts = [*(text for its in hits.values() for text in its), "Orbit World", "쿠팡맨", "Quill on"]
    add(it, *(Post(f"n{n}", text, None, at(200 + n)) for n, text in enumerate(texts)))
    for name, its in (hits | {"Quil\u200elon": hits["Quillon"]}).items():
        assert [texts[int(id[1:])] for id in ids(it, words=name)] == its
        brands = Brands({visible(name): ""})
        posts = latest_posts(it.queries, 99)
        found = preview_of(visible(name), brands, [posts], 99, lambda: LABELLING)
        assert {result.text for result in found.sample} <= {*its}
        assert found.matched == len(its)


def test_tweets_from_the_year_1_and_before_1970_are_counted_once_in_all(it):
    times = ["0001-01-01T00:00:00Z", "1899-12-30T00:20:30Z", "1969-12-31T23:59:30Z"]
    add(it, *(Post(time, "I hate Acme", None, datetime.fromisoformat(time)) for time in times))
    figures = Figures(it.queries, lambda: ["Acme"])
    for written, negative in (("all", 5), ("1899-12-30T00:10Z..1969-12-31T23:59Z", 1)):
        period, selection = figures.resolve(View(period=written, zone="America/New_York"))
        assert figures.overview(period).whole.negative == negative, period.words
        assert it.queries.count(selection).negative == negative
    it.delete([DeletePost(time, at(0)) for time in times])
    assert figures.overview(period).whole.negative == 0


def test_what_is_left_out_is_counted_by_its_reason(it):
    add(it, Post("a", "Zenith $A $B $C $D", None, at(9)), Post("b", "Hi", "zenithcares", at(9)))
    left_out = {"Acme": {"muted": 1}, "Zenith": {"tickers": 1, "own account": 1}}
    found = it.queries.uncounted(START_S, START_S + HOUR)
    assert {brand: found[brand].left_out for brand in left_out} == left_out
    assert it.queries.uncounted(START_S + HOUR, START_S + MONTH) == {}
    assert totals(it)["Zenith"] == [2, 0, 1]


def test_selections_tallies_and_samples_count_mentions(it):
    for chosen, expected in (
        ({"brand": "Acme"}, "1238"),
        ({"brand": "Zenith", "label": "positive"}, "7"),
        ({"start": START_S + 70, "end": START_S + HOUR}, "23"),
        ({"words": 'LOVE "new lid"'}, "4"),
        ({"words": '"lid new"'}, ""),
        ({"words": "😡", "brand": "Acme"}, "12"),
        ({"words": "cat"}, "4"),
        ({"words": "lids OR (lov* -lid)"}, "7"),
        ({"words": "hate NEAR/2 zenith from:bob"}, "2"),
        ({"words": "que lang:es"}, "8"),
        ({"words": 'case:LOVE OR "que"'}, ""),
        ({"authors": ("7", "dan")}, "178"),
    ):
        assert "".join(ids(it, **chosen)) == expected, chosen
    by_minute = it.queries.tallies(range(START_S, START_S + 240, 60))
    assert by_minute["Acme"] == by_minute["all"] == [[1, 0, 0], [1, 0, 0], [0, 0, 0]]
    ragged = it.queries.tallies([START_S + 60, START_S + HOUR + 60, START_S + MONTH])
    assert ragged["all"] == [[1, 0, 1], [0, 0, 0]]
    assert it.queries.negatives("Zenith", START_S + 60, START_S + MONTH) == [(START_S + 60, 1)]
    assert [r.id for r in it.store.sample("Acme", 0, START_S + HOUR, 9, latest=False)] == ["1", "2"]
    assert [r.id for r in it.store.sample("all", 0, START_S + MONTH, 2, latest=True)] == ["4", "2"]
    result, item = it.queries.thread("3")
    assert result == it.results["3"]
    assert [entry.text for entry in item.conversation] == [t.text for t in tweets()[:2]]
    assert it.queries.thread("0") is it.queries.thread("9") is None


def test_a_correction_is_for_a_tweet_or_one_mention_and_outlasts_retention(it):
    corrected = it.queries.correct("1", "positive", "Zenith")
    assert [corrected.label] + [m.label for m in corrected.mentions] == [
        *("negative", "negative", "positive")
    ]
    assert (ids(it, brand="Zenith", corrected=True), ids(it, brand="Acme", corrected=True)) == (
        ["1"],
        [],
    )
    assert it.store.sample("Zenith", 0, START_S + 11, 9, latest=False)[0].label == "positive"
    assert it.queries.correct("1", "neutral").mentions[1].label == "positive"
    assert totals(it) == {"all": [1, 1, 2], "Acme": [1, 1, 0], "Zenith": [1, 0, 2]}
    for id, brand in (("4", "Acme"), ("0", "all"), ("9", "all")):
        assert it.queries.correct(id, "neutral", brand) is None

    it.store.prune(START_S + MONTH)
    assert (ids(it), ids(it, brand="Acme")) == (["1", "7", "8"], ["1", "8"])
    assert totals(it) == {"all": [0, 1, 1], "Acme": [0, 1, 0], "Zenith": [0, 0, 2]}
    it.delete([DeletePost("1", at(MONTH))])
    assert (ids(it), totals(it)) == (["7", "8"], {"all": [0, 0, 1], "Zenith": [0, 0, 1]})


@pytest.mark.parametrize("brand", ["Zenith", "all"])
def test_a_correction_that_was_undone_leaves_no_trace(it, brand):
    before = totals(it)
    it.queries.correct("1", "positive", brand)
    assert it.queries.correct("1", None, brand) == it.results["1"]
    assert ids(it, corrected=True) == ids(it, brand="Zenith", corrected=True) == []
    assert totals(it) == before


def test_a_brands_correction_outlasts_the_undoing_of_the_whole_and_an_edit(it):
    def labels(result):
        return [result.label, *(mention.label for mention in result.mentions)]

    for brand in ("Zenith", "all"):
        it.queries.correct("1", "neutral", brand)
    assert labels(it.queries.correct("1", None)) == ["negative", "negative", "neutral"]
    it.queries.correct_meaning("1", "other", "Acme")
    add(it, Post("1", "I love Acme and Zenith", "ann", at(10), edits=1))
    (edited,) = it.queries.named(["1"])
    assert labels(edited) == ["positive", "positive", "neutral"]
    assert ids(it, brand="Acme", show="left-out", corrected=True) == ["1"]

    it.queries.correct("7", "negative", "Zenith")
    only = it.queries.correct_intent("7", "harm", "Zenith")
    assert (labels(only), only.intent) == (["negative", "negative"], "harm")
    assert only.corrections == {"Zenith": "negative"}
    it.queries.correct("7", None, "Zenith")
    assert it.queries.correct_intent("7", None, "Zenith") == it.results["7"]


def test_an_answer_moves_no_label_and_outlasts_retention_but_not_a_deletion(it):
    add(it, Post("9", '"checks":[{', None, at(5)))
    before = totals(it)
    for label in ("neutral", "positive"):
        it.queries.answer("1", label, "Acme")
    it.queries.answer("4", None)
    assert it.queries.answer("7", "neutral", "Acme") is None
    assert {r.id: r.checks for r in it.queries.checked()} == {
        "1": [Check("Acme", "positive")],
        "4": [Check("all", None)],
    }
    assert (totals(it), ids(it, corrected=True)) == (before, [])

    it.store.prune(START_S + MONTH)
    assert ids(it) == ["1", "4", "7", "8"]
    it.delete([DeletePost("1", at(MONTH))])
    assert [result.id for result in it.queries.checked()] == ["4"]


def test_an_update_moves_mentions_and_loses_no_other_writers_change(it):
    lid = Brands({"Lid": ""})
    with ThreadPoolExecutor(1) as page:

        def change(result):
            if not corrections:
                corrections.append(page.submit(it.queries.correct, "1", "positive"))
                wait(corrections, timeout=2)  # SQLite makes it wait for us
            lid.tag(result, InContext(Post.of(result)), only={"Lid", "Acme"})

        corrections = []
        it.queries.update(["1", "4"], change)
    assert [ids(it, brand=name) for name in ("Acme", "Lid")] == [["2", "3", "8"], ["4"]]
    assert ids(it, brand="Zenith", label="positive") == ["1", "7"]


def test_an_edit_leaves_nothing_of_what_it_replaced(it):
    it.queries.correct("1", "neutral")
    for n, text in enumerate(["Acme, call 555", "Zenith is fine"], 1):
        add(it, Post("1", text, "ann", at(10), edits=1, edited_at=at(100 + n)))
    assert [ids(it, brand=name)[0] for name in ("Acme", "Zenith")] == ["2", "1"]
    assert (ids(it, words="555"), ids(it, words="hate", brand="Zenith")) == ([], ["2"])


@pytest.mark.parametrize(
    ("deletion", "left"),
    [
        (DeletePost("7", at(2 * MONTH)), "12348"),
        (DeleteAccount("7", at(HOUR)), "3478"),
        (DeletePost("1", at(HOUR)), "3478"),
    ],
)
def test_a_deletion_reaches_its_own_kind_and_is_remembered(it, deletion, left):
    it.delete([deletion])
    assert "".join(ids(it)) == left
    assert set(ids(it, brand="Zenith")) == set(left) & set("127")
    assert deletion in it.store.deletions(tweets())
    assert it.store.deletions(tweets()[3:5]) == []


@pytest.mark.servers
def test_a_sweep_removes_a_mention_that_a_dying_update_wrote_after_its_deletion(request):
    it = next(search_server(request))
    results = add(it, *tweets())

    def change(result):
        it.delete([DeletePost("1"), DeleteAccount("7", at(HOUR))])
        it.store._documents.replace_mentions([result.id], [result])
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        it.store.update(results[:1], change)
    assert totals(it)["Zenith"] == [1, 0, 1]
    it.store.erase(it.store.reached_by(it.store.leftovers()))
    assert totals(it)["Zenith"] == [0, 0, 1]


@pytest.mark.servers
def test_a_sweep_that_comes_before_the_deletions_agent_retracts_the_tweet_too(request):
    it, runtime = next(search_server(request)), mock.AsyncMock()
    runtime.settings, runtime.health, runtime.task = Settings(), mock.Mock(), mock.Mock()
    runtime.has_key = lambda *_: True
    add(it, *tweets())
    it.store.remember([DeletePost("1")], matched=False)
    add_sweeps(runtime, it.store, lambda: ([], 0))
    (sweep_for_ever,) = runtime.task.call_args.args
    with mock.patch("asyncio.sleep", side_effect=InterruptedError), pytest.raises(InterruptedError):
        asyncio.run(sweep_for_ever())
    assert "1" not in ids(it)
    assert (b"1", None) in [r for call in runtime.publish.call_args_list for r in call.args[1]]
    erasures = [item for call in runtime.forward.call_args_list for _, item in call.args[0]]
    assert "1" in [erasure.tweet.id for erasure in erasures]


@pytest.mark.servers
def test_a_hidden_tweet_is_in_no_sample_and_a_replayed_deletion_still_finds_its_brands(request):
    it, deletions = next(search_server(request)), [DeletePost("7")]
    add(it, *tweets())
    it.store.hide(it.store.reached_by(deletions))
    for brand, left in (("Zenith", []), ("all", ["8"])):
        sample = it.store.sample(brand, START_S + MONTH, START_S + 2 * MONTH, 9, latest=False)
        assert [result.id for result in sample] == left
    assert [result.brands for result in it.store.reached_by(deletions)] == [["Zenith"]]


@pytest.mark.servers
def test_a_deletion_finds_a_pruned_tweets_ids_until_they_are_forgotten(request):
    it, deletions = next(search_server(request)), [DeleteAccount("7", at(HOUR))]
    add(it, *tweets())
    it.store.prune(START_S + MONTH)
    it.store.forget_pruned(time.time() - HOUR)
    assert [(t.id, t.text, t.author) for t in it.store.reached_by(deletions)] == [("1", "", None)]
    it.store.forget_pruned(time.time() + 1)
    assert it.store.reached_by(deletions) == []


def test_every_reader_gets_each_of_many_tweets_in_one_millisecond_once(it):
    """Their ids are in no order, and the search server sorts by milliseconds and then by ids."""
    posts = [
        Post(f"n{n * 7 % 1100}", "Acme", created_at=at(HOUR / 2 + n / 1e6)) for n in range(1100)
    ]
    add(it, *posts)
    period = {"start": START_S + HOUR / 2, "end": START_S + HOUR}
    pages = [it.queries.feed(Selection(brand="Acme", **period), 300)]
    while pages[-1]:
        after = Place(pages[-1][-1].time_s, pages[-1][-1].id)
        pages.append(it.queries.feed(Selection(brand="Acme", **period), 300, after))
    fed = [result.id for page in pages for result in page]
    scanned = [post.id for batch in it.queries.scan(period["start"]) for post in batch][:1100]
    for found in (fed, scanned, ids(it, **period), ids(it, brand="Acme", **period)):
        assert sorted(found) == sorted(post.id for post in posts)


def by_facet(it, name, **chosen):
    found = it.queries.count_by(Selection(**chosen), name)
    return {value: counts.total for value, counts in found.items()}


def set_facet(it, id, *given, **more):
    (result,) = it.queries.update([id], lambda result: result.set_facet(*given, **more))
    return result


def test_facets_are_filtered_and_counted_for_the_tweet_and_for_each_mention(it):
    assert (it.queries.facet_names(), by_facet(it, "tone")) == ([], {})
    for id, value in zip("1238", ["harm", "harm", 'a "b"=ç', "wish"], strict=True):
        set_facet(it, id, "tone", value)
    set_facet(it, "1", "tone", "leaving", "Zenith")
    set_facet(it, "2", "in", "harm", "Acme")
    assert it.queries.facet_names() == ["in", "tone"]
    for chosen, expected in (
        ({"facets": {"tone": ["harm"]}}, "12"),
        ({"facets": {"tone": ["harm"]}, "brand": "Zenith"}, "2"),
        ({"facets": {"tone": ["leaving", "harm"]}, "brand": "Zenith"}, "12"),
        ({"facets": {"tone": ['a "b"=ç']}}, "3"),
        ({"facets": {"tone": ["harm"], "in": ["harm"]}, "brand": "Acme"}, "2"),
        ({"facets": {"tone": ["harm"], "source": ["x"]}}, "1"),
        ({"facets": {"language": ["es"]}}, "8"),
        ({"facets": {"tone": ["harm"]}, "words": "from:bob"}, "2"),
        ({"facets": {"tone": []}}, ""),
        ({"facets": {'no "such" $.name': ["harm"]}}, ""),
    ):
        assert "".join(ids(it, **chosen)) == expected, chosen
        assert it.queries.count(Selection(**chosen)).total == len(expected), chosen
    for words in ("", "acme"):
        assert it.queries.count_by(Selection(brand="Acme", words=words), "tone") == {
            'a "b"=ç': Counts(left_out={"muted": 1}),
            "harm": Counts(negative=2),
            "wish": Counts(unscored={"es": 1}),
        }
        assert by_facet(it, "language", brand="Acme", words=words) == {"en": 3, "es": 1}
        assert by_facet(it, "source", words=words) == {"x": 1}
    assert by_facet(it, "tone", brand="Zenith") == {"harm": 1, "leaving": 1}
    (sampled,) = it.store.sample("Zenith", 0, START_S + 11, 9, latest=False)
    assert sampled.facets_of("Zenith") == {"tone": "leaving"}

    assert set_facet(it, "8", "tone", None) == it.results["8"] == it.queries.named(["8"])[0]
    it.delete([DeletePost("1", at(HOUR))])
    assert by_facet(it, "tone", brand="Acme") == {'a "b"=ç': 1}


def test_facets_outlast_corrections_rematching_and_relabelling(it):
    def relabel(**facets):
        fresh = Result.unscored(item)
        fresh.take_verdict(Verdict(Scores(1, 0, 0), facets=facets), "toy", "1")
        it.queries.update(["1"], lambda result: result.rescore(fresh, ()))

    def rematch(query):
        brands = Brands({"Acme": "", "Zenith": query})
        it.queries.update(["1"], lambda result: brands.tag(result, item))

    def intents():
        return [next(iter(by_facet(it, "intent", brand=b)), None) for b in ("Acme", "Zenith")]

    item = InContext(tweets()[1])
    relabel(all={"intent": "harm", "tone": "sharp"}, Zenith={"intent": "wish"})
    set_facet(it, "1", "team", "legal")
    assert (intents(), ids(it, corrected=True)) == (["harm", "wish"], [])
    set_facet(it, "1", "intent", "leaving", "Zenith", origin="person")
    for label in ("neutral", None):
        it.queries.correct("1", label)
    rematch("nowhere")
    assert intents() == ["harm", None]
    rematch("zenith")
    relabel(all={"intent": "news"})
    it.store.prune(START_S + MONTH)
    assert (intents(), it.queries.facet_names()) == (["news", "leaving"], ["team"])
    assert not set_facet(it, "1", "intent", None, "Zenith", origin="person").corrected
    assert intents() == ["news", "news"]
    assert set_facet(it, "1", "team", None).facets is UNSET  # The fields alone keep the intents.
    assert intents() == ["news", "news"]


def test_what_a_person_says_of_meaning_and_intent_is_filtered_and_comes_back_with_a_mention(it):
    def rematch(query, counted=()):
        brands = Brands({"Acme": "", "Zenith": query}, counted=counted)
        (result,) = it.queries.update(["1"], lambda r: brands.tag(r, InContext(tweets()[1])))
        return [(mention.excluded, mention.intent) for mention in result.mentions]

    it.queries.correct_meaning("1", "other", "Zenith")
    assert ids(it, brand="Zenith", show="left-out", corrected=True) == ["1"]
    assert ids(it, brand="Acme", corrected=True) == []
    it.queries.correct_intent("1", "harm")
    assert ids(it, brand="Acme", facets={"intent": ["harm"]}, corrected=True) == ["1"]
    assert rematch("nowhere") == [(None, "harm")]
    assert rematch("zenith", ["other meaning"]) == [(None, "harm"), ("other meaning", "harm")]
    assert it.queries.facet_names() == ["meaning"]
    it.queries.correct_intent("1", None)
    assert it.queries.correct_meaning("1", None, "Zenith") == it.results["1"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, "a") for name in ("label", "source", "A=b", "intent")),
        *(("tone", value) for value in ("", 3, "a" * 201)),
    ],
    ids=lambda given: str(given)[:9],
)
def test_a_facet_that_could_not_be_shown_or_indexed_is_refused(name, value):
    with pytest.raises(MoodwireError, match="facet"):
        Result.unscored(InContext(tweets()[1])).set_facet(name, value)


def test_a_mention_that_is_gained_later_takes_only_its_own_facets_from_the_verdict():
    result, scores = Result.unscored(InContext(tweets()[1])), Scores(1, 0, 0)
    result.take_verdict(Verdict(scores, facets={"all": {"intent": "harm"}}), "toy", "1")
    later = Verdict(scores, facets={name: {"intent": "wish"} for name in ("all", "Acme", "Lid")})
    result.mentions = [result.gain_mention("Acme", later), result.gain_mention("Lid")]
    shown = to_builtins(result.for_output())
    assert [record["intent"] for record in (shown, *shown["mentions"])] == ["harm", "wish", "harm"]
    assert "facets" not in shown


def test_a_correction_that_came_back_with_its_mention_and_was_undone_stays_undone(it):
    it.queries.correct("1", "positive", "Zenith")
    for query in ("nowhere", "zenith"):
        brands = Brands({"Acme": "", "Zenith": query})
        it.queries.update(["1"], functools.partial(brands.tag, item=InContext(tweets()[1])))
    assert it.queries.correct("1", None, "Zenith") == it.results["1"]


def test_an_account_id_with_capitals_is_found_in_any_case_but_deleted_only_in_its_own(it):
    authors = {"a": "ann b", "b": "UCxYz9"}
    add(it, *(Post(id, "Acme", by, at(9), author_id="UCxYz9") for id, by in authors.items()))
    it.delete([DeleteAccount("ucxyz9", at(HOUR))])
    for brand in ("all", "Acme"):
        assert ids(it, brand=brand, authors=("ucxyz9",)) == ["a", "b"]
        for words in ("from:UCxYz9", "from:ucxyz9", "UCxYz9"):
            assert ids(it, brand=brand, words=words) == ["a", "b"], words
    it.delete([DeleteAccount("UCxYz9", at(HOUR))])
    assert ids(it, authors=("ucxyz9",)) == []


def test_a_shared_value_is_there_until_it_is_replaced_or_expires(it):
    shared, now_s = it.store.shared, time.time()
    shared.put("kept", b"first", now_s - 1)
    shared.put("kept", b"\xff")
    shared.put("empty a/b", b"", now_s + HOUR)
    shared.put("expired", b"old", now_s - 1)
    keys = ["kept", "empty a/b", "expired", "never"]
    assert (shared.get(keys), shared.get([])) == ({"kept": b"\xff", "empty a/b": b""}, {})
    it.tidy(now_s + 2 * HOUR)
    assert shared.get(keys) == {"kept": b"\xff"}


@pytest.mark.parametrize("was_claimed", [False, True])
def test_a_key_goes_to_one_of_many_claimants_and_is_free_again_once_expired(it, was_claimed):
    shared, owners = it.store.shared, list("abcdef")
    if was_claimed:
        assert shared.claim("job", "earlier", time.time() - 1)
    with ThreadPoolExecutor(len(owners)) as threads:
        won = list(threads.map(lambda owner: shared.claim("job", owner), owners))
    assert won.count(True) == 1
    assert [shared.claim("job", owner) for owner in owners] == won
    assert shared.get(["job"]) == {"job": owners[won.index(True)].encode()}


def test_the_hours_in_which_a_query_was_widened_are_found_by_period(it):
    hour = START_S // HOUR
    for brand, its_hour in (("Acme", hour), ("Zenith", hour + 2), ("Gone", hour)):
        mark_widened(it.store.shared, brand, its_hour)
    mark_widened(it.store.shared, "Acme", hour + 9)
    found = [
        it.queries.widened(["Acme", "Zenith"], START_S + start, START_S + end)
        for start, end in ((60, 2 * HOUR), (HOUR, 2 * HOUR + 60), (HOUR, 2 * HOUR))
    ]
    assert found == [{"Acme"}, {"Zenith"}, set()]


def test_shifts_are_replaced_found_by_period_and_brand_and_dropped(it):
    shifts = [shift("a", 0, 60), shift("b", 100, brand="Zenith"), shift("c", 200, 300)]
    for saved in (structs.replace(shifts[0], ended_at=None), *shifts):
        it.store.save_shift(saved)
    assert it.queries.shifts(Selection()) == shifts[::-1]
    assert it.queries.shifts(Selection(brand="Acme"), most=1) == shifts[2:]
    assert it.queries.shifts(Selection(start=START_S + 61, end=START_S + 200)) == shifts[1:2]
    it.store.drop_shifts(["c"])
    it.store.prune(START_S + 1)
    assert [it.queries.load_shift(id) for id in "abc"] == [None, shifts[1], None]


@pytest.mark.parametrize("kind", ["table", pytest.param("topic", marks=pytest.mark.servers)])
def test_a_change_of_the_catalogue_is_read_at_once_by_another(request, kind):
    if kind == "table":
        SqliteStore(where := Path("data")).close()
    else:
        create_topics(where := Settings(**request.getfixturevalue("cluster").settings))
    opened = SqliteCatalogue if kind == "table" else KafkaCatalogue
    with closing(opened(where)) as writer, closing(opened(where)) as reader:
        assert (reader.read().version, reader.read().changes) == (0, ())
        writer.change(writer.read().due({"Acme": "", "Zenith": "zen"}, ["@Ann"]))
        first = reader.read()
        assert first.present("brand") == {"Acme": "", "Zenith": "zen"}
        writer.change([Change("brand", "Acme", None), Change("brand", "Zenith", "znt")])
        now = reader.read()
    assert now.version > first.version
    assert (now.latest("brand"), now.present("muted")) == (
        {"Acme": None, "Zenith": "znt"},
        {"ann": ""},
    )
    assert now.due({"acme": "", "Zenith": "zen"}, ["ann"]) == []
    assert now.due({"Acme": "acm"}, []) == [Change("brand", "Acme", "acm", from_settings=True)]


def test_a_tweet_is_known_by_the_id_that_the_last_release_gave_it(it):
    add(it, Post("x17", "Cold tea", "ann", at(5)))
    assert (
        it.store.known([Post("17", "Cold tea", "ann", at(5), other_ids=("x17",))])["x17"].id
        == "x17"
    )
