"""A streaming sentiment monitor for tweets. docs/library.md describes what is exported here."""

from typing import TYPE_CHECKING, Any

from moodwire.errors import MoodwireError
from moodwire.records import Result

if TYPE_CHECKING:
    from moodwire.library import label

__all__ = ["MoodwireError", "Result", "label"]


def __getattr__(name: str) -> Any:
    """So that the command line and the model do not wait for the library's imports."""
    if name != "label":
        raise AttributeError(f"module 'moodwire' has no attribute {name!r}")
    from moodwire.library import label

    return label
