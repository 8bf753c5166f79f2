"""CSR, and CSC: the CSR arrays of the transpose."""

from rocmini.runtime.executor import Array, Place

from ._matrix.assembly import check_range
from ._matrix.matrix import index_property
from ._primitives.arguments import check_dimensions, index_array, index_dtype
from ._primitives.row_lengths import checked_rows
from ._storage.entries import Csr
from ._storage.structures import CsrPattern
from .base import Format, sparray, spmatrix


class Compressed(Format):
    """Also takes `(data, indices, indptr)`. Indices may be unsorted or repeated."""

    indices = index_property("indices", 0)
    indptr = index_property("indptr", 1)

    def _check(self, place: Place, *index_arrays: Array) -> CsrPattern:
        lines, length = self._shape[::-1] if self._flipped else self._shape
        check_dimensions("data", self._data)
        indices = index_array(place, "data", "indices", index_arrays[0])
        indptr = index_array(place, "data", "indptr", index_arrays[1])
        if indptr.size != lines + 1:
            name = "columns" if self._flipped else "rows"
            raise ValueError(f"indptr has {indptr.size} items, but {lines} {name} need {lines + 1}")
        if self._data.size != indices.size:
            raise ValueError(f"data has {self._data.size} items but indices has {indices.size}")
        entries, longest = checked_rows(place, indptr, indices.size)
        check_range(place, "indices", indices[:entries], length, self._shape)
        dtype = index_dtype(max(self._shape), indices, indptr)
        self._handed = [place.xp.ascontiguousarray(array, dtype) for array in (indices, indptr)]
        indices, indptr = self._handed
        used = indices if entries == indices.size else indices[:entries]
        return CsrPattern(used, indptr, length, longest_row=longest)

    def _stored(self) -> Csr:
        return Csr(self._place(), self._values(), self._checked())


class csr_array(Compressed, sparray):
    """Compressed sparse rows. `.data`, `.indices` and `.indptr` are the live storage."""

    format = "csr"


class csc_array(Compressed, sparray):
    """Compressed sparse columns. `.data`, `.indices` and `.indptr` are the live storage."""

    format = "csc"


class csr_matrix(spmatrix, Compressed):
    """Like `csr_array`, but `*` and `**` are the matrix product and power."""

    format = "csr"


class csc_matrix(spmatrix, Compressed):
    """Like `csc_array`, but `*` and `**` are the matrix product and power."""

    format = "csc"
