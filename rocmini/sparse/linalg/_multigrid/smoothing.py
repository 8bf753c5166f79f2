"""Chebyshev smoothing, as Jacobi steps whose weights keep the spectrum within 1."""

import math

import numpy as np

from rocmini.primitives.reductions import real_dot
from rocmini.runtime.executor import Array, Executor
from rocmini.sparse._storage.entries import Csr

from .aggregation import noise_vector
from .cycle import Relaxer, Sweeps
from .rows import Job, SystemJob, reciprocals, reduce_rows, run_on_rows

_LANCZOS_STEPS = 12
_MARGIN = 1.1  # the smoother itself tolerates a tenth more


def chebyshev(degree: int, weights: Array) -> Sweeps:
    """The steps are the reciprocals of the roots of the fourth-kind polynomial on [0, 1]."""
    return [(math.sin(math.pi * k / (2 * degree + 1)) ** -2, weights) for k in range(1, degree + 1)]


def scales_of(A: Csr, sizes: Array = None, noise: float = 0) -> Array:
    """`conj(sign(d)) / sqrt(abs(d))` for the diagonal d, or 0 where `abs(d) <= noise * sizes`."""
    if isinstance(A.backend, Executor):
        return run_on_rows(Job.SCALES, A, A.data.dtype, noise, sizes=sizes)
    diagonal = A.kth_diagonal(0)
    is_used = abs(diagonal) > (0 if sizes is None else noise * sizes)
    return reciprocals(np, diagonal, is_used) * np.sqrt(abs(diagonal))


def l1_weights(A: Csr, scales: Array) -> Array:
    """A diagonal W that keeps the spectrum of W @ A within 1, however the unknowns are scaled."""
    if isinstance(A.backend, Executor):
        return run_on_rows(Job.WEIGHTS, A, A.data.dtype, scales=scales)
    sums = reduce_rows(A, abs(A.data) * abs(scales)[A.pattern.indices])
    return scales * reciprocals(np, sums, sums > 0)


def jacobi_weights(A: Relaxer, scales: Array, coupled: Array) -> Array:
    """As `l1_weights`, by an estimate. In elasticity, their bound is several times too high.

    The estimate leaves out the rows whose `coupled` scale is 0, since they need not be symmetric.
    """
    start = A(1, None, noise_vector(A.matrix.backend, scales.size, scales.dtype), coupled)
    radius = _spectral_radius(A, _inverse_diagonal(A.matrix, coupled, 1), A(1, start))
    return _inverse_diagonal(A.matrix, scales, 1 / (_MARGIN * radius))


def _inverse_diagonal(A: Csr, scales: Array, factor: float) -> Array:
    if isinstance(A.backend, Executor):
        return run_on_rows(SystemJob.JACOBI_WEIGHTS, A, scales.dtype, factor, scales=scales)
    return scales * abs(scales) * factor


def _spectral_radius(A: Relaxer, weights: Array, residual: Array) -> float:
    """That of `weights * A`, from the Lanczos matrix that some steps of `cg` give."""
    backend, direction = A.matrix.backend, None
    lanczos = np.zeros((_LANCZOS_STEPS, _LANCZOS_STEPS))
    previous = length = 0.0
    for k in range(_LANCZOS_STEPS):
        weighted = A(1, None, residual, weights)
        product = real_dot(backend, residual, weighted)
        ratio = product / previous if k else 0
        if not math.isfinite(product) or not (ratio > 1e-6 if k else product):  # it has converged
            break
        direction = A(ratio, None, direction, base=weighted) if k else weighted
        image = A(-1, direction)
        if not 0 < (inverse_length := real_dot(backend, direction, image) / product) < math.inf:
            break
        lanczos[k, k] = inverse_length + (ratio / length if k else 0)
        lanczos[k, k - 1] = math.sqrt(ratio) / length if k else 0
        previous, length = product, 1 / inverse_length
        residual = A(-length, None, image, base=residual)
    return max(1.0, float(np.linalg.eigvalsh(lanczos)[-1]))
