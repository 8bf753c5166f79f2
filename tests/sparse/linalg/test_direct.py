"""Triangular solves, ILU(0), and SuperLU's factors."""

import pickle

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
import scipy.sparse.linalg

import rocmini
from rocmini import sparse
from rocmini.runtime.cards.target import Target
from rocmini.sparse import linalg
from rocmini.sparse.linalg._krylov.stages import Stages
from rocmini.sparse.linalg._triangular import costs
from tests.support import assert_close, assert_same_bits, random, random_view

from .problems import poisson

DTYPES = ["d", "F", *(pytest.param(char, marks=pytest.mark.slow) for char in "fD")]


def dominant(rng, n, dtype="d", density=0.2):
    dense = random(rng, (n, n), dtype) * (rng.random((n, n)) < density)
    return (dense + np.diag(1 + abs(dense).sum(1)) * (1j if dtype in "FD" else 1)).astype(dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("format", ["csr", "csc", "coo", "ell"])
def test_triangles(where, rng, format, dtype):
    for lower, unit, columns in [(True, False, ()), (False, False, (3,)), (False, True, (1,))]:
        dense, b = (
            dominant(rng, 40, dtype) / (9 if unit else 1),
            random_view(rng, (40, *columns), dtype),
        )
        A, given = sparse.csr_array(dense, device=where.device).asformat(format), where.put(b)
        x = where.get(linalg.spsolve_triangular(A, given, lower, True, True, unit))
        assert x.dtype == dtype
        assert_close(x, scipy.linalg.solve_triangular(dense, b, 0, lower, unit), 10)
        assert_same_bits(where.get(given), b)
        assert_same_bits(where.get(A.toarray()), dense + 0)


@pytest.mark.parametrize("shape", ["chain", "two wide levels", "arrow", "mixed"])
def test_any_shape_of_levels(kernels, rng, shape):
    n = {"chain": 4200 if kernels.on_gpu else 300}.get(shape, 15_000)
    row = np.arange(1, n)
    row, column = {
        "chain": (row, row - 1),
        "two wide levels": (row[n // 2 :], row[n // 2 :] % (n // 2)),
        "arrow": (np.r_[row, 0 * row + n - 1], np.r_[0 * row, row - 1]),
        "mixed": (np.r_[row, row], rng.integers(0, np.r_[row, row] // 2 + 1)),
    }[shape]
    matrix = scipy.sparse.csr_array((rng.uniform(-1, 1, row.size), (row, column)), (n, n))
    matrix += scipy.sparse.diags_array(rng.uniform(3, 4, n))
    b = random(rng, (n, 2), "d")
    x = kernels.get(linalg.spsolve_triangular(sparse.csr_array(matrix), kernels.put(b)))
    assert_close(x, scipy.sparse.linalg.spsolve_triangular(matrix, b), 50)


def test_the_levels_stay_with_the_pattern(kernels):
    A, b, runs = sparse.csr_array(poisson(6)), kernels.put(np.ones(36)), []
    for _ in range(2):
        with rocmini.profile() as counts:
            runs.append((kernels.get(linalg.spsolve_triangular(A, b)), counts))
        A.data *= 2
    assert_same_bits(runs[0][0], 2 * runs[1][0])
    assert 3 * len(runs[1][1].launches) < len(runs[0][1].launches)


def test_triangles_as_users_have_them(where):
    messy = [1, 3, 1, 1, 1], [0, 1, 0, 1, 0], [0, 1, 5]
    A = sparse.csr_matrix(tuple(where.put(np.array(a)) for a in messy), device=where.device)
    assert linalg.spsolve_triangular(A, [1, 6]).tolist() == [1, 1]
    assert linalg.spsolve_triangular([[1e300j, 0], [0, 1e-300]], [1e300, 1e-300]).tolist() == [
        -1j,
        1,
    ]
    assert linalg.spsolve_triangular(A, where.put(np.ones((2, 0)))).shape == (2, 0)
    with pytest.raises(ValueError, match=r"b must have shape \(2,\)"):
        linalg.spsolve_triangular(A, [1, 2, 3])
    for singular in (0 * A, sparse.csr_array([[1, 0], [1, 0]], device=where.device)):
        with pytest.raises(np.linalg.LinAlgError, match="singular"):
            linalg.spsolve_triangular(singular, [1, 2])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("n", "density"), [(1, 1), (60, 0.1), (90, 0.9)])
def test_ilu0_matches_the_matrix_on_its_pattern(where, rng, n, density, dtype):
    dense, b = dominant(rng, n, dtype, density), random(rng, (n, 2), dtype)
    M = linalg.ilu0(sparse.csc_array(dense, device=where.device))
    L, U = (where.get(factor.toarray()) for factor in (M.L, M.U))
    assert (np.diag(L) == 1).all() and not np.triu(L, 1).any() and not np.tril(U, -1).any()
    assert not (L + U)[dense == 0].any()
    assert_close((L @ U)[dense != 0], dense[dense != 0], 10)
    assert_close(where.get(M @ where.put(b)), np.linalg.solve(L @ U, b), 20)
    x = pickle.loads(pickle.dumps(M)).rmatvec(where.put(b[:, 0]))
    assert_close(where.get(x), np.linalg.solve((L @ U).conj().T, b[:, 0]), 20)


@pytest.mark.parametrize("border", [0, -1])
def test_ilu0_with_one_long_row(where, rng, border):
    dense = dominant(rng, 200, density=0.005)
    dense[border], dense[:, border], dense[border, border] = *rng.random((2, 200)), 400
    M = linalg.ilu0(sparse.csr_array(dense, device=where.device))
    product = where.get(M.L.toarray()) @ where.get(M.U.toarray())
    assert_close(product[dense != 0], dense[dense != 0], 10)


def test_more_right_sides_than_a_launch_takes(kernels, rng, monkeypatch):
    monkeypatch.setattr(Target, "max_blocks", lambda self, threads: 2)
    dense, b = np.tril(dominant(rng, 6)), random(rng, (6, 5), "d")
    x = linalg.spsolve_triangular(sparse.csr_array(dense), kernels.put(b))
    assert_close(kernels.get(x), np.linalg.solve(dense, b), 10)


def test_ilu0_names_a_bad_pivot(where):
    for dense, message in [
        ([[1, 1], [1, 0]], "no diagonal entry in row 1"),
        ([[1, 1], [1, 1]], "row 1 is zero"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            linalg.ilu0(sparse.csr_array(dense, device=where.device))


@pytest.mark.parametrize("name", ["cg", "minres", "bicgstab", "cgs", "gmres"])
def test_ilu0_as_a_preconditioner(where, rng, name):
    matrix, b = poisson(9), random(rng, 81, "d")
    A, solve = sparse.csr_array(matrix, device=where.device), getattr(linalg, name)
    options = {"rtol": 1e-6, "maxiter": {"gmres": 1, "cg": 14, "minres": 14}.get(name, 9)}
    assert solve(A, where.put(b), **options)[1] > 0
    x, info = solve(A, where.put(b), M=linalg.ilu0(A), **options)
    assert info == 0 and np.linalg.norm(b - matrix @ where.get(x)) <= 1e-6 * np.linalg.norm(b)


def test_ilu0_adds_no_synchronization(kernels, monkeypatch):
    A, syncs, progress = sparse.csr_array(poisson(9)), [], Stages.progress
    monkeypatch.setattr(Stages, "progress", lambda self: syncs.append(1) or progress(self))
    assert linalg.cg(A, kernels.put(np.ones(81)), rtol=0, maxiter=6, M=linalg.ilu0(A))[1] == 6
    assert len(syncs) == 2


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("host_cost", [0, 1])
def test_factors_solve_on_either_backend(where, rng, monkeypatch, dtype, host_cost):
    """By levels, if not on the host. `test_factors.py` has the staged solves."""
    changed = {"host_row": host_cost, "staged_launch": 0.1 * host_cost or 1}
    monkeypatch.setattr(costs, "FITTED", costs.FITTED._replace(**changed))
    dense = rng.permutation(dominant(rng, 30, dtype))
    factors = linalg.splu(sparse.coo_array(dense, device=where.device))
    product = where.get(factors.L.toarray()) @ where.get(factors.U.toarray())
    assert_close(product[where.get(factors.perm_r)][:, where.get(factors.perm_c)], dense, 10)
    for trans, matrix in [("N", dense), ("T", dense.T), ("H", dense.conj().T)]:
        b = random_view(rng, (30,) if trans == "N" else (30, 3), dtype)
        with rocmini.profile() as counts:
            x = where.get(factors.solve(where.put(b), trans))
        assert_close(x, np.linalg.solve(matrix.astype("D"), b), 20)
        assert bool(counts.launches) == bool(host_cost and where.name != "host")


def test_spsolve_and_its_relatives(where, rng):
    dense, b = dominant(rng, 20), random(rng, (20, 2), "D")
    A, expected = sparse.csr_matrix(dense, device=where.device), np.linalg.solve(dense, b)
    for solve in (lambda b: linalg.spsolve(A, b), linalg.factorized(A), linalg.spilu(A, 0).solve):
        assert_close(where.get(solve(where.put(b))), expected, 20)
        assert_close(solve(b[:, 0].tolist()), expected[:, 0], 20)
    assert linalg.spsolve(A, where.put(b[:, :1])).shape == (20,)
    x = linalg.spsolve(A, sparse.csc_matrix(b, device=where.device))
    assert isinstance(x, sparse.csr_matrix)
    assert_close(where.get(x.toarray()), expected, 20)


def test_singular_matrices_as_in_scipy(where):
    A = sparse.csr_array([[1, 2], [2, 4]], device=where.device)
    with pytest.warns(linalg.MatrixRankWarning):
        assert np.isnan(where.get(linalg.spsolve(A, where.put(np.ones(2))))).all()
    for factorise in (linalg.splu, linalg.spilu, linalg.factorized):
        with pytest.raises(RuntimeError, match="singular"):
            factorise(A)
        with pytest.raises(ValueError, match="square"):
            factorise(A[:1])
    with pytest.raises(TypeError, match="stored entries"):
        linalg.splu(linalg.aslinearoperator(A))
