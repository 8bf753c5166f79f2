"""Builds the levels by either method, down to one that is small enough to invert."""

import math
from typing import NamedTuple

import numpy as np

from rocmini.runtime.executor import Array, Executor
from rocmini.sparse._storage.entries import Csr

from .coarsening import Coarsening, Space, coarsening_of
from .cycle import Level, Relaxer
from .reduction import Accuracy, inherited_sizes, reduced_level
from .rows import Job, reduce_rows, run_on_rows
from .smoothing import chebyshev, jacobi_weights, l1_weights, scales_of
from .strength import coupled_scales

DENSE_ROWS = 128
_MAX_LEVELS = 40
_ROUNDING = 16  # in eps: the error of a coarse entry, relative to the terms that it sums
_SCALAR_DEGREE, _SYSTEM_DEGREE = 2, 4
# A system's cycle visits a level twice if it has this much fewer rows, up to a total of visits.
_SHRINKAGE, _MAX_VISITS = 3, 4
# Limits on AIR, for each entry of A, with an allowance for small matrices.
_PRODUCTS_PER_ENTRY, _MAX_COMPLEXITY, _FEW_ENTRIES = 512, 40, 2**15


class Hierarchy(NamedTuple):
    method: str
    levels: list[Level]
    coarsenings: list[Coarsening] | None = None  # those of aggregation, which new values can reuse

    @property
    def has_stalled(self) -> bool:
        return self.levels[-1].inverse is None


def by_aggregation(
    A: Csr, space: Space, known: list[Coarsening] | None = None, is_cautious: bool = False
) -> Hierarchy:
    """Given the `known` coarsenings, only the values are recomputed.

    A system's smoother rests on an estimate, unless it `is_cautious`.
    """
    noise, is_system = _ROUNDING * np.finfo(A.data.dtype).eps, space.nodes is not None
    method = "smoothed aggregation" + f" of nodes, with {len(space.modes)} modes" * is_system
    built = Hierarchy(method + " and l1 weights" * is_cautious, [], coarsenings := [])
    levels, sizes = built.levels, _diagonal_sizes(A)  # of the terms that each diagonal entry sums
    while A.shape[0] > DENSE_ROWS:
        relaxer, scales = Relaxer(A), scales_of(A, sizes, noise)
        coupled = coupled_scales(A, scales) if is_system else scales
        if is_system and not is_cautious:
            weights = jacobi_weights(relaxer, scales, coupled)
        else:
            weights = l1_weights(A, scales)
        sweeps = chebyshev(_SYSTEM_DEGREE if is_system else _SCALAR_DEGREE, weights)
        level, coarsening = Level(relaxer, sweeps, sweeps), None
        if known is not None:
            coarsening = known[len(levels)] if len(levels) < len(known) else None
        elif len(levels) + 1 < _MAX_LEVELS:
            coarsening, space = coarsening_of(A, coupled, space) or (None, space)
        if coarsening is None:
            levels.append(level)
            return built
        P, R, A = coarsening.galerkin(A, scales, weights)
        is_cheap = DENSE_ROWS < A.shape[0] <= P.shape[0] / _SHRINKAGE
        may_repeat = is_system and math.prod(above.visits for above in levels) < _MAX_VISITS
        visits = 2 if is_cheap and may_repeat else 1
        levels.append(level._replace(P=Relaxer(P), R=Relaxer(R), visits=visits))
        coarsenings.append(coarsening)
        sizes = _coarse_sizes(R, sizes)
    levels.append(_coarsest(A, sizes, noise))
    return built


def by_reduction(A: Csr, mode: Array | None, accuracy: Accuracy) -> Hierarchy:
    method = f"approximate ideal restriction (AIR), to a tolerance of {accuracy.tolerance:g}"
    built = Hierarchy(method + ", without lumping" * (not accuracy.lumps), [])
    levels, info, entries = built.levels, np.finfo(A.data.dtype), A.data.size + _FEW_ENTRIES
    # The noise allows for the rounding of many levels.
    sizes, noise, room = _diagonal_sizes(A), float(info.eps) ** 0.5, _MAX_COMPLEXITY * entries
    while A.shape[0] > DENSE_ROWS:
        room -= A.data.size
        budget = _PRODUCTS_PER_ENTRY * entries if room > 0 and len(levels) + 1 < _MAX_LEVELS else 0
        level, coarse = reduced_level(A, scales_of(A, sizes, noise), mode, accuracy, budget)
        levels.append(level)
        if coarse is None or level.R is None:
            return built
        A, mode, sizes = coarse, None, inherited_sizes(level.R.matrix, sizes)
    levels.append(_coarsest(A, sizes, noise))
    return built


def _coarse_sizes(R: Csr, sizes: Array) -> Array:
    if isinstance(R.backend, Executor):
        return run_on_rows(Job.COARSE_SIZES, R, sizes.dtype, sizes=sizes)
    return reduce_rows(R, abs(R.data) ** 2 * sizes[R.pattern.indices])


def _diagonal_sizes(A: Csr) -> Array:
    if isinstance(A.backend, Executor):
        return run_on_rows(Job.DIAGONAL_SIZES, A, np.finfo(A.data.dtype).dtype)
    return abs(A.kth_diagonal(0))


def _coarsest(A: Csr, sizes: Array, noise: float) -> Level:
    """With a pseudo-inverse, since a singular problem stays so on every level."""
    backend, rows, dtype = A.backend, A.shape[0], A.data.dtype
    dense = np.zeros(A.shape, np.promote_types(dtype, float))
    _, data, row, column, *_ = A.triplets()
    dense[backend.download(row), backend.download(column)] = backend.download(data)
    if not np.isfinite(dense).all():
        raise ValueError(f"A's entries overflow {dtype} on the coarse levels; scale them down")
    sizes = backend.download(sizes).astype(float)
    scales = np.where(sizes > 0, sizes, np.inf) ** -0.5
    scaled = scales[:, None] * dense * scales
    left, values, right = np.linalg.svd(scaled)
    inverse = ((left / np.where(values > noise, values, np.inf)) @ right).conj().T
    inverse = scales[:, None] * inverse * scales
    if np.allclose(scaled, scaled.conj().T, 0, noise):
        inverse = (inverse + inverse.conj().T) / 2
    steps = np.arange(rows + 1, dtype=np.int32)
    indices, indptr = np.tile(steps[:-1], rows), rows * steps
    data, indices, indptr = map(backend.upload, (inverse.astype(dtype).ravel(), indices, indptr))
    inverse = Relaxer(Csr.of(backend, data, indices, indptr, rows, True))
    return Level(Relaxer(A), [], [], inverse=inverse)
