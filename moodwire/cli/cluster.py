"""The cluster's commands: setup, produce and worker."""

import signal
from contextlib import suppress
from typing import Annotated, Literal

from typer import Option

from moodwire import metrics
from moodwire.cli import options
from moodwire.cli.console import counting, finish, tell
from moodwire.model.labeler import Labeler
from moodwire.records import Tweet
from moodwire.streams.conversations import Conversations


def setup(
    partitions: Annotated[
        int | None, Option(help="For new topics (default: 6). It cannot be changed later.")
    ] = None,
) -> None:
    """Create the Kafka topics and the index template. It is safe to run again."""
    from moodwire.connectors.kafka import create_topics
    from moodwire.connectors.search import SearchIndex

    settings = options.load_settings(partitions=partitions)
    SearchIndex(settings).set_up()
    count = create_topics(settings)
    tell(f"The {settings.prefix}-* topics ({count} partitions) and the index template are ready.")


def produce(
    source: options.SourceName,
    follow: Annotated[bool, Option("--follow", help="Go on as the file grows.")] = False,
    timezone: options.Timezone = None,
    date_order: options.DateOrder = None,
    encoding: options.Encoding = None,
) -> None:
    """Send tweets to Kafka. A file is put in time order first.

    Example: moodwire produce tweets.jsonl.gz
    """
    from moodwire.connectors.kafka import producing

    settings = options.load_settings()
    reader = options.new_reader(timezone, date_order, encoding)
    tweets = options.open_source(source, reader, follow=follow)
    # Here, before a thread's tweets part ways by author.
    conversations = Conversations(settings.window_keys)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with producing(settings) as send, counting("Sent") as advance, suppress(KeyboardInterrupt):

        def emit(tweet: Tweet) -> None:
            conversations.join(tweet)
            send(tweet)
            reader.ledger.counts["sent"] += 1
            advance(1)

        tweets(emit)
    finish(reader.ledger)


def worker(
    role: Annotated[
        Literal["all", "windows", "labeler"],
        Option(help="Keep the windows, label and index, or do both."),
    ] = "all",
    port: options.Port = None,
    model: options.ModelName = None,
) -> None:
    """Run the Faust agents. Start more workers to share the partitions.

    Example: moodwire worker --role labeler --port 8643
    """
    from moodwire.connectors.kafka import check_topics, decode_tweet
    from moodwire.connectors.search import SearchIndex
    from moodwire.streams.cluster.agents import Agents
    from moodwire.streams.cluster.worker import new_app, run

    settings = options.load_settings(port=port, model=model)
    partitions = check_topics(settings)
    app = new_app(settings, has_tables=role != "labeler")
    agents = Agents(app, settings, partitions)
    if role != "labeler":
        agents.add_windows(decode_tweet)
    if role != "windows":
        index = SearchIndex(settings)
        index.check()
        agents.add_labeler(Labeler.load(settings.model), index)
    tell(f"Metrics are at {metrics.serve(settings.host, settings.port)}")
    run(app)
