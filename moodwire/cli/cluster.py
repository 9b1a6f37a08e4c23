"""The cluster's commands: setup, produce and worker."""

import signal
from contextlib import suppress
from typing import Annotated, Literal

from typer import Option

from moodwire import metrics
from moodwire.cli import options
from moodwire.cli.console import counting, finish, tell
from moodwire.cli.sources import open_source, reads_files
from moodwire.connectors.files.reader import Reader
from moodwire.records import Bookmark, Tweet
from moodwire.streams.conversations import Conversations
from moodwire.streams.shifts.alerts import Alerts


def setup(
    partitions: Annotated[
        int | None, Option(help="For new topics (default: 6). It cannot be changed later.")
    ] = None,
) -> None:
    """Create the Kafka topics, the index templates and Kibana's dashboards. It may be run again.

    Example: moodwire setup --partitions 12
    """
    from moodwire.connectors.kafka import create_topics
    from moodwire.connectors.search.index import SearchIndex
    from moodwire.dashboards.kibana.importing import import_dashboards

    settings = options.load_settings(partitions=partitions)
    SearchIndex(settings).set_up()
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
    source: options.SourceName,
    brand: options.BrandList = None,
    follow: Annotated[bool, Option("--follow", help="Go on as the file grows.")] = False,
    data_dir: options.DataDir = None,
) -> None:
    """Send tweets to Kafka. A file is put in time order first. Brands choose from a live source.

    Example: moodwire produce bluesky --brand Acme
    """
    from moodwire.connectors.kafka import producing
    from moodwire.connectors.live.bookmarks import BookmarkFolder

    settings = options.load_settings(brand, data_dir=data_dir)
    bookmarks = BookmarkFolder(settings.data_dir, settings.prefix)
    tweets = open_source(source, reader, settings, bookmarks.load, follow=follow)
    # Here, before a thread's tweets part ways by author.
    conversations = Conversations(settings.window_keys)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with producing(settings) as (send, flush), counting("Sent") as advance:

        def emit(event: Tweet | Bookmark) -> None:
            if isinstance(event, Bookmark):
                flush()
                bookmarks.save(event)
                return
            conversations.join(event)
            send(event)
            reader.ledger.counts["sent"] += event.action != "context"
            advance(1)

        with suppress(KeyboardInterrupt):
            tweets(emit)
    finish(reader.ledger)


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
    from moodwire.connectors.kafka import TweetRecords, check_topics
    from moodwire.connectors.search.index import SearchIndex
    from moodwire.connectors.webhook import open_webhook
    from moodwire.streams.cluster.erasing import add_deletion_agent
    from moodwire.streams.cluster.label_agent import LabelAgent
    from moodwire.streams.cluster.runtime import Runtime
    from moodwire.streams.cluster.shift_agent import ShiftAgent
    from moodwire.streams.cluster.upkeep import add_upkeep
    from moodwire.streams.cluster.window_agents import add_window_agents

    settings = options.load_settings(brand, sensitivity=sensitivity, port=port, model=model)
    partitions = check_topics(settings)
    runtime = Runtime(settings, partitions)
    if role != "labeler":
        add_window_agents(runtime, TweetRecords())
    if role != "windows":
        index = SearchIndex(settings)
        index.check()
        LabelAgent(runtime, options.load_labelling(settings), index)
        add_deletion_agent(runtime, index)
        add_upkeep(runtime, index)
        ShiftAgent(runtime, Alerts(index, open_webhook(settings), settings.sensitivity))
    probes = {"/healthz": runtime.health.unhealthy, "/readyz": runtime.health.unready}
    tell(f"Metrics are at {metrics.serve(settings.host, settings.port, probes)}")
    runtime.run()
