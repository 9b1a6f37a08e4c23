"""The files that lie beside the tweets in X's account archive."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from moodwire.errors import MoodwireError
from moodwire.records import Tweet

_SAME_START_CHARS = 20
_LATEST_S = 1e11  # well short of the year 9999, past which a time cannot be written


class ArchiveFolder:
    """What X's account archive keeps beside its tweets: their author, and long posts' texts."""

    def __init__(self, folder: Path) -> None:
        try:
            accounts = _entries(folder / "account.js", "account")
            self._author = [(a["username"].lower(), str(a["accountId"])) for a in accounts]
            self._notes = {
                note["createdAt"][:19]: msgspec.convert(note["core"]["text"], str)
                for note in _entries(folder / "note-tweet.js", "noteTweet")
            }
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            kind = type(error).__name__  # Its message could quote a post.
            raise MoodwireError(f"account.js or note-tweet.js is damaged ({kind})") from error

    def complete(self, tweet: Tweet) -> None:
        """Add the author and the whole text. A long text is matched by its time and its start."""
        if self._author and not tweet.author:
            tweet.author, tweet.author_id = self._author[0]
        for seconds in (0, -1, 1) if self._notes and 0 < tweet.time_s < _LATEST_S else ():
            time = datetime.fromtimestamp(tweet.time_s + seconds, UTC)
            note = self._notes.get(f"{time:%Y-%m-%dT%H:%M:%S}")
            if note and note[:_SAME_START_CHARS] in tweet.text:
                tweet.text = note
                return


def _entries(path: Path, key: str) -> list[Any]:
    if not path.is_file():
        return []
    return [entry[key] for entry in msgspec.json.decode(path.read_bytes().partition(b"=")[2])]
