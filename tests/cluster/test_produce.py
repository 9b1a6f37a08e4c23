"""`produce` with several sources, and when it is stopped."""

from tests.first_day import Networks
from tests.support import eventually
from tests.test_live import HANG, bluesky_service, matched, service  # noqa: F401
from tests.test_sources import NAMED, SOURCES, through_a_kill, through_pauses_and_rotations


def test_produce_sends_every_post_of_every_source_through_a_kill(
    cluster, background, service, bluesky_service
):
    def start(**settings):
        flags = "--follow", "--brand", "Acme"
        return background("produce", *SOURCES, *flags, **cluster.settings | settings)

    cluster.run("setup", "--partitions", 2)
    cluster.worker("--brand", "Acme", model="vader")
    producer = through_a_kill(start, lambda _: cluster.documents(), (service, bluesky_service))
    assert sorted((d["id"], d["source"]) for d in cluster.documents()) == sorted(NAMED.items())
    assert producer.stop() == 1  # for the source that is missing


def test_produce_sends_history_and_live_posts_once_through_their_faults(cluster, background):
    def start(*arguments, **settings):
        return background("produce", *arguments, **cluster.settings | settings)

    cluster.run("setup", "--partitions", 2)
    worker = cluster.worker("--brand", "Acme", model="vader")
    with Networks() as networks:
        assert networks.through_faults(start, lambda _: cluster.documents()).stop() == 0
    eventually(lambda: worker.metric("moodwire_coverage", brand="Acme", state="covered"))


def test_produce_asks_x_about_the_stored_posts_and_sends_their_deletions(
    cluster, background, service
):
    def produce(*messages):
        service.script = [[*messages, HANG]]
        x = {"x_url": f"http://{service.address}", "x_bearer_token": "t0ken"}
        return background("produce", "x", "--brand", "Acme", **cluster.settings | x)

    cluster.run("setup", "--partitions", 1)
    first = produce(matched(1), matched(2))
    eventually(lambda: len(cluster.values("tweets")) == 2)
    first.stop()
    cluster.worker("--brand", "Acme", model="vader")
    cluster.indexed(2)
    service.gone = {"1": "deleted"}
    produce()
    eventually(lambda: [document["id"] for document in cluster.documents()] == ["2"])


def test_a_stop_before_the_end_is_no_success(cluster, background):
    cluster.run("setup", "--partitions", 1)
    producer = background("produce", "-", **cluster.settings)
    producer.process.stdin.write(b'{"id": "1", "text": "hi"}\n')
    producer.process.stdin.flush()
    eventually(lambda: cluster.values("tweets"))
    assert producer.stop() == 130
    assert "Stopped after 1 sent" in producer.said


def test_produce_sends_whole_rows_through_pauses_and_rotations(cluster, background):
    cluster.run("setup", "--partitions", 2)
    cluster.worker(model="vader")
    through_pauses_and_rotations(
        lambda: background("produce", "t.csv", "u.csv", "--follow", **cluster.settings),
        lambda _: cluster.documents(),
    )
