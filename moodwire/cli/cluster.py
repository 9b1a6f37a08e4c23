"""The cluster's commands: setup, produce, worker and serve."""

import signal
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Exit, Option

from moodwire import metrics
from moodwire.cli import options
from moodwire.cli.brands import apply_settings
from moodwire.cli.console import counting, finish, tell
from moodwire.cli.reporting import start_reports
from moodwire.cli.sources import check_sources, open_sources, reads_files
from moodwire.cli.stores import open_stores
from moodwire.connectors.files.reader import Reader
from moodwire.connectors.services import demo
from moodwire.errors import UnavailableError
from moodwire.kafka_topics import KafkaTopics
from moodwire.ledger import Activity
from moodwire.records import LIVE, Bookmark, Post, Snapshot, Tweet
from moodwire.streams.brands.mentions import Brands, CurrentBrands
from moodwire.streams.cluster.heartbeats import OVERDUE_S, Heartbeat, Heartbeats
from moodwire.streams.pipeline.batching import Batcher

if TYPE_CHECKING:
    from moodwire.settings import Settings
    from moodwire.streams.cluster.window_agents import SharedConversations


def setup(
    partitions: Annotated[
        int | None, Option(help="For new topics (default: 6). It cannot be changed later.")
    ] = None,
) -> None:
    """Create the Kafka topics, the index templates and Kibana's dashboards. It may be run again.

    Example: moodwire setup --partitions 12
    """
    from moodwire.connectors.kafka.topics import create_topics
    from moodwire.connectors.stores.search.migrations import set_up
    from moodwire.dashboards.kibana.objects import import_dashboards

    settings = options.load_settings(partitions=partitions)
    set_up(settings)
    count = create_topics(settings)
    tell(f"The {settings.prefix}-* topics ({count} partitions) and the indices are ready.")
    if settings.kibana_url:
        import_dashboards(str(settings.kibana_url), settings)
        tell(f"The dashboards are in Kibana at {settings.kibana_url}")
    else:
        tell("For the dashboards, set MOODWIRE_KIBANA_URL and run this again.")


@reads_files
def produce(
    reader: Reader,
    sources: options.SourceNames,
    brand: options.BrandList = None,
    follow: Annotated[bool, Option("--follow", help="Go on as files and folders grow.")] = False,
    data_dir: options.DataDir = None,
) -> None:
    """Send tweets to Kafka. Files are put in time order first. Brands choose from a live source.

    Example: moodwire produce bluesky --brand Acme
    """
    from moodwire.connectors.kafka.tweets import UnsentError, producing
    from moodwire.connectors.services.bookmarks import BookmarkFolder

    settings = options.load_settings(brand, data_dir=data_dir)
    bookmarks = BookmarkFolder(settings.data_dir, settings.prefix)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    check_sources(sources)
    if "demo" in sources:
        _add_demo_brands(settings)
    is_live = not set(LIVE).isdisjoint(sources)
    brands = _chosen_brands(settings) if is_live else lambda: Brands({})
    tweets = open_sources(sources, reader, settings, bookmarks.load, brands, follow=follow)
    # Here, before a thread's tweets part ways by author.
    conversations = _conversations(settings, keep_up=False)
    try:
        with producing(settings) as (send, flush), counting("Sent") as advance:
            for batch, _ in Batcher(settings.batch_size, 0).batches(tweets):
                conversations.join([event for event, _ in batch if isinstance(event, Tweet)])
                for event, _ in batch:
                    if isinstance(event, Bookmark):
                        flush()
                        bookmarks.save(event)
                        continue
                    send(event)
                    reader.ledger.counts["sent"] += isinstance(event, Post)
                advance(len(batch))
    except KeyboardInterrupt as stop:
        if isinstance(stop, UnsentError) or not (follow or is_live or "demo" in sources):
            doubt = ", of which Kafka did not confirm the last" * isinstance(stop, UnsentError)
            tell(f"Stopped after {reader.ledger.summary()}{doubt}; run the same command again.")
            raise Exit(128 + signal.SIGINT) from None
    finish(reader.ledger)


def _add_demo_brands(settings: "Settings") -> None:
    from moodwire.connectors.kafka.catalogue import KafkaCatalogue

    with closing(KafkaCatalogue(settings)) as catalogue:
        if changes := catalogue.read().due(demo.BRANDS, muted=()):
            catalogue.change(changes)
            tell(f"Added the demo's brands: {', '.join(change.name for change in changes)}")


def _conversations(settings: "Settings", keep_up: bool) -> "SharedConversations":
    """Without `keep_up` it asks Kafka only once, and so outlasts a broker's restart."""
    from moodwire.connectors.kafka.topics import Tail
    from moodwire.streams.cluster.window_agents import SharedConversations

    replies = Tail(KafkaTopics(settings.prefix).replies, settings)
    once = replies.read()
    return SharedConversations(settings.window_keys, replies.read if keep_up else lambda: once)


def _chosen_brands(settings: "Settings") -> Callable[[], Brands]:
    """The catalogue's as they change, and those that are new in the settings. It stores none."""
    from moodwire.connectors.kafka.catalogue import KafkaCatalogue

    def with_settings(now: Snapshot) -> Snapshot:
        return now.after(settings.changes_to(now), now.version)

    current = CurrentBrands(KafkaCatalogue(settings), with_settings)

    def follow() -> None:
        while True:
            time.sleep(1)
            with suppress(UnavailableError):  # sending fails too, and says so
                current.refresh()

    threading.Thread(target=follow, name="catalogue", daemon=True).start()
    return lambda: current.brands


def worker(
    role: Annotated[
        Literal["all", "windows", "labeler"],
        Option(help="Keep the windows; label, index and alert; or do both."),
    ] = "all",
    brand: options.BrandList = None,
    sensitivity: options.SensitivityName = None,
    port: options.Port = None,
    model: options.ModelName = None,
) -> None:
    """Run the Faust agents. Start more workers to share the partitions.

    Example: moodwire worker --role labeler --port 8643
    """
    from moodwire.cli.alerting import policy_of
    from moodwire.connectors.kafka.catalogue import KafkaCatalogue
    from moodwire.connectors.kafka.sweeping import sweep
    from moodwire.connectors.kafka.topics import check_topics
    from moodwire.connectors.kafka.tweets import TweetRecords
    from moodwire.connectors.stores.search.migrations import open_indices
    from moodwire.connectors.stores.search.queries import SearchQueries
    from moodwire.connectors.stores.search.store import SearchStore
    from moodwire.streams.alerting.alerts import Alerts
    from moodwire.streams.cluster.erasing import add_deletion_agent
    from moodwire.streams.cluster.heartbeats import Heartbeats
    from moodwire.streams.cluster.label_agent import LabelAgent
    from moodwire.streams.cluster.runtime import Runtime
    from moodwire.streams.cluster.shift_agent import ShiftAgent
    from moodwire.streams.cluster.upkeep import add_sweeps, add_upkeep, follow_catalogue
    from moodwire.streams.cluster.window_agents import add_window_agents

    settings = options.load_settings(brand, sensitivity=sensitivity, port=port, model=model)
    partitions = check_topics(settings)
    runtime = Runtime(settings, partitions)
    current = apply_settings(KafkaCatalogue(settings), settings)
    follow_catalogue(runtime, current)
    if role != "labeler":
        conversations = _conversations(settings, keep_up=True)
        add_window_agents(runtime, TweetRecords(), current.named_in_context, conversations)
    if role != "windows":
        store = SearchStore(indices := open_indices(settings))
        labeler = LabelAgent(
            runtime, options.load_labelling(settings, service=True), current, store
        )
        add_deletion_agent(runtime, store)
        add_upkeep(runtime, store)
        add_sweeps(runtime, store, lambda: sweep(settings, store.deletions))
        alerts = Alerts(store, SearchQueries(indices), policy_of(settings, labeler.rescore))
        ShiftAgent(runtime, alerts, current, Heartbeats(store.tallies))
        start_reports(settings, cluster=True)
    tell(f"Metrics are at {metrics.serve(settings.host, settings.port, runtime.health.probes)}")
    runtime.run()


def serve(port: options.Port = None, model: options.ModelName = None) -> None:
    """Serve the page on the cluster's tweets, with corrections and the editor. Workers fill it.

    Example: moodwire serve --port 8640
    """
    from moodwire.cli.page import serve_page
    from moodwire.connectors.stores.search.migrations import open_indices
    from moodwire.connectors.stores.search.store import SearchStore

    settings = options.load_settings(port=port, model=model)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), open_stores(settings, cluster=True) as stores:
        heartbeats = Heartbeats(SearchStore(open_indices(settings)).tallies)
        current = CurrentBrands(stores.catalogue)

        def latest() -> list[Heartbeat]:
            return heartbeats.latest(current.refresh().watched)

        serve_page(
            settings,
            stores,
            sources=lambda: [_workers(latest())],
            coverage=lambda: {beat.brand: beat.coverage for beat in latest()},
        )
        threading.Event().wait()


def _workers(heartbeats: list[Heartbeat]) -> Activity:
    if not heartbeats:
        return Activity("Waiting for a worker")
    oldest_s = min(beat.time_s for beat in heartbeats)
    if time.time() - oldest_s > OVERDUE_S:
        return Activity("A worker has stopped", stalled_s=oldest_s)
    return Activity("The workers are running")
