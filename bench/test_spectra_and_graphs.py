"""`lobpcg` beside CuPy's, and what CuPy lacks beside SciPy on the host."""

import functools

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.csgraph
import scipy.sparse.linalg

from rocmini import sparse

from . import meshes
from .harness import ON_GPU, on_host, peer_module, peer_sparse, random, xp

FAMILY = "beside the host"


def line(n, drift=0):
    return scipy.sparse.diags_array([-1.0 - drift, 2 + drift, -1], offsets=[-1, 0, 1], shape=(n, n))


def weighted_flow(rng, side):
    weights = scipy.sparse.diags_array(rng.uniform(1, 2, side**2))
    return weights @ scipy.sparse.kronsum(line(side, 1), line(side)) @ weights, "LM"


def random_walk(rng, side):
    """On a directed graph with 30 communities of unequal cohesion."""
    n, sources = side**2, np.repeat(np.arange(side**2), 8)
    stays = rng.random(sources.size) < rng.uniform(0.7, 0.98, 30)[sources % 30]
    targets = np.where(stays, sources + 30 * rng.integers(0, n // 30, sources.size), -1)
    targets = np.where(stays, targets % (n // 30 * 30), rng.integers(0, n, sources.size))
    return scipy.sparse.coo_array((np.full(sources.size, 1 / 8), (targets, sources)), (n, n)), "LR"


def lossy_lattice(rng, side):
    potential = rng.uniform(-2, 2, side**2) - 0.5j * rng.random(side**2)
    return meshes.diffusion((side, side)) + scipy.sparse.diags_array(potential), "SR"


SPECTRA = {
    "convection": weighted_flow,
    "a random walk": random_walk,
    "a lossy lattice": lossy_lattice,
}


@pytest.mark.parametrize("name", SPECTRA)
def test_eigs(compare, name):
    matrix, which = SPECTRA[name](np.random.default_rng(0), 317 if ON_GPU else 30)
    ours = sparse.csr_array(matrix := scipy.sparse.csr_array(matrix))
    compare(
        FAMILY,
        f"eigs, 10 values, {name}, {matrix.shape[0]:,} rows",
        lambda: sparse.linalg.eigs(ours, 10, which=which)[0],
        lambda: scipy.sparse.linalg.eigs(matrix, 10, which=which, rng=0)[0],
        view=lambda values: np.sort(np.real(values.tolist())),
        tolerance=1e-9,
        calls=1,
        is_peer_slow=True,
    )


@pytest.mark.parametrize(
    ("name", "factor", "columns", "times"),
    [
        ("Schrödinger", -5j, (), ()),
        ("heat", -5, (), ()),
        ("heat, 4 columns", -2, (4,), ()),
        ("heat, 20 times", -2, (), (0, 1, 20)),
    ],
)
def test_expm_multiply(compare, name, factor, columns, times):
    matrix = factor * meshes.diffusion((1024, 1024) if ON_GPU else (30, 30))
    ours, B = sparse.csr_array(matrix), random((matrix.shape[0], *columns), matrix.dtype)
    given = on_host(B)
    compare(
        FAMILY,
        f"expm_multiply, {name}, {matrix.shape[0]:,} rows",
        lambda: sparse.linalg.expm_multiply(ours, B, *times),
        lambda: scipy.sparse.linalg.expm_multiply(matrix, given, *times),
        tolerance=1e-11,
        calls=1,
        is_peer_slow=True,
    )


def grid_with_gaps(rng, n):
    first = np.flatnonzero(rng.random(2 * n) < 0.55)
    return first % n, (first + np.where(first < n, 1, int(n**0.5))) % n


GRAPHS = {
    "random": lambda rng, n: rng.integers(0, n, (2, 4 * n)),
    "a grid with gaps": grid_with_gaps,
    "a path": lambda rng, n: (np.arange(n - 1), np.arange(1, n)),
    "a shuffled path": lambda rng, n: ((order := rng.permutation(n))[:-1], order[1:]),
    "a star": lambda rng, n: (np.full(n, n - 1), np.arange(n)),
}


@functools.lru_cache(1)
def graph(name):
    row, column = GRAPHS[name](np.random.default_rng(0), n := 2_000_000 if ON_GPU else 2000)
    return scipy.sparse.csr_array(
        (np.ones(len(row)), (row.astype("i"), column.astype("i"))), (n, n)
    )


@pytest.mark.parametrize("name", GRAPHS)
def test_components(compare, name):
    ours = sparse.csr_array(matrix := graph(name))
    compare(
        FAMILY,
        f"connected_components, {name}, {matrix.shape[0]:,} nodes",
        lambda: sparse.csgraph.connected_components(ours)[1],
        lambda: scipy.sparse.csgraph.connected_components(matrix)[1],
        calls=1,
    )


@pytest.mark.filterwarnings("ignore::UserWarning")  # that 20 iterations do not converge
@pytest.mark.parametrize(
    ("side", "has_mass"), [(1024, False), (1024, True), (317, False), (128, False)]
)
def test_lobpcg(compare, side, has_mass):
    matrix = meshes.diffusion((side, side) if ON_GPU else (20 + side // 100,) * 2)
    weights = scipy.sparse.diags_array(np.random.default_rng(0).uniform(1, 2, matrix.shape[0]))
    given, X = (
        [matrix, weights, weights.power(-1)][: 1 + 2 * has_mass],
        random((matrix.shape[0], 10), "d"),
    )
    ours, theirs = (
        [kind(part) for part in given] for kind in (sparse.csr_array, peer_sparse.csr_matrix)
    )
    options = {"tol": 1e-20, "maxiter": 20, "largest": False}
    compare(
        "lobpcg",
        f"lobpcg, 10 columns, 5-point on {side}²{', with B and M' * has_mass}",
        lambda: sparse.linalg.lobpcg(ours[0], X, *ours[1:], **options)[0],
        lambda: peer_module("sparse.linalg").lobpcg(theirs[0], X.copy(), *theirs[1:], **options)[0],
        view=xp.sort,
        tolerance=1e-6,
        calls=1,
    )
