"""`Coo` and `Csr`, the plain forms that algorithms work on, and their conversions.

Nothing here writes to its input, and a result may share arrays with it.
"""

from typing import Any, NamedTuple

import numpy as np

from rocmini.primitives.compressed import (
    FIND_STARTS,
    is_mostly_empty,
    plan_row_indices,
    row_indices,
    row_pointers,
    run_edges,
)
from rocmini.primitives.map import Map, map_step, search
from rocmini.primitives.scan import exclusive_scan
from rocmini.primitives.segmented import SegmentedSum
from rocmini.primitives.sort import POSITIONS, group_by_key, plan_sort, radix_argsort, radix_sort
from rocmini.primitives.vectors import take
from rocmini.runtime.arrays import check_size, index_dtype
from rocmini.runtime.cards.target import Target
from rocmini.runtime.declarations import I64
from rocmini.runtime.executor import Array, Backend, Executor
from rocmini.runtime.importing import scipy
from rocmini.runtime.spec import Scratch, Step
from rocmini.sparse._common.pattern import positions

from .structures import CsrPattern

MARK_LEADERS = Map(
    "mark_leaders",
    "raw I row, raw J column",
    "bool leads",
    "leads = i == 0 || row[i] != row[i - 1] || column[i] != column[i - 1]",
)
KEEP_LEADERS = Map(
    "keep_leaders",
    "bool leads, raw I row, raw J column, raw W ranks, int64 entries",
    "raw W edges, raw I rows, raw J columns",
    """
    const W rank = ranks[i];
    if (leads) edges[rank] = i, rows[rank] = row[i], columns[rank] = column[i];
    if (i == entries - 1) edges[ranks[entries]] = entries
    """,
)
KEEP_ENTRIES = Map(
    "keep_entries",
    "T value, I column, raw I ranks",
    "raw T data, raw I indices",
    """
    const I rank = ranks[i];
    if (ranks[i + 1] > rank) data[rank] = value, indices[rank] = column
    """,
)
TAKE_DIAGONAL = Map(
    "take_diagonal",
    "raw T data, raw I indices, raw I indptr, int64 top, int64 left",
    "T value",
    f"""
    const I stop = indptr[top + i + 1], column = left + i;
    {search("at", "indices", "indptr[top + i]", "stop", "< column")}
    value = T(0);
    if (at < stop && indices[at] == column) value = data[at]
    """,
)
TAKE_FOUND = Map(
    "take_found", "int64 at, raw T data", "T value", "value = at < 0 ? T(0) : data[at]"
)


class Coo(NamedTuple):
    backend: Backend
    data: Array
    row: Array
    col: Array
    shape: tuple[int, int]
    canonical: bool = False  # known to be unique and in row-major order

    def transposed(self, really: bool = True) -> "Coo":
        return (
            Coo(self.backend, self.data, self.col, self.row, self.shape[::-1]) if really else self
        )

    def take(self, chosen: Array) -> "Coo":
        data, row, col = (array.take(chosen) for array in (self.data, self.row, self.col))
        return self._replace(data=data, row=row, col=col)

    def where(self, keep: Array) -> "Coo":
        return self.take(self.backend.xp.flatnonzero(keep))

    def broadcast(self, shape: tuple[int, ...]) -> "Coo":
        """A single row or column is repeated to fill `shape`. A longer axis is left alone."""
        wide = self._repeat_row(shape[0])
        return wide.transposed()._repeat_row(shape[1]).transposed()

    def _repeat_row(self, rows: int) -> "Coo":
        backend, data, _, col, shape, _ = self
        if shape[0] != 1 or rows == 1:
            return self
        check_size("the repeated entries", size := (rows, data.size))
        xp, steps = backend.xp, backend.xp.arange(rows, dtype=index_dtype(rows))[:, None]
        data, row, col = (xp.broadcast_to(a, size).flatten() for a in (data, steps, col))
        return Coo(backend, data, row, col, (rows, shape[1]))

    def summed(self) -> "Coo":
        """In canonical form. Repeated entries are added in the order in which they are stored."""
        if self.canonical or self.data.size < 2:
            return self._replace(canonical=True)
        summing, row, col = self.summing()
        return Coo(self.backend, summing.of(self.backend, self.data), row, col, self.shape, True)

    def summing(self) -> tuple[SegmentedSum, Array, Array]:
        """The segmented sum that merges repeated entries, and each sum's row and column."""
        row, col, order = self.row_major(POSITIONS)
        edges, row, col = _distinct_pairs(self.backend, row, col, order.dtype) or (None, row, col)
        return SegmentedSum(order, edges), row, col

    def sorted(self) -> "Coo":
        """In row-major order. Repeated entries are kept, in the order in which they are stored."""
        row, col, data = self.row_major(self.data)
        return self._replace(data=data, row=row, col=col)

    def row_major(self, payload: Array | None) -> list[Array]:
        """The rows, the columns and a payload, sorted into row-major order."""
        backend, _, row, col, (rows, columns), _ = self
        if isinstance(backend, Executor) or rows * columns >= 2**63:
            col, row, payload = radix_sort(backend, col, columns, row, payload)
            return radix_sort(backend, row, rows, col, payload)
        order = radix_argsort(backend, row.astype(I64) * columns + col, rows * columns)
        return [
            row.take(order),
            col.take(order),
            order if payload is POSITIONS else payload.take(order),
        ]

    def by_rows(self, in_order: bool = False) -> "Csr":
        """Converts to CSR, keeping repeated entries. `in_order` says that `row` is sorted."""
        backend, data, row, col, (rows, columns), canonical = self
        if canonical or in_order:
            indptr = row_pointers(backend, row, rows)
        else:
            indptr, col, data = group_by_key(backend, row, rows, col, data)
        return Csr.of(backend, data, col, indptr, columns, canonical or None)

    def compressed(self) -> "Csr":
        """In canonical CSR form."""
        is_thin = is_mostly_empty(self.shape[0], self.data.size)
        if isinstance(self.backend, Executor) or self.canonical or is_thin:
            index = index_dtype(max(self.shape))  # before the sort, which then moves less
            row, col = (array.astype(index, copy=False) for array in (self.row, self.col))
            return self._replace(row=row, col=col).summed().by_rows()
        matrix = scipy.sparse.csr_array((self.data, (self.row, self.col)), self.shape)
        return Csr.from_scipy(self.backend, matrix)


class Csr(NamedTuple):
    backend: Backend
    data: Array
    pattern: CsrPattern

    @classmethod
    def of(
        cls,
        backend: Backend,
        data: Array,
        indices: Array,
        indptr: Array,
        columns: int,
        canonical: bool | None,
    ) -> "Csr":
        """From arrays that are known to be valid, with the narrowest indices that will do."""
        dtype = index_dtype(max(indptr.size - 1, columns, indices.size))
        indices, indptr = indices.astype(dtype, copy=False), indptr.astype(dtype, copy=False)
        return cls(backend, data, CsrPattern(indices, indptr, columns, canonical))

    @classmethod
    def empty(cls, backend: Backend, shape: tuple[int, int], dtype: Any) -> "Csr":
        check_size("the row pointers", (shape[0] + 1,))
        xp, index = backend.xp, index_dtype(max(shape))
        arrays = xp.zeros(0, dtype), xp.zeros(0, index), xp.zeros(shape[0] + 1, index)
        return cls.of(backend, *arrays, shape[1], True)

    @classmethod
    def from_scipy(cls, backend: Backend, matrix: Any) -> "Csr":
        """Takes over a CSR matrix that the host has just computed."""
        matrix.sum_duplicates()
        return cls.of(backend, matrix.data, matrix.indices, matrix.indptr, matrix.shape[1], True)

    @classmethod
    def diagonal(cls, backend: Backend, data: Array) -> "Csr":
        """A diagonal matrix. Its pattern's properties are preset, so no later call synchronizes."""
        check_size("the row pointers", (data.size + 1,))
        steps = backend.xp.arange(data.size + 1, dtype=index_dtype(data.size))
        pattern = CsrPattern(steps[:-1], steps, data.size, True, min(1, data.size))
        pattern._diagonal = True
        return cls(backend, data, pattern)

    @classmethod
    def stacked(cls, parts: list["Csr"]) -> "Csr":
        """Stacks matrices of one dtype and one width vertically."""
        backend, _, pattern = parts[0]
        if len(parts) == 1:
            return parts[0]
        data = backend.empty(sum(part.data.size for part in parts), parts[0].data.dtype)
        indices = backend.empty(data.size, index_dtype(pattern.columns))
        index = index_dtype(data.size)
        indptr, top, start = backend.empty(sum(part.shape[0] for part in parts) + 1, index), 0, 0
        for part in parts:
            pointers = indptr[top:][: part.shape[0] + 1]
            backend.xp.add(part.pattern.indptr, index.type(start), out=pointers)
            # CuPy's `concatenate` takes longer than plain copies.
            top, span = top + part.shape[0], slice(start, start := start + part.data.size)
            data[span], indices[span] = part.data, part.pattern.indices
        canonical = all(part.pattern.canonical for part in parts) or None
        return cls.of(backend, data, indices, indptr, pattern.columns, canonical)

    @property
    def shape(self) -> tuple[int, int]:
        return self.pattern.shape

    def to_scipy(self) -> Any:
        return scipy.sparse.csr_array((self.data, *self.pattern.arrays), self.shape)

    def astype(self, dtype: Any) -> "Csr":
        return Csr(self.backend, self.data.astype(dtype, copy=False), self.pattern)

    def triplets(self) -> Coo:
        backend, data, pattern = self
        row = row_indices(backend, pattern.indptr, data.size)
        return Coo(backend, data, row, pattern.indices, self.shape, bool(pattern.canonical))

    def transposed(self, really: bool = True) -> "Csr":
        """The transpose, with sorted rows and with repeated entries kept."""
        if not really:
            return self
        (backend, data, pattern), (rows, columns) = self, self.shape
        if isinstance(backend, Executor) and data.size:
            check_size("the row pointers", (columns + 1,))
            slots = {"second": backend.xp.ascontiguousarray(data), "entries": data.size}
            slots["keys"], slots["indptr"] = pattern.arrays
            types = pattern.indices.dtype, data.dtype
            backend.bound(_plan_transpose, *types, rows, columns, data.size)(slots)
            data, indices, indptr = slots["second 0"], slots["first 0"], slots["start"]
        elif isinstance(backend, Executor) or is_mostly_empty(columns, data.size):
            _, data, pattern = self.triplets().transposed().by_rows()
            indices, indptr = pattern.arrays
        else:
            csc = self.to_scipy().tocsc()
            data, indices, indptr = csc.data, csc.indices, csc.indptr
        canonical = self.pattern.canonical or None
        return Csr.of(self.backend, data, indices, indptr, self.shape[0], canonical)

    def summed(self) -> "Csr":
        """In canonical form. The pattern caches the permutation, so it is sorted only once."""
        backend, data, pattern = self
        if pattern.is_canonical(backend):
            return self
        if pattern.summed is None:
            summing, row, col = self.triplets().summing()
            indptr = row_pointers(backend, row, self.shape[0])
            canonical = CsrPattern(col, indptr, pattern.columns, True)
            backend.synchronize()  # another stream may use it immediately
            pattern.summed = summing, canonical
        summing, canonical = pattern.summed
        return Csr(backend, summing.of(backend, data), canonical)

    def sorted(self) -> "Csr":
        if self.pattern.is_sorted(self.backend):
            return self
        return self.triplets().sorted().by_rows(in_order=True)

    def where(self, keep: Array) -> "Csr":
        backend, data, pattern = self
        ranks = exclusive_scan(backend, keep, pattern.indices.dtype)
        if (count := int(ranks[-1])) == data.size:
            return self
        if isinstance(backend, Executor):
            kept = backend.empty(count, data.dtype), backend.empty(count, ranks.dtype)
            KEEP_ENTRIES(backend, data, pattern.indices, ranks, *kept)
        else:
            kept = data[keep], pattern.indices[keep]
        indptr = take(backend, ranks, pattern.indptr)
        return Csr.of(backend, *kept, indptr, pattern.columns, pattern.canonical or None)

    def without_zeros(self) -> "Csr":
        return self.where(self.data != 0)

    def kth_diagonal(self, k: int) -> Array:
        """The matrix must be canonical."""
        (backend, data, pattern), top, left = self, max(-k, 0), max(k, 0)
        length = max(0, min(self.shape[0] - top, self.shape[1] - left))
        values = backend.empty(length, data.dtype)
        if length and isinstance(backend, Executor):
            TAKE_DIAGONAL(backend, data, *pattern.arrays, np.int64(top), np.int64(left), values)
        elif length:
            values = self.values_at(*(np.arange(first, first + length) for first in (top, left)))
        return values

    def values_at(self, row: Array, col: Array) -> Array:
        backend, data, pattern = self.summed()
        if not data.size:
            return backend.xp.zeros(row.size, data.dtype)
        found = positions(backend, pattern.indices, pattern.indptr, row, col)
        if not isinstance(backend, Executor):
            return np.where(found < 0, data.dtype.type(0), data.take(found))
        TAKE_FOUND(backend, found, data, values := backend.empty(found.size, data.dtype))
        return values


def _plan_transpose(
    index: np.dtype, value: np.dtype, rows: int, columns: int, entries: int, target: Target
) -> list[Step]:
    """Finds the entries' rows, sorts them by column, and finds where each column starts."""
    (find_rows,) = plan_row_indices(index, rows, entries, target)
    find_starts = FIND_STARTS.kernel("entries", I=index)
    starts = map_step(find_starts, columns + 1, ("keys 0", "entries", "start"), (), target)
    return [
        find_rows._replace(slots=("indptr", "first"), scratch=(Scratch("first", entries, index),)),
        *plan_sort(entries, max(1, (columns - 1).bit_length()), (index, index, value), target),
        starts._replace(scratch=(Scratch("start", columns + 1, index),)),
    ]


def _distinct_pairs(
    backend: Backend, row: Array, column: Array, index: np.dtype
) -> list[Array] | None:
    """The `run_edges` of sorted pairs, and each run's row and column. None if none repeats."""
    if not isinstance(backend, Executor) or not row.size:
        edges = run_edges(backend, row, column).astype(index, copy=False)
        return None if edges.size > row.size else [edges, row[edges[:-1]], column[edges[:-1]]]
    MARK_LEADERS(backend, row, column, leads := backend.empty(row.size, bool))
    if (count := int((ranks := exclusive_scan(backend, leads, index))[-1])) == row.size:
        return None
    kept = [
        backend.empty(count + 1, index),
        *(backend.empty(count, a.dtype) for a in (row, column)),
    ]
    KEEP_LEADERS(backend, leads, row, column, ranks, np.int64(row.size), *kept)
    return kept
