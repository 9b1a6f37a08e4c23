"""Writes results as JSON Lines, or lays them out as a table for CSV, xlsx or Parquet."""

import errno
import functools
import glob
import gzip
import itertools
import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Any, BinaryIO, Literal, cast, get_args
from zoneinfo import ZoneInfo

import msgspec

from moodwire.connectors.files.encoders import (
    CellKind,
    ColumnBatch,
    OutputTable,
    write_csv,
    write_parquet,
)
from moodwire.connectors.files.xlsx import write_workbook
from moodwire.errors import ClosedOutputError, MoodwireError
from moodwire.records import ALL, LABELS, THREADS, Mention, Result, facet_names
from moodwire.sources import link_to

_NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}

Format = Literal["jsonl", "csv", "xlsx", "parquet"]
_FORMATS: dict[str, Format] = {name: name for name in get_args(Format)}  # by a file's suffix
_FORMATS |= {"json": "jsonl", "ndjson": "jsonl"}

_OF_THE_POST = ("id", "created_at", "author", "text")
_COLUMNS = [
    *(*LABELS, "model", "model_version", "reason"),
    *("hashtags", "brands", "reply_to_id", "conversation_id", "lang"),
    *("author_id", "repost", "repost_of", "edits", "edit_id", "muted", "corrected"),
    *(f"context_{thread}" for thread in THREADS),
    *("edited_at", "source", "url", "followers", "likes", "reposts", "replies"),
    *("language", "topics", "intent"),
]
_KINDS: dict[str, CellKind] = {  # All other columns are text.
    **dict.fromkeys(("created_at", "edited_at"), "time"),
    **dict.fromkeys(LABELS, "number"),
    **dict.fromkeys(("edits", "followers", "likes", "reposts", "replies"), "count"),
    **dict.fromkeys(("repost", "muted", "corrected"), "flag"),
}


@contextmanager
def open_destination(path: Path | None, inputs: Sequence[Path] = ()) -> Iterator[BinaryIO]:
    """Open the output, unless it is one of the `inputs`. Among those, "-" is standard input.

    What is written to a .gz file is packed.
    """
    name, is_packed = path or "standard output", path and path.suffix.lower() == ".gz"
    try:
        with (
            _whole_file(path, inputs) if path else _standard_output() as stream,
            gzip.GzipFile("", "wb", 6, stream) if is_packed else nullcontext(stream) as packed,
        ):
            yield cast(BinaryIO, packed)
    except BrokenPipeError:
        raise ClosedOutputError(f"{name} was closed before the end") from None
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise MoodwireError(
            f"cannot write {name}: {error.strerror}; make room, or name another --output"
        ) from error


def _standard_output() -> BinaryIO:
    if sys.stdout is None:
        raise BrokenPipeError
    # Not sys.stdout's own buffer, which Python would try to write again at its exit.
    return open(sys.stdout.fileno(), "wb", closefd=False)


@contextmanager
def _whole_file(path: Path, inputs: Sequence[Path]) -> Iterator[BinaryIO]:
    if not path.parent.is_dir():
        raise MoodwireError(f"cannot write {path}: there is no folder {path.parent}")
    if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
        with path.open("wb") as stream:
            yield stream
        return
    if any(_is_same(path, source) for source in inputs):
        raise MoodwireError(f"{path} is also the input; name another --output")
    path = path.resolve()
    for left in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):  # left by a killed run
        left.unlink(missing_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as stream:
            if path.exists():
                partial.chmod(path.stat().st_mode)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())  # some disks say only now that they are full
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _is_same(path: Path, source: Path) -> bool:
    with suppress(OSError):
        return os.path.samestat(path.stat(), os.fstat(0) if source == Path("-") else source.stat())
    return False


@dataclass(frozen=True)
class OutputLayout:
    """A row for each tweet, with columns for each of `brands`; or for each of their mentions."""

    brands: Sequence[str] = ()
    by_mention: bool = False
    facets: Sequence[str] = ()  # If empty, the first results name them.
    about: str = ALL  # A table's label, scores and intent are this brand's, which every tweet has.
    zone: str = "UTC"  # of a workbook's times
    # The input's other columns: their headings, and by id the cells that are not yet written.
    other_headings: dict[str, None] = field(default_factory=dict)
    others: dict[str, dict[str, str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.by_mention and not self.brands:
            raise MoodwireError(
                "--mentions needs a brand, and there is none; give one with --brand"
            )

    def records(self, results: Sequence[Result]) -> Sequence[object]:
        if not self.by_mention:
            return [result.for_output() for result in results]
        return [r.flat(m) for r in results for m in r.mentions if m.brand in self.brands]

    def table(self, batches: Iterable[Sequence[Result]]) -> OutputTable:
        """The columns are known once the first batch has come, so this waits for that."""
        batches = iter(batches)
        first = next(batches, ())
        facets = self.facets or facet_names(first)
        label = ["label"]
        if self.by_mention or self.about != ALL:
            label += ["brand", "excluded", "via", "tweet_label"]
        ours = [*_OF_THE_POST, *label, *_COLUMNS]
        brands = () if self.by_mention else self.brands
        by_brand = list(itertools.product(("label", "intent", "excluded", *facets), brands))

        def columns(results: Sequence[Result]) -> list[list[Any]]:
            rows = self._rows(results)
            given = {r.id: self.others.pop(r.id, {}) for r in results if self.other_headings}
            return [
                *map(rows.column, ours),
                *map(rows.facet, facets),
                *itertools.starmap(rows.of_brand, by_brand),
                *([given[r.id].get(name) for r in rows.results] for name in self.other_headings),
            ]

        headings = [*ours, *facets, *(f"{name}_{brand}" for name, brand in by_brand)]
        kinds = {name: _KINDS.get(name, "text") for name in headings}
        for name in self.other_headings:  # One whose name is taken gains "input_".
            while name in kinds or name == "timezone":
                name = f"input_{name}"
            kinds[name] = "given"
        return OutputTable(kinds, map(columns, filter(None, itertools.chain([first], batches))))

    def _rows(self, results: Sequence[Result]) -> "_Rows":
        if self.by_mention:
            pairs = [(r, m) for r in results for m in r.mentions if m.brand in self.brands]
            return _Rows([r for r, _ in pairs], [m for _, m in pairs], is_flat=True)
        return _Rows(results, [r.mention_of(self.about) or r.whole for r in results])


@dataclass
class _Rows:
    """For each row of a batch, its tweet and the mention whose label it shows."""

    results: Sequence[Result]
    mentions: Sequence[Mention]
    is_flat: bool = False  # The row is that mention's alone, as in `Result.flat`.

    def column(self, name: str) -> list[Any]:
        results, mentions = self.results, self.mentions
        if name in ("label", "intent", "excluded", "via", "brand"):
            return list(map(attrgetter(name), mentions))
        if name in LABELS:
            return [m.scores and getattr(m.scores, name) for m in mentions]
        if self.is_flat and name == "corrected":
            return list(map(Result.is_corrected, results, mentions))
        if self.is_flat and name == "brands":
            return [_joined([m.brand], "; ") for m in mentions]
        if name == "url":
            return [r.url or link_to(r.id, r.created_at) for r in results]
        path = {"tweet_label": "label"}.get(name, name.replace("context_", "context."))
        cells = list(map(attrgetter(path), results))
        if cells and isinstance(cells[0], list):
            separator = "; " if name in ("brands", "topics") else " "  # Names often hold blanks.
            return [_joined(items, separator) if items else None for items in cells]
        return cells

    def facet(self, name: str) -> list[str | None]:
        pairs = zip(self.results, self.mentions, strict=True)
        return [r.facets_of(m.brand).get(name) if r.facets else None for r, m in pairs]

    def of_brand(self, name: str, brand: str) -> list[str | None]:
        """What each tweet says of a brand, in a mention's field or in a facet."""
        cells: list[str | None] = [None] * len(self.results)
        is_field = name in Mention.__struct_fields__
        for n, its in self._by_brand.get(brand, ()):
            cells[n] = getattr(its, name) if is_field else self.results[n].facet(name, brand)
        return cells

    @functools.cached_property
    def _by_brand(self) -> dict[str, list[tuple[int, Mention]]]:
        found = defaultdict(list)
        for n, result in enumerate(self.results):
            for mention in result.mentions:
                found[mention.brand].append((n, mention))
        return found


def _joined(items: list[str], separator: str) -> str:
    """A list as one cell. As in CSV, an item that holds the separator goes in double quotes.

    >>> _joined(["US Airways", "Tea; cake"], "; ")
    'US Airways; "Tea; cake"'
    """
    mark, together = separator[0], "".join(items)
    if mark in together or '"' in together:
        items = ['"' + s.replace('"', '""') + '"' if mark in s or '"' in s else s for s in items]
    return separator.join(items)


def _in_zone(table: OutputTable, zone: str) -> OutputTable:
    """A sheet's times have no zone, so a column after `created_at` names it, as readers expect."""
    clock, kinds = ZoneInfo(zone), list(table.kinds.items())
    place = list(table.kinds).index("created_at") + 1

    def zoned(batch: ColumnBatch) -> ColumnBatch:
        columns = [
            [time and time.astimezone(clock) for time in cells] if kind == "time" else cells
            for (_, kind), cells in zip(kinds, batch, strict=True)
        ]
        # When the clocks go back, only its offset tells the second pass of an hour from the first.
        names = [t and (f"UTC{t:%z}" if t.fold else zone) for t in columns[place - 1]]
        return [*columns[:place], names, *columns[place:]]

    zones: list[tuple[str, CellKind]] = [("timezone", "text")]
    return OutputTable(dict(kinds[:place] + zones + kinds[place:]), map(zoned, table.batches))


def format_of(path: Path | None, form: Format | None, usual: Format = "jsonl") -> Format:
    suffixes = [suffix[1:].lower() for suffix in path.suffixes] if path else []
    if {"xls", "tsv"} & set(suffixes) and not form:
        raise MoodwireError(f"cannot write {path}: name a .csv, .xlsx, .parquet or .jsonl file")
    form = form or next((_FORMATS[s] for s in reversed(suffixes) if s in _FORMATS), usual)
    if form == "xlsx" and suffixes[-1:] == ["gz"]:
        raise MoodwireError(f"cannot write {path}: a workbook is packed already; leave out .gz")
    return form


def write_output(
    path: Path | None,
    form: Format | None,
    inputs: Sequence[Path],
    layout: OutputLayout,
    batches: Iterable[Sequence[Result]],
) -> None:
    """Write to standard output, or to a file that appears only when it is whole.

    No batch is asked for until the output is open, so a bad --output costs no reading.
    """
    form = format_of(path, form)
    with open_destination(path, inputs) as stream:
        write_results(stream, form, batches, layout, for_file=bool(path))


def write_results(
    stream: Any,
    form: Format,
    batches: Iterable[Sequence[Result]],
    layout: OutputLayout,
    for_file: bool = True,
) -> None:
    if form == "jsonl":
        encode = msgspec.json.Encoder().encode_lines
        stream.writelines(encode(layout.records(results)) for results in batches)
    else:
        write_table(stream, form, layout.table(batches), layout.zone, for_file)


def write_table(
    stream: BinaryIO, form: Format, table: OutputTable, zone: str = "UTC", for_file: bool = True
) -> None:
    if form == "xlsx":
        write_workbook(stream, _in_zone(table, zone))
    elif form == "parquet":
        write_parquet(stream, table)
    else:
        write_csv(stream, table, for_file)
