"""Selects rows and columns. A selection is a `range` or a vector of indices, within bounds."""

import functools
from typing import Any

import numpy as np

from rocmini.primitives.compressed import is_mostly_empty, row_indices
from rocmini.primitives.map import Map
from rocmini.primitives.reductions import integer_sum
from rocmini.primitives.scan import exclusive_scan
from rocmini.primitives.sort import POSITIONS, radix_sort
from rocmini.runtime.arrays import check_size, index_dtype
from rocmini.runtime.declarations import I64
from rocmini.runtime.executor import Array, Backend, Executor
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.spec import Kernel
from rocmini.sparse._common.arguments import survey
from rocmini.sparse._storage.entries import Coo, Csr

_THREADS, _ITEMS = 256, 4

ROW_EXTENTS = Map(
    "row_extents",
    "J row, raw I indptr",
    "W start, I length",
    "start = indptr[row]; length = indptr[row + 1] - start",
)
NUMBER_COLUMNS = Map("number_columns", "J column", "raw I table", "table[column] = i + 1")
# A bad row or row pointer gives a length of `too_many`, which the total then shows. A
# pointer is compared with both of its neighbours.
PICK_ROWS = Map(
    "pick_rows",
    "J chosen, raw I indptr, int64 rows, int64 entries, int64 too_many",
    "int64 start, int64 length",
    """
    const i64 row = chosen + (chosen < 0 ? rows : 0), inside = u64(row) < u64(rows) ? row : 0;
    const i64 first = indptr[inside], stop = indptr[inside + 1];
    const i64 before = indptr[inside - (inside > 0)], after = indptr[smaller(inside + 2, rows)];
    const bool is_ordered = before <= first && first <= stop && stop <= after && (inside || !first);
    const bool is_valid = row == inside && is_ordered && 0 <= first && stop <= entries;
    start = first, length = is_valid ? smaller(stop - first, too_many) : too_many
    """,
)
COPY_RUNS = Map(
    "copy_runs",
    "I run, raw I indptr, raw int64 starts, raw T data, raw W indices",
    "T value, W column",
    """
    const i64 source = starts[run] + (i - indptr[run]);
    value = data[source];
    column = indices[source]
    """,
)


def as_vector(backend: Backend, chosen: Any) -> Array:
    if not isinstance(chosen, range):
        return chosen
    check_size("the chosen rows", (len(chosen),))
    step = chosen.step if len(chosen) > 1 else 1  # which may be too large for int64
    if step == 1 and chosen.start < 2**52:  # `arange` works its length out in floats
        return backend.xp.arange(chosen.start, chosen.start + len(chosen), dtype=I64)
    return backend.xp.arange(len(chosen), dtype=I64) * step + chosen.start


def row_extents(
    backend: Backend, indptr: Array, chosen: Array, start: np.dtype
) -> tuple[Array, Array]:
    """The start, in that type, and the length of each chosen row."""
    if not isinstance(backend, Executor):
        return indptr[chosen].astype(start), indptr[1:][chosen] - indptr[chosen]
    extents = backend.empty(chosen.size, start), backend.empty(chosen.size, indptr.dtype)
    ROW_EXTENTS(backend, chosen, indptr, *extents)
    return extents


def concatenate_runs(
    backend: Backend, data: Array, indices: Array, starts: Array, lengths: Array
) -> tuple[Array, Array, Array]:
    """Concatenates runs of `data` and of `indices`, and also returns the runs' `indptr`."""
    indptr = exclusive_scan(backend, lengths, I64)
    return _copy_runs(backend, data, indices, starts, indptr, int(indptr[-1]))


def _copy_runs(
    backend: Backend, data: Array, indices: Array, starts: Array, indptr: Array, count: int
) -> tuple[Array, Array, Array]:
    indptr = indptr.astype(index_dtype(max(count, starts.size)), copy=False)
    run = row_indices(backend, indptr, count)
    if not isinstance(backend, Executor):
        source = (starts - indptr[:-1])[run] + np.arange(count)
        return data[source], indices[source], indptr
    values = backend.empty(count, data.dtype)
    columns = run if run.dtype == indices.dtype else backend.empty(count, indices.dtype)
    COPY_RUNS(backend, run, indptr, starts, data, indices, values, columns)
    return values, columns, indptr


def pick_rows(matrix: Csr, chosen: Array) -> Csr | None:
    """As `select_rows` on a device, for unchecked indices. It synchronizes only once.

    It returns None if an index or a row pointer that it meets may be out of range.
    """
    (backend, data, pattern), rows = matrix, matrix.shape[0]
    if not (isinstance(backend, Executor) and chosen.size and rows):
        return None
    starts, lengths = (backend.empty(chosen.size, I64) for _ in range(2))
    numbers = map(np.int64, (rows, data.size, too_many := 2**62 // chosen.size))
    PICK_ROWS(backend, chosen, pattern.indptr, *numbers, starts, lengths)
    indptr = exclusive_scan(backend, lengths, I64)
    if (count := int(indptr[-1])) >= too_many:
        return None
    arrays = _copy_runs(backend, data, pattern.indices, starts, indptr, count)
    return Csr.of(backend, *arrays, pattern.columns, pattern.canonical or None)


def select_rows(matrix: Csr, chosen: Any) -> Csr:
    backend, data, pattern = matrix
    if isinstance(chosen, range) and chosen == range(matrix.shape[0]):
        return matrix
    if isinstance(chosen, range) and chosen and chosen.step == 1:
        indptr = pattern.indptr[chosen.start : chosen.stop + 1]
        kept = slice(start := int(indptr[0]), int(indptr[-1]))
        arrays = backend.copied(data[kept]), backend.copied(pattern.indices[kept]), indptr - start
    else:
        extents = row_extents(backend, pattern.indptr, as_vector(backend, chosen), I64)
        arrays = concatenate_runs(backend, data, pattern.indices, *extents)
    return Csr.of(backend, *arrays, pattern.columns, pattern.canonical or None)


def select_columns(matrix: Csr, chosen: Any) -> Csr:
    backend, data, pattern = matrix
    xp, columns = backend.xp, len(chosen)
    if not columns or not data.size:
        return Csr.empty(backend, (matrix.shape[0], columns), data.dtype)
    if isinstance(chosen, range) and chosen == range(pattern.columns):
        return matrix
    has_room = isinstance(backend, Executor) and not is_mostly_empty(pattern.columns, data.size)
    if has_room and (kept := _distinct_columns(matrix, chosen)) is not None:
        return kept
    if isinstance(chosen, range):
        return _slice_columns(matrix, chosen)
    # Searching the sorted selection needs no table as long as a row.
    chosen = chosen.astype(pattern.indices.dtype, copy=False)
    wanted, order = radix_sort(backend, chosen, pattern.columns, POSITIONS)
    firsts = xp.searchsorted(wanted, pattern.indices)
    ends = exclusive_scan(backend, xp.searchsorted(wanted, pattern.indices, "right") - firsts, I64)
    count = int(ends[-1])
    source = row_indices(backend, ends, count)
    indices = order.take((firsts - ends[:-1]).take(source) + xp.arange(count))
    return Csr.of(backend, data.take(source), indices, ends.take(pattern.indptr), columns, None)


@functools.cache
def plan_keeping(value: np.dtype, index: np.dtype, wave: int) -> Kernel:
    return Kernel.of(
        f"keep_columns_{value.name}",
        "sparse/_algorithms/kernels/keep_columns.cu",
        threads=_THREADS,
        WAVE=wave,
        ITEMS=_ITEMS,
        Value=value,
        Index=index,
    )


def _distinct_columns(matrix: Csr, chosen: Any) -> Csr | None:
    """Returns None if a column is chosen twice. The scratch is under half a byte for each entry."""
    backend, data, pattern = matrix
    assert isinstance(backend, Executor)
    xp, index, wave = backend.xp, pattern.indices.dtype, backend.target.wave
    if len(chosen) > pattern.columns:
        return None
    table, is_range = xp.zeros(pattern.columns, index), isinstance(chosen, range)
    NUMBER_COLUMNS(backend, as_vector(backend, chosen), table)
    ascends = chosen.step > 0 if is_range else survey(backend, chosen, 0, table.size).increasing
    if not (is_range or ascends) and integer_sum(backend, table != 0) < len(chosen):
        return None

    kernel, rows = plan_keeping(data.dtype, index, wave), matrix.shape[0]
    tiles, words = ceil_div(data.size, _THREADS * _ITEMS), ceil_div(data.size, wave)
    marks, counts = backend.empty(words, np.uint64), backend.empty(words, np.uint8)
    arrays = map(xp.ascontiguousarray, (data, *pattern.arrays))
    common = table, *arrays, data.size, rows, marks, counts
    backend.launch(kernel, tiles, *common, None, None, None, None)
    count = int((before := exclusive_scan(backend, counts, index))[-1])
    indptr = backend.empty(rows + 1, index)
    kept = backend.empty(count, data.dtype), backend.empty(count, index), indptr
    backend.launch(kernel, tiles + ceil_div(rows + 1, _THREADS), *common, before, *kept)
    return Csr.of(backend, *kept, len(chosen), (ascends and pattern.canonical) or None)


def select_triplets(triplets: Coo, rows: Any, columns: Any) -> Coo:
    """Selects without sorting the entries or allocating row pointers, so an axis may be huge."""
    in_order = all(isinstance(c, range) and c.step > 0 for c in (rows, columns))
    canonical = triplets.canonical and in_order
    for chosen in (rows, columns):
        triplets = triplets.transposed()
        backend, data, row, col, shape, _ = triplets
        if isinstance(chosen, range) and chosen == range(shape[1]):
            continue
        # All the entries as one row, whose values are their positions.
        numbers, ends = (backend.xp.arange(n, dtype=I64) for n in (data.size, 2))
        line = Csr.of(backend, numbers, col, ends * data.size, shape[1], None)
        _, source, pattern = select_columns(line, chosen)
        kept = data.take(source), row.take(source), pattern.indices
        triplets = Coo(backend, *kept, (shape[0], len(chosen)))
    return triplets._replace(canonical=canonical)


def _slice_columns(matrix: Csr, chosen: range) -> Csr:
    first, last, step = chosen[0], chosen[-1], chosen.step if len(chosen) > 1 else 1
    column = matrix.pattern.indices
    keep = (column >= min(first, last)) & (column <= max(first, last))
    if abs(step) > 1:
        keep &= (column - first) % step == 0
    backend, data, pattern = matrix.where(keep)
    indices = pattern.indices - first if step == 1 else (pattern.indices - first) // step
    canonical = (step > 0 and pattern.canonical) or None
    return Csr.of(backend, data, indices, pattern.indptr, len(chosen), canonical)
