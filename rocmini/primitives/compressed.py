"""Converts between sorted keys and row pointers, as between COO and CSR."""

import functools

import numpy as np

from rocmini.runtime.arrays import check_size, index_dtype, offset_dtype
from rocmini.runtime.cards.target import Target
from rocmini.runtime.executor import Array, Backend, Executor
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.spec import Kernel, Step

from .map import Map, search

_THREADS = 128


_TILE = 4096  # entries whose rows a block finds


# Neighbouring threads take the same path until its last steps, so the search stays in cache.
FIND_STARTS = Map(
    "find_starts",
    "raw I row, int64 entries",
    "I start",
    search("at", "row", "0", "entries", "< (I)i") + "start = at",
)


@functools.cache
def _kernel(index: np.dtype, row: np.dtype) -> Kernel:
    file, size = "primitives/kernels/row_indices.cu", 2 * index.itemsize
    return Kernel.of(
        "row_indices", file, threads=_THREADS, lds_bytes=size, TILE=_TILE, Index=index, Row=row
    )


def plan_row_indices(index: np.dtype, rows: int, entries: int, target: Target) -> list[Step]:
    kernel = _kernel(index, offset_dtype(rows * index.itemsize))
    return [Step(kernel, ceil_div(entries, _TILE), ("indptr", "row"), (rows, entries))]


def row_indices(backend: Backend, indptr: Array, entries: int) -> Array:
    """The row of each entry; for CSC, its column. It has the dtype of `indptr`, if that fits."""
    rows = indptr.size - 1
    dtype = index_dtype(rows, indptr)
    if not isinstance(backend, Executor):
        return np.repeat(np.arange(rows, dtype=dtype), np.diff(indptr))[:entries]
    row, indptr = backend.empty(entries, dtype), backend.xp.ascontiguousarray(indptr, dtype)
    backend.bound(plan_row_indices, dtype, rows, entries)({"indptr": indptr, "row": row})
    return row


def is_mostly_empty(rows: int, entries: int) -> bool:
    """Whether an item for each row would cost far more than the entries do."""
    return rows > 2**20 + 4 * entries


def row_pointers(backend: Backend, row: Array, rows: int) -> Array:
    """The `indptr` of entries that are sorted by row."""
    check_size("the row pointers", (rows + 1,))
    xp, dtype = backend.xp, index_dtype(max(rows, row.size))
    if not row.size:
        return xp.zeros(rows + 1, dtype)
    if isinstance(backend, Executor):
        indptr = backend.empty(rows + 1, dtype)
        FIND_STARTS(backend, row.astype(dtype, copy=False), np.int64(row.size), indptr)
        return indptr
    if is_mostly_empty(rows, row.size):  # a search would take four times the result's memory
        edges = run_edges(backend, row)
        gaps = np.diff(row[edges[:-1]], prepend=-1, append=rows)
        return np.repeat(edges.astype(dtype), gaps)
    wanted = np.arange(rows + 1, dtype=dtype)
    return np.searchsorted(row.astype(dtype, copy=False), wanted).astype(dtype, copy=False)


def run_edges(backend: Backend, *keys: Array) -> Array:
    """Where each run of equal keys starts, then their number."""
    xp = backend.xp
    is_edge = xp.ones(keys[0].size + 1, bool)
    xp.not_equal(keys[0][1:], keys[0][:-1], out=is_edge[1:-1])
    for key in keys[1:]:
        is_edge[1:-1] |= key[1:] != key[:-1]
    return xp.flatnonzero(is_edge)
