"""Lays out sequences of unequal length so that an LSTM does almost no work on padding."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from moodwire.model.network import REACH

Indices = NDArray[np.int64]


class Packed(NamedTuple):
    """Every sequence's first step, then every second step, and so on, the longest first."""

    rows: Tensor  # (S,): what each step reads
    counts: list[int]  # how many sequences take a first step, a second, ...
    places: Tensor  # where the real steps are, sequence after sequence, in the given order
    owners: Tensor  # the sequence that each of `places` belongs to
    bounds: Tensor  # (N + 1,): where each sequence begins in `places`, and where the last ends


def pack(rows: Indices, lengths: Indices, device: torch.device) -> Packed:
    """`rows` holds the sequences end to end. None is empty.

    >>> packed = pack(np.array([7, 4, 5]), np.array([1, 2]), torch.device("cpu"))
    >>> packed.rows.tolist(), packed.counts, packed.places.tolist()
    ([4, 7, 5], [2, 1], [1, 0, 2])
    """
    counts = rounded(len(lengths) - np.bincount(lengths).cumsum()[:-1])
    ranks = np.empty_like(lengths)
    ranks[np.argsort(-lengths, kind="stable")] = np.arange(len(lengths))
    bounds, owners = np.append(0, lengths.cumsum()), np.arange(len(lengths)).repeat(lengths)
    places = (counts.cumsum() - counts)[np.arange(len(rows)) - bounds[owners]] + ranks[owners]
    packed = np.zeros(rounded(counts.sum()), np.int64)
    packed[places] = rows
    first, *rest = (send(indices, device) for indices in (packed, places, owners, bounds))
    return Packed(first, counts.tolist(), *rest)


class Marks(NamedTuple):
    """The words of those texts that have a target, end to end. Filler follows the last."""

    total: int  # of words, without the filler
    texts: Tensor  # (N,): which of the packed texts they are
    words: Tensor  # (S,): where each word is in `Packed.places`
    offsets: Tensor  # (S,): as network.offsets gives them
    owners: Tensor  # (S,): which of the N each belongs to
    bounds: Tensor  # (N + 1,): where each text begins among the words, and where the last ends
    markers: Tensor  # which of the words are the target
    marker_starts: Tensor  # (N,): where each text begins among those


def find_marks(rows: Indices, lengths: Indices, marker: int, device: torch.device) -> Marks | None:
    """Takes what `pack` takes. None if no text holds the marker."""
    owners = np.arange(len(lengths)).repeat(lengths)
    texts = np.unique(owners[rows == marker])
    if not len(texts):
        return None
    words = np.flatnonzero(np.isin(owners, texts))
    owners, bounds = np.searchsorted(texts, owners[words]), np.append(0, lengths[texts].cumsum())
    markers = np.flatnonzero(rows[words] == marker)
    # With the texts set far apart, the nearest marker is always one of a word's own text.
    at = np.arange(len(words)) + owners * lengths.max()
    following = np.searchsorted(at[markers], at)
    since = at - at[markers[np.maximum(following - 1, 0)]]
    until = at - at[markers[np.minimum(following, len(markers) - 1)]]
    offsets = np.where(abs(since) <= abs(until), since, until).clip(-REACH, REACH) + REACH
    filled = (np.resize(part, int(rounded(len(words)))) for part in (words, offsets, owners))
    parts = texts, *filled, bounds, markers, np.searchsorted(markers, bounds[:-1])
    return Marks(len(words), *(send(part, device) for part in parts))


def rounded(counts: ArrayLike) -> Indices:
    """Up to four binary digits. oneDNN compiles a kernel for each new shape, so we keep to a few.

    >>> rounded([15, 17, 1000]).tolist()
    [15, 18, 1024]
    """
    fraction, exponent = np.frexp(counts)
    return np.asarray(np.ldexp(np.ceil(fraction * 16), exponent - 4), np.int64)


def send(indices: Indices, device: torch.device) -> Tensor:
    """To a GPU through pinned memory, so that the host need not wait for the copy."""
    tensor = torch.from_numpy(indices)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor
