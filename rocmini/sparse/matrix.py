"""What every sparse format shares: its place and its live arrays."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
import scipy.sparse

from ..runtime.arrays import readable
from ..runtime.dispatch import is_gpu_array, locate
from ..runtime.executor import Array, Place
from .assembly import moved
from .operator import Operator


class SparseMatrix(Operator):
    """A format whose arrays are live. Values are never cached; structure is checked when set."""

    format: str
    _is_matrix = False  # a `*_matrix`, for which `*` is the matrix product
    _data: Array
    _indices: Array
    _structure: Any  # None until the arrays have been checked

    @property
    def data(self) -> Array:
        return self._data

    @data.setter
    def data(self, value: Any) -> None:
        _, array = locate("data", value)
        if not is_gpu_array(array) and is_gpu_array(self._data):
            with (place := self._place()).scope():
                array = moved(place, "data", array)
        if array is not self._data:  # `A.data *= 2` assigns the same array
            self._data, self._structure = array, None

    @property
    def indices(self) -> Array:
        return self._indices

    @indices.setter
    def indices(self, value: Any) -> None:
        self._indices, self._structure = locate("indices", value)[1], None

    @property
    def dtype(self) -> np.dtype:
        return self._data.dtype

    @property
    @abstractmethod
    def nnz(self) -> int:
        """Stored entries, explicit zeros included."""

    @abstractmethod
    def __init__(
        self,
        arg1: Any,
        shape: Any = None,
        dtype: Any = None,
        copy: bool = False,
        *,
        device: str | None = None,
    ) -> None: ...

    @abstractmethod
    def tocsr(self) -> Any: ...

    def astype(self, dtype: Any, copy: bool = True) -> Self:
        return type(self)(self, dtype=dtype, copy=copy, device=self.device)

    def copy(self) -> Self:
        return type(self)(self, copy=True, device=self.device)

    def _place(self) -> Place:
        return locate("data", self._data)[0]

    def _contiguous_data(self, place: Place) -> Array:
        """`.data` may be any view, and must stay that view, so a kernel may need a copy."""
        data = readable(place, self._data)
        return data if data.flags.c_contiguous else data.copy(order="C")

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_structure": None}

    def __repr__(self) -> str:
        rows, columns = self.shape
        return (
            f"<rocmini {type(self).__name__}, {rows}×{columns} {self.dtype}, "
            f"{self.nnz} stored entries, on the {self.device.upper()}>"
        )


class MatrixOperators(Operator):
    """The operators of SciPy's `*_matrix` classes."""

    _is_matrix = True

    def __mul__(self, x: Any) -> Array:
        return self @ x


def to_scipy(arrays: tuple[np.ndarray, ...], shape: tuple[int, int], is_matrix: bool) -> Any:
    return (scipy.sparse.csr_matrix if is_matrix else scipy.sparse.csr_array)(arrays, shape=shape)
