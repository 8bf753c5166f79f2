"""Products with dense arrays: the checks and conversions that every format shares."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rocmini.runtime.arrays import check_numbers, check_size, readable, writable
from rocmini.runtime.dispatch import device_of
from rocmini.runtime.executor import Array, ArrayLike, Backend, Executor
from rocmini.runtime.locating import is_gpu_array, locate, require_same_device
from rocmini.sparse._common.arguments import check_values, scalar, scalar_as
from rocmini.sparse._common.protocols import NotAnArray
from rocmini.transposes import transpose

from .update import AS_STORED, Launched, Update, View, one_and_zero


class NativeOperator(NotAnArray):
    """An operator on rocmini's kernels, which a solver can launch without synchronizing.

    A subclass gives `_shape`, `dtype`, `_backend`, `_launch` and, for the host, `_on_host`. On the
    GPU it also takes and returns NumPy vectors.
    """

    ndim = 2
    _shape: tuple[int, int]

    @property
    def shape(self) -> tuple[int, ...]:
        """The rows and the columns."""
        return self._shape

    @property
    @abstractmethod
    def dtype(self) -> np.dtype:
        """The dtype of the values."""

    @abstractmethod
    def _backend(self) -> Backend: ...

    def _storage(self) -> dict[str, Array]:
        """The caller's arrays that a product reads, by name."""
        return {}

    @abstractmethod
    def _launch(self, executor: Executor, update: Update) -> Launched: ...

    @abstractmethod
    def _on_host(self) -> Any:
        """A SciPy matrix or `HostProducts` to multiply by. It may share this one's memory."""

    def _replaceable(self) -> tuple[Any, Any]:
        """The structure and the values. What `_launch` returns holds until either is replaced."""
        return None, None

    def _as_diagonal(self) -> Array | None:
        """The diagonal of a diagonal operator. A solver then applies it without a launch."""
        return None

    def _sparse_product(self, left: Any, right: Any) -> Any:
        """`left @ right`, where one is this operator and the other is sparse."""
        other = right if left is self else left
        raise TypeError(f"x must be a dense array; got the sparse {type(other).__name__}")

    @property
    def device(self) -> str:
        """ "gpu" or "cpu"."""
        return device_of(self._backend())

    def __matmul__(self, x: Any) -> Array:
        backend, (rows, columns) = self._backend(), self._shape
        # What solvers do in their loops, so it skips the general checks.
        if isinstance(backend, Executor) and backend.is_ready(x, (columns,), dtype := self.dtype):
            y = backend.empty(rows, dtype)
            self._launch(backend, Update(x, y, *one_and_zero(dtype)))
            return y
        if _is_foreign(x):
            return NotImplemented
        return self._sparse_product(self, x) if _is_sparse(x) else product(self, x)

    def __rmatmul__(self, x: Any) -> Array:
        if _is_foreign(x):
            return NotImplemented
        if _is_sparse(x):
            return self._sparse_product(x, self)
        x, rows = locate("x", x)[1], self._shape[0]
        if x.ndim not in (1, 2) or x.shape[-1] != rows:
            raise ValueError(
                f"dimension mismatch: A has shape {self._shape}, so x must have shape ({rows},) "
                f"or (k, {rows}); got {x.shape}"
            )
        return product(self, x.T, view=View(transposed=True)).T

    def matvec(self, x: ArrayLike) -> Array:
        """``A @ x``.

        Parameters
        ----------
        x : array_like
            A vector, or a block of them as columns. A GPU matrix synchronizes for a host array.

        Returns
        -------
        array
            A new array on x's device.
        """
        return self @ x

    def rmatvec(self, x: ArrayLike) -> Array:
        """``A.conj().T @ x``, without a copy of A.

        Parameters
        ----------
        x : array_like
            A vector, or a block of them as columns. A GPU matrix synchronizes for a host array.

        Returns
        -------
        array
            A new array on x's device.
        """
        return product(self, x, view=View(transposed=True, conjugated=True))

    dot = matmat = matvec
    rmatmat = rmatvec


class HostProducts(NamedTuple):
    """A function of x and a view, with as much of a matrix's interface as `_on_host` needs."""

    multiply: Callable[[Array, View], Array]
    view: View = AS_STORED

    @property
    def T(self) -> "HostProducts":
        return self._replace(view=self.view._replace(transposed=not self.view.transposed))

    def conj(self, copy: bool = False) -> "HostProducts":
        return self._replace(view=self.view._replace(conjugated=not self.view.conjugated))

    def __matmul__(self, x: Array) -> Array:
        return self.multiply(x, self.view)


def _is_sparse(x: Any) -> bool:
    return isinstance(x, NativeOperator) or (not hasattr(x, "strides") and hasattr(x, "tocsr"))


def product(
    A: NativeOperator,
    x: Any,
    y: Array | None = None,
    alpha: Any = 1,
    beta: Any = 0,
    view: View = AS_STORED,
) -> Array:
    backend = A._backend()
    if _is_sparse(x):
        raise TypeError(f"x must be a dense array; got the sparse {type(x).__name__}")
    with backend.capturable(A):
        if backend.on_gpu and not is_gpu_array(x):
            return _product_for_host(A, backend, x, y, alpha, beta, view)
        x = readable(backend, require_same_device(backend, "A", "x", x))
        rows, columns = A.shape[::-1] if view.transposed else A.shape
        if x.ndim not in (1, 2) or x.shape[0] != columns:
            raise ValueError(
                f"dimension mismatch: A has shape {A.shape}, so x must have shape ({columns},) or "
                f"({columns}, k); got {x.shape}"
            )
        check_numbers("x", x)
        check_size("the result", shape := (rows, *x.shape[1:]))
        written = () if y is None else (_checked_y(A, backend, x, y, shape),)
        alpha = scalar(backend, "A", "alpha", alpha, *written)
        beta = scalar(backend, "A", "beta", beta, *written)
        dtype = _sum_dtype(A.dtype, x.dtype, alpha, beta)
        if y is None:
            y, beta = backend.empty(shape, dtype), 0
        elif np.can_cast(dtype, y.dtype, "same_kind"):
            dtype = np.promote_types(dtype, y.dtype)
        else:
            raise TypeError(f"y is {y.dtype}, which cannot hold a {dtype} result")

        x = x.astype(dtype, copy=False)
        is_plain = type(alpha) is type(beta) is int and (alpha, beta) == (1, 0)
        alpha, beta = (
            one_and_zero(dtype) if is_plain else (scalar_as(s, dtype) for s in (alpha, beta))
        )
        if not isinstance(backend, Executor):
            matrix = A._on_host().T if view.transposed else A._on_host()
            result = (matrix.conj(copy=False) if view.conjugated else matrix) @ x
            result = result if alpha == 1 else alpha * result
            y[...] = result if beta == 0 else result + beta * y
            return y
        sums = y.astype(dtype, copy=False)  # a narrower y is rounded once, at the end
        launch_product(A, backend, Update(x, sums, alpha, beta, view))
        if sums is not y:
            y[...] = sums
    return y


def multiply_into(A: NativeOperator, x: Array, y: Array, view: View = AS_STORED) -> None:
    """`y = A @ x`, for checked arrays. Checking them again would take as long as the kernel."""
    if isinstance(backend := A._backend(), Executor):
        launch_product(A, backend, Update(x, y, *one_and_zero(x.dtype), view))
    else:
        product(A, x, y, view=view)


def launch_product(A: NativeOperator, executor: Executor, update: Update) -> None:
    """For checked arrays of any strides."""
    x, y = update.x, update.y
    if x.shape[1:] == (1,):
        A._launch(executor, update._replace(x=x[:, 0], y=y[:, 0]))
    elif y.size:
        # Kernels read whole rows of a block at once, which is well worth a transpose.
        is_ready = x.ndim == 1 or x.strides[1] == x.itemsize
        A._launch(executor, update if is_ready else update._replace(x=transpose(x, (0, 1))))


def _product_for_host(
    A: NativeOperator, backend: Backend, x: Any, y: Array | None, alpha: Any, beta: Any, view: View
) -> np.ndarray:
    """A GPU matrix with NumPy vectors, as SciPy's solvers pass them."""
    host, x = locate("x", x)
    if x.dtype.kind not in "biufc" or x.dtype.char in "gG":
        raise TypeError(f"x must hold numbers of at most double precision; got {x.dtype}")
    x = readable(host, x)
    if y is None:
        return backend.download(product(A, backend.upload(x), None, alpha, beta, view))
    writable(host, "x", "y", y, x=x)
    y[...] = backend.download(product(A, backend.upload(x), backend.upload(y), alpha, beta, view))
    return y


def _checked_y(
    A: NativeOperator, backend: Backend, x: Array, y: Array, shape: tuple[int, ...]
) -> Array:
    writable(backend, "A", "y", y, x=x, **A._storage())
    if y.shape != shape:
        raise ValueError(f"y has shape {y.shape}, but the result has shape {shape}")
    check_values("y", y.dtype)
    if not y.dtype.isnative:
        raise TypeError(f"y must have the machine's byte order; got {y.dtype}")
    return y


def _sum_dtype(matrix: np.dtype, x: np.dtype, alpha: Any, beta: Any) -> np.dtype:
    dtype = np.promote_types(matrix, x)
    factors = [
        getattr(f, "dtype", f) for f in (alpha, beta) if type(f) is not int or f not in (0, 1)
    ]
    if factors:
        dtype = np.result_type(dtype, *factors)
    dtype = np.dtype(np.float32) if dtype == np.float16 else dtype
    check_values("the product of A and x", dtype)
    return dtype


def _is_foreign(value: Any) -> bool:
    """Whether it is not array-like, so that its own reflected operator should be tried."""
    if hasattr(value, "strides") or hasattr(value, "tocsr"):
        return False
    array = locate("other", value)[1]
    return array.ndim == 0 and array.dtype == object
