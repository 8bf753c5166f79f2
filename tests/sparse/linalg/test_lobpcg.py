"""`lobpcg` converges to the wanted values, even if its basis loses rank, or else it warns."""

import numpy as np
import pytest
import scipy.linalg

from rocmini.runtime.dispatch import default_backend
from rocmini.sparse import linalg
from rocmini.sparse.linalg._basis.blocks import dot_rows
from tests.support import FLOATING, assert_close, random

from .problems import diagonal, laplacian, mode, poisson, to_device

pytestmark = pytest.mark.filterwarnings("error")
GRADED = laplacian(50) + diagonal(np.arange(50))


def check(where, matrix, X, mass=None, Y=None, tol=1e-7, largest=False, **options):
    dense, weights = matrix.toarray(), np.eye(len(X)) if mass is None else mass.toarray()
    free = np.eye(len(X)) if Y is None else scipy.linalg.null_space(Y.conj().T @ weights)
    every = scipy.linalg.eigvalsh(*(free.conj().T @ given @ free for given in (dense, weights)))
    B, fixed = mass if mass is None else to_device(where, mass), Y if Y is None else where.put(Y)
    options = {"M": to_device(where, diagonal(1 / matrix.diagonal().real))} | options
    A, start = to_device(where, matrix), where.put(X)
    found = linalg.lobpcg(A, start, B, Y=fixed, tol=tol, maxiter=200, largest=largest, **options)
    w, v = map(where.get, found)
    np.testing.assert_allclose(w, every[:: -1 if largest else 1][: X.shape[1]], tol)
    np.testing.assert_allclose(v.conj().T @ weights @ v, np.eye(len(w)), atol=tol)
    np.testing.assert_allclose(free.conj().T @ (dense @ v - weights @ v * w), 0, atol=2 * tol)
    np.testing.assert_array_equal(where.get(start), X)
    return w, v


@pytest.mark.parametrize("dtype", FLOATING)
def test_dot_rows(kernels, rng, dtype):
    for count, width, n in (1, 1, 1), (9, 5, 1100):
        left, *rights = (random(rng, (rows, n + 3), dtype) for rows in (count, width, width))
        found = dot_rows(default_backend(), *(kernels.put(x)[:, :n] for x in (left, *rights)))
        expected = left[:, :n].conj().astype("D") @ np.array(rights)[:, :, :n].mT
        assert_close(found, expected, 20)


@pytest.mark.parametrize("dtype", ["f", "D"])
def test_each_precision(where, rng, dtype):
    phases = diagonal(np.exp(1j * np.arange(50)), "D")
    matrix = phases @ GRADED @ phases.conj() if dtype == "D" else GRADED.astype("f")
    w, v = check(where, matrix, random(rng, (50, 2), dtype), tol=1e-3 if dtype == "f" else 1e-7)
    assert (w.dtype, v.dtype) == (dtype.lower(), dtype)


def test_the_largest_of_a_function(where, rng):
    A, X = to_device(where, diagonal(1.5 ** np.arange(30))), where.put(rng.random((30, 2)))
    w, _, values, norms = linalg.lobpcg(
        lambda X: A @ X, X, None, None, None, 1e-4, 50, True, 0, 1, 1
    )
    np.testing.assert_allclose(where.get(w), [1.5**29, 1.5**28])
    assert len(values) == len(norms) and where.get(norms[-1]).max() <= 1e-4


def test_a_mass_and_constraints_that_are_not_eigenvectors(where, rng):
    Y = rng.standard_normal((50, 2))
    check(where, GRADED, rng.random((50, 2)), diagonal(1 + rng.random(50)), np.c_[Y, Y.sum(axis=1)])


def test_dependent_columns_are_replaced(where, rng):
    check(where, GRADED, np.c_[np.ones((50, 2)), np.zeros(50)])


def test_residuals_of_rank_one(where):
    """The basis is a Krylov space, so every residual has the same direction."""
    powers = [np.linalg.matrix_power(GRADED.toarray() / 50, k).sum(axis=1) for k in range(3)]
    check(where, diagonal([1, 2, 3, 4] + [9] * 46), np.array(powers).T, M=None)


def test_an_unreachable_tolerance_does_no_harm(where, rng):
    A, M = (to_device(where, diagonal(np.arange(1.0, 16) ** k, "f")) for k in (1, -1))
    with pytest.warns(UserWarning, match="not converged"):
        w, _ = linalg.lobpcg(
            A, where.put(random(rng, (15, 3), "f")), None, M, None, 1e-30, 40, False
        )
    np.testing.assert_allclose(where.get(w), [1, 2, 3], 1e-5)


@pytest.mark.parametrize("k", [3, 8])
def test_a_small_problem_is_solved_at_once(where, rng, k):
    check(where, laplacian(10), rng.random((10, k)), diagonal(np.arange(1, 11)), np.eye(10, 2))


def test_multigrid_as_the_preconditioner(where, rng):
    matrix = poisson(14)
    check(where, matrix, rng.random((196, 3)), M=linalg.amg(to_device(where, matrix)), tol=1e-5)


def test_it_leaves_the_wrong_eigenvector(where):
    A, X = to_device(where, laplacian(12)), where.put(mode(12, 2)[0][:, None])
    found = linalg.lobpcg(A, X, largest=False, maxiter=300)[0]
    np.testing.assert_allclose(where.get(found), [mode(12, 1)[1]], 1e-6)


@pytest.mark.parametrize("scale", [1, 1e-9])
def test_it_warns_of_estimates(where, rng, scale):
    A, X = to_device(where, laplacian(200) * scale), where.put(rng.random((200, 2)))
    with pytest.warns(UserWarning, match="lobpcg has not converged"):
        linalg.lobpcg(A, X, largest=False, maxiter=5)


@pytest.mark.parametrize(("dtype", "scale"), [("f", 1), ("d", 1e-6), ("d", 1e-200)])
def test_it_goes_on_past_a_loose_default(where, rng, dtype, scale):
    A, X = to_device(where, (laplacian(20) * scale).astype(dtype)), random(rng, (20, 1), dtype)
    found = linalg.lobpcg(A, where.put(X), largest=False, maxiter=500)[0]
    np.testing.assert_allclose(where.get(found), [mode(20, 1)[1] * scale], 1e-3)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"X": np.ones(50)}, "X must be 2-D"),
        ({"X": np.ones((49, 1))}, "A has shape"),
        ({"X": np.full((50, 1), np.nan)}, "NaN"),
        ({"Y": np.ones((50, 50))}, "more than the 50 rows"),
        ({"B": -GRADED}, "positive definite"),
        ({"M": lambda X: X[1:]}, "M turned"),
    ],
)
def test_errors(options, cause):
    with pytest.raises(ValueError, match=cause):
        linalg.lobpcg(GRADED, **{"X": np.ones((50, 1))} | options)


def test_constraints_hold_at_the_rounding_floor(where, rng):
    for _ in range(8 if where.name == "host" else 1):
        half, Y = 30 * rng.standard_normal((12, 12)), rng.standard_normal((12, 2))
        dense, free = half + half.T, scipy.linalg.null_space(Y.T)
        X = where.put(rng.random((12, 1)))
        with pytest.warns(UserWarning, match="not converged"):
            w, v = linalg.lobpcg(to_device(where, dense), X, Y=where.put(Y), tol=1e-16, maxiter=80)
        np.testing.assert_allclose(where.get(w), np.linalg.eigvalsh(free.T @ dense @ free)[-1:])
        np.testing.assert_allclose(Y.T @ where.get(v), 0, atol=1e-13)
