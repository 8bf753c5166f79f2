"""Converts a solver's arguments into a linear system with one backend and one dtype."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from rocmini.primitives.random import uniform_random
from rocmini.primitives.reductions import difference, norm2, vdot
from rocmini.runtime.arrays import wide_dtype
from rocmini.runtime.executor import Array, Executor
from rocmini.runtime.locating import locate

from .actions import Action, SolveContext
from .operands import check_square, checked_operator, solver_dtype
from .scaling import power_of_two_near, scale_by


class Iterate(NamedTuple):
    """An approximate solution x (None for zero), with its true residual and the norm of that."""

    x: Array | None
    r: Array
    r_norm: float

    def plus(self, correction: Array) -> Array:
        if self.x is None:
            return correction
        with np.errstate(all="ignore"):
            return self.x + correction


class System(NamedTuple):
    A: Action
    M: Action | None
    diagonal: Array | None  # M's diagonal, if M is a diagonal matrix
    b: Array
    fuses_dot: bool = False  # as in `Method`; a residual then needs no other product kernel

    def wrap_callback(self, callback: Any) -> Callable[[Any], None] | None:
        """Wraps a callback so that any edit that it makes to A or M takes effect."""

        def wrapped(progress: Any) -> None:
            callback(progress)
            for action in filter(None, (self.A, self.M)):
                action.refresh()

        return None if callback is None else wrapped

    @property
    def is_native(self) -> bool:
        return self.A.is_native and (not self.M or self.M.is_native)

    def precondition(self, r: Array, out: Array) -> None:
        if self.M is None or self.diagonal is not None:
            out[...] = r if self.M is None else self.diagonal * r
        else:
            self.M.apply(r, out)

    def preconditioned(self, r: Array) -> Array:
        if self.M is None:
            return self.A.backend.copied(r)
        out = self.A.backend.empty(r.shape, r.dtype)
        self.precondition(r, out)
        return out

    def residual(self, x: Array) -> Array:
        return self.evaluate(x).r

    def evaluate(self, x: Array) -> Iterate:
        """`b - A @ x` is in double precision if A allows, so rounding cannot fake convergence."""
        A, wide = self.A, wide_dtype(x.dtype)
        with np.errstate(all="ignore"):
            if A.is_native and x.dtype == wide and isinstance(A.backend, Executor):
                A.apply(x, product := A.backend.empty(self.b.size, wide), self.fuses_dot)
            else:
                product = A(x.astype(wide) if A.is_matrix else x)
            product = product.astype(wide_dtype(self.b.dtype), copy=False)
            return Iterate(x, *difference(A.backend, self.b, product))

    def initial_iterate(self, x0: Array | None) -> tuple[Iterate, float]:
        """Returns the initial iterate and the norm of b."""
        b_norm = norm2(self.b)
        is_zero = x0 is None or b_norm == 0
        return Iterate(None, self.b, b_norm) if is_zero else self.evaluate(x0), b_norm

    def x_of(self, iterate: Iterate) -> Array:
        return self.A.backend.xp.zeros_like(self.b) if iterate.x is None else iterate.x


def sensitivity(action: Action, x: Array) -> float:
    """The change in `A @ x` per unit of random relative perturbation of x's entries."""
    backend, real = action.backend, np.finfo(x.dtype).dtype
    signs = uniform_random(backend, np.random.default_rng(0), x.size, real)
    return norm2(action(backend.xp.where(signs < 0, -x, x)))


def check_hermitian(action: Action | None, dtype: np.dtype) -> None:
    if action is None:
        return
    backend, rng = action.backend, np.random.default_rng(0)
    x, y = (uniform_random(backend, rng, action.shape[0], dtype) for _ in range(2))
    Ax, Ay = action(x), action(y)
    scale = 1 / power_of_two_near(norm2(Ax))
    Ax, Ay = scale_by(Ax, scale, dtype), scale_by(Ay, scale, dtype)
    if abs(vdot(backend, y, Ax) - vdot(backend, Ay, x)) > np.finfo(dtype).eps ** 0.5 * norm2(y):
        raise ValueError(f"{action.name} is a non-symmetric matrix, or one that is not Hermitian")


@contextlib.contextmanager
def square_system(A: Any, b: Any, x0: Any, M: Any) -> Iterator[tuple[System, Array | None]]:
    """Yields the system and a private copy of x0, with the solver's device current."""
    A, b = checked_operator("A", A), locate("b", b)[1]
    context = SolveContext.of(A, "b", b)
    with context.backend.scope():
        yield _make_system(context, A, b, x0, M)


def _make_system(
    context: SolveContext, A: Any, b: Array, x0: Any, M: Any
) -> tuple[System, Array | None]:
    check_square(A)
    M = None if M is None else checked_operator("M", M)
    if M is not None and tuple(M.shape) != tuple(A.shape):
        raise ValueError(f"matrix and preconditioner have different shapes: {A.shape}, {M.shape}")
    dtype = solver_dtype(getattr(A, "dtype", None), b.dtype)
    if dtype.kind != "c" and solver_dtype(getattr(M, "dtype", None)).kind == "c":
        raise TypeError("M is complex, but A and b are real; make b complex")

    A, M = context.action("A", A), None if M is None else context.action("M", M)
    system = System(A, M, None, context.vector("b", b, dtype, A, A.shape[0]))
    if M and M.is_native and isinstance(context.backend, Executor):
        diagonal = M.operator._as_diagonal()
        system = system._replace(diagonal=None if diagonal is None else diagonal.astype(dtype))
    if isinstance(x0, str):
        if x0 != "Mb":
            raise ValueError(f"x0 must be a vector or 'Mb'; got {x0!r}")
        return system, system.preconditioned(system.b)
    x0 = None if x0 is None else context.vector("x0", x0, dtype, A, A.shape[0])
    # A foreign operator's product may be costly, so skip it for a zero x0.
    return system, None if x0 is None or not (A.is_native or norm2(x0) != 0) else x0
