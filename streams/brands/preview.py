"""What a brand's query finds among some tweets, what it nearly finds, and what it may mistake."""

import random
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from msgspec import Struct, field
from msgspec.structs import replace

from moodwire.ports import Queries, Selection
from moodwire.records import ChangeKind, InContext, Mention, Parent, Post, Result, Tweet
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.brands.near_misses import NearMisses
from moodwire.streams.pipeline.adverts import is_promotional
from moodwire.streams.pipeline.labelling import Labelling, verdicts_for
from moodwire.streams.pipeline.windows import ContextBuilder, as_event
from moodwire.text.english import is_grammar, is_opinion
from moodwire.text.handles import is_service_word
from moodwire.text.languages import MULTILINGUAL
from moodwire.text.queries import written_out
from moodwire.text.subjects import is_stop_word
from moodwire.text.wording import excerpt, fingerprint
from moodwire.text.words import handles_in, words_in

_SAMPLE, _MOST_LISTED = 10, 8
_FEWEST_TWEETS, _LEAST_SHARE = 2, 0.01
_MOSTLY = 2 / 3
_WITH_HANDLE_SHARE = 0.25  # of a tag's tweets, to show that the tag is about the brand
_OF_CUSTOMERS = ("harm", "leaving", "complaint", "question")
_POSSESSIVE = re.compile("['’]s$")
_SIGNS = ("@", "#", "$")


class Suggestion(Struct):
    """A term that the preview noticed, with the `query` or the `account` that would act on it."""

    term: str
    tweets: int
    example: str
    query: str | None = None
    account: str | None = None


class Advice(Struct):
    title: str
    action: str  # what taking one of its suggestions does
    suggestions: list[Suggestion]


class Findings(Struct, kw_only=True):
    """What a preview shows."""

    tweets: int = 0
    matched: int = 0
    labels: Counter[str] = field(default_factory=Counter)
    sample: list[Result] = field(default_factory=list)
    by_conversation: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    own_accounts: list[str] = field(default_factory=list)
    advice: list[Advice] = field(default_factory=list)
    # Longer names and handles that it is part of. Only the reader can tell what those are.
    longer_names: list[Suggestion] = field(default_factory=list)
    is_partial: bool = False  # only the latest tweets were tried


def latest_posts(queries: Queries, most: int) -> list[Tweet]:
    """The latest results in time order, with the stored parents from which they may take brands."""
    results = queries.feed(Selection(), most)[::-1]
    above = {id for result in results for id in result.context.conversation}
    above.update(result.quote_of for result in results if result.quote_of)
    posts = queries.named(list(above.difference(result.id for result in results)))
    parents = (Parent.of(post) for post in posts)
    return sorted([*parents, *results], key=lambda post: post.time_s)


def matches_of(kind: ChangeKind, name: str, brands: Brands, results: Sequence[Result]) -> Findings:
    """The preview of a topic or a watch rule."""
    matching = brands.topics_of if kind == "topic" else brands.rules_matching
    found = [result for result in results if name in matching(result)]
    return Findings(
        tweets=len(results),
        matched=len(found),
        labels=Counter(result.label or "not scored" for result in found),
        sample=random.Random(0).sample(found, min(_SAMPLE, len(found))),
    )


def preview_of(
    name: str,
    brands: Brands,
    batches: Iterable[Sequence[Tweet]],
    window_keys: int,
    labelling: Callable[[], Labelling],
    advance: Callable[[int], None] = lambda _: None,
) -> Findings:
    """The preview of a brand.

    A stored mention stays as it is, and one that a stored result gains is judged as it would be
    after saving. Only those and the other tweets that match need `labelling`, which may load the
    model, so it is not called before there is one.
    """
    preview, builder = Preview(name, brands), ContextBuilder(window_keys, brands.named_in_context)
    for batch in batches:
        items = [InContext(as_event(tweet)) for tweet in batch]
        builder.attach(items)
        results, unlabelled, gaining = [], [], []
        for tweet, item in zip(batch, items, strict=True):
            if isinstance(tweet, Parent):
                continue
            result = tweet if isinstance(tweet, Result) else Result.unscored(item)
            result.rename_brands(brands.renamed)
            result.promotional |= is_promotional(item)
            is_new = name not in result.brands
            brands.tag(result, item, [name])
            if isinstance(tweet, Post) and name in result.brands:
                unlabelled.append(item)
                continue
            results.append(result)
            if is_new and name in result.brands and result.scores:
                gaining.append(result)
        if gaining:
            by_id = {item.tweet.id: item for item in items}
            verdicts = verdicts_for(gaining, by_id, brands, labelling().labeler.verdicts)
            for result in gaining:
                result.mentions = [m for m in result.mentions if m.brand != name]
                brands.tag(result, by_id[result.id], [name], verdicts.get(result.id))
        if unlabelled:
            results += labelling()(unlabelled, brands)[1]
        preview.add(results)
        advance(len(results))
    return preview.findings()


@dataclass
class _Term:
    """What was seen of the tweets that have a term."""

    term: str
    example: str
    tweets: int = 0
    other_meanings: int = 0  # The model took the brand's name for something else.
    with_handle: int = 0  # They have one of the brand's own handles.
    of_customers: int = 0  # They count for the brand, and complain or ask.

    @property
    def is_another_thing(self) -> bool:
        """Whether leaving it out would remove some mentions, and only ones that are no loss."""
        is_mostly = _MOSTLY * self.tweets <= self.other_meanings < self.tweets
        return is_mostly and not (self.with_handle or self.of_customers)

    def suggested(self, query: str | None = None, account: str | None = None) -> Suggestion:
        return Suggestion(self.term, self.tweets, self.example, query, account)


class _Terms(dict[str, _Term]):
    """Terms in any letter case, each with its first example."""

    def add(
        self, terms: Iterable[str], text: str, mention: Mention | None, has_handle: bool
    ) -> None:
        for key, term in {term.casefold(): term for term in terms}.items():
            seen = self.setdefault(key, _Term(term, text))
            seen.tweets += 1
            seen.with_handle += has_handle
            if mention and mention.excluded:
                seen.other_meanings += 1
            elif mention:
                seen.of_customers += mention.label == "negative" or mention.intent in _OF_CUSTOMERS

    def frequent(self, fewest: float = 0) -> list[_Term]:
        enough = (found for found in self.values() if found.tweets >= max(fewest, _FEWEST_TWEETS))
        return sorted(enough, key=lambda found: -found.tweets)


class Preview:
    """Gathers the preview of one brand, batch by batch.

    People follow advice without reading its tweets. So a change is offered only where the tweets
    show that it is right. Excluding "Delete Acme" for its shape alone would hide a boycott.
    """

    def __init__(self, name: str, brands: Brands) -> None:
        self.name, self._brands, self._misses = name, brands, NearMisses(brands)
        self._found = Findings()
        self._own_accounts: Counter[str] = Counter()
        self._likely_accounts: Counter[str] = Counter()  # authors that may be its own too
        self._handles, self._tags, self._longer, self._lower_case = (_Terms() for _ in range(4))
        self._wordings, self._plain_words = set[int](), set[str]()
        self._random = random.Random(0)

    def add(self, results: Sequence[Result]) -> None:
        """Take in results whose mentions are already set."""
        found = self._found
        found.tweets += len(results)
        for result in results:
            if result.author and self.name in self._misses.of(result.author):
                self._likely_accounts[result.author] += 1
            mention, text = result.mention_of(self.name), excerpt(result.text)
            owners = map(self._brands.accounts.brands_of, handles_in(text) if mention else ())
            has_handle = any(self.name in names for names in owners)
            self._note_misses(text, has_handle, is_matched=bool(mention))
            if not mention:
                continue
            self._count(result, mention)
            wording = hash(fingerprint(text))
            if mention.excluded in (None, "other meaning") and wording not in self._wordings:
                self._wordings.add(wording)
                self._note_neighbours(text, result.language, mention, has_handle)

    def _count(self, result: Result, mention: Mention) -> None:
        found = self._found
        found.matched += 1
        found.by_conversation += mention.via == "conversation"
        if mention.excluded:
            found.left_out[mention.excluded] += 1
            if mention.excluded == "own account":
                self._own_accounts[result.author or ""] += 1
            return
        found.labels[mention.label or "not scored"] += 1
        if (place := self._random.randrange(found.labels.total())) < _SAMPLE:
            replaced = len(found.sample) == _SAMPLE
            found.sample[place : place + replaced] = [result.seen_by(self.name)]

    def findings(self) -> Findings:
        own_accounts = [account for account, _ in self._own_accounts.most_common()]
        names = [
            seen
            for seen in self._longer.frequent(_LEAST_SHARE * len(self._wordings))
            if not self._has_plain_word(seen.term)
        ]
        unclear = [s for s in names if s.other_meanings < s.tweets and not s.is_another_thing]
        longer = [seen.suggested() for seen in unclear if not seen.with_handle][:_MOST_LISTED]
        advice = self._advice([seen for seen in names if seen.is_another_thing])
        return replace(self._found, own_accounts=own_accounts, advice=advice, longer_names=longer)

    def _has_plain_word(self, name: str) -> bool:
        """Whether its other word also stands there in lower case, as in "Acme store"."""
        others = (w for w in name.split() if not self._brands.named_in.knows(w, self.name))
        return any(word.casefold() in self._plain_words for word in others)

    def _advice(self, longer_names: Iterable[_Term]) -> list[Advice]:
        query, former = self._brands.written[self.name] or "", self._brands.former[self.name]
        written = written_out(self.name, query, former)
        grouped = f"({written})" if " OR " in written else written
        handles = [seen.suggested(account=seen.term) for seen in self._handles.frequent()]
        likely = self._likely_accounts.most_common()
        authors = [Suggestion(f"@{author}", count, "", account=author) for author, count in likely]
        tags = [
            seen.suggested(f"{written} OR {seen.term}")
            for seen in self._tags.frequent()
            if max(_FEWEST_TWEETS, _WITH_HANDLE_SHARE * seen.tweets)
            <= seen.with_handle
            < seen.tweets
        ]
        names = [seen.suggested(f'{grouped} -"{seen.term}"') for seen in longer_names]
        words = [
            seen.suggested(f"case:{written}")
            for seen in self._lower_case.frequent()
            if seen.is_another_thing and self.name.istitle() and not (query or former)
        ]
        advice = [
            Advice("Handles that it nearly matched", "Make it the brand's", handles),
            Advice("Authors that may be its own accounts", "Make it the brand's", authors),
            Advice("Tags that often stand beside its handle", "Count it", tags),
            Advice("Longer names that mostly mean something else", "Leave it out", names),
            Advice("In lower case, it mostly means something else", "Leave it out", words),
        ]
        return [
            replace(a, suggestions=a.suggestions[:_MOST_LISTED]) for a in advice if a.suggestions
        ]

    def _note_misses(self, text: str, has_handle: bool, is_matched: bool) -> None:
        if "@" not in text and "#" not in text:
            return
        signed = (piece for piece in text.split() if "@" in piece or "#" in piece)
        for word in {word for piece in signed for word, _, _ in words_in(piece)}:
            if word[0] == "@" and not is_matched and self.name in self._misses.of(word[1:]):
                self._handles.add([word], text, None, has_handle)
            elif word[0] == "#" and any(self.name == n for _, n in self._misses.holding(word)):
                self._tags.add([word], text, None, has_handle)

    def _note_neighbours(
        self, text: str, language: str | None, mention: Mention, has_handle: bool
    ) -> None:
        words, found, lower = list(words_in(text)), [], []
        for start, end in self._brands.named_in.spans(text, self.name):
            if (ours := text[start:end]).startswith(_SIGNS):
                continue
            lower += [self.name.lower()] * ours.islower()
            for word, first, last in words:
                if last == start - 1 and text[last] in " -":
                    name = f"{word} {_POSSESSIVE.sub('', ours)}"
                elif first == end + 1 and text[end] in " -":
                    name = f"{ours} {_POSSESSIVE.sub('', word)}"
                else:
                    continue
                found += [name] * _is_name(word, language)
                if word.islower() and not mention.excluded:
                    self._plain_words.add(word)
        self._longer.add(found, text, mention, has_handle)
        self._lower_case.add(lower, text, mention, has_handle)


def _is_name(word: str, language: str | None) -> bool:
    lower = word.casefold()
    says_nothing = is_grammar(lower) or is_opinion(lower) or is_service_word(lower)
    says_nothing |= language in MULTILINGUAL and is_stop_word(lower, language)
    return word[0].isupper() and len(word) > 2 and not says_nothing
