"""A streaming sentiment monitor for tweets. docs/library.md describes what is exported here."""

from typing import TYPE_CHECKING, Any

from moodwire.errors import MoodwireError
from moodwire.ports import Scorer
from moodwire.records import Result, Scores, Shift, Verdict

if TYPE_CHECKING:
    from moodwire.library import Labeler, Store, label, label_frame, shifts, shifts_frame

__all__ = [
    "Labeler",
    "MoodwireError",
    "Result",
    "Scorer",
    "Scores",
    "Shift",
    "Store",
    "Verdict",
    "label",
    "label_frame",
    "shifts",
    "shifts_frame",
]


def __getattr__(name: str) -> Any:
    """The library is imported on first use, so that the command line does not wait for it."""
    if name not in __all__:
        raise AttributeError(f"module 'moodwire' has no attribute {name!r}")
    import moodwire.library

    return getattr(moodwire.library, name)
