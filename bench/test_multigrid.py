"""Time to solution, with the set-up."""

import functools

import pytest

from rocmini import sparse

from . import elements, meshes
from .harness import ON_GPU, peer_module, peer_sparse, random

on_grids = pytest.mark.parametrize("shape", [(1024, 1024), (2048, 2048), (160, 160, 160)], ids=str)
# Each makes a matrix and its modes, from the points along a side.
PROBLEMS = {
    "a beam": (elements.beam, 22),
    "a beam without its modes": (lambda n: (elements.beam(n)[0], None), 22),
    "a nearly incompressible beam": (lambda n: elements.beam(n, poisson_ratio=0.49), 22),
    "a thin plate": (elements.plate, 90),
    "upwinding": (lambda n: (meshes.convection(n, 10 * n), None), 512),
    "streamline diffusion in a vortex": (lambda n: (elements.streamline_diffusion(n), None), 512),
}


@functools.lru_cache(1)
def poisson(shape):
    A = meshes.diffusion([n if ON_GPU else n // 100 + 8 for n in shape])
    A.indices, A.indptr = A.indices.astype("i"), A.indptr.astype("i")
    return A, sparse.csr_array(A), f"Poisson on {shape[0]}{'²³'[len(shape) - 2]}"


@functools.lru_cache(1)
def problem(name):
    make, n = PROBLEMS[name]
    A, modes = make(n if ON_GPU else n // 40 + 4)
    A.indices, A.indptr = A.indices.astype("i"), A.indptr.astype("i")
    return sparse.csr_array(A), modes, f"{name}, {A.shape[0]:,} unknowns"


@on_grids
def test_solution(compare, shape):
    given, A, label = poisson(shape)
    b, theirs = random((A.shape[0],), "d"), peer_sparse.csr_matrix(given)
    compare(
        "multigrid",
        label,
        lambda: sparse.linalg.amg(A).solve(b, rtol=1e-8)[0],
        lambda: peer_module("sparse.linalg").cg(theirs, b, rtol=1e-8)[0],
        tolerance=1e-5,
        calls=1,
    )


@on_grids
def test_update(compare, shape):
    _, A, label = poisson(shape)
    M, family = sparse.linalg.amg(A), "multigrid update"
    compare(
        family, label, lambda: M.update(A), lambda: sparse.linalg.amg(A), tolerance=None, calls=1
    )


@pytest.mark.parametrize("name", PROBLEMS)
def test_beside_jacobi(compare, name):
    A, modes, label = problem(name)
    b, is_solid = random((A.shape[0],), "d"), "beam" in name or "plate" in name
    method = sparse.linalg.cg if is_solid else functools.partial(sparse.linalg.gmres, restart=50)

    def solved(M):
        x, info = method(A, b, rtol=1e-8, M=M, maxiter=50_000 if is_solid else 200)
        assert info == 0
        return x

    compare(
        "multigrid beside Jacobi",
        label,
        lambda: solved(sparse.linalg.amg(A, near_nullspace=modes)),
        lambda: solved(sparse.diags_array(1 / A.diagonal(), format="csr")),
        tolerance=1e-4,
        calls=1,
    )


@pytest.mark.parametrize("name", [(1024, 1024), (160, 160, 160), "a beam", "upwinding"], ids=str)
def test_block(compare, name):
    A, modes, label = (
        problem(name) if name in PROBLEMS else (poisson(name)[1], None, poisson(name)[2])
    )
    M, X = sparse.linalg.amg(A, near_nullspace=modes), random((A.shape[0], 10), "d")
    columns = X.T.copy()
    family = "multigrid block"
    compare(family, label, lambda: M @ X, lambda: [M @ x for x in columns], tolerance=None, calls=5)
