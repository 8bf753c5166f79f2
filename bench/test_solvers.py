"""A fixed number of iterations, so that the ratio is that of one iteration."""

import numpy as np
import pytest
import scipy.sparse

from rocmini import sparse

from .harness import ON_GPU, peer_module, peer_sparse, random

ITERATIONS = 200
pytestmark = pytest.mark.no_cub


@pytest.mark.parametrize(
    ("name", "side", "variant"),
    [
        ("cg", 1024, "CSR"),
        ("cg", 1024, "optimized"),
        ("cg", 1024, "Jacobi"),
        ("cg", 128, "CSR"),
        ("cg", 3000, "optimized"),
        ("bicgstab", 1024, "CSR"),
    ],
)
def test_solver(compare, name, side, variant):
    side = side if ON_GPU else 60 + side // 100
    line = scipy.sparse.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(side, side))
    weights = scipy.sparse.diags_array(np.random.default_rng(0).uniform(1, 2, side**2))
    matrix = scipy.sparse.csr_matrix(weights @ scipy.sparse.kronsum(line, line) @ weights)
    matrix.sort_indices()
    M = scipy.sparse.diags(1 / matrix.diagonal(), format="csr") if variant == "Jacobi" else None
    b, A = random((side**2,), "float64"), sparse.csr_array(matrix)
    ours = A.optimize() if variant == "optimized" else A, M if M is None else sparse.csr_array(M)
    theirs = peer_sparse.csr_matrix(matrix), M if M is None else peer_sparse.csr_matrix(M)

    def solve(linalg, A, M):
        return getattr(linalg, name)(A, b, rtol=0, maxiter=ITERATIONS, M=M)[0]

    compare(
        "solvers",
        f"{name}, 5-point on {side}², {variant}",
        lambda: solve(sparse.linalg, *ours),
        lambda: solve(peer_module("sparse.linalg"), *theirs),
        tolerance=1e-4 if name == "cg" else None,  # iterates amplify rounding; BiCGSTAB's wildly
        calls=1,
    )
