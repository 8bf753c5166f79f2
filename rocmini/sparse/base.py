"""The base class with every format's methods, and its array and matrix subclasses."""

import operator
from abc import ABC
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

import numpy as np

from rocmini.runtime.arrays import check_size
from rocmini.runtime.executor import Array
from rocmini.runtime.integers import Integers, as_integer
from rocmini.runtime.locating import is_cupy

from ._common import unsupported
from ._matrix.assignment import Assignment
from ._matrix.entrywise import Entrywise
from ._matrix.matrix import from_csr, on_its_device
from ._matrix.operands import is_any_sparse, is_scalar
from ._matrix.reductions import Reductions
from ._matrix.ufuncs import apply_ufunc
from ._storage.entries import Csr

if TYPE_CHECKING:
    from .coo import coo_array, coo_matrix
    from .csr import csc_array, csc_matrix, csr_array, csr_matrix
    from .ell import ell_array, ell_matrix


class Format(Entrywise, Reductions, Assignment):
    # A type checker cannot tell which format a builder returns, so it allows each one's arrays.
    indices: Array
    indptr: Array
    row: Array
    col: Array
    coords: tuple[Array, ...]

    @property
    def size(self) -> int:
        """The number of stored entries, as in SciPy."""
        return self.nnz

    def __len__(self) -> NoReturn:
        raise TypeError("the length of a sparse array is ambiguous; use A.nnz or A.shape[0]")

    def __bool__(self) -> bool:
        if self.shape != (1, 1):
            raise ValueError("the truth of a sparse array is ambiguous; use A.count_nonzero()")
        return self.nnz != 0

    @on_its_device
    def _matrix_power(self, name: str, n: Any) -> Any:
        rows, columns = self._shape
        if rows != columns or self._is_vector:
            raise TypeError(f"a matrix power needs a square matrix; A has shape {self.shape}")
        n = as_integer(name, n) if is_cupy(n) and n.dtype.kind in "iu" else n
        if not hasattr(n, "__index__") or (n := operator.index(n)) < 0:
            raise ValueError(
                f"{name} must be an integer from 0 up; got {n!r}. A.power(n) is elementwise"
            )
        if n == 0:
            backend = self._backend()
            check_size("the identity", (rows,))
            identity = Csr.diagonal(backend, backend.xp.ones(rows, self.dtype))
            return from_csr(identity, False, self._is_matrix)
        if n == 1:
            return self.copy()
        half = self if n < 4 else self._matrix_power(name, n // 2)
        return self @ half @ half if n % 2 else half @ half

    @property
    def A(self) -> Array:
        """The same as ``toarray()``, as in CuPy."""
        return self.toarray()

    @property
    def H(self) -> Any:
        """The conjugate transpose, ``A.conj().T``, as in CuPy."""
        return self.conj().T

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return apply_ufunc(self, ufunc, method, inputs, options)

    tensordot = unsupported.member("tensordot", "use reshape and @")
    getmaxprint = unsupported.member("getmaxprint", "print A.get() to see the entries")


class sparray(Format, ABC):
    """The base of the ``*_array`` classes, for which ``*`` and ``**`` are elementwise."""

    if TYPE_CHECKING:

        def tocsr(self, copy: bool = False) -> csr_array: ...
        def tocsc(self, copy: bool = False) -> csc_array: ...
        def tocoo(self, copy: bool | None = None) -> coo_array: ...
        def toell(self, copy: bool = False) -> ell_array: ...


class spmatrix(Format, ABC):
    """The base of the ``*_matrix`` classes, for which ``*`` and ``**`` are the matrix product."""

    _is_matrix = True

    def __mul__(self, other: Any) -> Any:
        if is_scalar(other):
            return self.multiply(other)
        return self.__matmul__(other)

    def __rmul__(self, other: Any) -> Any:
        if is_scalar(other):
            return self.multiply(other)
        return super().__rmul__(other) if is_any_sparse(other) else self.__rmatmul__(other)

    def __pow__(self, n: Any) -> Any:
        return self._matrix_power("n", n)

    def getH(self) -> "Sparse":
        """The conjugate transpose, ``A.conj().T``, with values of its own."""
        return self.conj().T

    def getformat(self) -> str:
        """The same as ``A.format``."""
        return self.format

    def get_shape(self) -> tuple[int, int]:
        """The same as ``A.shape``."""
        return self._shape

    def set_shape(self, shape: Integers) -> None:
        """Reshape in place, in the same format.

        It replaces the arrays, and synchronizes.

        Parameters
        ----------
        shape : sequence of int
            Two lengths, one of which may be -1.
        """
        self._become(self.reshape(shape).asformat(self.format))

    shape = property(get_shape, set_shape, doc="The rows and the columns. Assigning it reshapes.")

    if TYPE_CHECKING:

        def tocsr(self, copy: bool = False) -> csr_matrix: ...
        def tocsc(self, copy: bool = False) -> csc_matrix: ...
        def tocoo(self, copy: bool | None = None) -> coo_matrix: ...
        def toell(self, copy: bool = False) -> ell_matrix: ...


Sparse: TypeAlias = sparray | spmatrix
