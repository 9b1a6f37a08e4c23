"""The page on the cluster's data: serve."""

import signal
import threading
import time
from contextlib import suppress

from moodwire.cli import options
from moodwire.cli.stores import open_stores
from moodwire.ledger import Activity
from moodwire.streams.brands.mentions import CurrentBrands
from moodwire.streams.cluster.heartbeats import OVERDUE_S, Heartbeat, Heartbeats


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
