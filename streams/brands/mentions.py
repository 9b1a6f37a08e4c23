"""The brands that are watched, and a tweet's mentions of them."""

import functools
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping

from msgspec import UNSET, structs

from moodwire import metrics
from moodwire.errors import MoodwireError
from moodwire.ports import Catalogue
from moodwire.records import (
    ALL,
    ChangeKind,
    Entry,
    Exclusion,
    InContext,
    Mention,
    Result,
    Snapshot,
    Tweet,
    Verdict,
    Via,
    account_name,
    account_names,
)
from moodwire.streams.brands.accounts import ANOTHER_COMPANY, Accounts, addressees_of
from moodwire.streams.brands.inheritance import (
    NOTHING,
    Named,
    ancestors,
    inherited,
    shown_in,
    with_card,
)
from moodwire.streams.brands.matcher import Facts, Matcher
from moodwire.streams.brands.places import Places
from moodwire.streams.brands.searches import Searches
from moodwire.streams.pipeline.adverts import is_ticker_list
from moodwire.text.queries import (
    Combined,
    Field,
    Query,
    leaves,
    limits_of,
    parse,
    parse_brand,
    parse_rule,
    phrase_of,
)
from moodwire.text.wording import excerpt
from moodwire.text.words import handles_in

_NONE: frozenset[str] = frozenset()
_NO_SOURCES: Mapping[str, Via] = {}
_MAX_NAME_CHARS = 64

# By the id of an earlier tweet, the brands whose name has another meaning in it.
OtherMeanings = Mapping[str, Collection[str]]


class Brands:
    """One snapshot of the catalogue, compiled for matching. It never changes.

    `written` has each brand's query as the user wrote it, or None if the brand was removed.
    `accounts` says, for a brand, which accounts are its own or are not. `counted` names the
    exclusions that the user has turned off, and `rematches` each brand's last request for one.
    `relabel` is the value of the last change of that kind. `renamed` maps former names to present.
    """

    def __init__(
        self,
        written: Mapping[str, str | None],
        muted: Iterable[str] = (),
        *,
        rules: Mapping[str, str] | None = None,
        topics: Mapping[str, str] | None = None,
        accounts: Mapping[str, Mapping[str, bool]] | None = None,
        counted: Iterable[str] = (),
        rematches: Mapping[str, str] | None = None,
        relabel: str | None = None,
        renamed: Mapping[str, str] | None = None,
    ) -> None:
        self.relabel, self.rules, self.renamed = relabel, dict(rules or {}), dict(renamed or {})
        self.former = {
            name: sorted(old for old, new in self.renamed.items() if new == name)
            for name, query in written.items()
            if query is not None
        }
        self.written, self.topics, self._rematches = written, dict(topics or {}), rematches or {}
        _check_names("brand", written)
        _check_names("topic", self.topics)
        self.muted, self.counted = frozenset(map(account_name, muted)), frozenset(counted)
        self._given = {
            name: {account_name(account): is_own for account, is_own in given.items()}
            for name, given in (accounts or {}).items()
        }
        self.queries = {
            name: _with_accounts(
                parse_brand(name, written[name] or "", former), self._given.get(name, {})
            )
            for name, former in self.former.items()
        }
        self.accounts, self.named_in = Accounts(self.former, self._given), Matcher(self.queries)
        self.places = Places(self.named_in) if self.queries else None
        self._rules = Searches(_parsed("rule", rules)) if rules else None
        self._topics = Matcher(_parsed("topic", topics)) if topics else None
        limits = {name: limits_of(query) for name, query in self.queries.items()}
        self._limits = Matcher({name: limit for name, limit in limits.items() if limit})
        self._with_custom_query = {name for name in self.queries if written[name]}
        self._named_by = functools.lru_cache(20_000)(self._named)
        self._companies_of = functools.lru_cache(20_000)(self.accounts.companies_of)

    def __reduce__(self) -> tuple[Callable[..., "Brands"], tuple[object, ...]]:
        """Another process compiles its own, from all that decides a result."""
        given = functools.partial(Brands, topics=self.topics, accounts=self._given)
        given = functools.partial(given, counted=self.counted, renamed=self.renamed)
        return given, (self.written, self.muted)

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Brands":
        return cls(
            snapshot.latest("brand"),
            snapshot.present("muted"),
            rules=snapshot.present("rule"),
            topics=snapshot.present("topic"),
            accounts=snapshot.accounts(),
            counted=snapshot.present("counted"),
            rematches=snapshot.present("rematch"),
            relabel=snapshot.latest("relabel").get(""),
            renamed=snapshot.present("renamed"),
        )

    @property
    def watched(self) -> Collection[str]:
        """The names for which shifts are detected. Without brands, that is the whole stream."""
        return self.queries.keys() or [ALL]

    @functools.cached_property
    def named_accounts(self) -> set[str]:
        """The accounts that are muted, given to a brand, or asked for with `from:`."""
        asked = (leaf for query in self.queries.values() for leaf, _ in leaves(query))
        authors = (f.value for f in asked if isinstance(f, Field) and f.name == "from")
        given = (account for accounts in self._given.values() for account in accounts)
        return {*self.muted, *authors, *given}

    def is_settled(self, name: str, account: str) -> bool:
        """Whether the account is the brand's, or the user has said that it is not."""
        given = self._given.get(name, {})
        return account_name(account) in given or name in self.accounts.brands_of(account)

    def choices_for(self, name: str) -> frozenset[str]:
        """The user's choices that decide a brand's mentions, but for its query and muting."""
        if name not in self.watched:
            return _NONE
        choices = [f"account {account} {own}" for account, own in self._given.get(name, {}).items()]
        choices += [f"counted {exclusion}" for exclusion in self.counted]
        choices += [f"rematch {self._rematches[name]}"] if name in self._rematches else []
        return frozenset(choices + [f"was {old}" for old in self.former.get(name, ())])

    def wants(self, tweet: Tweet) -> bool:
        """Whether a source that sees every post should keep this one and its conversation."""
        if not self.queries or self.named_in.match(tweet) or self._owners(tweet):
            return True
        return bool((tweet.quote_of or tweet.link_card) and self._by_what_it_shows(tweet))

    def named_in_context(self, entry: Entry) -> Named:
        """The brands and companies that the replies to this tweet may inherit."""
        if not self.queries:
            return NOTHING
        text = with_card(entry) if entry.link_card else entry.text
        named = self._named_by(text, entry.author, entry.author_id)
        if entry.quoted_brands:  # A brand may have been removed since.
            return Named(
                named.brands.union(self.queries.keys() & entry.quoted_brands), named.companies
            )
        return named

    def _named(self, text: str, author: str | None, author_id: str | None) -> Named:
        brands = self.named_in(text, Facts(account_names(author, author_id)))
        return Named(brands, self._companies(text, author, author_id))

    def _companies(self, text: str, author: str | None, author_id: str | None) -> frozenset[str]:
        """The companies that wrote a text, or that it is written to.

        If a brand has a custom query, posts to or from its handle must match that query too.
        """
        parties = (author, author_id, *addressees_of(text))
        companies = _NONE.union(*map(self._companies_of, filter(None, parties)))
        if doubtful := companies & self._with_custom_query:
            facts = Facts(account_names(author, author_id))
            matched = self.named_in(f"{text} @{author} @{author_id}", facts)
            return companies - doubtful | {c if c in matched else ANOTHER_COMPANY for c in doubtful}
        return companies

    def tag(
        self,
        result: Result,
        item: InContext,
        only: Collection[str] | None = None,
        verdict: Verdict | None = None,
    ) -> None:
        """Set the result's mentions and topics. With `only`, set just those brands' mentions.

        An existing mention keeps its label, intent and meaning. A new one gets them from the
        `verdict`, if any.
        """
        if only is None:
            result.topics = self.topics_of(result)
        authors = account_names(result.author, result.author_id) if self.muted else ()
        result.muted = not self.muted.isdisjoint(authors)
        named = names = owners = _NONE
        inherits = _NO_SOURCES
        if self.queries:
            named, owners = self.named_in.match(result), self._owners(result)
            names = named
            if owners or item.may_inherit:
                inherits = self._inherited(result, item, owners)
                names = names.union(inherits)
        if not (names or result.mentions):
            return
        earlier = {mention.brand: mention for mention in result.mentions}
        if only is not None:
            names = names.intersection(only) | (earlier.keys() - only)
        result.brands, mentions = sorted(names), []
        for name in result.brands:
            if not (mention := earlier.get(name)):
                result.mentions.append(mention := result.gain_mention(name, verdict))
            if only is None or name in only:
                if name in named and mention.via != "text":  # It no longer inherits its meaning.
                    mention.other_meaning = (verdict and name in verdict.other_meanings) or UNSET
                if mention.other_meaning and name in self._parties(item):
                    mention.other_meaning = UNSET
                mention.via = "text" if name in named else inherits[name]
                mention.excluded = self._exclusion(result, mention, name in owners)
            elif result.muted or mention.excluded == "muted":
                mention.excluded = self._exclusion(result, mention, name in owners)
            mentions.append(mention)
        result.mentions = mentions
        if result.corrected or result.past_corrections:
            result.keep_corrections(earlier.values())

    def _owners(self, tweet: Tweet) -> frozenset[str]:
        owners = self.accounts.brands_of(tweet.author)
        return owners | self.accounts.brands_of(tweet.author_id) if self._given else owners

    def _inherited(self, result: Result, item: InContext, owners: frozenset[str]) -> dict[str, Via]:
        """The brands that a tweet is about although it may not name them, and where from."""
        found = self._by_what_it_shows(item.tweet) if result.quote_of or result.link_card else {}
        if owners or item.conversation or item.anchors:
            found |= dict.fromkeys(self._by_conversation(result, item), "conversation")
        if limited := found.keys() & self._limits.queries.keys():
            for name in limited - self._limits.match(result):
                del found[name]
        return found

    def _by_what_it_shows(self, tweet: Tweet) -> dict[str, Via]:
        return {
            name: via
            for via, entry in shown_in(tweet).items()
            for name in self.named_in_context(entry).subjects - {ANOTHER_COMPANY}
        }

    def _by_conversation(self, result: Result, item: InContext) -> frozenset[str]:
        """The companies that wrote a tweet or that it is written to, or else its conversation's."""
        if not (names := self._companies(excerpt(result.text), result.author, result.author_id)):
            named = inherited(item, self.named_in_context)
            names = named.companies or named.brands
        return names - {ANOTHER_COMPANY}

    def _exclusion(self, result: Result, mention: Mention, is_own: bool) -> Exclusion | None:
        if result.muted:
            return "muted"
        if is_own:
            return "own account"
        if "tickers" not in self.counted and is_ticker_list(result.text):
            return "tickers"
        return result.exclusion_of(mention, self.counted)

    def naming_ancestors(self, item: InContext) -> list[Entry]:
        """The earlier tweets and the link card from whose words a tweet may inherit a brand.

        A conversation with a company gives none, since it is about that company in any case.
        """
        entries = list(filter(None, ancestors(item, self.named_in_context)))
        if any(self.named_in_context(entry).companies for entry in entries):
            entries = []
        return [
            Entry(f"{e.id} and card", with_card(e), None) if e.link_card else e
            for e in (*entries, *shown_in(item.tweet).values())
            if self.named_in_context(e).brands
        ]

    def other_meanings(
        self, item: InContext, judged: Iterable[str], above: OtherMeanings
    ) -> set[str]:
        """The brands that a tweet is not about, given those that the scorer `judged` so.

        A tweet that does not name a brand takes its meaning from the tweets `above` that do. No
        name has another meaning in a conversation that has the brand's own account in it.
        """
        inherits = defaultdict(list)
        for entry in self.naming_ancestors(item) if above else ():
            for name in self.named_in_context(entry).brands:
                inherits[name].append(name in above.get(entry.id, ()))
        if others := {name for name, answers in inherits.items() if all(answers)}:
            others -= self.named_in.match(item.tweet)
        others.update(judged)
        return others and others - self._parties(item)

    def settle_meanings(self, result: Result, item: InContext, above: OtherMeanings) -> None:
        """Apply `other_meanings` to the mentions of a result that has just been scored."""
        judged = (mention.brand for mention in result.mentions if mention.other_meaning)
        others = self.other_meanings(item, judged, above) if result.scores else ()
        for mention in result.mentions:
            mention.other_meaning = mention.brand in others or UNSET
        result.settle_exclusions(self.counted)

    def _parties(self, item: InContext) -> frozenset[str]:
        """The companies whose accounts wrote the tweet or those above it, or are named there."""
        above = (*item.anchors, *item.conversation, *shown_in(item.tweet).values())
        posts: tuple[Tweet | Entry, ...] = (item.tweet, *above)
        accounts = (a for p in posts for a in (p.author, p.author_id, *handles_in(p.text)) if a)
        return _NONE.union(*map(self._companies_of, accounts))

    def retag(
        self,
        result: Result,
        item: InContext,
        only: Collection[str] | None = None,
        verdict: Verdict | None = None,
    ) -> bool:
        """Like `tag`, but returns whether anything changed."""
        before = _tags(result)
        self.tag(result, item, only, verdict)
        return _tags(result) != before

    def topics_of(self, result: Result) -> list[str]:
        return sorted(self._topics.match(result)) if self._topics else []

    def rules_matching(self, result: Result) -> Collection[str]:
        """Where a brand's name has another meaning, a rule must also match without that word."""
        if not self._rules or result.muted or not (matching := self._rules.match(result)):
            return ()
        text, places = result.text, self.places(result.text) if self.places else {}
        for mention in result.mentions:
            if result.has_other_meaning(mention, self.counted):
                for start, end in places.get(mention.brand, ()):
                    text = text[:start] + " " * (end - start) + text[end:]
        return matching & self._rules.match(structs.replace(result, text=text))


def _check_names(kind: ChangeKind, names: Iterable[str]) -> None:
    for name in names:
        if name == ALL or not 0 < len(name) <= _MAX_NAME_CHARS or not name.isprintable():
            raise MoodwireError(
                f"{name!r} cannot name a {kind}; use 1 to {_MAX_NAME_CHARS} characters, "
                f"other than {ALL!r}"
            )


def _parsed(kind: ChangeKind, written: Mapping[str, str]) -> dict[str, Query]:
    """The queries of topics or watch rules. One without a query matches its own name."""
    read = parse_rule if kind == "rule" else parse
    return {
        name: read(query, f"{kind} {name!r}") if query.strip() else parse_brand(name, "")
        for name, query in written.items()
    }


def _with_accounts(query: Query, given: Mapping[str, bool]) -> Query:
    """The query, widened to the handles that the user gave to the brand. Its limits still hold."""
    own = [account for account, is_own in sorted(given.items()) if is_own]
    if not own:
        return query
    handles: Query = Combined("or", tuple(phrase_of(f"@{account}") for account in own))
    limits = limits_of(query)
    return Combined("or", (query, Combined("and", (handles, limits)) if limits else handles))


def _tags(result: Result) -> object:
    mentions = [(m.brand, m.via, m.excluded, m.other_meaning) for m in result.mentions]
    return result.muted, result.topics, mentions


class CurrentBrands:
    """Follows the stored catalogue. A batch reads `brands` once, and works on that snapshot."""

    def __init__(
        self, catalogue: Catalogue, amend: Callable[[Snapshot], Snapshot] = lambda same: same
    ) -> None:
        self._catalogue, self._amend, self._lock = catalogue, amend, threading.Lock()
        self._version, self.brands = -1, Brands({})
        self.refresh()

    def refresh(self) -> Brands:
        snapshot = self._catalogue.read()
        with self._lock:
            if snapshot.version > self._version:
                brands = Brands.of(self._amend(snapshot))
                self.brands, self._version = brands, snapshot.version
                metrics.catalogue_version.set(snapshot.version)
            return self.brands

    def named_in_context(self, entry: Entry) -> Named:
        return self.brands.named_in_context(entry)
