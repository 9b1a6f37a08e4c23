"""Carries a baseline over to a new model, or to VADER, by scoring recent stored tweets again."""

from moodwire.periods import HOUR_S
from moodwire.ports import FindBrands, Queries, Rescore, Selection, Store
from moodwire.records import InContext, Post
from moodwire.streams.detection.tallies import Moods
from moodwire.text.wording import wording

_SLICES, _SLICE_TWEETS, _SLICES_APART_S = 6, 250, 4 * HOUR_S


def carried_moods(
    brand: str,
    scorer: str,
    before_s: float,
    store: Store,
    queries: Queries,
    rescore: Rescore,
    find: FindBrands | None,
) -> Moods | None:
    """From calm tweets of all times of day, since one busy minute need not be typical.

    Unscored tweets are offered too: the scorer takes those in its own languages.
    """
    shifts = [s for s in queries.shifts(Selection(brand=brand, end=before_s)) if s.brand == brand]
    spans = [
        (s.started_at.timestamp(), s.ended_at.timestamp() if s.ended_at else before_s)
        for s in shifts
    ]
    sample = {
        wording(result.text): result
        for n in range(_SLICES)
        for result in store.sample(brand, 0, before_s - n * _SLICES_APART_S, _SLICE_TWEETS, True)
        if not result.repost
        and not any(start_s <= result.time_s <= end_s for start_s, end_s in spans)
    }
    verdicts = rescore(scorer, [InContext(Post.of(result)) for result in sample.values()], find)
    if verdicts is None:
        return None
    moods = Moods()
    for scores in (verdict.on(brand) for verdict in verdicts.values()):
        moods.add(scores.label, scores.negative, scores.positive)
    return moods
