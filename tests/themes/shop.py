"""Invented tweets about a shop, each with the subject that it was written for."""

import random

from moodwire.records import InContext, Post, Result, Scores
from tests.support import at

SAYINGS = {
    "parcel": [
        "you lost my parcel",
        "you lost my package",
        "where is my parcel",
        "where is my package",
    ],
    "hold": ["still on hold", "been on hold for an hour", "why am I on hold"],
    "app": ["the app crashed again", "your app crashed", "the app crashes"],
    "staff": ["such friendly staff", "thanks to the friendly staff", "your staff are great"],
    "hours": ["do you open on Sunday", "when do you open"],
}
LABEL_OF = {"staff": "positive", "hours": "neutral"}
_ASIDES = ["ugh", "wow", "hello", "seriously", "please", "well", "honestly", "today", "so", "hey"]


def said(text, id, label="negative", seconds=0):
    result = Result.unscored(InContext(Post(str(id), text, f"user{id}", at(seconds))))
    result.label, result.model, result.model_version = label, "model", "1"
    result.scores = Scores(*(0.8 if label == of else 0.1 for of in Scores.__struct_fields__))
    return result


def tweets(count, seed=0, subjects=tuple(SAYINGS), start_s=0):
    """One a minute, of each subject in turn. Half of them say "order", which is no subject."""
    rng, results = random.Random(seed), []
    for n in range(count):
        subject, order = subjects[n % len(subjects)], f"Order {n}, " * (rng.random() < 0.5)
        text = f"{order}Acme, {rng.choice(SAYINGS[subject])}! {' '.join(rng.sample(_ASIDES, 3))}"
        label = LABEL_OF.get(subject, "negative")
        results.append(said(text, f"{subject}-{seed}-{n}", label, start_s + 60 * n))
    return results


def subjects_of(results):
    return {result.id.partition("-")[0] for result in results}
