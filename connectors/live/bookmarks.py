"""Where `produce` keeps each live source's position between runs."""

from dataclasses import dataclass
from pathlib import Path

from moodwire.records import Bookmark


@dataclass
class BookmarkFolder:
    folder: Path
    prefix: str

    def load(self) -> dict[str, bytes]:
        paths = self.folder.glob(f"{self.prefix}.*.bookmark-1")  # the 1 is the format
        return {path.name.split(".")[1]: path.read_bytes() for path in paths}

    def save(self, mark: Bookmark) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        partial = self.folder / f"{self.prefix}.{mark.source}.partial"
        partial.write_text(mark.position)
        partial.replace(partial.with_suffix(".bookmark-1"))
