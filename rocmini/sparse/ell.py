"""ELL: every row padded to the same number of slots."""

from typing import Any, Self

from ..runtime.executor import Array, Executor
from .arguments import check_dimensions, check_values, index_array, index_dtype
from .assembly import (
    check_range,
    check_same_shape,
    checked_shape,
    destination,
    indices_in,
    inferred_length,
    values_in,
)
from .csr import csr_array, csr_matrix
from .ell_conversion import csr2ell, ell2csr
from .matrix import MatrixOperators, SparseMatrix
from .operator import Operator
from .products import EllStructure, Update


class ell_array(SparseMatrix):
    """An ELL matrix. `.data` and `.indices` have shape `(width, rows)`; index -1 is padding.

    `arg1` is `(ell_data, ell_indices)`, or anything that `csr_array` takes.
    """

    format = "ell"

    def __init__(
        self,
        arg1: Any,
        shape: Any = None,
        dtype: Any = None,
        copy: bool = False,
        *,
        device: str | None = None,
    ) -> None:
        if isinstance(arg1, ell_array):
            check_same_shape(shape, arg1.shape)
            arg1, shape = (arg1.data, arg1.indices), arg1.shape
        if not _is_pair_of_tables(arg1):
            csr = csr_array(arg1, shape, dtype, device=device)
            arg1, shape, copy = csr2ell(csr.data, csr.indices, csr.indptr), csr.shape, False
        place = destination(device, *arg1)
        with place.scope():
            self._data = values_in(place, arg1[0], dtype, copy)
            self._indices = indices_in(place, "indices", arg1[1], copy, dimensions=2)
            if shape is None:
                shape = self._indices.shape[1], inferred_length("indices", self._indices)
        self._shape, self._structure = checked_shape(shape), None
        self._checked()

    def _checked(self) -> EllStructure:
        if self._structure is None:
            place, (rows, columns) = self._place(), self.shape
            check_dimensions("data", self._data, 2)
            check_values("data", self.dtype)
            with place.scope():
                indices = index_array(place, "data", "indices", self._indices, 2)
                if self._data.shape != indices.shape or indices.shape[1] != rows:
                    raise ValueError(
                        f"data and indices must both have shape (width, {rows}); "
                        f"got {self._data.shape} and {indices.shape}"
                    )
                indices = place.xp.ascontiguousarray(indices, index_dtype(columns, indices))
                check_range(place, "indices", indices, columns, self.shape, low=-1)
            self._indices, self._structure = indices, EllStructure(indices, columns)
        return self._structure

    @property
    def width(self) -> int:
        return len(self._checked().indices)

    @property
    def nnz(self) -> int:
        with self._place().scope():
            return int((self._checked().indices >= 0).sum())

    def _storage(self) -> dict[str, Array]:
        return {"A.data": self._data, "A.indices": self._checked().indices}

    def _launch(self, executor: Executor, update: Update) -> None:
        self._checked().multiply(executor, self._contiguous_data(executor), update)

    def tocsr(self, copy: bool = True) -> csr_array:
        kind = csr_matrix if self._is_matrix else csr_array
        return kind(ell2csr(self._data, self._checked().indices), self.shape, device=self.device)

    def toell(self) -> Self:
        return self

    def get(self) -> Any:
        return self.tocsr().get()

    def to_cupy(self) -> Any:
        """A copy as a `cupyx.scipy.sparse` CSR matrix."""
        return self.tocsr().to_cupy()

    def toarray(self) -> Array:
        return self.tocsr().toarray()

    def optimize(self) -> Operator:
        return self.tocsr().optimize()


class ell_matrix(MatrixOperators, ell_array):
    """An `ell_array` for which `*` is the matrix product."""


def _is_pair_of_tables(arg1: Any) -> bool:
    """Tells `(ell_data, ell_indices)` from a shape and from `(data, (row, col))`."""
    if not isinstance(arg1, tuple) or len(arg1) != 2:
        return False
    data = arg1[0]
    if isinstance(data, list | tuple):
        return len(data) > 0 and hasattr(data[0], "__len__")
    return getattr(data, "ndim", 0) == 2
