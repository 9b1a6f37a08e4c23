"""The embedded runner's core, inside the test's own process."""

import time

from moodwire.ledger import Ledger
from moodwire.model.serving.labeler import BatchLabeler
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.embedded.ingest import Ingest
from moodwire.streams.pipeline.labelling import Labelling


def process_with(store, brands=()):
    """A function from events to their stored results, by the embedded runner's core and VADER."""
    labelling, watched = Labelling(BatchLabeler.load("vader")), Brands(dict.fromkeys(brands, ""))
    monitor = Ingest(store, labelling, watched, Ledger(print), max_keys=1000)
    return lambda events: next(monitor.process([(e, time.time()) for e in events]))[1]
