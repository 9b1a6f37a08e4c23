"""The brands command, which lists, previews and changes the catalogue."""

import shlex
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Annotated

from msgspec.structs import replace
from typer import Argument, Option

from moodwire import wiring
from moodwire.cli import options
from moodwire.cli.console import counting, finish, plain, tell
from moodwire.connectors.files.reader import Reader
from moodwire.connectors.stores.sqlite.database import FILE_NAME
from moodwire.connectors.stores.sqlite.store import SqliteStore
from moodwire.errors import MoodwireError
from moodwire.ledger import listed
from moodwire.ports import Catalogue
from moodwire.records import (
    CatalogueEntry,
    Change,
    ChangeKind,
    EntryKind,
    Noise,
    Snapshot,
    Tweet,
    account_change,
    account_name,
    accounts_in,
    changes_for,
    entries_of,
    query_change,
    spelt_like,
)
from moodwire.streams.brands.mentions import Brands, CurrentBrands
from moodwire.streams.brands.preview import Findings, preview_of
from moodwire.text.words import clipped

if TYPE_CHECKING:
    from moodwire.settings import Settings


_SHOWN_CHARS = 141  # with the ellipsis

_Names = list[str] | None


def _show(name: str, preview: Findings) -> None:
    _say(f"{name} matches {preview.matched:,} of {preview.tweets:,} tweets.")
    if preview.by_conversation:
        _say(f"{preview.by_conversation:,} of them match through their conversation.")
    if preview.left_out:
        _say(f"Left out of its mood: {listed(preview.left_out)}.")
    if others := preview.left_out["other meaning"]:
        _say(f"In {others / preview.matched:.0%} of its matches, the name has another meaning.")
    if preview.own_accounts:
        accounts = (f"@{account}" for account in preview.own_accounts)
        _say(f"Its own accounts: {', '.join(accounts)}.")
    if preview.labels.total():
        _say(f"Counted: {listed(preview.labels)}.", "", "A sample:")
    for result in preview.sample:
        _say(f"  {result.label or 'unscored':<8} {clipped(result.text, _SHOWN_CHARS)}")
    if preview.longer_names:
        _say("", "Longer names that it is part of. Read some, as they may be its own:")
    for found in preview.longer_names:
        _say(f"{found.tweets:>7,}  {found.term}", f"{'':9}{clipped(found.example, _SHOWN_CHARS)}")
    for advice in preview.advice:
        _say("", f"{advice.title}. To {advice.action.lower()}:")
        for found in advice.suggestions:
            option = "--own" if found.account else "--add"
            value = shlex.quote(f"{name}={found.account or found.query}")
            _say(f"{found.tweets:>7,}  {found.term}  {option} {value}")
            if found.example:
                _say(f"{'':9}{clipped(found.example, _SHOWN_CHARS)}")


def _say(*lines: str) -> None:
    for line in lines:
        print(plain(line))


@options.reads_files
def brands(
    open_reader: options.OpenReader,
    files: Annotated[
        _Names, Argument(metavar="[FILE]...", help="For --preview, in place of the store.")
    ] = None,
    preview: Annotated[
        str | None, Option(metavar="NAME[=QUERY]", help="Show what it matches. Changes nothing.")
    ] = None,
    add: Annotated[
        _Names, Option(metavar="NAME[=QUERY]", help="Add a brand, or change its query.")
    ] = None,
    remove: Annotated[_Names, Option(metavar="NAME", help="Remove a brand.")] = None,
    rename: Annotated[
        _Names, Option(metavar="NAME=NEW", help="Rename a brand. It keeps all that it has.")
    ] = None,
    rematch: Annotated[
        _Names, Option(metavar="NAME", help="Match the stored tweets again.")
    ] = None,
    own: Annotated[
        _Names, Option(metavar="NAME=HANDLE", help="An account that is the brand's own.")
    ] = None,
    disown: Annotated[_Names, Option(metavar="NAME=HANDLE", help="One that is not.")] = None,
    mute: Annotated[_Names, Option(metavar="AUTHOR", help="Give an author no vote.")] = None,
    unmute: Annotated[_Names, Option(metavar="AUTHOR", help="Give the vote back.")] = None,
    count: Annotated[list[Noise] | None, Option(help="Count these in the brands' mood.")] = None,
    leave_out: Annotated[list[Noise] | None, Option(help="Leave them out again.")] = None,
    rule: Annotated[
        _Names, Option(metavar="NAME[=QUERY]", help="Add a watch rule, or change its query.")
    ] = None,
    remove_rule: Annotated[_Names, Option(metavar="NAME", help="Remove a watch rule.")] = None,
    topic: Annotated[
        _Names, Option(metavar="NAME[=QUERY]", help="Add a topic, or change its query.")
    ] = None,
    remove_topic: Annotated[_Names, Option(metavar="NAME", help="Remove a topic.")] = None,
    data_dir: options.DataDir = None,
    cluster: options.Cluster = False,
    model: options.ModelName = None,
    config: options.Config = None,
) -> None:
    """List, preview or change brands, topics and watch rules, also while watch or workers run.

    Example: moodwire brands --add 'Zenith=zenith AND NOT watches' --own Zenith=ZenHelp
    """
    reader = open_reader()
    settings = options.load_settings(config=config, data_dir=data_dir, model=model)
    written: dict[EntryKind, _Names] = {"brand": add, "rule": rule, "topic": topic}
    edits: list[tuple[EntryKind, str, str | None, str | None]] = [
        *(("brand", old, new, None) for old, new in options.parse_brands(rename or []).items()),
        *(
            (kind, name, None, query)
            for kind, given in written.items()
            for name, query in options.parse_brands(given or []).items()
        ),
    ]
    if files and not preview:
        raise MoodwireError(f"{files[0]!r} is read as a file, which only --preview takes")

    def has_store() -> bool:
        return cluster or (settings.data_dir / FILE_NAME).is_file()

    def is_author(name: str) -> bool:
        if not has_store():
            return True
        with wiring.open_stores(settings, cluster) as stores:
            return stores.queries.has_author(name)

    def changes(now: Snapshot) -> list[Change]:
        due: list[Change] = []
        for kind, name, new_name, query in edits:
            due += _edit(now, kind, name, new_name, query)
            now = now.after(due, now.version)
        due += [
            Change("muted", a, "") for typed in mute or () for a in accounts_in(typed, is_author)
        ]
        due += [Change("counted", noise, "") for noise in count or ()]
        due += [Change("counted", noise, None) for noise in leave_out or ()]
        due += [*_accounts(now, own or (), True), *_accounts(now, disown or (), False)]
        due += [Change("rematch", _known(now, "brand", n), uuid.uuid4().hex) for n in rematch or ()]
        due += [Change("brand", _known(now, "brand", name), None) for name in remove or ()]
        due += [
            Change("muted", name, None) for typed in unmute or () for name in _muted(now, typed)
        ]
        due += [Change("rule", _known(now, "rule", name), None) for name in remove_rule or ()]
        due += [Change("topic", _known(now, "topic", name), None) for name in remove_topic or ()]
        return due

    if preview:
        now = Snapshot()
        if has_store() or not files:
            with wiring.open_catalogue(settings, cluster) as catalogue:
                now = catalogue.read()
        now = settings.applied_to(now)  # as `watch` would have it
        name, has_query, query = preview.partition("=")
        name = spelt_like(name.strip(), now.present("brand"))
        if has_query or name not in now.present("brand"):
            now = now.after(_edit(now, "brand", name, None, query), now.version)
        now = now.after(changes(now), now.version)
        watched = Brands.of(now)
        if name not in watched.queries:
            raise MoodwireError(f"{name!r} cannot be both previewed and removed")
        batches = _read(reader, files) if files else _stored(settings, cluster)
        labelling = wiring.labelling_for_preview(settings, is_stored=not files)
        with counting("Matching") as advance:
            findings = preview_of(name, watched, batches, settings.window_keys, labelling, advance)
        _show(name, findings)
        if files:
            finish(reader.ledger)
        return
    if edits and not has_store():
        _checked(Snapshot(), changes)
        SqliteStore(settings.data_dir).close()
        tell(f"Made a store in {settings.data_dir}")
    with wiring.open_catalogue(settings, cluster) as catalogue:
        catalogue.change(_checked(catalogue.read(), changes))
        _list(catalogue.read())
    if rematch or rename or topic or remove_topic:
        tell("The stored tweets are matched again as soon as watch or a worker runs.")


def _list(now: Snapshot) -> None:
    accounts = now.accounts()
    for name, query in sorted(now.present("brand").items()):
        _say(f"{name}={query}" if query else name)
        for title, is_own in (("own accounts", True), ("not its accounts", False)):
            if given := [a for a, own in accounts.get(name, {}).items() if own == is_own]:
                _say(f"  {title}: {_listed(given)}")
    kind: ChangeKind
    for kind in ("topic", "rule"):
        for name, query in sorted(now.present(kind).items()):
            _say(f"{kind}: {name}={query}" if query else f"{kind}: {name}")
    for kind in ("muted", "counted"):
        if present := now.present(kind):
            _say(f"{kind}: {_listed(present)}")
    if not now.present("brand"):
        tell("There is no brand, so the whole stream is watched. Add one with --add.")


def _edit(
    now: Snapshot, kind: EntryKind, name: str, new_name: str | None, query: str | None
) -> list[Change]:
    """Add an entry, or give it another name or another query."""
    name = spelt_like(name, now.present(kind)) if new_name is None else _known(now, kind, name)
    was = next((e for e in entries_of(now) if (e.kind, e.name) == (kind, name)), None)
    entry = was or CatalogueEntry(kind, name, query)
    entry = replace(entry, query=query) if new_name is None else replace(entry, name=new_name)
    return changes_for(now, entry, was)


def _checked(now: Snapshot, changes: Callable[[Snapshot], list[Change]]) -> list[Change]:
    """The changes, unless they have a name or a query that the runners could not use."""
    Brands.of(now.after(due := changes(now), now.version))
    return due


def _accounts(now: Snapshot, written: Iterable[str], own: bool) -> Iterator[Change]:
    for pair in written:
        name, equals, account = pair.rpartition("=")
        if not equals:
            raise MoodwireError(f"{pair!r} names no brand; write NAME=HANDLE, as in Acme=AcmeUK")
        yield account_change(_known(now, "brand", name.strip()), account, own)


def _known(now: Snapshot, kind: ChangeKind, name: str) -> str:
    present = now.present(kind)
    if (name := spelt_like(name, present)) not in present:
        what = kind if kind == "muted" else f"a {kind}"
        raise MoodwireError(f"{name!r} is not {what}; these are: {_listed(present)}")
    return name


def _muted(now: Snapshot, typed: str) -> list[str]:
    """The muted authors that are meant. A link may stand for two names, of which one is enough."""
    muted = now.present("muted")
    names = [name for name in (account_name(typed), *accounts_in(typed)) if name in muted]
    return list(dict.fromkeys(names)) or [_known(now, "muted", account_name(typed))]


def _read(reader: Reader, files: list[str]) -> Iterator[Sequence[Tweet]]:
    tweets = (row.event for row in options.read_in_order(reader, files).tweets())
    while batch := list(islice(tweets, 1024)):
        reader.ledger.counts["read"] += len(batch)
        yield batch


def _stored(settings: "Settings", cluster: bool) -> Iterator[Sequence[Tweet]]:
    with wiring.open_stores(settings, cluster) as stores:
        yield from stores.queries.scan()


def apply_settings(catalogue: Catalogue, settings: "Settings") -> CurrentBrands:
    """Store the brands and muted authors that are new in the settings, and say what is watched."""
    catalogue.change(settings.changes_to(catalogue.read()))
    current, now = CurrentBrands(catalogue), catalogue.read()
    if current.brands.queries:
        tell(f"Watching {_listed(current.brands.queries)}")
    wanted = (query_change("brand", name, query) for name, query in settings.brands.items())
    if edited := [c.name for c in wanted if now.latest("brand")[now.name_now(c.name)] != c.value]:
        tell(f"Changed since the settings were applied: {_listed(edited)}; see `moodwire brands`")
    return current


def _listed(names: Collection[str]) -> str:
    return ", ".join(sorted(names)) or "none"
