"""Explains a shift, by comparing its stored posts with those of the week before it."""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence, Set

from msgspec import structs

from moodwire.periods import DAY_S, HOUR_S
from moodwire.ports import Queries, Selection, Store
from moodwire.records import ALL, Driver, Drivers, Example, Explanation, Result, Shift, Theme
from moodwire.sources import is_invented
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.detection.tallies import STEP_S
from moodwire.streams.themes.finding import find_themes, members
from moodwire.text.english import STOP_WORDS
from moodwire.text.wording import excerpt, wording
from moodwire.text.words import clipped, terms

USUAL_S = 7 * DAY_S  # The usual posts are taken from this long before the shift.
_MOST_DURING, _MOST_BEFORE = 10_000, 3_000
_CANDIDATES = 200
_THEMES, _MOST_FOR_THEMES = 3, 500
_LEAST_RISE = 0.05  # in a theme's share of the tweets
_FEWEST, _LEAST_EVIDENCE = 3, 3.0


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


def explained(
    shift: Shift, store: Store, is_anonymous: Callable[[Result], bool] = lambda result: False
) -> Shift:
    """The shift with all that is made from its posts, as they are stored now.

    `is_anonymous` tells whether a post's author is a name that a site gives to many people.
    """
    start_s, end_s = span_of(shift)
    during = store.sample(shift.brand, start_s, end_s, _MOST_DURING, latest=False)
    before = store.sample(shift.brand, start_s - USUAL_S, start_s, _MOST_BEFORE, latest=True)
    for result in filter(is_anonymous, during + before):
        result.author = None
    if shift.kind in ("negative", "positive"):  # Compare these complaints with the usual ones.
        during, before = ([r for r in part if r.label == shift.kind] for part in (during, before))
    widest = max(_copies(during).values(), key=_authors, default=[])
    return structs.replace(
        shift,
        **structs.asdict(_explain(shift.brand, during, before)),
        demo=shift.demo or 2 * sum(is_invented(result.source) for result in during) > len(during),
        authors=_authors(during),
        reach=len(during),
        earliest_id=during[0].id if during else None,
        most_copied_id=widest[0].id if len(widest) > 1 else None,
    )


def explain_period(queries: Queries, selection: Selection) -> Explanation:
    """Explain any period of a brand, such as its worst hour, in the way of a shift."""
    during = structs.replace(selection, show="counted")
    week = structs.replace(during, start=during.start - USUAL_S, end=during.start)
    samples = (queries.sample(part, _MOST_BEFORE) for part in (during, week))
    return _explain(during.brand, *([r.seen_by(during.brand) for r in part] for part in samples))


def _explain(brand: str, during: Sequence[Result], before: Sequence[Result]) -> Explanation:
    distinct, copies = _distinct(during), _copies(during)
    drivers = _drivers(distinct, _distinct(before))
    widest = max(copies.values(), key=_authors, default=[])
    examples = _examples(distinct, copies, drivers, [Example.of(widest)] * (len(widest) > 1))
    themes = _themes(brand, during, before)
    about = f"People speak of “{themes[0].name}”." if themes else "No common cause stands out."
    summary = f"{about} One says: “{clipped(examples[0].text)}”" if examples else ""
    return Explanation(summary, themes, drivers, examples)


def _copies(results: Sequence[Result]) -> dict[str, list[Result]]:
    copies = defaultdict(list)
    for result in results:
        copies[wording(result.text)].append(result)
    return copies


def most_copied(shift: Shift) -> Example | None:
    return next((e for e in shift.examples if e.id == shift.most_copied_id), None)


def _authors(results: Sequence[Result]) -> int:
    return len({result.author or result.id for result in results})


def _themes(brand: str, during: Sequence[Result], before: Sequence[Result]) -> list[Theme]:
    """The themes whose share of the posts has risen most."""
    some, usual = (part[:: len(part) // _MOST_FOR_THEMES + 1] for part in (during, before))
    found = find_themes(some, usual, Brands({} if brand == ALL else {brand: ""}), 2 * _THEMES)
    now, earlier = members(found.values(), during), members(found.values(), usual)
    rises = {q: len(now[q]) / len(during) - len(earlier[q]) / max(len(usual), 1) for q in now}
    names = sorted(found, key=lambda name: -rises[found[name]])[:_THEMES]
    risen = (name for name in names if rises[found[name]] >= _LEAST_RISE)
    return [Theme(name, found[name], len(now[found[name]])) for name in risen]


def stood_out(during: Sequence[Result], before: Sequence[Result]) -> Drivers:
    return _drivers(_distinct(during), _distinct(before))


def _drivers(distinct: Sequence[Result], usual: Sequence[Result]) -> Drivers:
    return Drivers(
        _risen(distinct, usual, lambda result: _words(result.text))[:8],
        _risen(distinct, usual, lambda result: result.hashtags)[:5],
        _risen(distinct, usual, lambda result: filter(None, [result.conversation_id]))[:3],
    )


def _distinct(results: Sequence[Result]) -> list[Result]:
    """The first tweet of each author and of each wording."""
    seen: set[str] = set()
    kept = []
    for result in results:
        marks = {f"@{result.author or result.id}", wording(result.text)}
        if seen.isdisjoint(marks):
            kept.append(result)
        seen |= marks
    return kept


@functools.lru_cache(8192)  # Each update explains the same posts again.
def _words(text: str) -> Set[str]:
    words = set(terms(excerpt(text))) - STOP_WORDS
    return {w for w in words if w[0] != "#" and not w.isdigit() and (len(w) > 2 or not w.isascii())}


def _risen(
    during: Sequence[Result], before: Sequence[Result], of: Callable[[Result], Iterable[str]]
) -> list[Driver]:
    """The terms that are at least twice as common as before, by the strength of the evidence."""
    counts, earlier = (Counter(term for r in part for term in of(r)) for part in (during, before))
    ranked = []
    for term, count in counts.items():
        expected = (earlier[term] + 1) / (len(before) + 2) * len(during)
        evidence = count * math.log(count / expected) - (count - expected)  # Poisson
        if count >= max(_FEWEST, 2 * expected) and evidence >= _LEAST_EVIDENCE:
            usual = earlier[term] / max(len(before), 1) * len(during)
            ranked.append((-evidence, term, count, round(usual, 1)))
    return [Driver(term, count, usual) for _, term, count, usual in sorted(ranked)]


def _examples(
    distinct: Sequence[Result],
    copies: Mapping[str, Sequence[Result]],
    drivers: Drivers,
    first: Sequence[Example],
) -> list[Example]:
    """Five posts that show the drivers or have spread far, and that differ from each other."""
    words, tags = ({driver.term for driver in kind} for kind in (drivers.words, drivers.hashtags))

    def merit(result: Result) -> float:
        shown = len(words & _words(result.text)) + len(tags.intersection(result.hashtags))
        sure = max(structs.astuple(result.scores)) if result.scores else 0
        return float(min(shown, 2) + math.log(len(copies[wording(result.text)])) + sure)

    examples, taken = list(first), {wording(example.text) for example in first}
    ranked = sorted(((merit(r), n) for n, r in enumerate(distinct)), key=lambda pair: -pair[0])
    best = ((worth, distinct[n]) for worth, n in ranked[:_CANDIDATES])
    left = [(worth, _words(r.text), r) for worth, r in best if wording(r.text) not in taken]
    said = {word for example in first for word in _words(example.text)}
    while left and len(examples) < 5:
        left.sort(key=lambda c: c[0] - 3 * len(c[1] & said) / (len(c[1]) + 1), reverse=True)
        _, its_words, result = left.pop(0)
        said |= its_words
        examples.append(Example.of(copies[wording(result.text)]))
    return examples
