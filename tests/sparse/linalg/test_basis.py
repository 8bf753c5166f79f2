import numpy as np
import pytest

from rocmini.primitives.random import uniform_random
from rocmini.runtime.dispatch import default_backend
from rocmini.sparse.linalg._basis import basis, blocks
from tests.support import random


def fill_basis(kernels, rng, n, count, dtype):
    vectors = random(rng, (count, n), dtype)
    built = basis.Basis(default_backend(), n, count, np.dtype(dtype))
    for row, vector in zip(built.rows, vectors):
        row[...] = kernels.put(vector)
    return built, vectors


def rows_of(kernels, built):
    return np.array([kernels.get(row) for row in built.rows])


@pytest.mark.parametrize(("n", "count", "dtype"), [(1500, 11, "d"), (90, 21, "F")])
def test_the_state_describes_vectors_that_are_only_locally_orthogonal(
    kernels, rng, n, count, dtype
):
    built, given = fill_basis(kernels, rng, n, count, dtype)
    for j in range(count):
        built.orthogonalise(j, locally=True)
    state, V = built.read(count, max_overlap=1), rows_of(kernels, built).T.astype("D")
    tolerance = 100 * np.finfo(dtype).eps
    np.testing.assert_allclose(V @ state.coefficients, given.T, 0, tolerance)
    np.testing.assert_allclose(state.factor.conj().T @ state.factor, V.conj().T @ V, 0, 1e-13)
    assert abs(np.diag(state.factor, 1)).max() < 0.1 and not np.triu(state.coefficients, 3).any()


@pytest.mark.parametrize("dtype", ["f", "D"])
@pytest.mark.parametrize("results", [0, 1, 16, 35])
def test_rotations_in_place_and_in_slabs(kernels, rng, monkeypatch, dtype, results):
    monkeypatch.setattr(blocks, "_MIN_SLAB", 256)
    built, vectors = fill_basis(kernels, rng, 300, 37, dtype)
    factors = random(rng, (37, results), dtype)
    built.rotate(factors, 2)
    vectors[2 : 2 + results] = factors.T @ vectors
    np.testing.assert_allclose(rows_of(kernels, built), vectors, 0, 200 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", ["d", "F"])
def test_random_vectors_are_uniform_and_follow_their_seed(kernels, dtype):
    def draw(rng):
        vector = kernels.get(uniform_random(default_backend(), rng, 5000, np.dtype(dtype)))
        return vector.view(vector.real.dtype)

    rng = np.random.default_rng(1)
    first, second = draw(rng), draw(rng)
    np.testing.assert_array_equal(first, draw(np.random.default_rng(1)))
    counts = np.histogram(first, 5, (-0.5, 0.5))[0]
    assert counts.sum() == first.size and np.ptp(counts) < 0.15 * counts.mean()
    assert abs(np.corrcoef([first[1:], first[:-1], second[1:]]) - np.eye(3)).max() < 0.05
