"""What the queries of both stores have in common. The port `Queries` states their promises."""

import math
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Generic, Literal, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from moodwire.connectors.stores.copies import SHORTEST_COPY, CopyKey, originals_among
from moodwire.connectors.stores.inbox import (
    COPIES_WITHIN_S,
    Candidate,
    Case,
    answers_to,
    is_handle_of,
    urgency,
    waiting_by_intent,
    without_copies,
)
from moodwire.periods import HOUR_S
from moodwire.ports import (
    Group,
    Handling,
    Inbox,
    InboxItem,
    KeyValues,
    Place,
    Queries,
    Reply,
    Selection,
    widened_hours,
)
from moodwire.records import ALL, CLOSED_AT, Counts, InContext, Result, Standing, Tweet
from moodwire.streams.brands.searches import Searches
from moodwire.text.queries import Combined, Field, Near, Phrase, Query, Term, leaves, parse_search
from moodwire.text.wording import hashed, wording
from moodwire.text.words import stem_of

Clause = TypeVar("Clause")
Counted = Iterable[tuple[str, Standing, int]]  # a key, and how many of its mentions have a standing

_MOST_TERMS, _MOST_LETTERS = 30, 24  # a longer search reads every tweet, as the indexes have limits
_BATCH = 1000
_MOST_FOUND = 10_000  # reading so many takes about a fifth of a second
_SMALL_SAMPLE = 4_000
_SAMPLED_FOR_COPIES, _WORDINGS_FOR_COPIES = 30_000, 60


class Keys(Struct, gc=False):
    """The numbers by which an index samples, groups and ranks a tweet without reading it."""

    sample_hash: int
    author: int | None
    wording: int | None
    engagement: int | None  # a repost has none, since its counts are its original's

    @classmethod
    def of(cls, tweet: Tweet) -> "Keys":
        author, words = tweet.author or tweet.author_id, wording(tweet.text)
        # The wording of a text without words is that text, with its handles and links.
        is_long = len(words) >= SHORTEST_COPY and words[:SHORTEST_COPY].isalnum()
        return cls(
            tweet.sample_hash,
            hashed(author) if author else None,
            hashed(words) if tweet.repost or is_long else None,
            min(tweet.engagement, 2**62) or None,
        )


class OwnReply(Struct, array_like=True, order=True, gc=False):
    """A reply whose mention of the brand is left out, as being by its own account or muted."""

    time_s: float
    id: str
    brand: str
    reply_to_id: str
    muted_author: str | None  # None if it is known to be the brand's own


class Search(ABC, Generic[Clause]):
    """Turns a typed search into a clause for a store's index, which a subclass writes.

    A clause may find too much but never too little, since `among` then matches each tweet exactly.
    """

    def __init__(self, selection: Selection) -> None:
        self._query, self._brand = parse_search(selection.words), selection.brand
        self._searches = Searches({"": self._query}) if self._query else None
        found = leaves(self._query) if self._query else ()
        self._phrases = [leaf for leaf, _ in found if isinstance(leaf, Phrase)]

    @abstractmethod
    def with_letters(self, letters: str) -> Clause | None:
        """The tweets with a word or a tag that holds these letters, whatever its accents."""

    @abstractmethod
    def with_face(self, eyes: str, mouth: str) -> Clause | None:
        """The same for a face such as :D, whose letter alone would narrow nothing."""

    @abstractmethod
    def with_field(self, field: Field) -> Clause | None: ...

    @abstractmethod
    def with_any_mention(self, field: Field) -> Clause | None:
        """The tweets that have this label or intent as a whole, or in any of their mentions."""

    @abstractmethod
    def joined(self, operator: Literal["and", "or"], clauses: list[Clause]) -> Clause: ...

    def clause(self) -> Clause | None:
        """The clause for the whole search, or None if the index cannot narrow it."""
        if not self._query:
            return None
        size = sum(len(phrase.terms) for phrase in self._phrases)
        return self._narrowed(self._query) if size <= _MOST_TERMS else None

    def among(self, results: Iterable[Result]) -> Iterator[Result]:
        if not (searches := self._searches):
            return iter(results)
        return (result for result in results if searches.match(result, self._brand))

    def _narrowed(self, query: Query) -> Clause | None:
        if isinstance(query, Field):
            # With words, these two may ask about another mention than the selected one.
            is_unsure = self._phrases and query.name in ("label", "intent")
            return self.with_any_mention(query) if is_unsure else self.with_field(query)
        if isinstance(query, Near):
            sides = (Combined("or", query.left), Combined("or", query.right))
            return self._narrowed(Combined("and", sides))
        if isinstance(query, Phrase):
            forms = [self._join("and", [self._with_term(term) for term in query.terms])]
            if len(query.terms) > 1:
                for between in ("", "and") if "&" in query.written else ("",):
                    first, *rest = (term.text for term in query.terms)
                    forms.append(self._with_term(Term(first + between + "".join(rest))))
            return self._join("or", forms)
        if query.operator == "not":
            return None
        return self._join(query.operator, [self._narrowed(part) for part in query.parts])

    def _with_term(self, term: Term) -> Clause | None:
        letters = stem_of(term.text).lstrip("@#$")
        if term.between and term.between[0].startswith((":", ";", "=")):
            return self.with_face(term.between[0], letters)
        if len(letters) > 3:
            letters = letters.removesuffix("y")  # as its plural does
        return self.with_letters(letters) if 0 < len(letters) <= _MOST_LETTERS else None

    def _join(self, operator: Literal["and", "or"], clauses: list[Clause | None]) -> Clause | None:
        known = [clause for clause in clauses if clause is not None]
        if not known or (operator == "or" and len(known) < len(clauses)):
            return None
        return known[0] if len(known) == 1 else self.joined(operator, known)


def cuts_of(letters: str) -> list[str]:
    """Each way to split the letters in two, since an index cuts at apostrophes and hyphens."""
    word = f"{letters}y"
    return [f"{w[:n]} {w[n:]}" for w in (letters, word) for n in range(1, len(w))]


def counts_by_key(counted: Counted) -> dict[str, Counts]:
    found: dict[str, Counter[Standing]] = defaultdict(Counter)
    for key, standing, count in counted:
        found[key][standing] += count
    return {key: Counts.of(found[key]) for key in sorted(found)}


class BaseQueries(Queries):
    """An index answers every part of a selection but its `words`, for which tweets are read."""

    _shared: KeyValues
    most_candidates = 10_000  # The inbox reads so many urgent mentions, and as many of the rest.

    @abstractmethod
    def _select(self, selection: Selection, size: int, before: Place | None) -> Iterator[Result]:
        """The selected results, the oldest first; or those `before` a place, the newest first.

        `size` says how many are likely to be taken at once.
        """

    @abstractmethod
    def _counted(self, selection: Selection, facet: str | None) -> Counted:
        """Counts from the index, keyed by the facet's value, or else by "". `words` is ignored."""

    @abstractmethod
    def _wordings(self, selection: Selection, most: int) -> list[tuple[str, int, int]]:
        """The commonest wordings, each as a text, its number in `Keys`, and its count."""

    @abstractmethod
    def _as_group(self, selection: Selection) -> Group | None:
        """All the selected mentions, shown by the first."""

    @abstractmethod
    def _count_candidates(self, selection: Selection, brands: Sequence[str]) -> int:
        """How many mentions of these brands have an urgency. `brand` and `words` are ignored."""

    @abstractmethod
    def _newest_candidates(
        self, selection: Selection, brands: Sequence[str], urgent: bool
    ) -> Iterable[Candidate]:
        """The newest `most_candidates` of the urgent ones among them, or of the others.

        A `share` is chosen by their wordings, so that copies stay together.
        """

    @abstractmethod
    def _own_replies(self, ids: Sequence[str], brands: Sequence[str]) -> Iterable[OwnReply]: ...

    @abstractmethod
    def _size(self, selection: Selection) -> int:
        """How many mentions are selected. `words` is ignored."""

    def widened(self, brands: Sequence[str], start_s: int, end_s: int) -> set[str]:
        first, end = start_s // HOUR_S, math.ceil(end_s / HOUR_S)
        marks = widened_hours(self._shared, brands)
        return {brand for brand in brands if any(first <= hour < end for hour in marks[brand])}

    def thread(self, id: str) -> tuple[Result, InContext] | None:
        for result in self.named([id]):
            if isinstance(result, Result):
                return result, result.in_context(self.named(result.context.ids))
        return None

    def feed(self, selection: Selection, count: int, after: Place | None = None) -> list[Result]:
        before = after or Place(selection.end + 1, "")
        return list(islice(self._select(selection, min(count, _BATCH), before), count))

    def in_time_order(self, selection: Selection) -> Iterator[list[Result]]:
        results = self._select(selection, _BATCH, None)
        while batch := list(islice(results, _BATCH)):
            yield batch

    def sample(self, selection: Selection, most: int) -> list[Result]:
        results = self._select(replace(selection, share=self._share(selection, most)), _BATCH, None)
        return sorted(results, key=lambda result: (result.time_s // 1, result.id))

    def count(self, selection: Selection) -> Counts:
        return self._counts(selection, None).get("", Counts())

    def count_by(self, selection: Selection, facet: str) -> Mapping[str, Counts]:
        return self._counts(selection, facet)

    def copies(self, selection: Selection, most: int, least: int = 2) -> list[Group]:
        sample = replace(selection, share=self._share(selection, _SAMPLED_FOR_COPIES))
        keys = originals_among(self._wordings(sample, max(_WORDINGS_FOR_COPIES, most)))
        # A sample shows only some of a post's copies, and only those with common wordings.
        likely = [key for key, seen in keys.items() if seen / sample.share >= least / 4]
        groups = filter(None, (self._copies(selection, key) for key in likely[: most + 2]))
        return sorted((g for g in groups if g.size >= least), key=lambda g: -g.size)[:most]

    def copies_of(self, selection: Selection, tweet: Result) -> Group | None:
        if not (number := Keys.of(tweet).wording):
            return None
        return self._copies(selection, *originals_among([(tweet.text, number, 1)]))

    def _copies(self, selection: Selection, key: CopyKey) -> Group | None:
        group = self._as_group(replace(selection, words="", copies=str(key)))
        return replace(group, key=str(key)) if group and group.size > 1 else None

    def inbox(
        self, selection: Selection, brands: Sequence[str], most: int, closed: bool = False
    ) -> Inbox:
        facets, brands = dict(selection.facets), _in_view(selection, brands)
        intents = facets.pop("intent", None)
        cases, older = self._cases(replace(selection, facets=facets), brands)
        wanted = (c for c in cases if intents is None or (c.lead.intent or "") in intents)
        shown = sorted((c for c in wanted if c.is_closed == closed), key=lambda c: c.place)[:most]
        found = {r.id: r for r in self.named([c.lead.id for c in shown]) if isinstance(r, Result)}
        items = [
            InboxItem(
                result, case.lead.brand, case.copies, str(case.lead.wording or ""), case.reply
            )
            for case in shown
            if (result := found.get(case.lead.id))
        ]
        waiting = waiting_by_intent(cases)
        handling = None if older else answers_to(cases, 1)
        return Inbox(items, waiting, len(cases) - sum(waiting.values()), older, handling)

    def answers(self, selection: Selection, brands: Sequence[str]) -> Handling:
        size = self._at_most_due(selection, brands := _in_view(selection, brands))
        share = 1 if size <= self.most_candidates else self.most_candidates / 2 / size
        return answers_to(self._cases(replace(selection, share=share), brands)[0], share)

    def _at_most_due(self, selection: Selection, brands: Sequence[str]) -> int:
        if not selection.words.strip():
            return self._count_candidates(selection, brands)
        return sum(self.count(replace(selection, brand=brand)).total for brand in brands)

    def _cases(self, selection: Selection, brands: Sequence[str]) -> tuple[list[Case], int]:
        """The cases with their replies, and how many mentions were too old to be read.

        It reads from before the period, or a copy would become a case as its original left it.
        """
        wider = replace(selection, start=selection.start - COPIES_WITHIN_S)
        if selection.words.strip():
            each = (replace(wider, brand=brand) for brand in brands)
            lists = [
                [_candidate(r, s.brand) for r in self.feed(s, self.most_candidates)] for s in each
            ]
        else:
            lists = [[*self._newest_candidates(wider, brands, urgent)] for urgent in (True, False)]
        read, older = [candidate for some in lists for candidate in some], 0
        if any(len(some) == self.most_candidates for some in lists):
            in_period = sum(candidate.time_s >= selection.start for candidate in read)
            older = max(0, self._at_most_due(selection, brands) - in_period)
        cases = without_copies(candidate for candidate in read if candidate.urgency)
        cases = [case for case in cases if case.lead.time_s >= selection.start]
        by_id = {(id, c.lead.brand): c for c in cases for id in (c.lead.id, c.lead.edit_id) if id}
        ids = [id for id, brand in by_id if brand != ALL]
        for reply in sorted(self._own_replies(ids, brands), reverse=True) if ids else ():
            is_own = not reply.muted_author or is_handle_of(reply.muted_author, reply.brand)
            if is_own and (case := by_id.get((reply.reply_to_id, reply.brand))):
                case.reply = Reply(reply.id, reply.time_s)
        return cases, older

    def _counts(self, selection: Selection, facet: str | None) -> dict[str, Counts]:
        if not selection.words.strip():
            return counts_by_key(self._counted(selection, facet))
        size = max(1, self._size(selection))
        # The first sample that finds enough is used. The last one is the whole selection.
        large = 2 * _MOST_FOUND
        for most, enough in ((min(_SMALL_SAMPLE, large), _SMALL_SAMPLE / 4), (large, 0), (size, 0)):
            share = most / size if size > large else 1
            found = self._found(replace(selection, share=share), facet)
            if share == 1 or (found.total() >= enough and found.total() / share > _MOST_FOUND):
                break
        scaled = ((k, its, round(n / share)) for (k, its), n in found.items() if k is not None)
        return {key: replace(c, estimated=share < 1) for key, c in counts_by_key(scaled).items()}

    def _share(self, selection: Selection, most: int) -> float:
        return min(1, most / max(1, self._size(selection)))

    def _found(
        self, selection: Selection, facet: str | None
    ) -> Counter[tuple[str | None, Standing]]:
        brand, results = selection.brand, self._select(selection, _BATCH, None)
        return Counter((r.facet(facet, brand) if facet else "", r.standing(brand)) for r in results)


def _in_view(selection: Selection, brands: Sequence[str]) -> Sequence[str]:
    return brands if brands and selection.brand == ALL else [selection.brand]


def _candidate(result: Result, brand: str) -> Candidate:
    """Its urgency is 0 if it does not belong in the inbox."""
    mention, closed_at = result.mention_of(brand) or result.whole, result.facet(CLOSED_AT, brand)
    keys = urgency(result, mention) or 0, result.edit_id, Keys.of(result).wording
    return Candidate(result.time_s, result.id, brand, *keys, mention.intent, closed_at)
