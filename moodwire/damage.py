"""A stored record that no longer decodes is named once and counted, and the work goes on."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from moodwire import metrics

log = logging.getLogger(__name__)

FAULTS = (msgspec.DecodeError, ValueError, TypeError, OverflowError)
found: set[str] = set()


def note(what: str, outcome: str = "it is left out") -> None:
    """Log and count it once. The decoder's error is not shown, as it may quote a tweet."""
    if what not in found:
        found.add(what)
        metrics.damaged.inc()
        log.warning("%s is damaged in the store; %s", what, outcome)


@contextmanager
def skipping(what: str, outcome: str = "it is left out") -> Iterator[None]:
    try:
        yield
    except FAULTS:
        note(what, outcome)


def check_packed(value: bytes) -> bytes:
    """Raise unless MessagePack follows the format's byte, so that noise is no newer format."""
    msgspec.msgpack.decode(value[1:], type=dict | list)
    return value
