"""The tentative prolongator, and the damped Jacobi step that smooths it."""

from typing import NamedTuple

import numpy as np

from rocmini.primitives.compressed import row_indices
from rocmini.primitives.map import Map
from rocmini.primitives.scan import exclusive_scan
from rocmini.primitives.segmented import SegmentedSum
from rocmini.primitives.sort import POSITIONS, group_by_key
from rocmini.primitives.vectors import ramp, take
from rocmini.runtime.arrays import index_dtype
from rocmini.runtime.declarations import I32
from rocmini.runtime.executor import Array, Backend, Executor
from rocmini.sparse._storage.entries import Csr

from .rows import Job, reciprocals, reduce_rows, rows_of, run_on_rows
from .smoothing import l1_weights

DAMPING = 1.5  # on a spectrum that l1 scaling keeps within 1

SQUARES = Map(
    "multigrid_squares",
    "T mode, int32 group",
    "T part, R square",
    """
    part = T(group != 0) * mode, square = 0;
    for (R x : same_bits<Pack<R, sizeof(T) / sizeof(R)>>(part).item) square += x * x
    """,
)
LENGTHS = Map(
    "multigrid_lengths",
    "R square, R before, float64 limit",
    "bool is_kept, T length, R inverse",
    """
    const R root = square_root(square);
    is_kept = square > R(limit) * before, length = T(root), inverse = is_kept ? 1 / root : 0
    """,
)
NORMALIZE = Map(
    "multigrid_normalize", "int32 group, raw R inverse", "T part", "part = part * inverse[group]"
)
ENTRIES = Map(
    "multigrid_entries",
    "raw T basis, raw int32 group, raw int32 numbers, int64 width, int64 rows",
    "T value, int32 column, bool is_nonzero",
    """
    const i64 row = i / width, mode = i - row * width;
    value = basis[mode * rows + row], column = numbers[group[row] * width + mode];
    is_nonzero = !(value == T(0))
    """,
)


def tentative_prolongator(
    backend: Backend, group: Array, count: int, modes: Array
) -> tuple[Csr, Array]:
    """A QR factorisation of the modes on each aggregate. Returns Q, and R as the coarse modes.

    A mode that is linearly dependent there gets no column. Group 0 holds the unaggregated rows.
    """
    xp, (width, rows) = backend.xp, modes.shape
    edges, order = group_by_key(backend, group, count + 1, POSITIONS)
    summing = SegmentedSum(order.astype(edges.dtype, copy=False), edges)
    basis = backend.empty(modes.shape, modes.dtype)
    factors = xp.zeros((width, count + 1, width), modes.dtype)
    is_kept = backend.empty((count + 1, width), bool)
    for j, mode in enumerate(basis):
        squared = before = summing.of(backend, _squares(backend, group, modes[j], mode))
        for i in [*range(j)] * 2:  # twice, which makes Gram-Schmidt orthogonal to rounding
            overlap = summing.of(backend, basis[i].conj() * mode)
            mode -= overlap.take(group) * basis[i]
            factors[j, :, i] += overlap
        if j:
            squared = summing.of(backend, _squares(backend, group, mode, mode))
        _normalize(backend, group, squared, before, mode, is_kept[:, j], factors[j, :, j])

    numbers = exclusive_scan(backend, is_kept.ravel(), I32)
    data, columns, is_nonzero = _entries(backend, basis, group, numbers)
    indptr = ramp(backend, rows + 1, index_dtype(rows * width), 0, width)
    kept = row_indices(backend, numbers, int(numbers[-1]))
    coarse = backend.empty((width, kept.size), modes.dtype)
    for row, factor in zip(coarse, factors):
        take(backend, factor.ravel(), kept, row)
    return Csr.of(backend, data, columns, indptr, kept.size, True).where(is_nonzero), coarse


def _squares(backend: Backend, group: Array, mode: Array, part: Array) -> Array:
    """Writes the `part` of a mode that is on the aggregates, and returns its squared sizes."""
    if not isinstance(backend, Executor):
        return abs(np.multiply(mode, group > 0, out=part)) ** 2
    SQUARES(
        backend, mode, group, part, squares := backend.empty(mode.size, mode.dtype.char.lower())
    )
    return squares


def _normalize(
    backend: Backend,
    group: Array,
    squared: Array,
    before: Array,
    part: Array,
    is_kept: Array,
    length: Array,
) -> None:
    """Scales `part` to length 1 on each aggregate, or to 0 if only rounding is left of it."""
    limit = np.float64(1000 * np.finfo(part.dtype).eps) ** 2
    if isinstance(backend, Executor):
        inverse = backend.empty(squared.size, squared.dtype)
        LENGTHS(backend, squared, before, limit, is_kept, length, inverse)
        NORMALIZE(backend, group, inverse, part)
    else:
        is_kept[...], length[...] = squared > limit * before, np.sqrt(squared)
        part *= reciprocals(np, length.real, is_kept).take(group)


def _entries(backend: Backend, basis: Array, group: Array, numbers: Array) -> list[Array]:
    """The values and the columns of Q, row by row, and which of them are not zero."""
    if not isinstance(backend, Executor):
        columns = numbers[:-1].reshape(-1, len(basis)).take(group, axis=0)
        return [data := basis.T.ravel(), columns.ravel(), data != 0]
    results = [backend.empty(basis.size, dtype) for dtype in (basis.dtype, I32, bool)]
    ENTRIES(backend, basis.ravel(), group, numbers, *map(np.int64, basis.shape), *results)
    return results


class Filter(NamedTuple):
    """The filtered matrix keeps the strong connections, and lumps the weak ones on the diagonal."""

    is_strong: Array
    mode: Array  # the lumping preserves the product with this vector

    def jacobi_step(self, A: Csr, scales: Array) -> Csr:
        """`I - ω D⁻¹ A`, for the filtered A and its l1 diagonal. It has the pattern of A."""
        (backend, data, pattern), (is_strong, mode) = A, self
        if isinstance(backend, Executor):
            given = {"scales": scales, "mode": mode, "is_strong": is_strong}
            return A._replace(data=run_on_rows(Job.JACOBI_STEP, A, data.dtype, DAMPING, **given))
        is_diagonal = (row := rows_of(A)) == pattern.indices
        weak = reduce_rows(A, data * mode[pattern.indices] * ~is_strong)
        data = data * is_strong + (weak * reciprocals(np, mode, mode != 0))[row] * is_diagonal
        weights = l1_weights(A._replace(data=data), scales)
        return A._replace(data=is_diagonal - DAMPING * weights[row] * data)
