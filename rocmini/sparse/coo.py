"""COO: a row, a column and a value for each entry, in any order."""

from typing import Any

from rocmini.runtime.executor import Array, Place

from ._matrix.assembly import check_range
from ._matrix.operands import is_any_sparse
from ._primitives.arguments import check_dimensions, index_array, index_dtype
from ._storage.entries import Coo, Csr
from ._storage.structures import CooPattern
from .base import Format, sparray, spmatrix


def _coordinate(name: str, axis: int) -> Any:
    def read(self: "Coordinates") -> Array:
        return self._index_arrays()[axis ^ self._flipped]

    def assign(self: "Coordinates", value: Any) -> None:
        self._assign_indices(name, axis ^ self._flipped, value)

    return property(read, assign, doc="Live storage. After editing it in place, assign it.")


class Coordinates(Format):
    """Repeated entries stand for their sum."""

    format = "coo"
    row, col = _coordinate("row", 0), _coordinate("col", 1)

    @property
    def coords(self) -> tuple[Array, ...]:
        """``(row, col)``, or ``(col,)`` for a 1-D array. Live storage, which may be assigned."""
        return (self.row, self.col)[self._is_vector :]

    @coords.setter
    def coords(self, arrays: Any) -> None:
        if len(arrays) != len(self.shape):
            raise ValueError(f"coords must be {len(self.shape)} arrays; got {len(arrays)}")
        self.col = arrays[-1]
        self.row = 0 * self.col if self._is_vector else arrays[0]

    def _check(self, place: Place, *index_arrays: Array) -> CooPattern:
        step = -1 if self._flipped else 1
        names, lengths = ("row", "col")[::step], self._shape[::step]
        check_dimensions("data", self._live_data)
        arrays = [index_array(place, "data", *named) for named in zip(names, index_arrays)]
        if len(set(sizes := (self._live_data.size, *(array.size for array in arrays[::step])))) > 1:
            raise ValueError(f"data, row and col must be equally long; got {sizes}")
        for name, array, length in zip(names, arrays, lengths):
            check_range(place, name, array, length, self._shape)
        dtype = index_dtype(max(lengths), *arrays)
        self._handed = [place.xp.ascontiguousarray(array, dtype) for array in arrays]
        return CooPattern(self._handed[0], self._handed[1], (lengths[0], lengths[1]), False)

    def _stored(self) -> Coo:
        pattern = self._checked()
        return Coo(
            self._place(),
            self._values(),
            pattern.row,
            pattern.col,
            pattern.shape,
            pattern.canonical,
        )

    def _csr(self, flipped: bool = False) -> Csr:
        result = self._stored().transposed(flipped != self._flipped).compressed()
        if all(result.pattern.indices is not own for own in self._structure.arrays):
            return result
        place, data, pattern = result  # a product may keep the pattern, and ours may be edited
        return Csr(place, data, pattern._with_arrays(pattern.indices.copy(), pattern.indptr))

    def _csr_with_repeats(self, flipped: bool) -> Csr:
        return self._stored().transposed(flipped != self._flipped).by_rows()

    def _coo(self) -> Coo:
        return self._stored().transposed(self._flipped)

    def _unique(self) -> Coo:
        return self._stored().summed().transposed(self._flipped)

    def _summed(self) -> tuple[Array, Any, bool]:
        if (triplets := self._coo()).canonical:
            return triplets.data, self._structure, False
        _, data, row, col, shape, _ = triplets.summed()
        return data, CooPattern(self._apart(row), self._apart(col), shape, True), False

    @property
    def _by_columns(self) -> bool:
        return False


class coo_array(Coordinates, sparray):
    """Triplets in the live arrays ``data``, ``row`` and ``col``. Repeated ones stand for their sum.

    It may be 1-D, as ``A[i]`` is.

    Parameters
    ----------
    arg1, shape, dtype, copy, device, maxprint
        As for `csr_array`. Triplets are kept as they are.
    """

    @property
    def ndim(self) -> int:  # type: ignore[override]
        """1 or 2."""
        return len(self.shape)

    def __matmul__(self, x: Any) -> Any:
        if not self._is_vector or is_any_sparse(x):
            return super().__matmul__(x)
        return (self._view(coo_array) @ x)[0]

    def __rmatmul__(self, x: Any) -> Any:
        if not self._is_vector or is_any_sparse(x):
            return super().__rmatmul__(x)
        return (x @ self._view(coo_array, transposed=True)).T[0]


class coo_matrix(spmatrix, Coordinates):
    """Like `coo_array`, but always 2-D, and ``*`` and ``**`` are the matrix product and power.

    Parameters
    ----------
    arg1, shape, dtype, copy, device, maxprint
        As for `coo_array`.
    """
