"""An eigenvalue solver returns the wanted values, or says that it could not."""

from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg

from rocmini.sparse import linalg
from tests.support import random

from .problems import diagonal, laplacian, mode, to_device

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def slow_on_the_emulator(where, request):
    if where.name.startswith("gfx") and not request.config.getoption("--slow"):
        pytest.skip("slow on the emulator")


def values_of(where, name, matrix, k, **options):
    options["return_eigenvectors" if name == "eigsh" else "return_singular_vectors"] = False
    return where.get(getattr(linalg, name)(to_device(where, matrix), k, **options))


@pytest.mark.parametrize("n", [40, 200])
def test_a_warm_start_hides_no_value(where, request, n):
    if n > 40:
        slow_on_the_emulator(where, request)
    for name, which, wanted, given in [("eigsh", "SA", 1, 2), ("svds", "LM", n, n - 1)]:
        v0 = where.put(mode(n, given)[0])
        found = values_of(where, name, laplacian(n), 1, which=which, v0=v0)
        np.testing.assert_allclose(found, [mode(n, wanted)[1]], 1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["f", "d", "D"])
def test_starts_in_or_near_an_invariant_subspace(where, rng, dtype):
    matrix, values = laplacian(50).astype(dtype), [mode(50, j)[1] for j in range(1, 51)]
    for name, options, expected in [
        ("eigsh", {"which": "SM"}, values[:2]),
        ("eigsh", {"which": "BE"}, [values[0], values[-1]]),
        ("eigsh", {"sigma": 0}, values[:2]),
        (
            "eigsh",
            {"M": to_device(where, diagonal([0.5] * 50, dtype))},
            np.multiply(2, values[-2:]),
        ),
        ("svds", {"which": "SM"}, values[:2]),
    ]:
        v0 = sum(mode(50, j)[0] for j in (2, 3, 48, 49)) + rng.choice([0, 1e-12]) * rng.random(50)
        found = values_of(where, name, matrix, 2, v0=where.put(v0.astype(dtype)), **options)
        np.testing.assert_allclose(found, expected, 1e-3 if dtype == "f" else 1e-10)


def test_a_warm_start_that_is_not_confirmed_is_no_result(where):
    with pytest.raises(linalg.ArpackNoConvergence, match="better ones may be left") as caught:
        linalg.eigsh(
            to_device(where, diagonal(range(400))), 1, v0=where.put(np.eye(400)[-1]), maxiter=1
        )
    assert where.get(caught.value.estimates[0]).tolist() == pytest.approx([399])


def test_the_largest_may_be_at_the_slower_end(where, request):
    slow_on_the_emulator(where, request)
    matrix = diagonal(np.r_[1, np.linspace(-1.0001, -0.5, 600)])
    np.testing.assert_allclose(values_of(where, "eigsh", matrix, 1), [-1.0001])


@pytest.mark.parametrize(("name", "which"), [("svds", "SM"), ("eigsh", "SA")])
@pytest.mark.parametrize("dtype", ["F", pytest.param("f", marks=pytest.mark.slow)])
def test_small_values_in_single_precision(where, name, which, dtype):
    found = values_of(
        where, name, diagonal(np.r_[1, 2, 3, np.linspace(1e4, 1e5, 14)], dtype), 1, which=which
    )
    assert found.dtype == "f" and found.tolist() == pytest.approx([1], 1e-6)


def test_a_graph_in_single_precision_that_is_nearly_in_pieces(where, request):
    slow_on_the_emulator(where, request)
    weights = np.random.default_rng(0).uniform(0.5, 1, 199)
    weights[3::4] = np.logspace(-10, -1, 49)
    steps = scipy.sparse.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(199, 200))
    matrix = (steps.T @ diagonal(weights) @ steps).astype("f")
    expected = np.linalg.eigvalsh(matrix.toarray().astype("d"))[:2]
    with pytest.warns(RuntimeWarning, match="values near 0 are accurate only"):
        found = values_of(where, "eigsh", matrix, 2, which="SA")
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6)


def test_values_hidden_in_single_precision_are_resolved_in_double(where, request):
    slow_on_the_emulator(where, request)
    matrix = diagonal(np.r_[1:13, np.logspace(7, 9, 100)], "f")
    np.testing.assert_allclose(values_of(where, "eigsh", matrix, 2, which="SA"), [1, 2], 1e-5)


def test_the_smallest_singular_values_are_not_squared(where, rng):
    values = np.r_[0, 1e-10, 2e-10, np.linspace(0.5, 1, 12)]
    left, right = (np.linalg.qr(random(rng, (n, 15), "d"))[0] for n in (20, 15))
    dense = left * values @ right
    u, s, vh = map(where.get, linalg.svds(to_device(where, dense), 2, which="SM"))
    errors = s - values[:2], dense @ vh.T - u * s, dense.T @ u - vh.T * s, u.T @ u - np.eye(2)
    assert max(abs(error).max() for error in errors) < 1e-14


def test_values_that_rounding_hides(where):
    penalised = laplacian(20) + diagonal([1e20] + [0] * 19)
    for name in ("eigsh", "svds"):
        with pytest.warns(RuntimeWarning, match="cannot be resolved in float64"):
            values_of(where, name, penalised, 1, which="SM")
    assert abs(values_of(where, "eigsh", diagonal([0, *range(20)]), 1, which="SM")) < 1e-13


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_a_penalty_hides_values_with_a_mass_matrix_too(where, scale):
    M = to_device(where, diagonal(scale * np.linspace(1, 2, 12)))
    with pytest.warns(RuntimeWarning, match="cannot be resolved in float64"):
        values_of(where, "eigsh", laplacian(12) + diagonal([1e20] + [0] * 11), 2, M=M, which="SA")
    found = values_of(where, "eigsh", diagonal([0, *range(11)]), 2, M=M, which="SA")
    assert abs(found).max() * scale < 1e-13


def test_one_value_alone_is_hidden(where):
    large = np.linspace(1e19, 1e20, 11)
    with pytest.warns(RuntimeWarning, match="cannot be resolved in float64"):
        values_of(where, "eigsh", diagonal([1, *large]), 1, which="SA")
    assert abs(values_of(where, "eigsh", diagonal([0, *large]), 1, which="SA")) < 1e6


def test_a_matrix_that_is_not_hermitian(where):
    skewed = laplacian(20) + 0.1 * scipy.sparse.eye_array(20, k=1)
    for options in ({}, {"sigma": 0.5}):
        with pytest.warns(RuntimeWarning, match="Hermitian"):
            values_of(where, "eigsh", skewed, 1, **options)


def test_the_callers_inverse(where):
    matrix = scipy.sparse.kronsum(laplacian(6), laplacian(6))
    values = np.linalg.eigvalsh(matrix.toarray())
    factors = scipy.sparse.linalg.splu((matrix - values[1] * scipy.sparse.eye_array(36)).tocsc())
    inverse = SimpleNamespace(
        shape=(36, 36), matvec=lambda x: where.put(factors.solve(where.get(x)))
    )
    found = values_of(where, "eigsh", matrix, 4, sigma=values[1], OPinv=inverse)
    np.testing.assert_allclose(found, values[:4], 1e-12)
    with pytest.warns(RuntimeWarning, match="the inverse exact"):
        values_of(where, "eigsh", matrix, 1, sigma=0, OPinv=inverse)


def test_a_shift_in_single_precision(where):
    found = values_of(where, "eigsh", laplacian(2000).astype("F"), 1, sigma=0, ncv=7)
    np.testing.assert_allclose(found, [mode(2000, 1)[1]], 1e-5)
