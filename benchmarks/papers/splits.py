"""Merges labelled sets, and splits them by wording."""

import hashlib
from dataclasses import dataclass

from benchmarks.common import labelled
from moodwire.records import LABELS
from moodwire.text.wording import fingerprint


@dataclass
class Part:
    items: list
    classes: list
    sets: list


def merged(data, names):
    """Each wording once, with its set's name. Its repeats stay in the contexts."""
    tweets = [(name, tweet) for name in names for tweet in labelled(data, name) if tweet.label]
    return {fingerprint(tweet.item.tweet.text): (name, tweet) for name, tweet in reversed(tweets)}


def split(tweets, seed):
    """72% to train on, 8% to stop on, and 20% to test on."""
    parts = train, validation, test = [Part([], [], []) for _ in range(3)]
    for wording, (name, tweet) in tweets.items():
        share = hashlib.sha256(f"{seed}{wording}".encode()).digest()[0] / 256
        part = test if share < 0.2 else validation if share < 0.28 else train
        part.items.append(tweet.item)
        part.classes.append(LABELS.index(tweet.label))
        part.sets.append(name)
    return parts
