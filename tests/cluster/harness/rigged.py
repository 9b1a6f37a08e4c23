"""`moodwire`, with faults that files in the folder $FAULTS switch on. The product has no switch."""

import os
import threading
from pathlib import Path
from unittest import mock

from moodwire.cli.main import main
from moodwire.model.serving import labeler
from moodwire.streams import health
from moodwire.streams.cluster.runtime.inlet import Inlet

FAULTS = Path(os.environ["FAULTS"])
SHORT_WAITS = {
    "model.serving.labeler.RETRY_AFTER_S": 0.5,
    "streams.alerting.alerter._LONGEST_REST_S": 3,
    "streams.cluster.retrying._LONGEST_RETRY_S": 0.5,
}
score, stalled, next_batch = labeler._in_halves, health.Health._stalled, Inlet.__anext__


def on(name):
    return (FAULTS / name).exists()


def faulty_score(scorer, *given):
    if on("model hangs"):
        threading.Event().wait()
    if scorer.name != "vader" and on("model raises"):
        raise RuntimeError("the model is broken")
    if scorer.name != "vader" and on("model lacks memory"):
        bytearray(2**60)
    return score(scorer, *given)


def impatient(self, limit_s):
    return stalled(self, limit_s / 30 if on("short limits") else limit_s)


async def acknowledge_first(self):
    items = await next_batch(self)
    self._batch.assignment.done |= self._batch.ends
    return items


labeler._in_halves, health.Health._stalled = faulty_score, impatient
if on("short waits"):
    for name, seconds in SHORT_WAITS.items():
        mock.patch(f"moodwire.{name}", seconds).start()  # It fails if the name is gone.
if on("acknowledge first"):
    Inlet.__anext__ = acknowledge_first
main()
