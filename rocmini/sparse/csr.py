"""Compressed sparse rows."""

from typing import TYPE_CHECKING, Any, Self

from ..runtime.arrays import readable
from ..runtime.dispatch import gpu_module, locate
from ..runtime.executor import Array, Executor
from .arguments import check_dimensions, check_values, index_array, index_dtype
from .assembly import assemble, check_range, check_same_shape
from .matrix import MatrixOperators, SparseMatrix, to_scipy
from .operator import Operator
from .pattern import expanded, is_canonical
from .products import CsrStructure, Update
from .row_lengths import checked_rows
from .snapshot import Snapshot

if TYPE_CHECKING:
    from .ell import ell_array


class csr_array(SparseMatrix):
    """A CSR matrix, on the GPU if there is one; `device="cpu"` or `"gpu"` overrides that.

    `arg1` is a dense array, a SciPy, CuPy or rocmini matrix, a shape, `(data, (row, col))` or
    `(data, indices, indptr)`. Columns may be unsorted or repeated. `.data`, `.indices` and
    `.indptr` are the live storage; after editing either of the last two in place, assign it.
    """

    format = "csr"

    def __init__(
        self,
        arg1: Any,
        shape: Any = None,
        dtype: Any = None,
        copy: bool = False,
        *,
        device: str | None = None,
    ) -> None:
        if isinstance(arg1, SparseMatrix):
            check_same_shape(shape, arg1.shape)
            data, indices, indptr = arg1.tocsr()._arrays()
            with arg1._place().scope():  # an edit of the other's rows must not outdate our cache
                arg1, shape = (data, indices, indptr.copy()), arg1.shape
        elif self._is_matrix and not isinstance(arg1, tuple) and not hasattr(arg1, "tocsr"):
            place, dense = locate("arg1", arg1)
            arg1 = place.xp.atleast_2d(dense)
        self._data, self._indices, self._indptr, self._shape = assemble(
            arg1, shape, dtype, copy, device
        )
        self._structure = None
        if (entries := self._checked().entries) < self._data.size:
            self.data, self.indices = self._data[:entries], self._indices[:entries]

    @property
    def indptr(self) -> Array:
        return self._indptr

    @indptr.setter
    def indptr(self, value: Any) -> None:
        self._indptr, self._structure = locate("indptr", value)[1], None

    @property
    def nnz(self) -> int:
        return self._checked().entries

    def _checked(self) -> CsrStructure:
        if self._structure is None:
            self._structure = self._check()
        return self._structure

    def _check(self) -> CsrStructure:
        place, (rows, columns) = self._place(), self.shape
        check_dimensions("data", self._data)
        check_values("data", self.dtype)
        with place.scope():
            indices = index_array(place, "data", "indices", self._indices)
            indptr = index_array(place, "data", "indptr", self._indptr)
            if indptr.size != rows + 1:
                raise ValueError(f"indptr has {indptr.size} items, but {rows} rows need {rows + 1}")
            if self._data.size != indices.size:
                raise ValueError(f"data has {self._data.size} items but indices has {indices.size}")
            entries, longest = checked_rows(place, indptr, indices.size)
            check_range(place, "indices", indices[:entries], columns, self.shape)
            dtype = index_dtype(max(rows, columns), indices, indptr)
            self._indices = place.xp.ascontiguousarray(indices, dtype)
            self._indptr = place.xp.ascontiguousarray(indptr, dtype)
        return CsrStructure(self._indices, self._indptr, columns, entries, longest)

    def _arrays(self) -> tuple[Array, Array, Array]:
        entries = self.nnz
        return self._data[:entries], self._indices[:entries], self._indptr

    def _storage(self) -> dict[str, Array]:
        return dict(zip(("A.data", "A.indices", "A.indptr"), self._arrays()))

    def _launch(self, executor: Executor, update: Update) -> None:
        self._checked().multiply(executor, self._contiguous_data(executor), update)

    def _on_host(self) -> Any:
        data, indices, indptr = self._arrays()
        return to_scipy((readable(self._place(), data), indices, indptr), self.shape, False)

    def get(self) -> Any:
        place = self._place()
        with place.scope():
            arrays = [readable(place, array) for array in self._arrays()]
            arrays = [place.download(a) if place.on_gpu else a.copy() for a in arrays]
        return to_scipy(tuple(arrays), self.shape, self._is_matrix)

    def to_cupy(self) -> Any:
        """The `cupyx.scipy.sparse` matrix. It shares memory if each row's columns rise."""
        if self.dtype.kind in "iu":
            raise TypeError(f"CuPy's matrices cannot hold {self.dtype}; use astype(float) first")
        matrix = self if self.device == "gpu" else type(self)(self, device="gpu")
        place, arrays = matrix._place(), matrix._arrays()
        if not place.on_gpu:
            raise RuntimeError("to_cupy() is not available inside emulate()")
        peer = gpu_module().peer("sparse")
        with place.scope():
            # CuPy sorts in place, which would change shared structure behind our back.
            shared = is_canonical(place, *arrays[1:])
            arrays = (matrix._contiguous_data(place)[: matrix.nnz], *arrays[1:])
            kind = peer.csr_matrix if self._is_matrix else peer.csr_array
            return kind(arrays, shape=self.shape, copy=not shared)

    def toarray(self) -> Array:
        """The dense array, in the same place as the matrix."""
        place, (data, indices, indptr) = self._place(), self._arrays()
        with place.scope():
            dense = place.xp.zeros(self.shape, self.dtype)
            if data.size:
                row = expanded(place, indptr, data.size)
                summed = assemble((data, (row, indices)), self.shape, None, False, self.device)
                row = expanded(place, summed.indptr, summed.data.size)
                dense[row, summed.indices] = summed.data
        return dense

    def tocsr(self, copy: bool = False) -> Self:
        return self.copy() if copy else self

    def toell(self) -> "ell_array":
        """A copy in ELL format. Raises MemoryError, before allocating, if that would not fit."""
        from .ell import ell_array, ell_matrix

        return (ell_matrix if self._is_matrix else ell_array)(self, device=self.device)

    def optimize(self) -> Operator:
        """A read-only copy for products. It stays CSR, which is as fast as ELL on even rows."""
        return Snapshot(self)


class csr_matrix(MatrixOperators, csr_array):
    """A `csr_array` for which `*` is the matrix product."""
