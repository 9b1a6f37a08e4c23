"""The brands command, and how settings reach the stored catalogue."""

from collections.abc import Collection
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

from typer import Option

from moodwire.catalogue import Change, Kind, Snapshot, account_name, spelt_like
from moodwire.cli import options
from moodwire.cli.console import plain, tell
from moodwire.connectors.sqlite.catalogue import SqliteCatalogue
from moodwire.connectors.sqlite.upgrade import open_existing
from moodwire.errors import MoodwireError
from moodwire.ports import Catalogue
from moodwire.streams.brands import Brands, CurrentBrands

if TYPE_CHECKING:
    from moodwire.settings import Settings

_Names = list[str] | None


def brands(
    add: Annotated[
        _Names, Option(metavar="NAME[=QUERY]", help="Add a brand, or change its query.")
    ] = None,
    remove: Annotated[_Names, Option(metavar="NAME", help="Remove a brand.")] = None,
    mute: Annotated[_Names, Option(metavar="AUTHOR", help="Give an author no vote.")] = None,
    unmute: Annotated[_Names, Option(metavar="AUTHOR", help="Give the vote back.")] = None,
    data_dir: options.DataDir = None,
    cluster: Annotated[bool, Option("--cluster", help="The cluster's, not a folder's.")] = False,
) -> None:
    """List or change the stored brands and muted authors, also while watch or workers run.

    Example: moodwire brands --add 'Zenith=zenith AND NOT watches' --mute AcmeSupport
    """
    settings = options.load_settings(data_dir=data_dir)
    added = options.parse_brands(add or [])
    Brands(added)  # a bad query must not reach the catalogue
    with closing(_open(settings, cluster)) as catalogue:
        now = catalogue.read()
        names = now.latest("brand")
        changes = [Change("brand", spelt_like(name, names), q) for name, q in added.items()]
        changes += [Change("muted", account_name(author), "") for author in mute or ()]
        changes += [_removal(now, "brand", name) for name in remove or ()]
        changes += [_removal(now, "muted", account_name(author)) for author in unmute or ()]
        catalogue.change(changes)
        now = catalogue.read()
    for name, query in sorted(now.present("brand").items()):
        print(plain(f"{name}={query}" if query else name))
    if muted := now.present("muted"):
        print(plain(f"muted: {', '.join(sorted(muted))}"))
    if not now.present("brand"):
        tell("There is no brand, so the whole stream is watched. Add one with --add.")


def _open(settings: "Settings", cluster: bool) -> Catalogue:
    if cluster:
        from moodwire.connectors.kafka.catalogue import KafkaCatalogue

        return KafkaCatalogue(settings)
    open_existing(settings.data_dir)
    return SqliteCatalogue(settings.data_dir)


def _removal(now: Snapshot, kind: Kind, name: str) -> Change:
    present = now.present(kind)
    if (name := spelt_like(name, present)) not in present:
        what = "a brand" if kind == "brand" else "muted"
        raise MoodwireError(f"{name!r} is not {what}; these are: {_listed(present)}")
    return Change(kind, name, None)


def apply_settings(catalogue: Catalogue, settings: "Settings") -> CurrentBrands:
    """Store the brands and muted authors that are new in the settings, and say what is watched."""
    catalogue.change(catalogue.read().due(settings.brands, settings.muted, settings.rules))
    current = CurrentBrands(catalogue)
    written = current.brands.written
    if current.brands.queries:
        tell(f"Watching {_listed(current.brands.queries)}")
    if edited := [n for n, q in settings.brands.items() if written[spelt_like(n, written)] != q]:
        tell(f"Changed since the settings were applied: {_listed(edited)}; see `moodwire brands`")
    return current


def _listed(names: Collection[str]) -> str:
    return ", ".join(sorted(names)) or "none"
