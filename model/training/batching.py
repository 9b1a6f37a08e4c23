"""Groups texts of like length, so that little of a batch is padding."""

import random
from collections.abc import Sequence


def by_length(
    lengths: Sequence[int], size: int, rng: random.Random | None = None
) -> list[list[int]]:
    """Batches of indices into `lengths`. With `rng`, their make-up and order are shuffled."""
    order = list(range(len(lengths)))
    if rng:
        rng.shuffle(order)
    pool = size * 50 if rng else len(order) + 1
    batches = []
    for start in range(0, len(order), pool):
        alike = sorted(order[start : start + pool], key=lengths.__getitem__)
        batches += [alike[i : i + size] for i in range(0, len(alike), size)]
    if rng:
        rng.shuffle(batches)
    return batches
