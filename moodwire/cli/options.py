"""Options that several commands share."""

import io
from datetime import UTC
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal
from zoneinfo import ZoneInfo

from typer import Argument, Option

from moodwire.cli.console import counting, tell
from moodwire.connectors import demo
from moodwire.connectors.files.order import Sorter
from moodwire.connectors.files.reader import Reader, check_readable, is_pipe
from moodwire.errors import MoodwireError
from moodwire.ledger import Ledger
from moodwire.ports import Emit, Source

if TYPE_CHECKING:
    from moodwire.settings import Settings

_READING = "Reading files"

Files = Annotated[
    list[str],
    Argument(metavar="FILE...", help="JSON Lines or CSV, gzipped or not; - is standard input."),
]
SourceName = Annotated[
    str,
    Argument(metavar="SOURCE", help="A file, - for standard input, or demo for invented tweets."),
]
ModelName = Annotated[
    str | None, Option("--model", help="default, vader, or a folder that train wrote.")
]
DataDir = Annotated[Path | None, Option(help="Where results are stored (default: .moodwire).")]
Port = Annotated[int | None, Option(help="For /metrics (default: 8642); 0 takes a free one.")]
Output = Annotated[
    Path | None, Option("--output", "-o", help="A .jsonl or .csv file, instead of standard output.")
]
OutputFormat = Annotated[
    Literal["jsonl", "csv"] | None, Option("--format", help="Overrides the output's name.")
]
Timezone = Annotated[
    str | None, Option(help="For times that name no zone (default: UTC).", rich_help_panel=_READING)
]
DateOrder = Annotated[
    Literal["dmy", "mdy"] | None,
    Option(help="For dates such as 01/02/2024, if in doubt.", rich_help_panel=_READING),
]
Encoding = Annotated[
    str | None, Option(help="Such as cp1252 (default: UTF-8).", rich_help_panel=_READING)
]


def load_settings(**flags: Any) -> "Settings":
    from moodwire.settings import Settings  # pydantic is slow to import, and --help needs none

    return Settings.load(**flags)


def new_reader(timezone: Timezone, date_order: DateOrder, encoding: Encoding) -> Reader:
    try:
        zone = ZoneInfo(timezone) if timezone else UTC
    except (LookupError, ValueError, OSError):
        raise MoodwireError(f"no time zone {timezone!r}; give one like Europe/Paris") from None
    try:
        io.TextIOWrapper(io.BytesIO(), encoding or "utf-8")
    except LookupError:
        raise MoodwireError(f"no encoding {encoding!r}; give one like cp1252") from None
    return Reader(Ledger(tell), zone, date_order, encoding)


def read_in_order(reader: Reader, files: list[str]) -> Sorter:
    with counting("Reading") as advance:
        return reader.in_order(files, lambda: advance(1))


def open_source(name: str, reader: Reader, *, follow: bool) -> Source:
    if name == "demo":
        return demo.play
    check_readable(name)
    if is_pipe(name):
        return lambda emit: reader.stream(name, emit)
    if follow:
        return lambda emit: reader.follow(name, emit)
    sorter = read_in_order(reader, [name])

    def replay(emit: Emit) -> None:
        for row in sorter.drain():
            emit(row.tweet)

    return replay
