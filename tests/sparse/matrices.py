"""Seeded matrices whose rows stress the kernels in different ways."""

import numpy as np
import scipy.sparse

from tests.support import random, widened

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


def assert_product(result, matrix, x, alpha=1, added=0):
    """Each row within a few roundings of its own terms, so that no row hides behind another."""

    def with_data(data):
        return scipy.sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)

    expected = alpha * (with_data(widened(matrix.data)) @ widened(x)) + added
    size = abs(alpha) * (with_data(abs(matrix.data)) @ abs(x)) + abs(added)
    assert (abs(result - expected) <= 8 * np.finfo(result.dtype).eps * size).all()


def assert_all_views(where, rng, A, matrix, widths=((), (4,))):
    for width in widths:
        x, z = (random(rng, (n, *width), matrix.dtype) for n in matrix.shape[::-1])
        assert_product(where.get(A.matmat(where.put(x))), matrix, x)
        assert_product(where.get(where.put(z.T) @ A).T, matrix.T.tocsr(), z)
        assert_product(where.get(A.rmatvec(where.put(z))), matrix.T.tocsr().conj(), z)


def stencil(rng, *sides, dtype="float64"):
    """Every neighbour on a grid, with random values."""
    matrix = scipy.sparse.eye_array(1, format="csr")
    for side in sides:
        line = scipy.sparse.diags_array([1.0, 1, 1], offsets=[-1, 0, 1], shape=(side, side))
        matrix = scipy.sparse.kron(matrix, line, format="csr")
    matrix.eliminate_zeros()
    return scipy.sparse.csr_array((random(rng, matrix.nnz, dtype), matrix.indices, matrix.indptr))
