"""Lays out sequences of unequal length so that an LSTM does almost no work on padding."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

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
