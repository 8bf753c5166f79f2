"""`expm_multiply` against the dense exponential."""

from types import SimpleNamespace

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse

import rocmini
from rocmini import sparse
from rocmini.sparse import linalg
from tests.support import FLOATING, assert_close, random, random_view

from .problems import diagonal, laplacian, to_device


def exact(matrix, B, t=1):
    return scipy.linalg.expm(t * matrix.toarray().astype("D")) @ B


def scattered(rng, dtype, n=30):
    return scipy.sparse.csr_array(random(rng, (n, n), dtype) * (rng.random((n, n)) < 0.2))


@pytest.mark.parametrize("columns", [(), (3,)])
@pytest.mark.parametrize("dtype", FLOATING)
def test_each_type(where, rng, dtype, columns):
    matrix, B = scattered(rng, dtype), random_view(rng, (30, *columns), dtype)
    given = where.put(B)
    found = where.get(linalg.expm_multiply(to_device(where, matrix), given))
    assert found.dtype == dtype
    assert_close(found, exact(matrix, B), 30)
    np.testing.assert_array_equal(where.get(given), B)


def test_integers_and_a_complex_vector(where, rng):
    matrix, b = laplacian(20).astype(int), random(rng, 20, "D")
    assert_close(
        where.get(linalg.expm_multiply(to_device(where, matrix), where.put(b))),
        exact(matrix, b),
        30,
    )


LINE = laplacian(24)
HARD = {
    "heat": -30 * LINE,
    "Schrödinger": -10j * LINE,
    "fast decay": LINE - diagonal([300] * 24),
    "waves, badly scaled": scipy.sparse.block_array(
        [[None, 1e-4 * np.eye(24)], [-1e6 * LINE, None]]
    ),
    "nilpotent": scipy.sparse.csr_array(([1e12], ([0], [1])), (3, 3)),
    "zero": scipy.sparse.csr_array((3, 3)),
    "a hub": scipy.sparse.csr_array((np.full(600, 0.01), ([0] * 600, range(600))), (600, 600)),
}


@pytest.mark.parametrize("as_operator", [False, True])
@pytest.mark.parametrize("name", HARD)
def test_hard_matrices(where, rng, name, as_operator):
    A, b = to_device(where, matrix := HARD[name]), rng.standard_normal(matrix.shape[0])
    A = SimpleNamespace(shape=A.shape, dtype=A.dtype, matvec=A.dot) if as_operator else A
    with rocmini.profile() as seen:
        found = where.get(linalg.expm_multiply(A, where.put(b)))
    assert_close(found, exact(matrix, b), 2000)
    assert len(seen.launches) < 1200


def test_each_column_is_accurate_on_its_own(where):
    rates, B = np.array([-40.0, -1, 0, 30]), np.diag([1, 1e-30, 1e30, 0])
    found = where.get(linalg.expm_multiply(to_device(where, diagonal(rates)), where.put(B)))
    np.testing.assert_allclose(found, np.exp(rates) * B, 1e-11)


def test_a_tiny_part_that_grows(where):
    rates, b = np.r_[np.zeros(199), 80], np.r_[np.ones(199), 1e-30]
    found = where.get(linalg.expm_multiply(to_device(where, diagonal(rates)), where.put(b)))
    np.testing.assert_allclose(found, np.exp(rates) * b, 1e-10)


@pytest.mark.parametrize("grid", [(0, 1, 4, True), (3, 3.01, 2, False), (0.5, -0.5, 3, None)])
def test_times(where, rng, grid):
    matrix, B = scattered(rng, "f", 12), random(rng, (12, 2), "f")
    found = where.get(
        linalg.expm_multiply(to_device(where, matrix).optimize(), where.put(B), *grid)
    )
    times = np.linspace(*grid[:3], grid[3] is not False)
    assert found.dtype == "d" and len(found) == len(times)
    for state, t in zip(found, times):
        assert_close(state, exact(matrix, B, t), 200)


def test_a_sparse_block_and_an_empty_one(where):
    A = to_device(where, -LINE)
    found = linalg.expm_multiply(A, scipy.sparse.eye(24, 2))
    assert type(found) is sparse.csr_matrix
    assert_close(where.get(found.toarray()), exact(-LINE, np.eye(24, 2)), 30)
    assert linalg.expm_multiply(A, where.put(np.ones((24, 0))), 0, 1).shape == (50, 24, 0)


def test_errors(where):
    A, b = to_device(where, LINE), where.put(np.ones(24))
    for arguments, cause in [
        ((A, b[1:]), "incompatible"),
        ((A, b * np.nan), "B has NaN"),
        ((A * np.inf, b), "A"),
        ((A, b, 0, 1, 1), "num must"),
        ((A, b, 0, 1e12), "over the limit"),
    ]:
        with pytest.raises(ValueError, match=cause):
            linalg.expm_multiply(*arguments)
    with pytest.raises(OverflowError, match="overflows"):
        linalg.expm_multiply(to_device(where, LINE + diagonal([800] * 24)), b)


def test_times_that_run_backwards(where, rng):
    b = rng.standard_normal(24)
    found = where.get(linalg.expm_multiply(to_device(where, -LINE), where.put(b), 20, 0, 3))
    for state, t in zip(found, (20, 10, 0)):
        assert_close(state, exact(-LINE, b, t), 200)


@pytest.mark.parametrize(("rate", "size"), [(-800, 1e200), (800, 1e-200), (-1e12, 1)])
def test_a_factor_that_is_out_of_range_by_itself(where, rate, size):
    A, b = to_device(where, diagonal([rate] * 4)), where.put(np.full(4, float(size)))
    found = where.get(linalg.expm_multiply(A, b))
    np.testing.assert_allclose(found, np.exp(rate + np.log(size)), 1e-11)
