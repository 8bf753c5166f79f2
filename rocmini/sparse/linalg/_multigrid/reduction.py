"""One level of approximate ideal restriction (AIR; Manteuffel, Ruge and Southworth, see `amg`).

The ideal restriction eliminates the fine points from the coarse points' equations. Whatever the
direction of the flow, the error that is then left is on the fine points, and Jacobi removes it.
"""

import math
from typing import NamedTuple

import numpy as np

from rocmini.primitives.compressed import row_indices
from rocmini.primitives.scan import exclusive_scan
from rocmini.primitives.vectors import ramp, take
from rocmini.runtime.declarations import I32
from rocmini.runtime.executor import Array, Executor
from rocmini.sparse._algorithms.known_product import count_products
from rocmini.sparse._algorithms.sparse_product import spgemm
from rocmini.sparse._storage.entries import Csr

from .cycle import Level, Relaxer
from .rows import ReductionJob, reduce_rows, rows_of, run_and_prune, run_on_entries, run_on_rows
from .splitting import coarse_points, strongest_couplings

_STALLED = 0.9  # a coarse level with a larger fraction of the rows is not worth having
_DECAY = 0.4  # of the entries that each sweep adds to the restriction, as a rule
_THINNING = 0.3  # times the tolerance, relative to a row's strongest coupling
_INTERPOLATED = 0.205  # relative to a row's strongest coarse neighbour
_DAMPING = 0.6  # keeps the spectrum of a sweep over all points within 1 / 0.6
_USUAL_CANCELLATION = 8  # in a coarse diagonal entry


class Accuracy(NamedTuple):
    tolerance: float  # smaller entries of a restriction, and of a coarse matrix, are dropped
    lumps: bool  # those of the matrix are added to its diagonal, which keeps the rows' sums


def reduced_level(
    A: Csr, scales: Array, mode: Array | None, accuracy: Accuracy, budget: int
) -> tuple[Level, Csr | None]:
    """Also returns the coarse matrix, unless coarsening stalls or a product exceeds the budget."""
    backend, unit = A.backend, _normalized(A, scales, mode)
    is_coarse = coarse_points(unit)
    everywhere, on_fine = ((1.0, weights) for weights in _weights(unit, scales, is_coarse))
    level = Level(Relaxer(A), [everywhere], [on_fine, on_fine, everywhere])
    ranks = exclusive_scan(backend, is_coarse, I32)
    if not 0 < (count := int(ranks[-1])) <= _STALLED * A.shape[0]:
        return level, None

    def product(left: Csr | None, right: Csr | None) -> Csr | None:
        if left and right and count_products(backend, left.pattern, right.pattern) <= budget:
            return spgemm(left, right)
        return None

    _, data, P_pattern = _interpolation(unit, is_coarse, mode)
    P = Csr.of(
        backend, data, take(backend, ranks, P_pattern.indices), P_pattern.indptr, count, True
    )
    ones, steps = ramp(backend, count, data.dtype, 1, 0), ramp(backend, count + 1, I32, 0, 1)
    R = Csr.of(backend, ones, row_indices(backend, ranks, count), steps, A.shape[0], True)
    sweep = _sweep(unit, is_coarse)
    for _ in range(math.ceil(math.log(accuracy.tolerance, _DECAY))):
        if (swept := product(R, sweep)) is None:
            return level, None
        R = _trimmed(swept, accuracy.tolerance)
    del unit, sweep, swept
    R = _restriction(R, scales, mode)
    if (coarse := product(R, product(A, P))) is None:
        return level, None
    return level._replace(P=Relaxer(P), R=Relaxer(R)), _thinned(coarse, accuracy)


def inherited_sizes(R: Csr, sizes: Array) -> Array:
    """The size of the terms whose rounding a coarse equation carries.

    It sums equations whose diagonal is 1. One that had nearly cancelled was scaled up for that.
    """
    factor = 1 / _USUAL_CANCELLATION
    if isinstance(R.backend, Executor):
        return run_on_rows(ReductionJob.INHERITED_SIZES, R, sizes.dtype, factor, sizes=sizes)
    largest = reduce_rows(R, abs(R.data) * sizes[R.pattern.indices], np.maximum)
    return np.maximum(1, factor * largest)


def _mode_or_ones(scales: Array, mode: Array | None) -> Array:
    return np.ones_like(scales) if mode is None else np.where(mode == 0, 1, mode)


def _normalized(A: Csr, scales: Array, mode: Array | None) -> Csr:
    """A with its columns scaled by the mode, and its rows so that the diagonal is 1."""
    if isinstance(A.backend, Executor):
        return run_on_entries(ReductionJob.NORMALIZED, A, A.data.dtype, scales=scales, mode=mode)
    factors = scales * abs(scales) / (mode := _mode_or_ones(scales, mode))
    return A._replace(data=A.data * factors[rows_of(A)] * mode[A.pattern.indices])


def _restriction(R: Csr, scales: Array, mode: Array | None) -> Csr:
    """From the restriction of the normalized equations to that of the level's own."""
    if isinstance(R.backend, Executor):
        return run_on_entries(ReductionJob.RESTRICTION, R, R.data.dtype, scales=scales, mode=mode)
    factors = scales * abs(scales) / _mode_or_ones(scales, mode)
    return R._replace(data=R.data * factors[R.pattern.indices])


def _weights(unit: Csr, scales: Array, is_coarse: Array) -> list[Array]:
    """Those of a damped Jacobi sweep over all points, and of a plain one over the fine points."""
    if isinstance(unit.backend, Executor):
        return [
            run_on_rows(job, unit, scales.dtype, _DAMPING, scales=scales, flags=is_coarse)
            for job in (ReductionJob.DAMPED_WEIGHTS, ReductionJob.FINE_WEIGHTS)
        ]
    inverse, sums = scales * abs(scales), reduce_rows(unit, abs(unit.data))
    return [inverse / np.maximum(1, _DAMPING * sums), inverse * ~is_coarse]


def _sweep(unit: Csr, is_coarse: Array) -> Csr:
    """`R @ sweep` is a Jacobi step towards the R for which `R @ unit` is 0 in the fine columns."""
    if isinstance(unit.backend, Executor):
        return run_and_prune(ReductionJob.SWEEP, unit, flags=is_coarse)
    is_diagonal, in_coarse = rows_of(unit) == unit.pattern.indices, is_coarse[unit.pattern.indices]
    data = np.where(is_diagonal, in_coarse, -unit.data * ~in_coarse)
    return unit._replace(data=data).without_zeros()


def _trimmed(R: Csr, tolerance: float) -> Csr:
    if isinstance(R.backend, Executor):
        return run_and_prune(ReductionJob.TRIMMED, R, tolerance)
    return R.where(abs(R.data) >= tolerance)


def _interpolation(unit: Csr, is_coarse: Array, mode: Array | None) -> Csr:
    """A fine point takes a mean of its coarse neighbours. The columns keep their fine numbers."""
    if isinstance(unit.backend, Executor):
        job = ReductionJob.INTERPOLATION
        return run_and_prune(job, unit, _INTERPOLATED, flags=is_coarse, mode=mode)
    row, column = rows_of(unit), unit.pattern.indices
    pulls = np.where(is_coarse[row], row == column, (-unit.data.real * is_coarse[column]).clip(0))
    pulls *= pulls >= _INTERPOLATED * reduce_rows(unit, pulls, np.maximum)[row]
    pulls /= np.where(sums := reduce_rows(unit, pulls), sums, 1)[row]
    mode = _mode_or_ones(np.empty(len(is_coarse), unit.data.dtype), mode)
    return unit._replace(data=pulls * mode[row]).without_zeros()


def _thinned(A: Csr, accuracy: Accuracy) -> Csr:
    tolerance, lumps = _THINNING * accuracy.tolerance, accuracy.lumps
    if isinstance(A.backend, Executor):
        return run_and_prune(ReductionJob.THINNED, A, tolerance, count=int(lumps))
    is_diagonal = (row := rows_of(A)) == A.pattern.indices
    is_small = abs(A.data) < tolerance * strongest_couplings(A)[row]
    diagonal = reduce_rows(A, A.data * (is_diagonal | is_small & lumps))
    return A._replace(data=np.where(is_diagonal, diagonal[row], A.data * ~is_small)).without_zeros()
