"""What a matrix's entries show before any set-up: faults, symmetry, dominance and convection."""

import numpy as np

from rocmini.primitives.reductions import any_true, first_true, integer_sum
from rocmini.runtime.executor import Array, Executor
from rocmini.sparse._storage.entries import Csr

from .rows import Job, reduce_rows, rows_of, run_on_rows
from .smoothing import scales_of
from .strength import coupled_scales

_ROUNDING = 64  # in eps
_SKEW = 0.05  # of the diagonal, which on a square grid is a cell Péclet number of about 0.2
_SKEWED_ROWS = 0.1  # as a share of all


def is_dominant_and_hermitian(A: Csr) -> bool:
    """Whether A or -A is Hermitian with a dominant positive diagonal, and so semidefinite."""
    noise = _ROUNDING * np.finfo(A.data.dtype).eps
    return any(not any_true(A.backend, _lacks_dominance(A, sign, noise)) for sign in (1, -1))


def _lacks_dominance(A: Csr, sign: int, noise: float) -> Array:
    if isinstance(A.backend, Executor):
        return run_on_rows(Job.LACKS_DOMINANCE, A, bool, noise, count=sign)
    _, data, row, column, *_ = A.triplets()
    with np.errstate(all="ignore"):
        terms = np.where(row == column, np.float64(-sign * (1 + noise)) * data.real, abs(data))
        terms[~(abs(data - A.values_at(column, row).conj()) <= noise * abs(data))] = np.inf
        return ~(reduce_rows(A, terms) <= 0)


def is_hermitian(A: Csr) -> bool:
    """Whether A is Hermitian up to rounding, relative to its diagonal."""
    noise = _ROUNDING * np.finfo(A.data.dtype).eps
    return not any_true(A.backend, _skewed_rows(A, scales_of(A), noise, False))


def is_convective(A: Csr) -> bool:
    """Whether many rows are far from both Hermitian and complex symmetric, Dirichlet rows apart."""
    skewed = _skewed_rows(A, coupled_scales(A, scales_of(A)), _SKEW, True)
    return integer_sum(A.backend, skewed) > _SKEWED_ROWS * A.shape[0]


def _skewed_rows(A: Csr, scales: Array, limit: float, allows_symmetric: bool) -> Array:
    if isinstance(A.backend, Executor):
        return run_on_rows(Job.ASYMMETRY, A, bool, limit, count=+allows_symmetric, scales=scales)
    _, data, row, column, *_ = A.triplets()
    skews = abs(data - (mirrored := A.values_at(column, row)).conj())
    skews = np.minimum(skews, abs(data - mirrored)) if allows_symmetric else skews
    return reduce_rows(A, skews * abs(scales[column]), np.maximum) * abs(scales) > limit


def check_entries(A: Csr) -> None:
    """A row and column of zeros is allowed: a graph Laplacian has one for each isolated vertex."""
    backend, data, pattern = A
    if isinstance(backend, Executor) and not any_true(
        backend, run_on_rows(Job.IS_SUSPECT, A, bool)
    ):
        return
    if (at := first_true(backend, ~backend.xp.isfinite(data))) is not None:
        row = int(rows_of(A)[at])
        raise ValueError(f"A, as {data.dtype}, has a NaN or an infinity in row {row}")
    is_zero = A.kth_diagonal(0) == 0
    for index in (rows_of(A), pattern.indices) if any_true(backend, is_zero) else ():
        if (at := first_true(backend, is_zero.take(index) & (data != 0))) is not None:
            raise ValueError(f"A has a zero on its diagonal, in row {int(index[at])}")
