"""Reading by integer, slice, index array and mask."""

import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np

from rocmini.primitives.compressed import is_mostly_empty
from rocmini.primitives.reductions import min_max
from rocmini.runtime.arrays import readable
from rocmini.runtime.declarations import I32, I64
from rocmini.runtime.executor import Array, Backend
from rocmini.runtime.integers import as_integer
from rocmini.runtime.locating import locate, require_same_device
from rocmini.sparse._algorithms.selection import (
    pick_rows,
    select_columns,
    select_rows,
    select_triplets,
)
from rocmini.sparse._algorithms.squeezing import values_at
from rocmini.sparse._common.arguments import survey

from .assembly import as_2d, to_backend
from .conversion import Conversions
from .matrix import class_for, on_its_device
from .operands import as_matrix, is_any_sparse

if TYPE_CHECKING:
    from rocmini.sparse.base import Sparse


class Indexing(Conversions):
    @on_its_device
    def __getitem__(self, key: Any) -> Any:
        """Index arrays and masks may be on the host, wherever the matrix is."""
        backend = self._backend()
        is_vector = type(key) is backend.xp.ndarray and key.ndim == 1 and key.dtype in (I32, I64)
        if is_vector and self.format == "csr":  # the commonest key, whose check can share a pass
            chosen = readable(backend, require_same_device(backend, "A", "the index", key))
            if (picked := pick_rows(self._stored(), chosen)) is not None:
                return self._from_csr(picked, False)
        row, col, shape = self._parse_key(key)
        if (block := as_block(row, col)) is None:
            return self._points(row, col, shape)
        result = self._block(*block)
        if isinstance(row, int) and isinstance(col, int):
            return result.toarray().reshape((1, 1) if shape and self._is_matrix else shape)[()]
        if self._is_matrix:
            return result if len(shape) == 1 else result.reshape(shape)
        return result._as_vector() if len(shape) == 1 else result.reshape(shape)

    def _parse_key(self, key: Any) -> tuple[Any, Any, tuple[int, ...]]:
        """The rows, the columns, and the shape that NumPy would give them."""
        choices, shape = _normalize_key(self._backend(), key, self.shape)
        return 0 if self._is_vector else choices[0], choices[-1], shape

    def _block(self, row: Any, col: Any) -> Any:
        if self.format == "coo":
            return self._from_coo(select_triplets(self._coo(), row, col))
        major, minor = (col, row) if self._flipped else (row, col)
        block = select_columns(select_rows(self._stored(), major), minor)
        return self._from_csr(block, self._flipped)

    def _points(self, row: Any, col: Any, shape: tuple[int, ...]) -> Any:
        xp, flipped = self._backend().xp, self._by_columns
        row, col = (
            array.ravel() for array in xp.broadcast_arrays(xp.asarray(row), xp.asarray(col))
        )
        if self.format == "coo" and is_mostly_empty(self._shape[0], self.nnz):
            values = values_at(self._coo(), row, col)
        else:
            values = self._csr(flipped).values_at(*((col, row) if flipped else (row, col)))
        values = values.reshape(as_2d(shape) if self._is_matrix else shape)
        if len(shape) == 1 and values.size and (self.format != "coo" or self._is_matrix):
            return values
        format = "csc" if self._by_columns else "csr"
        format = "coo" if self.format == "coo" or values.ndim == 1 else format
        return class_for(format, self._is_matrix)(values, device=self.device)

    def __iter__(self) -> Iterator[Any]:
        if self._is_vector:
            return iter(self.toarray())
        rows = self.tocsr()
        return (rows[i] for i in range(self._shape[0]))

    @on_its_device
    def _line(self, axis: int, index: Any) -> Any:
        self._need_2d("getcol" if axis else "getrow")
        index = _checked_position(as_integer("the index", index), self._shape[axis])
        one, everything = range(index, index + 1), range(self._shape[1 - axis])
        line = self._block(*((everything, one) if axis else (one, everything)))
        return line.asformat("csc" if axis and self._by_columns else "csr")

    def getrow(self, i: SupportsIndex) -> "Sparse":
        """One row.

        It synchronizes.

        Parameters
        ----------
        i : int
            Its index, which may be negative.

        Returns
        -------
        sparse matrix
            A new 2-D matrix.
        """
        return self._line(0, i)

    def getcol(self, j: SupportsIndex) -> "Sparse":
        """One column.

        It synchronizes.

        Parameters
        ----------
        j : int
            Its index, which may be negative.

        Returns
        -------
        sparse matrix
            A new 2-D matrix.
        """
        return self._line(1, j)


def as_block(row: Any, col: Any) -> tuple[Any, Any] | None:
    """A range or a vector for each axis, or None if the key selects single points."""
    ranks = [getattr(choice, "ndim", 0) for choice in (row, col)]
    if ranks[0] == 2 and row.shape[1] == 1 and ranks[1] and col.size == col.shape[-1]:
        return row.ravel(), col.ravel()  # as `numpy.ix_` gives them
    if min(ranks) > 0 or max(ranks) > 1:
        return None
    row, col = (range(c, c + 1) if isinstance(c, int) else c for c in (row, col))
    return row, col


def _normalize_key(
    backend: Backend, key: Any, shape: tuple[int, ...]
) -> tuple[list[Any], tuple[int, ...]]:
    """An int, a range or an array for each axis, all within bounds; and NumPy's result shape."""
    items = [_item(backend, item) for item in (key if isinstance(key, tuple) else (key,))]
    ellipses = [at for at, item in enumerate(items) if item is ...]
    used = sum(
        len(item.shape) if _is_mask(item) else item is not None and item is not ...
        for item in items
    )
    if len(ellipses) > 1 or used > len(shape):
        raise IndexError(f"too many indices or ellipses for an array of shape {shape}")
    at = ellipses[0] if ellipses else len(items)
    items[at : at + 1] = [slice(None)] * (len(shape) - used)

    choices: list[Any] = []
    lengths: list[int] = []
    arrays_at = None  # where the arrays' common shape goes in the result's
    for item in items:
        if item is None:
            lengths.append(1)
        elif isinstance(item, slice):
            choices.append(range(*item.indices(shape[len(choices)])))
            lengths.append(len(choices[-1]))
        else:
            arrays_at = len(lengths) if arrays_at is None else arrays_at
            choices += _positions(backend, item, shape[len(choices) :])
    shapes = [choice.shape for choice in choices if hasattr(choice, "shape")]
    try:
        lengths[arrays_at or 0 : arrays_at or 0] = np.broadcast_shapes(*shapes)
    except ValueError:
        raise IndexError(f"index arrays of shapes {shapes} do not broadcast together") from None
    if len(lengths) > 2:
        raise IndexError(f"the result would have shape {tuple(lengths)}; at most 2-D is supported")
    return choices, tuple(lengths)


def _is_mask(item: Any) -> bool:
    return getattr(item, "dtype", None) == np.bool_


def _item(backend: Backend, item: Any) -> Any:
    if item is None or item is ...:
        return item
    if isinstance(item, slice):
        parts = item.start, item.stop, item.step
        return slice(*(p if p is None else as_integer("each part of a slice", p) for p in parts))
    if isinstance(item, int | np.integer):
        return operator.index(item)
    if is_any_sparse(item):
        if item.dtype != bool:
            raise IndexError(f"a sparse index must be a bool mask; got {item.dtype}")
        return as_matrix(backend, item)
    found, array = locate("the index", item)
    if found.on_gpu:
        require_same_device(backend, "A", "the index", array)
    if array.ndim == 0 and array.dtype.kind == "f" and float(array).is_integer():
        raise ValueError(f"an index must be an integer, not the float {item}")  # as in SciPy
    if (array.dtype.kind not in "biu" and array.size) or (array.ndim == 0 and _is_mask(array)):
        raise IndexError(f"an index must hold integers or be a mask; got {array.dtype}")
    return int(array) if array.ndim == 0 else array


def _checked_position(index: int, length: int) -> int:
    if not -length <= index < length:
        raise IndexError(f"index {index} is out of range for an axis of length {length}")
    return index % length


def _positions(backend: Backend, item: Any, lengths: tuple[int, ...]) -> list[Any]:
    """The indices that an integer, an index array or a mask selects along the leading axes."""
    if isinstance(item, int):
        return [_checked_position(item, lengths[0])]
    if not _is_mask(item):
        return [_checked_positions(backend, item, lengths[0])]
    if item.shape != (wanted := lengths[: len(item.shape)]):
        raise IndexError(f"the mask has shape {item.shape}, but its axes have shape {wanted}")
    return [to_backend(backend, "the mask", array) for array in item.nonzero()]


def _checked_positions(backend: Backend, array: Array, length: int) -> Array:
    found, array = locate("the index", array)
    array = to_backend(found, "the index", array)
    is_plain = array.dtype in (I32, I64)
    if array.size and not (
        is_plain
        and found.on_gpu
        and survey(backend, array.ravel(), 0, length).first_outside is None
    ):
        smallest, largest = min_max(found, array)
        _checked_position(smallest, length), _checked_position(largest, length)
        if smallest < 0:
            array = array.astype(I64) % length
    array = array if is_plain else array.astype(I64)
    return array if found is backend else to_backend(backend, "the index", array)
