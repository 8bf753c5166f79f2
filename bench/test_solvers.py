"""Krylov solvers make a fixed number of steps, so that the ratio is that of one step."""

import functools

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg

from rocmini import sparse

from . import meshes
from .harness import ON_GPU, on_host, peer_module, peer_sparse, random, xp

STEPS, RESTART = 200, 20
pytestmark = pytest.mark.no_cub


def peer():
    return peer_module("sparse.linalg")


@functools.lru_cache(2)
def stencil(side, drift=0):
    side = side if ON_GPU else 30 + side // 100
    line = scipy.sparse.diags_array(
        [-1.0 - drift, 2 + drift, -1], offsets=[-1, 0, 1], shape=(side, side)
    )
    weights = scipy.sparse.diags_array(np.random.default_rng(0).uniform(1, 2, side**2))
    matrix = scipy.sparse.csr_matrix(weights @ scipy.sparse.kronsum(line, line) @ weights)
    matrix.sort_indices()
    return matrix, random((side**2,), "float64"), f"5-point on {side}²"


@pytest.mark.parametrize(
    ("name", "side", "variant"),
    [
        ("cg", 1024, "CSR"),
        ("cg", 1024, "optimized"),
        ("cg", 1024, "Jacobi"),
        ("cg", 128, "CSR"),
        ("cg", 3000, "optimized"),
        ("bicgstab", 1024, "CSR"),
        ("cgs", 1024, "CSR"),
        *((name, side, "CSR") for name in ("gmres", "minres", "lsmr") for side in (1024, 128)),
        ("gmres", 1024, "with convection"),
    ],
)
def test_solver(compare, name, side, variant):
    matrix, b, label = stencil(side, drift=int(variant == "with convection"))
    M = scipy.sparse.diags(1 / matrix.diagonal(), format="csr") if variant == "Jacobi" else None
    A = sparse.csr_array(matrix)
    ours = A.optimize() if variant == "optimized" else A, M if M is None else sparse.csr_array(M)
    theirs = peer_sparse.csr_matrix(matrix), M if M is None else peer_sparse.csr_matrix(M)

    def solve(linalg, A, M):
        options = {"rtol": 0, "maxiter": STEPS, "M": M}
        is_cupys = ON_GPU and linalg is not sparse.linalg
        if name == "lsmr":
            options = {"atol": 0, "btol": 0, "conlim": 0, "maxiter": STEPS}
        elif name == "gmres" and not is_cupys:  # CuPy's counts steps
            options["maxiter"] = STEPS // RESTART
        elif name == "minres" and is_cupys:
            options["tol"] = options.pop("rtol")
        return getattr(linalg, name)(A, b, **options)[0]

    compare(
        "solvers",
        f"{name}, {label}, {variant}",
        lambda: solve(sparse.linalg, *ours),
        lambda: solve(peer(), *theirs),
        tolerance=1e-4 if name in ("cg", "gmres") else None,  # others amplify rounding too much
        calls=1,
    )


@pytest.mark.parametrize("side", [1024, 128])
@pytest.mark.parametrize("name", ["eigsh", "svds"])
def test_ten_values(compare, name, side):
    matrix, _, label = stencil(side)
    ours, theirs = sparse.csr_array(matrix), peer_sparse.csr_matrix(matrix)
    compare(
        "spectra",
        f"{name}, 10 values, {label}",
        lambda: getattr(sparse.linalg, name)(ours, k=10),
        lambda: getattr(peer(), name)(theirs, k=10),
        view=lambda found: xp.sort(found[name == "svds"]),
        tolerance=1e-10,
        calls=1,
    )


@pytest.mark.parametrize("repeats", [False, True])
def test_triangle(compare, repeats):
    matrix, b, label = stencil(1024)
    lower = peer_sparse.csr_matrix(scipy.sparse.tril(matrix, format="csr"))
    kept = sparse.csr_array(lower)
    compare(
        "direct solvers",
        f"spsolve_triangular, {label}, {'the same' if repeats else 'a new'} matrix",
        lambda: sparse.linalg.spsolve_triangular(kept if repeats else sparse.csr_array(lower), b),
        lambda: peer().spsolve_triangular(lower, b),
        tolerance=1e-12,
        calls=1,
    )


def shifted(matrix, shift):
    return matrix - shift * scipy.sparse.eye_array(matrix.shape[0])


SIDE, CUBE = (300, (28,) * 3) if ON_GPU else (30, (8,) * 3)
SYSTEMS = {
    "5-point on 384²": lambda: stencil(384)[0],
    "5-point on 300², float32": lambda: meshes.diffusion((SIDE, SIDE)).astype("f"),
    "Schrödinger on 300², complex128": lambda: shifted(5j * meshes.diffusion((SIDE, SIDE)), -1),
    "Helmholtz on 300², pivoted": lambda: shifted(meshes.diffusion((SIDE, SIDE)), 0.4),
    "convection on 300²": lambda: meshes.convection(SIDE),
    "7-point on 28³": lambda: meshes.diffusion(CUBE),
}


@functools.lru_cache(1)
def factors_of(system):
    """rocmini's, after enough solves to move them to the GPU, and SciPy's."""
    matrix = scipy.sparse.csc_matrix(SYSTEMS[system]())
    ours = sparse.linalg.splu(sparse.csc_array(matrix))
    b = random(matrix.shape[:1], matrix.dtype)
    for _ in range(40):
        ours.solve(b)
    return matrix, ours, scipy.sparse.linalg.splu(matrix)


def test_factors(compare):
    matrix, ours, _ = factors_of(system := next(iter(SYSTEMS)))
    b = random(matrix.shape[:1], matrix.dtype)
    theirs = functools.cache(lambda: peer().splu(peer_sparse.csc_matrix(matrix)))
    compare(
        "direct solvers",
        f"splu(A).solve(b), {system}",
        lambda: ours.solve(b),
        lambda: theirs().solve(b),
        tolerance=1e-9,
        calls=1,
    )


@pytest.mark.parametrize(
    ("system", "columns", "trans"),
    [
        (system, columns, trans)
        for system in SYSTEMS
        for columns, trans in [(1, "N"), (1, "T"), (32, "N")][: 3 if "convection" in system else 1]
    ],
)
def test_factors_against_the_host(compare, system, columns, trans):
    matrix, ours, theirs = factors_of(system)
    b = random((matrix.shape[0], columns), matrix.dtype).squeeze()
    given = on_host(b)
    for _ in range(40 * (trans != "N")):  # the transpose has an analysis of its own
        ours.solve(b, trans)
    variant = ', trans="T"' * (trans != "N") + f", {columns} columns" * (columns > 1)
    compare(
        "direct solvers",
        f"splu(A).solve(b), {system}{variant}, against SciPy on the host",
        lambda: ours.solve(b, trans),
        lambda: theirs.solve(given, trans),
        tolerance=1e-2 if matrix.dtype == "f" else 1e-9,
        calls=1 if columns > 1 else 4,
    )
