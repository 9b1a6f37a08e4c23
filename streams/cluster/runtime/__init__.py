"""Runs the agents on Faust. No other package imports Faust, mode or aiokafka."""

from moodwire.streams.cluster.runtime.core import (
    Batches,
    Placed,
    Record,
    Refusal,
    Runtime,
    place,
    tweets_in,
)
from moodwire.streams.cluster.runtime.tables import Table

__all__ = ["Batches", "Placed", "Record", "Refusal", "Runtime", "Table", "place", "tweets_in"]
