"""Options that several commands share, and the settings and the reader that they describe."""

import functools
import inspect
import io
from collections.abc import Callable
from datetime import UTC
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from moodwire import wiring
from moodwire.cli import console
from moodwire.connectors.columns.dates import DateOrder
from moodwire.connectors.columns.layouts import Columns
from moodwire.connectors.files.order import Sorter
from moodwire.connectors.files.reader import Prefixes, Reader
from moodwire.connectors.files.sources import files_in
from moodwire.connectors.files.writers import Format
from moodwire.errors import MoodwireError
from moodwire.ledger import Ledger
from moodwire.periods import zone_named
from moodwire.records import Sensitivity, Snapshot
from moodwire.sources import SOURCES
from moodwire.streams.brands.mentions import Brands

if TYPE_CHECKING:
    from moodwire.settings import Settings

Files = Annotated[
    list[str],
    Argument(metavar="FILE...", help="CSV, xlsx, Parquet, JSON or a folder; - is standard input."),
]
_LIVE = ", ".join(name for name, service in SOURCES.items() if not service.schemes)
SourceNames = Annotated[
    list[str],
    Argument(
        metavar="SOURCE...",
        help=f"Files, folders, - for standard input, feeds' addresses, or {_LIVE}.",
    ),
]
BrandList = Annotated[
    list[str] | None, Option("--brand", metavar="NAME[=QUERY]", help="A brand. It may repeat.")
]
Since = Annotated[
    str | None,
    Option(metavar="7d|DATE", help="Also fetch the live sources' past posts, back to then."),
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
Search = Annotated[str, Option(help="Only what this finds in the page's search box.")]
Topic = Annotated[str, Option(help="Only this topic's tweets.")]
Zone = Annotated[str, Option(help="The time zone, such as America/New_York.")]
Port = Annotated[int | None, Option(help="Where to listen (default: 8642); 0 takes a free one.")]
Output = Annotated[
    Path | None, Option("--output", "-o", help="A .jsonl, .csv, .xlsx or .parquet file to write.")
]
OutputFormat = Annotated[Format | None, Option("--format", help="Overrides the output's name.")]
Config = Annotated[
    Path | None, Option(metavar="FILE", help="The settings file (default: moodwire.toml).")
]
LogFormat = Annotated[
    console.LogFormat | None,
    Option(envvar="MOODWIRE_LOG_FORMAT", show_envvar=False, help="Of the messages."),
]
_reading = functools.partial(Option, rich_help_panel="Reading files")
OpenReader = Callable[[], Reader]
ByMention = Annotated[
    bool, Option("--mentions", help="One row for each mention of a brand, not for each tweet.")
]


def load_settings(brand: BrandList = None, **flags: Any) -> "Settings":
    """Brands that are given as flags replace those of the file and the environment."""
    settings = wiring.load_settings(**flags)
    settings.brands = parse_brands(brand) if brand else settings.brands
    brands_of(settings)  # A bad query is refused before any work is done.
    return settings


def load_service_settings(log_format: LogFormat, **flags: Any) -> "Settings":
    """For a command that keeps running, whose messages form a log."""
    console.keep_log(log_format or "text")  # A bad setting is then reported in that form too.
    settings = load_settings(log_format=log_format, **flags)
    console.keep_log(settings.log_format)
    return settings


def brands_of(settings: "Settings") -> Brands:
    """The brands of a command that has no stored catalogue."""
    return Brands.of(settings.applied_to(Snapshot()))


def parse_brands(written: list[str]) -> dict[str, str]:
    brands = {name.strip(): query for name, _, query in (w.partition("=") for w in written)}
    if len(brands) < len(written):
        raise MoodwireError("two queries have one name; join them with OR")
    return brands


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options of `_open_reader` to a command, since Typer has no groups of options.

    The command's first parameter is no option: it gets the function that opens that reader.
    """
    _, *own = inspect.signature(command).parameters.values()
    shared = inspect.signature(_open_reader).parameters

    @functools.wraps(command)
    def run(**given: Any) -> None:
        chosen = {name: given.pop(name) for name in shared}
        command(functools.partial(_open_reader, **chosen), **given)

    run.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    return run


def _open_reader(
    column: Annotated[
        list[str] | None,
        _reading(help="Names a column: text=Body, text=post.body or text=6. It may repeat."),
    ] = None,
    timezone: Annotated[
        str | None, _reading(help="For times that name no zone (default: UTC).")
    ] = None,
    date_order: Annotated[
        DateOrder | None, _reading(help="For dates such as 01/02/2024, if in doubt.")
    ] = None,
    encoding: Annotated[str | None, _reading(help="Such as cp1252 (default: UTF-8).")] = None,
    id_prefix: Annotated[
        list[str] | None,
        _reading(metavar="[FILE=]PREFIX", help="Goes before each id. {file} is the file's name."),
    ] = None,
) -> Reader:
    zone = zone_named(timezone) if timezone else UTC
    try:
        io.TextIOWrapper(io.BytesIO(), encoding or "utf-8")
    except LookupError:
        raise MoodwireError(f"no encoding {encoding!r}; give one like cp1252") from None
    columns = Columns.parse(column or [], functools.cache(console.tell))
    ledger = Ledger(console.tell, console.warn)
    return Reader(ledger, zone, date_order, encoding, columns, Prefixes.parse(id_prefix or []))


def read_in_order(reader: Reader, files: list[str]) -> Sorter:
    with console.reading() as advance:
        return reader.in_order(files_in(files, reader), lambda: advance(1))
