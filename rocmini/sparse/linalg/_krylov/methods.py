"""The interface of a Krylov method, which is the same on the device and on the host."""

import cmath
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from rocmini.primitives.random import uniform_random
from rocmini.runtime.executor import Array
from rocmini.sparse.linalg._problem.systems import System


class Status(IntEnum):
    """The negative values are returned as a solver's `info`."""

    RUNNING = 0
    CONVERGED = 1
    LEAST_SQUARES = 2  # no x has a smaller residual
    NOT_FINITE = -1
    ZERO_RHO = -10
    ZERO_DIVISOR = -11
    INDEFINITE = -12  # M is not positive definite


class Subproblem(NamedTuple):
    """`A @ x = r`, to be solved from x = 0. The norm of r is about 1, and r may be overwritten."""

    system: System
    r: Array
    target: float  # the tolerance on the residual's norm
    breakdowns: int  # in earlier restart cycles

    def shadow(self) -> Array:
        """The shadow residual: r itself at first, and a random vector after a breakdown."""
        if not self.breakdowns:
            return self.r.copy()
        rng = np.random.default_rng(self.breakdowns)
        return uniform_random(self.system.A.backend, rng, self.r.size, self.r.dtype)

    def product(self, x: Array) -> Array:
        self.system.A.apply(x, out := self.system.A.backend.empty(x.shape, x.dtype))
        return out


class HostIteration(NamedTuple):
    """The result of one iteration on the host."""

    x: Array  # a new array
    square: float  # the squared norm of the recursively updated residual
    lowers_error: bool = False  # every iteration so far has reduced the A-norm of the error


class Halt(Exception):
    """Ends iterations on the host. Its argument is a `Status`."""


@dataclass(frozen=True, eq=False)
class Method:
    """The definition of a Krylov method. Its stages are in `kernels/{name}.cu`."""

    name: str
    stages: type[IntEnum]
    scalars: tuple[str, ...]  # the fields of its `State`, after those that all methods have
    start: Callable[..., Callable[[], None]]  # sets up, and returns a function that iterates once
    on_host: Callable[[Subproblem], Iterator[HostIteration]] | None = None
    has_real_scalars: bool = False
    fuses_dot: bool = False  # its products also compute vdot(x, A @ x)
    has_shadow: bool = False  # another shadow residual may cure a breakdown
    lowers_error: bool = False  # the A-norm of the error decreases monotonically, if A is definite


def divisor(value: Any, if_zero: Status) -> Any:
    if value == 0 or not cmath.isfinite(value):
        raise Halt(if_zero if value == 0 else Status.NOT_FINITE)
    return value
