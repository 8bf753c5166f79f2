"""Sums, extremes and counts. A total is a 0-d array on the GPU, and a NumPy scalar elsewhere."""

import math
from typing import Any

import numpy as np

from rocmini.runtime.arrays import writable
from rocmini.runtime.executor import Array, Executor
from rocmini.runtime.integers import as_integer, as_integers
from rocmini.sparse._primitives.arguments import INT64
from rocmini.sparse._primitives.pattern import expanded, grouped, run_edges
from rocmini.sparse._primitives.segments import reduced
from rocmini.sparse._storage.entries import Coo

from .assembly import stored_dtype
from .conversion import Conversions
from .matrix import from_coo, in_its_place


class Reductions(Conversions):
    def _axis(self, axis: Any) -> int | None:
        """0 or 1, or None for every entry."""
        if axis is None:
            return None
        rank, axes = len(self.shape), as_integers("axis", axis)
        distinct = {item % rank for item in axes if -rank <= item < rank}
        if not axes or len(distinct) != len(axes):
            raise ValueError(f"axis must name distinct axes of shape {self.shape}; got {axis!r}")
        return None if len(axes) == rank else axes[0] % rank

    def _along(self, axis: int, result: Array) -> Array:
        """A `*_matrix` keeps the reduced axis, as `numpy.matrix` does."""
        return (result[:, None] if axis else result[None]) if self._is_matrix else result

    def _delivered(self, result: Array, out: Array | None) -> Array:
        if out is None:
            return result
        writable(self._place(), "A", "out", out)
        if out.shape != result.shape and not (self._is_matrix and out.size == 1 == result.size):
            raise ValueError(f"out has shape {out.shape}, but the result has shape {result.shape}")
        out[...] = result
        return out

    @in_its_place
    def sum(self, axis: Any = None, dtype: Any = None, out: Array | None = None) -> Array:
        """The same sum gives the same bits every time. Values are cast to `dtype` first."""
        axis, place = self._axis(axis), self._place()
        exact = self.dtype.kind in "biu"
        if dtype is not None:
            wanted = stored_dtype("dtype", dtype)
        else:
            wanted = np.dtype("u8" if self.dtype.kind == "u" else "i8") if exact else self.dtype
        # Repeated entries matter only if their sum wraps, or is then rounded by the cast.
        source = self
        if (exact and axis is None) or (dtype is not None and wanted != self.dtype):
            source = self._with_data(*self._summed())
        if wanted != self.dtype:
            source = source._with_data(source._values().astype(wanted))

        if axis is None:
            return self._delivered(reduced(place, source._stored().data, None)[0], out)
        flipped = axis == 0 if self.format == "coo" else self._flipped
        _, data, pattern = matrix = source._csr_with_repeats(flipped)
        if flipped == (axis == 0):
            sums = reduced(place, data, pattern.indptr, longest=pattern.longest_row)
        elif isinstance(place, Executor):
            sums = pattern.column_sums(place).of(place, data)
        else:
            sums = matrix.to_scipy().sum(axis=0).astype(wanted, copy=False)
        return self._delivered(self._along(axis, sums), out)

    @in_its_place
    def mean(self, axis: Any = None, dtype: Any = None, out: Array | None = None) -> Array:
        axis = self._axis(axis)
        count = math.prod(self.shape) if axis is None else self._shape[axis]
        if not count:
            raise ZeroDivisionError(f"A has shape {self.shape}, so this mean has no items")
        values = self._values()
        values = values.astype(np.float64) if self.dtype.kind in "biu" else values
        means = self._with_data(values * (1.0 / count)).sum(axis)
        return self._delivered(means if dtype is None else means.astype(dtype), out)

    def _lines(self, name: str, axis: Any, out: Any) -> tuple[int | None, Coo]:
        """The axis, and canonical triplets with a row for each result. For None, in any order."""
        if out is not None:
            raise ValueError(f"{name} takes no out, as in SciPy")
        axis = self._axis(axis)
        if 0 in (self.shape if axis is None else (self._shape[axis],)):
            raise ValueError(f"A has shape {self.shape}, so this {name} has no items")
        if axis is None:
            return axis, self._unique()
        if self.format != "coo" and (axis == 0) == self._flipped:
            return axis, self._stored().summed().triplets()
        return axis, self._coo().transposed(axis == 0).summed()

    @in_its_place
    def _extreme(self, name: str, fold: Any, axis: Any, out: Any, explicit: bool) -> Any:
        axis, (place, data, row, _, (rows, length), _) = self._lines(name, axis, out)
        xp, zero = place.xp, self.dtype.type(0)
        with_zero = getattr(xp, fold.__name__)
        if axis is None:
            best = reduced(place, data, None, fold)
            return (best if explicit or data.size == rows * length else with_zero(best, zero))[0]

        edges = run_edges(place, row)
        best, line = reduced(place, data, edges, fold), row.take(edges[:-1])
        if not explicit:
            best = xp.where(edges[1:] - edges[:-1] < length, with_zero(best, zero), best)
        result = Coo(place, best, xp.zeros_like(line), line, (1, rows), True).where(best != 0)
        if self._is_matrix:
            return from_coo(result.transposed(axis == 1), True)
        return from_coo(result, False)._as_vector()

    def max(self, axis: Any = None, out: None = None, *, explicit: bool = False) -> Any:
        return self._extreme("max", np.maximum, axis, out, explicit)

    def min(self, axis: Any = None, out: None = None, *, explicit: bool = False) -> Any:
        return self._extreme("min", np.minimum, axis, out, explicit)

    def nanmax(self, axis: Any = None, out: None = None, *, explicit: bool = False) -> Any:
        return self._extreme("nanmax", np.fmax, axis, out, explicit)

    def nanmin(self, axis: Any = None, out: None = None, *, explicit: bool = False) -> Any:
        return self._extreme("nanmin", np.fmin, axis, out, explicit)

    @in_its_place
    def _position(self, name: str, fold: Any, axis: Any, out: Any, explicit: bool) -> Any:
        axis, triplets = self._lines(name, axis, out)
        if axis is not None:
            return self._along(axis, _first_extremes(triplets, fold, explicit))
        if explicit and not triplets.data.size:
            raise ValueError(f"A stores no entries, so {name} has none to choose from")
        flat = from_coo(triplets, False).reshape(1, -1)._coo().summed()
        return int(_first_extremes(flat, fold, explicit)[0])

    def argmax(self, axis: Any = None, out: None = None, *, explicit: bool = False) -> Any:
        return self._position("argmax", np.maximum, axis, out, explicit)

    def argmin(self, axis: Any = None, out: None = None, *, explicit: bool = False) -> Any:
        return self._position("argmin", np.minimum, axis, out, explicit)

    @in_its_place
    def getnnz(self, axis: Any = None) -> Any:
        """Stored entries, explicit zeros and repeated entries included."""
        axis = self._axis(axis)
        if axis is None:
            return self.nnz
        if self.format != "coo" and (axis == 0) == self._flipped:
            indptr = self._stored().pattern.indptr
            return indptr[1:] - indptr[:-1]
        return _counts(self._coo().transposed(axis == 0))

    @in_its_place
    def count_nonzero(self, axis: Any = None) -> Any:
        axis, triplets = self._axis(axis), self._unique()
        if axis is None:
            return int(triplets.place.xp.count_nonzero(triplets.data))
        return _counts(triplets.where(triplets.data != 0).transposed(axis == 0))

    @in_its_place
    def nonzero(self) -> tuple[Array, ...]:
        """The coordinates of the stored values that are not zero."""
        triplets = self._coo()
        triplets = triplets.where(triplets.data != 0)
        if self._by_columns:
            triplets = triplets.taken(triplets.row_major_order())
        return (triplets.row, triplets.col)[self._is_vector :]

    @in_its_place
    def diagonal(self, k: int = 0) -> Array:
        self._need_2d("diagonal")
        k, place, (rows, columns) = as_integer("k", k), self._place(), self._shape
        if (length := min(rows + min(k, 0), columns - max(k, 0))) <= 0:
            return place.empty(0, self.dtype)
        if self.format != "coo" and (stored := self._stored()).pattern.is_canonical(place):
            k, steps = -k if self._flipped else k, place.xp.arange(length, dtype=INT64)
            return stored.values_at(steps + max(-k, 0), steps + max(k, 0))
        triplets, diagonal = self._coo(), place.xp.zeros(length, self.dtype)
        triplets = triplets.where(triplets.col - triplets.row == k).summed()
        diagonal[triplets.row if k >= 0 else triplets.col] = triplets.data
        return diagonal

    @in_its_place
    def trace(self, offset: int = 0) -> Array:
        diagonal = self.diagonal(offset)
        if self.dtype.kind in "biu":
            diagonal = diagonal.astype("u8" if self.dtype.kind == "u" else "i8")
        return reduced(self._place(), diagonal, None)[0]


def _counts(triplets: Coo) -> Array:
    """Of each row's entries. CuPy's bincount would serialise on a long row."""
    indptr = grouped(triplets.place, triplets.row, triplets.shape[0])[1]
    return (indptr[1:] - indptr[:-1]).astype(INT64)


def _first_extremes(triplets: Coo, fold: Any, explicit: bool) -> Array:
    """The first column that holds each row's extreme, or its first NaN."""
    place, data, row, col, (rows, length), _ = triplets
    xp, columns = place.xp, place.xp.zeros(rows, INT64)
    if not data.size:
        return columns
    edges, col = run_edges(place, row), col.astype(INT64)
    line, best = expanded(place, edges, data.size), reduced(place, data, edges, fold)
    is_best = (data == best.take(line)) | (data != data)
    first = reduced(place, xp.where(is_best, col, length), edges, np.minimum)
    if not explicit:
        rank, counts = xp.arange(data.size) - edges.take(line), edges[1:] - edges[:-1]
        gap = reduced(place, xp.where(col != rank, rank, counts.take(line)), edges, np.minimum)
        zero_wins = (best < 0 if fold is np.maximum else best > 0) | ((best == 0) & (gap < first))
        first = xp.where(zero_wins & (counts < length), gap, first)
    columns[row.take(edges[:-1])] = first
    return columns
