"""Chooses the tweets that hold a model to its beliefs while it is fine-tuned."""

import random
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from moodwire.model.training.distil.lessons import lessons
from moodwire.records import InContext, Post

ENOUGH, _FEWEST = 2000, 100
_WORD = re.compile(r"\w+|\S")
# A word is taught if it is in so many errors, nearly always with one label, and is rarer elsewhere.
_FEWEST_ERRORS, _AGREEMENT, _ENRICHMENT = 4, 0.9, 2


class Rating(NamedTuple):
    text: str
    label: int
    is_error: bool


def anchors(others: Sequence[InContext], ratings: Sequence[Rating], seed: int) -> list[InContext]:
    """Where real tweets are few, the model's lessons and scraps of the user's texts are added.

    None has a word that the ratings teach. A few corrections of one slang word would otherwise
    lose against all the tweets with it that nobody corrected.
    """
    rng, missing = random.Random(seed), max(0, ENOUGH - len(others))
    real = [item.tweet.text for item in others]
    users = real + [rating.text for rating in ratings]
    made_up = list(lessons(missing // 4, [""], seed))
    taught = set.intersection(*(_taught(ratings, texts) for texts in (real, made_up) if texts))

    def scrap() -> list[str]:
        words, length = rng.choice(users).split(), rng.randint(3, 10)
        return words[rng.randint(0, max(0, len(words) - length)) :][:length]

    made_up += [" ".join(scrap() + scrap()) for _ in range(missing)]
    items = [*others, *(InContext(Post("", text)) for text in made_up)]
    kept = [item for item in items if taught.isdisjoint(_words(item.tweet.text))]
    return kept if len(kept) >= _FEWEST else items


def _taught(ratings: Sequence[Rating], background: Sequence[str]) -> set[str]:
    """
    >>> _taught([Rating(f"it is zorp {n}", 0, True) for n in range(5)], ["it is fine"])
    {'zorp'}
    """
    usual = Counter(word for text in background for word in _words(text))
    rated = Counter(word for rating in ratings for word in _words(rating.text))
    labelled = Counter((word, r.label) for r in ratings for word in _words(r.text))
    errors = [rating for rating in ratings if rating.is_error]
    return {
        word
        for (word, label), count in Counter(
            (w, e.label) for e in errors for w in _words(e.text)
        ).items()
        if count >= max(_FEWEST_ERRORS, rated[word] / 2)
        and labelled[word, label] >= _AGREEMENT * rated[word]
        and count / len(errors) >= _ENRICHMENT * usual[word] / len(background)
    }


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))
