"""The methods of every format together, and the two kinds of class."""

import operator
from typing import Any, NoReturn

from ._matrix import lacking
from ._matrix.algebra import Algebra
from ._matrix.editing import Editing
from ._matrix.indexing import Indexing
from ._matrix.matrix import from_csr, in_its_place
from ._matrix.operands import is_scalar
from ._matrix.reductions import Reductions
from ._storage.entries import Csr


class Format(Algebra, Reductions, Indexing, Editing):
    @property
    def size(self) -> int:
        """As in SciPy, the stored entries."""
        return self.nnz

    def __len__(self) -> NoReturn:
        raise TypeError("the length of a sparse array is ambiguous; use A.nnz or A.shape[0]")

    def __bool__(self) -> bool:
        if self.shape != (1, 1):
            raise ValueError("the truth of a sparse array is ambiguous; use A.count_nonzero()")
        return self.nnz != 0

    A = lacking.member("A", "use A.toarray()")
    tensordot = lacking.member("tensordot", "use reshape and @")
    getmaxprint = lacking.member("getmaxprint", "print A.get() to see the entries")
    H = lacking.member("H", "use A.conj().T")


class sparray:
    """The base of the `*_array` classes, for which `*` and `**` are elementwise."""


class spmatrix(Format):
    """The base of the `*_matrix` classes, for which `*` and `**` are the matrix product."""

    _is_matrix = True

    def __mul__(self, other: Any) -> Any:
        if is_scalar(other):
            return self.multiply(other)
        return self.__matmul__(other)

    def __rmul__(self, other: Any) -> Any:
        if is_scalar(other):
            return self.multiply(other)
        return self.__rmatmul__(other)

    @in_its_place
    def __pow__(self, n: Any) -> Any:
        rows, columns = self._shape
        if rows != columns:
            raise TypeError(f"a matrix power needs a square matrix; A has shape {self._shape}")
        if not hasattr(n, "__index__") or (n := operator.index(n)) < 0:
            raise ValueError(
                f"n must be an integer from 0 up; got {n!r}. A.power(n) is elementwise"
            )
        if n == 0:
            place = self._place()
            ones, steps = place.xp.ones(rows, self.dtype), place.xp.arange(rows + 1)
            return from_csr(Csr.of(place, ones, steps[:-1].copy(), steps, rows, True), False, True)
        if n == 1:
            return self.copy()
        half = self if n < 4 else self ** (n // 2)
        return self @ half @ half if n % 2 else half @ half

    def getH(self) -> Any:
        return self.conj().T

    def getformat(self) -> str:
        return self.format

    def get_shape(self) -> tuple[int, int]:
        return self._shape

    def set_shape(self, shape: Any) -> None:
        self._become(self.reshape(shape).asformat(self.format))

    shape = property(get_shape, set_shape)
