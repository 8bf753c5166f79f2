"""Builds the levels, down to one that is small enough to invert."""

import numpy as np

from rocmini.primitives.reductions import any_true, first_true
from rocmini.runtime.executor import Array, Executor
from rocmini.sparse._storage.entries import Csr

from .coarsening import Coarsening, coarsening_of
from .cycle import Level, Relaxer
from .rows import Job, reduce_rows, rows_of, run_on_rows
from .smoothing import l1_weights, scales_of

DENSE_ROWS = 128
_MAX_LEVELS = 25
_ROUNDING = 16  # in eps: the error of a coarse entry, relative to the terms that it sums
_ASYMMETRY = 64  # in eps


def build_hierarchy(
    A: Csr, modes: Array, known: list[Coarsening] | None = None
) -> tuple[list[Level], list[Coarsening]]:
    """A must be canonical. Given the `known` coarsenings, only the values are recomputed."""
    noise = _ROUNDING * np.finfo(A.data.dtype).eps
    levels, coarsenings = list[Level](), list[Coarsening]()
    sizes = _diagonal_sizes(A)  # the magnitude of the terms that each diagonal entry sums
    while A.shape[0] > DENSE_ROWS:
        scales = scales_of(A, sizes, noise)
        level, coarsening = Level(Relaxer(A), l1_weights(A, scales)), None
        if known is not None:
            coarsening = known[len(levels)] if len(levels) < len(known) else None
        elif len(levels) + 1 < _MAX_LEVELS:
            coarsening, modes = coarsening_of(A, scales, modes) or (None, None)
        if coarsening is None:
            return [*levels, level], coarsenings
        P, R, A = coarsening.galerkin(A, scales)
        levels.append(level._replace(P=Relaxer(P), R=Relaxer(R)))
        coarsenings.append(coarsening)
        sizes = _coarse_sizes(R, sizes)
    return [*levels, Level(Relaxer(A), None, inverse=_inverse(A, sizes, noise))], coarsenings


def _coarse_sizes(R: Csr, sizes: Array) -> Array:
    if isinstance(R.backend, Executor):
        return run_on_rows(Job.COARSE_SIZES, R, sizes.dtype, sizes=sizes)
    return reduce_rows(R, abs(R.data) ** 2 * sizes[R.pattern.indices])


def is_hermitian(A: Csr) -> bool:
    """Whether A is Hermitian up to rounding, relative to its diagonal."""
    scales, noise = scales_of(A), _ASYMMETRY * np.finfo(A.data.dtype).eps
    if isinstance(A.backend, Executor):
        return not any_true(A.backend, run_on_rows(Job.ASYMMETRY, A, bool, noise, scales=scales))
    _, data, row, column, *_ = A.triplets()
    errors = abs(data - A.values_at(column, row).conj())
    return not (errors * abs(scales[row]) * abs(scales[column]) > noise).any()


def _diagonal_sizes(A: Csr) -> Array:
    """It raises for a bad entry, which most matrices can be cleared of in one launch."""
    has_kernel = isinstance(A.backend, Executor) and A.data.size
    if has_kernel and not any_true(A.backend, run_on_rows(Job.IS_SUSPECT, A, bool)):
        return run_on_rows(Job.DIAGONAL_SIZES, A, np.finfo(A.data.dtype).dtype)
    return abs(_checked_diagonal(A))


def _checked_diagonal(A: Csr) -> Array:
    """A row and column of zeros is allowed: a graph Laplacian has one for each isolated vertex."""
    backend, data, pattern = A
    if (at := first_true(backend, ~backend.xp.isfinite(data))) is not None:
        row = int(rows_of(A)[at])
        raise ValueError(f"A, as {data.dtype}, has a NaN or an infinity in row {row}")
    is_zero = (diagonal := A.kth_diagonal(0)) == 0
    for index in (rows_of(A), pattern.indices) if any_true(backend, is_zero) else ():
        if (at := first_true(backend, is_zero.take(index) & (data != 0))) is not None:
            raise ValueError(f"A has a zero on its diagonal, in row {int(index[at])}")
    return diagonal


def _inverse(A: Csr, sizes: Array, noise: float) -> Relaxer:
    """A pseudo-inverse, since a singular problem stays so on every level."""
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
    return Relaxer(Csr.of(backend, data, indices, indptr, rows, True))
