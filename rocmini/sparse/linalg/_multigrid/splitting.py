"""Splits the rows into coarse and fine points, so that the fine ones are diagonally dominant.

This is the greedy coarsening of MacLachlan and Saad (SIAM J. Sci. Comput., 2007), in rounds.
"""

import numpy as np

from rocmini.primitives.reductions import count_nonzero
from rocmini.runtime.executor import Array, Executor
from rocmini.sparse._storage.entries import Csr

from .aggregation import noise_vector
from .rows import ReductionJob, reduce_rows, rows_of, run_on_rows

DOMINANCE = 0.695  # bounds the rate of Jacobi's iteration on the fine points; no simple fraction
_RIVAL = 0.305  # a neighbour with this share of a row's strongest coupling
_HUB = 16  # times the mean length of a row. As a fine point, it would fill the coarse matrix in


def coarse_points(unit: Csr) -> Array:
    """Flags them. `unit` has ones on its diagonal."""
    backend, rows = unit.backend, unit.shape[0]
    noise = noise_vector(backend, rows, np.finfo(unit.data.dtype).dtype)
    is_coarse = backend.xp.zeros(rows, bool)
    while count_nonzero(backend, urgency := _urgency(unit, is_coarse, noise)):
        is_coarse = _picked(unit, is_coarse, urgency)
    return is_coarse


def _urgency(unit: Csr, is_coarse: Array, noise: Array) -> Array:
    """Positive for a fine point that is not dominant. The cap and the noise keep the rounds few."""
    longest = _HUB * (unit.data.size // unit.shape[0] + 1)
    if isinstance(unit.backend, Executor):
        given = {"count": longest, "flags": is_coarse, "sizes": noise}
        return run_on_rows(ReductionJob.URGENCY, unit, noise.dtype, DOMINANCE, **given)
    column = unit.pattern.indices
    sums = reduce_rows(unit, abs(unit.data) * ((rows_of(unit) != column) & ~is_coarse[column]))
    excess = np.where(np.diff(unit.pattern.indptr) > longest, 2, np.minimum(sums, 2))
    return np.where(~is_coarse & (excess > DOMINANCE), excess + 0.1 * noise, 0)


def _picked(unit: Csr, is_coarse: Array, urgency: Array) -> Array:
    """Adds each row that is more urgent than its rivals."""
    if isinstance(unit.backend, Executor):
        return run_on_rows(ReductionJob.PICK, unit, bool, _RIVAL, flags=is_coarse, sizes=urgency)
    is_rival = abs(unit.data) >= _RIVAL * strongest_couplings(unit)[rows_of(unit)]
    rivals = reduce_rows(unit, urgency[unit.pattern.indices] * is_rival, np.maximum)
    return is_coarse | ((urgency > 0) & (urgency >= rivals))


def strongest_couplings(A: Csr) -> Array:
    return reduce_rows(A, abs(A.data) * (rows_of(A) != A.pattern.indices), np.maximum)
