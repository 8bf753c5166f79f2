"""SciPy matrices for multigrid: diffusion and elasticity on grids."""

import functools

import numpy as np
import scipy.sparse as sp


def _along(matrix, axis, shape):
    factors = [matrix if a == axis else sp.eye_array(n) for a, n in enumerate(shape)]
    return functools.reduce(functools.partial(sp.kron, format="csr"), factors)


def diffusion(shape, conductivity=lambda axis, *cell: 1.0, is_grounded=True):
    """`conductivity` is that of the faces across an axis, by their indices."""
    A = 0
    for axis, n in enumerate(shape):
        difference = sp.diags_array([1.0, -1.0], offsets=[0, -1], shape=(n + 1, n), format="csr")
        difference = difference if is_grounded else difference[1:-1]
        faces = [difference.shape[0] if a == axis else m for a, m in enumerate(shape)]
        k = np.broadcast_to(conductivity(axis, *np.indices(faces, sparse=True)), faces)
        gradient = _along(difference, axis, shape)
        A = A + gradient.T @ sp.diags_array(k.ravel()) @ gradient
    return sp.csr_array(A)


def checkerboard(n):
    return diffusion((n, n), lambda _, i, j: np.where((i * 8 // n + j * 8 // n) % 2, 1e4, 1.0))


def islands(n):
    return diffusion((n, n), lambda _, i, j: np.where((i // 12 % 2) * (j // 12 % 2), 1e4, 1.0))


def anisotropic(n):
    return diffusion((n, n), lambda axis, *_: 1e-3**axis)


def with_fixed_rows(n):
    """The boundary's unknowns stay in the system, and their neighbours still refer to them."""
    is_free = np.pad(np.ones((n - 2, n - 2)), 1).ravel()
    return sp.csr_array(sp.diags_array(is_free) @ diffusion((n, n)) + sp.diags_array(1 - is_free))


def convection(n, peclet=20):
    upwind = sp.diags_array([1.0, -1.0], offsets=[0, -1], shape=(n, n)) * (peclet / n)
    return sp.csr_array(diffusion((n, n)) + sp.kronsum(upwind, upwind / 2))


def elasticity(n, lame=1.5):
    """Bilinear elements in plane strain, clamped along one side; and the rigid-body modes."""

    def assembled(element):
        ends = [sp.eye_array(n - 1, n, k=k) for k in (0, 1)]
        return sum(element[a][b] * ends[a].T @ ends[b] for a in (0, 1) for b in (0, 1))

    stiffness, mass = assembled([[1, -1], [-1, 1]]), assembled([[2, 1], [1, 2]]) / 6
    mixed = assembled([[-1, -1], [1, 1]]) / 2
    xx, yy, xy = sp.kron(stiffness, mass), sp.kron(mass, stiffness), sp.kron(mixed, mixed.T)
    couplings = [
        (xx, [[lame + 2, 0], [0, 1]]),
        (yy, [[1, 0], [0, lame + 2]]),
        (xy, [[0, lame], [1, 0]]),
        (xy.T, [[0, 1], [lame, 0]]),
    ]
    A = sp.csr_array(sum(sp.kron(nodes, parts, "csr") for nodes, parts in couplings))
    x, y = np.indices((n, n)).reshape(2, -1) / n
    modes = np.array([[x**0, 0 * x], [0 * x, x**0], [-y, x]]).T.reshape(-1, 3)
    return A[2 * n :, 2 * n :], modes[2 * n :]
