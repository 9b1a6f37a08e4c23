"""The embedded runner's core, inside the test's own process."""

import time

from moodwire.ledger import Ledger
from moodwire.model.labeler import Labeler
from moodwire.records import InContext
from moodwire.streams.brands import Brands
from moodwire.streams.embedded import Monitor
from moodwire.streams.labelling import Labelling


def process_with(store, brands=()):
    """A function from tweets to their stored results, by the embedded runner's core and VADER."""
    labelling = Labelling(Labeler.load("vader"), Brands(dict.fromkeys(brands, "")))
    monitor = Monitor(store, labelling, Ledger(print), max_keys=1000)
    return lambda tweets: (
        next(monitor.process([InContext(t, received_s=time.time()) for t in tweets])).results
    )
