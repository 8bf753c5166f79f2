"""`eigs` returns the wanted eigenpairs of a nonsymmetric problem, or raises."""

from types import SimpleNamespace

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
import scipy.sparse.linalg

from rocmini.sparse import linalg
from tests.support import random

from .problems import diagonal, laplacian, to_device

SCORES = {"LM": abs, "SM": lambda w: -abs(w), "LR": np.real, "SR": lambda w: -w.real}
SCORES |= {"LI": np.imag, "SI": lambda w: -w.imag}


@pytest.fixture(autouse=True)
def small_problems_restart_too(monkeypatch):
    monkeypatch.setattr("rocmini.sparse.linalg._spectra.nonsymmetric._MAX_WHOLE", 0)


def scattered(rng, n, dtype="d", outliers=(4, -3.5, 3)):
    """Eigenvalues in the unit disc, and some conjugate pairs outside it."""
    dense = random(rng, (n, n), dtype) * (rng.random((n, n)) < 8 / n) / 4
    for at, size in enumerate(outliers):
        dense[2 * at : 2 * at + 2, 2 * at : 2 * at + 2] += [[size, at + 2], [-at - 2, size]]
    return scipy.sparse.csr_array(dense.astype(dtype))


def convection(n, wind):
    matrix = laplacian(n) + scipy.sparse.diags_array([-wind, wind], offsets=[-1, 1], shape=(n, n))
    return matrix, 2 + 2 * np.sqrt(1 - wind**2) * np.cos(np.arange(1, n + 1) * np.pi / (n + 1))


def check(where, matrix, k, score=abs, mass=None, tol=1e-9, operator=None, **options):
    options |= {} if mass is None else {"M": to_device(where, mass)}
    w, v = map(where.get, linalg.eigs(operator or to_device(where, matrix), k, **options))
    every = scipy.linalg.eigvals(matrix.toarray(), None if mass is None else mass.toarray())
    every, weighted = every[np.isfinite(every)], v if mass is None else mass @ v
    np.testing.assert_allclose(score(w), np.sort(score(every))[::-1][:k], tol, tol)
    np.testing.assert_allclose(matrix @ v, weighted * w, atol=tol * max(1, abs(w).max()))
    np.testing.assert_allclose(abs((v.conj() * weighted).sum(axis=0)), 1, tol)
    assert np.linalg.cond(v) < 1e3
    return w, v


@pytest.mark.parametrize("dtype", ["d", "D"])
@pytest.mark.parametrize("which", SCORES)
def test_every_end(where, rng, which, dtype):
    def score(w):
        return SCORES[which](w if dtype == "D" else w.real + 1j * abs(w.imag))

    is_inside = which == "SM" or (which, dtype) == ("SI", "d")
    check(where, scattered(rng, 24 if is_inside else 60, dtype), 2, score, which=which)


def test_seeded_matrices(where, rng):
    for _ in range(1 if where.name != "host" else 12):
        k, matrix = int(rng.integers(1, 8)), scattered(rng, 70, rng.choice(["d", "D"]), ())
        check(where, matrix, k)


def test_a_pair_is_exactly_conjugate_and_may_be_cut(where, rng):
    w, v = check(where, scattered(rng, 60), 3)
    assert w[0] == w[1].conj() and w[0].imag > 0 and w[2].imag > 0
    np.testing.assert_array_equal(v[:, 0], v[:, 1].conj())


@pytest.mark.parametrize("tol", [0, 1e-6])
def test_repeated_values_have_independent_vectors(where, rng, tol):
    block = scattered(rng, 24, outliers=[5]) + diagonal([0, 0, 9] + [0] * 21)
    matrix = scipy.sparse.kron(np.eye(3), block, "csr")
    w, v = map(where.get, linalg.eigs(to_device(where, matrix), 5, tol=tol))
    every = np.sort(abs(np.linalg.eigvals(matrix.toarray())))[::-1]
    np.testing.assert_allclose(abs(w), every[:5], 1e-6)
    assert np.linalg.cond(v) < 10 and not v[:, :3].imag.any()


def test_a_warm_start_hides_nothing(where, rng):
    matrix = scattered(rng, 60)
    w, v = np.linalg.eig(matrix.toarray())
    check(where, matrix, 2, v0=where.put(v[:, np.argsort(-abs(w))[4]]))


@pytest.mark.parametrize("dtype", ["f", "F", "i"])
def test_other_types(where, rng, dtype):
    matrix = (10 * scattered(rng, 50)).astype(dtype)
    w, v = check(where, matrix, 2, tol=1e-5)
    assert w.dtype == v.dtype == ("D" if dtype == "i" else "F")


@pytest.mark.parametrize("sigma", [None, 0.3, 0.3 + 0.2j])
@pytest.mark.parametrize("dtype", ["d", "D"])
def test_generalised_and_shifted(where, rng, sigma, dtype):
    def score(w):
        if sigma is None:
            return abs(w)
        return abs(1 / (w - sigma) + (dtype == "d") / (w - np.conj(sigma)))

    mass = laplacian(40) + diagonal(1 + rng.random(40))
    check(where, scattered(rng, 40, dtype), 2, score, mass, sigma=sigma)


def test_the_imaginary_part_of_the_inverse(where, rng):
    def score(w):
        return abs(1 / (w - 1j) - 1 / (w + 1j))

    check(where, scattered(rng, 40), 2, score, sigma=1j, OPpart="i")


def test_a_singular_mass(where, rng):
    mass = diagonal(np.arange(50) % 5 > 0)
    check(where, scattered(rng, 50) + diagonal([2] * 50), 2, lambda w: 1 / abs(w), mass, sigma=0)


def test_sigma_at_an_eigenvalue(where, rng):
    steps = rng.random((40, 40))
    matrix = scipy.sparse.csr_array(steps / steps.sum(axis=0))
    check(where, matrix, 3, lambda w: -abs(w - 1), sigma=1 + 1e-14, tol=1e-7)


def test_a_real_operator_is_given_only_real_vectors(where, rng):
    A = to_device(where, matrix := scattered(rng, 50))

    def matvec(x):
        assert x.dtype == "d"
        return A @ x

    operator = SimpleNamespace(shape=A.shape, dtype=A.dtype, matvec=matvec)
    check(where, matrix, 2, operator=operator, v0=where.put(random(rng, 50, "D")))


def test_far_from_normal_it_is_right_or_raises(where):
    matrix, every = convection(30, 0.3)
    w = where.get(linalg.eigs(to_device(where, matrix), 2, return_eigenvectors=False))
    np.testing.assert_allclose(w, every[:2], 1e-9)
    with pytest.raises(linalg.ArpackNoConvergence, match="far from normal"):
        linalg.eigs(to_device(where, convection(34, 0.95)[0]), 2)


@pytest.mark.parametrize("wind", [0.1, 0.12, 0.15, 0.18, 0.3])
@pytest.mark.parametrize("sigma", [None, 0, 0.31])
def test_no_false_value_at_any_wind(wind, sigma):
    matrix, every = convection(200, wind)
    try:
        w = linalg.eigs(matrix, 4, sigma=sigma, maxiter=150, return_eigenvectors=False)
    except linalg.ArpackNoConvergence as error:
        assert (wind, sigma) not in ((0.1, None), (0.1, 0), (0.12, 0))
        assert len(error.estimates) == 4
    else:
        np.testing.assert_allclose(w, every[abs(w[:, None] - every).argmin(axis=1)], 1e-5)


@pytest.mark.parametrize("matrix", [scipy.sparse.eye_array(200, k=1), convection(1000, 0.05)[0]])
def test_sigma_is_not_mistaken_for_an_eigenvalue(matrix):
    with pytest.raises(linalg.ArpackNoConvergence):
        linalg.eigs(matrix, 1, sigma=0.3137, maxiter=50)


def test_out_of_restarts_it_holds_the_converged_pairs(where):
    matrix = laplacian(300) + diagonal([50] + [0] * 299)
    with pytest.raises(linalg.ArpackNoConvergence) as caught:
        linalg.eigs(to_device(where, matrix), 3, maxiter=1)
    w, v = where.get(caught.value.eigenvalues), where.get(caught.value.eigenvectors)
    assert len(w) == 1 and len(caught.value.estimates[0]) == 3
    np.testing.assert_allclose(matrix @ v, v * w, atol=1e-6)


def test_a_wrong_inverse_raises(where, rng):
    A, wrong = to_device(where, scattered(rng, 20)), to_device(where, diagonal(np.arange(20)))
    with pytest.raises(linalg.ArpackNoConvergence, match="inverse is inexact"):
        linalg.eigs(A, 2, sigma=0, OPinv=wrong)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"which": "LA"}, "which"),
        ({"k": 0}, "k must"),
        ({"sigma": np.nan}, "sigma must be finite"),
        ({"OPpart": "r"}, "OPpart"),
        ({"sigma": 1, "OPpart": "i"}, "OPpart"),
        ({"M": np.eye(3)}, "M dimensions"),
        ({"v0": np.ones(3)}, "v0"),
    ],
)
def test_errors(options, cause):
    with pytest.raises(ValueError, match=cause):
        linalg.eigs(laplacian(20), **options)


def test_a_far_value_does_not_spoil_the_near_ones(where):
    masses = np.where(np.arange(30) % 10 == 5, 1, 1e-20)
    A, M = to_device(where, laplacian(30)), to_device(where, diagonal(masses))
    root = np.sqrt(masses)
    inverses = np.linalg.eigvalsh(root[:, None] * np.linalg.inv(laplacian(30).toarray()) * root)
    w = where.get(linalg.eigs(A, 4, M, 0, return_eigenvectors=False))
    np.testing.assert_allclose(w[:3], 1 / inverses[:-4:-1], 1e-12)
    assert abs(w[3]) > 1e18
    with pytest.raises(linalg.ArpackNoConvergence, match="3/4 .* too few finite"):
        linalg.eigs(A, 4, to_device(where, diagonal(masses == 1)), 0)


def test_penalties_with_a_complex_sigma(where):
    A = to_device(where, laplacian(22) + diagonal([1e30, *[0] * 20, 1e30]))
    w = where.get(linalg.eigs(A, 2, sigma=0.2 + 0.05j, return_eigenvectors=False))
    every = np.linalg.eigvalsh(laplacian(20).toarray())
    np.testing.assert_allclose(abs(w[:, None] - every).min(axis=1), 0, atol=1e-12)


def test_the_rest_of_the_spectrum_on_a_ring(where):
    cycle = scipy.sparse.eye_array(300, k=1) + scipy.sparse.eye_array(300, k=-299)
    check(where, (cycle + diagonal([1.5] + [0] * 299)).tocsr(), 1, maxiter=20)


def test_a_loose_tolerance_and_an_inexact_operator(rng):
    for _ in range(10):
        matrix = scattered(rng, 150, outliers=[2])
        w, v = linalg.eigs(matrix, 6, tol=1e-2)
        assert np.linalg.norm(matrix @ v - v * w, axis=0).max() < 0.1
    rounded = scipy.sparse.linalg.LinearOperator(matrix.shape, lambda x: matrix @ x.astype("f"))
    np.testing.assert_allclose(linalg.eigs(rounded, 2)[0], linalg.eigs(matrix, 2)[0], 1e-6)


def test_a_small_problem_needs_no_restart(monkeypatch, where, rng):
    monkeypatch.undo()
    check(where, scattered(rng, 50), 3, SCORES["SM"], which="SM", maxiter=1)
