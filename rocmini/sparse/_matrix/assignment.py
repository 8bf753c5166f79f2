"""Item assignment. It writes into `.data` where it can, and otherwise replaces the arrays."""

import warnings
from typing import Any

import numpy as np

from rocmini.primitives.compressed import run_edges
from rocmini.runtime.arrays import check_size, index_dtype
from rocmini.runtime.executor import Array
from rocmini.runtime.importing import scipy
from rocmini.runtime.locating import locate
from rocmini.sparse._algorithms.selection import as_vector, select_triplets
from rocmini.sparse._storage.entries import Coo

from .assembly import broadcasts_to, to_backend
from .editing import Editing
from .indexing import Indexing, as_block
from .matrix import on_its_device
from .operands import as_matrix, is_any_sparse


class Assignment(Indexing, Editing):
    @on_its_device
    def __setitem__(self, key: Any, value: Any) -> None:
        """The index and the value may be on the host, wherever the matrix is."""
        row, col, shape = self._parse_key(key)
        block, is_point = as_block(row, col), isinstance(row, int) and isinstance(col, int)
        if block and is_any_sparse(value):
            new = self._sparse_entries(as_matrix(self._backend(), value), *block)
            self._clear(*block)
        else:
            values = self._assigned_values(value, shape)
            if block and values.size == 1 and not is_point and not values.item():
                return self._clear(*block)
            if block:
                row, col = (as_vector(self._backend(), chosen) for chosen in block)
                row = row[:, None]
            new = self._dense_entries(values, shape, row, col)
        is_unique = block and all(isinstance(chosen, range) for chosen in block)
        if self._put(new if is_unique else _last_of_each(new)) and self.format != "coo":
            message = "new entries rebuild the matrix; assign many at once, or build from triplets"
            warnings.warn(message, scipy.sparse.SparseEfficiencyWarning, stacklevel=3)

    def _assigned_values(self, value: Any, shape: tuple[int, ...]) -> Array:
        """A copy in this matrix's type, which broadcasts to `shape`."""
        backend = self._backend()
        if is_any_sparse(value):
            value = as_matrix(backend, value).toarray()
        elif isinstance(value, int | float | complex):
            value = np.asarray(value, self.dtype)  # which refuses a number that does not fit
        array = locate("the value", value)[1]
        if array.dtype.kind not in "biufc":
            raise TypeError(f"the value must hold numbers; got {type(value).__name__}")
        array = to_backend(backend, "the value", array).astype(self.dtype)
        if array.size == 1:
            return array.reshape(())
        if [n for n in array.shape if n != 1] == [n for n in shape if n != 1]:
            return array.reshape(shape)
        _check_fit(array.shape, shape)
        return array

    def _dense_entries(self, values: Array, shape: tuple[int, ...], row: Any, col: Any) -> Coo:
        backend, index = self._backend(), index_dtype(max(self._shape))
        check_size("the chosen entries", shape)
        xp = backend.xp
        row, col = xp.broadcast_arrays(xp.asarray(row, index), xp.asarray(col, index))
        values = xp.broadcast_to(values, shape)
        return Coo(backend, values.flatten(), row.flatten(), col.flatten(), self._shape)

    def _sparse_entries(self, value: Any, rows: Any, columns: Any) -> Coo:
        """The entries of a sparse value, at their coordinates in this matrix."""
        backend, shape = self._backend(), (len(rows), len(columns))
        given = value._unique()
        given = given.transposed(1 in shape and given.shape == shape[::-1] != shape)
        _check_fit(given.shape, shape)
        _, data, row, col, _, _ = given.broadcast(shape)
        row, col = (
            _nth(chosen, at).astype(index_dtype(max(self._shape)))
            for chosen, at in ((rows, row), (columns, col))
        )
        return Coo(backend, data.astype(self.dtype), row, col, self._shape)

    def _clear(self, rows: Any, columns: Any) -> None:
        """Zeroes a block's stored entries, at a cost that does not depend on its area."""
        old = self._coo()
        numbered = old._replace(data=old.backend.xp.arange(old.data.size, dtype=np.int64))
        self._write(select_triplets(numbered, rows, columns).data, 0)


def _check_fit(given: tuple[int, ...], shape: tuple[int, ...]) -> None:
    if not broadcasts_to(given, shape):
        raise ValueError(f"the value has shape {given}, which does not fit the chosen {shape}")


def _nth(chosen: Any, at: Array) -> Array:
    if not isinstance(chosen, range):
        return chosen.take(at) if at.size else at
    return at.astype(np.int64) * (chosen.step if len(chosen) > 1 else 1) + chosen.start


def _last_of_each(new: Coo) -> Coo:
    """Keeps the last value for each entry, as NumPy does. A GPU would keep an arbitrary one."""
    if new.data.size < 2:
        return new
    new = new.sorted()
    return new.take(run_edges(new.backend, new.row, new.col)[1:] - 1)._replace(canonical=True)
