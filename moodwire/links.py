"""The former home of the links to posts."""

from moodwire.sources import link_of
from moodwire.sources import link_to as original

__all__ = ["link_of", "original"]
