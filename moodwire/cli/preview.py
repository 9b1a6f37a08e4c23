"""Runs and prints the preview of `moodwire brands`."""

import shlex
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from moodwire.cli import options
from moodwire.cli.console import plain
from moodwire.ledger import listed
from moodwire.records import InContext, Parent, Post, Result, Tweet
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.brands.preview import Findings, Preview
from moodwire.streams.pipeline.adverts import is_promotional
from moodwire.streams.pipeline.windows import ContextBuilder, as_event

if TYPE_CHECKING:
    from moodwire.settings import Settings

_SHOWN_CHARS = 140


def preview_of(
    name: str,
    brands: Brands,
    batches: Iterable[Sequence[Tweet]],
    settings: "Settings",
    advance: Callable[[int], None] = lambda _: None,
) -> Findings:
    """A stored result keeps its label. Of other tweets, only those that match are labelled."""
    preview, labelling = Preview(name, brands), None
    builder = ContextBuilder(settings.window_keys, brands.named_in_context)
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
    return preview.findings()


def show(name: str, preview: Findings) -> None:
    counted = preview.labels.total()
    _say(f"{name} matches {preview.matched:,} of {preview.tweets:,} tweets.")
    if preview.by_conversation:
        _say(f"{preview.by_conversation:,} of them match through their conversation.")
    if preview.left_out:
        _say(f"Left out of its mood: {listed(preview.left_out)}.")
    if preview.own_accounts:
        accounts = (f"@{account}" for account in preview.own_accounts)
        _say(f"Its own accounts: {', '.join(accounts)}.")
    if counted:
        _say(f"Counted: {listed(preview.labels)}.", "", "A sample:")
    for result in preview.sample:
        _say(f"  {result.label or 'unscored':<8} {_short(result.text)}")
    for advice in preview.advice:
        _say("", f"{advice.title}. To {advice.action.lower()}:")
        for found in advice.suggestions:
            option = "--own" if found.account else "--add"
            value = shlex.quote(f"{name}={found.account or found.query}")
            _say(f"{found.tweets:>7,}  {found.term}  {option} {value}")
            if found.example:
                _say(f"{'':9}{_short(found.example)}")


def _short(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _SHOWN_CHARS else f"{text[:_SHOWN_CHARS]}…"


def _say(*lines: str) -> None:
    for line in lines:
        print(plain(line))
