"""Estimates of a spectrum: that of a smoother, and the rate at which a cycle reduces the error."""

import math
from collections.abc import Callable

import numpy as np

from rocmini.primitives.reductions import norm2, real_dot
from rocmini.runtime.executor import Array

from .aggregation import noise_vector
from .cycle import Level, Relaxer, cycle

_MAX_CYCLES, _WINDOW = 36, 6
_VANISHED, _EXPLODED = 1e-6, 1e8  # relative to the first correction or residual
_ROUNDING = 1000  # in eps


def ritz_values(
    A: Relaxer, precondition: Callable[[Array], Array], start: Array, max_steps: int
) -> np.ndarray:
    """Those of M @ A, both Hermitian, from the Lanczos matrix of `cg` with the error `start`."""
    backend, residual, direction = A.matrix.backend, A(1, start), None
    products: list[float] = []
    curvatures: list[float] = []
    for _ in range(max_steps):
        product = real_dot(backend, residual, weighted := precondition(residual))
        if not math.isfinite(product):
            return np.array([np.inf])
        if abs(product) <= (_floor(start) ** 2 * abs(products[0]) if products else 0):
            break
        direction = (
            A(product / products[-1], None, direction, base=weighted) if products else weighted
        )
        curvature = real_dot(backend, direction, image := A(-1, direction)) / product
        if not 0 < abs(curvature) < math.inf:
            return np.array([abs(curvature)])
        products.append(product)
        curvatures.append(curvature)
        residual = A(-1 / curvature, None, image, base=residual)
    if not products:
        return np.ones(1)
    above, ratios = np.array(curvatures[:-1]), np.divide(products[1:], products[:-1])
    diagonal = curvatures + np.append(0, above * ratios)
    return np.linalg.eigvals(np.diag(diagonal) + np.diag(above, 1) + np.diag(above * ratios, -1))


def rate_of(levels: list[Level], is_hermitian: bool) -> float:
    """What a cycle multiplies the error by, in the long run. The null space of A does not count."""
    A = levels[0].A
    error = noise_vector(A.matrix.backend, A.matrix.shape[0], A.matrix.data.dtype)
    with np.errstate(all="ignore"):
        if is_hermitian:
            values = ritz_values(A, lambda b: cycle(levels, b), error, _MAX_CYCLES)
            return float(abs(1 - values).max())
        return _by_power_iteration(levels, error)


def _by_power_iteration(levels: list[Level], error: Array) -> float:
    """Residuals hide a smooth error, and a null vector may swamp corrections, so both count."""
    A, sizes = levels[0].A, np.empty((0, 2))
    for _ in range(_MAX_CYCLES):
        correction = cycle(levels, residual := A(1, error))
        sizes = np.vstack([sizes, [norm2(residual), norm2(correction)]])
        if not np.isfinite(sizes).all():
            return math.inf
        if not sizes[-1, 0]:
            return 0
        changes = sizes[-1] / sizes[0]
        if changes.max() <= _floor(error) or changes.max() > _EXPLODED:
            break
        error = A(1, None, correction, base=error)
    # The sizes oscillate if the eigenvalues are complex, so the peaks of two windows are compared.
    width = min(_WINDOW, len(sizes) // 2)
    growth = sizes[-width:].max(axis=0) / sizes[-2 * width : -width].max(axis=0)
    overall = changes[0] ** (1 / (len(sizes) - 1))
    return float(max(*np.nan_to_num(growth, nan=1) ** (1 / width), overall))


def _floor(vector: Array) -> float:
    return max(_VANISHED, _ROUNDING * float(np.finfo(vector.dtype).eps))
