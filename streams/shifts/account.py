"""An incident's account: who and why, from its stored tweets and those of the time before it."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from msgspec import structs

from moodwire.ports import Store
from moodwire.records import DEMO, Driver, Drivers, Example, Result, Shift, excerpt, fingerprint
from moodwire.words import terms

_MOST_DURING, _MOST_BEFORE = 10_000, 3_000
_CANDIDATES = 200
_WEEK_S = 7 * 86_400
_FEWEST, _LEAST_EVIDENCE = 3, 3.0
_FILLER = """
about after again all also and any are back been before but can could did didn does don even for
from get got had has have her here him his how into its just kept knew like mine more
most much nobody not now off one
only our out over she should some still than that the their them then there these they this too
very via was way were what when where which who why will with would you your
"""
_FILLER_WORDS = frozenset(_FILLER.split())


def account_of(shift: Shift, store: Store) -> Shift:
    start_s, end_s = shift.started_at.timestamp(), (shift.ended_at or shift.detected_at).timestamp()
    during = store.sample(shift.brand, start_s, end_s, _MOST_DURING, latest=False)
    before = store.sample(shift.brand, start_s - _WEEK_S, start_s, _MOST_BEFORE, latest=True)
    if shift.kind != "volume":  # like with like: these complaints against the usual complaints
        during, before = ([r for r in part if r.label == shift.kind] for part in (during, before))
    drivers, first = stood_out(during, before), store.load_shift(shift.id)
    invented = 2 * sum(result.source == DEMO for result in during) > len(during)
    return structs.replace(
        shift,
        demo=first.demo if first else invented,
        authors=len({result.author or result.id for result in during}),
        reach=len(during),
        drivers=drivers,
        examples=_examples(_distinct(during), during, drivers),
    )


def stood_out(during: Sequence[Result], before: Sequence[Result]) -> Drivers:
    distinct, usual = _distinct(during), _distinct(before)
    return Drivers(
        _risen(distinct, usual, _words)[:8],
        _risen(distinct, usual, lambda result: result.hashtags)[:5],
        _risen(distinct, usual, lambda result: filter(None, [result.conversation_id]))[:3],
    )


def _distinct(results: Sequence[Result]) -> list[Result]:
    """The first tweet of each author and of each wording."""
    seen: set[str] = set()
    kept = []
    for result in results:
        marks = {f"@{result.author or result.id}", fingerprint(result.text)}
        if seen.isdisjoint(marks):
            kept.append(result)
        seen |= marks
    return kept


def _words(result: Result) -> set[str]:
    words = set(terms(excerpt(result.text))) - _FILLER_WORDS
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
    distinct: Sequence[Result], during: Sequence[Result], drivers: Drivers
) -> list[Example]:
    """The five that best show the drivers or spread furthest, and are least like each other."""
    words, tags = ({driver.term for driver in kind} for kind in (drivers.words, drivers.hashtags))
    copies = Counter(fingerprint(result.text) for result in during)

    def merit(result: Result) -> float:
        shown = len(words & _words(result)) + len(tags.intersection(result.hashtags))
        sure = max(structs.astuple(result.scores)) if result.scores else 0
        return float(min(shown, 2) + math.log(copies[fingerprint(result.text)]) + sure)

    best = sorted(distinct, key=merit, reverse=True)[:_CANDIDATES]
    left = [(merit(result), _words(result), result) for result in best]
    examples: list[Example] = []
    said: set[str] = set()
    while left and len(examples) < 5:
        left.sort(key=lambda c: c[0] - 3 * len(c[1] & said) / (len(c[1]) + 1), reverse=True)
        _, its_words, r = left.pop(0)
        said |= its_words
        count = copies[fingerprint(r.text)]
        examples.append(Example(r.id, excerpt(r.text), r.author, r.created_at, r.label, count))
    return examples
