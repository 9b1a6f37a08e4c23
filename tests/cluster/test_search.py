"""One battery for both search clients, on the real server."""

import base64
import json
import random
import ssl
import time
import urllib.error

import msgspec
import pytest
import trustme

from moodwire import wiring
from moodwire.connectors.stores.search.migrations import open_indices, set_up
from moodwire.connectors.stores.search.queries import SearchQueries
from moodwire.connectors.stores.search.store import SearchStore
from moodwire.errors import MoodwireError, UnavailableError
from moodwire.model.serving.labeler import BatchLabeler
from moodwire.ports import Receipt, Selection
from moodwire.records import DERIVED, DeletePost, InContext, Post
from moodwire.settings import Settings
from tests.cluster.driver import documents
from tests.cluster.stand_in import StandIn
from tests.support import at, fetch

TWEETS = [
    Post("1", 'I love "it"\n#Acme', "ann", at(0)),
    Post("at://did:plc:x/post/2", "Qué horror", None, at(40 * 86_400), lang="es"),
    Post("3", "😡" * 30_000, "bob", at(-50 * 365 * 86_400)),
]
RESULTS = BatchLabeler.load("vader")([InContext(tweet) for tweet in TWEETS])


@pytest.fixture(params=["elasticsearch-py", "opensearch-py"])
def client(request):
    return request.param


def write(index, results):
    index.write([], results, receipt := Receipt())
    return receipt


def opened(**given):
    set_up(settings := Settings(**given))
    return SearchStore(open_indices(settings))


def speak_to(front, client):
    front.product = "Elasticsearch" if client == "elasticsearch-py" else None


@pytest.fixture
def index(stand_in, client, prefix):
    speak_to(stand_in, client)
    return opened(elasticsearch_url=stand_in.url, prefix=prefix)


@pytest.fixture
def stored(search_url, prefix):
    return lambda: sorted(
        documents(search_url, f"{prefix}-tweets-*"), key=lambda d: d["created_at"]
    )


def test_a_replayed_batch_is_stored_once_and_the_first_write_wins(index, stored, stand_in, client):
    assert write(index, RESULTS) == Receipt(new={result.id for result in RESULTS})
    again = write(index, [msgspec.structs.replace(r, label="neutral") for r in RESULTS])
    assert again == Receipt(earlier={result.id: result for result in RESULTS})
    assert stored() == json.loads(msgspec.json.encode([RESULTS[2], RESULTS[0], RESULTS[1]]))
    assert stand_in.clients == {client}


def test_an_edit_overwrites_and_its_older_version_does_not(index, stored):
    edit = msgspec.structs.replace(RESULTS[0], text="edited", edits=1)
    for result in (RESULTS[0], edit, RESULTS[0]):
        write(index, [result])
    assert [document["text"] for document in stored()] == ["edited"]


def test_pruning_removes_only_what_is_older(index, stored):
    write(index, RESULTS)
    index.prune(at(1).timestamp())
    assert [document["id"] for document in stored()] == [TWEETS[1].id]


def test_the_template_is_strict(index, search_url, prefix):
    with pytest.raises(urllib.error.HTTPError) as refusal:
        fetch(f"{search_url}/{prefix}-tweets-2024.03/_doc", {"surprise": 1})
    assert b"strict_dynamic_mapping_exception" in refusal.value.read()


def test_a_refused_document_is_named_and_the_rest_is_stored(index, stored):
    broken = msgspec.structs.replace(RESULTS[0], id="9", scores={"negative": "very"})
    refused = write(index, [broken, *RESULTS]).refused
    assert list(refused) == ["9"]
    assert "parsing_exception" in refused["9"]
    assert len(stored()) == 3


@pytest.mark.parametrize("blocked", ["_block/write", "_close"])
def test_a_blocked_index_is_waited_for_not_blamed_on_the_tweet(index, search_url, prefix, blocked):
    write(index, RESULTS[:1])
    method = "PUT" if "block" in blocked else "POST"
    fetch(f"{search_url}/{prefix}-tweets-2024.03/{blocked}", method=method)
    with pytest.raises(UnavailableError, match=r"index write|\(closed\)") as error:
        write(index, [msgspec.structs.replace(RESULTS[0], id="9")])
    assert "password" not in str(error.value)
    fetch(f"{search_url}/{prefix}-tweets-2024.03", method="DELETE")


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_server_is_unavailable(index, stand_in, status):
    stand_in.fail_bulk_with = status
    with pytest.raises(UnavailableError, match=str(status)):
        write(index, RESULTS)


def test_only_the_documents_that_got_429_are_sent_again(index, stand_in):
    results = [msgspec.structs.replace(RESULTS[0], id=str(n)) for n in range(30)]
    stand_in.busy_items, receipt = random.Random(0), Receipt()
    with pytest.raises(UnavailableError, match="429") as busy:
        index.write([], results, receipt)
    assert "love" not in str(busy.value)
    assert 0 < len(receipt.new) < 30
    stand_in.busy_items = None
    index.write([], results, receipt)
    assert receipt == Receipt(new={result.id for result in results})


def test_a_400_that_does_not_blame_the_document_is_waited_for(index, stand_in):
    stand_in.refused_ids, stand_in.refusal = {"1"}, "illegal_argument_exception"  # too many shards
    with pytest.raises(UnavailableError, match=r"illegal_argument_exception$"):  # no reason
        write(index, RESULTS)


def test_the_reason_for_refusing_a_template_is_shown(search_url, prefix):
    rival = {"index_patterns": [f"{prefix}-shifts"], "priority": 200 + len(prefix)}
    fetch(theirs := f"{search_url}/_index_template/{prefix}-theirs", rival, "PUT")
    with pytest.raises(UnavailableError, match=f"400 illegal_argument_exception .*{prefix}-theirs"):
        opened(elasticsearch_url=search_url, prefix=prefix)
    fetch(theirs, method="DELETE")


def test_only_blueskys_unmatched_deletions_are_forgotten_and_only_after_a_week(index):
    ids = ["at://unmatched", "at://matched", "7"]
    index.remember([DeletePost(id, at(0)) for id in ids], matched=False)
    index.remember([DeletePost(ids[1], at(0))], matched=True)
    for days, kept in ((6.9, ids), (7.1, ids[1:])):
        index.forget_expired(time.time() + days * 86_400)
        assert {d.id for d in index.deletions([Post(id, "") for id in ids])} == set(kept)


def test_a_deletion_finds_a_mention_that_outlived_its_tweet(index, search_url, prefix):
    result = msgspec.structs.replace(RESULTS[0], mentions=[RESULTS[0].gain_mention("Acme")])
    write(index, [result])
    fetch(f"{search_url}/{prefix}-tweets-2024.03/_doc/1", method="DELETE")
    index.erase(index.reached_by([DeletePost("1")]))
    assert documents(search_url, f"{prefix}-mentions-*") == []


def test_a_request_that_is_too_large_is_halved(index, stand_in, stored):
    stand_in.most_bytes = 2000
    write(index, [msgspec.structs.replace(RESULTS[0], id=str(n)) for n in range(20)])
    assert len(stored()) == 20


def test_a_second_setup_finds_the_indices_whose_settings_are_hidden(stand_in, prefix):
    for _ in range(2):
        set_up(Settings(elasticsearch_url=stand_in.url, prefix=prefix))


def test_any_number_of_ids_may_be_asked_for(stand_in, prefix, stored):
    settings = Settings(elasticsearch_url=stand_in.url, prefix=prefix)
    write(index := opened(**settings.model_dump()), RESULTS)
    ids = [*(f"absent {n}" for n in range(70_000)), "1"]  # more than a `terms` query takes, too
    queries = SearchQueries(open_indices(settings))
    assert (queries.named(ids), queries.named([])) == (RESULTS[:1], [])
    index.erase([Post(id, "") for id in ids])
    assert len(stored()) == 2


def test_batches_are_stored_without_a_refresh_and_still_find_what_came_just_before(
    stand_in, prefix
):
    index = opened(elasticsearch_url=stand_in.url, prefix=prefix)
    index.known(TWEETS)
    stand_in.refreshes = stand_in.spare_refreshes = 0
    for n in range(5):
        post = Post(f"{DERIVED}{n}", "hello", "ann", at(0), alias=f"{DERIVED}alias{n}")
        result = msgspec.structs.replace(RESULTS[0], id=post.id)
        assert index.known([post]) == {}
        index.write([InContext(post)], [result], Receipt())
        assert index.known([Post(post.id, "hello", "ann", at(40 * 86_400))])[post.id] == result
        assert index.known([Post(post.alias, "hello", "ann", at(0))])[post.alias] == result
    assert stand_in.refreshes == 0


def test_the_page_forces_a_refresh_only_at_its_start_and_after_its_own_writes(stand_in, prefix):
    settings = Settings(elasticsearch_url=stand_in.url, prefix=prefix)
    write(opened(**settings.model_dump()), RESULTS)
    with wiring.open_stores(settings, cluster=True) as stores:

        def look():
            stores.queries.span(), stores.queries.brands(), stores.queries.thread("1")
            return [result.id for result in stores.queries.feed(Selection(corrected=True), 10)]

        assert stores.queries.named(["1"]) == RESULTS[:1]
        assert look() == []
        stand_in.refreshes = 0
        assert (look(), stand_in.refreshes) == ([], 0)
        stores.queries.update(["1"], lambda result: setattr(result, "corrected", True))
        assert look() == ["1"]


def test_a_newer_template_is_refused_by_name(index, search_url, prefix):
    newer = {"index_patterns": [f"{prefix}-tweets-2*"], "version": 99}
    fetch(f"{search_url}/_index_template/{prefix}-tweets", newer, "PUT")
    for call in (open_indices, set_up):
        with pytest.raises(MoodwireError, match="format 99"):
            call(Settings(elasticsearch_url=search_url, prefix=prefix))


@pytest.mark.parametrize(
    ("login", "header"),
    [
        ("elasticsearch_password", "Basic " + base64.b64encode(b"elastic:s3cret").decode()),
        ("elasticsearch_api_key", "ApiKey s3cret"),
    ],
)
def test_tls_is_verified_and_the_login_is_sent(search_url, prefix, stored, client, login, header):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path("ca.pem")
    with StandIn(search_url, tls) as front:
        speak_to(front, client)
        front.authorization = header
        untrusting = {"elasticsearch_url": front.url, "prefix": prefix, login: "s3cret"}
        trusting = untrusting | {"elasticsearch_ca_file": "ca.pem"}
        with pytest.raises(UnavailableError, match="certificate"):
            opened(**untrusting)
        with pytest.raises(UnavailableError, match=r"401.*password or API key"):
            opened(**trusting | {login: "wrong"})
        write(opened(**trusting), RESULTS)
    assert len(stored()) == 3
