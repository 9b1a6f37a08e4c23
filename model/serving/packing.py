"""Lays out a batch for an engine, so that an LSTM does no work on padding."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moodwire.model.folder import REACH

Indices = NDArray[np.int64]


class Packed(NamedTuple):
    """Every sequence's first step, then every second step, and so on, the longest first."""

    rows: Indices  # (S,): what each step reads
    counts: Indices  # how many sequences take a first step, a second, ...
    mirror: Indices  # (S,): for each step, the one that is as far from its sequence's other end
    places: Indices  # (S,): where the steps are, sequence after sequence, in the given order
    owners: Indices  # (S,): the sequence that each of `places` belongs to
    bounds: Indices  # (N + 1,): where each sequence begins in `places`, and where the last ends


class Marks(NamedTuple):
    """The words of those texts that have a target, end to end."""

    texts: Indices  # (N,): which of the packed texts they are
    words: Indices  # (S,): where each word is among the packed steps
    offsets: Indices  # (S,): as network.offsets gives them
    owners: Indices  # (S,): which of the N each belongs to
    bounds: Indices  # (N + 1,): where each text begins among the words, and where the last ends
    markers: Indices  # which of the words are the target
    marker_starts: Indices  # (N,): where each text begins among those


class Texts(NamedTuple):
    """A group of texts that go through the word level together."""

    tokens: Packed
    marks: Marks


class NewTexts(NamedTuple):
    """The texts that have no vector yet. Their vectors go to the slots from `first_slot` on."""

    first_slot: int
    pieces: Indices  # the different word pieces, which the groups' tokens index
    groups: list[Texts]
    places: Indices  # where each text is among those of all the groups


class Work(NamedTuple):
    """A batch. A slot is a place in the engine's cache, which has a vector for each text."""

    new: NewTexts
    slots: list[Indices]  # for each thread, the vectors that it uses
    threads: list[Packed]  # each indexes its list of slots, and ends with the tweet itself
    targets: Indices  # (M,): the slots of the readings that the batch's brands have


def in_groups(
    ids: Indices, lengths: Indices, first_slot: int, marker: int | None, steps: int
) -> NewTexts:
    """Split texts into groups of like length and about `steps` tokens, which bounds the memory."""
    order = np.argsort(lengths, kind="stable")
    ends, lengths = lengths.cumsum()[order], lengths[order]
    bounds = np.append(0, lengths.cumsum())
    ids = ids[np.arange(len(ids)) + (ends - bounds[1:]).repeat(lengths)]
    is_used = np.bincount(ids) > 0
    rows, groups = is_used.cumsum()[ids] - 1, []
    cuts = np.flatnonzero(np.diff(bounds[:-1] // steps, prepend=-1, append=-1)).tolist()
    for start, end in pairwise(cuts):
        its = slice(bounds[start], bounds[end])
        tokens = pack(rows[its], lengths[start:end])
        groups.append(Texts(tokens, _find_marks(tokens, ids[its] == (marker or -1))))
    return NewTexts(first_slot, np.flatnonzero(is_used), groups, np.argsort(order))


def pack(rows: Indices, lengths: Indices) -> Packed:
    """Pack the sequences that `rows` holds end to end. No sequence may be empty.

    >>> packed = pack(np.array([7, 4, 5]), np.array([1, 2]))
    >>> packed.rows.tolist(), packed.counts.tolist(), packed.places.tolist()
    ([4, 7, 5], [2, 1], [1, 0, 2])
    """
    counts = len(lengths) - np.bincount(lengths).cumsum()[:-1]
    ranks = np.empty_like(lengths)
    ranks[np.argsort(-lengths, kind="stable")] = np.arange(len(lengths))
    bounds, owners = np.append(0, lengths.cumsum()), np.arange(len(lengths)).repeat(lengths)
    places = (counts.cumsum() - counts)[np.arange(len(rows)) - bounds[owners]] + ranks[owners]
    packed, mirror = np.empty_like(rows), np.empty_like(rows)
    packed[places] = rows
    mirror[places] = places[(bounds[:-1] + bounds[1:] - 1)[owners] - np.arange(len(rows))]
    return Packed(packed, counts, mirror, places, owners, bounds)


_NO_MARKS = Marks(*(np.zeros(0, np.int64) for _ in Marks._fields))


def _find_marks(tokens: Packed, is_marker: NDArray[np.bool]) -> Marks:
    """Lay out the texts that hold the marker, for the target head."""
    if not is_marker.any():
        return _NO_MARKS
    lengths = np.diff(tokens.bounds)
    has_marker = np.logical_or.reduceat(is_marker, tokens.bounds[:-1])
    texts, words = np.flatnonzero(has_marker), np.flatnonzero(has_marker[tokens.owners])
    owners = np.arange(len(texts)).repeat(lengths[texts])
    bounds = np.append(0, lengths[texts].cumsum())
    markers = np.flatnonzero(is_marker[words])
    # With the texts set far apart, the nearest marker is always one of a word's own text.
    at = np.arange(len(words)) + owners * lengths.max()
    following = np.searchsorted(at[markers], at)
    since = at - at[markers[np.maximum(following - 1, 0)]]
    until = at - at[markers[np.minimum(following, len(markers) - 1)]]
    offsets = np.where(abs(since) <= abs(until), since, until).clip(-REACH, REACH) + REACH
    starts = np.searchsorted(markers, bounds[:-1])
    return Marks(texts, tokens.places[words], offsets, owners, bounds, markers, starts)
