"""Sums, extrema and counts. A full reduction is a 0-d array on the GPU, and else a scalar."""

import math
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from rocmini.primitives.compressed import is_mostly_empty, row_indices, run_edges
from rocmini.primitives.reductions import any_true, count_nonzero, extremum, integer_sum
from rocmini.primitives.segmented import segmented_reduce
from rocmini.primitives.sort import group_by_key
from rocmini.runtime.arrays import check_size, writable
from rocmini.runtime.declarations import I64
from rocmini.runtime.executor import Array, Executor
from rocmini.runtime.integers import Integers, as_integer, as_integers
from rocmini.sparse._algorithms.dense_sums import column_sums
from rocmini.sparse._common.division import divide
from rocmini.sparse._storage.entries import Coo

from .assembly import stored_dtype
from .conversion import Conversions
from .matrix import from_coo, on_its_device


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

    def _write_out(self, result: Array, out: Array | None) -> Array:
        if out is None:
            return result
        writable(self._backend(), "A", "out", out)
        if out.shape != result.shape and not (self._is_matrix and out.size == 1 == result.size):
            raise ValueError(f"out has shape {out.shape}, but the result has shape {result.shape}")
        out[...] = result
        return out

    @on_its_device
    def sum(
        self, axis: Integers | None = None, dtype: DTypeLike | None = None, out: Array | None = None
    ) -> Array:
        """Sums, which are added in a fixed order and so are bitwise reproducible.

        The first sum across the storage order sorts the entries, and synchronizes.

        Parameters
        ----------
        axis : int, optional
            0 gives a result for each column, and 1 for each row. The default reduces both axes.
        dtype : dtype, optional
            The type to convert the values to first.
        out : array, optional
            Receives the result.

        Returns
        -------
        array
            `out`, or a new array. With no axis, it is 0-d on the GPU and a scalar on the host.

        Examples
        --------
        >>> print(sparse.csr_array([[1, 2], [0, 4]]).sum(axis=0))
        [1 6]
        """
        axis, backend = self._axis(axis), self._backend()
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
            return self._write_out(segmented_reduce(backend, source._stored().data, None)[0], out)
        flipped = axis == 0 if self.format == "coo" else self._flipped
        _, data, pattern = matrix = source._csr_with_repeats(flipped)
        if flipped == (axis == 0):
            sums = segmented_reduce(backend, data, pattern.indptr, longest=pattern.longest_row)
        elif isinstance(backend, Executor):
            sums = column_sums(backend, matrix)
        elif is_mostly_empty(pattern.columns, data.size):
            sums = pattern.column_sums(backend).of(backend, data)
        else:
            sums = matrix.to_scipy().sum(axis=0).astype(wanted, copy=False)
        return self._write_out(self._along(axis, sums), out)

    @on_its_device
    def mean(
        self, axis: Integers | None = None, dtype: DTypeLike | None = None, out: Array | None = None
    ) -> Array:
        """Means that count the zeros which are not stored, added up in double precision.

        It synchronizes.

        Parameters
        ----------
        axis : int, optional
            0 gives a result for each column, and 1 for each row. The default reduces both axes.
        dtype : dtype, optional
            The dtype of the result.
        out : array, optional
            Receives the result.

        Returns
        -------
        array
            `out`, or a new array. With no axis, it is 0-d on the GPU and a scalar on the host.
        """
        axis = self._axis(axis)
        count = math.prod(self.shape) if axis is None else self._shape[axis]
        if not count:
            raise ZeroDivisionError(f"A has shape {self.shape}, so this mean has no items")
        backend, values = self._backend(), self._values()
        values = values.astype(np.promote_types(self.dtype, float), copy=False)
        sums = backend.xp.asarray(self._with_data(values).sum(axis))
        means, is_finite = divide(backend, sums, float(count)), backend.xp.isfinite(sums)
        # Perhaps only the sum overflowed. A power of two scales exactly.
        if any_true(backend, ~is_finite):
            scale = 2.0 ** self.nnz.bit_length()
            sums = backend.xp.asarray(self._with_data(divide(backend, values, scale)).sum(axis))
            means = backend.xp.where(is_finite, means, divide(backend, sums, count / scale))
        means = means.astype(self.dtype if self.dtype.kind in "fc" else float, copy=False)[()]
        return self._write_out(means if dtype is None else means.astype(dtype), out)

    def _axis_with_items(self, name: str, axis: Any, out: Any) -> int | None:
        if out is not None:
            raise ValueError(f"{name} takes no out, as in SciPy")
        axis = self._axis(axis)
        if 0 in (self.shape if axis is None else (self._shape[axis],)):
            raise ValueError(f"A has shape {self.shape}, so this {name} has no items")
        return axis

    def _lines(self, axis: int) -> Coo:
        """Canonical triplets with a row for each result."""
        if self.format != "coo" and (axis == 0) == self._flipped:
            return self._stored().summed().triplets()
        return self._coo().transposed(axis == 0).summed()

    @on_its_device
    def _extreme(self, name: str, reducer: Any, axis: Any, out: Any, explicit: bool) -> Any:
        axis, backend = self._axis_with_items(name, axis, out), self._backend()
        xp, zero = backend.xp, self.dtype.type(0)
        with_zero = getattr(xp, reducer.__name__)
        if axis is None:
            data = self._stored().summed().data
            has_zero = not explicit and data.size < math.prod(self.shape)
            return extremum(backend, data, reducer, has_zero)

        _, data, row, _, (rows, length), _ = self._lines(axis)
        edges = run_edges(backend, row)
        best, line = segmented_reduce(backend, data, edges, reducer), row.take(edges[:-1])
        if not explicit:
            best = xp.where(edges[1:] - edges[:-1] < length, with_zero(best, zero), best)
        result = Coo(backend, best, xp.zeros_like(line), line, (1, rows), True).where(best != 0)
        if self._is_matrix:
            return from_coo(result.transposed(axis == 1), True)
        return from_coo(result, False)._as_vector()

    def max(self, axis: Integers | None = None, out: None = None, *, explicit: bool = False) -> Any:
        """The largest entries. NaN propagates.

        It synchronizes.

        Parameters
        ----------
        axis : int, optional
            0 gives a result for each column, and 1 for each row. The default reduces both axes.
        out : None
            As in SciPy, it cannot be given.
        explicit : bool
            If true, only stored entries count.

        Returns
        -------
        number, 0-d array or sparse matrix
            A new result, which is sparse if there is an `axis`.
        """
        return self._extreme("max", np.maximum, axis, out, explicit)

    def min(self, axis: Integers | None = None, out: None = None, *, explicit: bool = False) -> Any:
        """The smallest entries. The parameters are those of `max`."""
        return self._extreme("min", np.minimum, axis, out, explicit)

    def nanmax(
        self, axis: Integers | None = None, out: None = None, *, explicit: bool = False
    ) -> Any:
        """As `max`, but NaN is ignored."""
        return self._extreme("nanmax", np.fmax, axis, out, explicit)

    def nanmin(
        self, axis: Integers | None = None, out: None = None, *, explicit: bool = False
    ) -> Any:
        """As `min`, but NaN is ignored."""
        return self._extreme("nanmin", np.fmin, axis, out, explicit)

    @on_its_device
    def _position(self, name: str, reducer: Any, axis: Any, out: Any, explicit: bool) -> Any:
        if (axis := self._axis_with_items(name, axis, out)) is not None:
            return self._along(axis, _first_extremes(self._lines(axis), reducer, explicit))
        triplets = self._unique()
        if explicit and not triplets.data.size:
            raise ValueError(f"A stores no entries, so {name} has none to choose from")
        return _first_extreme(triplets.summed(), reducer, explicit)

    def argmax(
        self, axis: Integers | None = None, out: None = None, *, explicit: bool = False
    ) -> Any:
        """The index of the first maximum, or of the first NaN.

        It synchronizes.

        Parameters
        ----------
        axis : int, optional
            0 gives a result for each column, and 1 for each row. The default reduces both axes.
        out : None
            As in SciPy, it cannot be given.
        explicit : bool
            If true, only stored entries count.

        Returns
        -------
        int or array
            Without an `axis`, the position in the flattened matrix.
        """
        return self._position("argmax", np.maximum, axis, out, explicit)

    def argmin(
        self, axis: Integers | None = None, out: None = None, *, explicit: bool = False
    ) -> Any:
        """The index of the first minimum. The parameters are those of `argmax`."""
        return self._position("argmin", np.minimum, axis, out, explicit)

    @on_its_device
    def getnnz(self, axis: Integers | None = None) -> Any:
        """The number of stored entries, explicit zeros and repeated entries included.

        It may synchronize.

        Parameters
        ----------
        axis : int, optional
            0 gives a result for each column, and 1 for each row. The default reduces both axes.

        Returns
        -------
        int or array
            A new array if there is an `axis`.
        """
        axis = self._axis(axis)
        if axis is None:
            return self.nnz
        if self.format != "coo" and (axis == 0) == self._flipped:
            indptr = self._stored().pattern.indptr
            return indptr[1:] - indptr[:-1]
        return _counts(self._coo().transposed(axis == 0))

    @on_its_device
    def count_nonzero(self, axis: Integers | None = None) -> Any:
        """The number of nonzero entries, after repeated ones are summed.

        It synchronizes.

        Parameters
        ----------
        axis : int, optional
            0 gives a result for each column, and 1 for each row. The default reduces both axes.

        Returns
        -------
        int or array
            A new array if there is an `axis`.
        """
        if (axis := self._axis(axis)) is None:
            return count_nonzero(self._backend(), self._stored().summed().data)
        triplets = self._unique()
        return _counts(triplets.where(triplets.data != 0).transposed(axis == 0))

    @on_its_device
    def nonzero(self) -> tuple[Array, ...]:
        """The coordinates of the stored values that are not zero.

        It synchronizes.

        Returns
        -------
        tuple of array
            New coordinates, one array for each axis.
        """
        triplets = self._coo()
        triplets = triplets.where(triplets.data != 0)
        if self._by_columns:
            triplets = triplets.sorted()
        return (triplets.row, triplets.col)[self._is_vector :]

    @on_its_device
    def diagonal(self, k: SupportsIndex = 0) -> Array:
        """One diagonal, with its zeros.

        It may synchronize.

        Parameters
        ----------
        k : int
            The diagonal's offset: 0 is the main diagonal, and positive offsets are above it.

        Returns
        -------
        array
            A new vector on the matrix's device.
        """
        self._need_2d("diagonal")
        k, backend, (rows, columns) = as_integer("k", k), self._backend(), self._shape
        if (length := min(rows + min(k, 0), columns - max(k, 0))) <= 0:
            return backend.empty(0, self.dtype)
        if self.format != "coo" and (stored := self._stored()).pattern.is_canonical(backend):
            return stored.kth_diagonal(-k if self._flipped else k)
        check_size("the diagonal", (length,))
        triplets, diagonal = self._on_diagonal(k), backend.xp.zeros(length, self.dtype)
        diagonal[triplets.row if k >= 0 else triplets.col] = triplets.data
        return diagonal

    def _on_diagonal(self, k: int) -> Coo:
        triplets, k = self._coo(), min(max(k, -self._shape[0]), self._shape[1])
        return triplets.where(triplets.col - triplets.row == k).summed()

    @on_its_device
    def trace(self, offset: SupportsIndex = 0) -> Array:
        """The sum of one diagonal.

        It may synchronize.

        Parameters
        ----------
        offset : int
            Which diagonal, as ``k`` in `diagonal`.

        Returns
        -------
        number or 0-d array
            The sum, on the matrix's device.
        """
        if self.format == "coo" and not self._is_vector:
            diagonal = self._on_diagonal(as_integer("offset", offset)).data
        else:
            diagonal = self.diagonal(offset)
        if self.dtype.kind in "biu":
            diagonal = diagonal.astype("u8" if self.dtype.kind == "u" else "i8")
        return segmented_reduce(self._backend(), diagonal, None)[0]


def _counts(triplets: Coo) -> Array:
    """The number of entries in each row. CuPy's bincount would serialise on a long row."""
    (indptr,) = group_by_key(triplets.backend, triplets.row, triplets.shape[0])
    return (indptr[1:] - indptr[:-1]).astype(I64)


def _first_extremes(triplets: Coo, reducer: Any, explicit: bool) -> Array:
    """The first column that holds each row's extremum, or its first NaN."""
    backend, data, row, col, (rows, length), _ = triplets
    check_size("the result", (rows,))
    xp, columns = backend.xp, backend.xp.zeros(rows, I64)
    if not data.size:
        return columns
    edges, col = run_edges(backend, row), col.astype(I64)
    line = row_indices(backend, edges, data.size)
    best = segmented_reduce(backend, data, edges, reducer)
    is_best = (data == best.take(line)) | (data != data)
    first = segmented_reduce(backend, xp.where(is_best, col, length), edges, np.minimum)
    if not explicit:
        rank, counts = xp.arange(data.size) - edges.take(line), edges[1:] - edges[:-1]
        gap = segmented_reduce(
            backend, xp.where(col != rank, rank, counts.take(line)), edges, np.minimum
        )
        zero_is_better = best < 0 if reducer is np.maximum else best > 0
        zero_wins = zero_is_better | ((best == 0) & (gap < first))
        first = xp.where(zero_wins & (counts < length), gap, first)
    columns[row.take(edges[:-1])] = first
    return columns


def _first_extreme(triplets: Coo, reducer: Any, explicit: bool) -> int:
    """A flat index may exceed 2**63, so this searches the entries and the first implicit zero."""
    backend, data, row, col, (rows, columns), _ = triplets
    ranks = backend.xp.arange(data.size, dtype=I64)
    is_past_a_gap = (row != ranks // columns) | (col != ranks % columns)
    length = data.size + (data.size < rows * columns)
    line = Coo(backend, data, 0 * ranks, ranks + is_past_a_gap, (1, length), True)
    found = int(_first_extremes(line, reducer, explicit)[0])
    gap = data.size - integer_sum(backend, is_past_a_gap)
    return found if found <= gap else int(row[found - 1]) * columns + int(col[found - 1])
