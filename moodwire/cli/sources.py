"""The options for reading files, and what a SOURCE can be."""

import functools
import inspect
import io
from collections.abc import Callable, Mapping
from datetime import UTC
from typing import TYPE_CHECKING, Annotated, Any, Literal
from zoneinfo import ZoneInfo

from typer import Option

from moodwire.cli.console import counting, tell
from moodwire.connectors import demo
from moodwire.connectors.files.order import Sorter
from moodwire.connectors.files.reader import Reader, check_readable, is_pipe
from moodwire.connectors.shapes.columns import Columns
from moodwire.errors import MoodwireError
from moodwire.ledger import Ledger
from moodwire.ports import Emit, Source
from moodwire.records import Tweet
from moodwire.streams.brands import Brands

if TYPE_CHECKING:
    from moodwire.settings import Settings

LIVE = ("bluesky", "x")
_option = functools.partial(Option, rich_help_panel="Reading files")


def _reader(
    column: Annotated[
        list[str] | None, _option(help="Names a column, as in text=Body. It may repeat.")
    ] = None,
    timezone: Annotated[
        str | None, _option(help="For times that name no zone (default: UTC).")
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, _option(help="For dates such as 01/02/2024, if in doubt.")
    ] = None,
    encoding: Annotated[str | None, _option(help="Such as cp1252 (default: UTF-8).")] = None,
) -> Reader:
    try:
        zone = ZoneInfo(timezone) if timezone else UTC
    except (LookupError, ValueError, OSError):
        raise MoodwireError(f"no time zone {timezone!r}; give one like Europe/Paris") from None
    try:
        io.TextIOWrapper(io.BytesIO(), encoding or "utf-8")
    except LookupError:
        raise MoodwireError(f"no encoding {encoding!r}; give one like cp1252") from None
    return Reader(
        Ledger(tell), zone, date_order, encoding, Columns.parse(column or [], functools.cache(tell))
    )


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Shows `_reader`'s options in place of the first parameter, and passes its result there."""
    shared = inspect.signature(_reader).parameters

    @functools.wraps(command)
    def with_reader(**given: Any) -> None:
        command(_reader(**{name: given.pop(name) for name in shared}), **given)

    parameters = [*list(inspect.signature(command).parameters.values())[1:], *shared.values()]
    with_reader.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_reader.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_reader


def read_in_order(reader: Reader, files: list[str]) -> Sorter:
    with counting("Reading") as advance:
        return reader.in_order(files, lambda: advance(1))


def open_source(
    name: str,
    reader: Reader,
    settings: "Settings",
    bookmarks: Callable[[], Mapping[str, bytes]],
    brands: Callable[[], Brands],
    *,
    follow: bool,
) -> Source:
    """A live source keeps to the `brands` as they are at each moment."""
    if name == "demo":
        return demo.play
    if name in LIVE:
        return functools.partial(_listen, name, settings, reader.ledger, bookmarks(), brands)
    check_readable(name)
    if is_pipe(name):
        return functools.partial(reader.stream, name)
    if follow:
        return functools.partial(reader.follow, name)
    return functools.partial(_replay, read_in_order(reader, [name]))


def _replay(sorter: Sorter, emit: Emit) -> None:
    for row in sorter.drain():
        emit(row.event)


def _listen(
    name: str,
    settings: "Settings",
    ledger: Ledger,
    bookmarks: Mapping[str, bytes],
    brands: Callable[[], Brands],
    emit: Emit,
) -> None:
    import asyncio

    from moodwire.connectors.live.bluesky import Bluesky
    from moodwire.connectors.live.bluesky_handles import Handles
    from moodwire.connectors.live.connection import Clock, Service, stay_connected
    from moodwire.connectors.live.x import FilteredStream

    def wanted(tweet: Tweet) -> bool:
        return brands().wants(tweet)

    clock = Clock()
    service: Service
    if name == "x":
        position = bookmarks.get(name, b"").decode() or None
        service = FilteredStream(settings, lambda: brands().queries, emit, ledger, position, clock)
    else:
        handles = Handles(str(settings.bluesky_api_url), lambda: brands().named_accounts, ledger)
        url = str(settings.bluesky_url)
        service = Bluesky(url, wanted, bookmarks, emit, ledger, clock, handles)
    asyncio.run(stay_connected(service, ledger, clock))
