"""Where `produce` keeps each live source's position between runs."""

from dataclasses import dataclass
from pathlib import Path

from moodwire.errors import check_format
from moodwire.records import Bookmark

FORMAT = 1


@dataclass
class BookmarkFolder:
    folder: Path
    prefix: str

    def load(self) -> dict[str, bytes]:
        positions = {}
        for path in self.folder.glob(f"{self.prefix}.*.bookmark-[0-9]"):
            check_format(str(path), int(path.name[-1]), FORMAT)
            positions[path.name.split(".")[1]] = path.read_bytes()
        return positions

    def save(self, mark: Bookmark) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        partial = self.folder / f"{self.prefix}.{mark.source}.partial"
        partial.write_text(mark.position, "utf-8")
        partial.replace(partial.with_suffix(f".bookmark-{FORMAT}"))
