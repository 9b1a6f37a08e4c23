"""Runs and prints the preview of `moodwire brands`."""

import shlex
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from moodwire.cli import options
from moodwire.cli.console import counting, plain
from moodwire.ledger import listed
from moodwire.queries import written_out
from moodwire.records import InContext, Parent, Post, Result, Tweet
from moodwire.streams.adverts import is_promotional
from moodwire.streams.brands import Brands
from moodwire.streams.preview import Finding, Preview
from moodwire.streams.windows import ContextBuilder, as_event

if TYPE_CHECKING:
    from moodwire.settings import Settings

_SHOWN_CHARS = 140
_EVERYDAY_SHARE = 0.5


def preview_of(
    name: str, brands: Brands, batches: Iterable[Sequence[Tweet]], settings: "Settings"
) -> Preview:
    """A stored result keeps its label. Of other tweets, only those that match are labelled."""
    preview, labelling = Preview(name, brands), None
    builder = ContextBuilder(settings.window_keys, brands.named_in_context)
    with counting("Matching") as advance:
        for batch in batches:
            items = [InContext(as_event(tweet)) for tweet in batch]
            builder.attach(items)
            results, unlabelled = [], []
            for tweet, item in zip(batch, items, strict=True):
                if isinstance(tweet, Parent):
                    continue
                result = tweet if isinstance(tweet, Result) else Result.unscored(item)
                result.promotional |= is_promotional(item)
                brands.tag(result, item, [name])
                if isinstance(tweet, Post) and name in result.brands:
                    unlabelled.append(item)
                else:
                    results.append(result)
            if unlabelled:
                labelling = labelling or options.load_labelling(settings)
                results += labelling(unlabelled, brands)[1]
            preview.add(results)
            advance(len(results))
    return preview


def show(preview: Preview, query: str) -> None:
    name = preview.name
    written = written_out(name, query)
    grouped = f"({written})" if " or " in written.lower() else written

    def edit(new: str) -> str:
        return f"--add {shlex.quote(f'{name}={new}')}"

    def own(account: str) -> str:
        return f"--own {shlex.quote(f'{name}={account}')}"

    def section(title: str, found: Iterable[tuple[Finding, str]]) -> None:
        for n, (finding, change) in enumerate(found):
            if n == 0:
                _say("", title)
            _say(f"{finding.tweets:>7,}  {finding.term}  {change}")
            if finding.example:
                _say(f"{'':9}{_short(finding.example)}")

    counted = preview.labels.total()
    _say(f"{name} matches {preview.matched:,} of {preview.tweets:,} tweets.")
    if preview.by_conversation:
        _say(f"{preview.by_conversation:,} of them match through their conversation.")
    if preview.left_out:
        _say(f"Left out of its mood: {listed(preview.left_out)}.")
    if preview.own_accounts:
        accounts = (f"@{account}" for account, _ in preview.own_accounts.most_common())
        _say(f"Its own accounts: {', '.join(accounts)}.")
    if counted:
        _say(f"Counted: {listed(preview.labels)}.", "", "A sample:")
    for result in preview.sample:
        _say(f"  {result.label or 'unscored':<8} {_short(result.text)}")
    section(
        "Handles that it nearly matched. For one that is the brand's:",
        ((found, own(found.term)) for found in preview.missed("@")),
    )
    section(
        "Authors that may be its own accounts. To leave one out of its mood:",
        (
            (Finding(f"@{author}", count, ""), own(author))
            for author, count in preview.likely_accounts.most_common(5)
        ),
    )
    section(
        "Tags that it nearly matched. To count one:",
        ((found, edit(f"{written} OR {found.term}")) for found in preview.missed("#")),
    )
    section(
        "Longer names that it is part of. To leave out one that means something else:",
        ((found, edit(f'{grouped} -"{found.term}"')) for found in preview.other_meanings()),
    )
    if not query and name.istitle() and (share := preview.lower_case_share()) > _EVERYDAY_SHARE:
        _say("", f"As a word it is {share:.0%} lower case. If that is another meaning:")
        _say(f"{'':9}{edit(f'case:{written}')}")


def _short(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _SHOWN_CHARS else f"{text[:_SHOWN_CHARS]}…"


def _say(*lines: str) -> None:
    for line in lines:
        print(plain(line))
