"""Applies queries to tweets."""

from moodwire.streams.matching.english import plural_of
from moodwire.streams.matching.matcher import Facts, Matcher

__all__ = ["Facts", "Matcher", "plural_of"]
