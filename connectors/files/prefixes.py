"""Keeps apart the ids of files that each number their own rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from moodwire.connectors.columns.ids import PREFIX as DERIVED
from moodwire.errors import MoodwireError
from moodwire.records import DeletePost, Event, Tweet

_LONGEST = 64


@dataclass(frozen=True)
class Prefixes:
    """From --id-prefix: PREFIX for every file, or FILE=PREFIX for one file or folder."""

    given: tuple[tuple[str, str], ...] = ()

    @classmethod
    def parse(cls, options: Sequence[str]) -> "Prefixes":
        given = [option.rpartition("=")[::2] for option in options]
        for file, prefix in given:
            if not (0 < len(prefix) <= _LONGEST and prefix.isprintable()):
                raise MoodwireError(f"an --id-prefix has 1 to {_LONGEST} characters, as in march-")
            if file and not Path(file).exists():
                raise MoodwireError(f"{file}: no such file, though --id-prefix names it")
        return cls(tuple(sorted(given, key=lambda pair: -len(pair[0]))))

    def of(self, name: str) -> str:
        for file, prefix in self.given:
            if not file or Path(name).resolve().is_relative_to(Path(file).resolve()):
                stem = Path(name).stem[:_LONGEST].encode(errors="replace").decode()
                return prefix.replace("{file}", stem)
        return ""


def add_prefix(event: Event, prefix: str) -> None:
    """To the ids of posts. Those that moodwire derived are apart already."""

    def marked(id: str | None) -> str | None:
        return id if not id or id.startswith(DERIVED) else prefix + id

    if isinstance(event, Tweet | DeletePost):
        event.id = marked(event.id) or ""
    if isinstance(event, Tweet):
        event.reply_to_id, event.conversation_id = map(
            marked, (event.reply_to_id, event.conversation_id)
        )
        event.repost_of, event.edit_id = map(marked, (event.repost_of, event.edit_id))
