"""Says what some posts are about that the usual ones are not, and chooses the posts to quote.

It counts and quotes, and makes no claim of its own.
"""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from moodwire.records import ALL, Drivers, Example, Explanation, Intent, Result, Theme
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.themes.finding import FEWEST, FoundTheme, find_themes, members
from moodwire.streams.themes.posts import Posts
from moodwire.streams.themes.reading import is_known_trouble
from moodwire.text.authors import is_stand_in
from moodwire.text.links import without_links
from moodwire.text.subjects import Vectors
from moodwire.text.wording import wording
from moodwire.text.words import clipped, terms, words_in

EXAMPLES, _THEMES = 5, 3
MOST_READ = 600  # of the posts and of the usual ones, for themes and quotes
LEAST_EVIDENCE = 3.0
_LEAST_SHARE = 0.1  # of the posts, for anything to be named in the summary
_UNLIKE, _ALIKE = 0.2, 0.45  # cosines of two posts' subject vectors
_INTENTS: dict[Intent, str] = {  # The gravest comes first.
    "harm": "report harm",
    "leaving": "speak of leaving",
    "question": "ask questions",
    "wish": "ask for a change",
    "news": "pass on news",
    "advert": "advertise",
}


def story_of(
    brand: str, during: Sequence[Result], before: Sequence[Result], drivers: Drivers, opening: str
) -> Explanation:
    """The posts must be in time order. The summary goes on from the `opening`."""
    if not during:
        return Explanation("", [], drivers, [])
    brands = Brands({brand: ""} if brand != ALL and any(words_in(brand)) else {})
    posts, usual = (Posts(_some(part), brands) for part in (during, before))
    found = find_themes(posts, usual, _THEMES + 2, rising=True)
    held = members([theme.query for theme in found], during)
    found.sort(key=lambda theme: -len(held[theme.query]))
    risen = [t for t in found if _stands_out(t.held.sum(), len(posts), t.usual, len(usual))]
    themes = [Theme(t.name, t.query, len(held[t.query])) for t in risen[:_THEMES]]

    merits = _merits(posts, usual) * (1 + risen[0].held * risen[0].held.mean() if risen else 1)
    quoted = [(posts.copies[row][0], posts.vectors[row]) for row in posts.best(merits, EXAMPLES)]
    quoted = quoted if themes else _news_in(during, usual, brands) + quoted
    copies, wordings = copies_in(during), dict.fromkeys(wording(post.text) for post, _ in quoted)
    examples = [Example.of(copies[text]) for text in wordings]
    widest = max(copies.values(), key=authors_of)

    def share(count: int) -> str:
        return f"{count / len(during):.0%}" if len(during) >= 100 else f"{count} of {len(during)}"

    def about(some: Sequence[FoundTheme]) -> list[str]:
        counts = ((share(len(held[theme.query])), theme.name) for theme in some[:2])
        return [
            f"{part} {'' if n else 'are '}about “{name}”" for n, (part, name) in enumerate(counts)
        ]

    opener = "One says"
    if authors_of(widest) >= max(len(during) / 3, FEWEST):
        said, opener = [f"{share(len(widest))} are copies of one post"], "It says"
        examples = [Example.of(widest), *(e for e in examples if e.id != widest[0].id)]
    elif themes:
        said = about(risen)
        if len(said) == 1 and found[0] is not risen[0]:  # The new theme is not the largest.
            said.append(f"as usual {about([risen[0], found[0]])[1]}")
    elif _has_company(quoted[0][1], posts, usual):
        said = ["many make the same point"]
    elif (common := _commonest_term(during, drivers))[1] >= 2 * _LEAST_SHARE * len(during):
        said = [f"{share(common[1])} have “{common[0]}” in them"]
    elif said := about([theme for theme in found if theme.held.mean() >= 1.5 * _LEAST_SHARE]):
        said[0] = f"nothing new stands out, but {said[0]}"
    else:
        said, opener = ["no common cause stands out"], "For example"
    now, earlier = (Counter(result.intent for result in part) for part in (during, before))
    said += [
        f"{share(now[intent])} {words}"
        for intent, words in _INTENTS.items()
        if _stands_out(now[intent], len(during), earlier[intent] / (len(before) + 1), len(before))
    ][:1]
    listed = ", and ".join(filter(None, [", ".join(said[:-1]), said[-1]]))
    quote = clipped(without_links(examples[0].text)) or clipped(examples[0].text)
    summary = f"{opening}{listed}. {opener}: “{quote}”"
    return Explanation(summary, themes, drivers, examples[:EXAMPLES])


def copies_in(results: Sequence[Result]) -> dict[str, list[Result]]:
    copies: dict[str, list[Result]] = {}
    for result in results:
        copies.setdefault(wording(result.text), []).append(result)
    return copies


def person_of(result: Result) -> str:
    """Who wrote it. A post without an author, or with a stand-in, counts as a person of its own."""
    name = result.author_id or result.author
    return name if name and not is_stand_in(name) else result.id


def authors_of(results: Sequence[Result]) -> int:
    return len(set(map(person_of, results)))


def evidence(count: float, expected: float) -> float:
    """The log-likelihood ratio of a Poisson count."""
    return count * math.log(count / expected) - (count - expected)


def _some(results: Sequence[Result]) -> list[Result]:
    """An even sample, in which no author has more than a small share."""
    written, most, kept = Counter[str](), len(results) // 50 + 1, []
    for result in results:
        written[author := person_of(result)] += 1
        if written[author] <= most:
            kept.append(result)
    return kept[:: len(kept) // MOST_READ + 1]


def _commonest_term(during: Sequence[Result], drivers: Drivers) -> tuple[str, int]:
    """The commonest word or hashtag that rose, and its count. This works in any language."""
    risen = [d.term for d in drivers.words if d.term.isalpha()]
    risen += [f"#{driver.term}" for driver in drivers.hashtags]
    counts = Counter(term for result in during if risen for term in set(terms(result.text)))
    return max(((term, counts[term]) for term in risen), key=lambda pair: pair[1], default=("", 0))


def _merits(posts: Posts, usual: Posts) -> Vectors:
    """How much commoner the posts like each one are now than before.

    Copies count for less than different posts do. News and the earliest posts count for more,
    since they tell what the others only react to.
    """
    weights = np.sqrt([len(copies) for copies in posts.copies])
    alike = posts.vectors @ posts.vectors.T
    np.fill_diagonal(alike, 1 - 1 / weights)
    now = (alike - _UNLIKE).clip(0) @ weights / weights.sum()
    usually = (posts.vectors @ usual.vectors.T - _UNLIKE).clip(0).sum(1) / (len(usual) + 1)
    is_news = np.array([first.intent == "news" for first, *_ in posts.copies])
    is_early = np.arange(len(posts)) < len(posts) / 10
    rise = np.maximum(now - 0.8 * usually, 0.05 * now + 1e-6)
    return np.asarray(rise * (1 + 0.5 * is_news + 0.1 * is_early))


def _news_in(
    during: Sequence[Result], usual: Posts, brands: Brands
) -> list[tuple[Result, Vectors]]:
    """The best news post and its vector, where a crowd's reactions drown the news that caused them.

    All the posts are searched, as their sample may miss it. Bad news that names a trouble is best.
    """
    news = [result for result in during if result.intent == "news"]
    if len(news) >= _LEAST_SHARE * len(during) or len(posts := Posts(_some(news), brands)) < FEWEST:
        return []
    is_bad = np.array([first.label == "negative" for first, *_ in posts.copies])
    is_bad &= [any(map(is_known_trouble, reading.words)) for reading in posts.readings]
    rows = posts.best(_merits(posts, usual) * (1 + is_bad), 1)
    return [(posts.copies[row][0], posts.vectors[row]) for row in rows]


def _has_company(vector: Vectors, posts: Posts, usual: Posts) -> bool:
    """Whether many of the posts say much the same as this one, and few of the usual ones do."""
    sizes = np.array([len(copies) for copies in posts.copies])
    alike, usually = (part.vectors @ vector > _ALIKE for part in (posts, usual))
    usual_share = usually.sum() / (len(usual) + 1)
    return _stands_out(sizes[alike].sum(), sizes.sum(), usual_share, len(usual))


def _stands_out(count: int, total: int, usual_share: float, usual_total: int) -> bool:
    """Whether so many of the posts are a fair share of them, and more than chance explains."""
    expected = (usual_share + 0.5 / max(usual_total, 50)) * total
    is_enough = count >= max(FEWEST, _LEAST_SHARE * total, 1.5 * expected)
    return is_enough and evidence(count, expected) >= LEAST_EVIDENCE
