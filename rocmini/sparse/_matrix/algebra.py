"""Arithmetic and comparisons, with SciPy's formats, dtypes and stored zeros."""

import functools
import operator
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from rocmini.runtime.arrays import check_size
from rocmini.runtime.executor import Array, ArrayLike
from rocmini.runtime.importing import scipy
from rocmini.sparse._algorithms.merging import combine
from rocmini.sparse._common.arguments import is_complex
from rocmini.sparse._common.division import divide
from rocmini.sparse._storage.entries import Csr

from . import multiplication
from .assembly import SparseLike, as_2d, broadcasts_to, stored_dtype
from .conversion import Conversions
from .matrix import SparseMatrix, capturable, class_for, from_csr, on_its_device
from .operands import is_scalar, operand


def _comparison(ufunc: str) -> Any:
    @on_its_device
    def compare(self: "Algebra", other: Any) -> Any:
        other = self._operand(other)
        is_sparse = isinstance(other, SparseMatrix)
        if is_sparse and ufunc in ("equal", "not_equal") and not self._joint_shape(other):
            return ufunc == "not_equal"
        return self._elementwise(ufunc, other)

    return compare


class Algebra(Conversions):
    def _operand(self, other: Any) -> Any:
        backend = self._backend()
        if isinstance(other, Algebra) and other._backend() is backend:
            return other
        with backend.capturable():
            return operand(backend, "other", other)

    def _map_values(self, function: Callable[[Array], Array]) -> Self:
        """Applies a function to each entry, after repeated ones have been summed."""
        data, structure, flipped = self._summed()
        return self._with_data(function(data), structure, flipped)._with_clean_padding()

    @capturable
    def _scale(self, factor: Any, times: Callable[[Array, Any], Array] = operator.mul) -> Self:
        return self._with_data(times(self._values(), factor))._with_clean_padding()

    def _with_clean_padding(self) -> Self:
        return self

    def _merge(self, ufunc: str, other: SparseMatrix) -> Any:
        self._check_same_shape(other)
        flipped = self._by_columns
        result = self._by_rows(functools.partial(combine, ufunc=ufunc), flipped, other)
        return self._match_ndim(self._from_csr(result, flipped))

    def _joint_shape(self, other: SparseMatrix) -> tuple[int, ...] | None:
        """CuPy broadcasts a sparse row or column in a comparison, though SciPy does not."""
        if self._is_vector != other._is_vector:
            return None
        shape = tuple(b if a == 1 else a for a, b in zip(self.shape, other.shape))
        return shape if broadcasts_to(other.shape, shape) else None

    def _broadcast_to(self, shape: tuple[int, ...]) -> Any:
        if shape == self.shape:
            return self
        return self._match_ndim(self._from_coo(self._coo().broadcast(as_2d(shape))))

    def _check_same_shape(self, other: SparseMatrix) -> None:
        if other.shape != self.shape:
            raise ValueError(f"inconsistent shapes: A has {self.shape} and other has {other.shape}")

    def _both_dense(self, other: SparseMatrix) -> list[Array]:
        """Both as dense arrays, with repeated entries summed in their common type."""
        self._check_same_shape(other)
        dtype = np.promote_types(self.dtype, other.dtype)
        check_size("the result", self.shape)
        sides = (side._csr().astype(dtype).summed() for side in (self, other))
        return [from_csr(side, False, False).toarray().reshape(self.shape) for side in sides]

    def _elementwise(self, ufunc: str, other: Any) -> Any:
        """A comparison, minimum or maximum."""
        if other is NotImplemented:
            return other
        function, is_sparse = getattr(self._backend().xp, ufunc), isinstance(other, SparseMatrix)
        if is_sparse and (shape := self._joint_shape(other)):
            self, other = self._broadcast_to(shape), other._broadcast_to(shape)
        if not is_sparse and not is_scalar(other):
            return function(self.toarray(), other)
        at_zero = 0 if is_sparse else other.item() if hasattr(other, "item") else other
        # SciPy's results are compressed, except in these two cases.
        stays_coo = self.format == "coo" and (at_zero != at_zero or ufunc.endswith("imum"))
        if not getattr(np, ufunc)(0, at_zero):
            if is_sparse:
                return self._merge(ufunc, other)

            def mapped(matrix: Csr) -> Csr:
                matrix = matrix.summed()
                return matrix._replace(data=function(matrix.data, other)).without_zeros()

            if stays_coo and at_zero != at_zero:
                triplets = self._unique()
                found = function(triplets.data, other)
                nonzero = triplets._replace(data=found).where(found != 0)
                return self._match_ndim(self._from_coo(nonzero))
            matrix = self._by_rows(mapped, self._by_columns)
            return self._match_ndim(self._from_csr(matrix, self._by_columns))

        dense = function(*(self._both_dense(other) if is_sparse else (self.toarray(), other)))
        warnings.warn(
            f"{ufunc} is nonzero wherever A stores nothing, so its result is as large as a dense "
            "array; the opposite test stays sparse",
            scipy.sparse.SparseEfficiencyWarning,
            stacklevel=4,
        )
        format = "coo" if stays_coo or self._is_vector else "csc" if self._by_columns else "csr"
        return class_for(format, self._is_matrix)(dense, device=self.device)

    __eq__, __ne__ = _comparison("equal"), _comparison("not_equal")
    __lt__, __le__ = _comparison("less"), _comparison("less_equal")
    __gt__, __ge__ = _comparison("greater"), _comparison("greater_equal")

    @on_its_device
    def maximum(self, other: ArrayLike | SparseLike) -> Any:
        """The larger of each entry and another. NaN propagates, as in NumPy.

        It synchronizes.

        Parameters
        ----------
        other : number, array_like or sparse matrix
            A sparse one must have the same shape.

        Returns
        -------
        sparse matrix or array
            A new result, which is dense if `other` is.
        """
        return self._elementwise("maximum", self._require_operand(other))

    @on_its_device
    def minimum(self, other: ArrayLike | SparseLike) -> Any:
        """The smaller of each entry and another. NaN propagates, as in NumPy.

        It synchronizes.

        Parameters
        ----------
        other : number, array_like or sparse matrix
            A sparse one must have the same shape.

        Returns
        -------
        sparse matrix or array
            A new result, which is dense if `other` is.
        """
        return self._elementwise("minimum", self._require_operand(other))

    def _require_operand(self, other: Any) -> Any:
        if (result := self._operand(other)) is NotImplemented:
            raise TypeError(f"other must be a number or an array; got {type(other).__name__}")
        return result

    @on_its_device
    def _sum(self, ufunc: str, other: Any, reflected: bool) -> Any:
        other = self._operand(other)
        if other is NotImplemented:
            return other
        if isinstance(other, Algebra):
            return other._merge(ufunc, self) if reflected else self._merge(ufunc, other)
        if is_scalar(other):
            if other != 0:
                raise NotImplementedError(
                    f"cannot {ufunc} a nonzero scalar and a sparse matrix; use A.toarray(), or "
                    "A.data for the stored entries alone"
                )
            return -self if reflected and ufunc == "subtract" else self.copy()
        if not broadcasts_to(other.shape, self.shape):
            raise ValueError(f"other has shape {other.shape}, which does not fit {self.shape}")
        operands = (other, self.toarray()) if reflected else (self.toarray(), other)
        return getattr(self._backend().xp, ufunc)(*operands)

    def __add__(self, other: Any) -> Any:
        return self._sum("add", other, False)

    def __radd__(self, other: Any) -> Any:
        return self._sum("add", other, True)

    def __sub__(self, other: Any) -> Any:
        return self._sum("subtract", other, False)

    def __rsub__(self, other: Any) -> Any:
        return self._sum("subtract", other, True)

    def multiply(self, other: ArrayLike | SparseLike) -> Any:
        """The elementwise product.

        It synchronizes unless `other` is a number.

        Parameters
        ----------
        other : number, array_like or sparse matrix
            It is broadcast against this matrix.

        Returns
        -------
        sparse matrix
            A new matrix in the format that SciPy gives, which is COO for a dense `other`.
        """
        other = self._require_operand(other)
        return self._scale(other) if is_scalar(other) else self._times_array(other)

    @on_its_device
    def _times_array(self, other: Any) -> Any:
        if isinstance(other, SparseMatrix):
            return multiplication.by_sparse(self, other)
        return multiplication.by_dense(self, other)

    def __mul__(self, other: Any) -> Any:
        other = self._operand(other)
        return other if other is NotImplemented else self.multiply(other)

    def __rmul__(self, other: Any) -> Any:
        """If the left operand is sparse too, its class decides what `*` means."""
        other = self._operand(other)
        return other * self if isinstance(other, Algebra) else Algebra.__mul__(self, other)

    def __truediv__(self, other: Any) -> Any:
        other = self._operand(other)
        if other is NotImplemented:
            return other
        if not is_scalar(other):
            return self._over_array(other)
        _check_divisor(other)
        return self._as_double()._scale(other, functools.partial(divide, self._backend()))

    def __rtruediv__(self, other: Any) -> Any:
        other = self._operand(other)
        if other is NotImplemented or isinstance(other, Algebra):
            return other if other is NotImplemented else other / self
        raise TypeError("cannot divide by a sparse matrix, most of which is zero; use A.toarray()")

    def _as_double(self) -> Self:
        """As in SciPy, a real matrix is divided in double precision."""
        return self if self.dtype.kind == "c" or self.dtype == float else self.astype(float)

    @on_its_device
    def _over_array(self, other: Any) -> Any:
        quotient = functools.partial(divide, self._backend())
        if isinstance(other, Algebra):
            self._check_same_shape(other)
            return quotient(self._as_double().toarray(), other.toarray())
        return multiplication.by_dense(self, other, quotient)

    @capturable
    def __imul__(self, other: Any) -> Any:
        if not is_scalar(other):
            return NotImplemented
        self._live_data *= self._require_operand(other)
        return self._with_clean_padding()

    @capturable
    def __itruediv__(self, other: Any) -> Any:
        if not is_scalar(other):
            return NotImplemented
        _check_divisor(other := self._require_operand(other))
        if self.dtype.kind not in "fc" or (is_complex(other) and self.dtype.kind != "c"):
            raise TypeError(f"A is {self.dtype}, which cannot hold the quotient; use A = A / other")
        divide(self._backend(), self._live_data, other, out=self._live_data)
        return self._with_clean_padding()

    @on_its_device
    def _sparse_product(self, left: Any, right: Any) -> Any:
        return multiplication.matrix_product(self._operand(left), self._operand(right))

    def dot(self, other: ArrayLike | SparseLike) -> Any:
        """``A @ other``, or the product with a number.

        It synchronizes if `other` is sparse, and otherwise only as `matvec` does.

        Parameters
        ----------
        other : number, array_like or sparse matrix
            The right factor.

        Returns
        -------
        array or sparse matrix
            A new result, which is dense if `other` is.
        """
        return self.multiply(other) if is_scalar(other) else self @ other

    @on_its_device
    def power(self, n: complex | Array, dtype: DTypeLike | None = None) -> Self:
        """Each entry to a power.

        It synchronizes to check n and to find repeated entries.

        Parameters
        ----------
        n : number
            The exponent, which must not be 0.
        dtype : dtype, optional
            The type to convert the values to first.

        Returns
        -------
        sparse matrix
            A new matrix of the same class.
        """
        if not is_scalar(n):
            raise NotImplementedError("n must be a scalar; for other powers use A.toarray() ** n")
        if not (n := self._require_operand(n)):
            raise NotImplementedError("the power 0 is 1 everywhere; make a dense array of ones")
        dtype = self.dtype if dtype is None else stored_dtype("dtype", dtype)
        if dtype.kind in "biu" and np.result_type(getattr(n, "dtype", n)).kind == "i" and n < 0:
            raise ValueError(f"integers cannot be raised to the power {n}; pass dtype=float")
        return self._map_values(lambda data: data.astype(dtype, copy=False) ** n)

    def __pow__(self, n: Any) -> Any:
        return self.power(n)

    @capturable
    def __neg__(self) -> Self:
        if self.dtype == bool:
            raise NotImplementedError("a bool matrix cannot be negated; use astype(int) first")
        return self._with_data(-self._values())

    @on_its_device
    def __abs__(self) -> Self:
        return self._map_values(abs)

    @on_its_device
    def __round__(self, ndigits: int = 0) -> Self:
        return self._map_values(lambda data: self._backend().xp.around(data, ndigits).copy())

    @capturable
    def conjugate(self, copy: bool = True) -> Self:
        """The complex conjugate.

        Parameters
        ----------
        copy : bool
            If false, a real matrix is itself the result.

        Returns
        -------
        sparse matrix
            A matrix of the same class.
        """
        if self.dtype.kind == "c":
            return self._with_data(self._values().conj())
        return self.copy() if copy else self

    conj = conjugate

    @property
    @capturable
    def real(self) -> Self:
        """The real parts, as a view of the values."""
        return self._with_data(self._values().real)

    @property
    @capturable
    def imag(self) -> Self:
        """The imaginary parts: a view of the values, if they are complex."""
        data = self._values()
        is_complex = data.dtype.kind == "c"
        return self._with_data(data.imag if is_complex else self._backend().xp.zeros_like(data))


def _check_divisor(number: Any) -> None:
    if type(number) in (bool, int, float, complex) and number == 0:  # as in SciPy
        raise ZeroDivisionError("other is zero")
