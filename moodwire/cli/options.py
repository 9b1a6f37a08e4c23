"""Options that several commands share, and the settings that they override."""

import functools
import inspect
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from moodwire.errors import MoodwireError
from moodwire.records import Sensitivity, Snapshot
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.pipeline.labelling import Labelling

if TYPE_CHECKING:
    from moodwire.model.folder import Saved
    from moodwire.settings import Settings

Files = Annotated[
    list[str],
    Argument(metavar="FILE...", help="CSV, xlsx, Parquet, JSON or a folder; - is standard input."),
]
SourceNames = Annotated[
    list[str],
    Argument(
        metavar="SOURCE...", help="Files, folders, - for standard input, bluesky, x, or demo."
    ),
]
BrandList = Annotated[
    list[str] | None, Option("--brand", metavar="NAME[=QUERY]", help="A brand. It may repeat.")
]
SensitivityName = Annotated[
    Sensitivity | None, Option("--sensitivity", help="How small a shift is reported.")
]
ModelName = Annotated[
    str | None, Option("--model", help="default, vader, or a folder that train wrote.")
]
DataDir = Annotated[Path | None, Option(help="Where results are stored (default: .moodwire).")]
Cluster = Annotated[bool, Option("--cluster", help="The cluster's store, not a folder's.")]
Period = Annotated[
    str, Option(help="24h, 7d, all, yesterday, last-week, last-month, a date, or DATE..DATE.")
]
Zone = Annotated[str, Option(help="The time zone, such as America/New_York.")]
Port = Annotated[int | None, Option(help="Where to listen (default: 8642); 0 takes a free one.")]
Output = Annotated[
    Path | None, Option("--output", "-o", help="A .jsonl, .csv or .xlsx file to write.")
]
OutputFormat = Annotated[
    Literal["jsonl", "csv", "xlsx"] | None, Option("--format", help="Overrides the output's name.")
]
ByMention = Annotated[
    bool, Option("--mentions", help="One row for each mention of a brand, not for each tweet.")
]

_LARGE_BYTES = 1_000_000
SHARED: dict[str, Any] = {}  # the flags of shared.py, while a command runs


def set_parameters(command: Callable[..., None], parameters: Sequence[inspect.Parameter]) -> None:
    """Typer makes its options from these."""
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}


def load_settings(brand: BrandList = None, **flags: Any) -> "Settings":
    """Brands given as flags replace those of the file and the environment."""
    from moodwire.settings import Settings  # pydantic is slow to import, and --help needs none

    settings = Settings.load(**SHARED, **flags)
    settings.brands = parse_brands(brand) if brand else settings.brands
    brands_of(settings)  # so that a bad query is told before any work
    return settings


def brands_of(settings: "Settings") -> Brands:
    """For a command that has no stored catalogue."""
    empty = Snapshot()
    return Brands.of(empty.after(settings.changes_to(empty), version=0))


def parse_brands(written: list[str]) -> dict[str, str]:
    brands = {name.strip(): query for name, _, query in (w.partition("=") for w in written)}
    if len(brands) < len(written):
        raise MoodwireError("two queries have one name; join them with OR")
    return brands


def load_labelling(settings: "Settings", service: bool = False) -> Labelling:
    """A service, which keeps running, says its engine and has a larger cache."""
    from moodwire.model.serving import labeler, scorer  # numpy and the rest are slow to load

    cached = scorer.CACHED_IN_A_SERVICE if service else scorer.CACHED
    loaded = labeler.BatchLabeler.load(
        settings.model, settings.languages, settings.engine, read_model, cached
    )
    if service:
        logging.getLogger(__name__).info("labelling with %s", loaded.description)
    return Labelling(loaded)


def prepare_for(names: Sequence[str]) -> None:
    """While large files are read, the second core loads what labelling them will need."""
    if sum(path.stat().st_size for path in map(Path, names) if path.is_file()) > _LARGE_BYTES:
        from moodwire.model.language import load_detector_meanwhile

        load_detector_meanwhile()


@functools.cache
def read_model(name: str) -> "Saved":
    """Once, so that the page explains with the very model that labels."""
    from moodwire.model import folder

    return folder.read(name)
