"""With `--matrices DIR`. `-rP` shows each count of iterations next to SciPy's."""

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import scipy.sparse.csgraph
import scipy.sparse.linalg

from rocmini import sparse
from rocmini.sparse import linalg
from tests.support import random, relative_error

from .test_factors import assert_as_accurate_as_scipy, set_costs, solving_by
from .test_krylov import counted, residual

MAX_ITERATIONS = 2000


@pytest.fixture
def matrix(matrix_file):
    found = scipy.sparse.csr_array(scipy.io.mmread(matrix_file, spmatrix=False))
    return found.astype(np.promote_types(found.dtype, float))


def is_square(matrix):
    return matrix.shape[0] == matrix.shape[1]


def is_hermitian(matrix):
    return is_square(matrix) and abs(matrix - matrix.T.conj()).max() <= 1e-12 * abs(matrix).max()


def minres_to_a_tolerance(matrix, b, rtol, callback, **options):
    """SciPy's own stops by another test, and takes no complex numbers."""
    need(matrix.dtype.kind != "c")

    def stop_at_tolerance(x):
        callback(x)
        if residual(matrix, x, b) <= rtol:
            raise StopIteration(x)

    try:
        return scipy.sparse.linalg.minres(matrix, b, rtol=0, callback=stop_at_tolerance, **options)
    except StopIteration as stop:
        return stop.value, 0


def need(condition):
    if not condition:
        pytest.skip("not a problem for this solver")


@pytest.mark.parametrize("jacobi", [False, True])
@pytest.mark.parametrize("name", ["cg", "minres", "bicgstab", "cgs", "gmres"])
def test_iteration_counts(kernels, rng, matrix, name, jacobi):
    need(is_hermitian(matrix) if name in ("cg", "minres") else is_square(matrix))
    need((matrix.diagonal().real > 0).all() or not (jacobi or name == "cg"))
    b, options = (
        matrix @ random(rng, matrix.shape[0], matrix.dtype),
        {"rtol": 1e-8, "maxiter": MAX_ITERATIONS},
    )
    options |= {"callback_type": "legacy"} if name == "gmres" else {}
    M = scipy.sparse.diags_array(1 / matrix.diagonal()) if jacobi else None
    with np.errstate(all="ignore"):
        reference = (
            minres_to_a_tolerance if name == "minres" else getattr(scipy.sparse.linalg, name)
        )
        x, info, expected = counted(reference, matrix, b, M=M, **options)
    if info or not residual(matrix, x, b) <= 1e-8:
        pytest.skip("SciPy does not converge")
    options |= {"M": sparse.csr_array(M) if jacobi else None, "maxiter": 2 * MAX_ITERATIONS}
    x, info, steps = counted(
        getattr(linalg, name), sparse.csr_array(matrix), kernels.put(b), **options
    )
    print(f"{steps} iterations, SciPy {expected}")
    assert info == 0 and residual(matrix, kernels.get(x), b) <= 1e-8
    # The counts of the squared methods change with the rounding.
    assert steps <= 2 + (1.5 if name in ("bicgstab", "cgs") else 1.05) * expected


@pytest.mark.parametrize("name", ["lsqr", "lsmr"])
def test_least_squares(kernels, rng, matrix, name):
    b, limits = random(rng, matrix.shape[0], matrix.dtype), (0, 1e-5, 1e-5, 1e8, MAX_ITERATIONS)
    x, istop, expected, *_ = getattr(scipy.sparse.linalg, name)(matrix, b, *limits)
    if istop not in (1, 2):
        pytest.skip("SciPy does not converge")
    found, istop, steps, *_ = getattr(linalg, name)(
        sparse.csr_array(matrix), kernels.put(b), *limits
    )
    print(f"{steps} iterations, SciPy {expected}")
    assert istop in (1, 2) and steps <= 2 + 1.05 * expected
    assert residual(matrix, kernels.get(found), b) <= 1.05 * residual(matrix, x, b) + 1e-4


@pytest.mark.parametrize("name", ["eigsh", "svds"])
def test_largest_values(kernels, matrix, name):
    need(name == "svds" or is_hermitian(matrix))
    options = {"return_eigenvectors" if name == "eigsh" else "return_singular_vectors": False}
    expected = np.sort(abs(getattr(scipy.sparse.linalg, name)(matrix, 4, **options)))
    found = np.sort(abs(kernels.get(getattr(linalg, name)(sparse.csr_array(matrix), 4, **options))))
    # ARPACK may miss a copy of a repeated value.
    assert (found >= expected - 1e-10 * expected[-1]).all()
    assert abs(found[:, None] - expected).min(1).max() <= 1e-10 * expected[-1]


def test_triangles_and_ilu0(kernels, rng, matrix):
    need(is_square(matrix))
    matrix = matrix + scipy.sparse.diags_array(1 + 2 * abs(matrix).sum(1))
    A, b = sparse.csr_array(matrix), random(rng, matrix.shape[0], matrix.dtype)
    x = kernels.get(linalg.spsolve_triangular(A, kernels.put(b)))
    assert relative_error(scipy.sparse.tril(matrix) @ x, b) <= 1e-9
    M = linalg.ilu0(A)
    product = (M.L.get() @ M.U.get()).multiply(matrix.astype(bool))
    assert abs(product - matrix).max() <= 1e-13 * abs(matrix).max()


def test_single_precision_on_a_stiff_matrix(kernels, matrix_file, matrix):
    need(matrix_file.name.startswith("bcsstk16"))
    matrix, b = matrix.astype("f"), np.ones(matrix.shape[0], "f")
    x, info = linalg.cg(sparse.csr_array(matrix), kernels.put(b), rtol=1e-9, maxiter=3000)
    assert (info == 0) == (residual(matrix, kernels.get(x), b) <= 1e-9)


@pytest.mark.parametrize("trans", "NH")
def test_staged_solves(kernels, rng, matrix, monkeypatch, trans):
    """SuperLU takes minutes over a graph's matrix, and can crash if it has an empty row."""
    need(is_square(matrix) and not np.array_equal(matrix.data, matrix.data.real.round()))
    need(scipy.sparse.csgraph.structural_rank(matrix != 0) == matrix.shape[0])
    need(matrix.shape[0] % 2 == 0 or (matrix + matrix.T).count_nonzero())  # or it is singular
    set_costs(monkeypatch, host_call=1e3, level_call=1e2)
    factors = linalg.splu(sparse.csr_array(matrix))
    with solving_by("stages"):
        assert_as_accurate_as_scipy(kernels, rng, matrix, factors, trans)
