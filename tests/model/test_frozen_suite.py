"""The frozen suite stays as it was written, and apart from all that the model is taught."""

import hashlib
import re

import numpy as np
import pytest

from moodwire.model.training.distil import corpus
from tests.model import frozen_suite

CASES = frozen_suite.cases()
# An example is close if it shares this many words in a row, or this share of the two texts' words.
RUN, SHARE = 5, 0.6


def words(text):
    return re.findall(r"[a-z0-9']+", text.lower())


def without(text, places):
    for start, end in sorted(places, reverse=True):
        text = text[:start] + text[end:]
    return text


def runs(text):
    found = words(text)
    return {tuple(found[at : at + RUN]) for at in range(len(found) - RUN + 1)}


def close_pairs(taught):
    sentences = [without(case.text, [at for [at] in case.targets]) for case in CASES]
    by_run = {run: sentence for sentence in sentences for run in runs(sentence)}
    bags = [set(words(sentence)) for sentence in sentences]
    has_word = {word: np.array([word in bag for bag in bags], int) for word in set().union(*bags)}
    sizes, pairs = np.array(list(map(len, bags))), []
    for example in taught:
        bag = set(words(example))
        pairs += [(by_run[run], example) for run in runs(example) if run in by_run]
        shared = sum(has_word[word] for word in bag & has_word.keys())  # with each sentence
        close = np.flatnonzero(shared >= SHARE * (len(bag) + sizes - shared))
        pairs += [(sentences[n], example) for n in close]
    return pairs


def test_the_suite_is_as_it_was_frozen():
    written = frozen_suite.PATH.read_text("utf-8").encode()
    assert hashlib.sha256(written).hexdigest().startswith("2a6da2f68416e167")


@pytest.mark.parametrize(
    "example", ["far from happy with my toaster", "Well, I wish I could say the opposite"]
)
def test_a_reworded_sentence_counts_as_close(example):
    assert close_pairs([example])


@pytest.mark.slow
def test_no_written_post_is_close_to_a_sentence_of_the_suite():
    posts = corpus.written() + corpus.written("drills")
    taught = [without(p.text, [at for a in p.answers for at in a.places]) for p in posts]
    assert close_pairs(taught) == []
