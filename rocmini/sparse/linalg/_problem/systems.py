"""Settles a solver's arguments into a linear system in one place and one dtype."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from rocmini.runtime.arrays import check_numbers, readable
from rocmini.runtime.dispatch import beside, device_of, locate
from rocmini.runtime.executor import Array, Executor, Place
from rocmini.sparse._matrix.operands import for_products
from rocmini.sparse._spmv.operator import NativeOperator
from rocmini.sparse._spmv.update import AS_STORED, Update, one_and_zero, wide_dtype

from .operands import check_place, checked_operator, solver_dtype


class Action(NamedTuple):
    """A or M, as it acts on the solver's vectors."""

    name: str
    operator: Any
    place: Place
    to_caller: Callable[[Array], Array]  # a vector in the place where the caller has b

    @property
    def is_native(self) -> bool:
        return isinstance(self.operator, NativeOperator) and self.operator._place() is self.place

    def __call__(self, x: Array) -> Array:
        operator = self.operator
        if self.is_native:
            return operator @ x
        product = operator.matvec if hasattr(operator, "matvec") else operator.__matmul__
        found, y = locate(self.name, product(self.to_caller(x)))
        if y.size != x.size or not np.can_cast(y.dtype, x.dtype, "same_kind"):
            raise ValueError(
                f"{self.name} turned a {x.dtype} vector of shape {x.shape} into {y.dtype} of "
                f"shape {y.shape}"
            )
        y = readable(found, y)
        return (y if found.on_gpu == self.place.on_gpu else self.place.upload(y)).reshape(x.shape)

    def apply(self, x: Array, out: Array, with_dot: bool = False) -> Array | None:
        """Returns the shares of vdot(x, out), if they are wanted and the product can give them."""
        shares: list[Array] = []
        if self.is_native and isinstance(self.place, Executor):
            update = Update(x, out, *one_and_zero(x.dtype), AS_STORED, shares if with_dot else None)
            self.operator._launch(self.place, update)
        else:
            out[...] = self(x)
        return shares[0] if shares else None


class System(NamedTuple):
    A: Action
    M: Action | None
    diagonal: Array | None  # of M, if that is all there is to it
    b: Array

    @property
    def is_native(self) -> bool:
        return self.A.is_native and (
            self.M is None or self.diagonal is not None or self.M.is_native
        )

    def precondition(self, r: Array, out: Array) -> None:
        if self.M is None or self.diagonal is not None:
            out[...] = r if self.M is None else self.diagonal * r
        else:
            self.M.apply(r, out)

    def preconditioned(self, r: Array) -> Array:
        out = self.A.place.empty(r.shape, r.dtype)
        self.precondition(r, out)
        return out

    def residual(self, x: Array) -> Array:
        """In double precision where A allows it, so that rounding cannot pass for convergence."""
        wide = wide_dtype(x.dtype)
        is_matrix = self.A.is_native or not hasattr(self.A.operator, "matvec")
        return self.b.astype(wide, copy=False) - self.A(x.astype(wide) if is_matrix else x)


def solving_place(A: Any, b: Any) -> Place:
    """b's, unless A is a GPU matrix."""
    is_on_gpu = isinstance(A, NativeOperator) and A.device == "gpu"
    return A._place() if is_on_gpu else locate("b", b)[0]


def settled(place: Place, A: Any, b: Any, x0: Any, M: Any) -> tuple[System, Array | None]:
    """The system, and a private copy of x0."""
    home, b = locate("b", b)
    if home.on_gpu:
        beside(place, "A", "b", b)
    if A.shape[0] != A.shape[1]:
        raise ValueError(f"expected square matrix, but A has shape {A.shape}")
    M = None if M is None else checked_operator("M", M)
    if M is not None and tuple(M.shape) != tuple(A.shape):
        raise ValueError(f"matrix and preconditioner have different shapes: {A.shape}, {M.shape}")
    check_numbers("b", b)
    dtype = solver_dtype(getattr(A, "dtype", None), b.dtype)
    if dtype.kind != "c" and solver_dtype(getattr(M, "dtype", None)).kind == "c":
        raise TypeError("M is complex, but A and b are real; make b complex")

    def vector(name: str, value: Any) -> Array:
        array = readable(home, beside(home, "b", name, value))
        if array.shape not in ((A.shape[0],), (A.shape[0], 1)):
            raise ValueError(f"shapes of A {A.shape} and {name} {array.shape} are incompatible")
        array = array.astype(dtype).reshape(-1)
        return array if home.on_gpu else place.upload(array)

    def action(name: str, operator: Any) -> Action:
        check_place(name, operator, "b", home.on_gpu)
        if scipy.sparse.issparse(operator) and isinstance(place, Executor):
            operator = for_products(operator, device_of(place))
        return Action(name, operator, place, (lambda x: x) if home.on_gpu else place.download)

    system = System(action("A", A), None if M is None else action("M", M), None, vector("b", b))
    if system.M and system.M.is_native and isinstance(place, Executor):
        diagonal = system.M.operator._as_diagonal()
        system = system._replace(diagonal=None if diagonal is None else diagonal.astype(dtype))
    if isinstance(x0, str):
        if x0 != "Mb":
            raise ValueError(f"x0 must be a vector or 'Mb'; got {x0!r}")
        return system, system.preconditioned(system.b)
    return system, None if x0 is None else vector("x0", x0)
