"""Time to solution, with the set-up."""

import functools

import pytest

from rocmini import sparse

from . import meshes
from .harness import ON_GPU, peer_module, peer_sparse, random

SHAPES = [(1024, 1024), (2048, 2048), (160, 160, 160)]
pytestmark = pytest.mark.parametrize("shape", SHAPES, ids=str)


@functools.lru_cache(1)
def poisson(shape):
    A = meshes.diffusion([n if ON_GPU else n // 100 + 8 for n in shape])
    A.indices, A.indptr = A.indices.astype("i"), A.indptr.astype("i")
    return A, sparse.csr_array(A), f"Poisson on {shape[0]}{'²³'[len(shape) - 2]}"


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


def test_update(compare, shape):
    _, A, label = poisson(shape)
    M, family = sparse.linalg.amg(A), "multigrid update"
    compare(
        family, label, lambda: M.update(A), lambda: sparse.linalg.amg(A), tolerance=None, calls=1
    )
