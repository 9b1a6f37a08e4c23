"""The options for reading files, and what a SOURCE can be."""

import functools
import inspect
import io
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal
from zoneinfo import ZoneInfo

from typer import Option

from moodwire import damage
from moodwire.cli.console import counting, tell, warn
from moodwire.cli.options import set_parameters
from moodwire.connectors.columns.layouts import Columns
from moodwire.connectors.files.order import Sorter
from moodwire.connectors.files.reader import STDIN, Prefixes, Reader, check_readable, is_pipe, shown
from moodwire.connectors.files.sources import files_in, following, replaying
from moodwire.connectors.services import demo
from moodwire.connectors.services.together import named, together
from moodwire.errors import MoodwireError
from moodwire.ledger import Ledger
from moodwire.ports import Emit, Source
from moodwire.records import LIVE, Tweet
from moodwire.streams.brands.mentions import Brands

if TYPE_CHECKING:
    from moodwire.settings import Settings

_option = functools.partial(Option, rich_help_panel="Reading files")


def _reader(
    column: Annotated[
        list[str] | None,
        _option(help="Names a column: text=Body, text=post.body or text=6. It may repeat."),
    ] = None,
    timezone: Annotated[
        str | None, _option(help="For times that name no zone (default: UTC).")
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None,
        _option(help="For dates such as 01/02/2024, if in doubt."),
    ] = None,
    encoding: Annotated[str | None, _option(help="Such as cp1252 (default: UTF-8).")] = None,
    id_prefix: Annotated[
        list[str] | None,
        _option(metavar="[FILE=]PREFIX", help="Goes before each id. {file} is the file's name."),
    ] = None,
) -> Reader:
    try:
        zone = ZoneInfo(timezone) if timezone else UTC
    except (LookupError, ValueError, OSError):
        raise MoodwireError(f"no time zone {timezone!r}; give one like Europe/Paris") from None
    try:
        io.TextIOWrapper(io.BytesIO(), encoding or "utf-8")
    except LookupError:
        raise MoodwireError(f"no encoding {encoding!r}; give one like cp1252") from None
    columns = Columns.parse(column or [], functools.cache(tell))
    return Reader(
        Ledger(tell, warn), zone, date_order, encoding, columns, Prefixes.parse(id_prefix or [])
    )


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Shows `_reader`'s options in place of the first parameter, and passes its result there."""
    shared = inspect.signature(_reader).parameters

    @functools.wraps(command)
    def with_reader(**given: Any) -> None:
        command(_reader(**{name: given.pop(name) for name in shared}), **given)

    parameters = [*list(inspect.signature(command).parameters.values())[1:], *shared.values()]
    set_parameters(with_reader, parameters)
    return with_reader


def read_in_order(reader: Reader, files: list[str]) -> Sorter:
    with counting("Reading") as advance:
        return reader.in_order(files_in(files, reader), lambda: advance(1))


def open_sources(
    names: Sequence[str],
    reader: Reader,
    settings: "Settings",
    bookmarks: Callable[[], Mapping[str, bytes]],
    brands: Callable[[], Brands],
    *,
    follow: bool,
) -> Source:
    """All as one. A live source keeps to the `brands` as they are at each moment."""
    names = list(dict.fromkeys(names))
    sources: dict[str, Source] = {}
    whole = []
    for name in names:
        if name == "demo":
            sources[name] = demo.play
            reader.ledger.of(name).set_state("Reading demo")
        elif name in LIVE:
            ledger = reader.ledger.of(name)
            ledger.set_state(f"{name}: connecting")
            sources[name] = functools.partial(_listen, name, settings, ledger, bookmarks(), brands)
        elif follow or name == STDIN or (Path(name).exists() and _is_fifo(name)):
            sources[shown(name)] = functools.partial(following, name, reader)
        else:
            whole.append(name)
    if whole:
        with counting("Reading") as advance:
            sources["files"] = replaying(whole, reader, lambda: advance(1), len(names) == 1)
    if len(sources) == 1:
        return next(iter(sources.values()))
    return functools.partial(together, sources, reader.ledger)


def check_sources(names: Sequence[str]) -> None:
    """Before any work. Among several, one that is missing does not stop the others."""
    if len(names) == 1 and names[0] not in (*LIVE, "demo") and not Path(names[0]).is_dir():
        check_readable(names[0])


def _is_fifo(name: str) -> bool:
    return is_pipe(name) and not Path(name).is_dir()


def _listen(
    name: str,
    settings: "Settings",
    ledger: Ledger,
    bookmarks: Mapping[str, bytes],
    brands: Callable[[], Brands],
    emit: Emit,
) -> None:
    import asyncio

    from moodwire.connectors.notices.direct import send_directly
    from moodwire.connectors.notices.routes import open_routes
    from moodwire.connectors.services.bluesky.stream import Bluesky, Handles
    from moodwire.connectors.services.connection import Clock, LiveClient, stay_connected
    from moodwire.connectors.services.x import stream
    from moodwire.connectors.services.x.stream import FilteredStream

    def wanted(tweet: Tweet) -> bool:
        return brands().wants(tweet)

    clock, emit = Clock(), named(name, emit)

    def service_from(bookmarks: Mapping[str, bytes]) -> LiveClient:
        if name == "x":
            position = bookmarks.get(name, b"").decode() or None
            spent = bookmarks.get(stream.BOOKMARK, b"")
            notify = functools.partial(send_directly, open_routes(settings))
            return FilteredStream(
                settings, lambda: brands().queries, emit, ledger, position, clock, spent, notify
            )
        handles = Handles(str(settings.bluesky_api_url), lambda: brands().named_accounts, ledger)
        urls = ",".join(map(str, settings.bluesky_url))
        return Bluesky(urls, wanted, bookmarks, emit, ledger, clock, handles)

    service = None
    with damage.skipping(f"the place in {name}'s stream", "it goes on from now"):
        service = service_from(bookmarks)
    asyncio.run(stay_connected(service or service_from({}), ledger, clock))
