"""Labelling from Python, and reading a store. docs/library.md is its guide."""

from moodwire.library.labeler import Labeler, label, label_frame, shifts, shifts_frame
from moodwire.library.store import StoreReader as Store

__all__ = ["Labeler", "Store", "label", "label_frame", "shifts", "shifts_frame"]
