"""SuperLU's factors: their ordering, their staged solves, and the choice of a solver."""

import contextlib
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg

import rocmini
from bench import meshes
from rocmini.runtime.dispatch import default_backend
from rocmini.runtime.executor import HOST
from rocmini.sparse import linalg
from rocmini.sparse.linalg._triangular import costs, ordering
from rocmini.sparse.linalg._triangular.bands import best_bands
from rocmini.sparse.linalg._triangular.tree import Tree, elimination_tree
from tests.runtime.test_kernel_lists import named_and_used
from tests.support import assert_close, assert_same_bits, random, random_view

from .problems import diagonal, laplacian, mode, neumann, poisson, to_device

DTYPES = ["d", "F", *(pytest.param(char, marks=pytest.mark.slow) for char in "fD")]


def set_costs(monkeypatch, **changed):
    monkeypatch.setattr(costs, "FITTED", costs.FITTED._replace(**changed))


@pytest.fixture
def staged(monkeypatch):
    """The first solve is staged if it can be, with several bands even for a small matrix."""
    set_costs(monkeypatch, host_call=1e3, level_call=1e2, staged_launch=1e-9)


@contextlib.contextmanager
def solving_by(method):
    with rocmini.profile() as seen:
        yield
    names = " ".join(launch.name for launch in seen.launches)
    found = "levels" if "solve_levels" in names else "stages" if "store_col" in names else "host"
    assert found == method


def shifted(matrix, shift):
    return matrix - shift * scipy.sparse.eye_array(matrix.shape[0])


def unsymmetric(rng, n, dtype="d"):
    """Its pattern too, and it needs pivoting."""
    entries = random(rng, (n, n), dtype) * (rng.random((n, n)) < 2 / n)
    return scipy.sparse.csc_array(rng.permutation(entries + 3 * np.eye(n, dtype=dtype)))


def assert_as_accurate_as_scipy(where, rng, matrix, factors, trans="N"):
    n, reference = matrix.shape[0], scipy.sparse.linalg.splu(matrix.tocsc())
    solved = {"N": matrix, "T": matrix.T, "H": matrix.T.conj()}[trans]
    x = random(rng, n, matrix.dtype)
    b = np.c_[x, solved @ x, solved @ abs(x), np.arange(n) == n // 3].astype(matrix.dtype)
    found, expected = where.get(factors.solve(where.put(b), trans)), reference.solve(b, trans)
    ours, theirs = (np.linalg.norm(b - solved.astype("D") @ x, axis=0) for x in (found, expected))
    assert (ours <= 10 * theirs).all(), ours / theirs


@pytest.mark.parametrize("density", [0.005, 0.02, 0.2])
def test_the_tree_of_any_two_triangles(kernels, rng, density):
    pattern = (rng.random((n := 150, n)) < density) | np.eye(n, dtype=bool)
    L, U = (scipy.sparse.csc_array(part(pattern)) for part in (np.tril, np.triu))
    tree = elimination_tree(default_backend(), SimpleNamespace(L=L, U=U, shape=L.shape))
    filled, heights = pattern | pattern.T, np.zeros(n + 1, int)
    for node in range(n):
        later = node + 1 + np.flatnonzero(filled[node, node + 1 :])
        filled[np.ix_(later, later)] = True
        parent = later.min(initial=n)
        assert tree.parents[node] == parent
        heights[parent] = max(heights[parent], heights[node] + 1)
    assert tree.heights.tolist() == heights[:n].tolist()


@pytest.mark.parametrize("dtype", DTYPES)
def test_any_right_side(kernels, rng, staged, dtype):
    matrix = unsymmetric(rng, 70, dtype)
    factors, dense = linalg.splu(to_device(kernels, matrix)), matrix.toarray().astype("D")
    other = {"d": "D", "f": "F", "F": "f", "D": "i"}[dtype]
    cases = [("N", (), dtype), ("T", (3,), dtype), ("H", (17,), dtype), ("H", (), other)]
    for trans, columns, kind in [*cases, ("N", (2,), other)]:
        b = random_view(rng, (70, *columns), kind)
        with solving_by("stages"):
            x = kernels.get(factors.solve(given := kernels.put(b), trans))
        assert x.dtype == np.promote_types(dtype, kind)
        solved = {"N": dense, "T": dense.T, "H": dense.T.conj()}[trans]
        assert_close(x, np.linalg.solve(solved, b), 30)
        assert_same_bits(kernels.get(given), b)


@pytest.mark.parametrize("order", "CF")
def test_a_column_that_is_not_finite_spoils_no_other(kernels, rng, staged, order):
    factors, b = linalg.splu(to_device(kernels, poisson(6))), random(rng, (36, 19), "d").copy(order)
    expected = kernels.get(factors.solve(kernels.put(b)))
    assert_close(poisson(6) @ expected, b, 20)
    b[3, 1], b[30, 18] = np.nan, np.inf
    x, is_finite = kernels.get(factors.solve(kernels.put(b))), np.isfinite(b).all(0)
    assert_same_bits(x[:, is_finite], expected[:, is_finite])
    assert not np.isfinite(x[:, ~is_finite]).any()


HARD = {
    "indefinite": lambda rng: shifted(poisson(12), 2.1),
    "nearly singular": lambda rng: shifted(poisson(12), mode(12, 3)[1] + mode(12, 5)[1] + 1e-11),
    "scaled rows": lambda rng: diagonal(10 ** rng.uniform(-6, 6, 144)) @ poisson(12),
    "scaled columns": lambda rng: poisson(12) @ diagonal(10 ** rng.uniform(-6, 6, 144)),
    "single": lambda rng: shifted(poisson(12), 2.1).astype("f"),
}


@pytest.mark.parametrize("name", HARD)
def test_the_residual_of_a_hard_problem(kernels, rng, staged, name):
    factors = linalg.splu(to_device(kernels, matrix := HARD[name](rng)))
    for trans in "NT":
        with solving_by("stages"):
            assert_as_accurate_as_scipy(kernels, rng, matrix, factors, trans)


def test_a_tiny_pivot_does_not_stop_the_inversion(kernels, rng, staged):
    """Shift-invert solves with the adjoint just when the shift is an eigenvalue."""
    matrix = scipy.sparse.csc_array(np.triu(rng.uniform(1, 2, (9, 9))))
    matrix[8, 8], b = 1e-30, rng.random(9)
    factors = linalg.SuperLU(reference := scipy.sparse.linalg.splu(matrix), matrix.dtype, HOST)
    for trans in "NH":
        with solving_by("stages"):
            x = kernels.get(factors.solve(kernels.put(b), trans))
        assert_close(x, reference.solve(b, trans), 100)


def test_a_block_that_is_longer_than_two_waves(kernels, rng, monkeypatch):
    """Its inverse loses two digits, which the refinement wins back."""
    set_costs(monkeypatch, host_call=1e3, level_call=1e2, staged_launch=1)
    matrix = scipy.sparse.csc_array(random(rng, (140, 140), "d"))
    factors, b = linalg.splu(to_device(kernels, matrix)), random(rng, 140, "d")
    assert_as_accurate_as_scipy(kernels, rng, matrix, factors)
    assert_close(matrix @ kernels.get(factors.solve(kernels.put(b))), b, 1000)


def test_a_row_that_is_longer_than_a_block(kernels, rng, staged):
    matrix = scipy.sparse.lil_array(diagonal(rng.uniform(1, 2, n := 1200)))
    matrix[-1, :-1], matrix[:-1, -1] = rng.random((2, n - 1)) / n**0.5
    factors, b = linalg.splu(to_device(kernels, matrix)), random(rng, n, "d")
    with solving_by("stages"):
        assert_close(matrix @ kernels.get(factors.solve(kernels.put(b))), b, 20)


@pytest.mark.parametrize("n", [1, 5])
def test_a_diagonal_matrix(kernels, staged, n):
    factors = linalg.splu(to_device(kernels, diagonal([4] * n)))
    assert kernels.get(factors.solve(kernels.put(np.ones(n)))).tolist() == [0.25] * n


@pytest.mark.parametrize(("level_call", "method"), [(10, "levels"), (200, "stages")])
def test_a_block_with_a_huge_inverse_is_given_up(kernels, rng, monkeypatch, level_call, method):
    """For thinner bands or for substitution, whichever is faster."""
    set_costs(monkeypatch, host_call=1e3, level_call=level_call, staged_launch=1)
    matrix = scipy.sparse.csc_array(np.eye(n := 90) - np.tril(rng.uniform(0.8, 1, (n, n)), -1))
    factors = linalg.SuperLU(scipy.sparse.linalg.splu(matrix, "NATURAL"), matrix.dtype, HOST)
    with solving_by(method):
        x = kernels.get(factors.solve(kernels.put(b := matrix @ rng.random(n))))
    assert (abs(b - matrix @ x) <= 1e-14 * (abs(matrix) @ abs(x))).all()


def test_incomplete_factors_are_staged(kernels, rng, staged):
    matrix, b = meshes.convection(12).tocsc(), random(rng, 144, "d")
    with solving_by("stages"):
        x = linalg.spilu(to_device(kernels, matrix), 0.05).solve(kernels.put(b))
    assert_close(kernels.get(x), scipy.sparse.linalg.spilu(matrix, 0.05).solve(b), 20)


def test_single_factors_solve_for_any_double(kernels, rng, staged):
    matrix, b = poisson(5).astype("f"), rng.random((25, 2))
    x = linalg.splu(to_device(kernels, matrix)).solve(kernels.put(b * (scales := [1e-200, 1e200])))
    assert abs(matrix @ (kernels.get(x) / scales) - b).max() < 1e-5


def test_shift_invert_is_staged(kernels, staged):
    with solving_by("stages"):
        values = linalg.eigsh(to_device(kernels, laplacian(12)), 1, sigma=1, ncv=8)[0]
    assert_close(kernels.get(values), np.array([mode(12, 4)[1]]), 20)


def test_the_analysis_waits_until_it_would_have_paid(kernels, rng, monkeypatch):
    set_costs(monkeypatch, host_row=1 / 36, analysis_call=4.5, level_call=1)
    A, b = to_device(kernels, poisson(6)), kernels.put(random(rng, (36, 5), "d"))
    factors = linalg.splu(A)
    for trans, method in [("N", "host")] * 4 + [("N", "stages"), ("T", "host")]:
        with solving_by(method):
            factors.solve(b[:, 0], trans)
    with solving_by("stages"):
        linalg.spsolve(A, b)
    for name in ("download", "upload", "synchronize"):
        monkeypatch.setattr(type(default_backend()), name, None)
    factors.solve(b)


def test_the_kernels_are_named_beforehand(monkeypatch, staged):
    with rocmini.emulate("gfx1100"):
        solve = linalg.splu(poisson(10)).solve
        unnamed, unused = named_and_used(monkeypatch, lambda _, b: solve(b[:100]))
    assert set(unnamed) <= {"survey_rows"} and set(unused) <= {"keep_entries", "radix_count_4b"}


def test_a_chain_stays_on_the_host(kernels, monkeypatch):
    set_costs(monkeypatch, host_call=3e-4, analysis_call=0, analysis_row=0, analysis_byte=0)
    with solving_by("host"):
        linalg.splu(to_device(kernels, laplacian(2000))).solve(kernels.put(np.ones(2000)))


def test_bands_keep_to_their_memory(rng):
    for _ in range(20):
        counts = np.sort(rng.geometric(rng.uniform(0.01, 1), rng.integers(1, 3000)))[::-1]
        heights = np.repeat(np.arange(counts.size), counts)
        limit = heights.size * int(rng.integers(4, 99))
        bands = best_bands(Tree(None, heights, 0), limit, 99, lambda bands: len(bands[0]))
        tops = np.repeat(np.cumsum(bands.thicknesses), bands.thicknesses)
        assert (tops[heights] - heights).sum() == bands.entries <= 2 * limit
    assert best_bands(Tree(None, np.arange(10**6), 0), 4 * 10**6, 99, len) is None


def saddle(penalty):
    difference = scipy.sparse.eye_array(144) - scipy.sparse.eye_array(144, k=1)
    corner = -penalty * scipy.sparse.eye_array(144)
    return scipy.sparse.block_array([[poisson(12), difference.T], [difference, corner]])


def with_a_rail(n=3000):
    spokes = np.full((1, n), -0.5)
    return scipy.sparse.block_array([[shifted(laplacian(n), -1), spokes.T], [spokes, [[n]]]])


def with_a_small_pivot():
    """Only a factorisation shows it."""
    rng, ring = np.random.default_rng(0), np.subtract.outer(range(7), range(7)) % 7
    block = np.where(ring > 3, 1e4, 1e-9) * rng.uniform(1, 2, (7, 7)) + np.eye(7)
    return scipy.sparse.block_diag([poisson(20), block])


@pytest.mark.parametrize(
    "matrix",
    [
        poisson(20),
        -poisson(20).astype("f"),
        shifted(1j * poisson(20), -1),
        meshes.convection(20),
        meshes.with_fixed_rows(30),
        meshes.elasticity(20)[0],
    ],
)
def test_a_symmetric_pattern_gets_less_fill(rng, matrix):
    factors, host = linalg.splu(matrix), SimpleNamespace(put=np.asarray, get=np.asarray)
    assert factors.nnz < 0.9 * scipy.sparse.linalg.splu(matrix.tocsc()).nnz
    assert_as_accurate_as_scipy(host, rng, matrix, factors)


@pytest.mark.parametrize(
    ("matrix", "options", "attempts"),
    [
        (saddle(0), {}, 1),
        (saddle(1e-8), {}, 1),
        (shifted(poisson(20), 2), {}, 1),
        (shifted(poisson(20), 2 + 1e-3j), {}, 1),
        (diagonal(np.linspace(1, 2, 400)) @ shifted(poisson(20), 2), {}, 1),
        (scipy.sparse.triu(poisson(20)), {}, 1),
        (laplacian(400), {}, 1),
        (with_a_rail(), {}, 1),
        (poisson(20), {"permc_spec": "COLAMD"}, 1),
        (poisson(20), {"diag_pivot_thresh": 1}, 1),
        (poisson(20), {"options": {"ColPerm": "NATURAL"}}, 1),
        (with_a_small_pivot(), {}, 2),
    ],
)
def test_other_matrices_get_scipys_factors(monkeypatch, matrix, options, attempts):
    splu, calls = scipy.sparse.linalg.splu, []
    monkeypatch.setattr(scipy.sparse.linalg, "splu", lambda *a: calls.append(a) or splu(*a))
    found, expected = ordering.factorise(matrix.tocsc(), **options), splu(matrix.tocsc(), **options)
    assert (found.U != expected.U).nnz == 0 and len(calls) == attempts


def test_the_nodes_of_a_system_are_completed(rng):
    node = scipy.sparse.csc_array([[4.0, 1, 0], [1, 4, 1], [0, 1, 4]])
    matrix = scipy.sparse.kron(poisson(8), node, "csc")
    padded = ordering._padded(matrix)
    assert padded.nnz == 9 * poisson(8).nnz and (padded != matrix).nnz == 0
    assert ordering._padded(scalar := meshes.diffusion((6, 6, 6)).tocsc()) is scalar


def test_a_singular_matrix_is_still_reported():
    with pytest.warns(linalg.MatrixRankWarning):
        linalg.splu(neumann(20) / 3)
    with pytest.raises(RuntimeError, match="singular"):
        linalg.splu(scipy.sparse.block_diag([poisson(20), np.ones((2, 2))]))
