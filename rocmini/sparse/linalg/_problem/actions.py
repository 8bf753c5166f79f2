"""The action of an operator on a solver's vectors, for any kind of operator on any device."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from rocmini.runtime.arrays import check_numbers, readable
from rocmini.runtime.dispatch import default_backend, device_of
from rocmini.runtime.executor import Array, Backend, Executor
from rocmini.runtime.importing import scipy
from rocmini.runtime.locating import is_scipy_sparse, locate, require_same_device
from rocmini.sparse._matrix.matrix import SparseMatrix
from rocmini.sparse._matrix.operands import for_products
from rocmini.sparse._spmv.operator import NativeOperator, launch_product
from rocmini.sparse._spmv.update import AS_STORED, Update, View, one_and_zero

from .operands import check_device_of, is_on_gpu

_ADJOINT = View(transposed=True, conjugated=True)


class NotFinite(Exception):
    """Raised to stop one of SciPy's solvers, which would iterate on NaN until `maxiter`."""


class Action(NamedTuple):
    """`operator - shift * I`, or the operator's adjoint."""

    name: str
    operator: Any
    backend: Backend
    to_caller: Callable[[Array], Array]  # moves a vector to the device of the caller's vectors
    is_native: bool  # it is rocmini's, on `backend`, so its products need no synchronization
    programs: dict[Any, Any]  # the bound products, by view, dtype and strides
    given: Any = None  # the caller's matrix, of which `operator` may be a fixed-pattern alias
    view: View = AS_STORED
    shift: float = 0

    def with_products(self, name: str, **products: Callable[[Array], Array]) -> "Action":
        """An action of this shape and backend, defined by a `matvec` and perhaps an `rmatvec`."""
        operator = SimpleNamespace(shape=self.shape, **products)
        return Action(name, operator, self.backend, lambda x: x, False, {})

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self.operator.shape
        return (columns, rows) if self.view.transposed else (rows, columns)

    @property
    def is_matrix(self) -> bool:
        """Whether it is an explicit matrix, which accepts vectors of any precision."""
        return self.is_native or not hasattr(self.operator, "matvec")

    def refresh(self) -> None:
        """Picks up any edit that a callback made to the matrix."""
        if isinstance(self.given, SparseMatrix) and self.given is not self.operator:
            self.operator._become(self.given._frozen())

    def adjoint(self) -> "Action":
        if not self.is_matrix and not hasattr(self.operator, "rmatvec"):
            raise TypeError(f"{self.name} has no rmatvec, which this solver needs")
        return self._replace(view=AS_STORED if self.view.transposed else _ADJOINT)

    def _product(self, x: Array) -> Any:
        operator = self.operator
        if hasattr(operator, "matvec"):
            return operator.rmatvec(x) if self.view.transposed else operator.matvec(x)
        return (x.conj() @ operator).conj() if self.view.transposed else operator @ x

    def _checked(self, x: Array, result: Any) -> Array:
        (found, y), shape = locate(self.name, result), (self.shape[0], *x.shape[1:])
        fits = y.shape == shape or (x.size == len(x) and y.size == shape[0])
        if not fits or not np.can_cast(y.dtype, x.dtype, "same_kind"):
            raise ValueError(
                f"{self.name} turned a {x.dtype} {'vector' if x.ndim == 1 else 'block'} of shape "
                f"{x.shape} into {y.dtype} of shape {y.shape}"
            )
        y = readable(found, y.astype(x.dtype) if y.dtype.char in "gG" else y)
        return (y if found.on_gpu == self.backend.on_gpu else self.backend.upload(y)).reshape(shape)

    def __call__(self, x: Array) -> Array:
        if self.is_native:
            y = self._product(x)
        else:
            y = self._checked(x, self._product(self.to_caller(x)))
        return y - self.shift * x if self.shift else y

    def apply_to_block(self, X: Array, out: Array) -> None:
        """Writes the product of the plain operator with the columns of X. Both have any strides."""
        operator, backend = self.operator, self.backend
        if self.is_native and isinstance(backend, Executor):
            if operator.dtype.kind == "c" and X.dtype.kind != "c":
                raise ValueError(f"{self.name} is complex, but the problem is real")
            launch_product(operator, backend, Update(X, out, *one_and_zero(X.dtype)))
        elif self.is_matrix or hasattr(operator, "matmat"):
            multiply = getattr(operator, "matmat", None) or operator.__matmul__
            out[...] = self._checked(X, multiply(self.to_caller(X)))
        else:
            for column, target in zip(X.T, out.T):
                target[...] = self(backend.xp.ascontiguousarray(column))

    def on_complex(self) -> "Action":
        """The same product, for complex vectors. A real operator may take only real ones."""
        dtype = np.dtype(getattr(self.operator, "dtype", None))
        if self.is_matrix or dtype.kind == "c":
            return self
        return self.with_products(
            self.name, matvec=lambda x: self(x.real.copy()) + 1j * self(x.imag.copy())
        )

    def apply(self, x: Array, out: Array, with_dot: bool = False) -> Array | None:
        """Writes `out`. Returns any partial sums of vdot(x, out), valid until the next call."""
        if not self.is_native or not isinstance(self.backend, Executor) or self.shift:
            out[...] = self(x)
            return None
        # On a small problem, looking the program up again would take nearly as long as running it.
        key = self.view, with_dot, x.dtype, x.strides, out.strides
        known, (structure, data) = self.programs.get(key), self.operator._replaceable()
        if known and known[0] is structure and known[1] is data:  # a callback may replace either
            program, slots = known[2:]
            program(dict(slots, x=x, y=out))
            return slots.get("dots")
        if self.operator.dtype.kind == "c" and x.dtype.kind != "c":
            raise ValueError(f"{self.name} has become complex, but the problem is real")
        found: list[Array] = []
        update = Update(x, out, *one_and_zero(x.dtype), self.view, found if with_dot else None)
        if (bound := self.operator._launch(self.backend, update)) and x.ndim == 1:
            program, slots = bound
            self.programs[key] = structure, data, program, dict(slots, x=None, y=None, carries=None)
        return found[0] if found else None

    def for_scipy(self, dtype: np.dtype) -> Any:
        """A host `LinearOperator`. SciPy may pass it real vectors even if `dtype` is complex."""

        def of(action: Action, x: Array) -> Array:
            y = action(x.ravel().astype(np.promote_types(x.dtype, dtype), copy=False))
            if not np.isfinite(y).all():
                raise NotFinite
            return y

        products = lambda x: of(self, x), lambda x: of(self.adjoint(), x)
        return scipy.sparse.linalg.LinearOperator(self.shape, *products, dtype=dtype)


def backend_of(A: Any) -> Backend:
    if isinstance(A, NativeOperator):
        return A._backend()
    on_gpu = is_on_gpu(A)
    return locate("A", A)[0] if on_gpu else default_backend(None if on_gpu is None else "cpu")


class SolveContext(NamedTuple):
    """Where a solve runs (`backend`), and where its vectors and results are (`caller`)."""

    backend: Backend
    caller: Backend
    lead_name: str  # the argument that decided `caller`, for error messages

    @classmethod
    def of(cls, A: Any, lead_name: str, vector: Array | None) -> "SolveContext":
        """Solves on the vector's device, unless A is on the GPU or there is no vector."""
        if vector is None:
            return cls(backend := backend_of(A), backend, "A")
        caller = locate(lead_name, vector)[0]
        if not (isinstance(A, NativeOperator) and A.device == "gpu"):
            return cls(caller, caller, lead_name)
        if caller.on_gpu:
            require_same_device(A._backend(), "A", lead_name, vector)
        return cls(A._backend(), caller, lead_name)

    def to_caller(self, array: Array) -> Array:
        return array if self.caller.on_gpu else self.backend.download(array)

    def copy_in(self, name: str, value: Any, dtype: np.dtype) -> Array:
        """A private copy of one of the caller's arrays, on `backend`."""
        array = require_same_device(self.caller, self.lead_name, name, value)
        check_numbers(name, array)
        if array.dtype.kind == "c" and dtype.kind != "c":
            raise TypeError(f"{name} is complex, but the problem is real")
        array = readable(caller := self.caller, array)
        array = caller.copied(array) if array.dtype == dtype else array.astype(dtype, order="C")
        return array if caller.on_gpu else self.backend.upload(array)

    def vector(self, name: str, value: Any, dtype: np.dtype, A: Action, length: int) -> Array:
        array = self.copy_in(name, value, dtype)
        if array.shape not in ((length,), (length, 1)):
            raise ValueError(
                f"shapes of A {tuple(A.operator.shape)} and {name} {array.shape} are incompatible"
            )
        return array.reshape(length)

    def action(self, name: str, operator: Any) -> Action:
        backend = self.backend
        check_device_of(name, operator, self.lead_name, self.caller.on_gpu)
        if is_scipy_sparse(operator) and isinstance(backend, Executor):
            operator = for_products(operator, device_of(backend))
        # Indices that the caller can edit are checked once here, not at every iteration.
        given = operator
        operator = operator._frozen() if isinstance(operator, SparseMatrix) else operator
        is_native = isinstance(operator, NativeOperator) and operator._backend() is backend
        return Action(name, operator, backend, self.to_caller, is_native, {}, given)
