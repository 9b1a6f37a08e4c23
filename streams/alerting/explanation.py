"""Explains a shift, by comparing its stored posts with those of the week before it."""

import functools
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence, Set

from msgspec import structs

from moodwire.periods import DAY_S, HOUR_S
from moodwire.ports import Queries, Selection, Store
from moodwire.records import ALL, Driver, Drivers, Example, Explanation, Result, Shift
from moodwire.sources import is_invented
from moodwire.streams.alerting import story
from moodwire.streams.alerting.signals import author_of
from moodwire.streams.detection.tallies import STEP_S, mark_of
from moodwire.streams.themes.finding import FEWEST, members
from moodwire.text.subjects import is_stop_word
from moodwire.text.wording import excerpt, wording
from moodwire.text.words import terms

USUAL_S = 7 * DAY_S  # The usual posts are taken from this long before the shift.
_MOST_DURING, _MOST_BEFORE = 10_000, 3_000
_FEWEST_LATEST = 150  # An open shift is told from this many of its latest posts, or more.
_NOT = re.compile(r"n['’]t\b")  # It is cut off, or "didn't" would give the word "didn".
_ID = re.compile(r"\d{5}")  # A word with so many digits is an order's number or the like.
_POSTS_OF = {"negative": "complaints about", "positive": "positive posts about"}


def span_of(shift: Shift) -> tuple[float, float]:
    """Its posts are those from the first time to before the second."""
    last_s = (shift.updated_at or shift.detected_at).timestamp() + STEP_S
    return shift.started_at.timestamp(), shift.ended_at.timestamp() if shift.ended_at else last_s


def hours_of(shift: Shift, before_s: float = 0) -> range:
    start_s, end_s = span_of(shift)
    return range(int((start_s - before_s) // HOUR_S), math.ceil(end_s / HOUR_S))


def unexplained(shift: Shift) -> Shift:
    """The shift without any post's words. Each such field that `explained` sets is emptied here."""
    return structs.replace(shift, summary="", drivers=Drivers(), themes=[], examples=[])


def explained(shift: Shift, store: Store, shared_names: Set[int]) -> Shift:
    """The shift with all that is made from its posts, as they are stored now.

    `shared_names` has the marks of the names that were found to stand for many authors.
    """
    start_s, end_s = span_of(shift)
    during = store.sample(shift.brand, start_s, end_s, _MOST_DURING, latest=False)
    if len(during) == _MOST_DURING:
        latest = store.sample(shift.brand, start_s, end_s, _MOST_BEFORE, latest=True)
        during = list({result.id: result for result in during + latest}.values())
    before = store.sample(shift.brand, start_s - USUAL_S, start_s, _MOST_BEFORE, latest=True)
    for result in during + before:
        if (author := author_of(result)) is None or mark_of(author) in shared_names:
            result.author = result.author_id = None
    if shift.kind in _POSTS_OF:  # Compare these complaints with the usual ones.
        during, before = ([r for r in part if r.label == shift.kind] for part in (during, before))
    told = during if shift.ended_at else _latest(shift, during)
    lately = "lately, " if len(told) < len(during) else ""
    opening = f"{_posts_of(shift.brand, shift.kind)} rose: {lately}"
    explanation = _explain(shift.brand, told, before, opening[0].upper() + opening[1:])
    if lately:  # A theme's count is that of the whole shift, as is the list that it opens.
        held = members([theme.query for theme in explanation.themes], during)
        for theme in explanation.themes:
            theme.count = len(held[theme.query])

    widest = max(story.copies_in(during).values(), key=story.authors_of, default=[])
    if len(widest) > 1:  # It takes the place of its own copy, or else of the last example.
        wordings = [wording(example.text) for example in explanation.examples]
        copied = wording(widest[0].text)
        place = wordings.index(copied) if copied in wordings else story.EXAMPLES - 1
        explanation.examples[place : place + 1] = [Example.of(widest)]
    return structs.replace(
        shift,
        **structs.asdict(explanation),
        demo=shift.demo or 2 * sum(is_invented(result.source) for result in during) > len(during),
        authors=story.authors_of(during),
        reach=len(during),
        earliest_id=during[0].id if during else None,
        most_copied_id=widest[0].id if len(widest) > 1 else None,
    )


def explain_period(queries: Queries, selection: Selection) -> Explanation:
    """Explain any period of a brand, such as its worst hour, in the way of a shift."""
    now, brand = structs.replace(selection, show="counted"), selection.brand
    week = structs.replace(now, start=now.start - USUAL_S, end=now.start)
    during, before = (
        sorted((r.seen_by(brand) for r in queries.sample(part, most)), key=lambda r: r.time_s)
        for part, most in ((now, _MOST_BEFORE), (week, story.MOST_READ))
    )
    return _explain(brand, during, before, f"Of the {_posts_of(brand, now.label)}, ")


def _latest(shift: Shift, during: list[Result]) -> list[Result]:
    """A crisis changes, so an open one is told from its last half, and its last day at most."""
    recent = sum(result.time_s >= span_of(shift)[1] - DAY_S for result in during)
    count = max(min(recent, len(during) // 2), _FEWEST_LATEST)
    latest = during[-count:] if len(during) > 1.5 * count else during
    turned_s = (shift.turned_at or shift.started_at).timestamp()
    return [result for result in latest if result.time_s >= turned_s] or latest


def _posts_of(brand: str, label: str | None) -> str:
    posts = _POSTS_OF.get(label or "", "posts about")
    return posts.removesuffix(" about") if brand == ALL else f"{posts} {brand}"


def _explain(brand: str, during: list[Result], before: list[Result], opening: str) -> Explanation:
    return story.story_of(brand, during, before, _drivers(during, before), opening)


def most_copied(shift: Shift) -> Example | None:
    return next((e for e in shift.examples if e.id == shift.most_copied_id), None)


def _drivers(during: Sequence[Result], before: Sequence[Result]) -> Drivers:
    distinct, usual = _distinct(during), _distinct(before)
    return Drivers(
        _risen(distinct, usual, lambda result: _words(result.text, result.language))[:8],
        _risen(distinct, usual, lambda result: result.hashtags)[:5],
        _risen(distinct, usual, lambda result: filter(None, [result.conversation_id]))[:3],
    )


def _distinct(results: Sequence[Result]) -> list[Result]:
    """The first tweet of each author and of each wording."""
    seen: set[str] = set()
    kept = []
    for result in results:
        marks = {f"@{story.person_of(result)}", wording(result.text)}
        if seen.isdisjoint(marks):
            kept.append(result)
        seen |= marks
    return kept


@functools.lru_cache(8192)  # Each update explains the same posts again.
def _words(text: str, language: str | None) -> Set[str]:
    """The words that could tell what a post is about."""
    words = (w for w in terms(_NOT.sub(" ", excerpt(text))) if not is_stop_word(w, language))
    words = (w for w in words if w.isalpha() or not (w[0] == "#" or w.isdigit() or _ID.search(w)))
    return {word for word in words if len(word) > 2 or not word.isascii()}


def _risen(
    during: Sequence[Result], before: Sequence[Result], of: Callable[[Result], Iterable[str]]
) -> list[Driver]:
    """The terms that are at least twice as common as before, by the strength of the evidence."""
    counts, earlier = (Counter(term for r in part for term in of(r)) for part in (during, before))
    ranked = []
    for term, count in counts.items():
        expected = (earlier[term] + 1) / (len(before) + 2) * len(during)
        evidence = story.evidence(count, expected)
        is_enough = count >= max(FEWEST, 2 * expected, len(during) / 50)
        if is_enough and evidence >= story.LEAST_EVIDENCE:
            usual = earlier[term] / max(len(before), 1) * len(during)
            ranked.append((-evidence, term, count, round(usual, 1)))
    return [Driver(term, count, usual) for _, term, count, usual in sorted(ranked)]
