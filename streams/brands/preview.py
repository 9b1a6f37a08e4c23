"""What a brand's query finds among some tweets, what it nearly finds, and what it may mistake."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from moodwire.records import ChangeKind, InContext, Parent, Post, Result, Tweet
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.brands.near_misses import NearMisses
from moodwire.streams.pipeline.adverts import is_promotional
from moodwire.streams.pipeline.labelling import Labelling, verdicts_for
from moodwire.streams.pipeline.windows import ContextBuilder, as_event
from moodwire.text.english import is_grammar, is_known, is_opinion, parts_of, words_beside
from moodwire.text.handles import is_service_word, label_of
from moodwire.text.queries import written_out
from moodwire.text.wording import excerpt, fingerprint
from moodwire.text.words import words_in

_SAMPLE, _MOST_LISTED = 10, 8
_FEWEST_TWEETS, _LEAST_SHARE = 2, 0.01
_EVERYDAY_SHARE = 0.5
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
    is_partial: bool = False  # only the latest tweets were tried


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


class _TermCounts(dict[str, Suggestion]):
    """Counts the tweets that have each term in any letter case, and keeps its first example."""

    def add(self, terms: Iterable[str], text: str) -> None:
        for key, term in {term.casefold(): term for term in terms}.items():
            self.setdefault(key, Suggestion(term, 0, text)).tweets += 1

    def frequent(self, fewest: float = 0) -> list[Suggestion]:
        enough = (found for found in self.values() if found.tweets >= max(fewest, _FEWEST_TWEETS))
        return sorted(enough, key=lambda found: -found.tweets)[:_MOST_LISTED]


class Preview:
    """Gathers the preview of one brand, batch by batch."""

    def __init__(self, name: str, brands: Brands) -> None:
        self.name, self._brands, self._misses = name, brands, NearMisses(brands)
        self._found = Findings()
        self._own_accounts: Counter[str] = Counter()
        self._likely_accounts: Counter[str] = Counter()  # authors that may be its own too
        self._missed: dict[str, _TermCounts] = defaultdict(_TermCounts)  # by sign
        self._neighbours, self._wordings = _TermCounts(), set[int]()
        self._as_written: Counter[str] = Counter()
        self._random = random.Random(0)

    def add(self, results: Sequence[Result]) -> None:
        """Take in results whose mentions are already set."""
        found = self._found
        found.tweets += len(results)
        for result in results:
            if result.author and self.name in self._misses.of(result.author):
                self._likely_accounts[result.author] += 1
            if not (mention := result.mention_of(self.name)):
                self._note_misses(result.text)
                continue
            found.matched += 1
            found.by_conversation += mention.via == "conversation"
            if mention.excluded:
                found.left_out[mention.excluded] += 1
                if mention.excluded == "own account":
                    self._own_accounts[result.author or ""] += 1
                continue
            found.labels[mention.label or "not scored"] += 1
            if (place := self._random.randrange(found.labels.total())) < _SAMPLE:
                replaced = len(found.sample) == _SAMPLE
                found.sample[place : place + replaced] = [result.seen_by(self.name)]
            if (wording := hash(fingerprint(result.text))) not in self._wordings:
                self._wordings.add(wording)
                self._note_neighbours(excerpt(result.text))

    def findings(self) -> Findings:
        own_accounts = [account for account, _ in self._own_accounts.most_common()]
        return replace(self._found, own_accounts=own_accounts, advice=self._advice())

    def _advice(self) -> list[Advice]:
        query = self._brands.written[self.name] or ""
        written = written_out(self.name, query)
        grouped = f"({written})" if " or " in written.lower() else written
        handles = [replace(s, account=s.term) for s in self._missed["@"].frequent()]
        likely = self._likely_accounts.most_common(5)
        authors = [Suggestion(f"@{author}", count, "", account=author) for author, count in likely]
        tags = [replace(s, query=f"{written} OR {s.term}") for s in self._missed["#"].frequent()]
        longer = self._neighbours.frequent(_LEAST_SHARE * len(self._wordings))
        names = [replace(s, query=f'{grouped} -"{s.term}"') for s in longer]
        lower = Suggestion(self.name.lower(), self._as_written["lower"], "", f"case:{written}")
        share = lower.tweets / max(1, self._as_written.total())
        words = [lower] if not query and self.name.istitle() and share > _EVERYDAY_SHARE else []
        doubt = "which may mean something else"
        advice = [
            Advice("Handles that it nearly matched", "Make it the brand's", handles),
            Advice("Authors that may be its own accounts", "Make it the brand's", authors),
            Advice("Tags that it nearly matched", "Count it", tags),
            Advice(f"Longer names that it is part of, {doubt}", "Leave it out", names),
            Advice(f"As a word it is {share:.0%} lower case, {doubt}", "Leave it out", words),
        ]
        return [its for its in advice if its.suggestions]

    def _note_misses(self, text: str) -> None:
        if "@" not in text and "#" not in text:
            return
        signed = (piece for piece in text.split() if "@" in piece or "#" in piece)
        for word in {word for piece in signed for word, _, _ in words_in(piece)}:
            if word[0] in "@#" and self._is_near(word):
                self._missed[word[0]].add([word], text)

    def _is_near(self, word: str) -> bool:
        if word[0] == "@" and self.name in self._misses.of(word[1:]):
            return True
        stems = [stem for stem, name in self._misses.holding(word) if name == self.name]
        parts = parts_of(label_of(word[1:])) if stems else []
        return any(
            "".join(parts).startswith(stem) or words_beside(stem, parts) is not None
            for stem in stems
        )

    def _note_neighbours(self, text: str) -> None:
        words, found = list(words_in(text)), []
        for start, end in self._brands.named_in.spans(text, self.name):
            ours = text[start:end]
            if ours.startswith("#"):
                parts = [part.capitalize() for part in parts_of(ours)]
                others = [p for p in parts if not self._brands.named_in.knows(p, self.name)]
                if len(parts) == 2 and len(others) == 1 and _is_name(others[0]):
                    found.append(" ".join(parts))
            if ours.startswith(_SIGNS):
                continue
            self._as_written["lower" if ours.islower() else "other"] += 1
            for word, first, last in words:
                if last == start - 1 and text[last] in " -" and _is_name(word):
                    if not _only_opens(word.casefold(), text[:first]):
                        found.append(f"{word} {_POSSESSIVE.sub('', ours)}")
                elif first == end + 1 and text[end] in " -" and _is_name(word):
                    found.append(f"{ours} {_POSSESSIVE.sub('', word)}")
        self._neighbours.add(found, text)


def _only_opens(word: str, before: str) -> bool:
    """Whether the word is a verb that has a capital only because it opens a sentence.

    >>> _only_opens("comparing", "Hi. "), _only_opens("sporting", "Go "), _only_opens("real", "")
    (True, False, False)
    """
    return word.endswith("ing") and is_known(word) and before.rstrip()[-1:] in ".!?:"


def _is_name(word: str) -> bool:
    lower = word.casefold()
    says_nothing = is_grammar(lower) or is_opinion(lower) or is_service_word(lower)
    return word[0].isupper() and len(word) > 2 and not says_nothing
