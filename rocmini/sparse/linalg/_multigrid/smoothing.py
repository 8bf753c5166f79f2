"""Chebyshev smoothing, as Jacobi steps whose weights keep the spectrum within 1."""

import math

import numpy as np

from rocmini.runtime.executor import Array, Executor
from rocmini.sparse._storage.entries import Csr

from .aggregation import noise_vector
from .convergence import ritz_values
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
    inverse = _inverse_diagonal(A.matrix, coupled, 1)
    values = ritz_values(A, lambda b: A(1, None, b, inverse), start, _LANCZOS_STEPS)
    radius = max(1.0, float(values.real.max()))
    return _inverse_diagonal(A.matrix, scales, 1 / (_MARGIN * radius))


def _inverse_diagonal(A: Csr, scales: Array, factor: float) -> Array:
    if isinstance(A.backend, Executor):
        return run_on_rows(SystemJob.JACOBI_WEIGHTS, A, scales.dtype, factor, scales=scales)
    return scales * abs(scales) * factor
