"""Signatures, operators, norms, and rocmini's matrices in other libraries' solvers."""

import inspect

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg

from rocmini import sparse
from rocmini.sparse import linalg
from tests.support import random

MATRIX = scipy.sparse.diags_array(
    [[-1.0] * 59, np.linspace(3, 30, 60), [-1.0] * 59], offsets=[-1, 0, 1]
).tocsr()
VALUES = np.linalg.eigvalsh(MATRIX.toarray())


@pytest.fixture
def A(where):
    return sparse.csr_array(MATRIX, device=where.device)


@pytest.mark.parametrize(
    "name",
    [name for name in linalg.__all__ if name.islower() and name in scipy.sparse.linalg.__all__],
)
def test_signatures_begin_with_scipys(name):
    ours, theirs = (
        inspect.signature(getattr(m, name)).parameters for m in (linalg, scipy.sparse.linalg)
    )
    described = [[(p.name, p.kind, p.default) for p in found.values()] for found in (ours, theirs)]
    assert described[0][: len(theirs)] == described[1]


@pytest.mark.parametrize("name", ["gmres", "minres"])
def test_linear_solvers(where, A, rng, name):
    b, start, M = (
        random(rng, 60, "d"),
        random(rng, 60, "d"),
        sparse.diags_array(1 / A.diagonal(), device=where.device),
    )
    for options in ({"rtol": 1e-10}, {"tol": 1e-10, "M": M, "x0": where.put(start)}):
        x, info = getattr(linalg, name)(A, where.put(b), **options)
        assert info == 0
        np.testing.assert_allclose(MATRIX @ where.get(x), b, atol=1e-7)
    assert getattr(linalg, name)(A, b)[0].__class__ is np.ndarray


def test_eigenvalues_and_singular_values_follow_the_matrix(where, A, rng):
    values, vectors = map(where.get, linalg.eigsh(A, 3, None, None, "SA", rng=0))
    np.testing.assert_allclose(values, VALUES[:3])
    np.testing.assert_allclose(MATRIX @ vectors, vectors * values, atol=1e-8)
    u, s, vh = linalg.svds(A.optimize(), 2, return_singular_vectors="u")
    np.testing.assert_allclose(np.sort(where.get(s)), VALUES[-2:])
    assert u.shape == (60, 2) and vh is None


def test_a_host_vector_gives_host_results(A):
    values = linalg.eigsh(A, 1, sigma=0, v0=np.ones(60), return_eigenvectors=False, tol=1e-6)
    np.testing.assert_allclose(values, VALUES[:1], 1e-5)


def test_scipys_solvers_take_the_matrix_directly(A, rng):
    theirs = scipy.sparse.linalg
    np.testing.assert_allclose(MATRIX @ theirs.gmres(A, np.ones(60), rtol=1e-9)[0], 1)
    np.testing.assert_allclose(
        MATRIX @ theirs.lsqr(A, np.ones(60), atol=1e-10, btol=1e-10)[0], 1, 1e-5
    )
    np.testing.assert_allclose(theirs.eigsh(A, 2)[0], VALUES[-2:])
    np.testing.assert_allclose(np.sort(theirs.svds(A, 2)[1]), VALUES[-2:])
    found = theirs.lobpcg(A, random(rng, (60, 2), "d"), tol=1e-6, maxiter=300)[0]
    np.testing.assert_allclose(np.sort(found), VALUES[-2:])


@pytest.mark.real_gpu  # they call the vendor's BLAS
def test_cupys_solvers_take_the_matrix_directly(cupy):
    import cupyx.scipy.sparse.linalg as theirs

    A = sparse.csr_array(MATRIX)
    for solve in (theirs.cg, theirs.cgs, theirs.gmres, theirs.lsmr, theirs.minres):
        np.testing.assert_allclose(MATRIX @ solve(A, cupy.ones(60))[0].get(), 1, 1e-3)
    with pytest.raises((TypeError, ValueError, RuntimeError)):
        theirs.lsqr(A, cupy.ones(60))
    np.testing.assert_allclose(theirs.eigsh(A, 2)[0].get(), VALUES[-2:])
    np.testing.assert_allclose(np.sort(theirs.svds(A, 2)[1].get()), VALUES[-2:])


def test_linear_operators(where, A):
    x, operator = where.put(np.ones(60)), linalg.aslinearoperator(A)
    assert linalg.aslinearoperator(operator) is operator
    product = operator.H @ (2 * operator)
    np.testing.assert_allclose(where.get(product @ x), 2 * MATRIX.T @ MATRIX @ np.ones(60))

    class Doubling(linalg.LinearOperator):
        def _matvec(self, x):
            return 2 * x

    assert where.get(linalg.cg(Doubling(float, A.shape), x)[0]).tolist() == [0.5] * 60


def test_complex_least_squares_and_a_zero_b(where, A, rng):
    b, zeros, ones = random(rng, 60, "D"), where.put(np.zeros(60)), where.put(np.ones(60))
    x = linalg.lsmr((1 + 1j) * A, where.put(b), atol=1e-12, btol=1e-12, maxiter=500)[0]
    np.testing.assert_allclose((1 + 1j) * MATRIX @ where.get(x), b, atol=1e-8)
    for solve in (linalg.lsmr, linalg.gmres):
        assert not where.get(solve(A, zeros, x0=ones)[0]).any()


@pytest.mark.parametrize("dtype", ["float32", "complex128", "int8"])
@pytest.mark.parametrize("kind", ["csr_array", "coo_matrix"])
def test_norms(where, rng, dtype, kind):
    triplets = 12 * random(rng, 30, dtype), (rng.integers(0, 5, 30), rng.integers(0, 7, 30))
    matrix = scipy.sparse.csr_array(triplets, (5, 7))
    A = getattr(sparse, kind)(triplets, (5, 7), device=where.device)
    cases = [(o, a) for o in (None, "fro", 1, -1, np.inf, -np.inf) for a in (None, (1, 0))]
    cases += [(o, a) for o in (None, 0, 1, 3, np.inf, -np.inf) for a in (0, -1)]
    for order, axis in cases:
        result = linalg.norm(A, order, axis)
        result = where.get(result) if where.on_gpu else result
        np.testing.assert_allclose(
            result, np.linalg.norm(matrix.toarray().astype("D"), order, axis), 1e-5
        )
    for arguments in [(3,), (None, 2), (None, (0, 0)), ("fro", 0)]:
        with pytest.raises(ValueError, match="ord=|axis"):
            linalg.norm(A, *arguments)


def test_the_spectral_norm(where, A):
    assert float(linalg.norm(A, 2)) == pytest.approx(VALUES[-1])
    for shape in [(30, 20), (1, 7), (2, 2)]:
        ones = sparse.csr_array(np.ones(shape), device=where.device)
        assert float(linalg.norm(ones, 2)) == pytest.approx(np.prod(shape) ** 0.5)


def test_matrix_power(where, rng):
    dense = random(rng, (9, 9), "int64") * (rng.random((9, 9)) < 0.3)
    for kind in (sparse.csr_array, sparse.coo_matrix):
        A = kind(dense, device=where.device)
        for power in (0, 1, 5):
            found = linalg.matrix_power(A, power)
            assert found is not A and sparse.isspmatrix(found) == sparse.isspmatrix(A)
            assert (where.get(found.toarray()) == np.linalg.matrix_power(dense, power)).all()
    for error, arguments in [(ValueError, (A, -1)), (TypeError, (dense, 2))]:
        with pytest.raises(error, match="power|sparse matrix"):
            linalg.matrix_power(*arguments)


def test_missing_functions_name_an_alternative():
    with pytest.raises(AttributeError, match=r"scipy.sparse.linalg.expm on A.get\(\)"):
        linalg.expm(MATRIX)


@pytest.mark.filterwarnings("ignore:overflow encountered in cast")  # SciPy's lsmr, on any float32
@pytest.mark.parametrize(("scale", "dtype"), [(1e200, "d"), (1e-200j, "D"), (1e-25, "f")])
def test_solutions_go_by_the_size_of_b(where, rng, scale, dtype):
    A = sparse.diags([1, 9, 1], [-1, 0, 1], (30, 30), dtype=dtype, device=where.device)
    expected, seen = rng.uniform(1, 2, 30), []
    b = A @ (x := where.put((expected * scale).astype(dtype)))
    solutions = [linalg.gmres(A, b, x / 2, callback=seen.append, callback_type="x")[0], seen[-1]]
    solutions += [(found := linalg.lsmr(A, b))[0], linalg.cg(A, b)[0]]
    if dtype != "D":
        solutions += [linalg.minres(A, b, callback=seen.append)[0], seen[-1]]
    for solution in solutions:
        np.testing.assert_allclose(where.get(solution), expected * scale, 1e-3)
    assert float(found[7]) == pytest.approx(np.linalg.norm(expected) * abs(scale), 1e-3, 0)
