"""The tentative prolongator, and the damped Jacobi step that smooths it."""

import functools
from typing import NamedTuple

import numpy as np

from rocmini.primitives.compressed import row_indices
from rocmini.primitives.map import Map
from rocmini.primitives.scan import exclusive_scan
from rocmini.primitives.sort import POSITIONS, group_by_key
from rocmini.primitives.vectors import ramp, take
from rocmini.runtime.arrays import index_dtype, wide_dtype
from rocmini.runtime.declarations import I32
from rocmini.runtime.executor import Array, Backend, Executor
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.spec import Kernel
from rocmini.sparse._storage.entries import Csr

from .rows import (
    THREADS,
    Job,
    SystemJob,
    lanes_with_hubs,
    reciprocals,
    reduce_rows,
    rows_of,
    run_on_entries,
)
from .smoothing import l1_weights

DAMPING = 1.5  # on a spectrum that the weights keep within 1
# In eps. What cancels to noise is set to zero, or it would take up entries of the prolongator.
_NOISE, _DEPENDENT = 32, 1000

ENTRIES = Map(
    "multigrid_entries",
    "raw T basis, raw int32 group, raw int32 numbers, int64 width, int64 rows",
    "T value, int32 column, bool is_nonzero",
    """
    const i64 row = i / width, mode = i - row * width;
    value = basis[mode * rows + row], column = numbers[group[row] * width + mode];
    is_nonzero = group[row] && !(value == T(0))
    """,
)


@functools.cache
def plan_orthonormalizing(value: np.dtype, index: np.dtype, wave: int) -> Kernel:
    return Kernel.of(
        f"multigrid_orthonormalize_{value.name}",
        "sparse/linalg/_multigrid/kernels/orthonormalize.cu",
        threads=THREADS,
        WAVE=wave,
        Value=value,
        Wide=wide_dtype(value),
        Index=index,
    )


def tentative_prolongator(
    backend: Backend, group: Array, count: int, modes: Array
) -> tuple[Csr, Array, Array]:
    """A QR factorisation of the modes on each aggregate. Returns Q, and R as the coarse modes.

    A mode that is linearly dependent there gets no column, so it also returns each column's
    `aggregate * len(modes) + mode`. Group 0 holds the unaggregated rows.
    """
    (width, rows), basis = modes.shape, backend.copied(modes)
    edges, order = group_by_key(backend, group, count + 1, POSITIONS)
    factors, is_kept = _orthonormalize(Csr.of(backend, group, order, edges, rows, True), basis)
    numbers = exclusive_scan(backend, is_kept.ravel(), I32)
    data, columns, is_nonzero = _entries(backend, basis, group, numbers)
    indptr = ramp(backend, rows + 1, index_dtype(rows * width), 0, width)
    kept = row_indices(backend, numbers, int(numbers[-1]))
    coarse = backend.empty((width, kept.size), modes.dtype)
    for row, factor in zip(coarse, factors):
        take(backend, factor.ravel(), kept, row)
    return Csr.of(backend, data, columns, indptr, kept.size, True).where(is_nonzero), coarse, kept


def _orthonormalize(members: Csr, basis: Array) -> tuple[Array, Array]:
    """In place. Returns the factors R, and flags the modes of which more than rounding is left.

    `members` has a row for each aggregate, and its values are the group of each unknown.
    """
    (backend, group, pattern), groups, (width, rows) = members, members.shape[0], basis.shape
    factors = backend.xp.zeros((width, groups, width), basis.dtype)
    is_kept = backend.empty((groups, width), bool)
    noise, limit = (np.array([_NOISE, _DEPENDENT], float) * np.finfo(basis.dtype).eps) ** 2
    if isinstance(backend, Executor):
        lanes = lanes_with_hubs(members)
        backend.launch(
            plan_orthonormalizing(basis.dtype, pattern.indices.dtype, backend.target.wave),
            ceil_div(groups * lanes, THREADS),
            *(*pattern.arrays, groups, lanes.bit_length() - 1, width, rows, noise, limit),
            *(basis, factors, is_kept),
        )
        return factors, is_kept

    def dot(x: Array, y: Array) -> Array:
        return reduce_rows(members, (x.conj() * y.astype(wide_dtype(y.dtype)))[pattern.indices])

    def unless_noise(x: Array, scale: Array) -> Array:
        return x * (abs(x) ** 2 > noise * scale)

    basis *= group > 0
    for j, mode in enumerate(basis):
        before = dot(mode, mode).real
        for i, earlier in enumerate(basis[:j]):
            factors[j, :, i] = overlap = unless_noise(dot(earlier, mode), before)
            mode[...] = unless_noise(mode - overlap[group] * earlier, abs(mode) ** 2)
        factors[j, :, j] = length = np.sqrt(square := dot(mode, mode).real)
        is_kept[:, j] = square > limit * before
        mode *= reciprocals(np, length, is_kept[:, j])[group]
    return factors, is_kept


def _entries(backend: Backend, basis: Array, group: Array, numbers: Array) -> list[Array]:
    """The values and the columns of Q, row by row, and which of them are not zero."""
    if not isinstance(backend, Executor):
        columns = numbers[:-1].reshape(-1, len(basis)).take(group, axis=0)
        return [data := basis.T.ravel(), columns.ravel(), data != 0]
    results = [backend.empty(basis.size, dtype) for dtype in (basis.dtype, I32, bool)]
    ENTRIES(backend, basis.ravel(), group, numbers, *map(np.int64, basis.shape), *results)
    return results


def jacobi_step(A: Csr, weights: Array) -> Csr:
    """`I - ω W A`, for the smoother's weights W."""
    if isinstance(A.backend, Executor):
        return run_on_entries(SystemJob.JACOBI_STEP, A, A.data.dtype, DAMPING, mode=weights)
    is_diagonal = (row := rows_of(A)) == A.pattern.indices
    return A._replace(data=is_diagonal - DAMPING * weights[row] * A.data)


class Filter(NamedTuple):
    """The filtered matrix keeps the strong connections, and lumps the weak ones on the diagonal."""

    is_strong: Array
    mode: Array  # the lumping preserves the product with this vector

    def jacobi_step(self, A: Csr, scales: Array) -> Csr:
        """`I - ω D⁻¹ A`, for the filtered A and its l1 diagonal. It has the pattern of A."""
        (backend, data, pattern), (is_strong, mode) = A, self
        if isinstance(backend, Executor):
            given = {"scales": scales, "mode": mode, "flags": is_strong}
            return run_on_entries(Job.FILTERED_STEP, A, data.dtype, DAMPING, **given)
        is_diagonal = (row := rows_of(A)) == pattern.indices
        weak = reduce_rows(A, data * mode[pattern.indices] * ~is_strong)
        data = data * is_strong + (weak * reciprocals(np, mode, mode != 0))[row] * is_diagonal
        weights = l1_weights(A._replace(data=data), scales)
        return A._replace(data=is_diagonal - DAMPING * weights[row] * data)
