"""CuPy's solvers under the switch keep CuPy's arguments and results."""

import pickle

import numpy as np
import pytest
import scipy.sparse

import rocmini
from rocmini.runtime.replacing import Patch
from tests.support import assert_close

MATRIX = scipy.sparse.diags([-1.0, np.linspace(3, 9, 20), -1], [-1, 0, 1], (20, 20), "csr")
B = np.cos(np.arange(20))


def test_each_way_to_solve(cupy, switched):
    A, b, linalg = switched.csr_matrix(MATRIX), cupy.asarray(B), switched.linalg
    jacobi = switched.diags(1 / A.diagonal())
    by_function = linalg.LinearOperator(A.shape, lambda x: A @ x)
    with rocmini.profile() as seen:
        solutions = [
            linalg.cg(A, b, rtol=1e-13, M=jacobi, maxiter=1e3)[0],
            linalg.cg(by_function, b, rtol=1e-13)[0],
            linalg.gmres(A, b, rtol=1e-13, restart=5)[0],
            linalg.minres(A, b, tol=1e-13)[0],
            linalg.lsmr(A, b, atol=1e-14, btol=1e-14, maxiter=100)[0],
            linalg.lsqr(A, b)[0],
            linalg.spsolve(A, b),
            linalg.factorized(A)(b),
            linalg.spilu(A, fill_factor=1).solve(b),  # which is exact for three diagonals
            pickle.loads(pickle.dumps(linalg.splu(A))).solve(b),
        ]
    assert seen.launches
    for x in solutions:
        assert_close(x.get(), np.linalg.solve(MATRIX.toarray(), B), 1e4)


def test_gmres_counts_steps_as_cupy_does(cupy, switched):
    A, seen = switched.csr_matrix(MATRIX), []
    _, info = switched.linalg.gmres(
        A, cupy.asarray(B), rtol=1e-15, restart=2, maxiter=6, callback=seen.append
    )
    assert (info, len(seen)) == (6, 3) and float(seen[-1]) < float(seen[0]) < 1


def test_spectra_and_triangles(cupy, switched):
    A, values, linalg = (
        switched.csr_matrix(MATRIX),
        np.linalg.eigvalsh(MATRIX.toarray()),
        switched.linalg,
    )
    assert_close(linalg.eigsh(A, 2, which="SA")[0].get(), values[:2], 50)
    assert_close(linalg.svds(A, 2)[1].get(), values[-2:], 50)
    x = linalg.spsolve_triangular(switched.tril(A, format="csr"), cupy.asarray(B))
    assert_close(x.get(), np.linalg.solve(np.tril(MATRIX.toarray()), B), 10)


def test_a_short_budget_gives_what_cupy_would(cupy, switched, rng):
    line = scipy.sparse.diags([-1.0, 2, -1], [-1, 0, 1], (100, 100), "csr")
    A, values = switched.csr_matrix(line), np.linalg.eigvalsh(line.toarray())
    for found in (
        switched.linalg.eigsh(A, 3, which="LA", maxiter=96, return_eigenvectors=False),
        switched.linalg.svds(A, 3, maxiter=60, return_singular_vectors=False),
    ):
        assert 1e-13 < abs(found.get() - values[-3:]).max() < 2e-3
    b = cupy.asarray(rng.random(100, "f"))
    assert switched.linalg.cg(A.astype("f"), b, maxiter=110)[1] == 0


def refusal(function, *arguments, **options):
    with pytest.raises(TypeError) as caught:
        function(*arguments, **options)
    return str(caught.value)


def test_a_replaced_function_binds_as_before():
    class Library:
        def method(self, a, /, b=1, *, c):
            return lambda: a

        def starred(self, *rest, **options): ...

    methods = Library.method, Library.starred
    calls = [((), {}), ((0, 1, 2, 3), {"c": 1}), ((0,), {"a": 1, "c": 1}), ((0, 1), {"d": 1})]
    expected = [refusal(Library.method, *given, **named) for given, named in calls]
    with Patch(lambda: [(method, lambda *given, **named: len(given)) for method in methods]):
        assert [refusal(Library.method, *given, **named) for given, named in calls] == expected
        assert (Library().method(1, c=2), Library().starred(1, 2, d=3)) == (2, 3)


def test_a_bad_call_gets_cupys_own_error(cupy):
    import cupyx.scipy.fft
    import cupyx.scipy.sparse.linalg as linalg

    def refusals():
        return [
            refusal(linalg.cg, None, None, tol=1e-3),
            refusal(linalg.spilu),
            refusal(cupy.fft.fft, None, workers=2),
            refusal(cupyx.scipy.fft.dct, None, workers=2),
            refusal(cupyx.scipy.sparse.csr_matrix.tocsc, None, 1, 2),
        ]

    expected = refusals()
    with rocmini.patch_cupy():
        assert refusals() == expected
