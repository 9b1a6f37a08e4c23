"""Runs the agents on Faust. No other package imports Faust, mode or aiokafka."""

from moodwire.streams.cluster.runtime.core import Runtime

__all__ = ["Runtime"]
