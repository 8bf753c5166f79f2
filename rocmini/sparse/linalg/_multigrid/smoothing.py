"""Chebyshev smoothing, as l1-Jacobi steps, which need no estimate of the spectral radius."""

import math

import numpy as np

from rocmini.runtime.executor import Array, Executor
from rocmini.sparse._storage.entries import Csr

from .rows import Job, reciprocals, reduce_rows, run_on_rows

DEGREE = 2
# The reciprocals of the roots of the fourth-kind Chebyshev polynomial, for a spectrum in [0, 1].
STEPS = [math.sin(math.pi * k / (2 * DEGREE + 1)) ** -2 for k in range(1, DEGREE + 1)]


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
