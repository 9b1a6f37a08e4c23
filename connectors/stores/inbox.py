"""What the inbox holds, and in which order. Both stores index each mention's `urgency`.

Copies and replies are looked up at each reading. So the inbox does not depend on the order in which
posts came, and an item waits again once its reply is deleted.
"""

import functools
import math
import statistics
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from itertools import repeat
from operator import attrgetter

from msgspec import Struct

from moodwire.periods import DAY_S
from moodwire.ports import Handling, Reply
from moodwire.records import ALL, CLOSED_AT, Mention, Result
from moodwire.text.handles import handle_stems, owners_of
from moodwire.text.words import handles_in, stem_of

# An urgency is one of these three ranks, plus up to 999 points. tables.sql repeats the first.
URGENT, _TROUBLE, _ADDRESSED = 3000, 2000, 1000
COPIES_WITHIN_S = 3 * DAY_S  # A customer who writes the same words later than this has copied none.

_RANKS: dict[str | None, int] = {
    "harm": URGENT,
    "leaving": URGENT,
    "complaint": _TROUBLE,
    "question": _TROUBLE,
}
_NEVER = ("news", "advert")
_CLEARLY_NEGATIVE = 0.8
_OF_ONESELF = frozenset(b"i im ive me my".split())
_OF_DEALINGS = frozenset(
    b"""account app bill billed booked booking bought called card charge charged customer delivered
    delivery email help order ordered orders package paid pay payment purchase purchased received
    refund refunded service ticket today told waiting yesterday""".split()
)
_LETTERS = bytes(ord(char.lower() if char.isalpha() else " ") for char in map(chr, range(256)))

_stems_of = functools.lru_cache(1000)(handle_stems)


def urgency(result: Result, mention: Mention) -> int | None:
    """A mention's place in the inbox, the highest first; or None if it does not belong there.

    Within a rank, three points are worth twice the followers.
    """
    if mention.excluded or result.repost:
        return None
    if not (rank := _rank(result, mention)):
        # What a person has closed stays among the closed items, whatever its label becomes.
        return _ADDRESSED if result.facets and result.facet(CLOSED_AT, mention.brand) else None
    reach = math.log10(1 + max(0, result.followers or 0)) + 2 * math.log10(
        1 + max(0, result.engagement)
    )
    return rank + min(999, round(10 * reach) + 2 * _signs_of_own_case(result, mention))


def _signs_of_own_case(result: Result, mention: Mention) -> int:
    """From 0 to 13, how far a customer is bringing a case to the brand, and not just commenting.

    Jokes are seldom clearly negative, and campaigns have hashtags.
    """
    text = result.text[:1000]
    words = text.encode("ascii", "ignore").translate(_LETTERS).split()
    return (
        2 * _directness(text, mention)
        + 2 * (not _OF_ONESELF.isdisjoint(words))
        + min(3, 2 * len(_OF_DEALINGS.intersection(words)))
        + 2 * bool(mention.scores and mention.scores.negative > _CLEARLY_NEGATIVE)
        + (mention.intent in _RANKS)
        + (not result.hashtags)
    )


def _directness(text: str, mention: Mention) -> int:
    """2 if the first handle is the brand's, 0 if the text opens with another's, or else 1."""
    if mention.brand == ALL or not (handles := handles_in(text)):
        return 1
    if is_handle_of(handles[0], mention.brand) or _is_branch_of(handles[0], mention.brand):
        return 2
    return 2 * (mention.via == "text" and _lacks_name(text, mention.brand)) if text[0] == "@" else 1


def _rank(result: Result, mention: Mention) -> int:
    """The rank of a mention, or 0 if it has none.

    The last is for someone who opens a talk with the brand's handle, in words that the model
    cannot read or takes for no trouble. Care teams answer those too.
    """
    if mention.intent in _NEVER:
        return 0
    if rank := _RANKS.get(mention.intent) or _TROUBLE * (mention.label == "negative"):
        return rank
    is_thanks = mention.intent == "praise" if mention.intent else mention.label == "positive"
    if result.reply_to_id or is_thanks:
        return 0
    return _ADDRESSED * _has_handle(result.text, mention.brand)


def _has_handle(text: str, brand: str) -> bool:
    """Whether the text has one of the brand's handles.

    Those that the user gave to it are not known here. But a text that opens with a handle, and is
    the brand's although it lacks its name, has most likely been matched by that handle.
    """
    if brand == ALL or "@" not in text:
        return False
    if any(map(is_handle_of, handles_in(text), repeat(brand))):
        return True
    return text[0] == "@" and _lacks_name(text, brand)


def _lacks_name(text: str, brand: str) -> bool:
    return stem_of(brand.split()[0]) not in stem_of(text)


def _is_branch_of(handle: str, brand: str) -> bool:
    """Whether the handle starts with the brand's name, as @AcmeUK does."""
    return handle.lower().startswith(tuple(_stems_of(brand)))


@functools.lru_cache(20_000)
def is_handle_of(handle: str, brand: str) -> bool:
    return not owners_of(handle).isdisjoint(_stems_of(brand))


class Candidate(Struct, array_like=True, gc=False):
    """What an index knows of a mention that has an urgency."""

    time_s: float
    id: str
    brand: str
    urgency: int
    edit_id: str | None  # A reply may name the post by this.
    wording: int | None
    intent: str | None
    closed_at: str | None


class Case(Struct, gc=False):
    """An item of the inbox, before its post is read."""

    lead: Candidate
    since_s: float  # the time of the first of its copies
    copies: int = 1
    reply: Reply | None = None

    @property
    def is_closed(self) -> bool:
        return bool(self.reply or self.lead.closed_at)

    @property
    def place(self) -> tuple[float, float, str, str]:
        """The key by which waiting items are sorted, and closed ones among themselves."""
        lead = self.lead
        if lead.closed_at:
            return -datetime.fromisoformat(lead.closed_at).timestamp(), 0, lead.id, lead.brand
        first = -self.reply.time_s if self.reply else -lead.urgency
        return first, lead.time_s, lead.id, lead.brand


def without_copies(candidates: Iterable[Candidate]) -> list[Case]:
    """Copies are one case. It is led by the one that a person closed, or else the most urgent."""
    cases: list[Case] = []
    latest: dict[tuple[str, int | None], Case] = {}
    for new in sorted(candidates, key=attrgetter("time_s", "id", "brand")):
        case = latest.get((new.brand, new.wording)) if new.wording else None
        if case and new.time_s - case.since_s <= COPIES_WITHIN_S:
            case.copies += 1
            if not case.lead.closed_at and (new.closed_at or new.urgency > case.lead.urgency):
                case.lead = new
        else:
            cases.append(case := Case(new, new.time_s))
            latest[new.brand, new.wording] = case
    return cases


def waiting_by_intent(cases: Iterable[Case]) -> dict[str, int]:
    counts = Counter(case.lead.intent or "" for case in cases if not case.is_closed)
    return dict(sorted(counts.items()))


def answers_to(cases: list[Case], share: float) -> Handling:
    """The figures of an inbox, from the cases in this `share` of its mentions."""
    waits_s = [max(0.0, case.reply.time_s - case.lead.time_s) for case in cases if case.reply]
    closed = sum(case.is_closed for case in cases) - len(waits_s)
    due, answered, closed = (round(count / share) for count in (len(cases), len(waits_s), closed))
    median_s = round(statistics.median(waits_s), 3) if waits_s else None
    return Handling(due, answered, closed, median_s, estimated=share < 1)
