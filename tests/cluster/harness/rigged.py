"""`moodwire`, with faults that files in the folder $FAULTS switch on. The product has no switch."""

import os
import threading
from pathlib import Path

from moodwire.cli.main import main
from moodwire.model import labeler
from moodwire.streams.cluster import health, inlet, patience, shift_agent

FAULTS = Path(os.environ["FAULTS"])
score, stalled, finish = labeler._in_halves, health.Health._stalled, inlet.Inlet._finish


def on(name):
    return (FAULTS / name).exists()


def faulty_score(scorer, batch):
    if on("model hangs"):
        threading.Event().wait()
    if scorer.name != "vader" and on("model raises"):
        raise RuntimeError("the model is broken")
    if scorer.name != "vader" and on("model lacks memory"):
        bytearray(2**60)
    return score(scorer, batch)


def impatient(self, limit_s):
    return stalled(self, limit_s / 30 if on("short limits") else limit_s)


async def acknowledge_first(self, turn, items, ends):
    turn.done |= ends
    await finish(self, turn, items, ends)


labeler._in_halves, health.Health._stalled = faulty_score, impatient
if on("short waits"):
    shift_agent.HOLD_S, patience._LONGEST_RETRY_S, labeler.RETRY_AFTER_S = 4.0, 0.5, 0.5
if on("acknowledge first"):
    inlet.Inlet._finish = acknowledge_first
main()
