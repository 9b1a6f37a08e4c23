"""Judges a brand in a long text by the passages that name it, with any scorer.

A scorer reads only the opening and the close of a long text, and much of an article is about other
things. So each passage goes to the scorer as a post of its own, in the same batch.
"""

import operator
import re
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import astuple, replace

from moodwire.ports import FindBrands, Scorer, Span
from moodwire.records import ALL, InContext, Scores, TargetAdjustment, Verdict

LONG_CHARS = 600  # The network reads 128 tokens, which is about this much.
_PASSAGE_CHARS, _PASSAGE_SENTENCES = 450, 3
_MOSTLY = 2 / 3
_WRAPPED_LINE = re.compile(r"\n(?=[a-z])")
_FULL_STOP = r"(?<!\b[A-Z])(?<!\b[A-Z][a-z])(?<!\b[A-Z][a-z]{2})\."  # not that of U.S. or Inc.
_SENTENCE_END = rf"(?:{_FULL_STOP}|[!?…])[\"”’)]{{0,2}}(?=\s)|[。！？]|$"
_SOME = rf"\S.{{0,{_PASSAGE_CHARS - 3}}}"
# Where no sentence ends in time, the text is cut at a blank, or else anywhere.
_SENTENCE = re.compile(rf"{_SOME}?(?:{_SENTENCE_END})|{_SOME}(?=\s)|{_SOME}", re.MULTILINE)


def passages_in(text: str, places: Mapping[str, Sequence[Span]]) -> dict[str, list[str]]:
    """For each brand, each sentence that names it, with the next two of the same paragraph.

    Those often go on with "it" or "they". One that names a brand starts a passage of its own.

    >>> passages_in("Rain fell. Acme Inc. won. It cheated.\\nSun came.", {"Acme": [(11, 15)]})
    {'Acme': ['Acme Inc. won. It cheated.']}
    """
    text = _WRAPPED_LINE.sub(" ", text)
    sentences = [found.span() for found in _SENTENCE.finditer(text)]
    starts = [start for start, _ in sentences]
    naming = {
        brand: sorted({bisect_right(starts, start) - 1 for start, _ in spans})
        for brand, spans in places.items()
    }
    taken = set[int]().union(*naming.values())

    def passage(first: int) -> str:
        start, end = sentences[first]
        for n, (_, later) in enumerate(sentences[first + 1 : first + _PASSAGE_SENTENCES], 1):
            if first + n in taken or later - start > _PASSAGE_CHARS or "\n" in text[end:later]:
                break
            end = later
        return text[start:end]

    return {brand: list(dict.fromkeys(map(passage, its))) for brand, its in naming.items()}


def begin_with_passages(
    scorer: Scorer, batch: Sequence[InContext], find: FindBrands | None
) -> Callable[[], list[Verdict]]:
    """Do as `Scorer.begin` does. The verdict on a long post as a whole stays the scorer's own."""
    if not (find and (long := [n for n, i in enumerate(batch) if len(i.tweet.text) > LONG_CHARS])):
        return scorer.begin(batch, find)
    items = list(batch)
    judged_by: dict[int, dict[str, list[int]]] = {}  # for each post and brand, numbers of items
    for n in long:
        post, numbers = batch[n].tweet, dict[str, int]()
        if not (places := find(post.text)):
            continue
        judged_by[n] = {}
        for brand, passages in passages_in(post.text, places).items():
            for text in passages:
                if numbers.setdefault(text, len(items)) == len(items):
                    items.append(InContext(replace(post, id=f"{post.id} {len(items)}", text=text)))
            # A review names its subject at the start, and is then about it throughout.
            is_subject = places[brand][0][0] < _PASSAGE_CHARS
            judged_by[n][brand] = [numbers[text] for text in passages] + [n] * is_subject
    begun = scorer.begin(items, find)

    def finish() -> list[Verdict]:
        verdicts = begun()
        for n, by_brand in judged_by.items():
            parts = {brand: [verdicts[m] for m in its] for brand, its in by_brand.items()}
            verdicts[n] = _joined(verdicts[n], parts)
        return verdicts[: len(batch)]

    return finish


def _joined(whole: Verdict, parts: Mapping[str, list[Verdict]]) -> Verdict:
    """The post's verdict, with what its passages say of each brand.

    A mention gets its intent from the passage that shows its label best.
    """
    adjustments, facets = dict(whole.adjustments), dict(whole.facets)
    others = [brand for brand in whole.other_meanings if brand not in parts]
    for brand, verdicts in parts.items():
        meant = [verdict for verdict in verdicts if brand not in verdict.other_meanings]
        if len(verdicts) - len(meant) > _MOSTLY * len(verdicts):
            others.append(brand)
        scored = [(verdict.on(brand), verdict) for verdict in meant or verdicts]
        mean = _weighted_mean([scores for scores, _ in scored])
        adjustments[brand] = TargetAdjustment(mean.negative, mean.neutral, mean.positive, 0)
        _, best = max(scored, key=lambda pair: getattr(pair[0], mean.label))
        if said := best.facets.get(brand) or best.facets.get(ALL):
            facets[brand] = said
    return replace(whole, adjustments=adjustments, facets=facets, other_meanings=tuple(others))


def _weighted_mean(every: Sequence[Scores]) -> Scores:
    """Most passages of an article are neutral, so one weighs by how clearly it is not.

    >>> _weighted_mean([Scores(0.8, 0.2, 0), *[Scores(0.1, 0.9, 0)] * 9]).label
    'negative'
    """
    weights = [(1 - scores.neutral) ** 2 + 1e-9 for scores in every]
    columns, total = zip(*map(astuple, every), strict=True), sum(weights)
    return Scores(*(sum(map(operator.mul, weights, column)) / total for column in columns))
