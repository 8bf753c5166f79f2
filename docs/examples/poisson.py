"""Poisson's equation on a grounded square: assembled with kron, solved with Jacobi CG."""

import numpy as np

from rocmini import sparse


def solve(size):
    """-∇·(k ∇u) = 1, where k is 100 in a disc and 1 around it. Returns u, the matrix and `info`."""
    difference = sparse.diags_array([1.0, -1.0], offsets=[0, -1], shape=(size + 1, size))
    identity = sparse.eye_array(size)
    gradient = sparse.vstack([sparse.kron(difference, identity), sparse.kron(identity, difference)])
    across, along = np.linspace(-1, 1, size + 1)[:, None], np.linspace(-1, 1, size)
    k = np.where(across**2 + along**2 < 0.25, 100.0, 1.0)
    conductivity = sparse.diags_array(np.concatenate([k.ravel(), k.T.ravel()]))
    A = gradient.T @ conductivity @ gradient * (size + 1) ** 2

    jacobi = sparse.diags_array(1 / A.diagonal())
    u, info = sparse.linalg.cg(A.optimize(), np.ones(size * size), rtol=1e-8, M=jacobi)
    return u.reshape(size, size), A, info


if __name__ == "__main__":
    u, A, info = solve(256)
    print(f"{A.optimize()}\ninfo {info}, highest potential {u.max():.5f}")
