"""Seeded matrices whose rows stress the kernels in different ways."""

import numpy as np
import scipy.sparse

from .support import random

ROW_LENGTHS = {
    "short": lambda rng: rng.integers(0, 8, 3000),
    "even": lambda rng: np.full(700, 27),
    "medium": lambda rng: rng.integers(100, 400, 50),
    "power_law": lambda rng: np.minimum(rng.zipf(1.6, 1500) - 1, 5000),
    "one_huge": lambda rng: np.array([0, 3, 150_000, 0, 1]),
    "mostly_empty": lambda rng: np.bincount(rng.integers(9000, 30_000, 40), minlength=40_000),
    "tile_sized": lambda rng: np.array([1920, 0, 0, 1919, 1, 3840, 1, 0, 1919, 0]),
}


def with_row_lengths(rng, lengths, dtype="float64", index="int32", columns=500):
    """Columns are unsorted and repeat."""
    indptr = np.concatenate([[0], np.cumsum(lengths)]).astype(index)
    indices = rng.integers(0, columns, indptr[-1]).astype(index)
    data = random(rng, indices.size, dtype)
    return scipy.sparse.csr_array((data, indices, indptr), (len(lengths), columns))


def example():
    return np.array([[1.0, 0, 2], [0, 0, 0], [0, 3, 0]])
