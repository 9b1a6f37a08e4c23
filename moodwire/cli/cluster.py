"""The cluster's commands: setup, produce, worker and serve."""

import signal
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Exit, Option

from moodwire import metrics, wiring
from moodwire.cli import options
from moodwire.cli.brands import apply_settings
from moodwire.cli.console import counting, finish, log_notice, reading, tell, tell_address
from moodwire.clock import CLOCK
from moodwire.connectors.services.bookmarks import BookmarkFolder
from moodwire.errors import UnsentError
from moodwire.ledger import Activity
from moodwire.records import ALL, Bookmark, Post, Tweet
from moodwire.sources import service_named
from moodwire.streams.brands.mentions import Brands, CurrentBrands
from moodwire.streams.health import OVERDUE_S, Health, Heartbeat, Heartbeats
from moodwire.streams.pipeline.batching import Batcher

if TYPE_CHECKING:
    from moodwire.settings import Settings

_ASK_EVERY_S = 2  # how often `serve` tries the servers, for its probes


def setup(
    partitions: Annotated[
        int | None, Option(help="For new topics (default: 6), or to grow a stopped cluster.")
    ] = None,
    config: options.Config = None,
) -> None:
    """Create the Kafka topics, the index templates and Kibana's dashboards. It may be run again.

    Example: moodwire setup --partitions 12
    """
    settings = options.load_settings(config=config, partitions=partitions)
    count = wiring.set_up_cluster(settings)
    tell(f"The {settings.prefix}-* topics ({count} partitions) and the indices are ready.")
    if settings.kibana_url:
        wiring.set_up_kibana(settings)
        tell(f"The dashboards are in Kibana at {settings.kibana_url}")
    else:
        tell("For the dashboards, set MOODWIRE_KIBANA_URL and run this again.")


@options.reads_files
def produce(
    open_reader: options.OpenReader,
    sources: options.SourceNames,
    brand: options.BrandList = None,
    since: options.Since = None,
    follow: Annotated[bool, Option("--follow", help="Go on as files and folders grow.")] = False,
    data_dir: options.DataDir = None,
    config: options.Config = None,
    log_format: options.LogFormat = None,
) -> None:
    """Send tweets to Kafka. Files are put in time order first. Brands choose from a live source.

    Example: moodwire produce bluesky --brand Acme
    """
    settings = options.load_service_settings(
        log_format, config=config, brand=brand, data_dir=data_dir, since=since
    )
    reader = open_reader()
    bookmarks = BookmarkFolder(settings.data_dir, settings.prefix)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    wiring.check_sources(sources)
    services = list(filter(None, map(service_named, sources)))
    for service in services:
        if service.invented_brands:
            _add_invented_brands(settings, service.invented_brands)
    is_selective = any(service.is_selective for service in services)
    brands = wiring.follow_cluster_brands(settings) if is_selective else lambda: Brands({})
    tweets = wiring.open_sources(
        sources, reader, settings, bookmarks.load, brands, reading, follow=follow, cluster=True
    )

    def keep(bookmark: Bookmark) -> None:
        """Files can be read again without one, so they may be sent from a read-only folder."""
        try:
            bookmarks.save(bookmark)
        except OSError as error:
            if services:
                raise
            reader.ledger.warn(f"Cannot note how the files were read: {error}")

    try:
        with (
            wiring.open_producer(settings) as (send, flush, conversations),
            counting("Sent") as advance,
        ):
            for batch, _ in Batcher(settings.batch_size, 0).batches(tweets):
                # This is done here, because a thread's posts then part ways by their authors.
                conversations.join([event for event, _ in batch if isinstance(event, Tweet)])
                for event, _ in batch:
                    if isinstance(event, Bookmark):
                        flush()
                        keep(event)
                        continue
                    send(event)
                    reader.ledger.counts["sent"] += isinstance(event, Post)
                advance(len(batch))
    except KeyboardInterrupt as stop:
        if isinstance(stop, UnsentError) or not (follow or services):
            doubt = ", of which Kafka did not confirm the last" * isinstance(stop, UnsentError)
            tell(f"Stopped after {reader.ledger.summary()}{doubt}; run the same command again.")
            raise Exit(128 + signal.SIGINT) from None
    finish(reader.ledger)


def _add_invented_brands(settings: "Settings", brands: Mapping[str, str]) -> None:
    with wiring.open_catalogue(settings, cluster=True) as catalogue:
        if changes := catalogue.read().due(brands, muted=()):
            catalogue.change(changes)
            tell(f"Added the demo's brands: {', '.join(change.name for change in changes)}")


def worker(
    role: Annotated[
        Literal["all", "windows", "labeler"],
        Option(help="Keep the windows; label, index and alert; or do both."),
    ] = "all",
    brand: options.BrandList = None,
    sensitivity: options.SensitivityName = None,
    port: options.Port = None,
    model: options.ModelName = None,
    config: options.Config = None,
    log_format: options.LogFormat = None,
) -> None:
    """Run the Faust agents. Start more workers to share the partitions.

    Example: moodwire worker --role labeler --port 8643
    """
    settings = options.load_service_settings(
        log_format, config=config, brand=brand, sensitivity=sensitivity, port=port, model=model
    )
    runtime = wiring.open_worker(settings, role, lambda c: apply_settings(c, settings), log_notice)
    tell(f"Metrics are at {metrics.serve(settings.host, settings.port, runtime.health.probes)}")
    runtime.run()


def serve(
    port: options.Port = None,
    model: options.ModelName = None,
    config: options.Config = None,
    log_format: options.LogFormat = None,
) -> None:
    """Serve the page on the cluster's tweets, with corrections and the editor. Workers fill it.

    Example: moodwire serve --port 8640
    """
    settings = options.load_service_settings(log_format, config=config, port=port, model=model)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), wiring.open_stores(settings, cluster=True) as stores:
        heartbeats, health = Heartbeats(stores.shared), Health(settings.stuck_after_s)
        current = CurrentBrands(stores.catalogue)

        def latest() -> list[Heartbeat]:
            return heartbeats.latest(current.refresh().watched)

        address = wiring.serve_page(
            settings,
            stores,
            sources=lambda: [_workers(latest())],
            coverage=lambda: {beat.brand: beat.coverage for beat in latest()},
            health=health,
        )
        tell_address(address)
        asks = {"kafka": current.refresh, "search": lambda: heartbeats.latest([ALL])}
        while True:
            for server, ask in asks.items():
                health.try_server(server, ask)
            time.sleep(_ASK_EVERY_S)


def _workers(heartbeats: list[Heartbeat]) -> Activity:
    if not heartbeats:
        return Activity("Waiting for a worker")
    oldest_s = min(beat.time_s for beat in heartbeats)
    if CLOCK.now_s() - oldest_s > OVERDUE_S:
        return Activity("A worker has stopped", stalled_s=oldest_s)
    return Activity("The workers are running")
