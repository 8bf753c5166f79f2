"""CuPy's solvers under the switch keep CuPy's arguments and results."""

import pickle

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg

import rocmini
from rocmini.runtime.replacing import Group, Patch, new_body
from tests.sparse.linalg.problems import diagonal, laplacian, mode, neumann, poisson, residual, ring
from tests.sparse.linalg.test_factors import set_costs, solving_by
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


def test_factors_get_the_symmetric_ordering_and_the_staged_solve(cupy, switched, monkeypatch):
    set_costs(monkeypatch, host_call=1e3, level_call=1e2)
    matrix, b = poisson(12).tocsc(), np.cos(np.arange(432)).reshape(144, 3)
    A, linalg = switched.csc_matrix(matrix), switched.linalg
    assert linalg.splu(A).nnz < linalg.splu(A, "COLAMD").nnz == scipy.sparse.linalg.splu(matrix).nnz
    for solve in (linalg.splu(A).solve, linalg.factorized(A), linalg.spilu(A, 0).solve):
        with solving_by("stages"):
            x = solve(cupy.asarray(b))
        assert x.flags.f_contiguous
        assert_close(matrix @ x.get(), b, 100)
    for bad, error in [(matrix, TypeError), (A[:5], ValueError), (A.astype(bool), TypeError)]:
        with pytest.raises(error):
            linalg.splu(bad)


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
    for solve in (
        lambda: switched.linalg.eigsh(A, 3, which="LA", maxiter=96, return_eigenvectors=False),
        lambda: switched.linalg.svds(A, 3, maxiter=60, return_singular_vectors=False),
    ):
        with pytest.warns(RuntimeWarning, match="only estimates") as caught:
            assert 1e-13 < abs(solve().get() - values[-3:]).max() < 2e-3
        assert caught[0].filename == __file__
    b = cupy.asarray(rng.random(100, "f"))
    assert switched.linalg.cg(A.astype("f"), b, maxiter=110)[1] == 0


@pytest.mark.parametrize("name", ["cg", "cgs", "bicgstab", "minres", "gmres"])
def test_a_stall_is_not_success(cupy, switched, rng, name):
    solve, matrix = getattr(switched.linalg, name), ring(9)
    for b in (rng.random(9), matrix @ rng.random(9) + 1e-3):
        x, info = solve(switched.csr_matrix(matrix), cupy.asarray(b))
        assert (info > 0 or (name == "bicgstab" and info)) and residual(matrix, x.get(), b) <= 1
    x, info = solve(switched.csr_matrix(matrix * np.nan), cupy.asarray(b))
    assert info > 0 and np.isnan(x.get()).all()


@pytest.mark.parametrize("n", [200, pytest.param(3000, marks=pytest.mark.slow)])
def test_success_in_single_precision_is_at_the_floor(cupy, switched, rng, n):
    matrix, b = laplacian(n).astype("f"), rng.standard_normal(n, "f")
    x, info = switched.linalg.cg(switched.csr_matrix(matrix), cupy.asarray(b), rtol=1e-7)
    rounded = scipy.sparse.linalg.spsolve(laplacian(n), b.astype(float)).astype("f")
    assert info == 0 and residual(matrix, x.get(), b) <= 2 * residual(matrix, rounded, b)


@pytest.mark.slow
def test_estimates_do_not_pass_for_values(cupy, switched):
    with pytest.raises(scipy.sparse.linalg.ArpackNoConvergence):
        switched.linalg.eigsh(switched.csr_matrix(diagonal(np.logspace(0, 8, 100))), 3, which="SA")


def test_a_warm_start_and_a_singular_matrix(cupy, switched):
    A, v0 = switched.csr_matrix(laplacian(40)), cupy.asarray(mode(40, 2)[0])
    found = switched.linalg.eigsh(A, 1, which="SA", v0=v0)[0]
    np.testing.assert_allclose(found.get(), [mode(40, 1)[1]])
    with pytest.warns(scipy.sparse.linalg.MatrixRankWarning) as caught:
        switched.linalg.splu(switched.csc_matrix(neumann(20) / 3))
    assert caught[0].filename == __file__


def test_eigsh_takes_scipys_other_arguments(cupy, switched):
    A, M = switched.csr_matrix(MATRIX), switched.csr_matrix(2 * scipy.sparse.eye(20))
    every, inverse = np.linalg.eigvalsh(MATRIX.toarray()), np.linalg.inv(MATRIX.toarray())
    for options, expected in [
        ({"which": "SM"}, every[:2]),
        ({"sigma": 0.0, "M": M}, every[:2] / 2),
        ({"sigma": 0.0, "OPinv": switched.csr_matrix(cupy.asarray(inverse))}, every[:2]),
    ]:
        np.testing.assert_allclose(switched.linalg.eigsh(A, 2, **options)[0].get(), expected)


def test_connected_components(cupy, switched):
    from cupyx.scipy.sparse.csgraph import connected_components

    graph = switched.csr_matrix(scipy.sparse.eye(6, k=2))
    for given in graph, graph.tocoo(), graph.toarray():
        count, labels = connected_components(given)
        assert (count, labels.tolist()) == (2, [0, 1] * 3)
    assert connected_components(graph, connection="strong", return_labels=False) == 6


def test_lobpcg(cupy, switched, rng):
    A, X = switched.csr_matrix(MATRIX), cupy.asarray(rng.random((20, 2)))
    w, _ = switched.linalg.lobpcg(
        A, X, M=switched.diags(1 / A.diagonal()), maxiter=99, largest=False
    )
    np.testing.assert_allclose(w.get(), np.linalg.eigvalsh(MATRIX.toarray())[:2])


def test_lobpcg_warns_of_estimates(cupy, switched, rng):
    A, X = switched.csr_matrix(laplacian(200)), cupy.asarray(rng.random((200, 2)))
    with pytest.warns(UserWarning, match="lobpcg has not converged"):
        assert len(switched.linalg.lobpcg(A, X, None, None, None, None, 5, False, 0, True)) == 3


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
    changes = [
        c for m in methods for c in new_body(m, lambda _: lambda *given, **named: len(given))
    ]
    with Patch(Group(lambda: changes)):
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
